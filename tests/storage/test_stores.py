"""The contract of a store, against real servers."""

import multiprocessing
import os
import pickle
import random

import pytest
from hdfs_native import Client

from mapfold.model.errors import TransientError, UsageError
from mapfold.storage.hdfs import Hdfs
from mapfold.storage.paths import remote_path
from mapfold.storage.ranged import RangedFile
from services.net import free_port
from tests.storage.conftest import every_writable


def read(path):
    with path.open() as file:
        return file.read()


def listing(folder):
    return [(entry.name, entry.size, entry.is_folder) for entry in folder.children()]


def test_lists_files_and_folders_by_name(readable):
    for name in ("b", "a/inner", "a.txt"):
        (readable / name).write(b"123")
    assert listing(readable) == [("a", 0, True), ("a.txt", 3, False), ("b", 3, False)]
    assert (readable / "a").stat().is_folder
    assert (readable / "a.t").stat() is None


@pytest.mark.parametrize("name", ["a b", "100%25", "é😀", "a+b=c&d", "why?#", "a;b", "[1]"])
@every_writable
def test_names_are_taken_as_written(folder, name):
    (folder / name).write(b"x")
    (folder / name).move(folder / f"{name}2")
    assert [entry.name for entry in folder.children()] == [f"{name}2"]
    assert read(remote_path(f"{folder.url}/{name}2", {})) == b"x"


def test_reads_any_range(readable):
    chance = random.Random(1)
    data = chance.randbytes(700_000)
    (readable / "file").write(data)
    with pickle.loads(pickle.dumps(readable / "file")).open() as file:
        assert file.seek(0, os.SEEK_END) == len(data)
        for start in [
            0,
            len(data) - 1,
            len(data),
            len(data) + 5,
            *chance.sample(range(700_000), 5),
        ]:
            length = chance.randrange(300_000)
            file.seek(start)
            assert file.read(length) == data[start : start + length]


@pytest.mark.timeout(30)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_do_not_share_their_parents_connections(readable):
    def check(number):
        assert read(readable / str(number)) == bytes([number]) * 100_000

    for number in range(3):
        (readable / str(number)).write(bytes([number]) * 100_000)
    check(0)
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=check, args=[number], daemon=True) for number in (1, 2)]
    for worker in workers:
        worker.start()
    check(0)
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0


def test_empty_and_missing_files(readable):
    (readable / "empty").write(b"")
    assert read(readable / "empty") == b""
    with pytest.raises(FileNotFoundError, match="/missing"):
        (readable / "missing").open()


@every_writable
def test_move_neither_replaces_nor_nests(folder):
    (folder / "new/part").write(b"new")
    (folder / "out/part").write(b"old")
    with pytest.raises(FileExistsError):
        (folder / "new").move(folder / "out")
    with pytest.raises(FileNotFoundError):
        (folder / "missing").move(folder / "free")
    assert listing(folder / "out") == [("part", 3, False)]
    (folder / "new").move(folder / "free")
    assert (read(folder / "free/part"), (folder / "new").stat()) == (b"new", None)


@every_writable
def test_delete_spares_names_with_the_same_start(folder):
    (folder / "out/a/b").write(b"")
    (folder / "output").write(b"")
    (folder / "out").delete()
    (folder / "out").delete()
    assert [entry.name for entry in folder.children()] == ["output"]


@pytest.mark.parametrize("scheme", ["hdfs", "webhdfs"])
def test_a_server_that_is_down_is_not_a_missing_file(scheme):
    properties = {"dfs.client.failover.max.attempts": "0", "dfs.webhdfs.delegation.token": "hush"}
    with pytest.raises(TransientError, match=r"127\.0\.0\.1") as caught:
        remote_path(f"{scheme}://127.0.0.1:{free_port()}/x", properties).stat()
    assert "hush" not in str(caught.value)


@pytest.mark.cluster
@pytest.mark.parametrize("scheme", ["hdfs", "webhdfs"])
def test_new_files_on_hdfs_follow_the_properties(hadoop, scheme, cli, write):
    name = f"/tmp/test-{os.urandom(8).hex()}"
    root = hadoop.url if scheme == "hdfs" else hadoop.webhdfs_url
    run = ["run", "wordcount", write("in", "a"), "-o", f"{root}{name}/out"]
    refused = cli(*run, "-Dfs.permissions.umask-mode=u=rwx,g=,o=", status=2)
    assert "an octal number" in refused.stderr
    cli(*run, "-Dfs.permissions.umask-mode=077", "-Ddfs.replication=2", "-Ddfs.blocksize=4m")
    client = Client(hadoop.url)
    folder, part = map(client.get_file_info, [f"{name}/out", f"{name}/out/part-r-00000"])
    client.delete(name, recursive=True)
    assert (folder.permission, part.permission) == (0o700, 0o600)
    assert (part.replication, part.blocksize) == (2, 4 << 20)


def test_keys_in_an_s3_url_are_refused_unseen():
    with pytest.raises(UsageError, match="AWS_SECRET_ACCESS_KEY") as caught:
        remote_path("s3://id:hu/sh@bucket/x", {})
    assert "hu" not in str(caught.value)


def test_a_scan_makes_few_requests_and_a_peek_reads_little():
    requests = []
    file = RangedFile(64 << 20, lambda offset, length: requests.append(length) or bytes(length))
    file.seek(1 << 20)
    file.read(10)
    assert requests == [64 << 10]
    while file.read(256 << 10):
        pass
    assert len(requests) < 16
    assert sum(requests) == 63 << 20


@pytest.mark.parametrize(
    ("site", "attempts"),
    [
        ({}, "3"),
        ({"dfs.client.failover.max.attempts": "15"}, "15"),
        ({"dfs.ha.namenodes.ns": "a"}, None),
    ],
)
def test_failover_is_the_sites_to_decide(site, attempts, write, tmp_path, monkeypatch):
    each = "<property><name>{}</name><value>{}</value></property>"
    properties = "".join(each.format(*item) for item in site.items())
    write("hdfs-site.xml", f"<configuration>{properties}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setattr("mapfold.storage.hdfs.Client", lambda url, settings: settings)
    assert Hdfs("hdfs", "ns", {})._client.get("dfs.client.failover.max.attempts") == attempts
