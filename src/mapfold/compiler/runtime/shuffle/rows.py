"""Sorted rows: made from the table, merged from runs, and read for the reducer.

Slots are radix-sorted by the first 7 bytes of their keys, and ties by the next 7, and so on. Runs
are merged through a tournament tree, which keeps equal keys in the order of their runs.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import hash_one_of, read_one_of
from mapfold.compiler.codecs.scalars import hadoop_hash
from mapfold.compiler.codecs.spellings import respelled
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    below,
    choose,
    get,
    load,
    outline,
    prefetch,
    rare,
    swap_bytes,
)
from mapfold.compiler.runtime.core.memory import (
    SALT,
    compare,
    copy,
    greatest,
    index,
    least,
    low_bits,
    same,
    up_to,
)
from mapfold.compiler.runtime.core.radix import AHEAD, ITEM, sort_items
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.shuffle.table import LISTING, key_of
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
ROW_HEADER = 8
#: What `merge` returns in place of a cursor's number.
FRAME_FULL, KEY_GOES_ON = -1, -2
#: A cursor's words: its next row, its end, and that row's first bytes as two numbers.
CURSOR = 32

#: Bytes of a key in one word for sorting. The last says how many there were, up to one more.
_STRIDE = 7


def _rank(at: Ptr, size: int) -> int:
    return swap_bytes(load(at, 8) & low_bits(8 * least(size, _STRIDE))) | least(size, _STRIDE + 1)


def _partition(slot: Ptr, layout: Any, reducers: int) -> int:
    """As `model.keys.partition` has it."""
    at, size = key_of(slot)
    hashed = _tagged_hash(at, layout.keys) if layout.tagged else hadoop_hash(at, at + size)
    return (hashed & 0x7FFFFFFF) % reducers


@outline
def _tagged_hash(at: Ptr, codecs: Any) -> int:
    found = hash_one_of(at, codecs)
    return 0 if found is None else index(found[0])


def sort_table(layout: Any, reducers: int) -> int:
    """List the slots from `sorted` to `sorted_end`, by partition and key."""
    items = end = shared.sorted
    # Closed slots are older, and the sort is stable.
    filled = choose(shared.shift == LISTING, shared.latest + layout.width, shared.slots_end)
    for first, last in ((shared.closed, shared.closed_top), (shared.slots, filled)):
        end = _gather(end, first, last, layout, reducers)
    sort_items(
        items, (end - items) >> 4, end + ITEM, _deepen if reducers == 1 else _deepen_partitioned
    )
    shared.sorted_end = end
    return 0


def write_frame(layout: Any, reducers: int) -> int:
    """Take slots from that list and write their rows at `out_top`. Returns their partition.

    A closed slot ends its frame, so that the same key goes on in the next. A listing table may
    have a key in several slots, and `repeats` goes up by about the number of such rows.
    """
    item, end = shared.sorted, shared.sorted_end
    to, full, partition = shared.out_top, shared.out_top + shared.frame_size, 0
    repeats = before = 0
    while item < end and to < full:
        slot = get(item + 8, Ptr)
        mark = choose(slot[1] < 0, 0, slot[0]) * SALT + slot[1]
        repeats, before = repeats + (mark == before), mark
        if item + AHEAD < end:
            prefetch(get(item + AHEAD + 8, Ptr))
            prefetch(get(item + AHEAD + 8, Ptr) + max(layout.width, 32) - 1)
        own = _partition(slot, layout, reducers) if reducers > 1 else 0
        if own != partition and to > shared.out_top:
            break
        at, size = key_of(slot)
        payload = copy(to + ROW_HEADER, at, size)
        following = layout.write_payload(payload, slot)
        to[0] = size | (following - payload) << 32
        to, partition = following, own
        item += ITEM
        if (slot >= shared.closed) & (slot < shared.closed_top):
            break
    shared.sorted, shared.out_top = item, to
    shared.repeats += repeats
    if item == end:
        layout.finish_rows()
    return partition


def _gather(to: Ptr, slot: Ptr, end: Ptr, layout: Any, reducers: int) -> Ptr:
    while slot < end:
        if reducers > 1:
            to[0] = _partition(slot, layout, reducers) << 8 | _STRIDE + 1
        else:
            to[0] = _rank(*key_of(slot))
        to[1] = slot
        to += ITEM * (slot[1] != 0)
        slot += layout.width
    return to


def _deepen(item: Ptr, end: Ptr, depth: int) -> bool:
    """Give tied items the next bytes of their keys to sort by. False if there are none."""
    if item[0] & 0xFF <= _STRIDE:
        return False
    while item < end:
        at, size = key_of(get(item + 8, Ptr))
        item[0] = _rank(at + _STRIDE * depth, size - _STRIDE * depth)
        item += ITEM
    return True


def _deepen_partitioned(item: Ptr, end: Ptr, depth: int) -> bool:
    return _deepen(item, end, depth - 1)


def _key_size(row: Ptr) -> int:
    return load(row, 4)


def _after(row: Ptr) -> Ptr:
    return row + ROW_HEADER + _key_size(row) + load(row + 4, 4)


def merge(layout: Any) -> int:
    """Move rows from the `count` cursors at `at` to `out`, joining those of one key.

    Returns the number of a cursor that has run out, or why the frame in `out` is complete.
    `other` is the last row in `out`.
    """
    # A tournament: each node keeps the loser there, so a new row plays only on its way up.
    count = shared.count
    losers, winners = shared.work, shared.work + 8 * count
    for number in up_to(count):
        _look(shared.at + CURSOR * number)
        winners[count + number] = shared.at + CURSOR * number
    for number in up_to(count - 1):
        node = count - 1 - number
        one, other = get(winners + 16 * node, Ptr), get(winners + 16 * node + 8, Ptr)
        winners[node], losers[node] = _play(one, other)
    cursor: Ptr = get(winners + 8, Ptr)
    # The first bytes of the last row's key. Reading back what was just copied would stall.
    known, first, second = False, 0, 0
    while True:
        row, last = get(cursor, Ptr), shared.other
        size, following = _key_size(row), _after(row)
        again = (cursor[2] ^ first) | (cursor[3] ^ second) == 0
        if rare(not known) or (again and size > 2 * _STRIDE):
            again = shared.out_top > shared.out and _key_size(last) == size
            again = again and same(last + ROW_HEADER, row + ROW_HEADER, size)
        known, first, second = True, cursor[2], cursor[3]
        if again:
            offset = ROW_HEADER + size
            grown = layout.join_payloads(last + offset, row + offset, following - row - offset)
            if grown < 0:
                return KEY_GOES_ON
            last[0] += grown << 32
            shared.out_top += grown
        elif shared.out_top - shared.out >= shared.frame_size:
            return FRAME_FULL
        else:
            shared.other = shared.out_top
            shared.out_top = copy(shared.out_top, row, following - row)
        cursor[0] = following
        if cursor[0] == cursor[1]:
            return (cursor - shared.at) // CURSOR
        _look(cursor)
        node = (count + (cursor - shared.at) // CURSOR) >> 1
        while node:
            cursor, losers[node] = _play(cursor, get(losers + 8 * node, Ptr))
            node >>= 1


def _look(cursor: Ptr) -> None:
    row = get(cursor, Ptr)
    at, size = row + ROW_HEADER, _key_size(row)
    # The processor's own prefetcher follows only a few runs.
    prefetch(row + 256)
    prefetch(row + 320)
    cursor[2], cursor[3] = _rank(at, size), _rank(at + _STRIDE, greatest(size - _STRIDE, 0))


def _play(one: Ptr, other: Ptr) -> tuple[Ptr, Ptr]:
    """The cursor whose row comes first, then the other. Of equal keys, the earlier run's."""
    if rare((one[2] ^ other[2]) | (one[3] ^ other[3]) == 0):
        order = _compare_rows(get(one, Ptr), get(other, Ptr)) if one[3] & 0xFF > _STRIDE else 0
        first = (order < 0) | (order == 0) & (one < other)
    else:
        first = below(one[2], other[2] + below(one[3], other[3]))
    return choose(first, one, other), choose(first, other, one)


@outline
def _compare_rows(one: Ptr, other: Ptr) -> int:
    return compare(one + ROW_HEADER, _key_size(one), other + ROW_HEADER, _key_size(other))


class Rows(NamedTuple):
    """A reader whose records are rows, for a reducer."""

    layout: Any
    sort_values: Any

    def spans(self, at: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        while at < end:
            row, at = at, _after(at)
            yield row, at, at

    def arguments(self, row: Ptr, stop: Ptr) -> Any:
        at, size = row + ROW_HEADER, _key_size(row)
        layout = self.layout
        key = read_one_of(at, layout.keys, "read_key")[0] if layout.tagged else Str(at, size, False)
        if layout.spelled:
            key = respelled(key, load(at + size + layout.spelling_at, 8))[0]
        values = layout.values(at + size)
        if self.sort_values is None:
            return key, values
        return key, sorted(values, key=None if self.sort_values is True else self.sort_values)
