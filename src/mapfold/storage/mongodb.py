"""Naming a MongoDB collection, reaching it, and reporting its failures without the password."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import unquote

from mapfold.model.errors import JobError, MapfoldError, TransientError, UsageError, missing_extra
from mapfold.system.children import in_child

try:
    import pymongo
    from bson.codec_options import DEFAULT_CODEC_OPTIONS, CodecOptions
    from pymongo import errors
    from pymongo.collection import Collection as _Collection
    from pymongo.uri_parser import split_hosts, split_options
except ImportError:
    raise missing_extra("MongoDB", "mongodb") from None

T = TypeVar("T")
Collection: TypeAlias = _Collection[Any]

#: The URL's own options win over these.
_DEFAULTS = {"serverSelectionTimeoutMS": 4000, "connectTimeoutMS": 4000, "appName": "mapfold"}
UNAUTHORIZED, _AUTHENTICATION_FAILED = 13, 18
#: A cursor or an operation was killed, a lock or a replica was slow, or the server is stopping or
#: changing its role.
_PASSING = {6, 7, 24, 43, 64, 89, 91, 112, 133, 134, 175, 189, 237, 262, 9001, 10107, 11600}
_PASSING |= {11601, 11602, 13435, 13436}
#: Seconds before each further try of what the driver asks.
_PAUSES = (0.1, 0.4, 0.9, 1.6)
#: The URL's options that say how values are encoded and decoded, and their names in CodecOptions.
_CODEC_OPTIONS = {
    "uuidrepresentation": "uuid_representation",
    **{name: name for name in ("tz_aware", "datetime_conversion", "unicode_decode_error_handler")},
}


class Address(NamedTuple):
    scheme: str
    #: `user:password@`, or empty.
    credentials: str
    hosts: str
    database: str
    collection: str
    options: str

    @property
    def name(self) -> str:
        return f"{self.database}.{self.collection}"

    def __repr__(self) -> str:
        return f"{self.scheme}://{self.hosts}/{self.name}"

    def location(self, details: dict[str, Any]) -> str:
        """Ends with the collection's UUID, which is the same under every name for its server."""
        return f"{self}#{bytes(details.get('info', {}).get('uuid', b'')).hex()}"

    def codec(self, usual: CodecOptions[Any]) -> CodecOptions[Any]:
        """`usual`, with what the URL says instead."""
        given = split_options(self.options) if self.options else {}
        said = {name: given[option] for option, name in _CODEC_OPTIONS.items() if option in given}
        return usual.with_options(**said)

    def client(self) -> "pymongo.MongoClient[Any]":
        given = {option.partition("=")[0].lower() for option in self.options.split("&")}
        defaults: Any = {k: v for k, v in _DEFAULTS.items() if k.lower() not in given}
        url = f"{self.scheme}://{self.credentials}{self.hosts}/{self.database}"
        return pymongo.MongoClient(f"{url}?{self.options}".removesuffix("?"), **defaults)

    @contextmanager
    def connect(self, failure: type[MapfoldError] = JobError) -> Iterator[Collection]:
        with self.explained(failure), self.client() as client:
            yield client[self.database][self.collection]

    def ask(self, question: Callable[[Collection], T], failure: type[MapfoldError]) -> T:
        """For the driver, which forks: a client's threads outlive the closing of it.

        `question` is asked again after a passing fault, which may have come after its effect.
        """

        def answer() -> T:
            with self.connect(failure) as collection:
                for pause in _PAUSES:
                    try:
                        return question(collection)
                    except errors.PyMongoError as error:
                        # Before a run, no answer is a wrong address. Later it may be an election.
                        absent = isinstance(error, errors.ServerSelectionTimeoutError)
                        if not is_passing(error) or (absent and failure is UsageError):
                            raise
                    time.sleep(pause)
                return question(collection)

        return in_child(answer)

    @contextmanager
    def explained(self, failure: type[MapfoldError] = JobError) -> Iterator[None]:
        """Turn pymongo's errors into a `failure`, or a TransientError where a retry may help."""
        try:
            yield
        except errors.PyMongoError as error:
            kind = TransientError if failure is JobError and is_passing(error) else failure
            raise kind(self._without_password(self._explain(error))) from None

    def _explain(self, error: errors.PyMongoError) -> str:
        code = getattr(error, "code", None)
        cause = server_message(error)
        if isinstance(error, errors.ServerSelectionTimeoutError):
            return f"cannot reach MongoDB at {self.hosts}: {cause}"
        if code == _AUTHENTICATION_FAILED:
            return (
                f"MongoDB at {self.hosts} refused the user name or password. If the user is not "
                f"defined in {self.database}, name its database in the URL: ?authSource=admin"
            )
        if code == UNAUTHORIZED:
            # The server's message goes on to quote the whole command, with its documents.
            return f"{self}: {cause.partition(' { ')[0]}, which needs a user who has that right"
        return f"{self}: {cause}"

    def _without_password(self, text: str) -> str:
        password = self.credentials.removesuffix("@").partition(":")[2]
        return text.replace(f":{password}@", ":***@") if password else text


