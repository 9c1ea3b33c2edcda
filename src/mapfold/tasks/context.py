"""What an engine gives a task, and what it gets back."""

from collections.abc import Iterator, Sequence
from operator import length_hint
from typing import Any, NamedTuple

from mapfold.model.counters import Counters
from mapfold.model.events import Listener
from mapfold.model.settings import Settings
from mapfold.sinks.base import BadRecord, Piece
from mapfold.system.shared_cache import SharedCache
from mapfold.tasks.shuffle.runs import Run


class Meter:
    """How far a task is. Another thread samples it, so the task pays nothing per record."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.done = 0
        self.total = 0
        #: Bumped for work that reads no input, such as a merge pass.
        self.ticks = 0
        #: Over the records or keys that job code is working through.
        self.cursor: Iterator[Any] = iter(())
        #: The job's own counters. As on Hadoop, bumping one shows that a slow task is alive.
        self.counters: Counters = {}

    def advance(self, size: int) -> None:
        self.done += size

    @property
    def fraction(self) -> float:
        return min(self.done / max(self.total, 1), 1.0)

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
