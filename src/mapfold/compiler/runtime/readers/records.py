"""What CSV rows and JSON objects share: they are dicts of text keys that cannot be changed."""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.sequences import Mapping
from mapfold.compiler.runtime.core.machine import (
    MAX_PARTS,
    at_compile_time,
    bail,
    built,
    loaded,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, up_to
from mapfold.compiler.runtime.readers.lines import LF
from mapfold.compiler.runtime.text.strings import Str, only_text

INTS_WRAP = True


class Record(Mapping):
    """A subclass has `__len__`, `__contains__`, and `key` and `value` by position."""

    stands_for = dict

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, dict):
            unsupported()
        if self and other:
            bail()
        return not self and not other

    def __iter__(self: Any) -> Iterator[Str]:
        for at in up_to(len(self)):
            yield self.key(at)

    def each_value(self: Any) -> Iterator[Any]:
        for at in up_to(len(self)):
            yield self.value(at)

    def each_item(self: Any) -> Iterator[tuple[Str, Any]]:
        for at in up_to(len(self)):
            yield self.key(at), self.value(at)


def built_sequence(items: Any) -> Any:
    """A tuple or list of known length."""
    parts: Any = ()
    for item in items:
        parts += (built(item),)
    return parts if type(items) is tuple else list(parts)


def display(names: tuple[str, ...], parts: tuple[Any, ...]) -> Any:
    return loaded("mapfold.compiler.library.dicts:Display")(names, parts)


@at_compile_time
def positions(count: int) -> Any:
    """To unroll a loop over. None if that many values would not fit in registers."""
    return tuple(range(count)) if count <= MAX_PARTS else None


def as_line(text: Any) -> Str:
    """A copy with a line ending just after it, at which scanners stop."""
    only_text(text)
    at = allocate(text.size + 1)
    store(copy(at, text.at, text.size), LF)
    return Str(at, text.size, text.ascii)
