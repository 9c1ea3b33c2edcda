"""How a task divides its share of the memory budget."""

from typing import NamedTuple

from mapfold.model.settings import KB, MB
from mapfold.system.resources import files_per_merge

_MAX_FAN_IN = 64


class Budget(NamedTuple):
    memory: int

    @property
    def table(self) -> int:
        """For pairs waiting to be spilled. The rest is for sorting them."""
        return self.memory * 3 // 4

    @property
    def frame(self) -> int:
        """The weight of one frame in memory."""
        return max(min(self.memory // 256, MB), KB)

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
    def bad(self) -> int:
        """For the records that `--skip-bad` keeps."""
        return max(self.memory // 4, 8 * MB)
