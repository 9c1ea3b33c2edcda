"""Giving up on folding as soon as a map task can tell that the reducer needs the real values."""

from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO

from mapfold.folds import UNFOLDABLE, Unfold, partials
from mapfold.model import counters
from mapfold.model.keys import restore
from mapfold.planner.plan import StepPlan
from mapfold.tasks.failures import JOB_EXCEPTIONS
from mapfold.tasks.pairs import snapshot, take, yielding
from mapfold.tasks.shuffle.runs import Frame

_KEYS_TRIED = 16


def needs_values(plan: StepPlan, table: Frame) -> bool:
    """Whether the reducer reads an UNFOLDABLE result. It may do so for some kinds of key only."""
    assert plan.reducer and plan.shuffle.finish
    if not plan.state.is_repeatable(plan.reducer):
        return True
    spoiled = [
        at for at, row in enumerate(zip(*table.columns)) if any(x is UNFOLDABLE for x in row)
    ]
    keys, columns = table.pick(spoiled[:: len(spoiled) // _KEYS_TRIED + 1])
    copies = [[x if x is UNFOLDABLE else snapshot(x) for x in column] for column in columns]
    finish = yielding(plan.shuffle.finish)
    with counters.counting({}), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        for key, results in zip(restore(keys), partials.results(plan.shuffle.folds, copies)):
            try:
                # With only some of a key's values, any other failure means nothing.
                with suppress(*JOB_EXCEPTIONS):
                    take(finish(key, results), snapshot)
            except Unfold:
                return True
    return False
