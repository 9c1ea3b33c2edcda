"""JSON records of many shapes, yielded whole: filtered, changed, grouped and joined."""

import json
import random
from pathlib import Path

import pytest

import mapfold
from mapfold.api.running import Request, run
from mapfold.model.settings import Settings
from mapfold.sources.jsonl import JsonLines
from mapfold.sources.pairs import Marshalled

SCALARS = [
    "0",
    "-0",
    "-0.0",
    "12",
    "1E3",
    "1e15",
    "2.50",
    "1e-7",
    "9" * 30,
    "true",
    "false",
    "null",
]
SCALARS += ['""', '"é"', r'"\u00e9\/\n\"\\"', r'"\ud83d\ude00"', '"\x7f"', '"=1+1"', '"a, b"']
#: CPython must take these.
RARE = ["NaN", "1e999", r'"\ud800"', '{"a": 1, "a": 2}', "[" * 70 + "]" * 70]
NAMES = ['"a"', '"b"', '"é"', r'"\u0063"', '""', r'"t\tab"']


def _value(chance, depth, rare):
    def joined(parts):
        return chance.choice([",", ", ", " ,\t"]).join(parts)

    kind = chance.choice("soa" if depth else "s")
    if kind == "s":
        return chance.choice(RARE if chance.random() < rare else SCALARS)
    parts = [_value(chance, depth - 1, rare) for _ in range(chance.randrange(4))]
    if kind == "a":
        return f"[{joined(parts)}]"
    return f"{{ {joined(map(':'.join, zip(chance.sample(NAMES, 3), parts)))}}}"


def documents(seed, rare=0.0, count=1500):
    chance = random.Random(seed)
    for n in range(count):
        members = [f"{name}: {_value(chance, 3, rare)}" for name in chance.sample(NAMES, n % 4)]
        members += [f'"n":{n}', f'"user" : "u{n % 37}"', f'"all": [{_value(chance, 2, rare)}, 1]']
        chance.shuffle(members)
        yield f" {{{','.join(members)}}}\n"


JOB = """
import json
format = "jsonl"

def mapper(row):
    {}
"""
REDUCER = "\ndef reducer(key, rows):\n    "
CASES = {
    "filtered": "if row['n'] % 3: yield None, row",
    "keyed": "yield row['user'], (row['n'], row)",
    "an array": "yield row['n'], row['all']",
    "in a row": "yield None, {'n': row['n'], 'row': row}",
    "dumped": "yield json.dumps(row), json.dumps([row['all']], ensure_ascii=False)",
    "set": "row['user'] += '\"é'; row['x'] = row['n'] / 4; row['a'] = None; yield None, row",
    "merged": "yield None, {**row, 'odd': row['n'] % 2 == 1, 'n': -row['n']}",
    "merged into": "yield None, {'z': None, 'n': 'old', 'a': row['user'], **row}",
    "copied": "new = dict(row); new['n'] = 0; yield new['n'], (new, row['n'])",
    "a later step": "yield row['user'], row\n"
    "def again(user, row):\n    if row['n'] % 2: yield None, row\n"
    "import mapfold\njob = mapfold.Job(mapper, format=format).then(again)\ndel format",
    "nested": "row.setdefault('z', 1.5); row['a'] = {'of': [row['user'], 'é'], 'all': row['all']}\n"
    "    yield row['a']['of'][0], row",
    "in an object": "yield row['user'], Held(row['n'], row['all'], row)"
    + REDUCER
    + "yield key, [(it.n, len(it.items), it.row) for it in sorted(rows, key=lambda it: -it.n)]\n"
    "import collections\nHeld = collections.namedtuple('Held', 'n items row')",
    "dropped": "del row['user']; n = row.pop('n'); row.update({'m': n}); yield row['m'], row",
    "latest": "yield row['user'], row" + REDUCER + "yield key, max(rows, key=lambda it: it['n'])",
    "grouped": "row['m'] = -row['n']; yield row['user'], row"
    + REDUCER
    + "for row in sorted(rows, key=lambda it: it['m']): yield None, {**row, 'of': len(rows)}",
    "beside others": "yield row['user'], ('row', row); yield row['user'], ('n', row['n'])"
    + REDUCER
    + "yield key, [it['n'] for tag, it in rows if tag == 'row' and 'a' in it]",
}


