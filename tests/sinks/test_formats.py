import csv
import gzip
import io
import json
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from bson import ObjectId

import mapfold
from mapfold.api.conflicts import check_options
from mapfold.model.columns import parse_columns
from mapfold.model.errors import JobError, UsageError
from mapfold.model.settings import Settings
from mapfold.sinks.registry import choose_encoder

DATABASE = "mongodb://host/a.b"


def written(format, pairs, columns=None):
    """The part, which must be the same from one batch as from a piece for each pair."""
    encoder, parts = choose_encoder(Settings(output_format=format), parse_columns(columns)), []
    for batches in ([pairs], [[pair] for pair in pairs]):
        for number, batch in enumerate(batches):
            Path(str(number)).write_bytes(encoder.encode(*map(list, zip(*batch))))
        encoder.join([str(number) for number in range(len(batches))], part := io.BytesIO())
        parts.append(part.getvalue())
    assert parts[0] == parts[1]
    return parts[0]


def from_parquet(pairs, columns=None):
    return pq.read_table(io.BytesIO(written("parquet", pairs, columns)))


@pytest.mark.parametrize(
    ("pairs", "columns", "text"),
    [
        ([("a", 1), (None, None)], None, "key,value\na,1\n,\n"),
        ([(("a", 2), (0.5, True))], None, "key_1,key_2,value_1,value_2\na,2,0.5,True\n"),
        (
            [("a", (1, None)), (None, (2, 3)), ("c", None)],
            ["k", "x", "y"],
            "k,x,y\na,1,\n,2,3\nc,,\n",
        ),
        ([(None, {"y": 2, "x": 1})], ["x", "y"], "x,y\n1,2\n"),
        ([("a", {"y": [1]})], ["k", "x"], 'k,x\na,"{""y"": [1]}"\n'),
        ([("", None), ("a", None)], ["k"], 'k\n""\na\n'),
    ],
)
def test_csv_columns(pairs, columns, text):
    assert written("csv", pairs, columns).decode() == text


def test_any_text_survives_csv():
    rng = random.Random(0)
    cells = ["x" + "".join(rng.choices('a,;"\r\n\t é', k=n % 5)) for n in range(200)]
    pairs = list(zip(cells[::2], cells[1::2]))
    rows = csv.reader(io.StringIO(written("csv", pairs).decode(), newline=""))
    assert list(map(tuple, rows))[1:] == pairs


def test_formulas_stay_text_and_numbers_stay_numbers():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", b"=1"]
    numbers = [-1, -1e-9, float("-inf"), Decimal("-1.5"), "-5", "+1.5e3", "a=1"]
    text = written("csv", [(cell, None) for cell in formulas + numbers], ["=head"]).decode()
    cells = [cell for (cell,) in csv.reader(io.StringIO(text, newline=""))]
    assert cells[:10] == ["'=head", *(f"'{cell}" for cell in formulas[:-1]), "'=1"]
    assert cells[10:] == list(map(str, numbers))


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_pair_that_does_not_fit_is_named(format):
    with pytest.raises(JobError, match=r"\('b', \(1, 2\)\) fills 3 column.*names 2: k, v"):
        written(format, [("a", 1), ("b", (1, 2))], ["k", "v"])
    with pytest.raises(JobError, match="key 'b' cannot be written as"):
        written(format, [("a", "x"), ("b", object())])


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_tuples_of_different_lengths(format):
    with pytest.raises(JobError, match="some pairs fill the columns key, value and others"):
        written(format, [("a", 1), ("b", (1, 2))])


