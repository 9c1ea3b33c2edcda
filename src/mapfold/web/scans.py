"""Reading a large table a slice of time at a time.

Each request reads on from where the last one stopped, so a page is quick whatever the table's
size, and the work ends when nobody is looking.
"""

import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

_SLICE_SECONDS = 0.06
_MOST_KEPT = 8


class Scan:
    def __init__(self, steps: Iterator[None]) -> None:
        """`steps` does the work, and yields wherever it can pause."""
        self._steps = steps
        self.ticket = secrets.token_hex(8)
        self.done = False

    def advance(self) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        self.done = all(time.monotonic() < deadline for _ in self._steps)


S = TypeVar("S", bound=Scan)


class Scans(Generic[S]):
    """Those under way, by ticket. One that is being advanced is not here."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, S] = OrderedDict()

    def advance(self, ticket: str, start: Callable[[], S]) -> S:
        scan = self._open.pop(ticket, None) or start()
        scan.advance()
        if not scan.done:
            self._open[scan.ticket] = scan
        while len(self._open) > _MOST_KEPT:
            self._open.popitem(last=False)
        return scan
