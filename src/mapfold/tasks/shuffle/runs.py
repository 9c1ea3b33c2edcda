"""A run: groups in key order, stored as a stretch of frames in a scratch file.

A key with too many values for one frame goes on in the next, so that no reader needs more than a
frame of a run in memory. Only a kernel's frame may have a key twice, until it is merged.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from mapfold.model.keys import position
from mapfold.system.pickling import dumps, read_messages, write_message
from mapfold.system.weights import weigh

#: Marks stay in memory until the step ends, so a run has few, and none for a huge key.
_MOST_MARKS, _HEAVIEST_MARK = 64, 4096

#: Keys from the first, inclusive, to the second. Each is in a 1-tuple, or None for no limit.
KeyRange: TypeAlias = tuple[tuple[Any] | None, tuple[Any] | None]
ALL_KEYS: KeyRange = (None, None)
#: A frame to be written: its partition, its first key and its bytes.
Encoded: TypeAlias = tuple[int, Any, bytes | memoryview]


class Frame(NamedTuple):
    keys: list[Any]
    #: Aligned with the keys. Folded: the partials of each fold. Otherwise: one, of value lists.
    columns: list[list[Any]]

    def cut(self, start: int, end: int | None = None) -> "Frame":
        return Frame(self.keys[start:end], [column[start:end] for column in self.columns])

    def within(self, keys: KeyRange) -> "Frame":
        low, high = keys
        start = position(self.keys, *low) if low else 0
        end = position(self.keys, *high) if high else len(self.keys)
        return self if end - start == len(self.keys) else self.cut(start, end)

    def pick(self, rows: list[int]) -> "Frame":
        keys, *columns = (list(map(each.__getitem__, rows)) for each in (self.keys, *self.columns))
        return Frame(keys, columns)


class Run(NamedTuple):
    """The bytes from `start` to `end` stand alone, and may be moved to another file."""

    path: str
    start: int
    end: int
    partition: int
    #: For some frames, the first key and the distance from `start`. May be left out.
    marks: tuple[tuple[Any, int], ...] = ()
    #: None if its frames are pickles. A kernel's are rows, which this can `decode`.
    format: Any = None

    @property
    def size(self) -> int:
        return self.end - self.start


def write_runs(path: str, frames: Iterable[Encoded], format: Any = None) -> list[Run]:
    """At the file's end, a run for each partition that has frames. They must be in order."""
    runs = []
    with open(path, "ab") as file:
        for partition, own in groupby(frames, itemgetter(0)):
            start, marks = file.tell(), []
            for _, first_key, data in own:
                marks.append((first_key, file.tell() - start))
                write_message(file, data)
            marks = marks[:: len(marks) // _MOST_MARKS + 1]
            light = tuple(mark for mark in marks if weigh([mark[0]]) < _HEAVIEST_MARK)
            runs.append(Run(path, start, file.tell(), partition, light, format))
    return runs


def pickled(frame: Frame, partition: int, limit: int, folded: bool) -> Iterator[Encoded]:
    """In pieces, if its pickle is over `limit`."""
    data = dumps(tuple(frame), in_bulk=True)
    by_key = folded or len(frame.keys) > 1
    items = frame.keys if by_key else frame.columns[0][0]
    if len(data) <= limit or len(items) == 1:
        yield partition, frame.keys[0], data
        return
    # Aim short of the limit, so that few of the pieces have to be divided again.
    step = max(len(items) * limit * 3 // (4 * len(data)), 1)
    del data
    for at in range(0, len(items), step):
        piece = frame.cut(at, at + step) if by_key else Frame(frame.keys, [[items[at : at + step]]])
        yield from pickled(piece, partition, limit, folded)


def read_run(run: Run, keys: KeyRange, on_read: Callable[[int], None]) -> Iterator[Frame]:
    """`on_read` is told the size of each stored frame."""
    low, high = keys
    for data in read_messages(run.path, seek(run, low), run.end):
        on_read(len(data))
        frame = run.format.rows(data) if run.format else Frame(*pickle.loads(data))
        is_last = high and not position(frame.keys[-1:], *high)
        if (frame := frame.within(keys)).keys:
            yield run.format.decode_rows(frame) if run.format else frame
        if is_last:
            return


def seek(run: Run, low: tuple[Any] | None) -> int:
    """The offset of a frame at or before the first that may hold `low`."""
    before = position([key for key, _ in run.marks], *low) if low else 0
    return run.start + (run.marks[before - 1][1] if before else 0)


def size_within(runs: Iterable[Run], keys: KeyRange) -> int:
    """About how many bytes hold `keys`."""
    low, high = keys
    return sum((seek(run, high) if high else run.end) - seek(run, low) for run in runs)
