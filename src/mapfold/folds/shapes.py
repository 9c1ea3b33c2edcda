"""Which operands are in one total order, so that a minimum of minimums is the minimum.

Those are the operands of one *shape*: `float` for any number, a type, a tuple of a type and its
fields' shapes, or what `_clock` gives for a datetime. None is for what has no total order.
"""

import sys
from collections.abc import Sequence
from functools import cache
from operator import attrgetter, methodcaller, ne
from typing import Any

from mapfold.model.keys import fields_of

NUMBERS = frozenset({int, bool, float})
_FIXED_OFFSETS = {"datetime.timezone", "bson.tz_util.FixedOffset", "pytz.UTC", "pytz._FixedOffset"}
_FIXED_OFFSETS |= {"dateutil.tz.tz.tzutc", "dateutil.tz.tz.tzoffset"}


def shape_of(operand: Any) -> object:
    kind: type = type(operand)
    if kind in NUMBERS:
        return float if operand == operand else None
    if kind is tuple or kind is list or _is_named(kind):
        fields = (list if kind is list else tuple, *map(shape_of, operand))
        return None if None in fields else fields
    if names := ordered_fields(kind):
        fields = (kind, *[shape_of(getattr(operand, name)) for name in names])
        return None if None in fields else fields
    if is_decimal(kind):
        return None if operand.is_nan() else float
    if _is_dated(kind) and kind.__name__ == "datetime":
        return _clock(operand.tzinfo)
    return kind if kind is str or _is_dated(kind) else None


def common_shape(operands: Sequence[Any], types: set[type]) -> object:
    """Not None if these operands, of these types, are in one total order."""
    if types <= NUMBERS:
        if types == {float} and (total := sum(operands)) == total:
            return float
        return None if float in types and any(map(ne, operands, operands)) else float
    kind, *others = types - NUMBERS
    is_sequence = len(types) == 1 and (kind is tuple or kind is list or _is_named(kind))
    if is_sequence and len(set(map(len, operands))) == 1:
        columns = (common_shape(each, set(map(type, each))) for each in zip(*operands))
        fields = (list if kind is list else tuple, *columns)
        return None if None in fields else fields
    if len(types) == 1 and (names := ordered_fields(kind)):
        parts = ([*map(attrgetter(name), operands)] for name in names)
        fields = (kind, *[common_shape(each, set(map(type, each))) for each in parts])
        return None if None in fields else fields
    if is_decimal(kind) and not others:
        if len(types) > 1:
            return None if None in map(shape_of, operands) else float
        return None if any(map(methodcaller("is_nan"), operands)) else float
    if len(types) > 1 or not (kind is str or _is_dated(kind)):
        return None
    if kind.__name__ != "datetime":
        return kind
    zones = list(map(attrgetter("tzinfo"), operands))
    # All zones of one class are on one clock, unless they have rules.
    by_class = dict(zip(map(type, zones), zones))
    clock, *unlike = set(map(_clock, by_class.values()))
    return None if unlike or (type(clock) is not str and len(set(map(id, zones))) > 1) else clock


@cache
def ordered_fields(kind: Any) -> tuple[str, ...] | None:
    """Those by which a dataclass with `order=True` compares, as a tuple of them would."""
    names = fields_of(kind)
    return names if names and kind.__dataclass_params__.order else None


def is_decimal(kind: type) -> bool:
    """Without importing it."""
    return kind is getattr(sys.modules.get("decimal"), "Decimal", None)


def ordered_types() -> tuple[type, ...]:
    """Those with a total order, where their instances compare at all, that are imported so far."""
    names = ("datetime", "date"), ("datetime", "timedelta"), ("decimal", "Decimal")
    found = (getattr(sys.modules.get(module), name, None) for module, name in names)
    return int, float, str, *filter(None, found)


@cache
def _is_named(kind: type) -> bool:
    """Whether it is a kind of tuple that compares as any other does."""
    names = "__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__iter__", "__len__"
    return issubclass(kind, tuple) and all(getattr(kind, x) is getattr(tuple, x) for x in names)


def _is_dated(kind: type) -> bool:
    return kind.__module__ == "datetime" and kind.__name__ in ("date", "datetime", "timedelta")


def _clock(zone: Any) -> object:
    """Times in one zone compare by the wall clock, and others by UTC. At a fixed offset both agree.

    So a zone with rules is a shape of its own, if a copy of it is the very same zone.
    """
    if zone is None:
        return "naive"
    name = f"{type(zone).__module__}.{type(zone).__name__}"
    if name in _FIXED_OFFSETS:
        return "UTC"
    is_shared = name == "zoneinfo.ZoneInfo" and repr(zone).startswith("zoneinfo.ZoneInfo(key=")
    return zone if is_shared and type(zone)(zone.key) is zone else None
