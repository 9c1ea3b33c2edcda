"""Accumulators: each keeps the running state of one fold in a few words of a slot.

A staged entry has the same words as a slot, holding the fold of its one value. So the same
`joined` adds a pair to the table and merges two runs. Where it cannot be exact, it gives None,
and the two partials stay apart for Python to join. An accumulator that holds encoded bytes has
`is_beaten` instead.

A picked item may have any size, so it lies elsewhere, and its accumulator has its *place*: its
offset and size in one word, or 0. Offsets count from `side` in an entry, from `log` in a slot, and
from the start of the payload in a row.
"""

from typing import Any, NamedTuple

from mapfold.compiler.codecs.base import Codec, read_one_of
from mapfold.compiler.codecs.spellings import FREE_BIT, respelled, spelling_of
from mapfold.compiler.runtime.core.arithmetic import is_exact, two_sum
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    add_overflows,
    at_compile_time,
    bail,
    choose,
    codec_of,
    get,
    move,
    outline,
    rare,
    to_float,
)
from mapfold.compiler.runtime.core.memory import (
    LOW_HALF,
    compare,
    copy,
    copy_exactly,
    least,
    reserve_side,
)
from mapfold.compiler.runtime.core.state import local, shared
from mapfold.folds import SKIP

INTS_WRAP = True


class Count(NamedTuple):
    words: int = 1

    def fill(self, at: Ptr, operand: Any) -> None:
        at[0] = operand is not SKIP

    def joined(self, one: Ptr, other: Ptr) -> Any:
        return (one[0] + other[0],)

    def result(self, at: Ptr) -> Any:
        return at[0]


class IntSum(NamedTuple):
    start: Any
    words: int = 1

    def fill(self, at: Ptr, operand: Any) -> None:
        if not (operand is SKIP or isinstance(operand, int | float)):
            bail()
        at[0] = 0 if operand is SKIP else operand

    def joined(self, one: Ptr, other: Ptr) -> Any:
        old, new = one[0], other[0]
        return None if rare(add_overflows(old, new)) else (old + new,)

    def result(self, at: Ptr) -> Any:
        return _total(at[0], self.start)


class FloatSum(NamedTuple):
    """Two floats whose exact sum is the total. If `mixed`, then the ints, and a count of floats."""

    start: Any
    mixed: bool
    #: If not, the reducer needs the addends themselves, so its kernel bails out on floats.
    rounds: bool
    words: int

    def fill(self, at: Ptr, operand: Any) -> None:
        if not (operand is SKIP or isinstance(operand, int | float)):
            bail()
        at[0], at[1] = operand if isinstance(operand, float) else 0.0, 0.0
        if self.mixed:
            at[2], at[3] = operand if isinstance(operand, int) else 0, isinstance(operand, float)

    def joined(self, one: Ptr, other: Ptr) -> Any:
        high, low, lost = _add(get(one, float), get(one + 8, float), get(other, float))
        if rare(other[1] != 0):
            high, low, lost = _add_more(high, low, lost, get(other + 8, float))
        if rare(lost != 0.0):
            return None
        if not self.mixed:
            return high, low
        if add_overflows(one[2], other[2]):
            return None
        return high, low, one[2] + other[2], one[3] | other[3]

    def result(self, at: Ptr) -> Any:
        if self.mixed and not at[3]:
            return _total(at[2], self.start)
        if not self.rounds:
            bail()
        high, low = get(at, float), get(at + 8, float)
        for addend in (self.start, at[2] if self.mixed else 0):
            if isinstance(addend, int) and not is_exact(addend):
                bail()
            if addend:
                high, low, lost = _add(high, low, to_float(addend))
                if lost != 0.0:
                    bail()
        return high + low + 0.0


class Best(NamedTuple):
    """A minimum or maximum. If `optional`, a second word says whether there is one yet."""

    largest: bool
    latest: bool
    codec: Codec
    optional: bool
    words: int

    def fill(self, at: Ptr, operand: Any) -> None:
        _expect(operand, (self.codec,))
        if isinstance(operand, float) and operand != operand:
            bail()
        at[0] = 0 if operand is SKIP else operand
        if self.optional:
            at[1] = operand is not SKIP

    def joined(self, one: Ptr, other: Ptr) -> Any:
        old, new = get(one, self.codec.kind), get(other, self.codec.kind)
        better = new > old if self.largest else new < old
        if self.latest:
            better |= new == old
        if not self.optional:
            return (choose(better, new, old),)
        return choose((other[1] != 0) & (better | (one[1] == 0)), new, old), one[1] | other[1]

    def result(self, at: Ptr) -> Any:
        return None if self.optional and not at[1] else get(at, self.codec.kind)


