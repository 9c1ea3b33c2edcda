"""Joins of named inputs as people write them: right, and reduced by kernels."""

import json
import random
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapfold
from mapfold.api.running import Request, run
from mapfold.jobs.definition import Named
from mapfold.model.events import Tier
from mapfold.model.settings import Settings
from mapfold.sinks.text import TextEncoder
from tests.reference import map_reduce

TAGGED = "('order', text)", "('item', int(text) / 4)"
BARE = "text", "int(text) / 4"
TYPED = "date(2020, 1, 1) + timedelta(int(text) % 9)", "Decimal(text).scaleb(-2)"
ROWS = "('order', {'day': text, 'n': '1'})", "('item', {'price': text, 'tax': '2', 'n': '3'})"
NUMBERED = "{'side': 0, 'day': text}", "{'side': 1, 'price': int(text) / 4}"
JOINS = {
    "lists": (
        ROWS,
        """orders, items = [], []
    for kind, row in values:
        (orders if kind == 'order' else items).append(row)
    for order in orders:
        for item in items:
            yield order['day'], int(item['price'])""",
    ),
    "filters": (
        BARE,
        """values = list(values)
    days = [each for each in values if isinstance(each, str)]
    yield days[0], sum([each for each in values if isinstance(each, float)])""",
    ),
    "sorted": (
        NUMBERED,
        """*items, order = sorted(values, key=lambda row: row['side'], reverse=True)
    yield order['day'], sum(item['price'] * n for n, item in enumerate(items))""",
    ),
    "sorted by tag and value": (
        TAGGED,
        """*items, (_, day) = sorted(values)
    yield day, sum(n * price for n, (_, price) in enumerate(items))""",
    ),
    "sort": (
        TAGGED,
        """rows = list(values)
    rows.sort(key=lambda row: row[0])
    yield rows[-1][1], rows[0][1] if rows[1:] else 0.0""",
    ),
    "loop": (
        TAGGED,
        """day, total = None, 0
    for kind, value in values:
        if kind == 'order':
            day = value
        else:
            total += value
    yield day, total""",
    ),
    "maximum": (
        TAGGED,
        "yield max((v for t, v in values if t == 'order'), default=''), len(values)",
    ),
    "slice": (BARE, "yield values[0], sum(values[1:]) + len(values[-2:]) + len(values[:1])"),
    "star": (BARE, "day, *prices = values\n    yield day, sum(prices) + len(prices)"),
    "ends": (BARE, "if values[1:]:\n        day, *_, last = values\n        yield day, last"),
    "next": (
        BARE,
        """rows = iter(values)
    day = next(rows)
    yield day, next(rows, 0.5)
    for price in rows:
        yield day, price""",
    ),
    "typed": (TYPED, "day, *prices = values\n    yield day, sum(prices)"),
}
JOB = """
from datetime import date, timedelta
from decimal import Decimal
import mapfold

def read_order(line):
    key, text = line.split()
    yield int(key), {}
def read_item(line):
    key, text = line.split()
    yield int(key), {}
def join(key, values):
    {}
def total(day, amounts):
    yield day, sum(amounts)

job = mapfold.Job({{"orders": read_order, "items": read_item}}, join).then(reducer=total)
"""


@pytest.mark.parametrize("name", JOINS)
@pytest.mark.parametrize("orders", [30_000, 20])
def test_equals_the_reference_and_stays_in_kernels(write, reduced_in_python, name, orders):
    chance, (values, join) = random.Random(name), JOINS[name]
    lines = {
        "orders": [f"{key} {chance.randrange(40)}" for key in range(orders)],
        "items": [f"{chance.randrange(orders)} {chance.randrange(999)}" for _ in range(40_000)],
    }
    text, names = JOB.format(*values, join), {}
    exec(text, names)
    pairs = [map(names[f"read_{each[:-1]}"], lines[each]) for each in lines]
    joined = map_reduce(chain.from_iterable(chain(*pairs)), lambda pair: [pair], names["join"])
    expected = map_reduce(joined, lambda pair: [pair], names["total"])

    inputs = [Named(each, write(each, "\n".join(lines[each]))) for each in lines]
    # The 20 orders are under this, and would not be compiled by themselves.
    settings, events = Settings(workers=1, compile_above=200), []
    path = write("job.py", text)
    run(Request(str(Path(path).resolve()), inputs, "out.txt", {}, settings), events.append)
    assert Path("out.txt").read_bytes() == TextEncoder().encode(*map(list, zip(*expected)))
    assert not [each for each in events if isinstance(each, Tier) and each.reason]
    assert "0" not in reduced_in_python()


