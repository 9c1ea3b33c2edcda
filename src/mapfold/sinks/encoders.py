"""Output formats, and the local files in which their pieces wait."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from mapfold.model.encodings import Encoded, Encoding
from mapfold.model.errors import JobError, preview
from mapfold.sinks.base import Parts
from mapfold.system.folders import unique_path
from mapfold.system.pickling import write_message
from mapfold.system.weights import weigh

if TYPE_CHECKING:
    from mapfold.model.columns import Columns
    from mapfold.sinks.columns import Table


class Encoder:
    """An output format. A part must come out the same however it was cut into pieces."""

    #: Ends the name of each part.
    suffix = ""
    #: Which of a kernel's encodings `encode` equals, if any.
    encodings: Sequence[Encoding] = ()
    #: About how many bytes of pairs `encode` is best given at once. 0: as they come.
    gathers = 0
    #: To be stored in each part, if the format has a place for it.
    metadata: Mapping[str, str] = {}

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        """The next bytes of a piece."""
        raise NotImplementedError

    def encode_table(self, table: "Table") -> bytes:
        """The same, for pairs that have already been made into columns."""
        raise NotImplementedError

    def compressing(self, codec: str) -> "Encoder | None":
        """For a format that compresses inside its files, and so is not compressed as a whole."""
        return None

    def keeping_formulas(self) -> "Encoder":
        """One that leaves text as it is, even where a spreadsheet would run it."""
        return self

    def expect(self, columns: "Callable[[], Columns]") -> None:
        """Called on the driver before the commit, with a way to learn what the job would yield."""

    def divide(self, parts: Parts) -> Parts:
        """The parts to write in place of these. A name may begin with folders."""
        return parts

    def for_output(self, pieces: Sequence[str]) -> "Encoder":
        """The encoder with which to join each part, given the pieces of them all."""
        return self

    def outline(self, pieces: Sequence[str]) -> bytes:
        """A short piece that `for_output` takes as it would these, which `divide` has given."""
        return b""

    @property
    def layout(self) -> object:
        """What `for_output` has settled, such as a header or a schema, in a form to compare."""
        return None

    def join(self, pieces: Sequence[str], part: IO[bytes]) -> None:
        """Write one part, given the paths of its pieces. `part` need not be seekable."""
        for path in pieces:
            with open(path, "rb", buffering=0) as piece:
                part.writelines(iter(lambda: piece.read(1 << 18), b""))

    def place(self, pieces: Sequence[str], path: str) -> None:
        """Make the part at `path`, using up the pieces."""
        if appends := bool(pieces) and type(self).join is Encoder.join:
            os.rename(pieces[0], path)
            pieces = pieces[1:]
        with open(path, "ab" if appends else "wb") as part:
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

    @property
    def encodings(self) -> Sequence[Encoding]:
        return self.encoder.encodings

    def open(self) -> "PieceWriter":
        kind = _GatheringWriter if self.encoder.gathers else PieceWriter
        return kind(unique_path(self.folder, "piece"), self.encoder)


class PieceWriter:
    """Holds no file open, since nobody closes the writer of a task that fails."""

    def __init__(self, path: str, encoder: Encoder) -> None:
        self._path = path
        self._encoder = encoder
        self.encodings = encoder.encodings
        open(path, "xb").close()

    def write(self, keys: list[Any], values: list[Any]) -> None:
        self._append(self._encoder.encode(keys, values))

    def write_encoded(self, encoded: Encoded) -> None:
        """The same pairs in each of a kernel's encodings."""
        self._append(*encoded[self.encodings[0]])

    def close(self) -> str:
        return self._path

    def _append(self, *data: bytes | memoryview) -> None:
        with open(self._path, "ab") as file:
            file.writelines(data)


class _GatheringWriter(PieceWriter):
    def __init__(self, path: str, encoder: Encoder) -> None:
        super().__init__(path, encoder)
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._size = 0

    def write(self, keys: list[Any], values: list[Any]) -> None:
        self._keys += keys
        self._values += values
        step = len(keys) // 4 + 1
        sample = list(zip(keys[::step], values[::step]))
        self._size += weigh(sample) * len(keys) // max(len(sample), 1)
        if self._size >= self._encoder.gathers:
            self._flush()

    def write_encoded(self, encoded: Encoded) -> None:
        self._flush()
        super().write_encoded(encoded)

    def close(self) -> str:
        self._flush()
        return super().close()

    def _flush(self) -> None:
        if self._keys:
            super().write(self._keys, self._values)
            self._keys, self._values, self._size = [], [], 0
