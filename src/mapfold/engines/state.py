"""Giving the sequential answer to a job that keeps state, in as many processes as that allows.

A step goes down this list until one holds. Tasks confirm it, and if it fails the step runs again.

1. The source proves that the mapper keeps no state. Nothing is checked.
2. It may keep some. Tasks run side by side, and each checks that it has changed nothing. If the
   source shows a change, a trial first lets the state settle (`tasks/settling.py`).
3. One task maps all the input, and checks that nothing which later code reads has changed.
4. The whole job runs in one process. A cluster refuses.

A reducer that may keep state is one task for each part, so with one part it is at 3.
"""

from collections.abc import Callable, Sequence
from functools import partial

from mapfold.engines.base import Outcome, Site
from mapfold.engines.local.pool import Pool
from mapfold.model.errors import JobError
from mapfold.model.events import Notice, Phase
from mapfold.model.settings import MB
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import AMBIENT, Checks, Settled, Watched, described
from mapfold.sources.base import Split
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.state import StateChanged

WAY_BACK = "If each task may keep its own, give --state-per-task"

Tasks = Sequence[Sequence[Split]]


class NeedsOneProcess(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Ladder:
    """One step's way down the list. `run` runs it on the engine."""

    def __init__(
        self, site: Site, plan: StepPlan, run: Callable[[StepPlan, Tasks], Outcome]
    ) -> None:
        self._site, self._plan, self._run_step = site, plan, run
        self._job, self._step = plan.state, plan.number

    def run(self, tasks: Tasks) -> Outcome:
        """Raises NeedsOneProcess."""
        self._reducing = self._watched_by_reducers()
        try:
            return self._map(tasks)
        except StateChanged as changed:
            raise NeedsOneProcess(changed.reason) from None

    def _watched_by_reducers(self) -> Watched:
        state = self._job.of(self._step, "reduce")
        if not state.is_possible:
            return None
        if self._plan.reducers == 1 and not state.keeps_tasks:
            return self._watched_by_one("reduce")
        if state.certain:
            raise NeedsOneProcess(state.certain)
        return "own"

    def _watched_by_one(self, phase: Phase) -> Watched:
        """The changes of a phase's only task matter only if later code can see them."""
        if reason := self._shared(phase):
            raise NeedsOneProcess(reason)
        return "later" if self._job.after(self._step, phase).has_code else None

    def _shared(self, phase: Phase) -> Reason | None:
        """What later code uses too, and this phase is bound to change or may change unseen."""
        state, later = self._job.of(self._step, phase), self._job.after(self._step, phase)
        theirs = {(each.name, id(each.value)) for each in later.variables.found.values()}
        for change in state.changes:
            value, name, _ = change.target
            if change.sure and (name.rpartition(".")[2], id(value)) in theirs:
                return described(change)
        reached = later.reached if state.unseen else ()
        return next((reason for each, reason in state.unseen.items() if each in reached), None)

    def _map(self, tasks: Tasks) -> Outcome:
        state = self._job.of(self._step, "map")
        if not state.is_possible:
            return self._run(None, tasks)
        if state.keeps_tasks:
            return self._run("own", tasks)
        reason = self._side_by_side(tasks) if len(tasks) > 1 or self._shared("map") else None
        if isinstance(reason, Outcome):
            return reason
        if reason and len(self._plan.inputs) > 1:  # One task has only one mapper.
            raise NeedsOneProcess(reason)
        watched = self._watched_by_one("map")
        if reason and len(tasks) > 1:
            self._site.emit(Notice(f"{reason}, so one task maps all the input. {WAY_BACK}"))
        return self._run(watched, [[split for splits in tasks for split in splits]])

    def _side_by_side(self, tasks: Tasks) -> Outcome | Reason:
        """The step's outcome, or why its map tasks cannot run at once."""
        job, step = self._job, self._step
        state = job.of(step, "map")
        shown = described(state.changes[0]) if state.changes else None
        if state.unseen:
            return next(iter(state.unseen.values()))
        if shown and state.writes:
            return shown
        try:
            may_settle = shown and tasks[0] and not state.has_hooks and len(self._plan.inputs) < 2
            if may_settle and (settled := self._trial(tasks[0][0])):
                later = job.after(step, "map").variables.found
                job.settle(
                    settled,
                    is_shared=any(key in later or key[0] == AMBIENT for key in settled.keys),
                )
                state = job.of(step, "map")
            return self._run("own" if state.is_possible else None, tasks)
        except StateChanged as changed:
            if changed.phase == "reduce":
                raise
            shown = changed.reason
        except JobError as error:
            # A record may have failed only because its task began with the wrong state.
            if not (shown and state.is_possible and error.source and len(tasks) > 1):
                raise
        job.unsettle(step)
        return shown

    def _trial(self, split: Split) -> Settled | None:
        """On this machine, whichever engine runs the step."""
        from mapfold.tasks.settling import try_settling

        def task(plan: StepPlan, context: Context) -> TaskResult:
            return TaskResult({}, piece=try_settling(plan, context, split))

        settings = self._site.settings._replace(attempts=1)
        site = self._site._replace(settings=settings, emit=lambda event: None)
        try:
            (result,) = Pool(site, 1, 256 * MB, self._plan, "map", [task]).run()
        except JobError:  # A task will meet this too, and knows how to report or retry it.
            return None
        settled: Settled | None = result.piece
        return settled

    def _run(self, mapping: Watched, tasks: Tasks) -> Outcome:
        plan = self._plan._replace(checks=Checks(mapping, self._reducing))
        states = map(partial(self._job.of, self._step), ("map", "reduce"))
        if self._job.is_shared:
            plan = plan.unfolded(Reason("its reducer may read what a mapper has set"))
            plan = plan._replace(divisible=False)
        elif any(state.is_possible and state.has_traces for state in states):
            plan = plan.unfolded(Reason("a fold that failed would have it write everything again"))
        return self._run_step(plan, tasks)
