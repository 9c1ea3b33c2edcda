"""Pickling code that another process cannot import, where cloudpickle would alter or refuse it."""

import dataclasses
import functools
import marshal
import sys
from enum import EnumType
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

_CACHED = type(functools.cache(len))
_DISPATCHING = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
#: A dataclass holds these, and they are compared by identity.
_SENTINELS = {id(getattr(dataclasses, name)): name for name in ("MISSING", "_HAS_DEFAULT_FACTORY")}


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind is CodeType:
            # cloudpickle drops the file name, by which the planner finds the source.
            return marshal.loads, (marshal.dumps(item),)
        if id(item) in _SENTINELS:
            return getattr, (dataclasses, _SENTINELS[id(item)])
        if kind is functools.cached_property:  # It holds a lock before Python 3.12.
            return kind, (item.func,), {"attrname": item.attrname}
        if kind is _CACHED and not _is_importable(item):
            attributes = {n: value for n, value in vars(item).items() if n != "cache_parameters"}
            return _cached, (item.__wrapped__, item.cache_parameters()), attributes
        if kind is FunctionType and item.__code__ is _DISPATCHING and not _is_importable(item):
            default, cases = (item.__wrapped__,), dict(item.registry)
            return functools.singledispatch, default, cases, None, None, _register
        reduced = super().reducer_override(item)
        if isinstance(item, EnumType) and reduced is not NotImplemented:
            return _whole_enum(item, reduced)
        return reduced


def _is_importable(function: Any) -> bool:
    module = getattr(function, "__module__", "")
    if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
        return False
    return getattr(sys.modules.get(module), getattr(function, "__name__", ""), None) is function


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _register(function: Any, cases: dict[type, Any]) -> None:
    for kind, case in cases.items():
        function.register(kind, case)


def _whole_enum(kind: Any, reduced: Any) -> Any:
    """cloudpickle leaves out aliases, and the attributes that the members were given."""
    make, (bases, name, qualname, _, *others), (body, slots), *_, set_state = reduced
    members = kind.__members__
    values = {name: member._value_ for name, member in members.items()}
    body = {name: value for name, value in body.items() if name not in members}
    state = set_state, (body, slots), {name: vars(member) for name, member in members.items()}
    return make, (bases, name, qualname, values, *others), state, None, None, _fill_enum


def _fill_enum(kind: Any, state: Any) -> None:
    set_state, body, attributes = state
    set_state(kind, body)
    for name, member in kind.__members__.items():
        vars(member).update(attributes[name])
