"""Mappers that count in `self`, and loops whose order is lost in the shuffle."""

import random
import uuid

import pytest

import mapfold
from tests.compiler.harness import compare, define

JOB = """
from collections import Counter, defaultdict

class Mapper:
    def setup(self):
        self.lines, self.plain, self.counter = 0, {{}}, Counter()
        self.counts = self.alias = defaultdict(int)

    def __call__(self, line):
        word, n = line.split(",")
        n = int(n)
        {}
        if n * 10**17 > 5 * 10**18:  # Too large for a kernel, for n over 92.
            pass
        return []

    def cleanup(self):
        yield None, repr([self.lines, self.plain, self.counter, dict(self.counts)])

mapper = Mapper()
"""
COMPILED = [
    "self.lines += 1",
    "self.lines += n; self.counts[word] += 1; self.counter[word, n % 3] += n > 9",
    "self.plain[word] = self.plain.get(word, 0) + len(word)",
    "for letter in word: self.counter[letter] += -n",
    "self.counts[n % 2 == 0] += 1; self.counts[n % 3] += 1",
    "self.counts[word] += 1\n        if n > 92: self.counts[word] += len(self.counts)",
    "self.counts[word] += 1\n        if n * 10**17 > 5 * 10**18: self.counts.clear()",
]
OTHERS = [
    "self.lines += 1\n        if self.lines == 7: return [(word, n)]",
    "self.counts[word] += 1\n        if len(self.alias) == 3: return [(word, n)]",
    "self.counts[word] += 0.1 if n > 92 else 1",
    "self.lines += 0.1 if n > 92 else 1",
    "try: self.plain[word] += 1\n        except KeyError: self.plain[word] = 5",
    "try: self.counts[word] += 1 // n\n        except ZeroDivisionError: pass",
]


@pytest.fixture
def lines(write):
    chance = random.Random(0)
    rows = ((f"é{chance.randrange(300)}", chance.randrange(93)) for _ in range(3000))
    return write("input", "".join(f"{word},{n}\n" for word, n in rows) + "a,93\nb,1\na,2\n" * 3)


def run_both(job, lines):
    fast = job.run(lines, compile_above=0, workers=1)
    assert list(fast) == list(job.run(lines, compile=False, workers=1))
    return fast.tiers


@pytest.mark.parametrize("statement", COMPILED + OTHERS)
def test_the_attributes_end_as_in_the_interpreter(write, lines, statement):
    tiers = run_both(mapfold.load(write("job.py", JOB.format(statement))), lines)
    assert tiers == {0: "compiled"} or statement not in COMPILED[:5]


def test_more_keys_than_a_table_holds(write):
    lines = write("input", "".join(f"w{n % 270_000},1\n" for n in range(300_000)))
    job = mapfold.load(write("job.py", JOB.format("self.counts[word] += 1")))
    assert run_both(job, lines) == {0: "compiled"}


@pytest.mark.parametrize("pair", ["letter, n", "(n, letter), 1", "n, letter"])
def test_a_loop_over_a_set(write, lines, pair):
    job = f"""
        def mapper(line):
            word, n = line.split(",")
            for letter in set(word):
                yield {pair}

        def reducer(key, values):
            yield key, list(values)
    """
    assert run_both(mapfold.load(write("job.py", job)), lines) == {0: "compiled"}


def test_uuids():
    source = """
        def mapper(line):
            try:
                it = uuid.UUID(line)
            except ValueError:
                return
            yield it, (str(it), f"{it}", it.hex, it == KNOWN, it < KNOWN, it == line, it is None)
    """
    chance = random.Random(0)
    every = [uuid.UUID(int=chance.getrandbits(128)) for _ in range(40)]
    texts = [text for it in every for text in (str(it), it.hex, str(it).upper(), it.hex[1:])]
    odd = [text[:9] + chance.choice("gG-_ é\x10/:@`") + text[10:] for text in texts]
    mapper = define(source, uuid=uuid, KNOWN=every[0])
    assert not compare(mapper, texts)
    compare(mapper, [*odd, every[1].urn, f"{{{every[1]}}}"], least=0.1)
