"""Splits of text files."""

from collections.abc import Iterator
from typing import IO

from mapfold.model.errors import UsageError
from mapfold.model.formats import Format, Text
from mapfold.model.settings import Settings
from mapfold.sources.base import Batch, Syntax
from mapfold.sources.blocks import read_blocks
from mapfold.sources.contents import Contents
from mapfold.sources.files import File, FileSplit, Splitter, named_codec
from mapfold.sources.lines import Lines, count_lines, line_start, with_lf
from mapfold.sources.separated import Separated
from mapfold.sources.streams import can_split


class TextSplit(FileSplit):
    """The records that begin in bytes `start` to `end`. A part of a file holds whole lines."""

    def __init__(
        self, file: File, start: int, end: int, syntax: Syntax, encoding: str, max_record_size: int
    ) -> None:
        super().__init__(file, start, end)
        self.syntax, self.encoding, self.max_record_size = syntax, encoding, max_record_size

    def read(self) -> Iterator[Batch]:
        with self.file.open() as stored:
            start, end = self._whole_lines(stored)
            with Contents(self.file, stored, start, end) as contents:
                yield from contents.metered(self._batches(contents))

    def _batches(self, contents: Contents) -> Iterator[Batch]:
        return read_blocks(contents.text(self.encoding), self.syntax, self.max_record_size)

    @staticmethod
    def is_by_line(head: bytes, encoding: str) -> bool:
        """Whether the lines of a file that begins with `head` can be read apart."""
        return True

    def first_line(self) -> int:
        with self.file.open() as stored:
            return 1 + count_lines(stored, self._whole_lines(stored)[0])

    def _whole_lines(self, stored: IO[bytes]) -> tuple[int, int]:
        if self.size == self.file.size:
            return 0, self.size
        start = line_start(stored, self.start, self.end)
        if start == self.end:
            return start, start
        stop = min(self.end + reach(self.max_record_size), self.file.size)
        return start, line_start(stored, self.end, stop)


def reach(max_record_size: int) -> int:
    """Enough stored bytes for the reader to see that a record is too long, in any encoding."""
    return 4 * (max_record_size + 4)


def byte_ranges(start: int, end: int, size: int) -> list[tuple[int, int]]:
    return [(at, min(at + size, end)) for at in range(start, end, size)]


def text_splitter(
    syntax: Syntax,
    encoding: str,
    settings: Settings,
    by_line: bool,
    kind: type[TextSplit] = TextSplit,
) -> Splitter:
    """`by_line` promises that every line begins a record, so that a file can be cut anywhere."""
    divisible = by_line and can_split(encoding)

    def split(file: File, size: int) -> list[TextSplit]:
        ranges = [(0, file.size)]
        if divisible and file.size > size and not named_codec(file):
            with file.open() as stored, Contents(file, stored, 0, file.size, False) as contents:
                # Here, or the first split to fail would call a binary file badly encoded.
                contents.text(encoding)
                if not contents.codec and kind.is_by_line(contents.head, encoding):
                    ranges = byte_ranges(0, file.size, size)
        elif not file.size and not named_codec(file):
            ranges = []
        limit = settings.max_record_size
        return [kind(file, start, end, syntax, encoding, limit) for start, end in ranges]

    return split


def text_format(format: Format, settings: Settings) -> Splitter:
    separator = format.separator if isinstance(format, Text) else "\n"
    encoding = settings.encoding or "utf-8"
    if separator is not None and (not isinstance(separator, str) or not separator):
        raise UsageError("Text's separator is a non-empty string, or None to read whole files")
    ending = None if separator is None else with_lf(separator).encode()
    if ending == b"\n":
        return text_splitter(Lines(encoding), encoding, settings, by_line=True)
    return text_splitter(Separated(ending, encoding), encoding, settings, by_line=False)
