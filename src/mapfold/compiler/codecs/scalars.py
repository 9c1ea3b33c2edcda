"""None, bools, ints, floats and strings."""

import struct
from functools import cache
from typing import Any

from mapfold.compiler.codecs import base, class_for
from mapfold.compiler.codecs.base import END, HEADER, Codec, Literal, write_header
from mapfold.compiler.runtime.core.arithmetic import SIGN, ordered_bits, with_sign
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    below,
    bits_float,
    choose,
    float_bits,
    get,
    leading_zeros,
    load,
    loaded,
    outline,
    put,
    shift_right,
    store,
    swap_bytes,
)
from mapfold.compiler.runtime.core.memory import copy, find_byte, greatest
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import has_surrogate
from mapfold.compiler.values import NONE, Const, Value, shape_of, type_of

INTS_WRAP = True


class Scalar(Codec):
    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        # An int past 64 bits, or a string with a lone surrogate, has no shape but itself.
        fits = value == NONE or type(shape_of(value)) is not Const
        return cls(type_of(value)) if fits else None

    @classmethod
    def of_object(cls, item: Any) -> Codec:
        return _instance(item.__class__)

    def with_literals(self, value: Value) -> Codec:
        if isinstance(value, Const) and self.kind in (str, int, bool):
            return Literal(self.kind, (self,), False, (value.value,))
        return self

    @property
    def is_key(self) -> bool:
        return True


@cache
def _instance(kind: type) -> Codec:
    """A sample of pairs asks thousands of times."""
    codec: Codec = class_for(kind)(kind)
    return codec


class Nothing(Scalar):
    def write(self, to: Ptr, value: None) -> Ptr:
        store(to, base.NONE)
        return to + 1

    def read(self, at: Ptr) -> Any:
        return (None, at + 1) if load(at) == base.NONE else None

    def write_key(self, to: Ptr, key: None) -> Ptr:
        store(to, self.tag)
        return to + 1

    def read_key(self, at: Ptr) -> Any:
        return (None, at + 1) if load(at) == self.tag else None

    def hash_key(self, at: Ptr) -> Any:
        return (0, at + 1) if load(at) == self.tag else None

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[None, int]:
        return None, at + 1


class Number(Scalar):
    @property
    def rank_size(self) -> int:
        return 9

    def hash_key(self, at: Ptr) -> Any:
        found = self.read_key(at)
        python_hash = loaded("mapfold.compiler.library.python_hashes:python_hash")
        return found and (python_hash(found[0]), found[1])


class Bool(Number):
    def write(self, to: Ptr, value: bool) -> Ptr:
        store(to, base.FALSE + (base.TRUE - base.FALSE) * value)
        return to + 1

    def read(self, at: Ptr) -> Any:
        kind = load(at)
        return (kind == base.TRUE, at + 1) if kind == base.TRUE or kind == base.FALSE else None

    def write_key(self, to: Ptr, key: bool) -> Ptr:
        store(to, self.tag + key)
        return to + 1

    def read_key(self, at: Ptr) -> Any:
        return (load(at) != self.tag, at + 1) if below(load(at) - self.tag, 2) else None

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[bool, int]:
        return data[at] != cls.tag, at + 1


class Int(Number):
    """A key's tag is 8 higher than the type's, plus its number of bytes, or minus if negative."""

    def write(self, to: Ptr, value: int) -> Ptr:
        small = below(value + (1 << 31), 1 << 32)
        store(to, base.INT64 + (base.INT - base.INT64) * small)
        store(to + 1, value, 8)
        return to + (9 - 4 * small)

    def read(self, at: Ptr) -> Any:
        kind = load(at)
        if kind == base.INT:
            return load(at + 1, 4) << 32 >> 32, at + 5
        if kind == base.INT64:
            return load(at + 1, 8), at + 9
        number, end = _read_long(at)
        return (number, end) if end != at else None

    def key_words(self, key: int) -> tuple[int, int, int]:
        """Its bytes in two words, with zeros after them; and how many they are."""
        size = greatest((71 - leading_zeros(key ^ key >> 63)) >> 3, 1)
        digits = swap_bytes(key << (64 - 8 * size))
        tag = self.tag + 8 + choose(key < 0, -size, size)
        return tag | digits << 8, shift_right(digits, 56), 1 + size

    def write_key(self, to: Ptr, key: int) -> Ptr:
        first, second, size = self.key_words(key)
        to[0] = first
        store(to + 8, second)
        return to + size

    def read_key(self, at: Ptr) -> Any:
        signed_size = load(at) - (self.tag + 8)
        if not below(signed_size + 8, 17):
            return None
        size, sign = choose(signed_size < 0, -signed_size, signed_size), signed_size >> 63
        number = shift_right(swap_bytes(load(at + 1, 8)) ^ sign, 64 - 8 * size) ^ sign
        return number, at + 1 + size

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[int, int]:
        size = data[at] - cls.tag - 8
        end = at + 1 + abs(size)
        return int.from_bytes(data[at + 1 : end]) - (1 << -8 * size if size < 0 else 0), end


