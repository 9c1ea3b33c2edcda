"""HDFS over its own protocol, with no JVM."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from hdfs_native import Client, WriteOptions

from mapfold.storage.hdfs_settings import default_storage, new_files, site_settings
from mapfold.storage.store import Entry, Fetch

# The library's 15 attempts take over two minutes to say that a host name was mistyped.
_FOR_ONE_NAMENODE = {"dfs.client.failover.max.attempts": "3"}
_CHUNK = 1 << 20
#: Seconds between looks at a file that is being appended to.
_PAUSES = (0, 0.1, 0.2, 0.4, 0.8, 1.6)

# The library keeps idle DataNode connections for the whole process, whichever client made them.
# Forked workers would all talk over the same one, and stall or get each other's bytes. So we note
# the sockets that reads open, and break them in a child, where the library then connects anew.
_kept: dict[int, int] = {}


def _sockets() -> dict[int, int]:
    """The inode behind each descriptor that is a socket."""
    found = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if stat.S_ISSOCK((status := os.fstat(descriptor)).st_mode):
                found[descriptor] = status.st_ino
    return found


def _disown() -> None:
    if _kept:
        with open(os.devnull, "rb") as unwritable:
            for descriptor, _ in _kept.items() & _sockets().items():
                os.dup2(unwritable.fileno(), descriptor, inheritable=False)
        _kept.clear()


os.register_at_fork(after_in_child=_disown)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """The library's messages end in a Java stack trace, and most come as RuntimeError."""
    try:
        yield
    except (OSError, RuntimeError, NotImplementedError) as error:
        message = str(error).replace("\\n", "\n").partition("\n")[0]
        if "AccessControlException" in message:
            raise PermissionError(message.rpartition(', "')[2]) from None
        raise (type(error) if isinstance(error, OSError) else OSError)(message) from None


def _entry(status: Any) -> Entry:
    name = status.path.rpartition("/")[2]
    return Entry(
        name, status.length, status.isdir, "", status.modification_time, status.access_time
    )


class Hdfs:
    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        url = f"{scheme}://{authority}"
        self._properties = properties
        settings = {**site_settings(), **properties}
        name = authority or default_storage(properties).partition("://")[2].rstrip("/")
        if scheme == "hdfs" and f"dfs.ha.namenodes.{name}" not in settings:
            settings = _FOR_ONE_NAMENODE | settings
        with _as_os_error():
            try:
                self._client = Client(url if authority else None, settings)
            except RuntimeError as error:
                if "No NameNode hosts" not in str(error):
                    raise
                # With no port, the name is no nameservice, so it is a host on the usual port.
                self._client = Client(f"{url}:8020", settings)

    def stat(self, path: str) -> Entry:
        with _as_os_error():
            return _entry(self._client.get_file_info(path))

    def children(self, path: str) -> Iterator[Entry]:
        with _as_os_error():
            yield from map(_entry, self._client.list_status(path))

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            if offset + length > file.size:
                raise OSError(
                    "it is open for writing, and hdfs:// cannot read the block that is being "
                    "written. Wait until it is closed, or read it over webhdfs://"
                )
            before = _sockets()
            try:
                with _as_os_error():
                    data: bytes = file.read_range(offset, length)
                    return data
            finally:
                _kept.update(_sockets().items() - before.items())

        for pause in _PAUSES:
            time.sleep(pause)
            with _as_os_error():
                file = self._client.read(path)
            # The reader keeps to the blocks that it has now. Asking second shows a swap in between.
            if (entry := self.stat(path)).size <= file.size:
                break
        return entry, fetch

    def upload(self, file: BinaryIO, path: str) -> None:
        new = new_files(self._properties)
        options = WriteOptions(
            new.block_size, new.replication, new.mode, overwrite=True, create_parent=True
        )
        with _as_os_error(), self._client.create(path, options) as target:
            while chunk := file.read(_CHUNK):
                target.write(chunk)

    def make_folder(self, path: str, mode: int) -> None:
        mode &= ~new_files(self._properties).umask
        with _as_os_error():
            self._client.mkdirs(path, mode, create_parent=True)

    def move(self, source: str, target: str) -> None:
        with _as_os_error():
            self._client.rename(source, target, overwrite=False)

    def delete(self, path: str) -> None:
        with _as_os_error():
            self._client.delete(path, recursive=True)
