"""A batch of Arrow columns as a Block, so that a kernel reads them where they lie.

The block's records are only row numbers, one to a line, so bail-outs and line numbers work as
they do for text. After them come four words for the batch and for each array, parents
before their children: its length, and the addresses of its null bitmap (0 for none), of its values
or offsets, and of its text. Kernels read past the end of a string, so text is a copy, which
follows. For views, the values are a copy too, and the text is a table of addresses.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from mapfold.sources.base import Block, Records, Unreadable
from mapfold.system.memory import Buffer

#: A row's number is three bytes of this many bits each, above any line ending.
_BITS, _FIRST_BYTE = 6, 0x40
ROW_SIZE = 4
_WORD, _ARRAY_WORDS, _VIEW_SIZE = 8, 4, 16
#: By Arrow's name, the size of an offset or a view.
_TEXTS = {"string": 4, "large_string": 8, "string_view": _VIEW_SIZE}
_TEXTS |= {name.replace("string", "binary"): size for name, size in _TEXTS.items()}
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
#: Bailing out on this many nulls costs about a tenth as much as compiling again.
_MOST_UNEXPECTED = 100
_buffers = [Buffer(1 << 21)]
#: The schema of the last batch, and its Kind.
_last: list[Any] = []
#: For each schema that this process has read, how many nulls each of its arrays has had.
_nulls_seen: dict["Kind", list[int]] = {}


class Kind(NamedTuple):
    """The type of an array, as a kernel needs it."""

    name: str
    #: Of a value, an offset or an index, in bytes. 0 for text or a list whose length is `detail`.
    size: int = 0
    #: Or a decimal's precision and scale, a time's ticks in a second, or a struct's names.
    detail: Any = None
    children: tuple["Kind", ...] = ()
    #: The `tzinfo` of a timestamp's values.
    zone: Any = None


class Stored(NamedTuple):
    """Where an array's buffers lie. None for one that it lacks."""

    length: int
    null_count: int
    nulls: int | None = None
    values: int | None = None
    #: The address and size of each buffer that is copied.
    texts: tuple[tuple[int, int], ...] = ()
    has_views: bool = False


class Layout(NamedTuple):
    """All that a kernel needs of a batch. Using it takes no pyarrow."""

    kind: Kind
    #: The first is the batch itself, as a struct.
    arrays: list[Stored]

    def moved(self, distance: int) -> "Layout":
        def move(array: Stored) -> Stored:
            nulls, values = (None if each is None else each + distance for each in array[2:4])
            texts = tuple((address + distance, size) for address, size in array.texts)
            return array._replace(nulls=nulls, values=values, texts=texts)

        return Layout(self.kind, list(map(move, self.arrays)))


