import ast
import datetime
import math
import pickle
import random
import traceback

import cloudpickle
import pytest

from mapfold.analysis.syntax import definition
from mapfold.folds import Fold, Folding, Unfold
from mapfold.model.steps import Reason
from mapfold.planner.folds import find_folding
from tests.planner.reference import AWKWARD, check, fold, outcome

ABOVE = "LIMIT = 2\nRATES = {1: 10}\nSEEN = []\ndef double(x): return 2 * x\n"
NUMBERS = [[3], [1, 2, 3, -4], [2.5, 1, 7, 7.0, 0.25]]
PAIRS = [[(1, 2)], [(3, 1), (1, 2.5), (3, 0), (-2, 8)]]

OVER_NUMBERS = [
    "yield key, sum(values)",
    "yield key, None",
    "return [(key, round(sum(values) / len(values), 2))]",
    "yield key, f'{min(values)}/{max(values)}'",
    "yield key, (sum(values, 0.0), sum(values, start=5))",
    "if (n := len(values)) > 1: yield key, n",
    "total = sum(values)\nif total > LIMIT: yield key, total",
    "yield key, sum(1 for _ in values)",
    "yield key, sum(v * v for v in values if v > 0 if v != LIMIT)",
    "yield key, len([v for v in values if v > 1])",
    "yield key, sum(map(float, values)), sum(map(lambda v: v + 1, filter(None, values)))",
    "yield key, sum(double(v) * RATES.get(v, 1) for v in values)",
    "yield key, max(v for v in values if v > 5)",
    "yield key, min((v for v in values if v > 5), default=-1)",
    "yield key, math.fsum(values), statistics.fmean(v for v in values if v < 3)",
    "yield key, any(v > 5 for v in values), all(values)",
    "values = list(values)\nyield key, sum(values) / len(values)",
    "xs = [float(v) for v in values]\nif xs: yield key, (min(xs), sum(xs) / len(xs))",
    "xs = [1 / v for v in values]\nyield key, len(xs)",
    "xs = (v + 1 for v in values)\nyield key, sum(xs)",
    "xs = [v for v in values if v > 5]\nif not xs: return\nyield key, max(xs)",
    "try: yield key, max(v for v in values if v > 5)\nexcept ValueError: pass",
    "try:\n  xs = list(values)\n  yield key, sum(xs)\nexcept Exception: yield key, 0",
    "try: yield key, sum(values)\nexcept: yield key, 0",
    "try: yield key, max(values)\nexcept (KeyError, BaseException): pass",
    "yield key, values.count(7), 2 in values, 1 not in (v + 1 for v in values)",
    "for name in 'ab': yield name, sum(values)",
    "sum = 0\nfor v in values: sum += v\nyield key, sum",
    "t = n = 0\nfor v in values:\n  t = t + v\n  n = 1 + n\nyield key, t / n",
    "t, n = 0.0, 0.0\nfor v in values: t, n = t + v, n + 1\nyield key, t, n",
    "t = n = 0\nfor v in values:\n  t += v\n  n += 1\n  mean = round(t / float(n), 2)\nyield mean",
    "t: int = 100\nfor v in values: t -= v\nelse: yield key, t",
    "t = 0\nfor i, v in enumerate(values): t += v\nyield key, t / (i + 1)",
    "for n, _ in enumerate(values, start=1): pass\nyield key, n",
    "t = 0\nfor v in values:\n  if v < 0: continue\n  w = v * 2\n  t += w\nyield key, t",
    "t = 0\nfor v in values:\n  if v > 1: t += v\n  else: t -= 1\nyield key, t",
    "t = 0\nfor v in values:\n  if v > 1: t += 2\n  if v > 2: t -= 1\nyield key, t",
    "t, cap = 0, 2\nfor v in values:\n  if v > cap: v = cap\n  t += v\nyield key, t",
    "n = 0\nfor v in values:\n  unused = 1 / v\n  n += 1\nyield key, n",
    "t = 0\nfor v in values:\n  assert v != 100\n  t += v\nv = t\nyield key, v",
    "t = n = 0\nfor v in values:\n  try:\n    t += 8 / (v - 1)\n    n += 1\n"
    "  except ZeroDivisionError: continue\nyield key, t > 0, n",
    "t = 0\nfor v in values:\n  try: x = int(v)\n  except: continue\n  t += x\nyield key, t",
    "big = False\nfor v in values:\n  if v > 5: big = True\nyield key, big",
    "hi = 0\nfor v in values:\n  if v > hi: hi = v\nyield key, hi",
    "hi = None\nfor v in values:\n  if hi is None or hi < v: hi = v\nyield key, hi",
    "lo = None\nfor v in values:\n  if lo is None: lo = v\n  elif v < lo: lo = v\nyield key, lo",
    "lo, hi = float('inf'), -math.inf\nfor v in values:\n  lo = min(lo, v)\n"
    "  hi = v if v > hi else hi\nyield key, lo, hi",
    "lo = sys.maxsize\nfor v in values:\n  if v > 5 and v < lo: lo = v\nyield key, lo",
    "hi = 0\nfor v in values:\n  if float(v) >= hi: hi = float(v)\nyield key, hi",
    "hi = 0.0\nfor v in values: hi = max(int(v), hi)\nyield key, hi",
    "xs = []\nfor v in values: xs.append(v)\nyield key, sum(xs) / len(xs)",
    "xs = []\nfor v in values:\n  try: xs.append(2 // v)\n  except TypeError: pass\n"
    "yield key, len(xs), max(x + 1 for x in xs)",
    "xs = list(values)\nt = n = 0\nfor v in xs: t += v\nfor v in xs: n += 1\nyield key, t, n",
    "yield key, statistics.mean(values), statistics.mean(v / 3 for v in values if v < 3)",
    "yield key, functools.reduce(operator.add, values), functools.reduce(max, values)",
    "yield key, functools.reduce(lambda a, b: b + a, (v for v in values if v > 5))",
    "yield key, functools.reduce(lambda a, b: a + b, values, 0.5)",
    "yield key, functools.reduce(lambda a, b: min(a, b), [v for v in values if v < 3])",
    "yield key, values[0], values[-1], len(values)",
    "yield key, [1 / v for v in values if v != 3][-1]",
    "yield key, next(iter(values)), next((v for v in values if v > 5), None)",
    "yield key, next(v for v in values if v > 5)",
    "for v in values:\n  yield key, v\n  break",
    "for v in (v for v in values if v > 2): return [(key, v)]",
    "t = 0\nfor v in values: t += v\nyield v, t",
    "for v in values:\n  if v > 5: w = v * 2\nyield key, w",
    "t = 0\nfor v in values:\n  w = v * 2\n  t += w\nyield w, t",
    "w = 0\nfor v in values:\n  if v > 2: w = 1\n  elif v > 1: w = 2\nyield key, w",
    "w = None\nfor v in values:\n  if w is None: w = v\nyield key, w",
    "yield key, max(values, key=abs), min((v for v in values if v > 5), key=float, default=0)",
]
OVER_PAIRS = [
    "best = (0, None)\nfor v in values:\n  if v[0] > best[0]: best = v\nyield key, best",
    "best = values[0]\nfor v in values:\n  if v[1] <= best[1]: best = v\nyield key, best",
    "best = None\nfor a, b in values:\n  if best is None or best[1] < a: best = b, a\nyield best",
    "yield max(values)",
    "yield key, sum(a for a, _ in values) / sum(v[1] for v in values)",
    "a = b = 0\nfor x, y in values:\n  a += x\n  b += y\nyield key, a / b",
    "a = 0\nfor v in values:\n  x, y = v\n  a += x * y\nyield key, a",
    "xs, ys = zip(*values)\nyield key, sum(xs), max(ys), len(xs)",
    "a, b = map(sum, zip(*values))\nyield key, a, b",
    "a, b = [max(column) for column in zip(*values)]\nyield key, a, b",
    "xs, ys = [], []\nfor x, y in values:\n  if x > 1: xs.append(y)\n  else: ys += [y]\n"
    "yield key, sum(xs), len(ys)",
    "yield max(values, key=lambda v: v[0]), min(values, key=operator.itemgetter(0))",
    "hi, who = 0, None\nfor a, b in values:\n  if a > hi: hi, who = a, b\nyield who, hi",
    "m = None\nfor v in values:\n  if m is None or v[0] <= m:\n    w = v\n    m = v[0]\nyield w",
    "t, w = 0, ''\nfor tag, x in values:\n  if tag == 3: w = x\n  else: t += x\nyield w, t",
]
REFUSED = [
    ("best = 0, 0\nfor v in values:\n  if v[0] > best[1]: best = v", 4, "needs `best`"),
    ("yield key, sorted(values)", 2, "uses `values` for more than"),
    ("for v in values:\n  yield key, v", 3, "yields for each value"),
    ("t = 0\nfor v in values:\n  t = t * 2 + v", 4, "needs `t` as the earlier values left it"),
    ("t = 0\nfor v in values:\n  t += v\n  if t > 3: break", 5, "leave the loop"),
    ("for v in values:\n  w = v\n  w = w + 1\nyield key, w", 3, "twice for one value"),
    ("for v in values:\n  if v: continue\n  yield key, v\n  break", 4, "yields for each"),
    ("x = max(values, key=len)\nx[0] = 1\nyield x, sum(v[0] for v in values)", 3, "may change"),
    ("max(values).pop()\nyield key, max(values)", 2, "may change"),
    ("x = values[0]\nx += [3]\nyield key, values[-1]", 3, "may change"),
    ("random.shuffle(values[0])\nyield key, sum(v[0] for v in values)", 2, "may change"),
    ("x = [values[0]]\nx[0][0] = 9\nyield key, any(v[0] for v in values)", 3, "may change"),
    ("o = {}\no[1] = values[0]\no[1].clear()\nyield key, values[-1]", 4, "may change"),
    ("for i in 1, 2:\n  x = [list(v) for v in values][0]\n  yield x.pop()", 4, "may change"),
    ("for v in values: a = b = v\na.append(1)\nyield key, b", 3, "may change"),
    ("yield key, max(values, key=len) is values[0]", 2, "with `is`"),
    (
        "x, bad = None, 0\nfor v in values:\n  try:\n    if x is None: x = int(v)\n"
        "  except ValueError: bad += 1",
        5,
        "once, inside `try`",
    ),
    (
        "for v in values:\n  try: a, (b, c) = 1, v\n  except TypeError: pass\nyield key, a",
        3,
        "then fails",
    ),
    ("yield key, values[1]", 2, "uses `values`"),
    ("xs = iter(values)\nyield next(xs), next(xs)", 3, "again"),
    ("yield key, functools.reduce(lambda a, b: a + a, values)", 2, "uses `values`"),
    ("t = 0\nfor v in values:\n  if v: w = v\n  t += w", 5, "needs `w`"),
    ("t = 0\nfor v in values:\n  t += v\n  t += v", 4, "twice for one value"),
    ("t, n = 0, -1\nfor v in values:\n  t += v\n  n += 1\n  m = t / n", 6, "needs `n`"),
    ("t = ''\nfor v in values: t += v", 3, "does not start as a constant number"),
    ("t = 0\nfor i, v in enumerate(values): t += i", 3, "position"),
    ("t = 0\nfor v in values:\n  print(v)\n  t += v", 4, "side effects"),
    ("t = 0\nfor v in values:\n  p = v.split()\n  p.pop()\n  t += len(p)", 4, "side effects"),
    ("t = 0\nfor v in values:\n  p = iter(v)\n  next(p)\n  t += next(p)", 4, "side effects"),
    ("xs = [v.split() for v in values]\nyield sum(int(x.pop()) for x in xs)", 2, "side effects"),
    ("yield key, sum(v for v in values if v != key)", 2, "needs the key"),
    ("yield key, sum(v.pop() for v in values)", 2, "side effects"),
    ("yield key, sum(random.random() for v in values)", 2, "may change"),
    ("m = sum(values)\nyield key, sum(v - m for v in values)", 3, "needs `m`"),
    ("k = 1\ng = (v * k for v in values)\nk = 2\nyield key, sum(g)", 3, "needs `k`"),
    ("g = (v for v in values)\nyield key, sum(g), max(g)", 3, "again"),
    ("sum = max\nyield key, sum(values)", 3, "uses `values`"),
    ("if key: values = [1]\nyield key, sum(values)", 3, "may hold"),
    ("xs = list(values)\nxs.append(1)\nyield key, sum(xs)", 3, "uses `xs`"),
    ("xs = ys = []\nfor v in values: xs.append(v)\nyield key, ys", 3, "not a new list"),
    ("xs = []\nys = xs\nfor v in values: xs.append(v)", 4, "not a new list"),
    ("f = lambda: xs\nxs = list(values)\nyield key, f()", 2, "runs later"),
    ("yield key, locals(), sum(values)", 2, "by name"),
    ("try: yield key, sum(values)\nfinally: return", 2, "catch anything"),
    ("with key: yield key, sum(values)", 2, "catch anything"),
    ("global t\nfor v in values: t += v", 3, "keeps `t`"),
    ("t = 0\nfor _ in 'ab':\n  for v in values: t += v", 4, "keeps `t`"),
    ("a = b = 0\nfor v in values:\n  if v > a: a = v\n  elif v < b: b = v", 4, "needs `a`"),
]


