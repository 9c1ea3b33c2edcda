"""Decimals read from text and written as text. `core/coefficients.py` says what a number is."""

from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.coefficients import BASE, LIMB_DIGITS, Number, is_in_reach
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    below,
    choose,
    load,
    outline,
    shift_right,
    store,
)
from mapfold.compiler.runtime.core.memory import greatest, up_to
from mapfold.compiler.runtime.text.numerals import eight_digits, short_numeral, unpadded, write_int

INTS_WRAP = True
#: Enough for `write`, beyond the zeros that a `plain` number needs.
ROOM = 64
#: In place of `high`, for text that is surely no number, and for text that CPython must judge.
INVALID, IN_DOUBT = -2, -1

_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"
#: By its place after the `@`, in either case: each letter that may begin Infinity, NaN or sNaN,
#: and the underscore, which may stand anywhere.
_OPENERS = sum(1 << (byte & 31) for byte in b"ins_")


def read(at: Ptr, size: int) -> Number:
    negative, digits, decimals = short_numeral(at, size)
    return (negative, 0, digits, -decimals) if digits >= 0 else read_any(at, at + size)


@outline
def read_any(start: Ptr, stop: Ptr) -> Number:
    at, end, negative = unpadded(start, stop)
    high = low = count = exponent = 0
    point = -1
    while at < end:
        byte = load(at)
        if below(byte - _ZERO, 10) & (high < BASE // 10):
            if (low >= BASE // 10) | (high != 0):
                high, low = 10 * high + low // (BASE // 10), low % (BASE // 10)
            low, count = 10 * low + byte - _ZERO, count + 1
        elif (byte == _POINT) & (point < 0):
            point = count
        elif byte | 32 == _E:
            sign = load(at + 1)
            at += 1 + ((sign == _MINUS) | (sign == _PLUS))
            size = eight_digits(load(at, 8), end - at) if below(end - at - 1, 8) else -1
            if size < 0:
                return False, IN_DOUBT, 0, 0
            exponent, at = with_sign(size, sign == _MINUS), end
        else:
            return False, choose(_is_foreign(byte, at + 1, end), INVALID, IN_DOUBT), 0, 0
        at += 1
    exponent -= choose(point < 0, 0, count - point)
    high = choose(count == 0, INVALID, choose(is_in_reach(exponent), high, IN_DOUBT))
    return negative, high, low, exponent


def _is_foreign(byte: int, after: Ptr, end: Ptr) -> bool:
    """Whether no number has this byte here. Other scripts' digits and spaces may be fine."""
    opens = (byte >= 64) & (shift_right(_OPENERS, byte & 31) & 1 != 0)
    is_not_available = (byte | 32 == ord("n")) & (after < end) & (load(after) == ord("/"))
    return below(byte - 33, 94) & (not below(byte - _ZERO, 10)) & (not opens) | is_not_available


@outline
def write(to: Ptr, number: Number, plain: bool, letter: int) -> Ptr:
    """As `str`; or if `plain`, as the format "f" for an exponent up to 0. Returns the end."""
    negative, high, low, exponent = number
    store(to, _MINUS)
    start = to + negative
    end = write_int(start, choose(high != 0, high, low))
    if high:
        # The leading 1 keeps the zeros after it, and lies where the last digit is put back.
        last = load(end - 1)
        end = write_int(end - 1, BASE + low)
        store(end - (LIMB_DIGITS + 1), last)
    size = end - start
    scientific = (not plain) & ((exponent > 0) | (size + exponent < -5))
    decimals = choose(scientific, size - 1, -exponent)
    if decimals:
        end += greatest(decimals + 1 - size, 0) + 1
        for place in up_to(decimals):
            store(end - 1 - place, load(start + size - 1 - place) if place < size else _ZERO)
        store(end - 1 - decimals, _POINT)
        if decimals >= size:
            store(start, _ZERO)
    if not scientific:
        return end
    store(end, letter | _PLUS << 8, 2)
    return write_int(end + 1 + (size + exponent > 0), size + exponent - 1)
