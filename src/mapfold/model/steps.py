"""A job as the engines see it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

Function: TypeAlias = Callable[..., Any]


class Role(NamedTuple):
    """A mapper, combiner or reducer with its hooks picked out. It may stand in a Step."""

    call: Function
    setup: Function | None = None
    cleanup: Function | None = None


class Adapter(Protocol):
    """Runs the tasks of a step that was written for another framework, on our own shuffle."""

    #: Decided here, since the planner sees only the wrappers around the job's own code.
    folding: Any
    #: A `Pruning`, or None.
    pruning: Any
    divisible: bool
    #: Whether each input file must have map tasks of its own.
    files_apart: bool
    #: Why the job's own mapper cannot be compiled, if that is known beforehand.
    interpreted: "Reason | None"

    def would_unfold(self, splits: Any) -> "Reason | None":
        """Why folding is bound to fail on this input, if a look at it shows that."""

    def run_map(self, plan: Any, context: Any, splits: Any, target: Any) -> Any:
        """In place of the task of this name, which it may call: `plan` has no adapter."""

    def run_reduce(self, plan: Any, context: Any, runs: Any, target: Any, keys: Any) -> Any:
        """Likewise."""


class Step(NamedTuple):
    """One map, shuffle and reduce.

    A mapper, combiner or reducer is any callable that yields pairs or returns an iterable of
    them. If it has `setup` or `cleanup` methods, they run around each task and may yield too.
    """

    #: Takes a record, or `(key, value)` after another step. None passes pairs on as they are.
    mapper: Function | Role | None = None
    #: None makes the step map-only.
    reducer: Function | Role | None = None
    combiner: Function | Role | None = None
    sort_values: bool | Function = False
    #: Takes `(key, reducers)` and returns a number below `reducers`.
    partitioner: Function | None = None
    adapter: Adapter | None = None


class Reason(NamedTuple):
    """Why code is not folded or not compiled: `sessions.py:7 calls strptime`."""

    text: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if self.file is None:
            return self.text
        return f"{self.file.rpartition('/')[2]}:{self.line} {self.text}"


class SetsState(Reason):
    """A reason not to compile that may pass: a mapper may set its state only once."""
