import threading

import pytest

from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.sources import local, remote
from mapfold.storage.s3 import S3
from tests.sources.reading import records
from tests.storage.conftest import every_writable

NAMES = ["a.txt", "a/b.txt", "a/c/d.log", "a/_tmp/e.txt", "b[1].txt", "b1.txt", "_meta", ".crc"]
PATTERNS = ["", "a", "a/", "_meta", "b[1].txt", "b[0-9].txt", "*", "?.txt", "*/*.txt", "a/*/*"]
PATTERNS += ["**/*.txt", "**/c/*", "a/**", "**/*", "a/_*/*", "a/_tmp/*", "*/c"]


@every_writable
def test_finds_what_the_same_pattern_finds_on_disk(folder, tmp_path):
    for name in NAMES:
        (folder / name).write(name.encode())
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    for pattern in PATTERNS:
        found = remote.find(f"{folder.url}/{pattern}", Settings())
        expected = local.find(f"{tmp_path}/{pattern}", str(tmp_path))
        assert [(file.name.removeprefix(str(folder)), file.size) for file in found] == [
            (file.name.removeprefix(str(tmp_path)), file.size) for file in expected
        ], pattern


def test_names_what_is_missing(folder):
    (folder / "votes.txt").write(b"")
    with pytest.raises(UsageError, match=r"does not exist\. Did you mean votes\.txt"):
        remote.find(f"{folder.url}/vote.txt", Settings())
    for pattern in ("*.csv", "nowhere/*", "votes.txt/*"):
        with pytest.raises(UsageError, match="no file matches"):
            remote.find(f"{folder.url}/{pattern}", Settings())


@pytest.mark.parametrize("folder", ["s3"], indirect=True)
@pytest.mark.parametrize(("page", "most"), [(1000, 3), (7, 35)])
def test_many_folders_on_s3_are_listed_together(folder, monkeypatch, page, most):
    def pages(store, path, **options):
        for answer in real(store, path, **(options or {"MaxKeys": page})):
            asked.append(path)
            yield answer

    names = [f"{n}{sub}" for n in range(16) for sub in ("/a", "/b/c")] + ["1.txt", "1/b-"]
    for name in [*names, "2/_tmp/x"]:
        (folder / name).write(name.encode())
    real, asked = S3._pages, []
    monkeypatch.setattr(S3, "_pages", pages)
    found = remote.find(folder.url, Settings())
    assert [file.name for file in found] == [
        f"{folder}/{name}" for name in sorted(names, key=lambda name: name.split("/"))
    ]
    assert found.left_out == [f"{folder}/2/_tmp"]
    assert len(asked) <= most + 1


@pytest.mark.parametrize("folder", ["s3"], indirect=True)
def test_the_starts_of_files_are_read_at_once(folder, monkeypatch):
    def reader(store, path):
        if threading.current_thread() is not threading.main_thread():
            met.append(together.wait(30))
        return real(store, path)

    for number in range(4):
        (folder / str(number)).write(b"%d\n" % number * 3)
    real, together, met = S3.reader, threading.Barrier(3), []
    monkeypatch.setattr(S3, "reader", reader)
    assert records(folder.url, 4) == list("000111222333")
    assert sorted(met) == [0, 1, 2]
