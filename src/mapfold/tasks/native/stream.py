"""A kernel's pairs on their way to a writer."""

import marshal
import struct
from typing import Any

from mapfold.compiler.codecs import unwrap
from mapfold.compiler.codecs.base import LIST
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.model.keys import admit
from mapfold.sinks.base import Writer
from mapfold.system.memory import Buffer
from mapfold.tasks.native.workspace import Workspace

#: A message's length, then the header of the marshalled list that it holds.
_HEADER = struct.Struct("<QBI")
_LENGTH_SIZE = 8
_ENCODED_FLUSH, _DECODED_FLUSH = 1 << 18, 1 << 15


def encodings_of(writer: Writer) -> tuple[str, ...]:
    return tuple(getattr(writer, "encodings", ()))


class StreamOutput:
    """With `admit_keys`, they may hold NaN and are bound for a shuffle."""

    def __init__(self, layout: Stream, space: Workspace, writer: Writer, admit_keys: bool) -> None:
        self._layout = layout
        self._space = space
        self._writer: Any = writer
        self._admit_keys = admit_keys
        self._encoded = bool(encodings_of(writer)) and not (layout.wrapped and layout.marshalled)
        self._counted = space.pairs
        space.frame_size = _ENCODED_FLUSH if self._encoded else _DECODED_FLUSH
        size = space.frame_size + space.side_end - space.side
        space.area("out", size)
        self._message = Buffer(_HEADER.size + size)
        self._start()

    def flush(self) -> None:
        space = self._space
        pairs, self._counted = space.pairs - self._counted, space.pairs
        if not pairs:
            return
        message = self._message.view[: space.second_top - self._message.address]
        _HEADER.pack_into(message, 0, len(message) - _LENGTH_SIZE, LIST, 2 * pairs)
        if self._encoded:
            text = space.view("out", space.out, space.out_top)
            self._writer.write_encoded({"text": text, "pairs": message})
        else:
            flat = marshal.loads(message[_LENGTH_SIZE:])
            flat = unwrap(flat) if self._layout.wrapped else flat
            keys = list(map(admit, flat[::2])) if self._admit_keys else flat[::2]
            self._writer.write(keys, flat[1::2])
        self._start()

    make_room = flush

    def _start(self) -> None:
        space = self._space
        space.count, space.out_top = 0, space.out
        space.second_top = self._message.address + _HEADER.size
