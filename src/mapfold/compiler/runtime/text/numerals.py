"""Numbers read from text and written as text, exactly as CPython does it."""

import struct
from typing import Any

from mapfold.compiler.runtime.core.arithmetic import EXACT, with_sign
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    below,
    bits_float,
    c_call,
    choose,
    data,
    float_bits,
    float_operation,
    get,
    leading_zeros,
    load,
    mask_equal,
    mix,
    move,
    outline,
    rare,
    shift_right,
    store,
    swap_bytes,
    to_float,
    to_int,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import greatest, least, low_bits, reserve
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.shortest import SMALLEST, shortest_digits
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: More than any int or float takes to write, with what the writing may overwrite.
NUMERAL_ROOM = 40

ZEROS = 0x3030303030303030
_POWERS = struct.pack("23d", *(float(10**n) for n in range(23)))
#: The first 64 bits of each power of ten, from 10 ** -_REACH.
_REACH = 64
_WIDE_POWERS = b"".join(
    (wide >> wide.bit_length() - 64).to_bytes(8, "little")
    for wide in ((10**n << 320) // 10**_REACH for n in range(2 * _REACH))
)
_READ, _INVALID, _IN_DOUBT = range(3)
_MINUS, _PLUS, _POINT, _ZERO = b"-+.0"
_ZERO_POINT, _E_MINUS = (int.from_bytes(text, "little") for text in (b"0.000000", b"e-"))


def power_of_ten(exponent: int) -> Any:
    """From 0 to 22, where all are exact."""
    return get(data(_POWERS) + 8 * exponent, float)


def non_digits(values: int) -> int:
    """Zero if all eight bytes are under 10. If not, its lowest bit is in the first that is not."""
    return ((values + 0x7676767676767676) | values) & 0x8080808080808080


def eight_digits(word: int, count: int) -> int:
    """The number in the first 1 to 8 bytes of `word`, or -1 if they are not all digits."""
    digits = (word ^ ZEROS) << (64 - 8 * count)
    if rare(non_digits(digits) != 0):
        return -1
    pairs = shift_right(digits * 2561, 8) & 0x00FF00FF00FF00FF
    fours = shift_right(pairs * 6553601, 16) & 0x0000FFFF0000FFFF
    return shift_right(fours * 42949672960001, 32)


def parse_int(text: Str) -> int:
    negative = load(text.at) == _MINUS
    count = text.size - negative
    if below(count - 1, 8):
        number = eight_digits(load(text.at + negative, 8), count)
        if number >= 0:
            return int(with_sign(number, negative))
    verdict, number = _parse_any_int(text.at, text.end)
    if verdict == _INVALID:
        raise ValueError
    if verdict == _IN_DOUBT:
        bail()
    return number


def unpadded(at: Ptr, end: Ptr) -> tuple[Ptr, Ptr, bool]:
    """Without the spaces around it and the sign; and whether that was a minus."""
    while at < end and load(at) == 32:
        at += 1
    while at < end and load(end - 1) == 32:
        end -= 1
    sign = load(at) if at < end else 0
    return at + ((sign == _MINUS) | (sign == _PLUS)), end, sign == _MINUS


@outline
def _parse_any_int(start: Ptr, stop: Ptr) -> tuple[int, int]:
    at, end, negative = unpadded(start, stop)
    if at == end:
        return _INVALID, 0
    number = 0
    while at < end:
        byte = load(at)
        if not below(byte - _ZERO, 10):
            # Underscores, other whitespace and other scripts' digits may all be fine.
            return _INVALID if below(byte - 33, 94) and byte != ord("_") else _IN_DOUBT, 0
        if number >= (1 << 62) // 5:
            return _IN_DOUBT, 0
        number = 10 * number + byte - _ZERO
        at += 1
    return _READ, with_sign(number, negative)


def short_numeral(at: Ptr, size: int) -> tuple[bool, int, int]:
    """Its sign, its digits and how many follow the point. The digits are -1 unless 1 to 8."""
    negative = load(at) == _MINUS
    at, size = at + negative, size - negative
    point = least(trailing_zeros(mask_equal(at, _POINT, 16)), size)
    count = size - (point < size)
    if not below(count - 1, 8):
        return negative, -1, 0
    before = low_bits(8 * point)
    word = load(at, 8) & before | load(at + 1, 8) & ~before
    return negative, eight_digits(word, count), count - point


def parse_float(text: Str) -> Any:
    """Digits and a power of ten that are both exact give a correctly rounded quotient."""
    negative, digits, decimals = short_numeral(text.at, text.size)
    if digits >= 0:
        return with_sign(to_float(digits) / power_of_ten(decimals), negative)
    is_number, number = _parse_long_float(text.at, text.end)
    if rare(not is_number):
        raise ValueError
    return number


@outline
def _parse_long_float(start: Ptr, stop: Ptr) -> tuple[bool, float]:
    verdict, number = _parse_any_float(start, stop)
    if verdict != _IN_DOUBT:
        return verdict == _READ, number
    text = c_call(Ptr, "PyUnicode_FromStringAndSize", start, stop - start)
    boxed = c_call(Ptr, "PyFloat_FromString", text)
    number = c_call(float, "PyFloat_AsDouble", boxed) if boxed else 0.0
    c_call(None, "PyErr_Clear")
    c_call(None, "Py_DecRef", text)
    c_call(None, "Py_DecRef", boxed)
    return bool(boxed), number


def _parse_any_float(start: Ptr, stop: Ptr) -> tuple[int, float]:
    at, end, negative = unpadded(start, stop)
    if at == end:
        return _INVALID, 0.0
    digits = count = exponent = 0
    point = -1
    while at < end:
        byte = load(at)
        if below(byte - _ZERO, 10) & below(digits, 10**18):
            digits = 10 * digits + byte - _ZERO
            count += 1
        elif (byte == _POINT) & (point < 0):
            point = count
        else:
            sign = load(at + 1)
            at += 1 + ((sign == _MINUS) | (sign == _PLUS))
            if (byte | 32 != ord("e")) | (at >= end) | (end - at > 8):
                return _IN_DOUBT, 0.0
            size = eight_digits(load(at, 8), end - at)
            count = choose(size < 0, 0, count)
            exponent, at = with_sign(size, sign == _MINUS), end
        at += 1
    number = _scaled(digits, exponent - choose(point < 0, 0, count - point))
    return choose((count == 0) | (number < 0.0), _IN_DOUBT, _READ), with_sign(number, negative)


def _scaled(digits: int, exponent: int) -> Any:
    """The float nearest to unsigned `digits` times a power of ten. Negative if in doubt."""
    if below(digits, EXACT) & below(-exponent, 23):
        return to_float(digits) / power_of_ten(-exponent)
    if (digits == 0) | (not below(exponent + _REACH, 2 * _REACH)):
        return -1.0
    # As Eisel and Lemire do. The power is cut short, so the true product is under `high` + 2.
    zeros, power = leading_zeros(digits), data(_WIDE_POWERS)[exponent + _REACH]
    high = mix(digits << zeros, power) ^ (digits << zeros) * power
    dropped = 10 + (high < 0)
    half = 1 << (dropped - 1)
    if below(half - (high & (2 * half - 1)), 2):
        return -1.0
    # 217706 / 2 ** 16 is log2(10), near enough. Rounding up may carry into the exponent.
    biased = (217706 * exponent >> 16) + dropped - zeros + 1075
    return bits_float((biased << 52) + ((shift_right(high, dropped - 1) + 1) >> 1))


def _digits_word(number: int) -> int:
    """Eight digit values, the first in the lowest byte."""
    fours = number // 10000 | (number % 10000) << 32
    hundreds = shift_right(fours * 10486, 20) & 0x0000007F0000007F
    pairs = hundreds | (fours - 100 * hundreds) << 16
    tens = shift_right(pairs * 103, 10) & 0x000F000F000F000F
    return tens | (pairs - 10 * tens) << 8


@outline
def write_int(to: Ptr, number: int) -> Ptr:
    """Returns the end."""
    store(to, _MINUS)
    to += number < 0
    rest = with_sign(number, number < 0)
    unit = 1 if below(rest, 10**8) else 10**8 if below(rest, 10**16) else 10**16
    word = _digits_word(rest if unit == 1 else rest // unit)
    unused = least(leading_zeros(swap_bytes(word)) >> 3, 7)
    store(to, shift_right(word, 8 * unused) | ZEROS, 8)
    to += 8 - unused
    while unit > 1:
        rest %= unit
        unit //= 10**8
        store(to, _digits_word(rest // unit) | ZEROS, 8)
        to += 8
    return to


def write_fixed(to: Ptr, number: float, digits: float, decimals: int) -> Ptr:
    """The sign of `number`, then the whole number `digits` with a point before its `decimals`."""
    store(to, _MINUS)
    unit = to_int(power_of_ten(decimals))
    end = point = write_int(to + (float_bits(number) < 0), to_int(digits) // unit)
    if decimals:
        end = write_int(point, to_int(digits) % unit + unit)
        store(point, _POINT)
    return end


@outline
def write_float(to: Ptr, number: float) -> Ptr:
    """As `repr`."""
    size = float_operation("fabs", number)
    store(to, _MINUS)
    start = to + (float_bits(number) < 0)
    if rare(not SMALLEST <= size < 1e16):
        if size != 0.0:
            return _write_float_in_cpython(to, number)
        store(start, _ZERO_POINT, 8)
        return start + 3
    digits, exponent = shortest_digits(float_bits(size))
    # They are written as 17 digits, of which the first is not 0, and `count` matter.
    while digits < 10**16:
        digits, exponent = 10 * digits, exponent - 1
    first, rest = digits // 10**16, digits % 10**16
    middle, last = _digits_word(rest // 10**8), _digits_word(rest % 10**8)
    count = choose(last == 0, 9 - (leading_zeros(middle) >> 3), 17 - (leading_zeros(last) >> 3))
    point, middle, last = exponent + 17, middle | ZEROS, last | ZEROS
    # They go after "0.000", or else one place on, and those before the point then move back.
    is_small = below(-point, 4)
    store(start, _ZERO_POINT, 8)
    at = start + choose(is_small, 2 - point, 1)
    store(at, _ZERO + first)
    store(at + 1, middle, 8)
    store(at + 9, last, 8)
    if is_small:
        return at + count
    whole = greatest(point, 1)
    if rare(whole > 8):
        move(start + (whole - 8), at + (whole - 8), 8)
    # Reading back what was just stored would stall, so the first eight come from registers.
    eight, before = _ZERO + first | middle << 8, low_bits(8 * whole)
    store(start, eight & before | eight << 8 & ~before, 8)
    store(start + whole, _POINT)
    if point > 0:
        return at + greatest(count, point + 1)
    end = at + count - (count == 1)
    store(end, _E_MINUS | shift_right(_digits_word(1 - point) | ZEROS, 48) << 16, 4)
    return end + 4


def _write_float_in_cpython(to: Ptr, number: float) -> Ptr:
    text = at = c_call(Ptr, "PyOS_double_to_string", number, ord("r"), 0, 2, None)  # ADD_DOT_0
    while load(at):
        store(to, load(at))
        to += 1
        at += 1
    c_call(None, "PyMem_Free", text)
    return to


def numeral(number: Any) -> Str:
    """`str` of an int or a float."""
    at = reserve(NUMERAL_ROOM)
    local.arena = write_int(at, number) if isinstance(number, int) else write_float(at, number)
    return Str(at, local.arena - at, True)
