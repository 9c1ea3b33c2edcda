"""Running a sample of the input several ways, to find what the answer depends on.

The first run is the plainest: one interpreted task, with no combiner. Every other changes one
thing, so a difference has one cause.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise, zip_longest
from typing import Any, NamedTuple

from mapfold.api.opening import by_mapper, open_inputs, reads_pairs
from mapfold.api.running import prepare
from mapfold.engines.base import Site
from mapfold.engines.local.engine import LocalEngine
from mapfold.engines.steps import run_job
from mapfold.jobs.definition import Definition
from mapfold.model import counters
from mapfold.model.errors import JobError, MapfoldError, UsageError, preview
from mapfold.model.events import Event, Tier
from mapfold.model.settings import MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan, plan_job
from mapfold.sources.base import (
    Batch,
    Block,
    Consumed,
    Filtered,
    Records,
    Source,
    Split,
    Unreadable,
)
from mapfold.sources.pairs import PairFiles
from mapfold.system.folders import new_scratch
from mapfold.tasks.failures import classify

#: Of each input, the sample takes the beginnings of this many files.
_FILES = 16
_MOST_BYTES = 32 * MB
#: The numbers of map tasks tried. They share no factor, so the cuts fall in different places.
_CUTS = (2, 7, 45)
_FLOAT_TOLERANCE = 1e-9

Pairs = list[tuple[Any, Any]]


class Finding(NamedTuple):
    #: What was changed, and what a difference would mean.
    trial: str
    meaning: str
    #: Whether a difference means that the same command can give different answers.
    serious: bool
    #: The first one. None if the answers agree.
    difference: str | None = None
    #: Why the trial was not made, if it was not.
    skipped: str | None = None


class Checked(NamedTuple):
    records: int
    pairs: int
    findings: list[Finding]


_AGAIN = Finding(
    "run again",
    "The job is not deterministic: it uses chance, the clock, or something outside itself. "
    "A task that is retried may not repeat its work.",
    True,
)
_SPLITS = Finding(
    "split among more tasks",
    "The mapper's state is per task, and the answer shows it. Where the input is cut depends on "
    "its size and the machine. Keep that state in the reducer.",
    True,
)
_COMBINER = Finding(
    "with the combiner",
    "The combiner changes the result. It runs on any share of a key's values, so the reducer must "
    "give the same answer with or without it. A mean of means, say, is not the mean.",
    True,
)
_COMPILER = Finding(
    "compiled",
    "This is a bug in mapfold. Please report it, and use --no-compile meanwhile.",
    True,
)
_ORDER = Finding(
    "records in another order",
    "The answer depends on the order of the input. mapfold keeps that order, so this is safe "
    "if you mean it. If not, set sort_values, or sort the values in the reducer.",
    False,
)
_REDUCERS = Finding(
    "with more reducers",
    "The reducer's state is per task, so the answer depends on --reducers. "
    "With one, the default, it sees every key.",
    False,
)


def check(
    file: str, inputs: Sequence[str], params: dict[str, Any], settings: Settings, sample: int
) -> Checked:
    """Raises a MapfoldError if the job fails even in the plainest way."""
    scratch = new_scratch()
    try:
        job, settings, workdir = prepare(file, inputs, settings, scratch.path)
        settings = settings._replace(split_size=None, compile_above=0)
        site = Site(job.name, settings, scratch.path, workdir, file, lambda event: None)
        groups, first = by_mapper(job, inputs), plan_job(job.steps, params, settings, False)[0]
        reads_pairs(job, groups)
        opened = open_inputs(job, first, groups, settings, scratch.path)
        heads = [_Heads(list(_heads(sources, sample // len(opened) or 1))) for sources in opened]
        return _Trials(job, params, site, heads).run()
    except Exception as error:
        failure = classify(error)
        raise failure from failure.__cause__
    finally:
        scratch.remove()


class _Record(NamedTuple):
    source: str
    line: int | None
    record: Any

    @property
    def is_unreadable(self) -> bool:
        """Then it is passed on as it is, for the job to skip, or to read in its own way."""
        return isinstance(self.record, Unreadable)


def _head(records: int, room: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    """The beginning of a split, still as bytes, which is how a kernel takes it."""
    for batch in batches:
        count = len(list(_records("", None, [batch])))
        yield batch if count <= records else _shortened(batch, records, count)
        records -= count
        room -= batch.size if isinstance(batch, Consumed) else 0
        if records <= 0 or room <= 0:
            return


class _Held(NamedTuple):
    """Records of one source in any order, as a split. Each keeps its line."""

    source: str
    records: list[_Record]
    size: int = 1

    def read(self) -> Iterator[Batch]:
        for unreadable, some in groupby(self.records, lambda each: each.is_unreadable):
            held = list(some)
            if unreadable:
                yield from (each.record._replace(span=0) for each in held)
            else:
                yield Records([each.record for each in held], 0, [each.line or 0 for each in held])

    def first_line(self) -> int | None:
        return None if self.records[0].line is None else 0


def _heads(sources: Sequence[Source], sample: int) -> Iterator[Split]:
    """About `sample` records, shared between the inputs and between the files of each."""
    for source in sources:
        splits = source.splits(source.size + 1)
        splits = splits[:: len(splits) // _FILES + 1]
        shares = len(sources) * len(splits) or 1
        head = partial(_head, -(-sample // shares), _MOST_BYTES // shares)
        yield from (Filtered(split, head) for split in splits)


def _shortened(batch: Batch, keep: int, count: int) -> Batch:
    """About the first `keep` of its `count` records."""
    if isinstance(batch, Block):
        end = batch.syntax.cut(batch.buffer, batch.size * keep // count + 1)
        return batch._replace(size=end or batch.size)
    return batch._replace(records=batch.records[:keep]) if isinstance(batch, Records) else batch


def _records(source: str, line: int | None, batches: Any) -> Iterator[_Record]:
    for batch in batches:
        for part in batch.parse() if isinstance(batch, Block) else [batch]:
            if isinstance(part, Records):
                for offset, record in zip(part.lines or range(len(part.records)), part.records):
                    yield _Record(source, None if line is None else line + offset, record)
            elif isinstance(part, Unreadable):
                yield _Record(source, line, part)
            if line is not None and not isinstance(part, Consumed):
                line += part.span


class _Heads(NamedTuple):
    heads: Sequence[Split]
    size: int = 1
    locations: Sequence[str] = ()

    def splits(self, size: int) -> Sequence[Split]:
        return self.heads


class _Trials:
    def __init__(
        self, job: Definition, params: dict[str, Any], site: Site, heads: list[_Heads]
    ) -> None:
        self._steps = job.steps
        self._params = params
        self._site = site
        self._heads = heads
        self._tiers: dict[int, Tier] = {}
        self._read = 0

    def run(self) -> Checked:
        # Any other combiner is skipped, and any other state gives the sequential answer.
        settings = self._site.settings
        plans = plan_job(self._steps, self._params, settings, False)
        combines = any(plan.combiner for plan in plans)
        mappers, reducers = (
            any(
                settings.state_per_task or code.hooks or code.classes
                for code in phase
                if code.roots
            )
            for phase in zip(*(plan.code for plan in plans))
        )
        needs_combiner = None
        try:
            plain = self._answer()
        except JobError as error:
            if not combines:
                raise
            plain, needs_combiner = self._answer(combine=True), f"without it, {_summary(error)}"
        if not self._read:
            raise UsageError("the input has no records to check the job on")

        def trial(finding: Finding, *ways: dict[str, Any], ordered: bool = True) -> Finding:
            for way in ways:
                try:
                    other = self._answer(**{"combine": bool(needs_combiner), **way})
                except MapfoldError as error:
                    return finding._replace(difference=f"the job fails: {_summary(error)}")
                if difference := _difference(plain, other, ordered):
                    return finding._replace(difference=difference)
            return finding

        findings = [trial(_AGAIN, {})]
        if findings[0].difference:  # Every other run would differ too.
            return Checked(self._read, len(plain), findings)
        cuts = [{"tasks": tasks} for tasks in _CUTS]
        splits = trial(_SPLITS, *cuts) if mappers else _SPLITS
        findings += [splits] if mappers else []
        if needs_combiner:
            findings.append(_COMBINER._replace(difference=needs_combiner))
        elif combines:
            ways: list[dict[str, Any]] = [{}, *([] if splits.difference else cuts)]
            findings.append(trial(_COMBINER, *({**way, "combine": True} for way in ways)))
        compiled = trial(_COMPILER, {"compile": True})
        if not any(tier.reason is None for tier in self._tiers.values()):
            why = next((str(tier.reason) for tier in self._tiers.values()), "nothing compiles")
            compiled = _COMPILER._replace(skipped=why)
        findings.append(compiled)
        orders: list[dict[str, Any]] = [
            {"reorder": list.reverse},
            {"reorder": random.Random(0).shuffle},
        ]
        findings.append(trial(_ORDER, *orders, ordered=False))
        if reducers:
            findings.append(trial(_REDUCERS, {"reducers": 3}, ordered=False))
        return Checked(self._read, len(plain), findings)

    def _answer(
        self,
        tasks: int = 1,
        reorder: Callable[[list[_Record]], None] | None = None,
        combine: bool = False,
        compile: bool = False,
        reducers: int = 1,
    ) -> Pairs:
        def arrange(step: int, splits: list[Split]) -> list[list[Split]]:
            if tasks == 1 and not (reorder and step == 0):
                return [splits]
            records = [r for s in splits for r in _records(s.source, s.first_line(), s.read())]
            if reorder:
                reorder(records)
            count = max(min(tasks, len(records)), 1)
            ends = [len(records) * number // count for number in range(count + 1)]
            shares = (groupby(records[a:b], lambda each: each.source) for a, b in pairwise(ends))
            return [[_Held(source, list(some)) for source, some in share] for share in shares]

        def listen(event: Event) -> None:
            if compile and isinstance(event, Tier):
                self._tiers[event.step] = event

        settings = self._site.settings._replace(compile=compile, reducers=reducers)
        plans = plan_job(self._steps, self._params, settings, False)
        # The whole sample tries the combiner, in place of the tasks' own trial.
        plans = [plan._replace(combining="trusted") for plan in plans]
        if not combine:
            plans = [_without_combiner(plan) for plan in plans]
        site = self._site._replace(settings=settings, emit=listen)
        engine = LocalEngine(site)
        parts, totals, _ = run_job(engine, site, plans, self._heads, engine.stash(), arrange)
        self._read = self._read or totals[counters.MAP_INPUT]
        return list(PairFiles("", [piece for each in parts.values() for piece in each]).pairs())


def _without_combiner(plan: StepPlan) -> StepPlan:
    """Its folds go too, since they stand for the combiner and the reducer together."""
    bare = plan.unfolded(Reason("its combiner is left out"))._replace(combiner=None)
    return bare if plan.combiner else plan


def _summary(error: MapfoldError) -> str:
    return str(error).partition("\n")[0]


def _difference(plain: Pairs, other: Pairs, ordered: bool) -> str | None:
    if not ordered:
        plain, other = (sorted(pairs, key=_rough_text) for pairs in (plain, other))
    for pairs in zip_longest(plain, other):
        if not _same(*pairs):
            before, after = ("nothing" if pair is None else preview(pair) for pair in pairs)
            return f"{before} became {after}"
    return None


def _rough_text(item: Any) -> str:
    """Sorts alike whatever `_same` takes for the same."""
    if isinstance(item, tuple | list):
        return "\0".join(map(_rough_text, item))
    if isinstance(item, dict):
        return "\0".join(sorted(map(_rough_text, item.items())))
    if isinstance(item, float):
        return f"{item:.6g}"
    return _rough_text(vars(item)) if getattr(item, "__dict__", None) else repr(item)


def _same(one: Any, other: Any) -> bool:
    """Floats may differ in their last digits, as sums do when they are added in another order."""
    if type(one) is not type(other):
        return False
    if isinstance(one, float):
        return repr(one) == repr(other) or math.isclose(one, other, rel_tol=_FLOAT_TOLERANCE)
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if hasattr(one, "__dict__") and type(one).__eq__.__qualname__ == "object.__eq__":
        return one is other or _same(vars(one), vars(other))
    return repr(one) == repr(other) or (one == other) is True
