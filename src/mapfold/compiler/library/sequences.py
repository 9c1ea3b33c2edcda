"""What containers have in common, whether or not their length is known."""

import operator
from collections.abc import Iterator
from typing import Any

from mapfold.analysis import classes
from mapfold.compiler.runtime.core import memory
from mapfold.compiler.runtime.core.lists import List, Tuple, collect, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Static,
    at_compile_time,
    bail,
    estimated,
    is_constant,
    rare,
    scratch_words,
    unsupported,
)


class _Nothing:
    """Stands for a missing item or argument, where None could be the job's own."""


NOTHING = _Nothing()


def has_items(items: Any) -> bool:
    return len(items) != 0


def unequal(one: Any, other: Any) -> bool:
    return not one == other


def is_same(one: Any, other: Any) -> Any:
    """Inside containers CPython tests identity first, which only matters for NaN."""
    if isinstance(one, float) and isinstance(other, float) and (one != one or other != other):
        bail()
    return one == other


def compare(operation: Any, left: Any, right: Any) -> Any:
    for one, other in zip(left, right):
        if not is_same(one, other):
            return operation is not operator.eq and operation(one, other)
    return operation(len(left), len(right))


def contains(items: Any, wanted: Any) -> bool:
    for item in items:
        if is_same(item, wanted):
            return True
    return False


def index(items: Any, wanted: Any, /) -> int:
    for at, item in enumerate(items):
        if is_same(item, wanted):
            return at
    raise ValueError


def count(items: Any, wanted: Any, /) -> int:
    found = 0
    for item in items:
        found += is_same(item, wanted)
    return found


def copy(items: Any) -> Any:
    if isinstance(items, tuple):
        raise AttributeError
    return items[:]


def one_by_one(kind: type, items: Any) -> Any:
    """A list or tuple in which each item has its own type."""
    parts: Any = ()
    for item in items:
        parts += (item,)
    return kind(parts)


def item_at(items: Any, at: int) -> Any:
    at = position(at, len(items))
    for each, item in enumerate(items):
        if each == at:
            return item
    bail()


def joined(left: Any, right: Any) -> Any:
    both = collect(left).extended(right)
    return both if isinstance(left, list) else Tuple(both)


def sliced(items: Any, start: int | None, stop: int | None, step: int | None) -> Any:
    part = collect(items).sliced(start, stop, step)
    return part if isinstance(items, list) else Tuple(part)


def repeated(items: Any, times: int) -> Any:
    result = collect(items).sliced(None, 0, None)
    for _ in range(times * bool(items)):
        result = result.extended(items)
    return result


def unpack(items: Any, targets: tuple[int, ...], star: int | None) -> Any:
    values = collect(items)
    spare = values.length - len(targets)
    if rare(spare != 0 if star is None else spare < -1):
        raise ValueError
    unpacked: Any = ()
    for at in targets:
        if at == star:
            unpacked += (values.sliced(at, at + spare + 1, None),)
        else:
            unpacked += (values.item(at if star is None or at < star else at + spare),)
    return unpacked


def count_through(start: int, stop: int, step: int) -> Iterator[int]:
    if is_constant(step) and step == 1:
        return memory.up_to(memory.index(stop), memory.index(start))
    return _count_in_steps(start, stop, step)


def _count_in_steps(start: int, stop: int, step: int) -> Iterator[int]:
    while start < stop if step > 0 else start > stop:
        start += step
        yield start - step


def first(iterator: Any, *default: Any) -> Any:
    for item in iterator:
        return item
    if len(default) != 1:
        bail()
    return default[0]


def any_estimate(key: Any, items: Any) -> Any:
    """Never run. Its outcomes have the shapes that `key` may give."""
    for item in items:
        if scratch_words(1)[0]:
            return estimated(key, item)
    bail()


def call_spread(function: Any, first: Any, rest: Any, places: tuple[int, ...]) -> Any:
    items = collect(rest)
    if items.length != len(places):
        bail()
    for at in places:
        first += (items.item(at),)
    return function(*first)


def bound(method: Any, receiver: Any) -> Any:
    return lambda *arguments: method(receiver, *arguments)


@at_compile_time
def _is_scalar(kind: type) -> bool:
    return kind in (str, int, float, bool, type(None))


