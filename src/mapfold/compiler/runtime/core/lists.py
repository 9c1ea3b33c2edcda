"""Lists whose length is not known while compiling. Their items all have one shape."""

from collections.abc import Iterable, Iterator
from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    bail,
    below,
    choose,
    get,
    is_constant,
    item_shape,
    move,
    put,
    rare,
    shape,
    unsupported,
    width_of,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, greatest, index, least
from mapfold.compiler.runtime.core.state import local

INTS_WRAP = True


def widened(items: "List", value: Any) -> Any:
    """Both, where an empty list in either takes its items' shape from the other.

    `rules/containers.py` gives this its meaning.
    """
    raise NotImplementedError


def position(at: int, length: int) -> int:
    """A Python index as one from 0."""
    at = index(at)
    if not is_constant(at) and not rare(not below(at, length)):
        return at
    if at < 0:
        at += length
    if rare(not below(at, length)):
        raise IndexError
    return at


def bound(at: int | None, length: int, default: int) -> int:
    """One end of a Python slice."""
    if at is None:
        return default
    at = index(at)
    return choose(at < 0, greatest(at + length, 0), least(at, length))


class List(Native):
    """Slices share their items, so nothing that a list holds is ever overwritten."""

    stands_for = list
    items: Ptr
    length: int
    room: int
    #: The items' shape. None in a list that has never held any.
    element: Static[Any]

    def __len__(self) -> int:
        return self.length

    def item(self, at: int) -> Any:
        if self.element is None:
            bail()  # No record gets here, since the list is empty.
        return get(self.items + at * width_of(self.element), self.element)

    def __getitem__(self, at: int) -> Any:
        if self.element is None:
            index(at)
            raise IndexError
        return self.item(position(at, self.length))

    def __iter__(self) -> Iterator[Any]:
        return iter(()) if self.element is None else self._each()

    def _each(self) -> Iterator[Any]:
        at = 0
        while at < self.length:
            at += 1
            yield self.item(at - 1)

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "List":
        if step is not None:
            step = index(step)
            if step < 0 and start is None and stop is None:
                return self.reversed().sliced(None, None, -step)
            if step <= 0:
                unsupported()
        first = bound(start, self.length, 0)
        length = greatest(bound(stop, self.length, self.length) - first, 0)
        if step is None:
            return List(self.items + first * width_of(self.element), length, 0, self.element)
        return self._picked(first, step, (length + step - 1) // step)

    def reversed(self) -> "List":
        return self._picked(self.length - 1, -1, self.length)

    def _picked(self, first: int, step: int, length: int) -> "List":
        width = width_of(self.element)
        items = allocate(length * width)
        at = 0
        while at < length:
            move(items + at * width, self.items + (first + at * step) * width, width)
            at += 1
        return List(items, length, length, self.element)

    def with_room(self, room: int, element: Any) -> "List":
        """A copy of its own."""
        items = allocate(room * width_of(element))
        if self.length:
            copy(items, self.items, self.length * width_of(element))
        return List(items, self.length, room, element)

    def appended(self, value: Any) -> "List":
        element = shape(value, self.element)
        into = self
        if rare(self.length >= self.room):
            into = self.with_room(2 * self.length + 16, element)
        put(into.items + self.length * width_of(element), element, value)
        return List(into.items, self.length + 1, into.room, element)

    def extended(self, values: Iterable[Any]) -> "List":
        result = self
        for value in values:
            result = result.appended(value)
        return result

    def mutate_append(self, value: Any, /) -> tuple["List", None]:
        return self.appended(value), None

    def mutate_extend(self, values: Iterable[Any], /) -> tuple["List", None]:
        return self.extended(values), None

    def mutate_pop(self, at: int = -1, /) -> tuple["List", Any]:
        value = self[at]
        at = position(at, self.length)
        if at == 0:
            return self.sliced(1, None, None), value
        return self.sliced(None, at, None).extended(self.sliced(at + 1, None, None)), value

    def mutate_setitem(self, at: int, value: Any) -> tuple[Any, None]:
        place = position(at, self.length)
        if isinstance(value, List):
            items, value = widened(self.with_room(self.length, self.element), value)
            return items.overwritten(place, value), None
        if is_constant(at) and type(value) is not type(self.item(0)):
            return Amended(self, at, place, value), None
        return self.with_room(self.length, self.element).overwritten(place, value), None

    def overwritten(self, at: int, value: Any) -> "List":
        """Only for a list that has never been shared."""
        element = shape(value, self.element)
        put(self.items + at * width_of(element), element, value)
        return List(self.items, self.length, self.room, element)

    def mutate_delitem(self, at: int) -> tuple["List", Any]:
        return self.mutate_pop(at)

    def mutate_remove(self, value: Any, /) -> tuple["List", None]:
        return self.mutate_pop(list(self).index(value))[0], None

    def mutate_insert(self, at: int, value: Any, /) -> tuple["List", None]:
        before = self.sliced(None, index(at), None)
        return before.appended(value).extended(self.sliced(at, None, None)), None

    def mutate_reverse(self) -> tuple["List", None]:
        return self.reversed(), None

    def mutate_clear(self) -> tuple["List", None]:
        return self.sliced(None, 0, None), None

    def mutate_sort(self, *, key: Any = None, reverse: bool = False) -> tuple[Any, None]:
        return sorted(self, key=key, reverse=reverse), None


class Amended(Native):
    """A list in which one item has another type, as after `fields[2] = int(fields[2])`."""

    stands_for = list
    #: A List, or another of these.
    before: Any
    written: Static[int]
    place: int
    value: Any

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, at: int) -> Any:
        if is_constant(at) and at == self.written:
            return self.value
        if position(at, len(self)) == self.place:
            bail()
        return self.before[at]

    def __iter__(self) -> Iterator[Any]:
        for at, item in enumerate(self.before):
            yield self.value if at == self.place else item

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> Any:
        length = len(self)
        if step is not None or bound(start, length, 0) <= self.place < bound(stop, length, length):
            bail()
        return self.before.sliced(start, stop, None)

    def mutate_setitem(self, at: int, value: Any) -> tuple["Amended", None]:
        if not is_constant(at):
            unsupported()
        return Amended(self, at, position(at, len(self)), value), None


class Tuple(Native):
    """One whose length is not known while compiling."""

    stands_for = tuple
    items: List

    def __len__(self) -> int:
        return self.items.length

    def __getitem__(self, at: int) -> Any:
        return self.items[at]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Tuple":
        return Tuple(self.items.sliced(start, stop, step))


def collect(values: Iterable[Any]) -> List:
    if isinstance(values, Tuple):
        return collect(values.items)
    if isinstance(values, List):
        return List(values.items, values.length, 0, values.element)
    iterator = iter(values)
    return List(local.arena, 0, 0, item_shape(iterator)).extended(iterator)
