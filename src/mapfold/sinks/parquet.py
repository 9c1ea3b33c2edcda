"""Parquet. Tasks make Arrow batches, and the driver writes them under one schema."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from importlib.util import find_spec
from typing import IO, Any, Self

from mapfold.model.columns import Columns
from mapfold.model.errors import JobError, UsageError, missing_extra
from mapfold.model.settings import MB
from mapfold.sinks.columns import Table
from mapfold.sinks.native import Printed, rows_in
from mapfold.sinks.tables import Head, TableEncoder, as_batch, batches, heads
from mapfold.system.pyarrow import import_pyarrow

_ROW_GROUP_SIZE = 16 * MB
_SLICE_SIZE = MB
#: How many of a column's values are sampled, and the most different ones for a dictionary.
_SAMPLED, _MOST_NUMBERS, _MOST_TEXTS = 512, 16_000, 64_000
_CODECS = {"gz": "gzip", "zst": "zstd"}


class ParquetEncoder(TableEncoder):
    """A batch's detail is its Arrow schema, and its body the Arrow batch, both serialized; or
    else a kernel `Printed` it.

    pyarrow starts threads, so the driver must not import it until its last task has been forked.
    """

    suffix, title = ".parquet", "Parquet"
    gathers = 2 * MB

    def __init__(self, columns: Columns | None) -> None:
        if not find_spec("pyarrow"):
            raise missing_extra("Parquet", "parquet")
        super().__init__(columns)
        self.encodings = rows_in("arrow", columns)
        self._codec = "snappy"
        self._schema: Any = None

    def encode_table(self, table: Table) -> bytes:
        import_pyarrow()
        from mapfold.sinks.arrow import as_record_batch

        batch = as_record_batch(table, self.columns, self.title)
        head = Head(table.heading, batch.num_rows, batch.schema.serialize().to_pybytes())
        return as_batch(head, batch.serialize())

    def compressing(self, codec: str) -> "ParquetEncoder":
        if codec not in _CODECS:
            raise UsageError(f"Parquet cannot be compressed with {codec}; use gz or zst")
        encoder = copy(self)
        encoder._codec = _CODECS[codec]
        return encoder

    def for_output(self, pieces: Sequence[str]) -> Self:
        import_pyarrow()
        from mapfold.sinks.arrow import stored_schemas
        from mapfold.sinks.schemas import common_schema

        encoder = super().for_output(pieces)
        found = stored_schemas(heads(pieces))
        known = self.columns or {}, self.expected()
        schema = common_schema(encoder.names or (), found, *known, self.title)
        encoder._schema = schema.with_metadata(self.metadata) if self.metadata else schema
        return encoder

    def _outlined(self, detail: Any) -> Any:
        return Printed((), detail.types) if isinstance(detail, Printed) else detail

    @property
    def layout(self) -> object:
        return self._schema, self._schema.metadata

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        from mapfold.sinks.arrow import fitted, stored_batch

        schema = self._schema or self.for_output(pieces)._schema
        stored = (stored_batch(head, body) for head, body in batches(pieces))
        try:
            groups = _row_groups(_recut(fitted(each, schema, self.title) for each in stored))
            group = next(groups, None)
            options = {"compression": self._codec, "use_dictionary": _repetitive(group)}
            # pyarrow lets go of the GIL, so one group is gathered while the last is encoded.
            with ParquetWriter(part, schema, **options) as writer, ThreadPoolExecutor(1) as thread:
                while group is not None:
                    following = thread.submit(next, groups, None)
                    writer.write_table(group)
                    group = following.result()
        except pa.ArrowException as error:
            raise JobError(f"the output cannot be written as Parquet: {error}") from None


def _row_groups(slices: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa

    group, size = [], 0
    for batch in slices:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_SIZE:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


def _repetitive(group: Any) -> list[str] | bool:
    """The columns that are worth a dictionary. For any other it is slower, and no smaller."""
    if group is None or group.num_rows < 32 * _SAMPLED:
        return True
    if any(field.type.num_fields for field in group.schema):  # Their leaves would have to be named.
        return True

    def repeats(column: Any) -> bool:
        sample = [column[row] for row in range(0, len(column), len(column) // _SAMPLED)]
        present = [item for item in sample if item.is_valid]
        most = _MOST_TEXTS if column.type == "string" else _MOST_NUMBERS
        # With that many different values, this is how many repeats a sample has on average.
        return len(present) - len(set(present)) >= len(present) ** 2 // (2 * most)

    return [name for name, column in zip(group.schema.names, group.columns) if repeats(column)]


def _recut(stored: Iterable[Any]) -> Iterator[Any]:
    """The same rows, cut at places that depend on them alone, as a part's bytes must."""
    import pyarrow as pa

    held: list[Any] = []
    wanted = missing = 16
    for batch in stored:
        while batch.num_rows >= missing:
            whole = pa.concat_batches([*held, batch.slice(0, missing)])
            yield whole
            batch, held = batch.slice(missing), []
            wanted = missing = min(wanted * _SLICE_SIZE // (whole.nbytes + 1) + 1, 16 * wanted)
        held.append(batch)
        missing -= batch.num_rows
    if missing < wanted:
        yield pa.concat_batches(held)
