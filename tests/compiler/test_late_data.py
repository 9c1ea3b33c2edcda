"""A kept kernel serves a job whose data has changed, and gives what CPython does."""

import linecache
import math
import random
import re
import textwrap
from collections import Counter, namedtuple
from decimal import Decimal
from pathlib import Path

import pytest

import mapfold
from mapfold.analysis.syntax import unwrap
from mapfold.compiler.kernels import JobKernel
from mapfold.model.settings import Settings
from mapfold.planner.plan import plan_job
from mapfold.sources.lines import Lines
from mapfold.tasks.native.kernel_cache import KernelCache
from tests.compiler.harness import define

WORDS = ["a", "b", "é", "pear", "a-word-of-over-fifteen-bytes", "7"]
LINES = [f"{WORDS[n % 6]} {n % 23} {n / 7}" for n in range(300)]
Point = namedtuple("Point", "x y")


def floats(chance, count=None):
    return [chance.uniform(-9, 50) for _ in range(count or chance.randint(1, 40))]


def words(chance):
    return ["é", "a-word-of-over-fifteen-bytes", *chance.sample(WORDS, chance.randint(0, 4))]


#: An expression, and how to make the DATA that it reads.
LATE = {
    "x * DATA": lambda chance: chance.random(),
    "n % DATA + (n > DATA)": lambda chance: chance.randint(1, 9),
    "word + DATA if word != DATA else ''": lambda chance: chance.choice(["a", "b", "pear", "7"]),
    "DATA[0] <= x < DATA[1]": lambda chance: tuple(floats(chance, 2)),
    "(DATA[0] + word, DATA[1] + n)": lambda chance: (chance.choice("abc"), chance.randrange(9)),
    "DATA[n % len(DATA)] + DATA[-1]": floats,
    "sum(w * v for w, v in zip(DATA, (x, n / 2, 1.0)))": floats,
    "min(range(len(DATA)), key=lambda at: math.dist((x, n), DATA[at]))": lambda chance: [
        tuple(floats(chance, 2)) for _ in floats(chance)
    ],
    "min(DATA, key=lambda c: math.dist((x, n), c))[0]": lambda chance: [
        floats(chance, 2) for _ in floats(chance)
    ],
    "word in DATA": lambda chance: set(words(chance)),
    "(word in DATA, DATA[0], len(DATA))": words,
    "DATA.get(word, 0.0)": lambda chance: dict(zip(words(chance), floats(chance, 6))),
    "DATA.get(n, '')": lambda chance: {chance.randrange(30): "x" * n for n in range(20)},
    "[k for k, v in DATA.items() if v > x]": lambda chance: dict(enumerate(floats(chance))),
    "DATA['scale'] * x + len(DATA['name'])": lambda chance: {
        "scale": chance.random(),
        "name": chance.choice("abc") * chance.randint(1, 5),
    },
    "DATA.get((word, n), 0)": lambda chance: {("a", chance.randrange(23)): 1 for _ in range(9)},
    "DATA.get(word, Decimal(1)) * n": lambda chance: {"a": Decimal(chance.randrange(999)) / 8},
}
#: With late data these would be slower, or could not be checked.
CONSTANT = {
    "word in set(DATA)": lambda chance: [*words(chance), str(chance.random())],
    "x / max(DATA)": floats,
    "bool(re.search(DATA, line))": lambda chance: rf"{chance.randrange(999)}\d",
    "DATA[0].x + x": lambda chance: [Point(*floats(chance, 2))],
    "DATA[word]": lambda chance: Counter(words(chance) * chance.randint(1, 999)),
}
FORMS = {
    "global": "def mapper(line): {body}",
    "property": "def mapper(line, *, DATA=DATA): {body}",
    "closure": "def make(DATA):\n  def mapper(line): {body}\n  return mapper\nmapper = make(DATA)",
    "attribute": "class Mapper:\n  def __call__(self, line): DATA = self.data; {body}\n"
    "mapper = Mapper()\nmapper.data = DATA",
}


def mapper_for(expression, data, form="global"):
    body = "word, n, x = line.split(); n = int(n); x = float(x); yield word, " + expression
    return defined(FORMS[form].format(body=body), DATA=data, math=math, Decimal=Decimal, re=re)


def defined(source, **names):
    """As in a notebook, whose cells the host can read."""
    mapper = define(source, __name__="__main__", **names)
    file, text = unwrap(mapper)[0].__code__.co_filename, textwrap.dedent(source)
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    return mapper


