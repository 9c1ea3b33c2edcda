"""`uuid.UUID`, held as its usual text, which sorts as its number does."""

import uuid
from typing import Any

from mapfold.compiler.runtime.core.machine import Native, bail, load, rare, unsupported
from mapfold.compiler.runtime.core.memory import up_to
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import Unsupported

#: A bit for the place of each hyphen.
_HYPHENS = sum(1 << at for at in (8, 13, 18, 23))
SIZE = 36


class Uuid(Native):
    stands_for = uuid.UUID
    text: Str

    @staticmethod
    def parts_for(constant: Any) -> tuple[Any, ...]:
        if constant.is_safe is not uuid.SafeUUID.unknown:
            raise Unsupported
        return (str(constant),)

    @property
    def hex(self) -> Any:
        text: Any = self.text
        return text.replace("-", "")

    def __eq__(self, other: Any) -> Any:
        return not isinstance(other, str | int | float) and self.text == _text(other)

    def __lt__(self, other: Any) -> Any:
        return self.text < _text(other)

    def __gt__(self, other: Any) -> Any:
        return self.text > _text(other)


def _text(other: Any) -> Any:
    kind: Any = type(other)
    if kind is not uuid.UUID:
        unsupported()
    return other.text


def parse(hex: Any) -> Uuid:
    """With hyphens in the usual places, or with none. Braces and the like are left to CPython."""
    if not isinstance(hex, str):
        unsupported()
    if len(hex) < 32:
        raise ValueError
    if len(hex) == 32:
        hex = f"{hex[:8]}-{hex[8:12]}-{hex[12:16]}-{hex[16:20]}-{hex[20:]}"
    text: Any = hex
    if rare(text.size != SIZE):
        bail()
    sound = True
    for at in up_to(SIZE):
        byte = load(text.at + at)
        digit = ((byte >= 0x30) & (byte <= 0x39)) | ((byte | 0x20 >= 0x61) & (byte | 0x20 <= 0x66))
        hyphen = _HYPHENS >> at & 1 == 1
        sound &= (hyphen & (byte == 0x2D)) | (digit & (hyphen ^ True))
    if rare(not sound):
        bail()
    lower: Any = Str(text.at, SIZE, True)
    return Uuid(lower.lower())
