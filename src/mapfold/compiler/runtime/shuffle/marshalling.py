"""Values in version 2 of CPython's `marshal` format, which Python reads and writes at C speed.

A type that the format lacks is *wrapped* as `(..., payload)`: see `tasks/native/decoding.py`.
"""

from typing import Any

from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    at_compile_time,
    bail,
    below,
    get,
    load,
    outline,
    put,
    store,
)
from mapfold.compiler.runtime.core.memory import copy
from mapfold.compiler.runtime.text.strings import Str
from mapfold.system import plugins

INTS_WRAP = True
#: A list's type byte and length.
LIST_HEADER = 5
NONE, TRUE, FALSE, INT, INT64, LONG, FLOAT, STR, BYTES, TUPLE, LIST = b"NTFiIlgus(["
DICT, DICT_END, ELLIPSIS = b"{0."
#: The size of what comes before a payload.
WRAPPER = 6


@at_compile_time
def for_compound(form: Any, name: str) -> Any:
    """That function for a form or a type, from a module that few jobs need. None if simple."""
    if isinstance(form, tuple) or form in (str, int, float, bool, type(None)):
        return None
    kind = getattr(form, "kind", form)
    module = "library.stored_sets" if kind is set else "runtime.shuffle.compounds"
    module = "library.stored_dates" if kind.__module__ == "datetime" else module
    return plugins.load(f"mapfold.compiler.{module}:{name}")


def is_wrapper(at: Ptr) -> bool:
    return load(at, 8) << 16 == (TUPLE | 2 << 8 | ELLIPSIS << 40) << 16


def read_wrapped(at: Ptr, form: Any) -> Any:
    """As `read_value`, for a payload of this form."""
    return read_value(at + WRAPPER, form) if is_wrapper(at) else None


def write_header(to: Ptr, kind: int, number: int) -> Ptr:
    store(to, kind | number << 8, 8)
    return to + 5


def write_value(to: Ptr, value: Any) -> Ptr:
    """Returns the end, and may overwrite a little past it."""
    if value is None or isinstance(value, bool):
        store(to, NONE if value is None else FALSE + (TRUE - FALSE) * value)
        return to + 1
    if isinstance(value, int):
        small = below(value + (1 << 31), 1 << 32)
        store(to, INT64 + (INT - INT64) * small)
        store(to + 1, value, 8)
        return to + (9 - 4 * small)
    if isinstance(value, float):
        store(to, FLOAT)
        put(to + 1, float, value)
        return to + 9
    if isinstance(value, Str):
        return copy(write_header(to, STR, value.size), value.at, value.size)
    if not (type(value) is tuple or type(value) is list or type(value) is dict):
        store(write_header(to, TUPLE, 2), ELLIPSIS)
        return write_value(to + WRAPPER, for_compound(type(value), "payload")(value))
    if isinstance(value, dict):
        store(to, DICT)
        to += 1
        for name, part in value.items():
            to = write_value(write_value(to, name), part)
        store(to, DICT_END)
        return to + 1
    to = write_header(to, TUPLE if isinstance(value, tuple) else LIST, len(value))
    for part in value:
        to = write_value(to, part)
    return to


def read_one_of(at: Ptr, forms: Any, read: Any) -> Any:
    """The value at `at` and its end, by `read_value` or the like. Bails if it has another form."""
    for form in forms:
        found = read(at, form)
        if found is not None:
            return found
    bail()


def read_value(at: Ptr, form: Any) -> Any:
    """The value and its end, or None if it does not have this form."""
    kind = load(at)
    if form is int:
        if kind == INT:
            return load(at + 1, 4) << 32 >> 32, at + 5
        if kind == INT64:
            return load(at + 1, 8), at + 9
        number, end = _read_long(at)
        return (number, end) if end != at else None
    if form is str:
        size = load(at + 1, 4)
        return (Str(at + 5, size, False), at + 5 + size) if kind == STR else None
    if form is float:
        return (get(at + 1, float), at + 9) if kind == FLOAT else None
    if form is bool:
        return (kind == TRUE, at + 1) if kind == TRUE or kind == FALSE else None
    if for_compound(form, "read_marshalled") is not None:
        return for_compound(form, "read_marshalled")(at, form)
    if not isinstance(form, tuple):
        return (None, at + 1) if kind == NONE else None
    if kind != TUPLE or load(at + 1, 4) != len(form):
        return None
    return read_parts(at + 5, form, read_value)


def read_parts(at: Ptr, forms: Any, read: Any) -> Any:
    parts: Any = ()
    for form in forms:
        found = read(at, form)
        if found is None:
            return None
        parts += (found[0],)
        at = found[1]
    return parts, at


@outline
def _read_long(at: Ptr) -> tuple[int, Ptr]:
    """CPython writes larger ints in 15-bit digits. The end is `at` unless this is one that fits."""
    length = load(at + 1, 4) << 32 >> 32
    digits = left = with_sign(length, length < 0)
    if load(at) != LONG or digits > 5 or (digits == 5 and load(at + 13, 2) >= 8):
        return 0, at
    number = 0
    while left:
        left -= 1
        number = number << 15 | load(at + 5 + 2 * left, 2)
    return with_sign(number, length < 0), at + 5 + 2 * digits
