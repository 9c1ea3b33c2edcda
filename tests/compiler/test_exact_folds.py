"""Whole jobs over Decimals and zoned times: every tier gives the sequential answer, in one pass."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone
from decimal import localcontext
from pathlib import Path

import pytest

import mapfold
from tests.compiler.fuzzing import generator

JOB = """
import statistics
from collections import namedtuple
from datetime import UTC, datetime
from decimal import Decimal, getcontext
from fractions import Fraction
from zoneinfo import ZoneInfo

LONDON = ZoneInfo("Europe/London")
Sale = namedtuple("Sale", "time amount")

def mapper(line):
    name, amount, stamp = line.split(",")
    d, t = Decimal(amount), datetime.fromisoformat(stamp)
    yield {}

def reducer(key, values):
    {}
"""
LOOP = "best = {}\n    for v in values:\n        {}\n    yield key, best"
SUMS = [
    ("name, d", "yield key, (sum(values), sum(values) / len(values), statistics.mean(values))"),
    ("name, d * d", "yield key, sum(values, Decimal('0.00000'))"),
    ("name, d if d > 1 else 2", "yield key, sum(values)"),
    ("name, len(line)", "yield key, sum(values, Decimal('1.0'))"),
    ("name, d * 10**12", "yield key, sum(values)"),
    ("name, (d, amount)", "yield key, sum(d for d, text in values if '7' in text)"),
    ("name, d", LOOP.format("Decimal(5)", "best -= v * Decimal('0.2')")),
]
BESTS = [
    ("name, d", "yield key, (min(values), max(values))"),
    ("name, round(d, len(line) % 3) % 2", LOOP.format("0", "best = max(v, best)")),
    ("name, (d / 7, name * 30)", "yield key, (min(values), max(values, key=lambda v: -v[0]))"),
    ("name, t", "yield key, (min(values), max(values))"),
    (
        "name, t.replace(tzinfo=None)",
        LOOP.format("datetime.min", "best = max(v, best)"),
    ),
    ("name, t", LOOP.format("datetime(1970, 1, 1).replace(tzinfo=UTC)", "if v >= best: best = v")),
    ("name, (t, amount)", "yield key, (max(values), min(values, key=lambda v: v[0]))"),
    ("name, Sale(t, d)", "yield key, (min(values), max(values))"),
    ("name, t.astimezone(LONDON)", "yield key, (min(values), max(values))"),
    (
        "name, (t, d)",
        LOOP.format("datetime(1999, 1, 1, tzinfo=UTC), 0", "if v[0] > best[0]: best = v"),
    ),
]
KEYS = [
    (f"{key}, len(amount)", f"yield key, {result}")
    for key in ("d", "t", "t.astimezone(LONDON)", "(name, (d % 3, t.replace(minute=0)), name)")
    for result in ("sum(values)", "list(values)")
]
TIERS = [
    {"compile": False, "split_size": 9000},
    {"compile_above": 0, "split_size": 9000},
    {"compile_above": 30_000, "workers": 1},
]


def lines(count=1200):
    """Equal numbers and times have many spellings, around the night when London's clocks go back."""
    rng, start = generator("exact folds"), datetime(2023, 10, 29, tzinfo=UTC)
    for _ in range(count):
        amount = f"{rng.randint(-40, 99) / 4:.{rng.randint(0, 4)}f}"
        zone = timezone(timedelta(minutes=rng.choice([0, 60, -330])))
        moment = (start + timedelta(minutes=10 * rng.randint(-3, 10))).astimezone(zone)
        yield f"{rng.choice('abcdefg')},{amount},{moment.isoformat()}"


def sequential(source, records):
    exec(source, names := {"__name__": "job"})
    groups = defaultdict(list)
    for key, value in (pair for record in records for pair in names["mapper"](record)):
        groups[key].append(value)
    return [pair for key in sorted(groups) for pair in names["reducer"](key, groups[key])]


