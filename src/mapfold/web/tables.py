"""A job's output as rows of text, whatever holds it."""

import errno
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, Protocol, TypeAlias

from fastapi import Response

from mapfold.model.errors import JobError, UsageError
from mapfold.model.formats import Csv
from mapfold.model.settings import MB, Settings, show_size
from mapfold.sinks.text import to_json
from mapfold.sources.base import Block, Records, RecordTooLong, Unreadable
from mapfold.sources.files import plain_name
from mapfold.sources.folders import is_hidden
from mapfold.sources.registry import BINARY_FORMATS, FORMATS
from mapfold.system.plugins import load
from mapfold.web import transfers
from mapfold.web.roots import Place
from mapfold.web.streams import StoredFile

MAX_ROW = 16 * MB

#: Cells by column name. Text output has no names, so its rows are lists.
Row: TypeAlias = list[str] | dict[str, str]
Rows: TypeAlias = Generator[Row, None, None]

#: Extensions that name a format. Any other file is read as tab-separated text.
_STRUCTURED = {*FORMATS, *BINARY_FORMATS} - {"lines"}


class Table(Protocol):
    def rows(self, skip: int = 0) -> Rows: ...

    def download(self) -> Response: ...


def open_table(place: Place) -> Table:
    return Collection(place) if place.database else Parts(place)


def is_tabular(file: StoredFile) -> bool:
    return _suffix(file) in (*_STRUCTURED, "tsv") or file.name.startswith("part-")


class Parts:
    """The part files of an output folder, or one file."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._files = [StoredFile(place)]
        if place.entry().is_folder:
            names = [each.name for each in place.path.children() if not each.is_folder]
            self._files = [StoredFile(place / name) for name in names if not is_hidden(name)]

    def rows(self, skip: int = 0) -> Rows:
        for file in self._files:
            structured = (name := _suffix(file)) in _STRUCTURED
            try:
                with closing(_records(file, name) if structured else _lines(file)) as records:
                    skip -= sum(1 for _ in islice(records, skip))
                    yield from map(_named if structured else _cells, records)
            except RecordTooLong:
                limit = show_size(MAX_ROW)
                raise UsageError(f"{file.name} has a row over {limit}; download it") from None

    def download(self) -> Response:
        """A lone part as it is, and several as a zip."""
        if len(self._files) != 1 or self._files[0].place == self._place:
            return transfers.download(self._place)
        part = self._files[0]
        suffixes = "".join(part.name.partition(".")[1:])
        kind = "" if _suffix(part) else ".tsv"
        return transfers.download(part.place, f"{self._place.name}{kind}{suffixes}")


class Collection:
    def __init__(self, place: Place) -> None:
        assert place.database
        self._database, self._name = place.database, "/".join(place.parts)
        with self._database.opened() as database:
            found = database.list_collection_names(
                filter={"name": self._name}, authorizedCollections=True
            )
        if not found:
            raise FileNotFoundError(errno.ENOENT, "no such collection", place.location)

    def rows(self, skip: int = 0) -> Rows:
        for document in self._documents(skip):
            yield _named(document)

    def download(self) -> Response:
        from bson.json_util import dumps

        def chunks(documents: Iterator[Any]) -> Iterator[bytes]:
            while batch := list(islice(documents, 1000)):
                yield "".join(dumps(document) + "\n" for document in batch).encode()

        return transfers.attachment(f"{self._name}.jsonl", chunks(self._documents(0)))

    def _documents(self, skip: int) -> Iterator[Any]:
        from bson import CodecOptions, DatetimeConversion

        # Or one date beyond Python's range would fail the page.
        options: Any = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
        with self._database.opened() as database:
            collection = database.get_collection(self._name, options)
            with collection.find(sort=[("_id", 1)], skip=skip, batch_size=1000) as cursor:
                yield from cursor


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(map(by_name, rows))))


def by_name(row: Row) -> dict[str, str]:
    """Unnamed cells are called by their numbers, from 1."""
    return row if isinstance(row, dict) else {str(n): cell for n, cell in enumerate(row, 1)}


def _suffix(file: StoredFile) -> str:
    return os.path.splitext(plain_name(file))[1][1:].lower()


def _lines(file: StoredFile) -> Generator[bytes, None, None]:
    with file.contents() as stream:
        while line := stream.readline(MAX_ROW):
            if len(line) == MAX_ROW:
                raise RecordTooLong
            yield line


def _cells(line: bytes) -> Row:
    return line.decode(errors="backslashreplace").rstrip("\r\n").split("\t")


def _records(file: StoredFile, name: str) -> Generator[Any, None, None]:
    """As a job would get them."""
    # The layout of mapfold's own CSV is known, and must not be guessed.
    format = Csv(",", skip=0) if name == "csv" and file.name.startswith("part-") else name
    if name in BINARY_FORMATS:
        splitter = load(BINARY_FORMATS[name])(lambda: None)
    else:
        splitter = load(FORMATS[name])(format, Settings(max_record_size=MAX_ROW))
    file = file._replace(size=file.place.entry().size)
    if format == "csv":
        try:
            splitter(file, file.size + 1)[0].first_line()
        except JobError:  # No job is here to say which row is the header, so show them all.
            splitter = load(FORMATS[name])(Csv(skip=0), Settings(max_record_size=MAX_ROW))
    for split in splitter(file, file.size + 1):
        for batch in split.read():
            for item in batch.parse() if isinstance(batch, Block) else [batch]:
                if isinstance(item, Unreadable):
                    raise UsageError(f"{file.name} has a bad row: {item.cause}")
                if isinstance(item, Records):
                    yield from item.records


def _named(record: Any) -> Row:
    if not isinstance(record, dict):
        return [to_json(record)]
    return {
        name: to_json(cell) if isinstance(cell, list | dict) else "" if cell is None else str(cell)
        for name, cell in record.items()
    }
