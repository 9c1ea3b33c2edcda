"""Asking CPython from inside a kernel, which holds the GIL.

It costs about 100 ns, a tenth of a bail-out, and is exact by construction. It serves Unicode
properties, formatting and whatever else is too rare to deserve code of our own.
"""

from collections.abc import Callable
from typing import Any

from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    at_compile_time,
    bail,
    c_call,
    get,
    is_constant,
    load,
    outline,
    scratch_words,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import allocate, copy_exactly
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: Where the macros of CPython's C API find an object's type, and what follows its header.
_BODY = object.__basicsize__
_TYPE, _TUPLE_ITEMS = _BODY - 8, tuple.__basicsize__


def call(function: Callable[..., Any], kind: type, *arguments: object) -> Any:
    """`function(*arguments)`, which must have no effects. Bails unless the result is a `kind`."""
    return unbox(call_boxed(function, arguments), kind)


def strings(function: Callable[..., Any], places: tuple[int, ...], *arguments: object) -> Any:
    """As `call`, for a function that always gives a tuple with these places."""
    result = call_boxed(function, arguments)
    parts: Any = ()
    for at in places:
        parts += (unbox(c_call(Ptr, "PyTuple_GetItem", result, at), str),)
    return parts


def call_boxed(function: Callable[..., Any], arguments: object) -> Ptr:
    """The result is a borrowed reference, good until the next call."""
    result = _call(address_of(function), checked_box(arguments))
    if not result:
        if take_error() == address_of(ValueError):
            raise ValueError
        bail()
    return result


@outline
def _call(function: Ptr, arguments: Ptr) -> Ptr:
    c_call(None, "Py_DecRef", shared.result)
    shared.result = c_call(Ptr, "PyObject_CallObject", function, arguments)
    c_call(None, "Py_DecRef", arguments)
    return shared.result


@outline
def take_error() -> Ptr:
    kind = c_call(Ptr, "PyErr_Occurred")
    c_call(None, "PyErr_Clear")
    if kind == address_of(KeyboardInterrupt):  # Python code that we call may be interrupted.
        c_call(None, "PyErr_SetInterrupt")
    return kind


@at_compile_time
def _is_data(value: Any) -> bool:
    """Whether CPython can work on it without running any of the user's code."""
    if type(value) in (tuple, list, dict):
        return all(map(_is_data, value.items() if type(value) is dict else value))
    return type(value) in (str, int, float, bool, type(None))


def _check(value: Any) -> None:
    """Refuse, before any object is made, what `box` cannot make."""
    if isinstance(value, List):
        if value.element is not None:
            _check(value.item(0))
    elif is_constant(value):
        if not _is_data(value):
            unsupported()
    elif type(value) is tuple or type(value) is list:
        for part in value:
            _check(part)
    elif type(value) is dict:
        for item in value.items():
            _check(item)
    elif not isinstance(value, str | int | float):
        unsupported()


def checked_box(value: Any) -> Ptr:
    _check(value)
    return box(value)


def box(value: Any) -> Ptr:
    """A new reference."""
    if is_constant(value):
        c_call(None, "Py_IncRef", address_of(value))
        return address_of(value)
    if isinstance(value, Str):
        return c_call(Ptr, "PyUnicode_FromStringAndSize", value.at, value.size)
    if isinstance(value, bool):
        return c_call(Ptr, "PyBool_FromLong", value)
    if isinstance(value, int):
        return c_call(Ptr, "PyLong_FromLongLong", value)
    if isinstance(value, float):
        return c_call(Ptr, "PyFloat_FromDouble", value)
    if isinstance(value, dict):
        return _boxed_dict(value)
    is_tuple = isinstance(value, tuple)
    boxed = c_call(Ptr, "PyTuple_New" if is_tuple else "PyList_New", len(value))
    at = 0
    for part in value:
        c_call(int, "PyTuple_SetItem" if is_tuple else "PyList_SetItem", boxed, at, box(part))
        at += 1
    return boxed


def _boxed_dict(value: Any) -> Ptr:
    boxed = c_call(Ptr, "PyDict_New")
    for key, item in value.items():
        both = box(key), box(item)
        c_call(int, "PyDict_SetItem", boxed, *both)
        for each in both:
            c_call(None, "Py_DecRef", each)
    return boxed


def type_address(boxed: Ptr) -> Any:
    return get(boxed + _TYPE, Ptr)


def length_of(sequence: Ptr) -> int:
    """Of a list or a tuple."""
    return load(sequence + _BODY, 8)


def items_of(sequence: Ptr, kind: type) -> Any:
    """The references that a list or a tuple holds."""
    return get(sequence + (_BODY + 8), Ptr) if kind is list else sequence + _TUPLE_ITEMS


def item_of(sequence: Ptr, kind: type, at: int) -> Any:
    return get(items_of(sequence, kind) + 8 * at, Ptr)


def unbox(boxed: Ptr, kind: type) -> Any:
    if type_address(boxed) != address_of(kind):
        bail()
    return contents(boxed, kind)


def contents(boxed: Ptr, kind: type) -> Any:
    """Of an object that is known to be a `kind`."""
    if kind is bool:
        return boxed == address_of(True)
    if kind is float:
        return get(boxed + _BODY, float)
    extra = scratch_words(1)
    if kind is int:
        number = c_call(int, "PyLong_AsLongLongAndOverflow", boxed, extra)
        if load(extra, 4):
            bail()
        return number
    text = c_call(Ptr, "PyUnicode_AsUTF8AndSize", boxed, extra)
    if not text:
        take_error()
        bail()
    # CPython's bytes have no padding, which vectors would read.
    at = allocate(extra[0])
    copy_exactly(at, text, extra[0])
    return Str(at, extra[0], False)
