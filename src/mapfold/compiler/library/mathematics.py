"""`math`: by instructions where IEEE defines the result, else by the C library as CPython does."""

import math
from typing import Any

from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.arithmetic import ESTIMATES, finite, in_c_library, two_sum, whole
from mapfold.compiler.runtime.core.machine import (
    bail,
    c_call,
    float_operation,
    is_constant,
    is_estimating,
    loaded,
    multiply_add,
    rare,
    unsupported,
)

_INFINITY = float("inf")
_RADIANS, _DEGREES = math.pi / 180.0, 180.0 / math.pi


def _real(number: Any) -> Any:
    if not isinstance(number, int | float):
        unsupported()
    return number * 1.0


def _rounded(number: Any, rounding: str) -> Any:
    return +number if isinstance(number, int) else whole(_real(number), rounding)


def floor(number: Any, /) -> Any:
    return _rounded(number, "floor")


def ceil(number: Any, /) -> Any:
    return _rounded(number, "ceil")


def trunc(number: Any, /) -> Any:
    return _rounded(number, "trunc")


def fabs(number: Any, /) -> float:
    return float_operation("fabs", _real(number))


def sqrt(number: Any, /) -> Any:
    if is_estimating() and isinstance(number, loaded(ESTIMATES + "Estimate")):
        return number**0.5
    if _real(number) < 0.0:
        raise ValueError
    return float_operation("sqrt", _real(number))


def isnan(number: Any, /) -> Any:
    return _real(number) != _real(number)


def isinf(number: Any, /) -> bool:
    return fabs(number) == _INFINITY


def isfinite(number: Any, /) -> bool:
    return fabs(number) < _INFINITY


def _from_c(name: str) -> Any:
    function = getattr(math, name)

    def replacement(number: Any, /) -> Any:
        if not in_c_library(name):
            return cpython.call(function, float, number)
        return finite(c_call(float, name, _real(number)))

    return replacement


sin, cos, tan, asin, acos, atan = map(_from_c, ("sin", "cos", "tan", "asin", "acos", "atan"))
exp, tanh, _log, _log2, _log10 = map(_from_c, ("exp", "tanh", "log", "log2", "log10"))


def _positive(number: Any) -> Any:
    if rare(_real(number) <= 0.0):
        raise ValueError
    return number


def log(number: Any, /, *base: Any) -> Any:
    if len(base) > 1:
        unsupported()
    result = _log(_positive(number))
    return result / _log(_positive(base[0])) if base else result


def log2(number: Any, /) -> Any:
    return _log2(_positive(number))


def log10(number: Any, /) -> Any:
    return _log10(_positive(number))


def pow(base: Any, exponent: Any, /) -> Any:
    if not in_c_library("pow"):
        return cpython.call(math.pow, float, base, exponent)
    return _real(base) ** _real(exponent)


def atan2(y: Any, x: Any, /) -> Any:
    """CPython has its own answers for zeros and infinities, which are C's where it conforms."""
    if not in_c_library("atan2"):
        return cpython.call(math.atan2, float, y, x)
    return finite(c_call(float, "atan2", _real(y), _real(x)))


def radians(angle: Any, /) -> Any:
    return _real(angle) * _RADIANS


def degrees(angle: Any, /) -> Any:
    return _real(angle) * _DEGREES


def hypot(*coordinates: Any) -> Any:
    sums = _no_squares()
    for each in coordinates:
        sums = _with_square(sums, _real(each))
    return _root(sums)


def dist(one: Any, other: Any, /) -> Any:
    if not (isinstance(one, tuple | list) and isinstance(other, tuple | list)):
        unsupported()
    if rare(len(one) != len(other)):
        raise ValueError
    if is_constant(len(other)):  # The order makes no difference, and then the loop is unrolled.
        one, other = other, one
    if rare(len(one) > 1024):
        bail()
    sums = _no_squares()
    for at, mine in enumerate(one):
        sums = _with_square(sums, _real(mine) - _real(other[at]))
    return _root(sums)


def _no_squares() -> Any:
    return -0.0 if is_estimating() else (0.0, 0.0, 0.0)


def _with_square(sums: Any, x: float) -> Any:
    """`high + low` is a sum of squares in twice the precision. `size` is 0 only if all were."""
    if is_estimating():
        return sums + x * x
    high, low, size = sums
    square = x * x
    high, lost = two_sum(high, square)
    return high, low + (lost + multiply_add(x, x, -square)), size + fabs(x)


def _root(sums: Any) -> Any:
    """Each CPython works in its own way to about 100 bits, and then rounds once.

    So all give the correctly rounded root, unless it is very near a tie. That bails out.
    """
    if is_estimating():
        return loaded(ESTIMATES + "root")(sums)
    high, low, size = sums
    if rare(not ((size > 1e-100) & (size < 1e100))):
        if size != 0.0:
            bail()
        return 0.0
    root = float_operation("sqrt", high)
    correction = (multiply_add(-root, root, high) + low) / (2.0 * root)
    result = root + correction * 1.0000001
    if rare(result != root + correction * 0.9999999):
        bail()
    return result
