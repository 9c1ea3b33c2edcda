"""A pair as the cells of a row, each of its declared type. `sinks/conforming.py` is the reference.

A value that does not convert bails out, and CPython then names it in an error.
"""

import datetime as dt
from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import Codec
from mapfold.compiler.library.dicts import forced
from mapfold.compiler.library.sequences import attributes_of
from mapfold.compiler.runtime.core.arithmetic import EXACT
from mapfold.compiler.runtime.core.machine import (
    at_compile_time,
    bail,
    codec_of,
    loaded,
    rare,
    unsupported,
)
from mapfold.model.columns import INTEGERS, Type

DECIMALS = "mapfold.compiler.runtime.shuffle.decimal_cells:"
#: For each type, the declared types other than its own that a kernel converts it to.
_CONVERSIONS = {
    "int64": (*INTEGERS, "float64", "string", "decimal"),
    "float64": ("string", "decimal"),
    "decimal": ("string", "float64"),
    "bool": ("string",),
    "string": (*INTEGERS, "float64", "date", "decimal"),
    "date": ("string",),
    "timestamp": ("datetime", "string"),
    "timestamptz": ("datetime", "string"),
}


class Cell(NamedTuple):
    #: The positions that lead to it from the pair. None if it is always empty.
    path: tuple[int, ...] | None
    #: Its type as it is yielded, as it is declared, and as it is printed.
    own: str
    declared: Type
    final: str
    #: For a list, the types of its items. Anything else that is nested has "nested".
    items: tuple[str, ...]


class Plan(NamedTuple):
    """The row that one type of pair makes."""

    key: Codec
    value: Codec
    #: None for a JSON object that is its own line.
    heading: Any
    cells: tuple[Cell, ...]


def converts(own: str, declared: Type) -> bool:
    return declared.name in (own, *_CONVERSIONS.get(own, ()))


@at_compile_time
def _find(plans: tuple[Plan, ...], key: Codec, value: Codec) -> Plan | None:
    return next((plan for plan in plans if (plan.key, plan.value) == (key, value)), None)


def plan_for(plans: tuple[Plan, ...], key: Any, value: Any) -> Plan:
    plan = _find(plans, codec_of(key), codec_of(value))
    if plan is None:
        unsupported()
    return plan


def cell_of(cell: Cell, key: Any, value: Any) -> Any:
    if cell.path is None:
        return None
    item: Any = key, value
    for step in cell.path:
        if type(item) is dict:
            item = item.parts  # type: ignore[attr-defined]
        elif type(item) is not tuple:
            item = attributes_of(item)
        item = item[step]
    item = forced(item)
    if item is None:
        return None
    if cell.final != cell.own or (cell.final == "decimal" and cell.declared.parts):
        item = _converted(item, cell.final, cell.declared.parts)
    if item is not None and _bounds(cell) is not None:
        low, high = _bounds(cell)
        if rare(not low <= item <= high):
            bail()
    return item


@at_compile_time
def _bounds(cell: Cell) -> Any:
    """Of a type of int that does not hold all of a kernel's."""
    if (name := cell.declared.name) not in INTEGERS or name == "int64":
        return None
    signed, bits = name[0] != "u", int(name.partition("int")[2])
    return -signed << bits - 1, (1 << min(bits - signed, 63)) - 1


def _converted(item: Any, kind: str, digits: tuple[int, ...]) -> Any:
    if kind == "string":
        return str(item)
    if isinstance(item, str) and not item:
        return None
    if kind == "decimal":
        return loaded(DECIMALS + "as_decimal")(item, digits)
    if isinstance(item, int):
        return exact_float(item)
    if kind == "date":
        return dt.date.fromisoformat(item)
    return float(item) if kind == "float64" else int(item)


def exact_float(number: int) -> float:
    if rare(not -EXACT <= number <= EXACT):
        bail()
    return float(number)
