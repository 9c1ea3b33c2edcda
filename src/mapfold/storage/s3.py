"""S3, where a folder is a prefix and a move is a copy and a delete."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any, BinaryIO

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.utils import get_environ_proxies, parse_timestamp

from mapfold.storage.s3_settings import s3_settings
from mapfold.storage.store import MARK, Changed, Entry, Fetch
from mapfold.system.threads import REQUESTS_AT_ONCE, concurrently

_DELETES_PER_REQUEST = 1000


class _BadRequest(OSError):
    pass


_ERRORS = {400: _BadRequest, 403: PermissionError, 404: FileNotFoundError, 412: Changed}


@cache
def _session(bucket: str, properties: tuple[tuple[str, str], ...]) -> tuple[Any, Any]:
    """A session and the configuration of its clients, which workers inherit from the driver.

    So keys are searched for once, and no worker looks up proxies: on macOS that is unsafe after
    a fork.
    """
    settings = s3_settings(bucket, dict(properties))
    core = botocore.session.get_session()
    # For the clients that renew a role's keys.
    core.set_default_client_config(Config(proxies=get_environ_proxies("https://sts.amazonaws.com")))
    session = boto3.Session(botocore_session=core, **settings.session)
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_time)
    config = settings.config | {"max_pool_connections": REQUESTS_AT_ONCE}
    if settings.anonymous or session.get_credentials() is None:
        config["signature_version"] = UNSIGNED
    if "proxies" not in config:
        client = session.client("s3", config=Config(**config), **settings.client)
        config["proxies"] = get_environ_proxies(client.meta.endpoint_url)
    return session, Config(**config)


def _time(text: Any) -> Any:
    """botocore's own way takes longer than all the rest of reading a listing."""
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return parse_timestamp(text)


