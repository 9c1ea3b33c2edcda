"""One key's values: on disk when there are too many for memory, and sorted if the job asks."""

import heapq
import os
import pickle
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import ne
from typing import Any

from mapfold.analysis.stdlib import mutable_depth
from mapfold.model.errors import preview
from mapfold.model.keys import order
from mapfold.model.steps import Function
from mapfold.system.folders import unique_path
from mapfold.system.pickling import dumps, read_messages, write_message
from mapfold.system.weights import weigh
from mapfold.tasks.context import Context
from mapfold.tasks.shuffle.budget import Budget


class DiskValues(Sequence[Any]):
    """Stands in for a list. Reading it takes one page of memory; changing it loads it all."""

    def __init__(self, context: Context) -> None:
        self._path = unique_path(context.scratch, "values")
        self._meter = context.meter
        self._page_weight = Budget(context.memory).frame
        self._offsets = [0]
        self._starts = [0]
        self._cached: tuple[int, list[Any]] = (-1, [])
        self._loaded: list[Any] | None = None

    def hold_changeable(self) -> None:
        """Load them all if any can be changed, since a page that is read again is a fresh copy."""
        if any(mutable_depth(tuple(page)) != 0 for page in self.pages()):
            self._list()

    def store(self, values: list[Any]) -> None:
        per_page = max(len(values) * self._page_weight // weigh(values), 1)
        with open(self._path, "ab") as file:
            for start in range(0, len(values), per_page):
                page = values[start : start + per_page]
                size = write_message(file, dumps(page, in_bulk=True))
                self._offsets.append(self._offsets[-1] + size)
                self._starts.append(self._starts[-1] + len(page))

    def pages(self) -> Iterator[list[Any]]:
        for data in read_messages(self._path):
            self._meter.ticks += 1
            yield pickle.loads(data)

    def __len__(self) -> int:
        return self._starts[-1] if self._loaded is None else len(self._loaded)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pages() if self._loaded is None else [self._loaded])

    def __getitem__(self, index: Any) -> Any:
        if self._loaded is not None:
            return self._loaded[index]
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        page = bisect_right(self._starts, at) - 1
        if self._cached[0] != page:
            data = next(read_messages(self._path, self._offsets[page]))
            self._cached = page, pickle.loads(data)
        return self._cached[1][at - self._starts[page]]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(f"'list' object has no attribute {name!r}")
        return getattr(self._list(), name)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._list()[index] = value

    def __delitem__(self, index: Any) -> None:
        del self._list()[index]

    def __add__(self, other: list[Any]) -> list[Any]:
        return list(self) + other

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __del__(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)

    def _list(self) -> list[Any]:
        if self._loaded is None:
            self._loaded = list(self)
        return self._loaded


def sort_in_memory(values: list[Any], rank: Function | None) -> list[Any]:
    """Stable, by `<`. Where that fails or means nothing (None, NaN), in the order of keys."""
    ranks = list(map(rank, values)) if rank else values
    if not any(map(ne, ranks, ranks)):
        with suppress(TypeError):
            return _by(values, ranks) if rank else sorted(values)
    return _by(values, list(map(_Rank, ranks)))


def _by(values: list[Any], ranks: list[Any]) -> list[Any]:
    return list(map(values.__getitem__, sorted(range(len(values)), key=ranks.__getitem__)))


class _Rank:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return not (self < other or other < self)

    def __lt__(self, other: "_Rank") -> bool:
        one, two = self.value, other.value
        if one == one and two == two:
            try:
                return bool(one < two)
            except TypeError:
                pass
        try:
            return order(one) < order(two)
        except TypeError:
            pair = f"{preview(one)} and {preview(two)}"
            raise TypeError(f"{pair} have no order; make sort_values a key function") from None


def sort_on_disk(values: DiskValues, rank: Function | None, context: Context) -> DiskValues:
    budget = Budget(context.memory)

    def stored(pages: Iterable[list[Any]]) -> DiskValues:
        result = DiskValues(context)
        for page in pages:
            result.store(page)
        return result

    def merged(some: list[DiskValues]) -> DiskValues:
        stream = heapq.merge(*some, key=(lambda value: _Rank(rank(value))) if rank else _Rank)
        page = len(next(some[0].pages()))
        return stored(iter(lambda: list(islice(stream, page)), []))

    pages = values.pages()
    # Sorting makes a rank and an index for each value, which weigh as much again.
    per_run = max(budget.group // (2 * budget.frame), 1)
    batches = iter(lambda: list(chain.from_iterable(islice(pages, per_run))), [])
    runs = [stored([sort_in_memory(batch, rank)]) for batch in batches]
    while len(runs) > 1:
        runs = [merged(runs[at : at + budget.fan_in]) for at in range(0, len(runs), budget.fan_in)]
    return runs[0]
