"""A MongoDB database as a root. pymongo is imported only when one is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from mapfold.model.errors import UsageError
from mapfold.storage.store import Entry
from mapfold.system.plugins import scheme_of

if TYPE_CHECKING:
    from mapfold.storage.mongodb import Address


def is_database(location: str) -> bool:
    return (scheme_of(location) or "").startswith("mongodb")


class Database(NamedTuple):
    #: Its collection is empty.
    address: "Address"

    @classmethod
    def at(cls, url: str) -> "Database":
        if (address := _parse(url)).collection:
            raise UsageError("a MongoDB root names one database, as in mongodb://host/database")
        return cls(address)

    def location(self, collection: str = "") -> str:
        """Without credentials or options."""
        return Database(self.address._replace(credentials="", options="")).url(collection)

    def url(self, collection: str) -> str:
        scheme, credentials, hosts, database, _, options = self.address
        path = quote(f"{database}.{collection}" if collection else database, safe="")
        return f"{scheme}://{credentials}{hosts}/{path}?{options}".removesuffix("?")

    def collection_in(self, url: str) -> str | None:
        """None if `url` is in another database. Its own credentials and options do not count."""
        other = _parse(url.partition("?")[0])
        return other.collection if Database(other).location() == self.location() else None

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with self.address.explained():
            yield _client(self.address)[self.address.database]

    def describe(self, collection: str) -> dict[str, Any] | None:
        from mapfold.storage.mongodb import describe

        with self.opened() as database:
            return describe(database[collection]) if collection else None

    def children(self) -> list[Entry]:
        with self.opened() as database:
            names = database.list_collection_names(authorizedCollections=True)
        return [Entry(name, 0, False) for name in names if not name.startswith("system.")]


def _parse(url: str) -> "Address":
    """A URL with or without a collection."""
    from mapfold.storage.mongodb import parse_address

    head, mark, options = url.partition("?")
    address = parse_address(f"{head}.x{mark}{options}")
    return address._replace(collection=address.collection[:-2])


@cache
def _client(address: "Address") -> Any:
    return address.client()
