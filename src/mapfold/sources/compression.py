"""Decompressing every member of a file, and failing on anything else that it holds.

The standard library's bz2 and xz files take a damaged second member for the end of the data, so
the members are walked here.
"""

import sys
from collections.abc import Callable, Generator
from typing import Any

from mapfold.model.errors import JobError
from mapfold.sources.signatures import HEAD, LZ4_FRAME, codec_in
from mapfold.sources.streams import Peeked, Stream, read

_READ = 256 << 10
#: Bounds memory, however far the data expands.
_CHUNK = 512 << 10
_CHUNKS_AHEAD = 4


def _codec(name: str) -> tuple[Callable[[], Any], Any]:
    """What makes a decompressor for one member, and the error that bad data raises."""
    if name in ("gzip", "deflate"):
        from isal import igzip_lib

        wrapper = igzip_lib.DECOMP_GZIP if name == "gzip" else igzip_lib.DECOMP_ZLIB
        return lambda: igzip_lib.IgzipDecompressor(wrapper), igzip_lib.IsalError
    if name == "lz4":
        from lz4.frame import LZ4FrameDecompressor

        return LZ4FrameDecompressor, RuntimeError
    if name == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    if name == "xz":
        import lzma

        return lzma.LZMADecompressor, lzma.LZMAError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor, zstd.ZstdError


def decompressed(stream: Stream, codec: str, source: str) -> Generator[bytes, None, None]:
    """`codec` is what the file's name says. If its first bytes say otherwise, they are right."""
    stream = Peeked(stream, HEAD)
    codec = codec_in(stream.head) or codec
    if codec == "snappy" or (codec == "lz4" and not stream.head.startswith(LZ4_FRAME)):
        from mapfold.sources.framing import unframed

        yield from unframed(stream, codec, source)
    else:
        yield from _members(stream, codec, source)


def _members(stream: Stream, codec: str, source: str) -> Generator[bytes, None, None]:
    new_member, bad_data = _codec(codec)
    if not (data := read(stream, _READ)):
        raise JobError(f"the file is empty, which {codec} data never is", source)
    problem = f"this is not {codec} data, or it is damaged"
    while data:
        member = new_member()
        while not member.eof:
            starved = member.needs_input and not data and not (data := read(stream, _READ))
            try:
                chunk = member.decompress(data, _CHUNK)
            except bad_data as error:
                raise JobError(f"{problem} ({error})", source) from None
            if starved and not chunk and not member.eof:
                raise JobError(f"the {codec} data stops short: the file has been cut off", source)
            data = b""
            yield chunk
        problem = f"the {codec} data is damaged, or something else follows it"
        # Zeros may pad a member.
        data = (member.unused_data or b"").lstrip(b"\0")
        while not data and (more := read(stream, _READ)):
            data = more.lstrip(b"\0")


def ahead(chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    """The same chunks, made on another core. The thread ends when this generator does."""
    from collections import deque
    from concurrent.futures import ThreadPoolExecutor

    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, chunks, None) for _ in range(_CHUNKS_AHEAD))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, chunks, None))
            yield chunk
    finally:
        thread.shutdown(cancel_futures=True)
