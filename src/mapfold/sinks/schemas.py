"""One Arrow schema for a whole output, which another day's run of the job will also have.

A column's type is the declared one. Else it is the one *expected* from the job's code and input,
if its values fit that. Else it is the widest of its values' kind.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from mapfold.model.columns import ANY, MAX_PRECISION, QUOTIENT_SCALE, Columns, Type
from mapfold.model.errors import JobError

#: Spark's choice too. It leaves 20 digits before the point.
_USUAL_SCALE = 18
_TYPES = {
    "date": pa.date32(),
    "time": pa.time64("us"),
    "duration": pa.duration("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
#: For the types that leave something to the values, where there are none.
_DEFAULTS = {
    "any": pa.string(),
    "datetime": _TYPES["timestamp"],
    "decimal": pa.decimal128(MAX_PRECISION, _USUAL_SCALE),
}


def arrow_type(kind: Type, exact: bool = False) -> Any:
    """With `exact`, None if `kind` leaves something to the values."""
    name, parts = kind
    if name == "decimal" and parts:
        return pa.decimal128(*parts)
    if name in _DEFAULTS:
        return None if exact else _DEFAULTS[name]
    if not parts:
        return _TYPES.get(name) or pa.type_for_alias(name)
    inner = [arrow_type(part[1] if name == "struct" else part, exact) for part in parts]
    if any(each is None for each in inner):
        return None
    if name == "struct":
        return pa.struct(zip(dict(parts), inner))
    return pa.list_(*inner) if name == "list" else pa.map_(*inner)


def common_schema(
    names: Sequence[str], found: Iterable[Any], declared: Columns, expected: Columns, format: str
) -> Any:
    """`found` are the schemas of the batches."""
    kinds = dict.fromkeys(names, pa.null())
    for field in (field for schema in found for field in schema):
        try:
            kinds[field.name] = _unified(kinds[field.name], field.type)
        except (TypeError, ValueError) as error:
            raise unfit(field.name, format, error) from None
    for name, kind in kinds.items():
        own = declared.get(name, ANY)
        hint = expected.get(name, ANY) if own == ANY else own
        kinds[name] = arrow_type(own, exact=True) or _widened(kind, hint)
    return pa.schema(kinds.items())


def unfit(name: str, format: str, error: Exception) -> JobError:
    problem = "a whole number does not fit in 64 bits" if type(error) is OverflowError else error
    return JobError(
        f"the column {name} cannot be written as {format}: {problem}. "
        "Convert its values in the job, or declare its type in columns"
    )


def _unified(one: Any, other: Any) -> Any:
    """One that holds every value of both, unchanged."""
    both = (one, other)
    if one == other or pa.null() in both:
        return other if one == pa.null() else one
    if set(both) == {pa.int64(), pa.float64()}:
        return pa.float64()
    if all(pa.types.is_decimal(kind) or kind == pa.int64() for kind in both):
        whole, scale = map(max, zip(*map(_digits, both)))
        return pa.decimal256(whole + scale, scale)
    if all(pa.types.is_timestamp(kind) and kind.tz for kind in both):
        return one
    if all(map(pa.types.is_list, both)):
        return pa.list_(_unified(one.value_type, other.value_type))
    if all(map(pa.types.is_struct, both)):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = _unified(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields.items())
    raise TypeError(f"it mixes {one} and {other}")


def _digits(kind: Any) -> tuple[int, int]:
    """How many come before the point, and after it."""
    if kind == pa.int64():  # Any fits the usual scale. Among quotients, it is most likely a 0.
        return 1, 0
    return max(kind.precision - kind.scale, 0), max(kind.scale, 0)


def _widened(kind: Any, hint: Type) -> Any:
    if kind == pa.null():
        return arrow_type(hint)
    if kind == pa.int64() and hint.name == "float64":
        return pa.float64()
    if pa.types.is_decimal(kind) or (kind == pa.int64() and hint.name == "decimal"):
        whole, scale = _digits(kind)
        wanted = hint.parts[1:] if hint.name == "decimal" else ()
        for each in (*wanted, _USUAL_SCALE, QUOTIENT_SCALE, scale):
            if scale <= each <= MAX_PRECISION - whole:
                return pa.decimal128(MAX_PRECISION, each)
        return pa.decimal256(2 * MAX_PRECISION, scale)
    if pa.types.is_timestamp(kind) and kind.tz:
        return _TYPES["timestamptz"]
    if pa.types.is_list(kind):
        return pa.list_(_widened(kind.value_type, hint.parts[0] if hint.name == "list" else ANY))
    if pa.types.is_struct(kind):
        hints = dict(hint.parts) if hint.name == "struct" else {}
        fields = dict.fromkeys(hints, pa.null()) | {field.name: field.type for field in kind}
        return pa.struct((n, _widened(each, hints.get(n, ANY))) for n, each in fields.items())
    return kind
