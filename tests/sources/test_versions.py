"""A local input is the version of itself that was listed."""

import os
import shutil
from pathlib import Path

import pytest

import mapfold
from mapfold.engines.cluster.inputs import Stager
from mapfold.model.errors import JobError
from mapfold.sources import versions
from mapfold.sources.local import LocalFile
from tests.sources.reading import UNSPLIT, each_tier, parsed, splits


def read(listed):
    return [record for split in listed for batch in parsed(split) for record in batch.records]


def append(text):
    with open("in", "a") as file:
        file.write(text)


def replace(text):
    Path("new").write_text(text)
    shutil.copystat("in", "new")
    os.replace("new", "in")


def recreate(text):
    os.remove("in")
    Path("in").write_text(text)


def edit(text):
    middle = len(text) // 2
    Path("in").write_text(text[:middle] + "x" + text[middle + 1 :])


CHANGES = {
    "moved over": lambda text: replace(text.upper()),
    "recreated": lambda text: recreate(text.upper() + text),
    "overwritten": lambda text: Path("in").write_text(text.upper()),
    "overwritten with more": lambda text: Path("in").write_text(text.upper() + text),
    "edited": edit,
    "truncated": lambda text: os.truncate("in", 4),
    "deleted": lambda text: os.remove("in"),
}


def old_file(write, text):
    """File times are coarse, so a change just after this one might not show in them."""
    os.utime(write("in", text), (1, 1))
    return "in"


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("lines", [10, 10_000])
def test_a_change_between_two_splits_is_an_error(write, change, lines):
    first, *rest = splits(old_file(write, "old\n" * lines), 2 * lines)
    assert read([first]) == ["old"] * (lines // 2)
    CHANGES[change]("old\n" * lines)
    with pytest.raises(JobError, match=r"in: the file .* while the job was reading it"):
        read(rest)


@pytest.mark.parametrize("change", CHANGES)
def test_so_is_a_change_to_a_file_that_had_long_been_quiet(write, monkeypatch, change):
    monkeypatch.setattr(versions, "_QUIET", -60)
    listed = splits(old_file(write, "old\n" * 9))
    os.chmod("in", 0o600)
    assert read(listed) == ["old"] * 9
    CHANGES[change]("old\n" * 9)
    with pytest.raises(JobError, match="while the job was reading it"):
        read(listed)


def test_a_change_during_a_read_is_an_error(write):
    (split,) = splits(old_file(write, text := "old\n" * 200_000))
    batches = split.read()
    next(batches)
    Path("in").write_text(text.upper())
    with pytest.raises(JobError, match="was rewritten"):
        list(batches)


def test_a_change_before_the_copy_for_a_cluster_is_an_error(write, tmp_path):
    listed = splits(old_file(write, "old\n"))
    replace("new\n")
    with pytest.raises(JobError, match="was replaced"):
        Stager(lambda path: LocalFile(path, path, 0), str(tmp_path)).stage([listed])


@pytest.mark.parametrize("lines", [10, 10_000])
def test_a_new_mode_or_link_is_no_change(write, lines):
    listed = splits(old_file(write, "old\n" * lines))
    os.chmod("in", 0o600)
    os.link("in", "other")
    assert read(listed) == ["old"] * lines


@pytest.mark.parametrize("format", ["lines", "jsonl", "csv"])
@pytest.mark.parametrize("size", [UNSPLIT, 3, 4])
@pytest.mark.parametrize("cut", range(5, 12))
def test_a_log_that_grows_gives_the_lines_that_it_had_begun(write, format, size, cut):
    text = '"n"\n1234\r\n567\n8\n'
    listed = splits(write("in", text[:cut]), size, format=format)
    append(text[cut:])
    expected = read(splits(write("whole", text[: 10 if cut <= 10 else 14]), format=format))
    assert read(listed) == expected


@each_tier
def test_a_job_reads_a_growing_log_and_refuses_a_replaced_one(write, tier):
    log, new = map(
        os.path.abspath, (write("in", "first\n" + "old\n" * 99), write("new", "x\n" * 999))
    )

    def grow(line):
        with open(log, "a") as file:
            file.write("more\n")
        yield line, 1

    def swap(line):
        if line == "first":
            os.replace(new, log)
        yield line, 1

    options = {"split_size": 100, "workers": 1, **tier}
    assert len(list(mapfold.Job(grow).run(log, **options))) == 100
    with pytest.raises(JobError, match="was replaced"):
        mapfold.Job(swap).run(log, **options)
