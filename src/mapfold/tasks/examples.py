"""A look at the first values that a mapper yields, for a plan that depends on their form."""

from contextlib import suppress
from itertools import chain, islice
from typing import Any

from mapfold.model import counters
from mapfold.model.keys import admit
from mapfold.model.settings import MB, Settings
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Split
from mapfold.system.children import in_child
from mapfold.tasks.context import Context, Meter
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.pairs import run_hook
from mapfold.tasks.settling import Pieces, silence

_ENOUGH = 8


def example_values(plan: StepPlan, settings: Settings, split: Split) -> tuple[Any, ...]:
    """Empty if the mapper should not run twice, fails, or yields nothing for the first records."""

    def look() -> tuple[Any, ...]:
        silence()
        interpreter = Interpreter(plan, Context(settings, "", 256 * MB, Meter(), lambda _: None))
        interpreter.enter(split)
        with counters.counting({}):
            first = run_hook(plan.mapper and plan.mapper.setup, "setup", admit)
            batches = chain.from_iterable(Pieces(split.read()))
            chunks = chain(first, chain.from_iterable(map(interpreter.map, batches)))
            return tuple(islice(chain.from_iterable(values for _, values in chunks), _ENOUGH))

    state = plan.state.of(plan.number, "map")
    if not (state.writes or state.has_traces):
        with suppress(Exception):  # A task will meet this too, and knows how to report it.
            return in_child(look)
    return ()
