"""Rows that a kernel prints, on their way into a piece. No Python object is made for a cell."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from mapfold.model.columns import ANY, Columns, Type
from mapfold.model.encodings import Gathered
from mapfold.model.errors import JobError
from mapfold.sinks.columns import Heading, as_table, is_row
from mapfold.sinks.tables import Head, batch_opening

#: In an optional encoding, the batch for pairs that no kernel printed.
NOT_PRINTED = batch_opening(None, 0)


class Printed(NamedTuple):
    """The detail of a batch whose body is Arrow's buffers, as a kernel laid them out."""

    #: Where each column lies in the body, and the type that it is to have.
    columns: Sequence[Gathered]
    types: tuple[Type, ...]


class Rows(NamedTuple):
    """A `RowEncoding`."""

    format: Literal["csv", "jsonl", "arrow"]
    declared: tuple[tuple[str, Type], ...]
    delimiter: str = ""
    escapes_formulas: bool = False
    is_optional: bool = False

    @property
    def columns(self) -> Columns:
        return dict(self.declared)

    def arranged(self, key: Any, value: Any) -> tuple[Heading, Sequence[Any]] | None:
        if self.format == "jsonl" and not (self.declared or is_row(key, value)):
            return Heading(("key", "value")), (key, value)
        try:
            heading, columns = as_table([key], [value], dict.fromkeys(self.columns, ANY))
        except JobError:
            return None
        return heading, [column[0] for column in columns]

    def piece(self, printer: Any, rows: int, printed: memoryview) -> Sequence[bytes | memoryview]:
        if printer is None:
            return [NOT_PRINTED]
        if self.format == "jsonl":
            return [printed]
        detail = self._printed(printer.columns(printed)) if self.format == "arrow" else None
        return [batch_opening(Head(printer.heading, rows, detail), len(printed)), printed]

    def _printed(self, columns: Sequence[Gathered]) -> Printed:
        declared = [kind for _, kind in self.declared] or [ANY] * len(columns)
        types = (own.type if kind.leaves_open else kind for own, kind in zip(columns, declared))
        return Printed(columns, tuple(types))


def rows_in(format: Any, columns: Columns | None, *dialect: Any) -> tuple[Rows]:
    """As an encoder's `encodings`."""
    return (Rows(format, tuple((columns or {}).items()), *dialect),)
