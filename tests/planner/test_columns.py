"""Reducers that work on each column of `zip(*values)`."""

import random

import pytest

from mapfold.folds import Folding
from mapfold.planner.folds import find_folding
from mapfold.planner.folds.subject import AwaitsExamples
from tests.planner.reference import AWKWARD, check

ROWS = [(1, 2.5, 3), (4, 0.25, -6), (7, 8.0, 0)]
BODIES = [
    "yield key, [sum(c) for c in zip(*values)]",
    "yield key, tuple(sum(c) / len(values) for c in zip(*values))",
    "yield key, tuple(map(sum, zip(*values)))",
    "points = list(values)\nyield key, [round(sum(c) / len(c), 3) for c in zip(*points)]",
    "yield key, ','.join(f'{min(c)}-{max(c)}' for c in zip(*values))",
    "yield key, (len(values), *map(statistics.fmean, zip(*values)))",
    "yield key, [sum(x * x for x in c) for c in zip(*(v[1:] for v in values))]",
    "yield key, [0 for c in zip(*values)]",
    "sums = [sum(c) for c in zip(*values)]\nyield key, [s / len(values) for s in sums]",
]


@pytest.mark.parametrize("body", BODIES)
def test_examples_say_how_many_folds(reducer, body):
    function = reducer(body)
    assert isinstance(find_folding(function), AwaitsExamples)
    folding, chance = find_folding(function, examples=tuple(ROWS)), random.Random(0)
    assert check(function, folding, ROWS)
    for _ in range(100):
        odd = chance.choice([chance.choice(AWKWARD), (1, 2, 3, 4), (1, chance.choice(AWKWARD), 2)])
        check(function, folding, chance.sample([*ROWS, odd], chance.randint(1, 4)), chance)


def test_targets_say_how_many_folds(reducer):
    function = reducer("x, y, z = (sum(c) / len(c) for c in zip(*values))\nyield key, (x, y, z)")
    assert check(function, find_folding(function), ROWS)


@pytest.mark.parametrize(
    "body",
    [
        "yield key, [sorted(c) for c in zip(*values)]",
        "yield key, [[c for c in c] for c in zip(*values)]",
        "yield key, next(sum(c) for c in zip(*values))",
    ],
)
def test_other_uses_of_a_column_do_not_fold(reducer, body):
    assert not isinstance(find_folding(reducer(body), examples=tuple(ROWS)), Folding)


@pytest.mark.parametrize("last", ["a,1,2", "a,1"])
def test_a_run_takes_its_examples_from_the_input(write, cli, last):
    job = """
        def mapper(line):
            key, *fields = line.split(",")
            print("mapped")
            yield key, tuple(map(float, fields))

        def reducer(key, values):
            yield key, tuple(sum(c) for c in zip(*values))
    """
    write("in.txt", "a,1,2\n" * 20 + last + "\n")
    done = cli("run", write("job.py", job), "in.txt")
    assert ("a\t21.0\t42.0\n" if last == "a,1,2" else "a\t21.0\n") in done.stdout
    assert ("without folding" in done.stderr) == (last == "a,1")
    assert last == "a,1" or (done.stdout + done.stderr).count("mapped\n") == 21