def outcome(job, path, output, **settings):
    try:
        result = job.run(path, output=output, overwrite=True, **settings)
    except mapfold.JobError as error:
        return str(error)
    return repr(list(result)), Path(output).read_bytes()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("suffix", "rare"), [("jsonl", 0.002), ("txt", 0.002), ("csv", 0)])
def test_they_come_out_as_from_the_interpreter(write, case, suffix, rare):
    job = mapfold.load(write("job.py", JOB.format(CASES[case])))
    given = job, write("in", "".join(documents(case, rare))), f"out.{suffix}"
    assert outcome(*given, compile_above=0, workers=1) == outcome(*given, compile=False)


@pytest.mark.parametrize("case", CASES)
def test_cpython_reads_none_of_them(write, monkeypatch, reduced_in_python, case):
    for syntax in (JsonLines, Marshalled):
        monkeypatch.setattr(syntax, "parse", lambda *_: pytest.fail("a record bailed out"))
    job, lines = write("job.py", JOB.format(CASES[case])), write("in", "".join(documents(case)))
    settings = Settings(workers=1, compile_above=0)
    run(Request(str(Path(job).resolve()), [lines], "out.jsonl", {}, settings), lambda event: None)
    assert Path("out.jsonl").stat().st_size and not reduced_in_python()


def test_a_join_with_a_table_feeds_a_later_step(write):
    def user(row):
        yield row["user"], row

    def join(name, rows):
        profile = next(row for row in rows if "country" in row)
        for row in rows:
            if "n" in row:
                yield profile["country"], row

    def count(country, row):
        yield country, len(row)

    lines = list(documents(0))
    users = "user,country\n" + "".join(f"u{n},c{n % 2}\n" for n in range(37))
    inputs = {
        "users": mapfold.Input(user, format="csv"),
        "rows": mapfold.Input(user, format="jsonl"),
    }
    job = mapfold.Job(inputs, join).then(count, lambda country, sizes: [(country, sum(sizes))])
    paths = {"users": write("users", users), "rows": write("rows", "".join(lines))}
    totals = [
        sum(len(it) for it in map(json.loads, lines) if it["n"] % 37 % 2 == n) for n in (0, 1)
    ]
    assert list(job.run(paths, compile_above=0)) == [("c0", totals[0]), ("c1", totals[1])]


def test_parquet_gets_their_values(write):
    rows = [{"id": n, "at": {f"k{n % 11}": n, "tags": ["x"] * (n % 3)}} for n in range(300)]
    job = mapfold.load(write("job.py", JOB.format("yield row['id'], row['at']")))
    given = job, write("in", "\n".join(map(json.dumps, rows))), "out.parquet"
    assert outcome(*given, compile_above=0, workers=1) == outcome(*given, compile=False, workers=1)


@pytest.mark.parametrize("value", ["(1, 2)", "{1: 2}", "float('inf')", "{'a': {row['n']}}"])
def test_a_member_that_json_would_alter_arrives_as_it_was(write, value):
    job = mapfold.load(write("job.py", JOB.format(f"row['x'] = {value}; yield 0, row")))
    given = job, write("in", "".join(documents(0, count=200))), "out.txt"
    assert outcome(*given, compile_above=0) == outcome(*given, compile=False)


@pytest.mark.parametrize(
    "twice", ["row['x'] = row['all']; yield 0, row", "yield 0, {**row, 'x': row['all']}"]
)
def test_a_list_that_is_there_twice_stays_one_list(write, twice):
    change = "for row in rows:\n        row['x'].append(0)\n        yield key, len(row['all'])"
    job = mapfold.load(write("job.py", JOB.format(twice + REDUCER + change)))
    result = job.run(write("in", "".join(documents(0, count=200))), compile_above=0)
    assert list(result) == [(0, 3)] * 200


def test_a_reducer_may_change_records_of_one_nested_shape(write):
    change = "for row in rows:\n        row['of'] = len(rows)\n        yield None, row"
    job = mapfold.load(write("job.py", JOB.format("yield row['n'] % 3, row" + REDUCER + change)))
    rows = [{"n": n, "from": {"x": n}, "to": {"x": -n}, "via": [{"x": 0}]} for n in range(300)]
    result = job.run(write("in", "\n".join(map(json.dumps, rows))), compile_above=0)
    assert result.tiers == {0: "compiled"}
    expected = sorted(rows, key=lambda row: row["n"] % 3)
    assert [row for _, row in result] == [row | {"of": 100} for row in expected]
