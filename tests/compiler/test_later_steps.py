"""Kernels read the pairs of an earlier step or run, whatever their types."""

import random
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest

import mapfold
from mapfold.api.running import Request, run
from mapfold.model.events import Tier
from mapfold.model.settings import Settings
from mapfold.sources.pairs import Marshalled

JOB = """
import datetime, enum, uuid
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import mapfold

class Colour(enum.Enum):
    WHITE, GREY = 2, 1

class Page(NamedTuple):
    rank: float
    links: tuple

@dataclass
class Node:
    rank: float
    links: list

@dataclass(frozen=True, slots=True)
class Edge:
    source: int
    colour: Colour

class Vertex:
    def __init__(self, edges, distance=None):
        self.edges, self.distance = edges, distance

DAY = datetime.date(2024, 2, 1)

def first(line):
    n = int(line)
    some = [n * each * 37 % 1000 for each in range(1, n % 7 + 1)]
    yield {}

def second(key, value):
    {}

job = mapfold.Job(first).then(second)
"""
CASES = {
    "a dataclass": ("n, Node(n / 2, some)", "value.rank += 1; yield value.rank, value.links"),
    "a named tuple": (
        "n, Page(1.0, tuple(some))",
        "yield sum(value.links), value._replace(rank=0)",
    ),
    "objects as keys": (
        "Edge(n, Colour.GREY if n % 3 else Colour.WHITE), n",
        "yield key.colour.name, (key, key.source + value)",
    ),
    "a plain class": (
        "n, Vertex(some, n if n % 2 else None)",
        "yield key, (value.distance or 0) + len(value.edges)",
    ),
    "objects in a list": (
        "n, [Page(it / 3, (it,)) for it in some]",
        "yield key, [it.rank for it in value]",
    ),
    "sets": ("n, set(some + [n])", "yield 37 in value, list(value)"),
    "a Counter": ("n, Counter(it % 3 for it in some + [n])", "yield value[1], value.most_common()"),
    "a UUID": ("uuid.UUID('%032x' % n), n", "yield str(key), key"),
    "a time": ("n, datetime.time(n % 24, n % 60)", "yield value.hour, value"),
    "tuples of any length": ("n, tuple(some)", "yield len(value), value"),
    "lists that may be empty": (
        "n, (some[:n % 2], some[:n % 3], some[:n % 5])",
        "yield key, value[0] + value[1] + value[2]",
    ),
    "fields that may be None": (
        "n, {'a': n if n % 2 else None, 'b': line if n % 3 else None, 'c': DAY if n % 5 else None}",
        "yield value['a'] or 0, value",
    ),
}


@pytest.fixture
def interpreted(write, monkeypatch):
    """Runs a job with kernels. Gives how many pairs they left to CPython, as workers note them."""
    path, parse = Path(write("interpreted", "")).resolve(), Marshalled.parse

    def noting(syntax, data):
        for batch in parse(syntax, data):
            with open(path, "a") as file:
                print(len(batch.records), file=file)
            yield batch

    def interpreted(job, lines):
        events, settings = [], Settings(workers=1, compile_above=0)
        run(Request(str(Path(job).resolve()), [lines], "out.txt", {}, settings), events.append)
        assert dict(event for event in events if isinstance(event, Tier)) == {0: None, 1: None}
        return sum(map(int, path.read_text().split()))

    monkeypatch.setattr(Marshalled, "parse", noting)
    return interpreted


def numbers(write, count):
    return write("numbers", "".join(f"{n}\n" for n in range(count)))


@pytest.mark.parametrize("case", CASES)
def test_they_are_mapped_by_a_kernel_as_by_cpython(write, cli, interpreted, case):
    job, lines = write("job.py", JOB.format(*CASES[case])), numbers(write, 3000)
    assert interpreted(job, lines) == 0
    assert Path("out.txt").read_text() == cli("run", job, lines, "--no-compile").stdout
    assert "interpreted:" not in cli("explain", "job.py").stdout


def test_a_list_that_may_be_none_can_be_changed(write, cli):
    change = "if value['a'] is not None: value['a'].append(key)\n    yield key, value"
    job = write("job.py", JOB.format("n, {'a': some if n % 2 else None, 'b': n}", change))
    lines = numbers(write, 300)
    slow = cli("run", job, lines, "--no-compile").stdout
    assert cli("run", job, lines, "--compile-above=0").stdout == slow


