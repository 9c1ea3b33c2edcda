"""Steps on this machine's cores."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from mapfold.engines.base import Outcome, Site
from mapfold.engines.local.pool import Pool, Task
from mapfold.model import counters
from mapfold.model.events import Phase
from mapfold.model.settings import GB, MB
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Piece, Target, part_name
from mapfold.sinks.encoders import PieceFiles
from mapfold.sinks.pairs import PairEncoder
from mapfold.sources.base import Source, Split
from mapfold.sources.pairs import PairFiles
from mapfold.system.children import in_background
from mapfold.system.resources import most_workers, usable_cores, usable_memory
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.mapping import run_map
from mapfold.tasks.reducing import run_reduce
from mapfold.tasks.shuffle.ranges import key_ranges
from mapfold.tasks.shuffle.runs import ALL_KEYS, Run
from mapfold.tasks.tiers import compile_ahead

#: Freeing this much of the page cache takes longer than a fork.
_SLOW_TO_REMOVE = 64 * MB


class LocalEngine:
    is_one_process = False

    def __init__(self, site: Site) -> None:
        self._site = site
        self._workers = min(site.settings.workers or usable_cores(), most_workers())
        self._memory = site.settings.memory or min(usable_memory() // 4, self._workers * GB)

    def slots(self) -> int:
        return self._workers

    def run_step(self, plan: StepPlan, tasks: Sequence[Sequence[Split]], target: Target) -> Outcome:
        totals: counters.Counters = {}
        mapped = self._map(plan, tasks, target, totals)
        bad = [record for result in mapped for record in result.bad]
        if plan.reducer is None:
            return Outcome({part_name("map", 0): [result.piece for result in mapped]}, totals, bad)
        runs = [run for result in mapped for run in result.runs]
        try:
            return Outcome(self._reduce(plan, runs, target, totals), totals, bad)
        finally:
            self._remove(runs)

    def _remove(self, runs: Sequence[Run]) -> None:
        def unlink() -> None:
            for path in {run.path for run in runs}:
                os.unlink(path)

        # The one process may be a caller's, which has threads.
        if self.is_one_process or sum(run.size for run in runs) < _SLOW_TO_REMOVE:
            unlink()
        else:
            in_background(unlink)

    def _map(
        self,
        plan: StepPlan,
        tasks: Sequence[Sequence[Split]],
        target: Target,
        totals: counters.Counters,
    ) -> list[TaskResult]:
        def task(
            splits: Sequence[Split], lowered: Any, plan: StepPlan, context: Context
        ) -> TaskResult:
            return run_map(plan, context._replace(lowered=lowered), splits, target)

        groups = [tasks[start:end] for start, end in pairwise([*(plan.starts or [0]), len(tasks)])]
        kernels = compile_ahead(list(zip(plan.by_input(), groups)), self._site.settings, target)
        maps: list[Task] = [
            partial(task, splits, lowered)
            for own, lowered in zip(groups, kernels)
            for splits in own
        ]
        return self._run_phase(plan, "map", maps, totals)

    def _reduce(
        self, plan: StepPlan, runs: list[Run], target: Target, totals: counters.Counters
    ) -> dict[str, list[Piece]]:
        partitions: list[list[Run]] = [[] for _ in range(plan.reducers)]
        for run in runs:
            partitions[run.partition].append(run)
        divisible = plan.divisible
        share = -(-self.slots() // plan.reducers)
        work = [
            (number, own, keys)
            for number, own in enumerate(partitions)
            if own or not divisible
            for keys in (key_ranges(own, share) if divisible else [ALL_KEYS])
        ]
        tasks: list[Task] = [
            partial(run_reduce, runs=own, target=target, keys=keys) for _, own, keys in work
        ]
        counters.add(totals, dict.fromkeys((counters.REDUCE_GROUPS, counters.REDUCE_OUTPUT), 0))
        parts: dict[str, list[Piece]] = {part_name("reduce", n): [] for n in range(plan.reducers)}
        for (number, _, _), result in zip(work, self._run_phase(plan, "reduce", tasks, totals)):
            parts[part_name("reduce", number)].append(result.piece)
        return parts

    def _run_phase(
        self, plan: StepPlan, phase: Phase, tasks: Sequence[Task], totals: counters.Counters
    ) -> list[TaskResult]:
        pool = Pool(self._site, self._workers, self._memory, plan, phase, tasks)
        results = pool.run()
        for each in (pool.counters, *(result.counters for result in results)):
            counters.add(totals, each)
        return results

    def stash(self) -> Target:
        return PieceFiles(self._site.scratch, PairEncoder())

    def unstash(self, name: str, pieces: Sequence[Piece]) -> Source:
        return PairFiles(name, pieces)

    def close(self) -> None:
        pass
