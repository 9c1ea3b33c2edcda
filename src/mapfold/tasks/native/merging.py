"""Merging runs of rows with a kernel.

The kernel has a cursor in one frame of each run, and merges until a cursor runs out or the output
frame is full. Python then reads that run's next frame, or hands the output on.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mapfold.compiler.kernels import Kernel, merge_kernel
from mapfold.compiler.runtime.shuffle.rows import CURSOR, KEY_GOES_ON
from mapfold.model.keys import position
from mapfold.system.memory import Buffer
from mapfold.system.pickling import messages_into
from mapfold.tasks.context import Context
from mapfold.tasks.native.decoding import RowFormat
from mapfold.tasks.native.workspace import Workspace
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.merge import narrow
from mapfold.tasks.shuffle.runs import Encoded, Frame, KeyRange, Run, seek, size_within

#: No frame is larger, being a few rows past the usual size; only what is touched counts.
_LARGEST_FRAME = 256 << 20


class Rows(NamedTuple):
    """A frame, good until the next is asked for."""

    data: memoryview
    address: int
    #: Whether none of its keys goes on in another frame.
    whole: bool


class Merger:
    def __init__(
        self, format: RowFormat, keys: KeyRange, context: Context, within: Kernel | None = None
    ) -> None:
        """Raises NotCompiled. `within` is a reducer's kernel that can merge too."""
        self._format = format
        self._kernel = within or merge_kernel(format.layout, Kernel())
        self._kernel.link(context.shared)
        self._keys = keys
        self._context = context
        self._budget = Budget(context.memory)

    def narrowed(self, runs: Sequence[Run]) -> list[Run]:
        """Few enough for `merge`."""
        return narrow(runs, self._encoded, self._context, self._format)

    def decoded(self, runs: Sequence[Run]) -> Iterator[Frame]:
        merged = self.merge(self.narrowed(runs), self._budget.row_group, self._keys)
        return (self._format.decode(bytes(rows.data)) for rows in merged)

    def as_run(self, runs: Sequence[Run]) -> Iterator[Encoded]:
        return self._encoded(self.narrowed(runs))

    def _encoded(self, runs: Sequence[Run]) -> Iterator[Encoded]:
        merged = self.merge(runs, 0, self._keys)
        return ((0, self._format.key_at(rows.data), rows.data) for rows in merged)

    def merge(self, runs: Sequence[Run], group: int, wanted: KeyRange) -> Iterator[Rows]:
        """A frame may grow by `group` bytes to keep a key whole."""
        low, high = wanted
        self._context.meter.total += size_within(runs, wanted)
        space = Workspace(self._context.shared)
        merge = space.entry(self._kernel, "merge")
        space.frame_size = self._budget.row_frame
        space.area("out", space.frame_size + group, _LARGEST_FRAME)
        space.area("work", 24 * len(runs))
        words = space.area("at", CURSOR * len(runs)).view.cast("q")
        inputs = [_frames(run, seek(run, low)) for run in runs]
        for number in reversed(range(len(inputs))):
            self._refill(inputs, number, words)
        continued = False
        while inputs:
            space.count = len(inputs)
            stop = merge()
            if stop >= 0:
                self._refill(inputs, stop, words)
                if inputs:
                    continue
            data = space.view("out", space.out, space.out_top)
            ends = [data, data[space.other - space.out :]]
            keys = [self._format.key_at(row) for row in ends] if low or high else []
            before, within = (
                position(keys, *low) if low else 0,
                position(keys, *high) if high else 2,
            )
            if before < 2 and within > 0:
                is_cut = before > 0 or within < 2
                start, end = self._format.span_of(data, wanted) if is_cut else (0, len(data))
                if start < end:
                    whole = not continued and stop != KEY_GOES_ON
                    yield Rows(data[start:end], space.out + start, whole)
            if within < 2:
                return
            continued, space.out_top = stop == KEY_GOES_ON, space.out

    def _refill(self, inputs: list[Iterator[tuple[int, int]]], number: int, words: Any) -> None:
        """Give a cursor its run's next frame, or remove it. The others keep their order."""
        at = number * CURSOR // 8
        if frame := next(inputs[number], None):
            words[at], words[at + 1] = frame
            self._context.meter.advance(frame[1] - frame[0])
        else:
            del inputs[number]
            words[at : -CURSOR // 8] = words[at + CURSOR // 8 :]


def _frames(run: Run, start: int) -> Iterator[tuple[int, int]]:
    """The addresses at which each begins and ends. It lies there until the next is asked for."""
    buffer = Buffer(_LARGEST_FRAME)
    with open(run.path, "rb", buffering=0) as file:
        for size in messages_into(buffer.view, file, start, run.end):
            yield buffer.address, buffer.address + size
