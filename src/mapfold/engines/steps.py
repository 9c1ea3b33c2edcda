"""Taking a job through its steps on any engine."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import TypeAlias

from mapfold.engines.base import Engine, Outcome, Site
from mapfold.engines.state import WAY_BACK, Ladder, NeedsOneProcess, Tasks
from mapfold.folds import Unfold, UnfoldAtOnce
from mapfold.model import counters
from mapfold.model.errors import JobError, UsageError, preview
from mapfold.model.events import Notice
from mapfold.model.settings import KB, MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import WHOLE, StepPlan
from mapfold.sinks.base import BadRecord, Target
from mapfold.sources.base import Source, Split
from mapfold.tasks.interpreter import too_many_bad
from mapfold.tasks.tiers import with_sizes

MAX_SPLITS = 5_000_000

_SMALLEST_TASK = 64 * KB
#: Bounds the work that a retry repeats.
_LARGEST_TASK = 512 * MB
#: Opening a file takes about as long as reading this much.
_COST_OF_A_SPLIT = 4 * KB
#: Splits are cut finer than tasks, so that tasks come out even.
_SPLITS_PER_TASK = 16
#: The driver opens each file that it cuts, so beyond this many a split is half a task.
_ENOUGH_SPLITS = 512

#: Divides a step's splits between its map tasks in a way of its own.
Arrange: TypeAlias = Callable[[int, list[Split]], list[list[Split]]]


def run_job(
    engine: Engine,
    site: Site,
    plans: Sequence[StepPlan],
    sources: Sequence[Source],
    target: Target,
    arrange: Arrange | None = None,
) -> Outcome:
    """On `engine`, or in one process if the job's state needs that.

    A job with named inputs has one of `sources` for each.
    """
    run = partial(_run_steps, plans=plans, sources=sources, target=target, arrange=arrange)
    state = plans[0].state
    reason = None if engine.is_one_process else state.needs_one_process
    try:
        if reason is None:
            return run(engine, site)
    except NeedsOneProcess as need:
        reason = need.reason
    finally:
        state.unsettle()
    refuse_on_cluster(reason, site.settings)
    site.emit(Notice(f"{reason}, so all tasks share one process. {WAY_BACK}"))
    from mapfold.engines.local.inline import in_one_fork

    return in_one_fork(site, plans[0], run)


def refuse_on_cluster(sharing: Reason | None, settings: Settings) -> None:
    if sharing and settings.on != "local":
        raise UsageError(f"{sharing}, which tasks on a cluster cannot share. {WAY_BACK}")


def _run_steps(
    engine: Engine,
    site: Site,
    plans: Sequence[StepPlan],
    sources: Sequence[Source],
    target: Target,
    arrange: Arrange | None,
) -> Outcome:
    settings = site.settings
    totals: counters.Counters = {}
    bad: list[BadRecord] = []
    for plan in plans:
        last = plan is plans[-1]
        tasks: list[list[Split]] = []
        starts = []
        for own in [[source] for source in sources] if plan.inputs else [sources]:
            starts.append(len(tasks))
            some = divide(own, engine.slots(), settings.split_size, plan.uncut)
            if arrange:
                some = arrange(plan.number, [split for splits in some for split in splits])
            tasks += _apart(some) if plan.files_apart else some
        size = sum(split.size for splits in tasks for split in splits)
        plan = with_sizes(plan._replace(starts=tuple(starts)), settings, size)
        plan = plan.fitted([split for splits in tasks for split in splits])
        # A cluster's nodes make their own plans, which must all agree.
        if plan.awaits_examples and settings.on == "local" and tasks[0] and not plan.map_task:
            from mapfold.tasks.examples import example_values

            plan = plan.with_examples(example_values(plan, settings, tasks[0][0]))
        run = partial(_run_step, engine, site, target if last else engine.stash())
        outcome = run(plan, tasks) if engine.is_one_process else Ladder(site, plan, run).run(tasks)
        counters.add(totals, _labelled(outcome.counters, plan.number))
        bad += outcome.bad
        if len(bad) > settings.skip_bad:
            source, line, record, cause = bad[settings.skip_bad]
            problem = f"{cause} ({too_many_bad(settings.skip_bad)})"
            raise JobError(problem, source, line, preview(record))
        if not last:
            pieces = [piece for pieces in outcome.parts.values() for piece in pieces]
            sources = [engine.unstash(f"the pairs from step {plan.number + 1}", pieces)]
    return Outcome(outcome.parts, totals, bad)


def _run_step(engine: Engine, site: Site, target: Target, plan: StepPlan, tasks: Tasks) -> Outcome:
    try:
        return engine.run_step(plan, tasks, target)
    except Unfold as unfold:
        reason = Reason("it met values that cannot be folded exactly")
        again = "" if isinstance(unfold, UnfoldAtOnce) else " again"
        site.emit(Notice(f"running step {plan.number + 1}{again} without folding: {reason}"))
        return engine.run_step(plan.unfolded(reason), tasks, target)


def divide(
    sources: Sequence[Source], slots: int, split_size: int | None, uncut: int = 0
) -> list[list[Split]]:
    """The splits of each map task, in input order. There is always at least one task.

    Files of up to `uncut` bytes stay whole. `split_size` overrules that, unless it is WHOLE.
    """
    total = sum(source.size for source in sources)
    if split_size and total // split_size > MAX_SPLITS:
        raise UsageError(f"--split-size is too small: it would make over {MAX_SPLITS:,} splits")
    waves = -(-total // (slots * _LARGEST_TASK))
    count = max(min(slots * waves, total // _SMALLEST_TASK), 1)
    pieces = max(min(count * _SPLITS_PER_TASK, _ENOUGH_SPLITS), 2 * count) if count > 1 else 1
    size = split_size or total // pieces + 1
    size = size if split_size and uncut < WHOLE else max(size, uncut)
    splits = [split for source in sources for split in source.splits(size)]
    costs = [split.size + (0 if split_size else _COST_OF_A_SPLIT) for split in splits]
    per_task = split_size or sum(costs) // count + 1
    numbers = [(end - (cost + 1) // 2) // per_task for end, cost in zip(accumulate(costs), costs)]
    groups = groupby(zip(numbers, splits), key=lambda each: each[0])
    return [[split for _, split in group] for _, group in groups] or [[]]


def _apart(tasks: list[list[Split]]) -> list[list[Split]]:
    """`tasks`, cut further so that none reads two files."""
    files = (groupby(splits, lambda split: split.source) for splits in tasks)
    return [list(own) for groups in files for _, own in groups] or [[]]


def _labelled(step_counters: counters.Counters, step: int) -> counters.Counters:
    """Built-in counters of later steps stay apart, since a sum over steps would mean nothing."""
    apart = set(counters.BUILT_IN) - {counters.SKIPPED} if step else ()
    return {
        counters.of_step(name, step) if name in apart else name: n
        for name, n in step_counters.items()
    }
