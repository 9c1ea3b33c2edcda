"""`heapq` on a list that the function owns. Items move as in CPython, since a job can see them.

Each function gives the changed list and its own result.
"""

from typing import Any

from mapfold.compiler.runtime.core.lists import List, collect
from mapfold.compiler.runtime.core.machine import bail, unsupported


def _listed(heap: Any) -> List:
    if not isinstance(heap, list):
        unsupported()
    return collect(heap)


def _copied(heap: Any, spare: int = 0) -> List:
    items = _listed(heap)
    return items if items.element is None else items.with_room(items.length + spare, items.element)


def _is_less(one: Any, other: Any) -> Any:
    try:
        return one < other
    except TypeError:
        bail()  # CPython would leave the heap half changed.


def _raised(heap: List, top: int, at: int, item: Any) -> List:
    while at > top and _is_less(item, heap.item(at - 1 >> 1)):
        heap, at = heap.overwritten(at, heap.item(at - 1 >> 1)), at - 1 >> 1
    return heap.overwritten(at, item)


def _sunk(heap: List, top: int, item: Any) -> List:
    """The hole at `top` goes down to a leaf, and `item` rises from there."""
    at = top
    while 2 * at + 1 < heap.length:
        child = 2 * at + 1
        if child + 1 < heap.length and not _is_less(heap.item(child), heap.item(child + 1)):
            child += 1
        heap, at = heap.overwritten(at, heap.item(child)), child
    return _raised(heap, top, at, item)


def heappush(heap: Any, item: Any, /) -> tuple[List, None]:
    items = _copied(heap, 1).appended(item)
    return _raised(items, 0, items.length - 1, item), None


def heappop(heap: Any, /) -> tuple[List, Any]:
    items = _listed(heap)
    last, rest = items[-1], items.sliced(None, -1, None)
    return heapreplace(rest, last) if rest.length else (rest, last)


def heapreplace(heap: Any, item: Any, /) -> tuple[List, Any]:
    least = _listed(heap)[0]
    return _sunk(_copied(heap), 0, item), least


def heappushpop(heap: Any, item: Any, /) -> tuple[Any, Any]:
    items = _listed(heap)
    return heapreplace(items, item) if items and _is_less(items[0], item) else (items, item)


def heapify(heap: Any, /) -> tuple[List, None]:
    items = _copied(heap)
    top = items.length // 2
    while top:
        top -= 1
        items = _sunk(items, top, items.item(top))
    return items, None
