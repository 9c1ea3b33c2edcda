"""A path on this machine, with the methods of a `RemotePath`."""

import errno
import io
import os
import shutil
import stat
from typing import BinaryIO, NamedTuple

from mapfold.storage.store import Entry


class LocalPath(NamedTuple):
    path: str

    def __truediv__(self, name: str) -> "LocalPath":
        return LocalPath(os.path.join(self.path, name))

    def stat(self) -> Entry | None:
        try:
            status = os.lstat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        name, is_folder = os.path.basename(self.path), stat.S_ISDIR(status.st_mode)
        version = f"{status.st_ino}.{status.st_mtime_ns}"
        return Entry(name, status.st_size, is_folder, version, status.st_mtime_ns // 10**6)

    def children(self) -> list[Entry]:
        """By name, and without sizes, which would cost a system call each."""
        with os.scandir(self.path) as entries:
            return sorted(
                Entry(each.name, 0, os.path.isdir(each) if each.is_symlink() else each.is_dir())
                for each in entries
            )

    def open(self) -> io.BufferedReader:
        # Opening a pipe would otherwise wait for ever.
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "not a regular file", self.path)
        return open(descriptor, "rb")

    def upload(self, file: BinaryIO) -> None:
        with open(self.path, "xb") as target:
            shutil.copyfileobj(file, target, 1 << 20)

    def make_folder(self) -> None:
        os.mkdir(self.path)

    def move(self, target: "LocalPath") -> None:
        """To a free name."""
        if os.path.lexists(target.path):
            raise FileExistsError(errno.EEXIST, "it already exists", target.path)
        os.rename(self.path, target.path)

    def replace(self, target: "LocalPath") -> None:
        """Take the place of a file at once, with its permissions."""
        shutil.copymode(target.path, self.path)
        with open(self.path, "rb") as file:
            os.fsync(file.fileno())
        os.replace(self.path, target.path)

    def delete(self) -> None:
        """A link goes, and what it points to stays."""
        if entry := self.stat():
            (shutil.rmtree if entry.is_folder else os.unlink)(self.path)
