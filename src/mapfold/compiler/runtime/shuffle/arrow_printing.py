"""Rows as Arrow's columns. `sinks/arrow.py` is the reference, and makes arrays of them.

A row counts only once its record has succeeded, so it is first printed whole: its size in a word,
two words for each cell, then its text. A cell's first word is its *tag*, which is 0 for None. The
second is its value, or for text, a decimal or a list, its place in the row. A list's items lie
there as rows of one cell. `finish` then turns rows into columns.

Each column begins with a `HEAD`. Its bitmap of the cells that are not None follows, in whole words,
then its values. For text and lists those are offsets. Text's bytes come after them, and a list's
items are the next column.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.calendar import DAY
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    choose,
    loaded,
    outline,
    put,
    store,
    to_float,
)
from mapfold.compiler.runtime.core.memory import copy, greatest, up_to
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.shuffle.cells import DECIMALS, Plan, cell_of, exact_float, plan_for
from mapfold.model.columns import ANY, Type
from mapfold.model.encodings import Gathered, RowEncoding

INTS_WRAP = True
#: A column's size in bytes, its cells, how many are not None, its largest tag, and the most digits
#: that one has.
HEAD = struct.Struct("5q")
_HEAD_SIZE = HEAD.size
_CELL = 16
#: In a column that may have both, the tags of an int and of a float. Text and lists have their
#: lengths plus one, and a decimal its scale plus one.
_INT, _FLOAT = 1, 2
_EPOCH = 719_163
_STORAGE = {"bool": "bit", "date": "half", "string": "text", "binary": "text", "number": "number"}
_STORAGE |= {"decimal": "decimal", "list": "list"}


class Storage(NamedTuple):
    """As a constant, it gives each way of storing values its own `_gather`."""

    name: str
    #: Whether they are the items of lists.
    are_items: bool


class Column(NamedTuple):
    #: Of its cells, and of their items if they are lists. "number" is for ints among floats.
    kind: str
    item: str | None

    @property
    def storages(self) -> tuple[Storage, ...]:
        kinds = filter(None, self)
        return tuple(Storage(_STORAGE.get(kind, "word"), bool(n)) for n, kind in enumerate(kinds))


class ArrowColumns(NamedTuple):
    plans: tuple[Plan, ...]
    heading: Any
    types: tuple[Column, ...]
    #: For each of those.
    storages: tuple[tuple[Storage, ...], ...]

    def room(self, size: int) -> int:
        return size + 2 * _CELL * len(self.types) + 64

    def write(self, row: Ptr, key: Any, value: Any) -> tuple[Ptr, int]:
        at, end = row + 8, row + (8 + _CELL * len(self.types))
        for cell, column in zip(plan_for(self.plans, key, value).cells, self.types):
            item = cell_of(cell, key, value)
            if column.kind == "list" and item is not None:
                at[0], at[1] = len(item) + 1, end - row
                for each in item:
                    end[0] = _stage(end, end + 8, end + (8 + _CELL), each, column.item, ()) - end
                    end += end[0]
            else:
                end = _stage(row, at, end, item, column.kind, cell.declared.parts)
            at += _CELL
        row[0] = end - row
        return end, 0

    def finish(self) -> int:
        """Put the columns of the `count` rows in `out` after those. Returns their size."""
        to, place = shared.out_top, 8
        for storages in self.storages:
            for storage in storages:
                to = _gather(to, place, storage)
            place += _CELL
        return to - shared.out_top

    def columns(self, finished: Any) -> list[Gathered]:
        """Run by CPython."""
        found, at = [], 0
        for kind, item in self.types:
            column, at = _gathered(finished, at, kind)
            if item:
                items, at = _gathered(finished, at, item)
                own = ANY if column.type == ANY else Type("list", (items.type,))
                column = column._replace(type=own, items=items)
            found.append(column)
        return found


def _gathered(finished: Any, at: int, kind: str) -> tuple[Gathered, int]:
    """Run by CPython. The column that begins there, and its end."""
    size, length, present, tag, digits = HEAD.unpack_from(finished, at)
    cuts = [at + HEAD.size, at + HEAD.size + _bitmap_size(length), at + size]
    if kind in ("string", "binary"):
        cuts.insert(2, cuts[1] + 4 * (length + 1))
    kind = ("float64" if tag == _FLOAT else "int64") if kind == "number" else kind
    own = Type(kind, (max(digits, tag - 1), tag - 1) if kind == "decimal" else ())
    buffers = tuple(map(slice, cuts, cuts[1:]))
    return Gathered(own if present else ANY, length, length - present, buffers), at + size


def _stage(row: Ptr, at: Ptr, end: Ptr, item: Any, kind: Any, digits: Any) -> Ptr:
    """Fill the cell `at`. Returns the row's new end."""
    if item is None:
        at[0], at[1] = 0, 0
    elif kind == "string" or kind == "binary":
        text = item if kind == "string" else item.text
        at[0], at[1] = text.size + 1, end - row
        return copy(end, text.at, text.size)
    elif kind == "decimal":
        at[0], at[1] = loaded(DECIMALS + "stage")(end, item, digits) + 1, end - row
        return end + 16
    else:
        at[0], at[1] = _tagged(item, kind)
    return end


