"""The columns of a Result, kept beside its pairs so that making it a table takes no Python objects.

Each file of pairs has a file of batches, one for each message. Where no kernel printed the pairs,
the batch is empty, and they are made into columns if and when a table is asked for.
"""

import os
from collections.abc import Sequence
from typing import Any

from mapfold.model.columns import Columns
from mapfold.sinks.base import BadRecord, Parts, Target, all_pieces
from mapfold.sinks.encoders import Encoder, PieceFiles
from mapfold.sinks.native import NOT_PRINTED, rows_in


class _Gaps(Encoder):
    def __init__(self, columns: Columns | None) -> None:
        self.encodings = [each._replace(is_optional=True) for each in rows_in("arrow", columns)]

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return NOT_PRINTED


class ColumnSink:
    """For a `PairSink` with the same folder."""

    def __init__(self, folder: str, columns: Columns | None) -> None:
        self._pieces = PieceFiles(folder, _Gaps(columns))

    def begin(self, inputs: Sequence[str]) -> Target:
        return self._pieces

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> None:
        for number, piece in enumerate(all_pieces(parts)):
            os.rename(piece, f"{self._pieces.folder}/columns-{number:09d}")

    def close(self) -> None:
        pass


def columns_beside(pairs: str) -> str | None:
    folder, _, number = pairs.rpartition("/pairs-")
    return path if os.path.exists(path := f"{folder}/columns-{number}") else None
