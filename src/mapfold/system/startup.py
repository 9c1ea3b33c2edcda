"""Importing mapfold sooner, in a process that is its own. Other modules are imported as usual.

A compiled run imports over 200 modules. A third of that time went on searching for their files,
whose places are known, and on making their `NamedTuple` classes: `typing` checks each annotation,
and `collections` compiles a constructor for each class. Here, classes with the same number of
fields share the code of one real `namedtuple`.
"""

import marshal
import os
import sys
import typing
from collections import namedtuple
from collections.abc import Sequence
from functools import cache
from importlib._bootstrap_external import MAGIC_NUMBER  # `importlib.util` is slow to import.
from importlib.machinery import ModuleSpec, SourceFileLoader
from struct import pack
from types import FunctionType
from typing import Any

_TAG = sys.implementation.cache_tag


def quicken_imports() -> None:
    if not (sys.pycache_prefix or sys.flags.optimize):  # Those move or rename the bytecode.
        sys.meta_path.insert(0, _OwnModules())
    meta = typing.NamedTupleMeta  # type: ignore[attr-defined]
    usual = meta.__new__

    def new(cls: type, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        # From Python 3.14, a class's body holds no annotations.
        is_simple = len(bases) == 1 and "__annotations__" in body
        if is_simple and body["__module__"].startswith("mapfold."):
            return named_tuple(name, body)
        return usual(cls, name, bases, body)

    meta.__new__ = staticmethod(new)


class _OwnModules:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        """None leaves it to Python, as for a package, or a module in a zip file."""
        if not (path and name.startswith("mapfold.")):
            return None
        folder, module = path[0], name.rpartition(".")[2]
        try:
            status = os.stat(file := f"{folder}/{module}.py")
        except OSError:
            return None
        loader = _Loader(name, file)
        spec = ModuleSpec(name, loader, origin=file)
        spec.has_location = True
        spec.cached = loader.cached = f"{folder}/__pycache__/{module}.{_TAG}.pyc"
        loader.header = MAGIC_NUMBER + pack("<3I", 0, int(status.st_mtime) % 2**32, status.st_size)
        return spec


class _Loader(SourceFileLoader):
    cached: str
    #: How that file begins if it is up to date (PEP 552).
    header: bytes

    def get_code(self, fullname: str) -> Any:
        try:
            with open(self.cached, "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            data = b""
        if data.startswith(self.header):
            code = marshal.loads(memoryview(data)[len(self.header) :])
            if code.co_filename == self.path:  # Or it was compiled somewhere else.
                return code
        return super().get_code(fullname)


@cache
def _template(size: int) -> dict[str, Any]:
    """A copy, since the collector empties the class's own namespace."""
    return dict(vars(namedtuple("Template", [f"f{n}" for n in range(size)])))


def named_tuple(name: str, body: dict[str, Any]) -> type:
    """What `class name(NamedTuple)` with this body makes."""
    fields = tuple(body["__annotations__"])
    template, defaults = _template(len(fields)), {f: body[f] for f in fields if f in body}
    like = template["__new__"].__func__
    code = like.__code__.replace(co_varnames=("_cls", *fields))
    new = FunctionType(code, like.__globals__, "__new__", tuple(defaults.values()) or None)
    new.__qualname__, new.__annotations__ = f"{name}.__new__", body["__annotations__"]
    members = {each: template[each] for each in ("__slots__", "_make", "_asdict", "__getnewargs__")}
    members |= {"__new__": new, "__repr__": _repr, "_replace": _replace, **body}
    members |= {"_fields": fields, "__match_args__": fields, "_field_defaults": defaults}
    members |= {field: template[f"f{n}"] for n, field in enumerate(fields)}
    return type(name, (tuple,), members)


def _replace(self: Any, /, **changes: Any) -> Any:
    changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
    if changes:
        raise ValueError(f"Got unexpected field names: {list(changes)!r}")
    return changed


def _repr(self: Any) -> str:
    return f"{type(self).__name__}({', '.join(map('{}={!r}'.format, self._fields, self))})"
