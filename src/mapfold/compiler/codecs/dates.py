"""Dates, datetimes and timedeltas.

A date travels as its `str`, which sorts as it does, and is what its partition goes by. A timedelta
travels as its microseconds.

A datetime with an offset is equal to others by UTC, so as a key it has that time, and the offset is
its spelling. Those in one `ZoneInfo` are equal by the wall clock, and the fold is their spelling.
"""

import datetime as dt
from typing import Any

from mapfold.compiler.codecs.base import Codec, read_wrapped, write_wrapped
from mapfold.compiler.codecs.scalars import Int, Text, hash_text_key, read_text_key, write_text_key
from mapfold.compiler.codecs.sequences import Tuples
from mapfold.compiler.library.dates import EPOCH, Date, DateTime, datetime_at, in_range, in_zone
from mapfold.compiler.library.durations import MICROSECOND, Duration, has_named_zones
from mapfold.compiler.runtime.core.calendar import DAY, SECOND
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    load,
    loaded,
    outline,
    store,
    swap_bytes,
    unsupported,
)
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import NONE, Struct, Unsupported, Value, parts_of
from mapfold.system import plugins

INTS_WRAP = True
_TEXT, _INT = Text(str), Int(int)
_ZONED = Tuples(tuple, (_TEXT, _INT, _TEXT))
_ZONES = "mapfold.compiler.library.zones:"
#: Where the zone lies in a key, after a tag, a time and an offset.
_ZONE_AT = 13
_DAY_MINUTES = 1440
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
    """A naive one. Its subclasses, and their tags as keys, are for the two kinds of aware one."""

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        if not isinstance(value, Struct):
            return None
        if (zone := parts_of(value.parts[-1])) is not None:
            return ZonedMoment(dt.datetime, names=(zone[2].value.key,))  # type: ignore[union-attr]
        return (
            cls(dt.datetime) if value.parts[-1] == NONE else OffsetMoment(dt.datetime, names=("",))
        )

    @property
    def rank_size(self) -> int:
        return 2 + len("YYYY-MM-DD hh:mm:ss.ffffff")

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        if data[at] == Moment.tag:
            return super().decode_key(data, at)
        moment = dt.datetime.min + MICROSECOND * (int.from_bytes(data[at + 1 : at + 9]) - DAY)
        if data[at] == _OFFSET_TAG:
            return moment.replace(tzinfo=dt.UTC), at + 9
        key, end = Text.decode_key(data, at + _ZONE_AT)
        return moment.replace(tzinfo=plugins.load(_ZONES + "ZoneInfo")(key)), end

    @staticmethod
    def restore(key: dt.datetime, spelling: int) -> dt.datetime | None:
        if key.tzinfo is dt.UTC:
            return key.astimezone(dt.timezone(dt.timedelta(minutes=spelling - _DAY_MINUTES)))
        return None if key.tzinfo is None else key.replace(fold=spelling)

    @staticmethod
    def to_payload(item: Any) -> Any:
        if type(item.tzinfo).__module__ != "zoneinfo":
            return Day.to_payload(item)
        try:
            key = plugins.load(_ZONES + "key_of")(item.tzinfo)
        except Unsupported:
            return None
        return str(item.replace(tzinfo=None)), item.fold, key

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> dt.datetime:
        if type(payload) is str:
            return dt.datetime.fromisoformat(payload)
        zone = plugins.load(_ZONES + "ZoneInfo")(payload[2])
        return dt.datetime.fromisoformat(payload[0]).replace(tzinfo=zone, fold=payload[1])


_OFFSET_TAG, _ZONED_TAG = Moment.tag + 1, Moment.tag + 2


class OffsetMoment(Moment):
    """Its one name is empty."""

    @property
    def rank_size(self) -> int:
        return 9

    @property
    def has_spelling(self) -> bool:
        return True

    def write(self, to: Ptr, value: Any) -> Ptr:
        if has_named_zones():
            unsupported()
        return write_wrapped(to, Moment.tag, str(value))

    def read(self, at: Ptr) -> Any:
        return self._parsed(read_wrapped(at, Moment.tag, _TEXT))

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        if has_named_zones():
            unsupported()
        return _write_time(to, _OFFSET_TAG, in_range(key.rank()))

    def read_key(self, at: Ptr) -> Any:
        return (datetime_at(_time(at), 0), at + 9) if load(at) == _OFFSET_TAG else None

    def hash_key(self, at: Ptr) -> Any:
        return (_hash(at, 0), at + 9) if load(at) == _OFFSET_TAG else None

    def spelling(self, key: Any) -> int:
        return int((key.offset + 60 * _DAY_MINUTES) // 60)

    def respell(self, key: Any, spelling: int) -> Any:
        offset = 60 * (spelling - _DAY_MINUTES)
        return datetime_at(key.rank() + offset * SECOND, offset)


class ZonedMoment(Moment):
    """Its one name is the zone's key. A key has its wall clock, its offset at fold 0, and that."""

    @property
    def rank_size(self) -> int:
        return _ZONE_AT + 2 + len(self.names[0].encode())

    @property
    def has_spelling(self) -> bool:
        return True

    def room(self, value: Date) -> int:
        return 4 * NUMERAL_ROOM + self.rank_size

    def write(self, to: Ptr, value: Any) -> Ptr:
        fields: Any = (*value.whole[:7], None)
        wall = str(DateTime(*fields))
        return write_wrapped(to, Moment.tag, (wall, value.fold, self.names[0]))

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, Moment.tag, _ZONED)
        if found is None or found[0][2] != self.names[0]:
            return None
        fields: Any = _parse(found[0][0].at, found[0][0].end)
        return in_zone(fields[:7], self._zone(), found[0][1]), found[1]

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        offset = in_zone(key.whole[:7], self._zone(), 0).offset
        store(_write_time(to, _ZONED_TAG, key.wall()), offset + 60 * _DAY_MINUTES, 4)
        return write_text_key(to + _ZONE_AT, Text.tag, self.names[0])

    def read_key(self, at: Ptr) -> Any:
        if load(at) != _ZONED_TAG:
            return None
        zone = load(at + 9, 4) - 60 * _DAY_MINUTES, 0, self._zone()
        return datetime_at(_time(at), zone), at + self.rank_size

    def hash_key(self, at: Ptr) -> Any:
        if load(at) != _ZONED_TAG:
            return None
        return _hash(at, load(at + 9, 4) - 60 * _DAY_MINUTES), at + self.rank_size

    def spelling(self, key: Any) -> int:
        return int(key.fold)

    def respell(self, key: Any, spelling: int) -> Any:
        return in_zone(key.whole[:7], self._zone(), spelling)

    def _zone(self) -> Any:
        return loaded(_ZONES + "zone_info")(self.names[0])


def _write_time(to: Ptr, tag: int, microseconds: int) -> Ptr:
    store(to, tag)
    store(to + 1, swap_bytes(microseconds), 8)
    return to + 9


def _time(at: Ptr) -> int:
    return swap_bytes(load(at + 1, 8))


def _hash(at: Ptr, offset: int) -> int:
    """It goes by the whole seconds of its timestamp."""
    return 31 + _time(at) // SECOND - offset - EPOCH // SECOND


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
