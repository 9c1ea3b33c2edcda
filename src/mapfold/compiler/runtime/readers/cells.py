"""Finding the cells of a CSV row. `sources/csv/dialect.py` has the rules.

A row's *cuts* are addresses, a word each: one before its first byte, then the end of each cell.
"""

from typing import NamedTuple

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    choose,
    get,
    load,
    mask_equal,
    outline,
    rare,
    shift_right,
    store,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import copy, find_byte, reserve
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.readers.lines import CR, LF
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: For a quote or an escape that the file does not have. UTF-8 never holds this byte.
ABSENT = 0xFF
#: The words needed beyond the most cells that are wanted.
SPARE_CUTS = 66
UNSOUND = -1


class Dialect(NamedTuple):
    """Constant bytes, so each kernel holds only the code that its own dialect needs."""

    delimiter: int
    quote: int = ord('"')
    escape: int = ABSENT
    #: Whether a cell with both a delimiter and a line break is left for CPython to judge.
    doubts_quotes: bool = False


def _odd_so_far(bits: int) -> int:
    """Each bit becomes the parity of those up to it."""
    bits ^= bits << 1
    bits ^= bits << 2
    bits ^= bits << 4
    bits ^= bits << 8
    bits ^= bits << 16
    return bits ^ bits << 32


def cut_row(cuts: Ptr, most: int, start: Ptr, end: Ptr, dialect: Dialect) -> tuple[int, Ptr]:
    """The number of cells, and the row's line ending. The byte before `end` must be one.

    The number is UNSOUND if the quoting is, and is only known to be above `most` if it is so.
    """
    cuts[0] = start - 1
    at, out, full = start, cuts + 8, cuts + 8 * most + 8
    # From the last vector: whether it ended within quotes, with a closing quote, or with a cut.
    inside, closed, fresh = 0, 0, 1
    while at < end:
        quotes = 0 if dialect.quote == ABSENT else mask_equal(at, dialect.quote, 64)
        within = _odd_so_far(quotes) ^ inside if quotes else inside
        endings = mask_equal(at, LF, 64) | mask_equal(at, CR, 64)
        breaks = endings & ~within
        found = mask_equal(at, dialect.delimiter, 64) & ~within | breaks
        closing = quotes & ~within
        after_closing = closing << 1 | closed
        # Parity is right only while each quote opens a cell, closes one, or is half of a pair.
        stray = quotes & within & ~(found << 1 | fresh | after_closing)
        if dialect.escape != ABSENT:
            stray |= mask_equal(at, dialect.escape, 64) & within
        if dialect.doubts_quotes:
            stray |= endings & within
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
    return _cut_bytewise(cuts, most, start, end, dialect)


@outline
def _cut_bytewise(cuts: Ptr, most: int, at: Ptr, end: Ptr, dialect: Dialect) -> tuple[int, Ptr]:
    count, sound, delimiter = 0, True, dialect.delimiter
    while True:
        first, quoted = at, load(at) == dialect.quote
        while load(at) == dialect.quote:
            at = _next_quote(at + 1, end, dialect) + 1
            if at >= end:
                return UNSOUND, end - 1
        if dialect.doubts_quotes and find_byte(first, at, delimiter) < at:
            sound &= (find_byte(first, at, LF) >= at) & (find_byte(first, at, CR) >= at)
        while (load(at) != delimiter) & (load(at) != LF) & (load(at) != CR):
            sound &= not quoted
            at += 1
        count += count <= most
        cuts[count] = at
        if load(at) != delimiter:
            return choose(sound, count, UNSOUND), at
        at += 1


def _next_quote(at: Ptr, end: Ptr, dialect: Dialect) -> Ptr:
    """The first that is not escaped, or a place at or after `end`."""
    if dialect.escape == ABSENT:
        return find_byte(at, end, dialect.quote)
    while at < end and load(at) != dialect.quote:
        at += 1 + (load(at) == dialect.escape)
    return at


def cell(cuts: Ptr, number: int, ascii: bool, dialect: Dialect) -> Str:
    start, end = get(cuts + 8 * number, Ptr) + 1, get(cuts + 8 * number + 8, Ptr)
    quoted = load(start) == dialect.quote
    if dialect.escape != ABSENT and find_byte(start, end, dialect.escape) < end:
        if not quoted:
            bail()
        to = reserve(end - start)
        local.arena = _unescape(to, start + 1, end - 1, dialect)
        start, end = to, local.arena
    elif quoted:
        start, end, local.arena = _unquote(reserve(end - start), start, end, dialect.quote)
    return Str(start, end - start, ascii)


@outline
def _unquote(spare: Ptr, at: Ptr, end: Ptr, quote: int) -> tuple[Ptr, Ptr, Ptr]:
    """Where its text starts and ends, and what is left of `spare`. Only pairs need a copy."""
    to, at, end = spare, at + 1, end - 1
    while True:
        found = find_byte(at, end, quote)
        if found >= end:
            break
        to, at = copy(to, at, found - at + 1), found + 2
    if to == spare:
        return at, end, spare
    to = copy(to, at, end - at)
    return spare, to, to


@outline
def _unescape(to: Ptr, at: Ptr, end: Ptr, dialect: Dialect) -> Ptr:
    while at < end:
        special = (load(at + 1) == dialect.quote) | (load(at + 1) == dialect.escape)
        at += (load(at) == dialect.quote) | (load(at) == dialect.escape) & special
        store(to, load(at))
        to, at = to + 1, at + 1
    return to
