"""What an engine gives a task, and what it gets back."""

from collections.abc import Callable, Iterator, Sequence
from operator import length_hint
from typing import Any, NamedTuple

from mapfold.model.counters import Counters, add
from mapfold.model.events import Listener, Tier
from mapfold.model.settings import Settings
from mapfold.sinks.base import BadRecord, Piece
from mapfold.system.shared_cache import SharedCache
from mapfold.tasks.shuffle.runs import Run


class Meter:
    """How far a task is. Another thread samples it, so the task pays nothing per record."""

    def __init__(self) -> None:
        self._earlier: Counters = {}
        self._clear()

    def restart(self) -> None:
        """For another task in the same process. What it has counted stays in `counts`."""
        self._earlier = self.counts()
        self._clear()

    def carry_over(self) -> None:
        """Start the job's counters again. What they have counted stays in `counts`."""
        earlier = self._earlier.copy()
        add(earlier, self.counters)
        self.counters.clear()
        self._earlier = earlier

    def _clear(self) -> None:
        self.done = 0
        self.total = 0
        #: Bumped for work that reads no input, such as a merge pass.
        self.ticks = 0
        #: Over the records or keys that job code is working through.
        self.cursor: Iterator[Any] = iter(())
        #: The job's own counters. As on Hadoop, bumping one shows that a slow task is alive.
        self.counters: Counters = {}
        #: How its mapper runs, as far as is known yet.
        self.tier: Callable[[], Tier | None] = lambda: None
        #: Called once, on a thread of its own, if the task turns out to be slow.
        self.when_slow: Callable[[], None] | None = None
        self._shown = 0.0
        self.settle({})

    def advance(self, size: int) -> None:
        self.done += size

    def begin(self, start: int, end: int, counter: str) -> None:
        """Job code gets a batch now: these bytes of `total`, whose items `counter` counts."""
        self._batch: tuple[int, int, str] | None = start, end, counter

    def follow(self, items: Sequence[Any]) -> Iterator[Any]:
        self.cursor, self._length = iter(items), len(items)
        self._followed += self._length
        return self.cursor

    def settle(self, built_in: Counters) -> None:
        """The batch is done, and these are the task's built-in counters so far."""
        self._batch, self._length, self._followed = None, 0, 0
        self._built_in = built_in

    def fraction(self) -> float:
        """It never falls, and is short of 1 while the task runs."""
        batch, length, done = self._batch, self._length, float(self.done)
        if batch:
            start, end, _ = batch
            finished = max(length - length_hint(self.cursor) - 1, 0)
            done = start + (end - start) * finished / max(length, 1)
        self._shown = max(self._shown, min(done / max(self.total, 1), 0.99))
        return self._shown

    def counts(self) -> Counters:
        counts = self._earlier.copy()
        for more in (self._built_in, self.counters.copy()):
            add(counts, more)
        if batch := self._batch:
            add(counts, {batch[2]: max(self._followed - length_hint(self.cursor), 0)})
        return counts

    def mark(self) -> tuple[int, ...]:
        """Stays the same only while the task is stalled."""
        return self.done, self.ticks, length_hint(self.cursor), sum(self.counters.copy().values())


class Context(NamedTuple):
    settings: Settings
    #: An existing local folder. The task writes only here and to its target.
    scratch: str
    #: This task's share of the memory budget, in bytes.
    memory: int
    meter: Meter
    emit: Listener
    #: The task's number in its phase, and which try this is. Only `compat` shows them to job code.
    number: int = 0
    attempt: int = 1
    #: Machine code, which the tasks that run at the same time make between them.
    shared: SharedCache = SharedCache()
    #: What `tiers.compile_ahead` made of the step's mapper.
    lowered: Any = None


class TaskResult(NamedTuple):
    counters: Counters
    #: From a map task that has a reducer: oldest first, each for one partition.
    runs: Sequence[Run] = ()
    #: From any other task.
    piece: Piece = None
    bad: Sequence[BadRecord] = ()
