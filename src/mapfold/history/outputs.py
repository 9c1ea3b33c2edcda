"""An output's identity: a short text that follows it when it is moved, and changes when it does.

It is made from what storage says of the first files, so taking it reads no data.
"""

import os
import stat
from _blake2 import blake2b  # `hashlib` would load OpenSSL for every run.
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from mapfold.model.errors import JobError
from mapfold.system.plugins import scheme_of

if TYPE_CHECKING:
    from mapfold.storage.store import Entry

_MOST_FILES, _MOST_FOLDERS = 64, 4

#: A name, and what differs for another file or after a change. A folder has None for that.
_Entry: TypeAlias = tuple[str, tuple[object, ...] | None]


def identity_of(location: str, properties: Mapping[str, str]) -> str | None:
    """None if nothing is there. For a collection this forks, which a server must not do."""
    scheme = scheme_of(location)
    if scheme in (None, "file"):
        path = os.path.realpath(os.path.expanduser(location[len("file://") if scheme else 0 :]))
        return _identity(path, _local(path), _local_children) if os.path.exists(path) else None
    if str(scheme).startswith("mongodb"):
        from mapfold.storage.mongodb import describe, parse_address

        return collection_identity(parse_address(location).ask(describe, JobError))
    from mapfold.storage.paths import remote_path

    top = remote_path(location, properties)

    def children(path: str) -> Iterator[_Entry]:
        return map(_remote, top._replace(path=path).children())

    entry = top.stat()
    return _identity(top.path, _remote(entry), children) if entry else None


def collection_identity(details: Mapping[str, Any] | None) -> str | None:
    """From the collection's entry in `listCollections`. A merge leaves it as it was."""
    return _digest(bytes(details.get("info", {}).get("uuid", b""))) if details else None


def _identity(path: str, top: _Entry, children: Callable[[str], Iterator[_Entry]]) -> str:
    found, folders = [("", top[1])], [] if top[1] else [path]
    for _ in range(_MOST_FOLDERS):
        if folders:
            folder = folders.pop()
            # A desktop leaves hidden files in any folder that it shows.
            own = list(islice((e for e in children(folder) if e[0][0] != "."), _MOST_FILES))
            found += own
            folders += [f"{folder}/{name}" for name, version in own if not version]
    return _digest(found)


def _local_children(folder: str) -> Iterator[_Entry]:
    return (_local(f"{folder}/{name}") for name in sorted(os.listdir(folder)))


def _local(path: str) -> _Entry:
    status = os.lstat(path)
    version = status.st_size, status.st_ino, status.st_mtime_ns
    return os.path.basename(path), None if stat.S_ISDIR(status.st_mode) else version


def _remote(entry: "Entry") -> _Entry:
    return entry.name, None if entry.is_folder else (entry.size, entry.identity, entry.modified)


def _digest(item: object) -> str:
    return blake2b(ascii(item).encode(), digest_size=12).hexdigest()
