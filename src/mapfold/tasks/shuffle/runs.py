"""A run: groups in key order, stored as a stretch of frames in a scratch file.

Keys are distinct within a frame. A key with too many values for one frame goes on in the next,
so that no reader needs more than a frame of a run in memory.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple, TypeAlias

from mapfold.model.keys import position
from mapfold.system.pickling import dumps, read_messages, write_message

_MARKS = 64

#: Keys from the first, inclusive, to the second. Each is in a 1-tuple, or None for no limit.
KeyRange: TypeAlias = tuple[tuple[Any] | None, tuple[Any] | None]
ALL_KEYS: KeyRange = (None, None)


class Frame(NamedTuple):
    keys: list[Any]
    #: Aligned with the keys. Folded: the partials of each fold. Otherwise: one, of value lists.
    columns: list[list[Any]]

    def cut(self, start: int, end: int | None = None) -> "Frame":
        return Frame(self.keys[start:end], [column[start:end] for column in self.columns])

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
    codec: Any = None

    @property
    def size(self) -> int:
        return self.end - self.start


def write_run(
    file: IO[bytes], partition: int, frames: Iterable[Frame], frame_size: int, folded: bool = True
) -> Run:
    """Append `frames`, dividing any whose pickle is over `frame_size`."""
    start = file.tell()
    marks = []
    for frame in frames:
        for first_key, data in _pickled(frame, frame_size, folded):
            marks.append((first_key, file.tell() - start))
            write_message(file, data)
    return Run(file.name, start, file.tell(), partition, sample_marks(marks))


def sample_marks(marks: list[tuple[Any, int]]) -> tuple[tuple[Any, int], ...]:
    return tuple(marks[:: len(marks) // _MARKS + 1])


def _pickled(frame: Frame, limit: int, folded: bool) -> Iterator[tuple[Any, bytes]]:
    data = dumps(tuple(frame))
    by_key = folded or len(frame.keys) > 1
    items = frame.keys if by_key else frame.columns[0][0]
    if len(data) <= limit or len(items) == 1:
        yield frame.keys[0], data
        return
    # Aim short of the limit, so that few of the pieces have to be divided again.
    step = max(len(items) * limit * 3 // (4 * len(data)), 1)
    del data
    for at in range(0, len(items), step):
        piece = frame.cut(at, at + step) if by_key else Frame(frame.keys, [[items[at : at + step]]])
        yield from _pickled(piece, limit, folded)


def read_run(run: Run, keys: KeyRange, on_read: Callable[[int], None]) -> Iterator[Frame]:
    """`on_read` is told the size of each stored frame."""
    low, high = keys
    for data in read_messages(run.path, seek(run, low), run.end):
        on_read(len(data))
        frame = run.codec.decode(data) if run.codec else Frame(*pickle.loads(data))
        start = position(frame.keys, *low) if low else 0
        end = position(frame.keys, *high) if high else len(frame.keys)
        if start < end:
            yield frame if end - start == len(frame.keys) else frame.cut(start, end)
        if end < len(frame.keys):
            return


def seek(run: Run, low: tuple[Any] | None) -> int:
    """The offset of a frame at or before the first that may hold `low`."""
    before = position([key for key, _ in run.marks], *low) if low else 0
    return run.start + (run.marks[before - 1][1] if before else 0)


def size_within(runs: Iterable[Run], keys: KeyRange) -> int:
    """About how many bytes hold `keys`."""
    low, high = keys
    return sum((seek(run, high) if high else run.end) - seek(run, low) for run in runs)
