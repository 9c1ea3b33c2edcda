"""Rows of Arrow columns, laid out as `sources/columns.py` describes.

A value is converted only when the job asks for it, to what pyarrow would give.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.calendar import DAY, SECOND
from mapfold.compiler.runtime.core.lists import List, collect, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    at_compile_time,
    bail,
    below,
    bits_float,
    built,
    choose,
    float_bits,
    get,
    is_constant,
    item_shape,
    load,
    loaded,
    rare,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.core.state import shared
from mapfold.compiler.runtime.readers.records import Record, display, positions
from mapfold.compiler.runtime.text.strings import Str, only_text

INTS_WRAP = True
_ROW_SIZE = 4
#: The offsets of an array's words, and their size.
_LENGTH, _NULLS, _VALUES, _TEXT, _WORDS = range(0, 40, 8)
#: A view holds text of up to this many bytes itself.
_VIEW_SIZE, _INLINE = 16, 12
#: The first day that Python has, and the one after its last, counted from 1970.
_FIRST_DAY, _END_DAY = -719_162, 2_932_897
#: Up to this many arrays with nulls make few enough paths to be read at once.
_FEW_NULLABLE = 2
_DICTS = "mapfold.compiler.library.dicts:"
_READERS = "mapfold.compiler.runtime.readers."


class Array:
    """What is known of one while compiling."""

    def __init__(self, kind: Any, nullable: list[bool], numbers: Iterator[int]) -> None:
        number = next(numbers)
        self.name, self.size, self.detail, self.zone = kind.name, kind.size, kind.detail, kind.zone
        self.place = _WORDS * number
        self.nullable = nullable[number]
        self.children = tuple(Array(child, nullable, numbers) for child in kind.children)
        #: Whether it may be left unread, as a `Nullable`. In a row that is built whole, it is.
        self.can_wait = self.nullable and self.has_one_type
        #: Whether it is left so in a dict that job code makes.
        self.is_deferred = False
        if self.name == "map":
            self.children[0].name = "pair"

    def walk(self) -> Iterator["Array"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def has_one_type(self) -> bool:
        """Whether its values do, other than its own nulls. Those of a struct's fields can wait."""
        if self.name in ("null", "map"):
            return False
        is_struct = self.name == "struct"
        return all(it.has_one_type and (is_struct or not it.nullable) for it in self.children)

    def bounds(self) -> tuple[int, int] | None:
        """The least of the numbers that Python and kernels both take, and how many there are."""
        if self.name == "date":
            ticks = 1 if self.size == 4 else DAY // 1000
            return _FIRST_DAY * ticks, (_END_DAY - _FIRST_DAY) * ticks
        if self.name == "time":
            return 0, 86_400 * self.detail
        if self.name == "timestamp" and self.detail <= SECOND:
            ticks, margin = 86_400 * self.detail, self.zone is not None
            return (_FIRST_DAY + margin) * ticks, (_END_DAY - _FIRST_DAY - 2 * margin) * ticks
        if self.name == "duration" and self.detail < SECOND:
            most = (1 << 62) // SECOND * self.detail
            return -most, 2 * most
        return None


