"""Side data, dicts and sets that job code makes, and lists as values."""

import bisect
import calendar
import collections
import functools
import hashlib
import heapq
import itertools
import json
import math
import operator
import os
import random
import re
import statistics
import string
import time
import types
import urllib.parse

import pytest

import mapfold
from mapfold.examples import votes
from tests.compiler.harness import compare, define, reason

LINES = [
    *("", "a", "a b a", "the cat and the hat", "w7 w8 w39 w40", "3 1 2 3 -1", "7", "2.5 1 1.0"),
    *("é ü é", "Hello, World! (it's) «so»", "a-key-that-is-too-long-for-a-slot w1", "b b b c c a"),
    " ".join(str(n * n % 101) for n in range(300)),
    *("0.125", "-2.675", "1e17", "-0.0004", "1234567.891"),
]
AWKWARD = ["nan nan", "9" * 30, "a\0 a", "a\x0cb", "inf", "61", "big", "x\u2028y", 'say "x"']
Point = collections.namedtuple("Point", "x y", defaults=[0])
NAMES = {
    "STOP": {"the", "and", "a", "é", "a-key-that-is-too-long-for-a-slot"},
    "FROZEN": frozenset(f"w{n}" for n in range(40)),
    "WORDS": [f"w{n}" for n in range(40)],
    "TWENTY": tuple(f"w{n}" for n in range(20)),
    "SQUARES": [n * n for n in range(100)],
    "SCORES": {"a": 1, "cat": -2.5, "é": None, "the": "article", "big": 1 << 70, "7": True},
    "HUGE": {str(n): n for n in range(140_000)},
    "BY_NUMBER": {1: "one", 3: "three", True + 6: "seven"},
    "BY_FLOAT": {1.0: "one", 2.5: "more"},
    "PAIRS": {("a", 1): 2, ("7", 1): 3},
    "ROWS": {"a": ("x", 1), "7": ("y", 2)},
    "RAGGED": {"a": ["x"], "7": ["y", "é", "w7"], "the": []},
    "NESTED": {"a": {"age": 3, "name": "A", "tags": {"b"}}, "7": {"age": 4, "tags": set()}},
    "POINTS": {"a": Point(1, 2), "7": Point(3, 4)},
    "FUNCTIONS": {"a": len, "7": str.upper},
    "TALLY": collections.Counter(a=2),
    "NO_PUNCTUATION": str.maketrans("", "", string.punctuation),
    "SECOND": operator.itemgetter(1),
    "SAME": types.SimpleNamespace(join=lambda items: items),
    "Point": Point,
    "Counter": collections.Counter,
    "defaultdict": collections.defaultdict,
    **{m.__name__: m for m in (heapq, itertools, operator, os, statistics, string, mapfold)},
    **{m.__name__: m for m in (bisect, calendar, functools, hashlib, json, math, time, urllib)},
}

