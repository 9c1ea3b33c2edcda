"""`itertools.groupby`. All the keys are made first, so making one may have no effect."""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.sequences import is_same, iterable_again
from mapfold.compiler.rules.table import intrinsic
from mapfold.compiler.runtime.core.lists import List, collect
from mapfold.compiler.runtime.core.machine import Native, Ptr, bail
from mapfold.compiler.runtime.core.memory import allocate
from mapfold.compiler.values import Unsupported, Value


class Group(Native):
    """As in CPython, it gives each item once, and none after the next group was asked for."""

    items: List
    stop: int
    #: The position of the next item, which all groups share.
    cursor: Ptr

    def __iter__(self) -> Iterator[Any]:
        while self.cursor[0] < self.stop:
            self.cursor[0] += 1
            yield self.items.item(self.cursor[0] - 1)


def groupby(iterable: Any, key: Any = None) -> Any:
    items = collect(iterable_again(iterable))
    try:
        keys = items if key is None else collect(_key_of(key, item) for item in items)
    except Exception:
        bail()
    return _groups(items, keys, allocate(8))


def _groups(items: List, keys: List, cursor: Ptr) -> Iterator[tuple[Any, Group]]:
    stop = 0
    while stop < items.length:
        cursor[0] = first = stop
        stop += 1
        while stop < items.length and is_same(keys.item(first), keys.item(stop)):
            stop += 1
        yield keys.item(first), Group(items, stop, cursor)
    cursor[0] = stop


@intrinsic
def _key_of(lowering: Any, key: Value, item: Value) -> Any:
    """`key(item)`, unless that bumps a counter."""
    before = lowering.counters, lowering.computed_counters
    lowering.counters, lowering.computed_counters = [], None
    try:
        result = lowering.call(key, [item])
        if lowering.counters or lowering.computed_counters:
            raise Unsupported
        return result
    finally:
        lowering.counters, lowering.computed_counters = before
