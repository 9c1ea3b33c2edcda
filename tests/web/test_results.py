import html
import io
import json
import random
import re
import shutil
import zipfile
from uuid import uuid4

import pytest

from mapfold.web import ranking, scans
from tests.web.support import act, bars_in, look, rows_in, submit, text_of

AWKWARD = """
    columns = ["name", "n"]
    def mapper(line):
        yield line.replace("|", "\\n"), len(line)
    def reducer(name, lengths):
        yield name, sum(lengths)
"""


@pytest.mark.parametrize(
    ("format", "compress"),
    [("text", "gz"), ("csv", ""), ("csv", "zst"), ("jsonl", ""), ("parquet", "")],
)
def test_every_output_format(client, write, format, compress):
    properties = f"mapfold.output.format={format}\n" + (compress and f"mapfold.compress={compress}")
    write("in.txt", 'a,"b"\nc|d\n')
    run = submit(
        client, job=write("job.py", AWKWARD), inputs="in.txt", output="out", properties=properties
    )
    assert run.state == "succeeded", run.error
    head, broken = ["name", "n"], '"c\\nd"' if format == "text" else "c\nd"
    assert rows_in(look(client, "jobs/1/result")) == [head, ['a,"b"', "5"], [broken, "3"]]
    assert bars_in(look(client, "results/chart", path="out"))[0] == ('a,"b"', "5")


DAILY = """
    from datetime import date
    columns = {"city": str, "day": date, "amount": "decimal(12,2)"}
    def mapper(line):
        city, day, amount = line.split(";")
        yield (city, date.fromisoformat(day)), __import__("decimal").Decimal(amount)
"""


@pytest.mark.parametrize(
    ("output", "options", "download"),
    [
        *((name, {}, name) for name in ("r.csv", "r.tsv", "r.txt", "r.jsonl", "r.csv.gz")),
        *((name, {}, name) for name in ("r.parquet", "r.xlsx")),
        ("r.txt", {"output.format": "csv"}, "r.txt"),
        ("r.csv/", {}, "r.csv.tsv"),
        ("r", {"partition.by": "day"}, "r.zip"),
        ("r", {"partition.by": "day,city", "output.format": "parquet"}, "r.zip"),
    ],
)
def test_one_file_and_partitions(client, write, output, options, download):
    write("in", "a/b, c;2024-01-30;1.25\nbad\nYork;2024-01-31;12345.75\n")
    values = {f"mapfold.{name}": value for name, value in (options | {"skip.bad": "1"}).items()}
    run = submit(client, job=write("job.py", DAILY), inputs="in", output=output, values=values)
    assert run.state == "succeeded", run.error
    page = look(client, "jobs/1/result")
    rows = [["a/b, c", "2024-01-30", "1.25"], ["York", "2024-01-31", "12345.75"]]
    assert rows_in(page) == [["city", "day", "amount"], *rows]
    assert rows_in(look(client, "jobs/1/result", text="01-31"))[1:] == rows[1:]
    best = bars_in(look(client, "results/chart", path=output))[0]
    assert best == ("York · 2024-01-31", "12,345.75")
    skipped = html.unescape(re.search(r'href="([^"]*)">See which', page)[1])
    assert "not enough values" in look(client, skipped)
    headers = client.get("results/download", params={"path": output}).headers
    assert headers["Content-Disposition"].endswith(f"''{download}")
    assert f'name="output" value="{output}"' in look(client, "submit", again=1)


def test_files_that_are_not_what_their_names_say(client, write):
    for name in ("a.xlsx", "a.parquet", "a.jsonl"):
        page = look(client, "files", path=write(name, "just words"))
        assert "cannot be shown as a table" in page and "just words" in page
    for name in ("empty.csv", "empty.tsv"):
        assert "It is empty" in look(client, "files", path=write(name, ""))


def test_a_mongodb_dump_is_a_table(client, write):
    from bson import encode

    write("a.bson", encode({"name": "a", "n": 1}))
    assert rows_in(look(client, "files", path="a.bson")) == [["name", "n"], ["a", "1"]]


def test_csv_as_people_save_it(client, write):
    write("a.csv", "\ufeffSales\r\n\r\nshop;n\r\nHull;3\r\nYork;4\r\n")
    rows = rows_in(look(client, "results", path="a.csv"))
    assert rows == [["shop", "n"], ["Hull", "3"], ["York", "4"]]
    write("b.csv", "1,2\n3,4\n")
    assert ["3", "4"] in rows_in(look(client, "results", path="b.csv"))
    write("out/part-r-00000.csv", "")
    write("out/part-r-00001.csv", "key\na|b\n")
    assert rows_in(look(client, "results", path="out")) == [["key"], ["a|b"]]
    assert "bad row" in client.get("results", params={"path": write("b.jsonl", "{\n")}).text


