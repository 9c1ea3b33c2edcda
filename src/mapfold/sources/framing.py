"""Snappy and LZ4 compress one block at a time. These are the ways in which files frame the blocks.

- Hadoop's, for both: the size of some data, then blocks that add up to it, each after its size.
- Snappy's own framing format, which has checksums.
- That of snappy-java, which Spark uses for its logs: a header, then each block after its size.
"""

from collections.abc import Callable, Iterator

from mapfold.model.errors import JobError
from mapfold.model.settings import MB
from mapfold.sources.signatures import SNAPPY_FRAME, SNAPPY_JAVA
from mapfold.sources.streams import Peeked, Stream, read

#: Hadoop's are 256K, unless a site raises `io.compression.codec.*.buffersize`.
_LARGEST_BLOCK = 64 * MB
_JAVA_HEADER = 16


def unframed(stream: Peeked, codec: str, source: str) -> Iterator[bytes]:
    try:
        if stream.head.startswith(SNAPPY_FRAME):
            yield from _snappy_frames(stream)
        elif stream.head.startswith(SNAPPY_JAVA):
            yield from _java_blocks(stream)
        else:
            yield from _hadoop_blocks(stream, _snappy if codec == "snappy" else _lz4)
    except EOFError:
        raise JobError(f"the {codec} data stops short: the file has been cut off", source) from None
    except ValueError as error:
        raise JobError(f"this is not {codec} data, or it is damaged ({error})", source) from None


def _hadoop_blocks(stream: Stream, decompress: Callable[[bytes, int], bytes]) -> Iterator[bytes]:
    for header in _headers(stream):
        left = int.from_bytes(header)
        while left:
            block = _exactly(stream, int.from_bytes(_exactly(stream, 4)))
            data = decompress(block, min(left, _LARGEST_BLOCK))
            left -= len(data)
            yield data


def _java_blocks(stream: Stream) -> Iterator[bytes]:
    for header in _headers(stream):
        if SNAPPY_JAVA.startswith(header):  # Joined files have one each.
            _exactly(stream, _JAVA_HEADER - len(header))
        else:
            yield _snappy(_exactly(stream, int.from_bytes(header)), _LARGEST_BLOCK)


def _snappy_frames(stream: Stream) -> Iterator[bytes]:
    from cramjam import DecompressionError, snappy

    for header in _headers(stream):
        chunk = header + _exactly(stream, int.from_bytes(header[1:], "little"))
        try:
            yield bytes(snappy.decompress(SNAPPY_FRAME + chunk))
        except DecompressionError as error:
            raise ValueError(error) from None


def _snappy(block: bytes, most: int) -> bytes:
    from cramjam import DecompressionError, snappy

    try:
        if snappy.decompress_raw_len(block) > most:
            raise ValueError("a block is larger than its header says")
        return bytes(snappy.decompress_raw(block))
    except DecompressionError as error:
        raise ValueError(error) from None


def _lz4(block: bytes, most: int) -> bytes:
    from lz4.block import LZ4BlockError, decompress

    try:
        data: bytes = decompress(block, uncompressed_size=most)
    except LZ4BlockError:
        raise ValueError("a block cannot be decoded") from None
    return data


def _headers(stream: Stream) -> Iterator[bytes]:
    """Four bytes at a time, until the stream ends."""
    while header := read(stream, 4):
        yield header + _exactly(stream, 4 - len(header))


def _exactly(stream: Stream, size: int) -> bytes:
    if size > _LARGEST_BLOCK:
        raise ValueError(f"it claims a block of {size:,} bytes")
    if len(data := read(stream, size)) < size:
        raise EOFError
    return data
