"""SFTP through fsspec, with the check of the host's key that fsspec leaves out."""

import os
import posixpath
import stat
from contextlib import suppress
from typing import Any, BinaryIO

import fsspec

from mapfold.model.errors import UsageError
from mapfold.storage.fsspec import Fsspec

_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")
_SECONDS = {"timeout": 10, "channel_timeout": 120}


class Sftp(Fsspec):
    def _options(self, scheme: str) -> dict[str, Any]:
        import paramiko

        class KnownHosts(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
            def missing_host_key(self, client: Any, host: str, key: Any) -> None:
                files = filter(os.path.exists, map(os.path.expanduser, _KNOWN_HOSTS))
                if not any(paramiko.HostKeys(file).check(host, key) for file in files):
                    raise UsageError(
                        f"the key of {host}, {key.fingerprint}, is not in {_KNOWN_HOSTS[0]}. "
                        "If it is the right one, connect once with ssh to add it"
                    )

        configured = fsspec.config.conf.get(scheme, {})
        defaults = {"host_key_policy": KnownHosts(), **_SECONDS}
        return {name: value for name, value in defaults.items() if name not in configured}

    def _read(self, name: str, offset: int, length: int) -> bytes:
        with self._fs.open(name, "rb") as file:
            # `read` would wait for each 32 KB before it asked for the next.
            return b"".join(file.readv([(offset, length)]))

    def upload(self, file: BinaryIO, path: str) -> None:
        self.make_folder(posixpath.dirname(path), 0o777)
        with self._as_os_error():
            self._fs.ftp.putfo(file, path)

    def make_folder(self, path: str, mode: int) -> None:
        with suppress(FileNotFoundError):
            self.stat(path)
            return
        self.make_folder(posixpath.dirname(path), 0o777)
        try:
            with self._as_os_error():
                self._fs.ftp.mkdir(path, mode)
        except OSError:
            with suppress(FileNotFoundError):
                self.stat(path)  # Another task may have made it just now.
                return
            raise

    def move(self, source: str, target: str) -> None:
        self.stat(source)
        self._check_free(target)
        with self._as_os_error():
            # fsspec's `mv` is the extension that replaces its target. The protocol's own does not.
            self._fs.ftp.rename(source, target)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), self._as_os_error():
            if stat.S_ISDIR(self._fs.ftp.lstat(path).st_mode):
                for name in self._list(path):
                    self.delete(f"{path}/{name}")
                self._fs.ftp.rmdir(path)
            else:
                self._fs.ftp.remove(path)
