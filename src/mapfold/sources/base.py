"""What every input provides.

The splitting law: a record belongs to the split in which it begins, so the splits of any size,
read in order, give exactly the records of one unsplit read.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from mapfold.system.memory import Buffer


class Records(NamedTuple):
    records: list[Any]
    #: How many lines they cover. Where there are no lines, each record counts as one.
    span: int
    #: The line on which each begins, from 0 at the first line covered. None: one line each.
    lines: Sequence[int] | None = None
    #: For dicts, one to a line: the only fields that the job can read, if that is proven.
    fields: Collection[str] | None = None
    #: What the reader left out by its own rules, to add to the run's counters.
    counts: Mapping[str, int] = {}


class Unreadable(NamedTuple):
    """One bad record, in its place among the good ones. The job fails on it or skips it."""

    raw: bytes
    cause: str
    span: int = 1


class Syntax(Protocol):
    """How UTF-8 text divides into records."""

    #: Tells the compiler which of its scanners agrees with `parse`.
    @property
    def name(self) -> str: ...

    def cut(self, buffer: Buffer, size: int) -> int:
        """Where the last record that surely ends within `size` bytes ends; 0 if none does."""

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        """Every line of `data`, which holds whole records, is covered by exactly one item."""


class Block(NamedTuple):
    """Whole records, not yet decoded, at the front of a buffer that the next block reuses."""

    buffer: Buffer
    size: int
    syntax: Syntax

    def parse(self) -> Iterator[Records | Unreadable]:
        return self.syntax.parse(self.buffer.view[: self.size])


class Consumed(NamedTuple):
    """The batches so far used up this much more of the split's `size`."""

    size: int


Batch: TypeAlias = Block | Records | Unreadable | Consumed
#: Works out which fields of a dict record the job may read. None: any.
Fields: TypeAlias = Callable[[], frozenset[str] | None]


class Split(Protocol):
    """A stretch of one file or collection. It is pickled to wherever its task runs."""

    @property
    def source(self) -> str:
        """The file or collection, as shown to users and mappers. Never holds a password."""

    @property
    def size(self) -> int:
        """In bytes; an estimate will do."""

    def read(self) -> Iterator[Batch]:
        """Batches of a few hundred kilobytes. Raises TransientError where a retry may help."""

    def first_line(self) -> int | None:
        """The number, from 1, of the first line that `read` covers. Asked only after an error."""


class Filtered:
    """A split whose batches pass through a function."""

    def __init__(self, split: Split, change: Callable[[Iterator[Batch]], Iterator[Batch]]) -> None:
        self.source, self.size, self.first_line = split.source, split.size, split.first_line
        self._split, self._change = split, change

    def read(self) -> Iterator[Batch]:
        return self._change(self._split.read())


class Source(Protocol):
    """One input of a run."""

    @property
    def size(self) -> int: ...

    @property
    def locations(self) -> Sequence[str]:
        """The absolute paths or URLs it reads, which no output may replace."""

    def splits(self, size: int) -> Sequence[Split]:
        """In input order, each of about `size` bytes where the input can be cut."""


class RecordTooLong(Exception):
    """The record after the batches read so far is over the limit. It cannot be skipped."""
