"""Python's division, modulo, powers and shifts."""

import ctypes
import operator
import sys
from typing import Any

from mapfold.compiler.runtime.core.machine import (
    at_compile_time,
    bail,
    below,
    c_call,
    choose,
    float_bits,
    float_operation,
    is_constant,
    is_estimating,
    loaded,
    multiply_add,
    multiply_overflows,
    rare,
    through_cpython,
    to_float,
    to_int,
)
from mapfold.compiler.runtime.core.memory import least

INTS_WRAP = True
#: Every int up to this is a float too.
EXACT = 1 << 53
SIGN = -(1 << 63)
ESTIMATES = "mapfold.compiler.library.estimates:"
_LARGEST = sys.float_info.max


def ordered_bits(number: float) -> int:
    """Bits whose unsigned order is that of the floats."""
    bits = float_bits(number)
    return bits ^ (bits >> 63 | SIGN)


def is_exact(number: int) -> bool:
    return below(number + EXACT, 2 * EXACT)


def _check_divisor(divisor: float) -> None:
    if rare(divisor == 0):
        raise ZeroDivisionError


def divide_ints(dividend: int, divisor: int) -> float:
    _check_divisor(divisor)
    if rare(not (is_exact(dividend) & is_exact(divisor))):
        bail()
    return to_float(dividend) / to_float(divisor)


def divide_floats(dividend: float, divisor: float) -> float:
    _check_divisor(divisor)
    return dividend / divisor


def floor_divide(dividend: int, divisor: int) -> int:
    _check_divisor(divisor)
    if rare(divisor < 0):
        if dividend == -(1 << 63) or divisor == -(1 << 63):
            bail()
        return _floor_divide(-dividend, -divisor)
    return _floor_divide(dividend, divisor)


def _floor_divide(dividend: int, positive: int) -> int:
    sign = dividend >> 63
    return ((dividend ^ sign) // positive) ^ sign


def modulo(dividend: int, divisor: int) -> int:
    return dividend - floor_divide(dividend, divisor) * divisor


def floor_divide_floats(dividend: float, divisor: float) -> Any:
    _check_divisor(divisor)
    return through_cpython(operator.floordiv, float, dividend, divisor)


def modulo_floats(dividend: float, divisor: float) -> Any:
    _check_divisor(divisor)
    return through_cpython(operator.mod, float, dividend, divisor)


def power(base: int, exponent: int) -> int:
    if not below(exponent, 64):
        bail()
    result = 1
    while exponent:
        if multiply_overflows(result, base):
            bail()
        result *= base
        exponent -= 1
    return result


def power_floats(base: float, exponent: float) -> Any:
    if is_constant(exponent) and exponent == 2.0 and is_estimating():
        return loaded(ESTIMATES + "square")(base)
    if is_constant(exponent) and exponent == 2.0 and _has_glibc():
        # C's `pow` is not correctly rounded, but glibc's is within 0.52 of the last place here.
        # So it is the product, unless that was rounded by nearly half a place.
        square = base * base
        lost = multiply_add(base, base, -square)
        sure = (square + lost * 1.05 == square) & (square < 1e40) & ((square > 1e-40) | (base == 0))
        if not rare(not sure):
            return square
    if not in_c_library("pow"):
        return through_cpython(operator.pow, float, base, exponent)
    return finite(c_call(float, "pow", base, exponent))


def finite(result: float) -> float:
    """CPython passes on a finite result of C's. What it makes of any other is left to it."""
    if rare(not float_operation("fabs", result) <= _LARGEST):
        bail()
    return result


@at_compile_time
def in_c_library(name: str) -> bool:
    """Whether kernels can call the function that CPython does."""
    return hasattr(ctypes.pythonapi, name)


@at_compile_time
def _has_glibc() -> bool:
    return hasattr(ctypes.pythonapi, "gnu_get_libc_version")


def shift_left(number: int, count: int) -> int:
    if not below(count, 64) or (number << count) >> count != number:
        bail()
    return number << count


def shift_down(number: int, count: int) -> int:
    if count < 0:
        raise ValueError
    return number >> least(count, 63)


def whole(number: float, rounding: str) -> int:
    """`rounding` is trunc, floor, ceil or roundeven."""
    if rare(not float_operation("fabs", number) < 9e18):
        if number != number:
            raise ValueError
        bail()
    return to_int(number if rounding == "trunc" else float_operation(rounding, number))


def two_sum(one: float, other: float) -> tuple[float, float]:
    """The rounded sum, and exactly what rounding lost. That is NaN if the sum is not finite."""
    total = one + other
    part = total - one
    return total, (one - (total - part)) + (other - part)


def with_sign(number: Any, negative: bool) -> Any:
    return choose(negative, -number, number)
