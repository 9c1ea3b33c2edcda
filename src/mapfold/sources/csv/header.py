"""Finding where a CSV file's data begins, and how to read it, from its first rows."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from mapfold.model.counters import EMPTY_ROWS, TITLES, UNITS
from mapfold.model.errors import JobError
from mapfold.model.formats import Csv, Lookups
from mapfold.sources.csv import titles
from mapfold.sources.csv.dialect import escapes_everywhere
from mapfold.sources.csv.margins import Table, advice, is_rule, is_tested, is_units
from mapfold.sources.csv.names import column_names
from mapfold.sources.csv.readings import Reading, best_reading, dialects_of, readings_of
from mapfold.sources.csv.sample import SAMPLE_ROWS, Row, first_rows
from mapfold.sources.csv.syntax import CsvRows, bad_quotes, listed
from mapfold.sources.lines import count_breaks
from mapfold.sources.marks import FENCE, MARKS
from mapfold.sources.spellings import folded
from mapfold.sources.streams import undecodable

#: Files with other delimiters are often written with no quoting at all.
_USUALLY_QUOTED = ",;"
_LINE = rb"[^\r\n]*(?:\r\n|\r|\n|\Z)"
_OPENING = rf"\s*{FENCE}(?:\r\n|\r|\n)".encode()
#: Excel's way to name the delimiter.
_SEP = re.compile(rb'"?sep=([^\w"\r\n\x80-\xff])"?\1*(?:\r\n|\r|\n)', re.IGNORECASE)


class Layout(NamedTuple):
    #: None if the file has no rows at all.
    table: Table | None
    #: What lies before the first data row, in bytes of UTF-8 and in lines.
    size: int
    lines: int
    #: The rows left out among those, by counter.
    skipped: dict[str, int]


def find_layout(
    sample: bytes, whole: bool, given: Csv, lookups: Lookups, encoding: str, source: str
) -> Layout | None:
    """`sample` starts the file, and is `whole` if it is all of it. None if more is needed."""
    sample = sample.rstrip(b"\x1a") if whole else sample
    start = marks.end() if (marks := re.match(MARKS, sample)) else 0
    if fence := b"```" in sample[:64] and re.compile(_OPENING).match(sample, start):
        start = start if given.skip else fence.end()
        sample = re.sub(rb"(?<=[\r\n])```\s*\Z", b"", sample) if whole else sample
    if not given.skip and (named := _SEP.match(sample, start)):
        start, given = named.end(), given._replace(delimiter=given.delimiter or named[1].decode())
    for line in islice(re.compile(_LINE).finditer(sample, start), given.skip) if given.skip else ():
        start = line.end()
    dialects = dialects_of(sample, given, lookups)
    samples = {each: first_rows(sample, start, whole, each) for each in dialects}
    if not whole and max(map(len, samples.values())) < 3:
        return None
    readings, named_header = readings_of(samples, given, lookups)
    if not readings:
        blank = len(sample[start:].splitlines())
        return Layout(None, len(sample), count_breaks(sample), {EMPTY_ROWS: blank} if blank else {})
    reading = best_reading(readings, source)
    lines_above = count_breaks(sample[: reading.header.start])
    try:
        if not given.fieldnames:
            _check(reading, lines_above, named_header or given.skip is not None, encoding)
        syntax, has_header = _syntax(reading, given, lookups, encoding)
    except ValueError as error:
        raise JobError(str(error), source, 1 + lines_above) from None
    rows, top = reading.rows, reading.at + has_header
    skipped = Counter({TITLES: reading.at + bool(fence and not given.skip)})
    if any(row.fits(len(syntax.fieldnames)) for row in rows[: reading.at]):
        syntax = syntax._replace(has_wide_title=True)
    has_margin = has_header and given.skip_units is not False
    if has_margin and rows[top:] and is_rule(rows[top], reading.header):
        top, skipped[TITLES] = top + 1, skipped[TITLES] + 1
    if has_margin and is_units(rows[top:]):
        if given.skip_units:
            top, skipped[UNITS] = top + 1, 1
        elif not is_tested(rows[top], lookups.tested):
            raise JobError(advice("units"), source, 1 + count_breaks(sample[: rows[top].start]))
    skipped[EMPTY_ROWS] = sum(row.gap for row in rows[:top])
    end, is_whole = rows[top - 1].end if top else start, whole and len(rows) < SAMPLE_ROWS
    table = Table(syntax, rows[top:], is_whole, given.skip_totals, lookups.tested, bool(fence))
    return Layout(table, end, count_breaks(sample[:end]), dict(+skipped))


def _check(reading: Reading, lines_above: int, is_header: bool, encoding: str) -> None:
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
    if not (is_header or reading.is_even) and titles.has_only_comments(reading.rows):
        raise ValueError(
            f"over {titles.MOST_TITLES} comments begin this file. Say how many lines lie above "
            "its header: format = mapfold.Csv(skip=...)"
        )
    if not is_header and titles.is_data(header, reading.body):
        raise ValueError(
            f"this row ({shown}) looks like data, not like a header. {as_header}. If the file has "
            "none, name its columns: format = mapfold.Csv(fieldnames=[...])"
        )


def _syntax(reading: Reading, given: Csv, lookups: Lookups, encoding: str) -> tuple[CsvRows, bool]:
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
