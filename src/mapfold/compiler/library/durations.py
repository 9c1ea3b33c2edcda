"""The parts of the `datetime` module that need no calendar, and what all its types share."""

import datetime as dt
from typing import Any, NoReturn

from mapfold.compiler.rules.table import intrinsic, rule
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core import calendar
from mapfold.compiler.runtime.core.calendar import DAY, SECOND
from mapfold.compiler.runtime.core.machine import (
    Native,
    at_compile_time,
    bail,
    is_constant,
    rare,
    unsupported,
)
from mapfold.compiler.runtime.core.memory import Comparable, index
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import Const, Unsupported, Value, type_of

MICROSECOND = dt.timedelta(microseconds=1)


class Ordered(Comparable):
    def rank(self) -> int:
        raise NotImplementedError

    def _order(self, other: Any) -> int:
        """How far it is after a value of its own kind."""
        if type(other) is not type(self):
            unsupported()
        if is_a(other, dt.datetime) and _is_naive(self) != _is_naive(other):
            unsupported()
        return int(self.rank() - other.rank())

    def __eq__(self, other: Any) -> bool:
        return self._order(other) == 0


def _is_naive(moment: Any) -> bool:
    return moment.offset is None


def is_a(value: Any, *kinds: type) -> bool:
    """Whether it is of one of these very types."""
    for kind in kinds:
        if type(value) is kind:
            return True
    return False


class Duration(Ordered):
    stands_for = dt.timedelta
    #: In microseconds.
    length: int

    @staticmethod
    def parts_for(constant: dt.timedelta) -> tuple[int]:
        if abs(constant // MICROSECOND) >= 1 << 63:
            raise Unsupported
        return (constant // MICROSECOND,)

    def rank(self) -> int:
        return self.length

    @property
    def days(self) -> int:
        return self.length // DAY

    @property
    def seconds(self) -> int:
        return self.length % DAY // SECOND

    @property
    def microseconds(self) -> int:
        return self.length % SECOND

    def total_seconds(self) -> float:
        return self.length / SECOND

    def __bool__(self) -> bool:
        return self.length != 0

    def __neg__(self) -> "Duration":
        return Duration(0) - self

    def __add__(self, other: Any) -> Any:
        if is_a(other, dt.date, dt.datetime):
            return other + self
        return _duration(self.length + length_of(other))

    def __sub__(self, other: Any) -> "Duration":
        return _duration(self._order(other))

    def __mul__(self, times: int) -> "Duration":
        return _duration(self.length * index(times))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> float:
        return self.length / length_of(other)

    def __floordiv__(self, other: Any) -> int:
        return self.length // length_of(other)


def _duration(length: int) -> Duration:
    return Duration(index(length))


def length_of(duration: Any) -> int:
    if not is_a(duration, dt.timedelta):
        unsupported()
    return int(duration.length)


class Zone(Native):
    stands_for = dt.timezone
    #: Seconds east of UTC.
    offset: int

    @staticmethod
    def parts_for(constant: dt.tzinfo) -> tuple[int]:
        offset = constant.utcoffset(None) if type(constant) is dt.timezone else None
        if offset is None or offset % dt.timedelta(minutes=1):
            raise Unsupported
        return (int(offset.total_seconds()),)


@intrinsic
def has_named_zones(lowering: Any) -> Value:
    """If so, a datetime must not reach Python, since a Zone does not keep its name."""
    zones = [getattr(each, "tzinfo", each) for each in lowering.opened.values()]
    fixed: list[Any] = [zone for zone in zones if type(zone) is dt.timezone]
    return Const(any(zone.__getinitargs__()[1:] for zone in fixed))


def offset_of(zone: Any) -> int | None:
    if zone is not None and not is_a(zone, dt.timezone):
        unsupported()
    return None if zone is None else zone.offset


class Time(Ordered):
    """A naive one."""

    stands_for = dt.time
    hour: int
    minute: int
    second: int
    microsecond: int

    @staticmethod
    def parts_for(constant: dt.time) -> tuple[int, ...]:
        if constant.tzinfo is not None:
            raise Unsupported
        return constant.hour, constant.minute, constant.second, constant.microsecond

    @property
    def whole(self) -> Any:
        return 1900, 1, 1, self.hour, self.minute, self.second, self.microsecond, None

    def rank(self) -> int:
        return calendar.microseconds(self.whole[:7])

    def isoformat(self) -> Any:
        text = date_text.write(self.whole, "%H:%M:%S")
        return text + date_text.write(self.whole, ".%f") if self.microsecond else text


def time_(hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> Time:
    clock = index(hour), index(minute), index(second), index(microsecond)
    if rare(not calendar.is_time(*clock)):
        refuse(dt.time, *clock)
    return Time(*clock)


def refuse(function: Any, *arguments: Any) -> NoReturn:
    """Raises ValueError if CPython does."""
    cpython.call_boxed(function, arguments)
    bail()


def timedelta_(
    days: Any = 0,
    seconds: Any = 0,
    microseconds: Any = 0,
    milliseconds: Any = 0,
    minutes: Any = 0,
    hours: Any = 0,
    weeks: Any = 0,
) -> Any:
    amounts = days, seconds, microseconds, milliseconds, minutes, hours, weeks
    if is_constant(amounts):
        return _made(dt.timedelta, amounts)
    length = 0
    for amount, unit in zip(amounts, (DAY, SECOND, 1, 1000, 60 * SECOND, 3600 * SECOND, 7 * DAY)):
        length += index(amount) * unit
    return _duration(length)


def timezone_(offset: Any) -> Any:
    return _made(dt.timezone, (offset,))


@at_compile_time
def _made(kind: Any, arguments: tuple[Any, ...]) -> Any:
    if not {*map(type, arguments)} <= {int, float, dt.timedelta}:
        raise Unsupported
    try:
        return kind(*arguments)
    except (ValueError, TypeError, OverflowError):
        raise Unsupported from None


@rule(abs)
def _absolute(lowering: Any, value: Value) -> Any:
    if type_of(value) is dt.timedelta:
        return lowering.call(Const(_without_sign), [value])
    return None


def _without_sign(duration: Any) -> Duration:
    return _duration(abs(duration.length))


def _formatted(value: Any, spec: Any = "") -> Any:
    if not isinstance(spec, Str):
        unsupported()
    if spec:
        return value.strftime(spec)
    return value.isoformat(" ") if is_a(value, dt.datetime) else value.isoformat()


def _duration_text(duration: Duration) -> Any:
    days, seconds = duration.days, duration.seconds
    text = f"{seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    if duration.microseconds:
        text += f".{duration.microseconds:06d}"
    return f"{days} {'day' if abs(days) == 1 else 'days'}, {text}" if days else text


@rule(str, format, with_callable=True)
def _as_text(lowering: Any, function: Any, value: Value, *spec: Value) -> Any:
    if type_of(value) in (dt.date, dt.datetime, dt.time) and len(spec) <= (function is format):
        return lowering.run(_formatted, value, *spec)
    if type_of(value) is dt.timedelta and spec == (Const(""),) * (function is format):
        return lowering.run(_duration_text, value)
    return None
