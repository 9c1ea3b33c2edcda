"""Input on this machine: files, folders and pipes."""

import os
import stat
import sys
from functools import partial
from operator import attrgetter
from typing import IO, NamedTuple

from mapfold.model.errors import UsageError
from mapfold.sources.listing import Listing, has_magic, search
from mapfold.sources.versions import PinnedFile, Version, pin
from mapfold.system.folders import unique_path


class LocalFile(NamedTuple):
    name: str
    location: str
    size: int
    #: None for a file of the run's own, which nothing else can change.
    version: Version | None = None

    def open(self) -> IO[bytes]:
        if self.version is None:
            return open(self.location, "rb", buffering=0)
        return PinnedFile(self.name, self.location, self.version)


class _Listed:
    """A folder's entry. Most are passed over for their names, so the rest is asked on demand."""

    __slots__ = ("_entry", "name")

    def __init__(self, entry: os.DirEntry[str]) -> None:
        self.name, self._entry = entry.name, entry

    @property
    def is_folder(self) -> bool:
        return self._entry.is_dir()

    @property
    def status(self) -> os.stat_result:
        return self._entry.stat()

    @property
    def size(self) -> int:
        return self.status.st_size


class _Named(NamedTuple):
    name: str
    is_folder: bool
    size: int
    status: os.stat_result


class LocalPath(NamedTuple):
    """A `listing.Path`."""

    #: As the user wrote it. Empty for the current folder.
    path: str
    location: str

    def __str__(self) -> str:
        return self.path or "."

    def __truediv__(self, name: str) -> "LocalPath":
        path = f"{self.path.removesuffix('/')}/{name}" if self.path else name
        return LocalPath(path, f"{self.location.removesuffix('/')}/{name}")

    @property
    def name(self) -> str:
        return os.path.basename(self.path.rstrip("/") if self._is_named else self.location)

    @property
    def parent(self) -> "LocalPath":
        return local_path(
            os.path.dirname(self.path.rstrip("/") if self._is_named else self.location)
        )

    @property
    def _is_named(self) -> bool:
        return os.path.basename(self.path.rstrip("/")) not in ("", ".")

    @property
    def identity(self) -> tuple[int, int] | None:
        try:
            status = os.stat(str(self))
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def stat(self) -> _Named | None:
        try:
            status = os.stat(str(self))
        except (FileNotFoundError, NotADirectoryError):
            if os.path.islink(self.path):  # A broken link is there, and cannot be read.
                raise
            return None
        name = self.path.rpartition("/")[2]
        return _Named(name, stat.S_ISDIR(status.st_mode), status.st_size, status)

    def children(self) -> list[_Listed]:
        with os.scandir(str(self)) as entries:
            return sorted(map(_Listed, entries), key=attrgetter("name"))


def local_path(path: str) -> LocalPath:
    return LocalPath(path, os.path.abspath(path))


def find(pattern: str, scratch: str, unzip: bool = True) -> Listing:
    """The files that `pattern` means, by name. Pipes are copied to `scratch` to be reread."""
    if pattern == "-":
        return Listing([_spool("standard input", sys.stdin.buffer, scratch)])
    if not pattern:
        raise UsageError("an input's name is empty")
    if pattern.startswith("~") and not os.path.lexists(pattern):
        pattern = os.path.expanduser(pattern)
    if pattern.endswith("/") and has_magic(pattern) and not os.path.lexists(pattern):
        pattern += "*"  # Only folders match.
    return search(local_path(pattern), partial(_file, pattern, scratch), unzip)


def _file(pattern: str, scratch: str, place: LocalPath, entry: _Listed | _Named) -> LocalFile:
    name, path = place
    status = entry.status
    if regular := stat.S_ISREG(status.st_mode):
        # These name a descriptor of this process, which a worker does not share.
        if path.startswith(("/dev/", "/proc/self/")) or ".." in name:
            path = os.path.realpath(name)
        # The kernel's own files claim to be empty.
        if status.st_size or not path.startswith("/proc/"):
            return LocalFile(name, path, status.st_size, pin(name, status))
    if not regular and name != pattern:  # A pipe that nobody asked for might never end.
        raise UsageError(f"{name} is not a regular file; name it as an input to read from it")
    with open(name, "rb") as pipe:
        return _spool(name, pipe, scratch)


def _spool(name: str, pipe: IO[bytes], scratch: str) -> LocalFile:
    path = unique_path(scratch, "pipe")
    with open(path, "wb") as copy:
        copy.writelines(iter(lambda: pipe.read(1 << 20), b""))
        return LocalFile(name, path, copy.tell())
