"""The steps that `regex/matcher.py` strings together. One that moves gives a place, or None."""

import re
from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    choose,
    data,
    get,
    lanes,
    load,
    mask_between,
    mask_equal,
    rare,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import same
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.text import characters
from mapfold.compiler.runtime.text.unicode import size_at, start_before

INTS_WRAP = True
_LF = ord("\n")
#: Python 3.14 changed this.
_EMPTY_HAS_NO_BOUNDARY = re.match(r"\B", "") is not None
#: Each step of a match waits for the one before, and a narrower vector has a shorter latency.
_WIDTH = 32


def literal(text: Any, at: Ptr, end: Ptr) -> Ptr | None:
    if end - at >= text.size and same(at, text.at, text.size):
        return at + int(text.size)
    return None


def _outside(members: Any, at: Ptr, width: int) -> int:
    """The bytes that are not members, or that must be asked about."""
    mask = 0
    for low, high in members.ranges:
        mask |= mask_equal(at, low, width) if low == high else mask_between(at, low, high, width)
    return mask if members.inverted else ~mask


def _step(members: Any, at: Ptr) -> Ptr | None:
    byte = load(at)
    if load(data(members.flags) + byte):
        return at + (size_at(at) if members.wide and not members.mixed else 1)
    if members.mixed and byte >= 0x80:
        after, count = characters.span(members.ask, at, at + 1, 1)
        if count:
            return after
    return None


def run(members: Any, at: Ptr, end: Ptr, least: int, most: int | None) -> Ptr | None:
    """Past as many members as there are, up to `most`."""
    if most == 1:
        after = _step(members, at) if at < end else None
        return at if after is None and not least else after
    width = min(lanes(), _WIDTH)
    # Where characters must be counted, vectors take only those of one byte.
    asks = members.mixed if most is None else members.wide
    limit = end if most is None else choose(end - at > most, at + most, end)
    stop = at
    while True:
        outside = _outside(members, stop, width)
        if asks and not members.mixed:
            outside |= mask_between(stop, 0x80, 0xFF, width)
        offset = trailing_zeros(outside | 1 << width)
        stop += offset
        if stop >= limit:
            stop = limit
            break
        if offset < width or (most is not None and most <= width):
            break
    count = stop - at
    if asks and load(stop) >= 0x80:
        stop, more = characters.span(members.ask, stop, end, -1 if most is None else most - count)
        count += more
    return None if least and count < least else stop


def gaps(members: Any, at: Ptr, valid: int) -> tuple[int, int]:
    """As `unicode.space_mask`, for all that is not a member."""
    outside = _outside(members, at, lanes())
    if not members.mixed:
        return outside, 0
    outside &= ~mask_between(at, 0x80, 0xFF)
    leads = mask_between(at, 0xC0, 0xFF) & valid
    if not leads:
        return outside, 0
    wide, overhang = characters.refused(members.ask, at, leads)
    return outside | wide, overhang


def give_back(first: Ptr, last: Ptr, least: int, narrow: bool) -> Ptr | None:
    """One character before `last`, if that leaves `least`, which is 0 or 1."""
    if last <= first:
        return None
    at = last - 1 if narrow else start_before(last)
    return None if least and at <= first else at


def after_character(at: Ptr, end: Ptr, ascii: bool) -> Ptr | None:
    return at + (1 if ascii else size_at(at)) if at < end else None


def behind(begin: Ptr, at: Ptr, count: int, ascii: bool) -> Ptr | None:
    if ascii:
        return at - count if at - begin >= count else None
    while count:
        if at <= begin:
            return None
        at = start_before(at)
        count -= 1
    return at


# Anchors


def at_start(begin: Ptr, at: Ptr, end: Ptr) -> bool:
    return at == begin


def at_line_start(begin: Ptr, at: Ptr, end: Ptr) -> bool:
    return at == begin or load(at - 1) == _LF


def at_end(begin: Ptr, at: Ptr, end: Ptr) -> bool:
    return at == end


def at_line_end(begin: Ptr, at: Ptr, end: Ptr) -> bool:
    return at == end or load(at) == _LF


def at_last_line_end(begin: Ptr, at: Ptr, end: Ptr) -> bool:
    return at == end or (at + 1 == end and load(at) == _LF)


def at_boundary(begin: Ptr, at: Ptr, end: Ptr, word: Any) -> bool:
    before = at > begin and _step(word, start_before(at) if word.wide else at - 1) is not None
    return before != (at < end and _step(word, at) is not None)


def at_no_boundary(begin: Ptr, at: Ptr, end: Ptr, word: Any) -> bool:
    return (_EMPTY_HAS_NO_BOUNDARY or begin < end) and not at_boundary(begin, at, end, word)


# Rows grow up and the stack grows down, in what is left of the arena.


def empty_stack() -> Ptr:
    return shared.arena_end


def push(stack: Ptr, out: Ptr, word: int | Ptr) -> Ptr:
    if rare(stack - out < 8):
        bail()
    stack[-1] = word
    return stack - 8


def top(stack: Ptr, kind: type) -> Any:
    return get(stack, kind)


def write_span(out: Ptr, stack: Ptr, start: Ptr, end: Ptr) -> Ptr:
    if rare(stack - out < 16):
        bail()
    out[0], out[1] = start, end - start
    return out + 16
