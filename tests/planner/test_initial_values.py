import random

import pytest

from mapfold.folds import Folding
from mapfold.planner.folds import find_folding
from tests.planner.reference import AWKWARD, check

FOLDED = [
    "a = values[0]\nfor v in values:\n  if v > a: a = v\nyield key, a",
    "a = b = values[0]\nfor v in values[1:]:\n  a = min(a, v)\n  b = max(v, b)\nyield a, b",
    "xs = list(values)\na = xs[0]\nt = 0\nb = xs[0]\nfor v in xs:\n  t += v\n  if a >= v: a = v\n"
    "  if v > b: b = v\nyield t, (a, b)",
    "xs = iter(values)\na = next(xs)\nb = a\nfor v in xs:\n"
    "  a = min(v, a)\n  b = max(v, b)\nyield a, b",
]
REFUSED = [
    "a = values[0]\nt = 0\nfor v in values[1:]:\n  t += v\n  a = max(a, v)\nyield a, t",
    "a = values[0]\nfor v in values:\n  if v < 0: continue\n  a = max(a, v)\nyield key, a",
    "a = values[0]\nfor v in values:\n  a = max(a, v * 2)\nyield key, a",
    "a = b = values[0]\nfor v in values:\n  a = max(a, v)\nyield a, b",
    "a = values[0]\nfor v in values:\n  v = -v\n  a = max(a, v)\nyield key, a",
    "xs = iter(values)\na = next(xs)\nb = next(xs)\nfor v in xs:\n  a = max(a, v)\nyield a, b",
    "xs = [v for v in values if v]\na = xs[0]\nfor v in xs:\n  a = max(a, v)\nyield key, a",
]


@pytest.mark.parametrize("body", FOLDED)
def test_a_best_that_starts_from_the_first_value_folds(reducer, body):
    function, chance = reducer(body), random.Random(0)
    folding = find_folding(function)
    assert isinstance(folding, Folding), folding
    assert check(function, folding, [3]) and check(function, folding, [2, -7, 9, 9, 0])
    for _ in range(500):
        check(function, folding, chance.choices(AWKWARD, k=chance.randint(1, 3)), chance)


@pytest.mark.parametrize("body", REFUSED)
def test_other_uses_of_the_first_value_do_not(reducer, body):
    assert not isinstance(find_folding(reducer(body)), Folding)
