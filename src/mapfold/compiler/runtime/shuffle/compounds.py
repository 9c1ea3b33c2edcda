"""Lists, dicts and tuples of any length, as keys and values: see `values.Compound`."""

import collections
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.dicts import Counter, Dict, Display
from mapfold.compiler.runtime.core.hashing import no_keys
from mapfold.compiler.runtime.core.lists import List, Tuple
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    at_compile_time,
    bail,
    data,
    item_shape,
    lanes,
    load,
    mask_between,
    mask_equal,
    outline,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import copy, in_lanes, index, up_to
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.shuffle import keys
from mapfold.compiler.runtime.shuffle.marshalling import (
    DICT,
    DICT_END,
    LIST,
    TUPLE,
    WRAPPER,
    is_wrapper,
    read_parts,
    read_value,
)
from mapfold.compiler.runtime.text.numerals import write_float, write_int
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import code_point, size_at

INTS_WRAP = True
_QUOTE, _BACKSLASH = b'"\\'
_LETTERS = dict(zip(b'"\\\b\f\n\r\t', b'"\\bfnrt'))
_SHORT_ESCAPES = bytes(_LETTERS.get(byte, 0) for byte in range(256))


def _no_items(at: Ptr, form: Any, read: Any) -> List:
    return List(local.arena, 0, 0, item_shape(_one_item(at, form, read)))


def _one_item(at: Ptr, form: Any, read: Any) -> Iterator[Any]:
    """For its shape. The loop keeps it from running, and forking, as soon as it is made."""
    for _ in up_to(1):
        found = read(at, form)
        if found is not None:
            yield found[0]


def read_marshalled(at: Ptr, form: Any) -> Any:
    """As `marshalling.read_value`."""
    if form.kind is collections.Counter:
        found = _read_dict(at + WRAPPER, form) if is_wrapper(at) else None
        return found and (Counter(found[0].index, found[0].held, Counter, int), found[1])
    if form.kind is dict:
        read = _read_dict if form.repeated else _read_display
        return read(at, form)
    if load(at) != (LIST if form.kind is list else TUPLE):
        return None
    count, at = load(at + 1, 4), at + 5
    if not form.repeated:
        found = read_parts(at, form.parts, read_value) if count == len(form.parts) else None
        return None if found is None else (list(found[0]), found[1])
    items = _no_items(at, form.parts[0], read_value)
    for _ in up_to(count):
        found = read_value(at, form.parts[0])
        if found is None:
            return None
        items, at = items.appended(found[0]), found[1]
    return items if form.kind is list else Tuple(items), at


def payload(counter: Counter) -> Dict:
    return Dict(counter.index, counter.held, Dict, None)


def _read_dict(at: Ptr, form: Any) -> Any:
    if load(at) != DICT:
        return None
    at += 1
    names = no_keys(item_shape(_one_item(at, form.parts[1], read_value)))
    made = Dict(names, _no_items(at, form.parts[0], read_value), Dict, None)
    while load(at) != DICT_END:
        key = read_value(at, form.parts[1])
        found = None if key is None else read_value(key[1], form.parts[0])
        if found is None:
            return None
        made, at = made.with_item(key[0], found[0]), found[1]
    return made, at + 1


def _read_display(at: Ptr, form: Any) -> Any:
    if load(at) != DICT:
        return None
    at += 1
    parts: Any = ()
    for name, part in zip(form.names, form.parts):
        key = read_value(at, str)
        found = read_value(key[1], part) if key is not None and key[0] == name else None
        if found is None:
            return None
        parts, at = (*parts, found[0]), found[1]
    return (Display(form.names, parts), at + 1) if load(at) == DICT_END else None


def read_key(at: Ptr, form: Any) -> Any:
    """As `keys.read_key`."""
    if load(at) != keys.TUPLE:
        return None
    at += 1
    items = _no_items(at, form.parts[0], keys.read_key)
    while load(at) != keys.END:
        found = keys.read_key(at, form.parts[0])
        if found is None:
            return None
        items, at = items.appended(found[0]), found[1]
    return Tuple(items), at + 1


@at_compile_time
def _word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _write(to: Ptr, text: str) -> Ptr:
    store(to, _word(text), 8)
    return to + len(text)


def write_json(to: Ptr, value: Any, dumps: str | None = None) -> Ptr:
    """As `sinks.text.to_json`, with no room for escapes. Returns the end.

    Or as `json.dumps`, whose output is "ascii" or "unicode".
    """
    if value is None:
        return _write(to, "null")
    if isinstance(value, bool):
        return _write(to, "true") if value else _write(to, "false")
    if type(value) is int:
        return write_int(to, index(value))
    if type(value) is float:
        if value - value != 0.0:
            bail()
        return write_float(to, value)
    if isinstance(value, Str):
        if not _has_escapes(value.at, value.end, dumps == "ascii"):
            return _write(copy(_write(to, '"'), value.at, value.size), '"')
        if dumps is None:
            bail()
        return _write(_escape(_write(to, '"'), value.at, value.end, dumps == "ascii"), '"')
    if not isinstance(value, dict | list | tuple):
        if dumps is not None:
            unsupported()
        return write_json(to, sorted(value) if isinstance(value, set) else str(value))
    is_dict = isinstance(value, dict)
    start = to = _write(to, "{" if is_dict else "[")
    for item in value.items() if isinstance(value, dict) else value:
        if is_dict:
            if not (type(item[0]) is str or type(item[0]) is int):
                unsupported()
            to = _write(write_json(to, str(item[0]), dumps), ": ")
        to = _write(write_json(to, item[1] if is_dict else item, dumps), ", ")
    return _write(to - 2 * (to > start), "}" if is_dict else "]")


def _has_escapes(at: Ptr, end: Ptr, ascii: bool) -> bool:
    while at < end:
        found = mask_between(at, 0, 31) | mask_equal(at, _QUOTE) | mask_equal(at, _BACKSLASH)
        if (found | (mask_between(at, 0x7F, 0xFF) if ascii else 0)) & in_lanes(end - at):
            return True
        at += lanes()
    return False


@outline
def _escape(to: Ptr, at: Ptr, end: Ptr, ascii: bool) -> Ptr:
    while at < end:
        byte, size = load(at), 1
        letter = load(data(_SHORT_ESCAPES) + byte)
        if letter:
            store(to, _BACKSLASH | letter << 8, 2)
            to += 2
        elif byte < 32 or (ascii and byte >= 0x7F):
            point, size = code_point(at), size_at(at)
            if point > 0xFFFF:
                to, point = _write_unit(to, 0xD7C0 + (point >> 10)), 0xDC00 | point & 0x3FF
            to = _write_unit(to, point)
        else:
            store(to, byte)
            to += 1
        at += size
    return to


def _write_unit(to: Ptr, unit: int) -> Ptr:
    to = _write(to, "\\u")
    for place in up_to(4):
        store(to + place, load(data(b"0123456789abcdef") + (unit >> 12 - 4 * place & 15)))
    return to + 4
