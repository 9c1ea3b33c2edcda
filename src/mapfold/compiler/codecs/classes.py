"""Instances, enum members and named tuples of the job's own classes.

A value's payload is a tuple of its `Layout`'s number and its attributes. A process learns of a
layout when it makes or unpickles its codec, which it must do before it can meet such bytes in a
run. Pairs for a later step bring their layouts with them.

A key is its class's number, in which order `model/keys.py` has classes, and then its attributes.
"""

import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

from mapfold.analysis import classes
from mapfold.compiler import kinds
from mapfold.compiler.codecs import LAYOUTS, Layout, key_decoder
from mapfold.compiler.codecs.base import (
    UNORDERED,
    Codec,
    codec_for,
    codec_for_object,
    read_wrapped,
    write_wrapped,
)
from mapfold.compiler.codecs.scalars import Int
from mapfold.compiler.codecs.sequences import Tuples
from mapfold.compiler.library.sequences import attributes_of, with_attributes
from mapfold.compiler.runtime.core.machine import Ptr, at_compile_time, data, load, store
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Struct, Value, opened, type_of
from mapfold.folds.shapes import ordered_fields
from mapfold.model import keys

INTS_WRAP = True
_INT = Int(int)
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__")
#: The layouts of keys, by the number of their class.
_KEYS: dict[int, Layout] = {}
#: By their bytes as keys, of which the first 256 of an enum have seven.
_MEMBERS: dict[bytes, Any] = {}
#: The numbers of each class's layouts, by their names.
_NUMBERS: dict[type, dict[tuple[str, ...], int]] = {}


def learn(layouts: Iterable[Layout]) -> None:
    """The first class to take a number keeps it."""
    for layout in layouts:
        number = _number_of(layout)
        if LAYOUTS.setdefault(number, layout) == layout:
            _NUMBERS.setdefault(layout.kind, {})[layout.names] = number


def _number_of(layout: Layout) -> int:
    return zlib.crc32(repr(layout.names).encode(), keys.class_number(layout.kind)) >> 1


