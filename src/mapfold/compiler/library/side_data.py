"""Dicts, sets, lists and tuples from outside the job's function, read where CPython keeps them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from mapfold.analysis.classes import is_enum
from mapfold.compiler.library import sequences
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.lists import List, collect, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    Static,
    address_of,
    at_compile_time,
    bail,
    c_call,
    choose,
    get,
    is_constant,
    load,
    loaded,
    outline,
    rare,
    scratch_words,
    shape,
    shift_right,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import (
    PEPPER,
    SALT,
    allocate,
    greatest,
    index,
    low_bits,
    up_to,
)
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.side_data_types import INT_KEY, LONGEST_INDEXED, SLOT, SideData, Subject
from mapfold.compiler.values import Unsupported

INTS_WRAP = True


class Member(Native):
    """A borrowed reference to one of the objects of `side`."""

    boxed: Ptr
    side: Static[SideData]


@at_compile_time
def _ask(subject: Subject, name: str, *arguments: Any) -> Any:
    return subject.ask(name, *arguments)


def _number(subject: Subject, name: str) -> int:
    """Of late data, it is read from memory."""
    answer = _ask(subject, name)
    return answer if isinstance(answer, int) else address_of(answer)[0]


def _side_data(source: Any) -> Any:
    return sequences.side_data_of(source) if is_constant(source) else source.side


def _boxed(source: Any) -> Any:
    return address_of(_ask(_side_data(source), "first")) if is_constant(source) else source.boxed


@at_compile_time
def _type(side: Subject) -> type:
    kind: type = side.ask("kinds")[0]
    return kind


def late_value(side: Any) -> Any:
    """The one object of `side`."""
    kind = _type(side)
    if _ask(side, "packed") is not None:
        return _packed(side).item(0)
    if _reader(kind) is None or (kind is tuple and _ask(side, "places") is not None):
        return _of_one_type(_boxed(side), kind, side)
    return _reader(kind)(side)


def _unboxed(boxed: Ptr, side: SideData) -> Any:
    kinds = _ask(side, "kinds")
    for kind in kinds:
        if len(kinds) == 1 or cpython.type_address(boxed) == address_of(kind):
            return _of_one_type(boxed, kind, _ask(side, "of_type", kind))
    bail()


def _of_one_type(boxed: Ptr, kind: type, side: SideData) -> Any:
    if kind is type(None):
        return None
    if kind is str:
        text = cpython.contents(boxed, str)
        return Str(text.at, text.size, _ask(side, "ascii"))
    if kind is int or kind is float or kind is bool:
        return cpython.contents(boxed, kind)
    if (kind is tuple or sequences.is_named(kind)) and _ask(side, "places") is not None:
        parts: Any = ()
        for at in _ask(side, "places"):
            parts += (_unboxed(cpython.item_of(boxed, tuple, at), _ask(side, "at", at)),)
        return parts if kind is tuple else kind(*parts)
    if kind.__name__ == "Decimal" and kind is loaded("decimal:Decimal"):
        return loaded("mapfold.compiler.library.decimals:unboxed")(boxed)
    reader = _reader(kind)
    if reader is not None:
        return reader(Member(boxed, side))
    for each in _ask(side, "few"):
        if boxed == address_of(each):
            return each
    unsupported()


def _length(source: Any) -> int:
    if is_constant(source):
        return _number(_ask(_side_data(source), "members"), "size")
    if _type(source.side) in (list, tuple):
        return cpython.length_of(source.boxed)
    return c_call(int, "PyObject_Size", source.boxed)


def _each(source: Any, name: str) -> Any:
    """A container's "members" or "values"."""
    side = _ask(_side_data(source), name)
    if _ask(side, "is_empty"):
        return ()
    if is_constant(source) and _ask(side, "packed") is not None:
        return _packed(side)
    if is_constant(source):
        return _unboxing(cpython.items_of(address_of(_ask(side, "objects")), list), source, side)
    if _type(source.side) in (list, tuple):
        return _unboxing(cpython.items_of(source.boxed, _type(source.side)), source, side)
    return _unboxing(_references(source, name), source, side)


def _packed(side: SideData) -> List:
    is_text = _type(side) is str
    like: Any = Str(address_of(None), 0, _ask(side, "ascii")) if is_text else _ask(side, "blank")
    return List(address_of(_ask(side, "packed")), _number(side, "size"), 0, shape(like))


