"""Parts that tasks write apart are those that the driver would have joined."""

import pickle
from datetime import date
from decimal import Decimal

import pytest

from mapfold.model.errors import JobError
from mapfold.model.settings import Settings
from mapfold.sinks.registry import choose_encoder
from mapfold.sinks.remote import RemoteSink
from mapfold.sinks.written import misfits, whole_outline, write_parts
from tests.cluster.test_parts import files_below

pytestmark = pytest.mark.parametrize("folder", ["gs"], indirect=True)

DAY = date(2024, 1, 1)
ALIKE = [[{"day": DAY, "n": 1}, {"day": None, "n": 2}], [], [{"day": DAY, "n": 3}]]
#: The rows of each task, and the formats whose tasks then disagree.
OUTPUTS = {
    "alike": (ALIKE, ()),
    "none": ([[], []], ()),
    "a later field": ([*ALIKE, [{"day": DAY, "n": 4, "note": "x"}]], ("csv", "parquet")),
    "a wider type": ([*ALIKE, [{"day": DAY, "n": Decimal("0.5")}]], ("parquet",)),
    "only nulls": ([*ALIKE, [{"day": None, "n": None}]], ("parquet",)),
}


def commit(output, settings, tasks, scratch, apart):
    """Whether any task had to run again."""

    def run(rows, known=b""):
        files = pickle.loads(pickle.dumps(target.pieces))
        writer = files.open()
        if rows:
            writer.write([None] * len(rows), rows)
        piece = writer.close()
        return write_parts(files, piece, target.stage, known) if apart else piece

    sink = RemoteSink(output.url, choose_encoder(settings, None), settings, str(scratch))
    target = sink.begin([])
    pieces = list(map(run, tasks))
    if again := apart and misfits(target.pieces, pieces):
        known = whole_outline(pieces)
        pieces = [run(tasks[n], known) if n in again else each for n, each in enumerate(pieces)]
        assert not misfits(target.pieces, pieces)
    sink.commit({f"part-m-{n:05}": [piece] for n, piece in enumerate(pieces)}, [])
    sink.close()
    return bool(again)


@pytest.mark.parametrize(("tasks", "disagreeing"), OUTPUTS.values(), ids=OUTPUTS)
@pytest.mark.parametrize("partition_by", [(), ("day",)])
@pytest.mark.parametrize(
    ("format", "compress"), [("text", None), ("jsonl", None), ("csv", "gz"), ("parquet", "zst")]
)
def test_the_bytes_are_the_same(
    folder, tmp_path, format, compress, partition_by, tasks, disagreeing
):
    settings = Settings(output_format=format, compress=compress, partition_by=partition_by)
    commit(folder / "joined", settings, tasks, tmp_path, False)
    assert commit(folder / "apart", settings, tasks, tmp_path, True) == (format in disagreeing)
    assert files_below(folder / "apart") == files_below(folder / "joined")


def test_types_that_no_schema_holds_are_refused(folder, tmp_path):
    with pytest.raises(JobError, match="mixes int64 and string"):
        commit(
            folder, Settings(output_format="parquet"), [[{"n": 1}], [{"n": "x"}]], tmp_path, True
        )
