"""Counters whose names are computed. Those with constant names are kept in registers."""

from collections.abc import Iterator

from mapfold.compiler.library.hashing import hash_of
from mapfold.compiler.runtime.core.machine import Ptr, address_of, bail, below, get, shift_right
from mapfold.compiler.runtime.core.memory import copy_exactly, index, same, up_to
from mapfold.compiler.runtime.text.strings import Str
from mapfold.system.memory import Buffer

INTS_WRAP = True
#: A slot's words are its name's size plus one, how often it was bumped, and by how much.
_SLOT, _NAME, _SLOT_BITS = 256, 24, 10
_MOST_NAMES = 512
#: After the slots: a count of names, a count of this record's bumps, and their slots and amounts.
_TABLE = _SLOT << _SLOT_BITS
_MOST_BUMPS = 4096


def new_table() -> Buffer:
    return Buffer(_TABLE + 16 + 16 * _MOST_BUMPS)


def collected(buffer: Buffer) -> Iterator[tuple[str, int]]:
    """Run by CPython. What each counter has gained since the last time."""
    words = buffer.view.cast("q")
    for slot, bumps in enumerate(words[1 : _TABLE // 8 : _SLOT // 8].tolist()):
        if bumps:
            at, name = slot * _SLOT // 8, slot * _SLOT + _NAME
            yield str(buffer.view[name : name + words[at] - 1], "utf-8"), words[at + 2]
            words[at + 1] = words[at + 2] = 0


def bump(buffer: Buffer, name: Str, amount: int) -> None:
    table = address_of(buffer)
    pending = table + _TABLE
    # Totals are emptied after each block, in which amounts this small cannot overflow.
    small = below(index(amount) + (1 << 32), 1 << 33)
    if not small or name.size > _SLOT - _NAME or pending[1] == _MOST_BUMPS:
        bail()
    slot = table + _SLOT * shift_right(hash_of(name), 64 - _SLOT_BITS)
    while slot[0] != name.size + 1 or not same(slot + _NAME, name.at, name.size):
        if slot[0]:
            slot = table + (slot + _SLOT - table) % _TABLE
        elif pending[0] == _MOST_NAMES:
            bail()
        else:
            pending[0] += 1
            slot[0] = name.size + 1
            copy_exactly(slot + _NAME, name.at, name.size)
    pending[1] += 1
    pending[2 * pending[1]], pending[2 * pending[1] + 1] = slot, amount


def settle(buffer: Buffer, succeeded: bool) -> None:
    pending = address_of(buffer) + _TABLE
    for each in up_to(pending[1] if succeeded else 0):
        slot: Ptr = get(pending + 16 * each + 16, Ptr)
        slot[1] += 1
        slot[2] += pending[2 * each + 3]
    pending[1] = 0
