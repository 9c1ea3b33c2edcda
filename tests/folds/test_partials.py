import math
import random
import tracemalloc
from fractions import Fraction
from functools import reduce

import pytest

from mapfold.folds import SKIP, UNFOLDABLE, Fold, Unfold
from mapfold.folds.exact import compact_floats, rounded
from mapfold.folds.partials import merge, results
from mapfold.folds.table import FoldTable

INF, NAN = math.inf, math.nan
POOLS = [
    [1],
    [1, True, 1.0],
    [0, 1, -7, 2**70, False],
    [0.1, 0.2, -0.3, 1e16, -1e16, 5e-324, 0.0, -0.0],
    [1e308, -1e308, 1.5e308, 0.1, 2**53 + 1, -(2**80)],
    [INF, -INF, NAN, 1.5, 3],
    [10**400, -(10**400), 2, 0.5],
    ["a", "b", ""],
    [(1, "a"), (1.0, "a"), (2, "b"), (True, "c")],
    [(1, "a"), (1, 2), (3,), (NAN, "a"), ((1, 2), 3)],
    [None, Fraction(1), "x", 4, [1], ..., b"x"],
]


def exact_sum(operands, start):
    operands = [start, *operands]
    if float not in map(type, operands):
        return sum(operands)
    if special := [x for x in operands if type(x) is float and not math.isfinite(x)]:
        return sum(special)
    total = sum(map(Fraction, operands))
    try:
        return float(total)
    except OverflowError:
        return INF if total > 0 else -INF


def kind_of(x):
    if type(x) in (tuple, list):
        return type(x).__name__ + "(" + ",".join(map(kind_of, x)) + ")"
    return "number" if type(x) in (int, bool, float) and x == x else "s" if type(x) is str else "?"


def expected(fold, values):
    try:
        operands = [x for x in map(fold.operand or (lambda v: v), values) if x is not SKIP]
    except Exception:
        return UNFOLDABLE
    if fold.kind == "count":
        return len(operands)
    if fold.kind == "sum":
        if all(type(x) is float or (type(x) in (int, bool) and abs(x) < 10**400) for x in operands):
            return exact_sum(operands, fold.start)
        return UNFOLDABLE
    kinds = set(map(kind_of, operands))
    if len(kinds) > 1 or "?" in "".join(kinds):
        return UNFOLDABLE
    return (min if fold.kind == "min" else max)(operands, default=None)


def read(row, index):
    try:
        return row[index]
    except Unfold:
        return UNFOLDABLE


@pytest.mark.parametrize("seed", range(20))
def test_any_grouping_gives_the_sequential_answer(seed):
    rng = random.Random(seed)
    operands = [None, None, lambda v: v if v > 0 else SKIP, lambda v: v[0], lambda v: SKIP]
    operands = operands if seed % 2 else [None]
    for _ in range(100):
        folds = [
            Fold(kind, rng.choice(operands), rng.choice([0, 0, 0.0, 5, 0.1]))
            for kind in rng.choices(["count", "sum", "min", "max"], k=rng.randint(1, 3))
        ]
        keys = ["a", 1, 1.0, (2, "b"), None]
        pools = dict(zip(keys, rng.choices(rng.sample(POOLS, rng.choice([1, 1, 3])), k=5)))
        table, groups, parts = FoldTable(folds), {}, {}
        for last in [False] * rng.randrange(6) + [True]:
            chunk = rng.choices(keys, k=rng.choice([0, 1, 3, 40]))
            values = [rng.choice(pools[key]) for key in chunk]
            table.add(chunk, values)
            for key, value in zip(chunk, values):
                groups.setdefault(key, []).append(value)
            if last or rng.random() < 0.5:
                size = len(table)
                drained, columns = table.drain()
                assert size == len(drained)
                assert len(table) == 0
                for key, *row in zip(drained, *columns, strict=True):
                    parts.setdefault(key, []).append(row)
        assert repr(list(parts)) == repr(list(groups))
        columns = [
            [reduce(lambda a, b, f=f: merge(f, a, b), [r[i] for r in p]) for p in parts.values()]
            for i, f in enumerate(folds)
        ]
        for values, row in zip(groups.values(), results(folds, columns), strict=True):
            got = [read(row, i) for i in range(len(folds))]
            assert repr(got) == repr([expected(fold, values) for fold in folds]), (folds, values)


def test_a_hot_float_key_stays_small_and_exact():
    rng = random.Random(1)
    folds = [Fold("sum")]
    table, everything = FoldTable(folds), []
    for _ in range(100):
        values = [rng.uniform(-1, 1) * 10 ** rng.randint(-9, 20) for _ in range(2000)]
        everything += values
        table.add(["k"] * 2000, values)
        assert table.weight(50) < 1_000_000
    assert list(results(folds, table.drain()[1])) == [(math.fsum(everything),)]


@pytest.mark.parametrize("distinct", [50, 10**6])
def test_several_folds_over_many_numbers(distinct):
    rng = random.Random(distinct)
    folds = [Fold("min"), Fold("sum"), Fold("max"), Fold("count")]
    table, groups = FoldTable(folds), {}
    for number in range(45):
        keys = rng.choices(range(distinct), k=2000)
        values = [rng.uniform(-9, 9) if number < 40 else rng.randrange(99) for _ in keys]
        table.add(keys, values)
        for key, value in zip(keys, values):
            groups.setdefault(key, []).append(value)
    keys, columns = table.drain()
    assert keys == list(groups)
    wanted = [(min(v), math.fsum(v), max(v), len(v)) for v in groups.values()]
    assert list(results(folds, columns)) == wanted


def test_floats_near_overflow_are_compacted_exactly():
    rng = random.Random(1)
    sizes = [1.7976931348623157e308, 1e308, 9e307, 2.0**970, 2.0**969, 1e154, 0.1, 5e-324]
    for _ in range(5000):
        addends = [rng.choice([-1, 1]) * x for x in rng.choices(sizes, k=rng.randint(1, 9))]
        compacted = compact_floats(list(addends))
        assert sum(map(Fraction, compacted)) == sum(map(Fraction, addends))
        assert rounded(compacted) == exact_sum(addends, 0)


def test_stop_iteration_in_an_operand_is_an_error_like_any_other():
    table = FoldTable([Fold("sum", lambda v: next(iter(v)))])
    table.add(["a", "b", "c"], [[1], [], [3]])
    assert table.drain() == (["a", "b", "c"], [[1, UNFOLDABLE, 3]])


@pytest.mark.parametrize(
    ("kind", "make"),
    [("count", int), ("sum", int), ("sum", float), ("max", lambda n: (n, f"{n:200}"))],
)
def test_weight_covers_real_memory(kind, make):
    table = FoldTable([Fold(kind)])
    tracemalloc.start()
    try:
        for start in range(0, 22_000, 2000):
            numbers = range(start, start + 2000)
            table.add([f"key{n:07}" for n in numbers], [make(n) for n in numbers])
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used <= table.weight(59) <= 3 * used
