"""Numbers read and written by kernels, against CPython."""

import math
import struct
from decimal import Decimal

import pytest

from tests.compiler.fuzzing import ROUNDS, fuzz, generator, mutated
from tests.compiler.harness import compare, define

PIECES = [*"0123456789.eE+-_ \t\0:/x٣", "00000000", "99999999", "inf", "nan", "e-"]
EDGES = """0 -0 +0 -0.0 0e0 0e999 .5 5. . - + e 1e e1 .e1 1e+ 1.e1 1e1.0 1e00000001 1e000000001
1e22 1e23 1e-22 1e-23 1e63 1e64 1e-64 1e-65 1e308 1e309 5e-324 1_0 9007199254740992 9007199254740993
9007199254740993.0 9007199254740995 9223372036854775807 -9223372036854775808 9223372036854775808
9999999999999999999 18446744073709551615 18446744073709551616 1.9999999999999999 0.30000000000000004
0.000000000000000000000000000001 0.0001 0.00001 999999999999999.9 1e15 1e16 -inf nan"""

PARSE = """
def mapper(line):
    for text in line.split(","):
        try:
            number = {}(text)
        except ValueError:
            yield text, None
        else:
            yield str(number), number
"""


def an_int(rng):
    return rng.choice(("", "", "-", "+", "0")) + str(rng.getrandbits(rng.randint(1, 62)))


def a_float(rng):
    kind, number = rng.randrange(6), rng.uniform(-1, 1) * 10.0 ** rng.randint(-25, 25)
    if kind == 0:
        return repr(struct.unpack("d", rng.randbytes(8))[0])
    if kind == 1:
        return f"{rng.uniform(-1, 1) * 10 ** rng.randint(0, 9):.{rng.randint(0, 12)}f}"
    if kind == 2:
        return f"{rng.getrandbits(rng.randint(1, 65))}{rng.choice('eE')}{rng.randint(-70, 70)}"
    if kind == 3:  # As near as its digits allow to halfway between two floats.
        halfway = (Decimal(number) + Decimal(math.nextafter(number, 0))) / 2
        return f"{halfway:.{rng.randint(15, 19)}e}"
    if kind == 4:  # Often exactly halfway.
        return str(Decimal(rng.getrandbits(54) | 1) * Decimal(2) ** rng.randint(-4, 9))
    return repr(number)


@pytest.mark.parametrize("kind", ["int", "float"])
def test_edges(kind):
    bailed = compare(define(PARSE.format(kind)), [*EDGES.split(), "", " ", " 1 ", "1e5 "])
    assert kind == "int" or not bailed


@pytest.mark.parametrize(("kind", "make"), [("int", an_int), ("float", a_float)])
def test_fuzz(kind, make):
    rng = generator(kind)
    whole = (",".join(make(rng) for _ in range(20)) for _ in range(20 * ROUNDS))
    assert fuzz(define(PARSE.format(kind)), whole) == 1
    damaged = (mutated(rng, make(rng), PIECES) for _ in range(60 * ROUNDS))
    assert fuzz(define(PARSE.format(kind)), damaged) > 0.4


def test_floats_are_written_as_repr_writes_them():
    rng = generator("repr")
    numbers = [float(f"{digit}e{n}") for n in range(-42, 19) for digit in (1, 5, 9.5, 123)]
    numbers += [2.0**n for n in range(-140, 60)]
    numbers += [math.nextafter(number, to) for number in numbers for to in (0, math.inf)]
    numbers += [math.ldexp(1 + rng.random(), rng.randint(-130, 55)) for _ in range(300 * ROUNDS)]
    numbers += [rng.randrange(10**7) / 100 * rng.randint(-9, 9) for _ in range(100 * ROUNDS)]
    numbers += [rng.getrandbits(53) / 2 ** rng.randint(0, 6) for _ in range(100 * ROUNDS)]
    lines = [",".join(map(repr, numbers[at : at + 100])) for at in range(0, len(numbers), 100)]
    assert not compare(define(PARSE.format("float")), lines)
