import uuid
from contextlib import contextmanager
from importlib import import_module
from urllib.parse import unquote

import boto3
import pytest

from mapfold.storage.http import Http
from mapfold.storage.paths import remote_path
from tests.storage.servers import Bucket, sftp_server, web_server

#: The kinds that have a server of `./dev services`.
SERVED = [
    pytest.param("hdfs", marks=pytest.mark.cluster),
    pytest.param("webhdfs", marks=pytest.mark.cluster),
    "s3",
]


@pytest.fixture(params=SERVED)
def folder(request, use_env):
    """An unused path on each kind of storage."""
    with unused_folder(request, use_env) as path:
        yield path


@pytest.fixture(params=[*SERVED, "sftp", "gs", "http"])
def readable(request, use_env, monkeypatch):
    """Like `folder`. A test writes a web server's files straight to its disk."""
    if request.param != "http":
        with unused_folder(request, use_env) as path:
            yield path
        return

    def upload(store, file, path):
        copy = web.folder / unquote(path[1:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read())

    web = request.getfixturevalue("web")
    monkeypatch.setattr(Http, "upload", upload)
    yield remote_path(f"{web.url}/tmp", {})


every_writable = pytest.mark.parametrize("folder", [*SERVED, "sftp", "gs"], indirect=True)


@pytest.fixture
def web(tmp_path_factory):
    with web_server(tmp_path_factory.mktemp("web")) as server:
        yield server


@pytest.fixture(scope="session")
def sftp(tmp_path_factory):
    with sftp_server(tmp_path_factory.mktemp("sftp")) as url_and_key:
        yield url_and_key


@contextmanager
def unused_folder(request, use_env):
    name = f"test-{uuid.uuid4().hex}"
    monkeypatch = request.getfixturevalue("monkeypatch")
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        use_env(s3)
        boto3.Session().client("s3", endpoint_url=s3.url).create_bucket(Bucket=name)
        url = f"s3://{name}/tmp"
    elif request.param == "sftp":
        server, key = request.getfixturevalue("sftp")
        request.getfixturevalue("write")(".ssh/known_hosts", key)
        monkeypatch.setenv("HOME", str(request.getfixturevalue("tmp_path")))
        monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
        url = f"{server}/{name}"
    elif request.param == "gs":
        monkeypatch.setitem(import_module("fsspec.registry")._registry, "gs", Bucket)
        url = f"gs://{name}/tmp"
    else:
        hadoop = request.getfixturevalue("hadoop")
        url = f"{hadoop.url if request.param == 'hdfs' else hadoop.webhdfs_url}/tmp/{name}"
    path = remote_path(url, {})
    yield path
    path.delete()
