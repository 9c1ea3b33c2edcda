"""Finding what a call means. Operators, attributes and displays are calls too.

The first of these that applies decides:

1. All arguments are constants, so CPython answers now (`constants.py`).
2. A rule for the callable takes these arguments, and emits code (`table.RULES`).
3. It makes a Native value, an exception or a named tuple, or is a built-in type's method.
4. It is a standard function that we replace, or have CPython run (`table.py`).

Otherwise it is compiled from its own source. A record that reaches one with none bails out.
"""

import sys
from collections.abc import Sequence
from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any

from mapfold.analysis.classes import is_own, is_simple
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.library.sequences import call_spread, is_named
from mapfold.compiler.lowering.routines import is_trusted
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules import (
    constants,
    containers,
    estimates,
    formatting,
    intrinsics,
    numbers,
    objects,
    patterns,
    sequences,
    tallies,
)
from mapfold.compiler.rules.table import (
    REPLACEMENTS,
    RULES,
    SPREADS,
    THROUGH_CPYTHON,
    Lowering,
    Rule,
)
from mapfold.compiler.runtime import cpython
from mapfold.compiler.values import (
    Caught,
    Const,
    Struct,
    Unsupported,
    Value,
    is_native,
    pack,
    type_of,
)
from mapfold.system.plugins import load

#: Importing them fills RULES.
RULE_MODULES = (
    *(containers, estimates, formatting, intrinsics),
    *(numbers, sequences, objects, patterns, tallies),
)


def apply(
    lowering: Lowering, target: Any, args: Sequence[Value], named: dict[str, Value]
) -> Result | None:
    """None if `target` is to be compiled from its own source."""
    if (folded := constants.fold(lowering, target, args, named)) is not None:
        return folded
    for each, first in RULES.get(id(target), ()):
        try:
            result = each(lowering, *first, *args, **named)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            continue  # The call does not fit this rule's parameters.
        if result is not None:
            return result
    if type(target) is FunctionType and is_trusted(target):
        return None
    if objects.involves_classes(target, args):
        own: Rule = load("mapfold.compiler.rules.classes:apply")
        if (result := own(lowering, target, args, named)) is not None:
            return result
    if is_native(target):
        values = dict(zip(target.fields, args)) | named
        return Struct(target, tuple([values[field] for field in target.fields]))
    if isinstance(target, type) and issubclass(target, Exception) and not named:
        return Const(Caught(target)) if lowering.trusted or _is_simple(target, args) else _refuse()
    if isinstance(target, MethodDescriptorType) and args:  # As in `map(str.strip, fields)`.
        if type_of(args[0]) is not target.__objclass__:
            raise Unsupported
        spelled = [args[0], Const(target.__name__), *args[1:]]
        return lowering.call(Const(ops.call_method), spelled, named)
    if isinstance(target, BuiltinMethodType):  # As in `key=TABLE.get`.
        receiver = Const(target.__self__)
        if objects.own_method(lowering, receiver, target.__name__):
            spelled = [receiver, Const(target.__name__), *args]
            return lowering.call(Const(ops.call_method), spelled, named)
    if type(target) is MethodType and is_named(target.__self__) and target.__name__ == "_make":
        rest = args[0] if len(args) == 1 and not named else _refuse()
        return apply_spread(lowering, Const(target.__self__), [], rest)
    if is_named(target):
        return containers.named_tuple(target, args, named) or _refuse()
    if method := objects.own_method(lowering, Const(target), "__call__"):
        return lowering.call(
            Const(method), [objects.as_native(lowering, Const(target)) or _refuse(), *args], named
        )
    name = public_name(target)
    if name in REPLACEMENTS:
        return lowering.run(load(REPLACEMENTS[name]), *args, **named)
    if name in THROUGH_CPYTHON and not named:
        return lowering.run(cpython.call, Const(target), Const(THROUGH_CPYTHON[name]), *args)
    return None


def apply_spread(lowering: Lowering, callee: Value, args: list[Value], rest: Value) -> Result:
    """`callee(*args, *rest)`. Records bail out unless `rest` fills every parameter."""
    target: Any = callee.value if isinstance(callee, Const) else None
    owner = args[0].value if target is ops.call_method and isinstance(args[0], Const) else None
    if owner is set or isinstance(owner, ModuleType) or is_own(owner):
        member = lowering.call(Const(getattr), args[:2])
        return apply_spread(
            lowering, member if isinstance(member, Const) else _refuse(), args[2:], rest
        )
    if target is ops.call_method and type_of(args[0]) is set and args[1:] == [Const("union")]:
        return lowering.run(load("mapfold.compiler.library.sets:united"), args[0], rest)
    of_set = type(target) is MethodDescriptorType and target.__objclass__ is set
    name = f"builtins.set.{target.__name__}" if of_set else public_name(target)
    if not args and (row := SPREADS.get(name or "")):
        return lowering.run(load(row), rest)
    if is_named(target):
        count = len(target._fields)
    elif type(target) is FunctionType:
        count = target.__code__.co_argcount
    elif type(target) is MethodType and type(target.__func__) is FunctionType:
        count = target.__func__.__code__.co_argcount - 1
    elif isinstance(target, type) and is_simple(target) and target.__init__ is not object.__init__:  # type: ignore[misc]
        count = target.__init__.__code__.co_argcount - 1  # type: ignore[misc]
    else:
        raise Unsupported
    places = Const(tuple(range(count - len(args))))
    return lowering.run(call_spread, callee, pack(*args), rest, places)


def _is_simple(exception: type, args: Sequence[Value]) -> bool:
    """Whether making one surely gives an instance of this very class, and does nothing else."""
    if any(type(getattr(exception, name)) is FunctionType for name in ("__new__", "__init__")):
        return False
    if issubclass(exception, OSError | SyntaxError):
        return len(args) < 2
    return not issubclass(exception, UnicodeError | ExceptionGroup)


def _refuse() -> Value:
    raise Unsupported


def public_name(target: Any) -> str | None:
    """Such as `math.floor` or `datetime.datetime.strptime`, if it is the standard library's."""
    owner = getattr(target, "__self__", None)
    holder: Any = target
    if isinstance(owner, type):
        holder = owner
    module = str(getattr(holder, "__module__", "")).removeprefix("_")
    name = getattr(target, "__name__", None)
    if module.partition(".")[0] not in sys.stdlib_module_names or not isinstance(name, str):
        return None
    # A wrapper may have copied the name of what it wraps.
    homes = sys.modules.get(module), sys.modules.get(f"_{module}")
    if not any(getattr(home, getattr(holder, "__name__", ""), None) is holder for home in homes):
        return None
    return f"{module}.{owner.__name__}.{name}" if isinstance(owner, type) else f"{module}.{name}"
