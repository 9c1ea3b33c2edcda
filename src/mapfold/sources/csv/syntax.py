"""The rows of a CSV file, below its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, repeat
from operator import itemgetter
from typing import NamedTuple

from mapfold.model.counters import EMPTY_ROWS, REPEATED_HEADERS
from mapfold.sources.base import Records, Unreadable
from mapfold.sources.blocks import Parsed, gathered
from mapfold.sources.csv.dialect import Dialect, is_blank, row_pattern
from mapfold.sources.csv.quoting import last_row_end
from mapfold.sources.lines import Lines, count_breaks, with_lf
from mapfold.sources.marks import MARKS
from mapfold.sources.rows import dict_maker
from mapfold.sources.spellings import folded
from mapfold.sources.streams import undecodable
from mapfold.system.memory import Buffer

#: The share of some lines that must fit a table for them all to be taken as its rows.
NEARLY_ALL = 0.9

_NO_QUOTING = "If quotes in this file are ordinary text, set format = mapfold.Csv(quote=None)"
_TWO_READINGS = (
    "a quote here joins several lines into one row, though each line is a whole row by itself. "
    f"{_NO_QUOTING}; if they enclose cells, set quote='\"'"
)
_SEPARATELY = "Give the files as separate inputs, rather than joined into one"
_ANOTHER_HEADER = (
    "this row looks like the header of another file, with other columns or another order. "
    + _SEPARATELY
)
_ANOTHER_TITLE = (
    f"the header comes again here, so a title above it may have passed for a row. {_SEPARATELY}"
)


class CsvRows(NamedTuple):
    """Each row is a dict from `fieldnames` to strings. No row depends on another.

    A row that begins with a byte-order mark is the first of a joined file, and the mark is dropped.
    Then the first rule that applies decides:
    1. Unreadable if it is not UTF-8, if a quote never closes, or if anything but a delimiter or
       the row's end follows a closing quote. Such a cell goes on as a plain one, to find that end.
    2. Unreadable if `doubts_quotes`, and the row's lines would be whole rows without quoting.
    3. No record if every value is empty or only spaces and tabs, however many there are. Under one
       name, a quoted cell is how writers spell an empty value, and a delimiter may be the value.
    4. No record if it repeats the header, and unreadable if it is another header. If
       `has_wide_title`, both are unreadable.
    5. A record if it has one cell for each name.
    6. A record if it has `spare` more cells than that, all empty or only spaces and tabs.
    7. Otherwise unreadable.
    """

    dialect: Dialect
    #: Distinct, and at least one.
    fieldnames: tuple[str, ...]
    #: The file's own, for messages.
    encoding: str = "utf-8"
    #: How many unnamed, empty columns the file has on its right.
    spare: int = 0
    #: The header's cells as the file spells them, one for each name.
    header: tuple[str, ...] = ()
    doubts_quotes: bool = False
    #: Whether a title above the header has a row's number of cells.
    has_wide_title: bool = False

    @property
    def name(self) -> str:
        if self.dialect.is_divisible:
            return "csv"
        return "padded csv" if self.dialect.padded else "unquoted, escaped csv"

    @property
    def telltales(self) -> frozenset[str]:
        """The header's cells in the usual letter cases, if a row of just those must be a header.

        A list of words may well hold its own heading, and a table of letters its names.
        """
        return _telltales(self.header)

    def cut(self, buffer: Buffer, size: int) -> int:
        end = Lines(self.encoding).cut(buffer, size)
        if not self.dialect.is_divisible:
            # The last row reaches the end of the data, so it may be unfinished.
            rows = row_pattern(self.dialect).finditer(buffer.view[:size])
            return max(row.start() for row in rows if row.start() <= end and row.start() < size)
        start = buffer.start
        return last_row_end(buffer.map, start, start + end, self.dialect) - start

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        if records := self._parse_regular(data):
            yield records
            return
        skipped = Counter[str]()
        rows = row_pattern(self.dialect).finditer(bytes(data))
        yield from gathered(self._parse_row(row[1], skipped) for row in rows if row[0])
        if skipped:
            yield Records([], 0, counts=skipped)

    def _parse_regular(self, data: bytes | memoryview) -> Records | None:
        """All the rows at once, if rule 5 covers every one and none has an escape."""
        delimiter, quote, escape, padded, _ = self.dialect
        lines = None
        try:
            text = str(data, "utf-8")
            if padded or "\ufeff" in text or (escape and escape in text):
                return None
            if quote and quote in text:
                reader = self.dialect.reader(io.StringIO(text, newline=""), strict=True)
                rows = list(reader)
                span = reader.line_num
                if span != len(rows):
                    if self.doubts_quotes and any(map(self.may_hide_rows, rows)):
                        return None
                    spans = (1 + with_lf(",".join(row)).count("\n") for row in rows)
                    lines = list(accumulate(spans, initial=0))[:-1]
            else:
                plain = with_lf(text).removesuffix("\n").split("\n")
                rows = list(map(str.split, plain, repeat(delimiter)))
                span = len(rows)
            records = dict_maker(self.fieldnames)(rows)
        except (ValueError, csv.Error):
            return None
        # One pass finds the first cells that could begin a blank row or a header.
        suspects = {"", *map(str.strip, self.telltales)}
        if suspects.isdisjoint(map(str.strip, map(itemgetter(0), rows))) or (
            all(map(str.strip, map("".join, rows)))
            and not any(map(self.telltales.issuperset, rows))
        ):
            return Records(records, span, lines)
        return None

    def _parse_row(self, raw: bytes, skipped: Counter[str]) -> Parsed:
        span, named = count_breaks(raw) + 1, len(self.fieldnames)
        if marks := b"\xef" in raw and re.match(MARKS, raw):
            raw = raw[marks.end() :]
        try:
            text = raw.decode()
        except UnicodeDecodeError:
            return Unreadable(raw, undecodable(self.encoding), span)
        if not self.dialect.is_sound(raw):
            return Unreadable(raw, bad_quotes(raw, self.dialect), span)
        cells = self.dialect.cells(text)
        if span > 1 and self.doubts_quotes and self.may_hide_rows(cells) and self.are_rows(raw):
            return Unreadable(raw, _TWO_READINGS, span)
        if is_blank(cells) and self._is_empty_row(cells, text):
            skipped[EMPTY_ROWS] += 1
            return [], span
        if marks or (self.telltales and self.telltales.issuperset(cells[:named])):
            if self._repeats_header(cells):
                if self.has_wide_title:
                    return Unreadable(raw, _ANOTHER_TITLE, span)
                skipped[REPEATED_HEADERS] += 1
                return [], span
            if self._is_another_header(cells, bool(marks)):
                return Unreadable(raw, _ANOTHER_HEADER, span)
        if len(cells) == named or (len(cells) == named + self.spare and is_blank(cells[named:])):
            return [dict(zip(self.fieldnames, cells))], span
        return Unreadable(raw, self._ragged(len(cells), raw), span)

    def _is_empty_row(self, cells: list[str], text: str) -> bool:
        if len(self.fieldnames) > 1:
            return True
        return is_blank([text]) or 1 < len(cells) == 1 + self.spare

    def may_hide_rows(self, cells: list[str]) -> bool:
        delimiter = self.dialect.delimiter
        return any(delimiter in cell and ("\n" in cell or "\r" in cell) for cell in cells)

    def are_rows(self, lines: bytes) -> bool:
        """Whether nearly all of these lines have a row's number of delimiters."""
        delimiter, named = self.dialect.delimiter.encode(), len(self.fieldnames)
        widths = [line.count(delimiter) + 1 for line in lines.splitlines() if line]
        return sum(map(widths.count, {named, named + self.spare})) > NEARLY_ALL * len(widths)

    def _repeats_header(self, cells: list[str]) -> bool:
        names, rest = cells[: len(self.header)], cells[len(self.header) :]
        return list(map(folded, names)) == list(map(folded, self.header)) and is_blank(rest)

    def _is_another_header(self, cells: list[str], marked: bool) -> bool:
        # Programs that append rows to a file often write a mark first, with no header.
        if marked and (set(map(folded, cells)) & set(map(folded, self.telltales))) - {""}:
            return True
        names = sorted(map(folded, cells[: len(self.header)]))
        return bool(self.telltales) and names == sorted(map(folded, self.header))

    def _ragged(self, cells: int, raw: bytes) -> str:
        return (
            f"this row has {cells} cell{'s' * (cells != 1)}, split at {self.dialect.delimiter!r}, "
            f"but the header has {len(self.fieldnames)} ({listed(self.fieldnames)}). If that is "
            "not the header or the delimiter, set format = mapfold.Csv(skip=..., delimiter=...)"
            + quoting_advice(raw, self.dialect)
        )


@lru_cache
def _telltales(header: tuple[str, ...]) -> frozenset[str]:
    lengths = [len(cell) for cell in header if cell]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    is_telling = len(lengths) > 1 and max(lengths) > 1
    return frozenset(case(cell) for cell in header for case in cases if is_telling)


def bad_quotes(row: bytes, dialect: Dialect) -> str:
    quote, escape = dialect.quote, dialect.escape or dialect.quote
    return (
        "a quoted cell in this row is never closed, or has more text after its closing quote. "
        f"A quote inside a quoted cell is written {quote}5{escape}{quote} nail{quote}"
        + quoting_advice(row, dialect)
    )


def quoting_advice(row: bytes, dialect: Dialect) -> str:
    """The end of a message about a bad row, if other quoting might read it."""
    quote = dialect.quote.encode()
    if not quote or quote not in row:
        return ""
    if not dialect.escape and b"\\" + quote in row:
        return (
            ". If a backslash escapes it, as Spark writes, set format = mapfold.Csv(escape='\\\\')"
        )
    return ". " + _NO_QUOTING


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:8]) + (", ..." if len(names) > 8 else "")
