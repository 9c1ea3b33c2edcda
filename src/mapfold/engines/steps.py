"""Taking a job through its steps on any engine."""

from collections.abc import Sequence
from itertools import accumulate, groupby

from mapfold.engines.base import Engine, Outcome
from mapfold.folds import Unfold
from mapfold.model import counters
from mapfold.model.errors import JobError, UsageError, preview
from mapfold.model.events import Listener, Notice
from mapfold.model.settings import KB, MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import BadRecord, Target
from mapfold.sources.base import Source, Split
from mapfold.tasks.interpreter import too_many_bad

MAX_SPLITS = 5_000_000

_SMALLEST_TASK = 64 * KB
#: Bounds the work that a retry repeats.
_LARGEST_TASK = 512 * MB
#: Opening a file takes about as long as reading this much.
_COST_OF_A_SPLIT = 4 * KB
#: Splits are cut finer than tasks, so that tasks come out even.
_SPLITS_PER_TASK = 16


def run_steps(
    engine: Engine,
    plans: Sequence[StepPlan],
    sources: Sequence[Source],
    target: Target,
    settings: Settings,
    emit: Listener,
) -> Outcome:
    totals: counters.Counters = {}
    bad: list[BadRecord] = []
    for plan in plans:
        last = plan is plans[-1]
        tasks = divide(sources, engine.slots(), settings.split_size)
        tasks = as_adapter_needs(plan, tasks)
        plan = plan.fitted([split for splits in tasks for split in splits])
        output = target if last else engine.stash()
        try:
            outcome = engine.run_step(plan, tasks, output)
        except Unfold:
            reason = Reason("it met values that cannot be folded exactly")
            emit(Notice(f"running step {plan.number + 1} again without folding: {reason}"))
            outcome = engine.run_step(plan.unfolded(reason), tasks, output)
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


def divide(sources: Sequence[Source], slots: int, split_size: int | None) -> list[list[Split]]:
    """The splits of each map task, in input order. There is always at least one task."""
    total = sum(source.size for source in sources)
    if split_size and total // split_size > MAX_SPLITS:
        raise UsageError(f"--split-size is too small: it would make over {MAX_SPLITS:,} splits")
    waves = -(-total // (slots * _LARGEST_TASK))
    count = max(min(slots * waves, total // _SMALLEST_TASK), 1)
    size = split_size or (total // (count * _SPLITS_PER_TASK) if count > 1 else total) + 1
    splits = [split for source in sources for split in source.splits(size)]
    costs = [split.size + (0 if split_size else _COST_OF_A_SPLIT) for split in splits]
    per_task = split_size or sum(costs) // count + 1
    numbers = [(end - (cost + 1) // 2) // per_task for end, cost in zip(accumulate(costs), costs)]
    groups = groupby(zip(numbers, splits), key=lambda each: each[0])
    return [[split for _, split in group] for _, group in groups] or [[]]


def as_adapter_needs(plan: StepPlan, tasks: list[list[Split]]) -> list[list[Split]]:
    """`tasks`, cut further if no task of this step may read two files."""
    if not (plan.adapter and plan.adapter.files_apart):
        return tasks
    apart = (groupby(splits, lambda split: split.source) for splits in tasks)
    return [list(own) for groups in apart for _, own in groups] or [[]]


def _labelled(step_counters: counters.Counters, step: int) -> counters.Counters:
    """Built-in counters of later steps stay apart, since a sum over steps would mean nothing."""
    apart = set(counters.BUILT_IN) - {counters.SKIPPED} if step else ()
    return {
        counters.of_step(name, step) if name in apart else name: n
        for name, n in step_counters.items()
    }
