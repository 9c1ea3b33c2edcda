"""Output formats, and the local files in which their pieces wait."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, NamedTuple

from mapfold.model.errors import JobError, preview
from mapfold.system.folders import unique_path
from mapfold.system.pickling import write_message


class Encoder:
    """An output format. A part must come out the same however it was cut into pieces."""

    #: Ends the name of each part.
    suffix = ""
    #: Which of a kernel's encodings `encode` equals, if any: "text" is lines of Hadoop's text
    #: output, and "pairs" is one message of a pairs file.
    encodings: Sequence[str] = ()

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        """The next bytes of a piece."""
        raise NotImplementedError

    def compressing(self, codec: str) -> "Encoder | None":
        """For a format that compresses inside its files, and so is not compressed as a whole."""
        return None

    def keeping_formulas(self) -> "Encoder":
        """One that leaves text as it is, even where a spreadsheet would run it."""
        return self

    def for_output(self, pieces: Sequence[str]) -> "Encoder":
        """The encoder with which to join each part, given the pieces of them all."""
        return self

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        """Write one part, given the paths of its pieces. `part` need not be seekable."""
        for path in pieces:
            with open(path, "rb", buffering=0) as piece:
                part.writelines(iter(lambda: piece.read(1 << 18), b""))

    def place(self, pieces: Sequence[str], path: str) -> None:
        """Make the part at `path`, using up the pieces."""
        if pieces and type(self).join is Encoder.join:
            os.rename(pieces[0], path)
            pieces = pieces[1:]
        with open(path, "ab") as part:
            self.join(pieces, part)


def blaming(
    encode: Callable[[list[Any], list[Any]], bytes], keys: list[Any], values: list[Any], format: str
) -> bytes:
    """`encode(keys, values)`, or a JobError that names the pair it cannot take."""
    try:
        return encode(keys, values)
    except (TypeError, ValueError, RecursionError) as error:
        if len(keys) > 1:
            return b"".join(blaming(encode, [k], [v], format) for k, v in zip(keys, values))
        problem = f"the pair with key {preview(keys[0])} cannot be written as {format}: {error}"
        raise JobError(problem) from None


def as_message(data: bytes) -> bytes:
    """For an encoder whose pieces are read back with `read_messages`."""
    message = io.BytesIO()
    write_message(message, data)
    return message.getvalue()


class PieceFiles(NamedTuple):
    """A target whose pieces are the paths of files in a local folder."""

    folder: str
    encoder: Encoder

    def open(self) -> "PieceWriter":
        return PieceWriter(unique_path(self.folder, "piece"), self.encoder)


class PieceWriter:
    """Holds no file open, since nobody closes the writer of a task that fails."""

    def __init__(self, path: str, encoder: Encoder) -> None:
        self._path = path
        self._encoder = encoder
        self.encodings = encoder.encodings
        open(path, "xb").close()

    def write(self, keys: list[Any], values: list[Any]) -> None:
        self._append(self._encoder.encode(keys, values))

    def write_encoded(self, encoded: Mapping[str, memoryview]) -> None:
        """The same pairs in each of a kernel's encodings."""
        self._append(encoded[self.encodings[0]])

    def close(self) -> str:
        return self._path

    def _append(self, data: bytes | memoryview) -> None:
        with open(self._path, "ab") as file:
            file.write(data)