@pytest.mark.parametrize(
    ("body", "samples"),
    [(body, NUMBERS) for body in OVER_NUMBERS] + [(body, PAIRS) for body in OVER_PAIRS],
)
def test_folds_and_agrees(reducer, body, samples):
    function = reducer(body, ABOVE)
    folding = find_folding(function)
    assert isinstance(folding, Folding), folding
    for values in samples:
        assert check(function, folding, values), "plain values should not need the real reducer"
        for odd in AWKWARD:
            check(function, folding, [*values, odd])
            check(function, folding, [odd, (odd, odd)])
            check(function, folding, [odd])


@pytest.mark.parametrize(("body", "line", "words"), REFUSED)
def test_refusals_name_the_line(reducer, body, line, words):
    reason = find_folding(reducer(body))
    assert isinstance(reason, Reason)
    assert str(reason).startswith(f"job.py:{line + 1} ") and words in reason.text, reason


TOTAL = "t = sum(v[0] for v in values)\n"
LISTS = [[(1, [])], [(1, [2, 3]), (2, ()), (0, "ab"), (4, {5: 6})], [(1, [[1]]), (2, [None, 0])]]


@pytest.mark.parametrize(
    "body",
    [
        TOTAL + "yield t, [x for _, some in values for x in some]",
        TOTAL + "yield t, [(key, x, t) for n, some in values if n for x in some if x]",
        TOTAL + "xs = [-x for v in values for x in v[1]]\nxs.append(1)\nyield t, xs",
        TOTAL + "yield t, [y for _, some in values for x in some for y in (x, len(values))]",
        "t, xs = 0, []\nfor n, some in values:\n  t += n\n  if n: xs.extend(some)\nyield t, xs",
    ],
)
def test_lists_are_joined_beside_a_sum(reducer, body):
    function = reducer(body)
    folding = find_folding(function)
    assert "concat" in [each.kind for each in folding.folds]
    assert all(check(function, folding, values) for values in LISTS)
    for odd in AWKWARD:
        check(function, folding, [(1, [2]), (3, odd), (4, [5])])


