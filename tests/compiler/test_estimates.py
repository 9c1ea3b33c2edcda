"""`min` and `max` choose the item that CPython does, however close the distances are."""

import math
import random

import pytest

import mapfold
from tests.compiler.harness import Compiled, compare, define

#: One twice over, and two that differ in the last place.
CENTRES = [(0.0, 0.0), (3.0, 4.0), (4.0, 3.0), (3.0, 4.0), (-5.0, 0.1), (-5.0, 0.1 + 2**-56)]

ESTIMATED = [
    "min(range(len(CENTRES)), key=lambda n: math.dist(p, CENTRES[n]))",
    "max(range(len(CENTRES)), key=lambda n: math.dist(CENTRES[n], list(p)))",
    "min(CENTRES, key=lambda c: (x - c[0]) ** 2 + (y - c[1]) ** 2)",
    "max(CENTRES, key=lambda c: math.hypot(x - c[0], y - c[1]))",
    "min(enumerate(CENTRES), key=lambda e: sum((a - b) ** 2 for a, b in zip(p, e[1])))",
    "min(CENTRES, key=lambda c: math.sqrt(math.pow(x - c[0], 2) + pow(y - c[1], 2)))",
    "min(CENTRES, key=lambda c: ((x - c[0]) ** 2 + (y - c[1]) ** 2) ** 0.5 + math.dist(p, c))",
    "min([c for c in CENTRES if c[0] > x], key=lambda c: math.dist(p, c), default=(x, y))",
    "min(CENTRES, key=lambda c: math.dist(p, c) + c[0])",
]
EXACT = [
    "min(x, y, 1.0, key=lambda n: (n - 2) ** 2)",
    "min(CENTRES, key=lambda c: math.dist(p, c) if c[0] else 4.0)",
    "min(CENTRES, key=lambda c: math.dist(p, c) - math.hypot(x, y))",
    "min(CENTRES, key=lambda c: -math.dist(p, c))",
    "min(CENTRES, key=lambda c: round(math.dist(p, c)))",
    "min(CENTRES, key=lambda c: (math.dist(p, c), c))",
    "min(CENTRES, key=lambda c: math.dist(p, c) or 9.0)",
    "min(CENTRES, key=lambda c: mapfold.count('tried') or math.dist(p, c))",
    "min((mapfold.count('made') or c for c in CENTRES), key=lambda c: math.dist(p, c))",
    "min(((c, (x - c[0]) ** 2) for c in CENTRES), key=lambda each: each[1])",
    "max([str(x), str(y), 'é'], key=lambda text: len(text) / 2)",
]


def mapper_for(expression):
    source = f"""
        def mapper(line):
            x, y = p = tuple(map(float, line.split()))
            yield 0, {expression}
    """
    return define(source, CENTRES=CENTRES, math=math, mapfold=mapfold)


def points():
    chance = random.Random(1)
    odd = [math.nan, math.inf, 1e160, 1e-170, 1e90, -0.0]
    for _ in range(600):
        x, y = chance.choice([chance.uniform(-9, 9), chance.randrange(-9, 9)]), chance.randrange(9)
        yield f"{x} {chance.choice([y, y + 0.1, x, math.nextafter(x, 9), chance.random()])}"
    yield from (f"{x} {y}" for x in odd for y in [*odd, 1])


@pytest.mark.parametrize("expression", ESTIMATED + EXACT)
def test_the_same_item_wins(expression):
    compare(mapper_for(expression), list(points()), least=0.9)


def test_estimates_are_used_only_where_their_error_stays_small():
    def is_estimated(expression):
        code = Compiled(mapper_for(expression), ascii=True).kernel.unit.parts(1)[0]
        return "0x3ff0000002af31dc" in code  # The margin.

    assert [each for each in ESTIMATED + EXACT if is_estimated(each)] == ESTIMATED
