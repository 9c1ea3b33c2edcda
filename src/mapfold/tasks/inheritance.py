"""What a forked task must take over from the driver, and what it must not share with others.

A fork reseeds `random`, repeats NumPy's stream, and shares each open file's position. It ends
without closing the files that job code has left open.
"""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase, FileIO, IOBase, TextIOBase
from typing import Any

from mapfold.planner.state import State

#: Asking the abstract `IOBase` of every object would be many times slower.
_FILE = IOBase.__bases__[0]


class Inheritance:
    """Made in the driver, for the tasks of one phase."""

    def __init__(self, state: State) -> None:
        self._has_effects = state.has_hooks or not state.is_absent
        self._files = state.files
        self._ambient = [(each, each.get()) for each in state.seeded]
        _flush(self._files)
        self._positions: list[tuple[Any, int]] = []
        for file in self._files:
            with suppress(OSError, ValueError):  # It is a pipe, or is in memory.
                self._positions.append((file, os.lseek(file.fileno(), 0, os.SEEK_CUR)))

    @contextmanager
    def taken(self, alone: bool) -> Iterator[None]:
        """In the task's process. One that is `alone` writes over what a failed attempt wrote."""
        if self._has_effects and (numpy := sys.modules.get("numpy.random")):
            numpy.seed()
        for each, value in self._ambient:
            each.set(value)
        for file, position in self._positions:
            if not file.writable():
                with suppress(OSError), open(f"/dev/fd/{file.fileno()}", "rb") as own:
                    os.dup2(own.fileno(), file.fileno())
            if alone or not file.writable():
                os.lseek(file.fileno(), position, os.SEEK_SET)
        yield
        if self._has_effects:
            # The driver's objects are frozen, so these are only the task's.
            opened = [each for each in gc.get_objects() if isinstance(each, _FILE)]
            _flush([*self._files, *opened], finish=True)


def _flush(files: Sequence[Any], finish: bool = False) -> None:
    """To `finish` is to close those that end with a trailer, as compressed files do."""
    for file in sorted(files, key=lambda file: not isinstance(file, TextIOBase)):
        with suppress(ValueError):  # It is closed.
            if file.writable():
                file.flush()
                inner = getattr(file, "buffer", file)
                plain = isinstance(getattr(inner, "raw", inner), FileIO)
                if finish and not plain and isinstance(inner, BufferedIOBase):
                    inner.close()
