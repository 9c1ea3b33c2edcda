"""Naive times of day, which kernels take only as values. One travels as its four fields."""

import datetime as dt
from typing import Any

from mapfold.compiler.codecs.base import Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Int
from mapfold.compiler.codecs.sequences import Tuples
from mapfold.compiler.library.durations import Time
from mapfold.compiler.runtime.core.machine import Ptr
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.values import Struct, Value

_FIELDS = Tuples(tuple, (Int(int),) * 4)


class Clock(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(dt.time) if isinstance(value, Struct) else None

    @classmethod
    def of_payload(cls, payload: Any) -> Codec | None:
        return cls(dt.time)

    def room(self, value: Time) -> int:
        return 2 * NUMERAL_ROOM

    def write(self, to: Ptr, value: Time) -> Ptr:
        return write_wrapped(to, self.tag, value.whole[3:7])

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _FIELDS)
        return found and (Time(*found[0]), found[1])

    @staticmethod
    def to_payload(item: dt.time) -> tuple[int, ...] | None:
        return None if item.tzinfo or item.fold else Time.parts_for(item)

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> dt.time:
        return dt.time(*payload)
