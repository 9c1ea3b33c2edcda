"""Decimals. A value travels as its `str`.

A key has the place of its first digit in two bytes, then 18 digits from the left in a word whose
last bit says whether a word with 18 more follows. All are inverted if it is negative. Its exponent
and the sign of a zero are its spelling.
"""

import decimal
import struct
from typing import Any

from mapfold.compiler.codecs.base import HEADER, WRAPPER, Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Text
from mapfold.compiler.library.decimals import Decimal
from mapfold.compiler.runtime.core import coefficients
from mapfold.compiler.runtime.core.coefficients import BASE, MOST_DIGITS, REACH, Number
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    choose,
    load,
    loaded,
    outline,
    shift_right,
    store,
    swap_bytes,
)
from mapfold.compiler.runtime.text import decimal_text
from mapfold.compiler.values import Const, Unsupported, Value

INTS_WRAP = True
_TEXT = Text(str)
#: The two bytes of a zero, and what is added to the place of any other number's first digit.
_ZERO, _BIAS = 0x8000, 0xC000
_KEY = struct.Struct(">Hqq")
_EXACT = decimal.Context(
    MOST_DIGITS, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, clamp=0, traps=[]
)


class Decimals(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        try:
            if isinstance(value, Const):
                Decimal.parts_for(value.value)
        except Unsupported:
            return None
        return cls(decimal.Decimal)

    @classmethod
    def of_object(cls, item: Any) -> Codec | None:
        return cls.of_value(Const(item))

    @property
    def is_key(self) -> bool:
        return True

    @property
    def rank_size(self) -> int:
        return 19

    @property
    def has_spelling(self) -> bool:
        return True

    def room(self, value: Decimal) -> int:
        return 2 * decimal_text.ROOM

    def write(self, to: Ptr, value: Decimal) -> Ptr:
        start = write_wrapped(to, self.tag, "")
        end = decimal_text.write(start, value.number, False, ord("E"))
        store(to + (WRAPPER + 1), end - to - (WRAPPER + HEADER), 4)
        return end

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _TEXT)
        if found is None:
            return None
        number = decimal_text.read(found[0].at, found[0].size)
        return (Decimal(*number), found[1]) if number[1] >= 0 else None

    @staticmethod
    def to_payload(item: decimal.Decimal) -> str:
        return str(item)

    @staticmethod
    def from_payload(payload: str, stored: bool) -> decimal.Decimal:
        return decimal.Decimal(payload)

    def write_key(self, to: Ptr, key: Decimal) -> Ptr:
        store(to, self.tag)
        return _write_key(to + 1, *key.number)

    def read_key(self, at: Ptr) -> Any:
        if load(at) != self.tag:
            return None
        number, end = _read_key(at + 1)
        return Decimal(*number), end

    def hash_key(self, at: Ptr) -> Any:
        if load(at) != self.tag:
            return None
        number, end = _read_key(at + 1)
        return loaded("mapfold.compiler.library.python_hashes:decimal_hash")(*number), end

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[decimal.Decimal, int]:
        place, high, low = _KEY.unpack(data[at + 1 : at + 19].ljust(_KEY.size))
        sign = "-" * (place < _ZERO)
        if sign:
            place, high, low = place ^ 0xFFFF, ~high, ~low
        coefficient = (high >> 1) * BASE + (low if high & 1 else 0)
        text = f"{sign}{coefficient}e{place - _BIAS - MOST_DIGITS}"
        return decimal.Decimal(text), at + 11 + 8 * (high & 1)

    def spelling(self, key: Decimal) -> int:
        return key.exponent + REACH << 1 | key.negative

    def respell(self, key: Decimal, spelling: int) -> Decimal:
        exponent, (_, high, low, old) = (spelling >> 1) - REACH, key.number
        high, low = coefficients.rescaled(False, high, low, old - exponent, 0)
        return Decimal(spelling & 1 != 0, high, low, exponent)

    @staticmethod
    def restore(key: decimal.Decimal, spelling: int) -> decimal.Decimal:
        unit = decimal.Decimal((spelling & 1, (1,), (spelling >> 1) - REACH))
        return key.quantize(unit, context=_EXACT).copy_sign(unit)


@outline
def _write_key(to: Ptr, negative: bool, high: int, low: int, exponent: int) -> Ptr:
    size = coefficients.digits(high, low)
    high, low = coefficients.shifted_up(high, low, MOST_DIGITS - size)
    flip = choose(negative & (size != 0), -1, 0)
    place = choose(size == 0, _ZERO, _BIAS + size + exponent)
    store(to, swap_bytes((place ^ flip) << 48), 2)
    store(to + 2, swap_bytes((high << 1 | (low != 0)) ^ flip), 8)
    store(to + 10, swap_bytes(low ^ flip), 8)
    return to + choose(low != 0, 18, 10)


@outline
def _read_key(at: Ptr) -> tuple[Number, Ptr]:
    place = shift_right(swap_bytes(load(at, 2)), 48)
    flip = choose(place < _ZERO, -1, 0)
    high = swap_bytes(load(at + 2, 8)) ^ flip
    low = choose(high & 1 != 0, swap_bytes(load(at + 10, 8)) ^ flip, 0)
    exponent = choose(high == 0, 0, ((place ^ flip) & 0xFFFF) - _BIAS - MOST_DIGITS)
    return (flip != 0, high >> 1, low, exponent), at + 10 + 8 * (high & 1)
