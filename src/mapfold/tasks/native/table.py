"""A kernel's hash table: growing it, and spilling it as runs.

Memory costs most when it is first touched. So a table starts small, and past an ample size it is
spilled and used again. It grows further only if keys repeat, or if it has spilled many times.
If new keys come as thickly as ever, it stops hashing them, and only lists them.
"""

import ctypes
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress

from mapfold.compiler.kernels import JobKernel, Kernel, sort_kernel
from mapfold.compiler.runtime.core.radix import ITEM, room_to_sort
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped, bit_of
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH, LISTING, LONGEST_KEY
from mapfold.planner.plan import StepPlan
from mapfold.tasks.context import Context
from mapfold.tasks.native.decoding import ROW, RowFormat, split_rows, with_items
from mapfold.tasks.native.kept import Shelf
from mapfold.tasks.native.workspace import Workspace
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.runs import Encoded
from mapfold.tasks.shuffle.spill import Spiller

_FIRST_SLOTS = 1 << 15
#: Past these, the table spills and is used again, until it has done so often.
_AMPLE_SLOTS, _AMPLE_LOG = 1 << 20, 64 << 20
_SPILLS_BEFORE_GROWING = 16
#: Pairs for each key. Evenly drawn keys that repeat this often would all fit in five such tables.
_REPEATS_WORTH_GROWING = 1.1
#: By a table's slots: how much the pairs for each key may have risen since it last grew, if it is
#: to list them. Evenly drawn keys would then be over a million.
_STEADY = {_FIRST_SLOTS: 1.005, 8 * _FIRST_SLOTS: 1.04}
#: Bytes of slots and of log at which a list is spilled. Its sort is quicker while they are cached.
_AMPLE_LIST = 32 << 20
#: Bytes of long keys and values.
_SMALL = 1 << 20
_FEWEST_SLOTS = 1 << 4
#: Positions within a sort are 32 bits.
_MOST_SLOTS = 1 << 30
#: Sorting a key in Python takes about as long as interpreting this much input.
_COST_OF_A_KEY = 48
_LONG_KEY = struct.Struct("qq")
#: Values for each key. With fewer, Python would take longer to drop them than kernels to keep them.
_VALUES_WORTH_PRUNING = 256


