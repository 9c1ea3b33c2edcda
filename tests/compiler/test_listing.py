"""Tables that list their keys, because few come back, against the sequential reference."""

import random

import pytest

import mapfold
from tests.compiler.test_jobs import job_file
from tests.reference import map_reduce

REDUCERS = {
    "sum": "yield key, sum(values)",
    "picks": "yield key, (values[0], values[-1], len(values))",
    "order": "yield key, values[::-1]",
    "concat": "yield key, (sum(values), [n for v in values for n in range(v % 3)])",
    "top": "yield key, sorted(values)[:2]",
}
KEYS = ["key", "int(key)", "'a-key-that-does-not-fit-in-a-slot-' + key"]


def lines_for(chance):
    """New keys at first. Then some come back: in a row, far apart, and so often that sums close."""
    keys = list(range(40_000))
    chance.shuffle(keys)
    for _ in range(3):
        keys += chance.choice(
            [
                [key for key in chance.sample(range(60_000), 5000) for _ in range(3)],
                chance.choices(range(50), k=20_000),
                [7] * 9000 + [8, 7] * 50,
                chance.sample(range(90_000), 20_000),
            ]
        )
    return [f"{key} {chance.choice([n, n, n, 2**62])}" for n, key in enumerate(keys)]


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("seed", range(4))
def test_equals_the_reference(write, reducer, seed):
    chance = random.Random(f"{reducer} {seed}")
    lines = lines_for(chance)
    mapper = f"key, value = line.split()\nyield {chance.choice(KEYS)}, int(value)"
    job = mapfold.load(job_file(write, mapper, REDUCERS[reducer]))
    path = write("input", "\n".join(lines))
    # With the second, runs this small are left for Python to merge.
    above, reducers = [(0, 1), ("1M", 7), (0, 3), (0, 1)][seed]
    memory = "24M" if seed == 3 else None
    result = job.run(path, workers=1, compile_above=above, reducers=reducers, memory=memory)
    assert result.tiers == {0: "compiled"}
    expected = map_reduce(lines, job.steps[0].mapper, job.steps[0].reducer)
    assert (list(result) if reducers == 1 else sorted(result)) == expected
    assert result.counters["Reduce input groups"] == len(expected)


def spilled(write, keys):
    job = mapfold.load(job_file(write, "yield line, 1", REDUCERS["sum"]))
    result = job.run(write("input", "\n".join(map(str, keys))), workers=1, compile_above=0)
    assert sum(count for _, count in result) == len(keys)
    return result.counters["Spilled Records"]


def test_keys_that_come_back_soon_are_hashed(write):
    assert spilled(write, [n // 8 % 9000 * 8 + n % 4 for n in range(400_000)]) == 36_000


def test_keys_that_come_back_late_are_hashed_again_after_a_spill(write):
    keys = [*range(20_000)] * 150
    assert 20_000 < spilled(write, keys) < len(keys) / 3