#: W is the line's words, w the first, N the words as ints, and X the line as a float.
EXPRESSIONS = """
[x in STOP for x in W], [x in FROZEN for x in W], w in WORDS, w in TWENTY, len(line) in SQUARES
w in {"a", "7"}, w in ["a", "b"] * 10, w in set(["a", "b"]), len(W) in {1, 2.0}, (w, 1) in PAIRS
SCORES.get(w), w in SCORES, len(SCORES), w in SCORES.keys()
SCORES[w]
HUGE.get(w, -1), BY_NUMBER.get(len(W)), PAIRS.get((w, 1), 0)
BY_FLOAT.get(len(W)), BY_NUMBER.get(len(W) / 1), TALLY[w]
{"a": 1, "7": 2}.get(w, 0), {"a": line, "b": 1}.get(w)
ROWS[w], ROWS.get(w, ("z", 0))[1], POINTS[w].y
len(RAGGED[w]), "|".join(RAGGED[w]), "x" in RAGGED[w], RAGGED[w][-1], RAGGED[w][1:]
NESTED[w]["age"], NESTED[w].get("name"), "b" in NESTED[w]["tags"], list(NESTED[w])
FUNCTIONS[w](line)
WORDS[len(line)], SQUARES[-len(W)], WORDS[len(W) :], WORDS.index(w)
sum(x in line for x in WORDS), [x for x in TWENTY if x in W], [x for x in FROZEN if x in W]
[k for k, v in HUGE.items() if v == len(line)] if w == "a" else [], max(ROWS, key=ROWS.get), len(W)
line.translate(NO_PUNCTUATION), line.translate(str.maketrans("ab«", "xy<")), line.translate({97: "aa"})
[x.strip(string.punctuation) for x in W], "".join(c for c in line if c not in string.punctuation)
os.environ.get("MAPFOLD_UNSET", line), os.getenv("PATH"), "PATH" in os.environ, os.environ["PATH"]
Point(w).x, Point(y=w, x=1)[1], tuple(Point(*W[0].partition("a")[:2]))
SECOND(W), operator.itemgetter(0, -1)(W), next((x for x in W if len(x) > 2), None)
sorted(set(W)), len(set(line)), sorted(set(N), reverse=True)
list(set(W)), list({len(x) for x in W}), list({(x, len(x)) for x in W})
sorted(set(W) & STOP), sorted(set(W) - STOP), sorted(STOP.intersection(W)), sorted(set(W) | {line})
set(W) <= STOP, STOP.isdisjoint(W), set(W) == set(W[1:]), 1.0 in set(N), len(set(N) & set(N[1:]))
list(set(line)), list({x < "c" for x in W}), list({(None, tuple(x)) for x in W}), list(set(W).intersection(W[1::2]))
list(set(N)), list({n * 7**19 // -3 for n in N}), list({n / 7 * 10.0**n for n in N}), list({-n * 5e-324 for n in N})
list(set(W) & set(W[1:])), list(set(W[::2]) & set(W)), list(set(W) - set(W[::2])), list(set(W[:9]) - STOP)
list(STOP.intersection(W)), list(set(W[:4]) & STOP), list({x + "Ā😀"[: len(x) % 3] for x in W})
list(itertools.chain(W, line, {x: 1 for x in W}.keys())), list(itertools.chain.from_iterable(x.split("a") for x in W))
list(itertools.islice(map(int, W), 1)), list(itertools.islice(W, 1, 3)), list(itertools.islice(W, 2, None))
list(itertools.accumulate(N)), list(itertools.accumulate(N, max)), functools.reduce(operator.xor, N, 0), math.prod(N[:3])
list(itertools.takewhile(str.isalpha, W)), list(itertools.product(W[:3], repeat=2)), list(map(operator.mul, N, N[1:]))
list(zip(*[W[at:] for at in range(3)])), list(zip(*[w, line])), calendar.day_abbr[len(W) % 9 - 2], calendar.month_name[len(w)]
[sum(column) for column in zip(*[(len(x), 5) for x in [w] + W])], list(itertools.chain(*W)), math.dist([len(w), 2.5], (1, len(W)))
sorted(set.intersection(*[set(x) for x in [w] + W[:3]])), list(dict.fromkeys(W)), dict(Counter(W) + Counter(line))
{**{"a": 1, "b": w}, "a": line, **ROWS}, dict(w=w, n=1), dict({"a": 1}, b=w), {x: 1 for x in W} | {"a": 2}
json.dumps([line + "\\\\\\n\\x7f\\1😀", {1: None, 2: None}, (True, 0.5)]), json.dumps(line + '"\\t\\x7f', ensure_ascii=False)
json.dumps({"w": w, "a": W}, sort_keys=True, separators=(",", ":")), json.encoder.encode_basestring_ascii(line)
[x * 2 for x in (w, len(W), 0.5)], tuple(x for x in (w[1:], len(w) - 1, None) if x), [[y for y in x] for x in ((w, 1), (1, w))]
list(Counter(W).items()), Counter(line).most_common(2), Counter(W)["b"]
list({x: len(x) for x in W}.values()), dict(zip(W, W[1:])).get("a"), list(dict(enumerate(W)))
heapq.nlargest(2, N), heapq.nsmallest(3, W, key=len), statistics.mean(N)
list(itertools.combinations(W[:5], 2)), list(itertools.combinations(W[:5], 3)), list(itertools.pairwise(W))
list(itertools.permutations(W[:4], 2)), list(itertools.product(W[:3], range(2)))
tuple(W), tuple(sorted(W))[1:], tuple(W) + ("z",), tuple(W) == ("a",), [w, 1, [2.5]], {"w": w, "n": len(W)}
round(X, 2), round(X, 0), "%.2f|%f" % (X, X), f"{X:.0f} {X:.3f}", "{:.1f}".format(int(X))
"%s: %d%% %03d" % (w, len(W), -len(w)), "{1}{0}{x}{{".format(w, 2, x=None), "%s" % W, "%5s" % w, w.zfill(4)
line.encode().decode(), line.encode("ascii", "ignore").decode("ascii"), len(line.encode("utf8")), line.splitlines()
Point(*(line + " y z").split()[:2]).y, Point._make(line.partition("a")[:2]).x
bisect.bisect(SQUARES, len(line)), bisect.bisect_left([1, 3, 3], len(W)), os.path.splitext(line), os.path.basename(line)
hashlib.md5(line.encode()).hexdigest(), json.dumps({"w": w, "W": W}), urllib.parse.urlparse("//a/" + line).path
time.strftime("%Y-%m-%d %a %j %I%p", time.gmtime(X % 9e9 - 1e9)), time.localtime(len(line) * 9**7).tm_wday, time.gmtime(X % 9e9)[1]
time.strftime("%H:%M %y", time.strptime(f"{len(W)}:07 PM", "%I:%M %p")), time.strptime(w[:2] if w == "61" else "7", "%S").tm_sec
""".strip().splitlines()