@outline
def _read_long(at: Ptr) -> tuple[int, Ptr]:
    """CPython writes larger ints in 15-bit digits. The end is `at` unless this is one that fits."""
    length = load(at + 1, 4) << 32 >> 32
    digits = left = with_sign(length, length < 0)
    if load(at) != base.LONG or digits > 5 or (digits == 5 and load(at + 13, 2) >= 8):
        return 0, at
    number = 0
    while left:
        left -= 1
        number = number << 15 | load(at + 5 + 2 * left, 2)
    return with_sign(number, length < 0), at + 5 + 2 * digits


class Float(Number):
    def write(self, to: Ptr, value: float) -> Ptr:
        store(to, base.FLOAT)
        put(to + 1, float, value)
        return to + 9

    def read(self, at: Ptr) -> Any:
        return (get(at + 1, float), at + 9) if load(at) == base.FLOAT else None

    def write_key(self, to: Ptr, key: float) -> Ptr:
        if key != key or float_bits(key) == SIGN:
            bail()  # NaN and -0.0 equal keys with other bits.
        store(to, self.tag)
        store(to + 1, swap_bytes(ordered_bits(key)), 8)
        return to + 9

    def read_key(self, at: Ptr) -> Any:
        bits = swap_bytes(load(at + 1, 8))
        return (bits_float(bits ^ (~bits >> 63 | SIGN)), at + 9) if load(at) == self.tag else None

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[float, int]:
        bits = int.from_bytes(data[at + 1 : at + 9])
        bits ^= 1 << 63 if bits >> 63 else (1 << 64) - 1
        return struct.unpack(">d", bits.to_bytes(8))[0], at + 9


class Text(Scalar):
    @property
    def rank_size(self) -> int:
        """Only the beginning. A longer string lies outside its slot."""
        return 24

    def room(self, value: Str) -> int:
        return NUMERAL_ROOM + value.size

    def write(self, to: Ptr, value: Str) -> Ptr:
        return copy(write_header(to, base.STR, value.size), value.at, value.size)

    def read(self, at: Ptr) -> Any:
        start, size = at + HEADER, load(at + 1, 4)
        return (Str(start, size, False), start + size) if load(at) == base.STR else None

    def validate(self, value: Str) -> None:
        """`marshal` lets surrogates through, and our strings are valid UTF-8."""
        if has_surrogate(value.at, value.size):
            bail()

    def write_key(self, to: Ptr, key: Str) -> Ptr:
        return write_text_key(to, self.tag, key)

    def read_key(self, at: Ptr) -> Any:
        return read_text_key(at, self.tag)

    def hash_key(self, at: Ptr) -> Any:
        return hash_text_key(at, self.tag)

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        end = data.index(END, at)
        return data[at + 1 : end].decode(), end + 1


def write_text_key(to: Ptr, tag: int, text: Any) -> Ptr:
    if find_byte(text.at, text.end, END) < text.end:
        bail()
    store(to, tag)
    to = copy(to + 1, text.at, text.size)
    store(to, END)
    return to + 1


def read_text_key(at: Ptr, tag: int) -> Any:
    if load(at) != tag:
        return None
    end = find_byte(at + 1, at + (1 << 32), END)
    return Str(at + 1, end - at - 1, False), end + 1


def hash_text_key(at: Ptr, tag: int) -> Any:
    found = read_text_key(at, tag)
    return found and (hadoop_hash(found[0].at, found[0].end), found[1])


def hadoop_hash(at: Ptr, end: Ptr) -> int:
    hashed = 1
    while at < end:
        hashed, at = 31 * hashed + (load(at) << 56 >> 56), at + 1
    return hashed
