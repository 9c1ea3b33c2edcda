"""An output folder on remote storage is whole or absent."""

from itertools import count

import pytest

from mapfold.model.errors import JobError, UsageError
from mapfold.model.settings import Settings
from mapfold.sinks.remote import RemoteSink
from mapfold.sinks.text import TextEncoder
from mapfold.storage.paths import RemotePath
from mapfold.storage.s3 import S3
from tests.storage.conftest import every_writable

pytestmark = every_writable


class Killed(BaseException):
    pass


@pytest.fixture
def start(folder, tmp_path):
    """Begin a run, and give its sink and parts."""

    def start(word, overwrite=False, inputs=()):
        url = (folder / "out").url
        sink = RemoteSink(url, TextEncoder(), Settings(overwrite=overwrite), str(tmp_path))
        target = sink.begin(inputs)
        pieces = []
        for number in range(3):
            writer = target.open()
            writer.write([word], [number])
            pieces.append(writer.close())
        return sink, {"part-r-00000": pieces[:2], "part-r-00001": pieces[2:]}

    return start


def finish(sink, parts):
    try:
        return sink.commit(parts, [])
    finally:
        sink.close()


def contents(folder):
    if not folder.stat():
        return {}
    return {entry.name: (folder / entry.name).open().read().decode() for entry in folder.children()}


def output(word):
    return {
        "_SUCCESS": "",
        "part-r-00000": f"{word}\t0\n{word}\t1\n",
        "part-r-00001": f"{word}\t2\n",
    }


def test_appears_at_commit_and_leaves_nothing_else(folder, start):
    run = start("a")
    assert (folder / "out").stat() is None
    assert finish(*run) == 12
    assert contents(folder / "out") == output("a")
    assert [entry.name for entry in folder.children()] == ["out"]


def test_replaces_earlier_output_only_when_asked_and_only_at_commit(folder, start):
    finish(*start("old"))
    with pytest.raises(UsageError, match="--overwrite"):
        start("new")
    start("failed", overwrite=True)[0].close()
    assert contents(folder / "out") == output("old")
    finish(*start("new", overwrite=True))
    assert contents(folder / "out") == output("new")


def test_never_replaces_an_input_or_other_files(folder, start):
    finish(*start("old"))
    with pytest.raises(UsageError, match="holds this job's input"):
        start("new", overwrite=True, inputs=[(folder / "out/part-r-00000").url])
    run = start("new", overwrite=True)
    (folder / "out/thesis.tex").write(b"mine")
    with pytest.raises(UsageError, match=r"thesis\.tex"):
        finish(*run)
    assert contents(folder / "out") == {**output("old"), "thesis.tex": "mine"}


def test_of_two_runs_the_later_wins(folder, start):
    first, second = start("first"), start("second")
    with pytest.raises(JobError, match="a later run"):
        finish(*first)
    finish(*second)
    assert contents(folder / "out") == output("second")


def test_the_only_copy_of_the_earlier_output_is_kept(folder, start):
    finish(*start("old"))
    sink, _ = start("new", overwrite=True)
    (folder / "out").move(sink._stage / "old")
    (folder / "out/thesis.tex").write(b"mine")
    sink.close()
    assert contents(sink._stage / "old") == output("old")


def test_a_replaced_output_does_not_come_back(folder, start):
    finish(*start("old"))
    sink, parts = start("new", overwrite=True)
    sink.commit(parts, [])  # and is killed before it clears up
    (folder / "out").delete()
    finish(*start("next"))
    assert contents(folder / "out") == output("next")


def test_a_run_killed_at_any_point_of_its_commit_loses_nothing(folder, start, monkeypatch):
    def fused(function):
        def call(*arguments, **options):
            if next(changes) >= fuse:
                raise Killed
            return function(*arguments, **options)

        return call

    finish(*start("old"))
    seen = []
    for fuse in count():  # noqa: B007
        sink, parts = start("new", overwrite=True)
        changes = count()
        with monkeypatch.context() as patch, (folder / "out")._store() as store:
            if isinstance(store, S3):  # where a move is many requests
                for name in ("copy", "delete_objects"):
                    patch.setattr(store._client, name, fused(getattr(store._client, name)))
            elif folder.scheme == "gs":
                for name in ("cp_file", "rm_file"):
                    patch.setattr(store._fs, name, fused(getattr(store._fs, name)))
            else:
                patch.setattr(RemotePath, "move", fused(RemotePath.move))
            try:
                sink.commit(parts, [])
                break
            except Killed:
                left = contents(folder / "out")
        assert "_SUCCESS" not in left or left in (output("old"), output("new"))
        with pytest.raises(UsageError, match="already exists"):
            start("next")
        assert contents(folder / "out") in (output("old"), output("new"))
        seen.append("_SUCCESS" in left)
    assert set(seen) == {True, False}
