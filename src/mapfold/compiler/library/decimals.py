"""`decimal.Decimal`, for finite numbers of up to 36 digits.

Arithmetic on coefficients that fit a word is inlined, and the rest is `core/coefficients.py`.
The context is the one in force while compiling, and a guard notices if job code changes it.
"""

import decimal
import math
import re
from typing import Any

from mapfold.compiler.rules.table import rule
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core import coefficients
from mapfold.compiler.runtime.core.arithmetic import EXACT, with_sign
from mapfold.compiler.runtime.core.coefficients import (
    BASE,
    LIMB_DIGITS,
    MOST_DIGITS,
    REACH,
    Number,
    is_in_reach,
    power,
    rounding_mask,
)
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    at_compile_time,
    bail,
    below,
    c_call,
    choose,
    is_constant,
    multiply_overflows,
    rare,
    scratch_words,
    to_float,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import (
    copy_exactly,
    greatest,
    index,
    least,
    reserve,
    up_to,
)
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text import decimal_text, numerals
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import Const, Unsupported, Value, type_of

INTS_WRAP = True
#: Ordinary arithmetic signals these, and kernels do not track them.
_UNTRACKED = (decimal.Inexact, decimal.Rounded, decimal.Clamped)


def context(name: str) -> Any:
    """A constant: an attribute of the decimal context, or whether it traps the signal so named."""
    raise NotImplementedError


@rule(context)
def _context(lowering: Any, name: Const) -> Value:
    now = decimal.getcontext()
    if lowering.foreign and lowering.foreign.constancy.reaches_decimal_context:
        raise Unsupported("calculates with Decimals in a mapper that uses the decimal context")
    lowering.guards.add(_describe_context, _describe_context())
    if now.clamp or min(now.Emax, -now.Emin) < 2 * REACH or any(map(now.traps.get, _UNTRACKED)):
        raise Unsupported("uses a decimal context with narrow exponents, or that traps rounding")
    signal = getattr(decimal, name.value, None)
    return Const(now.traps[signal] if signal else getattr(now, name.value))


def _describe_context() -> str:
    now = decimal.getcontext().copy()
    now.clear_flags()
    return repr(now)


def _mode(rounding: Any = None) -> int:
    return _checked_mask(context("rounding") if rounding is None else rounding)


@at_compile_time
def _checked_mask(mode: Any) -> int:
    if not (type(mode) is str and mode.startswith("ROUND_") and hasattr(decimal, mode)):
        raise Unsupported
    return rounding_mask(mode)


def _floors() -> bool:
    return bool(context("rounding") == decimal.ROUND_FLOOR)


def _limit() -> int:
    """A coefficient under this fits a word, and needs no rounding."""
    return int(10 ** min(context("prec"), LIMB_DIGITS))


