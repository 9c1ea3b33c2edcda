"""A job as the engines see it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

Function: TypeAlias = Callable[..., Any]


class Role(NamedTuple):
    """A mapper, combiner or reducer with its hooks picked out. It may stand in a Step."""

    call: Function
    setup: Function | None = None
    cleanup: Function | None = None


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
