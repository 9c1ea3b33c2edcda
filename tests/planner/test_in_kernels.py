"""Whole jobs, folded or pruned in kernels and in CPython, against a sequential MapReduce."""

import random
from pathlib import Path

import pytest

from mapfold.sinks.text import to_json
from tests.reference import map_reduce

VALUES = {
    "pairs": "(int(number), word)",
    "floats": "(int(number) / 7, word)",
    "long": "(int(number), word * (99 if key == 'rare' else 1))",
    "lists": "[word] * (int(number) + 3)",
    "dicts": "{'n': int(number), 'text': word * (int(number) + 3) * 9}",
    "titles": "('a long beginning that many share, ' * (int(number) % 3) + word, int(number))",
    "dated": "(datetime.datetime.fromisoformat(f'2020-01-{int(number) + 4:02}'), word)",
    "some": "(int(number), [word] * int(number) if number > '7' else [])",
    "rows": "(('row', line.split()) if number < '0' else ('count', int(number)))",
    "tagged": "(('name', word) if number < '0' else ('count', int(number)))",
}
REDUCERS = [
    ("pairs", "values[0], values[-1], max(values, key=lambda v: v[0])"),
    (
        "pairs",
        "next((v[1] for v in values if v[0] > 8), None), statistics.mean(v[0] for v in values)",
    ),
    ("floats", "min(values, key=lambda v: v[0]), statistics.mean(v[0] for v in values)"),
    ("pairs", "values[0], values[-1], min(values, key=lambda v: v[1]), max(values), min(values)"),
    ("long", "values[-1]"),
    ("lists", "values[0], values[-1], max(values, key=len)"),
    ("dicts", "values[0], values[-1], min(values, key=lambda v: v['n'])"),
    ("titles", "max(values, key=lambda v: v[0]), min(values, key=lambda v: (v[0], -v[1]))"),
    ("titles", "max(values), min(values), max(v[0] for v in values)"),
    ("dated", "max(values, key=lambda v: v[0])[1], str(values[-1][0])"),
    (
        "rows",
        "[x for tag, x in values if tag == 'row'][-1], sum(x for t, x in values if t != 'row'),"
        " max((x for tag, x in values if tag == 'count'), default=0)",
    ),
    ("some", "[w for _, some in values for w in some], sum(n for n, _ in values), len(values)"),
    ("some", "sum(v[0] for v in values), [(w, len(w)) for n, ws in values if n for w in ws if w]"),
    ("some", "sum(v[0] for v in values), [w if w < 'b' else 0 for v in values for w in v[1]]"),
    (
        "some",
        "sum(v[0] for v in values), [datetime.date(len(w), 1, 1) for v in values for w in v[1]]",
    ),
    ("tagged", "sum(x for tag, x in values if tag == 'count'), values[-1]"),
    ("pairs", "sorted(values, key=lambda v: v[0], reverse=True)[:3], len({v[1] for v in values})"),
]


@pytest.mark.parametrize(("value", "answer"), REDUCERS)
def test_the_answer_is_the_sequential_one(cli, write, value, answer):
    rng = random.Random(answer)
    words = ["a", "b", "é", "zz", "long" * 6]
    rows = [(rng.choice("pqr"), rng.randrange(-3, 10), rng.choice(words)) for _ in range(9000)]
    lines = [" ".join(map(str, row)) for row in [*rows, ("rare", -1, "x")]]
    text = f"""
import datetime, statistics
def mapper(line):
    key, number, word = line.split()
    yield key, {VALUES[value]}
def reducer(key, values):
    yield key, [{answer}]
"""
    names, groups = {}, {}
    exec(text, names)
    for key, item in (pair for line in lines for pair in names["mapper"](line)):
        groups.setdefault(key, []).append(item)
    pairs = [pair for key in sorted(groups) for pair in names["reducer"](key, groups[key])]
    expected = "".join(f"{key}\t{to_json(items)}\n" for key, items in pairs)
    files = write("job.py", text), write("in.txt", "\n".join(lines))
    for flags in (["--no-compile"], ["--compile-above", "0"]):
        done = cli("run", *files, "-o", "out", "--overwrite", "--split-size", "40K", *flags)
        assert Path("out/part-r-00000").read_text() == expected
        assert "again" not in done.stderr
        assert ("compiled" in done.stderr.splitlines()) == ("--compile-above" in flags)
        assert int(done.stderr.partition("Spilled Records=")[2].split()[0]) < len(lines) / 4


def test_picked_items_may_outgrow_the_memory(cli, write):
    rows = [(f"k{n * n % 97}", "x" * (n * 37 % 300) + str(n)) for n in range(30_000)]
    text = """
def mapper(line):
    yield line.split()
def reducer(key, values):
    yield key, (values[0], values[-1], max(values))
"""
    groups = {}
    for key, value in rows:
        groups.setdefault(key, []).append(value)
    files = write("job.py", text), write("in.txt", "\n".join(map(" ".join, rows)))
    done = cli("run", *files, "--memory", "4M", "--workers", "1", "--compile-above", "0")
    expected = ["\t".join([key, v[0], v[-1], max(v)]) for key, v in sorted(groups.items())]
    assert done.stdout.splitlines() == expected
    assert "compiled" in done.stderr.splitlines()
    assert len(groups) < int(done.stderr.partition("Spilled Records=")[2].split()[0]) < len(rows)


JOINED_LISTS = """
def mapper(line):
    key, number = line.split()
    yield key, (int(number), [int(number), 1] if int(number) % 3 else [])
def reducer(key, values):
    total, items = 0, []
    for number, some in values:
        total += number
        items.extend(some)
    yield key, (total, len(items), sum(at * item for at, item in enumerate(items)))
"""


@pytest.mark.parametrize("flags", [["--no-compile"], ["--compile-above", "0"]])
@pytest.mark.parametrize("memory", ["300K", "1G"])
def test_lists_that_are_joined_may_outgrow_a_frame(cli, write, flags, memory):
    lines = [f"{'hot' if n % 5 else n % 701} {n}" for n in range(150_000)]
    names = {}
    exec(JOINED_LISTS, names)
    pairs = map_reduce(lines, names["mapper"], names["reducer"])
    files = write("job.py", JOINED_LISTS), write("in.txt", "\n".join(lines))
    done = cli("run", *files, "--memory", memory, *flags)
    assert done.stdout == "".join(f"{k}\t{a}\t{b}\t{c}\n" for k, (a, b, c) in pairs)
    assert int(done.stderr.partition("Spilled Records=")[2].split()[0]) < len(lines) / 4
