"""`--partition-by`: a folder for each value of some columns, as Hive lays a table out.

A task gathers rows, groups them, and appends each group to its one piece. The driver then deals
the groups out to a piece for each folder, and those become parts like any others. So however many
folders there are, nobody holds more than one batch of rows or two open files.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, time
from decimal import Decimal
from numbers import Number
from types import NoneType
from typing import Any
from uuid import UUID

from mapfold.model import counters
from mapfold.model.columns import Columns
from mapfold.model.errors import JobError, UsageError, did_you_mean, preview
from mapfold.model.partitions import CLASSES_KEY, folder_name
from mapfold.sinks.base import Parts
from mapfold.sinks.columns import Heading, Table, as_table
from mapfold.sinks.encoders import Encoder, blaming
from mapfold.sinks.tables import as_batch, batches
from mapfold.system.folders import unique_path

MAX_PARTITIONS = 100_000
_LONGEST_NAME = 255


def other_columns(columns: Columns, by: Sequence[str]) -> Columns:
    """Those that are left for the files."""
    return {name: kind for name, kind in columns.items() if name not in by}


def check_partitions(names: Sequence[str], by: Sequence[str], error: type[Exception]) -> None:
    for name in by:
        if name not in names:
            raise error(
                f"--partition-by {name} is not one of the output's columns: {', '.join(names)}."
                + did_you_mean(name, names)
            )
    if set(names) == set(by):
        raise error("--partition-by names every column, which leaves none for the files")


class PartitionedEncoder(Encoder):
    """A batch's head is its folder and the classes of the values; its body is `inner`'s."""

    def __init__(
        self, inner: Encoder, columns: Columns | None, by: Sequence[str], gathers: int
    ) -> None:
        if columns:
            check_partitions(list(columns), by, UsageError)
        self._inner, self._columns, self._by = inner, columns, by
        self.suffix, self.gathers = inner.suffix, gathers

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return blaming(self._encode, keys, values, "a partitioned table")

    def _encode(self, keys: list[Any], values: list[Any]) -> bytes:
        (names, are_fields), columns = as_table(keys, values, self._columns)
        check_partitions(names, self._by, JobError)
        rest = dict(zip(names, columns))
        if are_fields and not self._columns:
            self._check_each_row(values, rest)
        chosen = [rest.pop(name) for name in self._by]
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for row, group in enumerate(zip(*map(_comparable, self._by, chosen))):
            groups[group].append(row)
        _check_count(len(groups))
        classes = [{kind.__name__ for kind in set(map(type, each))} for each in chosen]
        heading, encoded = Heading(tuple(rest), are_fields), []
        for group, rows in groups.items():
            own = [list(map(column.__getitem__, rows)) for column in rest.values()]
            folder = "/".join(map(_folder, self._by, group))
            encoded.append(
                as_batch((folder, classes), self._inner.encode_table(Table(heading, own)))
            )
        if blank := sum(len(rows) * group.count("") for group, rows in groups.items()):
            counters.count(counters.EMPTY_PARTITIONS, blank)
        return b"".join(encoded)

    def _check_each_row(self, rows: list[Any], columns: dict[str, Sequence[Any]]) -> None:
        """A row without the field must fail whichever rows it is gathered with."""
        for name in self._by:
            for row in rows if NoneType in map(type, columns[name]) else ():
                if isinstance(row, dict) and name not in row:
                    check_partitions(list(map(str, row)), self._by, JobError)

    def expect(self, columns: Callable[[], Columns]) -> None:
        self._inner.expect(lambda: other_columns(columns(), self._by))

    def divide(self, parts: Parts) -> Parts:
        divided: dict[str, list[str]] = {}
        folders: set[str] = set()
        seen: list[set[str]] = [set() for _ in self._by]
        for name, pieces in parts.items():
            for piece in pieces:
                for (folder, classes), body in batches([piece]):
                    if (part := f"{folder}/{name}") not in divided:
                        divided[part] = [unique_path(os.path.dirname(piece), "piece")]
                        folders.add(folder)
                        _check_count(len(folders))
                    with open(divided[part][0], "ab") as file:
                        file.write(body)
                    seen = list(map(set.union, seen, classes))
                os.unlink(piece)
        known = {name: sorted(each - {"NoneType"}) for name, each in zip(self._by, seen)}
        self._classes = seen
        self._inner.metadata = {CLASSES_KEY: json.dumps(known)}
        return divided

    def for_output(self, pieces: Sequence[str]) -> Encoder:
        return self._inner.for_output(pieces)

    def outline(self, pieces: Sequence[str]) -> bytes:
        return as_batch(("", self._classes), self._inner.outline(pieces))


def _comparable(name: str, column: Sequence[Any]) -> Sequence[Any]:
    """Values that are equal just when their folders are, as 1 and 1.0 are not."""
    if set(map(type, column)) <= {str, int, date, NoneType}:
        return column
    for item in {type(item): item for item in column}.values():
        scalar = isinstance(item, str | Number | Decimal | date | time | UUID | NoneType)
        if not scalar and type(item).__name__ not in ("ObjectId", "bool", "bool_"):
            raise JobError(f"--partition-by {name}: {preview(item)} cannot name a folder")
    return [str(item).lower() if type(item) is bool else _text(item) for item in column]


def _text(item: Any) -> str | None:
    return None if item is None else str(item)


def _folder(name: str, item: Any) -> str:
    folder = folder_name(name, _text(item))
    if len(folder.encode()) > _LONGEST_NAME:
        raise JobError(
            f"--partition-by {name}: {preview(item)} is too long for a folder's name, "
            f"which holds {_LONGEST_NAME} bytes"
        )
    return folder


def _check_count(folders: int) -> None:
    if folders > MAX_PARTITIONS:
        raise JobError(
            f"--partition-by would make over {MAX_PARTITIONS:,} folders. "
            "Choose a column with fewer values, such as the day in place of the time"
        )
