"""Rows as lines of CSV. `sinks/csv.py` is the reference."""

from typing import Any, NamedTuple

from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    bail,
    below,
    c_call,
    codec_of,
    data,
    lanes,
    load,
    loaded,
    mask_between,
    mask_equal,
    move,
    outline,
    rare,
    store,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import allocate, in_lanes, least
from mapfold.compiler.runtime.shuffle.cells import Plan, cell_of, plan_for
from mapfold.compiler.runtime.shuffle.printing import write_plain
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import is_ascii_space, is_wide_space, size_at
from mapfold.model import formulas
from mapfold.model.encodings import RowEncoding

INTS_WRAP = True
_TAB, _LF, _CR, _SPACE, _QUOTE, _COMMA, _SEMICOLON, _APOSTROPHE = b"\t\n\r \",;'"
_PLUS, _MINUS, _POINT, _ZERO = b"+-.0"
#: For each byte, whether text that begins with it is worth a closer look.
_DOUBTFUL = bytes(
    byte <= _SPACE or byte > 0x7F or chr(byte) in formulas.STARTS for byte in range(256)
)
#: The first two bytes of each full-width sign.
_FULL_WIDTH = 0xBCEF
#: In place of a count of formulas. No row has enough of them to make up for it.
_FAILED = -(1 << 32)


class CsvLines(NamedTuple):
    plans: tuple[Plan, ...]
    heading: Any
    delimiter: int
    escapes: bool
    #: How many times longer a cell may get, with JSON's escapes and then CSV's.
    growth: int

    def room(self, size: int) -> int:
        return self.growth * size + 4 * len(self.heading.names) + 64

    def write(self, start: Ptr, key: Any, value: Any) -> tuple[Ptr, int]:
        to, escaped = start, 0
        for cell in plan_for(self.plans, key, value).cells:
            item = cell_of(cell, key, value)
            if cell.final == "nested":
                item = _as_json(item)
            if cell.final == "duration":
                item = str(item)
            if isinstance(item, Str):
                escapes = self.escapes and cell.final == "string"
                to, count = _write_text(to, item.at, item.end, escapes)
                escaped += count
            else:
                to = write_plain(to, item)
            store(to, self.delimiter)
            to += 1
        if rare(escaped < 0):
            bail()
        to = _quoted_if_blank(start, to - 1) if len(self.heading.names) == 1 else to - 1
        store(to, _LF)
        return to + 1, escaped


def _as_json(item: Any) -> Str:
    start = allocate(6 * codec_of(item).room(item))
    end = loaded("mapfold.compiler.runtime.text.json_writing:write_json")(start, item, "table")
    return Str(start, end - start, False)


def _quoted_if_blank(start: Ptr, end: Ptr) -> Ptr:
    at = start
    while at < end and load(at) == _SPACE:
        at += 1
    if at < end:
        return end
    store(end, _SPACE)
    store(start, _QUOTE)
    store(end + 1, _QUOTE)
    return end + 2


@outline
def _write_text(start: Ptr, first: Ptr, end: Ptr, escapes: bool) -> tuple[Ptr, int]:
    """Returns the end, and 1 if it is a formula."""
    escaped = 0
    if rare(load(data(_DOUBTFUL) + load(first)) != 0) and escapes and first < end:
        escaped = _count_formula(first, end)
    store(start, _APOSTROPHE)
    to, at = start + (escaped & 1), first
    while True:
        found = mask_between(at, _TAB, _LF) | mask_equal(at, _CR) | mask_equal(at, _QUOTE)
        if (found | mask_equal(at, _COMMA) | mask_equal(at, _SEMICOLON)) & in_lanes(end - at):
            store(start, _QUOTE | _APOSTROPHE << 8, 2)
            return _write_quoted(start + 1 + (escaped & 1), first, end), escaped
        move(to, at, lanes())
        if end - at <= lanes():
            return to + (end - at), escaped
        to, at = to + lanes(), at + lanes()


def _write_quoted(to: Ptr, at: Ptr, end: Ptr) -> Ptr:
    """From after the opening quote."""
    while True:
        quote = trailing_zeros(mask_equal(at, _QUOTE) & in_lanes(end - at))
        move(to, at, lanes())
        plain = least(least(quote + 1, lanes()), end - at)
        to, at = to + plain, at + plain
        store(to, _QUOTE)
        to += quote < 64
        if at >= end:
            store(to, _QUOTE)
            return to + 1


def _count_formula(first: Ptr, end: Ptr) -> int:
    """CPython judges all that begins like a formula, other than a plain number."""
    at = first
    while at < end and (is_ascii_space(load(at)) or (load(at) > 0x7F and is_wide_space(at))):
        at += size_at(at)
    begins = load(at, 2) == _FULL_WIDTH if load(at) > 0x7F else load(data(_DOUBTFUL) + load(at))
    if not ((at < end and begins) or load(first) < _SPACE) or _is_signed_number(first, end):
        return 0
    text = cpython.box(Str(first, end - first, False))
    verdict = c_call(Ptr, "PyObject_CallOneArg", address_of(is_formula), text)
    c_call(None, "Py_DecRef", text)
    c_call(None, "Py_DecRef", verdict)
    if not verdict:
        cpython.take_error()
        return _FAILED
    return +(verdict == address_of(True))


def _is_signed_number(at: Ptr, end: Ptr) -> bool:
    if (load(at) != _MINUS and load(at) != _PLUS) or not below(load(end - 1) - _ZERO, 10):
        return False
    at += 1
    while at < end and (below(load(at) - _ZERO, 10) or load(at) == _POINT):
        at += 1
    return at == end


# CPython runs these two.


def is_formula(text: str) -> bool:
    """A kernel travels between processes only with the compiler's own functions."""
    return formulas.is_formula(text)


def csv_printer(encoding: RowEncoding, plans: tuple[Plan, ...]) -> CsvLines | None:
    if len({plan.heading for plan in plans}) > 1:
        return None
    nested = any(cell.final == "nested" for plan in plans for cell in plan.cells)
    dialect = ord(encoding.delimiter), encoding.escapes_formulas
    return CsvLines(plans, plans[0].heading, *dialect, 12 if nested else 2)
