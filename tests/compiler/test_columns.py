"""Kernels over Parquet columns."""

import datetime as dt
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from tests.reference import map_reduce


def mapper(row):
    if row["flag"] and "absent" not in row:
        yield row["city"], (row["small"], row.get("price"), row["late"], row.get("absent", 0))
    elif row["small"] % 50 == 0:
        yield row["kind"], hash(row["small"])


def every_type(row):
    numbers = row["u8"], row["u32"], row["i16"], row["i32"], row["ratio"]
    yield (row["rare"], row["wide"]), (*numbers, row["day"].isoformat(), row["moment"].isoformat())


def total(row):
    yield row["city"], 1 / (row["number"] - 15_000)


@pytest.fixture
def table():
    chance, rows = random.Random(0), range(20_000)
    columns = {
        "number": pa.array(rows),
        "city": pa.array([chance.choice(["Lyon", "", "Zürich", "x" * 40, None]) for _ in rows]),
        "kind": pa.array([chance.choice("ab") for _ in rows]).dictionary_encode(),
        "small": pa.array([chance.randint(-99, 99) for _ in rows], pa.int8()),
        "price": pa.array([chance.choice([None, chance.random()]) for _ in rows], pa.float32()),
        "flag": pa.array([chance.choice([True, False, None]) for _ in rows]),
        "late": pa.array([None if n > 12_000 and n % 999 == 0 else n for n in rows]),
    }
    pq.write_table(pa.table(columns), "rows.parquet", row_group_size=9000)
    return pa.table(columns)


def test_equals_the_reference(table):
    result = mapfold.Job(mapper).run("rows.parquet", compile_above=0, workers=1)
    assert repr(list(result)) == repr(map_reduce(table.to_pylist(), mapper))


def test_stays_in_the_kernel_and_names_the_failing_row(table):
    result = mapfold.Job(total).run("rows.parquet", compile_above=0, skip_bad=1, workers=2)
    assert result.tiers == {0: "compiled"}
    assert [record.line for record in result.bad_records] == [15_001]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_every_type_stays_in_the_kernel(unit, use_dictionary):
    chance, rows = random.Random(1), range(9000)

    def column(low, high, kind):
        return pa.array([chance.choice([low, high, chance.randint(low, high)]) for _ in rows], kind)

    columns = {
        "u8": column(0, 255, pa.uint8()),
        "u32": column(0, 2**32 - 1, pa.uint32()),
        "i16": column(-(2**15), 2**15 - 1, pa.int16()),
        "i32": column(-(2**31), 2**31 - 1, pa.int32()),
        "ratio": pa.array([chance.random() for _ in rows], pa.float32()),
        "day": column(-719_162, 2_932_896, pa.date32()),
        "moment": column(-(10**13), 10**14, pa.timestamp(unit)),
        # Few values in the first row group, and many in the next.
        "rare": pa.array([f"é{n % 3 if n < 5000 else n}" for n in rows]),
        "wide": pa.array([chance.choice(["", "a", None]) for _ in rows], pa.large_string()),
    }
    table = pa.table(columns)
    pq.write_table(table, "rows.parquet", row_group_size=5000, use_dictionary=use_dictionary)
    table = table.set_column(6, "moment", table["moment"].cast(pa.timestamp("us"), safe=False))
    result = mapfold.Job(every_type).run("rows.parquet", compile_above=0, workers=2)
    assert result.tiers == {0: "compiled"}
    assert repr(list(result)) == repr(map_reduce(table.to_pylist(), every_type))


def test_a_date_that_python_lacks_fails_in_both_tiers():
    days = pa.array([0, 2_932_897], pa.date32())
    pq.write_table(pa.table({"day": days}), "rows.parquet")
    job = mapfold.Job(lambda row: [(row["day"] > dt.date.min, 1)])
    for compile in (True, False):
        with pytest.raises(mapfold.JobError, match="Python cannot hold"):
            job.run("rows.parquet", compile_above=0, compile=compile)
