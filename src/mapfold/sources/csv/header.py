"""Finding a CSV file's delimiter and header in its first rows.

Each delimiter gives one reading of the sample, in which `titles` finds the header. The reading
with most of the mapper's names wins, and then the one that the rows fit best. A tie is an error.
"""

import re
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

from mapfold.model.counters import EMPTY_ROWS, TITLES
from mapfold.model.errors import JobError
from mapfold.model.formats import Csv, Lookups
from mapfold.sources.csv import titles
from mapfold.sources.csv.dialect import Dialect, escapes_everywhere
from mapfold.sources.csv.names import column_names
from mapfold.sources.csv.quoting import masked
from mapfold.sources.csv.sample import Row, first_rows
from mapfold.sources.csv.syntax import NEARLY_ALL, CsvRows, bad_quotes, folded, listed
from mapfold.sources.lines import count_breaks
from mapfold.sources.marks import MARKS
from mapfold.sources.streams import undecodable

DELIMITERS = ",;\t|"
#: Files with other delimiters are often written with no quoting at all.
_USUALLY_QUOTED = ",;"
_LINE = rb"[^\r\n]*(?:\r\n|\r|\n|\Z)"
#: Excel's way to name the delimiter.
_SEP = re.compile(rb'"?sep=([^\w"\r\n\x80-\xff])"?\1*(?:\r\n|\r|\n)', re.IGNORECASE)


class Layout(NamedTuple):
    #: None if the file has no rows at all.
    syntax: CsvRows | None
    #: What lies before the first data row, in bytes of UTF-8 and in lines.
    size: int
    lines: int
    #: The titles and empty rows among those, by counter.
    skipped: dict[str, int]


class _Reading(NamedTuple):
    dialect: Dialect
    rows: list[Row]
    #: The place of the header among them, or of the first record if the job names the columns.
    at: int
    doubtful: bool
    width: int

    @property
    def header(self) -> Row:
        return self.rows[self.at]

    @property
    def body(self) -> list[Row]:
        return self.rows[self.at + 1 :]

    @property
    def is_padded(self) -> bool:
        """Whether every delimiter between two names has a space beside it, as in `a, b, c`."""
        delimiter, quote = (each.encode() for each in self.dialect[:2])
        raw = self.header.raw
        if quote:
            raw = b"x".join(masked(raw, self.dialect).split(quote)[::2])
        names = raw.split(delimiter)[: self.header.used]
        gaps = [left[-1:] + right[:1] for left, right in pairwise(names)]
        return delimiter != b" " and bool(gaps) and all(b" " in gap for gap in gaps)

    @property
    def misfits(self) -> int:
        return sum(not row.fits(self.width) for row in self.rows[self.at :])

    @property
    def is_even(self) -> bool:
        """Whether it has several columns, and hardly a row that does not fit them."""
        rows = len(self.rows) - self.at
        return self.width > 1 and self.misfits <= max((1 - NEARLY_ALL) * rows, rows > 2)

    @property
    def rank(self) -> tuple[int, ...]:
        """Higher for the likelier reading."""
        header, quote = self.header, self.dialect.quote or "\n"
        return (
            self.width > 1,
            self.dialect.is_sound(header.raw),
            self.is_even,
            -self.at - self.misfits,
            # A wrong delimiter cuts through quoted names, or through one like `Amount, EUR`.
            -sum(cell.count(quote) for cell in header.cells),
            not self.is_padded,
        )


def find_layout(
    sample: bytes, whole: bool, given: Csv, lookups: Lookups, encoding: str, source: str
) -> Layout | None:
    """`sample` starts the file, and is `whole` if it is all of it. None if more is needed."""
    sample = sample.rstrip(b"\x1a") if whole else sample
    start = marks.end() if (marks := re.match(MARKS, sample)) else 0
    if not given.skip and (named := _SEP.match(sample, start)):
        start, given = named.end(), given._replace(delimiter=given.delimiter or named[1].decode())
    for line in islice(re.compile(_LINE).finditer(sample, start), given.skip) if given.skip else ():
        start = line.end()
    dialects = _dialects(sample, given, lookups)
    samples = {each: first_rows(sample, start, whole, each) for each in dialects}
    if not whole and max(map(len, samples.values())) < 3:
        return None
    readings, named_header = _readings(samples, given, lookups)
    if not readings:
        blank = len(sample[start:].splitlines())
        return Layout(None, len(sample), count_breaks(sample), {EMPTY_ROWS: blank} if blank else {})
    reading = _best(readings, source)
    lines_above = count_breaks(sample[: reading.header.start])
    try:
        if not given.fieldnames:
            _check(reading, lines_above, named_header or given.skip is not None, encoding)
        syntax, has_header = _syntax(reading, given, lookups, encoding)
    except ValueError as error:
        raise JobError(str(error), source, 1 + lines_above) from None
    end, above = (reading.header.end, reading.rows[: reading.at + 1]) if has_header else (start, [])
    skipped = Counter({TITLES: reading.at, EMPTY_ROWS: sum(row.gap for row in above)})
    return Layout(syntax, end, count_breaks(sample[:end]), dict(+skipped))


