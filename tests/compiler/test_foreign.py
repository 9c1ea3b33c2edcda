"""Foreign calls: a kernel's results, exceptions and effects against CPython's."""

import gc
import logging
import random
import re
import sys
import textwrap

import pytest

from mapfold.compiler.foreign.profile import Profile
from mapfold.sources.lines import Lines
from tests.compiler.harness import BAILED, Compiled, define, interpreted

PRELUDE = """
import ast, base64, collections, datetime, decimal, fractions, functools, hashlib, html, ipaddress
import json, logging, math, os, pathlib, re, shlex, string, textwrap, unicodedata, uuid, zlib
log = logging.getLogger("foreign")
"""
HUGE = "9" * 30
WORDS = ["10.0.0.1", "8.8.8.8", "::1", "a/b.txt", "é.tar.gz", "[1,2]", "(1,'a')", "x", "7", "-3"]


def lines(count=60):
    """Two words and a number. `int` of a HUGE one bails out, after any calls before it."""
    pick = random.Random(0).choice
    return [f"{pick(WORDS)} {pick(WORDS)} {pick([*'012345', HUGE])}" for _ in range(count)]


class Library:
    """Stands for code that cannot be read, and notes each call."""

    def __init__(self):
        self.calls = []
        source = """
            def note(*args, **named):
                calls.append(repr((args, named)))
                return len(calls)
            def fail(word):
                calls.append(word)
                if len(word) < 3:
                    raise (KeyError if word == "x" else ValueError)(word)
                return word
            def grow(items, word):
                calls.append(word)
                if word == "x":
                    items.append(word) if type(items) is list else items.update(x=word)
                return items if word == "7" else None
            class Box:
                def __init__(self, items=None):
                    self.items = [] if items is None else items
                def push(self, item):
                    calls.append(item)
                    self.items.append(item)
                def __len__(self):
                    return len(self.items)
                def __iter__(self):
                    for item in self.items:
                        calls.append(item)
                        yield item
        """
        self.names = {"calls": self.calls, "__name__": "library", "__file__": "site-packages/x.py"}
        exec(textwrap.dedent(source), self.names)


def job(body, outer=""):
    library = Library()
    source = f"{PRELUDE}{textwrap.dedent(outer)}\ndef mapper(line):\n    a, b, n = line.split()\n"
    source += textwrap.indent(textwrap.dedent(body), "    ")
    names = {name: library.names[name] for name in ("note", "fail", "grow", "Box")}
    return define(source, __name__="job", **names), library.calls


class Tiered:
    """Profiles the first records, compiles, and replays what bails out, as a task does."""

    def __init__(self, mapper, first):
        self.mapper, self.profile = mapper, Profile(mapper)
        self.results = [self.interpret(record) for record in first]
        self.compiled = Compiled(mapper, ascii=False, profile=self.profile)
        assert self.compiled.kernel.guards.remember(1000)
        self.finished = 0

    def interpret(self, record):
        with self.profile.watching():
            result = interpreted(self.mapper, record, Lines("utf-8"))
            if not isinstance(result, Exception):
                self.profile.note_pairs([k for k, _ in result[0]], [v for _, v in result[0]])
        return result

    def __call__(self, record):
        result = self.compiled(record)
        assert self.compiled.kernel.guards.unchanged()
        self.finished += result != BAILED
        return self.interpret(record) if result == BAILED else result


def shown(result):
    return re.sub("0x[0-9a-f]+", "", repr(result))


@pytest.fixture(autouse=True)
def whatever_it_costs(monkeypatch):
    monkeypatch.setattr("mapfold.compiler.foreign.calls._COST_OF_A_CALL", 0)


def agree(body, outer="", least=0.5, first=30):
    records = lines(first + 60)
    mapper, calls = job(body, outer)
    expected = [interpreted(mapper, record, Lines("utf-8")) for record in records]
    twin, twins_calls = job(body, outer)
    tiered = Tiered(twin, records[:first])
    got = [*tiered.results, *map(tiered, records[first:])]
    for record, one, other in zip(records, got, expected, strict=True):
        assert shown(one) == shown(other), record
    assert twins_calls == calls
    sound = sum(not isinstance(each, Exception) for each in expected[first:])
    assert tiered.finished >= least * max(sound, 1), tiered.compiled.kernel.refusals
    return tiered


