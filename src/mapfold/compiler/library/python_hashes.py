"""CPython's own `hash`, and the order that it gives a set."""

import ctypes
import sys
from typing import Any

from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    at_compile_time,
    c_call,
    choose,
    float_bits,
    load,
    mix,
    move,
    outline,
    rare,
    shift_right,
    store,
    unsupported,
    width_of,
)
from mapfold.compiler.runtime.core.memory import allocate, greatest, least, low_bits, reserve, up_to
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import code_point, size_at

INTS_WRAP = True
_MODULUS = (1 << 61) - 1
_TENTH = pow(10, -1, _MODULUS)
_XX_1, _XX_2, _XX_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261
_LINEAR_PROBES = 9


def python_hash(key: Any) -> int:
    """Of anything but NaN."""
    if isinstance(key, Str):
        return _bytes_hash(key.at, key.size) if key.isascii() else _wide_hash(key)
    if isinstance(key, int):
        size = choose(key < 0, -key, +key)
        size = (size & _MODULUS) + shift_right(size, 61)
        return _with_sign(size - _MODULUS * (size >= _MODULUS), key < 0)
    if isinstance(key, float):
        return _float_hash(float_bits(key))
    if key is None:
        return c_call(int, "PyObject_Hash", address_of(None))
    if not isinstance(key, tuple):
        unsupported()
    hashed = _XX_5
    for part in key:
        hashed = _rotated(hashed + python_hash(part) * _XX_2, 31) * _XX_1
    hashed += len(key) ^ _XX_5 ^ 3527539
    return choose(hashed == -1, 1546275796, hashed)


def _with_sign(size: int, negative: bool) -> int:
    """No hash is -1."""
    return choose(negative, -size - (size == 1), size)


def _float_hash(bits: int) -> int:
    exponent, fraction = bits >> 52 & 0x7FF, bits & (1 << 52) - 1
    # Modulo 2**61 - 1, multiplying by 2**(exponent - 1075) is a rotation.
    whole, turn = fraction | (exponent != 0) << 52, (greatest(exponent, 1) + 23) % 61
    size = whole << turn & _MODULUS | whole >> 61 - turn
    return _with_sign(choose(exponent == 0x7FF, 314159, size), bits < 0)


def decimal_hash(negative: bool, high: int, low: int, exponent: int) -> int:
    """The number modulo 2**61 - 1, where a tenth is a whole number too."""
    size = (_modular_product(high, 10**18) + low) % _MODULUS
    factor, left = choose(exponent < 0, _TENTH, 10), choose(exponent < 0, -exponent, exponent)
    while left:
        size = _modular_product(size, choose(left & 1 != 0, factor, 1))
        factor, left = _modular_product(factor, factor), left >> 1
    return _with_sign(size, negative)


def _modular_product(one: int, other: int) -> int:
    low = one * other
    return (((mix(one, other) ^ low) << 3 | shift_right(low, 61)) + (low & _MODULUS)) % _MODULUS


def _rotated(bits: int, count: int) -> int:
    return bits << count | shift_right(bits, 64 - count)


def _sip_round(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    a, c = a + b, c + d
    b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
    a, c = _rotated(a, 32) + d, c + b
    return a, _rotated(b, 17) ^ c, _rotated(c, 32), _rotated(d, 21) ^ a


@at_compile_time
def _secret(half: int) -> int:
    return int((ctypes.c_int64 * 2).in_dll(ctypes.pythonapi, "_Py_HashSecret")[half])


@outline
def _bytes_hash(at: Ptr, size: int) -> int:
    """SipHash-1-3."""
    a, b = _secret(0) ^ 0x736F6D6570736575, _secret(1) ^ 0x646F72616E646F6D
    c, d = _secret(0) ^ 0x6C7967656E657261, _secret(1) ^ 0x7465646279746573
    left = size
    while left >= 0:
        word = load(at, 8)
        word = choose(left < 8, word & low_bits(8 * left) | size << 56, word)
        a, b, c, d = _sip_round(a, b, c, d ^ word)
        a, at, left = a ^ word, at + 8, left - 8
    a, b, c, d = _sip_round(*_sip_round(*_sip_round(a, b, c ^ 0xFF, d)))
    hashed = a ^ b ^ c ^ d
    return choose(size == 0, 0, hashed - (hashed == -1))


def _wide_hash(text: Str) -> int:
    units = reserve(4 * text.size + 8)
    return _bytes_hash(units, _write_units(units, text.at, text.end))


@outline
def _write_units(units: Ptr, start: Ptr, end: Ptr) -> int:
    """As CPython stores a string, every character as wide as the widest. Returns the size."""
    at, widest = start, 0
    while at < end:
        widest, at = greatest(widest, load(at)), at + 1
    at, size, width = start, 0, 1 + (widest > 0xC3) + 2 * (widest >= 0xF0)
    while at < end:
        store(units + size, code_point(at), 4)
        at, size = at + size_at(at), size + width
    return size


@at_compile_time
def _is_the_usual_cpython() -> bool:
    """Whether strings, tuples and sets work as they do here."""
    usual = (sys.hash_info.algorithm, sys.hash_info.cutoff) == ("siphash13", 0)
    usual = usual and hasattr(ctypes.pythonapi, "_Py_HashSecret")
    return usual and hash(tuple({n**5 for n in range(400)})) == 5927390049388270464


def in_set_order(members: List) -> List:
    """As a real set gives them back, if they were added one by one."""
    if not _is_the_usual_cpython():
        unsupported()
    if members.element is None or members.length < 2:
        return members
    count, width = members.length, width_of(members.element)
    items, hashes = allocate(count * width), allocate(8 * count)
    for at in up_to(count):
        hashes[at] = python_hash(members.item(at))
    order = _arrange(hashes, count, reserve(128 * (count + 1)))
    for at in up_to(count):
        move(items + at * width, members.items + order[at] * width, width)
    return List(items, count, 0, members.element)


@outline
def _arrange(hashes: Ptr, count: int, order: Ptr) -> Ptr:
    """The members' numbers in the order of their slots, replaying each growth of the table."""
    slots, mask = order + 8 * (count + 1), 7
    for number in up_to(count):
        order[number] = number
    while True:
        for slot in up_to(mask + 1):
            slots[slot] = 0
        full = (3 * mask + 4) // 5
        for at in up_to(least(full, count)):
            slots[_free_slot(slots, mask, hashes[order[at]])] = order[at] + 1
        after, placed = order[least(full, count)], 0
        for slot in up_to(mask + 1):
            order[placed] = slots[slot] - 1
            placed += slots[slot] != 0
        order[placed] = after
        if count < full:
            return order
        while mask < full * choose(full > 50_000, 2, 4):
            mask = 2 * mask + 1


def _free_slot(slots: Ptr, mask: int, perturb: int) -> int:
    first = slot = perturb & mask
    while rare(slots[slot] != 0):
        if slot < first + _LINEAR_PROBES and first + _LINEAR_PROBES <= mask:
            slot += 1
        else:
            perturb = shift_right(perturb, 5)
            first = slot = (5 * first + 1 + perturb) & mask
    return slot
