"""CSV and TSV with a header row, which a spreadsheet can open without running anything."""

import re
from collections.abc import Iterable, Sequence
from copy import copy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import IO, Any

from mapfold.model import counters
from mapfold.model.columns import Columns, field_names
from mapfold.model.formulas import STARTS, is_formula
from mapfold.sinks.columns import Table
from mapfold.sinks.native import rows_in
from mapfold.sinks.tables import Head, TableEncoder, as_batch, batches
from mapfold.sinks.text import as_string, to_json

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
#: Finds any cell that may be a formula, among cells that each follow a NUL.
_MAY_BE_FORMULA = re.compile(rf"\0[\s{STARTS}]")
#: Their text never needs quotes, and is never a formula.
_HARMLESS = frozenset({int, float, bool, Decimal, date, datetime, time, NoneType})
#: One cell of our own, quoted or not, and the delimiter or line break after it.
_CELL = re.compile(rb'("(?:[^"]++|"")*+"|[^,\t\n]*+)([,\t\n])')


class CsvEncoder(TableEncoder):
    """The body of a batch is its lines."""

    suffix, title = ".csv", "CSV"
    _delimiter = ","
    _escapes = True

    def __init__(self, columns: Columns | None) -> None:
        super().__init__(columns)
        self.encodings = rows_in("csv", columns, self._delimiter, True)

    def keeping_formulas(self) -> "CsvEncoder":
        encoder = copy(self)
        encoder._escapes = False
        encoder.encodings = rows_in("csv", self.columns, self._delimiter, False)
        return encoder

    def encode_table(self, table: Table) -> bytes:
        return as_batch(Head(table.heading, len(table.columns[0])), self._lines(table.columns))

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        names = self.names or self.for_output(pieces).names or ()
        part.write(self._lines([[name] for name in names]))
        for head, lines in batches(pieces):
            own = head.heading.names
            part.write(lines if own == names else self._rearranged(lines, own, names))

    def _rearranged(self, lines: bytes, own: Sequence[str], names: Sequence[str]) -> bytes:
        """For rows that lack some of the output's fields, or have them in another order."""
        cells = [cell for cell, _ in _CELL.findall(lines)]
        if len(own) == 1:  # Alone on its line, a blank cell was given quotes.
            cells = [cell[1:-1] if re.fullmatch(rb'" *"', cell) else cell for cell in cells]
        columns = {name: cells[number :: len(own)] for number, name in enumerate(own)}
        empty = [b""] * (len(cells) // len(own))
        rows = zip(*(columns.get(name, empty) for name in names))
        return b"\n".join(chain(map(self._delimiter.encode().join, rows), [b""]))

    def _lines(self, columns: Sequence[Sequence[Any]]) -> bytes:
        lines: Iterable[str] = map(self._delimiter.join, zip(*map(self._cells, columns)))
        if len(columns) == 1:
            lines = (line if line.strip(" ") else f'"{line}"' for line in lines)  # Not a blank row.
        return "\n".join(chain(lines, [""])).encode(errors="surrogateescape")

    def _cells(self, column: Sequence[Any]) -> Iterable[str]:
        kinds = set(map(type, column))
        if kinds <= {int, float, bool}:
            return map(repr, column)
        if kinds <= _HARMLESS:
            return ["" if item is None else str(item) for item in column]
        if kinds <= {str, NoneType}:
            texts = [item or "" for item in column] if NoneType in kinds else column
            joined = "\0" + "\0".join(texts)
            if not (self._escapes and _MAY_BE_FORMULA.search(joined)):
                # One search for each character is several times quicker than the pattern.
                return map(_quoted, texts) if any(c in joined for c in '",;\t\r\n') else texts
        return map(self._cell, column)

    def _cell(self, item: Any) -> str:
        if type(item) is str:
            text = item
        elif type(item) in _HARMLESS:
            return "" if item is None else str(item)
        elif isinstance(item, list | tuple | dict | set | frozenset) or field_names(type(item)):
            text = to_json(item, fields=True)
        else:
            text = as_string(item)
        if self._escapes and is_formula(text) and type(item) is not timedelta:
            counters.count(counters.FORMULAS_ESCAPED)
            text = "'" + text
        return _quoted(text)


class TsvEncoder(CsvEncoder):
    suffix, title = ".tsv", "TSV"
    _delimiter = "\t"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
