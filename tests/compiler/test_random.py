"""Random mappers on awkward lines: kernels, the interpreter and the reference all agree.

MAPFOLD_TEST_ROUNDS multiplies how many are tried, and MAPFOLD_TEST_SEED picks others.
"""

import os
import random

import pytest

import mapfold
from mapfold.compiler.kernels import NotCompiled
from mapfold.sources.lines import Lines
from tests.compiler import programs
from tests.compiler.harness import compare, define, interpreted, reason
from tests.reference import lines_of, map_reduce

ROUNDS = int(os.environ.get("MAPFOLD_TEST_ROUNDS", "1"))
SEED = os.environ.get("MAPFOLD_TEST_SEED", "0")
REDUCERS = [
    "",
    "def reducer(key, values):\n    yield key, len(values)\n",
    "def reducer(key, values):\n    yield key, values[:3] + values[-3:]\n",
    "def reducer(key, values):\n    for value in values:\n        yield key, value\n",
]

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


def program(chance):
    """A mapper's source, and lines of which CPython maps at least half without an error."""
    while True:
        source = programs.mapper_source(chance)
        mapper, lines = define(source), [programs.line(chance) for _ in range(80)]
        results = [interpreted(mapper, line, Lines("utf-8")) for line in lines]
        sound = [line for line, got in zip(lines, results) if not isinstance(got, Exception)]
        if len(sound) >= len(lines) / 2:
            return source, lines, sound


@pytest.mark.parametrize("batch", range(4 * ROUNDS))
def test_kernels_agree_with_cpython(batch):
    """A program counts only if the kernel finishes half of its sound records."""
    compared = 0
    for number in range(40):
        chance = random.Random(f"{SEED} {batch} {number}")
        source, lines, sound = program(chance)
        try:
            bailed = compare(define(source), lines, lanes=chance.choice([16, 32, 64]), least=0)
        except NotCompiled:
            continue
        except Exception as error:
            error.add_note(source.removeprefix(programs.PRELUDE))
            raise
        compared += len(bailed) <= len(sound) / 2
        if compared == 10:
            break
    assert compared == 10


def outcome(job, **settings):
    try:
        result = job.run("input", **settings)
    except mapfold.JobError as error:
        return error.line, repr(error.__cause__)
    assert "compiler failed" not in str(result.tiers)
    counts = [result.counters.get(name) for name in ("seen", "some", "Map output records")]
    return repr(list(result)), counts, [record.line for record in result.bad_records]


@pytest.mark.parametrize("number", range(6 * ROUNDS))
def test_jobs_agree_at_any_split_size_and_worker_count(write, number):
    chance = random.Random(f"{SEED} job {number}")
    sources = (program(chance)[0] for _ in range(40))
    source = next(each for each in sources if not reason(define(each))) + chance.choice(REDUCERS)
    lines = [programs.line(chance) + chance.choice(["\n"] * 8 + ["\r\n", "\r"]) for _ in range(300)]
    data = "".join(lines).removesuffix("\n").encode()
    write("input", data)
    job = mapfold.load(write("job.py", source))
    skip_bad = chance.choice([0, 1000, 1000])
    expected = outcome(job, compile=False, workers=1, skip_bad=skip_bad)
    layout = {"workers": chance.randint(1, 3), "split_size": chance.choice([None, 900, 4000])}
    assert outcome(job, compile_above=0, skip_bad=skip_bad, **layout) == expected, source
    if len(expected) == 3 and not expected[2] and "nan" not in expected[0]:
        step = job.steps[0]
        assert expected[0] == repr(map_reduce(lines_of(data), step.mapper, step.reducer)), source
