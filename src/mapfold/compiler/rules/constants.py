"""Calls whose arguments are all known: CPython answers them while we compile."""

import operator
from collections.abc import Sequence
from typing import Any

from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.rules.table import SPECIAL_METHODS, Lowering
from mapfold.compiler.runtime.core.machine import signed
from mapfold.compiler.values import Const, Raised, Struct, Unsupported, Value

_FUNCTIONS = {
    id(each)
    for each in (
        *(SPECIAL_METHODS.keys() - {iter}),
        *(operator.ne, operator.not_, operator.truth),
        *(abs, bool, chr, divmod, float, format, frozenset, int, len, max, min, ord, range),
        *(repr, round, set, sorted, str, str.maketrans, sum),
    )
}
#: On late data, they would walk a whole container for each record, so it had better be constant.
_WALKING = {id(each) for each in (frozenset, max, min, repr, set, sorted, str, sum)}
_IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None), range})
_CONTAINERS = frozenset({tuple, frozenset, list, set, dict})
_READING_METHODS = {"get", "index", "count"}
#: These can make something enormous, on a branch that the job may never take.
_GROWING = {id(operator.pow), id(operator.lshift), id(operator.mul)}
_LARGEST_OPERAND = 1 << 16
#: A loop over more constants than this is a loop, not that many copies of its body.
MAX_UNROLLED = 16


def is_plain(value: Any, depth: int = 3) -> bool:
    """Whether operating on it runs none of the user's code."""
    kind = type(value)
    if kind in _IMMUTABLE:
        return kind is not range or abs(value.stop - value.start) <= _LARGEST_OPERAND
    if kind not in _CONTAINERS or not depth:
        return False
    items = [*value, *value.values()] if kind is dict else value
    return _IMMUTABLE.issuperset(map(type, items)) or all(is_plain(x, depth - 1) for x in items)


def fold(
    lowering: Lowering, target: Any, args: Sequence[Value], named: dict[str, Value]
) -> Const | None:
    at_compile_time = hasattr(target, "at_compile_time") and lowering.trusted
    for each in (*args, *named.values()) if named else args:
        if type(each) is not Const:
            if at_compile_time or (id(target) in _WALKING and _is_late(*args, **named)):
                raise Unsupported
            return None
    held = [each.value for each in args if type(each) is Const]
    if at_compile_time:
        return Const(target(*held))
    keywords = {name: each.value for name, each in named.items() if type(each) is Const}
    if target is ops.call_method:
        receiver, name, *held = held
        if name.startswith("_") or not (type(receiver) in _IMMUTABLE or name in _READING_METHODS):
            return None
        if not is_plain(receiver) or not hasattr(receiver, name):
            return None
        target = getattr(receiver, name)
    elif target is ops.get_slice:
        if not all(map(is_plain, held)):
            return None
        return _evaluate(operator.getitem, [held[0], slice(*held[1:])], {})
    elif id(target) not in _FUNCTIONS or (target is set and not held):
        return None
    if not all(map(is_plain, [*held, *keywords.values()])) or _may_be_huge(target, held):
        return None
    result = _evaluate(target, held, keywords)
    return (
        Const(signed(result.value)) if lowering.ints_wrap and type(result.value) is int else result
    )


def _is_late(value: Value | None = None, /, *more: Value, **named: Value) -> bool:
    """Whether the only argument is a container of late data."""
    source = value.parts[0] if isinstance(value, Struct) and value.parts else None
    return isinstance(source, Const) and hasattr(source.value, "answers") and not (more or named)


def _may_be_huge(target: Any, held: list[Any]) -> bool:
    if id(target) not in _GROWING or (
        target is operator.mul and {*map(type, held)} <= {int, float}
    ):
        return False
    return any(type(each) is int and abs(each) > _LARGEST_OPERAND for each in held)


def _evaluate(function: Any, held: list[Any], keywords: dict[str, Any]) -> Const:
    try:
        return Const(function(*held, **keywords))
    except Exception as error:
        return Const(Raised(type(error)))
