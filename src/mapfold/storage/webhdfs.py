"""HDFS over HTTP. Every answer is checked, since an error page must never pass for data."""

import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO
from urllib.parse import quote

import requests
from requests.utils import get_netrc_auth

from mapfold.storage.hdfs_settings import new_files
from mapfold.storage.store import Changed, Entry, Fetch

_PORTS = {"webhdfs": 9870, "swebhdfs": 9871}
_TIMEOUT = (10, 120)  # seconds to connect, and between bytes
_ERRORS: dict[str, type[OSError]] = {
    "FileNotFoundException": FileNotFoundError,
    "FileAlreadyExistsException": FileExistsError,
    "AccessControlException": PermissionError,
    "SecurityException": PermissionError,
}


@cache
def _environment(url: str) -> Mapping[str, Any]:
    """Proxies and certificates. Workers inherit them: on macOS a look-up is unsafe after a fork."""
    return requests.Session().merge_environment_settings(url, {}, None, None, None)


class WebHdfs:
    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        user, _, host = authority.rpartition("@")
        if not host.rpartition(":")[2].isdigit():
            host = f"{host}:{_PORTS[scheme]}"
        self._base = f"{'https' if scheme == 'swebhdfs' else 'http'}://{host}/webhdfs/v1"
        self._properties = properties
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.proxies = _environment(self._base)["proxies"]
        self._session.verify = _environment(self._base)["verify"]
        self._session.headers["X-XSRF-HEADER"] = "mapfold"
        if token := properties.get("dfs.webhdfs.delegation.token"):
            self._identity = {"delegation": token}
        else:
            name = user.partition(":")[0] or os.environ.get("HADOOP_USER_NAME")
            self._identity = {"user.name": name or getpass.getuser()}

    def stat(self, path: str) -> Entry:
        status = self._answer("GET", path, "GETFILESTATUS", "FileStatus")
        return _entry(status)._replace(name=path.rpartition("/")[2])

    def children(self, path: str) -> Iterator[Entry]:
        return map(_entry, self._answer("GET", path, "LISTSTATUS", "FileStatuses")["FileStatus"])

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            data = self._call("GET", path, "OPEN", offset=offset, length=length).content
            # Each request finds the file by its name, which may have passed to another.
            if self.stat(path).identity != file.identity:
                raise Changed
            return data

        file = self.stat(path)
        return file, fetch

    def upload(self, file: BinaryIO, path: str) -> None:
        new = new_files(self._properties)
        options: dict[str, Any] = {"replication": new.replication, "blocksize": new.block_size}
        options |= {"overwrite": "true", "permission": f"{new.mode:o}"}
        # The NameNode takes no data: it names a DataNode that does.
        if not (url := self._call("PUT", path, "CREATE", 307, **options).headers.get("Location")):
            raise OSError("the server named no DataNode to write to")
        headers = {"Content-Type": "application/octet-stream"}
        self._send("PUT", url, 201, data=file, headers=headers)

    def make_folder(self, path: str, mode: int) -> None:
        mode &= ~new_files(self._properties).umask
        if not self._answer("PUT", path, "MKDIRS", "boolean", permission=f"{mode:o}"):
            raise OSError("the server refused to make the folder")

    def move(self, source: str, target: str) -> None:
        # A plain RENAME onto a folder would nest the source in it. This option refuses instead.
        response = self._call("PUT", source, "RENAME", destination=target, renameoptions="NONE")
        # HttpFS ignores the option, and says no with a 200.
        if response.content and not _field(response, "boolean"):
            raise OSError(f"the server refused to rename it to {target}")

    def delete(self, path: str) -> None:
        if not self._answer("DELETE", path, "DELETE", "boolean", recursive="true"):
            with suppress(FileNotFoundError):  # the usual meaning of that answer
                self.stat(path)
                raise OSError("the server refused to delete it")

    def _answer(self, method: str, path: str, operation: str, field: str, **query: Any) -> Any:
        return _field(self._call(method, path, operation, **query), field)

    def _call(
        self, method: str, path: str, operation: str, expect: int = 200, **query: Any
    ) -> requests.Response:
        query = {"op": operation, **self._identity, **query}
        return self._send(method, self._base + quote(path), expect, params=query)

    def _send(self, method: str, url: str, expect: int, **options: Any) -> requests.Response:
        options["auth"] = get_netrc_auth(url)
        try:
            response = self._session.request(
                method, url, allow_redirects=method == "GET", timeout=_TIMEOUT, **options
            )
        except requests.RequestException as error:
            # Its own text holds the URL, and with it any token.
            host = ((error.request and error.request.url) or url).split("/")[2]
            raise OSError(f"no whole answer from {host} ({type(error).__name__})") from None
        if response.status_code != expect:
            raise _failure(response)
        return response


def _entry(status: Any) -> Entry:
    times = status.get("modificationTime", 0), status.get("accessTime", 0)
    inode = str(status.get("fileId") or "")  # A gateway to other storage has none.
    return Entry(
        status["pathSuffix"], status["length"], status["type"] == "DIRECTORY", inode, *times
    )


def _field(response: requests.Response, name: str) -> Any:
    try:
        return response.json()[name]
    except (ValueError, LookupError, TypeError):
        raise OSError("the answer is not WebHDFS's: is this the NameNode's HTTP port?") from None


def _failure(response: requests.Response) -> OSError:
    try:
        remote = _field(response, "RemoteException")
    except OSError:
        return OSError(f"HTTP {response.status_code} {response.reason}")
    message = str(remote.get("message")).partition("\n")[0]
    return _ERRORS.get(remote.get("exception"), OSError)(message)
