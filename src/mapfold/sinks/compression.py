"""`--compress`. A part is compressed as it is joined, in members of a fixed size.

So its bytes do not depend on its pieces, and the members can be made on all cores. The threads
run only while committing, after the last worker has been forked.
"""

import io
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO, Any, cast

from mapfold.model.columns import Columns
from mapfold.model.settings import MB
from mapfold.sinks.columns import Table
from mapfold.sinks.encoders import Encoder
from mapfold.system.resources import usable_cores

_MEMBER_SIZE = 2 * MB
_MOST_THREADS = 8


def _compressor(codec: str) -> Callable[[bytes], bytes]:
    if codec == "gz":
        import zlib

        return partial(zlib.compress, level=4, wbits=31)  # gzip, with no time in its header
    if codec == "bz2":
        import bz2

        return bz2.compress
    if codec == "xz":
        import lzma

        return partial(lzma.compress, preset=2)  # Its dictionary is the size of a member.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1})


class CompressedEncoder(Encoder):
    def __init__(self, inner: Encoder, codec: str) -> None:
        self._inner = inner
        self._codec = codec
        self.suffix = f"{inner.suffix}.{codec}"
        self.encodings = inner.encodings

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return self._inner.encode(keys, values)

    def encode_table(self, table: Table) -> bytes:
        return self._inner.encode_table(table)

    def expect(self, columns: Callable[[], Columns]) -> None:
        self._inner.expect(columns)

    def for_output(self, pieces: Sequence[str]) -> Encoder:
        return CompressedEncoder(self._inner.for_output(pieces), self._codec)

    def outline(self, pieces: Sequence[str]) -> bytes:
        return self._inner.outline(pieces)

    @property
    def layout(self) -> object:
        return self._inner.layout

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        count = min(usable_cores(), _MOST_THREADS)
        with ThreadPoolExecutor(count) as threads:
            compress = _compressor(self._codec)
            members = _Members(lambda data: threads.submit(compress, data), count, part)
            self._inner.join(pieces, cast(IO[bytes], members))
            members.finish()


class _Members(io.RawIOBase):
    def __init__(
        self, submit: Callable[[bytes], Future[bytes]], at_once: int, part: IO[bytes]
    ) -> None:
        self._submit = submit
        self._at_once = at_once
        self._part = part
        self._held = bytearray()
        self._coming: deque[Future[bytes]] = deque()

    def write(self, data: Any, /) -> int:
        self._held += data
        # Something is always held back, so that `finish` makes no empty member after a full one.
        while len(self._held) > _MEMBER_SIZE:
            self._next_member()
        return len(data)

    def finish(self) -> None:
        self._next_member()
        self._part.writelines(member.result() for member in self._coming)

    def _next_member(self) -> None:
        self._coming.append(self._submit(bytes(self._held[:_MEMBER_SIZE])))
        del self._held[:_MEMBER_SIZE]
        if len(self._coming) > self._at_once:
            self._part.write(self._coming.popleft().result())
