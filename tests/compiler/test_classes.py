"""The job's own classes, `match` and `with suppress`, in kernels and in CPython."""

import itertools
import random
import sys
import textwrap
from types import ModuleType

import pytest

from mapfold.analysis.effects import is_stateless
from mapfold.analysis.syntax import remember
from tests.compiler.harness import compare, reason

CLASSES = """
import dataclasses, enum, functools, json
from contextlib import suppress
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

class Level(enum.Enum):
    WARN = "w"
    INFO = "i"
    ERROR = "e"
    FATAL = "e"

    @property
    def is_bad(self):
        return self in (Level.WARN, Level.ERROR)

    @classmethod
    def of(cls, n):
        return cls.ERROR if n > 5 else cls.INFO

class Verb(str, enum.Enum):
    PUT = "w"
    GET = "i"
    OTHER = "?"

    @classmethod
    def _missing_(cls, value):
        return cls.OTHER if value else None

class Size(enum.IntEnum):
    BIG = 7
    NONE = 0
    ONE = 1

class Word(enum.StrEnum):
    I = enum.auto()
    W = enum.auto()

    def __str__(self):
        return f"<{self.name}>"

Many = enum.Enum("Many", {f"N{n}": n for n in range(-20, 20)})
WEIGHTS = {Level.INFO: 1.5, Level.ERROR: 10.0}
LEVELS = {"w": Level.WARN, "x": Level.INFO}
LOUD = frozenset({Level.ERROR})

@dataclass(frozen=True, order=True)
class Point:
    x: int
    y: float = 0.5

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def __radd__(self, other):
        return self if other == 0 else NotImplemented

    def __abs__(self):
        return abs(self.x)

ORIGIN = Point(0)

@dataclass(slots=True)
class Entry:
    word: str
    n: int
    scale: InitVar[int] = 2
    tags: list = field(default_factory=list, compare=False)
    double: int = field(init=False, repr=False)
    LIMIT = 3

    def __post_init__(self, scale):
        if self.n == 4:
            raise ValueError("four")
        self.double = self.n * scale

    @property
    def is_large(self):
        return self.n > self.LIMIT

    @classmethod
    def parse(cls, line):
        word, n = line.split(",")[:2]
        return cls(word, int(n))

    @staticmethod
    def twice(x):
        return x * 2

@dataclass(frozen=True)
class Tidy:
    word: str

    def __post_init__(self):
        object.__setattr__(self, "word", self.word.upper())

class Totals:
    def __init__(self, start=0):
        self.total = start
        self.count = 0

    def add(self, n):
        self.count += 1
        self.total += 10 // n
        return self.count

    def __len__(self):
        return self.count

class Named(Totals):
    def __init__(self, name, start):
        super().__init__(start)
        self.name = name
        self.add(3)

    def __repr__(self):
        return f"{self.name}:{self.total}"

class Pair(NamedTuple):
    word: str
    n: int = 1

    @property
    def size(self):
        return len(self.word) * self.n

    def flipped(self):
        return self._replace(n=-self.n)

@functools.total_ordering
class Version:
    __slots__ = ("n",)

    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n

    def __lt__(self, other):
        return self.n < other.n
"""
_numbers = itertools.count()
_chance = random.Random(0)
WORDS = ["w", "i", "e", "w", "i", "e", "x", "", "it's", "é", "INFO", "FATAL"]
RECORDS = [
    ",".join([word, str(n), *_chance.sample(WORDS, _chance.randrange(3))])
    for word in WORDS
    for n in (-3, 0, 1, 4, 7, _chance.randrange(99))
]


def mapper(body):
    """Classes of one name cannot share a process, so all jobs have the same ones."""
    if "own_classes" not in sys.modules:
        module = sys.modules["own_classes"] = ModuleType("own_classes")
        remember("<own classes>", CLASSES)
        exec(compile(CLASSES, "<own classes>", "exec"), vars(module))
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
    source = (
        "def mapper(line):\n    word, n, *rest = line.split(',')\n    n = int(n)\n"
        f"    try:\n{body}\n    except (ValueError, KeyError, AttributeError):\n        yield 0, 0\n"
    )
    file, names = f"<classes {next(_numbers)}>", dict(vars(sys.modules["own_classes"]))
    remember(file, source)
    exec(compile(source, file, "exec"), names)
    return names["mapper"]


