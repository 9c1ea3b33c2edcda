"""A batch of Arrow columns as a Block, so that a kernel reads them where they lie.

The block's records are only row numbers, one to a line, so bail-outs and line numbers work as
they do for text. After them come five words for each column: the addresses of its null bitmap
(0 for none), its values or offsets, its dictionary indices (0 for none) and its text, and the
size of an offset. Kernels read past the end of a string, so the text is a copy, which follows.
"""

import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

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


class Columns:
    """The Syntax of one batch. Any two with the same names and types are equal."""

    name = "columns"

    def __init__(
        self, batch: Any, kinds: tuple[str, ...], held: Any, as_records: Callable[[Any], Any]
    ) -> None:
        self.kinds = dict(zip(batch.schema.names, kinds))
        self._batch = batch
        #: Owns the memory that the block points to.
        self._held = held
        self._as_records = as_records

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and [*self.kinds.items()] == [*other.kinds.items()]

    def has_nulls(self, name: str) -> bool:
        return bool(self._batch[name].null_count)

    def cut(self, buffer: Buffer, size: int) -> int:
        return size

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        batch, count = self._batch, len(data) // ROW_SIZE
        if count and _row_at(data, count - 1) - _row_at(data, 0) == count - 1:
            batch = batch.slice(_row_at(data, 0), count)
        else:
            batch = batch.take([_row_at(data, at) for at in range(count)])
        yield from self._as_records(batch)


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
    converted = [_converted(column) for column in batch.columns]
    if None in converted or not batch.num_rows:
        return None
    kinds, columns = zip(*filter(None, converted))
    values = [getattr(column, "dictionary", column) for column in columns]
    texts = [memoryview([*each.buffers(), b""][2] or b"").cast("B") for each in values]
    size = ROW_SIZE * batch.num_rows
    end = size + _WORDS.size * len(columns)
    if (needed := end + sum(map(len, texts))) > _buffers[0].size:
        _buffers[0] = Buffer(2 * needed)
    buffer = _buffers[0]
    buffer.view[:size] = _row_numbers((batch.num_rows | 0xFFF) + 1)[:size]
    for number, (column, own, text) in enumerate(zip(columns, values, texts)):
        nulls, indices = column.buffers()[:2]
        words = (
            nulls.address if column.null_count else 0,
            own.buffers()[1].address,
            0 if own is column else indices.address,
            buffer.address + end,
            _OFFSET_SIZES.get(str(own.type), 0),
        )
        _WORDS.pack_into(buffer.view, size + _WORDS.size * number, *words)
        buffer.view[end : end + len(text)] = text
        end += len(text)
    return Block(buffer, size, Columns(batch, kinds, columns, as_records))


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
