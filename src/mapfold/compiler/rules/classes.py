"""Operations on objects of the job's own classes. `dispatch` asks here when no other rule applies.

This follows Python's data model: look the name up on the class, and call what is found. What has no
source is in `instances.py` and `enums.py`.
"""

import operator as op
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType, MemberDescriptorType
from typing import TYPE_CHECKING, Any

from mapfold.analysis import classes
from mapfold.analysis.ownership import KNOWN_BY_NAME
from mapfold.analysis.stdlib import MISSING
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import Instance, Member, Named, opened_constant
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.outcomes import gathered, joined, then
from mapfold.compiler.lowering.walk import Result, is_raised
from mapfold.compiler.rules import enums, instances
from mapfold.compiler.rules.instances import method_of
from mapfold.compiler.rules.table import SPECIAL_METHODS
from mapfold.compiler.values import (
    FALSE,
    TRUE,
    Const,
    Raised,
    Struct,
    Unsupported,
    Value,
    opened,
    pack,
    parts_of,
    type_of,
)

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

_MIRRORED = {op.eq: op.eq, op.lt: op.gt, op.gt: op.lt, op.le: op.ge, op.ge: op.le}
#: Those that take one object, and the type that its special method must give.
_CONVERSIONS: dict[Any, tuple[str, type | None]] = {
    **{each: (SPECIAL_METHODS[each], None) for each in (op.neg, op.pos, op.invert)},
    **{kind: (f"__{kind.__name__}__", kind) for kind in (int, float)},
    abs: ("__abs__", None),
    len: ("__len__", int),
    iter: ("__iter__", object),
}
_BINARY = SPECIAL_METHODS.keys() - _CONVERSIONS.keys() - {op.getitem, op.contains}
_PRINTERS = ("mapfold.compiler.runtime.shuffle.", "mapfold.compiler.runtime.text.")
_BUILT_IN = (int, float, bool, str, type(None), tuple, list, dict, set)
_NOT_IMPLEMENTED, _NO_SPEC = Const(NotImplemented), Const("")


def apply(
    lowering: "Lowering", target: Any, args: Sequence[Value], named: dict[str, Value]
) -> Result | None:
    if isinstance(target, type) and classes.is_simple(target):
        return instances.construct(lowering, target, args, named)
    if isinstance(target, type) and classes.is_enum(target):
        return enums.by_value(lowering, target, *args) if len(args) == 1 and not named else None
    if args and isinstance(args[0], Const) and type_of(args[0]) is enums.EnumType:
        return enums.of_class(lowering, target, args[0].value, args[1:])
    if getattr(target, "__module__", None) == "dataclasses" and len(args) == 1:
        return instances.helper(lowering, target, args[0], named)
    rule = _RULES.get(id(target))
    if rule is None or named or not args:
        return None
    if len(args) not in _ARITIES.get(target, (2 if target in _BINARY else 1,)):
        return None
    return rule(lowering, target, *args)


def own(value: Value) -> Struct | None:
    value = opened(value)
    is_own = isinstance(value, Struct) and isinstance(value.kind, Instance | Member | Named)
    return value if is_own and isinstance(value, Struct) else None


# Attributes


def attribute(lowering: "Lowering", subject: Struct, name: str) -> Result | None:
    kind = type_of(subject)
    found = classes.member(kind, name)
    if name == "__class__":
        return Const(kind)
    if type(found) is property:
        return lowering.call(Const(found.fget), [subject])
    if isinstance(subject.kind, Member) and (stored := enums.attribute(lowering, subject, name)):
        return stored
    names = kind._fields if isinstance(subject.kind, Named) else getattr(subject.kind, "names", ())  # type: ignore[attr-defined]
    if name in names:
        field: Value = subject.parts[names.index(name)]
        return field
    if found is MISSING or type(found) is MemberDescriptorType:
        return None if lowering.trusted or name[:2] == "__" else Const(Raised(AttributeError))
    if type(found) is FunctionType and not classes.is_generated(kind, name):
        return lowering.run(sequences.bound, Const(found), subject)
    if type(found) in (staticmethod, classmethod) or not hasattr(type(found), "__get__"):
        return lowering.constant(partial(getattr, kind, name), name)
    return None