BODIES = {
    "batches": """
        batch, done = [], []
        for word in line.split():
            if batch and len(word) != len(batch[-1]):
                done.append(batch)
                batch = []
            batch.append(word)
            if len(batch) > 2:
                yield 0, batch
                batch = batch[-1:]
        yield 1, (done, batch)
    """,
    "chosen fields": """
        row = {"text": line, "size": len(line), "first": line[:1] or None, "other": 0.5}
        chosen = {name: row[name] for name in ("size", "text", "first", "size")}
        counts = {name: 0 for name in ["a", "b"]}
        for word in line.split():
            counts[word] = counts.get(word, 0) + 1
        yield 0, (chosen, counts, {name[0]: line for name in ("ab", "ac") if name[0] in line})
    """,
    "a list chosen by a condition": """
        short, long, empty = [], [], []
        for word in line.split(" "):
            (empty if not word else short if len(word) < 3 else long).append(word)
        yield len(empty), (short, long)
    """,
    "seen": """
        seen = set()
        for word in line.split():
            if word not in seen:
                seen.add(word)
                yield word, len(seen)
        for word in seen:
            yield word, 0
    """,
    "counts": """
        counts = {}
        for word in line.split():
            counts[word] = counts.get(word, 0) + 1
        for word, n in counts.items():
            yield word, n
        yield max(counts, key=counts.get, default=""), sum(counts.values())
    """,
    "defaultdict": """
        lengths = defaultdict(int)
        letters = Counter()
        for word in line.split():
            lengths[word[0].lower()] += len(word)
            letters.update(word)
        yield "lengths", sorted(lengths.items(), key=lambda item: -item[1])
        yield "letters", letters.most_common()
    """,
    "removing": """
        words = line.split()
        places = {word: at for at, word in enumerate(words)}
        kinds = set(words)
        places.pop("a", None)
        kinds.discard("the")
        if "b" in words:
            words.remove("b")
            del places["b"]
            del words[0]
        words.insert(1, "new")
        yield places.setdefault("c", -1), (words, list(places), sorted(kinds))
    """,
    "a list that is given away once it is complete": """
        for word in line.split():
            letters = []
            for letter in word:
                letters.append(letter)
            yield word, letters
    """,
    "an item of another type": """
        fields = (line + " x y z").split()
        fields[1] = len(fields[1])
        fields[-1] = fields[-1] == "z"
        yield fields[0], (fields[1] + 1, fields[-1], fields[2:-1], len(fields))
        for field in fields:
            yield field, 1
    """,
    "a record": """
        record = {}
        record["line"] = line
        record["size"] = len(line)
        if len(line) in range(1, 9, 2):
            record["size"] += 0.5
        line = "".join(filter(lambda c: c in line[:3], line))
        yield line, record
    """,
    "finally": """
        try:
            n = 1 // line.split().index("a")
        except (ValueError, ZeroDivisionError):
            n = None
        finally:
            yield "tried", 1
        yield "n", n
    """,
    "counters with computed names": """
        for word in line.split():
            mapfold.count(f"words in {word[0]}", len(word) - 1)
        yield "n", int(line) if line.startswith("9") else 0
    """,
    "lists in a defaultdict": """
        groups = defaultdict(list)
        for at, word in enumerate(line.split()):
            groups[word[0]].append(word)
            if len(groups[word[0]]) > 2 and word not in groups.get("b", ()):
                groups[word[0]].pop(0)
        for first, words in groups.items():
            yield first, words
        yield "all", dict(groups)
    """,
    "lists in a dict": """
        places = {}
        seen = dict()
        for at, word in enumerate(line.split()):
            places.setdefault(word, []).append(at)
            if len(word) not in seen:
                seen[len(word)] = []
            try:
                seen[len(word) + at % 2].extend([word, "é"])
            except KeyError:
                seen[len(word) + 1] = [word]
        yield "places", places
        yield "seen", sorted(seen.items())
    """,
    "sets and dicts in dicts": """
        kinds = defaultdict(set)
        follows = defaultdict(Counter)
        deep = defaultdict(lambda: defaultdict(int))
        last = {}
        for one, other in itertools.pairwise(line.split()):
            kinds[len(one)].add(other)
            follows[one][other] += 1
            deep[one][len(other)] += 2
            last.setdefault(one, {})[other] = len(last)
        yield "kinds", [(size, list(words)) for size, words in kinds.items()]
        yield "follows", [(one, next.most_common(1)) for one, next in follows.items()]
        yield "deep", ([list(each.items()) for each in deep.values()], last)
    """,
    "accumulators in dicts": """
        pairs = defaultdict(lambda: [0, 0.0])
        records = {}
        sides = {"short": [], "long": []}
        for word in line.split():
            pairs[word[0]][0] += 1
            pairs[word[0]][1] += len(word) / 3
            if word not in records:
                records[word] = {"n": 0, "last": ""}
            records[word]["n"] += 1
            records[word]["last"] = word[-1]
            sides["short" if len(word) < 2 else "long"].append(word)
        yield list(pairs.items())[0][0] if pairs else "", (list(pairs.items()), records)
        yield "sides", (sides["short"], sides["long"])
    """,
    "lists in a list": """
        buckets = [[] for _ in range(3)]
        grid = [[0] * 3 for _ in range(2)]
        for at, word in enumerate(line.split()):
            buckets[len(word) % 3].append(word)
            grid[at % 2][len(word) % 3] += at
        yield "both", (buckets, grid)
    """,
    "several at once": """
        short, total = [], [0.0] * 2
        for word in line.split():
            short.append(word[:1])
            total[len(word) % 2] += 1
        yield "made", (short, total)
        words, sizes = zip(*[(word, len(word)) for word in line.split(" ")])
        yield words, sizes
    """,
    "heaps": """
        best, words = [], line.split(" ")
        heapq.heapify(words)
        yield "heap", words[:]
        while words:
            word = heapq.heappop(words)
            if len(best) < 9:
                heapq.heappush(best, (len(word), word))
            else:
                yield heapq.heappushpop(best, (len(word), word))
        yield heapq.heapreplace(best, (1, ""))
        yield "best", best
    """,
    "groups": """
        for size, group in itertools.groupby(line.split(" "), len):
            yield size, (list(itertools.islice(group, 1)), any(w < "b" for w in group))
        yield "left", list(group)
        yield "runs", [(c, len(list(run))) for c, run in itertools.groupby(line)]
    """,
    "a table in the function": """
        totals = {"a": 0, "b": 0}
        for word in line.split():
            try:
                totals[word] += 1
            except KeyError:
                pass
        yield totals["a"], totals["b"]
    """,
}


