"""Jobs over web servers, SFTP and fsspec's other back ends."""

import gzip
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapfold.model.errors import JobError, MapfoldError, TransientError, UsageError
from mapfold.storage.paths import remote_path
from services.net import free_port
from tests.sources.reading import parsed, records, splits

LINES = [f"line {number}" for number in range(30_000)]
DATA = "".join(f"{line}\n" for line in LINES).encode()
PAGE = b"\n<!DOCTYPE html>\n<html><title>Sign in</title></html>\n"


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_job_reads_a_url_by_range_or_downloads_it_once(web, has_ranges, cli, write):
    web.has_ranges = has_ranges
    (web.folder / "a b.txt").write_bytes(DATA)
    done = cli("run", "wordcount", f"{web.url}/a%20b.txt", "--split-size=100K", "--no-compile")
    assert done.stdout == cli("run", "wordcount", write("in", DATA), "--no-compile").stdout
    whole = [each for each in web.asked if "Range" not in each.headers]
    assert len(whole) == (0 if has_ranges else 1)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_query_is_sent_as_written_and_hides_no_extension(web, has_ranges):
    web.has_ranges = has_ranges
    pq.write_table(pa.table({"n": [1, 2]}), web.folder / "t.parquet")
    with zipfile.ZipFile(web.folder / "z.zip", "w") as archive:
        archive.writestr("in.gz", gzip.compress(b"zipped\n"))
    query = "?v=a%2Fb*[1]&X-Amz-Signature=hush&sig=hush"
    assert records(f"{web.url}/t.parquet{query}#top") == [{"n": 1}, {"n": 2}]
    assert records(f"{web.url}/z.zip{query}") == ["zipped"]
    assert all(each.path.endswith(query) for each in web.asked)
    assert "hush" not in splits(f"{web.url}/t.parquet{query}")[0].source


def test_a_servers_index_is_a_folder(web):
    for name in ("d/a 1.txt", "d/100%.txt", "d/sub/b?.txt", "d/_hidden", "d/c.log"):
        (web.folder / name).parent.mkdir(exist_ok=True)
        (web.folder / name).write_text(name)
    assert records(f"{web.url}/d") == ["d/100%.txt", "d/a 1.txt", "d/c.log", "d/sub/b?.txt"]
    assert records(f"{web.url}/d/**/*.txt") == ["d/100%.txt", "d/a 1.txt", "d/sub/b?.txt"]


FAULTS = {
    "an error": (lambda asked: asked.reply(500, b"oh no\n"), "HTTP 500"),
    "a refusal": (lambda asked: asked.reply(403, b"oh no\n"), "HTTP 403"),
    "not yet": (lambda asked: asked.reply(202, b"preparing\n"), "HTTP 202"),
    "a page": (lambda asked: asked.reply(200, PAGE), "web page|other than the range"),
    "a cut": (
        lambda asked: asked.reply(200, DATA[:5000], {"Content-Length": len(DATA)}),
        "no whole answer|other than the range",
    ),
    "a cut chunk": (
        lambda asked: asked.reply(
            200, b"2\r\na\n\r\n", {"Content-Length": None, "Transfer-Encoding": "chunked"}
        ),
        "no whole answer|other than the range",
    ),
}


@pytest.mark.parametrize(("has_ranges", "after"), [(True, 0), (True, 2), (False, 1)])
@pytest.mark.parametrize(("fault", "message"), FAULTS.values(), ids=FAULTS)
def test_an_error_page_or_a_cut_download_is_never_data(web, fault, message, has_ranges, after):
    web.has_ranges = has_ranges
    (web.folder / "in.txt").write_bytes(DATA)
    web.answer = lambda asked: len(web.asked) > after and fault(asked)
    with pytest.raises(MapfoldError, match=message) as caught:
        records(f"{web.url}/in.txt?token=hush")
    assert "hush" not in str(caught.value)


def test_a_download_of_unknown_length_must_come_out_the_same_twice(web):
    bodies = iter([DATA, DATA[:5000], DATA, DATA, DATA])
    web.answer = lambda asked: asked.reply(200, next(bodies), {"Content-Length": None})
    assert records(f"{web.url}/in") == LINES


def test_what_a_server_compresses_unasked_is_read(web):
    web.answer = lambda asked: asked.reply(200, gzip.compress(DATA), {"Content-Encoding": "gzip"})
    assert records(f"{web.url}/in") == LINES


def test_a_page_that_is_named_as_one_is_read(web):
    (web.folder / "page.html").write_bytes(PAGE)
    assert records(f"{web.url}/page.html")[1] == "<!DOCTYPE html>"


@pytest.mark.parametrize("readable", ["http", "sftp"], indirect=True)
def test_a_file_replaced_while_it_is_read(readable):
    (readable / "in").write(DATA)
    first, second = splits((readable / "in").url, 200_000)
    with first.file.open() as file:
        file.read(4)
        (readable / "in").write(b"new\n" + DATA)
        with pytest.raises(JobError, match="replaced"):
            file.read()
    with pytest.raises(JobError, match="replaced"):
        list(parsed(second))


@pytest.mark.parametrize("scheme", ["http", "sftp"])
def test_a_server_that_is_down_is_not_a_missing_file(scheme):
    with pytest.raises(TransientError, match=r"127\.0\.0\.1") as caught:
        remote_path(f"{scheme}://me:hush@127.0.0.1:{free_port()}/x", {}).stat()
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("folder", ["sftp"], indirect=True)
def test_sftp_in_and_out_only_with_a_known_host(folder, cli, tmp_path):
    (folder / "in/a.txt").write(b"b a b\n")
    run = ["run", "wordcount", (folder / "in").url, "-o", (folder / "out").url]
    assert "hush" not in cli(*run).stderr
    assert records((folder / "out").url) == ["a\t1", "b\t2"]
    (tmp_path / ".ssh/known_hosts").unlink()
    assert "is not in ~/.ssh/known_hosts" in cli(*run, status=2).stderr


def test_any_other_back_end_is_read_but_takes_no_output(web, cli, write, tmp_path):
    write("in/a.txt", "a\n")
    assert records(f"local://{tmp_path}/in") == ["a"]
    for output in (f"{web.url}/out", "memory://out"):
        assert "cannot write to" in cli("run", "wordcount", "in", "-o", output, status=2).stderr
    assert not web.asked


@pytest.mark.parametrize(("scheme", "package"), [("gs", "gcsfs"), ("abfss", "adlfs")])
def test_a_missing_back_end_is_named(scheme, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UsageError, match=f"nstall {package}"):
        records(f"{scheme}://bucket/in")


def test_a_mistyped_scheme():
    with pytest.raises(UsageError, match=r"cannot read from hfds://.*Did you mean hdfs"):
        records("hfds://host/in")
