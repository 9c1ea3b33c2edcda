"""Values on their way through a table's log into rows, and out of those for the reducer.

The log has each value after a word with its group's number and its size.
"""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.codecs.base import read_one_of
from mapfold.compiler.runtime.core.lists import List, bound, collect, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    bail,
    get,
    is_constant,
    item_shape,
    move,
    prefetch,
    put,
    shift_right,
    unsupported,
    width_of,
)
from mapfold.compiler.runtime.core.memory import (
    LOW_HALF,
    allocate,
    copy,
    copy_exactly,
    greatest,
    index,
    up_to,
)
from mapfold.compiler.runtime.core.ordering import sort_list
from mapfold.compiler.runtime.core.state import shared

INTS_WRAP = True
_AHEAD = 16
#: An index is found by reading from the start, so a loop over indexes would take quadratic time.
_LONGEST_SEARCH = 64


def log_value(group: int, at: Ptr, size: int) -> None:
    top = shared.log_top
    top[0] = group << 32 | size
    shared.log_top = copy(top + 8, at, size)


def log_items(words: Ptr, staged: Ptr) -> None:
    if staged[1]:
        log_value(words[0], get(staged, Ptr), staged[1] & LOW_HALF)


def leave_room(to: Ptr, words: Ptr) -> Ptr:
    """For what a group has in the log. `scatter_log` finds the place in `shared.other`."""
    shared.other[words[0]] = to
    return to + (words[1] & LOW_HALF)


def as_list(values: "Values") -> List:
    element = item_shape(iter(values))
    items = to = allocate(values.length * width_of(element))
    for value in values:
        put(to, element, value)
        to += width_of(element)
    return List(items, values.length, 0, element)


class Values(Native):
    """A key's values where they have several types, and so cannot be a List."""

    stands_for = list
    first: Ptr
    length: int
    codecs: Static[Any]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        at, left = self.first, self.length
        while left:
            value, at = read_one_of(at, self.codecs)
            left -= 1
            yield value

    def __getitem__(self, at: int) -> Any:
        wanted = position(at, self.length)
        if not is_constant(at) and wanted > _LONGEST_SEARCH:
            bail()
        return self._item(wanted)

    def _item(self, wanted: int) -> Any:
        for each, value in enumerate(self):
            if each == wanted:
                return value
        bail()

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Values":
        if step is not None:
            unsupported()
        first, at = bound(start, self.length, 0), self.first
        for _ in up_to(first):
            at = read_one_of(at, self.codecs)[1]
        return Values(at, greatest(bound(stop, self.length, self.length) - first, 0), self.codecs)

    def mutate_sort(self, *, key: Any = None, reverse: bool = False) -> tuple["Values", None]:
        return self.sorted_values(key=key, reverse=reverse), None

    def sorted_values(self, *, key: Any = None, reverse: bool = False) -> "Values":
        spans = collect(self._spans())
        ranks: Any = _Unread(spans, self.codecs) if key is None else collect(map(key, self))
        first = to = allocate(sum(size for _, size in spans))
        for at, size in sort_list(spans, ranks, index(reverse) != 0):
            to = copy(to, at, size)
        return Values(first, self.length, self.codecs)

    def _spans(self) -> Iterator[tuple[Ptr, int]]:
        end = self.first
        for _ in up_to(self.length):
            at, end = end, read_one_of(end, self.codecs)[1]
            yield at, end - at

    def split_up(self, targets: tuple[int, ...], star: int | None) -> Any:
        """What unpacking gives. Each target keeps its own type."""
        spare = self.length - len(targets)
        if spare != 0 if star is None else spare < -1:
            raise ValueError
        parts: Any = ()
        for at in targets:
            if at == star:
                parts += (self.sliced(at, at + spare + 1, None),)
            else:
                parts += (self._item(at if star is None or at < star else at + spare),)
        return parts


class _Unread(Native):
    """Values as the ranks of a sort, which reads two for each comparison."""

    spans: List
    codecs: Static[Any]

    @property
    def element(self) -> Any:
        return self.spans.element

    @property
    def length(self) -> int:
        return self.spans.length

    def item(self, at: int) -> Any:
        """In a tuple, so that a number is not taken to mean that all are."""
        return (read_one_of(self.spans.item(at)[0], self.codecs)[0],)


def scatter_log() -> None:
    """Move each value to its row. Rows are far apart, so the place of a later one is fetched."""
    places, end = shared.other, shared.log_top
    at = near = far = shared.log
    lead = 0
    while at < end:
        if far < end:
            prefetch(far + 1024)
            prefetch(far + 1088)
            prefetch(places + 8 * shift_right(far[0], 32))
            far += 8 + (far[0] & LOW_HALF)
        if lead >= _AHEAD and near < end:
            to = get(places + 8 * shift_right(near[0], 32), Ptr)
            prefetch(to)
            prefetch(to + ((near[0] & LOW_HALF) >> 1))
            prefetch(to + (near[0] & LOW_HALF))
            near += 8 + (near[0] & LOW_HALF)
        lead += 1
        if lead > 2 * _AHEAD:
            place, size = places + 8 * shift_right(at[0], 32), at[0] & LOW_HALF
            _place(get(place, Ptr), at + 8, size)
            place[0] += size
            at += 8 + size


def _place(to: Ptr, source: Ptr, size: int) -> None:
    if size >= 32:
        copy(to, source, size - 32)
        move(to + size - 32, source + size - 32, 32)
    else:
        copy_exactly(to, source, size)
