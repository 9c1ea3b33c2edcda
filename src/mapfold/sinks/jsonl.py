"""JSON Lines: an object for each pair."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from json.encoder import encode_basestring
from types import NoneType
from typing import Any

from mapfold.model.columns import Columns
from mapfold.sinks.columns import Heading, Table, as_rows, as_table, fields_of, is_row
from mapfold.sinks.encoders import Encoder, blaming
from mapfold.sinks.native import rows_in
from mapfold.sinks.text import to_json

_WORDS = {None: "null", True: "true", False: "false"}
#: JSON has no such values, so they are written as their text, which needs no escapes.
_AS_TEXT = frozenset({date, datetime, time, Decimal})


class JsonLinesEncoder(Encoder):
    """Each line stands alone, so rows may differ in their fields, and be mixed with pairs."""

    suffix = ".jsonl"

    def __init__(self, columns: Columns | None) -> None:
        self._columns = columns
        self.encodings = rows_in("jsonl", columns)

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return blaming(self._encode, keys, values, "JSON")

    def _encode(self, keys: list[Any], values: list[Any]) -> bytes:
        if self._columns:
            return self.encode_table(as_table(keys, values, self._columns))
        if NoneType not in map(type, keys):
            return self._alike(None, keys, values)
        is_even = set(map(type, keys)) == {NoneType} and len(set(map(type, values))) == 1
        if is_even and (not isinstance(values[0], dict) or len(set(map(tuple, values))) == 1):
            return self._alike(_fields(None, values[0]), keys, values)
        shapes, groups = list(map(_fields, keys, values)), defaultdict(list)
        for fields, key, value in zip(shapes, keys, values):
            groups[fields].append((key, value))
        lines = {
            fields: iter(self._alike(fields, *map(list, zip(*pairs))).splitlines(keepends=True))
            for fields, pairs in groups.items()
        }
        return b"".join([next(lines[fields]) for fields in shapes])

    def _alike(self, fields: tuple[Any, ...] | None, keys: list[Any], values: list[Any]) -> bytes:
        """Rows that all have these fields; or for None, pairs that are not rows."""
        if fields == ():
            return b"{}\n" * len(keys)
        rows = as_rows(keys, values) if fields else None
        return self.encode_table(rows or Table(Heading(("key", "value")), (keys, values)))

    def encode_table(self, table: Table) -> bytes:
        members = (encode_basestring(name).replace("%", "%%") for name in table.heading.names)
        layout = "{" + ", ".join(f"{member}: %s" for member in members) + "}\n"
        text = "".join(map(layout.__mod__, zip(*map(_values, table.columns))))
        # A lone surrogate cannot be UTF-8, and comes out as its JSON escape.
        return text.encode(errors="backslashreplace")


def _fields(key: Any, value: Any) -> tuple[Any, ...] | None:
    return tuple(fields_of(value) or ()) if is_row(key, value) else None


def _values(column: Sequence[Any]) -> Iterable[str]:
    kinds = set(map(type, column))
    if kinds <= {bool, NoneType}:
        return map(_WORDS.__getitem__, column)
    if NoneType in kinds:
        present = iter(_values([item for item in column if item is not None]))
        return ["null" if item is None else next(present) for item in column]
    if kinds == {str}:
        return map(encode_basestring, column)
    if kinds == {int} or (kinds == {float} and all(map(math.isfinite, column))):
        return map(repr, column)
    if kinds <= _AS_TEXT:
        return map('"%s"'.__mod__, column)
    return map(partial(to_json, fields=True), column)
