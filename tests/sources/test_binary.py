"""Parquet and BSON files, and how a format is chosen."""

import gzip
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import bson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold.model.errors import JobError
from mapfold.model.settings import Settings
from mapfold.sources.base import Unreadable
from mapfold.sources.registry import open_source
from tests.sources.reading import UNSPLIT, each_tier, numbered, parsed, records, splits

DOCUMENTS = b"".join(bson.encode({"n": n}) for n in range(5))


def test_parquet_types():
    row = {"i": 1, "none": None, "day": date(2020, 1, 2), "sum": Decimal("1.50"), "raw": b"\xff"}
    row |= {"at": datetime(2020, 1, 2, tzinfo=UTC), "nested": {"list": [1.5, None]}, 'a"}': "é"}
    pq.write_table(pa.Table.from_pylist([row]), "in.parquet")
    assert records("in.parquet") == [row]


def test_nanoseconds_are_read_as_microseconds():
    kind, moment = pa.timestamp("ns"), datetime(1970, 1, 1, 0, 0, 0, 1)
    columns = {"at": pa.array([1999], kind), "all": pa.array([[1999]], pa.list_(kind))}
    columns["two"] = pa.array([[1999, 1999]], pa.list_(kind, 2))
    columns["map"] = pa.array([[(1999, {"at": 1999})]], pa.map_(kind, pa.struct([("at", kind)])))
    pq.write_table(pa.table(columns), "in.parquet")
    assert records("in.parquet") == [
        {"at": moment, "all": [moment], "two": [moment] * 2, "map": [(moment, {"at": moment})]}
    ]


@each_tier
def test_int96_times_of_any_year(tier):
    moments = [datetime(1, 1, 1), datetime(1600, 2, 3, 4), datetime(2020, 1, 2), datetime.max]
    table = pa.table({"at": moments, "all": [[moment] for moment in moments]})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, "in.parquet", row_group_size=1, **options)
    assert records("in.parquet") == table.to_pylist()
    job = mapfold.Job(lambda row: [(row["at"].year, 1)])
    assert [year for year, _ in job.run("in.parquet", split_size=99, **tier)] == [
        1,
        1600,
        2020,
        9999,
    ]


UNFIT = {
    "time": lambda bad: pa.array([2**63 - 1 if each else 0 for each in bad], pa.timestamp("us")),
    "zoned": lambda bad: pa.array([-(2**50) * each for each in bad], pa.timestamp("ms", "UTC")),
    "date": lambda bad: pa.array([3_000_000 * each for each in bad], pa.date32()),
    "nested": lambda bad: pa.array([[3_000_000 * each] for each in bad], pa.list_(pa.date32())),
    "text": lambda bad: pa.array([b"\xff" if each else b"a" for each in bad]).view(pa.string()),
}


@pytest.mark.parametrize("kind", UNFIT)
@pytest.mark.parametrize("size", [UNSPLIT, 300])
def test_a_value_that_python_cannot_hold_is_a_bad_record(kind, size):
    table = pa.table({"n": range(100), "v": UNFIT[kind]([n in (0, 41, 42) for n in range(100)])})
    pq.write_table(table, "in.parquet", row_group_size=30)
    found = numbered("in.parquet", size)
    assert [line for line, row in found if isinstance(row, Unreadable)] == [1, 42, 43]
    assert all(isinstance(row, Unreadable) or row["n"] == line - 1 for line, row in found)
    assert len(found) == 100
    assert "the value of 'v'" in found[0][1].cause


@each_tier
def test_a_job_names_or_skips_a_time_out_of_range(tier):
    pq.write_table(pa.table({"at": UNFIT["time"]([0, 0, 1, 0])}), "in.parquet", row_group_size=2)
    job = mapfold.Job(lambda row: [(row["at"].year, 1)])
    with pytest.raises(JobError, match=r"in\.parquet, line 3: Python cannot hold"):
        job.run("in.parquet", split_size=99, **tier)
    assert list(job.run("in.parquet", skip_bad=1, **tier)) == [(1970, 1)] * 3


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"b"}, ["b"]),
        (set(), ["a"]),
        ({"b", "typo"}, ["a", "b", "c.d"]),
        ({"c.d"}, ["c.d"]),
    ],
)
def test_only_the_columns_that_are_used_are_read(fields, read):
    pq.write_table(pa.table({"a": [1, 2], "b": [3, 4], "c.d": [5, 6]}), "in.parquet")
    (split,) = open_source("in.parquet", Settings(), ".", lambda: frozenset(fields)).splits(UNSPLIT)
    assert [list(row) for batch in parsed(split) for row in batch.records] == [read] * 2


