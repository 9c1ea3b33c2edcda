"""`zoneinfo.ZoneInfo`, for a zone that is known while compiling.

CPython surveys each *stretch* of about six days when a kernel first meets it: the offset before and
after its change, if it has one, and when that is. Times here are in seconds since day 0 began.
"""

import datetime as dt
from bisect import bisect_left
from functools import cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from mapfold.compiler.linking import Memo
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import address_of, at_compile_time, bail, choose, rare
from mapfold.compiler.runtime.core.memory import greatest, least
from mapfold.compiler.values import Unsupported

INTS_WRAP = True
_DAY = 86_400
_STRETCH_BITS = 19
#: A survey reaches this far past both ends, so that it serves for the wall clock as for UTC.
_MARGIN = 2 * _DAY
_EPOCH = dt.date(1970, 1, 1).toordinal() * _DAY
_STRETCHES = ((dt.date.max.toordinal() + 2) * _DAY >> _STRETCH_BITS) + 1
#: A survey is one word. It has two offsets in minutes, each raised by this to fit 12 bits.
_BIAS = 2048


@at_compile_time
def zone_info(key: Any) -> ZoneInfo:
    try:
        return ZoneInfo(key)
    except Exception:
        raise Unsupported from None


def zone_named(key: Any) -> ZoneInfo:
    return zone_info(key)


@at_compile_time
def key_of(zone: Any) -> str:
    if type(zone) is not ZoneInfo or zone.key is None or zone_info(zone.key) is not zone:
        raise Unsupported("uses a time zone that is not `timezone` or `ZoneInfo(key)`")
    return zone.key


@at_compile_time
@cache
def _surveys(key: str) -> Memo:
    return Memo(8 * _STRETCHES)


def _survey(key: str, stretch: int) -> int | None:
    """Run by CPython. None for two changes, or an offset with seconds. None lasts under a day."""
    zone, start = ZoneInfo(key), (stretch << _STRETCH_BITS) - _MARGIN
    times = range(start - _EPOCH, start - _EPOCH + (1 << _STRETCH_BITS) + 2 * _MARGIN + _DAY)

    def offset(time: int) -> Any:
        return dt.datetime.fromtimestamp(time, zone).utcoffset()

    daily = list(map(offset, times[::_DAY]))
    before, after = (each / dt.timedelta(minutes=1) for each in (daily[0], daily[-1]))
    if sum(one != other for one, other in pairwise(daily)) > 1 or before % 1 or after % 1:
        return None
    last = (len(daily) - 1) * _DAY
    change = before != after and bisect_left(
        times, True, hi=last, key=lambda t: offset(t) != daily[0]
    )
    return change << 24 | int(after) + _BIAS << 12 | int(before) + _BIAS


def _around(zone: Any, time: int) -> tuple[int, int, int]:
    """The offsets before and after a change, and its time in UTC."""
    surveys, stretch = address_of(_surveys(key_of(zone))), time >> _STRETCH_BITS
    if rare(surveys[stretch] == 0):
        surveys[stretch] = cpython.call(_survey, int, key_of(zone), stretch)
    word = surveys[stretch]
    change = (stretch << _STRETCH_BITS) - _MARGIN + (word >> 24)
    return 60 * ((word & 0xFFF) - _BIAS), 60 * ((word >> 12 & 0xFFF) - _BIAS), change


def at_wall(zone: Any, wall: int, fold: int) -> tuple[int, int, Any]:
    """The `zone` field of a DateTime. A skipped or repeated time has the old offset at fold 0."""
    before, after, change = _around(zone, wall)
    change += choose(fold != 0, least(before, after), greatest(before, after))
    return choose(wall < change, before, after), fold, zone


def at_utc(zone: Any, time: int) -> tuple[int, int, Any]:
    before, after, change = _around(zone, time)
    is_repeat = (time >= change) & (time < change + before - after)
    return choose(time < change, before, after), +is_repeat, zone


def check_unambiguous(zone: Any, wall: int) -> None:
    """A skipped or repeated time equals none in another zone."""
    if rare(at_wall(zone, wall, 0)[0] != at_wall(zone, wall, 1)[0]):
        bail()


def ask(fields: Any, fold: int, key: str, method: str, *arguments: Any) -> Any:
    """Run by CPython."""
    moment = dt.datetime(*fields).replace(tzinfo=ZoneInfo(key), fold=fold)
    return getattr(moment, method)(*arguments)
