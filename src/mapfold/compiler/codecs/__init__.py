"""A codec for each type that can be a key or a value. Adding a type is one file and one row.

A *value* travels in version 2 of CPython's `marshal` format, which Python reads and writes at C
speed. A type that the format lacks is *wrapped* as `(..., tag, payload)`.

A *key* travels as bytes that sort as the keys do: its type's tag, then what its codec writes. Where
every key of a step is a string, it is just its UTF-8.
"""

import marshal
from collections.abc import Callable
from functools import cache
from typing import Any

from mapfold.analysis.classes import is_own
from mapfold.system.plugins import load

#: Stands for every class of the job's own.
_OWN = "job.class"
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
    "uuid.UUID": (72, "uuids:Uuids"),
    _OWN: (80, "classes:Objects"),
}


@cache
def class_for(kind: type) -> Any:
    """None if this very type has no row. A subclass may behave otherwise, so it has none."""
    row = CODECS.get(f"{kind.__module__}.{kind.__qualname__}")
    if row is None and is_own(kind):
        row = CODECS[_OWN]
    return row and load(f"{__name__}.{row[1]}")


@cache
def _class_of_tag(tag: int) -> Any:
    return load(f"{__name__}.{max(row for row in CODECS.values() if row[0] <= tag)[1]}")


@cache
def key_decoder(tag: int) -> Callable[[bytes, int], tuple[Any, int]]:
    """Takes bytes and the place of a key with this tag. Gives the key and its end."""
    return _class_of_tag(tag).decode_key  # type: ignore[no-any-return]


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


def unwrap(item: Any, stored: bool = False) -> Any:
    """The inverse of `wrap`. An item was `stored` if it has been through a run."""
    kind = type(item)
    if kind is tuple and item and item[0] is ...:
        return _class_of_tag(item[1]).from_payload(item[2], stored)
    if kind is tuple or kind is list:
        return kind([unwrap(part, stored) for part in item])
    return {key: unwrap(value, stored) for key, value in item.items()} if kind is dict else item


def unwrap_marshalled(data: bytes | memoryview) -> Any:
    """A list, from a list or a tuple."""
    return unwrap(list(marshal.loads(data)))
