"""Choosing how a kernel prints its pairs as rows, from the types that its job yields.

The output itself says which part of a pair goes in which column. It is shown a stand-in for each
type of pair, so its rules are not repeated here.
"""

import sys
from collections.abc import Sequence
from types import NoneType
from typing import Any

from mapfold.analysis.classes import is_own, is_written
from mapfold.compiler.codecs.base import Codec, walk
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.compiler.runtime.shuffle.cells import Cell, Plan, converts
from mapfold.model.columns import ANY, INTEGERS, Type, field_names
from mapfold.model.encodings import RowEncoding
from mapfold.system.plugins import load

_PRINTERS = {
    "csv": "mapfold.compiler.runtime.shuffle.csv_printing:csv_printer",
    "jsonl": "mapfold.compiler.runtime.shuffle.jsonl_printing:jsonl_printer",
    "arrow": "mapfold.compiler.runtime.shuffle.arrow_printing:arrow_printer",
}
#: The type of the column that a class makes, by the class's name.
_TYPES = {"NoneType": "null", "bool": "bool", "int": "int64", "float": "float64", "str": "string"}
_TYPES |= {"date": "date", "datetime": "timestamp", "timedelta": "duration", "bytes": "binary"}
_TYPES |= {"Decimal": "decimal", "time": "time"}
_TYPES |= dict.fromkeys(("tuple", "list", "dict", "Counter", "set"), "nested")


class _Unplanned(Exception):
    pass


def row_printer(encoding: RowEncoding, pairs: Sequence[tuple[Codec, Codec]]) -> Any:
    """None if Python must encode pairs of these types."""
    try:
        plans = tuple(_plan(encoding, *pair) for pair in pairs)
    except _Unplanned:
        return None
    return load(_PRINTERS[encoding.format])(encoding, plans)


def _plan(encoding: RowEncoding, key: Codec, value: Codec) -> Plan:
    is_spread = issubclass(value.kind, dict) and _may_be_row(key, encoding)
    if is_spread and value.is_opaque and encoding.format == "jsonl" and not encoding.columns:
        return Plan(key, value, None, ())
    if encoding.format == "arrow" and any(each.is_opaque for each in walk([value])):
        raise _Unplanned
    places: dict[int, tuple[tuple[int, ...], Codec]] = {}
    pair = _stand_in(key, (0,), places), _stand_in(value, (1,), places)
    # How many columns these fill, or which, is known only from their contents.
    spread = [each for path, each in places.values() if each.repeated and each.kind is tuple]
    if spread or (is_spread and (value.repeated or value.is_opaque)):
        raise _Unplanned
    row = encoding.arranged(*pair)
    if row is None or not 0 < len(row[1]) <= MAX_PARTS:
        raise _Unplanned
    (heading, items), cells = row, []
    for name, item in zip(heading.names, items):
        if item is not None and id(item) not in places:
            raise _Unplanned
        path, codec = (None, Codec(NoneType)) if item is None else places[id(item)]
        own, declared = _type_of(codec, encoding), encoding.columns.get(name, ANY)
        inner = [_type_of(part, encoding) for part in codec.parts if codec.kind is list]
        if declared == Type("list", tuple(map(Type, set(inner)))):
            declared = ANY
        if declared != ANY and own != "null" and not converts(own, declared):
            raise _Unplanned
        final, is_list = _final_type(own, declared.name), codec.kind is list
        cells.append(Cell(path, own, declared, final, tuple(inner) if is_list else (own,)))
    return Plan(key, value, heading, tuple(cells))


def _may_be_row(key: Codec, encoding: RowEncoding) -> bool:
    return key.kind is NoneType or bool(encoding.columns)


def _stand_in(codec: Codec, path: tuple[int, ...], places: dict[int, Any]) -> Any:
    """An object of the same structure. `places` notes where each part of it lies."""
    kind, made = codec.kind, object()
    if kind is NoneType and not codec.parts:
        return None
    if kind is NoneType:  # Or its one part.
        return _stand_in(codec.parts[0], path, places)
    if (kind in (tuple, dict) and not (codec.repeated or codec.is_opaque)) or _is_record(codec):
        if not codec.parts:
            raise _Unplanned
        parts = [_stand_in(part, (*path, at), places) for at, part in enumerate(codec.parts)]
        if issubclass(kind, tuple):
            made = tuple.__new__(kind, parts)
        elif kind is dict:
            made = dict(zip(codec.names, parts))
        else:
            made = object.__new__(kind)
            for name, part in zip(codec.names, parts):
                object.__setattr__(made, name, part)
    places[id(made)] = path, codec
    return made


def _is_record(codec: Codec) -> bool:
    """Whether it is a named tuple or a dataclass, whose fields take no job code to read."""
    kind = codec.kind
    if not (is_own(kind) and (names := field_names(kind))):
        return False
    if issubclass(kind, tuple):
        return not any(is_written(kind, name) for name in (*names, "__iter__", "__getitem__"))
    return set(names) <= set(codec.names)


def _type_of(codec: Codec, encoding: RowEncoding) -> str:
    for kind in (each.kind for each in walk([codec])):
        known = kind.__name__ in _TYPES and kind.__module__ in sys.stdlib_module_names
        if not known or (kind is bytes and encoding.format != "arrow"):
            raise _Unplanned
    name = _TYPES[codec.kind.__name__]
    return "timestamptz" if name == "timestamp" and codec.names else name


def _final_type(own: str, declared: str) -> str:
    if own == "null" or declared in ("any", "datetime"):
        return own
    return "int64" if declared in INTEGERS else declared