class Columns(NamedTuple):
    batch: Array
    #: The arrays that can hold what Python cannot, with their bounds.
    limited: tuple[tuple[Array, int, int], ...]

    def spans(self, at: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        """In place of a row's stop, it gives the first row's start."""
        first = end - _ROW_SIZE * end[0]
        while at < end:
            at += _ROW_SIZE
            yield at - _ROW_SIZE, first, at

    def arguments(self, start: Ptr, first: Ptr) -> Any:
        return (Row(start - first >> 2, self.batch),)

    def count_lines(self) -> int:
        """The number of rows; or -1 if one is a bad record, which it is even if unread."""
        for array, least, span in self.limited:
            values = _address(array, _VALUES)
            for row in up_to(get(shared.end + (array.place + _LENGTH), int)):
                fits = below(_signed(values + array.size * row, array.size) - least, span)
                if rare(not fits) and not _is_null(array, row):
                    return -1
        return shared.end[0]


def _address(array: Array, word: int) -> Ptr:
    address: Ptr = get(shared.end + (array.place + word), Ptr)
    return address


def _bit(bitmap: Ptr, row: int) -> bool:
    return load(bitmap + (row >> 3)) >> (row & 7) & 1 != 0


def _is_null(array: Array, row: int) -> bool:
    nulls = _address(array, _NULLS)
    return (bool(nulls) if array.nullable else rare(bool(nulls))) and not _bit(nulls, row)


def _signed(at: Ptr, size: int) -> int:
    return load(at, 8) if size == 8 else load(at, size) << 64 - 8 * size >> 64 - 8 * size


def _value(array: Array, row: int) -> Any:
    if array.name == "null":
        return None
    if _is_null(array, row):
        if not array.nullable:
            bail()
        return None
    return _present(array, row)


def _present(array: Array, row: int) -> Any:
    name, size = array.name, array.size
    if name == "struct":
        return Row(row, array)
    if name == "pair":
        return _value(array.children[0], row), _value(array.children[1], row)
    values = _address(array, _VALUES)
    if name == "bool":
        return _bit(values, row)
    at = values + size * row
    if name == "string":
        return Str(*_bytes(array, at, row), False)
    if name == "binary":
        return loaded("mapfold.compiler.library.binary:Bytes")(Str(*_bytes(array, at, row), False))
    if name == "list" or name == "map":
        return Items(*_extent(array, at, row), array.children[0])
    if name == "dictionary":
        return _value(array.children[0], load(at, size))
    if name == "float":
        return get(at, float) if size == 8 else _widened(load(at, 4))
    if name == "uint":
        if size == 8 and rare(load(at, 8) < 0):
            bail()
        return load(at, size)
    number = _signed(at, min(size, 8))
    if name == "decimal":
        return loaded(_READERS + "column_decimals:decimal_of")(number, at, array)
    return number if name == "int" else loaded(f"{_READERS}column_times:{name}_of")(number, array)


def _deferred(array: Array, row: int) -> Any:
    present = item_shape(_each_present(array, row))
    if present is None:
        unsupported()
    return loaded(_DICTS + "Nullable")(_built_value, array, row, present)


def _each_present(array: Array, row: int) -> Iterator[Any]:
    yield built(_present(array, row))


def _built_value(array: Array, row: int) -> Any:
    return built(_value(array, row))


def _extent(array: Array, at: Ptr, row: int) -> tuple[int, int]:
    """Where its bytes or items begin, and how many it has."""
    if not array.size:
        return array.detail * row, array.detail
    start = load(at, array.size)
    return start, load(at + array.size, array.size) - start


def _bytes(array: Array, at: Ptr, row: int) -> tuple[Ptr, int]:
    if array.size != _VIEW_SIZE:
        start, size = _extent(array, at, row)
        return _address(array, _TEXT) + start, size
    size = load(at, 4)
    if size <= _INLINE:
        return at + 4, size
    return get(_address(array, _TEXT) + 8 * load(at + 8, 4), Ptr) + load(at + 12, 4), size


def _widened(single: int) -> float:
    """Multiplying corrects the exponent's bias, for the smallest floats too."""
    bits = (single & 0x7FFFFFFF) << 29
    size = choose(bits >> 52 == 0xFF, bits | 0x7FF << 52, float_bits(bits_float(bits) * 2.0**896))
    return bits_float(size | single >> 31 << 63)


@at_compile_time
def _field(array: Array, name: str) -> Array | None:
    return dict(zip(array.detail, array.children)).get(name)


class Row(Record):
    """A row of the batch, or of a struct. Its fields can be read only by constant names."""

    row: int
    array: Static[Array]

    def __len__(self) -> int:
        return len(self.array.detail)

    def _field(self, name: Any) -> Array | None:
        only_text(name)
        if not is_constant(name):
            unsupported()
        return _field(self.array, name)

    def __contains__(self, name: Any) -> bool:
        return self._field(name) is not None

    def __getitem__(self, name: Any) -> Any:
        if name not in self:
            raise KeyError
        return self.get(name)

    def get(self, name: Any, default: Any = None, /) -> Any:
        field = self._field(name)
        return default if field is None else _value(field, self.row)

    def __iter__(self) -> Any:
        return iter(self.array.detail)

    def each_value(self) -> Iterator[Any]:
        for name in self:
            yield self.get(name)

    def each_item(self) -> Iterator[Any]:
        for name in self:
            yield name, self.get(name)

    def built(self) -> Any:
        if positions(len(self)) is None:
            unsupported()
        parts: Any = ()
        for field in self.array.children:
            parts += ((_deferred if field.can_wait else _built_value)(field, self.row),)
        if _defers(self.array):
            return loaded(_DICTS + "NullableDisplay")(self.array.detail, parts)
        return display(self.array.detail, parts)

    def with_deferred_fields(self) -> "Row":
        return DeferringRow(self.row, self.array)


class DeferringRow(Row):
    def get(self, name: Any, default: Any = None, /) -> Any:
        field = self._field(name)
        if field is None:
            return default
        return _deferred(field, self.row) if field.is_deferred else _value(field, self.row)


@at_compile_time
def _defers(array: Array) -> bool:
    return any(field.can_wait for field in array.children)


class Items(Native):
    """A list: some rows of another array."""

    stands_for = list
    first: int
    length: int
    array: Static[Array]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, at: int) -> Any:
        return _value(self.array, self.first + position(at, self.length))

    def __iter__(self) -> Iterator[Any]:
        for at in up_to(self.length):
            yield _value(self.array, self.first + at)

    def built(self) -> Any:
        return collect(built(item) for item in self)

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> List:
        return collect(self).sliced(start, stop, step)


def columns_reader(syntax: Any, sample: bytes, ascii: bool) -> Columns:
    """Run by CPython."""
    batch = Array(syntax.kind, syntax.nullable, count())
    for array in batch.walk() if sum(syntax.nullable) > _FEW_NULLABLE else ():
        array.is_deferred = array.can_wait
    bounded = ((array, array.bounds()) for array in batch.walk())
    return Columns(batch, tuple((array, *bounds) for array, bounds in bounded if bounds))
