"""Kernels over Parquet columns."""

import datetime as dt
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold.model.settings import Settings
from mapfold.model.steps import Role
from mapfold.planner.fields import lookups_of
from mapfold.sources.arrow import as_records
from mapfold.sources.columns import as_block
from mapfold.sources.registry import open_source
from tests.compiler.harness import BAILED, Compiled, define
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


def in_kernel(source, array):
    """Asserts that a kernel gives what CPython does. Returns the rows on which it bails out."""
    batch = pa.record_batch({"before": pa.array(["x"] * len(array)), "a": array})
    mapper = define(f"def mapper(row):\n    a = row['a']\n    yield 0, {source}", dt=dt, D=Decimal)
    block = as_block(batch, None)
    got = Compiled(mapper, False, syntax=block.syntax).each_row(block)
    (records,) = as_records(batch, len(array))
    for pairs, record in zip(got, records.records, strict=True):
        assert pairs == BAILED or repr(pairs[0]) == repr(list(mapper(record)))
    return [at for at, pairs in enumerate(got) if pairs == BAILED]


TEXTS = ["", "a", None, "twelve bytes", "thirteen byte", "Zürich " * 30, "a"]
BYTES = [each and each.encode() for each in TEXTS[1:]] + [b"", b"\0\xff"]
FLOATS = [0.0, -0.0, 1.1, -1e-42, 3e38, float("inf"), float("-inf"), float("nan"), None]
MONEY = [Decimal(text) for text in ("0", "-0.01", "12.50", "9999999.99", "-9999999.99")] + [None]
USER = pa.struct(
    {"id": pa.int32(), "tags": pa.list_(pa.string()), "at": pa.struct({"x": "float64"})}
)
USERS = [
    {"id": 1, "tags": ["a", "b"], "at": {"x": 0.5}},
    None,
    {"id": None, "tags": [], "at": None},
]
# Either side of a change of the clocks, in New York and in Lord Howe.
MOMENTS = [0, -1, 1_699_162_200, 1_699_165_800, 1_680_360_300, 1_680_362_100, None]
ZONES = ("UTC", "+05:30", "America/New_York", "Australia/Lord_Howe")
ARRAYS = [
    pa.array([0, 86_399_999, None], pa.time32("ms")),
    *(pa.array(MOMENTS, pa.timestamp("s", zone)) for zone in ZONES),
    pa.array(MOMENTS, pa.timestamp("ns", "UTC")),
    *(pa.array(TEXTS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *(pa.array(BYTES, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    pa.array([b"abc", None, b"\0\0\xff"], pa.binary(3)),
    pa.array(TEXTS).dictionary_encode(null_encoding="encode"),
    pa.array([7, None, -1, 7]).dictionary_encode(),
    pa.DictionaryArray.from_arrays(
        pa.array([200, 0, None], pa.uint8()), list(map(str, range(201)))
    ),
    pa.array(['{"a": 1}', None], pa.json_()),
    pa.nulls(3),
    pa.array(FLOATS, pa.float32()),
    pa.array([0, 2**63 - 1, None], pa.uint64()),
    pa.array([0, -86_400_000, 86_400_000 * 9999, None], pa.date64()),
    *(pa.array([0, -1, -1999, 10**10 + 1, None], pa.duration(unit)) for unit in ("s", "us", "ns")),
    *(pa.array([0, -1, -1999, 10**10 + 1, None], pa.timestamp(unit)) for unit in ("s", "ns")),
    *(
        pa.array([0, -1, 1699165800, 10**10 + 1, None], pa.timestamp("s", zone))
        for zone in ("UTC", "+05:30", "America/New_York")
    ),
    *(
        pa.array(MONEY, kind)
        for kind in (pa.decimal32(9, 2), pa.decimal64(18, 5), pa.decimal128(15, 2))
    ),
    *(pa.array(MONEY, kind) for kind in (pa.decimal128(38, 18), pa.decimal256(50, 28))),
    pa.array([Decimal(-(2**64)), Decimal(2**63), Decimal(10**36 - 1)], pa.decimal128(38, 0)),
    pa.array([Decimal("12E+3"), Decimal(0)], pa.decimal128(5, -3)),
    *(pa.array([[1, 2], None, [3, 4]], kind(pa.int8())) for kind in (pa.list_, pa.large_list)),
    pa.array([[1, 2], [5, 6], [3, 4]], pa.list_(pa.int8(), 2)),
    pa.array([[["a"], []], [], None], pa.list_(pa.list_(pa.string_view()))),
    pa.array([[("k", 1), ("l", 2)], [], None], pa.map_(pa.string(), pa.int64())),
    pa.array(USERS, USER),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.type))
def test_each_type_is_read_in_place(array):
    assert in_kernel("a", array) == []


DAYS = pa.array([-719_162, -1, 0, 59, 11_016, 2_932_000], pa.date32())


@pytest.mark.parametrize(
    ("source", "array"),
    [
        ("a, a.year, a.day, a.weekday(), a > dt.date(1970, 1, 1), a.strftime('%m %j')", DAYS),
        (
            "a + dt.timedelta(9), a - dt.date(2000, 1, 1), a.replace(day=1), a.isocalendar()[1]",
            DAYS,
        ),
        ("a.hour, a.isoformat(), a > dt.time(12)", pa.array([0, 86_399_999], pa.time32("ms"))),
        ("a.second, a.microsecond", pa.array([1999, 86_399 * 10**9], pa.time64("ns"))),
        ("a and (a * 3 + 1, a > D('0.05'), float(a))", pa.array(MONEY, pa.decimal128(15, 2))),
        ("a and (len(a), a[-1], a[1:3], a.hex(), a == b'a', b'e b' in a)", pa.array(BYTES)),
        ("a and (a.decode(), a.startswith(b'Z'), sum(a))", pa.array(BYTES[:-1])),
        ("a and (a['tags'][:1], 'b' in a['tags'], a.get('no', 1), list(a))", pa.array(USERS, USER)),
        ("sum(x for x in a if x), len(a), a[-1]", pa.array([[1, None, 3], [None]])),
        ("dict(a).get('k')", pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64()))),
        ("{**row, 'b': len(row)}, [name for name in row], row", pa.array([1, None])),
    ],
)
def test_values_are_used_as_cpython_uses_them(source, array):
    assert in_kernel(f"({source})", array) == []


def test_what_no_kernel_holds_bails_out():
    assert in_kernel("a", pa.array([1, 2**63], pa.uint64())) == [1]
    assert in_kernel("a", pa.array([1, 10**36, -(2**128)], pa.decimal256(70, 0))) == [1, 2]
    assert in_kernel("a.decode(errors='ignore')", pa.array([b"\xc3", b"\xc3\xa9"])) == [0]


def test_nulls_that_begin_late_are_compiled_for():
    numbers = [n if n < 5000 or n % 2 else None for n in range(40_000)]
    pq.write_table(pa.table({"n": numbers}), "rows.parquet", row_group_size=5000)
    result = mapfold.Job(lambda row: [(None, row["n"])]).run("rows.parquet", compile_above=0)
    assert result.tiers == {0: "compiled"}
    assert [value for _, value in result] == numbers


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("yield row['user']['at']['x'], 1", {"at": {"x": 0.5}}),
        ("user = row.get('user') or {}\n    yield user.get('tags'), 1", {"tags": ["a", "b"]}),
        ("if row['user'] is not None: yield 1, 1", {"id": 1}),
        ("user = row['user']\n    yield user['id'], len(user)", USERS[0]),
        ("yield 'id' in row['user'], row['user']['tags']", USERS[0]),
        ("global u\n    u = row['user']\n    yield u['id'], 1", USERS[0]),
        ("yield row['user'].get(str(1), row['user']['id']), 1", USERS[0]),
    ],
)
def test_only_the_nested_fields_that_are_used_are_read(body, kept):
    pq.write_table(pa.table({"n": [1], "user": pa.array(USERS[:1], USER)}), "rows.parquet")
    found = lookups_of(Role(define(f"def mapper(row):\n    {body}")))
    source = open_source("rows.parquet", Settings(), ".", lambda: found.names, lambda: found)
    block = next(source.splits(1 << 30)[0].read())
    assert next(block.parse()).records == [{"user": kept}]


