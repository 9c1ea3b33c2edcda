"""Rows of Arrow columns, laid out as `sources/columns.py` describes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    at_compile_time,
    bail,
    get,
    load,
    rare,
)
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: The size of a column's words.
_WORDS = 40


class Column(NamedTuple):
    number: int
    kind: str
    #: Whether the first batch had any. If not, a null bails out, and the job is compiled for none.
    has_nulls: bool
    #: For what is stored as an int: its bytes, and any function that gives its value.
    size: int
    signed: bool
    convert: Any


class Columns(NamedTuple):
    by_name: dict[str, Column]

    def spans(self, at: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        while at < end:
            at += 4
            yield at - 4, at, at

    def arguments(self, start: Ptr, stop: Ptr) -> Any:
        digits = load(start, 4)
        return (Row(digits & 0x3F | digits >> 2 & 0xFC0 | digits >> 4 & 0x3F000, self),)


@at_compile_time
def _find(columns: Columns, name: str) -> Column | None:
    return columns.by_name.get(name)


def _bit(bitmap: Ptr, row: int) -> bool:
    return load(bitmap + (row >> 3)) >> (row & 7) & 1 != 0


class Row(Native):
    """It can be read only by constant names."""

    stands_for = dict
    row: int
    columns: Static[Columns]

    def __bool__(self) -> bool:
        return True

    def __contains__(self, name: str) -> bool:
        return _find(self.columns, name) is not None

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError
        return self.get(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        column = _find(self.columns, name)
        if column is None:
            return default
        words, row = shared.end + _WORDS * column.number, self.row
        if words[0] and rare(not _bit(get(words, Ptr), row)):
            if not column.has_nulls:
                bail()
            return None
        values = get(words + 8, Ptr)
        if column.kind == "string":
            if words[2]:
                row = load(get(words + 16, Ptr) + 4 * row, 4)
            offset = values + words[4] * row
            start, stop = load(offset, 4), load(offset + words[4], 4)
            return Str(get(words + 24, Ptr) + start, stop - start, False)
        if column.kind == "bool":
            return _bit(values, row)
        if column.kind == "double":
            return get(values + 8 * row, float)
        number = load(values + column.size * row, column.size)
        spare = 64 - 8 * column.size if column.signed else 0
        number = number << spare >> spare
        return number if column.convert is None else column.convert(number)


def _column(number: int, kind: str, has_nulls: bool) -> Column:
    if kind in ("date", "datetime"):
        from mapfold.compiler.library.dates import date_in_epoch, datetime_in_epoch

        size, convert = (4, date_in_epoch) if kind == "date" else (8, datetime_in_epoch)
        return Column(number, kind, has_nulls, size, True, convert)
    size = int(kind.partition("int")[2] or 0) // 8
    return Column(number, kind, has_nulls, size, kind.startswith("int"), None)


def columns_reader(syntax: Any, sample: bytes, ascii: bool) -> Columns:
    """Run by CPython."""
    numbered = enumerate(syntax.kinds.items())
    return Columns({name: _column(n, kind, syntax.has_nulls(name)) for n, (name, kind) in numbered})
