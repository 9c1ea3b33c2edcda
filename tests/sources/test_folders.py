"""What a folder or a glob means, here and on remote storage."""

import gzip
import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from mapfold.api.conflicts import check_output
from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.sources.registry import open_source
from tests.sources.reading import count_lines, each_tier
from tests.storage.conftest import unused_folder


class Tree:
    """Files below one folder of some storage."""

    def __init__(self, top, write):
        self.top, self.write = top, write

    def make(self, *names, content=b"x\n"):
        for name in names:
            self.write(name, content)

    def source(self, pattern):
        return open_source(self.top + pattern, Settings(), ".")

    def read(self, pattern):
        return [file.name.removeprefix(self.top) for file in self.source(pattern).files]

    def left_out(self, pattern):
        return [name.removeprefix(self.top) for name in self.source(pattern).listing.left_out]


@pytest.fixture(params=["disk", pytest.param("hdfs", marks=pytest.mark.cluster), "s3"])
def tree(request, write, use_env):
    if request.param == "disk":
        yield Tree("", write)
        return
    with unused_folder(request, use_env) as top:
        yield Tree(f"{top.url}/", lambda name, content: (top / name).write(content))


def test_markers_are_skipped_and_hidden_data_is_noted(tree):
    data = ["d/_day=a/part-0", "d/a", "d/b.tmp"]
    markers = ["_SUCCESS", ".a.crc", "x_$folder$", ".DS_Store", "._a", "Thumbs.db", "~$a.csv"]
    markers += ["_metadata", "_committed_1", "_started_1", "_only/_SUCCESS"]
    noted = ["d/.a.swp", "d/_day=b", "d/_temporary", "d/x._COPYING_", "d/y.crdownload"]
    tree.make(*data, *(f"d/{name}" for name in markers), "d/_temporary/0/part-0")
    tree.make(*set(noted) - {"d/_temporary"})
    tree.make("d/.keep", "d/_empty/none", content=b"")
    for pattern in ("d", "d/", "d/*", "d/**"):
        assert (tree.read(pattern), tree.left_out(pattern)) == (data, noted)
    assert tree.read("d/*._COPYING_") == tree.read("d/x._COPYING_") == ["d/x._COPYING_"]


def test_backups_checksums_and_downloads_are_noted(tree):
    data = ["d/0.part", "d/a.csv", "d/a.csv.bak.d/x", "d/b.tmp~", "d/only.bak"]
    noted = ["#a.csv#", "F.1700000000000.tmp", "a.csv.bak", "a.csv.md5", "a.csv~", "c.CSV.part"]
    noted = [f"d/{name}" for name in noted]
    tree.make(*data, *noted)
    for pattern in ("d", "d/*"):
        assert (tree.read(pattern), tree.left_out(pattern)) == (data, noted)
    assert tree.read("d/*.bak") == ["d/a.csv.bak", "d/only.bak"]
    assert tree.read("d/*.part") == ["d/0.part", "d/c.CSV.part"]
    assert tree.read("d/a.csv~") == ["d/a.csv~"]


def test_a_file_beside_its_compressed_self_is_pointed_out(write, cli):
    write("d/a.txt", "Ann\n"), write("d/a.txt.gz", gzip.compress(b"Ann\n"))
    assert "both d/a.txt and d/a.txt.gz are read" in cli("run", "votes", "d").stderr


def test_only_what_a_spark_stream_has_committed_is_read(tree):
    def log(batch, *names):
        entries = (json.dumps({"path": f"file:///was/k=x%20y/{name}"}) for name in names)
        tree.make(f"d/s/_spark_metadata/{batch}", content="\n".join(["v1", *entries]).encode())

    log(8, "a", "expired"), log("9.compact", "a", "b"), log(10, "c"), log(".11.tmp", "failed")
    data, noted = (
        [f"d/s/k=x y/{name}" for name in names] for names in ("abc", ("expired", "failed"))
    )
    tree.make(*data, *noted, "d/t/other")
    assert (tree.read("d"), tree.left_out("d")) == ([*data, "d/t/other"], noted)
    assert tree.read("d/s/*/*") == data
    tree.make("d/s/_spark_metadata/12", content=b'v1\n{"pa')
    with pytest.raises(UsageError, match="_spark_metadata: Spark's log of its files is damaged"):
        tree.read("d")


def test_only_what_databricks_has_committed_is_read(tree):
    replaced, kept, latest, failed = (f"part-0-tid-{n}-a.csv" for n in (1, 2, 3, 4))
    tree.make(*(f"d/{name}" for name in (replaced, kept, latest, failed)))
    tree.make("d/_started_3", "d/_started_4", content=b"")
    entry = {"added": [latest], "removed": [replaced, "gone"]}
    tree.make("d/_committed_3", content=json.dumps(entry).encode())
    assert tree.read("d") == [f"d/{kept}", f"d/{latest}"]
    assert tree.left_out("d") == [f"d/{replaced}", f"d/{failed}"]


def test_a_glob_notes_only_what_it_would_have_matched(tree):
    tree.make("p/__init__.py", "p/a.py", "p/_notes.txt", "p/_old/b.py", "p/.git/config")
    assert (tree.read("p/*.py"), tree.left_out("p/*.py")) == (["p/a.py"], ["p/__init__.py"])
    assert tree.left_out("p/**/*.py") == ["p/__init__.py", "p/_old"]
    with pytest.raises(UsageError, match=r"no file matches .* but .*_notes\.txt, which is hidden"):
        tree.read("p/*.txt")


