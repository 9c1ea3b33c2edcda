"""A run reads the version of each file that it listed, or fails."""

import io
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hdfs_native import Client

from mapfold.model.errors import JobError, TransientError
from mapfold.model.settings import Settings
from mapfold.sources import remote
from tests.sources.reading import parsed, records, splits

OLD = b"old\n" * 50_000


def replace(path, data):
    draft = path.parent / ".draft"
    draft.write(data)
    path.delete()
    draft.move(path)


def lines(split):
    return [line for batch in parsed(split) for line in batch.records]


@pytest.mark.parametrize(
    "new",
    [
        b"new\n" * 50_000,
        b"new\n" * 60_000,
        b"old\n",
        OLD[:99_000] + b"new\n" + OLD[99_004:] + b"\n",
    ],
    ids=["as long", "longer", "shorter", "one line"],
)
def test_a_file_replaced_between_two_tasks(folder, new):
    (folder / "in").write(OLD)
    first, second = splits((folder / "in").url, 100_000)
    assert lines(first) == ["old"] * 25_000
    replace(folder / "in", new)
    with pytest.raises(JobError, match="/in: the file was changed, replaced or deleted"):
        lines(second)


def test_a_file_replaced_between_two_requests(folder):
    (folder / "in").write(OLD)
    (found,) = remote.find(folder.url, Settings())
    with found.open() as file:
        file.read(4)
        draft = folder / ".draft"
        draft.write(b"new\n" * 50_000)
        (folder / "in").move(folder / ".aside")
        draft.move(folder / "in")
        if folder.scheme == "hdfs":  # Its reader keeps to the blocks that it opened.
            assert file.read() == OLD[4:]
        else:
            with pytest.raises(JobError, match="replaced"):
                file.read()


def test_parquet_replaced_after_its_footer_was_read(folder):
    def table(word):
        pq.write_table(pa.table({"word": [word] * 10}), data := io.BytesIO(), row_group_size=5)
        return data.getvalue()

    (folder / "in.parquet").write(table("old"))
    split = splits(folder.url, 1)[-1]
    replace(folder / "in.parquet", table("new"))
    with pytest.raises(JobError, match="replaced"):
        lines(split)


@pytest.mark.parametrize("tier", ["--no-compile", "--compile-above=0"])
def test_a_job_fails_rather_than_mix_two_versions(folder, cli, write, tier):
    job = f"""
        from mapfold.storage.paths import remote_path

        def mapper(line):
            if line == "now":
                remote_path({(folder / "in").url!r}, {{}}).write(b"new\\n" * 50_001)
            yield line, 1

        def reducer(line, ones):
            yield line, sum(ones)
    """
    (folder / "in").write(b"now\n" + OLD)
    run = ["run", write("job.py", job), folder / "in", "--split-size=50K", "--workers=1", tier]
    assert "replaced" in cli(*run, status=1).stderr


@pytest.mark.cluster
@pytest.mark.parametrize("folder", ["hdfs", "webhdfs"], indirect=True)
def test_a_log_that_only_grows_is_read_as_it_was_listed(folder, hadoop):
    (folder / "log").write(OLD)
    found = splits(folder.url, 60_000)
    log = Client(hadoop.url).append((folder / "log").path)
    log.write(b"new\n" * 1000)
    log.hsync()
    closing = threading.Timer(0.3, log.close)
    closing.start()
    assert [line for split in reversed(found) for line in lines(split)] == ["old"] * 50_000
    closing.join()
    assert lines(found[0]) == ["old"] * 15_000


@pytest.mark.cluster
@pytest.mark.parametrize("folder", ["hdfs"], indirect=True)
def test_a_block_that_stays_open_is_not_left_out(folder, hadoop, monkeypatch):
    monkeypatch.setattr("mapfold.storage.hdfs._PAUSES", [0])
    with Client(hadoop.url).create((folder / "log").path) as log:
        log.write(b"new\n")
        log.hsync()
        with pytest.raises(TransientError, match=r"open for writing.*webhdfs://"):
            records(folder.url)
        assert records(hadoop.webhdfs_url + folder.path) == ["new"]


@pytest.mark.cluster
@pytest.mark.parametrize("folder", ["hdfs"], indirect=True)
def test_growth_is_told_from_replacement_hours_into_a_run(folder, hadoop):
    def read_hours_later():
        now = path.stat()
        client.set_times(path.path, now.modified, now.accessed + 2 * 3_600_000)
        with found.open() as file:
            return file.read()

    client, path = Client(hadoop.url), folder / "log"
    path.write(OLD)
    (found,) = remote.find(folder.url, Settings())
    with client.append(path.path) as log:
        log.write(b"new\n")
    assert read_hours_later() == OLD
    replace(path, b"new\n" * 60_000)
    with pytest.raises(JobError, match="replaced"):
        read_hours_later()


@pytest.mark.cluster
@pytest.mark.parametrize("folder", ["hdfs", "webhdfs"], indirect=True)
@pytest.mark.parametrize("size", [3, 100])
def test_a_log_listed_in_mid_line_is_read_to_the_end_of_that_line(folder, hadoop, size):
    (folder / "log").write(b"whole\nhal")
    found = splits(folder.url, size)
    with Client(hadoop.url).append((folder / "log").path) as log:
        log.write(b"f" * 5000 + b"\nlater\n")
    assert [line for split in found for line in lines(split)] == ["whole", "hal" + "f" * 5000]
