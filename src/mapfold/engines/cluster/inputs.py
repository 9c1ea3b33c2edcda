"""Input that lies on the driver, copied to where the nodes can read it."""

import io
import os
from collections.abc import Callable, Sequence
from copy import copy
from itertools import pairwise
from typing import IO, Any, NamedTuple, Protocol

from mapfold.model.errors import JobError
from mapfold.model.settings import MB
from mapfold.sources.base import Split
from mapfold.sources.files import FileSplit, archive_of
from mapfold.sources.local import LocalFile
from mapfold.sources.pairs import PairSplit
from mapfold.sources.remote import RemoteFile
from mapfold.storage.paths import RemotePath
from mapfold.storage.ranged import RangedFile
from mapfold.system.folders import unique_path

#: Smaller files travel together, since each upload has a cost and a NameNode has only so many.
_SMALL_FILE = 4 * MB
_PARCEL = 256 * MB


class Shared(Protocol):
    """A file that any node can open."""

    def open(self) -> IO[bytes]: ...


class SparkFile(NamedTuple):
    """One that Spark has copied to every executor, where there is no staging folder."""

    name: str

    def open(self) -> IO[bytes]:
        return open(os.path.join(os.environ["SPARK_FILES"], self.name), "rb")


class Copy(NamedTuple):
    """The bytes of a local file, within a shared one."""

    holder: Shared
    offset: int
    size: int

    def open(self) -> IO[bytes]:
        def fetch(offset: int, length: int) -> bytes:
            holder.seek(self.offset + offset)
            return holder.read(length)

        holder = self.holder.open()
        return (
            holder if self.size >= _SMALL_FILE else io.BufferedReader(RangedFile(self.size, fetch))
        )


class StagedFile(NamedTuple):
    """It keeps its name, so mappers and messages cannot tell that it has moved."""

    name: str
    location: str
    size: int
    copy: Copy

    def open(self) -> IO[bytes]:
        return self.copy.open()


class SharedPairs(NamedTuple):
    """A piece of a step's output that stays on the cluster for the next step."""

    path: RemotePath
    #: Some offsets at which it can be cut, from 0 to its size.
    cuts: Sequence[int]


class Stashed(NamedTuple):
    name: str
    pieces: Sequence[SharedPairs]
    locations: Sequence[str] = ()

    @property
    def size(self) -> int:
        return sum(piece.cuts[-1] for piece in self.pieces)

    def splits(self, size: int) -> list[PairSplit]:
        return [
            PairSplit(RemoteFile(self.name, piece.path, piece.cuts[-1]), start, end)
            for piece in self.pieces
            for start, end in pairwise(piece.cuts)
        ]


class Stager:
    """Copies each file once, however many splits and steps read it."""

    def __init__(self, share: Callable[[str], Shared], scratch: str) -> None:
        self._share = share
        self._scratch = scratch
        self._copies: dict[str, Copy] = {}

    def stage(self, tasks: Sequence[Sequence[Split]]) -> Sequence[Sequence[Split]]:
        files = (split.file for task in tasks for split in task if isinstance(split, FileSplit))
        stored = (archive_of(file) or file for file in files)
        local = {file.location: file for file in stored if isinstance(file, LocalFile)}
        new = [file for path, file in local.items() if path not in self._copies]
        self._copy({file.location: file.size for file in new})
        for file in new:
            file.open().close()  # Fails if what was copied is not the version that was listed.
        return [list(map(self._staged, task)) for task in tasks]

    def _staged(self, split: Split) -> Split:
        if isinstance(split, FileSplit):
            split = copy(split)
            split.file = self._moved(split.file)
        return split

    def _moved(self, file: Any) -> Any:
        if isinstance(file, LocalFile):
            return StagedFile(file.name, file.location, file.size, self._copies[file.location])
        return file._replace(archive=self._moved(file.archive)) if archive_of(file) else file

    def _copy(self, sizes: dict[str, int]) -> None:
        parcel: dict[str, int] = {}
        weight = 0
        for path, size in sizes.items():
            if size >= _SMALL_FILE:
                self._copies[path] = Copy(self._share(path), 0, size)
                continue
            parcel[path] = size
            if (weight := weight + size) >= _PARCEL:
                self._send(parcel)
                parcel, weight = {}, 0
        if parcel:
            self._send(parcel)

    def _send(self, sizes: dict[str, int]) -> None:
        offsets = {}
        with open(unique_path(self._scratch, "parcel"), "xb") as parcel:
            for path, size in sizes.items():
                offsets[path] = parcel.tell()
                with open(path, "rb") as file:
                    if parcel.write(file.read(size)) < size:
                        raise JobError("the file became shorter while the job was reading it", path)
        holder = self._share(parcel.name)
        self._copies |= {path: Copy(holder, offsets[path], sizes[path]) for path in sizes}
