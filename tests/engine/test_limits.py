"""Machines that allow a process less than usual."""

import errno
import fcntl
import os
import resource
import subprocess
import sys
from collections import Counter

import pytest

import mapfold
from mapfold.model.errors import UsageError
from mapfold.sinks.directory import DirectorySink
from mapfold.sinks.text import TextEncoder
from mapfold.system.folders import new_scratch

WORDS = [f"w{n * n % 1999}" for n in range(5000)]
COUNTS = "".join(f"{word}\t{n}\n" for word, n in sorted(Counter(WORDS).items()))
TIERS = ["--no-compile", "--compile-above=0"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce the limit")


def ulimit(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


@pytest.fixture
def count(cli, write):
    name = write("in.txt", "\n".join(WORDS))
    return lambda *flags, **options: cli("run", "wordcount", name, *flags, **options)


@pytest.mark.parametrize("flag", [*TIERS, "--workers=40"])
def test_few_open_files(count, flag):
    assert count("--split-size=400", flag, **ulimit(resource.RLIMIT_NOFILE, 64)).stdout == COUNTS


def test_too_few_open_files(count):
    assert "ulimit -n" in count(status=1, **ulimit(resource.RLIMIT_NOFILE, 10)).stderr


@linux
@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.parametrize(
    ("megabytes", "tier"), [(200, "interpreted: ulimit"), (780, "compiled"), (3000, "compiled")]
)
def test_little_address_space(count, kind, megabytes, tier):
    done = count("--split-size=2K", "--compile-above=0", **ulimit(kind, megabytes << 20))
    assert done.stdout == COUNTS
    assert tier in done.stderr


@linux
def test_a_budget_beyond_the_address_space(count):
    limit = ulimit(resource.RLIMIT_AS, 780 << 20)
    failed = count("--memory=16G", "--compile-above=0", status=1, **limit)
    assert "`ulimit -v` allows each process 780M" in failed.stderr


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, errno.EBADF], ids=errno.errorcode.get)
def no_flock(request, monkeypatch, scratch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(os, "fsync", refuse)


def begun():
    sink = DirectorySink("out", TextEncoder(), overwrite=True)
    sink.begin([])
    return sink


def test_output_without_flock(no_flock, tmp_path):
    for word in ("old", "new"):
        job = mapfold.Job(lambda line: [(line, 1)])
        assert list(job.run(records=[word], output="out", overwrite=True)) == [(word, 1)]
    assert (tmp_path / "out/part-m-00000").read_text() == "new\t1\n"
    assert os.listdir() == ["out"]


def test_a_second_run_is_kept_out_without_flock(no_flock):
    first = begun()
    for _ in range(2):
        with pytest.raises(UsageError, match="another run is writing out"):
            begun()
    first.commit({}, [])
    first.close()
    assert os.listdir() == ["out"]


def test_a_killed_run_is_cleared_away_without_flock(no_flock, scratch):
    ended = subprocess.Popen(["true"])
    ended.wait()
    mark = f".owner-0-{ended.pid}-{os.uname().nodename}"
    os.makedirs(f".out.mapfold/{mark}")
    os.makedirs(scratch / f"mapfold-scratch-{os.getuid()}-dead/{mark}")
    begun().close()
    claims = [new_scratch(), new_scratch()]
    assert os.listdir() == []
    assert set(map(str, scratch.iterdir())) == {claim.path for claim in claims}
    for claim in claims:
        claim.remove()

    os.makedirs(f".out.mapfold/{mark}.elsewhere")
    with pytest.raises(UsageError, match=r"If none is, delete .*\.out\.mapfold/\.owner-\*"):
        begun()


def test_a_rename_that_nfs_sends_twice(monkeypatch):
    def rename(source, target, real=os.rename):
        real(source, target)
        real(source, target)

    monkeypatch.setattr(os, "rename", rename)
    monkeypatch.setattr("mapfold.sinks.directory.exchange", lambda *_: False)
    for _ in range(2):
        sink = begun()
        sink.commit({}, [])
        sink.close()
        assert (os.listdir(), os.listdir("out")) == (["out"], ["_SUCCESS"])