EXACT = [
    "it = Level(word)\nyield it, (it.name, it.value, it.is_bad, it is Level.FATAL, it != Level.INFO)",
    "it = Level[word]\nyield str(it), (repr(it), f'{it} {it:>12}', it == word, bool(it))",
    "it = Level.of(n)\nyield it, (WEIGHTS[it], it in LOUD, it in {Level.INFO, Level.WARN})",
    "yield WEIGHTS.get(Level(word), 0.0), (LEVELS.get(word), word in Level.__members__)",
    "yield len(Level), [it.name for it in Level if it.value != word]",
    "it = Verb(word)\nyield it, (it == 'w', it.upper(), it < 'j', f'{it}', it + '!', len(it))",
    "it = Size(n)\nyield it, (it + 1, it > 1, int(it), bool(it), f'{it:03d}', str(it), -it)",
    "it = Word(word)\nyield str(it), (it.value, isinstance(it, str), it == Verb.GET)",
    "yield Many(n), Many[f'N{n}'].value",
    "seen = {}\nfor it in (Level.of(n), Level(word)):\n    seen[it] = seen.get(it, 0) + 1\n"
    "yield 0, [(key.name, count) for key, count in seen.items()]",
    "p = Point(n)\nyield p, (p + Point(1, y=2.0), abs(p), p == ORIGIN, p < Point(1), p == n, str(p))",
    "ps = [Point(len(w), 1.0) for w in rest] + [Point(n)]\nyield max(ps), (sorted(ps), sum(ps))",
    "yield len({Point(n), Point(1), Point(n)}), dataclasses.replace(Point(n), y=2.0)",
    "yield dataclasses.astuple(Point(n)), dataclasses.asdict(Point(n))",
    "e = Entry.parse(line)\nyield e.word, (e, e.double, e.is_large, e.twice(n), e == Entry('w', 1))",
    "e = Entry(n=n, word=word, scale=5, tags=rest)\ne.n += 1\nyield repr(e), (e, len(e.tags))",
    "yield 0, (getattr(Point(n), 'z', 3), hasattr(Point(n), 'x'), Point(n).z if n > 5 else 1)",
    "yield Point(**{'x': n}), Pair(**dict(zip(['n', 'word'], [word, word + '!'])))",
    "yield '%s %s' % (Level(word), Point(n)), word == Verb.GET or word in (Verb.PUT, Verb.GET)",
    "yield Tidy(word), Tidy(*[word]) == Tidy('W')",
    "t = Totals()\nfor w in rest:\n    t.add(len(w) + 1)\nyield bool(t), (t.total, t.add(5), len(t))",
    "t = Named(word, n)\nt.name += '!'\nyield f'{t}', (isinstance(t, Totals), type(t).__name__)",
    "p = Pair(word, n)\nyield p, (p.size, p.flipped(), p == (word, 1), p < Pair('j'), p._asdict())",
    "p = Pair(word)\nyield repr(p), (p + (1,), p.count(1), len({p, Pair('w')}))",
    "yield Version(n) >= Version(1), (Version(n) != Version(0), max(Version(n), Version(2)).n)",
    "with suppress(ValueError, ZeroDivisionError):\n    yield 1, 10 // n\n    yield 2, int(word)\n"
    "    return\nyield 3, n",
    """
    match line.split(","):
        case ["w", count]: yield 1, count
        case ["i" | "e" as level, _, *more] if more: yield level, more
        case [first, *_, "w"]: yield 3, first
        case _: yield 4, None
    """,
    """
    match (word or None, n), Level.of(n):
        case (None, _), _: yield 1, 0
        case (str(text), 0 | 1 as small), Level.INFO: yield text, small
        case (_, int()), Level.ERROR: yield 3, n
    """,
    """
    match Point(n) if n > 0 else Pair(word, n) if n else {"word": word, "n": [n]}:
        case Point(1, y): yield 1, y
        case Point(x=x) if x > 5: yield 2, x
        case Pair(size=-3): yield 3, 0
        case {"word": "w", "n": [count]}: yield 4, count
        case {"other": _}: yield 5, 0
        case (text, _): yield 6, text
    """,
]


