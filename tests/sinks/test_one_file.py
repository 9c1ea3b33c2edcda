import gzip
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold import JobError, UsageError
from mapfold.sinks import xlsx

COUNT = mapfold.Job(lambda w: [(w, 1)], lambda w, ns: [(w, sum(ns))], columns=["word", "n"])
ROWS = mapfold.Job(lambda row: [(None, row)])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.csv", "word,n\nb,1\na,2\n"),
        ("OUT.CSV.GZ", "word,n\nb,1\na,2\n"),
        ("out.tsv", "word\tn\nb\t1\na\t2\n"),
        ("out.txt", "b\t1\na\t2\n"),
        ("out.jsonl", '{"word": "b", "n": 1}\n{"word": "a", "n": 2}\n'),
    ],
)
def test_the_extension_gives_the_format(name, text):
    job = mapfold.Job(
        *COUNT.steps[0][:2], columns=["word", "n"], partitioner=lambda w, n: int(w == "a")
    )
    job.run(records=["a", "b", "a"], output=f"new/{name}", reducers=3)
    data = Path("new", name).read_bytes()
    assert (gzip.decompress(data) if name.endswith("GZ") else data).decode() == text
    assert os.listdir("new") == [name]


@pytest.mark.parametrize("name", ["out.csv/", "out.json", "out.gz", "csv"])
def test_any_other_name_is_a_folder(name):
    COUNT.run(records=["a"], output=name)
    assert Path(name, "part-r-00000").read_text() == "a\t1\n"


def test_no_rows_still_have_a_header(write):
    COUNT.run(records=[], output="out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"word": [], "n": []}
    job = mapfold.Job(lambda row: [(None, row)] if row["a"] == "x" else [], format="csv")
    job.run(write("in.csv", "a,b\n1,2\n"), output="out.csv")
    assert Path("out.csv").read_text() == "a,b\n"


def test_a_file_is_replaced_only_when_asked_and_only_whole(write):
    os.chmod(write("out.csv", "old"), 0o600)
    with pytest.raises(UsageError, match="already exists"):
        COUNT.run(records=["a"], output="out.csv")
    with pytest.raises(JobError):
        ROWS.run(records=[{"a": 1}, 2], output="out.csv", overwrite=True)
    os.symlink("out.csv", "link")
    with pytest.raises(UsageError, match="is this job's input"):
        COUNT.run("link", output="out.csv", overwrite=True)
    assert Path("out.csv").read_text() == "old"
    COUNT.run(records=["a"], output="out.csv", overwrite=True)
    assert Path("out.csv").read_text() == "word,n\na,1\n"
    assert os.stat("out.csv").st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["link", "out.csv"]


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("old.csv", {"overwrite": True}, "is not a file"),
        ("in/out.csv", {}, "the next run would read"),
        ("out.csv", {"output_format": "parquet"}, "would be csv, not parquet"),
        ("out.csv", {"compress": "gz"}, "name it out.csv.gz"),
        ("out.xlsx", {"compress": "gz"}, "already compressed"),
        ("out.parquet", {"partition_by": "word"}, "-o out.parquet/ --output-format parquet"),
    ],
)
def test_refusals(write, output, options, message):
    write("in/words", "a\n")
    write("old.csv/_SUCCESS", "")
    with pytest.raises(UsageError, match=message):
        COUNT.run("in", output=output, **options)


def test_skipped_records_are_shown_since_a_file_cannot_keep_them(cli, write):
    job = write("job.py", "def mapper(line): yield 'n', int(line)")
    done = cli("run", job, write("in", "1\nx\n"), "-o", "out.csv", "--skip-bad", "1")
    assert "skipped in, line 2: 'x'" in done.stderr
    assert Path("out.csv").read_text() == "key,value\nn,1\n"


def test_a_workbook_keeps_text_as_text():
    texts = ["=1+1", "007", "{=A1}", "https://example.com", "<r><t>a</t></r>", " é\n😀"]
    same = [*texts, 1, 2.5, True, None, datetime(2024, 1, 2, 3, 4)]
    as_text = [10**15 + 1, float("inf"), date(1850, 1, 2), datetime(2024, 1, 2, tzinfo=UTC)]
    as_text += [Decimal("0.1234567890123456789"), [1, 2]]
    values = [*same, *as_text, Decimal("1.25")]
    ROWS.run(records=[{"=x": value, "n": 1} for value in values], output="out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active]
    assert [cell.value for cell in cells] == ["=x", *same, *map(str, as_text), 1.25]
    assert {cell.data_type for cell in cells[: len(texts) + 1]} == {"s"}


def test_a_workbook_refuses_what_it_cannot_hold(monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 2)
    with pytest.raises(JobError, match="has 3 rows, and an Excel sheet holds 2"):
        COUNT.run(records=["a", "b", "c"], output="out.xlsx")
    with pytest.raises(JobError, match="a cell holds 32,767 characters"):
        COUNT.run(records=["a" * 40_000], output="out.xlsx")
    assert os.listdir() == []
