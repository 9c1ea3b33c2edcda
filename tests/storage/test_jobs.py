"""Whole jobs over remote storage, on the local engine."""

import uuid

import pytest

from mapfold.storage.paths import remote_path
from services.relay import Reply, relay


def test_splits_read_by_range_give_the_answer_of_a_local_file(folder, cli, write):
    data = b"\xef\xbb\xbf" + b"".join(f"é{n % 97} w{n % 5}\r\n".encode() for n in range(30_000))
    (folder / "in/a.txt").write(data)
    (folder / "in/_meta").write(b"junk")
    cli("run", "wordcount", folder / "in", "-o", folder / "out", "--split-size", "100K")
    with (folder / "out/part-r-00000").open() as part:
        assert part.read().decode() == cli("run", "wordcount", write("a.txt", data)).stdout


STANDBY = b'{"RemoteException": {"exception": "StandbyException", "message": "in state standby"}}'


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (("op=OPEN", 500, b"oh no oh no\n"), "HTTP 500"),
        (("op=OPEN", 200, b"a\n"), "asked for 12 bytes and got 2"),
        (("op=RENAME", 200, b'{"boolean": false}'), "refused to rename"),
        (("/new?op=RENAME", 200, b'{"boolean": false}'), "refused to rename"),
        (("/out?op=GETFILESTATUS", 403, STANDBY), "in state standby"),
        (("op=", 200, b"<html>Please log in</html>"), "not WebHDFS's"),
    ],
)
def test_a_failing_webhdfs_server_fails_the_job(fault, message, hadoop, cli):
    real = remote_path(f"{hadoop.webhdfs_url}/tmp/test-{uuid.uuid4().hex}", {})
    (real / "in").write(b"real answer\n")
    when, status, body = fault
    with relay(hadoop.webhdfs_port) as server:
        server.answer = lambda asked: Reply(status, body) if when in asked.path else asked.forward()
        url = f"webhdfs://127.0.0.1:{server.server_port}{real.path}"
        done = cli("run", "wordcount", f"{url}/in", "-o", f"{url}/out", "--attempts", 2, status=1)
    assert message in done.stderr
    assert (real / "out").stat() is None
    real.delete()


@pytest.mark.cluster
def test_a_rename_whose_reply_is_lost_still_commits(hadoop, cli, write):
    def answer(asked):
        reply = asked.forward()
        return Reply(502) if "/new?op=RENAME" in asked.path else reply

    real = remote_path(f"{hadoop.webhdfs_url}/tmp/test-{uuid.uuid4().hex}", {})
    cli("run", "wordcount", write("in", "old"), "-o", real / "out")
    with relay(hadoop.webhdfs_port) as server:
        server.answer = answer
        url = f"webhdfs://127.0.0.1:{server.server_port}{real.path}/out"
        cli("run", "wordcount", write("in", "new"), "-o", url, "--overwrite")
    assert (real / "out/part-r-00000").open().read() == b"new\t1\n"
    real.delete()


def test_workers_look_up_no_proxies(folder, cli, write):
    """On macOS that is unsafe after a fork."""
    job = """
        import os, urllib.request

        def look_up(driver=os.getpid(), real=urllib.request.getproxies_environment):
            assert os.getpid() == driver
            return real()

        urllib.request.getproxies_environment = urllib.request.getproxies = look_up

        def mapper(line):
            yield line, 1
    """
    (folder / "in").write(b"a\n")
    assert cli("run", write("job.py", job), folder / "in").stdout == "a\t1\n"


def test_an_output_may_have_the_longest_name(folder, cli, write):
    for output in (folder / ("é" * 127), "é" * 127):
        cli("run", "wordcount", write("in", "a"), "-o", output)
        assert cli("run", "wordcount", output).stdout == "1\t1\na\t1\n"
