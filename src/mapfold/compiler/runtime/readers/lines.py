"""Blocks of lines. A block here always ends with a line ending."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    count_ones,
    load,
    mask_between,
    mask_equal,
    rare,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import low_bits
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import invalid_mask

INTS_WRAP = True
LF, CR = b"\n\r"


def line_ends(at: Ptr) -> int:
    """Among 64 bytes, where a line ending begins."""
    return mask_equal(at, CR, 64) | mask_equal(at, LF, 64) & ~mask_equal(at - 1, CR, 64)


def after_ending(stop: Ptr) -> Ptr:
    return stop + 1 + (load(stop, 2) == CR | LF << 8)


def count_lines(ascii: bool) -> int:
    """The number of lines in the block; or -1 if it is not all ASCII, or else not UTF-8."""
    at, lines, wrong = shared.at, 0, 0
    while at < shared.end:
        valid = low_bits(shared.end - at)
        lines += count_ones(line_ends(at) & valid)
        wrong |= (mask_between(at, 0x80, 0xFF, 64) if ascii else invalid_mask(at)) & valid
        at += 64
    return -1 if wrong else lines


def line_spans(start: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
    """Each line's start and stop, and the start of the next."""
    base = ahead = start
    ends = gap = 0
    while True:
        while not ends:
            base = ahead
            if rare(end - base < 64) or rare(mask_equal(base, CR, 64) != 0):
                if base >= end:
                    return
                ends, gap, ahead = _endings_alike(base, low_bits(end - base))
            else:
                ends, gap, ahead = mask_equal(base, LF, 64), 1, base + 64
        stop = base + trailing_zeros(ends)
        ends &= ends - 1
        line, start = start, stop + gap
        yield line, stop, start


def _endings_alike(at: Ptr, valid: int) -> tuple[int, int, Ptr]:
    """Where some line endings of one size begin, that size, and where to look for the next."""
    returns = mask_equal(at, CR, 64)
    pairs = returns & mask_equal(at + 1, LF, 64) & valid
    ends = (returns | mask_equal(at, LF, 64) & ~(returns << 1)) & valid
    if pairs == ends:
        return ends, 2, at + 64 + (pairs < 0)
    gap = 1 + (pairs & ends & -ends != 0)
    return ends & -ends, gap, at + trailing_zeros(ends) + gap


class Lines(NamedTuple):
    """A reader: finds the records of a block, and makes the arguments of the job's function.

    `arguments` may bail out. It gives None for a stretch that is no record, such as a blank row.
    """

    ascii: bool

    def spans(self, start: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        return line_spans(start, end)

    def arguments(self, start: Ptr, stop: Ptr) -> Any:
        return (Str(start, stop - start, self.ascii),)


def lines_reader(syntax: Any, sample: bytes, ascii: bool) -> Lines:
    """Run by CPython. `sample` is the start of the input."""
    return Lines(ascii)
