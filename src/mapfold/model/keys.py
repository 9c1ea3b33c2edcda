"""Which objects are keys, their one total order, and the partition each belongs to."""

import sys
from bisect import bisect_left
from collections.abc import Sequence
from enum import Enum, Flag
from functools import cache
from itertools import chain
from types import FunctionType
from typing import Any

from mapfold.model.errors import preview

#: Types whose every instance is a key as it stands.
PLAIN = frozenset({str, int, bool, bytes, type(None)})

_NONE, _NUMBER, _NAN, _STR, _BYTES, _DATE, _OBJECT_ID, _TUPLE, _UUID, _OWN, _NUMPY_TIME = range(11)
_RANKS = {type(None): _NONE, int: _NUMBER, bool: _NUMBER, float: _NUMBER}
_RANKS |= {str: _STR, bytes: _BYTES, tuple: _TUPLE}


class _NaN:
    """Stands for every NaN during the shuffle. Having no `<`, it sends sorts to `order`."""

    def __reduce__(self) -> str:
        return "NAN"


NAN = _NaN()
_RANKS[_NaN] = _NAN


def admit(key: Any) -> Any:
    """`key` as the shuffle holds it, or TypeError if it is not a key."""
    if key.__class__ is tuple and PLAIN.issuperset(map(type, key)):
        return key
    rank = _rank(key)
    if rank == _NUMBER and key != key:
        return NAN
    if rank == _NUMPY_TIME and key != key:
        raise TypeError("NaT cannot be a key")
    if rank == _OWN:
        return _admit_own(key)
    return _rebuilt(key, [admit(part) for part in key]) if rank == _TUPLE else key


def _admit_own(key: Any) -> Any:
    kind = key.__class__
    for name in fields_of(kind) or ():
        part = getattr(key, name)
        if admit(part) is NAN:
            raise TypeError(f"a {kind.__name__} whose {name} is NaN cannot be a key")
    if isinstance(key, Enum) or (fields_of(kind) and kind.__dataclass_params__.frozen):
        return key
    from copy import deepcopy

    return deepcopy(key)  # The mapper may go on to change it.


@cache
def fields_of(kind: Any, every: bool = False) -> tuple[str, ...] | None:
    """Those by which a dataclass compares. None for any other class, or if it has its own way."""
    if "__dataclass_fields__" not in vars(kind) or not kind.__dataclass_params__.eq:
        return None
    code = getattr(kind.__eq__, "__code__", None)
    if not (code and code.co_filename == "<string>"):
        return None
    if _is_ordered(kind) and not kind.__dataclass_params__.order:
        return None
    fields = sys.modules["dataclasses"].fields(kind)
    return tuple(each.name for each in fields if every or each.compare)


def _is_ordered(kind: Any) -> bool:
    return any("__lt__" in vars(each) for each in kind.__mro__[:-1])


@cache
def class_number(kind: type) -> int:
    """Keys of the job's own classes sort by this first. It is the same in every process."""
    from zlib import crc32

    return crc32(kind.__qualname__.encode())


@cache
def _family(kind: type) -> tuple[int, str]:
    """Instances of a class's subclasses compare with its own, by the `<` that they inherit."""
    inherits = _is_ordered(kind) and fields_of(kind) is None
    bases = [each for each in kind.__mro__[:-1] if inherits and "__lt__" in vars(each)]
    root = kind if issubclass(kind, Enum) or not bases else bases[-1]
    return class_number(root), root.__module__


@cache
def _places(kind: Any) -> dict[Any, int]:
    return {member: at for at, member in enumerate(kind)}


def _own_order(key: Any) -> Any:
    kind = key.__class__
    if (names := fields_of(kind)) is not None:
        return tuple([order(getattr(key, name)) for name in names])
    if _is_ordered(kind):
        return key
    return key.value if isinstance(key, Flag) else _places(kind)[key]


def restore(keys: list[Any]) -> list[Any]:
    """Keys as job code should see them: the inverse of `admit`."""
    kinds = set(map(type, keys))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(keys)))
    if not any(kind is _NaN or issubclass(kind, tuple) for kind in kinds):
        return keys
    return [_restore(key) for key in keys]


def _restore(key: Any) -> Any:
    if isinstance(key, tuple):
        return _rebuilt(key, [_restore(part) for part in key])
    return float("nan") if key is NAN else key