def is_hashable(key: Any) -> bool:
    if is_own(type(key)):
        return is_hashable(stand_in(key))
    if type(key) is not tuple:
        return _is_scalar(type(key))
    if isinstance(key, Tuple):
        return key.items.element is None or is_hashable(key.items.item(0))
    for part in key:
        if not is_hashable(part):
            return False
    return True


@at_compile_time
def is_named(kind: Any) -> bool:
    """Whether this is a `namedtuple` class with no special methods of the user's."""
    return classes.is_named(kind)


@at_compile_time
def is_own(kind: type) -> bool:
    return classes.is_own(kind)


@at_compile_time
def is_enum(kind: type) -> bool:
    return classes.is_enum(kind)


def as_length(length: int) -> int:
    if length < 0:
        raise ValueError
    return length


def require_keys(mapping: Any, names: tuple[str, ...]) -> None:
    if len(mapping) != len(names):
        bail()
    for name in names:
        if name not in mapping:
            bail()


def find_among(pairs: Any, wanted: Any) -> Any:
    for key, value in pairs:
        if key == wanted:
            return value
    return None


# `rules/objects.py` and `rules/classes.py` give the next four their meanings.


def attributes_of(value: Any) -> Any:
    """A tuple of the parts of an object of the job's own class."""
    raise NotImplementedError


def with_attributes(kind: type, names: tuple[str, ...], parts: Any) -> Any:
    """The inverse of `attributes_of`."""
    raise NotImplementedError


def stand_in(key: Any) -> Any:
    """For a key of the job's own class, a built-in value that is equal wherever the key is."""
    raise NotImplementedError


def printable(value: Any) -> Any:
    """With its text in place of each object of the job's own classes."""
    raise NotImplementedError


def side_data_of(container: Any) -> Any:
    """The `SideData` of one constant. `rules/containers.py` gives this its meaning."""
    raise NotImplementedError


def as_named(kind: type, parts: Any) -> Any:
    """`parts` as a named tuple. `rules/containers.py` gives this its meaning."""
    raise NotImplementedError


def changeable(value: Any) -> Any:
    """A display as the container that a change makes of it, so that both have one shape.

    `rules/containers.py` gives this its meaning.
    """
    raise NotImplementedError


def with_changeable_items(items: Any) -> Any:
    if isinstance(items, List) and (items.element is None or isinstance(items.item(0), List)):
        return items
    return collect(map(changeable, items))


def iterable_again(items: Any) -> Any:
    """Refuses an iterator, which would run job code sooner or later than in CPython."""
    if not isinstance(items, list | tuple | str | range) and not isinstance(items, View):
        unsupported()
    return items


def in_any_order(items: Any) -> Any:
    """For a caller that cannot tell, which spares finding the order of a set."""
    kind: Any = type(items)
    return items.unordered() if kind is set or kind is frozenset else items


class AnySet(Native):
    """Stands for a set. A subclass has `__contains__` and `unordered`."""

    stands_for = set

    def __le__(self, other: Any) -> bool:
        return self.issubset(only_set(other))

    def issubset(self: Any, other: Any, /) -> bool:
        others = other if isinstance(other, set | frozenset | dict) else set(iterable_again(other))
        return all(key in others for key in self.unordered())

    def issuperset(self: Any, other: Any, /) -> bool:
        return all(key in self for key in in_any_order(other))

    def isdisjoint(self: Any, other: Any, /) -> bool:
        return not any(key in self for key in in_any_order(other))


def only_set(value: Any) -> Any:
    if not isinstance(value, set | frozenset):
        unsupported()
    return value


class Mapping(Native):
    """Stands for a dict. A subclass has `__iter__`, `each_value` and `each_item`."""

    def keys(self) -> "View":
        return View(self, "keys")

    def values(self) -> "View":
        return View(self, "values")

    def items(self) -> "View":
        return View(self, "items")


class View(Native):
    """What a dict's `keys`, `values` or `items` gives."""

    owner: Any
    name: Static[str]

    def __len__(self) -> int:
        return len(self.owner)

    def __iter__(self) -> Any:
        if self.name == "keys":
            return iter(self.owner)
        return self.owner.each_value() if self.name == "values" else self.owner.each_item()

    def __contains__(self, item: Any) -> bool:
        return item in self.owner if self.name == "keys" else contains(self, item)


def as_text(value: Any) -> str:
    return str(value)