def test_pages_run_across_parts(client, write):
    rows = [[f"k{n}", str(n)] for n in range(250)]
    for number, part in enumerate([rows[:30], [], rows[30:220], rows[220:]]):
        write(f"out/part-r-{number:05d}", "".join(f"{key}\t{n}\n" for key, n in part))
    write("out/_SUCCESS", "")
    pages = [look(client, "results", path="out", page=page) for page in (1, 2, 3)]
    assert [row for page in pages for row in rows_in(page)[1:]] == rows
    assert ['rel="next" href' in page for page in pages] == [True, True, False]
    archive = zipfile.ZipFile(io.BytesIO(client.get("results/download?path=out").content))
    assert archive.read("part-r-00003").startswith(b"k220\t220\n")


def test_a_chart_reads_on_and_says_when_it_is_partial(client, write, monkeypatch):
    monkeypatch.setattr(scans, "_SLICE_SECONDS", 0.001)
    chance = random.Random(2)
    pairs = [(f"k{n}", chance.randrange(-999, 20_000)) for n in range(60_000)]
    write("out/part-r-00000", "".join(f"{key}\t{n}\n" for key, n in pairs))
    piece = look(client, "results/chart", path="out")
    assert "rows only" in piece
    while more := re.search(r'data-more data-load="(.*?)"', piece):
        piece = look(client, html.unescape(more[1]))
    best = sorted(pairs, key=lambda pair: -pair[1])[: ranking.BARS]
    assert bars_in(piece) == [(key, f"{n:,}") for key, n in best]
    assert "rows only" not in piece


def test_charts_of_odd_values(client, write):
    big = 2**70
    write("a.tsv", f"a\t{big}\nb\t{big + 1}\nc\tnan\nd\tinf\ne\t-2.5\nf\nword\tnone\n")
    expected = [("b", f"{big + 1:,}"), ("a", f"{big:,}"), ("e", "-2.5")]
    assert bars_in(look(client, "results/chart", path="a.tsv")) == expected
    write("b.tsv", "x\t1\t9\ny\t2\t8\n")
    assert bars_in(look(client, "results/chart", path="b.tsv", column=2))[0] == ("y", "2")
    assert "no numbers" in look(client, "results/chart", path=write("c.tsv", "1\ta\n"))
    assert "no numbers" in look(client, "results/chart", path=write("d.tsv", ""))


def test_a_run_never_shows_another_runs_output(client, write):
    form = {"job": "votes", "inputs": write("in.txt", "a\n"), "output": "out"}
    submit(client, **form)
    submit(
        client, **form | act(client, "submit", status=409, **form).json()["answers"]["Replace it"]
    )
    assert "now holds that of votes #2" in text_of(look(client, "jobs/1/result"))
    assert "data-piece" not in look(client, "jobs/1")
    shutil.rmtree("out")
    assert "moved or deleted" in look(client, "jobs/2/result")


@pytest.mark.mongodb
def test_a_collection(connect, write, mongodb, request):
    from pymongo import MongoClient

    server, name = MongoClient(mongodb.url), f"console_{uuid4().hex}"
    request.addfinalizer(server.close)
    request.addfinalizer(lambda: server.drop_database(name))
    root = f"{mongodb.url}/{name}"
    client = connect(root)
    inputs = write("in.txt", "b\na\nb\n")
    assert submit(client, job="votes", inputs=inputs, output=f"{root}.v.1").state == "succeeded"
    assert rows_in(look(client, "jobs/1/result")) == [["_id", "value"], ["a", "1"], ["b", "2"]]
    assert bars_in(look(client, "results/chart", path=f"{root}.v.1")) == [("b", "2"), ("a", "1")]
    lines = look(client, "results/download", path=f"{root}.v.1").splitlines()
    assert list(map(json.loads, lines)) == [{"_id": "a", "value": 1}, {"_id": "b", "value": 2}]
    assert "v.1</a>" in look(client, "files", path=root)
    act(client, "files/delete", f"{root}.v.1", 400)
    assert client.get("results", params={"path": f"{root}.absent"}).status_code == 404
    assert client.get("results", params={"path": f"{root}2.v.1"}).status_code == 403


@pytest.mark.mongodb
def test_a_databases_password_is_used_and_never_shown(connect, write, mongodb, tmp_path_factory):
    from pymongo import MongoClient

    with mongodb.private(tmp_path_factory.mktemp("mongod"), "--auth") as url:
        with MongoClient(url) as server:
            server.admin.command("createUser", "me", pwd="hunter2", roles=["root"])
        client = connect(url.replace("//", "//me:hunter2@") + "/db?authSource=admin")
        run = submit(client, job="votes", inputs=write("in.txt", "a\n"), output=f"{url}/db.out")
        assert run.state == "succeeded", run.error
        assert rows_in(look(client, "jobs/1/result"))[1:] == [["a", "1"]]
        for page in ("jobs", "jobs/1", "jobs/1/result", "submit?again=1", f"files?path={url}/db"):
            assert "hunter2" not in look(client, page)
