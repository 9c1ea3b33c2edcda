"""Deciding which attributes are tallies. `library/tallies.py` says what those are."""

from typing import Any

from mapfold.analysis import classes
from mapfold.compiler.codecs.base import codec_for, walk
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.values import (
    FALSE,
    TRUE,
    Const,
    SetsAttribute,
    Unsupported,
    Value,
    shape_of,
    type_of,
)
from mapfold.system.plugins import load

_LIBRARY = "mapfold.compiler.library.tallies:"
_KEY_TYPES = {str, int, bool, type(None), tuple}


@rule(ops.is_tally)
def _is_tally(lowering: Lowering, owner: Value, name: Const, how: Const) -> Value:
    if lowering.tallies is None or not isinstance(owner, Const):
        return FALSE
    kind: Any = type(owner.value)
    hooked = classes.definer(kind, "__setattr__") is not object
    if hooked or not kind.__dictoffset__ or hasattr(classes.member(kind, name.value), "__set__"):
        return FALSE
    key = id(owner.value), name.value, how.value
    if key not in lowering.tallies:
        if any(each[:2] == key[:2] for each in lowering.tallies):
            return FALSE  # Two tables would lose the order in which keys first came.
        tally = load(_LIBRARY + "Tally")(
            owner.value, name.value, load(_LIBRARY + "KINDS")[how.value]
        )
        if not tally.is_sound():
            return FALSE
        lowering.tallies[key] = tally
    return TRUE


@rule(ops.add_to_tally)
def _add_to_tally(
    lowering: Lowering, owner: Const, name: Const, how: Const, key: Value, amount: Value
) -> Result:
    assert lowering.tallies is not None
    if lowering.refuses_effects:
        raise Unsupported
    is_int = type_of(amount) in (int, bool) and type(shape_of(amount)) is not Const
    if not is_int or not {each.kind for each in walk([codec_for(key)])} <= _KEY_TYPES:
        raise SetsAttribute(f"sets the attribute {name.value}")
    table = lowering.tallies[id(owner.value), name.value, how.value].table
    return lowering.run(load(_LIBRARY + "bump"), Const(table), key, amount)
