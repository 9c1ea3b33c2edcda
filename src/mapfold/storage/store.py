"""What mapfold needs of a remote file system."""

from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, Protocol, TypeAlias

#: Takes an offset and a length that lie within the file.
Fetch: TypeAlias = Callable[[int, int], bytes]

#: Ends the path of the file that says that a folder is whole.
MARK = "/_SUCCESS"


class Entry(NamedTuple):
    name: str
    size: int
    is_folder: bool
    #: Differs for another file of the same name: an inode or an ETag. Empty if none is known.
    identity: str = ""
    #: In milliseconds. Only HDFS gives `accessed`, and a folder on S3 has neither.
    modified: int = 0
    accessed: int = 0
    #: False where a web server can only send it whole. Its size may then be unknown, and 0.
    has_ranges: bool = True


class Changed(OSError):
    """A file is no longer the one that was listed or opened."""


class Store(Protocol):
    """Paths are absolute and unescaped. Only one on S3 may end in a slash, to mean a folder.

    Methods raise FileNotFoundError, FileExistsError or PermissionError where those fit, and a
    plain OSError for the rest. None reports a failure as an answer: a server that is down does
    not mean that a file is missing. A call that raises may still have had its effect.
    Threads may share a store. One whose scheme is not in `SCHEMES` has only the first three.
    """

    def stat(self, path: str) -> Entry: ...

    def children(self, path: str) -> Iterator[Entry]: ...

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        """The file as it is now, and a way to read it that never gives another file's bytes."""

    def upload(self, file: BinaryIO, path: str) -> None:
        """Create or replace a file, and any folders above it."""

    def make_folder(self, path: str, mode: int) -> None:
        """With any folders above it. It may exist. The umask is taken from `mode`."""

    def move(self, source: str, target: str) -> None:
        """Rename a file or folder to a free name in a folder that exists.

        Where that cannot be atomic, a folder still holds `_SUCCESS` only while it is whole.
        """

    def delete(self, path: str) -> None:
        """With all that is below it. It may be missing."""
