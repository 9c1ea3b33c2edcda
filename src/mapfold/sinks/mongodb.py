"""A MongoDB collection that is replaced whole or not at all.

Each piece is a collection of its own beside the output, so a failed attempt leaves nothing among
the rest. To commit, the server merges them into the first, which is given the old collection's
indexes and renamed over it. Nothing can tell whether an earlier run is still alive, so a new run
drops its pieces, and it then fails rather than commit.

A request may fail after it has had its effect, so each step of a commit is safe to repeat.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

from mapfold.model.columns import Columns
from mapfold.model.errors import (
    JobError,
    MapfoldError,
    TransientError,
    UsageError,
    missing_extra,
    preview,
)
from mapfold.model.settings import Settings
from mapfold.sinks.base import BadRecord, Parts, Target
from mapfold.sinks.directory import bad_line
from mapfold.storage.mongodb import Address, Collection, describe, is_passing, parse_address
from mapfold.system.folders import shortened

try:
    import bson
    from bson.raw_bson import RawBSONDocument
    from pymongo import ReadPreference, errors

    from mapfold.sinks.documents import OPTIONS, UNENCODABLE, as_documents, check_storable
except ImportError:
    raise missing_extra("MongoDB", "mongodb") from None

T = TypeVar("T")
_DUPLICATE_KEY = 11000
#: In bytes, with the database's name.
_LONGEST_NAME = 255
#: Ends the name of the collection that keeps skipped records.
BAD_RECORDS = "._bad"
_LONGEST_BAD_RECORD = 1 << 20


class Staged(NamedTuple):
    collection: str
    documents: int


class MongoTarget(NamedTuple):
    address: Address
    #: Begins the name of each piece.
    prefix: str
    #: In BSON: the old collection's collation, validator and so on.
    options: bytes
    columns: Columns | None

    def open(self) -> "_Writer":
        return _Writer(self)

    def new_name(self) -> str:
        return self.prefix + os.urandom(4).hex()

    def create(self, output: Collection) -> Collection:
        name = self.new_name()
        output.database.command({"create": name, **RawBSONDocument(self.options)})
        return _beside(output, name)


class _Writer:
    """Its piece is None if it wrote nothing."""

    def __init__(self, target: MongoTarget) -> None:
        self._target = target
        self._client = ExitStack()
        self._piece: Collection | None = None
        self._count = 0

    def write(self, keys: list[Any], values: list[Any]) -> None:
        address = self._target.address
        try:
            with address.explained():
                if self._piece is None:
                    output = self._client.enter_context(address.connect())
                    self._piece = self._target.create(_for_writing(address, output))
                _insert(self._piece, keys, as_documents(keys, values, self._target.columns))
        except BaseException:
            self._client.close()
            raise
        self._count += len(keys)

    def close(self) -> Staged | None:
        self._client.close()
        return None if self._piece is None else Staged(self._piece.name, self._count)


def _insert(piece: Collection, keys: list[Any], documents: list[dict[str, Any]]) -> None:
    try:
        piece.insert_many(documents)
    except errors.BulkWriteError as error:
        if is_passing(error) or not (refusals := error.details["writeErrors"]):
            raise
        key, refusal = keys[refusals[0]["index"]], refusals[0]
        if refusal["code"] == _DUPLICATE_KEY:
            raise _yielded_twice(key) from None
        problem = f"MongoDB refused the pair with key {preview(key)}: {refusal['errmsg']}"
        raise JobError(problem) from None
    except (*UNENCODABLE, errors.OperationFailure):
        for key, document in zip(keys, documents):
            check_storable(key, document, piece.codec_options)
        raise


def _yielded_twice(key: Any) -> JobError:
    return JobError(
        f"the key {preview(key)} was yielded twice, but it becomes the _id, which is unique. "
        "Yield each key once, with a list if it has several values"
    )


class MongoSink:
    def __init__(self, url: str, columns: Columns | None, settings: Settings) -> None:
        self._address = parse_address(url)
        self._columns = columns
        self._overwrite = settings.overwrite
        self._merge = settings.merge
        if len(self._address.name.encode()) > _LONGEST_NAME:
            raise UsageError(
                f"a MongoDB name has at most {_LONGEST_NAME} bytes, with its database's"
            )
        self._all_runs = f"_mapfold.{self._stem(len('_mapfold...') + 16 + 8)}."
        self._run = f"{self._all_runs}{os.urandom(8).hex()}."
        self._has_pieces = False

    def begin(self, inputs: Sequence[str]) -> Target:
        options = self._ask(partial(self._begin, inputs), UsageError)
        self._has_pieces = True
        self._target = MongoTarget(self._address, self._run, options, self._columns)
        return self._target

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> None:
        pieces = [piece for pieces in parts.values() for piece in pieces if piece]
        tries = count()
        whole, uuid = self._ask(lambda output: self._prepare(pieces, next(tries) > 0, output))
        if self._merge:
            self._merge_in(whole)
        else:
            self._rename(whole, uuid)
        try:
            self._ask(partial(self._keep, bad))
        except MapfoldError as error:
            # The output is in place, so the run has succeeded.
            stale = f"{self._address.name}{BAD_RECORDS} may not hold this run's skipped records"
            print(f"mapfold: {stale}: {error}", file=sys.stderr)

    def close(self) -> None:
        if self._has_pieces:
            # If the server is failing, the next run does this instead.
            with suppress(MapfoldError):
                self._ask(partial(_drop_pieces, re.escape(self._run)), UsageError)

    def _ask(self, step: Callable[[Collection], T], failure: type[MapfoldError] = JobError) -> T:
        return self._address.ask(lambda output: step(_for_writing(self._address, output)), failure)

    def _stem(self, added: int) -> str:
        """The output's name, short enough for `added` more bytes."""
        database, collection = self._address.database, self._address.collection
        return shortened(collection, _LONGEST_NAME - len(f"{database}.".encode()) - added)

    def _begin(self, inputs: Sequence[str], output: Collection) -> bytes:
        if not output.write_concern.acknowledged:
            raise UsageError("with w=0 in the output's URL, lost writes would go unnoticed")
        options = {}
        if details := describe(output):
            options = details.get("options", {})
            self._check_existing(details, inputs, output)
        _drop_pieces(re.escape(self._all_runs) + r"[0-9a-f]{16}\.", output)
        if self._merge:
            # Only the merged documents have to pass a validator.
            options = {name: options[name] for name in options.keys() & {"collation"}}
        target = MongoTarget(self._address, self._run, bson.encode(options), None)
        target.create(output)  # A user who may not write should hear so before the job runs.
        return target.options

    def _check_existing(
        self, details: dict[str, Any], inputs: Sequence[str], output: Collection
    ) -> None:
        address = self._address
        if not (self._overwrite or self._merge):
            raise UsageError(
                f"the output {address} already exists. "
                "Use --overwrite to replace it, or --merge to update it by _id"
            )
        kind = "capped" if details.get("options", {}).get("capped") else details["type"]
        if kind != "collection":
            raise UsageError(f"{address} is not an ordinary collection ({kind}); choose another")
        if self._merge:
            return
        identity = address.location(details).rpartition("#")[1:]
        if any(location.rpartition("#")[1:] == identity for location in inputs):
            raise UsageError(f"{address} is this job's input, so it cannot be overwritten")
        if output.database.client.is_mongos and (
            output.database.command("collStats", output.name).get("sharded")
        ):
            raise UsageError(f"{address} is sharded, which replacing it would undo. Use --merge")

    def _prepare(self, pieces: list[Staged], again: bool, output: Collection) -> tuple[str, Any]:
        """The name and UUID of one collection that has all the pieces."""
        whole = self._join(pieces, again, output)
        if self._overwrite:
            self._copy_indexes(output, whole)
        details = describe(whole)
        if not details or whole.count_documents({}) != sum(piece.documents for piece in pieces):
            raise self._gone(" Or was a key yielded twice?" if again else "")
        return whole.name, details.get("info", {}).get("uuid")

    def _gone(self, more: str = "") -> JobError:
        return JobError(
            f"staged documents are gone: has a later run begun on {self._address}?{more}"
        )

    def _join(self, pieces: list[Staged], again: bool, output: Collection) -> Collection:
        """When tried `again`, some documents are there already; only the count shows duplicates."""
        if not pieces:
            return self._target.create(output)
        whole, *others = (_beside(output, piece.collection) for piece in pieces)
        for other in others:
            try:
                _merge(other, whole, update=again)
            except errors.OperationFailure as error:
                if error.code != _DUPLICATE_KEY:
                    raise
                raise _yielded_twice(_duplicate(error)) from None
            other.drop()
        return whole

    def _merge_in(self, whole: str) -> None:
        def merge(output: Collection) -> None:
            if not describe(output):
                output.database.create_collection(output.name, check_exists=False)
            _merge(_beside(output, whole), output, update=True)
            if not describe(_beside(output, whole)):  # The server takes that for an empty one.
                raise self._gone()

        try:
            self._ask(merge)
        except (JobError, TransientError) as error:
            raise JobError(
                f"{error}. The merge may be partly applied, and is safe to repeat"
            ) from None

    def _rename(self, whole: str, uuid: Any) -> None:
        def is_renamed(output: Collection) -> bool:
            return bool(uuid) and (describe(output) or {}).get("info", {}).get("uuid") == uuid

        def rename(output: Collection) -> None:
            if not is_renamed(output):
                _beside(output, whole).rename(output.name, dropTarget=self._overwrite)

        try:
            self._ask(rename)
        except MapfoldError as error:
            try:
                renamed = self._ask(is_renamed)
            except MapfoldError:
                raise JobError(
                    f"{error}. That came during the final rename, so {self._address.name} is "
                    "either as it was or this run's whole output"
                ) from None
            if not renamed:
                raise

    def _copy_indexes(self, old: Collection, new: Collection) -> None:
        indexes = [index for index in old.list_indexes() if index["key"] != {"_id": 1}]
        # Left unsaid, an index's collation would become the collection's.
        plain = {"collation": {"locale": "simple"}}
        if indexes:
            try:
                new.database.command(
                    "createIndexes", new.name, indexes=[{**plain, **index} for index in indexes]
                )
            except errors.DuplicateKeyError as error:
                raise JobError(
                    f"the output breaks a unique index of {self._address}: "
                    f"{preview(_duplicate(error))} comes twice"
                ) from None

    def _keep(self, bad: Sequence[BadRecord], output: Collection) -> None:
        kept = _beside(output, self._stem(len(BAD_RECORDS)) + BAD_RECORDS)
        kept.drop()
        if bad:
            kept.insert_many(map(_bad_document, bad))


