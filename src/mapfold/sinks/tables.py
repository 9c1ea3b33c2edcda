"""What the formats with named columns share.

A header or a schema depends on every row of the output, so such a format's pieces are *batches*:
a small `Head` that describes some rows, then a body that holds them. The driver reads all the
heads before it joins any part.
"""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

from mapfold.model.columns import ANY, Columns
from mapfold.sinks.columns import Heading, as_table, joined_heading
from mapfold.sinks.encoders import Encoder, as_message, blaming
from mapfold.system.pickling import read_message

_LENGTH_SIZE = 8


class Head(NamedTuple):
    heading: Heading
    rows: int
    #: Whatever else the format must know before it reads the body.
    detail: Any = None


class TableEncoder(Encoder):
    #: As messages name the format.
    title = ""

    def __init__(self, columns: Columns | None) -> None:
        self.columns = columns
        #: What is known of the columns apart from their values.
        self.expected: Callable[[], Columns] = dict
        #: Set by `for_output`.
        self.names: tuple[str, ...] | None = None

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return blaming(self._encode, keys, values, self.title)

    def _encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return self.encode_table(as_table(keys, values, self.columns))

    def expect(self, columns: Callable[[], Columns]) -> None:
        self.expected = columns

    def for_output(self, pieces: Sequence[str]) -> Self:
        encoder = copy(self)
        heading = joined_heading(head.heading for head in heads(pieces))
        encoder.names = heading.names if heading else tuple(self.columns_if_empty())
        return encoder

    def outline(self, pieces: Sequence[str]) -> bytes:
        bare = (Head(head.heading, 0, self._outlined(head.detail)) for head in heads(pieces))
        return b"".join(as_batch(head, b"") for head in dict.fromkeys(bare))

    def _outlined(self, detail: Any) -> Any:
        """Without what differs between batches of the same columns and types."""
        return detail

    @property
    def layout(self) -> object:
        return self.names

    def columns_if_empty(self) -> Columns:
        return self.columns or self.expected() or dict.fromkeys(("key", "value"), ANY)


def as_batch(head: Any, body: bytes) -> bytes:
    return batch_opening(head, len(body)) + body


def batch_opening(head: Any, size: int) -> bytes:
    """All that comes before a body of this size."""
    return as_message(pickle.dumps(head)) + size.to_bytes(_LENGTH_SIZE, "little")


def batches(pieces: Sequence[str], bodies: bool = True) -> Iterator[tuple[Any, bytes]]:
    for path in pieces:
        with open(path, "rb") as piece:
            while head := read_message(piece):
                size = int.from_bytes(piece.read(_LENGTH_SIZE), "little")
                body = piece.read(size if bodies else 0)
                piece.seek(0 if bodies else size, os.SEEK_CUR)
                if bodies and len(body) < size:
                    raise EOFError("a scratch file was cut short")
                yield pickle.loads(head), body


def heads(pieces: Sequence[str]) -> Iterator[Head]:
    return (head for head, _ in batches(pieces, bodies=False))
