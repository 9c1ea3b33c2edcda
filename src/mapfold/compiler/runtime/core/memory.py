"""Bytes: making room for them, copying, comparing and searching."""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    at_compile_time,
    bail,
    below,
    choose,
    is_constant,
    lanes,
    load,
    mask_equal,
    move,
    outline,
    rare,
    store,
    trailing_zeros,
    unsupported,
)
from mapfold.compiler.runtime.core.state import local, shared

INTS_WRAP = True
LOW_HALF = 0xFFFFFFFF
#: Odd numbers with well-mixed bits, for hashing.
SALT, PEPPER = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03


def reserve(size: int) -> Ptr:
    """Room until the record ends. Set `local.arena` past what is used before reserving more."""
    if rare(below(shared.arena_end - local.arena, size)):
        bail()
    return local.arena


def allocate(size: int) -> Ptr:
    at = reserve(size)
    local.arena = at + size
    return at


def reserve_side(size: int) -> Ptr:
    """As `reserve`, for bytes that must last until their entry is drained."""
    if rare(shared.side_end - local.side < size):
        bail()
    return local.side


@at_compile_time
def _fits(number: int) -> bool:
    return -(1 << 63) <= number < 1 << 63


def index(number: object) -> int:
    """An argument that Python requires to be an int."""
    if not isinstance(number, int) or (is_constant(number) and not _fits(number)):
        unsupported()
    return +number


def up_to(stop: int, number: int = 0) -> Iterator[int]:
    """`range`, with no check for overflow."""
    while number < stop:
        number += 1
        yield number - 1


def least(one: int, other: int) -> int:
    return choose(one < other, one, other)


def greatest(one: int, other: int) -> int:
    return choose(one > other, one, other)


def low_bits(count: int) -> int:
    """All 64 if `count` is more."""
    return choose(below(count, 64), (1 << (count & 63)) - 1, -1)


def in_lanes(size: int) -> int:
    """The mask of the first `size` bytes of a vector."""
    return low_bits(size) if lanes() == 64 else (1 << least(size, lanes())) - 1


def copy(to: Ptr, source: Ptr, size: int) -> Ptr:
    """Returns the end of the copy. Up to 32 bytes after it are overwritten."""
    move(to, source, 32)
    if not is_constant(size) or size > 32:
        done = 32
        while done < size:
            move(to + done, source + done, 32)
            done += 32
    return to + size


def copy_exactly(to: Ptr, source: Ptr, size: int) -> None:
    if size >= 8:
        done = 0
        while done < size - 8:
            move(to + done, source + done, 8)
            done += 8
        move(to + size - 8, source + size - 8, 8)
    elif size >= 4:
        move(to, source, 4)
        move(to + size - 4, source + size - 4, 4)
    elif size:
        store(to, load(source))
        store(to + (size >> 1), load(source + (size >> 1)))
        store(to + size - 1, load(source + size - 1))


def mismatch(one: Ptr, other: Ptr, size: int) -> int:
    """The offset of the first byte that differs; `size` or more if none does."""
    done = 0
    while True:
        offset = trailing_zeros(~mask_equal(one + done, other + done))
        if offset < lanes() or done + lanes() >= size:
            return done + offset
        done += lanes()


def same(one: Ptr, other: Ptr, size: int) -> bool:
    if is_constant(size) and size <= 8:
        return (load(one, 8) ^ load(other, 8)) & low_bits(8 * size) == 0
    return mismatch(one, other, size) >= size


def compare(one: Ptr, one_size: int, other: Ptr, other_size: int) -> int:
    """Negative, zero or positive. For UTF-8, this is the order of code points."""
    size = least(one_size, other_size)
    offset = mismatch(one, other, size)
    if offset < size:
        return load(one + offset) - load(other + offset)
    return one_size - other_size


class Comparable(Native):
    """A subclass has `_order(other)`, which gives what `compare` does."""

    def __lt__(self: Any, other: Any) -> Any:
        return self._order(other) < 0

    def __le__(self: Any, other: Any) -> Any:
        return self._order(other) <= 0

    def __gt__(self: Any, other: Any) -> Any:
        return self._order(other) > 0

    def __ge__(self: Any, other: Any) -> Any:
        return self._order(other) >= 0


def find_byte(at: Ptr, end: Ptr, byte: int) -> Ptr:
    """Its first place, or one at or after `end`."""
    while True:
        found = mask_equal(at, byte)
        if found or at + lanes() >= end:
            return at + trailing_zeros(found)
        at += lanes()


def find(at: Ptr, end: Ptr, needle: Ptr, size: int) -> Ptr:
    """The first place where all of `needle` lies before `end`, or one after `end - size`."""
    if is_constant(size) and size == 1:
        return find_byte(at, end, load(needle))
    return _find_long(at, end, needle, size)


@outline
def _find_long(at: Ptr, end: Ptr, needle: Ptr, size: int) -> Ptr:
    last = end - size
    while size and at <= last:
        candidates = mask_equal(at, load(needle)) & mask_equal(
            at + size - 1, load(needle + size - 1)
        )
        while candidates:
            found = at + trailing_zeros(candidates)
            if found > last or same(found, needle, size):
                return found
            candidates &= candidates - 1
        at += lanes()
    return at


@outline
def find_last(at: Ptr, end: Ptr, needle: Ptr, size: int) -> Ptr:
    """The last such place, or one before `at`."""
    found = end - size
    while size and found >= at and not (load(found) == load(needle) and same(found, needle, size)):
        found -= 1
    return found
