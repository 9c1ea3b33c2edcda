"""Arrow's dates, times and durations. `Columns.count_lines` has checked their range."""

from typing import Any

from mapfold.compiler.library.dates import EPOCH, Date, at_utc, datetime_at
from mapfold.compiler.library.durations import Duration, Time
from mapfold.compiler.runtime.core import calendar
from mapfold.compiler.runtime.core.arithmetic import with_sign
from mapfold.compiler.runtime.core.calendar import DAY, SECOND

INTS_WRAP = True
#: The ordinal of 1970-01-01, and the milliseconds in a day.
_EPOCH, _MS = 719_163, DAY // 1000


class DayNumber(Date):
    """A date whose fields are worked out only if they are read. Comparing it needs none."""

    ordinal: int

    def toordinal(self) -> int:
        return self.ordinal

    def rank(self) -> int:
        return self.ordinal * DAY

    def weekday(self) -> int:
        return (self.ordinal + 6) % 7

    @property
    def whole(self) -> Any:
        return Date(*calendar.date_of(self.ordinal)).whole


def _field_at(at: int) -> property:
    def field(self: DayNumber) -> int:
        return calendar.date_of(self.ordinal)[at]

    return property(field)


for _at, _name in enumerate(Date.fields):
    setattr(DayNumber, _name, _field_at(_at))


def _microseconds(ticks: int, array: Any) -> int:
    """Nanoseconds are cut towards zero, as `sources/arrow.py` cuts them."""
    if array.detail <= SECOND:
        return int(ticks * (SECOND // array.detail))
    return int(with_sign(with_sign(ticks, ticks < 0) // 1000, ticks < 0))


def date_of(ticks: int, array: Any) -> DayNumber:
    ordinal = _EPOCH + ticks if array.size == 4 else (_EPOCH * _MS + ticks) // _MS
    return DayNumber(ordinal)  # type: ignore[call-arg]


def time_of(ticks: int, array: Any) -> Time:
    seconds, rest = divmod(_microseconds(ticks, array), SECOND)
    return Time(seconds // 3600, seconds // 60 % 60, seconds % 60, rest)


def duration_of(ticks: int, array: Any) -> Duration:
    return Duration(_microseconds(ticks, array))


def timestamp_of(ticks: int, array: Any) -> Any:
    moment = EPOCH + _microseconds(ticks, array)
    return datetime_at(moment, None) if array.zone is None else at_utc(moment, array.zone)
