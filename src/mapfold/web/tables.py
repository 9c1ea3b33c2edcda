"""A job's output as batches of rows, whatever holds it."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, Protocol

from fastapi import Response

from mapfold.model.errors import JobError, UsageError
from mapfold.model.formats import Csv
from mapfold.model.settings import MB, Settings, show_size
from mapfold.sources.base import Block, Records, RecordTooLong, Split, Unreadable
from mapfold.sources.files import plain_name
from mapfold.sources.folders import is_hidden
from mapfold.sources.registry import BINARY_FORMATS, FORMATS
from mapfold.storage.store import Entry
from mapfold.system.plugins import load
from mapfold.web import transfers
from mapfold.web.roots import Place
from mapfold.web.rows import Row, from_line, from_record
from mapfold.web.streams import StoredFile

MAX_ROW = 16 * MB

#: Extensions that name a format. Any other file is read as tab-separated text.
_STRUCTURED = {*FORMATS, *BINARY_FORMATS} - {"lines"}
#: Once its rows have been counted, a split is passed over without being read.
_SPLIT_SIZE = 8 * MB
_DOCUMENTS = 1000


class Batch(NamedTuple):
    size: int = 0
    #: From the row with this index on. Rows are decoded only when they are asked for.
    rows: Callable[[int], Iterator[Row]] = lambda _: iter(())
    #: The rows as they are stored, if that is as plain text.
    text: bytes | None = None

    def may_hold(self, folded: str) -> bool:
        return self.text is None or folded in self.text.decode(errors="replace").casefold()


class Table(Protocol):
    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        """Each with the number of its first row. Those before row `skip` may be left out.

        The last one ends at the table's end, even if it has to be empty.
        """

    def download(self) -> Response: ...


def open_table(place: Place, encoding: str | None = None) -> Table:
    return Collection(place) if place.database else Parts(place, encoding)


def is_tabular(file: StoredFile) -> bool:
    return _suffix(file) in (*_STRUCTURED, "tsv")


class Parts:
    """The part files of an output folder, or one file."""

    def __init__(self, place: Place, encoding: str | None) -> None:
        self._place = place
        self._settings = Settings(max_record_size=MAX_ROW, encoding=encoding)
        self._files = [StoredFile(place)]
        if place.entry().is_folder:
            names = [each.name for each in place.path.children() if not each.is_folder]
            self._files = [StoredFile(place / name) for name in names if not is_hidden(name)]

    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        at = 0
        for file in self._files:
            entry = file.place.entry()
            counts = _counts(
                file.place.argument, entry._replace(accessed=0), self._settings.encoding
            )
            file = file._replace(size=entry.size)
            for number, split in enumerate(_splits(file, self._settings)):
                if number in counts and at + counts[number] <= skip:
                    at += counts[number]
                    continue
                first = at
                for batch in _read(file, split):
                    yield at, batch
                    at += batch.size
                counts[number] = at - first
            yield at, Batch()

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
        if not self._database.describe(self._name):
            raise FileNotFoundError(errno.ENOENT, "no such collection", place.location)

    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        with self._database.opened() as database:
            total = database[self._name].estimated_document_count()
        at, documents = min(skip, total), self._documents(skip)
        while skip <= total and (some := list(islice(documents, _DOCUMENTS))):
            yield at, _batch_of(some)
            at += len(some)
        yield at, Batch()

    def download(self) -> Response:
        from bson.json_util import dumps

        def chunks(documents: Iterator[Any]) -> Iterator[bytes]:
            while batch := list(islice(documents, _DOCUMENTS)):
                yield "".join(dumps(document) + "\n" for document in batch).encode()

        return transfers.attachment(f"{self._name}.jsonl", chunks(self._documents(0)))

    def _documents(self, skip: int) -> Iterator[Any]:
        from bson import CodecOptions, DatetimeConversion

        # Or one date beyond Python's range would fail the page.
        options: Any = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
        with self._database.opened() as database:
            collection = database.get_collection(self._name, options)
            with collection.find(sort=[("_id", 1)], skip=skip, batch_size=_DOCUMENTS) as cursor:
                yield from cursor


@lru_cache(20_000)
def _counts(location: str, version: Entry, encoding: str | None) -> dict[int, int]:
    """The rows in each split of a file, as far as they are known. Readers fill it in."""
    return {}


def _suffix(file: StoredFile) -> str:
    return os.path.splitext(plain_name(file))[1][1:].lower()


def _splits(file: StoredFile, settings: Settings) -> Sequence[Split]:
    """As a job would get them."""

    def split_as(name: str, format: object) -> Sequence[Split]:
        splits: Sequence[Split] = load(FORMATS[name])(format, settings)(file, _SPLIT_SIZE)
        return splits

    if (name := _suffix(file)) in BINARY_FORMATS:
        return list(load(BINARY_FORMATS[name])(lambda: None)(file, _SPLIT_SIZE))
    if name != "csv":
        return split_as(name := name if name in FORMATS else "lines", name)
    if file.name.startswith("part-"):  # The layout of mapfold's own CSV must not be guessed.
        return split_as(name, Csv(",", skip=0))
    try:
        splits = split_as(name, name)
        splits[0].first_line()
    except JobError:  # No job is here to say which row is the header, so show them all.
        return split_as(name, Csv(skip=0))
    return splits


def _read(file: StoredFile, split: Split) -> Iterator[Batch]:
    is_text = _suffix(file) not in _STRUCTURED
    try:
        for batch in split.read():
            if isinstance(batch, Block) and is_text:
                yield _lines(bytes(batch.buffer.view[: batch.size]))
                continue
            for item in batch.parse() if isinstance(batch, Block) else [batch]:
                if isinstance(item, Unreadable):
                    raise UsageError(f"{file.name} has a bad row: {item.cause}")
                if isinstance(item, Records):
                    yield _batch_of(item.records)
    except RecordTooLong:
        raise UsageError(f"{file.name} has a row over {show_size(MAX_ROW)}; download it") from None


def _lines(text: bytes) -> Batch:
    simple = text.endswith(b"\n") and b"\r" not in text
    size = text.count(b"\n") if simple else len(text.splitlines())
    return Batch(size, lambda start: map(from_line, text.splitlines()[start:]), text)


def _batch_of(records: list[Any]) -> Batch:
    return Batch(len(records), lambda start: map(from_record, records[start:]))
