"""Marshalled pairs from an earlier step, as a kernel's records."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.machine import Ptr, bail, load, outline
from mapfold.compiler.runtime.shuffle import marshalling as kinds
from mapfold.compiler.runtime.shuffle.driver import refuse_surrogates
from mapfold.compiler.runtime.shuffle.marshalling import read_value
from mapfold.compiler.values import MAX_PARTS, Compound

INTS_WRAP = True
#: The job's code is compiled once for each form of pair. Rarer ones bail out.
_MOST_FORMS = 4
_LONGEST_TUPLE = 16


class Pairs(NamedTuple):
    forms: tuple[tuple[Any, Any], ...]

    def spans(self, at: Ptr, end: Ptr) -> Iterator[tuple[Ptr, Ptr, Ptr]]:
        while at < end:
            pair, at = at, _skip(at, 2)
            yield pair, at, at

    def arguments(self, start: Ptr, stop: Ptr) -> Any:
        for key_form, value_form in self.forms:
            key = read_value(start, key_form)
            value = None if key is None else read_value(key[1], value_form)
            if value is not None:
                refuse_surrogates((key[0], value[0]))
                return key[0], value[0]
        bail()


@outline
def _skip(at: Ptr, values: int) -> Ptr:
    dicts = 0
    while values or dicts:
        kind, size = load(at), load(at + 1, 4) << 32 >> 32
        values -= dicts == 0
        if kind == kinds.STR:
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
    return reader_for(syntax.pairs())


def reader_for(pairs: Any) -> Pairs:
    forms = Counter((_form(key), _form(value)) for key, value in pairs)
    usable = [form for form, _ in forms.most_common() if "object" not in repr(form)]
    return Pairs(tuple(sorted(usable[:_MOST_FORMS], key=repr)))


def _form(item: Any) -> Any:
    """`object` where a kernel has none."""
    kind = type(item)
    if kind in (str, int, float, bool, type(None)):
        return kind
    if kind is dict:
        return _dict_form(item)
    if kind not in (tuple, list):
        return object
    parts = tuple(map(_form, item))
    if len(set(parts)) == 1 and (kind is list or len(parts) > _LONGEST_TUPLE):
        return Compound(kind, parts[:1], True)
    if len(parts) > _LONGEST_TUPLE:
        return object
    return parts if kind is tuple else Compound(list, parts, False)


def _dict_form(item: dict[Any, Any]) -> Any:
    """Values of one form may be under keys that differ from pair to pair."""
    keys, parts = set(map(type, item)), tuple(map(_form, item.values()))
    if len(set(parts)) == 1 and keys in ({str}, {int}):
        return Compound(dict, (parts[0], *keys), True)
    fixed = keys <= {str} and len(parts) <= MAX_PARTS
    return Compound(dict, parts, False, tuple(item)) if fixed else object
