"""Dates, datetimes and timedeltas.

A date travels as its `str`, which sorts as it does, and is what its partition goes by. A timedelta
travels as its microseconds.
"""

import datetime as dt
from typing import Any

from mapfold.compiler.codecs.base import UNORDERED, Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Int, Text, hash_text_key, read_text_key, write_text_key
from mapfold.compiler.library.dates import Date, DateTime
from mapfold.compiler.library.durations import MICROSECOND, Duration, has_named_zones
from mapfold.compiler.runtime.core.machine import Ptr, outline, unsupported
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import NONE, Struct, Value

_TEXT, _INT = Text(str), Int(int)
_DATE_SIZE = len("YYYY-MM-DD")
#: No offset has this many seconds.
_NAIVE = 1


class Day(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(dt.date) if isinstance(value, Struct) else None

    @property
    def is_key(self) -> bool:
        return True

    @property
    def rank_size(self) -> int:
        return 2 + _DATE_SIZE

    def room(self, value: Date) -> int:
        return 2 * NUMERAL_ROOM

    def write(self, to: Ptr, value: Any) -> Ptr:
        if self.names and has_named_zones():
            unsupported()
        return write_wrapped(to, self.tag, str(value))

    def read(self, at: Ptr) -> Any:
        return self._parsed(read_wrapped(at, self.tag, _TEXT))

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        return write_text_key(to, self.tag, str(key))

    def read_key(self, at: Ptr) -> Any:
        return self._parsed(read_text_key(at, self.tag))

    def hash_key(self, at: Ptr) -> Any:
        return hash_text_key(at, self.tag)

    def _parsed(self, found: tuple[Str, Ptr] | None) -> Any:
        if found is None:
            return None
        fields: Any = _parse(found[0].at, found[0].end)
        if not fields[0] or (fields[7] != _NAIVE) != bool(self.names):
            return None
        fields = fields if self.names else (*fields[:7], None)
        return Date(*fields[:3]) if self.kind is dt.date else DateTime(*fields), found[1]

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        text, end = Text.decode_key(data, at)
        return cls.from_payload(text, True), end

    @staticmethod
    def to_payload(item: Any) -> str | None:
        """The text of a datetime lacks its `fold`, and has only the offset of its zone."""
        return str(item) if repr(item.fromisoformat(str(item))) == repr(item) else None

    @staticmethod
    def from_payload(payload: str, stored: bool) -> dt.date:
        return dt.date.fromisoformat(payload)


class Moment(Day):
    """Its `names` has "offset" if it is aware. One instant then has many spellings."""

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        if not isinstance(value, Struct):
            return None
        return cls(dt.datetime, names=("offset",) * (value.parts[-1] != NONE))

    @property
    def is_key(self) -> bool:
        return not self.names

    @property
    def rank_size(self) -> int:
        return UNORDERED if self.names else 2 + len("YYYY-MM-DD hh:mm:ss.ffffff")

    @property
    def is_unlikely(self) -> bool:
        """`fromisoformat` could give an offset, even where the input has none."""
        return bool(self.names)

    @staticmethod
    def from_payload(payload: str, stored: bool) -> dt.datetime:
        return dt.datetime.fromisoformat(payload)


@outline
def _parse(at: Ptr, end: Ptr) -> tuple[int, int, int, int, int, int, int, int]:
    """The seven fields and the offset. The year is 0 if a kernel cannot hold it."""
    days = date_text.read_iso_date(at, end)
    clock = days and date_text.read_iso_time(at + _DATE_SIZE, end)
    if days is None or clock is None:
        return 0, 0, 0, 0, 0, 0, 0, 0
    hour, minute, second, microsecond, offset = clock
    return *days, hour, minute, second, microsecond, _NAIVE if offset is None else offset


class Interval(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(dt.timedelta) if isinstance(value, Struct) else None

    def room(self, value: Duration) -> int:
        return 2 * NUMERAL_ROOM

    def write(self, to: Ptr, value: Duration) -> Ptr:
        return write_wrapped(to, self.tag, value.length)

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _INT)
        return found and (Duration(found[0]), found[1])

    @staticmethod
    def to_payload(item: dt.timedelta) -> int:
        return item // MICROSECOND

    @staticmethod
    def from_payload(payload: int, stored: bool) -> dt.timedelta:
        return dt.timedelta(microseconds=payload)
