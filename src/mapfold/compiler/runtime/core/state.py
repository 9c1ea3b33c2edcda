"""A kernel's variables. An area `x` runs to `x_end`, and is in use up to `x_top`."""

from mapfold.compiler.runtime.core.machine import Ptr, Variables

MAX_COUNTERS = 256


class Local(Variables):
    """Kept in registers, for the length of one call."""

    arena: Ptr
    stage: Ptr
    side: Ptr


class Shared(Variables):
    """Kept in memory, one word each, where Python sets and reads them between calls."""

    # The input that is left, and the name of its file.
    at: Ptr
    end: Ptr
    source: Ptr
    source_size: int
    # Totals, which Python collects.
    records: int
    pairs: int
    escaped: int
    counters: Ptr
    # One record's strings and lists.
    arena: Ptr
    arena_end: Ptr
    # Pairs wait here, as entries of one width, until their record has succeeded.
    stage: Ptr
    stage_top: Ptr
    stage_end: Ptr
    drained: Ptr
    # The bytes that entries point to.
    side: Ptr
    side_top: Ptr
    side_end: Ptr
    # Records that bailed out: how many, and a hold for each.
    held: int
    most_held: int
    holds: Ptr
    # The table: 2 ** (64 - shift) slots.
    slots: Ptr
    slots_end: Ptr
    shift: int
    used: int
    most_used: int
    latest: Ptr
    # Keys too long for a slot.
    heap: Ptr
    heap_top: Ptr
    heap_end: Ptr
    # Slots that could take no more, and had to start again.
    closed: Ptr
    closed_top: Ptr
    closed_end: Ptr
    # The slots that are yet to be written, in order.
    sorted: Ptr
    sorted_end: Ptr
    repeats: int
    # Values in the order they came.
    log: Ptr
    log_top: Ptr
    log_end: Ptr
    # A bit for each type of value that has come.
    seen: int
    # Results. A stream has two, for its two encodings.
    out: Ptr
    out_top: Ptr
    out_end: Ptr
    second_top: Ptr
    frame_size: int
    # Room for whatever one call needs, and that call's other arguments.
    work: Ptr
    count: int
    other: Ptr
    # Keeps alive the last result that CPython gave.
    result: Ptr


local = Local()
shared = Shared()
WORDS = {name: word for word, name in enumerate(Shared.__annotations__)}
