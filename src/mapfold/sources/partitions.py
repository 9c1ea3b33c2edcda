"""Folders such as `day=2024-01-31` as further fields of the records in the files below them.

A value has the type that the file's format would give it: in CSV it is text, in JSON it may also
be a whole number, and in Parquet a date too. A field of the file's own wins over a folder's.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import date
from typing import Any

from mapfold.model.columns import Type, annotated_type
from mapfold.model.formats import Lookups
from mapfold.model.partitions import partitions_in
from mapfold.sources.base import Batch, Block, Records
from mapfold.sources.files import File, FileSplit
from mapfold.sources.spellings import respellings
from mapfold.system.memory import Buffer

#: Only what would be written back the same: `007` is text.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_buffers = [Buffer(1 << 19)]


class Partitions:
    """The partition columns of some files. Each has one type, which all of its values fit."""

    def __init__(self, files: Iterable[File], lookups: Lookups) -> None:
        self.classes: dict[str, type] = {}
        self.names: set[str] = set()
        self._lookups = lookups
        for folder in {file.name.rpartition("/")[0] for file in files}:
            for name, text in self._above(folder + "/").items():
                self.names.add(name)
                if text is not None:
                    self._meet(name, _class_of(text))

    def _above(self, path: str) -> dict[str, str | None]:
        """Hive writes these names in lower case, however the table spells them."""
        texts = partitions_in(path)
        respelled = respellings(list(texts), self._lookups) if self._lookups.complete else {}
        return {respelled.get(name, name): text for name, text in texts.items()}

    def _meet(self, name: str, kind: type) -> None:
        self.classes[name] = kind if self.classes.get(name, kind) is kind else str

    def unite(self, others: Sequence["Partitions"]) -> None:
        """A shell's wildcard makes each file an input, and must not give each its own types."""
        for other in others:
            for name, kind in other.classes.items():
                self._meet(name, kind)
            other.classes = self.classes

    def left_to_files(self) -> Lookups:
        """The mapper's lookups, without those that a file's header need not answer."""
        found = self._lookups
        return found._replace(names=found.names - self.names, exact=found.exact - self.names)

    def added(self, splits: Sequence[Any], format: str, used: frozenset[str] | None) -> list[Any]:
        """`splits` of one file, with those of its partition columns that the job may read."""
        texts = self._above(splits[0].source) if splits and format != "lines" else {}
        texts = {name: text for name, text in texts.items() if used is None or name in used}
        if not texts:
            return list(splits)
        allowed = {"csv": (), "parquet": (int, date)}.get(format, (int,))
        classes = {name: self.classes.get(name, str) for name in texts}
        classes = {name: kind if kind in allowed else str for name, kind in classes.items()}
        if format == "parquet":
            for split in splits:
                split.partitions = {name: (text, classes[name]) for name, text in texts.items()}
            return list(splits)
        null = "" if format == "csv" else None
        values = {n: null if text is None else classes[n](text) for n, text in texts.items()}
        return [PartitionSplit(split, values) for split in splits]


def _class_of(text: str) -> type:
    try:
        return int if _WHOLE.fullmatch(text) else date if _as_day(text) else str
    except ValueError:
        return str


def _as_day(text: str) -> date | None:
    return date.fromisoformat(text) if _DAY.fullmatch(text) else None


def parquet_values(
    partitions: Mapping[str, tuple[str | None, type]], written: bytes | None
) -> dict[str, tuple[Any, type]]:
    """Each one's value and class. `written` are the classes that mapfold noted in the file."""
    from datetime import datetime, time
    from decimal import Decimal

    parsers: dict[type, Callable[[str], Any]] = {kind: kind for kind in (str, int, float, Decimal)}
    parsers |= {kind: kind.fromisoformat for kind in (date, datetime, time)}
    parsers[bool] = ["false", "true"].index
    noted, found = json.loads(written or "{}"), {}
    for name, (text, kind) in partitions.items():
        classes = ["float"] if noted.get(name) == ["float", "int"] else noted.get(name)
        kind = next((each for each in parsers if [each.__name__] == classes), kind)
        try:
            value = None if text is None else parsers[kind](text)
        except (ValueError, ArithmeticError):  # Somebody has renamed the folder.
            value, kind = text, str
        found[name] = (bool(value) if kind is bool and text else value), kind
    return found


