"""Giving values the type that their column declares, whatever the output's format.

A value is converted only if nothing is lost: 3 becomes 3.0 and "2024-01-31" a date, but 2.5 is no
int, and 0.125 no decimal(12,2).
"""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import cache, partial
from itertools import repeat
from operator import attrgetter
from types import NoneType
from typing import Any

from mapfold.model.columns import INTEGERS, Type, field_names
from mapfold.model.errors import JobError, preview
from mapfold.model.keys import order
from mapfold.sinks.text import as_string, to_json

#: Types of which every instance of one class is a value.
_CLASSES = {"string": str, "float64": float, "bool": bool, "binary": bytes, "date": date}
_CLASSES |= {"duration": timedelta, "datetime": datetime}
_PARSERS: dict[str, Callable[[str], Any]] = dict.fromkeys(INTEGERS, int)
_PARSERS |= {"float64": float, "decimal": Decimal, "date": date.fromisoformat}
_PARSERS |= dict.fromkeys(("datetime", "timestamp", "timestamptz"), datetime.fromisoformat)
_UNFIT = (TypeError, ValueError, ArithmeticError)


def conformed(name: str, column: Sequence[Any], kind: Type) -> Sequence[Any]:
    try:
        return _conformed(column, kind)
    except _UNFIT:
        for item in column:
            try:
                _one(kind, item)
            except _UNFIT:
                rounds = kind.name in ("decimal", *INTEGERS) and isinstance(item, float | Decimal)
                advice = ". Round it in the job, or declare a wider type" if rounds else ""
                problem = f"the column {name} is declared as {kind}, which cannot hold"
                raise JobError(f"{problem} {preview(item)}{advice}") from None
        raise


def _conformed(column: Sequence[Any], kind: Type) -> Sequence[Any]:
    """The usual cases take no Python call for each value."""
    classes = set(map(type, column))
    if kind.name == "any" or classes <= {_CLASSES.get(kind.name), NoneType}:
        return column
    if NoneType in classes:
        present = iter(_conformed([item for item in column if item is not None], kind))
        return [None if item is None else next(present) for item in column]
    if classes == {str} and kind.name in _PARSERS:
        if "" in column:
            return _conformed([item or None for item in column], kind)
        with suppress(*_UNFIT):
            return _conformed(list(map(_PARSERS[kind.name], column)), kind)
    elif classes <= {int, float} and kind.name == "decimal":
        return _conformed(list(map(Decimal, map(repr, column))), kind)
    elif classes == {datetime} and kind.name in ("timestamp", "timestamptz"):
        if {zone is None for zone in map(attrgetter("tzinfo"), column)} == {
            kind.name == "timestamp"
        }:
            return column
    elif classes == {int} and kind.name in INTEGERS:
        if min(column) in _range(kind.name) and max(column) in _range(kind.name):
            return column
    elif classes == {Decimal} and kind.name == "decimal" and kind.parts:
        context, unit = _digits(*kind.parts)
        if all(map(Decimal.is_finite, column)):
            return list(map(context.quantize, column, repeat(unit)))
    return list(map(partial(_one, kind), column))


def _one(kind: Type, item: Any) -> Any:
    if item is None or kind.name == "any":
        return item
    if type(item).__module__ != "builtins" and kind.name != "string":
        for method in ("tolist", "to_decimal"):  # NumPy's values and BSON's
            item = getattr(item, method)() if hasattr(item, method) else item
    if isinstance(item, str) and kind.name not in ("string", "binary"):
        item = item.strip()
        if not item:  # As CSV spells None.
            return None
    return _CONVERTERS[kind.name](kind, item)


@cache
def _range(name: str) -> range:
    bits = int(name.partition("int")[2])
    return range(1 << bits) if name[0] == "u" else range(-(1 << bits - 1), 1 << bits - 1)


@cache
def _digits(precision: int, scale: int) -> tuple[Context, Decimal]:
    return Context(precision, traps=[Inexact, InvalidOperation]), Decimal((0, (1,), -scale))


