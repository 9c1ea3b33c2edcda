"""Attributes, methods and special methods: of Native classes, and of constant objects."""

import operator as op
import sys
from collections.abc import Sequence
from enum import EnumType
from functools import partial
from types import (
    FunctionType,
    GetSetDescriptorType,
    ModuleType,
    NoneType,
)
from typing import Any

from mapfold.analysis import classes
from mapfold.analysis.ownership import GRADUAL, KNOWN_BY_NAME
from mapfold.compiler.codecs.base import codec_for, walk
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import opened_constant
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.walk import Result, is_raised
from mapfold.compiler.rules.table import (
    CONSTANT_TYPES,
    REPLACEMENTS,
    SPECIAL_METHODS,
    Lowering,
    rule,
)
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.compiler.runtime.text.strings import METHODS_THROUGH_CPYTHON, Str, concatenated
from mapfold.compiler.values import (
    FALSE,
    NONE,
    TRUE,
    Caught,
    Const,
    Raised,
    Scalar,
    SetsAttribute,
    Struct,
    Unsupported,
    Value,
    is_native,
    opened,
    pack,
    parts_of,
    type_of,
)
from mapfold.system.plugins import load

#: Values from two of these families are never equal.
_FAMILIES: dict[type, object] = {int: int, bool: int, float: int, set: set, frozenset: set}
_FAMILIES |= {kind: kind for kind in (str, bytes, NoneType, tuple, list, dict)}
_MISSING = object()


def is_own_object(value: Value) -> bool:
    """Whether `rules/classes.py` knows it. A constant instance is read where it lies instead."""
    kind = type_of(value)
    return classes.is_own(kind) and (type(value) is Struct or classes.is_enum(kind))


def involves_classes(target: Any, args: Sequence[Value]) -> bool:
    if classes.is_own(target) or (args and type_of(args[0]) is EnumType):
        return True
    return any(map(is_own_object, args))


def _classes(module: str, name: str) -> Any:
    """Imported only by a job that has classes."""
    return load(f"mapfold.compiler.rules.{module}:{name}")


def native_for(lowering: Lowering, constant: Value) -> Struct | None:
    kind = type_of(constant)
    row = CONSTANT_TYPES.get(f"{kind.__module__}.{kind.__qualname__}")
    if row is None:
        return None
    native = load(row)
    if isinstance(constant, Const) and hasattr(native, "parts_for"):
        lowering.opened[id(constant.value)] = constant.value
        return Struct(native, tuple(map(Const, native.parts_for(constant.value))))
    return Struct(native, (constant,))


def own_method(lowering: Lowering, value: Value, name: str) -> FunctionType | None:
    native = as_native(lowering, value)
    method = getattr(native.kind, name, None) if native else None
    return method if type(method) is FunctionType else None


def as_native(lowering: Lowering, value: Value) -> Struct | None:
    value = opened(value)
    if isinstance(value, Const):
        known = type(value.value) is list and len(value.value) <= MAX_PARTS
        return None if known else native_for(lowering, value)
    return value if isinstance(value, Struct) and is_native(value.kind) else None


def _special(lowering: Lowering, name: str, subject: Value, *args: Value) -> Result | None:
    native = as_native(lowering, subject)
    method = getattr(native.kind, name, None) if native else None
    return lowering.run(method, native, *args) if native and type(method) is FunctionType else None


@rule(op.eq)
def _unrelated(lowering: Lowering, left: Value, right: Value) -> Value | None:
    if type_of(left) is type and type_of(right) is type:
        return Const(left == right)
    one, other = _FAMILIES.get(type_of(left)), _FAMILIES.get(type_of(right))
    if NONE in (left, right) and type_of(left) is not type_of(right):
        return (
            FALSE
            if (one and other) or as_native(lowering, left) or as_native(lowering, right)
            else None
        )
    return FALSE if one and other and one is not other else None


