"""A Python caller's DataFrame, or anything else that has `__arrow_c_stream__`.

The caller copies it to a scratch file, a batch at a time, so a stream may be larger than memory and
can still be read twice. Each batch is two messages: its `Layout`, and the batch in Arrow's own
format. With the layout a kernel reads the batch as it lies, so a task imports pyarrow only if it
has to make Python objects.
"""

import pickle
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

from mapfold.model.columns import Type
from mapfold.model.errors import JobError, UsageError, missing_extra
from mapfold.model.settings import MB
from mapfold.sources.arrow import as_records
from mapfold.sources.base import Batch, Consumed
from mapfold.sources.columns import Columns, Layout, block_of, layout_of
from mapfold.sources.files import File, FileSplit
from mapfold.sources.local import LocalFile
from mapfold.sources.pairs import GivenRecords
from mapfold.sources.schemas import from_arrow
from mapfold.system.memory import Buffer
from mapfold.system.pickling import read_message, write_message
from mapfold.system.pyarrow import import_pyarrow

_BATCH_SIZE = MB
_MOST_ROWS = 1 << 16
#: Rows become Python objects about this many bytes of them at a time.
_PYTHON_SIZE = 128 << 10
_LENGTH_SIZE = 8
#: pandas gives its index this name if it has none of its own.
_ROW_LABELS = "__index_level_"


class _Head(NamedTuple):
    rows: int
    #: With addresses counted from the start of the batch. None if kernels cannot read it.
    layout: Layout | None


class FrameSplit(FileSplit):
    #: It gives blocks without importing pyarrow, so the driver may compile for it before it forks.
    syntax = Columns

    def __init__(self, frame: "Frame", file: File, start: int, end: int, row: int) -> None:
        super().__init__(file, start, end)
        self._types, self._row = frame.types, row

    def read(self) -> Iterator[Batch]:
        buffer = Buffer(2 * _BATCH_SIZE)
        with self.file.open() as file:
            done = file.seek(self.start)
            while done < self.end:
                head: _Head = pickle.loads(read_message(file) or b"")
                size = int.from_bytes(file.read(_LENGTH_SIZE), "little")
                buffer = buffer if size <= buffer.size else Buffer(2 * size)
                data = buffer.view[:size]
                if file.readinto(data) != size:  # type: ignore[attr-defined]
                    raise EOFError("a scratch file was cut short")
                convert = partial(as_records, rows=_share(head.rows, size))
                batch = cache(partial(_decoded, data))
                if head.layout:
                    yield block_of(head.layout.moved(buffer.address), batch, convert)
                else:
                    yield from convert(batch())
                yield Consumed(file.tell() - done)
                done = file.tell()

    def first_line(self) -> int:
        return 1 + self._row

    def field_types(self) -> dict[str, Type]:
        return self._types


class Frame(NamedTuple):
    """A Source."""

    file: LocalFile
    #: The offset of each batch and the number of its first row, then those of the end.
    cuts: Sequence[tuple[int, int]]
    types: dict[str, Type]
    locations: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        return self.file.size

    def splits(self, size: int) -> list[FrameSplit]:
        starts = [self.cuts[0]]
        for cut in self.cuts[1:-1]:
            if cut[0] - starts[-1][0] >= size:
                starts.append(cut)
        spans = pairwise([*starts, self.cuts[-1]])
        return [FrameSplit(self, self.file, start, end, row) for (start, row), (end, _) in spans]


