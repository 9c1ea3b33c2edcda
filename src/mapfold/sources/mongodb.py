"""Reading a MongoDB collection in `_id` order, in ranges of its `_id` index.

A query such as `{_id: {$gte: 5}}` matches only numbers, so ranges made of queries lose documents
whose `_id` has another type. Bounds on the index itself follow its one order over all types.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, pairwise, takewhile
from typing import Any, NamedTuple

from mapfold.model.errors import JobError, UsageError, did_you_mean, missing_extra
from mapfold.model.settings import KB, MB, Settings
from mapfold.sources.base import Batch, Consumed, Fields
from mapfold.storage.mongodb import (
    UNAUTHORIZED,
    Address,
    Collection,
    describe,
    is_passing,
    parse_address,
    server_message,
)

try:
    import bson
    from bson.raw_bson import RawBSONDocument
    from pymongo import errors

    from mapfold.sources.documents import OPTIONS, decode, each_document
    from mapfold.sources.queries import parse_query
except ImportError:
    raise missing_extra("MongoDB", "mongodb") from None

_STATISTICS: dict[str, Any] = {"$collStats": {"storageStats": {}}}
_RAW: Any = OPTIONS.with_options(document_class=RawBSONDocument)
_QUERY = OPTIONS.with_options(uuid_representation=bson.UuidRepresentation.STANDARD)
_BY_ID = [("_id", 1)]
_SAMPLES = 1000
_BATCH_SIZE = 1 * MB
#: Assumed when the server will not say.
_USUAL_DOCUMENT = 1 * KB
#: If an index finds fewer documents than this, that beats a walk through the whole collection.
_FEW = 50_000
#: How often in a row a cursor may be lost without giving a document.
_RESUMES = 2


class MongoSplit(NamedTuple):
    address: Address
    #: These three are BSON, which keeps their types exactly. A bound is `{_id: ...}`, or None.
    query: bytes
    low: bytes | None
    high: bytes | None
    #: False reads everything that the query matches, by whatever plan the server likes.
    ranged: bool
    fields: frozenset[str] | None
    size: int
    batch: int
    #: What `_locations` gave when the run began.
    locations: Sequence[str]

    @property
    def source(self) -> str:
        return self.address.name

    def read(self) -> Iterator[Batch]:
        options = self.address.codec(OPTIONS)
        with self.address.connect() as collection:
            for data in self._resuming(collection):
                yield from decode(data, self.fields, options)
                yield Consumed(len(data))
            # The server reads a dropped collection as an empty one, and a new one as the same.
            if _locations(self.address, collection) != self.locations:
                problem = "the collection was dropped or replaced while the job was reading it"
                raise JobError(problem, self.source)

    def _resuming(self, collection: Collection) -> Iterator[bytes]:
        """After a passing fault, a new cursor starts at the last `_id` read."""
        #: The last batches: enough to hold every document read that has that `_id`.
        recent: list[bytes] = []
        lost = 0
        while True:
            low, seen = _last_id(b"".join(recent)) if recent else (self.low, 0)
            try:
                for data in _after(self._find(collection, low), low, seen):
                    yield data
                    if self.ranged:
                        if recent and _first_id(data) != _first_id(recent[-1]):
                            del recent[:-1]
                        recent.append(data)
                        lost = 0
                return
            except errors.PyMongoError as error:
                # Without an index to resume on, the task starts again instead.
                lost += 1
                if not (self.ranged and is_passing(error)) or lost > _RESUMES:
                    raise
                if isinstance(error, errors.ServerSelectionTimeoutError):
                    raise

    def first_line(self) -> None:
        return None

    def _find(self, collection: Collection, low: bytes | None) -> Iterator[bytes]:
        options: dict[str, Any] = {"allow_disk_use": True}
        if self.ranged:
            bounds = {"min": low, "max": self.high}
            options = {name: _raw(bound) for name, bound in bounds.items() if bound}
            options["hint"] = _BY_ID
        projection = _projection(self.fields)
        with collection.find_raw_batches(
            _raw(self.query), projection, sort=_BY_ID, batch_size=self.batch, **options
        ) as cursor:
            # PyMongo stops at an empty batch, though the server may have more.
            while cursor.alive:
                yield from filter(None, cursor)


def _raw(data: bytes) -> RawBSONDocument:
    return RawBSONDocument(data, _RAW)


def _stored_id(data: bytes) -> bytes:
    """Works for a document whose text is not valid UTF-8, too."""
    document = bson.decode(data, OPTIONS.with_options(unicode_decode_error_handler="replace"))
    return bson.encode({"_id": document["_id"]})


def _first_id(data: bytes) -> bytes:
    return _stored_id(next(each_document(data)))


def _last_id(data: bytes) -> tuple[bytes, int]:
    """Also, how many of the documents have it: different shards may share an `_id`."""
    last, same = next(groupby(map(_stored_id, reversed(list(each_document(data))))))
    return last, len(list(same))


def _after(batches: Iterator[bytes], low: bytes | None, seen: int) -> Iterator[bytes]:
    """`batches` without the first `seen` documents, as far as they still have the `_id` `low`."""
    for data in batches:
        if seen:
            same = takewhile(lambda each: _stored_id(each) == low, each_document(data))
            repeated = list(same)[:seen]
            data = data[sum(map(len, repeated)) :]
            seen = 0 if data else seen - len(repeated)
        if data:
            yield data


class _Survey(NamedTuple):
    locations: list[str]
    size: int
    document_size: int
    #: Sampled `_id`s in index order. None if the index cannot, or should not, be used.
    bounds: list[bytes] | None


class MongoSource:
    def __init__(self, url: str, settings: Settings, fields: Fields) -> None:
        self._address = parse_address(url)
        self._query = parse_query(settings.query, self._address.codec(_QUERY))
        self._fields = fields()
        survey = partial(_survey, self._address, _raw(self._query))
        self._survey = self._address.ask(survey, UsageError)
        self.size = self._survey.size
        self.locations: Sequence[str] = self._survey.locations

    def splits(self, size: int) -> list[MongoSplit]:
        sampled = self._survey.bounds or []
        count = max(min(-(-self.size // size), len(sampled)), 1)
        cuts = [sampled[n * len(sampled) // count] for n in range(1, count)]
        batch = max(_BATCH_SIZE // self._survey.document_size, 2)
        ranged, share = self._survey.bounds is not None, self.size // count
        alike = ranged, self._fields, share, batch, self.locations
        return [
            MongoSplit(self._address, self._query, low, high, *alike)
            for low, high in pairwise([None, *cuts, None])
        ]


def _projection(fields: frozenset[str] | None) -> list[str] | None:
    """The server would take some names for paths or operators."""
    if fields is None or any(not f or f[0] == "$" or "." in f or "\0" in f for f in fields):
        return None
    return sorted(fields | {"_id"})


def _locations(address: Address, collection: Collection) -> list[str]:
    """Of the collection and, for a view, of those beneath it. Empty if it does not exist."""
    if (details := describe(collection)) is None:
        return []
    name = details.get("options", {}).get("viewOn")
    beneath = (
        _locations(address._replace(collection=name), collection.database[name]) if name else []
    )
    return [address.location(details), *beneath]


def _survey(address: Address, query: RawBSONDocument, collection: Collection) -> _Survey:
    if (details := describe(collection)) is None:
        names = collection.database.list_collection_names(authorizedCollections=True)
        hint = did_you_mean(collection.name, names)
        raise UsageError(f"the collection {address} does not exist.{hint}")
    locations = _locations(address, collection)
    try:
        plan = _plan(collection, query) if query else ""
    except errors.OperationFailure as error:
        if is_passing(error) or error.code == UNAUTHORIZED:
            raise
        raise UsageError(f"MongoDB refused the query: {server_message(error)}") from None
    if details["type"] != "collection":
        # Even counting a view would run it in full.
        return _Survey(locations, _BATCH_SIZE, _USUAL_DOCUMENT, None)
    size, document_size = _sizes(collection)
    if query and "COLLSCAN" not in plan:
        # Not `count_documents`, whose pipeline takes neither `$near` nor `$where`.
        found = int(
            _command(collection, {"count": collection.name, "query": query, "limit": _FEW})["n"]
        )
        if found < min(_FEW, size // document_size // 10 + 1):
            return _Survey(locations, found * document_size, document_size, None)
    return _Survey(locations, size, document_size, _bounds(collection, query))


def _plan(collection: Collection, query: RawBSONDocument, **options: Any) -> str:
    find = {"find": collection.name, "filter": query, **options}
    answer = _command(collection, {"explain": find, "verbosity": "queryPlanner"})
    return str(answer.get("queryPlanner", {}).get("winningPlan"))


def _command(collection: Collection, command: dict[str, Any]) -> dict[str, Any]:
    preference = collection.read_preference
    return collection.database.command(command, read_preference=preference, codec_options=OPTIONS)


def _sizes(collection: Collection) -> tuple[int, int]:
    """Of the whole, and of an average document. Statistics take a right that reading does not."""
    with suppress(errors.OperationFailure, KeyError):
        shards = [s["storageStats"] for s in collection.aggregate([_STATISTICS])]
        size, count = (int(sum(shard[name] for shard in shards)) for name in ("size", "count"))
        return size, max(size // max(count, 1), 1)
    return collection.estimated_document_count() * _USUAL_DOCUMENT, _USUAL_DOCUMENT


def _bounds(collection: Collection, query: RawBSONDocument) -> list[bytes] | None:
    # The server sorts the sample, since only it knows the order under the collection's collation.
    sample: list[dict[str, Any]] = [
        {"$sample": {"size": _SAMPLES}},
        {"$group": {"_id": "$_id"}},
        {"$sort": {"_id": 1}},
    ]
    try:
        # The server closes an open range with these, and so leaves out a document at MaxKey.
        if collection.find_one({"_id": {"$in": [bson.MinKey(), bson.MaxKey()]}}, {"_id": True}):
            return None
        # Text and geographic searches need their own index, and some collections have none on _id.
        _plan(collection, query, hint={"_id": 1}, min={"_id": 0}, sort={"_id": 1})
        found = collection.with_options(_RAW).aggregate(
            sample, allowDiskUse=True, batchSize=2 * _SAMPLES
        )
        return [bytes(bound.raw) for bound in found]
    except errors.OperationFailure:
        return None