@rule(*SPECIAL_METHODS, with_callable=True)
def _operator(lowering: Lowering, function: Any, subject: Value, *args: Value) -> Result | None:
    if args and type_of(subject) is str and is_own_object(args[0]):
        return None
    name = SPECIAL_METHODS[function]
    result = _special(lowering, name, subject, *args)
    if result is None and len(args) == 1:
        return _special(lowering, "__r" + name[2:], args[0], subject)
    return result


@rule(op.ne)
def _unequal(lowering: Lowering, left: Value, right: Value) -> Result:
    return lowering.run(sequences.unequal, left, right)


@rule(op.truth, bool)
def _truth(lowering: Lowering, value: Value) -> Result | None:
    native = as_native(lowering, value)
    if native is None:
        ours = isinstance(value, Const) and lowering.trusted and type_of(value) is not object
        asks = [getattr(type_of(value), name, None) for name in ("__bool__", "__len__")]
        ours = ours and FunctionType not in map(type, asks)
        return Const(bool(value.value)) if ours and isinstance(value, Const) else None
    if hasattr(native.kind, "__bool__"):
        return _special(lowering, "__bool__", value)
    return lowering.run(sequences.has_items, value) if hasattr(native.kind, "__len__") else TRUE


@rule(ops.get_slice)
def _slice(lowering: Lowering, subject: Value, *bounds: Value) -> Result | None:
    return _special(lowering, "sliced", subject, *bounds)


@rule(ops.mutate)
def _mutate(
    lowering: Lowering, subject: Value, name: Const, *args: Value, **named: Value
) -> Result | None:
    kind = getattr(subject, "kind", None)
    if method := getattr(kind, f"mutate_{name.value}", None):
        outcomes = lowering.outcomes(lowering.run(method, subject, *args, **named))
        for lowering.code.block, value in outcomes if name.value in GRADUAL else ():
            if is_raised(value):
                lowering.bail()
        return [each for each in outcomes if not (name.value in GRADUAL and is_raised(each[1]))]
    if not lowering.trusted:
        return None
    # Our own classes may use these names for ordinary methods.
    outcomes = lowering.outcomes(_method(lowering, subject, name, *args, **named))
    return [(block, pack(subject, result)) for block, result in outcomes]


@rule(ops.concatenate)
def _concatenate(lowering: Lowering, *parts: Value) -> Result:
    if all(isinstance(part, Const) for part in parts):
        return Const("".join([part.value for part in parts if isinstance(part, Const)]))
    return lowering.run(concatenated, pack(*parts)) if len(parts) > 1 else parts[0]


@rule(op.is_, op.is_not, with_callable=True)
def _identical(lowering: Lowering, operator: Any, left: Value, right: Value) -> Result | None:
    if type_of(left) is not type_of(right) and object not in (type_of(left), type_of(right)):
        return Const(operator is op.is_not)
    if type_of(left) is bool and type_of(right) is bool:
        return lowering.call(Const(op.eq if operator is op.is_ else op.ne), [left, right])
    if isinstance(left, Const) and isinstance(right, Const):
        # Whether two equal numbers or strings are one object is an accident.
        if type_of(left) not in _FAMILIES or left == NONE or lowering.trusted:
            return Const(operator(left.value, right.value))
        return None
    singleton = any(each in (NONE, Const(NotImplemented)) for each in (left, right))
    return Const(operator is op.is_not) if singleton else None


@rule(isinstance)
def _isinstance(lowering: Lowering, value: Value, kinds: Value) -> Value | None:
    if not isinstance(kinds, Const):
        return None
    if is_native(kinds.value):
        # Only a class with no fields, which has no instances of its own, stands for its subclasses.
        kind = getattr(opened(value), "kind", None)
        is_base = not kinds.value.fields and kinds.value in getattr(kind, "__mro__", ())
        return Const(is_base or kind is kinds.value)
    if type_of(value) is object:
        return FALSE if lowering.trusted else None
    if lowering.trusted and classes.is_enum(type_of(value)):
        return FALSE  # Our code would take it for a string or an int in registers.
    try:
        return Const(issubclass(type_of(value), kinds.value))
    except TypeError:
        return None


@rule(type)
def _type(lowering: Lowering, value: Value) -> Value | None:
    return None if type_of(value) is object and not lowering.trusted else Const(type_of(value))


