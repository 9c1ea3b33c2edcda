"""The largest values of a table."""

from collections.abc import Iterator
from decimal import Decimal
from heapq import heappush, heappushpop
from itertools import islice
from math import inf
from typing import NamedTuple

from mapfold.web.rows import Row, cells_of, headings, number
from mapfold.web.scans import Scan
from mapfold.web.tables import Table

BARS = 12

_SAMPLE, _STEP = 100, 500


class Bar(NamedTuple):
    label: str
    text: str
    #: Per cent of the chart's width. A negative value's bar points left.
    left: float
    width: float


class Ranking(Scan):
    """Unless told otherwise, it ranks the last column: any other may be a part of the key."""

    def __init__(self, table: Table, column: str | None) -> None:
        rows = (row for _, batch in table.batches(0) for row in batch.rows(0))
        sample = list(islice(rows, _SAMPLE))
        self._names = names = headings(sample, table.names)
        cells = dict(zip(names, zip(*(cells_of(row, names) for row in sample))))
        #: Those that can be charted.
        self.columns = [
            name
            for name in names[len(names) > 1 :]
            if any(number(cell) is not None for cell in cells[name])
            or (name == names[-1] and not any(cells[name]))
        ]
        self.column = next((n for n in (column, *names[-1:]) if n in self.columns), None)
        self._best: list[tuple[Decimal, int, Row]] = []
        self.seen = 0
        super().__init__(self._read(sample, rows))

    def _read(self, some: list[Row], rest: Iterator[Row]) -> Iterator[None]:
        while some and self.column is not None:
            self._take(some, self.column)
            if some := list(islice(rest, _STEP)):
                yield

    def _take(self, rows: list[Row], column: str) -> None:
        # From the right, since text has no cell for a key of None, and keys may differ in length.
        position = self._names.index(column) - len(self._names)
        floor = float(self._best[0][0]) if len(self._best) == BARS else -inf
        for rank, row in enumerate(rows, self.seen):
            try:
                text = row[column] if isinstance(row, dict) else row[position]
                # Floats are the quick test, and decimals tell large integers apart.
                if float(text) >= floor and (value := number(text)) is not None:
                    keep = heappush if len(self._best) < BARS else heappushpop
                    keep(self._best, (value, -rank, row))
            except (LookupError, ValueError):
                continue
        self.seen += len(rows)

    def bars(self) -> list[Bar]:
        """Largest first; of equal values, the earliest."""
        best = sorted(self._best, reverse=True)
        ends = [Decimal(0), *(value for value, _, _ in best)]
        low, span = min(ends), (max(ends) - min(ends)) or 1
        return [
            Bar(
                self._label(row),
                f"{value:,}",
                float((min(value, Decimal(0)) - low) / span * 100),
                float(abs(value) / span * 100),
            )
            for value, _, row in best
        ]

    def _label(self, row: Row) -> str:
        cells = cells_of(row, self._names) if isinstance(row, dict) else row
        return " · ".join(cells[: self._names.index(self.column or "") - len(self._names)])
