"""What a run tells whoever is watching: the terminal, the history, a Python caller."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from mapfold.model.counters import BUILT_IN, Counters, add, of_step
from mapfold.model.errors import MapfoldError
from mapfold.model.steps import Reason

Phase: TypeAlias = Literal["map", "reduce"]


class TaskId(NamedTuple):
    step: int
    phase: Phase
    number: int

    def __str__(self) -> str:
        return f"step {self.step + 1} {self.phase} task {self.number}"


class Loaded(NamedTuple):
    """The job's code has been imported."""

    #: Its named inputs.
    inputs: tuple[str, ...]


class RunStarted(NamedTuple):
    name: str
    steps: int


class Tier(NamedTuple):
    """How a step's mapper runs. A later event for the same step replaces an earlier one."""

    step: int
    #: Why it is interpreted; None if it is compiled.
    reason: Reason | None

    def __str__(self) -> str:
        return "compiled" if self.reason is None else f"interpreted: {self.reason}"


class Progress(NamedTuple):
    step: int
    phase: Phase
    fraction: float


class TaskStarted(NamedTuple):
    task: TaskId
    attempt: int


class Counted(NamedTuple):
    """The counters of a task that is still running. A later event for the task replaces them."""

    task: TaskId
    counters: Counters


class HotKey(NamedTuple):
    """A key that had far more values than the others of its reduce task."""

    task: TaskId
    #: As `preview` shows it.
    key: str
    values: int


class TaskEnded(NamedTuple):
    task: TaskId
    attempt: int
    #: Why the attempt does not count; None if it does.
    problem: str | None
    counters: Counters


class Log(NamedTuple):
    """What job code printed."""

    task: TaskId | None
    text: str


class Notice(NamedTuple):
    """A warning from mapfold."""

    text: str


class Link(NamedTuple):
    """The cluster's own page for this run."""

    url: str


class Committed(NamedTuple):
    """The output is in place."""

    #: The job's names for its columns, if it has any.
    columns: tuple[str, ...]
    #: The first of the records that were skipped, each with its place and cause.
    skipped: tuple[str, ...] = ()


class RunEnded(NamedTuple):
    state: Literal["succeeded", "failed", "killed"]
    counters: Counters
    error: MapfoldError | None


Event: TypeAlias = (
    Loaded
    | RunStarted
    | Tier
    | Progress
    | TaskStarted
    | Counted
    | HotKey
    | TaskEnded
    | Log
    | Notice
    | Link
    | Committed
    | RunEnded
)
Listener: TypeAlias = Callable[[Event], None]


class Tally:
    """A run's counters so far. An attempt that is stopped counts until another takes its place."""

    def __init__(self) -> None:
        self._finished: Counters = {}
        self._unfinished: dict[TaskId, Counters] = {}

    def note(self, event: Counted | TaskEnded) -> None:
        step = event.task.step
        own = {of_step(n, step) if n in BUILT_IN else n: v for n, v in event.counters.items()}
        if isinstance(event, Counted):
            self._unfinished[event.task] = own
        elif not event.problem:
            self._unfinished.pop(event.task, None)
            add(self._finished, own)

    def totals(self) -> Counters:
        totals = self._finished.copy()
        for own in self._unfinished.values():
            add(totals, own)
        return totals
