"""A job as the engines see it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from mapfold.model.formats import Format

Function: TypeAlias = Callable[..., Any]


class Role(NamedTuple):
    """A mapper, combiner or reducer with its hooks picked out. It may stand in a Step."""

    call: Function
    setup: Function | None = None
    cleanup: Function | None = None


class Input(NamedTuple):
    """One of a job's named inputs: its own mapper, and what its records are."""

    #: One that takes `(key, value)` reads earlier results. None passes their pairs on.
    mapper: Function | Role | None = None
    #: By default, the job's.
    format: Format | None = None


Mapper: TypeAlias = Function | Role | Mapping[str, Function | Role | Input] | None


def named_inputs(mapper: object) -> dict[str, Input]:
    """Empty unless the mapper is a dict of them."""
    if not isinstance(mapper, Mapping):
        return {}
    return {name: each if isinstance(each, Input) else Input(each) for name, each in mapper.items()}


class Step(NamedTuple):
    """One map, shuffle and reduce.

    A mapper, combiner or reducer is any callable that yields pairs or returns an iterable of
    them. If it has `setup` or `cleanup` methods, they run around each task and may yield too.
    """

    #: Takes a record, or `(key, value)` after another step. None passes pairs on as they are.
    mapper: Mapper = None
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
