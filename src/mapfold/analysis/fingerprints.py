"""Whether an object has changed, told by pickling it. The pickles are never loaded."""

import copyreg
import gc
import io
import pickle
import sys
import warnings
import zlib
from collections.abc import Callable, Container, ItemsView, Iterator, KeysView, ValuesView
from functools import cached_property
from types import FunctionType, GeneratorType, MappingProxyType, MethodType, ModuleType
from typing import Any

from mapfold.analysis import stdlib
from mapfold.analysis.own import OwnCode

#: They cannot be pickled, or not faithfully, and hold nothing that an answer depends on.
_INERT = {
    *(("thread", "lock"), ("thread", "RLock"), ("weakref", "ReferenceType"), ("builtins", "code")),
    *(("struct", "Struct"), ("random", "SystemRandom"), ("abc", "_abc_data")),
    *(("logging", "Logger"), ("logging", "RootLogger"), ("logging", "LoggerAdapter")),
    *(("builtins", "member_descriptor"), ("builtins", "getset_descriptor")),
    *(("collections", "_tuplegetter"), ("os", "_Environ"), ("dataclasses", "Field")),
    *(("json", "Scanner"), ("json", "Encoder"), ("msgspec", "Decoder"), ("msgspec", "Encoder")),
}


class Fingerprint:
    """Of `value` as it is now. Functions, classes, modules and `holders` count only by name."""

    def __init__(self, value: object, holders: Container[int], own: OwnCode) -> None:
        #: The functions, classes, modules and generators that it holds.
        self.code: list[Any] = []
        #: What cannot be looked into, such as an open file or a connection.
        self.opaque: list[Any] = []
        #: Objects of the job's own that are equal only to themselves.
        self.unique: list[Any] = []
        self._holders, self._own = holders, own
        self._identities: list[int] = []
        file, sums = io.BytesIO(), []
        pickler = OverridingPickler(
            file, 5, buffer_callback=lambda data: sums.append(zlib.crc32(data.raw()))
        )
        pickler.reducer_override = self._reduce
        try:
            with warnings.catch_warnings(action="ignore"):
                pickler.dump(value)
        except Exception:  # It is nested too deeply, say.
            self.opaque.append(value)
        data = file.getvalue()
        #: Only one process and its forks can compare digests. Any two can compare checksums.
        self.digest = hash((data, *sums, *self._identities))
        self.checksum = zlib.crc32(data)

    def _named(self, item: Any) -> tuple[Any, ...]:
        # A library may make a function anew each time that one of its objects is pickled.
        if not isinstance(item, FunctionType | type) or item in self._own:
            self._identities.append(id(item))
        names = (
            ("__module__", "__qualname__", "name", "closed")
            if callable(item) or isinstance(item, io.IOBase)
            else ()
        )
        return standing_for(type(item).__name__, *(str(getattr(item, name, "")) for name in names))

    def _reduce(self, item: Any) -> Any:
        kind = type(item)
        if item is tuple:
            return NotImplemented
        if isinstance(item, FunctionType | type | ModuleType):
            self.code.append(item)
            return self._named(item)
        if id(item) in self._holders or is_inert(item) or stdlib.is_console(item):
            return self._named(item)
        if any(item is generator for generator in shared_generators()):
            return self._named(item)
        if parts := parts_of(item):
            return standing_for(*parts)
        if isinstance(item, GeneratorType):
            self.code.append(item)
        if kind is object or (kind in self._own and _by_identity(kind)):
            self.unique.append(item)
        try:
            reduce = copyreg.dispatch_table.get(kind)
            reduced: Any = reduce(item) if reduce else item.__reduce_ex__(5)
        except Exception:
            if getattr(item, "closed", False) is not True:
                self.opaque.append(item)
            return self._named(item)
        if isinstance(reduced, str):
            return standing_for(reduced)
        padded: list[Any] = [*reduced, None, None, None]
        maker, arguments, state, items, pairs = padded[:5]
        # A `__getstate__` of the job's may leave out the very thing that changes.
        whole = getattr(item, "__dict__", None) if kind in self._own else None
        name = getattr(maker, "__qualname__", None)
        return tuple, (), (kind, name, arguments, state, whole), items, pairs


def is_inert(item: object) -> bool:
    return stdlib.origin(type(item)) in _INERT


def _by_identity(kind: type) -> bool:
    return not any("__eq__" in vars(each) for each in kind.__mro__[:-1])


class OverridingPickler(pickle.Pickler):
    reducer_override: Callable[[Any], Any]


def standing_for(*parts: object) -> tuple[Any, ...]:
    """As its state, which is pickled only after the object is known, so that cycles end."""
    return tuple, (), parts


def parts_of(item: Any) -> tuple[object, ...]:
    """What matters in the standard objects that pickle otherwise, or not at all."""
    if isinstance(item, MethodType):
        return item.__func__, item.__self__
    if isinstance(item, property):
        return item.fget, item.fset
    if isinstance(item, staticmethod | classmethod) or stdlib.is_cached(item):
        return (item.__wrapped__,)
    if stdlib.origin(type(item)) == ("functools", "KeyWrapper"):
        return tuple(gc.get_referents(item))
    if isinstance(item, cached_property):
        return (item.func,)
    if isinstance(item, MappingProxyType):
        return (dict(item),)
    if isinstance(item, KeysView | ValuesView | ItemsView):
        return (list(item),)
    if stdlib.origin(type(item)) == ("decimal", "Context"):  # Its flags are a mere record.
        return item.prec, item.rounding, item.Emin, item.Emax, repr(item.traps)
    return ()


def shared_generators() -> Iterator[Any]:
    """Those behind `random.random` and `numpy.random.rand`. They count only if they are seeded."""
    for name in ("random", "numpy.random"):
        if function := getattr(sys.modules.get(name), "random", None):
            yield getattr(function, "__self__", None)
