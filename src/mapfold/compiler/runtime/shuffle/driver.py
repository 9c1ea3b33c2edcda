"""The loop at the heart of every kernel: records in, job code, pairs out.

A record's pairs are staged, and count only once it has succeeded. One that bails out is *held*,
with its place in the stage. From then on nothing is drained until Python has run the held records
and `ingest` has put their pairs in those places, so that order never depends on who ran what.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import BYTES, HEADER, read_one_of
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    address_of,
    attempt,
    bail,
    built,
    c_call,
    codec_of,
    get,
    load,
    note_pair,
    outline,
    rare,
    settle_counters,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import copy, up_to
from mapfold.compiler.runtime.core.state import local, shared
from mapfold.compiler.runtime.readers.lines import LF
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.compiler.runtime.shuffle.table import fetch_long_keys, is_large
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
#: A hold's words: the record's start, the next one's, and the top of the stage.
HOLD = 24
#: Entries drained at once: enough for the prefetches of the first to have arrived.
_BATCH = 96
#: In bytes. A small table needs no prefetches, so its batches need only stay in the L1 cache.
_LONG_BATCH = 8 << 10


def pass_on(key: Any, value: Any) -> Iterator[Any]:
    """The mapper of a step that has none."""
    yield key, value


class Call(NamedTuple):
    """How the job's function is called."""

    reader: Any
    function: Any
    #: "position" or "name", if it takes `source`.
    source: str | None
    #: The list of a record's foreign calls, if the kernel makes any.
    journal: Any = None

    def pairs(self, start: Ptr, stop: Ptr) -> Any:
        arguments = self.reader.arguments(start, stop)
        if arguments is None:
            shared.records -= 1
            return _each(())
        if self.source is None:
            return _each(self.function(*arguments))
        source = Str(shared.source, shared.source_size, False)
        if self.source == "name":
            return _each(self.function(*arguments, source=source))
        return _each(self.function(*arguments, source))


def _each(result: Any) -> Iterator[Any]:
    if isinstance(result, str | dict) or (isinstance(result, tuple) and result):
        unsupported()
    if result is not None:
        yield from result


def _split(pair: Any) -> Any:
    if not isinstance(pair, tuple | list):
        unsupported()
    key, value = pair
    return key, built(value)


def probe(call: Call) -> int:
    """Never run. Lowering it finds the types of the pairs, from which a layout is chosen."""
    attempt(lambda pair: note_pair(*_split(pair)), call.pairs, shared.at, shared.end)
    return 0


def _stage(layout: Any, folds: Any, pair: Any) -> None:
    key, value = _split(pair)
    note_pair(key, value)  # It refuses the types that `probe` did.
    if rare(local.stage >= shared.stage_end):
        bail()
    layout.stage(local.stage, key, value, folds)
    local.stage += layout.width


def run(call: Call, layout: Any, folds: Any) -> int:
    """Work from `shared.at` until `shared.end`, or until Python is needed. The stage is empty."""
    local.stage, local.side = shared.stage, shared.side
    limit = shared.stage + (_BATCH * layout.width if is_large() else _LONG_BATCH)
    records, resume = 0, shared.end
    for start, stop, following in call.reader.spans(shared.at, shared.end):
        mark = local.stage
        local.arena = shared.arena
        if attempt(lambda pair: _stage(layout, folds, pair), call.pairs, start, stop):
            settle_counters(shared.counters)
            records += 1
            if call.journal is not None:
                c_call(int, "PyList_SetSlice", address_of(call.journal), 0, 1 << 62, None)
        else:
            settle_counters(None)
            local.stage = mark
            # It may only have lacked room, which draining the records before it will make.
            crowded = local.side - shared.side > shared.side_end - local.side
            if call.journal is None and (mark > shared.stage) & crowded:
                resume = start
                break
            limit = _hold(start, following, mark)
        if rare(local.stage >= limit):
            shared.stage_top = local.stage
            if shared.held or not drain(layout):
                resume = following
                break
            local.stage, local.side = shared.stage, shared.side
            shared.drained = shared.stage
    shared.at, shared.stage_top, shared.side_top = resume, local.stage, local.side
    shared.records += records
    return 0


@outline
def _hold(start: Ptr, following: Ptr, mark: Ptr) -> Ptr:
    """Returns how far the stage may now fill before Python is needed."""
    hold = shared.holds + HOLD * shared.held
    hold[0], hold[1], hold[2] = start, following, mark
    shared.held += 1
    if shared.held >= shared.most_held:
        return shared.stage
    return shared.stage + ((shared.stage_end - shared.stage) >> 3)


@outline
def drain(layout: Any) -> bool:
    """Add the entries from `drained` to `stage_top`. False if it stops for lack of room."""
    entry, end = shared.drained, shared.stage_top
    if not isinstance(layout, Stream):
        fetch_long_keys(entry, end, layout.width)
    while entry < end and layout.add(entry):
        entry += layout.width
    shared.pairs += (entry - shared.drained) // layout.width
    shared.drained = entry
    return entry == end


def drain_rest(layout: Any) -> int:
    return +drain(layout)


def gather_held(is_text: bool) -> int:
    """Copy the held records to `work`, and return their size. A CR must not meet an LF."""
    to = shared.work
    for number in up_to(shared.held):
        hold = shared.holds + HOLD * number
        to = copy(to, get(hold, Ptr), hold[1] - hold[0])
        if is_text and load(to - 1) != LF:
            store(to, LF)
            to += 1
    return to - shared.work


def ingest(layout: Any, folds: Any, keys: Any, values: Any) -> int:
    """Stage pairs that CPython made. Returns 0, with nothing changed, if one is of another type.

    Their keys are a marshalled list at `work`, and their values another at `other`. They are
    staged above `stage_top`. A key that is bytes stands for the next held record: the entries
    before its place are copied in there. There are `most_held` of those. `drained` and `stage_top`
    then span the result.
    """
    local.stage, local.side, local.arena = shared.stage_top, shared.side_top, shared.arena
    if attempt(lambda pair: _stage(layout, folds, pair), _given_pairs, keys, values):
        shared.drained, shared.stage_top = shared.stage_top, local.stage
        return 1
    return 0


def _given_pairs(keys: Any, values: Any) -> Iterator[Any]:
    key_at, value_at = shared.work + HEADER, shared.other + HEADER
    hold, copied = shared.holds, shared.drained
    for _ in up_to(load(shared.work + 1, 4)):
        local.arena = shared.arena
        if load(key_at) == BYTES:
            place = get(hold + 16, Ptr)
            spare = hold >= shared.holds + HOLD * shared.most_held
            if spare or load(key_at + 1, 4) or shared.stage_end - local.stage < place - copied:
                bail()
            local.stage = copy(local.stage, copied, place - copied)
            hold, copied = hold + HOLD, place
            key_at, value_at = key_at + 5, value_at + 1
        else:
            key, key_at = read_one_of(key_at, keys)
            value, value_at = read_one_of(value_at, values)
            codec_of(key).validate(key)
            codec_of(value).validate(value)
            yield key, value
