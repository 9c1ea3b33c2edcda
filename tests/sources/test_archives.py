"""Zip files, which are read as folders."""

import pickle
import zipfile
from pathlib import Path

import pytest

import mapfold
from mapfold.engines.cluster.inputs import Stager
from mapfold.model.errors import JobError, UsageError
from mapfold.sources.local import LocalFile
from tests.sources.reading import each_tier, parsed, records, splits

FILES = {"b.csv": "n\n2\n", "a/x.csv": "n\n1\n", "a/": "", "README": "Notes\n", "empty.csv": ""}
FILES |= {"__MACOSX/._b.csv": "\0\5\x16\7", ".DS_Store": "\0", "_draft.csv": "n\n9\n"}


def make(name, files, method=zipfile.ZIP_DEFLATED):
    Path(name).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(name, "w", method) as archive:
        for each in files.items():
            archive.writestr(*each)
    return name


def names(pattern):
    return [split.source for split in splits(pattern)]


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
def test_its_files_are_read_by_name(method):
    make("in.ZIP", FILES, getattr(zipfile, f"ZIP_{method}"))
    assert records("in.ZIP", 1) == ["Notes", "n", "1", "n", "2"]
    assert names("in.ZIP") == ["in.ZIP/README", "in.ZIP/a/x.csv", "in.ZIP/b.csv"]


def test_a_path_or_glob_picks_from_it(write):
    make("d/in.zip", FILES)
    write("d/c.csv", "n\n3\n")
    assert names("d/in.zip/b.csv") == names("*/*.zip/*.csv") == ["d/in.zip/b.csv"]
    assert names("d/in.zip/**/*.csv") == ["d/in.zip/a/x.csv", "d/in.zip/b.csv"]
    assert names("d/in.zip/_draft.csv") == ["d/in.zip/_draft.csv"]
    assert names("**/*.csv") == names("d/*.csv") == ["d/c.csv"]
    assert len(names("d")) == 4
    with pytest.raises(UsageError, match="does not exist"):
        names("d/in.zip/c.csv")


def test_names_as_other_programs_write_them():
    make("in.zip", {"./a": "1", "d\\b": "2", "/c": "3"})
    assert names("in.zip") == ["in.zip/a", "in.zip/c", "in.zip/d/b"]


@each_tier
def test_a_job_reads_each_header_and_counts_what_is_hidden(tier):
    make("in.zip", {name: text for name, text in FILES.items() if name != "README"})
    job = mapfold.Job(lambda row, source: [(source, row["n"])], format="csv")
    result = job.run("in.zip", split_size=2, **tier)
    assert list(result) == [("in.zip/a/x.csv", "1"), ("in.zip/b.csv", "2")]
    assert result.counters["Hidden inputs skipped"] == 1


def test_what_cannot_be_read_is_named(write):
    stored = Path(make("in.zip", {"a": "some text\n"}, zipfile.ZIP_STORED)).read_bytes()
    entry = stored.index(b"PK\1\2")
    faults = {
        "cut off": [stored[:-30], b"", b"plain text"],
        r"in\.zip/a: .*CRC": [stored.replace(b"some", b"same")],
        "encrypted": [stored[: entry + 8] + b"\1" + stored[entry + 9 :]],
        "Deflate64": [stored[: entry + 10] + b"\x09" + stored[entry + 11 :]],
        "lies in another": [Path(make("outer.zip", {"inner.zip": stored})).read_bytes()],
        "twice": [Path(make("twice.zip", {"a": "1", "./a": "2"})).read_bytes()],
    }
    for message, archives in faults.items():
        for archive in archives:
            with pytest.raises(JobError, match=message):
                records(write("in.zip", archive))


def test_an_archive_travels_to_a_cluster_once(tmp_path):
    shared = []

    def share(path):
        shared.append(path)
        return LocalFile(path, path, 0)

    (task,) = Stager(share, str(tmp_path)).stage([splits(make("in.zip", {"a": "1", "b": "2"}))])
    Path("in.zip").unlink()
    task = pickle.loads(pickle.dumps(task))
    assert [line for split in task for batch in parsed(split) for line in batch.records] == [
        "1",
        "2",
    ]
    assert len(shared) == 1


def test_an_mrjob_class_that_opens_its_own_input_gets_the_archive(write, cli):
    job = """
        import zipfile
        from mrjob.job import MRJob

        class Members(MRJob):
            def mapper_raw(self, path, uri):
                yield "files", len(zipfile.ZipFile(path).namelist())
    """
    assert cli("run", write("job.py", job), make("in.zip", FILES)).stdout == '"files"\t8\n'