def test_bytes_pass_through_a_shuffle_to_each_output():
    pq.write_table(pa.table({"b": [each for each in BYTES if each]}), "rows.parquet")
    job = mapfold.Job(
        lambda row: [(len(row["b"]) % 2, row["b"])], lambda n, bs: ((n, b) for b in bs)
    )
    for output in ("out.txt", "out.parquet", "out.csv"):
        assert job.run("rows.parquet", output=output, compile_above=0).tiers == {0: "compiled"}
        job.run("rows.parquet", output=f"slow-{output}", compile=False)
        assert Path(output).read_bytes() == Path(f"slow-{output}").read_bytes()


SPARSE = {
    "whole": "yield None, row",
    "merged": "yield None, {'first': 1, **row, 'n': 'replaced', 'twice': 2 * row['id']}",
    "changed": "row['x'] = row.pop('n') or 0; del row['text']; row.update({'y': 1}); yield None, row",
    "picked": "yield None, {'a': row['n'], 'b': row.get('day'), 'c': row['text'], 'd': row['price'], 'e': row['on'], 'f': row['span'], 'g': row.get('no')}",
    "read back": "d = dict(row); yield d['n'], (d.get('text') or '-', 'n' in d, sum(v is None for v in d.values()))",
    "as json": "yield None, {'a': json.dumps({'n': row['n'], 'text': row['text']}), 'b': {'on': row['on']}}",
    "typed": "yield None, {'a': row['n'], 'b': row['day']}\ncolumns = {'a': 'decimal(9,2)', 'b': str}",
    "shuffled": "yield row['id'] % 9, row\ndef reducer(key, rows):\n    for row in rows:\n        yield None, {**row, 'key': row['n'] and key}",
    "folded": "yield row['id'] % 9, row\ndef reducer(key, rows):\n    yield None, max(rows, key=lambda row: row['id'])",
}


