"""Pairs kept as Python objects, for the next step or for a Python caller."""

import io
import marshal
import os
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from mapfold.model.encodings import Encoded, Encoding, encodings_of
from mapfold.sinks.base import BadRecord, Parts, Sink, Target, all_pieces
from mapfold.sinks.encoders import Encoder, PieceFiles
from mapfold.system.pickling import dumps, write_message

_SCALARS = frozenset({str, int, float, bool, type(None)})
_NESTING = frozenset({tuple, list, dict})
_DEEPEST = 8


class PairEncoder(Encoder):
    """Writes what `sources.pairs` reads."""

    encodings = ("pairs",)

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        flat: list[Any] = [None] * (2 * len(keys))
        flat[::2], flat[1::2] = keys, values
        message = io.BytesIO()
        count = len(keys).to_bytes(4, "little")  # pickle ignores what follows its own data.
        write_message(message, marshal.dumps(flat, 2) if _is_plain(flat) else dumps(flat) + count)
        return message.getvalue()


def _is_plain(items: list[Any]) -> bool:
    """`marshal` would quietly turn some other types into bytes, and one list into two."""
    seen: set[int] = set()
    for _ in range(_DEEPEST):
        kinds = set(map(type, items))
        if not kinds & _NESTING:
            return kinds <= _SCALARS
        if not kinds <= _SCALARS | _NESTING:
            return False
        nested = [item for item in items if type(item) in _NESTING]
        changeable, before = [id(item) for item in nested if type(item) is not tuple], len(seen)
        seen.update(changeable)
        if len(seen) - before < len(changeable):
            return False
        if dict in kinds:
            nested += [item.values() for item in nested if type(item) is dict]
        items = list(chain.from_iterable(nested))
    return False


class PairSink:
    """Keeps the pairs in `folder`, as well as giving them to `other` if there is one."""

    def __init__(self, folder: str, other: Sink | None) -> None:
        self._folder = folder
        self._other = other

    def begin(self, inputs: Sequence[str]) -> Target:
        kept = PieceFiles(self._folder, PairEncoder())
        return _Both((kept, self._other.begin(inputs))) if self._other else kept

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int | None:
        kept = all_pieces(parts)
        for number, piece in enumerate(kept):
            os.rename(piece[0] if self._other else piece, f"{self._folder}/pairs-{number:09d}")
        if self._other is None:
            return None
        others = {name: [piece[1] for piece in pieces] for name, pieces in parts.items()}
        return self._other.commit(others, bad)

    def close(self) -> None:
        if self._other:
            self._other.close()


def committed_pairs(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.startswith("pairs-")]


class _Both(NamedTuple):
    targets: tuple[Target, Target]

    @property
    def encodings(self) -> Sequence[Encoding]:
        each = list(map(encodings_of, self.targets))
        return list(chain(*each)) if all(each) else []

    def open(self) -> "_BothWriter":
        return _BothWriter([target.open() for target in self.targets], self.encodings)


class _BothWriter:
    def __init__(self, writers: list[Any], encodings: Sequence[Encoding]) -> None:
        self._writers = writers
        self.encodings = encodings

    def write(self, keys: list[Any], values: list[Any]) -> None:
        for writer in self._writers:
            writer.write(keys, values)

    def write_encoded(self, encoded: Encoded) -> None:
        for writer in self._writers:
            writer.write_encoded(encoded)

    def close(self) -> list[Any]:
        return [writer.close() for writer in self._writers]
