"""Python objects in a kernel, and calling CPython on them. All of this is compiled.

The journal owns every argument and result until the record ends, so a kernel holds only borrowed
references, and may bail out anywhere without leaking one.
"""

import marshal
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.codecs import unwrap, wrap
from mapfold.compiler.codecs.base import read_one_of
from mapfold.compiler.foreign.journal import END, Failure, Spoiled
from mapfold.compiler.library.sequences import unpack
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    address_of,
    at_compile_time,
    bail,
    c_call,
    codec_of,
    get,
    outline,
    rare,
)
from mapfold.compiler.runtime.core.memory import allocate, copy_exactly

INTS_WRAP = True
#: An object's header ends with its type.
_TYPE = object.__basicsize__ - 8
#: A record that makes more calls bails out, so that the journal stays small.
_LONGEST_JOURNAL = 3 * 200_000


class Object(Native):
    """Anything but None."""

    boxed: Ptr


class Bytes(Native):
    """On its way to a call."""

    at: Ptr
    size: int


def _is_a(boxed: Ptr, kind: type) -> bool:
    found: Ptr = get(boxed + _TYPE, Ptr)
    return found == address_of(kind)


def _box(value: Any) -> Ptr:
    """A new reference. It never bails out."""
    if isinstance(value, Object):
        c_call(None, "Py_IncRef", value.boxed)
        return value.boxed
    if isinstance(value, Bytes):
        return c_call(Ptr, "PyBytes_FromStringAndSize", value.at, value.size)
    if not isinstance(value, tuple | list):
        return cpython.box(value)
    is_tuple = isinstance(value, tuple)
    boxed = c_call(Ptr, "PyTuple_New" if is_tuple else "PyList_New", len(value))
    for at, part in enumerate(value):
        c_call(int, "PyTuple_SetItem" if is_tuple else "PyList_SetItem", boxed, at, _box(part))
    return boxed


@outline
def _call(journal: Ptr, function: Ptr, arguments: Ptr) -> Ptr:
    """Takes over `arguments`. Null if the call was not made, or was one of ours that failed."""
    result = c_call(Ptr, "PyErr_Occurred")
    if c_call(int, "PyList_Size", journal) < _LONGEST_JOURNAL and not result:
        result = c_call(Ptr, "PyObject_CallObject", function, arguments)
    if rare(not result):
        cpython.take_error()
    else:
        for each in (function, arguments, result):
            c_call(int, "PyList_Append", journal, each)
        c_call(None, "Py_DecRef", result)
    c_call(None, "Py_DecRef", arguments)
    return result


def _result(journal: Any, function: Any, arguments: Any) -> Ptr:
    result = _call(address_of(journal), address_of(function), _box(arguments))
    if rare(not result):
        bail()
    return result


def call(journal: Any, function: Any, kinds: Any, exceptions: Any, arguments: Any) -> Any:
    """Bails out unless the result is of one of `kinds`, or one of `exceptions` is raised."""
    return _outcome(_result(journal, function, arguments), kinds, exceptions)


def _outcome(result: Ptr, kinds: Any, exceptions: Any) -> Any:
    for kind in kinds:
        if _fits(result, kind):
            return _adopted(result, kind)
    for exception in exceptions:
        if _is_a(result, Failure) and _part(result, 0) == address_of(exception):
            raise exception
    return bail()


def _part(boxed: Ptr, at: int) -> Ptr:
    return c_call(Ptr, "PyTuple_GetItem", boxed, at)


@at_compile_time
def _numbered(kinds: Any) -> Any:
    return tuple(enumerate(kinds))


def _fits(boxed: Ptr, kind: Any) -> bool:
    if kind is object:
        return not (_is_a(boxed, Failure) | _is_a(boxed, Spoiled) | (boxed == address_of(None)))
    if not isinstance(kind, tuple):
        return _is_a(boxed, kind)
    if not _is_a(boxed, tuple) or c_call(int, "PyTuple_Size", boxed) != len(kind):
        return False
    for at, part in _numbered(kind):  # noqa: SIM110 (each turn is compiled for its own kind)
        if not _fits(_part(boxed, at), part):
            return False
    return True


def _adopted(boxed: Ptr, kind: Any) -> Any:
    if kind is object:
        return Object(boxed)
    if kind is type(None):
        return None
    if not isinstance(kind, tuple):
        return cpython.contents(boxed, kind)
    parts: Any = ()
    for at, part in _numbered(kind):
        parts += (_adopted(_part(boxed, at), part),)
    return parts


def each(journal: Any, start: Any, step: Any, kinds: Any, exceptions: Any, items: Any) -> Any:
    iterator = call(journal, start, (object,), exceptions, (items,))
    return _items(journal, step, kinds, exceptions, iterator)


def _items(journal: Any, step: Any, kinds: Any, exceptions: Any, iterator: Any) -> Iterator[Any]:
    while True:
        item = _result(journal, step, (iterator,))
        if item == address_of(END):
            return
        yield _outcome(item, kinds, exceptions)


def unpacked(iterator: Any, targets: Any, star: int | None) -> Any:
    """It takes no more items than CPython would, and each may have a type of its own."""
    if star is not None:
        return unpack(iterator, targets, star)
    parts: Any = ()
    for item in iterator:
        if len(parts) == len(targets):
            raise ValueError
        parts += (item,)
    if len(parts) < len(targets):
        raise ValueError
    return parts


def is_same(one: Object, other: Object, wanted: bool) -> bool:
    return (one.boxed == other.boxed) == wanted


def as_bytes(encoded: Any) -> Bytes:
    return Bytes(encoded.text.at, encoded.text.size)


def unwrapped(data: bytes) -> Any:
    return unwrap(marshal.loads(data))


def _dumps(item: Any) -> bytes:
    return marshal.dumps(wrap(item), 2)


def copied(journal: Any, loads: Any, value: Any) -> Object:
    """Any value that has a codec."""
    codec = codec_of(value)
    at = allocate(codec.room(value))
    return Object(_result(journal, loads, (Bytes(at, codec.write(at, value) - at),)))


def _zipped(keys: tuple[Any, ...], values: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(keys, values))


def as_dict(journal: Any, keys: Object, values: Any) -> Object:
    return Object(_result(journal, _zipped, (keys, values)))


def copy_of_constant(journal: Any, data: Any) -> Object:
    return Object(_result(journal, marshal.loads, (Object(address_of(data)),)))


def yielded(journal: Any, item: Object, codecs: Any) -> Any:
    """`item` as a native value, by the first of `codecs` that reads it."""
    data = _result(journal, _dumps, (item,))
    size = c_call(int, "PyBytes_Size", data)
    at = allocate(size)
    copy_exactly(at, c_call(Ptr, "PyBytes_AsString", data), size)
    value = read_one_of(at, codecs)[0]
    codec_of(value).validate(value)
    return value
