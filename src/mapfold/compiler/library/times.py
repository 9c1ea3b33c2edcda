"""The calendar functions of the `time` module."""

import time
from typing import Any

from mapfold.compiler.library import dates
from mapfold.compiler.library.dates import StructTime
from mapfold.compiler.runtime.core.machine import bail, unsupported
from mapfold.compiler.runtime.text import date_text
from mapfold.compiler.runtime.text.strings import Str


def gmtime(timestamp: Any, /) -> StructTime:
    return StructTime(dates.utcfromtimestamp(dates.whole_seconds(timestamp)))


def localtime(timestamp: Any, /) -> StructTime:
    return StructTime(dates.fromtimestamp(dates.whole_seconds(timestamp)))


def strptime(text: Any, format: Any, /) -> StructTime:
    steps = date_text.reading_steps(format)
    if steps is None or not isinstance(text, Str):
        unsupported()
    # `time` keeps the weekday that the text names, even if it is the wrong one.
    whole = date_text.read(text, steps, any_weekday=False)
    return dates.from_text(whole, time.strptime, text, format).timetuple()


def strftime(format: Any, fields: Any, /) -> Any:
    if not isinstance(fields, StructTime) or not dates.is_written_here(format):
        unsupported()
    if "%z" in format or "%f" in format:
        unsupported()
    return fields.moment.strftime(format)


def mktime(fields: Any, /) -> float:
    if not isinstance(fields, StructTime) or not dates.is_local_time_utc():
        unsupported()
    if fields.moment.year < 1970:  # Where it may fail depends on the system.
        bail()
    return float(fields.moment.timestamp())
