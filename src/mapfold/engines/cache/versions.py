"""Telling that an input file, a side file or a library is still the same."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest
from typing import Any, NamedTuple, TypeAlias

from mapfold.model.errors import TransientError
from mapfold.model.settings import MB
from mapfold.sources.files import File, archive_of
from mapfold.sources.local import LocalFile
from mapfold.system.threads import concurrently

#: Inode, size, and the times of modification and of change. No program can set the last one back.
Stamp: TypeAlias = tuple[int, ...]

_SECOND = 10**9
#: File systems read a clock that moves in ticks. Those that keep no fractions may round by 2 s.
_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
#: A larger side file is known by its stamp, as an input is.
_LARGEST_HASHED = 32 * MB


class Version(NamedTuple):
    #: Differs for any other contents of the same name.
    mark: tuple[Any, ...]
    #: The path and stamp of a file on this machine.
    local: tuple[str, Stamp] | None = None


def stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_current(local: tuple[str, Stamp | None] | None) -> bool:
    return local is None or stamp(local[0]) == local[1]


def versions_of(files: Sequence[File]) -> list[Version | None]:
    """None for a file that has none, such as a pipe."""
    asks = any(getattr(getattr(file, "listed", None), "identity", None) == "" for file in files)
    return concurrently(_version, files) if asks else list(map(_version, files))


def _version(file: Any) -> Version | None:
    if archive := archive_of(file):
        outer = _version(archive)
        return outer and outer._replace(mark=(*outer.mark, file.info.header_offset))
    if isinstance(file, LocalFile):
        return file.version and Version(own := file.version[:4], (file.location, own))
    if not (listed := getattr(file, "listed", None)):
        return None
    if listed.modified and not listed.identity:  # On HDFS, only the newest files come with one.
        with suppress(OSError, TransientError):
            now = file.path.identified()
            listed = now if (now.size, now.modified) == (listed.size, listed.modified) else listed
    # A store that knows no version gives the size in its place.
    if listed.identity in ("", f"{listed.size} "):
        return None
    return Version((listed.identity, listed.size, listed.modified))


def wait_for_tick(stamps: Sequence[Stamp]) -> None:
    """Until a write would change each stamp. One in the same tick as the last would not."""
    now = time.time_ns()
    waits = (each[3] + (_TICK if each[3] % _SECOND else _COARSE_TICK) - now for each in stamps)
    time.sleep(max((wait for wait in waits if 0 < wait <= _COARSE_TICK), default=0) / _SECOND)


def files_in(path: str) -> Iterator[str]:
    """`path` itself, or those below it, in order."""
    if not os.path.isdir(path):
        yield path
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (f"{folder}/{name}" for name in sorted(names))


def contents_of(path: str) -> list[tuple[str, object]]:
    """Of a side file or folder. A package unpacks its own anew for each run."""

    def mark(file: str) -> object:
        if not os.path.isfile(file) or os.path.getsize(file) > _LARGEST_HASHED:
            return stamp(file)
        with open(file, "rb") as opened:
            return file_digest(opened, "sha256").digest()

    return [(file.removeprefix(path), mark(file)) for file in files_in(path)]


def installed(path: str) -> list[tuple[str, object]]:
    """Of a library's file or folder, which may lie in a zip file."""
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return [(file.removeprefix(path), (stamp(file) or ())[1:3]) for file in files_in(path)]
