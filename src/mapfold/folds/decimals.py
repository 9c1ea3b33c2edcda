"""Sums of Decimals, which may be regrouped as long as no addition in any order would round.

That holds if the sum of their sizes has fewer digits than the precision. So a partial is a tuple of
two exact sums: of the operands, and of their sizes.
"""

import decimal
from contextlib import suppress
from decimal import Decimal
from typing import Any

from mapfold.folds import UNFOLDABLE

#: Under a lower precision, sums soon round, and it would show only when much had been mapped.
_LEAST_PRECISION = 20
_LEAST_RANGE = 99_999
_NOTHING, _INFINITY = (Decimal(), Decimal()), Decimal("Infinity")


def suits_sums() -> bool:
    """Whether the context does. Rounding down would give a sum of zero a sign."""
    context = decimal.getcontext()
    wide = min(context.Emax, -context.Emin) >= _LEAST_RANGE and not context.clamp
    return wide and context.prec >= _LEAST_PRECISION and context.rounding != decimal.ROUND_FLOOR


def _exactly() -> Any:
    """One digit is spare, so that an operand which a minus sign has rounded never passes."""
    traps: list[Any] = [decimal.Rounded, decimal.InvalidOperation]
    return decimal.localcontext(decimal.Context(max(decimal.getcontext().prec - 1, 1), traps=traps))


def add_groups(partials: dict[Any, Any], groups: dict[Any, list[Decimal]]) -> list[Any]:
    """Add each key's operands to its partial. Returns the keys for which that cannot be exact."""
    failed = []
    with _exactly():
        for key, operands in groups.items():
            total, size = partials.get(key, _NOTHING)
            try:
                partials[key] = sum(operands, total), (size := sum(map(abs, operands), size))
            except decimal.DecimalException:
                size = _INFINITY
            if not size.is_finite():
                failed.append(key)
    return failed


def joined(*parts: Any) -> Any:
    """Of partials of any kind, and what a sum starts from. Floats do not mix with Decimals."""
    if not {*map(type, parts)} <= {int, Decimal, tuple}:
        return UNFOLDABLE
    total, size = _NOTHING
    with _exactly(), suppress(decimal.DecimalException):
        for part in parts:
            more, more_size = part if type(part) is tuple else (part, abs(part))
            total, size = total + more, size + more_size
        return (total, size) if size.is_finite() else UNFOLDABLE
    return UNFOLDABLE


def is_start(start: Decimal) -> bool:
    """Every partial starts from 0, which would hide a higher exponent, or the sign of a zero."""
    sign, _, exponent = start.as_tuple()
    return isinstance(exponent, int) and exponent <= 0 and bool(start or not sign)


def from_words(total: int, size: int, scale: int) -> Any:
    """The partial that a kernel's `DecimalSum` stands for."""
    if not scale & 1:
        return total
    return Decimal(f"{total}e{scale >> 1}"), Decimal(f"{size}e{scale >> 1}")


def mean(total: Decimal, count: int) -> Decimal:
    """As `statistics.mean`, which divides the two halves of a fraction in lowest terms."""
    from fractions import Fraction

    top, bottom = (Fraction(total) / count).as_integer_ratio()
    return Decimal(top) / Decimal(bottom)
