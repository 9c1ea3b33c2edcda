"""Standard output. Nothing is printed until every task has succeeded."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from mapfold.sinks.base import BadRecord, Parts, Target, all_pieces
from mapfold.sinks.encoders import Encoder, PieceFiles


class StreamSink:
    def __init__(self, stream: IO[bytes], encoder: Encoder, scratch: str) -> None:
        self._stream = stream
        self._target = PieceFiles(scratch, encoder)

    def begin(self, inputs: Sequence[str]) -> Target:
        return self._target

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> None:
        pieces = all_pieces(parts)
        with suppress(BrokenPipeError):  # The reader has all it wants, as with `| head`.
            self._target.encoder.for_output(pieces).join(pieces, self._stream)
            self._stream.flush()

    def close(self) -> None:
        pass
