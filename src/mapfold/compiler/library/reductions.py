"""Built-ins that use up an iterable."""

import sys
from math import isfinite
from typing import Any

from mapfold.compiler.library.sequences import NOTHING, in_any_order
from mapfold.compiler.runtime.core.arithmetic import ESTIMATES
from mapfold.compiler.runtime.core.lists import List, Tuple, collect
from mapfold.compiler.runtime.core.machine import (
    are_alike,
    bail,
    can_estimate,
    choose,
    loaded,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import index
from mapfold.compiler.runtime.core.ordering import sort_list

_COMPENSATED = sys.version_info >= (3, 12)


def list_(iterable: Any, /) -> List:
    return collect(iterable)


def tuple_(iterable: Any, /) -> Tuple:
    return Tuple(collect(iterable))


def any_(iterable: Any, /) -> bool:
    for item in iterable:
        if item:
            return True
    return False


def all_(iterable: Any, /) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


def sum_(iterable: Any, /, start: Any = 0) -> Any:
    """From Python 3.12, `sum` keeps what each addition of floats loses, and adds it at the end."""
    if isinstance(start, str | list | tuple):
        unsupported()
    total, lost = start, 0.0
    for item in iterable:
        if _COMPENSATED and isinstance(total, float):
            if not isinstance(item, float):
                unsupported()
            new = total + item
            lost += (total - new) + item if abs(total) >= abs(item) else (item - new) + total
            total = new
        else:
            total = total + item
    return total + lost if isinstance(total, float) and lost and isfinite(lost) else total


def min_(first: Any, /, *more: Any, key: Any = None, default: Any = NOTHING) -> Any:
    return _best(False, first, more, key, default)


def max_(first: Any, /, *more: Any, key: Any = None, default: Any = NOTHING) -> Any:
    return _best(True, first, more, key, default)


def _best(largest: bool, first: Any, more: Any, key: Any, default: Any) -> Any:
    if more and default is not NOTHING:
        bail()
    items = (first, *more) if more else first
    if key is not None and can_estimate(key, items):
        winner = loaded(ESTIMATES + "clear_winner")(largest, items, key)
        if winner is not None:
            return winner[0]
    best: Any = NOTHING
    best_rank: Any = NOTHING
    for item in items:
        rank = item if key is None else key(item)
        wins = best is NOTHING or (rank > best_rank if largest else rank < best_rank)
        if isinstance(rank, float) and are_alike((best, best_rank), (item, rank)):
            # Which of a few distances is the least is too hard to predict.
            best, best_rank = choose(wins, (item, rank), (best, best_rank))
        elif wins:
            best, best_rank = item, rank
    if best is not NOTHING:
        return best
    if default is NOTHING:
        raise ValueError
    return default


def sorted_(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> List:
    items = collect(in_any_order(iterable) if key is None else iterable)
    return sort_list(items, items if key is None else collect(map(key, items)), index(reverse) != 0)