@pytest.mark.parametrize(("pair", "body"), SUMS + BESTS + KEYS)
def test_every_tier_gives_the_sequential_answer(write, pair, body):
    source, records = JOB.format(pair, body), list(lines())
    job, data = write("job.py", source), write("input", "\n".join(records))
    for settings in TIERS:
        result = mapfold.load(job).run(data, **settings)
        assert repr(list(result)) == repr(sequential(source, records)), settings
        assert (result.tiers == {0: "compiled"}) == ("compile_above" in settings), result.tiers
        folded = result.counters["Spilled Records"] < len(records)
        assert folded == ("list(values)" not in body)


@pytest.mark.parametrize("key", ["d", "t", "t.astimezone(LONDON)", "(d / 7, t)"])
def test_kernels_partition_them_as_python_does(write, key):
    job = mapfold.load(write("job.py", JOB.format(f"{key}, 1", "yield key, len(values)")))
    data = write("input", "\n".join(lines()))
    job.run(data, output="slow", compile=False, reducers=5)
    job.run(data, output="fast", compile_above=0, reducers=5)
    parts = [
        [part.read_text() for part in sorted(Path(at).glob("part-*"))] for at in ("slow", "fast")
    ]
    assert parts[0] == parts[1]


@pytest.mark.parametrize(
    "value",
    [
        "(setcontext(Context(len(amount))), d / 7, setcontext(Context(28)))[1]",
        "(setcontext(Context(len(amount))), d / 7)[1]",
        "(getcontext().clear_flags(), d / 3, getcontext().flags[Inexact])[2]",
        "(NOW.clear_flags(), d / 3, NOW.flags[Inexact])[2]",
    ],
)
def test_a_mapper_may_use_the_context_in_the_middle_of_a_record(write, cli, value):
    source = "from decimal import *\n" + ("NOW = getcontext()" if "NOW" in value else "")
    source += JOB.format(f"name, str({value})", "yield key, ' '.join(values)")
    arguments = "run", write("job.py", source), write("input", "\n".join(lines(40_000)))
    assert cli(*arguments, "--compile-above", "0").stdout == cli(*arguments, "--no-compile").stdout


NOTED = """
from decimal import Decimal, getcontext
from fractions import Fraction
import mapfold
{}

def mapper(line):
    n = int(line)
    mapfold.count("seen")
    print("mapped")
    yield n % 3, {}

def reducer(key, values):
    {}
"""
SUM = "yield key, sum(values)"


@pytest.mark.parametrize(
    ("setting", "value", "body", "most_repeats", "notice"),
    [
        ("", "Decimal(n) / 4", SUM, 0, None),
        ("getcontext().prec = 6", "Decimal(n) / 4", SUM, 0, None),
        (
            "",
            "Decimal(n) / 4",
            "getcontext().prec = 6; yield key, max(v * v for v in values)",
            0,
            None,
        ),
        ("", "str(n) if n % 3 else n", "yield key, max(values) if key else sum(values)", 0, None),
        ("", "Fraction(n, 4)", SUM, 9000, "1 without"),
        ("", "Decimal(n) / 7", SUM, 9000, "1 without"),
        ("", "n if n != 30_000 else Fraction(1, 2)", SUM, 39_000, "1 again without"),
    ],
)
def test_folding_stops_as_soon_as_it_is_in_vain(
    write, cli, setting, value, body, most_repeats, notice
):
    records = list(map(str, range(60_000)))
    source = NOTED.format(setting, value, body)
    done = cli(
        "run",
        write("job.py", source),
        write("input", "\n".join(records)),
        "--workers",
        "1",
        "-o",
        "out",
    )
    with localcontext():
        expected = "".join(f"{key}\t{total}\n" for key, total in sequential(source, records))
    assert Path("out/part-r-00000").read_text() == expected
    assert 0 <= (done.stdout + done.stderr).count("mapped\n") - len(records) <= most_repeats
    assert f"step {notice} folding" in done.stderr if notice else "folding" not in done.stderr
    for counter in ("seen", "Map input records", "Reduce input records"):
        assert re.search(rf"{counter}\W+60,?000\b", done.stderr)
