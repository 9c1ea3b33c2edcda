"""Decimals give the answers of `decimal`. MAPFOLD_FUZZ_ROUNDS and _SEED widen the search."""

import decimal
import math
import re
from decimal import Decimal

import pytest

from tests.compiler.fuzzing import ROUNDS, fuzz, generator, mutated
from tests.compiler.harness import compare, define, reason

MODES = sorted(name for name in dir(decimal) if name.startswith("ROUND_"))
NAMES = {"Decimal": Decimal, "decimal": decimal, "math": math, "CENT": Decimal("0.01")}
NAMES |= {name: name for name in MODES}
NAMES["RATES"] = {n: Decimal(n - 5) / 7 for n in range(12)}

MONEY = ["19.99", "-0.05", "1200", "2.50", "0.125", "123456789.12", "7", "1E+2", " +3.5 "]
ZEROS = ["0", "-0.00"]
AWKWARD = [
    *("", "x", "NaN", "-inf", "sNaN1", "1_000.5", "٣.5", "1e", "1e-7", "1e9999", "1e-99999", "."),
    *("9" * 18, "9" * 19, "9" * 28, "0." + "3" * 36, "9" * 37, "0E+30", "\t1", "1.2.3"),
]
EXPRESSIONS = """
a, str(a), repr(a), f"{a} {a:.2f} {a:f} {a:.0f}", "%s" % a, f"{a:>12,.1f}", bool(a)
a + b, a - b, a * b, 1 - a, a * 3, n + a, n * b, a + CENT, -a, +a, abs(a), True + a
a / b, 1 / b, n / b, a / 100, a / b * 3 + a, (a / b).quantize(CENT), a / b / 7
a // b, a % b, divmod(a, b), 10 // b, n % b, b**2, b**1
a < b, a <= b, a == b, a != b, a > n, n >= a, 0 < a, a == 7, a == "7", a is None, a == None
a > 0.125, a >= 0.125, a < 19.99, a == 2.5, -0.05 < a, max(a, b), min(a, b, CENT)
a.quantize(CENT), a.quantize(Decimal("1."), rounding=ROUND_HALF_UP), a.quantize(b, ROUND_DOWN)
round(a), round(a, 1), round(a, -1), int(a), float(a), math.floor(a), math.ceil(a), float(a / b)
a.normalize(), a.to_integral_value(), a.to_integral(ROUND_UP), a.scaleb(-2), a.adjusted()
a.copy_abs(), a.copy_negate(), a.is_zero(), a.is_signed(), a.is_nan(), a.is_finite()
Decimal(n), Decimal(a), Decimal(str(n / 4)), Decimal(0.5), Decimal(), isinstance(a, Decimal), CENT
sum([a, b, a]), sum((x * 2 for x in [a, b]), Decimal("0.000")), sorted([a, b, -a]), {"a": [a]}
a * RATES.get(n, CENT), RATES[n % 4], [a > rate for rate in RATES.values()]
""".strip().split("\n")


def mapper_for(expression):
    source = f"""
    def mapper(line):
        left, right = line.split("|")
        n = len(line) - 9
        try:
            a, b = Decimal(left), Decimal(right)
        except decimal.InvalidOperation:
            yield 1, 0
        else:
            yield 0, ({expression})
    """
    return define(source, **NAMES)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_money_stays_in_the_kernel(expression):
    usual = [f"{a}|{b}" for a in [*MONEY, *ZEROS, "", "n/a", "$5", "1,5"] for b in MONEY]
    others = [line for x in AWKWARD + ZEROS for line in (f"{x}|2.5", f"3|{x}", f"{x}|{x}")]
    assert not set(compare(mapper_for(expression), usual + others)) & set(usual)


@pytest.mark.parametrize("expression", ["a + 0.5", "a < 'x'", "a.low", "a.quantize(b, 'UP')"])
def test_mistakes_are_left_to_cpython(expression):
    assert compare(mapper_for(expression), ["1|2"], least=0) == []


@pytest.mark.parametrize("signal", [decimal.Inexact, decimal.Rounded, decimal.FloatOperation])
def test_traps_are_left_to_cpython(signal):
    with decimal.localcontext(traps=[signal]):
        mapper = mapper_for("a / b < 0.5 if a else 0")
        assert reason(mapper) or compare(mapper, ["1|3", "x|1", "0|1"], least=0.5) in ([], ["x|1"])


def test_a_narrow_context_is_named():
    with decimal.localcontext(Emax=5):
        assert "decimal context" in reason(define("def f(x): yield 0, D(x) * 2", "f", D=Decimal))


def numeral(rng):
    """Often with the runs of 0 and 9, and the halves, where rounding goes wrong."""
    size = rng.choice([1, 2, 3, 4, 6, 8, 9, 12, 17, 18, 19, rng.randint(1, 37)])
    digits = "".join(rng.choices(rng.choice(["0123456789"] * 3 + ["9", "09", "05", "0"]), k=size))
    digits = rng.choice(["", "", "1"]) + digits + rng.choice(["", "", "5", "50"])
    point = rng.randint(0, len(digits))
    text = rng.choice([digits, *[f"{digits[:point]}.{digits[point:]}"] * 3])
    exponent = rng.choice([""] * 12 + [f"e{rng.randint(-9, 9)}", f"E{rng.randint(-45, 45):+}"])
    text = rng.choice(["", "", "-"]) + text + exponent
    return mutated(rng, text, [*"0.eE+-_ nNis/x٣", "inf", "nan"]) if rng.random() < 0.05 else text


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["a", "a", "b", "b", "CENT", "Decimal(n)", "Decimal('-1.50')"])
    one, other = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    return rng.choice(
        [f"({one} {sign} {other})" for sign in [*"++--**//%", "//"]]
        + [f"({rng.randint(-3, 1000)} {rng.choice('+-*/')} {one})", f"({one} / 7)", f"({one} ** 2)"]
        + [f"(-{one})", f"abs({one})", f"{one}.normalize()", f"max({one}, {other})"]
        + [f"{one}.quantize({other}, {rng.choice([None, *MODES])})", f"{one}.quantize(CENT)"]
        + [f"round({one}, {rng.randint(-3, 12)})", f"{one}.to_integral_value()", f"{one}.scaleb(n)"]
    )


@pytest.mark.parametrize("round_", range(ROUNDS))
def test_generated_arithmetic(round_):
    rng = generator("decimal", round_)
    ends = ["{}"] * 8 + ["str({})", "float({})", "int({})", "round({})", "{} < b", "{} == a"]
    ends += ["format({}, '.3f')", "format({}, 'f')", "{} >= 0.1"]
    expression = rng.choice(ends).format(random_expression(rng, rng.choice([1, 1, 2, 3])))
    settings = {"prec": rng.choice([28, 28, 28, 50, rng.randint(1, 38)])}
    settings |= {"rounding": rng.choice(MODES), "capitals": rng.choice([1, 1, 0])}
    lines = [f"{numeral(rng)}|{numeral(rng)}" for _ in range(min(20 * ROUNDS, 5000))]
    # CPython takes minutes to make an int of 1e99999999.
    lines = [line for line in lines if not re.search(r"(?i)e[-+_]*[\d_]{5}", line)]
    with decimal.localcontext(**settings):
        assert fuzz(mapper_for(expression), lines) > 0.01, (expression, settings)
