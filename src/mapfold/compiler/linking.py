"""A lowered module, and what in this process its code refers to."""

import ctypes
import re
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, NoneType
from typing import Any, NamedTuple

from mapfold.system.memory import Buffer

_COPIES_WILL_DO = (str, int, float, bool, NoneType, re.Pattern, MethodDescriptorType)


class Memo(Buffer):
    """What a kernel has learnt, and could learn again. A copy starts empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.size,)


class Pending(NamedTuple):
    """Stands for an object or a number in late data: where to ask for it (`late_data.py`)."""

    path: tuple[Any, ...]


class Unit(NamedTuple):
    #: The IR of its data, and of what it uses from outside.
    preamble: str
    #: For each of its functions, the IR that declares it and the IR that defines it.
    definitions: tuple[tuple[str, str], ...]
    #: The functions of CPython's C API that it calls.
    functions: tuple[str, ...]
    #: By symbol: Python objects, and Buffers.
    objects: dict[str, Any]

    def parts(self, most: int) -> list[str]:
        """Modules of about equal size, the largest first, that link to make the whole."""
        groups: list[dict[str, str]] = [{} for _ in range(most)]
        for declaration, definition in sorted(self.definitions, key=lambda each: -len(each[1])):
            min(groups, key=lambda group: sum(map(len, group.values())))[declaration] = definition
        return [
            "\n".join([self.preamble, *(group.get(each, each) for each, _ in self.definitions)])
            for group in groups
            if group
        ]

    def addresses(self) -> dict[str, int]:
        found = {name: getattr(ctypes.pythonapi, name) for name in self.functions}
        return {
            name: ctypes.cast(each, ctypes.c_void_p).value or 0 for name, each in found.items()
        } | {
            name: each.address if isinstance(each, Buffer) else id(each)
            for name, each in self.objects.items()
        }

    @property
    def is_portable(self) -> bool:
        """Whether a pickled copy would work in another process."""
        return all(map(_is_portable, self.objects.values()))


def _is_portable(item: Any) -> bool:
    if type(item) is tuple:
        return all(map(_is_portable, item))
    if type(item) is BuiltinFunctionType:
        return isinstance(item.__self__, type(re)) or _is_portable(item.__self__)
    if type(item) is type:
        return item.__module__ in ("builtins", "datetime")
    if type(item) is FunctionType:
        return item.__module__.startswith("mapfold.compiler.") and "<" not in item.__qualname__
    return type(item) in _COPIES_WILL_DO or type(item) in (Memo, Pending)
