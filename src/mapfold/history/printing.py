"""What job code prints in the driver as it loads, where no task's pipe carries it to the log."""

import _thread
import os
import sys
from collections.abc import Callable
from typing import Any


class Tap:
    """Stands in for `sys.stderr`, and gives `note` each line that is written to it.

    Job code may keep it, as a logging handler does, so after `remove` it only passes text on.
    """

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._owner: tuple[int, int] | None = os.getpid(), _thread.get_ident()
        self._line = ""
        self._stream, sys.stderr = sys.stderr, self

    def write(self, text: str) -> int:
        if self._owner == (os.getpid(), _thread.get_ident()):
            if cut := max(text.rfind("\n"), text.rfind("\r")) + 1:
                lines, self._line = self._line + text[:cut], ""
                self._note(lines)
            self._line += text[cut:]
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def remove(self) -> None:
        if self._owner and self._line:
            self._note(self._line + "\n")
        self._owner = None
        if sys.stderr is self:
            sys.stderr = self._stream
