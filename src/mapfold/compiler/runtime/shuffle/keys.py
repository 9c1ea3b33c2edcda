"""Keys as bytes that sort as the keys do.

Where every key is a string, it is its own UTF-8. Otherwise each part begins with a tag. No two
kinds of number may share a place in the key, since 1 and 1.0 would have to be the same bytes.
"""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Ptr,
    bail,
    below,
    bits_float,
    choose,
    float_bits,
    leading_zeros,
    load,
    shift_right,
    store,
    swap_bytes,
)
from mapfold.compiler.runtime.core.memory import copy, find_byte, greatest
from mapfold.compiler.runtime.shuffle.marshalling import for_compound, read_parts
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: An int's tag is ZERO plus its number of bytes, or for a negative one, minus that.
END, NONE, ZERO, FLOAT, FALSE, TRUE, STR = 0, 1, 16, 32, 33, 34, 35
DATE, DATETIME, TUPLE = 36, 37, 38
SIGN = -(1 << 63)


def ordered_bits(number: float) -> int:
    """Bits whose unsigned order is that of the floats."""
    bits = float_bits(number)
    return bits ^ (bits >> 63 | SIGN)


def write_key(to: Ptr, key: Any) -> Ptr:
    """Returns the end, and may overwrite a little past it."""
    if key is None or isinstance(key, bool):
        store(to, NONE if key is None else FALSE + key)
        return to + 1
    if isinstance(key, int):
        size = greatest((71 - leading_zeros(key ^ key >> 63)) >> 3, 1)
        store(to, ZERO + choose(key < 0, -size, size))
        store(to + 1, swap_bytes(key << (64 - 8 * size)), 8)
        return to + 1 + size
    if isinstance(key, float):
        if key != key or float_bits(key) == SIGN:
            bail()  # NaN and -0.0 equal keys with other bits.
        store(to, FLOAT)
        store(to + 1, swap_bytes(ordered_bits(key)), 8)
        return to + 9
    if isinstance(key, Str):
        if find_byte(key.at, key.end, END) < key.end:
            bail()
        store(to, STR)
        to = copy(to + 1, key.at, key.size)
    elif not isinstance(key, tuple):
        end: Ptr = for_compound(type(key), "write_key")(to, key)
        return end
    else:
        store(to, TUPLE)
        to += 1
        for part in key:
            to = write_key(to, part)
    store(to, END)
    return to + 1


def read_key(at: Ptr, form: Any) -> Any:
    """The key and its end, or None if it does not have this form."""
    tag = load(at)
    if form is int:
        if not below(tag - ZERO + 8, 17):
            return None
        size = choose(tag < ZERO, ZERO - tag, tag - ZERO)
        sign = choose(tag < ZERO, -1, 0)
        number = shift_right(swap_bytes(load(at + 1, 8)) ^ sign, 64 - 8 * size) ^ sign
        return number, at + 1 + size
    if form is float:
        bits = swap_bytes(load(at + 1, 8))
        return (bits_float(bits ^ (~bits >> 63 | SIGN)), at + 9) if tag == FLOAT else None
    if form is bool:
        return (tag == TRUE, at + 1) if tag == TRUE or tag == FALSE else None
    if form is str:
        if tag != STR:
            return None
        end = find_byte(at + 1, at + (1 << 32), END)
        return Str(at + 1, end - at - 1, False), end + 1
    if for_compound(form, "read_key") is not None:
        return for_compound(form, "read_key")(at, form)
    if not isinstance(form, tuple):
        return (None, at + 1) if tag == NONE else None
    found = read_parts(at + 1, form, read_key) if tag == TUPLE else None
    return (found[0], found[1] + 1) if found is not None and load(found[1]) == END else None
