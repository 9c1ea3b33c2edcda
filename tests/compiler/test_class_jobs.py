"""Objects of the job's own classes as keys and values, through the shuffle and into files."""

import random
from pathlib import Path

import pytest

import mapfold

JOB = """
import enum, uuid, zlib
from dataclasses import dataclass
from typing import NamedTuple

class Level(enum.Enum):
    WARN = "w"
    INFO = "i"
    ERROR = "e"

class Verb(enum.StrEnum):
    PUT = "w"
    GET = "i"
    CUT = "e"

@dataclass(frozen=True, order=True)
class Place:
    word: str
    n: int

@dataclass(frozen=True, slots=True)
class Tag:
    level: Level
    even: bool

@dataclass
class Entry:
    level: Level
    place: Place
    size: float

    @property
    def is_bad(self):
        return self.level is not Level.INFO

    def scaled(self, by):
        return self.size * by

class Pair(NamedTuple):
    word: str
    n: int

class Plain:
    def __init__(self, n):
        self.n = n
        if n % 2:
            self.odd = True

def mapper(line):
    letter, word, n = line.split(",")
    level, n = Level(letter), int(n)
    entry = Entry(level, Place(word, n), n / 4)
    if n * 10**17 > 5 * 10**18:  # Too large for a kernel, for n over 92.
        pass
    {}

def reducer(key, values):
    {}
"""
TOTAL = "yield key, sum(values)"
EACH = "for value in values: yield key, value"
IN_PYTHON = "yield ascii([key]), ascii(list(values)[:9])"
FIELDS = (
    "yield key, (sum(e.size for e in values if e.is_bad), max(e.place.n for e in values),"
    " sum(e.scaled(2) for e in values), len(values))"
)
CASES = {
    "enum keys": ("yield level, n; yield (word, level), 1; yield None, 2", TOTAL),
    "keys that are strings too": ("yield Verb(letter), n", TOTAL),
    "keys that equal strings": ("yield Verb(letter), n; yield 'i', 1; yield word, 1", TOTAL),
    "dataclass keys": (
        "yield entry.place, 1; yield Tag(level, n % 2 == 0), n; yield level, 1",
        TOTAL,
    ),
    "named keys": ("yield Pair(word, n % 5), n", TOTAL),
    "named keys that equal tuples": ("yield Pair(word, n % 5), n; yield (word, 1), n", IN_PYTHON),
    "keys for Python": ("yield (Tag(level, n < 9), Pair(word, 1)), n", IN_PYTHON),
    "values": ("yield word, entry; yield word, (level, Pair(word, n))", EACH),
    "values for Python": ("yield word, [entry]; yield word, {'a': Pair(word, n)}", IN_PYTHON),
    "plain values": ("yield word, Plain(n)", "yield key, [vars(each) for each in values]"),
    "folded fields": ("yield level, entry", FIELDS),
    "the best value": ("yield word, entry", "yield key, max(values, key=lambda e: e.size)"),
    "the least": ("yield level, Pair(word, n)", "yield key, min(values)"),
    "the least dataclass": ("yield level, Place(word, n)", "yield key, min(values)"),
    "the top few": ("yield level, Place(word, n)", "yield key, sorted(values)[-3:]"),
    "sorted values": ("yield level, entry.place", "yield key, sorted(values)[len(values) // 2]"),
}


@pytest.fixture
def lines(write):
    chance = random.Random(0)
    words = ["", "a", "é", "it's", "a-word-that-does-not-fit-in-a-slot"]
    rows = ((chance.choice("wie"), chance.choice(words), chance.randrange(94)) for _ in range(2000))
    return write("input", "".join(f"{a},{b},{n}\n" for a, b, n in rows))


