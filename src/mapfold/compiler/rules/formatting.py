"""`%` and `str.format` with a constant template, as the f-string that would give the same."""

import operator as op
import re
from _string import formatter_parser  # type: ignore[import-not-found]
from enum import Enum

from mapfold.analysis import classes
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.values import Const, Value, pack, parts_of, type_of
from mapfold.system.plugins import load

_TYPES = {"s": (str, int, float, bool, type(None), list), "d": (int,), "f": (float, int)}
_NO_SPEC = Const("")


def _joined(lowering: Lowering, fields: list[tuple[Value, Value]]) -> Result:
    kept = [pack(*field) for field in fields if field != (_NO_SPEC, _NO_SPEC)]
    return lowering.run(load("mapfold.compiler.library.text:formatted"), pack(*kept))


@rule(op.mod)
def _percent(lowering: Lowering, template: Value, given: Value) -> Result | None:
    if not (type(template) is Const and type(template.value) is str):
        return None
    values = list(parts_of(given) or ()) if type_of(given) is tuple else [given]
    pieces = re.split(r"%(%|s|(?:0[1-9])?[di]|(?:\.[0-9])?f)", template.value)
    if "%" in "".join(pieces[::2]) or len(pieces[1::2]) - pieces.count("%") != len(values):
        return None
    fields: list[tuple[Value, Value]] = []
    for at, piece in enumerate(pieces):
        if at % 2 == 0 or piece == "%":
            fields.append((Const(piece), _NO_SPEC))
            continue
        spec, value = piece.replace("i", "d"), values.pop(0)
        has_text = spec == "s" and type_of(value).__module__ in ("datetime", "decimal")
        has_text |= spec == "s" and _formats_as_str(type_of(value))
        if type_of(value) not in _TYPES[spec[-1]] and not has_text:
            return None
        fields.append((value, Const(spec.removesuffix("s"))))
    return _joined(lowering, fields) if len(pieces) > 1 + 2 * pieces.count("%") else None


def _formats_as_str(kind: type) -> bool:
    """Of the job's own classes. A named tuple is left out, since `%` may spread it."""
    usual = classes.definer(kind, "__format__") in (object, Enum)
    return classes.is_own(kind) and usual and not issubclass(kind, tuple)


@rule(ops.call_method)
def _format(
    lowering: Lowering, template: Value, name: Const, /, *args: Value, **named: Value
) -> Result | None:
    if not (name.value == "format" and type(template) is Const and type(template.value) is str):
        return None
    try:
        pieces = list(formatter_parser(template.value))
    except ValueError:
        return None
    names = [field for _, field, _, _ in pieces if field is not None]
    if "" in names and any(field.isdigit() for field in names):
        return None
    given = {str(at): value for at, value in enumerate(args)} | named
    numbers = map(str, range(len(names)))
    fields: list[tuple[Value, Value]] = []
    for text, field, spec, conversion in pieces:
        fields.append((Const(text), _NO_SPEC))
        if field is not None:
            value = given.get(field or next(numbers))
            if value is None or conversion or "{" in spec:
                return None
            fields.append((value, Const(spec)))
    return _joined(lowering, fields)
