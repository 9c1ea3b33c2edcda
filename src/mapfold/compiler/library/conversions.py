"""Built-ins that make one number or string from another."""

from typing import Any

from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.arithmetic import whole
from mapfold.compiler.runtime.core.machine import (
    at_compile_time,
    bail,
    float_operation,
    is_constant,
    load,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.text import numerals, unicode
from mapfold.compiler.runtime.text.strings import Str


def int_(value: Any, /, base: int | None = None) -> Any:
    if base is not None:
        return cpython.call(int, int, value, base)
    if isinstance(value, Str):
        return numerals.parse_int(value)
    if isinstance(value, float):
        return whole(value, "trunc")
    return +_number(value)


def float_(value: Any, /) -> Any:
    return numerals.parse_float(value) if isinstance(value, Str) else _number(value) * 1.0


def _number(value: Any) -> Any:
    if value is None or isinstance(value, tuple | list):
        raise TypeError
    if not isinstance(value, int | float):
        unsupported()
    return value


def str_(value: Any, /) -> Any:
    if isinstance(value, Str):
        return value
    if isinstance(value, bool):
        return "True" if value else "False"
    if isinstance(value, int | float) and not is_constant(value):
        return numerals.numeral(value)
    if _is_uuid(type(value)):
        return value.text
    return cpython.call(str, str, value)


@at_compile_time
def _is_uuid(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == ("uuid", "UUID")


def repr_(value: Any, /) -> Any:
    if isinstance(value, Str) and _needs_no_escape(value):
        return f"'{value}'"
    return str_(value) if isinstance(value, int | float) else cpython.call(repr, str, value)


def _needs_no_escape(text: Str) -> bool:
    for at in up_to(text.size):
        byte = load(text.at + at)
        if (byte < 0x20) | (byte > 0x7E) | (byte == 0x27) | (byte == 0x5C):
            return False
    return True


def format_(value: Any, spec: str = "", /) -> Any:
    if spec == "":
        return str_(value)
    if is_constant(spec) and _decimals(spec) is not None and isinstance(value, int | float):
        text = _rewriting().with_decimals(value * 1.0, _decimals(spec))
        if text is not None:
            return text
    if is_constant(spec) and _digits(spec) is not None and isinstance(value, int):
        return str_(+value) if spec == "d" else str_(+value).zfill(_digits(spec))
    return cpython.call(format, str, value, spec)


@at_compile_time
def _decimals(spec: Any) -> int | None:
    known = {"f": 6} | {f".{count}f": count for count in range(16)}
    return known.get(spec) if type(spec) is str else None


@at_compile_time
def _digits(spec: Any) -> int | None:
    known = {"d": 0} | {f"0{count}{kind}": count for count in range(1, 20) for kind in ("d", "")}
    return known.get(spec) if type(spec) is str else None


@at_compile_time
def _rewriting() -> Any:
    from mapfold.compiler.runtime.text import rewriting

    return rewriting


def ord_(character: Any, /) -> int:
    if not isinstance(character, Str) or len(character) != 1:
        bail()
    return unicode.code_point(character.at)


def chr_(point: int, /) -> Any:
    return cpython.call(chr, str, point)


def abs_(number: Any, /) -> Any:
    if isinstance(number, float):
        return float_operation("fabs", number)
    return -number if _number(number) < 0 else +number


def round_(number: Any, ndigits: int | None = None) -> Any:
    if isinstance(number, float) and type(ndigits) is int and 0 <= ndigits <= 15:
        near = _rewriting().rounded(number, ndigits)
        if near is not None:
            return near
    if ndigits is not None:
        return cpython.call(round, float if isinstance(number, float) else int, number, ndigits)
    return whole(number, "roundeven") if isinstance(number, float) else +_number(number)


def divmod_(dividend: Any, divisor: Any, /) -> tuple[Any, Any]:
    return _number(dividend) // divisor, dividend % divisor


def pow_(base: Any, exp: Any) -> Any:
    return base**exp
