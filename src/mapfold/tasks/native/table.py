"""A kernel's hash table: growing it, and spilling it as runs."""

import ctypes
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import compress, groupby
from operator import itemgetter
from typing import Any

from mapfold.compiler.kernels import JobKernel, Kernel, sort_kernel
from mapfold.compiler.runtime.core.radix import ITEM, room_to_sort
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH, LONGEST_KEY
from mapfold.model import counters
from mapfold.model.keys import partition
from mapfold.system.folders import unique_path
from mapfold.system.pickling import write_message
from mapfold.tasks.context import Context
from mapfold.tasks.native.decoding import ROW, RowCodec, with_items
from mapfold.tasks.native.workspace import Workspace
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.runs import Run, sample_marks
from mapfold.tasks.shuffle.spill import Spiller

_FIRST_SLOTS = 1 << 15
#: Past these, the table spills and is used again, until it has done so often.
_AMPLE_SLOTS, _AMPLE_LOG = 1 << 20, 64 << 20
_SPILLS_BEFORE_GROWING = 16
#: Pairs for each key. Even with this few, keys drawn evenly would all fit five times the room.
_REPEATS_WORTH_GROWING = 1.1
_FEWEST_SLOTS = 1 << 4
#: Positions within a sort are 32 bits.
_MOST_SLOTS = 1 << 30
#: A Python object weighs about this many times its bytes in a row.
EXPANSION = 12
#: Sorting a key in Python takes about as long as interpreting this much input.
_COST_OF_A_KEY = 48
_LONG_KEY = struct.Struct("qq")
#: For each key. With fewer, Python would take longer to drop values than kernels take to keep them.
_VALUES_WORTH_PRUNING = 256

#: A frame and its partition.
_Frame = tuple[bytes | memoryview, int]


