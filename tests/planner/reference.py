"""Run a folded reducer the way the engine does, and compare it with the real one."""

import math
import random
from decimal import Decimal
from fractions import Fraction

from mapfold.folds import Unfold
from mapfold.folds.partials import merge, results
from mapfold.folds.table import FoldTable

# Floats here add up without rounding, so that an exact sum equals a sequential one.
AWKWARD = [
    *(0, 1, 1.0, True, False, 0.0, -0.0, 2**40, math.nan, math.inf, -math.inf),
    *(
        Decimal(2),
        Decimal("1.0"),
        Decimal("-0"),
        Fraction(2),
        "7",
        "x",
        None,
        (),
        (1,),
        (1, "a"),
        (1, 2, 3),
        [1, 2],
        10**400,
    ),
]


def stretches(values, rng):
    cuts = sorted(rng.sample(range(1, len(values)), rng.randrange(len(values))))
    return [values[start:end] for start, end in zip([0, *cuts], [*cuts, len(values)])]


def fold(folding, values, rng=None):
    """The `results` for one key, with its values cut into tables at random."""
    merged = None
    for stretch in stretches(values, rng or random.Random(len(values))):
        table = FoldTable(folding.folds)
        table.add(["k"] * len(stretch), stretch)
        partials = [column[0] for column in table.drain()[1]]
        merged = list(map(merge, folding.folds, merged, partials)) if merged else partials
    (row,) = results(folding.folds, [[partial] for partial in merged])
    return row


def outcome(function, argument):
    """What a reducer gives and how it ends, in a form that tells 1 from 1.0."""
    pairs = []
    try:
        pairs.extend(function("k", argument) or ())
    except Exception as error:
        pairs.append(type(error))
    return repr(pairs)


def check(reducer, folding, values, rng=None, one_pass=False):
    """Assert that folding changes nothing. False if it had to give up."""
    try:
        got = outcome(folding.finish, fold(folding, values, rng))
    except Unfold:
        return False
    assert got == outcome(reducer, iter(values) if one_pass else list(values)), values
    return True