def is_passing(error: Exception) -> bool:
    return (
        isinstance(error, errors.ConnectionFailure) or _first_cause(error).get("code") in _PASSING
    )


def _first_cause(error: Exception) -> dict[str, Any]:
    """The server's own words. A bulk write's error only wraps those."""
    details = dict(getattr(error, "details", None) or {})
    causes = [*details.get("writeErrors", ()), *details.get("writeConcernErrors", ())]
    return causes[0] if causes else {**details, "code": getattr(error, "code", None)}


def server_message(error: errors.PyMongoError) -> str:
    text = _first_cause(error).get("errmsg")
    return str(text or error).partition(" (configured timeouts")[0].partition(", Timeout: ")[0]


def parse_address(url: str) -> Address:
    """No message repeats the URL: in a malformed one, any part may be the password."""
    scheme, _, rest = url.partition("://")
    user, at, rest = rest.rpartition("@")
    if any(mark in user for mark in "@/?") or user.count(":") > 1:
        raise UsageError(
            "in a MongoDB URL, write @ : / ? in the user name, password or options as "
            "%40 %3A %2F %3F"
        )
    rest, _, options = rest.partition("?")
    hosts, _, path = rest.partition("/")
    database, _, collection = unquote(path).partition(".")
    if not (hosts and database and collection):
        raise UsageError(f"a MongoDB URL names a collection: {scheme}://HOST/DATABASE.COLLECTION")
    for option in filter(None, options.split("&")):
        try:
            split_options(option)
        except (errors.PyMongoError, ValueError, TypeError, OSError):
            name = option.partition("=")[0]
            raise UsageError(f"the MongoDB URL's option {name} is unknown or invalid") from None
    options = "&".join(filter(None, options.split("&")))
    address = Address(scheme.lower(), user + at, hosts, database, collection, options)
    _check_hosts(address)
    return address


def _check_hosts(address: Address) -> None:
    try:
        split_hosts(address.hosts)
    except (errors.PyMongoError, ValueError):
        raise UsageError("a MongoDB URL's hosts are HOST or HOST:PORT, with commas") from None


def describe(collection: Collection) -> dict[str, Any] | None:
    """Its type, options and UUID. None if it does not exist."""
    database = collection.database.with_options(DEFAULT_CODEC_OPTIONS)
    named = {"name": collection.name}
    try:
        return next(map(dict, database.list_collections(filter=named)), None)
    except errors.OperationFailure as error:
        if error.code != UNAUTHORIZED:
            raise
    # A user with rights to single collections is told only their names and types.
    own = database.list_collections(filter=named, nameOnly=True, authorizedCollections=True)
    if found := next(map(dict, own), None):
        return found
    collection.find_one(
        {}, ["_id"]
    )  # Tells a collection that is forbidden from one that is missing.
    return None