def compare(job, lines, suffix="", **settings):
    fast = job.run(lines, output="fast" + suffix, compile_above=0, workers=1, **settings)
    slow = job.run(lines, output="slow" + suffix, compile=False, workers=1, **settings)
    for part in [Path("slow" + suffix)] if suffix else Path("slow").glob("part-*"):
        assert part.read_bytes() == Path(str(part).replace("slow", "fast")).read_bytes()
    assert fast.counters["Reduce input groups"] == slow.counters["Reduce input groups"]
    return fast


@pytest.mark.parametrize("case", CASES)
def test_equals_the_interpreter(write, lines, case):
    job = mapfold.load(write("job.py", JOB.format(*CASES[case])))
    assert compare(job, lines, reducers=3 if "keys" in case else 1).tiers == {0: "compiled"}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_other_formats_spell_them_as_the_interpreter_does(write, lines, suffix):
    source = JOB.format("yield (Verb(letter), Pair(word, n)), (level, entry)", EACH)
    compare(mapfold.load(write("job.py", source)), lines, suffix)


def test_a_reducer_that_reads_fields_folds(write, cli):
    explained = cli("explain", write("job.py", JOB.format(*CASES["folded fields"]))).stdout
    assert "not folded" not in explained and "folded" in explained and "native" in explained


@pytest.mark.parametrize("tier", ["--no-compile", "--compile-above=0"])
def test_the_least_of_ordered_dataclasses_is_folded(write, cli, lines, tier):
    source = JOB.format("yield 0, Place(word, -n)", "yield key, min(values)")
    done = cli("run", write("job.py", source), lines, tier)
    assert done.stdout == "0\tPlace(word='', n=-93)\n"
    assert "without folding" not in done.stderr and "Spilled Records=2000" not in done.stderr


def test_local_classes_come_back_to_a_python_caller(lines):
    from dataclasses import dataclass

    @dataclass(frozen=True)
    class Word:
        text: str

    def mapper(line):
        yield Word(line.split(",")[1]), Word(line[0])

    def reducer(key, values):
        yield key, values[0]

    job = mapfold.Job(mapper, reducer)
    assert list(job.run(lines, compile_above=0)) == list(job.run(lines, compile=False))


KEYS = {
    "uuid.UUID(int=n << 100 | 7)": "00000000-0000-0000-0000-000000000007",
    "__import__('numpy').int32(n)": "0",
    "__import__('numpy').bool_(n)": "False",
    "__import__('numpy').datetime64(n, 'D')": "1970-01-01",
    "level": "Level.WARN",
    "Place(word, 9 - n)": "Place(word='', n=-84)",
}


@pytest.mark.parametrize("key", KEYS)
def test_keys_arrive_in_order(write, cli, lines, key):
    job = write("job.py", JOB.format(f"yield {key}, 1", TOTAL))
    assert cli("run", job, lines).stdout.partition("\t")[0] == KEYS[key]


@pytest.mark.parametrize("key", ["entry", "Plain(n)", "Place(word, float('nan'))", "Place([], 1)"])
def test_what_has_no_order_or_no_hash_is_refused(write, cli, lines, key):
    job = write("job.py", JOB.format(f"yield {key}, 1", TOTAL))
    assert "cannot be a key" in cli("run", job, lines, status=1).stderr


@pytest.mark.parametrize("kind", ["Pair", "Place"])
@pytest.mark.parametrize(
    "chosen", ["min(FEW, key=lambda each: abs(each.n - n))", "FEW[1] if n % 2 else FEW[0]"]
)
def test_constant_objects_can_be_yielded(write, kind, chosen):
    text = JOB.format(f"it = {chosen}\n    yield it, (it, n)", IN_PYTHON)
    text += f"FEW = [{kind}(str(n), n * 11) for n in range(8)]\n"
    job, lines = mapfold.load(write("job.py", text)), [f"w,a,{n % 90}" for n in range(900)]
    result = job.run(write("in", "\n".join(lines)), compile_above=0)
    assert list(result) == list(job.run(records=lines))
    assert result.tiers == {0: "compiled"}
