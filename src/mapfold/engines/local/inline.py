"""Steps in one process: the caller's own, where breakpoints and mocks work, or one fork."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from copy import deepcopy
from functools import partial
from types import CellType
from typing import Any

from mapfold.engines.base import Engine, Outcome, Site
from mapfold.engines.local.engine import LocalEngine
from mapfold.engines.local.pool import Pool, Task
from mapfold.model import counters
from mapfold.model.errors import UsageError
from mapfold.model.events import Phase, Progress
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Piece, Target, part_name
from mapfold.sources.base import Split
from mapfold.system.pickling import keeps_identity
from mapfold.tasks.context import Context, Meter, TaskResult
from mapfold.tasks.reducing import reduce_all_parts
from mapfold.tasks.shuffle.runs import Run


class InlineEngine(LocalEngine):
    is_one_process = True

    def __init__(self, site: Site, meter: Meter | None = None) -> None:
        """In a fork, `meter` is the one that the driver follows."""
        super().__init__(site)
        self._meter = meter or Meter()
        #: The copies that keep the caller's callable objects as the caller made them.
        self._copies: dict[int, Any] | None = None if meter else {}

    def slots(self) -> int:
        return 1

    def run_step(self, plan: StepPlan, tasks: Sequence[Sequence[Split]], target: Target) -> Outcome:
        if plan.state.is_possible:
            # Folds would read the state too early, and could not start again if one failed.
            plan = plan.unfolded(Reason("its tasks share their state"))
        if self._copies is not None:
            plan = _copied(plan, self._copies)
        return super().run_step(plan, tasks, target)

    def _reduce(
        self, plan: StepPlan, runs: list[Run], target: Target, totals: counters.Counters
    ) -> dict[str, list[Piece]]:
        state = plan.state.of(plan.number, "reduce")
        if plan.reducers == 1 or not state.is_possible or state.keeps_tasks:
            return super()._reduce(plan, runs, target, totals)
        task: Task = partial(reduce_all_parts, runs=runs, target=target)
        (result,) = self._run_phase(plan, "reduce", [task], totals)
        return {part_name("reduce", number): [piece] for number, piece in enumerate(result.piece)}

    def _run_phase(
        self, plan: StepPlan, phase: Phase, tasks: Sequence[Task], totals: counters.Counters
    ) -> list[TaskResult]:
        site, results = self._site, []
        for number, task in enumerate(tasks):
            role = plan.for_task(number).mapper if phase == "map" else plan.reducer
            own = _copied(plan, {}) if role and (role.setup or role.cleanup) and tasks[1:] else plan
            self._meter.restart()
            context = Context(
                site.settings, site.scratch, self._memory, self._meter, site.emit, number
            )
            with chdir(site.workdir):
                results.append(task(own, context))
            counters.add(totals, results[-1].counters)
        return results


def _copied(plan: StepPlan, copies: dict[int, Any]) -> StepPlan:
    """As after a fork. An object that the code also names as a variable stays the same one."""
    state = plan.state.whole
    for variable in () if state.is_absent else state.variables.found.values():
        if type(variable.holder) in (dict, CellType) or keeps_identity(variable.value):
            copies.setdefault(id(variable.value), variable.value)
    try:
        return deepcopy(plan, copies)
    except TypeError as error:
        raise UsageError(
            f"each task gets its own copy of the job, but {error}. "
            "Open files, locks and connections belong in a `setup` method"
        ) from error


def in_one_fork(site: Site, first: StepPlan, run: Callable[[Engine, Site], Outcome]) -> Outcome:
    """A whole job as one task, which is timed and tried again like any other."""

    def task(plan: StepPlan, context: Context) -> TaskResult:
        own = site._replace(settings=context.settings, scratch=context.scratch, emit=context.emit)
        parts, totals, bad = run(InlineEngine(own, context.meter), own)
        return TaskResult(totals, piece=parts, bad=bad)

    pool = Pool(site, 1, 0, first, "map", [task], state=first.state.whole)
    (result,) = pool.run()
    site.emit(Progress(first.number, "reduce" if first.reducer else "map", 1.0))
    return Outcome(result.piece, result.counters | pool.counters, result.bad)
