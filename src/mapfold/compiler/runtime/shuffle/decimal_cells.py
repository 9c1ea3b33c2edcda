"""Decimals in a table: given the digits that their column declares, and stored as Arrow's."""

import decimal
from typing import Any

from mapfold.compiler.library.decimals import Decimal, checked
from mapfold.compiler.runtime.core import coefficients
from mapfold.compiler.runtime.core.coefficients import BASE, LIMB_DIGITS, MOST_DIGITS
from mapfold.compiler.runtime.core.machine import Ptr, bail, below, mix, rare
from mapfold.compiler.runtime.core.memory import greatest

INTS_WRAP = True


def as_decimal(item: Any, declared: tuple[int, ...]) -> Any:
    """`declared` is a precision and a scale, or nothing."""
    number: Any = decimal.Decimal(str(item) if isinstance(item, float) else item)
    if not declared:
        return number
    precision, scale = declared
    if number.exponent != -scale:
        negative, high, low, exponent = number.number
        down = coefficients.rounding_mask(decimal.ROUND_DOWN)
        high, low = coefficients.rescaled(negative, high, low, exponent + scale, down)
        fitted = checked((negative, high, low, -scale))
        if rare(exponent < -scale) and coefficients.order(fitted.number, number.number):
            bail()
        number = fitted
    if rare(coefficients.digits(number.high, number.low) > precision):
        bail()
    return number


def stage(to: Ptr, item: Any, declared: tuple[int, ...]) -> int:
    """Put it in two words, and return its scale. It must fit at any scale its column may take."""
    negative, high, low, exponent = Decimal(*item.number).number
    if not declared:
        whole = coefficients.digits(high, low) + exponent
        if rare((whole > MOST_DIGITS - LIMB_DIGITS) | (not below(-exponent, LIMB_DIGITS + 1))):
            bail()
    to[0], to[1] = high << 1 | negative, low
    return -exponent


def gather(to: Ptr, staged: Ptr, zeros: int) -> int:
    """Store it in 128 bits, with more zeros. Returns how many digits it then has."""
    high, low = staged[0] >> 1, staged[1]
    digits = greatest(coefficients.digits(high, low), 1) + zeros
    if zeros:
        high, low = coefficients.shifted_up(high, low, zeros)
    bottom = high * BASE + low
    top = (mix(high, BASE) ^ high * BASE) + below(bottom, low)
    if staged[0] & 1:
        top, bottom = ~top + (bottom == 0), -bottom
    to[0], to[1] = bottom, top
    return digits
