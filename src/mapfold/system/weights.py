"""How much memory objects take. Estimates lean high, since the budget is a promise."""

from itertools import chain
from operator import attrgetter
from typing import Any

from mapfold.system import numpy
from mapfold.system.pickling import dumps

_SMALL = frozenset({float, bool, type(None)})
#: Python objects against their pickle: a two-letter string is 5 bytes there and 56 here.
_EXPANSION = 12
#: An array that was unpickled is a view of a buffer, at worst by way of another array.
_ARRAY = 700
#: Below this, pickling takes over, since it copes with a list that holds itself.
_DEEPEST = 4


def weigh(items: list[Any], depth: int = 0) -> int:
    """The bytes that `items` hold, with a pointer to each. Works by type, not item by item."""
    kinds = set(map(type, items))
    if kinds <= _SMALL:
        return 40 * len(items)
    if len(kinds) > 1:
        return sum(weigh([x for x in items if type(x) is kind], depth) for kind in kinds)
    if kinds == {int}:
        return 44 * len(items) + sum(map(int.bit_length, items)) // 7
    if kinds == {str}:
        width = 1 if all(map(str.isascii, items)) else 4
        return 88 * len(items) + width * sum(map(len, items))
    if kinds == {bytes}:
        return 56 * len(items) + sum(map(len, items))
    if kinds <= {tuple, list} and depth < _DEEPEST:
        return 80 * len(items) + weigh(list(chain.from_iterable(items)), depth + 1)
    if kinds == {set} and depth < _DEEPEST:
        tables = 32 * len(items) + sum(map(set.__sizeof__, items))
        return tables + weigh(list(chain.from_iterable(items)), depth + 1)
    if all(map(numpy.is_scalar, kinds)) or all(map(numpy.is_flat_array, items)):
        return _ARRAY * len(items) + sum(map(attrgetter("nbytes"), items))
    return 240 * len(items) + _EXPANSION * len(dumps(items))
