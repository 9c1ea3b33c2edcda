"""Holding a local file to the version that was listed, for the whole run.

Tasks open a file at different times, so one that is replaced or rewritten would give a mixture of
two versions. A file that only grows is fine, since the listed bytes are still there. Its inode,
size and times cannot tell growth from a longer rewrite, so both ends of those bytes are compared.
"""

import io
import os
from binascii import crc32
from time import time
from typing import Any, NamedTuple

from mapfold.model.errors import JobError

#: How many bytes at each end are compared.
_END = 2048
#: A file that has lain still for this many seconds is not expected to grow. Its ends are not read,
#: since they are seldom cached, and the driver would wait for the disk once for each file.
_QUIET = 7 * 24 * 3600


class Version(NamedTuple):
    inode: int
    size: int
    modified: int
    #: Unlike the time of modification, no program can set this one back.
    changed: int
    #: Of both ends. None for a file that is not expected to grow.
    checksum: int | None


def pin(path: str, status: os.stat_result) -> Version:
    checksum = None
    if status.st_ctime > time() - _QUIET:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            checksum = _checksum(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    return Version(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum)


def _checksum(descriptor: int, size: int) -> int:
    if size <= 2 * _END:
        return crc32(os.pread(descriptor, size, 0))
    return crc32(os.pread(descriptor, _END, 0) + os.pread(descriptor, _END, size - _END))


class PinnedFile(io.FileIO):
    """Fails unless it is that version, both when it is opened and at the end of its `with`."""

    def __init__(self, name: str, path: str, version: Version) -> None:
        self._name, self._version = name, version
        try:
            super().__init__(path)
        except FileNotFoundError:
            raise self._error("was moved or deleted") from None
        except PermissionError as error:
            raise JobError(f"cannot read it: {error.strerror}", name) from None
        if change := self._change():
            self.close()
            raise self._error(change)

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        # A change may well be the cause of another error, but does not matter to a reader who left.
        change = (kind is None or issubclass(kind, Exception)) and self._change()
        self.close()
        if change:
            raise self._error(change)

    def _change(self) -> str | None:
        now = os.fstat(self.fileno())
        inode, size, modified, changed, checksum = self._version
        if now.st_ino != inode:
            return "was replaced"
        if now.st_size < size:
            return "became shorter"
        same_size = now.st_size == size
        if same_size and now.st_ctime_ns == changed:
            return None
        unwritten = same_size and now.st_mtime_ns == modified
        if checksum is None:
            return None if unwritten else "changed"
        # A write that added nothing may lie between the two ends.
        unseen = same_size and not unwritten and size > 2 * _END
        return "was rewritten" if unseen or _checksum(self.fileno(), size) != checksum else None

    def _error(self, change: str) -> JobError:
        problem = f"the file {change} while the job was reading it. Run the job again"
        return JobError(problem, self._name)