def mapper_of(body):
    lines = "\n".join("    " + line for line in body.splitlines())
    return define(f"def mapper(line):\n{lines}", **NAMES)


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_expression(expression):
    setup = {"W": "line.split()", "w": "line.split()[0]", "X": "float(line)"}
    setup["N"] = "[int(x) for x in line.split()]"
    used = [name for name in setup if re.search(rf"\b{name}\b", expression)]
    body = "".join(f"{name} = {setup[name]}\n" for name in used)
    bailed = compare(mapper_of(f"{body}yield 0, ({expression})"), LINES + AWKWARD)
    assert not set(bailed) & set(LINES)


@pytest.mark.parametrize("name", BODIES)
def test_statements(name):
    assert not set(compare(mapper_of(BODIES[name]), LINES + AWKWARD)) & set(LINES)


@pytest.mark.parametrize(
    "body",
    [
        "a = []\na.extend(w for w in line.split() if w not in a)\nyield 0, len(a)",
        "a = []\ntry:\n    a.extend(map(int, line.split()))\nexcept ValueError:\n    pass\nyield 0, len(a)",
        "a = line.split()\ng = (w for w in a)\na.append('x')\nyield 0, len(list(g))",
        "d = {line: 1}\nv = d.values()\nd['x'] = 2\nyield 0, sum(v)",
        "d = {line: 1}\nf = d.get\nd['x'] = 2\nyield 0, f('x')",
        "b = []\nc = []\nfor w in line.split():\n    b.append(w)\n    c.append(b)\nyield 0, c",
        "b, c = [], []\nfor w in line.split():\n    b.append(w)\n    c.append(b)\n    b = b\nyield 0, c",
        "b, c = [], []\nfor w in line.split():\n    b.append(w)\n    try:\n"
        "        c.append(b)\n        b = [str(int(w))]\n    except ValueError:\n        pass\nyield 0, c",
        "b, c = [line], []\nfor w in line.split():\n    c.append(b)\n    b = c[0]\n    b.append(w)\nyield 0, c",
        "d = defaultdict(int)\nn = d[line]\nyield n, len(d)",
        "d = defaultdict(int)\nd[line] += len(d)\nyield 0, d[line]",
        "d = defaultdict(int)\ntry:\n    d[line] += int(line)\nexcept ValueError:\n    pass\nyield 0, len(d)",
        "a = []\nd = {line: a}\nd[line].append(1)\nyield 0, a",
        "a = []\nd = {}\nd.setdefault(line, a).append(1)\nyield 0, a",
        "a = []\nd = defaultdict(lambda: a)\nd[1].append(1)\nyield 0, len(d[2])",
        "d = {line: []}\na = d[line]\nd[line].append(1)\nyield 0, a",
        "d = {line: []}\ne = d.copy()\nd[line].append(1)\nyield 0, e",
        "d = {line: []}\ne = dict(d)\nd[line].append(1)\nyield 0, e",
        "d = {line: []}\ne = list(d.values())\nd[line].append(1)\nyield 0, e",
        "d = {line: []}\nd['x'] = d[line]\nd[line].append(1)\nyield 0, d",
        "d = {}\nd[1] = d[2] = []\nd[1].append(line)\nyield 0, d[2]",
        "d = {}\nd.update({line: RAGGED['a'][:]})\nd[line].append('x')\nyield 0, d",
        "d = [[]] * 2\nd[0].append(line)\nyield 0, d",
        "d = [[], []]\ne = d[:]\nd[0].append(line)\nyield 0, e",
        "d = [[], []]\nd[:1][0].append(line)\nyield 0, d",
        "d = {line: [1]}\nfor n in d[line]:\n    if n < 3:\n        d[line].append(n + 1)\nyield 0, d",
        "d = defaultdict(list)\nd[line].append(len(d))\nyield 0, d[line]",
        "d = {}\nd.setdefault(line, []).append(len(d))\nyield 0, d",
        "d = {}\nd.get(line, []).append(1)\nyield 0, d",
        "d = defaultdict(list)\ntry:\n    d[1].append(int(line))\nexcept ValueError:\n    pass\nyield 0, len(d)",
        "d = defaultdict(lambda: mapfold.count('made') or 0)\nd[1] += 1\nd[1] += 1\nyield 0, d[1]",
        "s = set(line.split())\nyield 0, list(s & s)",
        "s = set(range(0, 8 * len(line), 8))\ns -= set(range(len(line)))\nyield 0, list(s)",
        *(
            f"try:\n    yield 0, bool({test}(map(int, ('2 ' + line).split())))\n"
            "except ValueError:\n    yield 1, 1"
            for test in ("{2}.intersection", "set(line).issuperset", "set(range(2, 3)).issubset")
        ),
        "h = line.split()\nsame = h\nheapq.heapify(h)\nyield 0, same",
        "def heappush(h, x):\n    h.append(x)\nh = ['z']\nheappush(h, line)\nyield 0, h",
        "for k, _ in itertools.groupby(line, lambda c: mapfold.count('c')):\n    yield k, 1\n    break",
        "yield 0, list(itertools.product(line, None, repeat=2))",
        "s = set(line.split()) & set(line)\ns.add('z')\nyield 0, list(s)",
        "yield 0, list(set(line.split()).difference(['a']))",
        "yield 0, list(set(line.split()) & STOP)",
        "a = []\nb, c = a, []\nb.append(line)\nyield 0, a",
        "d = dict.fromkeys('ab', [])\nd['a'].append(line)\nyield 0, d",
        "a = {'x': line}\nb = a.copy()\nb['x'] = 1\nyield a['x'], b",
        "yield 0, json.dumps({0.5: line, None: 1, True: 2})",
        "yield 0, json.dumps([float(line), 1 << 70])",
        "for w in {'x', 'yy', 'z', 8, 16, 0}:\n    yield w, 1",
        "yield 0, list(set(line.split()) - {'a'})",
        "yield 0, sorted(set([1.0, 2.0]) & {len(line)})",
        "yield 0, str(Point(line))",
        "a = line.split()\nb = SAME.join(a)\na.append('x')\nyield 0, b",
        "n = 1\nn, f = 2, (\n    lambda: n)\nyield 0, f()",
        "try:\n    raise OSError(2, line)\nexcept FileNotFoundError:\n    yield 0, 1\nexcept OSError:\n    yield 0, 2",
        "try:\n    raise ValueError from line\nexcept ValueError:\n    yield 0, 1",
        "e = 1\ntry:\n    int(line)\nexcept ValueError as e:\n    pass\nyield 0, e is None",
        "yield 0, 1\nif line == 'a':\n    yield 1, set(line)",
        "yield 0, sorted((float(w), 1) for w in (line + ' nan 1').split())",
    ],
)
def test_what_would_differ_is_left_to_cpython(body):
    mapper = mapper_of(body)
    if problem := reason(mapper):
        assert "compiler failed" not in problem
    else:
        compare(mapper, LINES + AWKWARD, least=0)