def _references(source: Member, name: str) -> Ptr:
    """The container keeps them alive. Its iterator could not be released after a bail-out."""
    count = _length(source)
    references = allocate(8 * count)
    listed = c_call(Ptr, "PyDict_Values" if name == "values" else "PySequence_List", source.boxed)
    for at in up_to(count):
        references[at] = cpython.item_of(listed, list, at)
    c_call(None, "Py_DecRef", listed)
    return references


def _unboxing(references: Ptr, source: Any, side: SideData) -> Iterator[Any]:
    for at in up_to(_length(source)):
        yield _unboxed(get(references + 8 * at, Ptr), side)


def _find(source: Any, key: Any, is_dict: bool) -> Any:
    """A dict's value. For the others, only whether it is None matters."""
    side = _side_data(source)
    own: Any = type(key)
    if is_constant(source) and sequences.is_enum(own):
        return _find(_by_place(side, own), sequences.attributes_of(key)[0], is_dict)
    if sequences.is_own(type(key)) and isinstance(key, tuple):
        key = sequences.stand_in(key)
    members = _ask(side, "members")
    if not _ask(members, "are_keys") or not sequences.is_hashable(key):
        unsupported()
    kind = str if isinstance(key, Str) else int if isinstance(key, int) else None
    if is_constant(source) and kind is not None:
        table = _ask(side, "index", kind)
        if table is not None:
            if isinstance(key, int):
                return _probe(table, int, index(key), INT_KEY)
            if key.size <= LONGEST_INDEXED:
                return _probe(table, str, *_words(key.at, key.size))
            if _ask(table, "whole"):
                return None
    boxed = cpython.checked_box(key)
    if is_dict:
        found = c_call(Ptr, "PyDict_GetItem", _boxed(source), boxed)
        c_call(None, "Py_DecRef", boxed)
        return found if found else None
    among = address_of(_ask(members, "distinct")) if is_constant(source) else source.boxed
    present = c_call(int, "PySet_Contains", among, boxed) & 1
    c_call(None, "Py_DecRef", boxed)
    return boxed if present else None


@at_compile_time
@cache
def _by_place(side: Subject, kind: Any) -> Any:
    """The container, with an enum's places for keys."""
    if not isinstance(side, SideData):
        raise Unsupported
    if not all(each in (str, int) or is_enum(each) for each in side.members.types):
        raise Unsupported
    container = side.first
    found = [
        (at, each)
        for at, each in enumerate(loaded("mapfold.compiler.kinds:members")(kind))
        if each in container
    ]
    return (
        {at: container[each] for at, each in found}
        if isinstance(container, dict)
        else set(dict(found))
    )


def _words(at: Ptr, size: int) -> tuple[int, int]:
    rest = load(at + 8, 8) & low_bits(8 * greatest(size - 8, 0))
    return load(at, 8) & low_bits(8 * size), rest | (size + 1) << 56


def _home(head: Ptr, shift: int, first: int, second: int) -> Ptr:
    hashed = first * SALT
    hashed = (hashed ^ shift_right(hashed, 32) ^ second) * PEPPER
    return head + SLOT * (1 + shift_right(hashed, shift))


def _probe(table: Any, kind: type, first: int, second: int) -> Any:
    head, shift = address_of(_ask(table, "slots")), _number(table, "shift")
    if rare(head[0] != 0):
        _fill(head, shift, kind)
    slot = _home(head, shift, first, second)
    while slot[1]:
        if (slot[0] ^ first) | (slot[1] ^ second) == 0:
            return get(slot + 16, Ptr)
        slot += SLOT
    return None


@outline
def _fill(head: Ptr, shift: int, kind: type) -> bool:
    """In order, so that of equal keys a search finds the first."""
    for at in up_to(head[0]):
        first, second = _entered(cpython.item_of(get(head + 8, Ptr), list, at), kind)
        slot = _home(head, shift, first, second)
        while slot[1] and (slot[0] ^ first) | (slot[1] ^ second):
            slot += SLOT
        if second and not slot[1]:
            slot[0], slot[1], slot[2] = (
                first,
                second,
                cpython.item_of(get(head + 16, Ptr), list, at),
            )
    head[0] = 0
    return True