@pytest.mark.parametrize(
    "body",
    [
        "yield key, [x for some in values for x in some]",
        TOTAL + "yield t, [(n, x) for n, some in values for x in some]",
        TOTAL + "yield t, values[0], [x for _, some in values for x in some]",
        TOTAL + "if t < 9: yield t, [x for _, some in values for x in some]",
        TOTAL + "yield t, [x for _, some in values for x in some if x not in values]",
        "t, xs = 0, [1]\nfor n, some in values:\n  t += n\n  xs.extend(some)\nyield t, xs",
    ],
)
def test_other_joined_lists_are_left_to_the_reducer(reducer, body):
    assert isinstance(find_folding(reducer(body)), Reason)


def test_plain_folds_have_no_operand_and_are_shared(reducer):
    body = "t = n = 0\nfor v in values:\n  t += v\n  n += 1\nyield t, n, sum(values), len(values)"
    folding = find_folding(reducer(body))
    assert folding.folds == (Fold("sum"), Fold("count"))
    assert folding.summary == "sum(values), len(values)"
    finish = find_folding(reducer("yield key, sum(values)")).finish
    assert ast.unparse(definition(finish).body) == "yield (key, results[0])"


def test_a_shadowed_builtin_is_not_a_fold(reducer):
    assert isinstance(find_folding(reducer("yield key, sum(values)", "sum = sorted\n")), Reason)