def test_votes_for_many_candidates_stay_in_the_kernel():
    mapper = functools.partial(votes.mapper, candidates=tuple(f"Name{n}" for n in range(40)))
    assert compare(mapper, ["name7", "NAME39 x", "", "nobody", "é"]) == []


def test_sets_of_every_size_have_cpythons_order():
    chance = random.Random(0)
    sizes = [*range(90), 306, 307, 308, 1228, 1229, 5000, 90_000]
    lines = [" ".join(f"{chance.getrandbits(70) >> n % 70}" for n in range(size)) for size in sizes]
    mapper = mapper_of("yield 0, hash(tuple(set(line.split())))")
    assert compare(mapper, lines) == []


DROPPED = """
def words(line):
    try:
        yield from line.split()
    except:
        mapfold.count("dropped")

def numbers(line):
    for word in words(line):
        yield int(word)

def total(line):
    return sum([int(word) for word in words(line)])

def mapper(line):
    yield "before", 0
    try:
        if line:
            {}
    except ValueError:
        yield "not numbers", 0
"""


@pytest.mark.parametrize(
    "statement", ["yield 0, total(line)", "yield from ((n, 0) for n in numbers(line))"]
)
def test_a_generator_that_a_distant_handler_drops(statement):
    bailed = compare(define(DROPPED.format(statement), **NAMES), LINES, least=0)
    assert bailed == [line for line in LINES if line]


