"""Unicode properties, in tables that fill as characters are met. CPython gives each entry."""

from collections.abc import Callable
from functools import cache
from typing import Any

from mapfold.compiler.linking import Memo
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    at_compile_time,
    c_call,
    lanes,
    load,
    mask_between,
    outline,
    rare,
    scratch_words,
    shift_right,
    store,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import in_lanes
from mapfold.compiler.runtime.text.unicode import decoded
from mapfold.system.memory import Buffer

INTS_WRAP = True
_CODE_POINTS = 0x110000
_UNKNOWN, _NO, _YES = range(3)
#: Its lower case depends on whether it ends a word.
_SIGMA = int.from_bytes("\N{GREEK CAPITAL LETTER SIGMA}".encode(), "little")


@at_compile_time
@cache
def _entries(ask: Callable[[str], Any], width: int) -> Buffer:
    return Memo(width * _CODE_POINTS)


def _answer(ask: Ptr, at: Ptr, size: int) -> Ptr:
    """A new reference. `ask` is written in C, and takes any character."""
    character = c_call(Ptr, "PyUnicode_FromStringAndSize", at, size)
    answer = c_call(Ptr, "PyObject_CallOneArg", ask, character)
    c_call(None, "Py_DecRef", character)
    return answer


def _holds(entries: Ptr, ask: Ptr, at: Ptr) -> tuple[bool, int]:
    point, size = decoded(at)
    if rare(load(entries + point) == _UNKNOWN):
        answer = _answer(ask, at, size)
        store(entries + point, _NO + (c_call(int, "PyObject_IsTrue", answer) & 1))
        c_call(None, "Py_DecRef", answer)
    return load(entries + point) == _YES, size


def span(ask: Any, at: Ptr, end: Ptr, most: int) -> tuple[Ptr, int]:
    """Pass up to `most` characters for which `ask` is true. Gives the place, and how many."""
    return _span(address_of(_entries(ask, 1)), address_of(ask), at, end, most)


@outline
def _span(entries: Ptr, ask: Ptr, at: Ptr, end: Ptr, most: int) -> tuple[Ptr, int]:
    count = 0
    while at < end and count != most:
        holds, size = _holds(entries, ask, at)
        if not holds:
            break
        at += size
        count += 1
    return at, count


def refused(ask: Any, at: Ptr, leads: int) -> tuple[int, int]:
    """Of the characters that begin at `leads`, the bytes of those for which `ask` is false.

    They are two masks: for this vector, and for the next.
    """
    return _refused(address_of(_entries(ask, 1)), address_of(ask), at, leads)


@outline
def _refused(entries: Ptr, ask: Ptr, at: Ptr, leads: int) -> tuple[int, int]:
    mask = bits = offset = 0
    while leads:
        offset = trailing_zeros(leads)
        leads &= leads - 1
        holds, size = _holds(entries, ask, at + offset)
        bits = ((1 << size) - 1) * (1 - holds)
        mask |= bits << offset
    return mask, shift_right(bits >> 1, lanes() - 1 - offset)


def recase(method: Any, to: Ptr, at: Ptr, end: Ptr) -> bool:
    """Put `method` of each character that is not ASCII in its place in a copy at `to`.

    False if one changes its size, or depends on its neighbours.
    """
    return _recase(address_of(_entries(method, 4)), address_of(method), to, at, end)


@outline
def _recase(entries: Ptr, method: Ptr, to: Ptr, at: Ptr, end: Ptr) -> bool:
    while at < end:
        leads = mask_between(at, 0xC0, 0xFF) & in_lanes(end - at)
        while leads:
            offset = trailing_zeros(leads)
            leads &= leads - 1
            point, size = decoded(at + offset)
            entry = entries + 4 * point
            if rare(load(entry) <= _NO) and not _learn_case(entry, method, at + offset, size):
                return False
            store(to + offset, load(entry, 2), 2)
            store(to + offset + size - 2, load(entry + size - 2, 2), 2)
        at += lanes()
        to += lanes()
    return True


@outline
def _learn_case(entry: Ptr, method: Ptr, at: Ptr, size: int) -> bool:
    """An entry is the bytes of the new character, or _NO."""
    if load(entry) == _UNKNOWN:
        answer, new_size = _answer(method, at, size), scratch_words(1)
        text = c_call(Ptr, "PyUnicode_AsUTF8AndSize", answer, new_size)
        store(entry, _NO)
        if new_size[0] == size and not (load(at, 2) == _SIGMA and method == address_of(str.lower)):
            store(entry, load(text, 2), 2)
            store(entry + size - 2, load(text + size - 2, 2), 2)
        c_call(None, "Py_DecRef", answer)
    return load(entry) != _NO
