"""The map task that hands in its output file by file, and stores each part as an entry.

It is as large as any other map task, so many small files still share one kernel.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mapfold.engines.cache.guard import Guard
from mapfold.engines.cache.keys import Key, kept_state, state_of
from mapfold.engines.cache.store import Label, Store, copy
from mapfold.engines.cache.versions import Stamp, Version, is_current
from mapfold.model import counters
from mapfold.model.errors import Rerun
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Piece, Target
from mapfold.sources.base import Split
from mapfold.system.pickling import unnamed_classes
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.mapping import MapTask
from mapfold.tasks.shuffle.spill import Spiller
from mapfold.tasks.state import Watch


class KeepsState(Rerun):
    """No entry may be used, since each was made from the state that the job is loaded with."""


class Stretch(NamedTuple):
    """The splits of one file that one task maps."""

    splits: Sequence[Split]
    #: None for input that cannot be cached.
    label: Label | None
    version: Version | None


class Keeping(NamedTuple):
    """What the tasks of one mapper need to store entries."""

    store: Store
    key: Key
    side_files: Mapping[str, Stamp | None]
    #: The files and folders among those that the user named.
    declared: Sequence[str]


class Mapped(NamedTuple):
    """The task's piece."""

    results: list[TaskResult]
    #: Why some were not stored.
    reason: Reason | None


def map_stretches(
    stretches: Sequence[Stretch],
    keeping: Keeping,
    plan: StepPlan,
    context: Context,
    splits: Sequence[Split],
    target: Target,
) -> TaskResult:
    context.meter.total = sum(split.size for split in splits)
    with counters.counting(context.meter.counters):
        return _KeepingTask(plan, _Pieces(target), context, keeping).run_each(stretches)


class _Pieces:
    """A target and its writer. That goes on with a new piece after each `close`."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._writer: Any = None

    def open(self) -> "_Pieces":
        self.encodings = getattr(self._current, "encodings", ())
        return self

    @property
    def _current(self) -> Any:
        self._writer = self._writer or self._target.open()
        return self._writer

    def write(self, keys: list[Any], values: list[Any]) -> None:
        self._current.write(keys, values)

    def write_encoded(self, encoded: Mapping[str, memoryview]) -> None:
        self._current.write_encoded(encoded)

    def close(self) -> Piece:
        piece, self._writer = self._current.close(), None
        return piece


class _KeepingTask(MapTask):
    def __init__(self, plan: StepPlan, target: Target, context: Context, keeping: Keeping) -> None:
        self._keeping = keeping
        self._watch: Watch | None = None
        self._unstored: Reason | None = None
        #: The counters of the stretches so far, and the built-in ones as the last of those ended.
        self._totals: counters.Counters = {}
        self._before: counters.Counters = {}
        unnamed_classes.clear()
        self._guard = Guard(keeping.key, keeping.declared)
        super().__init__(plan, target, context)

    def run_each(self, stretches: Sequence[Stretch]) -> TaskResult:
        results, first = [], stretches[0].splits[0]
        self._new_file()
        with self._mapping(first):
            self._after_setup()
            for stretch in stretches:
                for split in stretch.splits:
                    self._read(split)
                results.append(result := self._hand_in())
                if self._watch and (changed := self._watch.changed()):
                    raise KeepsState(self._watch.reason(changed))
                self._store(stretch, result)
                self._new_file()
        return TaskResult(self._totals, piece=Mapped(results, self._unstored))

    def _after_setup(self) -> None:
        if self._context.meter.counters or self._context.meter.ticks:
            self._unstored = Reason("the mapper's setup yields or counts once for each task")
        state = state_of(self._plan)
        if reason := kept_state(state):
            raise KeepsState(reason)
        self._watch = Watch(state, state) if state.is_possible else None

    def _new_file(self) -> None:
        self._path = self._keeping.store.new_path()
        if isinstance(self._output, Spiller):
            self._output.path, self._output.runs, self._output.counters = self._path, [], {}

    def _hand_in(self) -> TaskResult:
        """The result since the last time, as if a task had mapped only that."""
        meter = self._context.meter
        whole = self._result()
        now = {counters.BYTES_READ: meter.done, **super()._flow()}
        now[counters.SKIPPED] = len(whole.bad)
        own = whole.counters
        counters.add(own, {name: -n for name, n in self._before.items() if name in own})
        bad = whole.bad[self._before.get(counters.SKIPPED, 0) :]
        if not own.get(counters.SKIPPED):
            own.pop(counters.SKIPPED, None)
        self._before = now
        # Emptied, since even a counter that stays at 0 belongs to the file that named it.
        meter.carry_over()
        counters.add(self._totals, own)
        return whole._replace(bad=bad)

    def _store(self, stretch: Stretch, result: TaskResult) -> None:
        store, _, side_files, _ = self._keeping
        self._unstored = self._unstored or self._guard.reason
        if not self._unstored and unnamed_classes:
            kind = min(unnamed_classes)
            self._unstored = Reason(f"the mapper yields {kind}, which another run cannot import")
        if self._unstored or not (stretch.label and stretch.version):
            return
        # A log that has grown meanwhile will be mapped again anyway.
        if all(map(is_current, [stretch.version.local, *side_files.items()])):
            try:
                if result.piece:
                    copy(result.piece, self._path)
                store.add(stretch.label, self._path, stretch.version.local, result)
            except OSError as error:
                self._unstored = Reason(f"the cache cannot be written ({error.strerror})")