def call_method(
    lowering: "Lowering", subject: Struct, name: str, args: Sequence[Value], named: dict[str, Value]
) -> Result:
    kind = type_of(subject)
    if name in KNOWN_BY_NAME and lowering.routine and lowering.routine.graph.changes_containers:
        raise Unsupported
    if isinstance(subject.kind, Named) and name in ("_replace", "_asdict", "index", "count"):
        return instances.named_method(lowering, subject, name, args, named)
    if method := method_of(lowering, subject, name):
        return method(subject, *args, **named)
    if classes.definer(kind, name) in (str, int):
        call = lambda it: lowering.call(Const(ops.call_method), [it, Const(name), *args], named)  # noqa: E731
        return then(lowering, enums.underlying(lowering, subject), call)
    found = attribute(lowering, subject, name)
    if found is None:
        raise Unsupported
    return then(lowering, found, lambda callee: lowering.call(callee, args, named))


def _probe(
    lowering: "Lowering", target: Any, subject: Value, name: Value, *default: Value
) -> Result | None:
    """`hasattr`, and `getattr` with a default."""
    if not ((it := own(subject)) and isinstance(name, Const) and type(name.value) is str):
        return None
    if isinstance(it.kind, Member) or type(classes.member(type_of(it), name.value)) is property:
        return None
    found = attribute(lowering, it, name.value)
    if found is None or (target is getattr and not default):
        return found
    absent = isinstance(found, Const) and is_raised(found)
    return Const(not absent) if target is hasattr else default[0] if absent else found


# Operators


def _binary(lowering: "Lowering", operator: Any, left: Value, right: Value) -> Result | None:
    left, right = (opened_constant(each) for each in (left, right))
    one, other = type_of(left), type_of(right)
    if operator is op.mod and one is str:
        return None
    if not all(own(each) or type_of(each) in _BUILT_IN for each in (left, right)):
        return None
    if one is not other and issubclass(other, one) and own(left):
        return None  # A subclass may have the first say.
    name = SPECIAL_METHODS[operator]
    mirrored = SPECIAL_METHODS[_MIRRORED[operator]] if operator in _MIRRORED else "__r" + name[2:]
    forward, backward = method_of(lowering, left, name), method_of(lowering, right, mirrored)
    if not (forward or backward):
        return _inherited(lowering, operator, left, right)
    if issubclass(one, str | int | tuple if own(left) else str | tuple | list) and not forward:
        return None
    if lowering.routine and lowering.routine.graph.changes_containers:
        # The front end took the result for a new object, and the operands for merely read.
        if {one, other} & {list, dict, set}:
            return None
        forward, backward = (each and _no_container(lowering, each) for each in (forward, backward))

    def reflected(result: Value) -> Result:
        if result != _NOT_IMPLEMENTED:
            return result
        if backward and (one is not other or operator in _MIRRORED):
            return then(lowering, backward(right, left), settled)
        return settled(result)

    def settled(result: Value) -> Result:
        if result != _NOT_IMPLEMENTED:
            return result
        unrelated = isinstance(getattr(own(left) or own(right), "kind", None), Instance)
        return FALSE if operator is op.eq and one is not other and unrelated else lowering.bail()

    return then(lowering, forward(left, right) if forward else _NOT_IMPLEMENTED, reflected)


def _no_container(lowering: "Lowering", method: Callable[..., Result]) -> Callable[..., Result]:
    def checked(result: Value) -> Value:
        if type_of(result) in (list, dict, set):
            raise Unsupported
        return result

    return lambda *args: then(lowering, method(*args), checked)


def _inherited(lowering: "Lowering", operator: Any, left: Value, right: Value) -> Result | None:
    """Neither has a method of its own, so they act as the tuples, strings or ints they are."""
    one, other = opened(left), opened(right)
    if operator is op.eq and type_of(one) is type_of(other) and enums.is_member(one):
        return enums.same(lowering, one, other)
    if (plain := _as_built_in(lowering, left)) is not None:
        return then(lowering, plain, lambda it: lowering.call(Const(operator), [it, right]))
    if (plain := _as_built_in(lowering, right)) is not None:
        return then(lowering, plain, lambda it: lowering.call(Const(operator), [left, it]))
    return FALSE if operator is op.eq and type_of(one) is not type_of(other) else None


def _as_built_in(lowering: "Lowering", value: Value) -> Result | None:
    it = own(value)
    if it and isinstance(it.kind, Named):
        return pack(*it.parts)
    return enums.underlying(lowering, it) if it and issubclass(type_of(it), str | int) else None


def _identical(lowering: "Lowering", operator: Any, left: Value, right: Value) -> Result | None:
    if not (enums.is_member(opened(left)) and type_of(left) is type_of(right)):
        return None
    return enums.same(lowering, opened(left), opened(right), op.eq if operator is op.is_ else op.ne)


