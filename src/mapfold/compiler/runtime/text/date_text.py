"""Reading and writing dates in constant formats.

A reader follows only the choices that `strptime` tries first, and gives None where they fail.
What is wrong then, if anything, is for CPython to say.
"""

import re
import time
from typing import Any

from mapfold.compiler.runtime.core import calendar
from mapfold.compiler.runtime.core.machine import (
    MAX_PARTS,
    Ptr,
    at_compile_time,
    below,
    choose,
    data,
    load,
    outline,
    store,
)
from mapfold.compiler.runtime.core.memory import copy, low_bits, reserve, same
from mapfold.compiler.runtime.core.state import local
from mapfold.compiler.runtime.text.strings import Str

INTS_WRAP = True
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMES = {"B": _MONTHS.split(), "A": _DAYS.split(), "p": ["AM", "PM"]}
_NAMES |= {key.lower(): [name[:3] for name in _NAMES[key]] for key in "BA"}
#: In a table of names, each has this many bytes, of which the last is its size.
_ENTRY = 16
_LOWER_CASE = 0x2020202020202020
_ZERO, _SPACE, _PLUS, _MINUS, _COLON, _POINT, _T, _Z = b"0 +-:.TZ"

#: What is read: the seven fields of a datetime, then these.
_OFFSET, _AFTERNOON, _WEEKDAY, _UNUSED = 7, 8, 9, 10
_DEFAULTS = (1900, 1, 1, 0, 0, 0, 0, None, 0, None, 0)


def _table(directive: str) -> bytes | None:
    """None unless the locale has the C names."""
    names = _NAMES[directive]
    samples = [(2001, 1 + at, 1, 12 * at % 24, 0, 0, at % 7, 1, 0) for at in range(len(names))]
    if [time.strftime(f"%{directive}", sample) for sample in samples] != names:
        return None
    return b"".join([name.encode().ljust(_ENTRY - 1) + bytes([len(name)]) for name in names])


# Reading. Each of these gives a number and the place after it, or None.


def _digit(at: Ptr, end: Ptr) -> bool:
    return (at < end) & below(load(at) - _ZERO, 10)


def _digits(at: Ptr, end: Ptr, places: tuple[int, ...]) -> tuple[int, Ptr] | None:
    number, sound = 0, end - at >= len(places)
    for place in places:
        digit = load(at + place) - _ZERO
        number, sound = 10 * number + digit, sound & below(digit, 10)
    return (number, at + len(places)) if sound else None


def _short_year(at: Ptr, end: Ptr) -> tuple[int, Ptr] | None:
    found = _digits(at, end, (0, 1))
    return found and (found[0] + choose(found[0] < 69, 2000, 1900), found[1])


def _number(at: Ptr, end: Ptr, least: int, most: int) -> tuple[int, Ptr] | None:
    """Of one digit or two."""
    first, two = load(at) - _ZERO, _digit(at + 1, end)
    number = choose(two, 10 * first + load(at + 1) - _ZERO, first)
    sound = _digit(at, end) & below(number - least, most + 1 - least)
    return (number, at + 1 + two) if sound else None


def _fraction(at: Ptr, end: Ptr) -> tuple[int, Ptr] | None:
    number, unit = 0, calendar.SECOND
    while unit > 1 and _digit(at, end):
        unit //= 10
        number += unit * (load(at) - _ZERO)
        at += 1
    return (number, at) if unit < calendar.SECOND else None


