"""`csv.reader` and `csv.DictReader`, over lines that each hold one whole row."""

import csv
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    at_compile_time,
    bail,
    is_constant,
    put,
    rare,
    shape,
    unsupported,
    width_of,
)
from mapfold.compiler.runtime.core.memory import allocate, up_to
from mapfold.compiler.runtime.readers.cells import SPARE_CUTS, UNSOUND, Dialect, cell, cut_row
from mapfold.compiler.runtime.readers.csv_rows import Header, Row
from mapfold.compiler.runtime.readers.lines import after_ending
from mapfold.compiler.runtime.readers.records import as_line
from mapfold.compiler.runtime.text.strings import Str, only_text

#: The module's default. A job may raise the limit, or lower it, while it runs.
_FIELD_LIMIT = 128 << 10


def string_io(text: Any, /) -> Iterator[Str]:
    """Only as an iterator over its lines."""
    only_text(text)
    while text:
        line, ending, text = text.partition("\n")
        yield line.part(line.at, ending.end)


@at_compile_time
def _dialect(delimiter: Any, quotechar: Any, quoting: Any) -> Dialect | None:
    usual = quotechar == '"' and type(quoting) is int and quoting in (0, csv.QUOTE_ALL)
    one_byte = type(delimiter) is str and len(delimiter) == 1 and "\0" < delimiter < "\x80"
    return Dialect(ord(delimiter)) if usual and one_byte and delimiter not in '"\r\n' else None


@at_compile_time
def _longest_line() -> int:
    return min(csv.field_size_limit(), _FIELD_LIMIT)


def _cut_lines(lines: Any, dialect: Dialect) -> Iterator[tuple[Ptr, int, Str]]:
    for text in lines:
        line = as_line(text)
        cuts = allocate(8 * (line.size + 1 + SPARE_CUTS))
        count, stop = cut_row(cuts, line.size + 1, line.at, line.end + 1, dialect)
        if rare(
            (count == UNSOUND) | (after_ending(stop) < line.end) | (line.size > _longest_line())
        ):
            bail()
        yield cuts, count - (stop == line.at), line


def reader(
    lines: Any, /, *, delimiter: str = ",", quotechar: str = '"', quoting: int = csv.QUOTE_MINIMAL
) -> Iterator[List]:
    dialect = _dialect(delimiter, quotechar, quoting)
    if dialect is None:
        unsupported()
    for cuts, count, line in _cut_lines(lines, dialect):
        element = shape(line)
        items = allocate(count * width_of(element))
        for number in up_to(count):
            put(
                items + number * width_of(element), element, cell(cuts, number, line.ascii, dialect)
            )
        yield List(items, count, 0, element)


@at_compile_time
def _header(names: Any) -> Header | None:
    sound = type(names) in (list, tuple) and all(type(name) is str for name in names)
    return Header(tuple(names)) if sound and 0 < len(set(names)) == len(names) else None


def dict_reader(
    f: Any,
    fieldnames: Any,
    *,
    delimiter: str = ",",
    quotechar: str = '"',
    quoting: int = csv.QUOTE_MINIMAL,
) -> Iterator[Row]:
    header = _header(fieldnames if is_constant(fieldnames) else tuple(fieldnames))
    dialect = _dialect(delimiter, quotechar, quoting)
    if header is None or dialect is None:
        unsupported()
    for cuts, count, line in _cut_lines(f, dialect):
        if count != header.length:
            bail()
        yield Row(cuts, header, dialect, line.ascii)