class Table:
    """Its runs go among those of `spiller`, in the order in which either spills."""

    def __init__(
        self,
        kernel: JobKernel,
        space: Workspace,
        spiller: Spiller,
        plan: StepPlan,
        context: Context,
    ) -> None:
        layout = kernel.layout
        assert isinstance(layout, Folded | Grouped)
        self._plan, self._layout = plan, layout
        self._rehash = space.entry(kernel, "rehash")
        self._space = space
        self._spiller = spiller
        # A job's own partitioner is asked in Python, once for each key of a spill.
        self._asks = bool(plan.partitioner) and plan.reducers > 1
        self._reducers = 1 if self._asks else plan.reducers
        self._context = context
        #: Whether rows get their values from the log, once all have their places.
        self._grouped = isinstance(layout, Grouped) or layout.concat is not None
        self._logs = isinstance(layout, Grouped) or layout.has_items
        self._format, space.seen = RowFormat(layout), 0
        self._counted = space.pairs
        #: When it last grew.
        self._pairs_a_key = 1.0
        #: Python, which takes these frames apart, expects each key once in each.
        self._may_list = not (self._asks or spiller.pruning)
        budget = Budget(context.memory)
        slots, self._heap_size, self._most_logged, self._closed = budget.kernel_table(self._grouped)
        fitting = max(slots // layout.width, _FEWEST_SLOTS)
        self._most_slots = min(1 << fitting.bit_length() - 1, _MOST_SLOTS)
        space.frame_size = budget.row_frame
        self._start()

    def make_room(self) -> None:
        space = self._space
        patient = self._spills < _SPILLS_BEFORE_GROWING
        is_full = space.used >= space.most_used and self._slots < self._most_slots
        if is_full and not self._is_listing and self._grows(patient):
            return
        longer_log = self._logs and space.log_top >= space.log_end and not patient
        space.repeats, used = 0, space.used
        self._spill()
        self._spills += 1
        if self._is_listing and used >= _REPEATS_WORTH_GROWING * (used - space.repeats):
            self._may_list = False
            self._start()
            return
        self._empty()
        if is_full and not patient:  # Only a list gets here.
            self._new_slots(4 * self._slots, listing=True)
        if longer_log:
            self._new_log(4 * (space.log_end - space.log))

    def _grows(self, patient: bool) -> bool:
        """Make a full hash table larger, or a list. False if it had better spill."""
        space, slots, before = self._space, self._slots, self._pairs_a_key
        self._pairs_a_key = now = (space.pairs - self._counted) / space.used
        if self._may_list and now < before * _STEADY.get(slots, 0):
            self._move_to(max(_AMPLE_LIST // self._layout.width, 2 * slots), listing=True)
        elif now >= _REPEATS_WORTH_GROWING or slots < _AMPLE_SLOTS or not patient:
            self._move_to(slots * (8 if slots == _FIRST_SLOTS else 4), listing=False)
        else:
            return False
        return True

    @property
    def _is_listing(self) -> bool:
        return self._space.shift == LISTING

    def flush(self) -> None:
        space = self._space
        if space.used:
            filled = space.heap_top - space.heap + space.log_top - space.log
            self._spill()
            # A large table gives its memory back. A small one is quicker to use again.
            is_fitting = self._slots <= max(32 * space.used, _FIRST_SLOTS)
            is_small = self._slots <= min(8 * _FIRST_SLOTS, self._most_slots // 8)
            is_young = filled < _SMALL and not (self._spills or self._is_listing)
            if is_fitting and is_small and is_young:
                self._empty()
            else:
                self._start()

    def _empty(self) -> None:
        space = self._space
        end = space.latest + self._layout.width if self._is_listing else space.slots_end
        ctypes.memset(space.slots, 0, end - space.slots)
        space.used = space.count = 0
        space.latest = space.slots
        space.heap_top, space.closed_top, space.log_top = space.heap, space.closed, space.log

    @cached_property
    def _sorter(self) -> Kernel:
        given = self._layout, self._reducers
        return Shelf(self._plan, lambda: given).kernel(lambda: sort_kernel(*given))

    def _start(self) -> None:
        space = self._space
        space.release("out", "sorted", "work", "other")
        self._new_slots(_FIRST_SLOTS, listing=False)
        self._pairs_a_key = 1.0
        space.used = space.count = 0
        space.area("heap", self._heap_size, slack=LONGEST_KEY + 1)
        space.area("closed", self._closed + self._layout.width)
        if self._logs:
            self._new_log(_AMPLE_LOG)

    def _move_to(self, slots: int, listing: bool) -> None:
        space = self._space
        old, rest = self._table, (space.at, space.end)
        self._new_slots(slots, listing)
        # The new table fills from the front, so it can have the memory of the old as it goes.
        step = _FIRST_SLOTS * self._layout.width
        for done in range(0, old.size, step):
            space.at, space.end = old.address + done, old.address + min(done + step, old.size)
            self._rehash()
            old.discard(done)
        space.at, space.end = rest
        if listing and self._logs:
            space.log_end = min(space.log_end, space.log + _AMPLE_LIST)

    def _new_slots(self, wanted: int, listing: bool) -> None:
        space = self._space
        self._slots = slots = min(wanted, self._most_slots)
        self._spills = 0
        self._table = space.area("slots", slots * self._layout.width, huge=True)
        space.shift, space.latest = LISTING if listing else 65 - slots.bit_length(), space.slots
        # A list's sort needs as much room as a hash table's, and a search must find an empty slot.
        space.most_used = slots // 2 if slots <= _FIRST_SLOTS else slots * 5 // 8

    def _new_log(self, wanted: int) -> None:
        space, self._spills = self._space, 0
        slack = space.side_end - space.side + 8
        space.area("log", min(wanted, self._most_logged), slack, huge=self._grouped)

    def _spill(self) -> None:
        space = self._space
        rows = space.used + (space.closed_top - space.closed) // self._layout.width
        pairs, self._counted = space.pairs - self._counted, space.pairs
        if isinstance(layout := self._layout, Grouped) and space.seen:
            unseen = (it for it in layout.codecs if not space.seen & bit_of(layout, it))
            self._format = RowFormat(layout, frozenset(unseen))
        few = rows * _COST_OF_A_KEY <= self._context.settings.compile_above
        if few and not (self._grouped or self._is_listing) and space.closed_top == space.closed:
            frames = self._dealt([self._small_table()])
        else:
            frames = self._sorted(rows)
            if self._spiller.pruning and pairs >= _VALUES_WORTH_PRUNING * rows:
                frames = iter(held := list(frames))
                if self._spiller.spill_pruned([data for *_, data in held], self._format, pairs):
                    return
            if self._asks:
                frames = self._dealt(split_rows(bytes(data)) for *_, data in frames)
        self._spiller.store(
            frames, rows if self._plan.shuffle.folds else pairs, pairs, self._format
        )

    def _dealt(self, batches: Iterable[tuple[list[bytes], list[bytes]]]) -> Iterator[Encoded]:
        """Sorted keys and their payloads, as frames of the partitions that Python gives them."""
        dealt: defaultdict[int, list[bytearray]] = defaultdict(lambda: [bytearray()])
        limit, last = self._space.frame_size, None
        for keys, payloads in batches:
            spelled = map(self._format.spelled, map(self._format.key, keys), payloads)
            numbers = self._spiller.partitions_of(spelled)
            for key, payload, number in zip(keys, payloads, numbers):
                own = dealt[number]
                # Keys are distinct within a frame.
                if own[-1] and (key == last or len(own[-1]) >= limit):
                    own.append(bytearray())
                own[-1] += ROW.pack(len(key), len(payload)) + key + payload
                last = key
        for number in sorted(dealt):
            for frame in map(bytes, dealt[number]):
                yield number, self._format.key_at(frame), frame

    def _sorted(self, rows: int) -> Iterator[Encoded]:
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
            frame = space.view("out", start, space.out_top)
            waiting.append((number, self._format.key_at(frame), frame))
            self._context.meter.ticks += 1
            if not self._grouped:
                yield waiting.pop()
                space.out_top = space.out
        yield from waiting

    def _small_table(self) -> tuple[list[bytes], list[bytes]]:
        """Its keys in order, and their payloads. Reading them beats compiling the sort."""
        space, width = self._space, self._layout.width
        slots, base = self._table.view, space.heap
        heap = bytes(space.view("heap", base, space.heap_top))
        payloads = {}
        for at in compress(range(0, len(slots), width), bytes(slots[KEY_WIDTH - 1 :: width])):
            slot = bytes(slots[at : at + width])
            if (size := slot[KEY_WIDTH - 1] - 1) < KEY_WIDTH:
                key = slot[:size]
            else:
                address, second = _LONG_KEY.unpack_from(slot)
                key = heap[address - base : address - base + (second & LONGEST_KEY)]
            payloads[key] = slot[KEY_WIDTH:]
        keys = sorted(payloads)
        ordered = list(map(payloads.__getitem__, keys))
        if isinstance(self._layout, Folded) and self._logs:
            log = space.view("log", space.log, space.log_top)
            ordered = [with_items(self._layout, words, log) for words in ordered]
        return keys, ordered
