"""Values as JSON, for text output and `json.dumps`."""

from typing import Any

from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    at_compile_time,
    data,
    lanes,
    load,
    loaded,
    mask_between,
    mask_equal,
    move,
    outline,
    rare,
    store,
    trailing_zeros,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import index, least, reserve_side, up_to
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM, write_float, write_int
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import code_point, size_at

INTS_WRAP = True
_QUOTE, _BACKSLASH = b'"\\'
_LETTERS = dict(zip(b'"\\\b\f\n\r\t', b'"\\bfnrt'))
_SHORT_ESCAPES = bytes(_LETTERS.get(byte, 0) for byte in range(256))
#: As from one byte to its escape.
WORST_GROWTH = 6


class Scanned(Native):
    """An object or array that was read from JSON, and has nodes (`readers/json_scanning.py`)."""

    def after_members(self) -> Ptr:
        raise NotImplementedError

    def text_size(self) -> int:
        after = self.after_members()
        return after[1] - after[0]


@at_compile_time
def _word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def write_word(to: Ptr, text: str) -> Ptr:
    store(to, _word(text), 8)
    return to + len(text)


def json_room(value: Any) -> int:
    """Enough bytes if nothing needs an escape."""
    if isinstance(value, Scanned):
        return NUMERAL_ROOM + value.text_size()
    room = NUMERAL_ROOM + (value.size if isinstance(value, Str) else 0)
    if isinstance(value, tuple | list | dict):
        for part in value.items() if isinstance(value, dict) else value:
            room += json_room(part)
    return room


def write_json(to: Ptr, value: Any, dumps: str | None = None) -> Ptr:
    """As `sinks.text.to_json`. Returns the end. The room for it ends at `local.side`.

    With `dumps`, there is already room for escapes: "table" is as `to_json` too, and "ascii" and
    "unicode" are as `json.dumps`.
    """
    if value is None:
        return write_word(to, "null")
    if isinstance(value, bool):
        return write_word(to, "true") if value else write_word(to, "false")
    if type(value) is int:
        return write_int(to, index(value))
    if type(value) is float:
        return _write_number(to, value)
    if isinstance(value, Str):
        if dumps is None:
            local.side = reserve_side(5 * value.size) + 5 * value.size
        return _write_string(to, value.at, value.end, dumps == "ascii")
    if isinstance(value, Scanned):
        if dumps is None:
            size = WORST_GROWTH * value.text_size()
            local.side = reserve_side(size) + size
        write = loaded("mapfold.compiler.runtime.readers.json_documents:write_nodes")
        return write(to, value, dumps or "table")  # type: ignore[no-any-return]
    if not isinstance(value, dict | list | tuple):
        if dumps is not None and dumps != "table":
            unsupported()
        return write_json(to, sorted(value) if isinstance(value, set) else str(value), dumps)
    is_dict = isinstance(value, dict)
    start = to = write_word(to, "{" if is_dict else "[")
    for item in value.items() if isinstance(value, dict) else value:
        if is_dict:
            if not (type(item[0]) is str or type(item[0]) is int):
                unsupported()
            to = write_word(write_json(to, str(item[0]), dumps), ": ")
        to = write_word(write_json(to, item[1] if is_dict else item, dumps), ", ")
    return write_word(to - 2 * (to > start), "}" if is_dict else "]")


@outline
def _write_number(to: Ptr, number: float) -> Ptr:
    if not rare(number - number != 0.0):
        return write_float(to, number)
    if number != number:
        return write_word(to, "NaN")
    return write_word(write_word(to, "-") - (number > 0.0), "Infinity")


def _escapes(at: Ptr, ascii: bool) -> int:
    found = mask_between(at, 0, 31) | mask_equal(at, _QUOTE) | mask_equal(at, _BACKSLASH)
    return found | (mask_between(at, 0x7F, 0xFF) if ascii else 0)


@outline
def _write_string(to: Ptr, at: Ptr, end: Ptr, ascii: bool) -> Ptr:
    to = write_word(to, '"')
    while at < end:
        found = _escapes(at, ascii)
        plain = least(least(trailing_zeros(found), lanes()), end - at)
        move(to, at, lanes())
        to, at = to + plain, at + plain
        if plain == lanes() or at == end:
            continue
        byte, size = load(at), 1
        letter = load(data(_SHORT_ESCAPES) + byte)
        if letter:
            store(to, _BACKSLASH | letter << 8, 2)
            to += 2
        else:
            point, size = code_point(at), size_at(at)
            if point > 0xFFFF:
                to, point = _write_unit(to, 0xD7C0 + (point >> 10)), 0xDC00 | point & 0x3FF
            to = _write_unit(to, point)
        at += size
    return write_word(to, '"')


def _write_unit(to: Ptr, unit: int) -> Ptr:
    to = write_word(to, "\\u")
    for place in up_to(4):
        store(to + place, load(data(b"0123456789abcdef") + (unit >> 12 - 4 * place & 15)))
    return to + 4
