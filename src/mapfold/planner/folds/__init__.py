"""Find the part of a reducer's work that the map side can do.

subject     the reducer's parameters, and what its names stand for
flow        follows the values through the reducer, as streams
streams     per-value code: chaining and slicing it
columns     code that runs on each column of `zip(*values)`
loops       takes a loop apart into updates, which `updates` recognises
initial_values
            a minimum or maximum that starts from the first value
operands    compiles per-value code, and shares identical folds
calls       folds the calls that consume a stream: `sum`, `max`, `next` and others
finish      folds a loop's updates, and makes what remains of the reducer
combiners   proves that a combiner can be skipped
pruning     for reducers that need only the distinct or the best values
limits      how often a loop that counts its rounds can run
"""

from typing import Any

from mapfold.folds import Folding, Pruning
from mapfold.folds.pruning import Received
from mapfold.model.steps import Function, Reason
from mapfold.planner.folds.finish import FoldRewriter
from mapfold.planner.folds.pruning import Pruner
from mapfold.planner.folds.subject import NeedsLast, Refusal, Setting, Subject


def find_folding(
    reducer: Function, combiner: Function | None = None, **setting: Any
) -> Folding | Reason:
    """The reducer as folds and a finish that together replace the combiner too, or why not.

    The options are the fields of `Setting`.
    """
    culprit = reducer
    try:
        rewriter = _rewriter(reducer, Setting(**setting))
        if combiner is not None:
            from mapfold.planner.folds.combiners import skip_combiner

            culprit = combiner
            skip_combiner(rewriter, _rewriter(combiner, Setting(**setting)))
        return rewriter.folding()
    except Refusal as refusal:
        return refusal.reason(culprit)
    except RecursionError:
        return Refusal("is nested too deeply to fold").reason(culprit)


def _rewriter(function: Function, setting: Setting) -> FoldRewriter:
    lasting: set[tuple[str, int]] = set()
    while True:
        try:
            return FoldRewriter(Subject(function, setting), lasting)
        except NeedsLast as need:
            if need.variable in lasting:
                raise
            lasting.add(need.variable)


def find_pruning(reducer: Function, received: Received = list, **setting: Any) -> Pruning | None:
    """How to drop values early, if the reducer needs only the distinct or the best ones."""
    try:
        return Pruner(Subject(reducer, Setting(**setting))).pruning(received)
    except (Refusal, RecursionError):
        return None
