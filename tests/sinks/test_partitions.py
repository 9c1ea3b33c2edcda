"""Hive's partitions, written and read back."""

import os
import resource
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import mapfold
from mapfold import JobError, UsageError
from mapfold.sinks import partitions

ROWS = mapfold.Job(lambda row: [(None, row)])
AWKWARD = ["../../up", "/", ".", "..", "a=b", "50%", "%2F", "é 😀", "a\nb\0", "NULL", "x._COPYING_"]
AWKWARD += ["__HIVE_DEFAULT_PARTITION__", "007", "a,b", 'a"b', "*"]


def lay_out(rows, by="k", format="parquet", output="out", **options):
    return ROWS.run(records=rows, output=output, partition_by=by, output_format=format, **options)


def read(*inputs, **options):
    return sorted((row for _, row in ROWS.run(*inputs, **options)), key=lambda row: int(row["n"]))


def files(folder="out"):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )


def test_the_layout_is_hives():
    rows = [
        {"day": date(2024, 1, 2), "n": n, "at": at} for n, at in enumerate(["a/b", None, "", "a/b"])
    ]
    result = lay_out(rows, "day,at", "csv")
    assert files() == [
        "_SUCCESS",
        "day=2024-01-02/at=__HIVE_DEFAULT_PARTITION__/part-m-00000.csv",
        "day=2024-01-02/at=a%2Fb/part-m-00000.csv",
    ]
    assert Path("out", files()[2]).read_text() == "n\n0\n3\n"
    assert result.counters["Empty partition values written as null"] == 1


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_any_text_comes_back_and_stays_in_the_folder(format):
    rows = [{"n": str(n), "m": "x", "k": text} for n, text in enumerate(AWKWARD)]
    lay_out(rows, format=format, output="a/b/out", compress="gz")
    assert all(name.startswith("a/b/out/") and name.count("/") <= 4 for name in files("."))
    assert read("a/b/out", format=format) == rows
    assert read("a/b/out", format=format, compile_above=0) == rows


@pytest.mark.parametrize(
    "values",
    [[1, -2], ["1", "2"], [True, False], [0.5, 2.0], [Decimal("1.50")], [datetime(2024, 1, 2, 3)]],
)
def test_parquet_gives_back_the_type_that_was_written(values):
    rows = [{"n": n, "k": value} for n, value in enumerate([*values, None])]
    lay_out(rows)
    assert repr(read("out")) == repr(rows)


def test_a_column_has_one_type_in_all_inputs(write):
    names = [write(f"in/a={n}/b={b}/x.json", f'{{"n": {n}}}') for n, b in enumerate(["10", "007"])]
    expected = [{"n": 0, "a": 0, "b": "10"}, {"n": 1, "a": 1, "b": "007"}]
    assert read("in", format="json") == read(names, format="jsonl") == expected


def test_bson_and_a_field_of_the_files_own(write):
    import bson

    write("in/k=1/n=9/x.bson", bson.encode({"n": 2}))
    assert read("in") == [{"n": 2, "k": 1}]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("csv", "nn,mm\n1,a\n2,b"),
        ("csv", "nn;mm\r\n1;a\r\n2;b\r\n"),
        ("csv", 'nn,mm\n1,"a,""b"\n"2",b\n'),
        ("csv", 'nn,mm\n1,"a\nb"\n2,b\n'),
        ("csv", "nn,mm\n1,a\n\n,\n2,b\n"),
        ("csv", "nn,mm\n1,a\nnn,mm\n2,b\n"),
        ("csv", "nn,mm,,\n1,a,,\n2,b\n"),
        ("jsonl", '{"nn": 1}\n{"nn": 2, "x": {}}'),
        ("jsonl", '{"nn": 1}\r\n\r\n {"nn": 2}\r\n'),
    ],
)
@pytest.mark.parametrize("compile", [True, False])
def test_a_folder_changes_nothing_else_about_a_file(write, format, text, compile):
    job = mapfold.Job(lambda row: [(row["k"], int(row["nn"]))], format=format)
    result = job.run(write("in/k=v/x", text), compile=compile, compile_above=0)
    assert list(result) == [("v", 1), ("v", 2)]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_mapper_of_partition_columns_compiles(format):
    lay_out([{"n": n, "m": "x", "k": "ab"[n % 2]} for n in range(3000)], format=format)
    job = mapfold.Job(lambda row: [(row["k"], 1)], lambda k, ns: [(k, sum(ns))], format=format)
    result = job.run("out", compile_above=0, workers=1)
    assert (dict(result), result.tiers) == ({"a": 1500, "b": 1500}, {0: "compiled"})


def test_many_partitions_need_few_open_files(cli, write):
    job = write("job.py", "def mapper(line): yield None, {'k': int(line) % 500, 'n': int(line)}")
    write("in", "".join(f"{n}\n" for n in range(5000)))
    cli(
        *("run", job, "in", "-o", "out", "--partition-by", "k", "--memory", "1M"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert len(files()) == 501
    assert Path("out/k=7/part-m-00000").read_text().split() == list(map(str, range(7, 5000, 500)))


def test_overwriting_replaces_only_job_output(write):
    lay_out([{"k": 1, "n": 1}])
    lay_out([{"k": 2, "n": 2}], overwrite=True)
    assert files() == ["_SUCCESS", "k=2/part-m-00000.parquet"]
    write("out/k=2/notes.txt", "mine")
    with pytest.raises(UsageError, match="holds k=2/notes"):
        lay_out([{"k": 3, "n": 3}], overwrite=True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"kk": 1, "n": 1}], "k is not one of the output's columns: kk, n"),
        ([{"k": 1, "n": 1}, {"n": 2}], "k is not one of the output's columns: n"),
        ([{"k": 1}], "names every column"),
        ([{"k": "é" * 200, "n": 1}], "too long for a folder's name"),
        ([{"k": [1], "n": 1}], "cannot name a folder"),
        ([{"k": n, "n": 1} for n in range(4)], "over 3 folders"),
    ],
)
def test_refusals(monkeypatch, rows, message):
    monkeypatch.setattr(partitions, "MAX_PARTITIONS", 3)
    with pytest.raises(JobError, match=message):
        lay_out(rows)
    assert os.listdir() == []


def test_options_are_checked_before_any_work():
    with pytest.raises(UsageError, match="-o"):
        ROWS.run(records=[], partition_by="k")
    with pytest.raises(UsageError, match="Did you mean"):
        mapfold.Job(lambda row: [], columns=["day", "n"]).run(
            records=[], output="o", partition_by="dya"
        )
