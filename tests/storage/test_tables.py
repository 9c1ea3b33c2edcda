"""One file, and partitions, on each kind of storage."""

import io

import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold import JobError, UsageError
from mapfold.storage.paths import RemotePath

ROWS = mapfold.Job(lambda row: [(None, row)])


def content(path):
    with path.open() as file:
        return file.read()


def test_one_file(folder, monkeypatch):
    out = folder / "out.csv"
    ROWS.run(records=[{"a": 1}], output=out.url)
    with pytest.raises(UsageError, match="already exists"):
        ROWS.run(records=[{"a": 2}], output=out.url)
    with pytest.raises(UsageError, match="is this job's input"):
        ROWS.run(out.url, output=out.url, overwrite=True)

    def move(source, target, real=RemotePath.move):
        if source.name == "new":
            raise PermissionError(None, "refused")
        real(source, target)

    with monkeypatch.context() as patch, pytest.raises(JobError, match="refused"):
        patch.setattr(RemotePath, "move", move)
        ROWS.run(records=[{"a": 2}], output=out.url, overwrite=True)
    assert content(out) == b"a\n1\n"
    ROWS.run(records=[{"a": 3}], output=out.url, overwrite=True)
    assert content(out) == b"a\n3\n"
    ROWS.run(records=[], output=(folder / "empty.txt").url)
    assert [entry.name for entry in folder.children()] == ["empty.txt", "out.csv"]


def test_partitions_share_one_schema(folder):
    out, options = folder / "out", {"partition_by": "k", "output_format": "parquet"}
    rows = [{"n": None, "k": "a/b: 5% é+"}, {"n": 0.5, "k": None}]
    ROWS.run(records=[{"n": 1, "k": "old"}], output=out.url, **options)
    ROWS.run(records=rows, output=out.url, overwrite=True, **options)
    parts = [
        out / entry.name / "part-m-00000.parquet" for entry in out.children() if entry.is_folder
    ]
    assert [str(pq.read_schema(io.BytesIO(content(part))).types[0]) for part in parts] == [
        "double"
    ] * 2
    assert [row for _, row in ROWS.run(out.url)] == rows[::-1]
