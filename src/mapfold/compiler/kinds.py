"""The kinds of Struct that stand for objects of the job's own classes.

They are values like any other, held in registers. A change to an attribute makes a new value, which
is exact as long as the object has one name (`classes_in` is how that is checked).
"""

from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from mapfold.analysis import classes, stdlib
from mapfold.compiler.values import Const, Struct, Value, type_of
from mapfold.model.keys import order

SCALARS = (str, int, float, bool, type(None))


class Instance(NamedTuple):
    """Its parts are the attributes `names`, in the order in which they were first set."""

    stands_for: Any
    names: tuple[str, ...]


class Named(NamedTuple):
    """The kind of a named tuple."""

    stands_for: Any

    @property
    def has_items(self) -> bool:
        return True


class Member(NamedTuple):
    """Of an enum. Its one part is its place among `members`."""

    stands_for: Any
    #: Makes it differ from a `Named` of the same class, as tuples would not.
    is_member: bool = True


@cache
def members(kind: type[Enum]) -> tuple[Any, ...]:
    """In the order of keys, so that places compare as keys do; unless job code decides that."""
    return tuple(kind if classes.is_written(kind, "__lt__") else sorted(kind, key=order))


def as_struct(member: Enum) -> Struct:
    return Struct(Member(type(member)), (Const(members(type(member)).index(member)),))


def opened_constant(value: Value) -> Value:
    """A constant that can never change, such as `ORIGIN = Point(0, 0)`, as a variable would be."""
    held, kind = getattr(value, "value", None), type_of(value)
    if not isinstance(value, Const) or not classes.is_own(kind) or classes.is_enum(kind):
        return value
    if isinstance(held, tuple):
        return Struct(Named(kind), tuple(map(Const, held)))
    is_frozen = classes.is_generated(kind, "__setattr__")
    names = tuple(each.name for each in classes.fields(kind)) if is_frozen else ()
    parts = [stdlib.attribute(held, name) for name in names]
    if not names or not all(type(each) in SCALARS for each in parts):
        return value
    return Struct(Instance(kind, names), tuple(map(Const, parts)))


def classes_in(value: Any) -> set[type]:
    """Those whose instances a value may hold, even as the items of a list or in a generator."""
    if isinstance(value, Const):
        return classes_in(value.value) if isinstance(value.value, tuple) else set()
    if isinstance(value, tuple):  # A Struct, its kind or its parts; or codecs.
        return set().union(*map(classes_in, value))
    return {value} if isinstance(value, type) else set()
