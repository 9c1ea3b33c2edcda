"""Dates, datetimes and timedeltas as keys and values. `runtime/shuffle/compounds.py` has the like.

A date travels as its `str`, which sorts as it does, and is what its partition goes by.
"""

import datetime as dt
from typing import Any

from mapfold.compiler.library.dates import Date, DateTime
from mapfold.compiler.library.durations import Duration, has_named_zones, is_a
from mapfold.compiler.runtime.core.machine import Ptr, bail, load, outline, store, unsupported
from mapfold.compiler.runtime.core.memory import find_byte
from mapfold.compiler.runtime.shuffle import keys, marshalling
from mapfold.compiler.runtime.text import date_text

_DATE_SIZE = len("YYYY-MM-DD")
#: No offset has this many seconds.
_NAIVE = 1


def payload(value: Any) -> Any:
    if is_a(value, dt.datetime) and value.offset is not None and has_named_zones():
        unsupported()
    return value.length if is_a(value, dt.timedelta) else str(value)


@outline
def _parse(at: Ptr, end: Ptr) -> tuple[int, int, int, int, int, int, int, int]:
    """The seven fields and the offset. The year is 0 if a kernel cannot hold it."""
    days = date_text.read_iso_date(at, end)
    clock = days and date_text.read_iso_time(at + _DATE_SIZE, end)
    if days is None or clock is None:
        return 0, 0, 0, 0, 0, 0, 0, 0
    hour, minute, second, microsecond, offset = clock
    return *days, hour, minute, second, microsecond, _NAIVE if offset is None else offset


def _from_text(at: Ptr, end: Ptr, form: Any) -> Any:
    fields: Any = _parse(at, end)
    aware = bool(form.names)
    if not fields[0] or (end - at == _DATE_SIZE) != (form.kind is dt.date):
        return None
    if form.kind is dt.date:
        return Date(*fields[:3])
    if (fields[7] != _NAIVE) != aware:
        return None
    fields = fields if aware else (*fields[:7], None)
    return DateTime(*fields)


def read_marshalled(at: Ptr, form: Any) -> Any:
    found = marshalling.read_wrapped(at, form.parts[0])
    if found is None:
        return None
    held, end = found
    value = Duration(held) if form.kind is dt.timedelta else _from_text(held.at, held.end, form)
    return None if value is None else (value, end)


def write_key(to: Ptr, key: Any) -> Ptr:
    if is_a(key, dt.datetime) and key.offset is not None:
        bail()
    end = keys.write_key(to, str(key))
    store(to, keys.DATETIME if is_a(key, dt.datetime) else keys.DATE)
    return end


def read_key(at: Ptr, form: Any) -> Any:
    if load(at) != (keys.DATE if form.kind is dt.date else keys.DATETIME):
        return None
    end = find_byte(at + 1, at + 64, keys.END)
    key = _from_text(at + 1, end, form)
    return None if key is None else (key, end + 1)
