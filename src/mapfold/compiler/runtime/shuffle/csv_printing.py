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
from mapfold.model import formulas
from mapfold.model.encodings import RowEncoding

INTS_WRAP = True
_TAB, _LF, _CR, _SPACE, _QUOTE, _COMMA, _SEMICOLON, _APOSTROPHE = b"\t\n\r \",;'"
_PLUS, _MINUS, _POINT, _ZERO = b"+-.0"
#: For each first byte of text, a range of second bytes with which it may begin a formula. Outside
#: ASCII those are spaces, and the full-width signs.
_RANGES = dict.fromkeys([*range(_SPACE + 1), *b"=+-@"], (0, 0xFF))
_RANGES |= {0xC2: (0x85, 0xA0), 0xE1: (0x9A, 0x9A), 0xE2: (0x80, 0x81), 0xE3: (0x80, 0x80)}
_RANGES |= {0xEF: (0xBC, 0xBC)}
_DOUBTFUL = b"".join(bytes(_RANGES.get(byte, (1, 0))) for byte in range(256))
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
            if cell.final == "duration" and item is not None:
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
    if rare(_is_doubtful(first) & escapes):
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


def _is_doubtful(at: Ptr) -> bool:
    bounds, second = data(_DOUBTFUL) + 2 * load(at), load(at + 1)
    return (load(bounds) <= second) & (second <= load(bounds + 1))


def _count_formula(first: Ptr, end: Ptr) -> int:
    """CPython judges all that begins like a formula, other than a plain number."""
    at = first
    while (at < end) & (load(at) == _SPACE):
        at += 1
    if at == end or not _is_doubtful(at) or _is_signed_number(at, end):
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
