"""A Result as an Arrow table, and as a pandas DataFrame."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, repeat
from typing import Any

from mapfold.model.columns import ANY, Columns
from mapfold.model.errors import JobError, missing_extra
from mapfold.sinks import tables
from mapfold.sinks.columns import Heading, as_table, joined_heading
from mapfold.sinks.kept_columns import columns_beside
from mapfold.sources.pairs import PairFiles, in_chunks
from mapfold.system.pickling import message_offsets, read_messages

try:
    import pyarrow as pa
except ImportError:
    raise missing_extra("A result as a table", "parquet") from None

from mapfold.sinks.arrow import as_record_batch, fitted, stored_batch
from mapfold.sinks.schemas import common_schema

_FORMAT = "an Arrow table"


def as_arrow(pairs: PairFiles, declared: Columns | None, expected: Columns) -> Any:
    batches, headings = [], []
    for path in pairs.locations:
        for own, batch in _batches(path, declared):
            headings.append(own)
            batches.append(batch)
    heading = joined_heading(headings)
    if_empty = declared or expected or dict.fromkeys(("key", "value"), ANY)
    names = heading.names if heading else list(if_empty)
    found = dict.fromkeys(batch.schema for batch in batches)
    schema = common_schema(names, found, declared or {}, expected, _FORMAT)
    batches.reverse()  # Each is let go of as soon as it has been fitted.
    return pa.Table.from_batches([fitted(batches.pop(), schema, _FORMAT) for _ in headings], schema)


def _batches(path: str, declared: Columns | None) -> Iterator[tuple[Heading, Any]]:
    """Those of one file of pairs: as a kernel printed them, or else made now."""
    beside = columns_beside(path)
    stored: Iterable[Any] = tables.batches([beside]) if beside else repeat((None, b""))
    for is_printed, group in groupby(zip(message_offsets(path), stored), lambda it: bool(it[1][0])):
        if is_printed:
            yield from ((head.heading, stored_batch(head, body)) for _, (head, body) in group)
            continue
        offsets = [offset for offset, _ in group]
        for keys, values in in_chunks(read_messages(path, offsets[0], offsets[-1] + 1)):
            try:
                table = as_table(keys, values, declared)
                yield table.heading, as_record_batch(table, declared, _FORMAT)
            except TypeError as error:
                raise JobError(f"the result cannot be made a table: {error}") from None


def as_pandas(table: Any, options: Mapping[str, Any]) -> Any:
    """pandas would make whole numbers into floats wherever one is missing, which rounds them."""
    import pandas

    frame = table.to_pandas(**options)
    for name, column in zip(table.schema.names, table.columns):
        if pa.types.is_integer(column.type) and column.null_count and not options:
            nullable = pandas.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
            frame[name] = nullable.__from_arrow__(column)
    return frame
