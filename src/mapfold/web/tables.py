"""A job's output as batches of rows, whatever holds it."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Protocol

from fastapi import Response

from mapfold.model.partitions import partitions_in
from mapfold.model.settings import OPTIONS
from mapfold.sources.folders import is_hidden
from mapfold.web import transfers
from mapfold.web.batches import Batch, batch_of, readers, suffix_of
from mapfold.web.outputs import Output
from mapfold.web.roots import Place
from mapfold.web.rows import Row, cells_of, headings
from mapfold.web.streams import StoredFile

_DOCUMENTS = 1000


class Table(Protocol):
    #: The job's, for cells that have none.
    names: list[str]

    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        """Each with the number of its first row. Those before row `skip` may be left out.

        The last one ends at the table's end, even if it has to be empty.
        """

    def download(self) -> Response: ...


def open_table(output: Output, encoding: str | None = None) -> Table:
    return Collection(output.place) if output.place.database else Parts(output, encoding)


class Parts:
    """One file, or the parts of an output folder and of its partitions."""

    def __init__(self, output: Output, encoding: str | None) -> None:
        self._place, self._author, self._encoding = output.place, output.author, encoding
        self._is_folder = self._place.entry().is_folder
        self.names = output.author.columns if output.author else []

    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        at = 0
        for place in self._files(self._place) if self._is_folder else [self._place]:
            entry = place.entry()
            file = StoredFile(place, entry.size)
            how = self._format(file), bool(self._author) or place.name.startswith("part-")
            counts = _counts(place.argument, entry._replace(accessed=0), how, self._encoding)
            partition = partitions_in("/".join(place.parts[len(self._place.parts) :]))
            for number, read in enumerate(readers(file, *how, self._encoding)):
                if number in counts and at + counts[number] <= skip:
                    at += counts[number]
                    continue
                first = at
                for batch in read():
                    yield at, self._within(partition, batch) if partition else batch
                    at += batch.size
                counts[number] = at - first
            yield at, Batch()
        yield at, Batch()

    def download(self) -> Response:
        """A lone part as it is, and several as a zip."""
        parts = list(islice(self._files(self._place), 2)) if self._is_folder else []
        if len(parts) != 1 or parts[0].parent != self._place:
            return transfers.download(self._place)
        suffixes = "".join(parts[0].name.partition(".")[1:])
        kind = "" if suffix_of(StoredFile(parts[0])) else ".tsv"
        return transfers.download(parts[0], f"{self._place.name}{kind}{suffixes}")

    def _files(self, folder: Place) -> Iterator[Place]:
        for entry in folder.path.children():
            if is_hidden(entry.name, entry.is_folder):
                continue
            if not entry.is_folder:
                yield folder / entry.name
            elif "=" in entry.name:
                yield from self._files(folder / entry.name)

    def _format(self, file: StoredFile) -> str:
        """A job may write any kind of text to a `.txt` file."""
        given = self._author and self._author.properties.get(OPTIONS["output_format"].property)
        return given or suffix_of(file)

    def _within(self, partition: dict[str, str | None], batch: Batch) -> Batch:
        """With the columns that its folders name: first, unless the job gave an order."""
        cells = {name: text or "" for name, text in partition.items()}
        others = [name for name in self.names if name not in cells]

        def widened(row: Row) -> Row:
            if isinstance(row, list):
                if not others:
                    return [*cells.values(), *row]
                names = others if len(row) <= len(others) else headings([row], [])
                row = dict(zip(names, cells_of(row, names)))
            row = cells | row
            return {name: row[name] for name in self.names if name in row} | row

        return Batch(batch.size, lambda start: map(widened, batch.rows(start)))


class Collection:
    def __init__(self, place: Place) -> None:
        assert place.database
        self._database, self._name = place.database, "/".join(place.parts)
        self.names: list[str] = []

    def batches(self, skip: int) -> Iterator[tuple[int, Batch]]:
        with self._database.opened() as database:
            total = database[self._name].estimated_document_count()
        at, documents = min(skip, total), self._documents(skip)
        while skip <= total and (some := list(islice(documents, _DOCUMENTS))):
            yield at, batch_of(some)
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
def _counts(*file: object) -> dict[int, int]:
    """The rows in each split of this version of a file, as far as known. Readers fill it in."""
    return {}
