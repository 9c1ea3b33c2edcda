"""The first rows of a CSV file, and what their cells look like."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mapfold.sources.csv.dialect import Dialect, is_blank, row_pattern

#: How many rows are looked at, not counting blank ones.
SAMPLE_ROWS = 60

#: A group's name is the kind of cell that it matches. Years are apart, since they head columns.
_NUMERIC = (
    r"(?P<year>(?:19|20)\d\d)"
    r"|(?P<date>\d++[-/.:]\d++[-/.:]\d[\d.:/ TZ+-]*+|\d++[-/:]\d++)"
    r"|(?P<number>[-+]?[$€£]?\.?\d[\d., ]*+(?:[eE][-+]?\d++)?%?)"
)


class Row(NamedTuple):
    start: int
    end: int
    raw: bytes
    #: Stripped of spaces.
    cells: list[str]
    #: How many cells there are, up to the last that holds anything.
    used: int
    #: How many blank rows lie just above it.
    gap: int

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    def fits(self, width: int) -> bool:
        return self.used <= width <= len(self.cells)


def first_rows(sample: bytes, start: int, whole: bool, dialect: Dialect) -> list[Row]:
    """Those that are not blank. Unless the sample is the `whole` file, its last may be cut off."""
    rows: list[Row] = []
    gap = 0
    for match in row_pattern(dialect).finditer(sample, start):
        if len(rows) == SAMPLE_ROWS or (match.end() == len(sample) and not whole):
            break
        cells = dialect.cells(match[1].decode(errors="replace"))
        if is_blank(cells):
            gap += 1
            continue
        cells = [cell.strip() for cell in cells]
        used = next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)
        rows.append(Row(match.start(), match.end(), match[1], cells, used, gap))
        gap = 0
    return rows


def share_fitting(rows: Sequence[Row], width: int) -> float:
    return sum(row.fits(width) for row in rows) / len(rows) if rows else 1.0


def kind_of(cell: str) -> str | None:
    """`year`, `date` or `number`; None for text."""
    return (match := re.fullmatch(_NUMERIC, cell)) and match.lastgroup


def has_values(row: Row) -> bool:
    """Whether it holds a number or a date, as few headers do."""
    return any(kind_of(cell) in ("date", "number") for cell in row.cells)


def numeric_columns(rows: Sequence[Row]) -> dict[int, str]:
    """The usual kind of each column that holds hardly any text."""
    found = {}
    for column in range(max((row.used for row in rows), default=0)):
        kinds = [kind_of(row.cells[column]) for row in rows if any(row.cells[column : column + 1])]
        if 5 * kinds.count(None) < len(kinds):
            found[column] = max(("number", "date", "year"), key=kinds.count)
    return found


def is_like(row: Row, columns: dict[int, str]) -> bool:
    """Whether it has no text, and no date for a number, in these numeric columns."""
    pairs = ((cell, columns[n]) for n, cell in enumerate(row.cells) if cell and n in columns)
    return all(
        kind_of(cell) and (kind_of(cell) == "date") == (kind == "date") for cell, kind in pairs
    )
