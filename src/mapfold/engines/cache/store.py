"""The cache's folder, and the entries in it.

    FOLDER/job-FAMILY/PLACE-KEY-START-END     an entry
    FOLDER/mapfold-scratch-.../               a run's links to the entries that it uses

A *family* is a job with its properties, whatever its code is today. PLACE is a digest of a file's
name, and KEY of its version and of the mapper's key. An entry is the map output for bytes START to
END of that file, followed by a trailer that has the rest of the task's result and the checksums.

An entry is written whole before it gets its name, and never changes. A run reads it through a hard
link of its own. So runs need no locks, and any of them may drop any entry at any time.
"""

import marshal
import os
import pickle
import struct
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any, NamedTuple

from isal.isal_zlib import crc32

from mapfold.engines.cache.versions import Stamp, is_current
from mapfold.model.errors import UsageError
from mapfold.model.settings import MB
from mapfold.system.folders import SCRATCH, new_scratch_in, remove_tree, unique_path
from mapfold.system.pickling import dumps
from mapfold.tasks.context import TaskResult

#: What no run has used for this long is dropped.
_KEPT_SECONDS = 35 * 24 * 3600
_FAMILY = "job-"
_NOT_USERS = (_FAMILY, SCRATCH, ".DS_Store", "lost+found")
#: Ends an entry: the trailer's size and checksum.
_FOOTER = struct.Struct("<QI")


class Label(NamedTuple):
    """An entry's name."""

    place: str
    key: str
    start: int = 0
    end: int = 0

    def __str__(self) -> str:
        return "-".join(map(str, self))


class Entry(NamedTuple):
    #: A file that this run may use up.
    path: str
    #: Of the map output at its front.
    size: int
    result: TaskResult


class _Trailer(NamedTuple):
    label: str
    size: int
    checksum: int
    local: tuple[str, Stamp] | None
    result: bytes


class Store:
    def __init__(self, folder: str, family: str) -> None:
        try:
            _make_private(folder)
            os.makedirs(entries := f"{folder}/{_FAMILY}{family}", 0o700, exist_ok=True)
            os.utime(entries)
            self._claim = new_scratch_in(folder)
        except OSError as error:
            raise UsageError(f"cannot keep a cache in {folder}: {error.strerror}") from None
        self._folder, self._entries = folder, entries
        self._stored: defaultdict[Label, list[Label]] = defaultdict(list)
        for label in self._labels():
            self._stored[Label(*label[:2])].append(label)
        #: For each file that the run has asked about, the entries that it uses.
        self._used: defaultdict[str, set[Label]] = defaultdict(set)

    def new_path(self) -> str:
        """For an entry that is being written."""
        return unique_path(self._claim.path, "entry")

    def find(self, file: Label, size: int) -> list[Entry] | None:
        """Entries that cover the whole file, in order. Tasks may each have mapped a part of it."""
        self._used[file.place] |= set()
        chains: dict[int, list[Label]] = {0: []}
        for label in sorted(self._stored.get(file, ())):
            if label.start in chains:
                chains[label.end] = [*chains[label.start], label]
        found = [self._open(label) for label in chains.get(size, ())]
        if not (found and all(found)):
            return None
        self.keep(chains[size])
        return list(filter(None, found))

    def keep(self, labels: Iterable[Label]) -> None:
        for label in labels:
            self._used[label.place].add(label)

    def add(
        self, label: Label, path: str, local: tuple[str, Stamp] | None, result: TaskResult
    ) -> None:
        """Make an entry of the map output at `path`, which stays there. It is called in tasks."""
        with open(path, "a+b", buffering=0) as file:
            size = file.tell()
            fields = str(label), size, _checksum(file, size), local, dumps(result)
            trailer = marshal.dumps(fields)
            file.write(trailer + _FOOTER.pack(len(trailer), crc32(trailer)))
            os.fchmod(file.fileno(), 0o600)
        _link(path, twin := self.new_path())
        os.replace(twin, f"{self._entries}/{label}")

    def sweep(self) -> None:
        """Drop what this run has replaced, what is of files that are gone, and what is old."""
        oldest = time.time() - _KEPT_SECONDS
        for label in self._labels():
            path = f"{self._entries}/{label}"
            with suppress(OSError):
                if label.place in self._used:
                    is_useful = label in self._used[label.place]
                else:
                    is_useful = os.stat(path).st_mtime > oldest and _may_serve(path)
                if not is_useful:
                    os.unlink(path)
        for each in os.scandir(self._folder):
            with suppress(OSError):
                if each.name.startswith(_FAMILY) and each.stat().st_mtime < oldest:
                    remove_tree(each.path)

    def close(self) -> None:
        self._claim.remove()

    def _labels(self) -> list[Label]:
        labels = []
        for name in os.listdir(self._entries) if os.path.isdir(self._entries) else ():
            with suppress(ValueError):
                place, key, start, end = name.split("-")
                labels.append(Label(place, key, int(start), int(end)))
        return labels

    def _open(self, label: Label) -> Entry | None:
        """None if it is damaged or gone."""
        with suppress(Exception):
            _link(f"{self._entries}/{label}", path := self.new_path())
            with open(path, "rb", buffering=0) as file:
                trailer = _trailer_of(file)
                if (trailer.label, trailer.checksum) == (str(label), _checksum(file, trailer.size)):
                    os.utime(path)
                    return Entry(path, trailer.size, pickle.loads(trailer.result))
        return None


def _make_private(folder: str) -> None:
    """Entries hold the job's data, and loading one can run code."""
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.stat(folder)
    if status.st_uid != os.getuid():
        raise UsageError(f"the cache {folder} is another user's; name a folder of your own")
    if others := [name for name in os.listdir(folder) if not name.startswith(_NOT_USERS)]:
        raise UsageError(
            f"{folder} holds other files, such as {min(others)}; give --cache a folder of its own"
        )
    if status.st_mode & 0o077:
        os.chmod(folder, 0o700)


def _link(path: str, twin: str) -> None:
    if os.lstat(path).st_uid != os.getuid():
        raise PermissionError(path)
    try:
        os.link(path, twin)
    except OSError:  # Some file systems have no hard links.
        copy(path, twin)


def copy(path: str, twin: str) -> None:
    from shutil import copyfile

    copyfile(path, twin)


def _checksum(file: IO[bytes], size: int) -> int:
    total = 0
    for at in range(0, size, MB // 4):
        total = crc32(os.pread(file.fileno(), min(MB // 4, size - at), at), total)
    return total


def _trailer_of(file: IO[bytes]) -> _Trailer:
    """Raises ValueError or OSError if it is damaged."""
    end = file.seek(-_FOOTER.size, os.SEEK_END)
    size, checksum = _FOOTER.unpack(file.read(_FOOTER.size))
    if not 0 < size <= end or crc32(data := os.pread(file.fileno(), size, end - size)) != checksum:
        raise ValueError("a damaged entry")
    fields: Any = marshal.loads(data)
    return _Trailer(*fields)


def _may_serve(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return is_current(_trailer_of(file).local)
    except (OSError, TypeError, ValueError):
        return False
