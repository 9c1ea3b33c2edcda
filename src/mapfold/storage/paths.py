"""A path on remote storage, which can be pickled and used in any process."""

import io
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import IO, Any, BinaryIO, NamedTuple

from mapfold.model.errors import JobError, TransientError, UsageError, missing_extra
from mapfold.model.secrets import redact
from mapfold.storage import SCHEMES
from mapfold.storage.ranged import GrowingFile, RangedFile
from mapfold.storage.store import Changed, Entry, Fetch, Store
from mapfold.storage.versions import checksum, still_holds

_STORES = {
    **SCHEMES,
    **dict.fromkeys(("http", "https"), ("http", "Http", "fsspec")),
    # A folder that every node mounts. Users name it only as a place for staging.
    "file": ("mounted", "Mounted", ""),
}
_ANY_OTHER = ("fsspec", "Fsspec", "fsspec")

_CHANGED = "the file was changed, replaced or deleted while the job was reading it"

# A client's threads and sockets do not survive a fork, and closing one there would hang. So each
# process makes its own, and none is ever dropped.
_stores: dict[object, Store] = {}


def _kind(scheme: str) -> str:
    return _STORES.get(scheme, _ANY_OTHER)[0]


def is_remote(url: str) -> bool:
    """Whether it is on remote storage that can be written."""
    scheme, separator, _ = url.partition("://")
    return bool(separator) and scheme.lower() in SCHEMES


def remote_path(url: str, properties: Mapping[str, str]) -> "RemotePath":
    """As in Hadoop, `?`, `#` and `%` are ordinary characters, except on the web."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    if _kind(scheme) == "http":
        rest, mark, query = rest.partition("#")[0].partition("?")
        authority, _, path = rest.partition("/")
        return RemotePath(scheme, authority, "/" + path, (), mark + query)
    authority, _, path = rest.partition("/")
    if _kind(scheme) == "s3" and ("@" in authority or ":" in authority):
        raise UsageError(
            "An S3 URL starts with a bucket's name alone. Put keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and a server's address in AWS_ENDPOINT_URL."
        )
    if not authority and _kind(scheme) in ("s3", "webhdfs", "sftp"):
        raise UsageError(f"{url} names no host or bucket")
    # Spark's users write Hadoop's properties with a prefix.
    named = {name.removeprefix("spark.hadoop."): value for name, value in properties.items()}
    kept = sorted(item for item in named.items() if item[0].startswith(("fs.", "dfs.")))
    return RemotePath(scheme, authority, posixpath.normpath("/" + path.lstrip("/")), tuple(kept))


def exact_path(url: str, properties: Mapping[str, str]) -> "RemotePath":
    """On S3 this keeps `//`, `.` and `..`, which may be part of a key, and a final slash."""
    path = remote_path(url, properties)
    written = "/" + url.partition("://")[2].partition("/")[2]
    return path._replace(path=written) if _kind(path.scheme) == "s3" else path


class RemotePath(NamedTuple):
    """Raises FileNotFoundError, FileExistsError, PermissionError or TransientError.

    A name on S3 may begin with slashes: the key `a//b` is `/b` in the folder `a`.
    """

    scheme: str
    authority: str
    path: str
    properties: tuple[tuple[str, str], ...]
    #: Of a web address, with its question mark.
    query: str = ""

    def __repr__(self) -> str:
        return redact(self.url)

    def __truediv__(self, name: str) -> "RemotePath":
        return self._replace(path=f"{self.path.removesuffix('/')}/{name}")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path}{self.query}"

    @property
    def name(self) -> str:
        return self.path[len(self.parent.path.rstrip("/")) + 1 :]

    @property
    def parent(self) -> "RemotePath":
        return self._replace(path=self.path.rpartition("/")[0].rstrip("/") or "/")

    def may_be_under(self, folder: "RemotePath") -> bool:
        return self._realm == folder._realm and self.path.startswith(folder.path + "/")

    @property
    def identity(self) -> tuple[str, str]:
        return self._realm, self.path.rstrip("/")

    @property
    def _realm(self) -> str:
        """One server goes by many host names, ports and schemes, so only a bucket's name counts."""
        kind = _kind(self.scheme).removeprefix("web")
        return kind if kind in ("hdfs", "sftp") else f"{kind} {self.authority.partition('@')[0]}"

    def stat(self) -> Entry | None:
        """None if there is no such file or folder."""
        try:
            with self._store() as store:
                return store.stat(self.path + self.query)
        except FileNotFoundError:
            return None

    def children(self) -> list[Entry]:
        """By name."""
        with self._store() as store:
            return sorted(store.children(self.path))

    def tree(self, requests: int) -> dict["RemotePath", list[Entry]]:
        """The children of as many folders below it as that many requests give, on S3 alone."""
        store: Any
        with self._store() as store:
            found = store.tree(self.path, requests) if _kind(self.scheme) == "s3" else {}
        return {self._replace(path=path): sorted(entries) for path, entries in found.items()}

    def identified(self) -> Entry:
        """The file as it is now, with a checksum where the store gives no identity."""
        file, fetch = self._reader(None)
        return file._replace(identity=file.identity or checksum(file.size, fetch))

    def open(self, listed: Entry | None = None) -> io.BufferedReader:
        """The bytes that the file had when it was `listed`, or else has now; or a JobError."""
        now, fetch = self._reader(listed)
        file = listed or now
        if listed and listed.modified:
            return GrowingFile(RangedFile(file.size, fetch), partial(self._added, listed))
        return io.BufferedReader(RangedFile(file.size, fetch))

    def download(self, file: IO[bytes]) -> None:
        """The only way to read a file without `has_ranges`."""
        store: Any
        with self._store() as store:
            store.download(self.path + self.query, file)

    def _added(self, listed: Entry) -> RangedFile:
        now, fetch = self._reader(listed)
        file = RangedFile(now.size, fetch)
        file.seek(listed.size)
        return file

    def _reader(self, listed: Entry | None) -> tuple[Entry, Fetch]:
        def checked(offset: int, length: int) -> bytes:
            with self._store():
                try:
                    data = fetch(offset, length)
                except FileNotFoundError:
                    raise Changed from None
                except PermissionError as error:
                    raise JobError(f"cannot read it: {error}", str(self)) from None
                if len(data) != length:
                    raise OSError(f"asked for {length:,} bytes and got {len(data):,}")
                return data

        with self._store() as store:
            now, fetch = store.reader(self.path + self.query)
            if listed and not still_holds(now, listed, fetch):
                raise Changed
        return now, checked

    def upload(self, file: BinaryIO) -> None:
        with self._store() as store:
            store.upload(file, self.path)

    def write(self, data: bytes) -> None:
        self.upload(io.BytesIO(data))

    def make_folder(self, mode: int = 0o777) -> None:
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
        except Changed:
            raise JobError(_CHANGED, str(self)) from None
        except (FileNotFoundError, FileExistsError, PermissionError) as error:
            raise type(error)(None, str(error), str(self)) from None
        except OSError as error:
            raise TransientError(f"{self}: {redact(str(error))}") from None

    def _connect(self) -> Store:
        module, name, extra = _STORES.get(self.scheme, _ANY_OTHER)
        try:
            kind = getattr(import_module(f"mapfold.storage.{module}"), name)
        except ModuleNotFoundError:
            raise missing_extra(f"{self.scheme}://", extra) from None
        store: Store = kind(self.scheme, self.authority, dict(self.properties))
        return store