@pytest.mark.parametrize("source", ["values", "[v + v for v in values]"])
def test_the_branch_not_taken_may_be_unfoldable(reducer, source):
    function = reducer(f"xs = {source}\nyield key, max(xs) if key == 'k' else sum(xs)")
    assert check(function, find_folding(function), ["a", "b"])


def test_ties_that_keep_the_latest(reducer):
    function = reducer("hi = -1\nfor v in values:\n  if v >= hi: hi = v\nyield key, hi")
    folding = find_folding(function)
    assert check(function, folding, [0.0, 2.0, 2.0])
    for values in ([1, 1.0], [0.0, -0.0], [1, True], [-1.0]):
        check(function, folding, values)


def test_dates_have_a_first_and_a_last(reducer):
    function, rng = (
        reducer("yield key, min(values), max(values, key=lambda v: v)"),
        random.Random(0),
    )
    folding = find_folding(function)
    days = [datetime.date(2020, 1, day) for day in (3, 1, 2)]
    times = [datetime.datetime(2020, 1, 1, hour, fold=n) for hour in (1, 2) for n in (0, 1)]
    assert check(function, folding, days) and check(function, folding, times)
    pool = [*days, *times, times[0].replace(tzinfo=datetime.UTC), datetime.timedelta(1), 1]
    for _ in range(500):
        check(function, folding, rng.choices(pool, k=rng.randint(1, 4)), rng)


