"""Finding the nearest or farthest item by estimates of its distance.

To give CPython's very bits, `math.dist` and `** 2` must work to twice a float's precision. But
`min` and `max` only compare their keys. So a key that is built of squares, sums and roots is first
found in plain arithmetic, and found exactly only if two items are too close to tell apart.
"""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Native,
    Static,
    are_alike,
    bail,
    choose,
    estimated,
    float_operation,
    is_constant,
    rare,
    unsupported,
)

#: Far more than a million roundings could add up to.
_MARGIN = 1 + 1e-8
#: Under the first, a square may have lost its digits. Over the second, CPython's may overflow.
_TINY, _HUGE = 1e-60, 1e200
_IN_DOUBT = float("inf")


class Estimate(Native):
    """Of a float that is not negative. Any use that could magnify its error is refused."""

    value: float
    #: Whether the float is the root of `value`, which need not be taken for a comparison.
    is_root: Static[bool]

    def __bool__(self) -> bool:
        unsupported()

    def __add__(self, other: Any) -> "Estimate":
        if isinstance(other, int | float):
            return Estimate(self.taken() + choose(other >= 0, other * 1.0, _IN_DOUBT), False)
        if not isinstance(other, Estimate):
            unsupported()
        return Estimate(self.taken() + other.taken(), False)

    __radd__ = __add__

    def __pow__(self, exponent: Any) -> "Estimate":
        if not (is_constant(exponent) and isinstance(exponent, float) and exponent == 0.5):
            unsupported()
        if self.is_root:
            unsupported()
        return Estimate(self.value, True)

    def taken(self) -> float:
        return float_operation("sqrt", self.value) if self.is_root else self.value


def root(square: float) -> Estimate:
    return Estimate(square, True)


def square(number: float) -> Estimate:
    if rare(not number * number < _HUGE):  # CPython may raise, even if this is never used.
        bail()
    return Estimate(number * number, False)


def clear_winner(largest: bool, items: Any, key: Any) -> Any:
    """In a tuple, the item whose key is the least or the greatest. None if that is in doubt."""
    found: Any = None
    best = second = float("inf")
    for item in items:
        estimate = estimated(key, item)
        # The sum of no squares is a plain 0.
        if not isinstance(estimate, Estimate) or rare(not estimate.value < _HUGE):
            return None
        rank = -estimate.value if largest else estimate.value
        wins, loser = rank < best, choose(rank > best, rank, best)
        best, second = choose(wins, rank, best), choose(loser < second, loser, second)
        if found is not None and are_alike(found, (item,)):
            found = choose(wins, (item,), found)
        elif wins:
            found = (item,)
    low, high = (-second, -best) if largest else (best, second)
    return None if rare(not high > low * _MARGIN + _TINY) else found
