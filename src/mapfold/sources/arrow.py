"""Turning a batch of Arrow columns into the dicts that mappers get."""

from collections.abc import Iterator
from typing import Any

from mapfold.sources.base import Records, Unreadable
from mapfold.sources.rows import dict_maker

#: What a value that Python cannot hold raises: a date past 9999, or text that is not UTF-8.
_UNFIT = (OverflowError, ValueError)


def as_records(batch: Any, rows: int) -> Iterator[Records | Unreadable]:
    """At most `rows` at a time. A row with a value that Python cannot hold is a bad record."""
    make = dict_maker(tuple(batch.schema.names))
    for start in range(0, batch.num_rows, rows):
        part = batch.slice(start, rows)
        try:
            records = make(zip(*map(_as_python, part.columns)))
        except _UNFIT:
            if part.num_rows == 1:
                yield _unreadable(part)
            else:  # By halves, so that a few bad rows cost little.
                yield from as_records(part, -(-part.num_rows // 2))
        else:
            yield Records(records, part.num_rows)


def _unreadable(row: Any) -> Unreadable:
    shown, cause = [], ""
    for name, column in zip(row.schema.names, row.columns):
        try:
            value = repr(_as_python(column)[0])
        except _UNFIT as error:
            value = column.to_string(skip_new_lines=True)[1:-1]
            cause = cause or f"Python cannot hold the value of {name!r}, a {column.type} ({error})"
        shown.append(f"{name!r}: {value}")
    return Unreadable(f"{{{', '.join(shown)}}}".encode(), cause)


def _as_python(column: Any) -> list[Any]:
    if hasattr(column, "dictionary"):  # Its own conversion makes an Arrow scalar of each value.
        column = column.dictionary_decode()
    if (kind := _in_microseconds(column.type)) != column.type:
        column = column.cast(kind, safe=False)
    values: list[Any] = column.to_pylist()
    return values


def _in_microseconds(kind: Any) -> Any:
    """Python's times hold no nanoseconds. pyarrow would fail, or use pandas if it is installed."""
    import pyarrow as pa

    def inner(field: Any) -> Any:
        return field.with_type(_in_microseconds(field.type))

    if getattr(kind, "unit", None) == "ns":
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", kind.tz)
        return pa.time64("us") if pa.types.is_time(kind) else pa.duration("us")
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(inner(kind.value_field))
    return kind
