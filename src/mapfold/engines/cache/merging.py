"""Merging reused runs on a core that the new files leave idle, so that little is left to reduce."""

from collections.abc import Sequence
from itertools import groupby

from mapfold.model.settings import Settings
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.shuffle.runs import ALL_KEYS, Run, write_runs
from mapfold.tasks.tiers import common_format, has_native_runs

#: With fewer, their merged run might be nearly as large as they are.
_FEWEST_RUNS = 4


def worth_merging(
    plan: StepPlan, settings: Settings, files: Sequence[list[TaskResult]]
) -> list[list[TaskResult]]:
    """The most results of `files` that lie in a row, or none. A file yet to map has no results."""
    if not plan.shuffle.folds or plan.reducers > 1:
        return []
    rows = [list(row) for is_reused, row in groupby(files, bool) if is_reused]
    runs = runs_of(longest := max(rows, key=len, default=[]))
    pays = len(runs) >= _FEWEST_RUNS and has_native_runs(plan, settings, runs, ALL_KEYS)
    return longest if pays else []


def runs_of(files: Sequence[list[TaskResult]]) -> list[Run]:
    return [run for results in files for result in results for run in result.runs]


def merge_ahead(runs: Sequence[Run], plan: StepPlan, context: Context) -> TaskResult:
    from mapfold.tasks.native.merging import Merger
    from mapfold.tasks.native.running import try_compile

    format = common_format(runs)
    merger = try_compile(Merger, format, ALL_KEYS, context)
    if isinstance(merger, Merger):
        runs = write_runs(unique_path(context.scratch, "merged"), merger.as_run(runs), format)
    return TaskResult({}, runs=runs)


def replace_runs(files: Sequence[list[TaskResult]], merged: Sequence[Run]) -> None:
    for results in files:
        results[:] = [result._replace(runs=()) for result in results]
    files[0][0] = files[0][0]._replace(runs=merged)
