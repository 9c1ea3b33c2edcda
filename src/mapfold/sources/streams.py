"""A stretch of a stored file as a stream of UTF-8."""

import codecs
from collections.abc import Iterable, Iterator
from typing import IO, Any, Protocol

from mapfold.model.errors import JobError

UTF8 = ("utf-8", "utf-8-sig")
_UNDECODABLE = "mapfold.undecodable"


class Stream(Protocol):
    def readinto(self, buffer: Any, /) -> int: ...


class Window:
    """Bytes `start` to `end` of a file, and how many of them have been read."""

    def __init__(self, name: str, file: IO[bytes], start: int, end: int) -> None:
        file.seek(start)
        self._name = name
        self._file: Any = file
        self._size = end - start
        self.consumed = 0
        #: Whether to read past `end` to the end of its line. A log may have been listed when its
        #: writer was in the middle of one, and half of a line is a record that never was.
        self.finishes_line = False
        self._in_line = False

    def readinto(self, buffer: Any, /) -> int:
        wanted = min(len(buffer), self._size - self.consumed)
        if not wanted:
            return self._rest_of_line(buffer) if self.finishes_line and self._in_line else 0
        size: int = self._file.readinto(memoryview(buffer)[:wanted])
        if not size:
            raise JobError("the file became shorter while the job was reading it", self._name)
        self.consumed += size
        self._in_line = buffer[size - 1] not in b"\r\n"
        return size

    def _rest_of_line(self, buffer: Any) -> int:
        data = getattr(self._file, "read_added", self._file.read)(min(len(buffer), 1 << 12))
        line: bytes = data.splitlines(keepends=True)[0] if data else b""
        self._in_line = line[-1:] not in (b"", b"\r", b"\n")
        buffer[: len(line)] = line
        return len(line)


class Chunks:
    """A stream of the bytes that an iterable yields."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._ready = memoryview(b"")

    def readinto(self, buffer: Any, /) -> int:
        if not self._ready:
            self._ready = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._ready))
        buffer[:size] = self._ready[:size]
        self._ready = self._ready[size:]
        return size


class Peeked:
    """A stream whose first bytes can be seen before they are read."""

    def __init__(self, stream: Stream, size: int) -> None:
        self.head = read(stream, size)
        self._again = self.head
        self._rest = stream

    def readinto(self, buffer: Any, /) -> int:
        if not self._again:
            return self._rest.readinto(buffer)
        size = min(len(buffer), len(self._again))
        buffer[:size], self._again = self._again[:size], self._again[size:]
        return size


def read(stream: Stream, size: int) -> bytes:
    """The next `size` bytes; fewer only at the end."""
    buffer, filled = memoryview(bytearray(size)), 0
    while filled < size and (more := stream.readinto(buffer[filled:])):
        filled += more
    return buffer[:filled].tobytes()


def as_utf8(stream: Stream, encoding: str) -> Stream:
    return stream if encoding in UTF8 else Chunks(_recoded(stream, encoding))


def can_split(encoding: str) -> bool:
    """Whether the bytes of LF and CR always end a line, and decoding can start after them."""
    return encoding in UTF8 or (
        not encoding.startswith(("utf", "iso2022", "hz")) and "\r\n".encode(encoding) == b"\r\n"
    )


def _recoded(stream: Stream, encoding: str) -> Iterator[bytes]:
    """Undecodable bytes come out as invalid UTF-8, so they are reported on their own line."""
    chunks = iter(lambda: read(stream, 1 << 17), b"")
    for text in codecs.iterdecode(chunks, encoding, _UNDECODABLE):
        yield text.encode(errors="surrogatepass")


def _as_surrogates(error: Any) -> tuple[str, int]:
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_UNDECODABLE, _as_surrogates)


def undecodable(encoding: str) -> str:
    """The cause to give for a record that is not valid UTF-8 after `as_utf8`."""
    return (
        f"this is not {encoding} text. Name the file's encoding with --encoding, "
        "such as --encoding latin-1, cp1252 or utf-16"
    )