def test_a_mean_is_rounded_once(reducer):
    function, rng = reducer("yield key, statistics.mean(values)"), random.Random(0)
    folding = find_folding(function)
    pool = [0.1, 0.7, 1e16, -1e16, 1e308, 5e-324, -0.0, 3, True, 2**70, math.inf, -math.inf]
    for _ in range(2000):
        values = rng.choices(rng.sample(pool, 3), k=rng.randint(1, 30))
        assert check(function, folding, values, rng)


def test_float_sums_are_exact(reducer):
    folding = find_folding(reducer("t = 0.1\nfor v in values: t += v\nyield key, t"))
    values = [1e16, 0.1, -1e16, 0.1]
    assert list(folding.finish("k", fold(folding, values))) == [("k", math.fsum([0.1, *values]))]


@pytest.mark.parametrize(
    ("body", "folds"),
    [
        ("yield key, sum(values)", True),
        ("yield key, max(values) if key else sum(values)", True),
        ("if key:\n  yield key, max(values)\n  return\nyield key, sum(values)", True),
        ("values = list(values)\nyield key, sum(values) / len(values)", True),
        ("yield key, len(list(values))", True),
        ("yield key, len(values)", False),
        ("yield key, min(values), max(values)", False),
        ("xs = values\nyield key, sum(xs), sum(values)", False),
        ("if key: yield key, sum(values)\nyield key, sum(values)", False),
        ("for name in 'ab': yield name, sum(values)", False),
    ],
)
def test_values_that_can_be_read_once(reducer, body, folds):
    function = reducer(body)
    assert isinstance(find_folding(function, one_pass=True), Folding) is folds


def test_methods_objects_lambdas_and_properties(job):
    names = job("""
        class Job:
            SCALE = 3
            def __call__(self, key, values, *, least=2):
                yield key, self.SCALE, sum(v * self.SCALE for v in values if v >= least)
        def make(k): return lambda key, values: [(key, k + sum(v * k for v in values))]
    """)
    for function in (names["Job"](), names["Job"]().__call__, names["make"](5)):
        folding = pickle.loads(cloudpickle.dumps(find_folding(function)))
        assert check(function, folding, [1, 2, 3])
        assert definition(folding.folds[0].operand)
    assert isinstance(find_folding(names["Job"](), prepared=True), Reason)
    assert find_folding(max) == Reason("is not a Python function")


def test_finish_keeps_file_and_lines(reducer):
    function = reducer("t = 0\nfor v in values:\n  t += v\nyield key, 1 / t")
    with pytest.raises(ZeroDivisionError) as caught:
        list(find_folding(function).finish("k", [0]))
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.lineno, frame.name) == (
        function.__code__.co_filename,
        6,
        "reducer",
    )


SUMS = "a = b = 0\nfor x, y in values:\n  a += x\n  b += y\n"


