"""What job code prints in the driver as it loads, where no task's pipe carries it to the log."""

import _thread
import os
import sys
from collections.abc import Callable
from contextlib import suppress


class Tap:
    """Gives `note` each line that is written to `sys.stderr`, until it is removed.

    It shadows the stream's `write`. A stand-in for the whole stream would stay in whatever job code
    kept of it, such as a logging handler, which could then be neither analysed nor pickled.
    """

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note, self._line = note, ""
        self._owner = os.getpid(), _thread.get_ident()
        self._stream, self._pass_on = sys.stderr, sys.stderr.write
        with suppress(AttributeError):
            self._stream.write = self._write  # type: ignore[method-assign]

    def _write(self, text: str) -> int:
        if self._owner == (os.getpid(), _thread.get_ident()):
            if cut := max(text.rfind("\n"), text.rfind("\r")) + 1:
                lines, self._line = self._line + text[:cut], ""
                self._note(lines)
            self._line += text[cut:]
        return self._pass_on(text)

    def remove(self) -> None:
        self._owner = 0, 0  # Job code may have kept the method.
        with suppress(AttributeError):
            del self._stream.write
        if self._line:
            self._note(self._line + "\n")