class Table:
    """Its runs go among those of `spiller`, in the order in which either spills."""

    def __init__(
        self,
        kernel: JobKernel,
        space: Workspace,
        spiller: Spiller,
        reducers: int,
        context: Context,
    ) -> None:
        layout = kernel.layout
        assert isinstance(layout, Folded | Grouped)
        self._layout = layout
        self._rehash = space.entry(kernel, "rehash")
        self._space = space
        self._spiller = spiller
        self._reducers = 1 if spiller.place else reducers
        self._context = context
        self._grouped = isinstance(layout, Grouped)
        self._logs = isinstance(layout, Grouped) or bool(layout.picks)
        self._codec = RowCodec(layout)
        self._counted = space.pairs
        # A spill takes nearly twice the slots again, and a copy of the heap and of the log.
        memory = context.memory
        fitting = memory // (7 if self._grouped else 4) // layout.width
        self._most_slots = min(1 << max(fitting, _FEWEST_SLOTS).bit_length() - 1, _MOST_SLOTS)
        self._heap_size = memory // (20 if self._grouped else 10)
        self._most_logged = min(memory // 4, 1 << 31)
        space.frame_size = Budget(memory).frame // 4
        self._start()

    def make_room(self) -> None:
        """Memory costs most when it is first touched, so grow only where that saves work."""
        space = self._space
        patient = self._spills < _SPILLS_BEFORE_GROWING
        if space.used >= space.most_used and self._slots < self._most_slots:
            repeating = space.pairs - self._counted >= _REPEATS_WORTH_GROWING * space.used
            if repeating or self._slots < _AMPLE_SLOTS or not patient:
                self._grow()
                return
        longer_log = self._logs and space.log_top >= space.log_end and not patient
        self._spill()
        self._spills += 1
        ctypes.memset(space.slots, 0, space.slots_end - space.slots)
        space.used = space.count = 0
        space.heap_top, space.closed_top, space.log_top = space.heap, space.closed, space.log
        if longer_log:
            self._new_log(4 * (space.log_end - space.log))

    def flush(self) -> None:
        if self._space.used:
            self._spill()
            self._start()

    @cached_property
    def _sorter(self) -> Kernel:
        return sort_kernel(self._layout, self._reducers)

    def _start(self) -> None:
        space = self._space
        space.release("out", "sorted", "work", "other")
        self._new_slots(_FIRST_SLOTS)
        space.used = space.count = 0
        space.area("heap", self._heap_size, slack=LONGEST_KEY + 1)
        space.area("closed", self._context.memory // 64 + self._layout.width)
        if self._logs:
            self._new_log(_AMPLE_LOG)

    def _grow(self) -> None:
        space = self._space
        old, rest = self._table, (space.at, space.end)
        self._new_slots(self._slots * (8 if self._slots == _FIRST_SLOTS else 4))
        # The new table fills from the front, so it can have the memory of the old as it goes.
        step = _FIRST_SLOTS * self._layout.width
        for done in range(0, old.size, step):
            space.at, space.end = old.address + done, old.address + min(done + step, old.size)
            self._rehash()
            old.discard(done)
        space.at, space.end = rest

    def _new_slots(self, wanted: int) -> None:
        self._slots = slots = min(wanted, self._most_slots)
        self._spills = 0
        self._table = self._space.area("slots", slots * self._layout.width, huge=True)
        self._space.shift = 65 - slots.bit_length()
        self._space.most_used = slots // 2 if slots <= _FIRST_SLOTS else slots * 5 // 8

    def _new_log(self, wanted: int) -> None:
        space, self._spills = self._space, 0
        space.area("log", min(wanted, self._most_logged), space.side_end - space.side + 8)

    def _spill(self) -> None:
        space = self._space
        rows = space.used + (space.closed_top - space.closed) // self._layout.width
        few = rows * _COST_OF_A_KEY <= self._context.settings.compile_above
        in_python = few and not self._grouped and space.closed_top == space.closed
        frames = self._sorted_by_python() if in_python else self._sorted_by_kernel(rows)
        pairs, self._counted = space.pairs - self._counted, space.pairs
        if self._grouped and self._spiller.pruning and pairs >= _VALUES_WORTH_PRUNING * rows:
            frames = iter(held := list(frames))
            if self._spiller.spill_pruned([data for data, _ in held], self._codec, pairs):
                return
        if self._spiller.place:
            frames = self._dealt(frames, self._spiller.place)
        with open(unique_path(self._context.scratch, "runs"), "xb") as file:
            for number, own in groupby(frames, itemgetter(1)):
                start, marks = file.tell(), []
                for frame, _ in own:
                    marks.append((self._codec.key_at(memoryview(frame)), file.tell() - start))
                    write_message(file, frame)
                    self._context.meter.ticks += 1
                run = Run(file.name, start, file.tell(), number, sample_marks(marks), self._codec)
                self._spiller.runs.append(run)
        spilled = {counters.SPILLED: pairs if self._grouped else rows, counters.REDUCE_INPUT: pairs}
        counters.add(self._spiller.counters, spilled)

    def _dealt(self, frames: Iterator[_Frame], place: Callable[[Any], int]) -> Iterator[_Frame]:
        """The rows of one partition's frames, in the partitions that `place` gives their keys."""
        dealt: defaultdict[int, list[bytearray]] = defaultdict(lambda: [bytearray()])
        decode, limit, last = self._codec.key, self._space.frame_size, None
        for frame, _ in frames:
            data, at = bytes(frame), 0
            self._context.meter.ticks += 1
            while at < len(data):
                key_size, payload_size = ROW.unpack_from(data, at)
                middle = at + ROW.size + key_size
                key = data[at + ROW.size : middle]
                own = dealt[place(decode(key))]
                # Keys are distinct within a frame.
                if own[-1] and (key == last or len(own[-1]) >= limit):
                    own.append(bytearray())
                own[-1] += data[at : middle + payload_size]
                at, last = middle + payload_size, key
        return ((bytes(frame), number) for number in sorted(dealt) for frame in dealt[number])

    def _sorted_by_kernel(self, rows: int) -> Iterator[_Frame]:
        """A folded table's frames are good only until the next, which takes the same memory."""
        space = self._space
        space.at_least("sorted", ITEM * (rows + 1) + room_to_sort(rows), huge=True)
        size = rows * (ROW.size + self._layout.width) + space.heap_top - space.heap
        size += space.log_top - space.log
        if self._grouped:
            space.at_least("other", 8 * rows, huge=True)
        space.at_least("out", size, huge=self._grouped)
        space.entry(self._sorter, "sort_table")()
        write_frame, space.out_top = space.entry(self._sorter, "write_frame"), space.out
        # Grouped rows get their values only after the last frame.
        waiting = []
        while space.sorted < space.sorted_end:
            start, number = space.out_top, write_frame()
            waiting.append((space.view("out", start, space.out_top), number))
            if not self._grouped:
                yield waiting.pop()
                space.out_top = space.out
        yield from waiting

    def _sorted_by_python(self) -> Iterator[_Frame]:
        """A small table is sorted sooner than its sort could be compiled."""
        space, width = self._space, self._layout.width
        slots, base = self._table.view, space.heap
        heap = bytes(space.view("heap", base, space.heap_top))
        rows = {}
        for at in compress(range(0, len(slots), width), bytes(slots[KEY_WIDTH - 1 :: width])):
            slot = bytes(slots[at : at + width])
            if (size := slot[KEY_WIDTH - 1] - 1) < KEY_WIDTH:
                key = slot[:size]
            else:
                address, second = _LONG_KEY.unpack_from(slot)
                key = heap[address - base : address - base + (second & LONGEST_KEY)]
            payload = slot[KEY_WIDTH:]
            if isinstance(self._layout, Folded) and self._logs:
                payload = with_items(
                    self._layout, payload, space.view("log", space.log, space.log_top)
                )
            rows[key] = ROW.pack(len(key), len(payload)) + key + payload
        parts = {0: sorted(rows)}
        if self._reducers > 1:
            for key in parts.pop(0):
                parts.setdefault(partition(self._codec.key(key), self._reducers), []).append(key)
        for number, keys in sorted(parts.items()):
            frame, full = bytearray(), space.frame_size
            for key in keys:
                if len(frame) >= full:
                    yield bytes(frame), number
                    frame.clear()
                frame += rows[key]
            yield bytes(frame), number
