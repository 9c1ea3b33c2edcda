"""What is known of the job's own classes: plain ones, dataclasses, named tuples and enums."""

import sys
from abc import ABC, ABCMeta
from enum import EnumType, Flag
from functools import cache
from types import FunctionType
from typing import Any, Generic

from mapfold.analysis.own import OwnCode
from mapfold.analysis.stdlib import ANNOTATE, MISSING

#: With one of these, even making an instance or reading a field could do anything.
_HOOKS = ("__new__", "__del__", "__getattr__", "__getattribute__", "__setattr__", "__ne__")
_ENUM_HOOKS = (*_HOOKS[1:], "__eq__", "__hash__")
_EMPTY_BASES = (object, ABC, Generic)
_OF_EMPTY_CLASS = vars(type("Empty", (), {})).keys() | {"__firstlineno__", "__static_attributes__"}
OWN_CODE = OwnCode(())


def definer(kind: type, name: str) -> type | None:
    return next((each for each in kind.__mro__ if name in vars(each)), None)


def member(kind: type, name: str) -> Any:
    """As the class body left it, or MISSING."""
    return vars(owner)[name] if (owner := definer(kind, name)) else MISSING


def is_generated(kind: type, name: str) -> bool:
    """Whether `dataclass` wrote this method."""
    owner, function = definer(kind, name), member(kind, name)
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if not (code and owner and "__dataclass_fields__" in vars(owner)):
        return False
    from_text = code.co_filename == "<string>" and "__create_fn__" in code.co_qualname
    return from_text or function.__module__ == "dataclasses"


def is_written(kind: type, name: str) -> bool:
    """Whether it is a method whose source is the job's."""
    function = member(kind, name)
    function = getattr(function, "__func__", function)
    return type(function) is FunctionType and function in OWN_CODE and not is_generated(kind, name)


@cache
def is_simple(kind: type) -> bool:
    """Whether it is the job's, and an instance is no more than its attributes."""
    bases = [each for each in kind.__mro__ if each not in _EMPTY_BASES]
    return (
        type(kind) in (type, ABCMeta)
        and bool(bases)
        and all(each in OWN_CODE for each in bases)
        and all(
            definer(kind, hook) in (None, object) or is_generated(kind, hook) for hook in _HOOKS
        )
        and not getattr(kind, "__abstractmethods__", None)
    )


def is_enum(kind: type) -> bool:
    return type(kind) is EnumType and _is_usual_enum(kind)


@cache
def _is_usual_enum(kind: Any) -> bool:
    """Whether it is one whose only instances are its members, which compare as usual."""
    return (
        not issubclass(kind, Flag)
        and getattr(kind, "_member_type_", None) in (object, str, int)
        and not any(is_written(kind, hook) for hook in _ENUM_HOOKS)
        and len(kind) > 0
    )


def is_named(kind: Any) -> bool:
    """Whether it is a `namedtuple`, with any methods but special ones."""
    if not (isinstance(kind, type) and kind.__bases__ == (tuple,) and hasattr(kind, "_fields")):
        return False
    special = {name for name, each in vars(kind).items() if callable(each) and "__" in name}
    made = {"__new__", "__repr__", "__getnewargs__", "__replace__", ANNOTATE}
    return special <= {*made, "__str__"}


def is_own(kind: Any) -> bool:
    return isinstance(kind, type) and _is_own(kind)


@cache
def _is_own(kind: type) -> bool:
    return is_simple(kind) or is_enum(kind) or is_named(kind)


def is_plain_exception(kind: Any) -> bool:
    """Whether it is a class of exceptions in which the job has put no code and no data."""
    if not (type(kind) is type and issubclass(kind, BaseException)):
        return False
    own = (vars(base) for base in kind.__mro__ if base in OWN_CODE)
    return all(names.keys() <= _OF_EMPTY_CLASS for names in own)


def fields(kind: type, name: str = "__dataclass_fields__") -> list[Any]:
    """Those that a dataclass had when it got the method `name`."""
    found: list[Any] = list(sys.modules["dataclasses"].fields(definer(kind, name)))
    return found


def functions_of(held: Any) -> list[FunctionType]:
    """What using a class's `member` may run."""
    parts = (held.fget, held.fset, held.fdel) if isinstance(held, property) else (held,)
    functions = (getattr(each, "__func__", each) for each in parts)
    return [each for each in functions if type(each) is FunctionType]


def is_computed(held: Any) -> bool:
    """Whether a descriptor does something that `functions_of` does not show."""
    standard = type(held).__module__ in ("builtins", "collections", "_collections", "enum")
    return not standard and not functions_of(held)


@cache
def has_code(kind: type, name: str) -> bool:
    """Whether this attribute is a method, a property or another descriptor of the job's."""
    held = member(kind, name)
    if not hasattr(type(held), "__get__") or is_generated(kind, name):
        return False
    return is_computed(held) or any(each in OWN_CODE for each in functions_of(held))
