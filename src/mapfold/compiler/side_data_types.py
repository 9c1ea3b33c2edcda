"""The types in side data: containers from outside the job's function, which it only reads.

They are read while compiling, so that a look-up is compiled only for the types that it can give.
Kernels learn of them only through `ask`, which lets `late_data.py` note what they depend on.
"""

from array import array
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

from mapfold.analysis.classes import is_enum
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.system.memory import Buffer

#: A slot of an Index: two words of key, then the address of its value. The second is 0 if empty.
SLOT = 24
#: The second word of an int key. That of a string has its size plus one in the last byte.
INT_KEY = 1
LONGEST_INDEXED = 15

_SCALARS = frozenset({str, int, bool, float, type(None), bytes})
#: Each task has its own index, of up to 100 bytes for each key.
_MOST_INDEXED = 2_000_000
_WIDEST_TUPLE = 12
#: Up to this many objects of another class, such as patterns, are told apart by their addresses.
_MOST_TOLD_APART = 8


class _Referring(Buffer):
    """It holds addresses, and keeps alive what is there."""

    kept: Any = None


class Subject:
    """What kernels may ask about."""

    def ask(self, name: str, *arguments: Any) -> Any:
        answer = getattr(self, name)
        return answer(*arguments) if arguments else answer


class Index(Subject):
    """An open-addressing table of a container's ints, or of its short strings.

    The kernel fills it on first use, from what its first slot has: the number of keys that are yet
    to be entered, a list of those, and a list of their values.
    """

    def __init__(self, slots: Buffer, shift: int, whole: bool) -> None:
        self.slots, self.shift = slots, shift
        #: Whether no string key is too long to be in it.
        self.whole = whole


class SideData(Subject):
    """All the objects that one reference may turn out to be. It keeps them alive."""

    def __init__(self, objects: Iterable[Any], ordered: bool = True) -> None:
        self.objects = list(objects)
        #: False for a set that may not iterate as the job's own would.
        self.ordered = ordered
        self._at: dict[Any, SideData] = {}
        self._of_type: dict[type, SideData] = {}
        self._indexes: dict[type, Index | None] = {}

    @property
    def first(self) -> Any:
        return self.objects[0]

    @property
    def size(self) -> int:
        return len(self.objects)

    @property
    def is_empty(self) -> bool:
        return not self.objects

    @cached_property
    def types(self) -> frozenset[type]:
        return frozenset(map(type, self.objects))

    @cached_property
    def kinds(self) -> tuple[type, ...]:
        return tuple(sorted(self.types, key=repr))

    def of_type(self, kind: type) -> "SideData":
        if len(self.types) > 1 and kind not in self._of_type:
            self._of_type[kind] = SideData(x for x in self.objects if type(x) is kind)
        return self._of_type.get(kind, self)

    @cached_property
    def few(self) -> tuple[Any, ...]:
        """The distinct objects, if a kernel should tell them apart by their addresses."""
        distinct = tuple({id(each): each for each in self.objects}.values())
        # Members of one enum share a path again at once.
        most = MAX_PARTS if is_enum(type(self.first)) else _MOST_TOLD_APART
        return distinct if len(distinct) <= most else ()

    @cached_property
    def members(self) -> "SideData":
        """What iterating over them gives."""
        return SideData(chain.from_iterable(self.objects))

    @cached_property
    def values(self) -> "SideData":
        return SideData(chain.from_iterable(each.values() for each in self.objects))

    def at(self, key: Any) -> "SideData":
        """What `[key]` gives, where it gives anything."""
        if key not in self._at:
            if isinstance(self.objects[0], dict):
                self._at[key] = SideData(each[key] for each in self.objects if key in each)
            else:
                self._at[key] = SideData(x[key] for x in self.objects if -len(x) <= key < len(x))
        return self._at[key]

    @cached_property
    def places(self) -> tuple[int, ...] | None:
        """Of tuples, if they are short and of one length."""
        width, *others = set(map(len, self.objects))
        return None if others or width > _WIDEST_TUPLE else tuple(range(width))

    @cached_property
    def ascii(self) -> bool:
        return all(map(str.isascii, self.objects))

    @cached_property
    def are_keys(self) -> bool:
        """Whether they hash and compare by value alone, without the user's code."""
        return all(
            side.members.are_keys
            if kind is tuple
            else kind in _SCALARS and (kind is not float or all(x == x for x in side.objects))
            for kind, side in zip(self.kinds, map(self.of_type, self.kinds))
        )

    @cached_property
    def distinct(self) -> frozenset[Any]:
        return frozenset(self.objects)

    @cached_property
    def packed(self) -> Buffer | None:
        """Ints, floats, strings or tuples of floats, as the items of a kernel's list."""
        if self.types == {tuple} and self.places and self.members.types == {float}:
            return self.members.packed
        with suppress(OverflowError, UnicodeEncodeError):
            if self.types == {int} or self.types == {float}:
                return _buffer(array("q" if int in self.types else "d", self.objects).tobytes())
            if self.types == {str}:
                encoded = list(map(str.encode, self.objects))
                text, sizes = _buffer(b"".join(encoded)), list(map(len, encoded))
                starts = accumulate(sizes, initial=text.address)
                return _buffer(array("q", chain.from_iterable(zip(starts, sizes))).tobytes(), text)
        return None

    @property
    def blank(self) -> Any:
        """Has the shape of a packed item that is no string."""
        return (0.0,) * len(self.first) if self.types == {tuple} else type(self.first)()

    def index(self, kind: type) -> Index | None:
        """Of the one container, for looking up a `str` or an `int`."""
        if kind not in self._indexes:
            keys = self.members
            # A float may equal an int.
            fits = keys.size <= _MOST_INDEXED and not (kind is int and float in keys.types)
            self._indexes[kind] = self._new_index(kind) if fits else None
        return self._indexes[kind]

    def _new_index(self, kind: type) -> Index:
        keys = self.members
        values = self.values if isinstance(self.first, dict) else keys
        bits = max(keys.size.bit_length() + (1 if keys.size > 4096 else 3), 4)
        # Probing never wraps around, so there are spare slots at the end.
        slots = _Referring(SLOT * ((1 << bits) + keys.size + 2), huge=True)
        slots.kept = keys.objects, values.objects
        slots.view.cast("q")[:3] = array("q", [keys.size, *map(id, slots.kept)])
        texts = keys.of_type(str) if kind is str and str in keys.types else None
        whole = not texts or (texts.ascii and max(map(len, texts.objects)) <= LONGEST_INDEXED)
        return Index(slots, 64 - bits, whole)


def _buffer(data: bytes, kept: Any = None) -> Buffer:
    buffer = _Referring(len(data))
    buffer.view[:], buffer.kept = data, kept
    return buffer