def copy_frame(given: Any, path: str, fields: frozenset[str] | None, batches: int | None) -> Frame:
    """`fields` are the only ones that the job can read, if that is known.

    `batches` is how many to copy, or None for all.
    """
    reader, names = _open(given, fields)
    import pyarrow as pa

    cuts = [(0, 0)]
    with open(path, "wb") as file:
        for batch in islice(_batches(reader, names, _name_of(given)), batches):
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, batch.schema) as writer:
                writer.write_batch(batch)
            data = stream.getvalue()
            layout = layout_of(_decoded(data))
            layout = layout and layout.moved(-data.address)
            write_message(file, pickle.dumps(_Head(batch.num_rows, layout)))
            write_message(file, data)
            cuts.append((file.tell(), cuts[-1][1] + batch.num_rows))
    types = {name: from_arrow(reader.schema.field(name).type) for name in names}
    return Frame(LocalFile(_name_of(given), path, cuts[-1][0]), cuts, types)


class GivenFrame(GivenRecords):
    """A frame given as `records=`. Its `records` are Arrow batches."""

    @classmethod
    def of(cls, given: Any) -> "GivenFrame":
        reader, names = _open(given, None)
        batches = list(_batches(reader, names, _name_of(given)))
        return cls(batches, _name_of(given))

    def read(self) -> Iterator[Batch]:
        for batch in self.records:
            yield from as_records(batch, _share(batch.num_rows, batch.nbytes))


def _name_of(given: object) -> str:
    return f"the {type(given).__name__}"


def _share(rows: int, size: int) -> int:
    return rows * _PYTHON_SIZE // max(size, 16 * rows) + 1


def _decoded(data: Any) -> Any:
    import_pyarrow()
    import pyarrow as pa

    return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch()


def _open(given: Any, fields: frozenset[str] | None) -> tuple[Any, list[str]]:
    """A reader of its batches, and the columns to keep."""
    try:
        import pyarrow as pa
    except ImportError:
        raise missing_extra("A DataFrame", "parquet") from None
    try:
        reader = pa.RecordBatchReader.from_stream(given)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        problem = "; ".join(map(str, error.args))
        raise UsageError(f"{_name_of(given)} cannot be read as a table: {problem}") from None
    names = [name for name in reader.schema.names if not name.startswith(_ROW_LABELS)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"{_name_of(given)} has two columns named {twice!r}")
    # With a name misspelled, the error shows a whole row.
    if fields is not None and fields <= set(names):
        names = [name for name in names if name in fields] or names[:1]
    return reader, names


def _batches(reader: Any, names: list[str], source: str) -> Iterator[Any]:
    """Each is of about `_BATCH_SIZE`, and holds none of the others' data."""
    import pyarrow as pa

    try:
        for whole in reader if names else ():
            whole = whole.select(names)
            start, rows = 0, 1024
            while start < whole.num_rows:
                batch = _compact(whole.slice(start, rows))
                fitting = batch.num_rows * _BATCH_SIZE // (batch.nbytes + 1) + 1
                if 4 * fitting >= batch.num_rows:  # Else these rows are far longer than the last.
                    yield batch
                    start += batch.num_rows
                rows = min(fitting, _MOST_ROWS)
    except (pa.ArrowException, OSError) as error:
        raise JobError(f"it could not be read to its end: {error}", source) from None


def _compact(batch: Any) -> Any:
    """A slice still holds all of its parent's dictionary, and all the text of a string view."""
    import pyarrow as pa

    columns = []
    for column in batch.columns:
        if pa.types.is_dictionary(column.type):
            values = column.dictionary.cast(_without_views(column.type.value_type))
            if 8 * len(values) > len(column):
                column = values.take(column.indices)
            else:
                column = pa.DictionaryArray.from_arrays(column.indices, values)
        elif getattr(column.type, "extension_name", "") == "pandas.period":  # Else a bare count.
            column = pa.array(column.to_pandas().astype("string"))
        elif (kind := _without_views(column.type)) != column.type:
            column = column.cast(kind)
        columns.append(pa.concat_arrays([column]) if column.offset else column)
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _without_views(kind: Any) -> Any:
    import pyarrow as pa

    def inner(field: Any) -> Any:
        return field.with_type(_without_views(field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner(kind.value_field), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(inner(kind.value_field))
    plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return plain.get(str(kind), kind)