TABLES = {
    "Delta Lake": ("_delta_log/00000000000000000000.json", "day=1/hour=2"),
    "Hudi": (".hoodie/hoodie.properties", "day=1"),
    "Iceberg": ("metadata/00001-3c8c7bd3-5d0b-4f0b-9a55-0f5a1d1c2e3f.metadata.json", "data/day=1"),
    "Hive": ("delete_delta_0000002_0000002_0000/bucket_00000", "base_0000001"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_with_a_log_is_refused(tree, kind):
    log, part = TABLES[kind]
    tree.make(f"lake/t/{log}", file := f"lake/t/{part}/a.parquet", "lake/notes.txt")
    patterns = ["lake", "lake/t", "lake/t/", "lake/**/*.parquet"]
    if kind != "Hive":
        patterns += [f"lake/t/{part}/", f"lake/t/{part}/*.parquet", f"lake/*/{part}/*"]
    for pattern in patterns:
        with pytest.raises(UsageError, match=rf"lake/t/? is an? .*{kind} table"):
            tree.read(pattern)
    assert tree.read(file) == [file]
    assert tree.read("lake/**/*.txt") == ["lake/notes.txt"]


def test_the_log_of_a_table_and_its_look_alikes_are_read(tree):
    tree.make("t/_delta_log/0.json", "d/data/a", "d/metadata/a.metadata.json", "d/delta_1/a")
    assert tree.read("t/_delta_log") == tree.read("*/_delta_log/*") == ["t/_delta_log/0.json"]
    assert len(tree.read("d")) == 3


def test_an_output_that_the_input_would_take_in_is_refused(tree):
    def refused(pattern, output, suffix=""):
        try:
            check_output([pattern], [tree.source(pattern)], tree.top + output, suffix, Settings())
        except UsageError:
            return True
        return False

    tree.make("b/a.txt", "b/sub/c.csv")
    for pattern in ("b", "b/", "b/*", "b/**", "*"):
        assert refused(pattern, "b/result")
        assert refused(pattern, "b/sub/new/_day=1")
        assert not refused(pattern, "b/_result")
    assert refused("b/**/*.csv", "b/result", ".csv")
    assert not refused("b/**/*.csv", "b/result")
    assert not refused("b/*.txt", "b/result")
    assert not refused("b/a.txt", "b/result")
    assert not refused("b", "b2")


def test_the_command_refuses_that_output_under_any_name(write, cli):
    write("booths/a", "Ann\n")
    os.symlink("booths", "link")
    for output in ("booths/result", "link/2024/result", Path("booths/result").absolute()):
        failed = cli("run", "wordcount", "booths", "-o", output, status=2)
        assert "booths holds this job's input" in failed.stderr
    assert os.listdir("booths") == ["a"]


@each_tier
def test_a_job_counts_what_it_skips(tree, tier):
    for name in ("a", "_day=a/b", "x._COPYING_", "x_$folder$", "_notes", "_SUCCESS"):
        tree.make(f"d/{name}", content=b"Ann\n")
    result = count_lines(f"{tree.top}d", split_size=3, **tier)
    assert (dict(result), result.counters["Hidden inputs skipped"]) == ({"Ann": 2}, 2)


def test_the_command_names_what_it_skips(write, cli):
    write("p/a.py", "a")
    write("p/__init__.py", "b")
    done = cli("run", "wordcount", "p/*.py")
    assert (done.stdout, "p/__init__.py" in done.stderr) == ("a\t1\n", True)


@contextmanager
def unprivileged():
    if os.geteuid():
        yield
        return
    os.chmod(".", 0o755)
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


def test_a_closed_folder_fails_only_a_search_that_needs_it(write):
    tree = Tree("", write)
    tree.make("logs/a.txt", "logs/closed/b.txt", "home/ann/public/c.txt")
    tree.read("logs")  # Imports come first.
    os.chmod("logs/closed", 0)
    os.chmod("home/ann", 0o111)
    try:
        with unprivileged():
            for pattern in ("logs", "logs/**/*.txt", "logs/*/*.txt", "logs/*/b.txt"):
                with pytest.raises(UsageError, match=r"cannot read logs/closed.*Permission"):
                    tree.read(pattern)
            assert tree.read("logs/*.txt") == ["logs/a.txt"]
            assert tree.read("home/*/public/*") == ["home/ann/public/c.txt"]
    finally:
        os.chmod("logs/closed", 0o700)
        os.chmod("home/ann", 0o700)


def test_links_and_roundabout_paths(write):
    tree = Tree("", write)
    tree.make("d/a.txt", "d/sub/b.txt")
    os.symlink("..", "d/sub/up")
    os.symlink("nowhere", "d/broken")
    assert tree.read("d/**/*.txt") == ["d/a.txt", "d/sub/b.txt"]
    assert tree.read("./d/s*/../a.txt") == ["./d/sub/../a.txt"]
    assert tree.read("*/*.txt") == ["d/a.txt"]
    with pytest.raises(UsageError, match="cannot read d/broken"):
        tree.read("d")
    os.remove("d/broken")
    os.symlink("loop", "loop")
    with pytest.raises(UsageError, match="cannot read loop"):
        tree.read("loop")
    with pytest.raises(UsageError, match="links back"):
        tree.read("d")
    os.remove("d/sub/up")
    assert tree.read("d/*/") == ["d/sub/b.txt"]
