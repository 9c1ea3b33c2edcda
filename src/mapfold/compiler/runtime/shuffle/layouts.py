"""Where a kernel's pairs go. Each layout has:

    width                  of an entry in the stage, and of a slot
    stage(entry, k, v, f)  fill an entry, given the step's folds; may bail out
    add(entry)             make it count; False, with nothing changed, if there is no room

The two that shuffle also turn slots into *rows*, which is how runs store a key: its size and its
payload's in 4 bytes each, then the key, then the payload. If keys are `spelled`, the last word of a
slot is the spelling of the first such key, which a payload has at `spelling_at`.
"""

from functools import cache
from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import HEADER, LIST, Codec, write_header
from mapfold.compiler.codecs.spellings import spelling_of
from mapfold.compiler.library.sequences import printable
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    at_compile_time,
    codec_of,
    get,
    load,
    move,
    shift_right,
    store,
)
from mapfold.compiler.runtime.core.memory import (
    LOW_HALF,
    copy,
    reserve_side,
)
from mapfold.compiler.runtime.core.state import local, shared
from mapfold.compiler.runtime.shuffle import table
from mapfold.compiler.runtime.shuffle.accumulators import (
    Concat,
    Pick,
    join_all,
    join_picks,
    move_items,
)
from mapfold.compiler.runtime.shuffle.log import (
    Values,
    as_list,
    leave_room,
    log_items,
    log_value,
    scatter_log,
)
from mapfold.compiler.runtime.shuffle.printing import TextLines
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH

INTS_WRAP = True


class Stream(NamedTuple):
    """Pairs in the order they came: printed in `out`, and marshalled after `second_top`."""

    #: Like `printing.TextLines`, or None.
    printer: Any
    marshalled: bool
    #: Whether Python must unwrap some of them.
    wrapped: bool
    width: int = 32

    @property
    def prints(self) -> bool:
        return self.printer is not None

    def stage(self, entry: Ptr, key: Any, value: Any, folds: Any) -> None:
        key_codec, codec = codec_of(key), codec_of(value)
        room = key_codec.room(key) + codec.room(value)
        # Objects of the job's own classes become text first, since that may have any length.
        cells = printable((key, value)) if type(self.printer) is TextLines else (key, value)
        printed = self.printer.room(codec_of(cells).room(cells)) if self.prints else 0
        entry[0] = to = reserve_side(room + printed)
        if self.prints:
            local.side = to + (room + printed)  # A printer may add to that.
            to, entry[3] = self.printer.write(to, *cells)
        entry[1] = to
        entry[2] = local.side = (
            codec.write(key_codec.write(to, key), value) if self.marshalled else to
        )

    def add(self, entry: Ptr) -> bool:
        if shared.count >= shared.frame_size:
            return False
        shared.count += entry[2] - entry[0]
        if self.prints:
            shared.escaped += entry[3]
            shared.out_top = copy(shared.out_top, get(entry, Ptr), entry[1] - entry[0])
        if self.marshalled:
            shared.second_top = copy(shared.second_top, get(entry + 8, Ptr), entry[2] - entry[1])
        return True


