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
    is_constant,
    load,
    outline,
    rare,
    scratch_words,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.readers.cells import QUOTE, SPARE_CUTS, cell, cut_row
from mapfold.compiler.runtime.readers.lines import CR, LF, after_ending
from mapfold.compiler.runtime.readers.records import Record, display, positions
from mapfold.compiler.runtime.text.strings import Str, only_text

INTS_WRAP = True
#: A row's cuts are on the stack. Wider rows bail out.
_MOST_CELLS = 1 << 14
_SPACE, _TAB = b" \t"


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
    ascii: Hint

    def __len__(self) -> int:
        return self.header.length

    def key(self, column: int) -> Str:
        offsets = data(self.header.offsets)
        size = offsets[column + 1] - offsets[column]
        return Str(data(self.header.text) + offsets[column], size, False)

    def value(self, column: int) -> Str:
        return cell(self.cuts, column, self.ascii)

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
    delimiter: int
    ascii: bool

    def spans(self, start: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        found = scratch_words(1 + self.most + SPARE_CUTS)
        while start < end:
            found[0], stop = cut_row(found + 8, self.most, start, end, self.delimiter)
            row, start = start, after_ending(stop)
            yield row, found, start

    def arguments(self, start: Ptr, found: Ptr) -> Any:
        count, cuts, named = found[0], found + 8, self.header.length
        first = load(start + (load(start) == QUOTE))
        if rare((first <= _SPACE) | (first == QUOTE) | (first == self.delimiter)):
            one_empty_value = named == 1 and count == 1 and load(start) == QUOTE
            if not one_empty_value and _is_blank(start, self.delimiter):
                return None
        if rare(count != named):
            # Each spare cell must be no more than its delimiter.
            if not self.spare or count != named + self.spare or count > self.most:
                bail()
            if cuts[count] - cuts[named] != self.spare:
                bail()
        if named > self.most:
            bail()
        return (Row(cuts, self.header, self.ascii),)


@outline
def _is_blank(at: Ptr, delimiter: int) -> bool:
    while True:
        quoted = load(at) == QUOTE
        at += quoted
        while ((load(at) == _SPACE) | (load(at) == _TAB)) & (quoted | (load(at) != delimiter)):
            at += 1
        if quoted & (load(at) != QUOTE):
            return False
        after = load(at + quoted)
        if after != delimiter:
            return (after == LF) | (after == CR)
        at += quoted + 1


def csv_reader(syntax: Any, sample: bytes, ascii: bool) -> CsvRows:
    most = min(len(syntax.fieldnames) + syntax.spare, _MOST_CELLS)
    return CsvRows(Header(syntax.fieldnames), syntax.spare, most, ord(syntax.delimiter), ascii)
