"""How a task divides its share of the memory budget.

A map task has two tables, Python's and a kernel's. Each spills before the other takes a pair, so
each is sized as if it were alone.
"""

from typing import NamedTuple

from mapfold.model.settings import GB, KB, MB
from mapfold.system.resources import address_space, files_per_merge

_MAX_FAN_IN = 64
#: A Python object weighs about this many times its bytes in a kernel's row.
_EXPANSION = 12


class Budget(NamedTuple):
    memory: int

    @property
    def table(self) -> int:
        """For the pairs in Python's table. The rest is for sorting them."""
        return self.memory * 3 // 4

    @property
    def frame(self) -> int:
        """The weight of one frame in memory."""
        return max(min(self.memory // 256, MB), KB)

    @property
    def row_frame(self) -> int:
        """The size of a frame that a kernel writes."""
        return self.frame // 4

    @property
    def pickled_frame(self) -> int:
        """The size on disk of a frame that was not weighed. Objects are far larger than pickles."""
        return max(self.frame // 16, KB)

    @property
    def fan_in(self) -> int:
        """Runs merged at once. A merge holds a frame of each, twice over."""
        return max(min(self.memory // (4 * self.frame), _MAX_FAN_IN, files_per_merge()), 2)

    @property
    def group(self) -> int:
        """One key's values stay in memory up to this weight."""
        return self.memory // 3

    @property
    def row_group(self) -> int:
        """The same, as the size of a row that Python may have to decode."""
        return min(self.group // _EXPANSION, 64 * MB)

    @property
    def hot_row(self) -> int:
        """The size of a row that only a kernel reduces, with twice that for its lists."""
        return min(self.group, GB, address_space() // 16)

    @property
    def stage(self) -> int:
        """For a kernel's pairs on their way to its table."""
        return max(self.memory // 32, 256 * KB)

    def kernel_table(self, grouped: bool) -> tuple[int, int, int, int]:
        """The most for its slots, its long keys, its log and its closed slots.

        A spill takes nearly twice the slots again, and a copy of the long keys and of the log.
        """
        slots, keys = (7, 20) if grouped else (4, 10)
        memory = self.memory
        return memory // slots, memory // keys, min(memory // 4, 1 << 31), memory // 64

    @property
    def bad(self) -> int:
        """For the records that `--skip-bad` keeps."""
        return max(self.memory // 4, 8 * MB)
