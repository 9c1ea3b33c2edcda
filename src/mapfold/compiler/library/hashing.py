"""The keys of a dict or set that job code makes. They last until the record ends."""

from typing import Any

from mapfold.compiler.library.sequences import is_hashable, is_own, is_same, stand_in
from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    bail,
    data,
    float_bits,
    leading_zeros,
    load,
    mix,
    outline,
    rare,
    shift_right,
    to_float,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import (
    LOW_HALF,
    PEPPER,
    SALT,
    allocate,
    index,
    low_bits,
    up_to,
)
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
_ONE_EMPTY_SLOT = bytes(8)


def hash_of(key: Any) -> int:
    """Equal keys hash alike, whatever their types."""
    if is_own(type(key)):
        return hash_of(stand_in(key))
    if isinstance(key, Str):
        hashed, done = key.size, 0
        while key.size - done > 8:
            hashed = mix(load(key.at + done, 8) ^ hashed ^ PEPPER, SALT)
            done += 8
        last = load(key.at + done, 8) & low_bits(8 * (key.size - done))
        return mix(last ^ hashed ^ PEPPER, SALT)
    if isinstance(key, int | float):
        if key != key:
            bail()  # CPython would go by which NaN it is.
        number = key + 0.0 if isinstance(key, float) else to_float(index(key))
        return mix(float_bits(number) ^ PEPPER, SALT)
    hashed = 1
    for part in () if key is None else key:
        hashed = mix(hashed ^ hash_of(part), SALT)
    return hashed


class Keys(Native):
    """A slot has half of a key's hash, and its position plus one; or 0.

    Adding a key overwrites a slot, so only the newest value may be used.
    """

    listed: List
    slots: Ptr
    mask: int

    def _search(self, key: Any) -> tuple[int, int, int]:
        """The key's position or -1, the slot where the search ended, and the hash."""
        if not is_hashable(key):
            unsupported()
        hashed = shift_right(hash_of(key), 32)
        at = hashed & self.mask
        while self.listed.element is not None and self.slots[at]:
            word = self.slots[at]
            found = (word & LOW_HALF) - 1
            if shift_right(word, 32) == hashed and is_same(self.listed.item(found), key):
                return found, at, hashed
            at = (at + 1) & self.mask
        return -1, at, hashed

    def find(self, key: Any) -> int:
        return self._search(key)[0]

    def with_room(self, count: int) -> "Keys":
        size = 1 << 64 - leading_zeros(2 * count | 15)
        slots = allocate(8 * size)
        _rehash(slots, size - 1, self.slots, self.mask)
        return Keys(self.listed, slots, size - 1)

    def including(self, key: Any) -> tuple["Keys", int]:
        """And the key's position, which is the old length if it is new."""
        keys, length = self, self.listed.length
        if rare(2 * length >= self.mask):
            keys = self.with_room(2 * length)
        found, at, hashed = keys._search(key)
        if found >= 0:
            return keys, found
        keys.slots[at] = hashed << 32 | length + 1
        return Keys(keys.listed.appended(key), keys.slots, keys.mask), length


def no_keys(element: Any = None) -> Keys:
    return Keys(List(local.arena, 0, 0, element), data(_ONE_EMPTY_SLOT), 0)


@outline
def _rehash(slots: Ptr, mask: int, old: Ptr, old_mask: int) -> None:
    for at in up_to(mask + 1):
        slots[at] = 0
    for each in up_to(old_mask + 1):
        if old[each]:
            at = shift_right(old[each], 32) & mask
            while slots[at]:
                at = (at + 1) & mask
            slots[at] = old[each]