def _bad_document(bad: BadRecord) -> dict[str, Any]:
    """The record is JSON text, since it may be what BSON cannot hold."""
    fields: dict[str, Any] = json.loads(bad_line(bad))
    fields["record"] = json.dumps(fields["record"])[:_LONGEST_BAD_RECORD]
    for name in ("source", "cause"):
        fields[name] = fields[name].encode(errors="backslashreplace").decode()
    return fields


def _for_writing(address: Address, output: Collection) -> Collection:
    """Read from the primary, whatever the URL prefers: a secondary may be behind."""
    database = output.database.with_options(read_preference=ReadPreference.PRIMARY)
    return database.get_collection(output.name, codec_options=address.codec(OPTIONS))


def _beside(output: Collection, name: str) -> Collection:
    return output.database.get_collection(name, codec_options=output.codec_options)


def _merge(source: Collection, into: Collection, update: bool) -> None:
    """A document whose `_id` is taken has its fields set if `update`, and else is an error."""
    pipeline: list[dict[str, Any]] = []
    raw = source.with_options(source.codec_options.with_options(document_class=RawBSONDocument))
    if (null := raw.find_one({"_id": None})) is not None:  # `$merge` refuses this one `_id`.
        pipeline.append({"$match": {"_id": {"$ne": None}}})
        if update:
            into.update_one({"_id": None}, _setting({"$literal": null}), upsert=True)
        else:
            into.insert_one(null)
    when_matched = _setting("$$new") if update else "fail"
    source.aggregate([*pipeline, {"$merge": {"into": into.name, "whenMatched": when_matched}}])


def _setting(fields: Any) -> list[dict[str, Any]]:
    """An update that takes names as they are. A plain merge takes them for paths."""
    # The old `_id` stays, which may only be equal to the new: 1.0 to 1, or under a collation.
    return [{"$replaceWith": {"$mergeObjects": ["$$ROOT", fields, {"_id": "$_id"}]}}]


def _duplicate(error: errors.OperationFailure) -> Any:
    values = (error.details or {}).get("keyValue", {})
    return values["_id"] if list(values) == ["_id"] else values


def _drop_pieces(prefix: str, output: Collection) -> None:
    database = output.database
    for name in database.list_collection_names(filter={"name": {"$regex": f"^{prefix}\\w{{8}}$"}}):
        database.drop_collection(name)