class Decimal(Native):
    """Its coefficient is `high * BASE + low`. Zero has a sign too."""

    stands_for = decimal.Decimal
    negative: bool
    high: int
    low: int
    exponent: int

    @staticmethod
    def parts_for(constant: decimal.Decimal) -> Number:
        sign, digits, exponent = constant.as_tuple()
        if isinstance(exponent, str) or len(digits) > MOST_DIGITS or abs(exponent) >= REACH:
            raise Unsupported("uses a Decimal that is not finite, or has over 36 digits")
        high, low = divmod(int("".join(map(str, digits))), BASE)
        return bool(sign), high, low, exponent

    @property
    def number(self) -> Number:
        return self.negative, self.high, self.low, self.exponent

    def __bool__(self) -> bool:
        return self.high | self.low != 0

    def __add__(self, other: Any) -> "Decimal":
        other = _operand(other)
        fits, one, two, exponent = _aligned(self, other)
        total = with_sign(one, self.negative) + with_sign(two, other.negative)
        size = with_sign(total, total < 0)
        if rare(not fits & below(size - 1, _limit() - 1)):
            settings = context("prec"), _mode(), _floors()
            return checked(coefficients.total(self.number, other.number, *settings))
        return Decimal(total < 0, 0, size, exponent)

    def __sub__(self, other: Any) -> "Decimal":
        return self + _operand(other).copy_negate()

    def __mul__(self, other: Any) -> "Decimal":
        other = _operand(other)
        low, exponent = self.low * other.low, self.exponent + other.exponent
        fits = (self.high | other.high == 0) & below(low, _limit()) & is_in_reach(exponent)
        if rare(multiply_overflows(self.low, other.low) | (not fits)):
            settings = context("prec"), _mode()
            return checked(coefficients.product_of(self.number, other.number, *settings))
        return Decimal(self.negative ^ other.negative, 0, low, exponent)

    def __truediv__(self, other: Any) -> "Decimal":
        divisor = _operand(other).number
        return checked(coefficients.quotient(self.number, divisor, context("prec"), _mode()))

    def __floordiv__(self, other: Any) -> "Decimal":
        return _divided(self, _operand(other))[0]

    def __mod__(self, other: Any) -> "Decimal":
        return _divided(self, _operand(other))[1]

    def __pow__(self, times: int) -> "Decimal":
        """Only where it is exact. CPython does not promise how other powers are rounded."""
        if not (below(index(times) - 1, 64) & bool(self)):
            bail()
        result = Decimal(False, 0, 1, 0)
        for _ in up_to(times):
            result = checked(coefficients.product_of(result.number, self.number, MOST_DIGITS, 0))
        return _unrounded(result)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Decimal":
        return _operand(other) - self

    def __rtruediv__(self, other: Any) -> "Decimal":
        return _operand(other) / self

    def __rfloordiv__(self, other: Any) -> "Decimal":
        return _operand(other) // self

    def __rmod__(self, other: Any) -> "Decimal":
        return _operand(other) % self

    def __pos__(self) -> "Decimal":
        negative = self.negative & (bool(self) | _floors())
        return _fitted(Decimal(negative, self.high, self.low, self.exponent))

    def __neg__(self) -> "Decimal":
        return +self.copy_negate()

    def __eq__(self, other: Any) -> bool:
        return not isinstance(other, str | tuple | list) and _order(self, other) == 0

    def __lt__(self, other: Any) -> bool:
        return _order(self, other) < 0

    def __le__(self, other: Any) -> bool:
        return _order(self, other) <= 0

    def __gt__(self, other: Any) -> bool:
        return _order(self, other) > 0

    def __ge__(self, other: Any) -> bool:
        return _order(self, other) >= 0

    __req__, __rlt__, __rle__, __rgt__, __rge__ = __eq__, __gt__, __ge__, __lt__, __le__

    def quantize(self, exp: Any, rounding: Any = None) -> "Decimal":
        return _unrounded(_rescaled(self, _operand(exp).exponent, rounding))

    def to_integral_value(self, rounding: Any = None) -> "Decimal":
        return _rescaled(self, greatest(self.exponent, 0), rounding)

    to_integral = to_integral_value

    def normalize(self) -> "Decimal":
        if not self:
            return Decimal(self.negative, 0, 0, 0)
        negative, high, low, exponent = _fitted(self).number
        high, low, exponent = coefficients.stripped(high, low, exponent, 2 * REACH)
        return _in_reach(Decimal(negative, high, low, exponent))

    def scaleb(self, other: int) -> "Decimal":
        if not is_in_reach(index(other)):
            bail()
        return _fitted(
            _in_reach(Decimal(self.negative, self.high, self.low, self.exponent + other))
        )

    def adjusted(self) -> int:
        return greatest(coefficients.digits(self.high, self.low), 1) + self.exponent - 1

    def copy_abs(self) -> "Decimal":
        return Decimal(False, self.high, self.low, self.exponent)

    def copy_negate(self) -> "Decimal":
        return Decimal(not self.negative, self.high, self.low, self.exponent)

    def is_zero(self) -> bool:
        return not self

    def is_signed(self) -> bool:
        return self.negative

    def is_finite(self) -> bool:
        return True

    def is_nan(self) -> bool:
        return False

    is_infinite = is_nan


