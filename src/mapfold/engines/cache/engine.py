"""The local engine, with a first step that reuses what earlier runs have mapped."""

import os
from collections.abc import Mapping, Sequence
from contextlib import chdir
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from mapfold.analysis.syntax import unwrap
from mapfold.engines.base import Site
from mapfold.engines.cache.keys import Key, Uncacheable, digest_of, keys_of, reading
from mapfold.engines.cache.merging import merge_ahead, replace_runs, runs_of, worth_merging
from mapfold.engines.cache.store import Entry, Label, Store, copy
from mapfold.engines.cache.task import Keeping, KeepsState, Mapped, Stretch, map_stretches
from mapfold.engines.cache.versions import (
    Version,
    files_in,
    stamp,
    versions_of,
    wait_for_tick,
)
from mapfold.engines.local.engine import LocalEngine
from mapfold.engines.local.pool import Task
from mapfold.engines.steps import divide
from mapfold.model import counters
from mapfold.model.events import Notice
from mapfold.model.steps import Reason
from mapfold.planner.plan import InputPlan, StepPlan
from mapfold.sinks.base import Target
from mapfold.sinks.encoders import PieceFiles
from mapfold.sources.base import Source, Split
from mapfold.sources.files import File, Files
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.mapping import run_map
from mapfold.tasks.tiers import compile_ahead

_FLOW = counters.BYTES_READ, counters.MAP_INPUT, counters.MAP_OUTPUT


class _Input(NamedTuple):
    """One file, or a whole source of another kind."""

    source: Source
    file: File | None
    version: Version | None
    label: Label | None
    #: Its map output, in order: from the cache, or filled in by this run's tasks.
    results: list[TaskResult]


class _Unmapped:
    """A Source of the inputs that have no results yet, which knows whose each split is."""

    def __init__(self, inputs: Sequence[_Input]) -> None:
        self._inputs = [each for each in inputs if not each.results]
        self.size = sum((each.file or each.source).size for each in self._inputs)
        self.locations: Sequence[str] = ()
        self.owners: dict[int, _Input] = {}
        #: The ids of the splits that begin and that end an input.
        self._firsts: set[int] = set()
        self._lasts: set[int] = set()

    def splits(self, size: int) -> list[Split]:
        every: list[Split] = []
        for _, group in groupby(self._inputs, lambda each: id(each.source)):
            inputs = {id(each.file): each for each in group}
            source = next(iter(inputs.values())).source
            if isinstance(source, Files):
                source = source._replace(files=[each.file for each in inputs.values() if each.file])
            splits = source.splits(size)
            for file, its in groupby(splits, lambda split: id(getattr(split, "file", None))):
                ids = list(map(id, its))
                self.owners |= dict.fromkeys(ids, inputs.get(file) or inputs[id(None)])
                self._firsts.add(ids[0])
                self._lasts.add(ids[-1])
            every += splits
        return every

    def stretches(self, task: Sequence[Any]) -> list[tuple[_Input, Stretch]]:
        found = []
        for _, group in groupby(task, lambda split: id(self.owners[id(split)])):
            splits = list(group)
            owner = self.owners[id(splits[0])]
            if (label := owner.label) and owner.file:
                # The first split of a CSV file begins after the header.
                start = 0 if id(splits[0]) in self._firsts else splits[0].start
                end = owner.file.size if id(splits[-1]) in self._lasts else splits[-1].end
                label = label._replace(start=start, end=end)
            found.append((owner, Stretch(splits, label, owner.version)))
        return found


def _first_file(inputs: Sequence[_Input]) -> list[list[Split]]:
    """As one task."""
    return divide([_Unmapped([each._replace(results=[]) for each in inputs[:1]])], 1, None)


