"""The `csv` format. A cell is unquoted only when the job asks for it."""

import struct
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.machine import (
    Hint,
    Ptr,
    Static,
    at_compile_time,
    bail,
    data,
    get,
    is_constant,
    load,
    outline,
    rare,
    scratch_words,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import least, up_to
from mapfold.compiler.runtime.readers.cells import ABSENT, SPARE_CUTS, Dialect, cell, cut_row
from mapfold.compiler.runtime.readers.lines import CR, LF, after_ending
from mapfold.compiler.runtime.readers.records import Record, display, positions
from mapfold.compiler.runtime.text.strings import Str, only_text
from mapfold.model import counters

INTS_WRAP = True
#: A row's cuts are on the stack. Wider rows bail out.
_MOST_CELLS = 1 << 14
_SPACE, _TAB = b" \t"
_BOM, _CTRL_Z = int.from_bytes("\ufeff".encode(), "little"), 0x1A


class Header:
    def __init__(self, names: tuple[str, ...]) -> None:
        encoded = [name.encode() for name in names]
        self.columns = {name: column for column, name in enumerate(names)}
        self.names = names
        self.length = len(names)
        self.text = b"".join(encoded)
        self.offsets = struct.pack(f"{len(names) + 1}q", 0, *accumulate(map(len, encoded)))


@at_compile_time
def _column_of(header: Header, name: str) -> int:
    return header.columns.get(name, -1)


class Row(Record):
    cuts: Ptr
    header: Static[Header]
    dialect: Static[Dialect]
    ascii: Hint

    def __len__(self) -> int:
        return self.header.length

    def key(self, column: int) -> Str:
        offsets = data(self.header.offsets)
        size = offsets[column + 1] - offsets[column]
        return Str(data(self.header.text) + offsets[column], size, False)

    def value(self, column: int) -> Str:
        return cell(self.cuts, column, self.ascii, self.dialect)

    def built(self) -> Any:
        columns = positions(self.header.length)
        if columns is None:
            unsupported()
        cells: Any = ()
        for column in columns:
            cells += (self.value(column),)
        return display(self.header.names, cells)

    def _column(self, name: Any) -> int:
        only_text(name)
        if is_constant(name):
            return _column_of(self.header, name)
        for column in up_to(self.header.length):
            if self.key(column) == name:
                return column
        return -1

    def __contains__(self, name: Any) -> bool:
        return self._column(name) >= 0

    def __getitem__(self, name: Any) -> Str:
        column = self._column(name)
        if column < 0:
            raise KeyError
        return self.value(column)

    def get(self, name: Any, default: Any = None, /) -> Any:
        column = self._column(name)
        return default if column < 0 else self.value(column)


class CsvRows(NamedTuple):
    """In place of a row's stop, `spans` gives its number of cells, followed by its cuts."""

    header: Header
    spare: int
    most: int
    dialect: Dialect
    ascii: bool
    #: Filters for `_passes`: the cells of a header, and the first cells of any unusual row.
    header_cells: bytes
    unusual: bytes

    def spans(self, start: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        found = scratch_words(1 + self.most + SPARE_CUTS)
        while start < end:
            found[0], stop = cut_row(found + 8, self.most, start, end, self.dialect)
            row, start = start, after_ending(stop)
            yield row, found, start

    def arguments(self, start: Ptr, found: Ptr) -> Any:
        count, cuts, named = found[0], found + 8, self.header.length
        if rare(_passes(data(self.unusual), start, cuts[1] - cuts[0] - 1, self.dialect.quote)):
            if _is_blank(start, self.dialect):
                if named > 1 or (count == 1 and load(start) != self.dialect.quote):
                    counters.count(counters.EMPTY_ROWS)
                    return None
                if count != 1:
                    bail()
            if _may_be_header(
                cuts, least(count, min(named, self.most)), self.header_cells, self.dialect
            ):
                bail()
        if rare(count != named):
            # Each spare cell must be no more than its delimiter.
            if not self.spare or count != named + self.spare or count > self.most:
                bail()
            if cuts[count] - cuts[named] != self.spare:
                bail()
        if named > self.most:
            bail()
        return (Row(cuts, self.header, self.dialect, self.ascii),)


def _passes(filter: Ptr, cell: Ptr, size: int, quote: int) -> bool:
    """A filter has a byte for each first byte of a value, with a bit for each size modulo 8."""
    return load(filter + load(cell + (load(cell) == quote))) >> (size & 7) & 1 != 0


@outline
def _may_be_header(cuts: Ptr, count: int, filter: bytes, dialect: Dialect) -> bool:
    """CPython decides about these rows, and about any that begins a joined file."""
    start = get(cuts, Ptr) + 1
    if (load(start, 4) & 0xFFFFFF == _BOM) | (load(start) == _CTRL_Z):
        return True
    for n in up_to(count):
        start = get(cuts + 8 * n, Ptr) + 1
        if not _passes(data(filter), start, cuts[n + 1] - cuts[n] - 1, dialect.quote):
            return False
    return True


@outline
def _is_blank(at: Ptr, dialect: Dialect) -> bool:
    delimiter = dialect.delimiter
    while True:
        quoted = load(at) == dialect.quote
        at += quoted
        while ((load(at) == _SPACE) | (load(at) == _TAB)) & (quoted | (load(at) != delimiter)):
            at += 1
        if quoted & (load(at) != dialect.quote):
            return False
        after = load(at + quoted)
        if after != delimiter:
            return (after == LF) | (after == CR)
        at += quoted + 1


def csv_reader(syntax: Any, sample: bytes, ascii: bool) -> CsvRows:
    """Run by CPython."""
    delimiter, quote, escape = (ord(each) if each else ABSENT for each in syntax.dialect[:3])
    dialect = Dialect(delimiter, quote, escape, syntax.doubts_quotes)
    header_cells = bytearray(256)
    for name in map(str.encode, syntax.telltales):
        if not name or quote in name or escape in name:  # These have too many spellings to list.
            for first in (*name[:1], delimiter, quote, escape, LF, CR):
                header_cells[first] = 0xFF
        else:
            header_cells[name[0]] |= 1 << len(name) % 8 | 1 << (len(name) + 2) % 8
    unusual = header_cells.copy()
    for first in (_SPACE, _TAB, LF, CR, delimiter, quote, _BOM & 0xFF, _CTRL_Z):
        unusual[first] = 0xFF
    header, spare = Header(syntax.fieldnames), syntax.spare
    most = min(header.length + spare, _MOST_CELLS)
    return CsvRows(header, spare, most, dialect, ascii, bytes(header_cells), bytes(unusual))
