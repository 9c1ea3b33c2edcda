"""A kernel's pairs on their way to a writer."""

import marshal
import struct
from collections.abc import Callable, Sequence
from typing import Any

from mapfold.analysis.classes import is_own
from mapfold.compiler.codecs import unwrap_marshalled
from mapfold.compiler.codecs.base import LIST, walk
from mapfold.compiler.kernels import JobKernel
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.model import counters
from mapfold.model.encodings import Encoding, encodings_of
from mapfold.model.keys import admit
from mapfold.sinks.base import Writer
from mapfold.sources.pairs import WRAPPED, trailer
from mapfold.system.memory import Buffer
from mapfold.tasks.native.workspace import Workspace

#: A message's length, then the header of the marshalled list that it holds.
_HEADER = struct.Struct("<QBI")
_LENGTH_SIZE = 8
_COLUMNS_FLUSH, _ENCODED_FLUSH, _DECODED_FLUSH = 1 << 20, 1 << 18, 1 << 15
#: Columns take less than twice the room of their rows, and at most this much more.
_COLUMNS_SLACK = 1 << 13


class StreamOutput:
    """With `admit_keys`, they may hold NaN and are bound for a shuffle."""

    def __init__(
        self, kernel: JobKernel, space: Workspace, writer: Writer, admit_keys: bool
    ) -> None:
        assert isinstance(kernel.layout, Stream)
        self._layout = layout = kernel.layout
        self._space = space
        self._writer: Any = writer
        self._admit_keys = admit_keys
        encodings = encodings_of(writer)
        needed = {each for each in encodings if not getattr(each, "is_optional", False)}
        #: Empty if the writer is to get Python objects.
        self._encodings = encodings if layout.prints or needed == {"pairs"} else ()
        self._trailer = b""
        if layout.wrapped and "pairs" in self._encodings:
            codecs: Any = walk(kernel.keys + kernel.values)
            self._trailer = trailer({it.number: it.layout for it in codecs if is_own(it.kind)})
        self._finish: Callable[[], int] | None = None
        self._counted = space.pairs
        space.frame_size = _ENCODED_FLUSH if self._encodings else _DECODED_FLUSH
        if hasattr(layout.printer, "finish"):
            self._finish, space.frame_size = space.entry(kernel, "finish"), _COLUMNS_FLUSH
        size = space.frame_size + space.side_end - space.side
        space.area("out", 3 * size + _COLUMNS_SLACK if self._finish else size)
        self._message = Buffer(_HEADER.size + size)
        self._start()

    def flush(self) -> None:
        space = self._space
        pairs, self._counted = space.pairs - self._counted, space.pairs
        if not pairs:
            return
        message = self._message.view[: space.second_top - self._message.address]
        kind = WRAPPED if self._layout.wrapped else LIST
        length = len(message) - _LENGTH_SIZE + len(self._trailer)
        _HEADER.pack_into(message, 0, length, kind, 2 * pairs)
        if self._encodings:
            encoded = {each: self._encoded(each, pairs, message) for each in self._encodings}
            self._writer.write_encoded(encoded)
            if space.escaped:
                counters.count(counters.FORMULAS_ESCAPED, space.escaped)
        else:
            load = unwrap_marshalled if self._layout.wrapped else marshal.loads
            flat = load(message[_LENGTH_SIZE:])
            keys = list(map(admit, flat[::2])) if self._admit_keys else flat[::2]
            self._writer.write(keys, flat[1::2])
        self._start()

    make_room = flush

    def _encoded(
        self, encoding: Encoding, pairs: int, message: memoryview
    ) -> Sequence[bytes | memoryview]:
        space = self._space
        if encoding == "pairs":
            return [message, self._trailer]
        start, end = space.out, space.out_top
        if self._finish:
            space.count = pairs
            start, end = end, end + self._finish()
        printed = space.view("out", start, end)
        if isinstance(encoding, str):
            return [printed]
        return encoding.piece(self._layout.printer, pairs, printed)

    def _start(self) -> None:
        space = self._space
        space.count, space.escaped, space.out_top = 0, 0, space.out
        space.second_top = self._message.address + _HEADER.size