class S3:
    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        self._bucket = authority
        self._settings = s3_settings(authority, properties)
        self._anonymous = False
        with self._as_os_error():
            session, config = _session(authority, tuple(properties.items()))
            self._client = session.client("s3", config=config, **self._settings.client)
        self._anonymous = config.signature_version is UNSIGNED

    def stat(self, path: str) -> Entry:
        try:
            return self._stat(path)
        except _BadRequest:
            if path == posixpath.normpath(path).replace("//", "/"):
                raise
            # A server that keeps objects as files, like MinIO, allows no key with `//` or `..`.
            raise FileNotFoundError("no such object") from None

    def _stat(self, path: str) -> Entry:
        folder = Entry(path.rstrip("/").rpartition("/")[2], 0, True)
        try:
            file = self._head(path)
        except PermissionError:
            # A policy that opens `data/*` does not say whether there is an object called `data`.
            if self._has_keys_below(path):
                return folder
            raise
        if file is None:
            if self._has_keys_below(path) or path == "/":
                return folder
            raise FileNotFoundError("no such object")
        # Some tools mark a folder with an empty object of the same name.
        with suppress(PermissionError):
            if not file.size and self._has_keys_below(path):
                return folder
        return file

    def children(self, path: str) -> Iterator[Entry]:
        """A folder with no name adds its own, each with a slash in front: `/b` for `a//b`."""
        folders: set[str] = set()
        files = []
        for page in self._pages(path, Delimiter="/"):
            folders |= {each["Prefix"].split("/")[-2] for each in page.get("CommonPrefixes", ())}
            files += [_entry(o["Key"], o["Size"], o) for o in page.get("Contents", ())]
        if "" in folders:
            inner = self.children(path.removesuffix("/") + "//")
            yield from (entry._replace(name="/" + entry.name) for entry in inner)
        yield from _contents(folders, files)

    def tree(self, path: str, requests: int) -> dict[str, Iterator[Entry]]:
        """The children of each folder below `path` that so many pages of keys cover whole."""
        top = path.removesuffix("/")
        found: dict[str, tuple[set[str], list[Entry]]] = {}
        key, page = "", {}
        for page in islice(self._pages(path), requests):
            for details in page.get("Contents", ()):
                # Only `children` copes with these. Express buckets list their keys in no order.
                if "//" in details["Key"] or details["Key"] < key:
                    return {}
                key, folder = details["Key"], top
                for name in key[len(top) :].split("/")[:-1]:
                    found.setdefault(folder, (set(), []))[0].add(name)
                    folder = f"{folder}/{name}"
                found.setdefault(folder, (set(), []))[1].append(
                    _entry(key, details["Size"], details)
                )
        cut = f"/{key}" if page.get("IsTruncated") else ""
        return {
            folder: _contents(*own)
            for folder, own in found.items()
            if folder != top and not cut.startswith(folder + "/")
        }

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        if not (file := self._head(path)):
            raise FileNotFoundError("no such object")
        request = self._at(path) | self._settings.reading
        if file.identity:
            request["IfMatch"] = f'"{file.identity}"'

        def fetch(offset: int, length: int) -> bytes:
            span = f"bytes={offset}-{offset + length - 1}"
            with self._as_os_error():
                answer = self._client.get_object(**request, Range=span)
                # Not every server that speaks S3 heeds If-Match.
                if _etag(answer) != file.identity:
                    raise Changed
                data: bytes = answer["Body"].read()
                return data

        return file, fetch

    def upload(self, file: BinaryIO, path: str) -> None:
        with self._as_os_error():
            extra = dict(self._settings.writing)
            self._client.upload_fileobj(file, **self._at(path), ExtraArgs=extra)

    def make_folder(self, path: str, mode: int) -> None:
        """A prefix exists as soon as a key has it. The bucket's policy decides who may read."""

    def move(self, source: str, target: str) -> None:
        # A copy has only the encryption and rights that it asks for, not those of its source.
        writing = self._settings.writing
        extra = writing | {f"CopySource{k}": v for k, v in writing.items() if "SSECustomer" in k}

        def copy(path: str) -> None:
            to = self._at(target + path.removeprefix(source))
            self._client.copy(self._at(path), **to, ExtraArgs=dict(extra))

        if not (paths := self._objects(source)):
            raise FileNotFoundError("no such object")
        if self._objects(target):
            raise FileExistsError(f"{target} already exists")
        with self._as_os_error():
            concurrently(copy, [path for path in paths if not path.endswith(MARK)])
            concurrently(copy, [path for path in paths if path.endswith(MARK)])
        self._remove(paths)

    def delete(self, path: str) -> None:
        self._remove(self._objects(path))

    def _remove(self, paths: list[str]) -> None:
        marks = [path for path in paths if path.endswith(MARK)]
        for group in (marks, [path for path in paths if not path.endswith(MARK)]):
            for start in range(0, len(group), _DELETES_PER_REQUEST):
                keys = [{"Key": path[1:]} for path in group[start : start + _DELETES_PER_REQUEST]]
                request = {"Bucket": self._bucket, "Delete": {"Objects": keys, "Quiet": True}}
                with self._as_os_error():
                    answer = self._client.delete_objects(**request, **self._settings.always)
                for failure in answer.get("Errors", ()):
                    # After a lost reply, the request is sent again and finds its work done.
                    if (code := failure.get("Code")) != "NoSuchKey":
                        kind = PermissionError if code == "AccessDenied" else OSError
                        raise kind(f"cannot delete {failure.get('Key')}: {code}")

    def _objects(self, path: str) -> list[str]:
        """Those that make up what `stat` finds at `path`."""
        file = self._head(path)
        if file and file.size:
            return [path]
        pages = self._pages(path)
        below = [f"/{item['Key']}" for page in pages for item in page.get("Contents", ())]
        # A folder's marker goes first: left alone, it would pass for a file.
        return [path, *below] if file else below

    def _has_keys_below(self, path: str) -> bool:
        return any(page.get("Contents") for page in self._pages(path, MaxKeys=1))

    def _pages(self, folder: str, **options: Any) -> Iterator[Any]:
        """Any page may be short or empty, as when deleted versions fill it."""
        prefix = (folder.removesuffix("/") + "/")[1:]
        request = {"Bucket": self._bucket, "Prefix": prefix, **options, **self._settings.always}
        while True:
            with self._as_os_error():
                page = self._client.list_objects_v2(**request)
            if not page.keys() & {"IsTruncated", "Name", "Contents"}:
                raise OSError("the answer is not a listing of S3's: is the endpoint right?")
            yield page
            if not page.get("IsTruncated"):
                return
            token = page.get("NextContinuationToken")
            if not token or token == request.get("ContinuationToken"):
                raise OSError("the server cut a listing short, and gave no way to read on")
            request["ContinuationToken"] = token
            request.pop("MaxKeys", None)  # One key at a time could take very many empty pages.

    def _head(self, path: str) -> Entry | None:
        if path.endswith("/"):
            return None
        try:
            with self._as_os_error():
                head = self._client.head_object(**self._at(path), **self._settings.reading)
        except FileNotFoundError:
            return None
        if "ContentLength" not in head:
            raise OSError("the server did not say how long the object is")
        return _entry(path, head["ContentLength"], head)

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": path[1:]}

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            message = error.response.get("Error", {}).get("Message") or str(error)
            if status == 403 and self._anonymous:
                message = "this is not open to the public, and no AWS credentials were found"
            raise _ERRORS.get(status, OSError)(message) from None
        except (BotoCoreError, Boto3Error, ValueError) as error:
            raise OSError(str(error)) from None


def _contents(folders: set[str], files: list[Entry]) -> Iterator[Entry]:
    yield from (Entry(name, 0, True) for name in folders if name)
    # A console's "Create folder" leaves an empty object whose key ends in a slash.
    yield from (file for file in files if file.name and (file.size or file.name not in folders))


def _entry(key: str, size: int, details: Any) -> Entry:
    # In whole seconds, since only a listing is more exact than that.
    modified = int(when.timestamp()) * 1000 if (when := details.get("LastModified")) else 0
    return Entry(key.rpartition("/")[2], size, False, _etag(details), modified)


def _etag(details: Any) -> str:
    """Servers differ in whether a listing quotes it, and a proxy may mark it as weak."""
    return str(details.get("ETag", "")).removeprefix("W/").strip('"')
