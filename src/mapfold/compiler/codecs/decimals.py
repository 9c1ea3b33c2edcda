"""Decimals. A value travels as its `str`.

A key is the sign and the place of the first digit in two bytes, then the digits from the left, in
one word or two. Those words are inverted if it is negative. Its exponent is its spelling.
"""

import decimal
from typing import Any

from mapfold.compiler.codecs.base import HEADER, WRAPPER, Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Text
from mapfold.compiler.library.decimals import Decimal
from mapfold.compiler.runtime.core.machine import Ptr, store
from mapfold.compiler.runtime.text import decimal_text
from mapfold.compiler.values import Const, Unsupported, Value

INTS_WRAP = True
_TEXT = Text(str)


class Decimals(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        try:
            if isinstance(value, Const):
                Decimal.parts_for(value.value)
        except Unsupported:
            return None
        return cls(decimal.Decimal)

    def room(self, value: Decimal) -> int:
        return 2 * decimal_text.ROOM

    def write(self, to: Ptr, value: Decimal) -> Ptr:
        start = write_wrapped(to, self.tag, "")
        end = decimal_text.write(start, value.number, False, ord("E"))
        store(to + (WRAPPER + 1), end - to - (WRAPPER + HEADER), 4)
        return end

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _TEXT)
        if found is None:
            return None
        number = decimal_text.read(found[0].at, found[0].size)
        return (Decimal(*number), found[1]) if number[1] >= 0 else None

    @staticmethod
    def to_payload(item: decimal.Decimal) -> str:
        return str(item)

    @staticmethod
    def from_payload(payload: str, stored: bool) -> decimal.Decimal:
        return decimal.Decimal(payload)