@pytest.mark.parametrize("body", EXACT)
def test_it_agrees_and_keeps_no_state(body):
    function = mapper(body)
    compare(function, RECORDS, least=0.9)
    assert is_stateless(function) or "getattr" in body or "__name__" in body or "ORIGIN" in body


@pytest.mark.parametrize(
    "body",
    [
        "a = Totals()\nb = a\na.total = n\nyield 0, b.total",
        "a = Totals()\nb = [a]\na.add(1)\nyield 0, b[0].total",
        "a = Totals()\nget = lambda: a.total\na.total = n\nyield 0, get()",
        "a = Totals()\ndef bump(it):\n    other = it\n    other.total = n\nbump(a)\nyield 0, a.total",
        "a = Totals()\ntry:\n    a.add(n)\nexcept ZeroDivisionError:\n    pass\nyield 0, a.count",
        "a = [n]\nmatch a:\n    case [_] as b: b[0] += 1\nyield 0, a[0]",
        "a = [n]\nmatch a, 1:\n    case b, _: b.append(1)\nyield 0, len(a)",
        "p = Point(n)\np.x = 1\nyield 0, p",
        "e = Entry(word, n)\ne.other = 1\nyield 0, e",
        "e = Entry(word, n)\ne.tags.append(1)\nyield 0, e",
        "yield 0, Totals() == Totals()",
        "yield 0, list({Level(word), Level.INFO})",
        "yield 0, list(set([Verb(word), Verb.GET]))",
        "try:\n    yield 0, '-'.join([Verb(word)])\nexcept TypeError:\n    yield 1, 1",
        "try:\n    yield 0, (float(Size(n)), 'ab'[Size(n)], 'w'.startswith(Verb(word)))\n"
        "except TypeError:\n    yield 1, 1",
        "yield 0, ({'w': 1}.get(Verb(word)), Verb(word) in 'w', json.dumps([Size(n), Pair('a')]))",
    ],
)
def test_what_a_kernel_cannot_follow_is_left_to_cpython(body):
    function = mapper(f"if word == 'x':\n    yield 0, 0\n    return\n{body}")
    assert reason(function) is None
    compare(function, RECORDS, least=0)


@pytest.mark.parametrize(
    "member",
    [
        "def __post_init__(self): SEEN.append(self.n)",
        "def __post_init__(self): self.shared.append(1)",
        "def __post_init__(self): type(self).count = 1",
        "def __bool__(self): return bool(SEEN.pop())",
        "@property\n    def size(self): return SEEN.pop()",
        "@functools.cached_property\n    def size(self): return SEEN.pop()",
        "def check(self): self.shared.append(1)",
        "def check(self): self.kept.append(1)",
        "ticket: int = dataclasses.field(default_factory=SEEN.pop)",
    ],
)
def test_state_behind_a_class_is_not_overlooked(member):
    source = (
        "import dataclasses, functools\nSEEN = []\n@dataclasses.dataclass\nclass Thing:\n"
        "    n: int\n    kept: list\n    shared = []\n    size = 1\n    def check(self): pass\n    {}\n"
        "def mapper(line):\n    it = Thing(1, SEEN)\n    it.check()\n    yield bool(it), it.size\n"
    )
    for text, expected in ((source.format("pass"), True), (source.format(member), False)):
        file, module = f"<classes {next(_numbers)}>", ModuleType("stateful_classes")
        remember(file, text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, module.__name__, module)
            exec(compile(text, file, "exec"), vars(module))
            assert is_stateless(module.mapper) is expected