@each_tier
@pytest.mark.parametrize("options", [{}, {"skip_bad": 9}])
def test_columns_and_partitions_in_another_letter_case(tier, options):
    def mapper(row):
        yield (row.get("Day"), row.get("city")), row["shop"]["id"]

    for day, names in enumerate([("city", "shop", "x"), ("City", "SHOP", "x")]):
        Path(f"in/day={day}").mkdir(parents=True)
        table = pa.table([["Oslo"], [{"name": "a", "id": 7}], [0]], names)
        pq.write_table(table, f"in/day={day}/a.parquet")
    pairs = list(mapfold.Job(mapper).run("in", **tier, **options))
    assert pairs == [((0, "Oslo"), 7), ((1, "Oslo"), 7)]
    with pytest.raises(JobError, match=r"day=1/a\.parquet: this file spells 'city' as 'City'"):
        mapfold.Job(lambda row: [(row.get("city"), row)]).run("in", **tier, **options)


def test_a_long_value_that_is_stored_once_makes_small_batches():
    pq.write_table(pa.table({"a": ["x" * 50_000] * 500}), "in.parquet")
    assert max(batch.span for batch in parsed(splits("in.parquet")[0])) <= 5


def test_damaged_parquet(write):
    pq.write_table(pa.table({"a": range(1000)}), "in.parquet", write_page_checksum=True)
    stored = Path("in.parquet").read_bytes()
    for damaged in (b"", b"a,b\n1,2\n", stored[:-20], stored[:500] + b"\xff" * 9 + stored[509:]):
        with pytest.raises(JobError, match=r"in\.parquet: it cannot be read as Parquet"):
            records(write("in.parquet", damaged))


def test_parquet_with_a_name_twice():
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), "in.parquet")
    with pytest.raises(JobError, match="two columns named 'a'"):
        records("in.parquet")


@pytest.mark.parametrize("size", [UNSPLIT, 10])
def test_damaged_bson(write, size):
    with pytest.raises(JobError, match="cut off in document 5"):
        records(write("in.bson", DOCUMENTS[:-1]), size)
    with pytest.raises(JobError, match="not BSON, or it is damaged at document 6"):
        records(write("in.bson", DOCUMENTS + b'{"n": 5}'), size)
    found = numbered(write("in.bson", DOCUMENTS.replace(b"\x10n\0\x02", b"\x7en\0\x02")), size)
    assert [n for n, record in found if isinstance(record, Unreadable)] == [3]
    assert len(found) == 5


def test_a_document_whose_length_spells_a_signature(write):
    document = {"text": "x" * (0x088B1F - len(bson.encode({"text": ""})))}
    assert bson.encode(document).startswith(gzip.compress(b"")[:3])
    assert records(write("in.bson", bson.encode(document) * 2), 100) == [document] * 2


def test_a_mongodump_folder(write):
    write("dump/prelude.json", "{}")
    write("dump/shop/a.bson", DOCUMENTS)
    write("dump/shop/a.metadata.json", "{}")
    write("dump/shop/b.bson.gz", gzip.compress(DOCUMENTS))
    write("dump/shop/b.metadata.json.gz", gzip.compress(b"{}"))
    for format in (None, "bson"):
        assert [record["n"] for record in records("dump", format=format)] == [*range(5)] * 2


def test_real_dumps(shared):
    for path in (shared / "data/bson").glob("*.bson"):
        assert records(path, 100) == bson.decode_all(path.read_bytes())


def test_only_binary_formats_go_by_extension(write):
    write("in/a.csv", "n\n1\n")
    pq.write_table(pa.table({"n": [2]}), "in/b.PARQUET")
    assert records("in") == ["n", "1", {"n": 2}]
    assert records("in", format="csv") == [{"n": "1"}, {"n": 2}]
    with pytest.raises(JobError, match="--format parquet"):
        records("in", format="lines")
    assert records(write("bson", "a\n")) == ["a"]


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["in.parquet"], "parquet"),
        (["in.bson"], "mongodb"),
        (["mongodb://127.0.0.1:1/a.b"], "mongodb"),
        (["in.txt", "-o", "mongodb://127.0.0.1:1/a.b"], "mongodb"),
        (["in.txt", "--output-format", "parquet"], "parquet"),
    ],
)
def test_a_missing_extra_says_what_to_install(write, arguments, extra):
    for name in ("in.parquet", "in.bson", "in.txt"):
        write(name, "")
    code = "import sys; sys.modules.update(pyarrow=None, pymongo=None, bson=None)\n"
    code += "from mapfold.cli.main import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "run", "wordcount", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, f"pip install 'mapfold[{extra}]'" in done.stderr) == (2, True)
