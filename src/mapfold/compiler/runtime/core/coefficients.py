"""Decimal arithmetic on coefficients of up to 36 digits, held as `high * BASE + low`.

A number here is the four fields of a Decimal: `negative, high, low, exponent`. A result whose
`high` is negative has too many digits to be worked out here. A rounding mode is passed as the mask
that `rounding_mask` makes of its name.
"""

import decimal
import struct
from itertools import product
from typing import TypeAlias

from mapfold.compiler.runtime.core.machine import (
    at_compile_time,
    below,
    choose,
    data,
    leading_zeros,
    outline,
)
from mapfold.compiler.runtime.core.memory import least

INTS_WRAP = True
LIMB_DIGITS, MOST_DIGITS = 18, 36
BASE = 10**LIMB_DIGITS
#: Exponents stay within this of 0, so no result is near the limits of a usual context.
REACH = 9999

Number: TypeAlias = tuple[bool, int, int, int]

_ROOT = 10**9
_POWERS = struct.pack("19q", *(10**n for n in range(19)))


@at_compile_time
def rounding_mask(mode: str) -> int:
    """A bit for each case that `shifted_down` tells apart, set if the mode rounds away from 0."""
    cases = product("2105", "+-", "0257")
    exact = (decimal.Decimal(f"{sign}{last}.{rest}") for last, sign, rest in cases)
    grows = (abs(int(x.to_integral_value(mode, decimal.Context()))) > abs(int(x)) for x in exact)
    return sum(bit << at for at, bit in enumerate(grows))


def power(exponent: int) -> int:
    """Of ten, from 0 to 18."""
    return data(_POWERS)[exponent]


def is_in_reach(exponent: int) -> bool:
    return below(exponent + REACH, 2 * REACH)


@outline
def digits(high: int, low: int) -> int:
    """How many it has. Zero has none."""
    top = choose(high != 0, high, low)
    guess = (64 - leading_zeros(top)) * 1233 >> 12  # That is log10(2), near enough.
    return guess + (top >= power(guess)) + choose(high != 0, LIMB_DIGITS, 0)


@outline
def shifted_up(high: int, low: int, count: int) -> tuple[int, int]:
    """With `count` zeros appended, for which there must be room."""
    if count >= LIMB_DIGITS:
        high, low, count = low, 0, least(count - LIMB_DIGITS, LIMB_DIGITS)
    cut = power(LIMB_DIGITS - count)
    return high * power(count) + low // cut, low % cut * power(count)


@outline
def shifted_down(
    negative: bool, high: int, low: int, count: int, mode: int, inexact: bool
) -> tuple[int, int]:
    """Without its last `count` digits, rounded. If `inexact`, more digits followed those."""
    while count > LIMB_DIGITS:
        inexact, high, low, count = inexact | (low != 0), 0, high, count - LIMB_DIGITS
    unit = power(count)
    rest = 2 * (low % unit) + inexact
    high, low = high // unit, low // unit + high % unit * power(LIMB_DIGITS - count)
    case = (rest != 0) + (rest >= unit) + (rest > unit) + 4 * negative
    low += mode >> case + 8 * (low & 1) + 16 * (low % 5 == 0) & 1
    return high + (low == BASE), choose(low == BASE, 0, low)


@outline
def fitted(
    negative: bool, high: int, low: int, exponent: int, precision: int, mode: int, inexact: bool
) -> Number:
    """Rounded to the precision. That takes a second round when 999 becomes 1000."""
    extra = digits(high, low) - precision
    while extra > 0:
        high, low = shifted_down(negative, high, low, extra, mode, inexact)
        exponent, extra, inexact = exponent + extra, digits(high, low) - precision, False
    return negative, choose(is_in_reach(exponent), high, -1), low, exponent


@outline
def rescaled(negative: bool, high: int, low: int, gap: int, mode: int) -> tuple[int, int]:
    """The coefficient for an exponent that is `gap` lower."""
    if gap < 0:
        return shifted_down(negative, high, low, -gap, mode, False)
    if digits(high, low) + gap > MOST_DIGITS and high | low:
        return -1, 0
    return shifted_up(high, low, gap)


@outline
def stripped(high: int, low: int, exponent: int, ceiling: int) -> tuple[int, int, int]:
    """Without trailing zeros, as far as the exponent may rise."""
    while (low % 10 == 0) & (exponent < ceiling):
        high, low, exponent = high // 10, low // 10 + high % 10 * (BASE // 10), exponent + 1
    return high, low, exponent


