"""Pairs as lines of Hadoop's text output. `sinks/text.py` is the reference."""

from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    lanes,
    loaded,
    mask_between,
    mask_equal,
    move,
    rare,
    store,
)
from mapfold.compiler.runtime.core.memory import copy, in_lanes
from mapfold.compiler.runtime.text.numerals import write_float, write_int
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
_TAB, _LF, _CR = b"\t\n\r"
_JSON = "mapfold.compiler.runtime.text.json_writing:write_json"


class TextLines(NamedTuple):
    """A *printer*: what a `Stream` encodes pairs with."""

    def room(self, size: int) -> int:
        """Enough bytes for a pair whose codecs ask for `size`."""
        return size

    def write(self, start: Ptr, key: Any, value: Any) -> tuple[Ptr, int]:
        """Returns the end, and how many formulas it escaped."""
        to = start if key is None else _write_cells(start, key)
        to = to if value is None else _write_cells(to, value)
        if to > start:
            store(to - 1, _LF)
        return to, 0


def _write_cells(to: Ptr, item: Any) -> Ptr:
    if isinstance(item, tuple):
        for part in item:
            to = _write_cells(to, part)
        return to
    to = (loaded(_JSON) if isinstance(item, list | dict | set) else _write_cell)(to, item)
    store(to, _TAB)
    return to + 1


def write_plain(to: Ptr, cell: Any) -> Ptr:
    """One whose text never needs quotes."""
    if cell is None:
        return to
    if isinstance(cell, bool):
        word: Any = "True" if cell else "False"
        return copy(to, word.at, word.size)
    if isinstance(cell, int):
        return write_int(to, cell)
    if isinstance(cell, float):
        return write_float(to, cell)
    text: Any = str(cell)
    return copy(to, text.at, text.size)


def _write_cell(to: Ptr, cell: Any) -> Ptr:
    if cell is None or isinstance(cell, int | float):
        return write_plain(to, cell)
    if type(cell) is bytes:
        cell = cell.text  # type: ignore[attr-defined]
    elif not isinstance(cell, Str):
        cell = str(cell)
    done = 0
    while True:
        at = cell.at + done
        breaks = mask_between(at, _TAB, _LF) | mask_equal(at, _CR)
        if rare(breaks & in_lanes(cell.size - done) != 0):
            return loaded(_JSON)(to, cell)  # type: ignore[no-any-return]
        move(to + done, at, lanes())
        done += lanes()
        if done >= cell.size:
            return to + int(cell.size)
