"""What a stretch of a stored file holds, once any compression is undone."""

from collections.abc import Iterable, Iterator
from typing import IO, TypeVar

from mapfold.model.errors import JobError
from mapfold.sources.base import Consumed
from mapfold.sources.files import File, codec_of
from mapfold.sources.signatures import HEAD, why_not_text
from mapfold.sources.streams import Chunks, Peeked, Stream, Window, as_utf8, can_split

T = TypeVar("T")

#: For a smaller file, a thread costs more than it saves.
_READ_AHEAD_FROM = 1 << 20


class Contents:
    """A context manager. A compressed file can only be read from its start."""

    def __init__(
        self, file: File, stored: IO[bytes], start: int, end: int, read_ahead: bool = True
    ) -> None:
        self._name = file.name
        self._ends_file = end == file.size
        self.window = Window(file.name, stored, start, end)
        self.stream: Stream = self.window
        self._chunks = None
        #: The first bytes that it holds. Empty if the stretch begins further on.
        self.head = b""
        self.codec = None
        if start == 0:
            self._peek()
            self.codec = codec_of(file, self.head)
        if self.codec:
            from mapfold.sources.compression import ahead, decompressed

            self._chunks = decompressed(self.stream, self.codec, file.name)
            if read_ahead and file.size >= _READ_AHEAD_FROM:
                self._chunks = ahead(self._chunks)
            self.stream = Chunks(self._chunks)
            self._peek()

    def _peek(self) -> None:
        self.stream = peeked = Peeked(self.stream, HEAD)
        self.head = peeked.head

    def __enter__(self) -> "Contents":
        return self

    def __exit__(self, *_: object) -> None:
        if self._chunks:
            self._chunks.close()

    def text(self, encoding: str) -> Stream:
        """As UTF-8. Refuses a file that is plainly something other than text."""
        if self.head and (problem := why_not_text(self.head, encoding)):
            raise JobError(problem, self._name)
        self.window.finishes_line = self._ends_file and not self.codec and can_split(encoding)
        return as_utf8(self.stream, encoding)

    def metered(self, batches: Iterable[T]) -> Iterator[T | Consumed]:
        """`batches`, which are read from here, with reports of the stored bytes they used."""
        reported = 0
        for batch in batches:
            yield batch
            if (consumed := self.window.consumed) > reported:
                yield Consumed(consumed - reported)
                reported = consumed
        if self.window.consumed > reported:
            yield Consumed(self.window.consumed - reported)
