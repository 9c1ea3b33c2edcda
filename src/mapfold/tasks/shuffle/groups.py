"""From a merged stream to what a reducer is called with: each key once, with all its values."""

from collections.abc import Iterator
from typing import Any

from mapfold.model.errors import preview
from mapfold.model.steps import Function
from mapfold.planner.plan import StepPlan
from mapfold.system.weights import weigh
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.merge import Joins, joins_of
from mapfold.tasks.shuffle.runs import Frame
from mapfold.tasks.shuffle.values import DiskValues, sort_in_memory, sort_on_disk


def whole_groups(frames: Iterator[Frame], plan: StepPlan, context: Context) -> Iterator[Frame]:
    """Frames in which no key goes on into the next."""
    joins = joins_of(plan) if plan.shuffle.folds else [_Gatherer(context).join]
    for frame in _close_groups(frames, joins):
        if plan.sort_values and not plan.shuffle.folds:
            _sort(frame, plan.sort_values if callable(plan.sort_values) else None, context)
        for values in frame.columns[0] if plan.rereads and not plan.shuffle.folds else ():
            if isinstance(values, DiskValues):
                values.hold_changeable()
        yield frame


def _close_groups(frames: Iterator[Frame], joins: Joins) -> Iterator[Frame]:
    held = next(frames, None)
    if held is None:
        return
    for frame in frames:
        if frame.keys[0] == held.keys[-1]:
            for earlier, later, join in zip(held.columns, frame.columns, joins):
                earlier[-1] = join(earlier[-1], later[0])
            if len(frame.keys) == 1:
                continue
            frame = frame.cut(1)
        yield held
        held = frame
    yield held


class _Gatherer:
    """Joins a key's lists of values, and moves them to disk once they outgrow the budget."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._limit = Budget(context.memory).group
        self._values: list[Any] | None = None
        self._weight = 0

    def join(self, values: list[Any] | DiskValues, more: list[Any]) -> list[Any] | DiskValues:
        if isinstance(values, list):
            if values is not self._values:
                self._values, self._weight = values, weigh(values)
            self._weight += weigh(more)
            if self._weight <= self._limit:
                values += more
                return values
            self._values, in_memory = None, values
            values = DiskValues(self._context)
            values.store(in_memory)
        values.store(more)
        return values


def _sort(frame: Frame, rank: Function | None, context: Context) -> None:
    groups = frame.columns[0]
    for row, values in enumerate(groups):
        try:
            if isinstance(values, list):
                groups[row] = sort_in_memory(values, rank)
            else:
                groups[row] = sort_on_disk(values, rank, context)
        except OSError:
            raise
        except JOB_EXCEPTIONS as error:
            key = f"key {preview(frame.keys[row])}"
            raise job_error("sort_values", error, record=key) from error
