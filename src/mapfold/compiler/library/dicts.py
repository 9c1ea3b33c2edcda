"""Dicts, Counters and defaultdicts that job code makes. All of a dict's values have one shape."""

import collections
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.hashing import Keys, no_keys
from mapfold.compiler.library.sequences import NOTHING, Mapping, changeable, is_hashable
from mapfold.compiler.runtime.core.lists import List, collect, widened
from mapfold.compiler.runtime.core.machine import (
    Native,
    Static,
    bail,
    built,
    is_constant,
    item_shape,
    unsupported,
)
from mapfold.compiler.runtime.text.json_writing import Scanned


class Dict(Mapping):
    """Values are overwritten in place, so `held` is never handed out."""

    stands_for = dict
    index: Keys
    held: List
    #: The class of this value.
    kind: Static[Any]
    #: Makes the value of a missing key.
    factory: Static[Any]

    def __len__(self) -> int:
        return self.held.length

    def __contains__(self, key: Any) -> bool:
        return self.index.find(key) >= 0

    def __iter__(self) -> Any:
        return iter(self.index.listed)

    def get(self, key: Any, default: Any = None, /) -> Any:
        at = self.index.find(key)
        return default if self.held.element is None or at < 0 else self.held.item(at)

    def __getitem__(self, key: Any) -> Any:
        value = self.get(key, NOTHING)
        if value is not NOTHING:
            return value
        if self.factory is None:
            raise KeyError
        if self.kind is not Counter:
            bail()  # Reading it adds the key.
        return 0

    def to_replace(self, key: Any) -> Any:
        """`self[key]`, which is about to be set."""
        if self.factory is None:
            return self[key]
        value = self.get(key, NOTHING)
        return self.factory() if value is NOTHING else value

    def each_value(self) -> Any:
        return iter(self.held)

    def each_item(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.index.listed, self.held)

    def copy(self) -> Any:
        return _empty(self.kind, self.factory).with_items(self.each_item())

    def with_item(self, key: Any, value: Any) -> Any:
        index, at = self.index.including(key)
        held, value = self.held, changeable(value)
        if isinstance(value, list | dict | set):
            held, value = widened(held, value)
        if held.element is None or at == held.length:
            return self.kind(index, held.appended(value), self.kind, self.factory)
        return self.kind(index, held.overwritten(at, value), self.kind, self.factory)

    def with_items(self, items: Any) -> Any:
        result = self
        for key, value in items.items() if isinstance(items, dict) else items:
            result = result.with_item(key, value)
        return result

    def mutate_setitem(self, key: Any, value: Any) -> tuple[Any, None]:
        return self.with_item(key, value), None

    def mutate_setdefault(self, key: Any, default: Any = None, /) -> tuple[Any, Any]:
        value = self.get(key, NOTHING)
        return (self.with_item(key, default), default) if value is NOTHING else (self, value)

    def mutate_update(self, items: Any, /) -> tuple[Any, None]:
        return self.with_items(items), None

    def mutate_pop(self, key: Any, default: Any = NOTHING, /) -> tuple[Any, Any]:
        value = self.get(key, NOTHING)
        if value is not NOTHING:
            rest = (item for item in self.each_item() if item[0] != key)
            return _empty(self.kind, self.factory).with_items(rest), value
        if default is NOTHING:
            raise KeyError
        return self, default

    def mutate_delitem(self, key: Any) -> tuple[Any, Any]:
        return self.mutate_pop(key, None) if self.kind is Counter else self.mutate_pop(key)


class DefaultDict(Dict):
    stands_for = collections.defaultdict  # type: ignore[assignment]


