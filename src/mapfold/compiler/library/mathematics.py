"""The functions of `math` that IEEE defines exactly. The others go through CPython."""

from typing import Any

from mapfold.compiler.runtime.core.arithmetic import whole
from mapfold.compiler.runtime.core.machine import float_operation, unsupported

_INFINITY = float("inf")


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


def sqrt(number: Any, /) -> float:
    if _real(number) < 0.0:
        raise ValueError
    return float_operation("sqrt", _real(number))


def isnan(number: Any, /) -> Any:
    return _real(number) != _real(number)


def isinf(number: Any, /) -> bool:
    return fabs(number) == _INFINITY


def isfinite(number: Any, /) -> bool:
    return fabs(number) < _INFINITY