def _subscript(lowering: "Lowering", operator: Any, subject: Value, key: Value) -> Result | None:
    if method := method_of(lowering, subject, SPECIAL_METHODS[operator]):
        truth = lambda it: lowering.call(Const(bool), [it])  # noqa: E731
        result = method(subject, key)
        return then(lowering, result, truth) if operator is op.contains else result
    if (
        type_of(subject) in (list, tuple, str)
        and (index := _as_built_in(lowering, key)) is not None
    ):
        return then(lowering, index, lambda it: lowering.call(Const(operator), [subject, it]))
    return None


def _convert(lowering: "Lowering", function: Any, subject: Value) -> Result | None:
    name, wanted = _CONVERSIONS[function]

    def checked(result: Value) -> Result:
        if wanted is not None and type_of(result) is not wanted:
            raise Unsupported
        if function is len:
            return lowering.run(sequences.as_length, result)
        return lowering.call(Const(iter), [result]) if function is iter else result

    if method := method_of(lowering, subject, name):
        return then(lowering, method(subject), checked)
    if (plain := _as_built_in(lowering, subject)) is not None:
        return then(lowering, plain, lambda it: lowering.call(Const(function), [it]))
    return None


def _truth(lowering: "Lowering", function: Any, subject: Value) -> Result | None:
    def checked(result: Value) -> Result:
        return result if type_of(result) is bool else lowering.bail()

    if method := method_of(lowering, subject, "__bool__"):
        return then(lowering, method(subject), checked)
    plain = _as_built_in(lowering, subject)
    if method_of(lowering, subject, "__len__") and not issubclass(type_of(subject), int):
        plain = _convert(lowering, len, subject)
    if plain is not None:
        return then(lowering, plain, lambda it: lowering.call(Const(bool), [it]))
    return TRUE if own(subject) else None


def _immutable(lowering: "Lowering", function: Any, subject: Value) -> Value | None:
    """`a += b` is `a = a + b` unless the class has a method for it."""
    in_place = ("__i" + SPECIAL_METHODS[each][2:] for each in _BINARY)
    return (
        subject
        if own(subject) and not any(hasattr(type_of(subject), n) for n in in_place)
        else None
    )


# Text


def _text(
    lowering: "Lowering", function: Any, subject: Value, spec: Value = _NO_SPEC
) -> Result | None:
    it, kind = own(subject), type_of(subject)
    # The runtime's printers reserve room by a value's size. They are given `printable` values.
    if it is None or (
        lowering.routine and str(lowering.routine.function.__module__).startswith(_PRINTERS)
    ):
        return None

    def checked(result: Value) -> Result:
        return result if type_of(result) is str else lowering.bail()

    name = f"__{function.__name__}__"
    if method := method_of(lowering, it, name):
        return then(lowering, method(it, spec) if function is format else method(it), checked)
    if isinstance(it.kind, Member):
        return enums.text(lowering, function, it, spec)
    if function is repr:
        return instances.shown(lowering, it, kind.__name__, kind._fields) if parts_of(it) else None  # type: ignore[attr-defined]
    return _text(lowering, str if function is format else repr, it) if spec == _NO_SPEC else None


def printable(lowering: "Lowering", value: Value) -> Result:
    """As `sinks/text.py` spreads and spells it."""
    if (parts := parts_of(value)) is not None and issubclass(type_of(value), tuple):
        each = [partial(lowering.call, Const(sequences.printable), [part]) for part in parts]
        return gathered(lowering, each, lambda texts: pack(*texts))
    if own(value) is None:
        raise Unsupported(f"yields a {type_of(value).__name__} that only CPython can print")
    return joined(lowering, lowering.run(sequences.as_text, value))


def stand_in(lowering: "Lowering", key: Value) -> Result:
    key = opened(opened_constant(key))
    kind = type_of(key)
    if (plain := _as_built_in(lowering, key)) is not None:
        return plain
    if isinstance(key, Struct) and isinstance(key.kind, Member):
        return key.parts[0]
    made = all(classes.is_generated(kind, name) for name in ("__eq__", "__hash__", "__setattr__"))
    if not (made and isinstance(key, Struct)):
        raise Unsupported
    return instances.compared(key, "__eq__")


_ARITIES: dict[Any, tuple[int, ...]] = {getattr: (2, 3), format: (1, 2)}
_ARITIES |= dict.fromkeys((hasattr, op.getitem, op.contains, op.is_, op.is_not), (2,))
_RULES: dict[int, Callable[..., Result | None]] = {
    id(target): rule
    for rule, targets in (
        (_probe, (getattr, hasattr)),
        (_binary, _BINARY),
        (_identical, (op.is_, op.is_not)),
        (_subscript, (op.getitem, op.contains)),
        (_convert, _CONVERSIONS),
        (_truth, (op.truth, bool)),
        (_immutable, (ops.require_immutable,)),
        (_text, (str, repr, format)),
    )
    for target in targets
}
