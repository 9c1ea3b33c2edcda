"""A stable sort of two-word items by their first word, taken as unsigned.

It is a radix sort from the top. Each pass starts at the highest bit that differs, so it wastes
none on what all the items share. A caller may give tied items a new first word, and so go on
into a long key.
"""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    below,
    choose,
    get,
    leading_zeros,
    load,
    move,
    prefetch,
    shift_right,
    store,
)
from mapfold.compiler.runtime.core.memory import greatest, least

INTS_WRAP = True
ITEM = 16
#: How far ahead to prefetch what items point to.
AHEAD = 32 * ITEM
_FEW = 16 * ITEM
_MOST_BITS = 16
_RANGE = 24


def _digit_bits(count: int) -> int:
    return least(64 - leading_zeros(count), _MOST_BITS)


def room_to_sort(count: int) -> int:
    """For a copy of the items, a count of each digit, and the ranges that wait. Python asks too."""
    return (ITEM + 8 + 2 * _RANGE) * count + 4 * _RANGE


def sort_items(items: Ptr, count: int, work: Ptr, deepen: Any) -> None:
    """`deepen(start, end, depth)` may give tied items their next words, and says if it did.

    It is taken to follow each item's second word as a pointer.
    """
    counts = work + ITEM * count
    bottom = top = counts + (4 << _digit_bits(count))
    if deepen is not None:
        top = _push(top, items, items + ITEM * count, 1)
    top = _push(top, items, items + ITEM * count, 0)
    # On this stack, depth 0 means sort the range, and any other means look for ties in it.
    while top > bottom:
        top -= _RANGE
        start, end, depth = get(top, Ptr), get(top + 8, Ptr), top[2]
        if deepen is not None and depth:
            top = _push_ties(top, start, end, depth, deepen)
        elif end - start <= _FEW:
            _insertion_sort(start, end)
        else:
            differing = _differing_bits(start, end)
            if differing:
                top = _distribute(start, end, differing, work, counts, top)


def _push_ties(top: Ptr, start: Ptr, end: Ptr, depth: int, deepen: Any) -> Ptr:
    item = start + ITEM
    while item <= end:
        ahead = item + AHEAD
        if ahead + ITEM < end:
            tied = (ahead[0] == ahead[-2]) | (ahead[0] == ahead[2])
            prefetch(choose(tied, get(ahead + 8, Ptr) + 8, item))
        if item == end or item[0] != start[0]:
            if item - start > ITEM and deepen(start, item, depth):
                top = _push(_push(top, start, item, depth + 1), start, item, 0)
            start = item
        item += ITEM
    return top


def _push(top: Ptr, start: Ptr, end: Ptr, depth: int) -> Ptr:
    """A range of under two items needs no sort. It is written but not kept, to save a branch."""
    top[0], top[1], top[2] = start, end, depth
    return top + _RANGE * (end - start > ITEM)


def _insertion_sort(start: Ptr, end: Ptr) -> None:
    item = start + ITEM
    while item < end:
        rank, payload, to = item[0], item[1], item
        while to > start and below(rank, to[-2]):
            move(to, to - ITEM, ITEM)
            to -= ITEM
        to[0], to[1] = rank, payload
        item += ITEM


def _differing_bits(start: Ptr, end: Ptr) -> int:
    differing, item = 0, start
    while item < end:
        differing |= item[0] ^ start[0]
        item += ITEM
    return differing


def _distribute(start: Ptr, end: Ptr, differing: int, spare: Ptr, counts: Ptr, top: Ptr) -> Ptr:
    bits = _digit_bits((end - start) >> 4)
    shift = greatest(64 - leading_zeros(differing) - bits, 0)
    mask, counts_end = (1 << bits) - 1, counts + (4 << bits)
    count = counts
    while count < counts_end:
        count[0] = 0
        count += 8
    item = start
    while item < end:
        move(spare + (item - start), item, ITEM)
        count = counts + 4 * (shift_right(item[0], shift) & mask)
        store(count, load(count, 4) + 1, 4)
        item += ITEM
    count, before = counts, 0
    while count < counts_end:
        after = before + load(count, 4)
        store(count, before, 4)
        top = _push(top, start + ITEM * before, start + ITEM * after, 0)
        before = after
        count += 4
    item = spare
    while item < spare + (end - start):
        count = counts + 4 * (shift_right(item[0], shift) & mask)
        place = load(count, 4)
        store(count, place + 1, 4)
        move(start + ITEM * place, item, ITEM)
        item += ITEM
    return top