@rule(op.or_)
def _union(lowering: Lowering, left: Value, right: Value) -> Value | None:
    kinds = [each.value for each in (left, right) if isinstance(each, Const)]
    plain = len(kinds) == 2 and all(type(k) in (type, NoneType, type(int | str)) for k in kinds)
    return Const(kinds[0] | kinds[1]) if plain and kinds != [None, None] else None


@rule(ops.catches)
def _catches(lowering: Lowering, exception: Const, kinds: Value) -> Value | None:
    named = kinds.value if isinstance(kinds, Const) else None
    every = named if type(named) is tuple else (named,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in every):
        return None
    return Const(issubclass(exception.value.kind, every))


@rule(ops.import_module)
def _import(lowering: Lowering, name: Const, top: Const) -> Value | None:
    package = name.value.partition(".")[0]
    if name.value not in sys.modules and package not in sys.stdlib_module_names:
        return None
    try:
        __import__(name.value)
    except ImportError as error:
        return Const(Raised(type(error)))
    return Const(sys.modules[package if top.value else name.value])


def _visible(lowering: Lowering, native: Struct, name: str) -> bool:
    public = hasattr(native.kind.stands_for, name) and not name.startswith("_")
    return lowering.trusted or public or name in getattr(native.kind, "shows", ())


@rule(getattr)
def _attribute(lowering: Lowering, subject: Value, name: Value) -> Result | None:
    if not isinstance(name, Const) or type(name.value) is not str:
        return None
    kind = type_of(subject)
    if is_own_object(subject):
        return _classes("classes", "attribute")(lowering, opened(subject), name.value)  # type: ignore[no-any-return]
    owner: Any = subject.value if kind is EnumType and isinstance(subject, Const) else None
    if owner and (found := _classes("enums", "class_attribute")(lowering, owner, name.value)):
        return found  # type: ignore[no-any-return]
    if not lowering.trusted and kind in _FAMILIES and not hasattr(kind, name.value):
        return Const(Raised(AttributeError))
    native = as_native(lowering, subject)
    if native and _visible(lowering, native, name.value):
        if name.value in native.kind.fields:
            field: Value = native.parts[native.kind.fields.index(name.value)]
            return field
        member = getattr(native.kind, name.value, None)
        if isinstance(member, property):
            return lowering.run(member.fget, native)
        if type(member) is FunctionType and not isinstance(subject, Const):
            return lowering.run(sequences.bound, Const(member), native)
    if isinstance(subject, Const) and not isinstance(subject.value, Caught):
        return _constant_attribute(lowering, subject, name.value)
    return None


@rule(setattr)
def _set_attribute(lowering: Lowering, subject: Value, name: Value, value: Value) -> None:
    if isinstance(name, Const) and not lowering.trusted:
        raise SetsAttribute(f"sets the attribute {name.value}")


def _constant_attribute(lowering: Lowering, subject: Const, name: str) -> Result | None:
    owner = subject.value
    lowering.attributes_read.add((id(owner), name))
    if not isinstance(owner, ModuleType):
        kind = type(owner)
        guesses = hasattr(kind, "__getattr__") and not (kind is EnumType and hasattr(owner, name))
        if type(kind.__getattribute__) is FunctionType or guesses:
            return None
        bases = owner.__mro__ if isinstance(owner, type) else kind.__mro__
        found = next((vars(c)[name] for c in bases if name in vars(c)), _MISSING)
        if isinstance(found, property) and not isinstance(owner, type):
            return lowering.call(Const(found.fget), [subject])
        # A descriptor may compute anything, unless it is one of the interpreter's own.
        own = type(found).__module__ in ("builtins", "collections", "_collections")
        steady = own and not (isinstance(found, GetSetDescriptorType) and kind.__module__ == "_io")
        if hasattr(type(found), "__get__") and not steady:
            return None
    return lowering.outside(lowering.fetched(partial(getattr, owner, name), name))


