"""Choosing a CSV file's delimiter.

Each delimiter gives one *reading* of the first rows, in which `titles` finds the header. The
reading with most of the mapper's names wins, and then the one that the rows fit best. A tie is an
error.
"""

from itertools import pairwise
from typing import NamedTuple

from mapfold.model.errors import JobError
from mapfold.model.formats import Csv, Lookups
from mapfold.sources.csv import titles
from mapfold.sources.csv.dialect import Dialect
from mapfold.sources.csv.quoting import masked
from mapfold.sources.csv.sample import Row
from mapfold.sources.csv.syntax import NEARLY_ALL
from mapfold.sources.spellings import folded

DELIMITERS = ",;\t|"


class Reading(NamedTuple):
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


def dialects_of(sample: bytes, given: Csv, lookups: Lookups) -> list[Dialect]:
    quote = '"' if given.quote is ... else given.quote or ""
    escape = "" if given.escape == quote else given.escape or ""
    # An absent delimiter makes one column. The comma stands for that, unless a name holds one.
    always = DELIMITERS if any("," in name for name in lookups.names) else ","
    present = [each for each in DELIMITERS if each in always or each.encode() in sample]
    delimiters = given.delimiter or [each for each in present if each not in (quote, escape)]
    return [Dialect(each, quote, escape, padded=bool(quote) and each != " ") for each in delimiters]


def readings_of(
    samples: dict[Dialect, list[Row]], given: Csv, lookups: Lookups
) -> tuple[list[Reading], bool]:
    """Those that are still in the running, and whether the mapper's names chose them."""
    samples = {dialect: rows for dialect, rows in samples.items() if rows}
    if given.fieldnames:
        width = len(given.fieldnames)
        return [Reading(dialect, rows, 0, False, width) for dialect, rows in samples.items()], False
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
            readings.append(Reading(dialect, rows, *choice, rows[choice.at].used))
    return readings, most > 0


def best_reading(readings: list[Reading], source: str) -> Reading:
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


def _single_column_rank(reading: Reading) -> tuple[int, ...]:
    """It may have empty columns beside it. If not, unquoted commas in it are bad records."""
    return len(reading.header.cells), reading.dialect.delimiter == ",", -reading.misfits
