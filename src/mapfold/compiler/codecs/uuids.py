"""A UUID travels as its text, which sorts as it does, and is what its partition goes by."""

import uuid
from typing import Any

from mapfold.compiler.codecs.base import Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Text, hash_text_key, read_text_key, write_text_key
from mapfold.compiler.library.uuids import SIZE, Uuid
from mapfold.compiler.runtime.core.machine import Ptr
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Struct, Value

_TEXT = Text(str)


class Uuids(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(uuid.UUID) if isinstance(value, Struct) else None

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        return cls(uuid.UUID)

    @property
    def is_key(self) -> bool:
        return True

    def room(self, value: Uuid) -> int:
        return NUMERAL_ROOM + SIZE

    def write(self, to: Ptr, value: Uuid) -> Ptr:
        return write_wrapped(to, self.tag, value.text)

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _TEXT)
        return found and (Uuid(found[0]), found[1])

    def write_key(self, to: Ptr, key: Uuid) -> Ptr:
        return write_text_key(to, self.tag, key.text)

    def read_key(self, at: Ptr) -> Any:
        found = read_text_key(at, self.tag)
        return found and (Uuid(found[0]), found[1])

    def hash_key(self, at: Ptr) -> Any:
        return hash_text_key(at, self.tag)

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        text, end = Text.decode_key(data, at)
        return uuid.UUID(text), end

    @staticmethod
    def to_payload(item: uuid.UUID) -> str | None:
        return str(item) if item.is_safe is uuid.SafeUUID.unknown else None

    @staticmethod
    def from_payload(payload: str, stored: bool) -> uuid.UUID:
        return uuid.UUID(payload)