def _checked(item: Any, holds: bool) -> Any:
    if not holds:
        raise ValueError
    return item


def _number(item: Any) -> Any:
    is_number = isinstance(item, int | float | Decimal | str) and not isinstance(item, bool)
    return _checked(item, is_number)


def _integer(kind: Type, item: Any) -> int:
    item = Decimal(item) if isinstance(_number(item), str) else item
    bounds = _range(kind.name)
    return int(_checked(item, bounds.start <= item < bounds.stop and item == int(item)))


def _float(kind: Type, item: Any) -> float:
    """A fraction takes the nearest float, as declaring one asks. A whole number must be exact."""
    number = float(_number(item))
    if kind.name == "float32":
        number = struct.unpack("<f", struct.pack("<f", number))[0]
    _checked(item, not isinstance(item, int) or number == item)
    return float(item)


def _decimal(kind: Type, item: Any) -> Decimal:
    number = Decimal(repr(item) if isinstance(_number(item), float) else item)
    _checked(item, number.is_finite())
    if not kind.parts:
        return number
    context, unit = _digits(*kind.parts)
    return context.quantize(number, unit)


def _bool(kind: Type, item: Any) -> bool:
    word = str(item).lower()
    return _checked(word, word in ("true", "false", "1", "0")) in ("true", "1")


def _string(kind: Type, item: Any) -> str:
    nested = isinstance(item, list | tuple | dict | set | frozenset)
    return to_json(item, fields=True) if nested else as_string(item)


def _binary(kind: Type, item: Any) -> bytes:
    return item.encode() if isinstance(item, str) else bytes(memoryview(item))


def _date(kind: Type, item: Any) -> Any:
    item = date.fromisoformat(item) if isinstance(item, str) else item
    return _checked(item, isinstance(item, date) and not isinstance(item, datetime))


def _datetime(kind: Type, item: Any) -> Any:
    item = datetime.fromisoformat(item) if isinstance(item, str) else item
    item = datetime.combine(item, time()) if type(item) is date else item
    _checked(item, isinstance(item, datetime))
    return _checked(item, kind.name != ("timestamp" if item.tzinfo else "timestamptz"))


def _time(kind: Type, item: Any) -> Any:
    item = time.fromisoformat(item) if isinstance(item, str) else item
    return _checked(item, isinstance(item, time) and not item.tzinfo)


def _list(kind: Type, item: Any) -> list[Any]:
    item = sorted(item, key=order) if isinstance(item, set | frozenset) else item
    return list(_conformed(_checked(item, isinstance(item, list | tuple)), kind.parts[0]))


def _map(kind: Type, item: Any) -> dict[Any, Any]:
    """Parquet's own maps reach a mapper as lists of pairs."""
    keys, values = kind.parts
    pairs = item.items() if isinstance(item, dict) else _checked(item, isinstance(item, list))
    found = {_one(keys, key): _one(values, value) for key, value in pairs}
    _checked(item, len(found) == len(item) and None not in found)
    return found


def _struct(kind: Type, item: Any) -> dict[str, Any]:
    if names := field_names(type(item)):
        item = {name: getattr(item, name) for name in names}
    _checked(item, isinstance(item, dict) and item.keys() <= dict(kind.parts).keys())
    return {name: _one(part, item.get(name)) for name, part in kind.parts}


_CONVERTERS: dict[str, Callable[[Type, Any], Any]] = {
    **dict.fromkeys(INTEGERS, _integer),
    **dict.fromkeys(("float32", "float64"), _float),
    **dict.fromkeys(("datetime", "timestamp", "timestamptz"), _datetime),
    "decimal": _decimal,
    "bool": _bool,
    "string": _string,
    "binary": _binary,
    "date": _date,
    "time": _time,
    "duration": lambda kind, item: _checked(item, isinstance(item, timedelta)),
    "list": _list,
    "map": _map,
    "struct": _struct,
}
