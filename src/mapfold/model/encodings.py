"""The forms in which a kernel can hand pairs to an output, so that no Python object is made."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from mapfold.model.columns import Columns, Type


class Gathered(NamedTuple):
    """A column that a kernel has printed for Arrow. `type` is `any` if it has only nulls."""

    type: "Type"
    length: int
    null_count: int
    #: Where each lies in what was printed.
    buffers: tuple[slice, ...]
    #: For lists, another of these.
    items: Any = None


class RowEncoding(Protocol):
    """Pairs as the rows of a table. Two that encode alike are equal."""

    @property
    def format(self) -> Literal["csv", "jsonl", "arrow"]: ...

    @property
    def delimiter(self) -> str: ...

    @property
    def escapes_formulas(self) -> bool: ...

    @property
    def is_optional(self) -> bool:
        """Whether the output can do without it, so that `piece` may be given no printer."""

    @property
    def columns(self) -> "Columns":
        """Those that the job declares."""

    def arranged(self, key: Any, value: Any) -> tuple[Any, Sequence[Any]] | None:
        """A pair's heading, which has `names`, and its cells as they are. None if it fits none."""

    def piece(self, printer: Any, rows: int, printed: memoryview) -> Sequence[bytes | memoryview]:
        """The next bytes of a piece, from what a kernel printed."""


#: "text" is lines of Hadoop's text output, and "pairs" is one message of a pairs file.
Encoding: TypeAlias = Literal["text", "pairs"] | RowEncoding
#: The same pairs in each, as stretches of bytes.
Encoded: TypeAlias = Mapping[Encoding, Sequence[bytes | memoryview]]


def encodings_of(output: object) -> tuple[Encoding, ...]:
    """Of a target or a writer."""
    return tuple(getattr(output, "encodings", ()))


def is_for_pyarrow(encoding: Encoding) -> bool:
    return not isinstance(encoding, str) and encoding.format == "arrow" and not encoding.is_optional
