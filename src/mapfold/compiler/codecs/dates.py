"""Dates, datetimes and timedeltas. A timedelta travels as its microseconds.

The others travel as their *state*: the 4 or 10 bytes that `pickle` has for them, which sort as they
do, and which their constructors take. An aware value's zone follows that: a 0 and its offset in two
bytes, or the key of its `ZoneInfo`.

A datetime with an offset is equal to others by UTC, so as a key it has that time, and the offset is
its spelling. Those in one `ZoneInfo` are equal by the wall clock, and the fold is their spelling.
"""

import datetime as dt
from functools import cache
from typing import Any

from mapfold.compiler.codecs.base import (
    BYTES,
    HEADER,
    WRAPPER,
    Codec,
    read_wrapped,
    write_header,
    write_wrapped,
)
from mapfold.compiler.codecs.scalars import Int, Text, hadoop_hash, write_text_key
from mapfold.compiler.library.dates import EPOCH, Date, DateTime, datetime_at, in_range, in_zone
from mapfold.compiler.library.durations import MICROSECOND, Duration, has_named_zones
from mapfold.compiler.runtime.core.calendar import DAY, SECOND
from mapfold.compiler.runtime.core.machine import (
    Ptr,
    choose,
    load,
    loaded,
    scratch_words,
    store,
    swap_bytes,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import copy
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.numerals import NUMERAL_ROOM
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import NONE, Const, Struct, Unsupported, Value, parts_of
from mapfold.system import plugins

INTS_WRAP = True
_INT = Int(int)
_ZONES = "mapfold.compiler.library.zones:"
_DATE_SIZE, _STATE_SIZE = 4, 10
#: In a state, the fold is the top bit of the month.
_FOLD_BIT = 23
#: Where the zone lies in a key, after a tag, a time and an offset.
_ZONE_AT = 13
#: Added to an offset, so that it is positive.
_DAY_MINUTES = 1440


class _Payload(Codec):
    def read(self, at: Ptr) -> Any:
        return at + HEADER, load(at + 1, 4)


_PAYLOAD = _Payload(bytes)


class Day(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        return cls(dt.date)

    @classmethod
    def of_object(cls, item: Any) -> Codec | None:
        return cls.of_value(Const(item))

    @property
    def is_key(self) -> bool:
        return True

    @property
    def rank_size(self) -> int:
        return 1 + _DATE_SIZE

    def room(self, value: Date) -> int:
        return 2 * NUMERAL_ROOM

    def write(self, to: Ptr, value: Any) -> Ptr:
        return _write_payload(to, self.tag, value.whole, self.rank_size - 1)

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, self.tag, _PAYLOAD)
        return None if found is None or found[1] != self.rank_size - 1 else self._at(found[0])

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        store(to, self.tag)
        _write_state(to + 1, key.whole)
        return to + self.rank_size

    def read_key(self, at: Ptr) -> Any:
        return self._at(at + 1) if load(at) == self.tag else None

    def hash_key(self, at: Ptr) -> Any:
        """It goes by its `str`."""
        if load(at) != self.tag:
            return None
        fields, text = _read_state(at + 1), scratch_words(8)
        date_text.write_at(text, fields, "%Y-%m-%d %H:%M:%S.%f")
        size = 10 if self.kind is dt.date else choose(fields[6] != 0, 26, 19)
        return hadoop_hash(text, text + size), at + self.rank_size

    def _at(self, state: Ptr) -> Any:
        fields, end = _read_state(state), state + (self.rank_size - 1)
        return Date(*fields[:3]) if self.kind is dt.date else in_zone(fields, None, 0), end

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        end = at + 1 + _DATE_SIZE
        return cls.from_payload(data[at + 1 : end], True), end

    @staticmethod
    def to_payload(item: Any) -> Any:
        return item.__reduce__()[1][0]

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> dt.date:
        return dt.date(payload)  # type: ignore[call-arg]


class Moment(Day):
    """A naive one. Its subclasses, and their tags as keys, are for the two kinds of aware one."""

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        if isinstance(value, Const):
            if cls.to_payload(value.value) is None:
                return None
            value = Struct(DateTime, tuple(map(Const, DateTime.parts_for(value.value))))
        assert isinstance(value, Struct)
        zone: Any = parts_of(value.parts[-1])
        if zone is not None:
            return ZonedMoment(dt.datetime, names=(zone[2].value.key,))
        is_naive = value.parts[-1] == NONE
        return cls(dt.datetime) if is_naive else OffsetMoment(dt.datetime, names=("",))

    @property
    def rank_size(self) -> int:
        return 1 + _STATE_SIZE

    @classmethod
    def decode_key(cls, data: bytes, at: int) -> tuple[Any, int]:
        if data[at] == Moment.tag:
            end = at + 1 + _STATE_SIZE
            return cls.from_payload(data[at + 1 : end], True), end
        since = MICROSECOND * (int.from_bytes(data[at + 1 : at + 9]) - DAY)
        if data[at] == _OFFSET_TAG:
            return _FIRST_MOMENT + since, at + 9
        key, end = Text.decode_key(data, at + _ZONE_AT)
        return (_FIRST_MOMENT + since).replace(tzinfo=_zone_of(key.encode())), end

    @staticmethod
    def restore(key: dt.datetime, spelling: int) -> dt.datetime | None:
        if key.tzinfo is dt.UTC:
            return key.astimezone(_fixed_zone(spelling))
        return None if key.tzinfo is None else key.replace(fold=spelling)

    @staticmethod
    def to_payload(item: Any) -> Any:
        """A kernel keeps no name for an offset, and a fold only in a `ZoneInfo`."""
        state, zone = item.__reduce_ex__(4)[1][0], item.tzinfo
        if type(zone).__module__ == "zoneinfo":
            try:
                return state + plugins.load(_ZONES + "key_of")(zone).encode()
            except Unsupported:
                return None
        if item.fold or zone is None:
            return None if item.fold else state
        if type(zone) is not dt.timezone or zone.__getinitargs__()[1:]:  # type: ignore[attr-defined]
            return None
        minutes, seconds = divmod(zone.utcoffset(None), dt.timedelta(minutes=1))
        return None if seconds else state + (minutes + _DAY_MINUTES << 8).to_bytes(3, "little")

    @staticmethod
    def from_payload(payload: Any, stored: bool) -> dt.datetime:
        return dt.datetime(payload[:_STATE_SIZE], _zone_of(payload[_STATE_SIZE:]))  # type: ignore[call-arg]


_OFFSET_TAG, _ZONED_TAG = Moment.tag + 1, Moment.tag + 2
_FIRST_MOMENT = dt.datetime.min.replace(tzinfo=dt.UTC)


@cache
def _fixed_zone(spelling: int) -> dt.timezone:
    return dt.timezone(dt.timedelta(minutes=spelling - _DAY_MINUTES))


@cache
def _zone_of(data: bytes) -> Any:
    if data and data[0]:
        return plugins.load(_ZONES + "ZoneInfo")(data.decode())
    return _fixed_zone(int.from_bytes(data[1:], "little")) if data else None


class OffsetMoment(Moment):
    """Its one name is empty."""

    @property
    def rank_size(self) -> int:
        return 9

    @property
    def has_spelling(self) -> bool:
        return True

    def write(self, to: Ptr, value: Any) -> Ptr:
        end = _write_payload(to, Moment.tag, value.whole, _STATE_SIZE + 3)
        store(end - 3, self.spelling(value) << 8, 4)
        return end

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, Moment.tag, _PAYLOAD)
        if found is None or found[1] != _STATE_SIZE + 3 or load(found[0] + _STATE_SIZE):
            return None
        end = found[0] + found[1]
        fields: Any = (*_read_state(found[0]), 60 * (load(end - 2, 2) - _DAY_MINUTES))
        return DateTime(*fields), end

    def write_key(self, to: Ptr, key: Any) -> Ptr:
        return _write_time(to, _OFFSET_TAG, in_range(key.rank()))

    def read_key(self, at: Ptr) -> Any:
        return (datetime_at(_time(at), 0), at + 9) if load(at) == _OFFSET_TAG else None

    def hash_key(self, at: Ptr) -> Any:
        return (_hash(at, 0), at + 9) if load(at) == _OFFSET_TAG else None

    def spelling(self, key: Any) -> int:
        if has_named_zones():
            unsupported()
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
        return 2 * NUMERAL_ROOM + self.rank_size

    def write(self, to: Ptr, value: Any) -> Ptr:
        name: Any = self.names[0]
        _write_payload(to, Moment.tag, value.whole, _STATE_SIZE + name.size)
        state = to + (WRAPPER + HEADER)
        store(state, load(state, 4) | value.fold << _FOLD_BIT, 4)
        return copy(state + _STATE_SIZE, name.at, name.size)

    def read(self, at: Ptr) -> Any:
        found = read_wrapped(at, Moment.tag, _PAYLOAD)
        if found is None:
            return None
        state, size = found
        if Str(state + _STATE_SIZE, size - _STATE_SIZE, False) != self.names[0]:
            return None
        return in_zone(_read_state(state), self._zone(), state[0] >> _FOLD_BIT & 1), state + size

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


