"""What `match` and `with suppress` need to know while compiling."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mapfold.analysis import classes
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import rule
from mapfold.compiler.values import Const, Value, type_of

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

#: As in `case int(n)`, their one positional pattern is for the subject itself.
_WHOLE = (bool, dict, float, frozenset, int, list, set, str, tuple)
#: The flags by which CPython knows a sequence and a mapping.
_FLAGS = {list: 1 << 5, dict: 1 << 6}


@rule(ops.suppressed)
def _suppressed(lowering: "Lowering", function: Value, *kinds: Value) -> Value | None:
    held: Any = tuple([getattr(each, "value", None) for each in kinds])
    errors = all(isinstance(each, type) and issubclass(each, Exception) for each in held)
    return Const(held) if function == Const(suppress) and errors else None


@rule(ops.matches_as)
def _matches_as(lowering: "Lowering", subject: Value, family: Const) -> Value | None:
    kind = type_of(subject)
    if kind is object:
        return None
    if not kind.__flags__ & _FLAGS[family.value]:
        return Const(False)
    usual = kind in (list, tuple, dict, Counter, defaultdict) or classes.is_named(kind)
    return Const(True) if usual else None


@rule(ops.match_names)
def _match_names(lowering: "Lowering", kind: Value, count: Const, keywords: Const) -> Value | None:
    """None where CPython would raise TypeError."""
    if not (isinstance(kind, Const) and isinstance(kind.value, type)):
        return None
    known = (None,) if kind.value in _WHOLE else getattr(kind.value, "__match_args__", ())
    if type(known) is not tuple or len(known) < count.value:
        return None
    names = (*known[: count.value], *keywords.value)
    return Const(names) if len(set(names)) == len(names) else None


@rule(ops.match_part)
def _match_part(lowering: "Lowering", subject: Value, names: Const, at: Const) -> Result:
    name = names.value[at.value]
    return subject if name is None else lowering.call(Const(getattr), [subject, Const(name)])
