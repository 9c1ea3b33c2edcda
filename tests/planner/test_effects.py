import pytest

from mapfold.analysis.effects import is_pure, is_stateless

ABOVE = """
from collections import Counter, defaultdict, namedtuple
from math import sqrt
NAMES = {"a": "Ann"}
NESTED = {"a": [1]}
SEEN = []
LAZY = defaultdict(int)
TICKS = itertools.count()
WORD = re.compile("a+")
find, remember = WORD.findall, SEEN.append
Row = namedtuple("Row", "a b")
def median(xs):
    xs.sort()
    return xs[len(xs) // 2]
def push(xs, x): xs.append(x)
def cached(x, memo={}): return memo.setdefault(x, len(memo))
def seen(): return SEEN
def each():
    yield SEEN
def factorial(n): return n * factorial(n - 1) if n else 1
@functools.cache
def shared(): return []
class Bad(ValueError): "No code."
class Noted(Bad):
    def __init__(self, x): SEEN.append(x)
"""

STATELESS = [
    "try: raise Bad(key)\nexcept Bad: raise json.JSONDecodeError(key, key, 0)",
    "yield key, sum(values) / len(values)",
    "yield key, statistics.median(values), sqrt(2), math.pi, factorial(3)",
    "yield key, median(list(values))",
    "yield NAMES.get(key, key), ','.join(sorted(set(map(str, values))))",
    "yield NAMES[key].upper(), NESTED[key][0], find(key), WORD.match(key).group(0)",
    "xs = sorted(values, key=lambda v: v[1], reverse=True)\nxs.pop()\nxs[0].sort()",
    "d = defaultdict(list)\nfor a, b in values: d[a].append(NAMES[b])\nyield key, json.dumps(d)",
    "c = Counter()\nfor v in values: c[v] += 1\nyield from c.most_common(3)",
    "d = {}\nfor a, b in values: d.setdefault(a, []).append(b)\ndel d[key]",
    "h = []\nfor v in values: heapq.heappush(h, v)\nyield key, heapq.nlargest(2, h)",
    "a, b = [], []\nfor t, v in values: (a if t else b).append(v)\nreturn itertools.product(a, b)",
    "print(key, file=sys.stderr)\nsys.stderr.write(f'{key}')\nprint(NESTED)",
    "yield datetime.datetime.strptime(key, '%Y').year, datetime.timedelta(1).total_seconds()",
    "try: yield key, Row(*values).a\nexcept (ValueError, KeyError) as e: raise TypeError(str(e))",
    "import math\nfrom operator import itemgetter\nyield math.e, max(values, key=itemgetter(1))",
    "t = 0\nfor v in values: t += v * len(NAMES[key])\nmine = list(SEEN)\nmine.append(t)",
    "def half(x): return x / 2\nyield key, [half(SEEN) for SEEN in values]",
]
STATEFUL = [
    "raise Noted(key)",
    "Bad(SEEN).args[0].append(key)",
    "global N\nN = 1",
    "SEEN.append(key)",
    "NAMES[key] = 1",
    "del NAMES[key]",
    "NESTED[key].append(1)",
    "NESTED[key][0] += 1",
    "NESTED.get(key).append(1)",
    "NAMES.get(key, SEEN).append(1)",
    "xs = SEEN\nxs += [1]",
    "xs = values or SEEN\nxs.clear()",
    "xs = []\nfor v in values:\n  xs.append(1)\n  xs = SEEN",
    "a = []\nb = a\nb.append(SEEN)\na[0].append(1)",
    "a = []\nb = a\nb += [SEEN]\na[0].append(1)",
    "for xs in list(NESTED.values()): xs.append(1)",
    "dict(a=SEEN)['a'].append(1)",
    "dict.fromkeys('a', SEEN)['a'].append(1)",
    "Row(SEEN, 1).a.append(1)",
    "defaultdict(seen)[1].append(1)",
    "max(values, default=SEEN).append(1)",
    "[x for x in [SEEN]][0].append(1)",
    "[SEEN for SEEN in values]\nSEEN.append(1)",
    "push(SEEN, 1)",
    "push(*[SEEN, 1])",
    "list(map(push, [SEEN], [1]))",
    "list(map(SEEN.append, values))",
    "list.append(SEEN, 1)",
    "remember(1)",
    "heapq.heappush(SEEN, 1)",
    "f = heapq.heappush\nf(SEEN, 1)",
    "(lambda xs: xs.append(1))(SEEN)",
    "seen().append(1)",
    "next(each()).append(1)",
    "shared().append(1)",
    "yield cached(key)",
    "yield LAZY[key]",
    "yield next(TICKS)",
    "yield random.random()",
    "yield datetime.datetime.now()",
    "f = datetime.datetime.now\nyield f()",
    "reducer.calls = 1",
    "setattr(reducer, 'calls', 1)",
    "SEEN.__iadd__([1])",
    "operator.iadd(SEEN, [1])",
    "open('log', 'a').write(key)",
    "print(key, file=values)",
    "globals()['N'] = 1",
    "yield undefined",
    "yield values.whatever()",
]


@pytest.mark.parametrize("body", STATELESS)
def test_stateless(reducer, body):
    assert is_stateless(reducer(body, ABOVE))


@pytest.mark.parametrize("body", STATEFUL)
def test_stateful(reducer, body):
    assert not is_stateless(reducer(body, ABOVE))


def test_objects(job):
    kind = job("""
        class Job:
            LIMIT = 3
            def __init__(self): self.rates, self.rows = {"a": 2}, []
            def scale(self, key): return self.rates[key] * self.LIMIT
            def __call__(self, key, values): yield key, sum(values) * self.scale(key)
            def keep(self, key): self.rows.append(key)
            def keeps(self, key, values): self.keep(key)
            def counts(self, key, values): self.n += 1
            def leaks(self, key, values): yield key, self
    """)["Job"]
    assert is_stateless(kind())
    assert not any(is_stateless(m) for m in (kind().keeps, kind().counts, kind().leaks, print))


def test_properties_are_shared_between_calls(reducer):
    assert is_stateless(reducer("yield key in skip", signature="key, values, *, skip=['a']"))
    assert not is_stateless(reducer("skip.pop()", signature="key, values, *, skip=['a']"))


@pytest.mark.parametrize(
    ("body", "pure"),
    [
        ("return float(values.split(',')[1]) * len(NAMES)", True),
        ("x = float(values[0])\nx *= 2\nreturn json.loads(key)['n']", True),
        ("return values.pop()", False),
        ("return median(values)", False),
        ("print(values)", False),
    ],
)
def test_purity(reducer, body, pure):
    assert is_pure(reducer(body, ABOVE)) is pure
