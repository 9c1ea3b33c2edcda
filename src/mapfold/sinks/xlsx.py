"""An Excel workbook of one sheet. Text stays text, and so does any value that Excel would alter."""

import math
import os
import pickle
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from importlib.util import find_spec
from types import NoneType
from typing import IO, Any, Self

from mapfold.model.columns import Columns, field_names
from mapfold.model.errors import JobError, UsageError, missing_extra, preview
from mapfold.sinks.columns import Table
from mapfold.sinks.tables import Head, TableEncoder, as_batch, batches, heads
from mapfold.sinks.text import as_string, to_json

#: Below the header.
MAX_ROWS = (1 << 20) - 1
_LONGEST_TEXT = 32_767
#: Excel keeps this many digits of a number.
_DIGITS = 15
#: Excel has no earlier year, and takes 1900 for a leap year.
_FIRST_DAY = date(1900, 3, 1).toordinal()
_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_WIDEST_COLUMN = 60


class XlsxEncoder(TableEncoder):
    """The body of a batch is its columns, pickled."""

    suffix, title = ".xlsx", "Excel"

    def __init__(self, columns: Columns | None) -> None:
        if not find_spec("xlsxwriter"):
            raise missing_extra("Excel", "xlsx")
        super().__init__(columns)

    def encode_table(self, table: Table) -> bytes:
        columns = [list(map(_cell, column)) for column in table.columns]
        return as_batch(Head(table.heading, len(columns[0])), pickle.dumps(columns))

    def compressing(self, codec: str) -> Self:
        raise UsageError("an Excel workbook is already compressed; leave out --compress")

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        from tempfile import TemporaryDirectory

        from xlsxwriter import Workbook

        if (rows := sum(head.rows for head in heads(pieces))) > MAX_ROWS:
            raise JobError(
                f"the output has {rows:,} rows, and an Excel sheet holds {MAX_ROWS:,} below its "
                "header. Write .csv or .parquet instead"
            )
        # Beside the pieces, its temporary files are cleared away even after a kill.
        with TemporaryDirectory(dir=os.path.dirname(pieces[0]) if pieces else None) as folder:
            book = Workbook(part, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
            _fill(book, self.names or self.for_output(pieces).names or (), pieces)
            book.close()


def _fill(book: Any, names: Sequence[str], pieces: Sequence[str]) -> None:
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": text}) for kind, text in _FORMATS.items()}

    def write_text(row: int, column: int, text: str, *format: Any) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], *format)
        else:
            sheet.write_string(row, column, text, *format)

    def write_time(row: int, column: int, item: Any) -> None:
        sheet.write_datetime(row, column, item, formats[type(item)])

    writers = {str: write_text, bool: sheet.write_boolean} | dict.fromkeys(formats, write_time)
    bold, places = book.add_format({"bold": True}), {name: n for n, name in enumerate(names)}
    widths = [max(len(name), 8) for name in names]
    for name, place in places.items():
        write_text(0, place, _cell(name), bold)
    row = 0
    for head, body in batches(pieces):
        own = [places[name] for name in head.heading.names]
        for cells in zip(*pickle.loads(body)):
            row += 1
            for place, item in zip(own, cells):
                if item is not None:
                    writers.get(type(item), sheet.write_number)(row, place, item)
                    if row <= 100:  # A date in a narrow column shows as ####.
                        widths[place] = max(widths[place], len(str(item)))
    for place, width in enumerate(widths):
        sheet.set_column(place, place, min(width + 2, _WIDEST_COLUMN))
    sheet.freeze_panes(1, 0)


def _cell(item: Any) -> Any:
    kind = type(item)
    if kind in (NoneType, bool) or (kind is float and math.isfinite(item)):
        return item
    if kind is int and abs(item) < 10**_DIGITS:
        return item
    if kind is Decimal and item.is_finite() and Decimal(f"{float(item):.{_DIGITS}g}") == item:
        return float(item)
    plain_time = kind in _FORMATS and getattr(item, "tzinfo", None) is None
    if plain_time and (kind is time or item.toordinal() >= _FIRST_DAY):
        return item
    if getattr(item, "ndim", None) == 0:  # One of NumPy's numbers.
        return _cell(item.tolist())
    nested = isinstance(item, list | tuple | dict | set | frozenset) or field_names(kind)
    text = to_json(item, fields=True) if nested else as_string(item)
    if len(text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
        raise ValueError(f"a cell holds {_LONGEST_TEXT:,} characters, and {preview(text)} has more")
    return text
