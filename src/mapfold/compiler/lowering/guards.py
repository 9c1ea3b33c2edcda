"""Guards: the outside data that a kernel takes for constant, and whether it still is.

Names and attributes are fetched again. Containers are compared, item by item, with a shallow copy.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from operator import is_
from types import MethodType
from typing import Any

_CONTAINERS = (list, dict, set, tuple, bytearray)
_COST_OF_A_CONTAINER = 30


class Guards:
    """Only a record that bails out can run code that changes it, so only then is it checked."""

    def __init__(self) -> None:
        self._bindings: list[tuple[Callable[[], Any], Any]] = []
        self._containers: dict[int, Any] = {}
        #: Each container that can change, at any depth, and the objects that it held.
        self._copies: list[tuple[Any, list[Any]]] = []

    def add(self, fetch: Callable[[], Any] | None, value: Any) -> None:
        if fetch is not None:
            self._bindings.append((fetch, value))
        if isinstance(value, _CONTAINERS):
            self._containers[id(value)] = value

    def holds(self, container: Any) -> bool:
        return id(container) in self._containers

    def leave_out(self, is_volatile: Callable[[Any], bool]) -> None:
        self._containers = {key: x for key, x in self._containers.items() if not is_volatile(x)}

    def reaches(self, container: Any) -> bool:
        """As `holds`, at any depth."""
        found, pending = set(self._containers), list(self._containers.values())
        for each in pending if isinstance(container, _CONTAINERS) else ():
            inner = [x for x in _items(each) if isinstance(x, _CONTAINERS) and id(x) not in found]
            found.update(map(id, inner))
            pending += inner
        return id(container) in found

    def remember(self, most: int) -> bool:
        """False if a check would take longer than comparing `most` items."""
        found, pending = dict(self._containers), list(self._containers.values())
        self._copies = []
        for container in pending:
            items = list(_items(container))
            if not isinstance(container, tuple):
                self._copies.append((container, items))
                most -= len(items) + _COST_OF_A_CONTAINER
            if most < 0:
                self._copies = []
                return False
            for item in items:
                if isinstance(item, _CONTAINERS) and id(item) not in found:
                    found[id(item)] = item
                    pending.append(item)
        return True

    def unchanged(self) -> bool:
        try:
            bound = all(_same(fetch(), value) for fetch, value in self._bindings)
        except (KeyError, ValueError, AttributeError):
            return False
        return bound and all(
            len(container) * (1 + isinstance(container, dict)) == len(items)
            and all(map(is_, _items(container), items))
            for container, items in self._copies
        )


def _same(now: Any, then: Any) -> bool:
    return now is then or (type(then) in (MethodType, type(len), str) and now == then)


def _items(container: Any) -> Iterable[Any]:
    return chain(container, container.values()) if isinstance(container, dict) else container
