"""Any file system that fsspec has a back end for.

Only calls that take one literal path and report their failures are used. Among the others, `rm`
and `copy` read a name as a glob, and `exists` answers False when the server is down.
"""

import posixpath
import shutil
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, BinaryIO

import fsspec

from mapfold.model.errors import MapfoldError, UsageError, did_you_mean
from mapfold.storage import SCHEMES
from mapfold.storage.store import MARK, Changed, Entry, Fetch
from mapfold.system.threads import concurrently

_CHUNK = 1 << 20
_LONGEST_COPY = 1800  # seconds
#: What back ends call a file's version, the surest first.
_VERSIONS = ("etag", "ETag", "generation", "mtime", "last_modified", "modify", "created")
_STATUSES = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError}
#: fsspec's registry has no hint for these, or one that names no package.
_PACKAGES = {"abfss": "adlfs", "sftp": "paramiko", "ssh": "paramiko"}


def back_end(scheme: str) -> Any:
    try:
        return fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as error:
        if scheme in _PACKAGES or isinstance(error, ImportError):
            advice = f"pip install {_PACKAGES[scheme]}" if scheme in _PACKAGES else error
            raise UsageError(f"{scheme}:// needs more packages: {advice}") from None
    close = did_you_mean(scheme, [*SCHEMES, "mongodb", *fsspec.available_protocols()])
    raise UsageError(f"cannot read from {scheme}://, for which fsspec has no back end.{close}")


class Fsspec:
    """Reads. Only its subclasses know how to move a folder, and so only they take output."""

    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        kind = back_end(scheme)
        # A back end without an event loop has one connection, which threads must not share.
        self._turn = nullcontext() if kind.async_impl else threading.RLock()
        with self._as_os_error():
            self._fs, top = fsspec.url_to_fs(
                f"{scheme}://{authority}/", skip_instance_cache=True, **self._options(scheme)
            )
        self._top: str = top.rstrip("/")

    def _options(self, scheme: str) -> dict[str, Any]:
        """For the back end, beyond those in the URL and in fsspec's own configuration."""
        return {}

    def stat(self, path: str) -> Entry:
        with self._as_os_error():
            self._fs.dircache.clear()
            details = self._fs.info(self._top + path)
        is_folder = details["type"] == "directory"
        if details.get("size") is None and not is_folder:
            raise OSError("the server did not say how long the file is")
        return _entry(posixpath.basename(path), details)

    def children(self, path: str) -> Iterator[Entry]:
        for name, details in self._list(path).items():
            is_sized = details["type"] == "file" and details.get("size") is not None
            if is_sized or details["type"] == "directory":
                yield _entry(name, details)
            else:  # A link stands for what it leads to.
                yield self.stat(posixpath.join(path, name))

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            with self._as_os_error():
                data = self._read(self._top + path, offset, length)
            # Each request finds the file by its name, which may have passed to another.
            if self.stat(path) != file:
                raise Changed
            return data

        file = self.stat(path)
        return file, fetch

    def upload(self, file: BinaryIO, path: str) -> None:
        with self._as_os_error(), self._fs.open(self._top + path, "wb") as copy:
            shutil.copyfileobj(file, copy, _CHUNK)

    def _read(self, name: str, offset: int, length: int) -> bytes:
        data: bytes = self._fs.cat_file(name, start=offset, end=offset + length)
        return data

    def _list(self, path: str) -> dict[str, Any]:
        """The details of what is in a folder, by name, without the object that may mark it."""
        with self._as_os_error():
            self._fs.dircache.clear()
            found = self._fs.ls(self._top + path, detail=True)
        itself = (self._top + path).strip("/")
        named = {each["name"].strip("/").rpartition("/"): each for each in found}
        return {name: each for (folder, _, name), each in named.items() if folder == itself}

    def _check_free(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.stat(path)
            raise FileExistsError(f"{path} already exists")

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        """Each back end raises the exceptions of its own client library."""
        try:
            with self._turn:
                yield
        except (Changed, MapfoldError):
            raise
        except Exception as error:
            if isinstance(error, FileNotFoundError | FileExistsError | PermissionError):
                raise type(error)(error.strerror or str(error)) from None
            status = getattr(error, "status_code", None) or getattr(error, "code", None)
            problem = str(error).partition("\n")[0] or type(error).__name__
            raise failure(status, problem) from None


class Objects(Fsspec):
    """Google's and Azure's, where a folder is a prefix and a move is a copy and a delete."""

    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        for name in properties:
            if name.startswith(("fs.gs.", "fs.azure.")) and "encryption" in name:
                raise UsageError(f"mapfold does not honour {name}; set it on the bucket instead")
        super().__init__(scheme, authority, properties)

    def make_folder(self, path: str, mode: int) -> None:
        """A prefix exists as soon as an object has it."""

    def move(self, source: str, target: str) -> None:
        def copy(path: str) -> None:
            to = target + path.removeprefix(source)
            with self._as_os_error():
                self._fs.cp_file(self._top + path, self._top + to)
            # adlfs only starts a copy, which is empty until it is done.
            deadline = time.monotonic() + _LONGEST_COPY
            while self.stat(to).size != files[path]:
                if time.monotonic() > deadline:
                    raise OSError(f"the copy to {to} did not finish")
                time.sleep(1)

        files = self._files(source, self.stat(source))
        self._check_free(target)
        concurrently(copy, [path for path in files if not path.endswith(MARK)])
        concurrently(copy, [path for path in files if path.endswith(MARK)])
        self._remove(source, files)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._remove(path, self._files(path, self.stat(path)))

    def _files(self, path: str, entry: Entry) -> dict[str, int]:
        """The size of each file at or below it."""
        if not entry.is_folder:
            return {path: entry.size}
        below = (self._files(f"{path}/{child.name}", child) for child in self.children(path))
        return {file: size for each in below for file, size in each.items()}

    def _remove(self, top: str, files: Collection[str]) -> None:
        def remove(path: str) -> None:
            with suppress(FileNotFoundError), self._as_os_error():
                self._fs.rm_file(self._top + path)

        concurrently(remove, [path for path in files if path.endswith(MARK)])
        concurrently(remove, [path for path in files if not path.endswith(MARK)])
        # An account with a hierarchical namespace has real folders, which outlast their files.
        with suppress(FileNotFoundError):
            if self.stat(top).is_folder:
                for child in self.children(top):
                    self.delete(f"{top}/{child.name}")
                remove(top)


def failure(status: object, problem: str) -> OSError:
    """`status` is HTTP's, if it is known."""
    return (_STATUSES.get(status, OSError) if isinstance(status, int) else OSError)(problem)


def _entry(name: str, details: Any) -> Entry:
    if details["type"] == "directory":
        return Entry(name, 0, True)
    version = next(filter(None, map(details.get, _VERSIONS)), "")
    size = int(details["size"])
    return Entry(name, size, False, f"{size} " + str(version).strip('"'))
