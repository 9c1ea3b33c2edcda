"""The first few items of a `split`, in registers. `frontend/demand.py` says when that will do.

Text that fits one vector is cut with no loop. Items that are never read cost nothing.
"""

from typing import Any

from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    below,
    count_ones,
    is_constant,
    lanes,
    load,
    mask_equal,
    outline,
    rare,
    shape,
    trailing_zeros,
)
from mapfold.compiler.runtime.core.memory import least, reserve
from mapfold.compiler.runtime.text import splitting
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import space_mask

INTS_WRAP = True


class Fields(Native):
    stands_for = list
    #: Those past `length` hold anything.
    parts: Any
    #: Exact if that was asked for; otherwise it may stop one past the parts.
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, at: int) -> Any:
        if rare(not below(at, self.length)):
            raise IndexError
        return self.parts[at]

    def unpacked(self, count: int) -> Any:
        if rare(self.length != count):
            raise ValueError
        return self.parts[:count]


def split_fields(text: Any, wanted: Any, counted: bool, sep: Any = None, limit: Any = -1) -> Any:
    """`wanted` is a tuple of the numbers from 0."""
    one_byte = is_constant(sep) and isinstance(sep, str) and len(sep) == 1 and sep.isascii()
    known_limit = is_constant(limit) and isinstance(limit, int) and -1 <= limit < 64
    if is_constant(text) or not (
        isinstance(text, Str) and (sep is None or one_byte) and known_limit
    ):
        return text.split(sep, limit)
    if rare(text.size >= lanes()):
        enough = limit if counted or 0 <= limit < len(wanted) else len(wanted)
        # The pieces are copied to registers at once, so the arena need not keep them.
        out = reserve(16 * (text.size + len(wanted)) + 16)
        pieces = List(out, (_split_long(out, text, sep, enough) - out) >> 4, 0, shape(text))
        parts: Any = ()
        for at in wanted:
            parts += (pieces.item(at),)
        return Fields(parts, pieces.length)
    valid = (1 << text.size) - 1
    if sep is None:
        spaces = space_mask(text.at, valid, text.ascii)[0] & valid
        if not spaces and text.size:
            # For a line of one word, a predicted branch spares the job a wait for the masks.
            whole: Any = ()
            for _ in wanted:
                whole += (text,)
            return Fields(whole, 1)
        inside = valid & ~spaces
        return _from_masks(text, wanted, inside & ~(inside << 1), inside << 1 & ~inside, limit)
    cuts = mask_equal(text.at, load(sep.at)) & valid
    return _from_masks(text, wanted, cuts << 1 | 1, cuts | 1 << text.size, limit)


def _from_masks(text: Str, wanted: Any, starts: int, stops: int, limit: int) -> Fields:
    length = count_ones(stops)
    parts: Any = ()
    for at in wanted:
        start = trailing_zeros(starts)
        stop = text.size if at == limit else trailing_zeros(stops)
        parts += (Str(text.at + start, stop - start, text.ascii),)
        starts &= starts - 1
        stops &= stops - 1
    return Fields(parts, length if limit < 0 else least(length, limit + 1))


def _split_long(out: Ptr, text: Str, sep: Any, limit: int) -> Ptr:
    if sep is None:
        return _split_words(out, text, limit)
    return _split_at(out, text, load(sep.at), limit)


@outline
def _split_words(out: Ptr, text: Str, limit: int) -> Ptr:
    return splitting.split_words(out, text.at, text.end, limit, text.ascii)


@outline
def _split_at(out: Ptr, text: Str, byte: int, limit: int) -> Ptr:
    return splitting.split_at_byte(out, text.at, text.end, byte, limit)