class Counter(Dict):
    stands_for = collections.Counter  # type: ignore[assignment]

    def mutate_update(self, items: Any, /) -> tuple[Any, None]:
        if items is None:
            unsupported()
        result = self
        if isinstance(items, dict):
            for key, count in items.items():
                if type(count) is not int:  # An empty Counter would take it as it is.
                    unsupported()
                result = result.with_item(key, count + result.get(key, 0))
        else:
            for key in items:
                result = result.with_item(key, result.get(key, 0) + 1)
        return result, None

    def __add__(self, other: Any) -> Any:
        if type(other) is not collections.Counter:
            unsupported()
        both = self.copy().mutate_update(other)[0]
        return _empty(Counter, int).with_items(item for item in both.each_item() if item[1] > 0)

    def most_common(self, n: int | None = None) -> Any:
        ranked = sorted(self.each_item(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def total(self) -> Any:
        return sum(self.held)


def _empty(kind: Any, factory: Any) -> Any:
    return kind(no_keys(), collect(()), kind, factory)


def dict_(items: Any = (), /) -> Any:
    return _empty(Dict, None).with_items(items)


def by_names(items: Any) -> Any:
    """`{name: row[name] for name in NAMES}`, which stays a Display while its keys are constants."""
    result: Any = Display((), ())
    for key, value in items:
        result = result.mutate_setitem(key, value)[0]
    return result


def fromkeys(keys: Any, value: Any = None, /) -> Any:
    return dict_((key, value) for key in keys)


def merged(first: Any, second: Any) -> Any:
    """`{**first, **second}`. It stays a Display for as long as the keys are known."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        unsupported()
    first, second, result = built(first), built(second), Display((), ())
    if isinstance(second, Scanned) and isinstance(first, Display):
        return second.merged_into(first) if first.names else second  # type: ignore[attr-defined]
    if isinstance(first, Scanned):
        return first.mutate_update(second)[0]  # type: ignore[attr-defined]
    if isinstance(first, NullableDisplay) or isinstance(second, NullableDisplay):
        result = NullableDisplay((), ())
    for each in (first, second):
        is_kept = isinstance(each, NullableDisplay) and isinstance(result, NullableDisplay)
        for key, value in zip(each.names, each.parts) if is_kept else changeable(each).items():
            result = result.mutate_setitem(key, value)[0]
    return result


def counter(items: Any = (), /) -> Any:
    """An empty one gets the shape of a full one, so that both have the same codec."""
    key = item_shape(iter(items))
    if key is None:
        return _empty(Counter, int).mutate_update(items)[0]
    counts = collect((0,)).sliced(None, 0, None)
    return Counter(no_keys(key), counts, Counter, int).mutate_update(items)[0]


def defaultdict(factory: Any, /) -> Any:
    if not callable(factory):
        unsupported()
    return _empty(DefaultDict, factory)


class Display(Mapping):
    """`{"name": name, "age": age}`: constant keys, whose values may differ in type."""

    stands_for = dict
    names: Static[tuple[Any, ...]]
    parts: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.names)

    def with_built_parts(self) -> "Display":
        return Display(self.names, built(self.parts))

    def __contains__(self, key: Any) -> bool:
        return self.get(key, NOTHING) is not NOTHING

    def __iter__(self) -> Any:
        return iter(self.names)

    def get(self, key: Any, default: Any = None, /) -> Any:
        if type(key) is tuple or not is_hashable(key):
            unsupported()
        for name, part in self.each_item():
            if name == key:
                return part
        return default

    def __getitem__(self, key: Any) -> Any:
        value = self.get(key, NOTHING)
        if value is NOTHING:
            raise KeyError
        return value

    def each_value(self) -> Any:
        return iter(self.parts)

    def each_item(self) -> Any:
        return zip(self.names, self.parts)

    def copy(self) -> "Display":
        return self

    def mutate_update(self, items: Any, /) -> tuple[Any, None]:
        is_dict = isinstance(items, dict)
        return merged(self, items) if is_dict else dict_(self).with_items(items), None

    def mutate_pop(self, key: Any, default: Any = NOTHING, /) -> Any:
        if not (is_constant(key) and isinstance(key, str) and key in self.names):
            return dict_(self).mutate_pop(key, default)
        at = self.names.index(key)
        names, parts = self.names, self.parts
        return Display(names[:at] + names[at + 1 :], parts[:at] + parts[at + 1 :]), parts[at]

    def mutate_delitem(self, key: Any) -> Any:
        return self.mutate_pop(key)

    def mutate_setitem(self, key: Any, value: Any) -> tuple[Any, None]:
        if not (is_constant(key) and isinstance(key, str)):
            return dict_(self).with_item(key, value), None
        if key not in self.names:
            return Display((*self.names, key), (*self.parts, value)), None
        at = self.names.index(key)
        return Display(self.names, (*self.parts[:at], value, *self.parts[at + 1 :])), None


class Nullable(Native):
    """A value that may be None, and has not been looked at. Only a `NullableDisplay` holds one."""

    #: `fetch(source, place)` gives it.
    fetch: Static[Any]
    source: Static[Any]
    place: Any
    #: Its shape if it is not None, or its codec.
    present: Static[Any]

    def forced(self) -> Any:
        return self.fetch(self.source, self.place)


def forced(part: Any) -> Any:
    return part.forced() if isinstance(part, Nullable) else part


class NullableDisplay(Display):
    """Each value that may be None doubles the paths through a kernel, so here they wait to be read.

    A row with ten such columns then takes one path and not 1,024.
    """

    def with_built_parts(self) -> Display:
        return NullableDisplay(self.names, built(self.parts))

    def get(self, key: Any, default: Any = None, /) -> Any:
        return forced(Display(self.names, self.parts).get(key, default))

    def each_value(self) -> Any:
        for part in self.parts:
            yield forced(part)

    def each_item(self) -> Any:
        for name, part in zip(self.names, self.parts):
            yield name, forced(part)

    def mutate_pop(self, key: Any, default: Any = NOTHING, /) -> Any:
        rest, value = Display.mutate_pop(self, key, default)
        return _still_nullable(rest), forced(value)

    def mutate_delitem(self, key: Any) -> Any:
        return _still_nullable(Display.mutate_pop(self, key)[0]), None

    def mutate_setitem(self, key: Any, value: Any) -> tuple[Any, None]:
        return _still_nullable(Display.mutate_setitem(self, key, value)[0]), None


def _still_nullable(changed: Any) -> Any:
    if isinstance(changed, Display):
        return NullableDisplay(changed.names, changed.parts)
    return changed
