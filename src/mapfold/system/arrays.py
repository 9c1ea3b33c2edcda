"""Arrow arrays from Python values.

`pyarrow.array` imports pandas wherever that is installed, which takes longer than most tasks do.
So arrays of the commonest types are made from their buffers instead.
"""

from array import array
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import accumulate, repeat
from operator import is_not, sub
from types import NoneType
from typing import Any

import pyarrow as pa

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_TYPES |= {date: pa.date32()}
_EPOCH = date(1970, 1, 1)
_BINARY_DIGITS = bytes.maketrans(b"\0\1", b"01")


def as_array(values: Sequence[Any], kind: Any = None) -> Any:
    """As `pyarrow.array(values, kind)`."""
    classes = set(map(type, values))
    own, *others = classes - {NoneType} or {NoneType}
    if own is NoneType:
        return pa.nulls(len(values), kind)
    if others or own not in _TYPES or (kind is not None and kind != _TYPES[own]):
        return pa.array(values, kind)
    present = None
    if NoneType in classes:
        present, filler = _bits(map(is_not, values, repeat(None))), _EPOCH if own is date else own()
        values = [filler if value is None else value for value in values]
    buffers = [present and pa.py_buffer(present), *map(pa.py_buffer, _buffers(own, values))]
    return pa.Array.from_buffers(_TYPES[own], len(values), buffers)


def _buffers(own: type, values: Sequence[Any]) -> list[Any]:
    if own is str:
        text = "".join(values)
        lengths = map(len, values if text.isascii() else map(str.encode, values))
        return [array("i", accumulate(lengths, initial=0)), text.encode()]
    if own is date:
        return [array("i", map(sub, map(date.toordinal, values), repeat(_EPOCH.toordinal())))]
    return [_bits(values) if own is bool else array("q" if own is int else "d", values)]


def _bits(flags: Iterable[bool]) -> bytes:
    """The first flag is the lowest bit."""
    digits = bytes(flags).translate(_BINARY_DIGITS)
    return int(digits[::-1], 2).to_bytes(-(-len(digits) // 8), "little")