def test_json_lines():
    pairs = [("é\n\ud800", 2**70), ((1, None), {"a": {3, 2}}), (date(2020, 1, 2), 0.1)]
    assert list(map(json.loads, written("jsonl", pairs).splitlines())) == [
        {"key": "é\n\ud800", "value": 2**70},
        {"key": [1, None], "value": {"a": [2, 3]}},
        {"key": "2020-01-02", "value": 0.1},
    ]
    assert written("jsonl", [("a", (1, True))], ['"', "%s", "é"]).decode() == (
        '{"\\"": "a", "%s": 1, "é": true}\n'
    )


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([None, 1, 2], "int64"),
        ([1, 2.5, None], "double"),
        ([Decimal("100"), Decimal("0.25")], "decimal128(38, 18)"),
        ([[], [1], [None, 2.5]], "list<element: double>"),
        ([{"a": 1, "b": None}, {"a": None, "b": "x"}], "struct<a: int64, b: string>"),
        ([datetime(2020, 1, 2, 3, tzinfo=UTC)], "timestamp[us, tz=UTC]"),
    ],
)
def test_a_parquet_column_has_one_type(values, kind):
    column = from_parquet(list(enumerate(values)))["value"]
    assert (str(column.type), column.to_pylist()) == (kind, values)


@pytest.mark.parametrize(
    "values",
    [
        [1, "a"],
        [2**64],
        [2**60 + 1, 0.5],
        [True, 1.5],
        ["a", b"a"],
        [Decimal("0.1"), 0.1],
        [[date(2020, 1, 2)], [datetime(2020, 1, 2, 3)]],
        [datetime(2020, 1, 2), datetime(2020, 1, 2, tzinfo=UTC)],
    ],
)
def test_parquet_changes_no_value_to_make_it_fit(values):
    with pytest.raises(JobError, match="the column value cannot be written as Parquet"):
        from_parquet(list(enumerate(values)))


def test_other_objects_are_text_in_parquet():
    assert from_parquet([(ObjectId("a" * 24), {2, 1})], ["id", "set"]).to_pylist() == [
        {"id": "a" * 24, "set": [1, 2]}
    ]


def test_all_parts_have_one_parquet_schema():
    job = mapfold.Job(lambda n: [(n, n)], lambda key, ns: [(key, max(ns))])
    job.run(records=[1, 2.5], output="out", reducers=5, output_format="parquet", compress="gz")
    assert sorted(pq.read_table("out")["value"].to_pylist()) == [1, 2.5]
    assert len({pq.read_schema(path) for path in Path("out").glob("part-r-*.parquet")}) == 1


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_one_job_reads_what_another_wrote(cli, write, format):
    write("in.txt", "a b a\n")
    cli("run", "wordcount", "in.txt", "-o", "out", "--output-format", format, "--compress", "zst")
    job = write("job.py", "def mapper(row): yield row['key'], int(row['value'])")
    assert cli("run", job, "out", "--format", format).stdout == "a\t2\nb\t1\n"


def test_compressed_text(cli, write):
    cli("run", "wordcount", write("in.txt", "a\n"), "-o", "out", "--compress", "gz")
    assert sorted(os.listdir("out")) == ["_SUCCESS", "part-r-00000.gz"]
    assert gzip.decompress(Path("out/part-r-00000.gz").read_bytes()) == b"a\t1\n"


@pytest.mark.parametrize(
    ("options", "source", "output"),
    [
        ({"query": "{}"}, "in.txt", None),
        ({"format": "csv"}, DATABASE, None),
        ({"encoding": "utf-8"}, DATABASE, None),
        ({"encoding": "utf-8", "format": "bson"}, "in", None),
        ({"merge": True}, DATABASE, "out"),
        ({"merge": True, "overwrite": True}, "in.txt", DATABASE),
        ({"compress": "gz"}, "in.txt", DATABASE),
        ({"output_format": "csv"}, "in.txt", DATABASE),
    ],
)
def test_options_that_cannot_apply_are_refused(options, source, output):
    with pytest.raises(UsageError, match="--" + next(iter(options)).replace("_", "-")):
        check_options(Settings(**options), [source], output)


def test_parquet_refuses_a_codec_that_it_lacks():
    with pytest.raises(UsageError, match="use gz or zst"):
        choose_encoder(Settings(output_format="parquet", compress="xz"), None)