def test_a_type_that_comes_late_is_compiled_too(write, interpreted):
    late = JOB.format(
        "n, (n, line) if n < 30_000 else (line, n / 2)", "yield 0, len(str(value[0]))"
    )
    late += "job = mapfold.Job(first).then(second, lambda key, values: [(key, sum(values))])\n"
    assert 0 < interpreted(write("job.py", late), numbers(write, 600_000)) < 60_000
    assert Path("out.txt").read_text() == f"0\t{sum(len(str(n)) for n in range(600_000))}\n"


def _shape(chance, depth):
    """A function that makes values which are alike, but for lengths and Nones."""
    inner = [_shape(chance, depth - 1) for _ in range(3 if depth else 0)]
    simple = [lambda: chance.randrange(9), chance.random, lambda: chance.choice(["", "é", "ab"])]
    nested = [
        lambda: [inner[0]() for _ in range(chance.randrange(3))],
        lambda: tuple(inner[0]() for _ in range(chance.randrange(4))),
        lambda: tuple(each() for each in inner),
        lambda: {name: chance.choice([each(), None]) for name, each in zip("abc", inner)},
        lambda: {chance.randrange(9): inner[0]() for _ in range(chance.randrange(3))},
    ]
    return chance.choice(nested * 2 + simple if depth else simple)


def _passed_on(key, value):
    yield key, (value, key)


@pytest.mark.parametrize("seed", range(20))
def test_generated_values_arrive_as_they_were(seed):
    make = _shape(random.Random(seed), 2)
    pairs = [(n, make()) for n in range(600)]
    earlier = mapfold.Job(lambda pair: [pair]).run(records=pairs)
    result = mapfold.Job(_passed_on).run(earlier, compile_above=0, workers=1)
    assert repr(list(result)) == repr([(key, (value, key)) for key, value in pairs])


@pytest.mark.parametrize("edit", [("RED, BLUE", "BLUE, RED"), ("", "")])
def test_a_result_outlives_its_classes(write, edit):
    """As when a notebook's cell runs again, or its module is reloaded."""
    module = """
        from dataclasses import dataclass
        from enum import Enum

        Colour = Enum("Colour", "RED, BLUE")

        @dataclass
        class Tile:
            n: int
            colour: Colour

        def tiles(line):
            yield 0, Tile(int(line), Colour.RED if int(line) % 3 else Colour.BLUE)

        def names(key, tile):
            yield tile.n, (tile.colour.name, tile.colour is Colour.RED)
        """
    module = textwrap.dedent(module)
    write("tiles.py", module)
    numbers(write, 300)
    script = f"""
        import importlib, mapfold, tiles
        old = mapfold.Job(tiles.tiles).run("numbers", compile_above=0)
        assert old.tiers == {{0: "compiled"}} and len(old) == 300
        open("tiles.py", "w").write({module.replace(*edit) + "# Edited"!r})
        importlib.reload(tiles)
        new = mapfold.Job(tiles.tiles).run("numbers", compile_above=0)
        assert list(old) == list(new)
        both = mapfold.Job(tiles.names).run([old, new], compile_above=0, workers=1)
        print(list(both))
        """
    write("script.py", textwrap.dedent(script))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    expected = [(n, ("RED", True) if n % 3 else ("BLUE", False)) for n in range(300)]
    assert done.stdout == f"{expected * 2}\n", done.stderr


def test_a_class_that_only_a_recompiled_kernel_yields(write):
    text = """
        from typing import NamedTuple
        format = "jsonl"

        class Number(NamedTuple):
            value: int

        class Word(NamedTuple):
            value: str

        def mapper(row):
            yield 0, Word(row["v"]) if isinstance(row["v"], str) else Number(row["v"])
    """
    lines = write("in", '{"v": 1}\n' * 10_000 + '{"v": "one"}\n' * 500_000)
    result = mapfold.load(write("job.py", text)).run(lines, workers=1)
    assert Counter(type(value).__name__ for _, value in result) == {"Number": 1e4, "Word": 5e5}
