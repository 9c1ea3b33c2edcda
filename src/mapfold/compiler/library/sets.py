"""Sets that job code makes."""

from typing import Any

from mapfold.compiler.library.hashing import Keys, no_keys
from mapfold.compiler.library.python_hashes import in_set_order
from mapfold.compiler.library.sequences import AnySet, in_any_order, iterable_again, only_set
from mapfold.compiler.runtime.core.lists import List, collect
from mapfold.compiler.runtime.core.machine import Hint, bail, item_shape, unsupported


class Set(AnySet):
    keys: Keys
    #: Promises that CPython would have added these keys one by one. Only then do we know its order.
    replayable: Hint
    #: For the result of `&` or `-`: the keys of the operand that CPython loops over. Else None.
    walked: Any

    def __len__(self) -> int:
        return self.keys.listed.length

    def __contains__(self, key: Any) -> bool:
        return self.keys.find(key) >= 0

    def __iter__(self) -> Any:
        return iter(self.in_order())

    def in_order(self) -> List:
        if not self.replayable:
            unsupported()
        added = self.keys.listed
        if self.walked is not None:
            added = collect(key for key in in_set_order(self.walked) if key in self)
            if added.length != len(self):
                bail()
        return in_set_order(added)

    def unordered(self) -> List:
        return self.keys.listed

    def _adding(self, iterable: Any) -> "Set":
        keys = self.keys
        for key in in_any_order(iterable):
            keys = keys.including(key)[0]
        # CPython makes room for a whole set or dict at once.
        return self._changed(keys, not isinstance(iterable, set | frozenset | dict))

    def _changed(self, keys: Keys, one_by_one: bool) -> "Set":
        return Set(keys, one_by_one and _is_plain(self), None)

    def _keeping(self, other: Any, present: bool) -> "Set":
        return Set(
            set_(key for key in self.unordered() if (key in other) == present).keys, False, None
        )

    def _picked(self, kept: "Set", walks_this: bool) -> "Set":
        """`kept`, in the order that walking this set gives. Otherwise looping over it bails out."""
        if not _is_plain(self):
            return kept
        return Set(kept.keys, True, self.keys.listed.sliced(None, len(self) * walks_this, None))

    def __and__(self, other: Any) -> Any:
        """CPython walks the smaller set, and keeps the keys of that one."""
        only_set(other)
        if _is_plain(self) and _is_plain(other):
            if len(other) > len(self):
                return self._picked(self._keeping(other, True), True)
            # A set met with itself is copied.
            return other._picked(other._keeping(self, True), other.keys.slots != self.keys.slots)
        for key in self.unordered():
            if not isinstance(key, str) and key in other:
                _require_alike(key, other)
        return self._picked(self._keeping(other, True), len(other) > len(self))

    def __sub__(self, other: Any) -> "Set":
        """From a far larger set, CPython removes keys from a copy."""
        return self._picked(self._keeping(only_set(other), False), len(self) >> 2 <= len(other))

    def __or__(self, other: Any) -> "Set":
        return self.union(only_set(other))

    def __ior__(self, other: Any) -> "Set":
        return self._adding(only_set(other))

    def __isub__(self, other: Any) -> "Set":
        """CPython removes keys where they lie, which gives another order than `-`."""
        return self._keeping(only_set(other), False)

    def __eq__(self, other: Any) -> bool:
        return len(self) == len(only_set(other)) and self.issubset(other)

    def copy(self) -> "Set":
        return set_(self)

    def intersection(self, other: Any, /) -> Any:
        if isinstance(other, set | frozenset):
            return self & other
        return set_(key for key in iterable_again(other) if key in self)

    def difference(self, other: Any, /) -> Any:
        if isinstance(other, set | frozenset):
            return self - other
        return self._keeping(set_(other), False)

    def union(self, other: Any, /) -> "Set":
        return set_(self)._adding(other)

    def mutate_add(self, key: Any, /) -> tuple["Set", None]:
        return self._changed(self.keys.including(key)[0], True), None

    def mutate_update(self, iterable: Any, /) -> tuple["Set", None]:
        return self._adding(iterable), None

    def mutate_discard(self, key: Any, /) -> tuple["Set", None]:
        return self._keeping((key,), False) if key in self else self, None

    def mutate_remove(self, key: Any, /) -> tuple["Set", None]:
        if key not in self:
            raise KeyError
        return self._keeping((key,), False), None


def set_(iterable: Any = (), /) -> Set:
    if isinstance(iterable, List):
        return Set(no_keys(iterable.element).with_room(len(iterable)), True, None)._adding(iterable)
    return Set(no_keys(item_shape(iter(in_any_order(iterable)))), True, None)._adding(iterable)


def intersection_of(sets: Any) -> Any:
    """`set.intersection(*sets)`."""
    common, others = _first_and_others(sets)
    for other in others:
        common = common & other
    return common


def union_of(sets: Any) -> Any:
    """`set.union(*sets)`."""
    return united(*_first_and_others(sets))


def united(first: Any, others: Any) -> Any:
    """`first.union(*others)`."""
    every = set_(first)
    for other in collect(others):
        every = every._adding(other)
    return every


def _first_and_others(sets: Any) -> tuple[Set, List]:
    sets = collect(sets)
    if sets.element is None or not sets.length or type(sets.item(0)) is not set:
        bail()
    return set_(sets.item(0)), sets.sliced(1, None, None)


def display(*keys: Any) -> Set:
    """How CPython builds `{a, b, c}` depends on which of them are literals."""
    return Set(set_(keys).keys, len(keys) == 1, None)


def _is_plain(value: Any) -> bool:
    """Whether it is ours, and CPython would have added its keys in the order they are listed."""
    return isinstance(value, Set) and value.replayable and value.walked is None


def _require_alike(key: Any, others: Any) -> None:
    for other in in_any_order(others):
        if type(other) is not type(key) or not isinstance(key, int):
            unsupported()
        if isinstance(others, Set):
            return
