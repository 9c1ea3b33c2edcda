"""A Result as an Arrow table, and as a pandas DataFrame."""

from collections.abc import Mapping
from typing import Any

from mapfold.model.columns import ANY, Columns
from mapfold.model.errors import JobError, missing_extra
from mapfold.sinks.columns import as_table, joined_heading
from mapfold.sources.pairs import PairFiles

try:
    import pyarrow as pa
except ImportError:
    raise missing_extra("A result as a table", "parquet") from None

from mapfold.sinks.arrow import as_record_batch, fitted
from mapfold.sinks.schemas import common_schema

_FORMAT = "an Arrow table"


def as_arrow(pairs: PairFiles, declared: Columns | None, expected: Columns) -> Any:
    batches, headings = [], []
    for keys, values in pairs.chunks():
        try:
            table = as_table(keys, values, declared)
            batches.append(as_record_batch(table, declared, _FORMAT))
        except TypeError as error:
            raise JobError(f"the result cannot be made a table: {error}") from None
        headings.append(table.heading)
    heading = joined_heading(headings)
    if_empty = declared or expected or dict.fromkeys(("key", "value"), ANY)
    names = heading.names if heading else list(if_empty)
    found = dict.fromkeys(batch.schema for batch in batches)
    schema = common_schema(names, found, declared or {}, expected, _FORMAT)
    batches.reverse()  # Each is let go of as soon as it has been fitted.
    return pa.Table.from_batches([fitted(batches.pop(), schema, _FORMAT) for _ in headings], schema)


def as_pandas(table: Any, options: Mapping[str, Any]) -> Any:
    """pandas would make whole numbers into floats wherever one is missing, which rounds them."""
    import pandas

    frame = table.to_pandas(**options)
    for name, column in zip(table.schema.names, table.columns):
        if pa.types.is_integer(column.type) and column.null_count and not options:
            nullable = pandas.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
            frame[name] = nullable.__from_arrow__(column)
    return frame