class CachingEngine(LocalEngine):
    def __init__(
        self,
        site: Site,
        first: StepPlan,
        sources: Sequence[Sequence[Source]],
        params: Mapping[str, Any],
        side_files: Mapping[str, str],
    ) -> None:
        """`sources` are those of each of the first step's mappers."""
        super().__init__(site)
        assert site.settings.cache
        self._sources, self._side_files = sources, side_files
        found = first.mapper and unwrap(first.mapper.call)
        code = found[0].__code__ if found else None
        mapper = code and (os.path.basename(code.co_filename), code.co_qualname)
        properties = [(name, str(value)[:1000]) for name, value in sorted(params.items())]
        folder = os.path.abspath(os.path.expanduser(site.settings.cache))
        self._store = Store(folder, digest_of(site.name, mapper, properties)[:8].hex())
        self._refusal: Reason | None = None
        self._has_mapped = False

    def finish(self) -> None:
        """After all steps have succeeded."""
        if not self._has_mapped:
            self._refuse(Reason("the job runs in one process"))
        self._store.sweep()

    def close(self) -> None:
        self._store.close()

    def _refuse(self, reason: Reason) -> None:
        self._refusal = reason
        self._site.emit(Notice(f"not cached: {reason}"))

    def _map(
        self,
        plan: StepPlan,
        tasks: Sequence[Sequence[Split]],
        target: Target,
        totals: counters.Counters,
    ) -> list[TaskResult]:
        self._has_mapped = True
        if not (plan.number or self._refusal):
            try:
                return self._map_new(plan, target, totals)
            except (Uncacheable, KeepsState) as refusal:
                self._refuse(refusal.args[0])
        return super()._map(plan, tasks, target, totals)

    def _map_new(
        self, plan: StepPlan, target: Target, totals: counters.Counters
    ) -> list[TaskResult]:
        # A map-only step keeps its pieces as the output has them, if they are files. Else, pairs.
        own_pieces = getattr(target, "pieces", target)
        pieces: Any = own_pieces if isinstance(own_pieces, PieceFiles) else self.stash()
        paths = [file for path in self._side_files.values() for file in files_in(path)]
        stamps = {path: stamp(path) for path in paths}
        wait_for_tick([each for each in stamps.values() if each])
        with chdir(self._site.workdir):
            encoder = None if plan.reducer else pieces.encoder
            site = self._site
            keys = keys_of(plan, site.settings, site.job_file, self._side_files, encoder)
        groups = [
            [each for source in sources for each in self._look_up(source, key, plan, pieces)]
            for sources, key in zip(self._sources, keys)
        ]
        inputs = [each for group in groups for each in group]
        reused = [each for each in inputs if each.results]
        declared = list(self._side_files.values())
        keepings = [Keeping(self._store, key, stamps, declared) for key in keys]
        kept = [result for each in reused for result in each.results]
        reason = self._map_rest(plan, groups, keepings, pieces, totals)
        # As a task with no input would count them.
        counters.add(totals, dict.fromkeys(_FLOW, 0))
        for result in kept:
            counters.add(totals, result.counters)
        self._report(inputs, len(reused), reason)
        results = [result for each in inputs for result in each.results]
        if plan.reducer or (results and pieces is own_pieces):
            return results
        return self._rewrite(plan, results, target, totals)

    def _look_up(self, source: Source, key: Key, plan: StepPlan, pieces: Any) -> list[_Input]:
        if not isinstance(source, Files):
            return [_Input(source, None, None, None, [])]
        inputs = []
        for file, version in zip(source.files, versions_of(source.files)):
            label, results = None, []
            if not (whole := source.splitter(file, file.size + 1)):
                continue
            if version:
                place = digest_of(file.location)[:8].hex()
                digest = digest_of(key.digest, file.name, version.mark, list(map(reading, whole)))
                label = Label(place, digest[:20].hex())
                entries = self._store.find(label, file.size) or []
                # With too many bad records, the run must fail as it would have.
                if sum(len(each.result.bad) for each in entries) <= self._site.settings.skip_bad:
                    results = [
                        _restored(each, None if plan.reducer else pieces) for each in entries
                    ]
            inputs.append(_Input(source, file, version, label, results))
        return inputs

    def _map_rest(
        self,
        plan: StepPlan,
        groups: Sequence[Sequence[_Input]],
        keepings: Sequence[Keeping],
        target: Target,
        totals: counters.Counters,
    ) -> Reason | None:
        """Fill in the results of the inputs that have none. Says why some were not stored."""
        settings = self._site.settings
        inputs = [each for group in groups for each in group]
        versions = (each.version for each in inputs if each.version and not each.results)
        wait_for_tick([each.local[1] for each in versions if each.local])
        files = [each.results for each in inputs]
        old = worth_merging(plan, settings, files)
        # One run in Python's form would have Python merge all the runs that kernels have made.
        is_native = sum(run.size for run in runs_of(files) if run.format) > settings.compile_above

        def task(
            stretches: list[Stretch],
            keeping: Keeping,
            lowered: Any,
            plan: StepPlan,
            context: Context,
        ) -> TaskResult:
            splits = [split for stretch in stretches for split in stretch.splits]
            size, above = sum(each.size for each in splits), settings.compile_above
            if is_native or size >= above:
                # Each file ends in a spill, so compiling the sort pays that much sooner.
                above = min(size, above // len(stretches))
                context = context._replace(settings=context.settings._replace(compile_above=above))
            plan = plan._replace(map_task=partial(map_stretches, stretches, keeping))
            return run_map(plan, context._replace(lowered=lowered), splits, target)

        maps: list[Task] = []
        owners: list[_Input] = []
        starts = []
        left = list(map(_Unmapped, groups))
        divided = [[*filter(None, divide([x], self.slots(), settings.split_size))] for x in left]
        # The task that merges has no splits.
        forks = [[*tasks, *[[]] * bool(old)] if tasks else [] for tasks in divided]
        if plan.shuffle.folds and any(forks):  # One table must suit the reused inputs' pairs too.
            forks = [tasks or _first_file(group) for tasks, group in zip(forks, groups)]
        kernels = compile_ahead(list(zip(plan.by_input(), forks)), settings, target)
        for unmapped, tasks, lowered, keeping in zip(left, divided, kernels, keepings):
            starts.append(len(maps))
            for found in map(unmapped.stretches, tasks):
                owners += [owner for owner, _ in found]
                self._store.keep(stretch.label for _, stretch in found if stretch.label)
                maps.append(partial(task, [stretch for _, stretch in found], keeping, lowered))
        plan = plan._replace(starts=tuple(starts))
        if merges := bool(old and 0 < len(maps) < self.slots()):
            maps.append(partial(merge_ahead, runs_of(old)))
        results = self._run_phase(plan, "map", maps, totals)
        if merges:
            replace_runs(old, results.pop().runs)
        mapped: list[Mapped] = [each.piece for each in results]
        for owner, result in zip(owners, (it for each in mapped for it in each.results)):
            owner.results.append(result)
        return next((each.reason for each in mapped if each.reason), None)

    def _report(self, inputs: Sequence[_Input], reused: int, reason: Reason | None) -> None:
        files = sum(bool(each.file) for each in inputs)
        if files and (reused or not reason):
            self._site.emit(Notice(f"reused {reused:,} of {files:,} file(s) from the cache"))
        unversioned = next((each for each in inputs if not each.label), None)
        if reason:
            self._site.emit(Notice(f"not cached: {reason}"))
        elif unversioned:
            name = unversioned.file.name if unversioned.file else "an input that is not a file"
            self._site.emit(Notice(f"not cached: {name} has no version to compare"))

    def _rewrite(
        self, plan: StepPlan, results: list[TaskResult], target: Target, totals: counters.Counters
    ) -> list[TaskResult]:
        """Pass the pairs of a map-only step on to its target."""
        pairs = self.unstash("the mapper's pairs", [result.piece for result in results])
        passing = plan._replace(**InputPlan(None, True, None)._asdict(), inputs={}, starts=())
        counted: counters.Counters = {}
        first, *rest = super()._map(passing, divide([pairs], self.slots(), None), target, counted)
        counters.add(totals, {name: n for name, n in counted.items() if name not in _FLOW})
        return [first._replace(bad=[bad for result in results for bad in result.bad]), *rest]


def _restored(entry: Entry, pieces: PieceFiles | None) -> TaskResult:
    """Its result, as a task of this run would have given it."""
    result = entry.result
    if pieces is None:
        return result._replace(runs=[run._replace(path=entry.path) for run in result.runs])
    # A copy, since the commit appends to a piece and makes it the output.
    copy(entry.path, piece := unique_path(pieces.folder, "piece"))
    os.truncate(piece, entry.size)
    return result._replace(piece=piece)
