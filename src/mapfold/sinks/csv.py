"""CSV with a header row, which a spreadsheet can open without running anything."""

import pickle
import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import chain
from typing import IO, Any

from mapfold.model import counters
from mapfold.sinks.columns import as_table, check_same_names
from mapfold.sinks.encoders import Encoder, as_message, blaming
from mapfold.sinks.formulas import STARTS, is_formula
from mapfold.sinks.text import as_string, to_json
from mapfold.system.pickling import read_messages

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
#: Finds any cell that may need quotes or be a formula, among cells that each follow a NUL.
_NEEDS_CARE = re.compile(rf'[",;\t\r\n]|\0[\s{STARTS}]')


class CsvEncoder(Encoder):
    """A piece is messages, each of rows with their columns' names, so a part has one header."""

    suffix = ".csv"

    def __init__(self, columns: Sequence[str] | None) -> None:
        self._columns = tuple(columns) if columns else None
        self._escapes = True

    def keeping_formulas(self) -> "CsvEncoder":
        encoder = CsvEncoder(self._columns)
        encoder._escapes = False
        return encoder

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return blaming(self._encode, keys, values, "CSV")

    def _encode(self, keys: list[Any], values: list[Any]) -> bytes:
        names, columns = as_table(keys, values, self._columns)
        return as_message(pickle.dumps((names, self._lines(columns))))

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        if header := self._columns:
            part.write(self._lines([[name] for name in header]))
        for names, lines in map(pickle.loads, chain.from_iterable(map(read_messages, pieces))):
            if header is None:
                header = names
                part.write(self._lines([[name] for name in names]))
            check_same_names(header, names)
            part.write(lines)

    def _lines(self, columns: Sequence[Sequence[Any]]) -> bytes:
        lines: Iterable[str] = map(",".join, zip(*map(self._cells, columns)))
        if len(columns) == 1:
            lines = (line if line.strip() else f'"{line}"' for line in lines)  # Else a blank row.
        return "\n".join(chain(lines, [""])).encode(errors="surrogateescape")

    def _cells(self, column: Sequence[Any]) -> Iterable[str]:
        kinds = set(map(type, column))
        if kinds <= {int, float, bool}:
            return map(repr, column)
        if kinds == {str} and not _NEEDS_CARE.search("\0" + "\0".join(column)):
            return column
        return map(self._cell, column)

    def _cell(self, item: Any) -> str:
        if item is None:
            return ""
        if type(item) is float:
            return repr(item)
        nested = isinstance(item, list | tuple | dict | set | frozenset)
        text = to_json(item) if nested else as_string(item)
        if self._escapes and is_formula(text) and type(item) is not timedelta:
            counters.count(counters.FORMULAS_ESCAPED)
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
