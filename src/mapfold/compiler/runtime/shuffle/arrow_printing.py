"""Rows as Arrow's columns. `sinks/arrow.py` is the reference, and makes arrays of them.

A row counts only once its record has succeeded, so it is first printed whole: its size in a word,
two words for each cell, then its text. A cell's first word is its *tag*, which is 0 for None. The
second is its value, or for text and decimals its place in the row. `finish` then turns rows into
columns.

Each column begins with a `HEAD`. Its bitmap of the cells that are not None follows, in whole words,
then its values. For text those are offsets, and the bytes come after them.
"""

import struct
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
from mapfold.model.encodings import RowEncoding

INTS_WRAP = True
#: A column's size in bytes, how many of its cells are not None, its largest tag, and the most
#: digits that one has.
HEAD = struct.Struct("4q")
_HEAD_SIZE = HEAD.size
_CELL = 16
#: In a column that may have both, the tags of an int and of a float. Text has its size plus one,
#: and a decimal its scale plus one.
_INT, _FLOAT = 1, 2
_EPOCH = 719_163
_STORAGE = {"bool": "bit", "date": "half", "string": "text", "binary": "text", "number": "number"}
_STORAGE |= {"decimal": "decimal"}


class Storage(NamedTuple):
    """As a constant, it gives each way of storing values its own `_gather`."""

    name: str


_STORAGES = {name: Storage(name) for name in ("word", *_STORAGE.values())}


class ArrowColumns(NamedTuple):
    plans: tuple[Plan, ...]
    heading: Any
    #: "number" is for a column that gets ints and floats.
    types: tuple[str, ...]
    storages: tuple[Storage, ...]

    def room(self, size: int) -> int:
        return size + 2 * _CELL * len(self.types) + 64

    def write(self, row: Ptr, key: Any, value: Any) -> tuple[Ptr, int]:
        at, end = row + 8, row + (8 + _CELL * len(self.types))
        for cell, kind in zip(plan_for(self.plans, key, value).cells, self.types):
            item = cell_of(cell, key, value)
            if item is None:
                at[0], at[1] = 0, 0
            elif kind == "string" or kind == "binary":
                text = item if kind == "string" else item.text
                at[0], at[1] = text.size + 1, end - row
                end = copy(end, text.at, text.size)
            elif kind == "decimal":
                scale = loaded(DECIMALS + "stage")(end, item, cell.declared.parts)
                at[0], at[1] = scale + 1, end - row
                end += 16
            else:
                at[0], at[1] = _tagged(item, kind)
            at += _CELL
        row[0] = end - row
        return end, 0

    def finish(self) -> int:
        """Put the columns of the `count` rows in `out` after those. Returns their size."""
        to, place = shared.out_top, 8
        for storage in self.storages:
            to, place = _gather(to, place, storage), place + _CELL
        return to - shared.out_top

    def columns(self, rows: int, finished: Any) -> list[tuple[Type, int, tuple[slice, ...]]]:
        """Run by CPython. The type of each, its number of nulls, and where its buffers lie."""
        found, at = [], 0
        for kind in self.types:
            size, present, tag, digits = HEAD.unpack_from(finished, at)
            cuts = [at + HEAD.size, at + HEAD.size + _bitmap_size(rows), at + size]
            if kind in ("string", "binary"):
                cuts.insert(2, cuts[1] + 4 * (rows + 1))
            kind = ("float64" if tag == _FLOAT else "int64") if kind == "number" else kind
            buffers = tuple(map(slice, cuts, cuts[1:]))
            parts = (max(digits, tag - 1), tag - 1) if kind == "decimal" else ()
            found.append((Type(kind, parts) if present else ANY, rows - present, buffers))
            at += size
        return found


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


def _largest_tag(place: int) -> int:
    row, largest = shared.out, 0
    for _ in up_to(shared.count):
        row, largest = row + row[0], greatest(largest, (row + place)[0])
    return largest


@outline
def _gather(head: Ptr, place: int, storage: Storage) -> Ptr:
    """The column whose cells are at this place in each row. Returns its end."""
    rows, bitmap, name = shared.count, head + _HEAD_SIZE, storage.name
    values = bitmap + _bitmap_size(rows)
    end = text = values + 4 * (rows + 1)
    largest = _largest_tag(place) if name == "number" or name == "decimal" else 0
    row, present, digits = shared.out, 0, 0
    for number in up_to(rows):
        tag, value = (row + place)[0], (row + place)[1]
        _set_bit(bitmap, number, tag != 0)
        present += tag != 0
        if name == "text":
            store(values + 4 * number, end - text, 4)
            end = copy(end, row + value, greatest(tag - 1, 0))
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
        row += row[0]
    if name == "text":
        store(values + 4 * rows, end - text, 4)
    elif name == "bit":
        end = values + _bitmap_size(rows)
    else:
        end = values + rows * (4 if name == "half" else 16 if name == "decimal" else 8)
    head[0], head[1], head[2], head[3] = end - head + 7 & -8, present, largest, digits
    return head + head[0]


def arrow_printer(encoding: RowEncoding, plans: tuple[Plan, ...]) -> ArrowColumns | None:
    """Run by CPython. None if a column is nested, or may mix types."""
    if len({plan.heading for plan in plans}) > 1:
        return None
    types: list[str] = []
    for cells in zip(*(plan.cells for plan in plans)):
        kinds = {cell.final for cell in cells} - {"null"} or {"bool"}
        kinds = {"number"} if kinds == {"int64", "float64"} else kinds
        if len(kinds) > 1 or "nested" in kinds:
            return None
        types += kinds
    storages = tuple(_STORAGES[_STORAGE.get(kind, "word")] for kind in types)
    return ArrowColumns(plans, plans[0].heading, tuple(types), storages)
