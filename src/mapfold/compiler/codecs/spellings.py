"""What tells equal keys apart: a Decimal's exponent, and a zoned time's offset or fold.

Equal keys must have equal bytes, so this *spelling* travels beside them in one word, and whoever
joins two equal keys keeps the earlier one's.
"""

from collections.abc import Sequence
from typing import Any

from mapfold.compiler.codecs import class_for
from mapfold.compiler.codecs.base import Codec, walk
from mapfold.compiler.library.sequences import attributes_of, with_attributes
from mapfold.compiler.runtime.core.machine import at_compile_time, codec_of

INTS_WRAP = True
#: For each part of a key that has a spelling. The word's top bits are left for other uses.
_BITS, _MOST_PARTS = 16, 3
_MASK = (1 << _BITS) - 1
FREE_BIT = _BITS * _MOST_PARTS


@at_compile_time
def is_spelled(*codecs: Codec) -> bool:
    return any(each.has_spelling for each in walk(codecs))


def can_spell(codecs: Sequence[Codec]) -> bool:
    """Whether one word holds the spelling of any such key."""
    holders = [each for each in walk(codecs) if is_spelled(*each.parts)]
    counts = (sum(part.has_spelling for part in walk([codec])) for codec in codecs)
    is_plain = all(issubclass(each.kind, tuple) and not each.repeated for each in holders)
    return is_plain and max(counts, default=0) <= _MOST_PARTS


def restored(key: Any, word: int) -> tuple[Any, int]:
    """`respelled`, run by CPython."""
    kind: type = type(key)
    if not isinstance(key, tuple):
        spelled = (codec := class_for(kind)) and codec.restore(key, word & _MASK)
        return (key, word) if spelled is None else (spelled, word >> _BITS)
    parts = []
    for part in key:
        part, word = restored(part, word)
        parts.append(part)
    return tuple.__new__(kind, parts), word


# The rest is compiled.


def spelling_of(key: Any, later: int = 0) -> int:
    """The first part's is in the lowest bits."""
    codec = codec_of(key)
    if codec.has_spelling:
        return int(later << _BITS | codec.spelling(key) & _MASK)
    if is_spelled(codec):
        for part in (key if codec.kind is tuple else attributes_of(key))[::-1]:
            later = spelling_of(part, later)
    return later


def respelled(key: Any, word: int) -> Any:
    """The key as it was, from what `read_key` gave; and the rest of the word."""
    codec = codec_of(key)
    if codec.has_spelling:
        return codec.respell(key, word & _MASK), word >> _BITS
    if not is_spelled(codec):
        return key, word
    parts: Any = ()
    for part in key:
        part, word = respelled(part, word)
        parts += (part,)
    return parts if codec.kind is tuple else with_attributes(codec.kind, codec.names, parts), word