class Ordered(NamedTuple):
    """A minimum or maximum, encoded as a key is in `size` bytes. Zeros before the first.

    If it is `spelled`, one more word has the spelling, and above that the number of its codec.
    There are several only where a time may turn out naive or aware, and those do not compare.
    """

    largest: bool
    #: Whether the last of equal operands wins.
    latest: bool
    codecs: tuple[Codec, ...]
    size: int
    spelled: bool
    words: int
    #: Whether ints are encoded as floats, to compare with those. Only a `Pick` can give them back.
    floats: bool = False

    def fill(self, at: Ptr, operand: Any) -> None:
        for word in range(self.words):
            at[word] = 0
        if operand is not SKIP:
            self.encode(at, reserve_side(codec_of(operand).room(operand)), operand)

    def encode(self, at: Ptr, spare: Ptr, operand: Any) -> int:
        """Returns its size. All of it is left at `spare`, and as much as fits is put `at`."""
        if self.floats:
            operand = _with_floats(operand, self.codecs[0])
        _expect(operand, self.codecs)
        size: int = codec_of(operand).write_key(spare, operand) - spare
        copy_exactly(at, spare, least(size, self.size))
        if self.spelled:
            number = _number_of(codec_of(operand), self.codecs)
            at[self.words - 1] = number << FREE_BIT | spelling_of(operand)
        return size

    def compares(self, one: Ptr, other: Ptr) -> bool:
        if len(self.codecs) == 1:
            return True
        old, new = one[self.words - 1] >> FREE_BIT, other[self.words - 1] >> FREE_BIT
        return (old == new) | (old == 0) | (new == 0)

    def wins(self, order: int) -> bool:
        return (order > 0 if self.largest else order < 0) | (self.latest and order == 0)

    def is_beaten(self, one: Ptr, other: Ptr) -> Any:
        order = compare(other, self.size, one, self.size)
        return (other[0] != 0) & (self.wins(order) | (one[0] == 0))

    def result(self, at: Ptr) -> Any:
        return self.decode(at, at) if at[0] else None

    def decode(self, at: Ptr, encoded: Ptr) -> Any:
        best = read_one_of(encoded, self.codecs, "read_key")[0]
        return respelled(best, at[self.words - 1])[0] if self.spelled else best


class Pick(NamedTuple):
    """The item with the best rank: the place of the item, marshalled, then the rank's words.

    A rank with `text` may be too long for those. Then they have its beginning, all of it follows
    the item, and the last word is its size.
    """

    #: None for the first or the last item.
    rank: Ordered | None
    text: bool
    latest: bool
    #: The codecs of the items. None if the rank has all that is wanted.
    codecs: tuple[Codec, ...] | None
    words: int
    #: True for a minimum or maximum, whose operand is its own rank. Else it is a rank and an item.
    whole: bool = False

    def fill(self, at: Ptr, operand: Any) -> None:
        for word in range(self.words):
            at[word] = 0
        if operand is SKIP:
            return
        if self.whole:
            rank, value = operand, None if self.codecs is None else operand
        else:
            rank, value = operand
        item = reserve_side(codec_of(rank).room(rank) + codec_of(value).room(value))
        end = codec_of(value).write(item, value)
        if self.rank is not None:
            size = self.rank.encode(at + 8, end, rank)
            if self.text and size > self.rank.size:
                at[self.words - 1] = size
                end += size
        local.side = end
        at[0] = (item - shared.side) << 32 | (end - item)

    def compares(self, one: Ptr, other: Ptr) -> bool:
        return self.rank is None or self.rank.compares(one + 8, other + 8)

    def is_beaten(self, one: Ptr, other: Ptr, base: Ptr, source: Ptr) -> Any:
        if not other[0]:
            return False
        if self.rank is None:
            return self.latest or not one[0]
        order = compare(other + 8, self.rank.size, one + 8, self.rank.size)
        if self.text and order == 0:
            new, old = self._long_rank(other, source), self._long_rank(one, base)
            order = compare(new[0], new[1], old[0], old[1])
        return self.rank.wins(order) or not one[0]

    def _long_rank(self, at: Ptr, base: Ptr) -> tuple[Ptr, int]:
        size = at[self.words - 1]
        return base + ((at[0] >> 32) + (at[0] & LOW_HALF) - size), size

    def item(self, at: Ptr, payload: Ptr) -> Any:
        if not at[0]:
            return None
        if self.codecs is None and self.rank is not None:
            long, size = self._long_rank(at, payload)
            return self.rank.decode(at + 8, choose(size != 0, long, at + 8))
        item = read_one_of(payload + (at[0] >> 32), self.codecs)[0]
        return item if self.whole else (item,)


