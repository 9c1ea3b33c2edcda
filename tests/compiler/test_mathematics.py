"""Powers and `math`, to the last bit."""

import math
import random

import pytest

from tests.compiler.harness import compare, define

EDGES = [
    "0",
    "-0.0",
    "1",
    "-1",
    "2",
    "0.5",
    "3",
    "4",
    "1e-320",
    "1e-170",
    "1e170",
    "1e308",
    "inf",
    "-inf",
    "nan",
    "94906267",
]


def records(count):
    chance = random.Random(0)

    def number():
        return chance.choice(
            [chance.uniform(-1, 1), chance.uniform(0, 300), round(chance.uniform(-99, 99), 2)]
        )

    edges = [f"{a},{b},{a},0" for a in EDGES for b in EDGES]
    return edges + [",".join(repr(number()) for _ in range(4)) for _ in range(count)]


def mapper(expression):
    source = f"""
        def mapper(line):
            point = tuple(map(float, line.split(",")))
            a, b, c, d = point
            try:
                yield 0, {expression}
            except (ValueError, ZeroDivisionError) as error:
                yield 1, 0
    """
    return define(source, math=math, CENTRES=[(1.5, 2.0, -3.0, 0.1), (0.0, 9.0, 8.25, 7.0)])


@pytest.mark.parametrize(
    "expression",
    [
        "(a ** 2, b ** 2.0, pow(c, 2), math.pow(d, 2))",
        "(abs(a) ** 0.5, b ** 3, 2 ** (c / 99))",
        "(math.hypot(a, b), math.hypot(a, b, c, 3), math.hypot(d), math.hypot())",
        "(math.dist((a, b), [c, d]), math.dist(point[:3], (1, 2, 3)))",
        "min(range(len(CENTRES)), key=lambda i: math.dist(point, CENTRES[i]))",
        "[math.dist(point, centre) for centre in CENTRES]",
        "(math.sin(a), math.cos(b), math.tan(c), math.atan(d), math.tanh(a), math.exp(b))",
        "(math.atan2(a, b), math.radians(c), math.degrees(d))",
        "(math.log(a), math.log2(abs(b)), math.log10(len(line)), math.log(abs(c), abs(b)))",
    ],
)
def test_ordinary_numbers_agree_and_do_not_bail_out(expression):
    compare(mapper(expression), records(1500), least=0.9)


@pytest.mark.parametrize(
    "expression",
    ["a ** b", "math.pow(a, b)", "math.asin(a)", "math.acos(a)", "math.dist(point, (a, b))"],
)
def test_errors_agree(expression):
    compare(mapper(expression), records(300))