def _rebuilt(original: tuple[Any, ...], parts: list[Any]) -> tuple[Any, ...]:
    return tuple.__new__(original.__class__, parts)


def _rank(key: Any) -> int:
    kind = key.__class__
    if kind not in _RANKS:
        from datetime import date, time, timedelta
        from decimal import Decimal
        from numbers import Real

        families: list[tuple[Any, int]] = [
            ((Real, Decimal), _NUMBER),
            (str, _STR),
            (bytes, _BYTES),
            ((date, time, timedelta), _DATE),
            (getattr(sys.modules.get("bson"), "ObjectId", ()), _OBJECT_ID),
            (tuple, _TUPLE),
            (getattr(sys.modules.get("uuid"), "UUID", ()), _UUID),
            (getattr(sys.modules.get("numpy"), "bool_", ()), _NUMBER),
            (getattr(sys.modules.get("numpy"), "datetime64", ()), _NUMPY_TIME),
            (Enum, _OWN),
        ]
        ranks = [rank for family, rank in families if issubclass(kind, family)]
        comparable = kind.__hash__ and kind.__eq__ is not object.__eq__
        if comparable and (fields_of(kind) is not None or type(kind.__lt__) is FunctionType):
            ranks.append(_OWN)
        if not ranks:
            raise TypeError(
                f"a {kind.__name__} cannot be a key: {preview(key)}. Keys are None, numbers, "
                "strings, bytes, dates, ObjectIds, UUIDs, enum members, frozen dataclasses, "
                "objects with __eq__, __hash__ and __lt__, or tuples of these"
            )
        _RANKS[kind] = ranks[0]
    return _RANKS[kind]


def order(key: Any) -> tuple[Any, ...]:
    """A sort key that agrees with `<` wherever `<` works, and also orders unlike types."""
    rank = _rank(key)
    if rank == _TUPLE:
        return rank, tuple(map(order, key))
    if rank == _OWN:
        return rank, _family(key.__class__), _own_order(key)
    if rank == _DATE:
        # Python will not compare a date with a datetime, nor a naive time with an aware one.
        aware = getattr(key, "tzinfo", None) is not None
        return rank, hasattr(key, "year"), hasattr(key, "hour"), aware, key
    if rank == _NUMBER and key != key:
        return (_NAN,)
    return (rank,) if rank in (_NONE, _NAN) else (rank, key)


def argsort(keys: Sequence[Any]) -> list[int]:
    """The positions of admitted `keys` in key order. Equal keys keep theirs."""
    try:
        return sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:
        return sorted(range(len(keys)), key=[order(key) for key in keys].__getitem__)


def position(keys: Sequence[Any], key: Any) -> int:
    """How many of the sorted `keys` come before `key`."""
    return bisect_left(keys, order(key), key=order)


def partition(key: Any, reducers: int) -> int:
    """Where Hadoop's HashPartitioner puts a string. Equal keys of any type stay together."""
    return (_hash(key) & 0x7FFFFFFF) % reducers


def _hash(key: Any) -> int:
    rank = _rank(key)
    if rank == _NUMBER:
        return hash(key)  # Never seeded, and equal for equal numbers of any type.
    if rank in (_NONE, _NAN):
        return 0
    parts: Any
    if rank == _TUPLE:
        parts = map(_hash, key)
    elif rank == _NUMPY_TIME:  # Equal times may have different units.
        return int(key.astype("datetime64[s]").astype("int64"))
    elif rank == _OWN and (names := fields_of(key.__class__)) is not None:
        parts = [_hash(getattr(key, name)) for name in names]
    elif rank == _OWN:
        # Any other object's own hash may differ between processes, so all go to one part.
        return _hash(key.name) if isinstance(key, Enum) else 0
    elif rank == _DATE:
        # The same instant may be spelled in any zone.
        parts = str(key).encode()
        if getattr(key, "tzinfo", None):
            is_dated = hasattr(key, "year")
            parts = [int(key.replace(microsecond=0, fold=0).timestamp())] if is_dated else ()
    else:
        text = key if rank == _STR else str(key) if rank != _BYTES else None
        data = key if text is None else str.encode(text, errors="surrogatepass")
        parts = memoryview(data).cast("b") if data else ()
    result = 1
    for part in parts:
        result = (31 * result + part) & 0xFFFFFFFF
    return result
