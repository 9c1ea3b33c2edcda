"""Enums. A member is its place among its class's, so what CPython says of each is a table."""

import operator as op
from collections.abc import Callable, Sequence
from enum import Enum
from enum import EnumType as EnumType
from functools import partial
from typing import TYPE_CHECKING, Any

from mapfold.analysis import classes
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import Member, as_struct, members
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.outcomes import joined, then
from mapfold.compiler.lowering.routines import unrolled
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.constants import MAX_UNROLLED
from mapfold.compiler.values import NONE, Const, Raised, Struct, Unsupported, Value, opened, type_of

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

_TEXT_METHODS = ("__str__", "__repr__", "__format__")
_NO_SPEC = Const("")


def is_member(value: Value) -> bool:
    return isinstance(value, Struct) and isinstance(value.kind, Member)


def same(lowering: "Lowering", one: Any, other: Any, operator: Any = op.eq) -> Result:
    return lowering.call(Const(operator), [one.parts[0], other.parts[0]])


def _tabulated(lowering: "Lowering", subject: Struct, answer: Callable[[Any], Any]) -> Result:
    table = Const(tuple(map(answer, members(subject.kind.stands_for))))
    # Side data is known by identity, and must be the same each time that this is lowered.
    table = lowering.made.setdefault((Member, table), table)
    return lowering.call(Const(op.getitem), [table, subject.parts[0]])


def underlying(lowering: "Lowering", subject: Struct) -> Result:
    """The string or int that a member of a `StrEnum` or `IntEnum` is."""
    plain: Any = str.__str__ if issubclass(type_of(subject), str) else int.__int__
    return _tabulated(lowering, subject, plain)


def attribute(lowering: "Lowering", subject: Struct, name: str) -> Result | None:
    """`name`, `value`, or one that the class's `__init__` has given every member."""
    kind = subject.kind.stands_for
    stored = f"_{name}_" if classes.definer(kind, name) is Enum else name
    if not all(stored in vars(each) for each in kind):
        return None
    if lowering.foreign and any(lowering.foreign.constancy.has_volatile(x, stored) for x in kind):
        raise Unsupported

    def value(each: Enum) -> Any:
        return lowering.constant(partial(getattr, each, stored), name).value

    return _tabulated(lowering, subject, value)


def text(lowering: "Lowering", function: Any, subject: Struct, spec: Value) -> Result | None:
    kind = subject.kind.stands_for
    if not any(classes.is_written(kind, name) for name in _TEXT_METHODS):
        if function is not format:
            return _tabulated(lowering, subject, function)
        if spec == _NO_SPEC:
            return _tabulated(lowering, subject, format)
    elif function is not format and classes.member(kind, f"__{function.__name__}__") in (
        Enum.__str__,
        Enum.__repr__,
    ):
        return _tabulated(lowering, subject, function)
    if function is not format:
        return None
    as_text = classes.member(kind, "__format__") is Enum.__format__
    if (
        not (as_text or issubclass(kind, str | int))
        or classes.is_written(kind, "__str__") > as_text
    ):
        return None
    plain = lowering.call(Const(str), [subject]) if as_text else underlying(lowering, subject)
    return then(lowering, plain, lambda it: lowering.call(Const(format), [it, spec]))


def by_value(lowering: "Lowering", kind: Any, value: Value) -> Result | None:
    """`Colour(value)`."""
    if type_of(value) is kind:
        return value

    def missing() -> Result:
        if not classes.is_written(kind, "_missing_"):
            return Const(Raised(ValueError))
        return then(lowering, lowering.call(Const(kind._missing_), [value]), checked)

    def checked(result: Value) -> Result:
        if result == NONE:
            return Const(Raised(ValueError))
        return opened(result) if type_of(result) is kind else lowering.bail()

    return _look_up(lowering, kind, kind._value2member_map_, value, missing)


def _look_up(
    lowering: "Lowering", kind: Any, table: Any, key: Value, missing: Callable[[], Result]
) -> Result | None:
    kinds = set(map(type, table))
    if type_of(key) not in (str, int, type(None)) or not kinds <= {str, int}:
        return None
    if set(table.values()) != set(kind):  # A value that cannot be hashed is not in the table.
        return None
    places = {each: members(kind).index(member) for each, member in table.items()}
    places = lowering.made.setdefault((kind, tuple(places.items())), places)

    def member(place: Value) -> Result:
        return missing() if place == NONE else Struct(Member(kind), (place,))

    if len(places) <= MAX_UNROLLED // 2:
        found = lowering.run(sequences.find_among, Const(tuple(places.items())), key)
    else:
        found = lowering.call(Const(ops.call_method), [Const(places), Const("get"), key])
    return then(lowering, joined(lowering, found), member)


def of_class(lowering: "Lowering", target: Any, kind: Any, args: Sequence[Value]) -> Result | None:
    """`Colour[name]`, `len(Colour)`, and a loop over it."""
    if not classes.is_enum(kind):
        return None
    if target is op.getitem and len(args) == 1:
        return _look_up(lowering, kind, kind.__members__, args[0], lambda: Const(Raised(KeyError)))
    if target is iter and not args:
        return unrolled([as_struct(each) for each in kind])
    return Const(len(kind)) if target is len and not args else None


def class_attribute(lowering: "Lowering", kind: Any, name: str) -> Value | None:
    if not classes.is_enum(kind):
        return None
    if name in ("__members__", "_value2member_map_"):
        return Const(lowering.made.setdefault((kind, name), dict(getattr(kind, name))))
    return Const(kind[name]) if name in kind.__members__ else None
