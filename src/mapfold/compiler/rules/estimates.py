"""Lowering a key function for an estimate of its result. `library/estimates.py` says what for."""

from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime.core import machine
from mapfold.compiler.values import FALSE, Const, Unsupported, Value, shape_of


@rule(machine.is_estimating)
def _is_estimating(lowering: Lowering) -> Value:
    return Const(lowering.is_estimating)


@rule(machine.estimated)
def _estimated(lowering: Lowering, function: Value, argument: Value) -> Result:
    outer, lowering.is_estimating = lowering.is_estimating, True
    try:
        return lowering.call(function, [argument])
    finally:
        lowering.is_estimating = outer


@rule(machine.can_estimate)
def _can_estimate(lowering: Lowering, function: Value, items: Value) -> Value:
    if lowering.foreign:
        return FALSE
    refusals, dead_ends = lowering.refusals.copy(), len(lowering.dead_ends)
    # Both `function` and the making of the items may run twice.
    outer, lowering.refuses_effects = lowering.refuses_effects, True
    with lowering.trial():
        try:
            outcomes = lowering.outcomes(lowering.run(sequences.any_estimate, function, items))
        except Unsupported:
            outcomes = []
        finally:
            lowering.refuses_effects = outer
    is_whole = len(lowering.dead_ends) == dead_ends
    lowering.refusals[:], lowering.dead_ends[dead_ends:] = refusals, []
    shapes = {shape_of(value) for _, value in outcomes}
    names = [getattr(getattr(each, "kind", None), "__name__", None) for each in shapes]
    return Const(is_whole and names.count("Estimate") == 1)
