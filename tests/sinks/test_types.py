"""Rows, declared types, and schemas that are the same from one day to the next."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold import JobError, UsageError
from mapfold.system.arrays import as_array
from tests.sinks.test_formats import from_parquet, written


@dataclass
class Sale:
    city: str
    amount: float | None


class Visit(NamedTuple):
    city: str
    amount: int | None


def rows(*values):
    return [(None, value) for value in values]


def types(table):
    return {field.name: str(field.type) for field in table.schema}


@pytest.mark.parametrize("make", [Sale, Visit, lambda city, n: {"city": city, "amount": n}])
def test_a_row_gives_its_fields_as_columns(make):
    pairs = rows(make("Oslo", 1), make("a,b", None))
    expected = [{"city": "Oslo", "amount": 1}, {"city": "a,b", "amount": None}]
    assert written("csv", pairs) == b'city,amount\nOslo,1\n"a,b",\n'
    assert written("tsv", pairs, ["amount", "city"]) == b'amount\tcity\n1\tOslo\n\t"a,b"\n'
    assert written("csv", pairs, ["amount", "city", "x"]) == b'amount,city,x\n1,Oslo,\n,"a,b",\n'
    assert written("jsonl", pairs).startswith(b'{"city": "Oslo", "amount": 1}\n')
    assert from_parquet(pairs).to_pylist() == expected


def test_rows_may_differ_in_their_fields():
    pairs = rows({"a": ""}, {"b": 'x"\n,y', "a": 2}, Sale("Oslo", 0.5), {"a": 3, 4: 5})
    text = 'a,b,city,amount,4\n,,,,\n2,"x""\n,y",,,\n,,Oslo,0.5,\n3,,,,5\n'
    assert written("csv", pairs).decode() == text
    assert written("jsonl", [*pairs[1:], ("k", 1)]).decode().splitlines() == [
        '{"b": "x\\"\\n,y", "a": 2}',
        '{"city": "Oslo", "amount": 0.5}',
        '{"a": 3, "4": 5}',
        '{"key": "k", "value": 1}',
    ]
    assert from_parquet(pairs[1:]).to_pydict()["a"] == [2, None, 3]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_rows_that_are_not_a_table(format):
    with pytest.raises(JobError, match="some pairs fill the columns a and others key, value"):
        written(format, [(None, {"a": 1}), ("k", 1)])
    with pytest.raises(JobError, match="the field 'c', which columns does not name"):
        written(format, rows({"a": 1, "c": 2}), ["a", "b"])
    with pytest.raises(JobError, match="over 16,384 different fields"):
        written(format, rows(dict.fromkeys(range(20_000))))


@pytest.mark.parametrize(
    ("declared", "given", "value", "kind"),
    [
        (int, " 007", 7, "int64"),
        ("int16", 3.0, 3, "int16"),
        ("uint64", 2**63, 2**63, "uint64"),
        (float | None, 3, 3.0, "double"),
        (float, "", None, "double"),
        (str, 5, "5", "string"),
        (bool, "TRUE", True, "bool"),
        (bytes, "é", "é".encode(), "binary"),
        (date, "2024-01-31", date(2024, 1, 31), "date32[day]"),
        (time, "10:30", time(10, 30), "time64[us]"),
        (timedelta, None, None, "duration[us]"),
        (datetime, date(2024, 1, 2), datetime(2024, 1, 2), "timestamp[us]"),
        (
            datetime,
            "2024-01-02T01:00+01:00",
            datetime(2024, 1, 2, tzinfo=UTC),
            "timestamp[us, tz=UTC]",
        ),
        ("DECIMAL(12, 2)", 0.1, Decimal("0.10"), "decimal128(12, 2)"),
        (Decimal, 2, Decimal(2), "decimal128(38, 18)"),
        (list[float], {2, 1}, [1.0, 2.0], "list<element: double>"),
        (dict[str, int], {"a": 1}, [("a", 1)], "map<string, int64 ('x')>"),
        (Sale, Sale("a", 1), {"city": "a", "amount": 1.0}, "struct<city: string, amount: double>"),
    ],
)
def test_a_declared_type(declared, given, value, kind):
    column = from_parquet([(1, given), (2, None)], {"k": None, "x": declared})["x"]
    assert (str(column.type), column.to_pylist()) == (kind, [value, None])


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("declared", "given"),
    [
        (int, 2.5),
        (int, True),
        (int, "1,000"),
        ("int8", 128),
        (float, 2**60 + 1),
        ("decimal(4,2)", Decimal("0.125")),
        ("decimal(4,2)", Decimal("100")),
        ("decimal(4,2)", Decimal("NaN")),
        (date, datetime(2024, 1, 2, 3)),
        (date, "01/02/2024"),
        ("timestamp", datetime(2024, 1, 2, tzinfo=UTC)),
        ({"a": int}, {"a": 1, "b": 2}),
    ],
)
def test_no_value_is_changed_to_fit_its_declared_type(format, declared, given):
    with pytest.raises(JobError, match=r"the column x is declared as .*, which cannot hold"):
        written(format, [(1, given)], {"k": int, "x": declared})


@pytest.mark.parametrize(
    "declared", ["strng", "decimal(50,2)", "decimal(2,3)", complex, int | str, 5]
)
def test_what_is_not_a_type_is_refused(declared):
    with pytest.raises(UsageError, match="the column x: "):
        mapfold.Job(columns={"x": declared})


def test_undeclared_types_are_as_wide_as_is_safe():
    oslo = timezone(timedelta(hours=1))
    monday = from_parquet(rows({"a": Decimal("1.25"), "b": None, "c": datetime.now(oslo), "d": []}))
    tuesday = from_parquet(
        rows({"a": Decimal("1234.5"), "b": "x", "c": datetime.now(UTC), "d": ["x"]})
    )
    assert monday.schema == tuesday.schema
    third = Decimal(1) / 3
    assert from_parquet(rows({"a": third}, {"a": 0}))["a"].to_pylist() == [third, 0]


def price_of(text):
    return float(text) if text else None


def as_dict(row):
    total = 0
    if row["price"]:
        total += price_of(row["price"])
    day = date.fromisoformat(row["day"]) if row["day"] else None
    yield None, {**row, "price": price_of(row["price"]), "total": total, "day": day}


def as_dataclass(row):
    yield None, Sale(row["day"], 2 if row["price"] else None)


def by_day(row):
    if row["day"]:
        yield (row["day"], len(row["day"])), Decimal(row["price"]).quantize(Decimal("0.01"))


def total(key, prices):
    yield key, (sum(prices), max(prices) * 2 > 3)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([as_dict], {"day": "date32[day]", "price": "double", "n": "string", "total": "double"}),
        ([as_dataclass], {"city": "string", "amount": "double"}),
        (
            [by_day, total],
            {
                "key_1": "string",
                "key_2": "int64",
                "value_1": "decimal128(38, 2)",
                "value_2": "bool",
            },
        ),
    ],
)
def test_types_come_from_the_job(write, steps, expected):
    job = mapfold.Job(*steps, format="csv")
    for text in ("", ",,1\n", "2024-01-31,2.5,1\n"):
        result = job.run(
            write("in.csv", "day,price,n\n" + text), output="out.parquet", overwrite=True
        )
        assert types(pq.read_table("out.parquet")) == types(result.to_arrow()) == expected


def test_a_quotient_has_room_for_days_when_it_does_not_come_out_even():
    job = mapfold.Job(lambda n: [("mean", Decimal(10) / n)])
    assert job.run(records=[4]).to_arrow().schema == job.run(records=[3]).to_arrow().schema


def test_a_reducer_of_named_inputs_gives_types():
    def reducer(key, values):
        yield key, float(key) if key else None

    job = mapfold.Job({"a": lambda row: [(row["n"], 1)]}, reducer)
    assert job.run({"a": pa.table({"n": [0]})}).to_arrow()["value"].type == pa.float64()


def test_types_come_from_the_input():
    kinds = {"a": pa.decimal128(9, 3), "b": pa.int32(), "c": pa.list_(pa.date32())}
    table = pa.table({name: pa.nulls(1, kind) for name, kind in kinds.items()})
    pq.write_table(table, "in.parquet")
    job = mapfold.Job(lambda row: [(None, row)])
    for given in ("in.parquet", table):
        assert job.run(given).to_arrow().schema.types == [
            pa.decimal128(38, 3),
            pa.int64(),
            pa.list_(pa.date32()),
        ]


def test_a_variable_has_the_type_that_it_was_last_given():
    def mapper(text):
        n = float(text)
        n = round(n)
        yield "n", n

    assert mapfold.Job(mapper).run(records=["2.2"]).to_arrow()["value"].type == pa.int64()


@pytest.mark.parametrize(
    "values", [[True, False], [0, -(2**63)], [-0.5, 1e300], ["", "é😀", "a"], [date.min, date.max]]
)
def test_arrays_are_those_that_pyarrow_makes(values):
    for given in (values, [None, *values] * 7, [None]):
        made = as_array(given)
        made.validate(full=True)
        assert made == pa.array(given)


def test_the_values_of_pandas_and_numpy():
    moment = pd.Timestamp("2024-01-02 03:04")
    pairs = rows({"at": moment, "n": pd.Series([1])[0]}, {"at": pd.NaT, "n": 2})
    assert from_parquet(pairs).to_pydict() == {"at": [moment, None], "n": [1, 2]}