class Columns:
    """The Syntax of one batch. Any two for which one kernel serves are equal."""

    name = "columns"

    def __init__(self, kind: Kind, nullable: list[bool], batch: Any, as_records: Any) -> None:
        self.kind = kind
        #: For each array, whether to compile for nulls. Others bail out, so None spoils no fold.
        self.nullable = nullable
        self._batch = batch
        self._as_records = as_records

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel travels between processes with its syntax, which need only compare equal."""
        return Columns, (self.kind, self.nullable, None, None)

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Columns) and self.kind == other.kind
        return same and self.nullable == vars(other)["nullable"]

    def cut(self, buffer: Buffer, size: int) -> int:
        return size

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        batch, count = self._batch(), len(data) // ROW_SIZE
        if count and _row_at(data, count - 1) - _row_at(data, 0) == count - 1:
            yield from self._as_records(batch.slice(_row_at(data, 0), count))
            return
        import pyarrow as pa

        # `take` would import pyarrow's compute functions, none of which takes views.
        rows = [batch.slice(_row_at(data, at), 1) for at in range(count)]
        yield from self._as_records(pa.concat_batches(rows)) if rows else ()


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
    layout = layout_of(batch)
    return layout and block_of(layout, lambda: batch, as_records)


def block_of(layout: Layout, batch: Callable[[], Any], as_records: Callable[[Any], Any]) -> Block:
    """`batch` gives the Arrow batch, and keeps alive the memory that `layout` points to."""
    arrays, rows = layout.arrays, layout.arrays[0].length
    size, texts = ROW_SIZE * rows, [text for array in arrays for text in array.texts]
    table = size + _WORD * _ARRAY_WORDS * len(arrays)
    *offsets, end = accumulate((text[1] for text in texts), initial=table + _WORD * len(texts))
    if end > _buffers[0].size:
        _buffers[0] = Buffer(2 * end)
    buffer = _buffers[0]
    copies = [buffer.address + offset for offset in offsets]
    for to, span in zip(copies, texts):
        ctypes.memmove(to, *span)
    words: list[int] = []
    first = 0
    for array in arrays:
        values, text = array.values or 0, copies[first] if array.texts else buffer.address
        if array.has_views:
            values, text = text, buffer.address + table + _WORD * (first + 1)
        words += array.length, array.nulls or 0, values, text
        first += len(array.texts)
    buffer.view[:size] = _row_numbers((rows | 0xFFF) + 1)[:size]
    struct.pack_into(f"{len(words) + len(copies)}Q", buffer.view, size, *words, *copies)
    return Block(buffer, size, Columns(layout.kind, _nullable(layout), batch, as_records))


def _nullable(layout: Layout) -> list[bool]:
    """The arrays with nulls in the first batch, or with many since."""
    counts = [array.null_count for array in layout.arrays]
    seen = _nulls_seen.setdefault(layout.kind, [_MOST_UNEXPECTED * bool(n) for n in counts])
    seen[:] = map(sum, zip(seen, counts))
    return [total > _MOST_UNEXPECTED for total in seen]


class _Unread(Exception):
    pass


def layout_of(batch: Any) -> Layout | None:
    """None unless kernels read the type of every column."""
    import pyarrow as pa

    arrays, schema = [Stored(batch.num_rows, 0)], batch.schema
    try:
        if not (_last and _last[0].equals(schema)):
            _last[:] = schema, _kind_of(pa.struct(schema))
        for column, kind in zip(batch.columns, _last[1].children):
            _add(column, kind, arrays)
    except (_Unread, pa.ArrowInvalid):  # Text in a Parquet file may not be UTF-8.
        return None
    return Layout(_last[1], arrays) if batch.num_rows else None


def _add(array: Any, kind: Kind, arrays: list[Stored]) -> None:
    """Append it and its children."""
    if array.offset:
        raise _Unread
    name, null_count, array = kind.name, array.null_count, getattr(array, "storage", array)
    nulls, *buffers = array.buffers()
    values = buffers[0].address if buffers and buffers[0] else None
    texts: tuple[tuple[int, int], ...] = ()
    if name in ("string", "binary"):
        if name == "string":
            array.validate(full=True)
        copied = buffers if kind.size in (0, _VIEW_SIZE) else buffers[1:]
        texts = tuple([(each.address, each.size) if each else (0, 0) for each in copied])
    nulls = nulls.address if null_count and nulls else None
    has_views = bool(texts) and kind.size == _VIEW_SIZE
    arrays.append(Stored(len(array), null_count, nulls, values, texts, has_views))
    for number, child in enumerate(kind.children):
        if name == "struct":
            _add(array.field(number), child, arrays)
        else:
            _add(array.dictionary if name == "dictionary" else array.values, child, arrays)


def _kind_of(kind: Any) -> Kind:
    import pyarrow as pa
    from pyarrow import types

    name = str(kind.storage_type if getattr(kind, "extension_name", "") == "arrow.json" else kind)
    if name in _TEXTS:
        return Kind("string" if "string" in name else "binary", _TEXTS[name])
    if name in ("null", "bool"):
        return Kind(name)
    if types.is_integer(kind) or name in ("float", "double"):
        return Kind("float" if name == "double" else name.rstrip("123468"), kind.byte_width)
    if types.is_decimal(kind):
        return Kind("decimal", kind.byte_width, (kind.precision, kind.scale))
    if types.is_date(kind):
        return Kind("date", kind.byte_width)
    if types.is_timestamp(kind):
        zone = kind.tz and pa.lib.string_to_tzinfo(kind.tz)
        return Kind("timestamp", 8, _TICKS_A_SECOND[kind.unit], zone=zone)
    if types.is_time(kind) or types.is_duration(kind):
        name = "time" if types.is_time(kind) else "duration"
        return Kind(name, kind.byte_width, _TICKS_A_SECOND[kind.unit])
    if types.is_fixed_size_binary(kind):
        return Kind("binary", 0, kind.byte_width)
    if types.is_dictionary(kind):
        return Kind("dictionary", kind.index_type.byte_width, None, (_kind_of(kind.value_type),))
    children = tuple(_kind_of(kind.field(at).type) for at in range(kind.num_fields))
    if types.is_fixed_size_list(kind):
        return Kind("list", 0, kind.list_size, children)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_map(kind):
        name = "map" if types.is_map(kind) else "list"
        return Kind(name, 8 if types.is_large_list(kind) else 4, None, children)
    if types.is_struct(kind) and len(set(names := [each.name for each in kind])) == len(names):
        return Kind("struct", 0, tuple(names), children)
    raise _Unread
