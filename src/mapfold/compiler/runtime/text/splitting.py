"""Cutting text into pieces. Each is written to `out` as two words, its address and its size.

Separators are found a vector at a time, so the lengths of the pieces cause no branches. Every
function returns the end of what it wrote. `limit` is a number of cuts, or negative for all.
"""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    is_constant,
    lanes,
    load,
    mask_equal,
    outline,
    shift_right,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import find, find_last, in_lanes
from mapfold.compiler.runtime.text.unicode import space_mask

INTS_WRAP = True


def _piece(out: Ptr, start: Ptr, end: Ptr) -> Ptr:
    out[0] = start
    out[1] = end - start
    return out + 16


def _is_limited(limit: int) -> bool:
    return not is_constant(limit) or limit >= 0


def split_words(
    out: Ptr, at: Ptr, end: Ptr, limit: int, ascii: bool, gaps: Any = space_mask
) -> Ptr:
    first = out
    start = at
    # Whether the last vector ended inside a word, and what it left of a wide space.
    open_word = overhang = 0
    while True:
        valid = in_lanes(end - at)
        spaces, next_overhang = gaps(at, valid, ascii)
        inside = valid & ~(spaces if ascii else spaces | overhang)
        before = inside << 1 | open_word
        starts = inside & ~before
        stops = before & ~inside & in_lanes(lanes())
        while stops:
            if not open_word:
                start = at + trailing_zeros(starts)
                starts &= starts - 1
            open_word = 0
            if _is_limited(limit) and (out - first) >> 4 == limit:
                return _piece(out, start, end)
            out = _piece(out, start, at + trailing_zeros(stops))
            stops &= stops - 1
        if end - at < lanes():
            return out
        if starts:
            start = at + trailing_zeros(starts)
        open_word = shift_right(inside, lanes() - 1)
        overhang = next_overhang
        at += lanes()


def split_at(out: Ptr, at: Ptr, end: Ptr, separator: Ptr, size: int, limit: int) -> Ptr:
    if is_constant(size) and size == 1:
        return split_at_byte(out, at, end, load(separator), limit)
    return _split_at_long(out, at, end, separator, size, limit)


def split_at_byte(out: Ptr, at: Ptr, end: Ptr, byte: int, limit: int) -> Ptr:
    first = out
    start = at
    while True:
        cuts = mask_equal(at, byte) & in_lanes(end - at)
        while cuts:
            if _is_limited(limit) and (out - first) >> 4 == limit:
                return _piece(out, start, end)
            cut = at + trailing_zeros(cuts)
            cuts &= cuts - 1
            out = _piece(out, start, cut)
            start = cut + 1
        at += lanes()
        if at >= end:
            return _piece(out, start, end)


@outline
def _split_at_long(out: Ptr, at: Ptr, end: Ptr, separator: Ptr, size: int, limit: int) -> Ptr:
    while limit:
        cut = find(at, end, separator, size)
        if cut + size > end:
            break
        out = _piece(out, at, cut)
        at = cut + size
        limit -= 1
    return _piece(out, at, end)


def split_from_right(out: Ptr, at: Ptr, end: Ptr, separator: Ptr, size: int, limit: int) -> Ptr:
    """The pieces come out last first."""
    while limit:
        cut = find_last(at, end, separator, size)
        if cut < at:
            break
        out = _piece(out, cut + size, end)
        end = cut
        limit -= 1
    return _piece(out, at, end)