@pytest.mark.parametrize(
    "expression",
    [
        "ipaddress.ip_address(a).is_private",
        "str(ipaddress.ip_network(a + '/8', strict=False))",
        "ipaddress.ip_address(a) in ipaddress.ip_network('10.0.0.0/8')",
        "pathlib.PurePosixPath(a).suffix.upper()",
        "(pathlib.PurePosixPath(a) / b).parts[-1]",
        "f'{pathlib.PurePosixPath(a)!r:>30} {fractions.Fraction(len(a), 3)}'",
        "pathlib.PurePosixPath(a).suffixes",
        "[each[1:] for each in pathlib.PurePosixPath(a).suffixes if each != '.gz']",
        "ast.literal_eval(a)",
        "'-'.join(shlex.split(line)[:2])",
        "base64.b64encode(a.encode()).decode()",
        "hashlib.md5(a.encode()).hexdigest()[:4]",
        "zlib.crc32(a.encode()) % 7",
        "uuid.uuid5(uuid.NAMESPACE_DNS, a).hex",
        "float(fractions.Fraction(len(a), 7) + 1)",
        "sorted(line.split(), key=pathlib.PurePosixPath)",
        "re.findall(re.escape(a[0]), line)",
        "os.path.split(a)",
        "note(*(a, b), 1, *[n], last=a)",
        "(pathlib.PurePosixPath(a).suffixes or None) is None",
        "isinstance(ipaddress.ip_address(a), ipaddress.IPv4Address)",
        "datetime.date.fromordinal(700000 + len(a))",
        "{'name': pathlib.PurePosixPath(a).name, 'all': pathlib.PurePosixPath(a).suffixes}",
        "note(a, [b, 1], {'k': a}, (1.5, None), flag=True, all=line.split())",
        "note(datetime.date(2020, 1, 1 + len(a)), collections.Counter(line.split()))",
        "sum(note(word) for word in line.split())",
        "'+'.join(str(note(word)) for word in line.split())",
        "sorted(line.split(), key=lambda word: -note(word))",
        "max(line.split(), key=lambda word: note(word) % 3)",
        "any(note(word) % 3 == 0 for word in line.split())",
        "{word: note(word) for word in line.split()}",
        "note(note(a), note(b)) if note() % 2 and not note(a) % 3 else 0",
    ],
)
def test_expressions(expression):
    agree(f"value = {expression}\nyield int(n), value")


@pytest.mark.parametrize(
    "body",
    [
        "note(a)\nyield a, int(n)\nnote(b)",
        """
        try:
            word = fail(a)
        except ValueError:
            word = str(note(a))
        yield word, int(n)
        """,
        """
        box = Box()
        size, was_empty = len(box), not box
        box.push(a)
        for word in box:
            yield word, size + was_empty
        box.push(int(n))
        first, second = box
        yield first, second
        """,
        """
        digest = hashlib.sha1()
        digest.update(a.encode())
        number = int(n)
        digest.update(b.encode())
        yield digest.hexdigest(), number
        """,
        """
        total = fractions.Fraction(0)
        for word in a, b:
            total += fractions.Fraction(1, len(word))
        yield str(total), int(n)
        """,
        """
        words = same = shlex.split(line)
        words += [a]
        yield len(same), int(n)
        """,
        """
        def size(items):
            return len(items) if items else -1
        words, none = line.split(), pathlib.PurePosixPath("x").suffixes
        yield (size(words), size(none), size(words[:1])), note(a)
        yield a, int(n)
        """,
        """
        queue = collections.deque(line.split())
        while queue:
            yield queue.popleft(), 1
        yield a, int(n)
        """,
    ],
)
def test_a_call_runs_once_though_its_record_bails_out(body):
    agree(body)


@pytest.mark.parametrize(
    "body",
    [
        "items = line.split()\nsame = grow(items, a)\nyield len(items), same is None",
        "items = {'a': a}\ngrow(items, a)\nyield len(items), int(n)",
        "items = {'a': 'b'}\ngrow(items, a)\nyield len(items), int(n)",
        "items = [a]\ngrow(items, '7')\nBox(items if a == 'x' else None).push(b)\nyield len(items), 1",
        "items = [[a], [b]]\nBox(items)\ngrow(items[1], a)\nyield repr(items), int(n)",
        "items = [a]\ngrow((items,)[0], a)\nyield len(items), int(n)",
    ],
)
def test_a_change_to_a_lent_container_is_seen(body):
    agree(body)


def test_a_container_that_a_call_only_keeps_costs_no_bail_out():
    body = """
        items = [a]
        box = Box(items)
        size = len(items)
        if b == "x":
            box.push(b)
        number = int(n)
        if a == "7":
            box.push(a)
        yield (size, len(items), len(box)), number
    """
    agree(body)


