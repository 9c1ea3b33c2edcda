"""The accumulator for a sum of Decimals. `folds/decimals.py` says when such a sum is exact."""

import decimal
from typing import Any, NamedTuple

from mapfold.compiler.library.decimals import context, from_coefficient
from mapfold.compiler.runtime.core.arithmetic import SIGN, with_sign
from mapfold.compiler.runtime.core.coefficients import LIMB_DIGITS, digits, power
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    add_overflows,
    bail,
    multiply_overflows,
    outline,
    rare,
)
from mapfold.compiler.runtime.core.memory import index, least
from mapfold.folds import SKIP

INTS_WRAP = True


class DecimalSum(NamedTuple):
    """The coefficients of the total and of the sum of sizes, then their *scale*.

    That is twice their exponent, plus one once an operand has been a Decimal rather than an int.
    """

    start: Any
    #: If not, the reducer wants their mean, and its kernel bails out.
    rounds: bool
    words: int = 3

    def fill(self, at: Ptr, operand: Any) -> None:
        if type(operand) is decimal.Decimal:
            negative, high, size, exponent = operand.number  # type: ignore[attr-defined]
            if rare(high != 0):
                bail()
            at[0], at[1], at[2] = with_sign(size, negative), size, 2 * exponent + 1
        else:
            whole = 0 if operand is SKIP else index(operand)
            if rare(whole == SIGN):
                bail()
            at[0], at[1], at[2] = whole, with_sign(whole, whole < 0), 0

    def joined(self, one: Ptr, other: Ptr) -> Any:
        total, size, scale = one[0] + other[0], one[1] + other[1], one[2]
        if rare(scale != other[2]):
            total, size, scale = _joined_unlike(one, other)
        return None if rare(size < 0) else (total, size, scale)

    def result(self, at: Ptr) -> Any:
        if not self.rounds:
            bail()
        if not at[2] & 1 and isinstance(self.start, int):
            if add_overflows(at[0], self.start):
                bail()
            return at[0] + self.start
        bound = from_coefficient(at[1], at[2] >> 1) + abs(self.start)
        if rare(digits(bound.high, bound.low) >= context("prec")):
            bail()
        return from_coefficient(at[0], at[2] >> 1) + self.start


@outline
def _joined_unlike(one: Ptr, other: Ptr) -> tuple[int, int, int]:
    """The size is negative if it does not fit."""
    if one[2] < other[2]:
        one, other = other, one
    gap = (one[2] >> 1) - (other[2] >> 1)
    unit = power(least(gap, LIMB_DIGITS))
    if multiply_overflows(one[1], unit) | (gap > LIMB_DIGITS):
        return 0, -1, 0
    return one[0] * unit + other[0], one[1] * unit + other[1], other[2] | one[2] & 1
