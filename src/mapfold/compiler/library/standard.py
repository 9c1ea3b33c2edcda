"""What jobs use of `bisect`, `heapq`, `itertools`, `operator`, `os` and the like."""

import operator
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from mapfold.compiler.library.sequences import iterable_again
from mapfold.compiler.rules.table import intrinsic
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.lists import List, collect
from mapfold.compiler.runtime.core.machine import (
    Native,
    Static,
    at_compile_time,
    bail,
    loaded,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import index
from mapfold.compiler.runtime.text.strings import only_text
from mapfold.compiler.values import Const, Unsupported, Value


def nlargest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: _positive(n)]


def nsmallest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: _positive(n)]


def _positive(n: int) -> int:
    if index(n) <= 0:
        bail()
    return n


def combinations(iterable: Any, r: int) -> Any:
    if r != 2 and r != 3:
        unsupported()
    items = collect(iterable)
    return iter(()) if items.element is None else _twos(items) if r == 2 else _threes(items)


def _twos(items: List) -> Iterator[Any]:
    one = other = 0
    while True:
        other += 1
        if other >= items.length:
            one, other = one + 1, one + 2
            if other >= items.length:
                return
        yield items.item(one), items.item(other)


def _threes(items: List) -> Iterator[Any]:
    one, two, three = 0, 1, 1
    while True:
        three += 1
        if three >= items.length:
            two, three = two + 1, two + 2
            if three >= items.length:
                one, two, three = one + 1, one + 2, one + 3
                if three >= items.length:
                    return
        yield items.item(one), items.item(two), items.item(three)


def permutations(iterable: Any, r: int) -> Any:
    if r != 2:
        unsupported()
    items = collect(iterable)
    places = product(range(items.length), range(items.length))
    return ((items[one], items[other]) for one, other in places if one != other)


def product(first: Any, second: Any = ..., /, *, repeat: int = 1) -> Any:
    if repeat != (2 if second is ... else 1):
        unsupported()
    ones = collect(first)
    others = ones if second is ... else collect(second)
    count = others.length
    return ((ones[at // count], others[at % count]) for at in range(ones.length * count))


def chain(first: Any, second: Any, /, *more: Any) -> Any:
    for each in (first, second, *more):
        iterable_again(each)
    return from_iterable((first, second, *more))


def chained(iterables: Any) -> Any:
    return from_iterable(collect(iterables))


def from_iterable(iterables: Any, /) -> Iterator[Any]:
    for iterable in iterables:
        for item in iterable:  # noqa: UP028
            yield item


def islice(iterable: Any, first: int, stop: Any = ..., /) -> Any:
    start, stop = (0, first) if stop is ... else (first, stop)
    if index(start) < 0 or (stop is not None and index(stop) < max(start, 1)):
        bail()
    return _between(iterable, start, stop)


def _between(iterable: Any, start: int, stop: int | None) -> Iterator[Any]:
    """It asks for no item after the last that it gives."""
    for at, item in enumerate(iterable, 1):
        if at > start:
            yield item
        if at == stop:
            return


def accumulate(iterable: Any, /, func: Any = operator.add) -> Iterator[Any]:
    total: Any = ...
    for item in iterable:
        total = item if total is ... else func(total, item)
        yield total


def takewhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


def reduce(function: Any, iterable: Any, total: Any = ..., /) -> Any:
    for item in iterable:
        total = item if total is ... else function(total, item)
    if total is ...:
        bail()
    return total


def prod(iterable: Any, /) -> Any:
    total: Any = 1
    for item in iterable:
        if not isinstance(item, int | float):
            unsupported()
        total *= item
    return total


@at_compile_time
def _listed(names: Any) -> tuple[str, ...]:
    return tuple(names)


class CalendarNames(Native):
    """Such as `calendar.day_name`."""

    names: Static[Any]

    def __getitem__(self, at: int) -> str:
        return _listed(self.names)[at]


def pairwise(iterable: Any, /) -> Any:
    items = collect(iterable_again(iterable))
    return zip(items, items.sliced(1, None, None))


def itemgetter(first: Any, /, *others: Any) -> Any:
    return lambda subject: _items(subject, (first, *others))


def _items(subject: Any, keys: Any) -> Any:
    items: Any = ()
    for key in keys:
        items += (subject[key],)
    return items if len(items) > 1 else items[0]


@at_compile_time
def _keys_of(getter: Any) -> Any:
    return getter.__reduce__()[1]


class ItemGetter(Native):
    getter: Static[Any]

    def __call__(self, subject: Any, /) -> Any:
        return _items(subject, _keys_of(self.getter))


@intrinsic
def environment_variable(lowering: Any, name: Value) -> Value:
    """As it is while compiling."""
    if not (isinstance(name, Const) and type(name.value) is str):
        raise Unsupported
    fetch = partial(os.environ.get, name.value)
    lowering.guards.add(fetch, fetch())
    return Const(fetch())


def getenv(key: str, default: Any = None) -> Any:
    value = environment_variable(key)
    return default if value is None else value


class Environment(Native):
    stands_for = dict
    variables: Static[Any]

    def get(self, key: str, default: Any = None) -> Any:
        if self.variables is not os.environ:
            unsupported()
        return getenv(key, default)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError
        return self.get(key)

    def __bool__(self) -> bool:
        unsupported()


def mean(data: Any) -> Any:
    numbers = collect(data)
    if numbers.element is None or numbers.length == 0:
        bail()
    if not isinstance(numbers.item(0), int):
        return cpython.call(loaded("statistics:mean"), float, numbers)
    total = sum(numbers)
    return total / numbers.length if total % numbers.length else total // numbers.length


def bisect_left(items: Any, wanted: Any, /) -> int:
    return _bisect(items, wanted, False)


def bisect_right(items: Any, wanted: Any, /) -> int:
    return _bisect(items, wanted, True)


def _bisect(items: Any, wanted: Any, right: bool) -> int:
    if not isinstance(items, list | tuple):
        unsupported()
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) >> 1
        if wanted < items[middle] if right else not items[middle] < wanted:
            high = middle
        else:
            low = middle + 1
    return low


def splitext(path: str, /) -> Any:
    return cpython.strings(loaded("posixpath:splitext"), (0, 1), only_text(path))
