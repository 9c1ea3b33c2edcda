"""Rows in a table's margins that are no records: units below the header, and totals at the end.

Either could be data, as a shop called Total is. So such a row is refused until the job says which
it is, unless the mapper tests for the row's own words, and so already deals with it.
"""

import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from math import isclose
from typing import NamedTuple

from mapfold.model.counters import TITLES, TOTALS
from mapfold.sources.base import Batch, Records, Unreadable
from mapfold.sources.blocks import read_blocks
from mapfold.sources.csv.dialect import row_pattern
from mapfold.sources.csv.sample import Row, first_rows, kind_of
from mapfold.sources.csv.syntax import CsvRows
from mapfold.sources.spellings import folded
from mapfold.sources.streams import Stream

#: How far from the end of a table its totals are looked for.
TAIL = 4 << 10

_LABELS: tuple[str, ...] = ("grand total", "subtotal", "sub-total", "total", "totals", "all", "sum")
_LABELS += ("totale", "totales", "totaal", "summe", "gesamt", "итого", "合計", "合计")
#: What stands in for a number that is missing.
_MISSING = r"n/?a|nan|null|none|nil|unknown|missing|[-+]?inf\w*|\\n|[?.]+|#\w.*"


def advice(kind: str) -> str:
    return (
        f"this looks like a row of {kind}, not like data. To leave it out, set "
        f"format = mapfold.Csv(skip_{kind}=True); if the mapper is to get it, set skip_{kind}=False"
    )


def is_tested(row: Row, tested: Set[str]) -> bool:
    """Whether one of its words is among these, which the mapper compares something with."""
    words = tuple(folded(each) for each in tested if each.strip() and not kind_of(each))
    return any(cell in words or cell.partition(" ")[0] in words for cell in map(folded, row.filled))


def is_rule(row: Row, header: Row) -> bool:
    """Whether it underlines each name, as Markdown and SQL shells do. A dash may be a value."""
    lines = [cell for cell, name in zip(row.cells, header.cells) if name]
    if len(lines) < 2 or not len(lines) == len(row.filled) == len(header.filled):
        return False
    return max(map(len, lines)) > 2 and all(re.fullmatch(r":?-+:?|=+", cell) for cell in lines)


def is_units(rows: list[Row]) -> bool:
    """Whether the first has words over columns of numbers, and only `[units]` over any other."""
    if len(rows) < 3 or len(rows[0].cells) < 2 or any(map(kind_of, rows[0].filled)):
        return False
    over_numbers = []
    for n, cell in enumerate(rows[0].cells):
        if cell and _is_numeric(n, rows[1:]):
            over_numbers.append(cell)
        elif cell and cell[0] + cell[-1] not in ("[]", "()"):
            return False
    return any(not re.fullmatch(_MISSING, cell.lower()) for cell in over_numbers)


