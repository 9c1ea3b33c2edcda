"""Minima and maxima of values that are sometimes ints and sometimes floats, as in JSON."""

import json
import random

import pytest

import mapfold
from tests.reference import map_reduce

JOB = """
format = "jsonl"

def mapper(row):
    yield row["key"], {}

def reducer(key, values):
    yield key, ({})
"""
CASES = {
    "numbers": ("row['x']", "min(values), max(values), sum(1 for _ in values)"),
    "a floor": ("max(row['x'] * 1.0, 0)", "min(values), max(values)"),
    "some": ("row['x']", "max((x for x in values if x < 0), default=None), len(values)"),
    "tuples": ("(row['x'], row['word'], row['y'])", "min(values), max(values)"),
    "by a key": (
        "(row['x'], row['y'])",
        "max(values, key=lambda v: v[0]), min(values, key=lambda v: (v[1], v[0]))",
    ),
}
USUAL = [-2, -2.0, -0.5, 0, 0.0, 1, 1.0, 2.5, 3, 3.0]
#: No float is the first of these, and the last equals a number with other bits.
RARE = [2**53 + 1, 2.0**53, 2**53, -(2**53) - 1, -(2.0**53), 2**70, float("inf"), -0.0]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("rare", [False, True])
def test_the_first_of_equals_keeps_its_type(write, case, rare):
    chance, text, names = random.Random(case), JOB.format(*CASES[case]), {}

    def number():
        return chance.choice(RARE if rare and chance.random() < 0.02 else USUAL)

    rows = [
        {"key": chance.randrange(150), "x": number(), "y": number(), "word": chance.choice("ab")}
        for _ in range(6000)
    ]
    exec(text, names)
    job, path = mapfold.load(write("job.py", text)), write("in", "\n".join(map(json.dumps, rows)))
    result = job.run(path, compile_above=0, split_size="40K")
    assert repr(list(result)) == repr(list(map_reduce(rows, names["mapper"], names["reducer"])))
    assert result.tiers == {0: "compiled"}
    assert "shuffle  native" in str(mapfold.explain(job, path))


def test_shortest_paths_from_infinity(write):
    def start(node, others):
        yield node, {"distance": 0 if node == 0 else float("inf"), "edges": list(others)}

    def expand(node, state):
        yield node, ("node", state)
        if state["distance"] != float("inf"):
            for other in state["edges"]:
                yield other, ("distance", state["distance"] + 1)

    def nearest(node, messages):
        best, edges = float("inf"), []
        for kind, payload in messages:
            if kind == "node":
                edges = payload["edges"]
                best = min(best, payload["distance"])
            else:
                best = min(best, payload)
        yield node, {"distance": best, "edges": edges}

    edges = write("in", "".join(f"{n} {2 * n + k}\n" for n in range(500) for k in (1, 2)))
    result = mapfold.Job(lambda line: [tuple(map(int, line.split()))], start).run(edges)
    for _ in range(3):
        result = mapfold.Job(expand, nearest).run(result, compile_above=0)
    expected = [(n + 1).bit_length() - 1 if n < 15 else float("inf") for n in range(500)]
    assert repr([state["distance"] for _, state in result]) == repr(expected)
