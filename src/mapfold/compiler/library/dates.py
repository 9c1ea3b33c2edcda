"""The `datetime` module, for naive values, offsets of whole minutes and `ZoneInfo`."""

import datetime as dt
import time
from collections.abc import Iterator
from typing import Any

from mapfold.compiler.library.durations import (
    MICROSECOND,
    Duration,
    Ordered,
    Time,
    Zone,
    is_a,
    length_of,
    offset_of,
    refuse,
)
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core import calendar
from mapfold.compiler.runtime.core.calendar import DAY, SECOND
from mapfold.compiler.runtime.core.machine import (
    Native,
    Ptr,
    at_compile_time,
    bail,
    is_constant,
    outline,
    rare,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import index
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import Unsupported

EPOCH = dt.date(1970, 1, 1).toordinal() * DAY
_END = (dt.date.max.toordinal() + 1) * DAY
#: No offset has this many seconds.
_NAIVE = 1
#: Stands for an argument of `replace` that was left out.
_SAME: Any = ...


class IsoWeek(Native):
    shows = ("year", "week", "weekday")
    year: int
    week: int
    weekday: int

    def __getitem__(self, at: int) -> int:
        return (self.year, self.week, self.weekday)[at]

    def __iter__(self) -> Iterator[int]:
        return iter((self.year, self.week, self.weekday))

    def sliced(self, start: int | None, stop: int | None, step: int | None) -> tuple[int, ...]:
        return (self.year, self.week, self.weekday)[start:stop:step]


class Date(Ordered):
    stands_for = dt.date
    year: int
    month: int
    day: int

    @staticmethod
    def parts_for(constant: Any) -> tuple[Any, ...]:
        return constant.year, constant.month, constant.day

    @property
    def whole(self) -> Any:
        """The seven fields of a datetime, and its offset."""
        return self.year, self.month, self.day, 0, 0, 0, 0, None

    def rank(self) -> int:
        return self.toordinal() * DAY

    def toordinal(self) -> int:
        return calendar.ordinal(self.year, self.month, self.day)

    def weekday(self) -> int:
        return calendar.weekday(self.year, self.month, self.day)

    def isoweekday(self) -> int:
        return self.weekday() + 1

    def timetuple(self) -> "StructTime":
        fields: Any = (*self.whole[:6], 0, None)
        return StructTime(DateTime(*fields))

    def isocalendar(self) -> IsoWeek:
        year, week = calendar.iso_week(self.year, self.month, self.day)
        return IsoWeek(year, week, self.isoweekday())

    def replace(self, year: int = _SAME, month: int = _SAME, day: int = _SAME) -> "Date":
        return date_(*_replaced(self.whole, (year, month, day)))

    def moved(self, length: int) -> "Date":
        return Date(*_fields_at(self.rank() + length // DAY * DAY)[:3])

    def __add__(self, duration: Any) -> "Date":
        return self.moved(length_of(duration))

    def __sub__(self, other: Any) -> Any:
        if not is_a(other, dt.timedelta):
            return Duration(self._order(other))
        return self.moved(-(other.length if is_a(self, dt.datetime) else other.days * DAY))

    def isoformat(self) -> Str:
        return date_text.write(self.whole, "%Y-%m-%d")

    def strftime(self, format: Any) -> Any:
        # C libraries differ in how they pad early years.
        if is_constant(format) and is_written_here(format) and self.year > 1000:
            return date_text.write(self.whole, format)
        return self.ask(str, "strftime", format)

    def ask(self, kind: type, method: str, *arguments: Any) -> Any:
        """Have CPython call this method."""
        return cpython.call(_ask, kind, self.whole, method, *arguments)


class DateTime(Date):
    stands_for = dt.datetime
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    microsecond: int
    #: None; the offset of a `timezone`; or the offset, the fold and a constant `ZoneInfo`.
    zone: Any

    @staticmethod
    def parts_for(constant: Any) -> tuple[Any, ...]:
        zone = constant.tzinfo
        if _has_rules(type(zone)):
            _zones().key_of(zone)
            zone = *Zone.parts_for(dt.timezone(constant.utcoffset())), constant.fold, zone
        elif constant.fold:
            raise Unsupported
        elif zone is not None:
            (zone,) = Zone.parts_for(zone)
        return *constant.timetuple()[:6], constant.microsecond, zone

    @property
    def rules(self) -> Any:
        return self.zone[2] if type(self.zone) is tuple else None

    @property
    def offset(self) -> Any:
        return self.zone if self.rules is None else self.zone[0]

    @property
    def fold(self) -> Any:
        return 0 if self.rules is None else self.zone[1]

    @property
    def whole(self) -> Any:
        clock = self.hour, self.minute, self.second, self.microsecond
        return self.year, self.month, self.day, *clock, self.offset

    @property
    def tzinfo(self) -> Any:
        return Zone(self.zone) if isinstance(self.zone, int) else self.rules

    def utcoffset(self) -> Duration | None:
        return None if self.offset is None else Duration(self.offset * SECOND)

    def wall(self) -> int:
        return calendar.microseconds(self.whole[:7])

    def rank(self) -> Any:
        return self.wall() if self.offset is None else self.wall() - self.offset * SECOND

    def _order(self, other: Any) -> int:
        """In one zone, Python goes by the wall clock."""
        if is_a(other, dt.datetime) and self.rules is not None and self.rules is other.rules:
            return int(self.wall() - other.wall())
        return Ordered._order(self, other)

    def __eq__(self, other: Any) -> bool:
        if self._order(other) != 0:
            return False
        for each in () if self.rules is other.rules else (self, other):
            if each.rules is not None:
                _zones().check_unambiguous(each.rules, each.wall() // SECOND)
        return True

    def ask(self, kind: type, method: str, *arguments: Any) -> Any:
        if self.rules is None:
            return cpython.call(_ask, kind, self.whole, method, *arguments)
        moment = self.whole[:7], self.fold, _zones().key_of(self.rules)
        return cpython.call(_zones().ask, kind, *moment, method, *arguments)

    def tzname(self) -> Any:
        if self.rules is None:
            unsupported()
        return self.ask(str, "tzname")

    def time(self) -> Time:
        if self.fold:  # A Time has none.
            bail()
        return Time(self.hour, self.minute, self.second, self.microsecond)

    def date(self) -> Date:
        return Date(self.year, self.month, self.day)

    def replace(
        self,
        year: int = _SAME,
        month: int = _SAME,
        day: int = _SAME,
        hour: int = _SAME,
        minute: int = _SAME,
        second: int = _SAME,
        microsecond: int = _SAME,
        tzinfo: Any = _SAME,
        *,
        fold: int = _SAME,
    ) -> "DateTime":
        given = year, month, day, hour, minute, second, microsecond, tzinfo, fold
        fields = _replaced((*self.whole[:7], self.tzinfo, self.fold), given)
        return datetime_(*fields[:8], fold=fields[8])

    def moved(self, length: int) -> "DateTime":
        return in_zone(_fields_at(self.wall() + length), self.tzinfo, 0)

    def astimezone(self, tz: Any) -> "DateTime":
        if tz is None or self.offset is None:
            unsupported()
        return (
            self if self.rules is not None and _is_same(self.rules, tz) else at_utc(self.rank(), tz)
        )

    def timestamp(self) -> Any:
        if self.offset is not None:
            return (self.rank() - EPOCH) / SECOND
        if not is_local_time_utc() or not 1 < self.year < 9999:
            return self.ask(float, "timestamp")
        return (self.rank() - EPOCH) // SECOND + self.microsecond / 1e6

    def isoformat(self, sep: Any = "T", timespec: Any = "auto") -> Any:
        if not (is_constant(sep) and sep in ("T", " ") and timespec in ("auto", "seconds")):
            return self.ask(str, "isoformat", sep, timespec)
        text = date_text.write(self.whole, f"%Y-%m-%d{sep}%H:%M:%S")
        if timespec == "auto" and self.microsecond:
            text += date_text.write(self.whole, ".%f")
        return text if self.offset is None else text + date_text.write(self.whole, "%+")


class StructTime(Native):
    """`time.struct_time`, without its zone. Whether it is summer time is left open."""

    shows = ("tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec", "tm_wday", "tm_yday")
    moment: DateTime

    def __getitem__(self, at: int) -> Any:
        if not (is_constant(at) and 0 <= index(at) < 8):
            unsupported()
        if at < 6:
            return self.moment.whole[at]
        return self.moment.weekday() if at == 6 else calendar.day_of_year(*self.moment.whole[:3])

    def sliced(self, start: int | None, stop: int, step: int | None) -> Any:
        if not (step is None and (start is None or start >= 0) and 0 <= stop <= 6):
            unsupported()
        return self.moment.whole[start:stop]


def _field_at(at: int) -> property:
    def field(self: StructTime) -> Any:
        return self[at]

    return property(field)


for _at, _name in enumerate(StructTime.shows):
    setattr(StructTime, _name, _field_at(_at))


def _replaced(old: Any, new: Any) -> Any:
    fields: Any = ()
    for one, other in zip(old, new):
        fields += (one if type(other) is type(_SAME) else other,)
    return fields


def in_range(moment: int) -> int:
    if rare(not DAY <= moment < _END):
        bail()
    return moment


def _fields_at(moment: int) -> tuple[int, int, int, int, int, int, int]:
    return calendar.fields_of(in_range(moment))


def datetime_at(wall: int, zone: Any) -> DateTime:
    return DateTime(*_fields_at(wall), zone)


@at_compile_time
def _has_rules(kind: type) -> bool:
    return kind.__module__ == "zoneinfo"


@at_compile_time
def _zones() -> Any:
    from mapfold.compiler.library import zones

    return zones


def _is_same(rules: Any, tzinfo: Any) -> bool:
    return _has_rules(type(tzinfo)) and rules is tzinfo


def in_zone(fields: Any, tzinfo: Any, fold: int) -> DateTime:
    """From the seven fields that its wall clock shows."""
    has_rules = _has_rules(type(tzinfo))
    if rare(fold != 0) and not (has_rules and fold == 1):
        bail()
    if not has_rules:
        return DateTime(*fields, offset_of(tzinfo))  # type: ignore[call-arg]
    zone = _zones().at_wall(tzinfo, calendar.microseconds(fields) // SECOND, fold)
    return DateTime(*fields, zone)  # type: ignore[call-arg]


def at_utc(moment: int, tzinfo: Any) -> DateTime:
    moment = in_range(moment)
    if _has_rules(type(tzinfo)):
        zone = _zones().at_utc(tzinfo, moment // SECOND)
        return datetime_at(moment + zone[0] * SECOND, zone)
    offset: Any = offset_of(tzinfo)
    return datetime_at(moment + offset * SECOND, offset)


@at_compile_time
def is_written_here(format: Any) -> bool:
    return date_text.writing_steps(format) is not None and "%+" not in format


@at_compile_time
def counts_leap_seconds() -> bool:
    """As the C library does in zones such as `right/UTC`."""
    return time.gmtime(2e9).tm_sec != 20


@at_compile_time
def is_local_time_utc() -> bool:
    return time.tzname == ("UTC", "UTC") and not time.timezone and not counts_leap_seconds()


# CPython runs these two.


def _ask(whole: Any, method: str, *arguments: Any) -> Any:
    zone = None if whole[7] is None else dt.timezone(dt.timedelta(seconds=whole[7]))
    if method == "strftime" and zone and "Z" in arguments[0]:
        return None  # The name of its zone is not kept.
    return getattr(dt.datetime(*whole[:7]).replace(tzinfo=zone), method)(*arguments)


def _local_moment(timestamp: float) -> int | None:
    local = dt.datetime.fromtimestamp(timestamp)
    return None if local.fold else (local - dt.datetime.min) // MICROSECOND + DAY


# What `REPLACEMENTS` names


def date_(year: int, month: int, day: int) -> Date:
    made = Date(index(year), index(month), index(day))
    if rare(not calendar.is_date(made.year, made.month, made.day)):
        refuse(dt.date, year, month, day)
    return made


def datetime_(
    year: int,
    month: int,
    day: int,
    hour: int = 0,
    minute: int = 0,
    second: int = 0,
    microsecond: int = 0,
    tzinfo: Any = None,
    *,
    fold: int = 0,
) -> DateTime:
    days = index(year), index(month), index(day)
    clock = index(hour), index(minute), index(second), index(microsecond)
    if tzinfo is not None and not _has_rules(type(tzinfo)):
        offset_of(tzinfo)
    if rare(not (calendar.is_date(*days) and calendar.is_time(*clock))):
        refuse(dt.datetime, *days, *clock)
    return in_zone(days + clock, tzinfo, index(fold))


def from_text(whole: Any, function: Any, *arguments: Any) -> DateTime:
    if rare(whole is None or not (calendar.is_date(*whole[:3]) and calendar.is_time(*whole[3:7]))):
        refuse(function, *arguments)
    return DateTime(*whole)


def strptime(text: Any, format: Any, /) -> DateTime:
    steps = date_text.reading_steps(format)
    if steps is None or not isinstance(text, Str):
        unsupported()
    return from_text(date_text.read(text, steps), dt.datetime.strptime, text, format)


def fromisoformat(text: Any, /) -> DateTime:
    if not isinstance(text, Str):
        unsupported()
    fields: Any = _read_iso(text.at, text.end)
    if rare(fields[0] == 0):
        refuse(dt.datetime.fromisoformat, text)
    return DateTime(*fields[:7], None if fields[7] == _NAIVE else fields[7])  # type: ignore[call-arg]


@outline
def _read_iso(at: Ptr, end: Ptr) -> tuple[int, int, int, int, int, int, int, int]:
    """The seven fields and the offset. The year is 0 if CPython must judge the text."""
    days = date_text.read_iso_date(at, end)
    clock = days and date_text.read_iso_time(at + 10, end)
    if days is None or clock is None:
        return 0, 0, 0, 0, 0, 0, 0, 0
    hour, minute, second, microsecond, offset = clock
    if not (calendar.is_date(*days) and calendar.is_time(hour, minute, second, microsecond)):
        return 0, 0, 0, 0, 0, 0, 0, 0
    return *days, hour, minute, second, microsecond, _NAIVE if offset is None else offset


def date_fromisoformat(text: Any, /) -> Date:
    if not isinstance(text, Str):
        unsupported()
    days = date_text.read_iso_date(text.at, text.end) if text.size == 10 else None
    if rare(days is None or not calendar.is_date(*days)):
        refuse(dt.date.fromisoformat, text)
    return Date(*days or ())


def _moment(timestamp: Any) -> int:
    """As CPython rounds it. Near the ends of the calendar, it may fail in ways of its own."""
    if not isinstance(timestamp, int | float):
        unsupported()
    if counts_leap_seconds() or not -6e10 < timestamp < 2.5e11:
        bail()
    whole = int(timestamp)
    fraction = round((timestamp - whole) * 1e6) if isinstance(timestamp, float) else 0
    return EPOCH + whole * SECOND + fraction


def utcfromtimestamp(timestamp: Any, /) -> DateTime:
    return datetime_at(_moment(timestamp), None)


def fromtimestamp(timestamp: Any, /, tz: Any = None) -> DateTime:
    if tz is not None:
        return at_utc(_moment(timestamp), tz)
    if is_local_time_utc():
        return utcfromtimestamp(timestamp)
    return datetime_at(cpython.call(_local_moment, int, timestamp), None)


def whole_seconds(timestamp: Any) -> int:
    _moment(timestamp)
    return int(timestamp // 1)


def date_fromtimestamp(timestamp: Any, /) -> Date:
    return fromtimestamp(whole_seconds(timestamp)).date()
