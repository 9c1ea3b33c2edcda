"""One page of a table, or of its rows that match, and how many of those there are."""

from collections.abc import Iterator
from itertools import islice

from mapfold.model.errors import MapfoldError
from mapfold.web.batches import Batch
from mapfold.web.pages import Pager
from mapfold.web.rows import Row, cells_of, headings, number
from mapfold.web.scans import Scan
from mapfold.web.tables import Table

ROWS_PER_PAGE = 100
MAX_COLUMNS = 50

_ALL = 1 << 62


class RowsPage(Scan):
    """It reads up to its rows, and then counts the rest. A page past the end becomes the last."""

    def __init__(self, table: Table, page: int, text: str = "", whole: bool = False) -> None:
        """`text` is looked for in any letter case: within a cell, or as the `whole` of one."""
        self._table, self._page = table, page
        self._text, self._whole = text.strip().casefold(), whole
        self._rows: list[Row] = []
        #: Rows so far: those that match, and all.
        self.found = self.seen = 0
        #: Why the count stopped short, after the page itself was read.
        self.problem: str | None = None
        super().__init__(self._read())

    @property
    def skip(self) -> int:
        return (self._page - 1) * ROWS_PER_PAGE

    @property
    def is_filled(self) -> bool:
        return self.done or len(self._rows) == ROWS_PER_PAGE

    @property
    def pager(self) -> Pager:
        if self.done and not self.problem:
            return Pager.over(self.found, ROWS_PER_PAGE, self._page)
        return Pager(self._page, None, not self.problem)

    def grid(self) -> tuple[list[str], list[list[str]], list[bool]]:
        """All the headings, the cells of the columns that are shown, and which hold numbers."""
        names = headings(self._rows, self._table.names)
        cells = [cells_of(row, names)[:MAX_COLUMNS] for row in self._rows]
        numeric = [all(number(cell) is not None for cell in each if cell) for each in zip(*cells)]
        return names, cells, numeric

    def _read(self) -> Iterator[None]:
        find = self._search if self._text else self._seek
        try:
            yield from find()
            if self.found and not self._rows:
                self._page = Pager.over(self.found, ROWS_PER_PAGE, self._page).number
                yield from find()
        except MapfoldError as error:
            if not self._rows:
                raise
            self.problem = str(error)

    def _seek(self) -> Iterator[None]:
        for first, batch in self._table.batches(self.skip):
            self._take(first, batch)
            self.found = self.seen = first + batch.size
            if self.is_filled:
                break
            yield
        else:
            return
        for first, batch in self._table.batches(_ALL):
            self.found = self.seen = max(self.seen, first + batch.size)
            yield

    def _search(self) -> Iterator[None]:
        self.found = 0
        for first, batch in self._table.batches(0):
            if batch.may_hold(self._text):
                matches = list(filter(self._matches, batch.rows(0)))
                self._take(self.found, Batch(len(matches), lambda n: iter(matches[n:])))  # noqa: B023
                self.found += len(matches)
            self.seen = first + batch.size
            yield

    def _take(self, first: int, batch: Batch) -> None:
        if first + batch.size > self.skip and not self.is_filled:
            rows = batch.rows(max(self.skip - first, 0))
            self._rows += islice(rows, ROWS_PER_PAGE - len(self._rows))

    def _matches(self, row: Row) -> bool:
        cells = [cell.casefold() for cell in (row.values() if isinstance(row, dict) else row)]
        if self._whole:
            return self._text in cells
        return any(self._text in cell for cell in cells)