@outline
def total(one: Number, other: Number, precision: int, mode: int, floors: bool) -> Number:
    """Terms that cancel give -0 if the mode `floors`."""
    if one[3] < other[3]:
        one, other = other, one
    negative, high, low, exponent = other
    gap, size = one[3] - exponent, digits(one[1], one[2])
    room = choose(size == 0, gap, least(gap, MOST_DIGITS - 1 - size))
    if room < gap:
        # These digits lie below any that the result keeps. This mode leaves a trace of them.
        trace = rounding_mask(decimal.ROUND_05UP)
        high, low = shifted_down(negative, high, low, gap - room, trace, False)
        exponent += gap - room
        if (room < 1) | (precision > MOST_DIGITS - 3) | (high >= BASE // 1000):
            return False, -1, 0, 0
    upper, lower = shifted_up(one[1], one[2], room)
    if one[0] == negative:
        high, low = high + upper + (low + lower >= BASE), (low + lower) % BASE
    else:
        high, low = high - upper, low - lower
        if choose(high != 0, high, low) < 0:
            negative, high, low = one[0], -high, -low
        negative = choose(high | low == 0, floors, negative)
        high, low = high - (low < 0), low + choose(low < 0, BASE, 0)
    if high >= BASE:
        return False, -1, 0, 0
    return fitted(negative, high, low, exponent, precision, mode, False)


@outline
def _limb_product(one: int, other: int) -> tuple[int, int]:
    a, b, c, d = one // _ROOT, one % _ROOT, other // _ROOT, other % _ROOT
    middle = a * d + b * c
    low = b * d + middle % _ROOT * _ROOT
    return a * c + middle // _ROOT + low // BASE, low % BASE


@outline
def product_of(one: Number, other: Number, precision: int, mode: int) -> Number:
    high, low = _limb_product(one[2], other[2])
    exponent, inexact = one[3] + other[3], False
    if one[1] | other[1]:
        left, right = _limb_product(one[1], other[2]), _limb_product(one[2], other[1])
        fourth, third = _limb_product(one[1], other[1])
        high += left[1] + right[1]
        third += left[0] + right[0] + high // BASE
        fourth, third, high = fourth + third // BASE, third % BASE, high % BASE
        if (fourth | third != 0) & (precision >= MOST_DIGITS):
            return False, -1, 0, 0
        # Keep the first 36 digits of the four limbs.
        if fourth:
            inexact, third, high, low = low != 0, fourth, third, high
            exponent += LIMB_DIGITS
        extra = digits(0, third)
        unit, up = power(extra), power(LIMB_DIGITS - extra)
        inexact, exponent = inexact | (low % unit != 0), exponent + extra
        high, low = high // unit + third * up, low // unit + high % unit * up
    return fitted(one[0] ^ other[0], high, low, exponent, precision, mode, inexact)


@outline
def quotient(one: Number, other: Number, precision: int, mode: int) -> Number:
    """Long division, by as many digits at a time as fit in a word beside the divisor."""
    divisor, ideal = other[2], one[3] - other[3]
    stride = LIMB_DIGITS - digits(other[1], divisor)
    if (stride < 1) | (divisor == 0):
        return False, -1, 0, 0
    # The last `left` digits of the dividend, which are `unread`, are yet to be brought down.
    first, left = choose(one[1] != 0, one[1], one[2]), choose(one[1] != 0, LIMB_DIGITS, 0)
    high, low, rest, exponent = 0, first // divisor, first % divisor, ideal + left
    unread, size = choose(left != 0, one[2], 0), digits(high, low)
    while (left != 0) | (rest != 0) & (size <= precision):
        count = least(least(stride, MOST_DIGITS - size), choose(left != 0, left, stride))
        if count == 0:
            return False, -1, 0, 0
        left -= least(left, count)
        rest, unread = rest * power(count) + unread // power(left), unread % power(left)
        high, low = shifted_up(high, low, count)
        low, rest, exponent = low + rest // divisor, rest % divisor, exponent - count
        size = digits(high, low)
    if rest == 0:
        high, low, exponent = stripped(high, low, exponent, ideal)
    return fitted(one[0] ^ other[0], high, low, exponent, precision, mode, rest != 0)


@outline
def order(one: Number, other: Number) -> int:
    """Negative, zero or positive."""
    size, other_size = digits(one[1], one[2]), digits(other[1], other[2])
    sign = choose(size == 0, 0, 1 - 2 * one[0])
    other_sign = choose(other_size == 0, 0, 1 - 2 * other[0])
    if (sign != other_sign) | (sign == 0):
        return sign - other_sign
    if size + one[3] != other_size + other[3]:
        return sign * (size + one[3] - other_size - other[3])
    high, low = shifted_up(one[1], one[2], MOST_DIGITS - size)
    upper, lower = shifted_up(other[1], other[2], MOST_DIGITS - other_size)
    return sign * choose(high != upper, high - upper, low - lower)
