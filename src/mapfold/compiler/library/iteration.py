"""Built-ins that give iterators.

A generator of ours runs up to its loop when it is made, and yields last in each turn. It is then
in the same place after every item, and the loop that consumes it is compiled only once.
"""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.sequences import count_through, iterable_again
from mapfold.compiler.runtime.core.lists import List, Tuple, collect
from mapfold.compiler.runtime.core.machine import Native, Static, bail, is_constant
from mapfold.compiler.runtime.core.memory import index


class Range(Native):
    stands_for = range
    start: int
    stop: int
    step: Static[int]

    def __iter__(self) -> Iterator[int]:
        return count_through(self.start, self.stop, self.step)

    def __len__(self) -> int:
        return max(0, -((self.start - self.stop) // self.step))

    def __contains__(self, number: int) -> bool:
        steps, rest = divmod(index(number) - self.start, self.step)
        return rest == 0 and 0 <= steps < len(self)


def range_(first: int, stop: int | None = None, step: int = 1, /) -> Range:
    if index(step) == 0:
        raise ValueError
    if stop is None:
        return Range(0, index(first), 1)
    return Range(index(first), index(stop), index(step))


def within(number: int, start: int, stop: int, step: int) -> bool:
    return number in range_(start, stop, step)


def enumerate_(iterable: Any, start: int = 0) -> Iterator[tuple[int, Any]]:
    count = index(start)
    for item in iterable:
        count += 1
        yield count - 1, item


def zip_(first: Any, *others: Any) -> Iterator[tuple[Any, ...]]:
    """All but the first are made lists at once, so only one iterator has to be advanced."""
    lists: Any = ()
    for other in others:
        lists += (collect(iterable_again(other)),)
    return _zipped(first, lists)


def _zipped(first: Any, lists: Any) -> Iterator[tuple[Any, ...]]:
    at = 0
    for item in first:
        items: Any = (item,)
        for each in lists:
            if each.element is None or at >= each.length:
                return
            items += (each.item(at),)
        at += 1
        yield items


def transposed(rows: Any) -> Any:
    """`zip(*rows)`."""
    rows = collect(rows)
    if rows.element is None or not rows.length:
        bail()
    if not isinstance(rows.item(0), List) and is_constant(len(iterable_again(rows.item(0)))):
        columns: Any = ()
        for at, _ in enumerate(rows.item(0)):
            columns += (_column(rows, at),)
        return iter(columns)
    return (_column(rows, at) for at in range(min(map(len, map(iterable_again, rows)))))


def _column(rows: List, at: int) -> Tuple:
    return Tuple(collect(row[at] for row in rows))


def reversed_(items: Any, /) -> Any:
    return iter(collect(iterable_again(items)).reversed())


def map_(function: Any, iterable: Any, /, *others: Any) -> Iterator[Any]:
    if others:
        return (function(*items) for items in zip_(iterable, *others))
    return (function(item) for item in iterable)


def filter_(function: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item
