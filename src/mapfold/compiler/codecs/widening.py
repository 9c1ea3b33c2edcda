"""Few codecs that read what many do, since a job's code is compiled once for each."""

from collections import defaultdict
from collections.abc import Sequence

from mapfold.compiler.codecs.base import Codec

#: Tuples of one type of item are records, unless they have at least this many lengths.
_MANY_LENGTHS = 3


def widened(codecs: Sequence[Codec]) -> list[Codec]:
    """For each of the codecs found at one place, one that reads all that it does."""
    if outlines := tuple(sorted({name for it in codecs if it.is_opaque for name in it.names})):
        codecs = [it._replace(names=outlines) if it.is_opaque else it for it in codecs]
    lengths = {len(each.parts) for each in codecs if _is_even_tuple(each)}
    if len(lengths) >= _MANY_LENGTHS or any(it.kind is tuple and it.repeated for it in codecs):
        codecs = [
            it._replace(parts=it.parts[:1], repeated=True) if _is_even_tuple(it) else it
            for it in codecs
        ]
    alike = defaultdict(list)
    for codec in dict.fromkeys(codecs):
        alike[codec._replace(parts=(), names=(codec.names, len(codec.parts)))].append(codec)
    wider = {old: new for group in alike.values() for old, new in zip(group, _by_parts(group))}
    # The first that holds any number of items also reads an empty container.
    full = {it.kind: it for it in reversed(wider.values()) if it.repeated}
    return [wider[it] if it.parts or it.is_opaque else full.get(it.kind, it) for it in codecs]


def _is_even_tuple(codec: Codec) -> bool:
    return codec.kind is tuple and len(set(codec.parts)) == 1


def _by_parts(group: list[Codec]) -> list[Codec]:
    places = [group[0].with_none(widened(parts)) for parts in zip(*(it.parts for it in group))]
    return [it._replace(parts=tuple(parts)) for it, *parts in zip(group, *places)]
