"""Columns of Python values as Arrow arrays, for Parquet and for a caller's DataFrame.

Each batch takes the types of its own values. `schemas.py` then finds one schema for them all, and
`fitted` gives it to each.
"""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa

from mapfold.model.columns import ANY, Columns, Type
from mapfold.model.keys import order
from mapfold.sinks.columns import Table, fields_of
from mapfold.sinks.native import Printed
from mapfold.sinks.schemas import arrow_type, unfit
from mapfold.sinks.tables import Head
from mapfold.sinks.text import as_string
from mapfold.system.arrays import as_array

_NATIVE = frozenset(
    {bool, int, float, str, bytes, Decimal, datetime, date, time, timedelta, NoneType}
)
_ALWAYS_ALIKE = _NATIVE - {datetime, time}
_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def as_record_batch(table: Table, declared: Columns | None, format: str) -> Any:
    """Raises TypeError for a value that has no form in a table, such as a lock."""
    arrays = []
    for name, column in zip(table.heading.names, table.columns):
        kind = (declared or {}).get(name, ANY)
        if kind == ANY and not _NATIVE.issuperset(map(type, column)):
            column = list(map(_plain, column))
        try:
            arrays.append(_array(column, kind))
        except _UNFIT as error:
            raise unfit(name, format, error) from None
    return pa.RecordBatch.from_arrays(arrays, list(table.heading.names))


def stored_schemas(heads: Iterable[Head]) -> list[Any]:
    """The different ones among those of some batches."""
    details = (
        (head.heading.names, head.detail.types) if isinstance(head.detail, Printed) else head.detail
        for head in heads
    )
    return [
        pa.ipc.read_schema(pa.py_buffer(each))
        if isinstance(each, bytes)
        else pa.schema(zip(each[0], map(_printed_type, each[1])))
        for each in dict.fromkeys(details)
    ]


def stored_batch(head: Head, body: bytes) -> Any:
    """It shares the body's memory, as far as it can."""
    whole, detail = pa.py_buffer(body), head.detail
    if not isinstance(detail, Printed):
        return pa.ipc.read_record_batch(whole, *stored_schemas([head]))
    arrays = [_printed_array(whole, column) for column in detail.columns]
    batch = pa.RecordBatch.from_arrays(arrays, list(head.heading.names))
    if tuple(column.type for column in detail.columns) == detail.types:
        return batch
    return fitted(batch, stored_schemas([head])[0], "its declared type")


def _printed_array(body: Any, column: Any) -> Any:
    if column.type == ANY:
        return pa.nulls(column.length)
    kind, buffers = _printed_type(column.type), [body[at] for at in column.buffers]
    items = column.items and [_printed_array(body, column.items)]
    return pa.Array.from_buffers(kind, column.length, buffers, column.null_count, children=items)


def _printed_type(kind: Type) -> Any:
    if kind.name == "list":
        return pa.list_(_printed_type(*kind.parts))
    return pa.null() if kind == ANY else arrow_type(kind)


def fitted(batch: Any, schema: Any, format: str) -> Any:
    """Columns that it lacks are null."""
    if batch.schema == schema:
        return batch
    own, arrays = dict(zip(batch.schema.names, batch.columns)), []
    for field in schema:
        array = own.get(field.name)
        try:
            if array is None or array.null_count == len(array):
                array = pa.nulls(batch.num_rows, field.type)
            elif array.type != field.type and not _casts(array.type, field.type):
                array = as_array(array.to_pylist(), field.type)
            arrays.append(array if array.type == field.type else array.cast(field.type))
        except _UNFIT as error:
            raise unfit(field.name, format, error) from None
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _casts(kind: Any, wanted: Any) -> bool:
    """Arrow makes an integer a decimal only if there is room for any integer at all."""
    return not (pa.types.is_nested(kind) or (kind == pa.int64() and pa.types.is_decimal(wanted)))


def _array(column: Sequence[Any], declared: Type) -> Any:
    if (kind := arrow_type(declared, exact=True)) is not None:
        return as_array(column, kind)
    classes = set(map(type, column)) - {NoneType}
    if declared != ANY and not classes <= _NATIVE:
        column = list(map(_plain, column))
    if len(classes) > 1 or not classes <= _ALWAYS_ALIKE:
        _check_alike(column)
    if classes == {int, Decimal}:  # As where a sum of nothing is 0.
        column = [item if item is None else Decimal(item) for item in column]
    return as_array(column)


def _check_alike(column: Sequence[Any]) -> None:
    """Arrow would drop the time from a datetime among dates, and make True a 1.0 among floats."""
    kinds = set(map(type, column)) - {NoneType}
    present = [item for item in column if item is not None]
    if len(kinds) > 1 and kinds not in ({int, float}, {int, Decimal}):
        raise TypeError("it mixes " + " and ".join(sorted(kind.__name__ for kind in kinds)))
    if kinds == {datetime} and len({item.tzinfo is None for item in present}) > 1:
        raise TypeError("it mixes times with and without a zone")
    if kinds == {time} and any(item.tzinfo for item in present):
        raise TypeError("a time of day cannot have a zone")
    if kinds == {list}:
        _check_alike(list(chain.from_iterable(present)))
    if kinds == {dict}:
        for field in {field for item in present for field in item}:
            _check_alike([item[field] for item in present if field in item])


def _plain(item: Any) -> Any:
    """`item` in types that Arrow knows. An ObjectId, say, becomes its text."""
    if type(item) in _NATIVE:
        return item
    if (fields := fields_of(item)) is not None:
        return {as_string(name): _plain(part) for name, part in fields.items()}
    if isinstance(item, set | frozenset):
        item = sorted(item, key=order)
    if isinstance(item, list | tuple):
        return [_plain(part) for part in item]
    for method in ("tolist", "to_decimal", "to_pydatetime"):  # NumPy, BSON and pandas
        if hasattr(item, method):
            plain = getattr(item, method)()
            return _plain(plain) if type(plain) is not type(item) else None  # pandas' NaT
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    number = next((kind for kind in (int, float) if isinstance(item, kind)), None)
    return number(item) if number else as_string(item)