class PartitionSplit(FileSplit):
    """Another split, whose records gain the fields `values`.

    Kernels read only text, so where that is plainly safe, the fields are written into each line.
    """

    def __init__(self, inner: Any, values: dict[str, Any]) -> None:
        super().__init__(inner.file, inner.start, inner.end)
        self._inner, self._values = inner, values

    def _moved(self) -> Any:
        """A cluster's engine may have swapped this split's file for a copy."""
        inner = copy(self._inner)
        inner.file = self.file
        return inner

    def first_line(self) -> int | None:
        line: int | None = self._moved().first_line()
        return line

    def field_types(self) -> dict[str, Type]:
        from mapfold.sources.schemas import fields_of

        own = fields_of(self._moved())
        added = {n: annotated_type(type(v)) for n, v in self._values.items() if n not in own}
        return own | added if own else {}

    def read(self) -> Iterator[Batch]:
        for batch in self._moved().read():
            if not isinstance(batch, Block):
                yield self._extended(batch)
            elif block := self._rewritten(batch):
                yield block
            else:
                yield from map(self._extended, batch.parse())

    def _extended(self, batch: Any) -> Any:
        for record in batch.records if isinstance(batch, Records) else ():
            if isinstance(record, dict):
                for name, value in self._values.items():
                    record.setdefault(name, value)
        return batch

    def _rewritten(self, block: Block) -> Block | None:
        rewrite = {"csv": _wider_csv, "jsonl": _wider_json}.get(block.syntax.name)
        data = bytes(block.buffer.view[: block.size]).removesuffix(b"\n") + b"\n"
        if not (rewrite and (found := rewrite(data, block.syntax, self._values))):
            return None
        data, syntax = found
        if len(data) >= _buffers[0].size:
            _buffers[0] = Buffer(2 * len(data))
        _buffers[0].view[: len(data)] = data
        return Block(_buffers[0], len(data), syntax)


def _wider_csv(data: bytes, rows: Any, values: dict[str, Any]) -> tuple[bytes, Any] | None:
    """None unless each line is one row, and none can be blank or a header."""
    added = {name: text for name, text in values.items() if name not in rows.fieldnames}
    if not added:
        return data, rows
    delimiter, quote, escape = rows.dialect[:3]
    if rows.spare or len(rows.fieldnames) < 2 or b"\xef\xbb\xbf" in data:
        return None
    if any(c and c in text for text in added.values() for c in (delimiter, quote, escape, *"\r\n")):
        return None
    ending = b"\r\n" if b"\r" in data else b"\n"
    if ending == b"\r\n" and not data.count(b"\r") == data.count(ending) == data.count(b"\n"):
        return None
    if quote and quote.encode() in data:
        # With whole cells in quotes taken out, no quote may be left to join two lines.
        cell = "(?<![^D\n])Q(?:[^Q\n]++|QQ)*+Q(?![^D\r\n])"
        cell = re.sub("[DQ]", lambda c: re.escape(delimiter if c[0] == "D" else quote), cell)
        if escape or quote.encode() in re.sub(cell.encode(), b"", data):
            return None
    d, q, names = re.escape(delimiter), re.escape(quote), "|".join(map(re.escape, rows.telltales))
    blank, header = f"[{d}{q} \t\r]*\n", f"[{q} ]*(?:{names or '(?!)'})[{q} ]*{d}"
    if re.search(f"\n(?:{blank}|{header})".encode(), b"\n" + data):
        return None
    cells = "".join(delimiter + text for text in added.values()).encode(errors="surrogateescape")
    wider = rows._replace(fieldnames=(*rows.fieldnames, *added), header=())
    return data.replace(ending, cells + ending), wider


def _wider_json(data: bytes, lines: Any, values: dict[str, Any]) -> tuple[bytes, Any] | None:
    """None unless each line is an object, and none can have a field of these names."""
    ending = b"}\r\n" if b"\r" in data else b"}\n"
    count = data.count(b"\n")
    if data.count(ending) != count or data.count(b"\r") not in (0, count):
        return None
    if (b"\n" + data).count(b'\n{"') != count or b"\\u00" in data:
        return None
    if not all(re.fullmatch(r"[\w .-]+", name, re.ASCII) for name in values):
        return None
    if any(f'"{name}"'.encode() in data for name in values):
        return None
    return data.replace(ending, f", {json.dumps(values)[1:-1]}".encode() + ending), lines
