"""Python's side of a kernel's shared state."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from mapfold.compiler.kernels import Kernel
from mapfold.compiler.runtime.core.state import WORDS
from mapfold.system.memory import Buffer
from mapfold.system.shared_cache import SharedCache


class Workspace:
    """Has each variable of `runtime.core.state.Shared` as an int attribute."""

    __slots__ = ("_areas", "_code", "_state", "_words")

    def __init__(self, code: SharedCache) -> None:
        self._code = code
        self._state = Buffer(8 * len(WORDS))
        self._words = self._state.view.cast("q")
        self._areas: dict[str, Buffer] = {}

    def entry(self, kernel: Kernel, name: str) -> Callable[[], int]:
        return partial(kernel.link(self._code).entry(name), self._state.address)

    def area(self, name: str, size: int, slack: int = 0, huge: bool = False) -> Buffer:
        """Give the kernel a new, empty area. It may run `slack` past its stated end."""
        buffer = self._areas[name] = Buffer(size + slack, huge)
        for suffix, offset in (("", 0), ("_top", 0), ("_end", size)):
            if name + suffix in WORDS:
                setattr(self, name + suffix, buffer.address + offset)
        return buffer

    def release(self, *names: str) -> None:
        for name in names:
            self._areas.pop(name, None)

    def view(self, name: str, start: int, end: int) -> memoryview:
        """The bytes between two addresses in an area."""
        buffer = self._areas[name]
        return buffer.view[start - buffer.address : end - buffer.address]

    def words(self, name: str, count: int) -> memoryview:
        """The first 64-bit words of an area."""
        return self._areas[name].view[: 8 * count].cast("q")

    def at_least(self, name: str, size: int, huge: bool = False) -> memoryview:
        """An area, kept from the last time if it is big enough."""
        buffer = self._areas.get(name)
        if buffer is None or buffer.size < size:
            buffer = self.area(name, 2 * size + 1, huge=huge)
        setattr(self, name, buffer.address)
        return buffer.view[:size]

    def fill(self, name: str, data: bytes) -> None:
        self.at_least(name, len(data))[:] = data

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


def _variable(word: int) -> property:
    def store(workspace: Workspace, value: int) -> None:
        workspace._words[word] = value

    return property(lambda workspace: workspace._words[word], store)


for _name, _word in WORDS.items():
    setattr(Workspace, _name, _variable(_word))
