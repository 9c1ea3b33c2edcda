"""`bytes`, which kernels take only as values."""

from typing import Any

from mapfold.compiler.codecs.base import BYTES, HEADER, Codec, write_header
from mapfold.compiler.library.binary import Bytes
from mapfold.compiler.runtime.core.machine import Ptr, load
from mapfold.compiler.runtime.core.memory import copy
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import Struct, Value

INTS_WRAP = True


class Binary(Codec):
    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(bytes) if isinstance(value, Struct) and value.kind is Bytes else None

    def room(self, value: Bytes) -> int:
        return NUMERAL_ROOM + len(value)

    def write(self, to: Ptr, value: Bytes) -> Ptr:
        return copy(write_header(to, BYTES, len(value)), value.text.at, len(value))

    def read(self, at: Ptr) -> Any:
        start, size = at + HEADER, load(at + 1, 4)
        return (Bytes(Str(start, size, False)), start + size) if load(at) == BYTES else None
