"""A batch of Arrow columns as a Block, so that a kernel reads them where they lie.

The block's records are only row numbers, one to a line, so bail-outs and line numbers work as
they do for text. After them come five words for each column: the addresses of its null bitmap
(0 for none), its values or offsets, its dictionary indices (0 for none) and its text, and the
size of an offset. Kernels read past the end of a string, so the text is a copy, which follows.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from mapfold.sources.base import Block, Records, Unreadable
from mapfold.system.memory import Buffer

#: A row's number is three bytes of this many bits each, above any line ending.
_BITS, _FIRST_BYTE = 6, 0x40
ROW_SIZE = 4
_WORDS = struct.Struct("5Q")
#: Arrow's names for the types that kernels read.
_NUMBERS = {"bool", "double", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"}
_OFFSET_SIZES = {"string": 4, "large_string": 8}
#: The first and last days that Python has, counted from 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_buffers = [Buffer(1 << 21)]


class Stored(NamedTuple):
    """Where a column's buffers lie. None for one that it lacks."""

    kind: str
    nulls: int | None
    values: int
    indices: int | None
    text: int | None
    text_size: int
    offset_size: int


class Layout(NamedTuple):
    """All that a kernel needs of a batch. Using it takes no pyarrow."""

    rows: int
    columns: dict[str, Stored]

    def moved(self, distance: int) -> "Layout":
        def move(column: Stored) -> Stored:
            addresses: Any = (None if each is None else each + distance for each in column[1:5])
            return Stored._make((column.kind, *addresses, *column[5:]))

        return Layout(self.rows, {name: move(column) for name, column in self.columns.items()})


class Columns:
    """The Syntax of one batch. Any two with the same names and types are equal."""

    name = "columns"

    def __init__(
        self, layout: Layout, batch: Callable[[], Any], as_records: Callable[[Any], Any]
    ) -> None:
        self.kinds = {name: column.kind for name, column in layout.columns.items()}
        self._layout = layout
        self._batch = batch
        self._as_records = as_records

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel travels between processes with its syntax, which need only compare equal."""
        return Columns, (self._layout, None, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and [*self.kinds.items()] == [*other.kinds.items()]

    def has_nulls(self, name: str) -> bool:
        return self._layout.columns[name].nulls is not None

    def cut(self, buffer: Buffer, size: int) -> int:
        return size

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        batch, count = self._batch(), len(data) // ROW_SIZE
        if count and _row_at(data, count - 1) - _row_at(data, 0) == count - 1:
            batch = batch.slice(_row_at(data, 0), count)
        else:
            batch = batch.take(_indices([_row_at(data, at) for at in range(count)]))
        yield from self._as_records(batch)


def _indices(rows: list[int]) -> Any:
    """Given a list, pyarrow would import pandas."""
    import pyarrow as pa

    return pa.scalar(rows, pa.list_(pa.int32())).values


def _row_at(data: bytes | memoryview, line: int) -> int:
    low, middle, high = data[ROW_SIZE * line : ROW_SIZE * line + 3]
    return low - _FIRST_BYTE + (middle - _FIRST_BYTE << _BITS) + (high - _FIRST_BYTE << 2 * _BITS)


@cache
def _row_numbers(count: int) -> memoryview:
    """`count` is a multiple of the square of the base."""
    digits = range(_FIRST_BYTE, _FIRST_BYTE + (1 << _BITS))
    lines = bytearray(b"\n" * ROW_SIZE * count)
    for place in range(3):
        cycle = b"".join(bytes([digit]) * (1 << _BITS * place) for digit in digits)
        lines[place::ROW_SIZE] = (cycle * -(-count // len(cycle)))[:count]
    return memoryview(lines)


def as_block(batch: Any, as_records: Callable[[Any], Any]) -> Block | None:
    """None unless kernels read the type of every column. It lasts until the next."""
    if not (ready := for_kernels(batch)):
        return None
    kinds, converted = ready
    return block_of(layout_of(kinds, converted), lambda: converted, as_records)


def for_kernels(batch: Any) -> tuple[tuple[str, ...], Any] | None:
    """The kind of each column, and a batch of the same values as kernels read them."""
    converted = [_converted(column) for column in batch.columns]
    if None in converted or not batch.num_rows:
        return None
    kinds, columns = zip(*filter(None, converted))
    return kinds, batch.from_arrays(list(columns), batch.schema.names)


def layout_of(kinds: tuple[str, ...], batch: Any) -> Layout:
    stored = {}
    for name, kind, column in zip(batch.schema.names, kinds, batch.columns):
        own = getattr(column, "dictionary", column)
        nulls, indices = column.buffers()[:2]
        text = [*own.buffers(), None][2]
        stored[name] = Stored(
            kind,
            nulls.address if column.null_count else None,
            own.buffers()[1].address,
            None if own is column else indices.address,
            text.address if text else None,
            text.size if text else 0,
            _OFFSET_SIZES.get(str(own.type), 0),
        )
    return Layout(batch.num_rows, stored)


def block_of(layout: Layout, batch: Callable[[], Any], as_records: Callable[[Any], Any]) -> Block:
    """`batch` gives the Arrow batch, and keeps alive the memory that `layout` points to."""
    size, columns = ROW_SIZE * layout.rows, layout.columns.values()
    end = size + _WORDS.size * len(columns)
    if (needed := end + sum(each.text_size for each in columns)) > _buffers[0].size:
        _buffers[0] = Buffer(2 * needed)
    buffer = _buffers[0]
    buffer.view[:size] = _row_numbers((layout.rows | 0xFFF) + 1)[:size]
    for number, (_, nulls, values, indices, text, text_size, offset_size) in enumerate(columns):
        words = nulls or 0, values, indices or 0, buffer.address + end, offset_size
        _WORDS.pack_into(buffer.view, size + _WORDS.size * number, *words)
        if text:
            ctypes.memmove(buffer.address + end, text, text_size)
        end += text_size
    return Block(buffer, size, Columns(layout, batch, as_records))


def _converted(column: Any) -> tuple[str, Any] | None:
    """Its kind, and the column as a kernel reads it. Casting costs an import, so it is rare."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind := column.type):
        plain = str(kind.value_type) in _OFFSET_SIZES and not column.dictionary.offset
        if not plain or column.dictionary.null_count or not len(column.dictionary):
            return _converted(column.cast(kind.value_type))
        if kind.index_type != pa.int32():
            column = column.cast(pa.dictionary(pa.int32(), kind.value_type))
        kind = kind.value_type
    name = str(kind)
    if name in _OFFSET_SIZES:
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:  # Text in a Parquet file may not be UTF-8.
            return None
        name = "string" if column.nbytes < 1 << 31 else ""
    elif name == "float":
        name, column = "double", column.cast(pa.float64())
    elif pa.types.is_date32(kind):
        name = "date" if _python_has(column.view(pa.int32()), 1) else ""
    elif pa.types.is_timestamp(kind) and kind.tz is None:
        ticks = 86_400 * 1000 ** ["s", "ms", "us", "ns"].index(kind.unit)
        name = "datetime" if _python_has(column.view(pa.int64()), ticks) else ""
        column = column.cast(pa.timestamp("us"), safe=False)
    elif name not in _NUMBERS:
        return None
    return (name, column) if name and not column.offset else None


def _python_has(moments: Any, ticks_a_day: int) -> bool:
    from pyarrow.compute import min_max

    ends = min_max(moments).as_py().values()
    return all(_FIRST_DAY <= (end or 0) // ticks_a_day <= _LAST_DAY for end in ends)
