"""Finding input on remote storage, by the same rules as on this machine."""

from contextlib import suppress
from functools import partial
from heapq import nlargest
from typing import IO, NamedTuple

from mapfold.model.errors import JobError, TransientError, UsageError
from mapfold.model.settings import Settings
from mapfold.sources.listing import Listing, search
from mapfold.sources.local import LocalFile
from mapfold.storage.paths import RemotePath, exact_path, remote_path
from mapfold.storage.store import Entry
from mapfold.system.folders import unique_path
from mapfold.system.threads import concurrently

#: On `hdfs://`, a checksum lets a file grow all through a long run. It costs a read, so only this
#: many of the newest files get one.
_MOST_CHECKSUMS = 100


class RemoteFile(NamedTuple):
    name: str
    path: RemotePath
    size: int
    #: The version that the whole run reads. None for a file that only this run writes.
    listed: Entry | None = None

    @property
    def is_remote(self) -> bool:
        return True

    @property
    def location(self) -> str:
        return self.path.url

    def open(self) -> IO[bytes]:
        try:
            return self.path.open(self.listed)
        except (FileNotFoundError, PermissionError) as error:
            raise JobError(f"cannot read it: {error.strerror}", self.name) from None


def find(url: str, settings: Settings, scratch: str = "", unzip: bool = True) -> Listing:
    """The files that `url` means, by name. Those that have no ranges are copied to `scratch`."""
    opener = partial(_file, scratch, settings.attempts)
    # An S3 key may hold `//`, but more often that comes of joining two paths.
    exact, tidy = exact_path(url, settings.properties), remote_path(url, settings.properties)
    if exact != tidy:
        try:
            return _pinned(search(exact, opener, unzip, remote=True))
        except UsageError:
            with suppress(PermissionError):  # Without the right to list, S3's "no such key".
                if exact.stat():
                    raise
    return _pinned(search(tidy, opener, unzip, remote=True))


def _file(scratch: str, attempts: int, path: RemotePath, entry: Entry) -> RemoteFile | LocalFile:
    if entry.has_ranges:
        return RemoteFile(str(path), path, entry.size, entry)
    with open(unique_path(scratch, "download"), "x+b") as copy:
        for left in reversed(range(attempts)):
            try:
                path.download(copy)
                break
            except TransientError:
                if not left:
                    raise
        return LocalFile(str(path), copy.name, copy.seek(0, 2))


def _pinned(listing: Listing) -> Listing:
    def pin(number: int) -> None:
        with suppress(OSError, TransientError):  # Its task will try again, or say what is wrong.
            entry = files[number].path.identified()
            listing[number] = files[number]._replace(size=entry.size, listed=entry)

    files = {n: file for n, file in enumerate(listing) if isinstance(file, RemoteFile)}
    times = {n: e.modified for n, f in files.items() if (e := f.listed) and not e.identity}
    concurrently(pin, nlargest(_MOST_CHECKSUMS, times, key=times.__getitem__))
    return listing