class Objects(Codec):
    """`names` are an instance's. A member's one part is its place."""

    is_wrapped = True

    def __new__(cls, *fields: Any) -> "Objects":
        codec: Objects = super().__new__(cls, *fields)
        learn([codec.layout])
        if codec.is_key:
            _KEYS.setdefault(keys.class_number(codec.kind), codec.layout)
        return codec

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        kind, value = type_of(value), opened(kinds.opened_constant(value))
        if not isinstance(value, Struct):
            return None
        return cls._checked(kind, map(codec_for, value.parts), getattr(value.kind, "names", ()))

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        parts: Any = tuple(map(codec_for_object, payload[1:]))
        if not all(parts) or payload[0] not in LAYOUTS:
            return None
        kind, names = LAYOUTS[payload[0]]
        return cls._checked(kind, parts, () if classes.is_enum(kind) else names)

    @classmethod
    def _checked(cls, kind: type, parts: Iterable[Codec], names: tuple[str, ...]) -> Codec | None:
        if any(classes.is_written(kind, name) for name in _PICKLING):
            return None
        codec = cls(kind, tuple(parts), False, names)
        # Two classes may have one name, as when a notebook's cell runs again.
        as_key = _KEYS.get(keys.class_number(kind), codec.layout)
        return codec if LAYOUTS[codec.number] == codec.layout and as_key.kind is kind else None

    @property
    def layout(self) -> Layout:
        return _layout(self.kind, self.names)

    @property
    def number(self) -> int:
        return _number_of(self.layout)

    @property
    def is_key(self) -> bool:
        kind = self.kind
        if not classes.is_simple(kind):
            return not classes.is_written(kind, "__lt__")
        made = all(classes.is_generated(kind, n) for n in ("__eq__", "__hash__", "__setattr__"))
        return made and keys.fields_of(kind) == self.names == keys.fields_of(kind, every=True)

    @property
    def passes_for(self) -> type | None:
        return next((it for it in (tuple, str, int) if issubclass(self.kind, it)), None)

    @property
    def rank_size(self) -> int:
        ordered = self.passes_for is tuple or (self.is_key and ordered_fields(self.kind))
        return 5 + Tuples(tuple, self.parts).rank_size if ordered else UNORDERED

    @property
    def is_mutable(self) -> bool:
        return classes.is_simple(self.kind) and not classes.is_generated(self.kind, "__setattr__")

    def room(self, value: Any) -> int:
        return 2 * NUMERAL_ROOM + _tuple(self).room(attributes_of(value))

    def write(self, to: Ptr, value: Any) -> Ptr:
        return write_wrapped(to, self.tag, (_number(self), *attributes_of(value)))

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _payload(self))
        if found is None or found[0][0] != _number(self):
            return None
        return with_attributes(self.kind, self.names, found[0][1:]), found[1]

    def validate(self, value: Any) -> None:
        _tuple(self).validate(attributes_of(value))

    @staticmethod
    def to_payload(item: Any) -> Any:
        kind: Any = type(item)
        for names, number in _NUMBERS.get(kind, {}).items():
            if classes.is_enum(kind):
                return number, kinds.members(kind).index(item)
            if isinstance(item, tuple):
                return number, *item
            state: Any = object.__getstate__(item)
            own, slots = state if type(state) is tuple else (state, {})
            own = own or {}
            in_dict = [name for name in names if name not in slots]
            if list(own) == in_dict and len(own) + len(slots) == len(names):
                return number, *[getattr(item, name) for name in names]
        return None

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        store(to, _head(self), 8)
        if _is_enum(self):
            return _INT.write_key(to + 5, attributes_of(key)[0])
        return _tuple(self).write_key(to + 5, attributes_of(key))

    def read_key(self, at: Ptr) -> Any:
        if load(at, 8) << 24 != _head(self) << 24:
            return None
        found = (_INT if _is_enum(self) else _tuple(self)).read_key(at + 5)
        if found is None:
            return None
        parts = (found[0],) if _is_enum(self) else found[0]
        return with_attributes(self.kind, self.names, parts), found[1]

    def hash_key(self, at: Ptr) -> Any:
        if load(at, 8) << 24 != _head(self) << 24:
            return None
        if not _is_enum(self):
            return _tuple(self).hash_key(at + 5)
        found = _INT.read_key(at + 5)
        return found and (load(data(_hashes(self)) + 4 * found[0], 4), found[1])

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        if (member := _MEMBERS.get(data[at : at + 7])) is not None:
            return member, at + 7
        layout = _KEYS[int.from_bytes(data[at + 1 : at + 5])]
        parts, end = key_decoder(data[at + 5])(data, at + 5)
        if type(parts) is tuple:
            return layout.made(parts), end
        member = _MEMBERS[data[at:end]] = layout.made((parts,))
        return member, end


@cache
def _layout(kind: Any, names: tuple[str, ...]) -> Layout:
    members = kinds.members(kind) if classes.is_enum(kind) else ()
    return Layout(kind, names or tuple(each._name_ for each in members))


@at_compile_time
def _number(codec: Objects) -> int:
    return codec.number


@at_compile_time
def _is_enum(codec: Objects) -> bool:
    return classes.is_enum(codec.kind)


@at_compile_time
def _tuple(codec: Objects) -> Tuples:
    return _interned(Tuples(tuple, codec.parts))


@at_compile_time
def _payload(codec: Objects) -> Tuples:
    return _interned(Tuples(tuple, (_INT, *codec.parts)))


@cache
def _interned(codec: Tuples) -> Tuples:
    """Constants are told apart by identity."""
    return codec


@at_compile_time
def _head(codec: Objects) -> int:
    """A key's first five bytes."""
    return int.from_bytes(bytes([codec.tag]) + keys.class_number(codec.kind).to_bytes(4), "little")


@at_compile_time
def _hashes(codec: Objects) -> bytes:
    every = kinds.members(codec.kind)
    return b"".join([keys.partition(each, 1 << 31).to_bytes(4, "little") for each in every])
