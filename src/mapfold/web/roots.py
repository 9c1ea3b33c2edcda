"""The places the console may touch. Every path from a browser becomes a `Place` here."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mapfold.model.errors import UsageError
from mapfold.model.secrets import redact
from mapfold.storage.paths import RemotePath, is_remote, remote_path
from mapfold.storage.store import Entry
from mapfold.system.plugins import scheme_of
from mapfold.web.databases import Database, is_database
from mapfold.web.local import LocalPath


class OutsideRoots(UsageError):
    def __init__(self, location: str) -> None:
        super().__init__(f"{redact(location)} is outside the roots this console was started with")


class Root(NamedTuple):
    top: LocalPath | RemotePath | Database
    #: Its path or URL, with any password masked.
    title: str

    @property
    def location(self) -> str:
        return "" if isinstance(self.top, LocalPath) else self.title

    @property
    def name(self) -> str:
        return self.title.rstrip("/").rpartition("/")[2] or "/"


class Place(NamedTuple):
    """A file, folder or collection within a root. It need not exist."""

    root: Root
    #: No part is empty, `.` or `..`, or holds a slash.
    parts: tuple[str, ...] = ()

    def __truediv__(self, name: str) -> "Place":
        if name in ("", ".", "..") or "/" in name or "\0" in name:
            raise UsageError(f"{name!r} cannot be the name of a file or folder")
        return Place(self.root, (*self.parts, name))

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else self.root.name

    @property
    def trail(self) -> list["Place"]:
        """From the root to here."""
        return [Place(self.root, self.parts[:n]) for n in range(len(self.parts) + 1)]

    @property
    def parent(self) -> "Place":
        return Place(self.root, self.parts[:-1])

    @property
    def is_local(self) -> bool:
        return isinstance(self.root.top, LocalPath)

    @property
    def database(self) -> Database | None:
        return self.root.top if isinstance(self.root.top, Database) else None

    @property
    def location(self) -> str:
        """As pages show it and `Roots.resolve` takes it: a relative path, or a masked URL."""
        rest = "/".join(self.parts)
        if self.is_local or not rest:
            return rest or self.root.location
        if self.database:
            return self.database.location(rest)
        return f"{self.root.title.rstrip('/')}/{rest}"

    @property
    def typed(self) -> str:
        """As a user would write it in a form."""
        mistakable = self.is_local and is_shorthand(self.location)
        return f"./{self.location}" if mistakable else self.location or "."

    @property
    def argument(self) -> str:
        """As `mapfold run` takes it, when run in the local root."""
        if self.database:
            return self.database.url("/".join(self.parts))
        if isinstance(path := self.path, RemotePath):
            return path.url
        # Or it could be taken for a flag, a home folder, or `NAME=` and then any path at all.
        mistakable = re.match(r"[-~]|[^/]*=|$", self.location)
        return f"./{self.location}" if mistakable else self.location

    @property
    def path(self) -> LocalPath | RemotePath:
        """With links followed. Raises OutsideRoots if one leads out."""
        top = self.root.top
        if isinstance(top, Database):
            raise UsageError("a MongoDB collection can be viewed and downloaded, but not changed")
        if not self.parts:
            return top
        if isinstance(top, RemotePath):
            return top / "/".join(self.parts)
        real = os.path.realpath(os.path.join(top.path, *self.parts))
        if _below(real, top.path) is None:
            raise OutsideRoots(self.location)
        return LocalPath(real)

    @property
    def own_path(self) -> LocalPath | RemotePath:
        """Like `path`, but a link stands for itself: this is what is renamed or deleted."""
        if not self.parts:
            raise UsageError("a root cannot be renamed or deleted")
        return self.parent.path / self.name

    def entry(self) -> Entry:
        if (entry := self.path.stat()) is None:
            raise FileNotFoundError(errno.ENOENT, "no such file or folder", self.location)
        return entry


class Roots:
    def __init__(self, locations: Sequence[str], properties: Mapping[str, str]) -> None:
        self.properties = properties
        folders = [each for each in locations if not scheme_of(each)] or ["."]
        if len(folders) > 1:
            raise UsageError("name one folder on this machine, and any number of URLs")
        self.folder = os.path.realpath(os.path.expanduser(folders[0]))
        if not os.path.isdir(self.folder):
            raise UsageError(f"{folders[0]} is not a folder")
        self.all = [Root(LocalPath(self.folder), self.folder)]
        self.all += [self._remote(url) for url in locations if scheme_of(url)]

    def _remote(self, url: str) -> Root:
        if is_database(url):
            database = Database.at(url)
            return Root(database, database.location())
        if not is_remote(url):
            raise UsageError(f"a root is a folder, or an HDFS, S3 or MongoDB URL: not {url}")
        top = remote_path(url, self.properties)
        return Root(top, str(top))

    def resolve(self, location: str) -> Place:
        """A path relative to the local root, or an absolute path or URL within some root."""
        if ".." in location.split("/"):
            raise OutsideRoots(location)
        for root in self.all:
            if (rest := _within(root, location)) is not None:
                place = Place(root)
                for name in rest.split("/"):
                    place = place if name in ("", ".") else place / name
                return place
        raise OutsideRoots(location)


def is_shorthand(location: str) -> bool:
    """Whether a shell or Hadoop would read this local path as another, as they do `~/x`."""
    return not scheme_of(location) and bool(re.match(r"[~$]|\w+:[/\\]", location))


def _within(root: Root, location: str) -> str | None:
    top = root.top
    if isinstance(top, Database):
        return top.collection_in(location) if is_database(location) else None
    if isinstance(top, RemotePath):
        if not is_remote(location):
            return None
        path = remote_path(location, {})
        same_store = str(path._replace(path="/")) == str(top._replace(path="/"))
        return _below(path.path, top.path) if same_store else None
    if scheme_of(location):
        return None
    return _below(location, top.path) if os.path.isabs(location) else location


def _below(path: str, folder: str) -> str | None:
    """The rest of `path` after `folder`; None if it lies elsewhere."""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if (path + "/").startswith(prefix) else None