@pytest.fixture
def lowerings(monkeypatch, tmp_path):
    """How many times a mapper has to be lowered, given what earlier calls have kept."""
    made, init = [], JobKernel.__init__
    monkeypatch.setattr(JobKernel, "__init__", lambda *a, **k: made.append(0) or init(*a, **k))

    def count(mapper):
        (plan,) = plan_job(mapfold.Job(mapper).steps, {}, Settings(), False)
        made.clear()
        cache = KernelCache(plan._replace(kernels=str(tmp_path)))
        assert isinstance(cache.lower(Lines("utf-8"), b"", False).kernel, JobKernel)
        return len(made)

    return count


@pytest.mark.parametrize("expression", LATE)
def test_data_of_one_type_is_lowered_for_at_most_twice(lowerings, expression):
    chance = random.Random(1)
    assert sum(lowerings(mapper_for(expression, LATE[expression](chance))) for _ in range(8)) <= 2


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_floats_is_lowered_for_once(lowerings, form):
    counts = [lowerings(mapper_for("DATA[n % 2]", [n / 3, 0.5], form)) for n in range(4)]
    assert counts == [1, 0, 0, 0]


def test_a_table_that_stays_the_same_is_lowered_for_at_most_twice(lowerings):
    table = {str(n): n for n in range(100)}
    assert [lowerings(mapper_for("DATA.get(word)", table)) for _ in range(4)] == [1, 1, 0, 0]


@pytest.mark.parametrize("expression", CONSTANT)
def test_data_stays_constant_where_that_is_much_quicker_or_safer(lowerings, expression):
    chance = random.Random(1)
    counts = [lowerings(mapper_for(expression, CONSTANT[expression](chance))) for _ in range(4)]
    assert counts[2:] == [1, 1]


def check(job, **params):
    Path("in").write_text("\n".join(LINES))
    result = job.run("in", compile_above=0, workers=1, params=params)
    assert repr(list(result)) == repr(list(job.run(records=LINES, params=params)))
    return result.tiers


@pytest.mark.parametrize(("expression", "make"), (LATE | CONSTANT).items(), ids=[*LATE, *CONSTANT])
def test_each_round_has_its_own_data(expression, make):
    chance = random.Random(expression)
    form = chance.choice(list(FORMS))
    for _ in range(4):
        assert check(mapfold.Job(mapper_for(expression, make(chance), form))) == {0: "compiled"}


def test_data_may_change_its_types_between_rounds():
    rounds = [[1.5], [2.5, 3.5], [1], [1, 2.5], [2**70], ["é"], ["a"], [(1.0, 2.0)], [(1.0,)]]
    rounds += [[None], [[1.0]], (0.5,), "ab", {0: 1.5}, {0: "x"}, [math.nan], [-0.0], [1.5]]
    for data in rounds:
        check(mapfold.Job(mapper_for("(DATA[n % len(DATA)], isinstance(DATA, list))", data)))


def test_a_reducers_and_a_folds_data_are_their_rounds_own():
    def mapper(line):
        yield line[0], float(line.split()[2])

    def folding(key, values, *, scale: float):
        yield key, scale + max(value * scale for value in values)

    def holding(key, values, *, scale: float):
        yield key, sorted(values)[len(values) // 2] * scale

    for reducer in (folding, holding):
        for scale in (1.5, 2.5, -3.0, 1.5):
            check(mapfold.Job(mapper, reducer), scale=scale)


def test_data_that_makes_a_mapper_keep_state_is_noticed():
    source = """
        def mapper(line):
            if KEEP:
                SEEN[0] += 1.0
            yield line[0], SEEN[0]
    """
    for keep in (0, 0, 1, 0, 2):
        Path("in").write_text("\n".join(LINES))
        fast, slow = (mapfold.Job(defined(source, KEEP=keep, SEEN=[0.5])) for _ in "ab")
        assert list(fast.run("in", compile_above=0)) == list(slow.run(records=LINES))


def test_a_large_table_is_late_at_once_and_finds_every_key(lowerings):
    odd = {"\ud800": 1, "a": 2, "é": 3, WORDS[4]: 4, "pea": 5, 2**70: 6, True: 7, -3: 8, None: 9}
    tables = [{str(n): n + more for n in range(150_000)} | odd for more in range(2)]
    mappers = [mapper_for("(DATA.get(word), DATA.get(n - 3), str(n) in DATA)", x) for x in tables]
    assert list(map(lowerings, mappers)) == [1, 0]
    for mapper in mappers:
        assert check(mapfold.Job(mapper)) == {0: "compiled"}
