"""Dicts and Counters: with constant names and a codec for each, or with any keys of one type.

The parts of a repeated one are its key and its value.
"""

import collections
from types import NoneType
from typing import Any, cast

from mapfold.compiler.codecs.base import (
    DICT,
    DICT_END,
    NONE,
    Codec,
    codec_for,
    codec_for_object,
    parts_with_literals,
    read_one_of,
    read_wrapped,
    write_wrapped,
)
from mapfold.compiler.codecs.scalars import Nothing, Text
from mapfold.compiler.codecs.sequences import Lists, element_of, no_items
from mapfold.compiler.library.dicts import Counter, Dict, Display, Nullable, NullableDisplay
from mapfold.compiler.library.hashing import no_keys
from mapfold.compiler.runtime.core.machine import (
    MAX_PARTS,
    Ptr,
    at_compile_time,
    codec_of,
    load,
    store,
)
from mapfold.compiler.values import Const, Struct, Value, parts_of, type_of

INTS_WRAP = True
_NAME, _PAIRS, _NOTHING = Text(str), Lists(list), Nothing(NoneType)


class Dicts(Codec):
    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        if not isinstance(value, Struct):
            return None
        if value.kind in (Display, NullableDisplay):
            names, held = value.parts
            if isinstance(names, Const) and all(type(name) is str for name in names.value):
                return cls(
                    dict, tuple(map(_codec_of_part, parts_of(held) or ())), False, names.value
                )
        if value.kind in (Dict, Counter):
            index: Any = value.parts[0]
            key, item = element_of(index.parts[0]), element_of(value.parts[1])
            if key is None or item is None:
                return cls(dict) if value.kind is Dict else None
            if type_of(key) in (str, int):
                return cls(type_of(value), (codec_for(key), codec_for(item)), True)
        return None

    @classmethod
    def of_object(cls, item: Any) -> Codec | None:
        keys = set(map(type, item))
        parts: Any = tuple(map(codec_for_object, item.values()))
        if cls.is_wrapped or not all(parts):
            return None
        # Values of one type may be under keys that differ from pair to pair.
        if len(set(parts)) == 1 and keys in ({str}, {int}):
            key: Any = codec_for_object(next(iter(item)))
            return cls(dict, (key, parts[0]), True)
        fixed = keys <= {str} and len(parts) <= MAX_PARTS
        return cls(dict, parts, False, tuple(item)) if fixed else None

    def with_literals(self, value: Value) -> Codec:
        is_display = isinstance(value, Struct) and value.kind is Display
        return parts_with_literals(
            self, parts_of(cast(Struct, value).parts[1]) if is_display else ()
        )

    def with_none(self, found: list[Codec]) -> list[Codec]:
        present = {it.parts[0] if isinstance(it, OrNone) else it for it in found} - {_NOTHING}
        if self.repeated or len(present) != 1 or len(set(found)) == 1:
            return found
        return [OrNone(NoneType, (*present,))] * len(found)

    def room(self, value: Any) -> int:
        return _PAIRS.room(value.items())

    def validate(self, value: Any) -> None:
        _PAIRS.validate(value.items())

    def write(self, to: Ptr, value: Any) -> Ptr:
        store(to, DICT)
        to += 1
        for key, item in value.items():
            to = codec_of(item).write(codec_of(key).write(to, key), item)
        store(to, DICT_END)
        return to + 1

    def read(self, at: Ptr) -> Any:
        if load(at) != DICT:
            return None
        return self._read_repeated(at + 1) if self.repeated else self._read_named(at + 1)

    def _read_repeated(self, at: Ptr) -> Any:
        read_key, read_item = self.parts[0].read, self.parts[1].read
        made = Dict(no_keys(no_items(at, read_key).element), no_items(at, read_item), Dict, None)
        while load(at) != DICT_END:
            key = read_key(at)
            found = None if key is None else read_item(key[1])
            if found is None:
                return None
            made, at = made.with_item(key[0], found[0]), found[1]
        return made, at + 1

    def _read_named(self, at: Ptr) -> Any:
        parts: Any = ()
        for name, part in zip(self.names, self.parts):
            key = _NAME.read(at)
            found = part.read(key[1]) if key is not None and key[0] == name else None
            if found is None:
                return None
            parts, at = (*parts, found[0]), found[1]
        return (_display_for(self)(self.names, parts), at + 1) if load(at) == DICT_END else None


class OrNone(Codec):
    """For a `Nullable`, whose codec is its one part. A dict reads its values as it writes them."""

    def read(self, at: Ptr) -> Any:
        end = at + 1
        if load(at) != NONE:
            found = self.parts[0].read(at)
            if found is None:
                return None
            end = found[1]
        return Nullable(_fetch, self.parts[0], at, self.parts[0]), end


def _fetch(codec: Codec, at: Ptr) -> Any:
    return None if load(at) == NONE else read_one_of(at, (codec,))[0]


def _codec_of_part(part: Value) -> Codec:
    if not (isinstance(part, Struct) and part.kind is Nullable):
        return codec_for(part)
    present = cast(Const, part.parts[Nullable.fields.index("present")]).value
    return OrNone(NoneType, (present if isinstance(present, Codec) else codec_for(present),))


@at_compile_time
def _display_for(codec: Dicts) -> Any:
    return NullableDisplay if any(isinstance(part, OrNone) for part in codec.parts) else Display


class Counters(Dicts):
    is_wrapped = True

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        found = Dicts.of_object(payload)
        return cls(collections.Counter, found.parts, True) if found and found.repeated else None

    def write(self, to: Ptr, value: Counter) -> Ptr:
        return write_wrapped(to, self.tag, Dict(value.index, value.held, Dict, None))

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _as_dict(self))
        return found and (Counter(found[0].index, found[0].held, Counter, int), found[1])

    @staticmethod
    def to_payload(item: Any) -> Any:
        return dict(item)

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> Any:
        return collections.Counter(payload)


@at_compile_time
def _as_dict(codec: Counters) -> Dicts:
    return Dicts(dict, codec.parts, True)
