"""Mappers that count in an attribute: `self.lines += 1`, or `self.counts[word] += 1`.

A *tally* is such an attribute that the kernel adds ints to and never reads. The kernel keeps the
sums in a table of its own, and CPython adds them to the attribute before it runs any job code.
"""

import marshal
from collections import Counter, defaultdict
from typing import Any

from mapfold.analysis import stdlib
from mapfold.compiler.library.hashing import hash_of
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    bail,
    below,
    codec_of,
    load,
    rare,
    shift_right,
    store,
)
from mapfold.compiler.runtime.core.memory import greatest, index, same, up_to
from mapfold.compiler.runtime.text.strings import Str
from mapfold.system.memory import Buffer

INTS_WRAP = True
_SLOT_BITS, _MOST_KEYS, _MOST_BUMPS, _KEY_BYTES = 19, 1 << 18, 1 << 16, 8 << 20
#: The table's first words: its keys and their bytes, for the records that have succeeded and with
#: this one's; the slots in use; and this record's bumps.
_KEPT, _KEPT_BYTES, _COUNT, _BYTES, _USED, _BUMPS = range(6)
#: Then each key's sum, and where it starts; each bump's key and amount; the slots, which hold a
#: key's number plus one; and the keys, marshalled.
_SUMS = 64
_STARTS = _SUMS + 8 * _MOST_KEYS
_PENDING = _STARTS + 8 * _MOST_KEYS
_SLOTS = _PENDING + 16 * _MOST_BUMPS
_KEYS = _SLOTS + (4 << _SLOT_BITS)
#: Once its guard has looked at this many counts, the interpreter takes over.
_MOST_CHECKED = 100_000_000


class Tally:
    """Run by CPython. `kinds` are the types that the attribute may have."""

    def __init__(self, owner: Any, name: str, kinds: tuple[type, ...]) -> None:
        self.owner, self.name, self._kinds = owner, name, kinds
        self.table = Buffer(_KEYS + _KEY_BYTES)
        self._checked = 0
        #: Whether job code has not run since the counts were last looked at.
        self._is_known = False

    @property
    def held(self) -> Any:
        return stdlib.attribute(self.owner, self.name)

    def is_sound(self) -> bool:
        """Whether adding a sum is the same as adding its parts one by one."""
        held = self.held
        if type(held) not in self._kinds or type(held) is int:
            return type(held) in self._kinds
        if not self._is_known:
            self._checked += len(held)
            from_zero = type(held) is not defaultdict or held.default_factory is int
            ints = self._checked < _MOST_CHECKED and set(map(type, held.values())) <= {int}
            self._is_known = from_zero and ints
        return self._is_known

    def collect(self) -> None:
        view, self._is_known = self.table.view, False
        words = view.cast("q")
        if not words[_USED]:
            return
        count, held = words[_KEPT], self.held
        listed = b"[" + count.to_bytes(4, "little") + view[_KEYS : _KEYS + words[_KEPT_BYTES]]
        for key, amount in zip(marshal.loads(listed), words[_SUMS // 8 :][:count].tolist()):
            if type(held) is int:
                setattr(self.owner, self.name, held + amount)
            else:
                held[key] = held.get(key, 0) + amount
        words[_KEPT] = words[_KEPT_BYTES] = words[_COUNT] = words[_BYTES] = 0
        if words[_USED] > _MOST_KEYS // 2:
            view[_SLOTS:_KEYS], words[_USED] = bytes(_KEYS - _SLOTS), 0


#: By how the job adds: to the attribute, to an item, or to what `get` gives with 0 for a default.
KINDS = {"whole": (int,), "item": (Counter, defaultdict), "get": (Counter, defaultdict, dict)}


def bump(buffer: Buffer, key: Any, amount: int) -> None:
    table, codec = address_of(buffer), codec_of(key)
    fits = below(index(amount) + (1 << 32), 1 << 33) & (table[_BUMPS] < _MOST_BUMPS)
    if rare(
        not fits
        or greatest(table[_USED], table[_COUNT]) == _MOST_KEYS
        or table[_BYTES] + codec.room(key) + 64 > _KEY_BYTES
    ):
        bail()
    at = table + _KEYS + table[_BYTES]
    size = codec.write(at, key) - at
    pending = table + _PENDING + 16 * table[_BUMPS]
    pending[0], pending[1] = _number_of(table, Str(at, size, False)), amount
    # One record's amounts cannot make a sum of this size overflow.
    if rare(not below((table + _SUMS)[pending[0]] + (1 << 61), 1 << 62)):
        bail()
    table[_BUMPS] += 1


def _number_of(table: Ptr, key: Str) -> int:
    """`key` lies just after the others, where it stays if it is new.

    No marshalled key is the beginning of another. Slots are seldom cleared: one whose number is
    past the last key's is free.
    """
    slot = shift_right(hash_of(key), 64 - _SLOT_BITS)
    found = load(table + _SLOTS + 4 * slot, 4)
    while below(found - 1, table[_COUNT]):
        if same(table + _KEYS + (table + _STARTS)[found - 1], key.at, key.size):
            return found - 1
        slot = (slot + 1) & ((1 << _SLOT_BITS) - 1)
        found = load(table + _SLOTS + 4 * slot, 4)
    number = table[_COUNT]
    store(table + _SLOTS + 4 * slot, number + 1, 4)
    (table + _SUMS)[number], (table + _STARTS)[number] = 0, table[_BYTES]
    table[_COUNT], table[_USED] = number + 1, table[_USED] + (found == 0)
    table[_BYTES] += key.size
    return number


def settle(buffers: Any, succeeded: bool) -> None:
    for buffer in buffers:
        table = address_of(buffer)
        if succeeded:
            for each in up_to(table[_BUMPS]):
                pending, sums = table + _PENDING + 16 * each, table + _SUMS
                sums[pending[0]] += pending[1]
            table[_KEPT], table[_KEPT_BYTES] = table[_COUNT], table[_BYTES]
        else:
            table[_COUNT], table[_BYTES] = table[_KEPT], table[_KEPT_BYTES]
        table[_BUMPS] = 0
