"""Making many requests at once, with threads that are gone before the driver forks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_AT_ONCE = 32


def concurrently(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Like a loop, it raises the error of the earliest item that has one.

    The first item goes alone, so that it makes the client that the others share.
    """
    if len(items) <= 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    first = function(items[0])
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return [first, *pool.map(function, items[1:])]
