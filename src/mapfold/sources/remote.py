"""Finding input on HDFS and S3, by the same rules as on this machine."""

from contextlib import suppress
from heapq import nlargest
from typing import IO, NamedTuple

from mapfold.model.errors import JobError, TransientError, UsageError
from mapfold.model.settings import Settings
from mapfold.sources.listing import Listing, search
from mapfold.storage.paths import RemotePath, exact_path, remote_path
from mapfold.storage.store import Entry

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
    def location(self) -> str:
        return self.path.url

    def open(self) -> IO[bytes]:
        try:
            return self.path.open(self.listed)
        except (FileNotFoundError, PermissionError) as error:
            raise JobError(f"cannot read it: {error.strerror}", self.name) from None


def find(url: str, settings: Settings, unzip: bool = True) -> Listing:
    """The files that `url` means, by name."""
    # An S3 key may hold `//`, but more often that comes of joining two paths.
    exact, tidy = exact_path(url, settings.properties), remote_path(url, settings.properties)
    if exact != tidy:
        try:
            return _pinned(search(exact, _file, unzip))
        except UsageError:
            with suppress(PermissionError):  # Without the right to list, S3's "no such key".
                if exact.stat():
                    raise
    return _pinned(search(tidy, _file, unzip))


def _file(path: RemotePath, entry: Entry) -> RemoteFile:
    return RemoteFile(str(path), path, entry.size, entry)


def _pinned(listing: Listing) -> Listing:
    files = {n: file for n, file in enumerate(listing) if isinstance(file, RemoteFile)}
    times = {n: e.modified for n, f in files.items() if (e := f.listed) and not e.identity}
    for number in nlargest(_MOST_CHECKSUMS, times, key=times.__getitem__):
        with suppress(OSError, TransientError):  # Its task will try again, or say what is wrong.
            entry = files[number].path.identified()
            listing[number] = files[number]._replace(size=entry.size, listed=entry)
    return listing
