"""Marshalled pairs from an earlier step, as a kernel's records."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mapfold.compiler.codecs import LAYOUTS
from mapfold.compiler.codecs import base as kinds
from mapfold.compiler.codecs.base import Codec, codec_for_object
from mapfold.compiler.codecs.widening import widened
from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.machine import Ptr, bail, load, outline

INTS_WRAP = True
#: The job's code is compiled once for each type of pair. Rarer ones bail out.
_MOST_TYPES = 4
_SAMPLED = 256


class Pairs(NamedTuple):
    codecs: tuple[tuple[Codec, Codec], ...]

    def spans(self, at: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        while at < end:
            pair, at = at, _skip(at, 2)
            yield pair, at, at

    def arguments(self, start: Ptr, stop: Ptr) -> Any:
        for key_codec, codec in self.codecs:
            key = key_codec.read(start)
            value = None if key is None else codec.read(key[1])
            if value is not None:
                key_codec.validate(key[0])
                codec.validate(value[0])
                return key[0], value[0]
        bail()


@outline
def _skip(at: Ptr, values: int) -> Ptr:
    """Past that many values. A dict has no length, so inside one only its end is looked for."""
    dicts = 0
    while values or dicts:
        kind, size = load(at), load(at + 1, 4) << 32 >> 32
        values -= dicts == 0
        if (kind == kinds.STR) | (kind == kinds.BYTES):
            at += 5 + size
        elif kind == kinds.INT:
            at += 5
        elif kind == kinds.FLOAT or kind == kinds.INT64:
            at += 9
        elif kind == kinds.TUPLE or kind == kinds.LIST:
            at += 5
            values += size * (dicts == 0)
        elif kind == kinds.LONG:
            at += 5 + 2 * with_sign(size, size < 0)
        else:
            at += 1
            dicts += (kind == kinds.DICT) - (kind == kinds.DICT_END)
    return at


def pairs_reader(syntax: Any, sample: bytes, ascii: bool) -> Pairs:
    """Run by CPython, as is the rest."""
    if syntax.layouts:
        from mapfold.compiler.codecs.classes import learn

        learn(syntax.layouts.values())
        if any(LAYOUTS.get(number, it) != it for number, it in syntax.layouts.items()):
            return Pairs(())  # This process has met other classes of the same names.
    pairs = syntax.wrapped_pairs(syntax.data)
    # An odd step, since two kinds of pair may alternate.
    spread = pairs[_SAMPLED :: len(pairs) // _SAMPLED | 1]
    return reader_for([*syntax.types, *types_of(pairs[:_SAMPLED] + spread)])


def types_of(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Codec, Codec]]:
    """Of those that kernels can read."""
    found = ((codec_for_object(key), codec_for_object(value)) for key, value in pairs)
    return [(key, value) for key, value in found if key and value]


def reader_for(types: Iterable[tuple[Codec, Codec]]) -> Pairs:
    counts: Counter[Any] = Counter(zip(*map(widened, zip(*types))))
    return Pairs(tuple(sorted(dict(counts.most_common(_MOST_TYPES)), key=repr)))
