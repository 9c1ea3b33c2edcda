"""The type of an input's records, as far as its format tells."""

from collections.abc import Sequence
from typing import Any

from mapfold.model.columns import ANY, MAX_PRECISION, Type
from mapfold.model.errors import MapfoldError
from mapfold.sources.base import Split


def record_type(samples: Sequence[Split]) -> Type:
    """`samples` are a split of each input. The fields of them all are taken together."""
    fields: dict[str, Type] = {}
    for split in samples:
        try:
            fields |= fields_of(split)
        except (MapfoldError, OSError):  # A Result may outlive its input.
            continue
    if fields:
        return Type("struct", tuple(fields.items()))
    syntaxes = {getattr(getattr(split, "syntax", None), "name", "") for split in samples}
    return Type("string") if syntaxes == {"lines"} else ANY


def fields_of(split: Any) -> dict[str, Type]:
    """Empty unless its format has a schema or a header."""
    if hasattr(split, "field_types"):
        return dict(split.field_types())
    table = split.layout().table if hasattr(split, "layout") else None
    return dict.fromkeys(table.syntax.fieldnames if table else (), Type("string"))


def from_arrow(kind: Any) -> Type:
    """The type of the Python values that it gives, which have no width."""
    from pyarrow import types

    if types.is_dictionary(kind):
        return from_arrow(kind.value_type)
    if types.is_struct(kind):
        return Type("struct", tuple((field.name, from_arrow(field.type)) for field in kind))
    if types.is_decimal(kind):
        fits = 0 <= kind.scale <= MAX_PRECISION
        return Type("decimal", (MAX_PRECISION, kind.scale) if fits else ())
    if types.is_timestamp(kind):
        return Type("timestamptz" if kind.tz else "timestamp")
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return Type("list", (from_arrow(kind.value_type),))
    if types.is_integer(kind) or types.is_floating(kind):
        return Type("int64" if types.is_integer(kind) else "float64")
    name = str(kind).partition("[")[0].removeprefix("large_").removeprefix("fixed_size_")
    name = name.removesuffix("_view").rstrip("0123456789")
    return Type(name) if name in ("string", "binary", "bool", "date", "time", "duration") else ANY
