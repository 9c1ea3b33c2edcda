import math
import pickle
import random

import cloudpickle
import pytest

from mapfold.planner.folds import find_pruning
from tests.planner.reference import AWKWARD, outcome, stretches

SIGNATURE = "key, values, *, n=2"
PRUNED = [
    ("yield key, len(set(values))", "distinct values"),
    ("for v in set(values): yield key, v", "distinct values"),
    ("yield key, sorted({a for a, b in values if b})", "distinct values"),
    ("yield key, list(dict.fromkeys(v[1] for v in values))", "distinct values"),
    (
        "s = set()\nfor a, b in values:\n  s.add(a)\n  s.add(int(b))\nyield key, s",
        "distinct values",
    ),
    ("s = []\nfor v in values:\n  if v not in s: s.append(v)\nyield key, s", "distinct values"),
    ("yield from sorted(values, reverse=True)[:n]", "top 2"),
    ("yield key, sorted(values, key=lambda v: v[0])[-3:]", "top 3"),
    ("yield key, sorted(values, key=operator.itemgetter(1))[1]", "bottom 2"),
    ("yield key, heapq.nlargest(n, values, key=lambda v: -v[0])", "top 2"),
    ("yield key, heapq.nsmallest(3, (b for a, b in values if a))", "bottom 3"),
    ("yield max(values, key=lambda v: v[0]), min(values)", "top 1, bottom 1"),
    ("xs = sorted(values)\nfor i in range(n): yield key, xs[i]", "bottom 2"),
    ("xs = [v for v in values if v[0] > 2]\nif xs: yield max(xs, key=sum)", "top 1"),
    (
        "xs = []\nfor a, b in values: xs.append((b, 8 / a))\nxs.sort(reverse=True)\n"
        "for x in xs[:3]: yield x",
        "top 3",
    ),
    ("hi, who = 0, None\nfor a, b in values:\n  if a > hi: hi, who = a, b\nyield who, hi", "top 1"),
    (
        "lo = 9\nfor v in values:\n  if v[0] <= lo:\n    lo = v[0]\n    w = v[1]\nyield w",
        "bottom 1",
    ),
    ("hi = 0\nfor a, b in values:\n  if a >= hi: hi, who = a, b\nyield who", "top 1"),
    ("xs = sorted(values)\nfor i in range(min(n, len(xs))): yield key, xs[i]", "bottom 2"),
    ("i = 0\nfor v in sorted(values):\n  yield i, v\n  i += 1\n  if i >= 3: break", "bottom 3"),
    ("i = 1\nfor v in sorted(values):\n  if i > n: break\n  i = i + 1\n  yield i, v", "bottom 3"),
    (
        "for i, (a, b) in enumerate(sorted(values), 1):\n  yield a, b\n  if i == n: return",
        "bottom 2",
    ),
    ("for i, v in enumerate(sorted(values)):\n  if i < n: yield v\n  else: break", "bottom 3"),
    ("for i, v in enumerate(sorted(values)):\n  if i < n: yield v", "bottom 3"),
    ("i = 0\nfor v in sorted(values):\n  if i < n:\n    yield v\n    i += 1", "bottom 3"),
]
WHOLE = [
    "top = max(values)\ntop[0] = -1\nyield key, max(values)",
    "sorted(values)[0].clear()\nyield key, sorted(values)[0]",
    "yield key, len(set(values)), len(values)",
    "yield key, sorted(values)[n:]",
    "yield key, sorted(values)[:-n]",
    "yield key, sorted(values)[:key]",
    "yield key, sorted(values, reverse=key)[:n]",
    "yield key, sorted(values, key=lambda v: random.random())[:n]",
    "yield key, list(values)[:n]",
    "xs = sorted(values)\nyield key, xs[len(xs) // 2]",
    "xs = sorted(values)\nxs.reverse()\nyield key, xs[:n]",
    "xs = list(values)\nif key: xs.sort()\nyield key, xs[:n]",
    "xs = list(values)\ntry:\n  int(key)\n  xs.sort()\nexcept ValueError: pass\nyield xs[:n]",
    "s, t = set(), 0\nfor v in values:\n  s.add(v)\n  t += 1\nyield s, t",
    "for v in values: key.add(v)",
    "yield key, 1",
    "for i, v in enumerate(sorted(values)):\n  if i < n: yield v\nyield i, v",
    "for i, (a, b) in enumerate(sorted(values)):\n  if i < n: yield a, b",
    "i = 0\nfor v in sorted(values):\n  if v[0]: i += 1\n  if i >= 3: break\n  yield v",
    "i = 0\nfor v in sorted(values):\n  if v[0]: continue\n  i += 1\n  if i >= 3: break",
    "i = 0\nfor v in sorted(values):\n  i += 1\n  if i == 0: break\n  yield v",
    "i = 0\nfor v in sorted(values):\n  i += 2\n  if i == 3: break\n  yield v",
    "for i, v in enumerate(sorted(values)):\n  i = 0\n  if i > n: break\n  yield v",
]


@pytest.mark.parametrize(("body", "summary"), PRUNED)
def test_pruning_changes_nothing(reducer, body, summary):
    function = reducer(body, signature=SIGNATURE)
    pruning = pickle.loads(cloudpickle.dumps(find_pruning(function)))
    assert pruning.summary == summary
    assert len(pruning.keep([(1 + i % 3, 1 + i % 2) for i in range(50)])) <= 6
    rng = random.Random(body)
    for _ in range(300):
        fields = [1, 1.0, 2, 3, 3.0, 4, *rng.sample(AWKWARD, rng.choice([0, 0, 1, 2]))]
        values = [tuple(rng.choices(fields, k=2)) for _ in range(rng.randint(1, 30))]
        if rng.random() < 0.1:
            values[rng.randrange(len(values))] = rng.choice(AWKWARD)
        parts = stretches(values, rng) if rng.random() < 0.3 else [values[:12], values[12:]]
        kept = [value for part in parts for value in pruning.keep(part)]
        if pruning.holds is None or pruning.holds(kept):
            assert outcome(function, kept) == outcome(function, values), values


@pytest.mark.parametrize("body", WHOLE)
def test_reducers_that_need_every_value(reducer, body):
    assert find_pruning(reducer(body, signature=SIGNATURE)) is None


@pytest.mark.parametrize("odd", [math.nan, {1}, (math.nan,)])
@pytest.mark.parametrize("body", ["yield key, set(values)", "yield key, sorted(values)[:1]"])
def test_unsafe_values_are_all_kept(reducer, body, odd):
    values = [2, 2, odd, odd, 1]
    assert find_pruning(reducer(body)).keep(values) == values


def test_a_nan_in_another_stretch_is_noticed(reducer):
    pruning = find_pruning(reducer("yield key, sorted(values)[:1]"))
    assert pruning.holds(pruning.keep([3, 1, 2]) + pruning.keep([0, 5.5]))
    assert not pruning.holds(pruning.keep([3, 1, 2]) + pruning.keep([math.nan, 0]))
