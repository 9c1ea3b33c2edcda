"""What holds for every source: splits of any size give the records of one unsplit read."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import threading
import zipfile
from contextlib import chdir

import bson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold.sources.base import Consumed
from tests.sources.reading import UNSPLIT, numbered, records, splits
from tests.storage.conftest import folder  # noqa: F401


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows).encode()


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["_id", "text"])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_parquet(rows):
    stored = io.BytesIO()
    schema = pa.schema([("_id", pa.string()), ("text", pa.string())])
    pq.write_table(pa.Table.from_pylist(rows, schema), stored, row_group_size=7)
    return stored.getvalue()


def as_bson(rows):
    return b"".join(map(bson.encode, rows))


def zipped(name, data):
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return stored.getvalue()


#: name: (format, how it is stored, whether it can be divided)
FILES = {
    "in.txt": (None, as_lines, True),
    "in.jsonl": ("jsonl", as_lines, True),
    "in.csv": ("csv", as_csv, True),
    "in.json": ("json", lambda rows: json.dumps(rows, indent=1).encode(), False),
    "in.parquet": (None, as_parquet, True),
    "in.bson": (None, as_bson, True),
    "in.txt.bz2": (None, lambda rows: bz2.compress(as_lines(rows)), False),
    "in.jsonl.xz": ("jsonl", lambda rows: lzma.compress(as_lines(rows)), False),
    "in.csv.gz": ("csv", lambda rows: gzip.compress(as_csv(rows)), False),
    "in.json.gz": ("json", lambda rows: gzip.compress(json.dumps(rows).encode()), False),
    "in.bson.gz": (None, lambda rows: gzip.compress(as_bson(rows)), False),
    "csv.zip": ("csv", lambda rows: zipped("in.csv", as_csv(rows)), False),
    "jsonl.zip": ("jsonl", lambda rows: zipped("in.gz", gzip.compress(as_lines(rows))), False),
    "parquet.zip": (None, lambda rows: zipped("in.parquet", as_parquet(rows)), False),
    "bson.zip": (None, lambda rows: zipped("in.bson", as_bson(rows)), False),
}


def make_rows(count):
    rng = random.Random(count)
    letters = ["a", "é", "\U0001f600", " ", ",", '"', "\n", "\r\n", "\\"]
    return [
        {"_id": f"{n:05}", "text": "".join(rng.choices(letters, k=n % 23))} for n in range(count)
    ]


@pytest.fixture(params=[*FILES, pytest.param("mongodb", marks=pytest.mark.mongodb)])
def store(request, write):
    """Stores rows. Returns their location, its format, and whether it can be divided."""

    def store(rows):
        if request.param != "mongodb":
            format, encode, divisible = FILES[request.param]
            return write(request.param, encode(rows)), format, divisible
        database = request.getfixturevalue("database")
        collection = database.create_collection("in")
        if rows:
            collection.insert_many(rows[::-1])
        return database.url("in"), None, True

    return store


def as_row(record):
    return json.loads(record) if isinstance(record, str) else record


@pytest.mark.parametrize("count", [0, 1, 60])
def test_any_splits_equal_the_unsplit_read(store, count):
    location, format, _ = store(rows := make_rows(count))
    whole = numbered(location, format=format)
    assert [as_row(record) for _, record in whole] == rows
    for size in (3, 50, 700):
        assert numbered(location, size, format=format) == whole


@pytest.mark.parametrize("name", ["in.csv", "in.json.gz", "in.parquet", "in.bson", "csv.zip"])
def test_formats_are_read_from_remote_storage_too(folder, name):  # noqa: F811
    format, encode, _ = FILES[name]
    (folder / name).write(stored := encode(rows := make_rows(60)))
    assert records((folder / name).url, len(stored) // 3, format=format) == rows


def test_a_large_input_is_divided_and_read_in_batches(store):
    location, format, divisible = store(rows := make_rows(20_000))
    (whole,) = splits(location, UNSPLIT, format=format)
    assert len(splits(location, whole.size // 4, format=format)) >= (3 if divisible else 1)
    assert list(map(as_row, records(location, whole.size // 4, format=format))) == rows
    consumed = sum(batch.size for batch in whole.read() if isinstance(batch, Consumed))
    assert consumed == whole.size


def test_a_split_can_be_read_again_and_from_elsewhere(store):
    location, format, _ = store(make_rows(30))
    split = splits(location, format=format)[0]
    first = [type(batch) for batch in split.read()]
    with chdir("/"):
        assert [type(batch) for batch in split.read()] == first


def test_planning_starts_no_thread(store):
    location, format, _ = store(make_rows(30))
    before = set(threading.enumerate())
    splits(location, 100, format=format)
    assert set(threading.enumerate()) <= before


def test_a_job_sees_each_record_once_in_order(store):
    location, format, _ = store(rows := make_rows(200))

    def mapper(record):
        import json

        yield None, (json.loads(record) if isinstance(record, str) else record)["_id"]

    result = mapfold.Job(mapper, format=format).run(location, split_size=2000, workers=2)
    assert [value for _, value in result] == [row["_id"] for row in rows]