def _entered(key: Ptr, kind: type) -> tuple[int, int]:
    """Its words. The second is 0 for a key that the index does not hold."""
    own, extra = cpython.type_address(key), scratch_words(3)
    if kind is int:
        if own != address_of(int) and own != address_of(bool):
            return 0, 0
        number = c_call(int, "PyLong_AsLongLongAndOverflow", key, extra)
        return number, choose(load(extra, 4) == 0, INT_KEY, 0)
    if own != address_of(str):
        return 0, 0
    text = c_call(Ptr, "PyUnicode_AsUTF8AndSize", key, extra)
    if not text:  # It has a lone surrogate, as no string in a kernel does.
        c_call(None, "PyErr_Clear")
    if not text or extra[0] > LONGEST_INDEXED:
        return 0, 0
    padded = extra + 8
    for at in up_to(extra[0]):
        store(padded + at, load(text + at))
    return _words(padded, extra[0])


class Container(Native):
    #: The constant itself, the `Late` that stands for it, or a `Member` of another container.
    source: Static[Any]

    def __len__(self) -> int:
        return _length(self.source)

    def __iter__(self) -> Any:
        return iter(_each(self.source, "members"))


class Dict(Container, sequences.Mapping):
    stands_for = dict

    def __contains__(self, key: Any) -> bool:
        return _find(self.source, key, True) is not None

    def _value(self, boxed: Ptr, key: Any) -> Any:
        side = _side_data(self.source)
        return _unboxed(boxed, _ask(side, "at", key) if is_constant(key) else _ask(side, "values"))

    def __getitem__(self, key: Any) -> Any:
        found = _find(self.source, key, True)
        if found is not None:
            return self._value(found, key)
        if _type(_side_data(self.source)) is Counter:
            return 0
        if _type(_side_data(self.source)) is defaultdict:
            bail()
        raise KeyError

    def get(self, key: Any, default: Any = None, /) -> Any:
        found = _find(self.source, key, True)
        return default if found is None else self._value(found, key)

    def each_value(self) -> Any:
        return iter(_each(self.source, "values"))

    def each_item(self) -> Iterator[tuple[Any, Any]]:
        values = _ask(_side_data(self.source), "values")
        for key in self:
            found = _find(self.source, key, True)
            if found is None:
                bail()
            yield key, _unboxed(found, values)


class Set(Container, sequences.AnySet):
    def __contains__(self, key: Any) -> bool:
        return _find(self.source, key, False) is not None

    def __iter__(self) -> Any:
        if not _ask(_side_data(self.source), "ordered"):
            unsupported()
        return iter(self.unordered())

    def unordered(self) -> Any:
        return _each(self.source, "members")

    def __and__(self, other: Any) -> Any:
        return self.intersection(sequences.only_set(other))

    def intersection(self, other: Any, /) -> Any:
        if _type(_side_data(self.source)) is not set:
            unsupported()
        if isinstance(other, set | frozenset):
            return set(other).intersection(self)
        return {key for key in sequences.iterable_again(other) if key in self}


class FrozenSet(Set):
    stands_for = frozenset  # type: ignore[assignment]


class Sequence(Container):
    stands_for = list

    def __contains__(self, item: Any) -> bool:
        keys = _ask(_ask(_side_data(self.source), "members"), "are_keys")
        if is_constant(self.source) and keys and sequences.is_hashable(item):
            return _find(self.source, item, False) is not None
        return sequences.contains(self, item)

    def __getitem__(self, at: int) -> Any:
        side, place = _side_data(self.source), position(at, len(self))
        if is_constant(self.source) and _ask(_ask(side, "members"), "packed") is not None:
            return _each(self.source, "members").item(place)
        items = _ask(side, "at", at) if is_constant(at) else _ask(side, "members")
        return _unboxed(cpython.item_of(_boxed(self.source), _type(side), place), items)

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> Any:
        part = collect(_each(self.source, "members")).sliced(start, stop, step)
        return part if isinstance(self, list) else tuple(part)


class TupleSequence(Sequence):
    stands_for = tuple  # type: ignore[assignment]


@at_compile_time
def _reader(kind: Any) -> Any:
    readers = {dict: Dict, set: Set, frozenset: FrozenSet, list: Sequence, tuple: TupleSequence}
    return readers.get(kind)