def test_a_tag_that_only_cpython_yields_is_not_taken_for_the_usual_one(write):
    order = "('order', text) if int(text) ** 20 < 2**62 else ('other', text)"
    join = "for kind, value in values:\n        yield kind, len(str(value))"
    job = mapfold.load(write("job.py", JOB.format(order, TAGGED[1], join)))
    lines = "".join(f"{n} {n % 10}\n" for n in range(20_000))
    inputs = {"orders": write("in", lines), "items": "in"}
    found = list(job.run(inputs, compile_above=0))
    assert found == list(job.run(inputs, compile=False))
    assert dict(found)["other"] == 2000


def test_explain_judges_the_reducer_by_the_values_of_all_inputs(write):
    for values, join in (JOINS["lists"], JOINS["loop"]):
        job = mapfold.load(write("job.py", JOB.format(*values, join)))
        said = str(mapfold.explain(job, {"orders": write("in", "1 2\n"), "items": "in"}))
        assert "step 1, all inputs\n  reducer " in said
        assert "interpreted:" not in said
        assert said.count("shuffle  native") == 2


def test_dates_and_decimals_reach_the_next_steps_kernel(write):
    text = """
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
import mapfold

def first(line):
    n = int(line)
    yield date(2020, 1, 1 + n % 9), (Decimal(n) / 4, timedelta(n), datetime(2020, 1, 1, tzinfo=UTC))
    if n % 997 == 0:
        yield datetime(2021, 1, 1, n % 24), (Decimal(10) ** (n % 70), timedelta(1), {n})
def second(day, parts):
    amount, span, when = parts
    yield day + span, (amount * 2, str(when))

job = mapfold.Job(first).then(second)
"""
    job, lines = mapfold.load(write("job.py", text)), list(map(str, range(1, 9000)))
    result = job.run(write("in", "\n".join(lines)), compile_above=0)
    assert repr(list(result)) == repr(list(job.run(records=lines)))
    assert result.tiers == {0: "compiled", 1: "compiled"}


@pytest.mark.parametrize("naive", [0, 1])
def test_a_type_that_the_mapper_could_yield_does_not_slow_the_reducer(
    write, reduced_in_python, naive
):
    """A time may turn out naive or aware, and no list in a kernel holds both."""
    text = """
from datetime import datetime
def mapper(line):
    yield line[0], datetime.fromisoformat(line[1:])
def reducer(key, times):
    times = sorted(times)
    yield key, max(later - first for first, later in zip(times, times[1:])).seconds
"""
    lines = [f"{'ab'[n % 2]}2024-01-01T00:{n * n % 60:02}:00Z" for n in range(2000)]
    lines += ["c2024-01-01T00:00:00", "c2024-01-01T00:00:07"] * naive
    names, path = {}, str(Path(write("job.py", text)).resolve())
    exec(text, names)
    settings = Settings(workers=1, compile_above=0)
    run(Request(path, [write("in", "\n".join(lines))], "out.txt", {}, settings), lambda _: None)
    expected = map_reduce(lines, names["mapper"], names["reducer"])
    assert Path("out.txt").read_text() == "".join(f"{key}\t{gap}\n" for key, gap in expected)
    assert bool(reduced_in_python()) == bool(naive)


@pytest.mark.parametrize(
    "joined", ["{**user, **event}", "{'user': user, 'n': len(event['items'] or ())}", "dict(event)"]
)
def test_whole_parquet_rows_with_nulls_at_any_depth(write, reduced_in_python, joined):
    chance = random.Random(joined)

    def maybe(value):
        return chance.choice([value, value, None])

    users = [{"id": n, "age": maybe(n)} for n in range(40)]
    events = [
        {
            "id": n % 50,
            "amount": maybe(n / 4),
            "place": maybe({"city": maybe("é"), "zip": n}),
            "items": maybe([{"sku": maybe("k"), "count": k} for k in range(n % 3)]),
        }
        for n in range(900)
    ]
    for name, rows in (("users", users), ("events", events)):
        pq.write_table(pa.Table.from_pylist(rows), name)
    text = f"""
import mapfold
def read_user(row):
    yield row["id"], ("user", row)
def read_event(row):
    yield row["id"], ("event", row)
def join(key, values):
    users, events = [], []
    for tag, row in values:
        (users if tag == "user" else events).append(row)
    for user in users:
        for event in events:
            yield None, {joined}
job = mapfold.Job({{"users": read_user, "events": read_event}}, join, format="parquet")
"""
    path, inputs = (
        str(Path(write("job.py", text)).resolve()),
        [Named(n, n) for n in ("users", "events")],
    )
    run(
        Request(path, inputs, "out.jsonl", {}, Settings(workers=1, compile_above=0)), lambda _: None
    )
    pairs = [{"user": u, "event": e} for u in users for e in events if u["id"] == e["id"]]
    found = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert repr(list(found)) == repr([eval(joined, pair) for pair in pairs])
    assert not reduced_in_python()
