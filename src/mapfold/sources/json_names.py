"""Refusing a JSON file in which `get` would give None for a field that the file has.

Unlike columns, the fields of JSON records may differ from one to the next. So a missing name is no
fault by itself, and no field is renamed.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mapfold.model.errors import JobError
from mapfold.model.formats import Lookups
from mapfold.sources.base import Batch, Block, Records
from mapfold.sources.spellings import respellings

#: Few, since CPython parses them once more for every file.
_RECORDS, _BYTES = 5, 16 << 10


def checked(batches: Iterator[Batch], lookups: Lookups, source: str) -> Iterator[Batch]:
    """`batches`, which begin a file."""
    if lookups.optional and (first := next(batches, None)) is not None:
        records = [each for each in _first_records(first) if isinstance(each, dict)]
        if problem := _misspelling(records, lookups) or _wrapping(records, lookups):
            raise JobError(problem, source)
        yield first
    yield from batches


def _first_records(batch: Batch) -> list[Any]:
    if isinstance(batch, Records):
        return batch.records[:_RECORDS]
    records = []
    if isinstance(batch, Block):
        import json

        head = bytes(batch.buffer.view[: min(batch.size, _BYTES)])
        for line in head.splitlines()[:_RECORDS]:
            # A bad line is reported when it is mapped.
            with suppress(ValueError, RecursionError):
                records.append(json.loads(line))
    return records


def _misspelling(records: list[dict[str, Any]], lookups: Lookups) -> str | None:
    for names in dict.fromkeys(map(tuple, records)):
        for name, asked in respellings(names, lookups).items():
            if asked in lookups.optional:
                return (
                    f"this file spells {asked!r} as {name!r}, so `get` would not find it. "
                    "Have the mapper read the file's spelling, or both"
                )
    return None


def _wrapping(records: list[dict[str, Any]], lookups: Lookups) -> str | None:
    """As in the reply of a web service: `{"data": [...]}`."""
    if len(records) != 1 or not lookups.complete or not lookups.names.isdisjoint(records[0]):
        return None
    for name, member in records[0].items():
        match member:
            case [dict(item), *_] if not lookups.names.isdisjoint(item):
                return (
                    f"the fields that the mapper reads are in the items of {name!r}, not in the "
                    f"record itself. Have the mapper loop over `record[{name!r}]`"
                )
    return None
