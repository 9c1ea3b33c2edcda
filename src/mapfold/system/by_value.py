"""Pickling code that another process cannot import, where cloudpickle would alter or refuse it."""

import dataclasses
import functools
import marshal
import os
import sys
from enum import EnumType
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from mapfold.system.dispatching import is_dispatcher, register_all
from mapfold.system.plugins import is_importable

_CACHED = type(functools.cache(len))
#: The globals of functions that have arrived by value, by a token of the original's.
_globals: dict[str, dict[str, Any]] = {}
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
        if is_dispatcher(item) and not _is_importable(item):
            default, cases = (item.__wrapped__,), dict(item.registry)
            return functools.singledispatch, default, cases, None, None, register_all
        reduced = super().reducer_override(item)
        if kind is FunctionType and reduced is not NotImplemented:
            return _in_its_module(item, reduced)
        if not isinstance(item, type) or reduced is NotImplemented:
            return reduced
        if isinstance(item, EnumType):
            return _whole_enum(item, reduced)
        # `NamedTuple` sets its own, and refuses to be given any.
        has_slots = "__slots__" in vars(item) and not issubclass(item, tuple)
        return _with_slots(item, reduced) if has_slots else reduced


def _is_importable(function: Any) -> bool:
    module = getattr(function, "__module__", "")
    if _is_carried(module):
        return False
    return getattr(sys.modules.get(module), getattr(function, "__name__", ""), None) is function


def _is_carried(module: str) -> bool:
    return module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()


def _in_its_module(function: FunctionType, reduced: Any) -> Any:
    """cloudpickle gives the functions of each pickle globals of their own.

    Here a closure of an imported module has that module's, and those that travel share one copy.
    """
    name = function.__globals__.get("__name__", "")
    module = sys.modules.get(name)
    make, (code, copy, *others), (attributes, slots), *rest = reduced
    is_its_own = getattr(module, "__dict__", None) is function.__globals__
    if is_its_own and not _is_carried(name) and is_importable(name):
        names, slots = _Call(vars, (module,)), slots | {"__globals__": {}}
    else:
        names = _Call(_shared_globals, (f"{os.getpid()}:{id(function.__globals__)}", copy))
    return make, (code, names, *others), (attributes, slots), *rest


class _Call:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _shared_globals(token: str, copy: dict[str, Any]) -> dict[str, Any]:
    return _globals.setdefault(token, copy)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _with_slots(kind: Any, reduced: Any) -> Any:
    """cloudpickle's copy has a `__dict__`, so the caller could not unpickle its instances."""
    make, (metaclass, name, bases, body, *others), *rest = reduced
    return make, (metaclass, name, bases, body | {"__slots__": kind.__slots__}, *others), *rest


def _whole_enum(kind: Any, reduced: Any) -> Any:
    """cloudpickle makes members anew from their values, without aliases or the class's own code.

    Here each is a bare object at first, and then gets the attributes that it had.
    """
    make, (bases, name, qualname, _, *others), (body, slots), *_, set_state = reduced
    members = kind.__members__
    bare: dict[str, Any] = {"__new__": _bare_member, "__init__": _no_init}
    bare |= {name: (each._value_, _contents(each)) for name, each in members.items()}
    body = {name: value for name, value in body.items() if name not in members}
    state = set_state, (body, slots), {name: vars(each) for name, each in members.items()}
    return make, (bases, name, qualname, bare, *others), state, None, None, _fill_enum


def _contents(member: Any) -> Any:
    """The arguments for the string, number or date that a member also is."""
    base = member._member_type_
    if hasattr(base, "__getnewargs__"):
        return base.__getnewargs__(member)
    return () if base.__reduce__ is object.__reduce__ else base.__reduce__(member)[1]


def _bare_member(kind: Any, value: Any, contents: Any) -> Any:
    member = kind._member_type_.__new__(kind, *contents)
    vars(member)["_value_"] = value
    return member


def _no_init(*_: Any) -> None:
    pass


def _fill_enum(kind: Any, state: Any) -> None:
    set_state, body, attributes = state
    for name in ("__new_member__", "__init__"):
        if name in vars(kind) and getattr(kind, name) in (_bare_member, _no_init):
            delattr(kind, name)
    set_state(kind, body)
    for name, member in kind.__members__.items():
        vars(member).update(attributes[name])