def test_urls():
    chance = random.Random(0)
    starts = ["http://", "https://", "/", "//", "", "HTTP://", "ftp:"]
    pieces = ["a", "b.c", "/", "?", "#", "&", "=", "+", "%41", "%e9", ":", "@", "q=1"] * 3
    pieces += [";", "[", " ", "é"]
    urls = [
        chance.choice(starts) + "".join(chance.choices(pieces, k=chance.randrange(12)))
        for _ in range(3000)
    ]
    body = """
        from urllib.parse import parse_qs, parse_qsl, unquote_plus, urlparse, urlsplit
        yield tuple(urlparse(line)), tuple(urlsplit(line))
        yield unquote_plus(line), (parse_qs(line), parse_qsl(line, keep_blank_values=True))
    """
    assert compare(mapper_of(body), urls) == []


def test_rounding_near_ties():
    chance = random.Random(0)
    numbers = [
        chance.randrange(-(10**n), 10**n) / 10 ** chance.randrange(9) for n in [*range(18)] * 60
    ]
    near = [math.nextafter(x, to) for x in numbers for to in (-math.inf, x, math.inf)]
    parts = [f'round(x, {n}), f"{{x:.{n}f}}"' for n in (0, 1, 2, 3, 6, 15)]
    mapper = mapper_of(f"x = float(line)\nyield 0, ({', '.join(parts)})")
    assert compare(mapper, list(map(repr, near))) == []
