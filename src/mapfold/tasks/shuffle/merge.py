"""Merging runs, a batch of keys at a time, so that the work is done by C-level sorts and maps.

Equal keys are joined in the order of their runs. That keeps values in input order, the first
spelling of a key, and the earliest of tied minimums.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, count, islice
from operator import eq, iadd
from typing import Any, TypeAlias

from mapfold.folds import partials
from mapfold.model.keys import argsort, order, position
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.runs import (
    ALL_KEYS,
    Encoded,
    Frame,
    KeyRange,
    Run,
    pickled,
    read_run,
    size_within,
    write_runs,
)

#: For each column, how to join an earlier and a later entry of one key.
Joins: TypeAlias = Sequence[Callable[[Any, Any], Any]]


def joins_of(plan: StepPlan) -> Joins:
    folds = plan.shuffle.folds
    return [partial(partials.merge, fold) for fold in folds] if folds else [iadd]


def merge_runs(
    runs: Sequence[Run], joins: Joins, context: Context, keys: KeyRange = ALL_KEYS
) -> Iterator[Frame]:
    """One stream of frames. As in a run, a key may go on from one frame into the next."""
    limit = Budget(context.memory).pickled_frame

    def merged(some: Sequence[Run]) -> Iterator[Frame]:
        context.meter.total += size_within(some, keys)
        streams = [read_run(run, keys, context.meter.advance) for run in some]
        return merge([(_joined(frame, joins) for frame in each) for each in streams], joins)

    def encoded(some: Sequence[Run]) -> Iterator[Encoded]:
        for frame in merged(some):
            yield from pickled(frame, 0, limit, folded=iadd not in joins)

    return merged(narrow(runs, encoded, context))


def narrow(
    runs: Sequence[Run],
    merged: Callable[[Sequence[Run]], Iterator[Encoded]],
    context: Context,
    format: Any = None,
) -> list[Run]:
    """Merge neighbours into new files, until few enough runs are left to merge at once."""
    fan_in = Budget(context.memory).fan_in
    runs, at = list(runs), 0
    ours: set[str] = set()
    while len(runs) > fan_in:
        at = at if at + 1 < len(runs) else 0
        some = runs[at : at + min(fan_in, len(runs) - fan_in + 1)]
        new = write_runs(unique_path(context.scratch, "merged"), merged(some), format)
        runs[at : at + len(some)] = new
        # The map tasks' own files stay, for other tasks and for a retry.
        for path in ours.intersection(run.path for run in some):
            os.unlink(path)
        ours.update(run.path for run in new)
        at += len(new)
    return runs


class _Head:
    """The unread part of a stream's current frame."""

    def __init__(self, frames: Iterator[Frame]) -> None:
        self.frames = frames
        self.frame = next(frames, None)

    def take(self, rows: int) -> Frame:
        assert self.frame
        if rows < len(self.frame.keys):
            taken, self.frame = self.frame.cut(0, rows), self.frame.cut(rows)
        else:
            taken, self.frame = self.frame, next(self.frames, None)
        return taken


def merge(streams: Sequence[Iterator[Frame]], joins: Joins) -> Iterator[Frame]:
    heads = [_Head(stream) for stream in streams]
    while len(heads := [head for head in heads if head.frame]) > 1:
        # Every entry of a key below this one is in memory.
        bound = min((head.frame.keys[-1] for head in heads if head.frame), key=order)
        ready = [
            head.take(rows)
            for head in heads
            if head.frame and (rows := position(head.frame.keys, bound))
        ]
        if ready:
            yield ready[0] if len(ready) == 1 else _interleave(ready, joins)
        for head in heads:
            while head.frame and head.frame.keys[0] == bound:
                yield head.take(1)
    for head in heads:
        yield from chain([head.frame] if head.frame else [], head.frames)


def _interleave(frames: list[Frame], joins: Joins) -> Frame:
    keys = list(chain.from_iterable(frame.keys for frame in frames))
    columns = [list(chain(*each)) for each in zip(*(frame.columns for frame in frames))]
    return _joined(Frame(keys, columns).pick(argsort(keys)), joins)


def _joined(frame: Frame, joins: Joins) -> Frame:
    """With each key once. It uses up `frame`."""
    keys, columns = frame
    repeats = list(compress(count(1), map(eq, keys, islice(keys, 1, None))))
    if not repeats:
        return Frame(keys, columns)
    kept = [True] * len(keys)
    for column, join in zip(columns, joins):
        first = 0
        for row in repeats:
            kept[row] = False
            if kept[row - 1]:
                first = row - 1
            column[first] = join(column[first], column[row])
    return Frame(list(compress(keys, kept)), [list(compress(each, kept)) for each in columns])
