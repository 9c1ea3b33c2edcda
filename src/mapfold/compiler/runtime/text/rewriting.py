"""Making one string from another byte by byte, and numbers with a fixed count of decimals."""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    data,
    float_operation,
    load,
    outline,
    store,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, index, reserve
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM, power_of_ten, write_fixed
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: In a table for `translated`. No UTF-8 has this byte.
DROP = 0xFF

_MINUS, _PLUS, _ZERO = b"-+0"


def translated(text: Str, table: bytes) -> Str:
    start = reserve(text.size)
    local.arena = _translate(start, text.at, text.end, data(table))
    return Str(start, local.arena - start, text.ascii)


@outline
def _translate(to: Ptr, at: Ptr, end: Ptr, table: Ptr) -> Ptr:
    while at < end:
        byte = load(table + load(at))
        store(to, byte)
        to += byte != DROP
        at += 1
    return to


def has_line_break(text: Str) -> bool:
    """Errs towards True: a few other characters count too."""
    at = text.at
    while at < text.end:
        byte = load(at)
        if (byte < 32 and byte != 9) or byte == 0x85 or (byte | 1 == 0xA9 and load(at - 1) == 0x80):
            return True
        at += 1
    return False


def zero_filled(text: Str, width: int) -> Str:
    if index(width) <= len(text):
        return text
    zeros = width - len(text)
    start = to = allocate(zeros)
    allocate(text.size)
    signed = text.size > 0 and (load(text.at) == _MINUS or load(text.at) == _PLUS)
    while to < start + zeros:
        store(to, _ZERO)
        to += 1
    copy(to, text.at, text.size)
    if signed:
        store(start, load(to))
        store(to, _ZERO)
    return Str(start, zeros + text.size, text.ascii)


def _scaled(number: float, decimals: int) -> float | None:
    """The whole number nearest to `number * 10 ** decimals`; None if rounding leaves a doubt."""
    product = number * power_of_ten(decimals)
    nearest = float_operation("roundeven", product)
    # Halves this small are floats, so rounding the product cannot have carried it across one.
    sure = float_operation("fabs", product) < 1e15
    return nearest if sure and float_operation("fabs", product - nearest) < 0.5 else None


def rounded(number: float, decimals: int) -> Any:
    """`round(number, decimals)` for 0 to 15 decimals, or None."""
    digits = _scaled(number, decimals)
    return None if digits is None else digits / power_of_ten(decimals)


def with_decimals(number: float, decimals: int) -> Str | None:
    """`format(number, ".2f")` for 0 to 15 decimals, or None."""
    digits = _scaled(float_operation("fabs", number), decimals)
    if digits is None:
        return None
    start = reserve(2 * NUMERAL_ROOM)
    local.arena = end = write_fixed(start, number, digits, decimals)
    return Str(start, end - start, True)