def _name(at: Ptr, end: Ptr, table: bytes) -> tuple[int, Ptr] | None:
    number, size = _find_name(at, end, data(table), len(table) // _ENTRY)
    return (number, at + size) if size else None


@outline
def _find_name(at: Ptr, end: Ptr, entry: Ptr, count: int) -> tuple[int, int]:
    number = 0
    while number < count:
        number += 1
        size = load(entry + _ENTRY - 1)
        if not (at[0] ^ entry[0]) & ~_LOWER_CASE & low_bits(8 * size) and size <= end - at:
            return number, choose((size <= 8) | (load(at + 8) | 0x20 == load(entry + 8)), size, 0)
        entry += _ENTRY
    return 0, 0


def _offset(at: Ptr, end: Ptr) -> tuple[int, Ptr] | None:
    """Seconds east of UTC."""
    sign = load(at) if at < end else 0
    if sign == _Z:
        return 0, at + 1
    hours = _digits(at + 1, end, (0, 1))
    if hours is None or hours[0] > 23 or (sign != _PLUS and sign != _MINUS):
        return None
    minutes = _digits(at + 3 + (load(at + 3) == _COLON), end, (0, 1))
    if minutes is None or minutes[0] > 59:
        return None
    after, seconds = minutes[1], 3600 * hours[0] + 60 * minutes[0]
    if after < end and below(load(after) - _ZERO, 11):  # A digit or a colon may begin seconds.
        return None
    return choose(sign == _MINUS, -seconds, seconds), after


def _spaces(at: Ptr, end: Ptr) -> tuple[int, Ptr] | None:
    after = at
    while after < end and load(after) == _SPACE:
        after += 1
    return (0, after) if after > at else None


def _literal(at: Ptr, end: Ptr, text: Any) -> tuple[int, Ptr] | None:
    found = end - at >= text.size and same(at, text.at, text.size)
    return (0, at + text.size) if found else None


#: For each directive: the field, its reader and that reader's other arguments.
_READERS: dict[str, tuple[Any, ...]] = {
    "Y": (0, _digits, (0, 1, 2, 3)),
    "y": (0, _short_year),
    "m": (1, _number, 1, 12),
    "d": (2, _number, 1, 31),
    "H": (3, _number, 0, 23),
    "I": (3, _number, 1, 12),
    "M": (4, _number, 0, 59),
    "S": (5, _number, 0, 59),
    "f": (6, _fraction),
    "z": (_OFFSET, _offset),
}
_NAME_FIELDS = {"b": 1, "B": 1, "p": _AFTERNOON, "a": _WEEKDAY, "A": _WEEKDAY}


@at_compile_time
def reading_steps(format: Any) -> tuple[Any, ...] | None:
    """None for a format that we do not read."""
    if type(format) is not str or re.search(r"[^\S ]|(?![0-9])\d|[\ud800-\udfff]", format):
        return None
    steps: list[tuple[Any, ...]] = []
    taken = []
    for piece in re.findall(r"%.?| +|[^% ]+", format):
        key = piece[1:]
        if piece[0] != "%" or key == "%":
            text = piece.replace("%%", "%")
            steps.append((_UNUSED, _spaces) if piece[0] == " " else (_UNUSED, _literal, text))
            continue
        if key in _NAME_FIELDS and (table := _table(key)):
            steps.append((_NAME_FIELDS[key], _name, table))
        elif key in _READERS:
            steps.append(_READERS[key])
        else:
            return None
        taken.append(steps[-1][0])
    return tuple(steps) if len(steps) <= MAX_PARTS and len(set(taken)) == len(taken) else None


def read(text: Str, steps: Any, any_weekday: bool = True) -> Any:
    """The seven fields of a datetime and its offset. The day may be too late for its month."""
    at = text.at
    fields: Any = _DEFAULTS
    for step in steps:
        found = step[1](at, text.end, *step[2:])
        if found is None:
            return None
        fields, at = (*fields[: step[0]], found[0], *fields[step[0] + 1 :]), found[1]
    if at != text.end:
        return None
    named = None if any_weekday else fields[_WEEKDAY]
    if named is not None and named != calendar.weekday(*fields[:3]) + 1:
        return None
    hour = fields[3] % 12 + 12 * (fields[_AFTERNOON] == 2) if _counts_twelve(steps) else fields[3]
    return (*fields[:3], hour, *fields[4:_AFTERNOON])


@at_compile_time
def _counts_twelve(steps: Any) -> bool:
    return _READERS["I"] in steps


def read_iso_date(at: Ptr, end: Ptr) -> tuple[int, int, int] | None:
    year = _digits(at, end, (0, 1, 2, 3))
    month = year and _pair(at + 4, end, _MINUS)
    day = month and _pair(at + 7, end, _MINUS)
    return year and month and day and (year[0], month[0], day[0])


def _pair(at: Ptr, end: Ptr, separator: int) -> tuple[int, Ptr] | None:
    return _digits(at + 1, end, (0, 1)) if load(at) == separator else None


def read_iso_time(at: Ptr, end: Ptr) -> Any:
    """What follows a date: four fields and an offset."""
    if at == end:
        return 0, 0, 0, 0, None
    hour = _digits(at + 1, end, (0, 1)) if load(at) == _T or load(at) == _SPACE else None
    minute = hour and _pair(at + 3, end, _COLON)
    if hour is None or minute is None or hour[0] > 23:
        return None
    second, at = _pair(at + 6, end, _COLON) or (0, at + 6)
    fraction = 0
    if at > minute[1] and load(at) == _POINT:
        fraction, at = _fraction(at + 1, end) or (0, at)
    if at == end:
        return hour[0], minute[0], second, fraction, None
    offset = _offset(at, end)
    return (
        (hour[0], minute[0], second, fraction, offset[0]) if offset and offset[1] == end else None
    )


# Writing. Each of these takes a place and a number, and gives the place after it.


def _write_digits(to: Ptr, number: int, units: tuple[int, ...]) -> Ptr:
    for unit in units:
        store(to, _ZERO + number // unit % 10)
        to += 1
    return to


def _write_name(to: Ptr, number: int, table: bytes) -> Ptr:
    entry = data(table) + _ENTRY * number
    return copy(to, entry, load(entry + _ENTRY - 1))


def _write_offset(to: Ptr, seconds: int | None, colon: bool) -> Ptr:
    if seconds is None:
        return to
    store(to, choose(seconds < 0, _MINUS, _PLUS))
    minutes = choose(seconds < 0, -seconds, seconds) // 60
    store(_write_digits(to + 1, minutes // 60, (10, 1)), _COLON)
    return _write_digits(to + 3 + colon, minutes % 60, (10, 1))


def _quantity(fields: Any, name: str) -> Any:
    """The number that a directive shows."""
    year, month, day = fields[:3]
    if name in "YymdHMSfz":
        return fields[max("YmdHMSfz".find(name), 0)]
    if name in "bB":
        return month - 1
    if name in "Ip":
        return (fields[3] + 11) % 12 + 1 if name == "I" else fields[3] // 12
    if name in "GV":
        return calendar.iso_week(year, month, day)[name == "V"]
    weekday = calendar.weekday(year, month, day)
    if name in "wU":
        weekday = (weekday + 1) % 7
    if name in "aAwu":
        return weekday + (name == "u")
    number = calendar.day_of_year(year, month, day)
    return number if name == "j" else (number + 6 - weekday) // 7


_WIDTHS = {"Y": 4, "G": 4, "f": 6, "j": 3, "w": 1, "u": 1, **dict.fromkeys("ymdHIMSUWV", 2)}


@at_compile_time
def writing_steps(format: Any) -> tuple[Any, ...] | None:
    """None for a format that we do not write. `%+` is ours, for an offset with a colon."""
    if type(format) is not str or re.search(r"[\0\ud800-\udfff]", format):
        return None
    steps: list[Any] = []
    for piece in re.findall(r"(?s)%.?|[^%]+", format):
        key = piece[1:]
        if piece[0] != "%" or key == "%":
            steps.append(piece.replace("%%", "%"))
        elif key in _WIDTHS:
            steps.append((key, _write_digits, tuple([10**n for n in range(_WIDTHS[key])][::-1])))
        elif key in _NAMES and (table := _table(key)):
            steps.append((key, _write_name, table))
        elif key in ("z", "+"):
            steps.append(("z", _write_offset, key == "+"))
        else:
            return None
    return tuple(steps) if len(steps) <= MAX_PARTS else None


def write(fields: Any, format: Any) -> Str:
    """`fields` are the seven of a datetime and its offset."""
    start = reserve(_ENTRY * format.size)
    local.arena = end = write_at(start, fields, format)
    return Str(start, end - start, format.ascii)


def write_at(to: Ptr, fields: Any, format: Any) -> Ptr:
    for step in writing_steps(format) or ():
        if isinstance(step, Str):
            to = copy(to, step.at, step.size)
        else:
            to = step[1](to, _quantity(fields, step[0]), step[2])
    return to
