"""What every output provides.

Tasks write *pieces*, which count for nothing until the driver passes them to `commit`. A failed
or repeated attempt therefore leaves no trace, and one part can be written on many cores.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from mapfold.model.errors import JobError, preview

#: Whatever a sink needs to find a task's output again. It is pickled back to the driver.
Piece: TypeAlias = Any
#: The pieces of each part, such as `part-r-00000`, all in order.
Parts: TypeAlias = Mapping[str, Sequence[Piece]]


class BadRecord(NamedTuple):
    source: str
    line: int | None
    record: Any
    cause: str

    def __str__(self) -> str:
        return str(JobError(f"{preview(self.record)}: {self.cause}", self.source, self.line))


class Writer(Protocol):
    """One that has `encodings` also takes pairs that a kernel has encoded: see `PieceWriter`."""

    def write(self, keys: list[Any], values: list[Any]) -> None:
        """Raises JobError for a pair that this output cannot hold."""

    def close(self) -> Piece: ...


class Target(Protocol):
    """The tasks' side of a sink. It is pickled to wherever they run."""

    def open(self) -> Writer:
        """A writer of one new piece."""


class Sink(Protocol):
    def begin(self, inputs: Sequence[str]) -> Target:
        """Refuse, with a UsageError, an output that may not be written; else get ready."""

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int | None:
        """Make the output appear. Returns its size in bytes, where that is known."""

    def close(self) -> None:
        """Discard whatever is not committed. Always called, even if `begin` failed."""


def all_pieces(parts: Parts) -> list[Piece]:
    return [piece for pieces in parts.values() for piece in pieces]


def part_name(phase: str, number: int, count: int = 0) -> str:
    """The names of `count` parts sort in the order of their numbers."""
    return f"part-{phase[0]}-{number:0{max(len(str(count - 1)), 5)}d}"
