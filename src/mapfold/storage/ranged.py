"""A seekable file made of ranged requests."""

import io
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from mapfold.storage.store import Fetch

_FIRST_REQUEST = 64 << 10
_LARGEST_REQUEST = 8 << 20


class RangedFile(io.RawIOBase):
    """Requests grow while reading is sequential, so a scan makes few and a peek reads little."""

    def __init__(self, size: int, fetch: Fetch) -> None:
        self.size = size
        self._fetch = fetch
        self._position = 0
        self._window = memoryview(b"")
        self._window_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        if self._position >= self.size or not target:
            return 0
        offset = self._position - self._window_start
        if not 0 <= offset < len(self._window):
            ahead = 2 * offset if offset == len(self._window) else 0
            length = min(max(len(target), ahead, _FIRST_REQUEST), _LARGEST_REQUEST)
            data = self._fetch(self._position, min(length, self.size - self._position))
            self._window, self._window_start, offset = memoryview(data), self._position, 0
        piece = self._window[offset : offset + len(target)]
        target[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


class GrowingFile(io.BufferedReader):
    """It ends where it did when it was listed. `added` opens it again, just after that end."""

    def __init__(self, listed: RangedFile, added: Callable[[], RangedFile]) -> None:
        super().__init__(listed)
        self._added = cache(added)

    def read_added(self, size: int) -> bytes:
        return self._added().read(size)
