"""Tuples and lists: of a fixed length with a codec for each item, or of any length with one."""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.codecs import key_decoder
from mapfold.compiler.codecs.base import (
    END,
    HEADER,
    LIST,
    TUPLE,
    UNORDERED,
    Codec,
    codec_for,
    codec_for_object,
    hash_one_of,
    parts_with_literals,
    write_header,
)
from mapfold.compiler.codecs.widening import widened
from mapfold.compiler.runtime.core.lists import List, Tuple
from mapfold.compiler.runtime.core.machine import Ptr, codec_of, item_shape, load, store
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Struct, Value, parts_of, type_of

INTS_WRAP = True
_LONGEST_FIXED = 16


class Lists(Codec):
    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        kind = type_of(value)
        if (parts := parts_of(value)) is not None:
            return cls(kind, tuple(map(codec_for, parts)))
        if not (isinstance(value, Struct) and value.kind in (List, Tuple)):
            return None
        element = element_of(value.parts[0] if value.kind is Tuple else value)
        return cls(kind) if element is None else cls(kind, (codec_for(element),), True)

    @classmethod
    def of_object(cls, item: Any) -> Codec | None:
        kind = type(item)
        if kind is list and len(types := set(map(type, item))) == 1 and types <= {str, int, float}:
            item = item[:1]
        parts: Any = tuple(map(codec_for_object, item))
        if not all(parts):
            return None
        if kind is list and len(set(parts)) > 1:
            parts = tuple(widened(parts))
        if (kind is list or len(parts) > _LONGEST_FIXED) and len(set(parts)) == 1:
            return cls(kind, parts[:1], True)
        return cls(kind, parts) if len(parts) <= _LONGEST_FIXED else None

    def with_literals(self, value: Value) -> Codec:
        return parts_with_literals(self, parts_of(value))

    def room(self, value: Any) -> int:
        room = NUMERAL_ROOM
        for item in value:
            room += codec_of(item).room(item)
        return room

    def write(self, to: Ptr, value: Any) -> Ptr:
        to = write_header(to, LIST if self.kind is list else TUPLE, len(value))
        for item in value:
            to = codec_of(item).write(to, item)
        return to

    def read(self, at: Ptr) -> Any:
        if load(at) != (LIST if self.kind is list else TUPLE):
            return None
        count, at = load(at + 1, 4), at + HEADER
        if not self.repeated:
            found = _read_each(at, self.parts, "read") if count == len(self.parts) else None
            return found if found is None or self.kind is tuple else (list(found[0]), found[1])
        items = no_items(at, self.parts[0].read)
        for _ in up_to(count):
            found = self.parts[0].read(at)
            if found is None:
                return None
            items, at = items.appended(found[0]), found[1]
        return items if self.kind is list else Tuple(items), at

    def validate(self, value: Any) -> None:
        for item in value:
            codec_of(item).validate(item)


class Tuples(Lists):
    @property
    def is_key(self) -> bool:
        return True

    @property
    def rank_size(self) -> int:
        return UNORDERED if self.repeated else 2 + sum(part.rank_size for part in self.parts)

    def __str__(self) -> str:
        return "tuple" if self.repeated else f"({', '.join(map(str, self.parts))})"

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        store(to, self.tag)
        to += 1
        for item in key:
            to = codec_of(item).write_key(to, item)
        store(to, END)
        return to + 1

    def read_key(self, at: Ptr) -> Any:
        if load(at) != self.tag:
            return None
        at += 1
        if not self.repeated:
            found = _read_each(at, self.parts, "read_key")
            return (found[0], found[1] + 1) if found is not None and load(found[1]) == END else None
        items = no_items(at, self.parts[0].read_key)
        while load(at) != END:
            found = self.parts[0].read_key(at)
            if found is None:
                return None
            items, at = items.appended(found[0]), found[1]
        return Tuple(items), at + 1

    def hash_key(self, at: Ptr) -> Any:
        if load(at) != self.tag:
            return None
        hashed, at = 1, at + 1
        while load(at) != END:
            found = hash_one_of(at, self.parts)
            if found is None:
                return None
            hashed, at = 31 * hashed + found[0], found[1]
        return hashed, at + 1

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        items, at = [], at + 1
        while data[at] != END:
            item, at = key_decoder(data[at])(data, at)
            items.append(item)
        return tuple(items), at + 1


def element_of(items: Any) -> Value | None:
    """The shape of the items of a `List`. None if it never has any."""
    element: Value | None = items.parts[List.fields.index("element")].value
    return element


def no_items(at: Ptr, read: Any) -> List:
    """An empty list for what `read` gives."""
    return List(local.arena, 0, 0, item_shape(_one_item(at, read)))


def _one_item(at: Ptr, read: Any) -> Iterator[Any]:
    """Never run. Without the loop, lowering would start on its body as soon as it is called."""
    for _ in up_to(1):
        found = read(at)
        if found is not None:
            yield found[0]


def _read_each(at: Ptr, codecs: Any, method: str) -> Any:
    items: Any = ()
    for codec in codecs:
        found = getattr(codec, method)(at)
        if found is None:
            return None
        items += (found[0],)
        at = found[1]
    return items, at
