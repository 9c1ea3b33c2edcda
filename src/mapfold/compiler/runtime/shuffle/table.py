"""The map side's hash table: open addressing, with each key in the first two words of its slot.

A key of up to 15 bytes lies in those words, with its size plus one in the last byte. A longer one
has its address in the first, and in the second the sign bit, 39 bits of hash and its size. An
empty slot has 0 there.

A slot that can take no more, as when a sum would overflow, is *closed*: it is copied aside, and
starts again. Its key then has two rows in the run, which the merge or Python joins.

If keys seldom come back, hashing them is wasted. The table is then *listing*: every search begins
at the latest slot, so slots fill from the front, and only a key that comes twice in a row is found.
"""

from typing import Any

from mapfold.compiler.runtime.core.arithmetic import SIGN
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    at_compile_time,
    bail,
    choose,
    codec_of,
    data,
    get,
    lanes,
    load,
    mix,
    move,
    move_capped,
    outline,
    prefetch,
    rare,
    shift_right,
)
from mapfold.compiler.runtime.core.memory import PEPPER, SALT, copy, reserve_side, same
from mapfold.compiler.runtime.core.state import local, shared

INTS_WRAP = True
KEY_WIDTH = 16
LONGEST_KEY = (1 << 24) - 1

#: For each size, which bytes are the key's, and then its last byte.
_SHORT_KEYS = b"".join((b"\xff" * size).ljust(15, b"\0") + bytes([size + 1]) for size in range(16))
#: A table with this shift or less is too big for the cache.
_LARGE = 64 - 16
#: The shift of a table that is listing.
LISTING = 63
_LARGE_HEAP = 1 << 19


def is_large() -> bool:
    return shared.shift <= _LARGE


@at_compile_time
def _reach(width: int) -> tuple[int, ...]:
    """A byte in each cache line of a slot, and of the next key or two."""
    last = min(max(width + 8, 48), 512)
    return (*range(0, last, 64), last)


def stage_key(entry: Ptr, key: Any, tagged: bool, width: int) -> None:
    if not tagged:
        _stage_bytes(entry, key.at, key.size)
    elif type(key) is int:
        # Reading back as a vector what was just stored in pieces would stall.
        first, second, size = codec_of(key).key_words(key)
        entry[0], entry[1] = first, second | (size + 1) << 56
    else:
        at = reserve_side(codec_of(key).room(key))
        _stage_bytes(entry, at, codec_of(key).write_key(at, key) - at)
    if rare(is_large()):
        slot = home(entry[0], entry[1], width)
        for offset in _reach(width):
            prefetch(slot + offset)


def _stage_bytes(entry: Ptr, at: Ptr, size: int) -> None:
    if rare(size >= KEY_WIDTH):
        if size > LONGEST_KEY:
            bail()
        kept = reserve_side(size)
        local.side = kept + size
        entry[0], entry[1] = kept, _keep_long(kept, at, size)
    else:
        move_capped(entry, at, data(_SHORT_KEYS) + KEY_WIDTH * size)


@outline
def _keep_long(to: Ptr, at: Ptr, size: int) -> int:
    """Copy the key, and return its second word."""
    hashed, done = size, 0
    while done < size - 16:
        hashed = mix(load(at + done, 8) ^ SALT, load(at + done + 8, 8) ^ PEPPER ^ hashed) + hashed
        move(to + done, at + done, 16)
        done += 16
    last = at + size - 16
    hashed = mix(last[0] ^ SALT, last[1] ^ PEPPER ^ hashed) + hashed
    move(to + size - 16, last, 16)
    return SIGN | hashed << 24 | size


def key_of(slot: Ptr) -> tuple[Ptr, int]:
    long = slot[1] < 0
    size = choose(long, slot[1] & LONGEST_KEY, shift_right(slot[1], 56) - 1)
    return choose(long, get(slot, Ptr), slot), size


def home(first: int, second: int, width: int) -> Ptr:
    """By the top bits of the hash, so that a table that grows is filled from front to back."""
    hashed = mix(choose(second < 0, 0, first) ^ SALT, second ^ PEPPER)
    return shared.slots + shift_right(hashed, shared.shift) * width


def _first_try(entry: Ptr, width: int) -> Ptr:
    return shared.latest if rare(shared.shift == LISTING) else home(entry[0], entry[1], width)


def _following(slot: Ptr, width: int) -> Ptr:
    return choose(slot + width == shared.slots_end, shared.slots, slot + width)


def fetch_long_keys(entry: Ptr, end: Ptr, width: int) -> None:
    """Prefetch the long keys in these entries' slots. Staging has prefetched the slots."""
    if shared.heap_top - shared.heap > _LARGE_HEAP and shared.shift != LISTING:
        while entry < end:
            slot = home(entry[0], entry[1], width)
            at = choose(slot[1] & entry[1] < 0, get(slot, Ptr), entry)
            prefetch(at)
            prefetch(at + (lanes() - 1))
            entry += width


def add_entry(layout: Any, entry: Ptr) -> bool:
    """False, with nothing changed, if there is no room."""
    slot = _first_try(entry, layout.width)
    while True:
        slot, is_found = _search(slot, entry, layout.width)
        if not is_found:
            has_room = _occupy(slot, entry)
        elif layout.absorb(slot, entry):
            return True
        elif shared.shift == LISTING:
            # Closed slots count as the oldest, which in a list this one need not be.
            slot += layout.width
            continue
        else:
            has_room = _close(slot, layout.width)
        if has_room:
            layout.start(slot, entry)
        return has_room


def _search(slot: Ptr, entry: Ptr, width: int) -> tuple[Ptr, bool]:
    """From `slot` on: the one that has this key, or else the first that is empty."""
    first, second = entry[0], entry[1]
    while rare(slot[1] != second) or rare(slot[0] != first):
        if slot[1] == 0:
            return slot, False
        if (
            slot[1] == second
            and second < 0
            and same(get(slot, Ptr), get(entry, Ptr), second & LONGEST_KEY)
        ):
            break
        slot = _following(slot, width)
    return slot, True


def _close(slot: Ptr, width: int) -> bool:
    if shared.closed_top + width > shared.closed_end:
        return False
    move(shared.closed_top, slot, width)
    shared.closed_top += width
    return True


def _occupy(slot: Ptr, entry: Ptr) -> bool:
    if shared.used >= shared.most_used:
        return False
    if entry[1] < 0:
        if shared.heap_top > shared.heap_end:
            return False
        slot[0] = shared.heap_top
        shared.heap_top = copy(shared.heap_top, get(entry, Ptr), entry[1] & LONGEST_KEY)
    else:
        slot[0] = entry[0]
    slot[1] = entry[1]
    shared.used += 1
    shared.latest = slot
    return True


def rehash(layout: Any) -> int:
    """Put the slots from `shared.at` to `shared.end` into the table, which is new."""
    old = shared.at
    while old < shared.end:
        if old[1]:
            slot = _first_try(old, layout.width)
            while slot[1]:
                slot = _following(slot, layout.width)
            move(slot, old, layout.width)
            shared.latest = slot
        old += layout.width
    return 0
