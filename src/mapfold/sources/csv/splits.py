"""Splits of CSV files.

Where a split begins is settled by the nearest reset before it (see `quoting`). Most files with no
reset nearby have no quotes at all, and proving that would mean reading them again. So if the lines
there have the shape of rows, they are taken for rows. That is never trusted: the split before
begins in a right place, and fails the job unless it also ends outside quotes.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import IO

from mapfold.model.errors import JobError, UsageError
from mapfold.model.formats import Csv, Format, Lookups
from mapfold.model.settings import Settings, show_size
from mapfold.sources.base import Batch, Block, Consumed, Records
from mapfold.sources.contents import Contents
from mapfold.sources.csv.dialect import row_pattern
from mapfold.sources.csv.header import Layout, find_layout
from mapfold.sources.csv.margins import TAIL, Table
from mapfold.sources.csv.quoting import is_odd, last_reset, last_row_end, masked
from mapfold.sources.files import File, FileSplit, Splitter, compression_of
from mapfold.sources.lines import count_breaks, count_lines, line_start
from mapfold.sources.streams import UTF8, Window, can_split, read
from mapfold.sources.text import byte_ranges, reach

_SAMPLE = 32 << 10
_FIRST_LOOK = 4 << 10
#: A quoted cell shorter than this is always seen for what it is.
_SURE_LOOK = 256 << 10


class WholeCsv(FileSplit):
    """A file that is one split. Its header is read by its task, not by the driver."""

    def __init__(
        self, file: File, given: Csv, lookups: Lookups, encoding: str, max_record_size: int
    ) -> None:
        super().__init__(file, 0, file.size)
        self.given, self.lookups = given, lookups
        self.encoding, self.max_record_size = encoding, max_record_size

    def read(self) -> Iterator[Batch]:
        table, above, _, skipped = self.layout()
        with self.file.open() as stored, Contents(self.file, stored, 0, self.size) as contents:
            text = contents.text(self.encoding)
            read(text, above)
            yield from contents.metered(table.read(text, self.max_record_size) if table else ())
        if skipped:
            yield Records([], 0, counts=skipped)

    def first_line(self) -> int:
        return 1 + self.layout().lines

    def layout(self) -> Layout:
        with (
            self.file.open() as stored,
            Contents(self.file, stored, 0, self.size, read_ahead=False) as contents,
        ):
            text, sample, wanted = contents.text(self.encoding), b"", _SAMPLE
            while len(sample) <= reach(self.max_record_size):
                sample += read(text, wanted - len(sample))
                whole = len(sample) < wanted
                found = find_layout(
                    sample, whole, self.given, self.lookups, self.encoding, self.source
                )
                if found:
                    return found
                wanted *= 4
        raise JobError(
            f"one of the first rows is longer than {show_size(self.max_record_size)}, or has a "
            "quote that never closes. Raise --max-record-size to read it",
            self.source,
        )


class CsvSplit(FileSplit):
    """The rows that begin in bytes `start` to `end`. The file's first data row begins at `body`."""

    def __init__(
        self, file: File, start: int, end: int, body: int, table: Table, max_record_size: int
    ) -> None:
        super().__init__(file, start, end)
        self.body, self.table, self.max_record_size = body, table, max_record_size
        self.syntax = table.syntax
        #: What was left out above the header. Only a file's first split reports it.
        self.skipped: Mapping[str, int] = {}

    def read(self) -> Iterator[Batch]:
        with self.file.open() as stored:
            if self.start > self.body and line_start(stored, self.start, self.end) == self.end:
                return
            start, end = self._row_start(stored, self.start), self._row_start(stored, self.end)
            if start > end:
                raise self._still_open(1 + count_lines(stored, end))
            with Contents(self.file, stored, start, end) as contents:
                text = contents.text(self.syntax.encoding)
                following = partial(self._bytes, stored, end, min(end + TAIL, self.file.size))
                for batch in contents.metered(
                    self.table.read(text, self.max_record_size, following)
                ):
                    if isinstance(batch, Block) and contents.window.consumed == end - start:
                        self._check_closed(batch, stored, end)
                    yield batch
        if self.start == self.body:  # The header counts as read, however the file is cut.
            yield Consumed(self.body)
        if self.skipped:
            yield Records([], 0, counts=self.skipped)

    def first_line(self) -> int:
        with self.file.open() as stored:
            return 1 + count_lines(stored, self._row_start(stored, self.start))

    def _row_start(self, stored: IO[bytes], offset: int) -> int:
        """The first place at or after `offset` where a row begins."""
        stop = min(offset + reach(self.max_record_size), self.file.size)
        line = offset if offset == self.body else line_start(stored, offset, stop)
        dialect = self.syntax.dialect
        if line in (self.body, stop) or not (dialect.quote and self._is_quoted(stored, line)):
            return line
        look = _FIRST_LOOK
        while True:
            end = min(line + look, stop)
            # With a quote in front, the rest of the cell reads as the first of a row.
            data = dialect.quote.encode() + self._bytes(stored, line, end)
            row = next(row_pattern(dialect).finditer(data))
            if row.end() < len(data) or end == stop:
                return line + row.end() - 1
            look *= 8

    def _is_quoted(self, stored: IO[bytes], line: int) -> bool:
        """Whether the line that begins at `line` begins inside quotes."""
        look, dialect = _FIRST_LOOK, self.syntax.dialect
        quote, escape = dialect.quote.encode(), dialect.escape.encode()
        while True:
            start = max(line - look, self.body)
            data = self._bytes(stored, start, line)
            # What the first quotes and escapes mean depends on bytes that were not read.
            data = masked(data if start == self.body else data.lstrip(quote + escape), dialect)
            if outside := last_reset(data, 0, len(data), dialect):
                return is_odd(data, outside, len(data), quote)
            far = look >= _SURE_LOOK and (
                look > reach(self.max_record_size) or self._has_rows(data)
            )
            if start == self.body or far:
                return is_odd(data, 0, len(data), quote)
            look *= 8

    def _has_rows(self, data: bytes) -> bool:
        """Whether nearly all of its last lines have a row's number of delimiters."""
        return self.syntax.are_rows(b"\n".join(data[-_SURE_LOOK // 8 :].splitlines()[1:][-100:]))

    def _bytes(self, stored: IO[bytes], start: int, end: int) -> bytes:
        return read(Window(self.source, stored, start, end), end - start)

    def _check_closed(self, block: Block, stored: IO[bytes], end: int) -> None:
        if end < self.file.size:
            data = block.buffer.view[: block.size].tobytes()
            if (closed := last_row_end(data, 0, len(data), self.syntax.dialect)) < len(data):
                raise self._still_open(1 + count_lines(stored, end) - count_breaks(data[closed:]))

    def _still_open(self, line: int) -> JobError:
        return JobError(
            f"a quote here is still open after {show_size(_SURE_LOOK)} of lines that look like "
            "rows. Close it, or set format = mapfold.Csv(quote=None) if quotes are ordinary text. "
            "If one cell really holds them all, read the file in one piece with "
            f"--split-size {self.file.size}",
            self.source,
            line,
        )


def csv_format(
    format: Format, settings: Settings, lookups: Callable[[], Lookups] = Lookups
) -> Splitter:
    given = _checked(format if isinstance(format, Csv) else Csv())
    encoding, wanted = settings.encoding or "utf-8", lookups()
    # In some multi-byte encodings, half of a character can look like a delimiter.
    one_byte = len(bytes(range(256)).decode(encoding, "replace")) == 256
    divisible = encoding in UTF8 or (can_split(encoding) and one_byte)

    def split(file: File, size: int) -> list[WholeCsv] | list[CsvSplit]:
        whole = WholeCsv(file, given, wanted, encoding, settings.max_record_size)
        if file.size <= size or not divisible or compression_of(file):
            return [whole]
        table, body, _, skipped = whole.layout()
        if table is None or not table.syntax.dialect.is_divisible:
            return [whole]
        if encoding not in UTF8:
            with file.open() as stored:
                above = read(Contents(file, stored, 0, file.size).text(encoding), body)
            body = len(above.decode(errors="surrogatepass"))
        splits = [
            CsvSplit(file, start, end, body, table, settings.max_record_size)
            for start, end in byte_ranges(body, file.size, size)
        ]
        if not splits:
            return [whole]
        splits[0].skipped = skipped
        return splits

    return split


def _checked(given: Csv) -> Csv:
    delimiter, names, skip, _, quote, escape = given[:6]
    quote = '"' if quote is ... else quote
    characters = {"delimiter": (delimiter, ";"), "quote": (quote, "'"), "escape": (escape, "\\")}
    for name, (value, example) in characters.items():
        absent = value is None or (value == "" and name != "delimiter")
        barred = "\r\n" if name == "delimiter" else "\r\n\0 \t"
        single = isinstance(value, str) and len(value) == 1
        if not (absent or (value and single and value.isascii() and value not in barred)):
            raise UsageError(
                f"Csv's {name} is one ASCII character such as {example!r}, not {value!r}"
            )
    if delimiter and delimiter in (quote, escape):
        raise UsageError(f"Csv's delimiter cannot also be its quote or escape: {delimiter!r}")
    if skip is not None and not (isinstance(skip, int) and skip >= 0):
        raise UsageError(f"Csv's skip is a number of lines, not {skip!r}")
    for name in ("skip_units", "skip_totals"):
        if not isinstance(value := getattr(given, name), bool | None):
            raise UsageError(f"Csv's {name} is True or False, not {value!r}")
    if names is not None and not (
        isinstance(names, list | tuple)
        and all(isinstance(name, str) for name in names)
        and 0 < len(set(names)) == len(names)
    ):
        raise UsageError(f"Csv's fieldnames is a list of different names, not {names!r}")
    return given