@rule(ops.call_method)
def _method(
    lowering: Lowering, subject: Value, name: Const, *args: Value, **named: Value
) -> Result:
    if is_own_object(subject):
        call = _classes("classes", "call_method")
        return call(lowering, opened(subject), name.value, args, named)  # type: ignore[no-any-return]
    native = as_native(lowering, subject)
    if native and _visible(lowering, native, name.value):
        method = getattr(native.kind, name.value, None)
        if type(method) is FunctionType:
            return lowering.run(method, native, *args, **named)
        if row := REPLACEMENTS.get(f"builtins.{native.kind.stands_for.__name__}.{name.value}"):
            return lowering.run(load(row), subject, *args, **named)
        if native.kind is Str and name.value in METHODS_THROUGH_CPYTHON and not named:
            function, kind = getattr(str, name.value), METHODS_THROUGH_CPYTHON[name.value]
            return lowering.run(cpython.call, Const(function), Const(kind), subject, *args)
    if isinstance(subject, Scalar) and name.value == "is_integer" and subject.type is float:
        return lowering.run(cpython.call, Const(float.is_integer), Const(bool), subject, *args)
    if type_of(subject) in (list, tuple) and name.value in ("index", "count", "copy"):
        return lowering.run(getattr(sequences, name.value), subject, *args, **named)
    member = _attribute(lowering, subject, name)
    if isinstance(member, Const) and isinstance(member.value, Raised):
        return member
    if name.value in KNOWN_BY_NAME and lowering.routine and isinstance(member, Const):
        package = str(getattr(member.value, "__module__", "") or "builtins").partition(".")[0]
        if lowering.routine.graph.changes_containers and package not in sys.stdlib_module_names:
            raise Unsupported
    if isinstance(member, list) and len(member) == 1:
        lowering.code.block, member = member[0]
    if isinstance(member, Const | Struct):
        return lowering.call(member, args, named)
    raise Unsupported


# Changes to instances, and what our own code does with them


@rule(ops.changes_instance)
def _changes_instance(lowering: "Lowering", subject: Value, method: Const) -> Value:
    kind = type_of(subject)
    if (
        not (type(subject) is Struct and classes.is_simple(kind))
        or method.value in subject.kind.names
    ):
        return FALSE
    return Const(not method.value or _classes("instances", "changes_self")(kind, method.value))


@rule(ops.set_attribute)
def _set_own_attribute(
    lowering: "Lowering", subject: Value, others: Const, name: Value, value: Value, forced: Const
) -> Any:
    if not (isinstance(name, Const) and type(name.value) is str):
        return None
    change = _classes("instances", "set_attribute")
    return change(lowering, subject, others, name.value, value, forced.value)


@rule(ops.call_changing, ops.initialise_base, with_callable=True)
def _call_changing(
    lowering: "Lowering",
    which: Any,
    subject: Value,
    others: Const,
    what: Const,
    /,
    *args: Value,
    **named: Value,
) -> Any:
    return _classes("instances", which.__name__)(lowering, subject, others, what.value, args, named)


@rule(sequences.attributes_of)
def _attributes_of(lowering: "Lowering", value: Value) -> Value:
    return pack(*opened(opened_constant(value)).parts)  # type: ignore[union-attr]


@rule(sequences.with_attributes)
def _with_attributes(lowering: "Lowering", kind: Const, names: Const, values: Value) -> Any:
    return _classes("instances", "with_attributes")(kind.value, names.value, parts_of(values))


@rule(sequences.stand_in)
def _stand_in(lowering: "Lowering", key: Value) -> Any:
    return _classes("classes", "stand_in")(lowering, key)


@rule(sequences.printable)
def _printable(lowering: "Lowering", value: Value) -> Any:
    if not any(classes.is_own(each.kind) for each in walk([codec_for(value)])):
        return value
    return _classes("classes", "printable")(lowering, value)


@rule(ops.call_with_mapping)
def _call_with_mapping(lowering: Lowering, callee: Value, mapping: Value) -> Any:
    if not (isinstance(callee, Const) and classes.is_own(callee.value)):
        return None
    return _classes("instances", "from_mapping")(lowering, callee.value, mapping)