@pytest.mark.parametrize("name", SPARSE)
def test_rows_with_many_nullable_columns_stay_in_the_kernel(write, name):
    chance = random.Random(2)
    values = {"n": [0, 7], "text": TEXTS, "day": [dt.date(2024, 2, 29)], "price": MONEY}
    values |= {"on": [True, False], "span": [dt.timedelta(-1, 5)], "x": [0.5], "y": ["=a"]}
    columns = {key: chance.choices([*own, None], k=3000) for key, own in values.items()}
    pq.write_table(pa.table(columns | {"id": range(3000)}), "rows.parquet")
    job = mapfold.load(write("job.py", f"import json\ndef mapper(row):\n    {SPARSE[name]}\n"))
    for output in ("out.csv", "out.jsonl", "out.parquet")[
        : 3 if name in ("whole", "picked") else 1
    ]:
        fast = job.run("rows.parquet", output=output, compile_above=0, workers=1)
        slow = job.run("rows.parquet", output=f"slow-{output}", compile=False, workers=1)
        assert fast.tiers == {0: "compiled"}
        assert repr(list(fast)) == repr(list(slow))
        assert Path(output).read_bytes() == Path(f"slow-{output}").read_bytes()


@pytest.mark.parametrize(
    ("late", "loaded"), [("", "False"), ("__import__('nump' + 'y') and ", "True")]
)
def test_numpy_is_left_out_only_where_the_job_cannot_need_it(write, cli, late, loaded):
    pq.write_table(pa.table({"n": [1]}), "rows.parquet")
    job = f"""
        import atexit, sys
        atexit.register(lambda: print(sys.modules["pyarrow"].lib.np is not None))

        def mapper(row):
            yield {late}"n", row["n"]
    """
    done = cli("run", write("job.py", job), "rows.parquet", "-o", "out.parquet")
    assert done.stdout.split()[-1] == loaded