def from_coefficient(coefficient: int, exponent: int) -> Decimal:
    """`coefficient * 10 ** exponent`, for any 64-bit int and an exponent within REACH."""
    size = with_sign(coefficient, coefficient < 0)
    if rare(not below(size, BASE)):
        return Decimal(coefficient < 0, size // BASE, size % BASE, exponent)
    return Decimal(coefficient < 0, 0, size, exponent)


def unboxed(boxed: Ptr) -> Decimal:
    """Of CPython's own Decimal. Its text has no padding, which reading needs."""
    at, size = reserve(decimal_text.ROOM), scratch_words(1)
    text = c_call(Ptr, "PyObject_Str", boxed)
    source = c_call(Ptr, "PyUnicode_AsUTF8AndSize", text, size)
    copy_exactly(at, source, least(size[0], decimal_text.ROOM))
    c_call(None, "Py_DecRef", text)
    if size[0] > decimal_text.ROOM:
        bail()
    return checked(decimal_text.read(at, size[0]))


def checked(number: Number) -> Decimal:
    if rare(number[1] < 0):
        bail()
    return Decimal(*number)


def _in_reach(value: Decimal) -> Decimal:
    if rare(not is_in_reach(value.exponent)):
        bail()
    return value


def _fitted(value: Decimal) -> Decimal:
    if rare((value.high != 0) | (value.low >= _limit())):
        return checked(coefficients.fitted(*value.number, context("prec"), _mode(), False))
    return value


def _unrounded(value: Decimal) -> Decimal:
    is_long = rare((value.high != 0) | (value.low >= _limit()))
    if is_long and coefficients.digits(value.high, value.low) > context("prec"):
        bail()
    return value


def _operand(value: Any) -> Decimal:
    if type(value) is decimal.Decimal:
        return Decimal(*value.number)  # type: ignore[attr-defined]
    if is_constant(value):
        return Decimal(*_constant(index(value)))
    return from_coefficient(index(value), 0)


def _aligned(one: Decimal, other: Decimal) -> tuple[bool, int, int, int]:
    """Whether both fit a word at the lower exponent; their coefficients there; and that."""
    exponent = least(one.exponent, other.exponent)
    up, other_up = (least(one.exponent - exponent, 18), least(other.exponent - exponent, 18))
    fits = (one.low < power(18 - up)) & (other.low < power(18 - other_up))
    fits &= (one.high | other.high == 0) & (up + other_up < 18)
    return fits, one.low * power(up), other.low * power(other_up), exponent


def _divided(dividend: Decimal, divisor: Decimal) -> tuple[Decimal, Decimal]:
    fits, one, other, exponent = _aligned(dividend, divisor)
    if not (fits & (other != 0) & (one < _limit())):
        bail()
    whole = Decimal(dividend.negative ^ divisor.negative, 0, one // other, 0)
    return whole, Decimal(dividend.negative, 0, one % other, exponent)


def _order(value: Decimal, other: Any) -> int:
    if isinstance(other, float):
        if context("FloatOperation") or not is_constant(other):
            unsupported()
        near, tie = _truncated(other)
        return _order(value, Decimal(*near)) or tie
    other = _operand(other)
    fits, one, two, _ = _aligned(value, other)
    if rare(not fits):
        return coefficients.order(value.number, other.number)
    return int(with_sign(one, value.negative) - with_sign(two, other.negative))


@at_compile_time
def _truncated(number: float) -> tuple[Number, int]:
    """Its first 36 digits, and how they compare with all of it. No kernel's Decimal is between."""
    exact = decimal.Decimal.from_float(number)
    near = decimal.Context(MOST_DIGITS, decimal.ROUND_DOWN, traps=[]).create_decimal(exact)
    return Decimal.parts_for(near), (near > exact) - (near < exact)


def _rescaled(value: Decimal, exponent: int, rounding: Any) -> Decimal:
    negative, high, low, old = value.number
    high, low = coefficients.rescaled(negative, high, low, old - exponent, _mode(rounding))
    return checked((negative, high, low, exponent))


# What replaces the constructor and the built-ins


@at_compile_time
def _constant(value: Any) -> Number:
    if type(value) not in (str, int, bool, float):
        raise Unsupported
    return Decimal.parts_for(decimal.Decimal(value, decimal.Context(traps=[])))


def decimal_(value: Any = 0) -> Decimal:
    if isinstance(value, float) and context("FloatOperation"):
        unsupported()
    if is_constant(value) and type(value) is not decimal.Decimal:
        return Decimal(*_constant(value))
    if value is None:
        raise TypeError
    if not isinstance(value, Str):
        return _operand(value)
    number = decimal_text.read(value.at, value.size)
    if rare(number[1] < 0):
        if number[1] == decimal_text.INVALID and context("InvalidOperation"):
            raise decimal.InvalidOperation
        bail()
    return Decimal(*number)


def text_of(value: Any, plain: bool = False) -> Str:
    at = reserve(decimal_text.ROOM + (-value.exponent if plain else 0))
    local.arena = decimal_text.write(at, value.number, plain, ord("eE"[context("capitals")]))
    return Str(at, local.arena - at, True)


def _str(value: Any) -> Str:
    return text_of(value)


def _repr(value: Any) -> Any:
    return f"Decimal('{text_of(value)}')"


def _format(value: Any, spec: Any = "") -> Any:
    if is_constant(spec) and spec == "":
        return text_of(value)
    if is_constant(spec) and _places(spec) is not None:
        exponent = least(value.exponent, 0) if spec == "f" else -_places(spec)
        return text_of(_rescaled(value, exponent, None), True)
    return cpython.call(_ask_format, str, text_of(value), spec)


@at_compile_time
def _places(spec: Any) -> Any:
    found = re.fullmatch(r"(?:\.([0-9]{1,2}))?f", spec) if type(spec) is str else None
    return found and int(found[1] or 0)


def _ask_format(text: str, spec: str) -> str:
    """Run by CPython."""
    return format(decimal.Decimal(text), spec)


def _whole(value: Any, rounding: str) -> int:
    whole = _rescaled(value, 0, rounding)
    if rare(whole.high != 0):
        bail()
    return int(with_sign(whole.low, whole.negative))


def _int(value: Any) -> int:
    return _whole(value, decimal.ROUND_DOWN)


def _floor(value: Any) -> int:
    return _whole(value, decimal.ROUND_FLOOR)


def _ceil(value: Any) -> int:
    return _whole(value, decimal.ROUND_CEILING)


def _round(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _whole(value, decimal.ROUND_HALF_EVEN)
    return value.quantize(_in_reach(Decimal(False, 0, 1, -index(ndigits))))


def _float(value: Any) -> Any:
    if (value.high == 0) & (value.low < EXACT) & below(-value.exponent, 23):
        size = to_float(value.low) / numerals.power_of_ten(-value.exponent)
        return choose(value.negative, -size, size)
    return cpython.call(float, float, text_of(value))


def _abs(value: Any) -> Any:
    return _fitted(value.copy_abs())


def _divmod(value: Any, divisor: Any) -> Any:
    return _divided(_operand(value), _operand(divisor))


_BUILT_INS: dict[Any, Any] = {str: _str, repr: _repr, format: _format, float: _float, abs: _abs}
_BUILT_INS |= {int: _int, math.trunc: _int, math.floor: _floor, math.ceil: _ceil}
_BUILT_INS |= {round: _round, divmod: _divmod}


@rule(*_BUILT_INS, with_callable=True)
def _built_in(lowering: Any, function: Any, value: Value, *more: Value) -> Any:
    if type_of(value) is decimal.Decimal:
        return lowering.run(_BUILT_INS[function], value, *more)
    return None