def _tagged(item: Any, kind: str) -> tuple[int, Any]:
    if isinstance(item, float):
        return _FLOAT, item
    if kind == "number":
        exact_float(item)
    if isinstance(item, int):
        return _INT, +item
    if kind == "date":
        return 1, item.toordinal() - _EPOCH
    if kind == "time":
        return 1, item.rank() % DAY
    return 1, item.rank() - (0 if kind == "duration" else _EPOCH * DAY)


def _bitmap_size(rows: int) -> int:
    return 8 * (rows + 63 >> 6)


def _set_bit(bitmap: Ptr, number: int, bit: bool) -> None:
    """In order from 0, since the words begin with anything in them."""
    bitmap[number >> 6] = choose(number & 63 == 0, 0, bitmap[number >> 6]) | bit << (number & 63)


def _cells(place: int, are_items: bool) -> Iterator[tuple[Ptr, int, int]]:
    """Each one's row, tag and value."""
    row = shared.out
    for _ in up_to(shared.count):
        tag, value = (row + place)[0], (row + place)[1]
        if are_items:
            item = row + value
            for _ in up_to(tag - 1):
                yield item, item[1], item[2]
                item += item[0]
        else:
            yield row, tag, value
        row += row[0]


@outline
def _gather(head: Ptr, place: int, storage: Storage) -> Ptr:
    """The column whose cells are at this place in each row. Returns its end."""
    rows, largest, name = shared.count, 0, storage.name
    if storage.are_items or name == "number" or name == "decimal":
        rows = 0
        for _, tag, _ in _cells(place, storage.are_items):
            rows, largest = rows + 1, greatest(largest, tag)
    bitmap = head + _HEAD_SIZE
    values = bitmap + _bitmap_size(rows)
    end = text = values + 4 * (rows + 1)
    number = present = digits = 0
    for row, tag, value in _cells(place, storage.are_items):
        _set_bit(bitmap, number, tag != 0)
        present += tag != 0
        if name == "text" or name == "list":
            store(values + 4 * number, end - text, 4)
            size = greatest(tag - 1, 0)
            end = copy(end, row + value, size) if name == "text" else end + size
        elif name == "bit":
            _set_bit(values, number, value != 0)
        elif name == "half":
            store(values + 4 * number, value, 4)
        elif name == "decimal":
            values[2 * number] = values[2 * number + 1] = 0
            if tag:
                own = loaded(DECIMALS + "gather")(values + 16 * number, row + value, largest - tag)
                digits = greatest(digits, own)
        elif name == "number" and tag < largest:
            put(values + 8 * number, float, to_float(value))
        else:
            values[number] = value
        number += 1
    if name == "text" or name == "list":
        store(values + 4 * rows, end - text, 4)
        end = end if name == "text" else text
    elif name == "bit":
        end = values + _bitmap_size(rows)
    else:
        end = values + rows * (4 if name == "half" else 16 if name == "decimal" else 8)
    head[0], head[1], head[2] = end - head + 7 & -8, rows, present
    head[3], head[4] = largest, digits
    return head + head[0]


def _one_kind(kinds: set[str]) -> str | None:
    kinds = kinds - {"null"} or {"bool"}
    if kinds == {"int64", "float64"}:
        return "number"
    return kinds.pop() if len(kinds) == 1 else None


def arrow_printer(encoding: RowEncoding, plans: tuple[Plan, ...]) -> ArrowColumns | None:
    """Run by CPython. None if a column may mix types, or is nested and no list of plain values."""
    if len({plan.heading for plan in plans}) > 1:
        return None
    types = []
    for cells in zip(*(plan.cells for plan in plans)):
        kind, item = _one_kind({cell.final for cell in cells}), None
        if kind == "nested":
            lists = [cell.items for cell in cells if cell.final == "nested"]
            kind, item = "list", _one_kind({each for items in lists for each in items})
        if kind is None or (kind == "list" and item in (None, "nested")):
            return None
        types.append(Column(kind, item))
    # Constants are told apart by identity, and equal ones should share their code.
    known = {storage: storage for column in types for storage in column.storages}
    storages = tuple(tuple(map(known.__getitem__, column.storages)) for column in types)
    return ArrowColumns(plans, plans[0].heading, tuple(types), storages)
