"""Arrow's decimals: a signed coefficient of 4 to 32 bytes, and a scale for the whole column."""

from typing import Any

from mapfold.compiler.library.decimals import Decimal, checked
from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.coefficients import BASE, LIMB_DIGITS, REACH
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    below,
    choose,
    outline,
    rare,
    shift_right,
    unsupported,
)

INTS_WRAP = True
_BILLION, _HALF = 10**9, (1 << 32) - 1


def decimal_of(first_word: int, at: Ptr, array: Any) -> Decimal:
    precision, scale = array.detail
    if not -REACH < scale < REACH:
        unsupported()
    top = at[1] if array.size > 8 else first_word >> 63
    if array.size > 16 and rare(at[2] ^ top >> 63 | at[3] ^ top >> 63 != 0):
        bail()
    size = with_sign(first_word, first_word < 0)
    if rare((top != first_word >> 63) | (not below(size, BASE))):
        if precision <= LIMB_DIGITS:
            bail()
        high, low = _in_limbs(top, first_word)
        return checked((top < 0, high, low, -scale))
    return Decimal(first_word < 0, 0, size, -scale)


@outline
def _in_limbs(top: int, bottom: int) -> tuple[int, int]:
    """The size of a 128-bit int. The first is negative if it has too many digits."""
    if top < 0:
        top, bottom = ~top + (bottom == 0), -bottom
    top, bottom, last = _in_billions(top, bottom)
    top, bottom, middle = _in_billions(top, bottom)
    return choose((top == 0) & below(bottom, BASE), bottom, -1), middle * _BILLION + last


def _in_billions(top: int, bottom: int) -> tuple[int, int, int]:
    """Long division by half words: the quotient's two words, and the remainder."""
    upper = top % _BILLION << 32 | shift_right(bottom, 32)
    lower = upper % _BILLION << 32 | bottom & _HALF
    return top // _BILLION, upper // _BILLION << 32 | lower // _BILLION, lower % _BILLION