def _stage_key(layout: Any, entry: Ptr, key: Any) -> None:
    table.stage_key(entry, key, layout.tagged, layout.width)
    if layout.spelled:
        entry[layout.width // 8 - 1] = spelling_of(key)


class Folded(NamedTuple):
    """A slot's words after its key, and a row's payload, are those of the accumulators."""

    keys: tuple[Codec, ...]
    #: False if every key is a string, and so is stored bare.
    tagged: bool
    accumulators: tuple[Any, ...]
    width: int
    #: Each `Pick`, after its offset. Their items lie in the log, and at the end of a row.
    picks: tuple[tuple[int, Pick], ...] = ()
    spelled: bool = False
    #: The offset of its `Concat`, if it has one and so no picks. The items end a row.
    concat: int | None = None

    @property
    def spelling_at(self) -> int:
        return self.width - KEY_WIDTH - 8

    @property
    def has_items(self) -> bool:
        """Whether it uses the log, and its rows go on past their words."""
        return len(self.picks) > 0 or self.concat is not None

    def stage(self, entry: Ptr, key: Any, value: Any, folds: Any) -> None:
        _stage_key(self, entry, key)
        at = KEY_WIDTH
        for accumulator, fold in zip(self.accumulators, folds):
            accumulator.fill(entry + at, value if fold.operand is None else fold.operand(value))
            at += 8 * accumulator.words

    def add(self, entry: Ptr) -> bool:
        if self.has_items and shared.log_top >= shared.log_end:
            return False
        return table.add_entry(self, entry)

    def start(self, slot: Ptr, entry: Ptr) -> None:
        words = slot + KEY_WIDTH
        move(words, entry + KEY_WIDTH, self.width - KEY_WIDTH)
        if self.picks:
            shared.log_top = move_items(self.picks, words, shared.log, shared.side, shared.log_top)
        if self.concat is not None:
            (words + self.concat)[0] = shared.count
            shared.count += 1
            log_items(words + self.concat, entry + KEY_WIDTH + self.concat)

    def absorb(self, slot: Ptr, entry: Ptr) -> bool:
        into, other = slot + KEY_WIDTH, entry + KEY_WIDTH
        if self.concat is not None and (into + self.concat)[1] & LOW_HALF >= shared.frame_size:
            return False
        joined = join_all(self.accumulators, into, other)
        if self.concat is not None and joined:
            log_items(into + self.concat, other + self.concat)
        if self.picks and joined:
            top = shared.log_top
            shared.log_top = join_picks(self.picks, into, other, shared.log, shared.side, top)
        return joined

    def write_payload(self, to: Ptr, slot: Ptr) -> Ptr:
        move(to, slot + KEY_WIDTH, self.width - KEY_WIDTH)
        end = to + (self.width - KEY_WIDTH)
        if self.concat is not None:
            return leave_room(end, to + self.concat)
        return move_items(self.picks, to, to, shared.log, end) if self.picks else end

    def finish_rows(self) -> None:
        if self.concat is not None:
            scatter_log()

    def join_payloads(self, into: Ptr, other: Ptr, size: int) -> int:
        """By how many bytes the first has grown; negative if they must stay apart."""
        if not self.has_items:
            return 0 if join_all(self.accumulators, into, other) else -1
        top, words = shared.out_top, self.width - KEY_WIDTH
        if top + size > shared.out_end or not join_all(self.accumulators, into, other):
            return -1
        if self.concat is not None:
            return copy(top, other + words, size - words) - top
        return join_picks(self.picks, into, other, into, other, top) - top

    def values(self, payload: Ptr) -> "Results":
        return Results(payload, self.accumulators, self.width - KEY_WIDTH)


class Results(Native):
    """What a folded reducer has in place of its values."""

    payload: Ptr
    accumulators: Static[Any]
    size: Static[int]

    def __getitem__(self, fold: int) -> Any:
        at = 0
        for accumulator in self.accumulators[:fold]:
            at += 8 * accumulator.words
        if isinstance(self.accumulators[fold], Concat):
            count = shift_right((self.payload + at)[1], 32)
            return as_list(Values(self.payload + self.size, count, self.accumulators[fold].codecs))
        if isinstance(self.accumulators[fold], Pick):
            return self.accumulators[fold].item(self.payload + at, self.payload)
        return self.accumulators[fold].result(self.payload + at)


class Grouped(NamedTuple):
    """A row's payload is a marshalled list of values.

    Values go to the log. A slot has its group's number, then their count and total size. Once
    the keys are sorted, every value's place in the run is known.
    """

    keys: tuple[Codec, ...]
    #: False if every key is a string, and so is stored bare.
    tagged: bool
    #: Of the values.
    codecs: tuple[Codec, ...]
    #: Each of those, with its `with_literals` of each value that a kernel yields.
    literals: tuple[tuple[Codec, Codec], ...]
    width: int = KEY_WIDTH + 16
    spelled: bool = False
    spelling_at: int = 0

    @property
    def list_at(self) -> int:
        return 8 * self.spelled

    def stage(self, entry: Ptr, key: Any, value: Any, folds: Any) -> None:
        _stage_key(self, entry, key)
        entry[2] = at = reserve_side(codec_of(value).room(value))
        local.side = codec_of(value).write(at, value)
        entry[3] = local.side - at
        if len(self.codecs) > 1:
            shared.seen |= bit_of(self, codec_of(value))

    def add(self, entry: Ptr) -> bool:
        return shared.log_top < shared.log_end and table.add_entry(self, entry)

    def start(self, slot: Ptr, entry: Ptr) -> None:
        slot[2], slot[3] = shared.count, 0
        if self.spelled:
            slot[4] = entry[4]
        shared.count += 1
        self._log(slot, entry)

    def absorb(self, slot: Ptr, entry: Ptr) -> bool:
        if slot[3] & LOW_HALF >= shared.frame_size:
            return False
        self._log(slot, entry)
        return True

    def _log(self, slot: Ptr, entry: Ptr) -> None:
        slot[3] += 1 << 32 | entry[3]
        log_value(slot[2], get(entry + 16, Ptr), entry[3])

    def write_payload(self, to: Ptr, slot: Ptr) -> Ptr:
        if self.spelled:
            to[0] = slot[4]
        to = write_header(to + self.list_at, LIST, shift_right(slot[3], 32))
        return leave_room(to, slot + KEY_WIDTH)

    def finish_rows(self) -> None:
        scatter_log()

    def join_payloads(self, into: Ptr, other: Ptr, size: int) -> int:
        if shared.out_top + size > shared.out_end:
            return -1
        into, other, size = into + self.list_at, other + self.list_at, size - self.list_at
        store(into + 1, load(into + 1, 4) + load(other + 1, 4), 4)
        copy(shared.out_top, other + HEADER, size - HEADER)
        return size - HEADER

    def values(self, payload: Ptr) -> Any:
        payload += self.list_at
        first, count = payload + HEADER, load(payload + 1, 4)
        if len(self.codecs) > 1:
            return Values(first, count, _readers(self))
        return as_list(Values(first, count, self.codecs))


@at_compile_time
def bit_of(layout: Grouped, codec: Codec) -> int:
    return 1 << layout.codecs.index(codec) % 63 if codec in layout.codecs else 0


@at_compile_time
@cache
def _readers(layout: Grouped) -> tuple[Codec, ...]:
    """If a tag such as "order" is a constant, each branch on it meets only its own type of value.

    A value that CPython yielded may have another tag. Its key then bails out.
    """
    known = ({it for own, it in layout.literals if own == codec} for codec in layout.codecs)
    return tuple(its.pop() if len(its) == 1 else own for own, its in zip(layout.codecs, known))
