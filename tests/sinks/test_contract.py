"""What holds for every sink: it shows the committed pieces, whole or not at all."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import pickle
import random
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from mapfold.model.columns import parse_columns
from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.sinks import compression
from mapfold.sinks.registry import choose_encoder, open_sink
from tests.sources.test_compression import zstd

COLUMNS = ["word", "n"]
PAIRS = [(f"wörd {n:05}", n) for n in range(5000)]
DECOMPRESS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xz": lzma.decompress}
DECOMPRESS[".zst"] = zstd.decompress


def from_text(data):
    return [(word, int(n)) for word, n in (line.split("\t") for line in data.decode().splitlines())]


def from_dicts(rows):
    return [(row["word"], int(row["n"])) for row in rows]


READERS = {
    "text": from_text,
    "csv": lambda data: from_dicts(csv.DictReader(io.StringIO(data.decode()))),
    "jsonl": lambda data: from_dicts(map(json.loads, data.splitlines())),
    "parquet": lambda data: from_dicts(pq.read_table(io.BytesIO(data)).to_pylist()),
}


class Folder:
    def __init__(self, format, compress, location="outputs/out"):
        self.location = location
        self.settings = Settings(output_format=format, compress=compress)

    def files(self):
        return {path.name: path.read_bytes() for path in sorted(Path(self.location).glob("*"))}

    def stored(self):
        return self.files() or None

    def pairs(self):
        files = self.files()
        assert files.pop("_SUCCESS") == b""
        read = READERS[self.settings.output_format]
        plain = [DECOMPRESS.get(Path(name).suffix, bytes)(data) for name, data in files.items()]
        return [pair for data in plain for pair in read(data)]

    def leftovers(self):
        return set(os.listdir("outputs")) - {"out"}


class Collection:
    settings = Settings()

    def __init__(self, database):
        self.database = database
        self.location = database.url("out")

    def stored(self):
        return self.pairs() if "out" in self.database.list_collection_names() else None

    def pairs(self):
        return [(document["_id"], document["n"]) for document in self.database.out.find()]

    def leftovers(self):
        return set(self.database.list_collection_names()) - {"out"}


@pytest.fixture(
    params=[
        *READERS,
        *["text gz", "text bz2", "csv xz", "jsonl zst", "parquet zst"],
        pytest.param("mongodb", marks=pytest.mark.mongodb),
    ]
)
def output(request, monkeypatch):
    monkeypatch.setattr(compression, "_MEMBER_SIZE", 20_000)
    if request.param == "mongodb":
        return Collection(request.getfixturevalue("database"))
    format, _, compress = request.param.partition(" ")
    return Folder(format, compress or None)


@pytest.fixture
def begin(output):
    sinks = []

    def begin(overwrite=False):
        settings = output.settings._replace(overwrite=overwrite)
        encoder = choose_encoder(settings, parse_columns(COLUMNS))
        sinks.append(open_sink(output.location, encoder, parse_columns(COLUMNS), settings, "."))
        return sinks[-1], pickle.loads(pickle.dumps(sinks[-1].begin([])))

    yield begin
    for sink in sinks:
        sink.close()


def piece(target, *batches):
    writer = target.open()
    for pairs in filter(None, batches):
        writer.write([key for key, _ in pairs], [value for _, value in pairs])
    return pickle.loads(pickle.dumps(writer.close()))


def save(begin, pairs, overwrite=False):
    sink, target = begin(overwrite)
    sink.commit({"part-r-00000": [piece(target, pairs)]}, [])
    sink.close()


def test_only_committed_pieces_appear_and_only_at_the_commit(output, begin):
    sink, target = begin()
    piece(target, PAIRS[:9])  # An attempt whose result was lost.
    parts = {
        "part-r-00000": [piece(target, PAIRS[:3]), piece(target), piece(target, PAIRS[3:5])],
        "part-r-00001": [],
        "part-r-00002": [piece(target, PAIRS[5:7], PAIRS[7:9])],
    }
    assert output.stored() is None
    sink.commit(parts, [])
    sink.close()
    assert (output.pairs(), output.leftovers()) == (PAIRS[:9], set())


def test_how_a_part_was_cut_does_not_show(output, begin):
    save(begin, PAIRS)
    whole, rng = output.stored(), random.Random(0)
    assert output.pairs() == PAIRS
    for count in (2, 7):
        sink, target = begin(overwrite=True)
        cuts = [0, *sorted(rng.sample(range(len(PAIRS)), 2 * count - 1)), len(PAIRS)]
        batches = iter([PAIRS[start:end] for start, end in pairwise(cuts)])
        sink.commit({"part-r-00000": [piece(target, *two) for two in zip(batches, batches)]}, [])
        sink.close()
        assert output.stored() == whole


def test_no_pairs_make_an_empty_output_that_can_be_read(output, begin):
    save(begin, [])
    assert output.stored() is not None
    assert output.pairs() == []


def test_an_existing_output_is_replaced_only_when_asked_and_only_by_a_commit(output, begin):
    save(begin, PAIRS[:2])
    with pytest.raises(UsageError, match=r"already exists.*--overwrite"):
        begin()
    sink, target = begin(overwrite=True)
    piece(target, PAIRS[2:4])
    sink.close()
    assert (output.pairs(), output.leftovers()) == (PAIRS[:2], set())
    save(begin, PAIRS[4:5], overwrite=True)
    assert (output.pairs(), output.leftovers()) == (PAIRS[4:5], set())