class Concat(NamedTuple):
    """Items that are kept as `Grouped` keeps values: where they are, then their count and size."""

    codecs: tuple[Codec, ...]
    words: int = 2

    def fill(self, at: Ptr, operand: Any) -> None:
        at[0] = to = local.side
        at[1] = 0
        if operand is not SKIP and operand:
            to = reserve_side(codec_of(operand).room(operand))
            for item in operand:
                _expect(item, self.codecs)
                to = codec_of(item).write(to, item)
            at[1], local.side = len(operand) << 32 | to - local.side, to

    def joined(self, one: Ptr, other: Ptr) -> Any:
        return one[0], one[1] + other[1]


def _with_floats(value: Any, codec: Codec) -> Any:
    """With a float in place of each int where `codec` has one."""
    if codec.kind is float and isinstance(value, int):
        if not is_exact(value):
            bail()
        return value * 1.0
    if not (codec.kind is tuple and type(value) is tuple and not codec.repeated):
        return value
    if len(value) != len(codec.parts):
        bail()
    parts: Any = ()
    for part, wanted in zip(value, codec.parts):
        parts += (_with_floats(part, wanted),)
    return parts


def _expect(operand: Any, wanted: Any) -> None:
    if operand is not SKIP and not _number_of(codec_of(operand), wanted):
        bail()


@at_compile_time
def _number_of(codec: Codec, codecs: tuple[Codec, ...]) -> int:
    """From 1, or 0 if it is not among them."""
    return codecs.index(codec) + 1 if codec in codecs else 0


def _add(high: float, low: float, addend: float) -> tuple[float, float, float]:
    high, carried = two_sum(high, addend)
    low, lost = two_sum(low, carried)
    return high, low, lost


@outline
def _add_more(high: float, low: float, lost: float, addend: float) -> tuple[float, float, float]:
    """Only a row has a second float, so the map side's code need not hold this."""
    return _add(high, low, addend) if lost == 0.0 else (high, low, lost)


def _total(whole: int, start: Any) -> Any:
    if isinstance(start, float):
        if not is_exact(whole):
            bail()
        return to_float(whole) + start
    if not is_exact(start) or add_overflows(whole, start):
        bail()
    return whole + start


def join_all(accumulators: Any, into: Ptr, other: Ptr) -> bool:
    """Every accumulator or none. Picks are left for `join_picks`."""
    joined: Any = ()
    at = 0
    for accumulator in accumulators:
        if isinstance(accumulator, (Ordered, Pick)):
            words = () if accumulator.compares(into + at, other + at) else None
        else:
            words = accumulator.joined(into + at, other + at)
        if words is None:
            return False
        joined += (words,)
        at += 8 * accumulator.words
    at = 0
    for accumulator, words in zip(accumulators, joined):
        for place, word in enumerate(words):
            (into + at)[place] = word
        if isinstance(accumulator, Ordered) and accumulator.is_beaten(into + at, other + at):
            copy_exactly(into + at, other + at, 8 * accumulator.words)
        at += 8 * accumulator.words
    return True


def join_picks(picks: Any, into: Ptr, other: Ptr, base: Ptr, source: Ptr, top: Ptr) -> Ptr:
    """A winner goes where the loser was, or else to `top`. Returns the new top."""
    for at, accumulator in picks:
        if accumulator.is_beaten(into + at, other + at, base, source):
            old, new = (into + at)[0], (other + at)[0]
            size = new & LOW_HALF
            fits = size <= old & LOW_HALF
            to = choose(fits, base + (old >> 32), top)
            copy_exactly(to, source + (new >> 32), size)
            move(into + at, other + at, 8 * accumulator.words)
            (into + at)[0] = (to - base) << 32 | size
            top += choose(fits, 0, size)
    return top


def move_items(picks: Any, words: Ptr, base: Ptr, source: Ptr, top: Ptr) -> Ptr:
    """Copy to `top` the items whose offsets count from `source`. Returns the new top."""
    for at, _ in picks:
        place = (words + at)[0]
        if place:
            (words + at)[0] = (top - base) << 32 | place & LOW_HALF
            top = copy(top, source + (place >> 32), place & LOW_HALF)
    return top
