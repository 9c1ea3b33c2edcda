"""Where a kernel's pairs go. Each layout has:

    width                  of an entry in the stage, and of a slot
    stage(entry, k, v, f)  fill an entry, given the step's folds; may bail out
    add(entry)             make it count; False, with nothing changed, if there is no room

The two that shuffle also turn slots into *rows*, which is how runs store a key: its size and its
payload's in 4 bytes each, then the key, then the payload. If keys are `spelled`, the last word of a
slot is the spelling of the first such key, which a payload has at `spelling_at`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import HEADER, LIST, Codec, read_one_of, write_header
from mapfold.compiler.codecs.spellings import spelling_of
from mapfold.compiler.library.sequences import printable
from mapfold.compiler.runtime.core.lists import List, bound, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    bail,
    codec_of,
    get,
    item_shape,
    load,
    move,
    prefetch,
    put,
    shift_right,
    store,
    unsupported,
    width_of,
)
from mapfold.compiler.runtime.core.memory import (
    LOW_HALF,
    allocate,
    copy,
    copy_exactly,
    greatest,
    reserve_side,
    up_to,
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
from mapfold.compiler.runtime.shuffle.printing import TextLines
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH

INTS_WRAP = True
_AHEAD = 16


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

    def stage(self, entry: Ptr, key: Any, value: Any, folds: Any) -> None:
        _stage_key(self, entry, key)
        at = KEY_WIDTH
        for accumulator, fold in zip(self.accumulators, folds):
            accumulator.fill(entry + at, value if fold.operand is None else fold.operand(value))
            at += 8 * accumulator.words

    def add(self, entry: Ptr) -> bool:
        if (self.picks or self.concat is not None) and shared.log_top >= shared.log_end:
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
            _log_items(words + self.concat, entry + KEY_WIDTH + self.concat)

    def absorb(self, slot: Ptr, entry: Ptr) -> bool:
        into, other = slot + KEY_WIDTH, entry + KEY_WIDTH
        if self.concat is not None and (into + self.concat)[1] & LOW_HALF >= shared.frame_size:
            return False
        joined = join_all(self.accumulators, into, other)
        if self.concat is not None and joined:
            _log_items(into + self.concat, other + self.concat)
        if self.picks and joined:
            top = shared.log_top
            shared.log_top = join_picks(self.picks, into, other, shared.log, shared.side, top)
        return joined

    def write_payload(self, to: Ptr, slot: Ptr) -> Ptr:
        move(to, slot + KEY_WIDTH, self.width - KEY_WIDTH)
        end = to + (self.width - KEY_WIDTH)
        if self.concat is not None:
            return _leave_room(end, to + self.concat)
        return move_items(self.picks, to, to, shared.log, end) if self.picks else end

    def finish_rows(self) -> None:
        if self.concat is not None:
            scatter_log()

    def join_payloads(self, into: Ptr, other: Ptr, size: int) -> int:
        """By how many bytes the first has grown; negative if they must stay apart."""
        if not self.picks and self.concat is None:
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
            return _as_list(Values(self.payload + self.size, count, self.accumulators[fold].codecs))
        if isinstance(self.accumulators[fold], Pick):
            return self.accumulators[fold].item(self.payload + at, self.payload)
        return self.accumulators[fold].result(self.payload + at)


class Grouped(NamedTuple):
    """A row's payload is a marshalled list of values.

    Values go to a log, each after its group's number and its size. A slot has that number, then
    its count and total size. Once the keys are sorted, every value's place in the run is known.
    """

    keys: tuple[Codec, ...]
    #: False if every key is a string, and so is stored bare.
    tagged: bool
    #: Of the values.
    codecs: tuple[Codec, ...]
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
        _log(slot[2], get(entry + 16, Ptr), entry[3])

    def write_payload(self, to: Ptr, slot: Ptr) -> Ptr:
        if self.spelled:
            to[0] = slot[4]
        to = write_header(to + self.list_at, LIST, shift_right(slot[3], 32))
        return _leave_room(to, slot + KEY_WIDTH)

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
        values = Values(payload + HEADER, load(payload + 1, 4), self.codecs)
        return values if len(self.codecs) > 1 else _as_list(values)


def _log(group: int, at: Ptr, size: int) -> None:
    top = shared.log_top
    top[0] = group << 32 | size
    shared.log_top = copy(top + 8, at, size)


def _log_items(words: Ptr, staged: Ptr) -> None:
    if staged[1]:
        _log(words[0], get(staged, Ptr), staged[1] & LOW_HALF)


def _leave_room(to: Ptr, words: Ptr) -> Ptr:
    """For what a group has in the log. `scatter_log` finds the place in `shared.other`."""
    shared.other[words[0]] = to
    return to + (words[1] & LOW_HALF)


def _as_list(values: "Values") -> List:
    element = item_shape(iter(values))
    items = to = allocate(values.length * width_of(element))
    for value in values:
        put(to, element, value)
        to += width_of(element)
    return List(items, values.length, 0, element)


class Values(Native):
    """A key's values where they have several types, and so cannot be a List."""

    stands_for = list
    first: Ptr
    length: int
    codecs: Static[Any]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        at, left = self.first, self.length
        while left:
            value, at = read_one_of(at, self.codecs)
            left -= 1
            yield value

    def __getitem__(self, at: int) -> Any:
        wanted = position(at, self.length)
        for each, value in enumerate(self):
            if each == wanted:
                return value
        bail()

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Values":
        if step is not None:
            unsupported()
        first, at = bound(start, self.length, 0), self.first
        for _ in up_to(first):
            at = read_one_of(at, self.codecs)[1]
        return Values(at, greatest(bound(stop, self.length, self.length) - first, 0), self.codecs)

    def split_up(self, targets: tuple[int, ...], star: int | None) -> Any:
        """What unpacking gives. Each target keeps its own type."""
        spare = self.length - len(targets)
        if spare != 0 if star is None else spare < -1:
            raise ValueError
        parts: Any = ()
        for at in targets:
            if at == star:
                parts += (self.sliced(at, at + spare + 1, None),)
            else:
                parts += (self[at if star is None or at < star else at + spare],)
        return parts


def scatter_log() -> None:
    """Move each value to its row. Rows are far apart, so the place of a later one is fetched."""
    places, end = shared.other, shared.log_top
    at = near = far = shared.log
    lead = 0
    while at < end:
        if far < end:
            prefetch(far + 1024)
            prefetch(far + 1088)
            prefetch(places + 8 * shift_right(far[0], 32))
            far += 8 + (far[0] & LOW_HALF)
        if lead >= _AHEAD and near < end:
            to = get(places + 8 * shift_right(near[0], 32), Ptr)
            prefetch(to)
            prefetch(to + ((near[0] & LOW_HALF) >> 1))
            prefetch(to + (near[0] & LOW_HALF))
            near += 8 + (near[0] & LOW_HALF)
        lead += 1
        if lead > 2 * _AHEAD:
            place, size = places + 8 * shift_right(at[0], 32), at[0] & LOW_HALF
            _place(get(place, Ptr), at + 8, size)
            place[0] += size
            at += 8 + size


def _place(to: Ptr, source: Ptr, size: int) -> None:
    if size >= 32:
        copy(to, source, size - 32)
        move(to + size - 32, source + size - 32, 32)
    else:
        copy_exactly(to, source, size)
