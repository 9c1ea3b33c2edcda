"""Parquet files, split by row group.

Splits are made without opening them, because pyarrow may start threads. A split is a share of the
file's bytes, and reads the row groups whose middles lie in that share.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import accumulate
from typing import IO, Any, NamedTuple

from mapfold.model.columns import Type, annotated_type
from mapfold.model.errors import JobError, missing_extra
from mapfold.model.formats import Lookups, Path
from mapfold.model.settings import MB
from mapfold.sources.arrow import as_records
from mapfold.sources.base import Batch, Consumed, Fields
from mapfold.sources.columns import as_block
from mapfold.sources.files import File, FileSplit, Splitter, archive_of, named_codec
from mapfold.sources.local import LocalFile
from mapfold.sources.spellings import as_read
from mapfold.sources.text import byte_ranges
from mapfold.system.pyarrow import import_pyarrow, starts_no_threads

_BATCH_SIZE = MB
_MOST_ROWS = 1 << 16
#: A batch becomes Python objects in this many parts.
_PYTHON_SHARE = 8
_WEIGHED_ROWS = 16
_STRINGS = ("string", "large_string", "string_view")
#: So few bytes of a column say nothing of how varied it is.
_SMALL_CHUNK = 4096
#: Each split reads the footer, so a file has no more splits than this.
_MOST_SPLITS = 1024


class Wanted(NamedTuple):
    """What the job can read, and how. All the files of an input share it."""

    #: None for any.
    fields: frozenset[str] | None
    lookups: Lookups
    #: Columns of strings that have proved too varied to be read as dictionaries. Each other way of
    #: reading them takes another kernel, so none is given a second chance.
    varied: set[str]


class Footer:
    """What a file's splits share within a process, so that it is parsed once."""

    def __init__(self) -> None:
        self.metadata: Any = None
        #: Of each row group, as a place in the file.
        self.middles: list[int] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Footer, ()

    def read(self, metadata: Any, size: int) -> None:
        # Footers can be large, and files many.
        for other in _parsed:
            other.metadata = None
        _parsed[:] = [self]
        sizes = [metadata.row_group(n).total_byte_size + 1 for n in range(metadata.num_row_groups)]
        scale = 2 * sum(sizes)
        self.middles = [(2 * end - n) * size // scale for end, n in zip(accumulate(sizes), sizes)]
        self.metadata = metadata


_parsed: list[Footer] = []


class ParquetSplit(FileSplit):
    def __init__(self, file: File, start: int, end: int, wanted: Wanted, footer: Footer) -> None:
        super().__init__(file, start, end)
        self._wanted, self._footer = wanted, footer
        #: The text of each column that a folder above the file gives, and its likely class.
        self.partitions: Mapping[str, tuple[str | None, type]] = {}

    @property
    def is_slow_to_sample(self) -> bool:
        """Whether the driver may read it before it forks, which means importing pyarrow."""
        return isinstance(self.file, LocalFile) and starts_no_threads()

    def read(self) -> Iterator[Batch]:
        with self._open() as reopen:
            parquet = reopen()
            metadata, spelled = parquet.metadata, self._spelled(parquet)
            leaves = self._leaves(parquet, spelled)
            groups = self._row_groups()
            total, done, reported = _rows(metadata, groups), 0, 0
            if total:
                chunks = {at: [metadata.row_group(n).column(at) for n in groups] for at in leaves}
                rows, added = _batch_rows(parquet, groups, chunks), self._added(parquet)
                is_respelled = list(spelled) != list(spelled.values())
                convert = partial(as_records, rows=-(-rows // _PYTHON_SHARE))
                parquet = reopen(read_dictionary=_repetitive(parquet, chunks, self._wanted.varied))
                for group in groups:
                    for batch in parquet.iter_batches(rows, [group], leaves, use_threads=False):
                        batch = _renamed(batch, spelled) if is_respelled else batch
                        batch = _with_constants(batch, added) if added else batch
                        block = as_block(batch, convert)
                        yield from [block] if block else convert(batch)
                        done += batch.num_rows
                        yield Consumed((reached := self.size * done // total) - reported)
                        reported = reached
            yield Consumed(self.size - reported)

    def first_line(self) -> int:
        with self._open() as reopen:
            return 1 + _rows(reopen().metadata, range(self._row_groups().start))

    def field_types(self) -> dict[str, Type]:
        from mapfold.sources.schemas import from_arrow

        with self._open() as reopen:
            parquet = reopen()
            spelled = self._spelled(parquet)
            own = {spelled[field.name]: from_arrow(field.type) for field in parquet.schema_arrow}
            return own | {n: annotated_type(kind) for n, (_, kind) in self._added(parquet).items()}

    def _added(self, parquet: Any) -> dict[str, tuple[Any, type]]:
        """The partition columns that the file does not hold itself."""
        if not self.partitions:
            return {}
        from mapfold.model.partitions import CLASSES_KEY
        from mapfold.sources.partitions import parquet_values

        own, noted = self._spelled(parquet).values(), parquet.metadata.metadata or {}
        added = {name: each for name, each in self.partitions.items() if name not in own}
        return parquet_values(added, noted.get(CLASSES_KEY.encode()))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            import_pyarrow()
            import pyarrow
        except ImportError:
            raise missing_extra("Parquet", "parquet") from None
        with _seekable(self.file) as stored:
            try:
                reopen = partial(_reader, stored)
                if self._footer.metadata is None:
                    self._footer.read(reopen().metadata, self.file.size)
                yield partial(reopen, metadata=self._footer.metadata)
            except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise
                problem = f"it cannot be read as Parquet: {str(error).strip()}"
                if named_codec(self.file):
                    problem += " If the whole file was compressed, decompress it first."
                raise JobError(problem, self.source) from None

    def _row_groups(self) -> range:
        return range(*(bisect_left(self._footer.middles, at) for at in (self.start, self.end)))

    def _spelled(self, parquet: Any) -> dict[str, str]:
        """For each column's name, the one under which the mapper gets it."""
        names = parquet.schema_arrow.names
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise JobError(f"the file has two columns named {twice!r}", self.source)
        try:
            return dict(zip(names, as_read(names, self._wanted.lookups)))
        except ValueError as error:
            raise JobError(str(error), self.source) from None

    def _leaves(self, parquet: Any, spelled: dict[str, str]) -> list[int]:
        """The numbers of the stored columns to read. A struct has one for each field."""
        schema, (fields, lookups, _) = parquet.schema_arrow, self._wanted
        stored = list(map(tuple, parquet.column_paths))
        # With a name misspelled, the error shows a whole row.
        if fields is None or fields - {*spelled.values(), *self.partitions}:
            return list(range(len(stored)))
        chosen = [field for field in schema if spelled[field.name] in fields] or [schema[0]]
        kept = {
            (field.name, *path[1:])
            for field in chosen
            for path in _pruned(field.with_name(spelled[field.name]), lookups.paths)
        }
        return [at for at, path in enumerate(stored) if not kept.isdisjoint(accumulate(zip(path)))]


def _reader(stored: IO[bytes], **options: Any) -> Any:
    """`pyarrow.parquet` has this class too, but takes half as long again to import as pyarrow."""
    from pyarrow._parquet import ParquetReader

    options |= {"buffer_size": MB, "pre_buffer": False, "page_checksum_verification": True}
    # Hive's and Spark's INT96 times overflow nanoseconds outside 1677 to 2262.
    options |= {"coerce_int96_timestamp_unit": "us", "arrow_extensions_enabled": True}
    reader = ParquetReader()
    reader.open(stored, **options)
    return reader


def _pruned(field: Any, paths: Collection[Path]) -> list[Path]:
    """Its parts that `paths` reach, or else one, to show whether it is null."""
    from pyarrow.types import is_struct

    below = {path[1:] for path in paths if path[:1] in ((), (field.name,))}
    parts = list(field.type) if is_struct(field.type) else []
    if () in below or not parts:
        return [(field.name,)]
    reached = [part for part in parts if any(path[0] == part.name for path in below)] or parts[:1]
    return [(field.name, *path) for part in reached for path in _pruned(part, below)]


@contextmanager
def _seekable(file: File) -> Iterator[IO[bytes]]:
    """Each step back in a zipped file would decompress it again from its start."""
    with file.open() as stored:
        if not archive_of(file):
            yield stored
            return
        from shutil import copyfileobj
        from tempfile import TemporaryFile

        with TemporaryFile() as copy:
            copyfileobj(stored, copy)
            yield copy


def _renamed(batch: Any, spelled: dict[str, str]) -> Any:
    return batch.rename_columns([spelled[name] for name in batch.schema.names])


def _with_constants(batch: Any, added: dict[str, tuple[Any, type]]) -> Any:
    import pyarrow as pa

    from mapfold.system.arrays import as_array

    for name, (value, kind) in added.items():
        # A null takes a type that kernels read, so that it need not be interpreted.
        null = (pa.int64() if kind is int else pa.string()) if value is None else None
        batch = batch.append_column(name, pa.repeat(as_array([value], null)[0], batch.num_rows))
    return batch


def _rows(metadata: Any, groups: range) -> int:
    return sum(metadata.row_group(group).num_rows for group in groups)


def _repetitive(parquet: Any, chunks: dict[int, list[Any]], varied: set[str]) -> list[int]:
    """Columns of strings that are little more than indices, and are best left that way."""
    texts = {field.name for field in parquet.schema_arrow if str(field.type) in _STRINGS}
    paths = parquet.column_paths
    names = {at: paths[at][0] for at in chunks if paths[at][0] in texts}
    for at, name in names.items():
        size = sum(chunk.total_uncompressed_size for chunk in chunks[at])
        if size > _SMALL_CHUNK + 3 * sum(chunk.num_values for chunk in chunks[at]):
            varied.add(name)
    return [at for at, name in names.items() if name not in varied]


def _batch_rows(parquet: Any, groups: range, chunks: dict[int, list[Any]]) -> int:
    """The footer's sizes hide a long value that is stored once, so a few rows are weighed too."""
    stored = sum(chunk.total_uncompressed_size for own in chunks.values() for chunk in own)
    each = max(stored // _rows(parquet.metadata, groups), 4 * len(chunks), 1)
    paths = parquet.column_paths
    varying = [
        at for at, own in chunks.items() if "BYTE_ARRAY" in own[0].physical_type or paths[at][1:]
    ]
    if varying:
        first = next(parquet.iter_batches(_WEIGHED_ROWS, list(groups), varying, use_threads=False))
        each += first.nbytes // first.num_rows
    return int(min(max(_BATCH_SIZE // each, 1), _MOST_ROWS))


def parquet_format(fields: Fields, lookups: Callable[[], Lookups]) -> Splitter:
    if not find_spec("pyarrow"):
        raise missing_extra("Parquet", "parquet")
    wanted = Wanted(fields(), lookups(), set())

    def split(file: File, size: int) -> list[ParquetSplit]:
        ranges = byte_ranges(0, file.size, max(size, file.size // _MOST_SPLITS)) or [(0, 0)]
        footer = Footer()
        return [ParquetSplit(file, start, end, wanted, footer) for start, end in ranges]

    return split