def test_a_container_that_a_call_keeps_stays_one_with_the_original():
    body = """
        items = [a]
        box = Box(items if a == "x" else None)
        box.push(b)
        yield len(items), len(box)
    """
    agree(body)


@pytest.mark.parametrize(
    "outer, body",
    [
        ("SEEN = []", "before = len(SEEN)\ngrow(SEEN, a)\nyield before, (len(SEEN), int(n))"),
        ("ALL = {'k': []}\nK = ALL['k']", "grow(K, a)\nyield len(ALL['k']), int(n)"),
        ("SEEN = set()", "if a not in SEEN:\n    SEEN.add(a)\nyield len(SEEN), int(n)"),
        ("SIZES = {}", "if a not in SIZES:\n    SIZES[a] = note(a)\nyield SIZES[a], int(n)"),
        ("BOX = Box()", "size = len(BOX.items)\nBOX.push(a)\nyield size, int(n)"),
        (
            """
            total = 0
            def bump():
                global total
                total += 1
            """,
            "before = total\nbump()\nyield before, (total, int(n))",
        ),
        (
            """
            class Tally:
                total = 0
                def bump(self):
                    self.total += 1
            TALLY = Tally()
            """,
            "before = TALLY.total\nTALLY.bump()\nyield before, (TALLY.total, int(n))",
        ),
        (
            """
            @functools.lru_cache(maxsize=2)
            def size(word):
                note(word)
                return len(word), word[0]
            """,
            "length, first = size(a)\nyield first, length + int(n)",
        ),
    ],
)
def test_what_a_call_changes_is_no_constant(outer, body):
    agree(body, outer)


def test_a_logger_sees_the_line_of_the_job(caplog):
    caplog.set_level(logging.INFO, "foreign")
    agree("log.info('got %s', a)\nlog.warning('%d', note(a) + int(n))\nyield a, 1")
    seen = [(each.funcName, each.lineno, each.getMessage()) for each in caplog.records]
    assert len(seen) == 360 and seen[:180] == seen[180:]


def test_a_handler_that_logs_its_exception_is_left_to_cpython(caplog):
    agree("try:\n    fail(a)\nexcept ValueError:\n    log.exception('bad')\nyield a, 1")
    assert caplog.records and all(each.exc_info[0] is ValueError for each in caplog.records)


def test_types_that_the_profile_missed_bail_out():
    tiered = agree("yield a, ast.literal_eval(n if a != 'x' else repr(a))", first=2)
    assert tiered.finished < 60


STATEMENTS = [
    "x = note(x, y)",
    "y = fail(a)",
    "y = pathlib.PurePosixPath(b).stem",
    "x += int(n)",
    "box.push(y)",
    "x += len(box)",
    "grow(words, b)",
    "x += len(words)",
    "yield y, x",
    "if box:\n    y = str(note(y))",
    "for word in box:\n    x += len(word)",
    "try:\n    y = fail(b)\nexcept ValueError:\n    x = note()",
    "x = helper(y) + helper(x)",
    "words = pathlib.PurePosixPath(a).suffixes",
    "y = (words and words[0]) or y",
    "Box(words if a == 'x' else None).push(b)",
    "x += sum(1 for word in words if note(word) % 2)",
    "table = {'a': y}\ngrow(table, b)\nx += len(table)",
]


@pytest.mark.parametrize("seed", range(16))
def test_random_mappers(seed):
    chosen = random.Random(seed).choices(STATEMENTS, k=7)
    body = ["x, y, box, words = 0, a, Box(), line.split()", *chosen, "yield y, x + int(n)"]
    agree("\n".join(body), "def helper(item):\n    return note(item) % 5", least=0.3, first=60)


def test_no_reference_is_leaked():
    body = """
        box = Box()
        try:
            fail(a)
        except ValueError:
            box.push(MARK)
        note(MARK, (a, 1.5), [b], {"k": a}, datetime.date(2020, 1, 1 + len(a)), a.encode())
        grow([a], b)
        yield [word for word in shlex.split(line)][0], (int(n), shlex.split(a))
    """
    mapper, calls = job(body, "MARK = object()")
    tiered, records = Tiered(mapper, lines()), lines(200)

    def held():
        for record in records:
            tiered(record)
        calls.clear()
        gc.collect()
        return sys.getrefcount(mapper.__globals__["MARK"]), sys.getallocatedblocks()

    held()
    (references, blocks), (references_after, blocks_after) = held(), held()
    assert tiered.finished > 200
    assert references_after == references and blocks_after - blocks < 20
