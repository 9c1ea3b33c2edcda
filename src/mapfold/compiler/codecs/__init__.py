"""A codec for each type that can be a key or a value. Adding a type is one file and one row.

A *value* travels in version 2 of CPython's `marshal` format, which Python reads and writes at C
speed. A type that the format lacks is *wrapped* as `(..., tag, payload)`.

A *key* travels as bytes that sort as the keys do: its type's tag, then what its codec writes. Where
every key of a step is a string, it is just its UTF-8.
"""

import marshal
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from mapfold.analysis.classes import is_own
from mapfold.system.plugins import load

#: Stands for every class of the job's own.
_OWN = "job.class"
_JSON = "mapfold.compiler.runtime.readers.json_documents"
#: By a type's full name: its tag, and its subclass of `base.Codec`, imported on first use. Tags are
#: in the order of `model/keys.py`, and a type may use any up to the next.
CODECS = {
    "builtins.NoneType": (1, "scalars:Nothing"),
    "builtins.int": (8, "scalars:Int"),
    "decimal.Decimal": (28, "decimals:Decimals"),
    "builtins.float": (32, "scalars:Float"),
    "builtins.bool": (33, "scalars:Bool"),
    "builtins.str": (35, "scalars:Text"),
    "builtins.bytes": (36, "binary:Binary"),
    "datetime.time": (46, "times:Clock"),
    "datetime.timedelta": (47, "dates:Interval"),
    "datetime.date": (48, "dates:Day"),
    "datetime.datetime": (49, "dates:Moment"),
    "builtins.tuple": (64, "sequences:Tuples"),
    "builtins.list": (65, "sequences:Lists"),
    "builtins.dict": (66, "dicts:Dicts"),
    "collections.Counter": (67, "dicts:Counters"),
    "builtins.set": (68, "sets:Sets"),
    f"{_JSON}.WholeObject": (69, "documents:Documents"),
    f"{_JSON}.WholeArray": (69, "documents:Documents"),
    "uuid.UUID": (72, "uuids:Uuids"),
    _OWN: (80, "classes:Objects"),
}
_OWN_TAG = CODECS[_OWN][0]
_NESTING = frozenset({tuple, list, dict})


class Layout(NamedTuple):
    """How objects of one of the job's classes are written: as the attributes `names`.

    An enum member is written as its place among `names`, and a named tuple as its items.
    """

    kind: Any
    names: tuple[str, ...]

    def made(self, parts: Any) -> Any:
        kind = self.kind
        if issubclass(kind, tuple):
            return tuple.__new__(kind, parts)
        if issubclass(kind, Enum):
            return kind[self.names[parts[0]]]
        item = object.__new__(kind)
        for name, part in zip(self.names, parts):
            object.__setattr__(item, name, part)
        return item


#: Those that this process's kernels have, by the number that begins a payload.
LAYOUTS: dict[int, Layout] = {}


@cache
def class_for(kind: type) -> Any:
    """None if this very type has no row. A subclass may behave otherwise, so it has none."""
    row = CODECS.get(f"{kind.__module__}.{kind.__qualname__}")
    if row is None and is_own(kind):
        row = CODECS[_OWN]
    return row and load(f"{__name__}.{row[1]}")


@cache
def class_of_tag(tag: int) -> Any:
    return load(f"{__name__}.{max(row for row in CODECS.values() if row[0] <= tag)[1]}")


@cache
def key_decoder(tag: int) -> Callable[[bytes, int], tuple[Any, int]]:
    """Takes bytes and the place of a key with this tag. Gives the key and its end."""
    return class_of_tag(tag).decode_key  # type: ignore[no-any-return]


def decode_key(data: bytes, at: int = 0) -> Any:
    return key_decoder(data[at])(data, at)[0]


def wrap(item: Any) -> Any:
    """For `marshal`. What cannot be wrapped exactly is left, for it or the kernel to refuse."""
    kind: type = type(item)
    if kind is tuple or kind is list:
        return kind(map(wrap, item))
    if kind is dict:
        return {key: wrap(value) for key, value in item.items()}
    if item is ...:
        raise ValueError("it would be taken for a wrapper")
    codec = class_for(kind)
    payload = codec.to_payload(item) if codec and codec.is_wrapped else None
    return item if payload is None else (..., codec.tag, wrap(payload))


def unwrap(item: Any, stored: bool = False, layouts: Mapping[int, Layout] = LAYOUTS) -> Any:
    """The inverse of `wrap`. An item was `stored` if it has been through a file."""
    kind = type(item)
    if kind is tuple and item and item[0] is ...:
        _, tag, payload = item
        if type(payload) in _NESTING:
            payload = unwrap(payload, stored, layouts)
        if tag == _OWN_TAG:
            return layouts[payload[0]].made(payload[1:])
        return class_of_tag(tag).from_payload(payload, stored)
    if kind is tuple or kind is list:
        if _NESTING.isdisjoint(map(type, item)):
            return item
        return kind([unwrap(it, stored, layouts) if type(it) in _NESTING else it for it in item])
    if kind is dict:
        return {key: unwrap(value, stored, layouts) for key, value in item.items()}
    return item


def unwrap_marshalled(data: bytes | memoryview) -> Any:
    """A list, from a list or a tuple."""
    return unwrap(list(marshal.loads(data)))
