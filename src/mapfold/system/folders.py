"""Folders that belong to one live process, and are cleared away once it has gone.

Ownership is an flock on the folder itself. The kernel drops it when the owner dies, however
it dies, so no run needs to guess whether another is alive. Where a file system has no such
locks, as on some network mounts, the owner leaves its host and process id in the folder instead.
"""

import errno
import fcntl
import os
import stat
import sys
from contextlib import suppress

#: How file systems say that they cannot do something. NFS cannot lock what is not open to write.
UNSUPPORTED = {
    errno.ENOLCK,
    errno.ENOSYS,
    errno.ENOTSUP,
    errno.EOPNOTSUPP,
    errno.EINVAL,
    errno.EBADF,
}
SCRATCH = "mapfold-scratch-"
_OWNER = ".owner-"

_held: set[int] = set()


def _disown() -> None:
    """A forked child must not keep its parent's claims alive."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_disown)


class Claim:
    """Sole use of the folder at `path`. Raises BlockingIOError if a live process has it.

    That error has the folder as its `filename` if the owner only may be alive.
    """

    def __init__(self, path: str, mode: int = 0o777) -> None:
        self.path = path
        self._mark: str | None = None
        while not self._take(mode):
            pass

    def _take(self, mode: int) -> bool:
        """False if the last owner removed the folder under us."""
        with suppress(FileExistsError):
            os.mkdir(self.path, mode)
        try:
            self._descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            return False
        try:
            self._lock()
            if os.path.samestat(os.fstat(self._descriptor), os.lstat(self.path)):
                _held.add(self._descriptor)
                return True
        except FileNotFoundError:
            pass
        except OSError:
            os.close(self._descriptor)
            raise
        os.close(self._descriptor)
        return False

    def _lock(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                raise
            # Each marks the folder and then looks, so at least one of two sees the other.
            self._mark = f"{_OWNER}{os.urandom(4).hex()}-{os.getpid()}-{os.uname().nodename}"
            os.mkdir(os.path.join(self.path, self._mark))
            if any(map(_may_be_alive, self._contents())):
                self._unmark()
                raise BlockingIOError(errno.EAGAIN, "it is in use", self.path) from None

    def _contents(self) -> list[str]:
        return [name for name in os.listdir(self.path) if name != self._mark]

    def _unmark(self) -> None:
        if self._mark:
            remove_tree(os.path.join(self.path, self._mark))

    def clear(self) -> None:
        for name in self._contents():
            remove_tree(os.path.join(self.path, name))

    def remove(self) -> None:
        if self._descriptor in _held:
            try:
                with suppress(FileNotFoundError):
                    self.clear()
                self._unmark()
                with suppress(OSError):  # With the mark gone, another may have moved in.
                    os.rmdir(self.path)
            finally:
                self.release()

    def release(self) -> None:
        if self._descriptor in _held:
            _held.remove(self._descriptor)
            os.close(self._descriptor)
            self._unmark()


def _may_be_alive(name: str) -> bool:
    """Whether this is the mark of a process that is not known to have ended."""
    if not name.startswith(_OWNER):
        return False
    pid, host = name.split("-", 3)[2:]
    try:
        if host == os.uname().nodename:
            os.kill(int(pid), 0)
    except OSError as error:
        return error.errno != errno.ESRCH
    return True


def new_scratch() -> Claim:
    """A private folder under $TMPDIR. Those that dead runs of this user left are removed."""
    root = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
    try:
        return new_scratch_in(root)
    except OSError as error:
        problem = f"cannot make a scratch folder in {root} ({error.strerror}); set TMPDIR"
        raise OSError(error.errno, problem) from None


def new_scratch_in(root: str) -> Claim:
    prefix = f"{SCRATCH}{os.getuid()}-"
    for name in os.listdir(root):
        if name.startswith(prefix):
            with suppress(OSError):
                path = os.path.join(root, name)
                if os.lstat(path).st_uid == os.getuid():
                    Claim(path, 0o700).remove()
    while True:
        # Another run's sweep may hold the new folder for an instant.
        with suppress(BlockingIOError):
            return Claim(os.path.join(root, prefix + os.urandom(8).hex()), 0o700)


def unique_path(folder: str, prefix: str) -> str:
    return os.path.join(folder, f"{prefix}-{os.urandom(8).hex()}")


def shortened(name: str, most: int) -> str:
    """`name` if it fits in `most` bytes; else its start and a checksum of the whole, which do."""
    if len(whole := os.fsencode(name)) <= most:
        return name
    import zlib

    return f"{whole[: max(most - 9, 0)].decode(errors='ignore')}~{zlib.crc32(whole):08x}"


def remove_tree(path: str) -> None:
    """`shutil.rmtree` without the import, which costs a tenth of a small run."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            for name in os.listdir(path):
                remove_tree(os.path.join(path, name))
            os.rmdir(path)
        else:
            os.unlink(path)


def exchange(first: str, second: str) -> bool:
    """Swap two folders atomically. False where the system or file system cannot."""
    import ctypes

    library, one, other = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    swap, here = 2, -100  # RENAME_EXCHANGE or RENAME_SWAP, and AT_FDCWD
    if sys.platform == "darwin":
        return bool(library.renamex_np(one, other, swap) == 0)
    return hasattr(library, "renameat2") and library.renameat2(here, one, here, other, swap) == 0