class Table(NamedTuple):
    """A file's rows, and what finds their footer: totals, and the close of a Markdown fence."""

    syntax: CsvRows
    #: The table's first rows, and whether they are all of it.
    sample: list[Row]
    is_whole: bool
    skip_totals: bool | None
    tested: Set[str]
    is_fenced: bool

    def read(
        self, text: Stream, limit: int, following: Callable[[], bytes] = bytes
    ) -> Iterator[Batch]:
        """`text` begins a row, and `following` gives the `TAIL` bytes of the file after it."""
        held = b""
        for block in read_blocks(text, self.syntax, limit, keep_boms=True):
            data = block.buffer.view[: block.size]
            if held and self._is_over(bytes(data[:TAIL])):
                held += data
                continue
            if held:
                yield from self.syntax.parse(held)
            start = self._start(data)
            held = bytes(data[start:])
            if start:
                yield block._replace(size=start)
        if held:
            yield from self._parse(held) if self._is_over(following()) else self.syntax.parse(held)

    def _is_over(self, rest: bytes) -> bool:
        """Whether the table has no row in `rest`, which is all that is left of the file."""
        blanks = self._blanks + b"`" * self.is_fenced
        return len(rest) < TAIL and not rest.strip(blanks)

    @property
    def _blanks(self) -> bytes:
        return ("".join(self.syntax.dialect[:2]) + " \t\r\n\x1a").encode()

    def _start(self, data: memoryview) -> int:
        """Where the footer begins, if `data` should prove to be the end of the table."""
        start = len(data)
        for is_footer in [self._is_fence] * self.is_fenced + [self._is_totals]:
            tail = bytes(data[max(start - TAIL, 0) : start])
            end = len(tail.rstrip(self._blanks))
            line = tail[max(tail.rfind(b"\n", 0, end), tail.rfind(b"\r", 0, end)) + 1 :]
            if is_footer(line):
                # It may be the last line of a cell that began further up.
                rows = row_pattern(self.syntax.dialect).finditer(data)
                start -= len(line) * any(row.start() == start - len(line) for row in rows)
        return start

    def _parse(self, data: bytes) -> Iterator[Records | Unreadable]:
        for line in data.splitlines(keepends=True):
            if self._is_fence(line):
                yield Records([], 1, counts={TITLES: 1})
            elif not self._is_totals(line):
                yield from self.syntax.parse(line)
            elif self.skip_totals:
                yield Records([], 1, counts={TOTALS: 1})
            else:
                yield Unreadable(line.rstrip(), advice("totals"))

    def _is_fence(self, line: bytes) -> bool:
        return self.is_fenced and line.rstrip() == b"```"

    def _is_totals(self, line: bytes) -> bool:
        """It needs two of three signs: a label, a shape unlike the rows above, and their sum."""
        is_labelled = _is_label(line.lstrip(self._blanks))
        if self.skip_totals is False or not (is_labelled or self.is_whole):
            return False
        rows = first_rows(line, 0, True, self.syntax.dialect)
        if not rows or not (is_labelled or "" in rows[0].cells):
            return False
        row = rows[0]
        label = row.filled[0] if row.filled else ""
        above = self.sample[:-1] if self.is_whole else [r for r in self.sample if r.raw != row.raw]
        numbers = [n for n, cell in enumerate(row.cells) if kind_of(cell) in ("number", "year")]
        if not (above and numbers) or (not kind_of(label) and any(label in r.cells for r in above)):
            return False
        if self.skip_totals is None and is_tested(row, self.tested):
            return False
        is_unlike = len(row.filled) - len(numbers) == (not kind_of(label)) and any(
            _is_numeric(n, above) if cell else all(any(each.cells[n : n + 1]) for each in above)
            for n, cell in enumerate(row.cells)
            if n not in numbers
        )
        if is_labelled and (is_unlike or self.skip_totals):
            return True
        # A short table of small numbers may add up by chance.
        if is_labelled or (is_unlike and self.is_whole and len(above) > 2 and 0 not in numbers):
            return any(self._adds_up(n, row, above) for n in numbers)
        return False

    def _adds_up(self, column: int, row: Row, above: list[Row]) -> bool:
        """Of a long table only the first rows are known, so their sum is a lower bound."""
        cells = [row.cells[column], *(cell for r in above for cell in r.cells[column : column + 1])]
        for point in ".,":
            digits = (re.sub(rf"[^-\d{point}]", "", cell).replace(",", ".") for cell in cells)
            with suppress(ValueError):
                total, *parts = (float(each) if each.strip("-") else 0.0 for each in digits)
                known = sum(parts)
                if known and (
                    isclose(total, known, rel_tol=1e-3) if self.is_whole else total > known > 0
                ):
                    return True
        return False


def _is_numeric(column: int, rows: list[Row]) -> bool:
    cells = [cell for row in rows for cell in row.cells[column : column + 1] if cell]
    return bool(cells) and all(map(kind_of, cells))


def _is_label(text: bytes) -> bool:
    """Whether it begins with one. The last line of every block comes here, so this is quick."""
    start = text[:32].decode(errors="replace").lower()
    return start.startswith(_LABELS) and any(
        start.startswith(label) and not start[len(label) :][:1].isalpha() for label in _LABELS
    )