@pytest.mark.parametrize(
    ("combine", "reduce", "folds"),
    [
        ("yield key, sum(values)", "yield None, (sum(values), key)", True),
        ("return [(key, max(values))]", "yield key, max(values)", True),
        ("t = 0\nfor v in values: t += v\nyield key, t", "yield key, sum(values) + 1", True),
        ("yield key, None", "yield key, 1", True),
        (SUMS + "yield key, (a, b)", SUMS + "yield key, a / b", True),
        (SUMS + "yield key, (a, b)", "yield key, sum(v[1] for v in values)", True),
        (SUMS + "yield key, (b, a)", SUMS + "yield key, a / b", True),
        ("yield key, (sum(values), len(values))", SUMS + "yield key, a / b", True),
        ("yield key, sum(v * v for v in values if v > 1)", "yield key, sum(values, 0.5)", True),
        ("yield key, (max(values), min(values))", "yield key, max(v[0] for v in values)", True),
        (
            "yield key, max(values, key=lambda v: v[0])",
            "yield max(values, key=lambda w: w[0])",
            True,
        ),
        (
            "yield key, max(values, key=lambda v: v[1])",
            "yield max(values, key=lambda w: w[0])",
            False,
        ),
        ("yield key, values[0]", "yield key, next(iter(values))", True),
        ("yield key, values[0]", "yield key, values[-1]", False),
        ("yield key, sum(values)", "yield key, statistics.mean(values)", False),
        (SUMS + "yield key, (a, b, 0)", SUMS + "yield key, a / b", False),
        ("yield key, len(values)", "yield key, sum(values, 0.0)", True),
        ("yield key, sum(values)", "yield key, len(values)", False),
        ("yield key, sum(values)", "yield key, max(values)", False),
        ("yield key, sum(values)", "yield key, sum(v for v in values if v > 1)", False),
        ("yield key, sum(values, 1)", "yield key, sum(values)", False),
        ("yield key, sum(values, 0.0)", "yield key, sum(values)", True),
        ("yield key, sum(values) / 2", "yield key, sum(values)", False),
        ("yield 'k', sum(values)", "yield key, sum(values)", False),
        ("key = 1\nyield key, sum(values)", "yield key, sum(values)", False),
        ("if key: yield key, sum(values)", "yield key, sum(values)", False),
        ("yield key, sum(values)\nyield key, 1", "yield key, sum(values)", False),
    ],
)
def test_combiners(reducer, combine, reduce, folds):
    combiner, function = reducer(combine), reducer(reduce)
    folding = find_folding(function, combiner)
    assert isinstance(folding, Folding) is folds, folding
    if not folds:
        assert folding.file == combiner.__code__.co_filename
        return

    def combined(key, values):
        return function(key, [v for part in values for _, v in combiner(key, [part])])

    assert check(combined, folding, NUMBERS[1]) | check(combined, folding, PAIRS[1])
    check(combined, folding, [("text", 1)])


@pytest.mark.parametrize(
    "body",
    [
        "x = values[0]\nx.append(len(values))\nyield key, x",
        "x = list(values[0])\nx.append(sum(v[0] for v in values))\nyield key, x",
        "o = dict()\no['low'] = min(values)\no['high'] = max(values)\nyield key, o",
        "w = []\nfor v in values:\n  if v[0]: w = v\nyield key, w",
    ],
)
def test_a_change_that_no_fold_could_miss_still_folds(reducer, body):
    function = reducer(body)
    got = outcome(find_folding(function).finish, fold(find_folding(function), [[1], [2], [0]]))
    assert got == outcome(function, [[1], [2], [0]])


def test_a_picked_item_that_cannot_be_pickled_is_left_to_the_reducer(reducer):
    folding = find_folding(reducer("for v in values: m = re.match('.', v)\nyield key, m[0]"))
    with pytest.raises(Unfold):
        outcome(folding.finish, fold(folding, ["a", "b"]))


@pytest.mark.parametrize("caught", ["Exception", "BaseException", ""])
def test_an_unfoldable_result_reaches_the_caller(reducer, caught):
    folding = find_folding(reducer(f"try: yield key, sum(values)\nexcept {caught}: pass"))
    with pytest.raises(Unfold):
        outcome(folding.finish, fold(folding, ["a"]))
