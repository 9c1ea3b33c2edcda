"""A path on remote storage, which can be pickled and used in any process."""

import io
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO, NamedTuple

from mapfold.model.errors import TransientError, UsageError, missing_extra
from mapfold.model.secrets import redact
from mapfold.storage import SCHEMES
from mapfold.storage.ranged import RangedFile
from mapfold.storage.store import Entry, Store

#: A folder that every node mounts. Users name it only as a place for staging.
_STORES = {**SCHEMES, "file": ("mounted", "Mounted", "")}

# A client's threads and sockets do not survive a fork, and closing one there would hang. So each
# process makes its own, and none is ever dropped.
_stores: dict[object, Store] = {}


def is_remote(url: str) -> bool:
    scheme, separator, _ = url.partition("://")
    return bool(separator) and scheme.lower() in SCHEMES


def remote_path(url: str, properties: Mapping[str, str]) -> "RemotePath":
    """As in Hadoop, the path is taken as written: `?`, `#` and `%` are ordinary characters."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    authority, _, path = rest.partition("/")
    if _STORES[scheme][0] == "s3" and ("@" in authority or ":" in authority):
        raise UsageError(
            "An S3 URL starts with a bucket's name alone. Put keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and a server's address in AWS_ENDPOINT_URL."
        )
    if not authority and _STORES[scheme][0] in ("s3", "webhdfs"):
        raise UsageError(f"{url} names no host or bucket")
    kept = sorted(item for item in properties.items() if item[0].startswith(("fs.", "dfs.")))
    return RemotePath(scheme, authority, posixpath.normpath("/" + path.lstrip("/")), tuple(kept))


class RemotePath(NamedTuple):
    """Raises FileNotFoundError, FileExistsError, PermissionError or TransientError."""

    scheme: str
    authority: str
    path: str
    properties: tuple[tuple[str, str], ...]

    def __repr__(self) -> str:
        return redact(self.url)

    def __truediv__(self, name: str) -> "RemotePath":
        return self._replace(path=posixpath.join(self.path, name))

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path}"

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "RemotePath":
        return self._replace(path=posixpath.dirname(self.path))

    def may_be_under(self, folder: "RemotePath") -> bool:
        """One HDFS goes by many host names, ports and schemes, so there only the paths count."""
        buckets = {each.authority if each.scheme[:2] == "s3" else None for each in (self, folder)}
        return len(buckets) == 1 and self.path.startswith(folder.path + "/")

    @property
    def identity(self) -> tuple[str | None, str]:
        """As for `may_be_under`, the host does not count."""
        return self.authority if self.scheme[:2] == "s3" else None, self.path.rstrip("/")

    def stat(self) -> Entry | None:
        """None if there is no such file or folder."""
        try:
            with self._store() as store:
                return store.stat(self.path)
        except FileNotFoundError:
            return None

    def children(self) -> list[Entry]:
        """By name."""
        with self._store() as store:
            return sorted(store.children(self.path))

    def open(self) -> io.BufferedReader:
        def checked(offset: int, length: int) -> bytes:
            with self._store():
                data = fetch(offset, length)
                if len(data) != length:
                    raise OSError(f"asked for {length:,} bytes and got {len(data):,}")
                return data

        with self._store() as store:
            size, fetch = store.reader(self.path)
        return io.BufferedReader(RangedFile(size, checked))

    def upload(self, file: BinaryIO) -> None:
        with self._store() as store:
            store.upload(file, self.path)

    def write(self, data: bytes) -> None:
        self.upload(io.BytesIO(data))

    def make_folder(self, mode: int = 0o755) -> None:
        with self._store() as store:
            store.make_folder(self.path, mode)

    def move(self, target: "RemotePath") -> None:
        with self._store() as store:
            store.move(self.path, target.path)

    def delete(self) -> None:
        with self._store() as store:
            store.delete(self.path)

    @contextmanager
    def _store(self) -> Iterator[Store]:
        key = (os.getpid(), self.scheme, self.authority, self.properties)
        try:
            if key not in _stores:
                _stores[key] = self._connect()
            yield _stores[key]
        except (FileNotFoundError, FileExistsError, PermissionError) as error:
            raise type(error)(None, str(error), str(self)) from None
        except OSError as error:
            raise TransientError(f"{self}: {redact(str(error))}") from None

    def _connect(self) -> Store:
        module, name, extra = _STORES[self.scheme]
        try:
            kind = getattr(import_module(f"mapfold.storage.{module}"), name)
        except ModuleNotFoundError:
            raise missing_extra(f"{self.scheme}://", extra) from None
        store: Store = kind(self.scheme, self.authority, dict(self.properties))
        return store