def _dialects(sample: bytes, given: Csv, lookups: Lookups) -> list[Dialect]:
    quote = '"' if given.quote is ... else given.quote or ""
    escape = "" if given.escape == quote else given.escape or ""
    # An absent delimiter makes one column. The comma stands for that, unless a name holds one.
    always = DELIMITERS if any("," in name for name in lookups.names) else ","
    present = [each for each in DELIMITERS if each in always or each.encode() in sample]
    delimiters = given.delimiter or [each for each in present if each not in (quote, escape)]
    return [Dialect(each, quote, escape, padded=bool(quote) and each != " ") for each in delimiters]


def _readings(
    samples: dict[Dialect, list[Row]], given: Csv, lookups: Lookups
) -> tuple[list[_Reading], bool]:
    """Those that are still in the running, and whether the mapper's names chose them."""
    samples = {dialect: rows for dialect, rows in samples.items() if rows}
    if given.fieldnames:
        width = len(given.fieldnames)
        return [
            _Reading(dialect, rows, 0, False, width) for dialect, rows in samples.items()
        ], False
    names = set(map(folded, lookups.names))
    depth = 1 + (titles.MOST_TITLES if given.skip is None else 0)
    hits = {
        dialect: max(titles.count_names(row, names) for row in rows[:depth]) if names else 0
        for dialect, rows in samples.items()
    }
    most = max(hits.values(), default=0)
    readings = []
    for dialect, rows in samples.items():
        if hits[dialect] == most:
            choice = titles.Choice()
            if given.skip is None:
                choice = titles.by_names(rows, names) if most else titles.by_shape(rows)
            readings.append(_Reading(dialect, rows, *choice, rows[choice.at].used))
    return readings, most > 0


def _best(readings: list[_Reading], source: str) -> _Reading:
    if len(readings) == 1 or all(reading.width <= 1 for reading in readings):
        return max(readings, key=_single_column_rank)
    top = max(reading.rank for reading in readings)
    best = [reading for reading in readings if reading.rank == top]
    if len(best) > 1 and best[0].is_even and best[0].body:
        could_be = " or ".join(repr(reading.dialect.delimiter) for reading in best)
        raise JobError(
            f"the delimiter could be {could_be}. "
            "Name it in the job: format = mapfold.Csv(delimiter=...)",
            source,
        )
    return max(best, key=lambda reading: reading.width)


def _single_column_rank(reading: _Reading) -> tuple[int, ...]:
    """It may have empty columns beside it. If not, unquoted commas in it are bad records."""
    return len(reading.header.cells), reading.dialect.delimiter == ",", -reading.misfits


def _check(reading: _Reading, lines_above: int, is_header: bool, encoding: str) -> None:
    """Raises ValueError for a bad header, or one in doubt. If `is_header`, it is not data."""
    header, delimiter = reading.header, reading.dialect.delimiter
    try:
        header.raw.decode()
    except UnicodeDecodeError:
        raise ValueError(undecodable(encoding)) from None
    if not reading.dialect.is_sound(header.raw):
        raise ValueError(bad_quotes(header.raw, reading.dialect))
    shown = listed(header.cells[: header.used])
    as_header = f"If it is the header, set format = mapfold.Csv(skip={lines_above})"
    if reading.doubtful:
        raise ValueError(
            f"this row, split at {delimiter!r}, could be the header ({shown}), but the rows above "
            f"it could be part of the table. {as_header}. If the first row is the header, set "
            "skip=0; if there is none, set fieldnames=[...]"
        )
    if not is_header and titles.is_data(header, reading.body):
        raise ValueError(
            f"this row ({shown}) looks like data, not like a header. {as_header}. If the file has "
            "none, name its columns: format = mapfold.Csv(fieldnames=[...])"
        )


def _syntax(reading: _Reading, given: Csv, lookups: Lookups, encoding: str) -> tuple[CsvRows, bool]:
    """Also, whether the table's first row is a header. Raises ValueError if it is a bad one."""
    first, body = reading.header, reading.body
    if given.fieldnames:
        cells = list(given.fieldnames)
        has_header = list(map(folded, first.cells[: first.used])) == list(map(folded, cells))
    else:
        cells, has_header = first.cells[: max(row.used for row in [first, *body]) or 1], True
    names = column_names(cells, lookups)
    spare = max(len((body or [first])[0].cells) - len(names), 0)
    if len(names) == 1 or any(len(row.cells) == len(names) for row in body):
        spare = max(len(first.cells) - len(names), 0)
    dialect = reading.dialect._replace(padded=has_header and reading.is_padded)
    if escapes_everywhere((row.raw for row in reading.rows[reading.at :]), dialect):
        dialect = dialect._replace(escapes_everywhere=True)
    spelled = dialect.cells(first.raw.decode(errors="replace")) if has_header else cells
    syntax = CsvRows(dialect, names, encoding, spare, tuple(spelled[: len(names)]))
    if given.quote is ... and dialect.delimiter not in _USUALLY_QUOTED and len(names) > 1:
        quoting = has_header and first.raw.startswith(b'"')
        quoting = quoting or any(_needs_quotes(row, syntax) for row in body)
        syntax = syntax._replace(doubts_quotes=not quoting)
    return syntax, has_header


def _needs_quotes(row: Row, syntax: CsvRows) -> bool:
    """Whether it is a whole row only thanks to its quotes, which shows that the writer quotes."""
    if b'"' not in row.raw or syntax.are_rows(row.raw) or not syntax.dialect.is_sound(row.raw):
        return False
    cells = syntax.dialect.cells(row.raw.decode(errors="replace"))
    return row.fits(len(syntax.fieldnames)) and not syntax.may_hide_rows(cells)