def _write_payload(to: Ptr, tag: int, fields: Any, size: int) -> Ptr:
    write_wrapped(to, tag, None)
    start = write_header(to + WRAPPER, BYTES, size)
    _write_state(start, fields)
    return start + size


def _write_state(to: Ptr, fields: Any) -> None:
    year, month, day, hour, minute, second, microsecond = fields[:7]
    to[0] = swap_bytes(
        year << 48 | month << 40 | day << 32 | hour << 24 | minute << 16 | second << 8
    )
    store(to + 7, swap_bytes(microsecond << 40), 4)


def _read_state(at: Ptr) -> Any:
    days = load(at) << 8 | load(at + 1), load(at + 2) & 0x7F, load(at + 3)
    microsecond = swap_bytes(load(at + 2, 8)) & 0xFFFFFF
    return *days, load(at + 4), load(at + 5), load(at + 6), microsecond


def _write_time(to: Ptr, tag: int, microseconds: int) -> Ptr:
    store(to, tag)
    store(to + 1, swap_bytes(microseconds), 8)
    return to + 9


def _time(at: Ptr) -> int:
    return swap_bytes(load(at + 1, 8))


def _hash(at: Ptr, offset: int) -> int:
    """It goes by the whole seconds of its timestamp."""
    return 31 + _time(at) // SECOND - offset - EPOCH // SECOND


class Interval(Codec):
    is_wrapped = True

    @classmethod
    def of_value(cls, value: Value) -> Codec | None:
        fits = not isinstance(value, Const) or abs(value.value // MICROSECOND) < 1 << 63
        return cls(dt.timedelta) if fits else None

    @classmethod
    def of_object(cls, item: Any) -> Codec | None:
        return cls.of_value(Const(item))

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
