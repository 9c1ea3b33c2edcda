"""Finding the cells of a CSV row. `sources/csv/syntax.py` has the rules.

A row's *cuts* are addresses, a word each: one before its first byte, then the end of each cell.
"""

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    choose,
    get,
    load,
    mask_equal,
    outline,
    rare,
    shift_right,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import copy, find_byte, reserve
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.readers.lines import CR, LF
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
QUOTE = ord('"')
#: The words needed beyond the most cells that are wanted.
SPARE_CUTS = 66
UNSOUND = -1


def _odd_so_far(bits: int) -> int:
    """Each bit becomes the parity of those up to it."""
    bits ^= bits << 1
    bits ^= bits << 2
    bits ^= bits << 4
    bits ^= bits << 8
    bits ^= bits << 16
    return bits ^ bits << 32


def cut_row(cuts: Ptr, most: int, start: Ptr, end: Ptr, delimiter: int) -> tuple[int, Ptr]:
    """The number of cells, and the row's line ending. The byte before `end` must be one.

    The number is UNSOUND if the quoting is, and is only known to be above `most` if it is so.
    """
    cuts[0] = start - 1
    at, out, full = start, cuts + 8, cuts + 8 * most + 8
    # From the last vector: whether it ended within quotes, with a closing quote, or with a cut.
    inside, closed, fresh = 0, 0, 1
    while at < end:
        quotes = mask_equal(at, QUOTE, 64)
        within = _odd_so_far(quotes) ^ inside if quotes else inside
        breaks = (mask_equal(at, LF, 64) | mask_equal(at, CR, 64)) & ~within
        found = mask_equal(at, delimiter, 64) & ~within | breaks
        closing = quotes & ~within
        after_closing = closing << 1 | closed
        # Parity is right only while each quote opens a cell, closes one, or is half of a pair.
        stray = quotes & within & ~(found << 1 | fresh | after_closing)
        in_row = breaks ^ (breaks - 1)
        if rare((stray | after_closing & ~(found | quotes)) & in_row != 0):
            break
        inside, closed, fresh = within >> 63, shift_right(closing, 63), shift_right(found, 63)
        found &= in_row
        while found:
            out[0] = at + trailing_zeros(found)
            out += 8
            found &= found - 1
        if breaks:
            stop = at + trailing_zeros(breaks)
            if rare(stop >= end):
                break
            return ((out - cuts) >> 3) - 1, stop
        out = choose(out < full, out, full)
        at += 64
    return _cut_bytewise(cuts, most, start, end, delimiter)


@outline
def _cut_bytewise(cuts: Ptr, most: int, at: Ptr, end: Ptr, delimiter: int) -> tuple[int, Ptr]:
    count, sound = 0, True
    while True:
        quoted = load(at) == QUOTE
        while load(at) == QUOTE:
            at = find_byte(at + 1, end, QUOTE) + 1
            if at >= end:
                return UNSOUND, end - 1
        while (load(at) != delimiter) & (load(at) != LF) & (load(at) != CR):
            sound &= not quoted
            at += 1
        count += count <= most
        cuts[count] = at
        if load(at) != delimiter:
            return choose(sound, count, UNSOUND), at
        at += 1


def cell(cuts: Ptr, number: int, ascii: bool) -> Str:
    start, end = get(cuts + 8 * number, Ptr) + 1, get(cuts + 8 * number + 8, Ptr)
    quoted = load(start) == QUOTE
    start, end = start + quoted, end - quoted
    if quoted and find_byte(start, end, QUOTE) < end:
        to = reserve(end - start)
        local.arena = _undouble(to, start, end)
        start, end = to, local.arena
    return Str(start, end - start, ascii)


@outline
def _undouble(to: Ptr, at: Ptr, end: Ptr) -> Ptr:
    while True:
        quote = find_byte(at, end, QUOTE)
        if quote >= end:
            return copy(to, at, end - at)
        to = copy(to, at, quote - at + 1)
        at = quote + 2
