"""`bytes`, as a binary column gives them."""

from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.text import Encoded
from mapfold.compiler.runtime.core.lists import bound, position
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    bail,
    data,
    is_constant,
    load,
    outline,
    store,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import allocate, copy, greatest, low_bits, up_to
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.runtime.text.unicode import invalid_mask

INTS_WRAP = True


class Bytes(Native):
    stands_for = bytes
    #: It may not be UTF-8, so only what treats a string as its bytes is used.
    text: Str

    def __len__(self) -> int:
        return self.text.size

    def __getitem__(self, at: int) -> int:
        return load(self.text.at + position(at, self.text.size))

    def __iter__(self) -> Iterator[int]:
        for at in up_to(self.text.size):
            yield load(self.text.at + at)

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> "Bytes":
        if step is not None:
            unsupported()
        size = self.text.size
        first = bound(start, size, 0)
        return Bytes(Str(self.text.at + first, greatest(bound(stop, size, size) - first, 0), False))

    def __eq__(self, other: Any) -> bool:
        return self.text == _raw(other)

    def __contains__(self, other: Any) -> bool:
        return _raw(other) in self.text

    def startswith(self, prefix: Any, /) -> bool:
        return self.text.startswith(_raw(prefix))

    def endswith(self, suffix: Any, /) -> bool:
        return self.text.endswith(_raw(suffix))

    def hex(self) -> Str:
        to, digits = allocate(2 * self.text.size), data(b"0123456789abcdef")
        for at in up_to(self.text.size):
            byte = load(self.text.at + at)
            store(to + 2 * at, load(digits + (byte >> 4)) | load(digits + (byte & 15)) << 8, 2)
        return Str(to, 2 * self.text.size, True)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> Str:
        size = self.text.size
        start = allocate(size + 16) + 8
        start[-1] = 0
        copy(start, self.text.at, size)[0] = 0
        if not _is_utf8(start, start + size + 1):
            bail()
        return Encoded(Str(start, size, False)).decode(encoding, errors)


def _raw(value: Any) -> Str:
    if isinstance(value, Bytes) or isinstance(value, Encoded):  # noqa: SIM101
        return value.text
    if not (is_constant(value) and type(value) is bytes):
        unsupported()
    return Str(data(value), len(value), False)


@outline
def _is_utf8(at: Ptr, end: Ptr) -> bool:
    """The bytes just before them, and their last, must be ASCII."""
    wrong = 0
    while at < end:
        wrong |= invalid_mask(at) & low_bits(end - at)
        at += 64
    return not wrong
