"""The Gregorian calendar. Day 1 is 1 January of the year 1, as for `date.toordinal`."""

from mapfold.compiler.runtime.core.machine import below, choose, outline

INTS_WRAP = True
#: In microseconds.
SECOND = 1_000_000
DAY = 86_400 * SECOND

#: Years are counted here from 1 March, so that a leap day comes last. This many days of the year
#: 0 come before day 0.
_MARCH_TO_JANUARY = 305
_DAYS_IN_400_YEARS = 146_097


def is_date(year: int, month: int, day: int) -> bool:
    if not (below(year - 1, 9999) and below(month - 1, 12)):
        return False
    return below(day - 1, 28) or below(day - 1, _days_in_month(year, month))


@outline
def _days_in_month(year: int, month: int) -> int:
    return ordinal(year + month // 12, month % 12 + 1, 1) - ordinal(year, month, 1)


def is_time(hour: int, minute: int, second: int, microsecond: int) -> bool:
    return below(hour, 24) & below(minute, 60) & below(second, 60) & below(microsecond, SECOND)


def ordinal(year: int, month: int, day: int) -> int:
    year -= month < 3
    month = choose(month < 3, month + 9, month - 3)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
    return days + day - 1 - _MARCH_TO_JANUARY


@outline
def date_of(number: int) -> tuple[int, int, int]:
    """The inverse of `ordinal`."""
    quarters = 4 * (number + _MARCH_TO_JANUARY) + 3
    century, quarters = quarters // _DAYS_IN_400_YEARS, quarters % _DAYS_IN_400_YEARS | 3
    year, days = 100 * century + quarters // 1461, quarters % 1461 // 4
    month = (5 * days + 2) // 153
    day = days - (153 * month + 2) // 5 + 1
    return year + (month >= 10), choose(month >= 10, month - 9, month + 3), day


def weekday(year: int, month: int, day: int) -> int:
    return (ordinal(year, month, day) + 6) % 7


def day_of_year(year: int, month: int, day: int) -> int:
    return ordinal(year, month, day) - ordinal(year, 1, 0)


def iso_week(year: int, month: int, day: int) -> tuple[int, int]:
    """The year of this week's Thursday, and the number of the week in it."""
    thursday = ordinal(year, month, day) - weekday(year, month, day) + 3
    year = date_of(thursday)[0]
    return year, (thursday - ordinal(year, 1, 1)) // 7 + 1


def microseconds(fields: tuple[int, ...]) -> int:
    """Since day 0 began, for the seven fields of a datetime."""
    year, month, day, hour, minute, second, microsecond = fields
    clock = ((hour * 60 + minute) * 60 + second) * SECOND + microsecond
    return ordinal(year, month, day) * DAY + clock


def fields_of(moment: int) -> tuple[int, int, int, int, int, int, int]:
    """The inverse of `microseconds`."""
    year, month, day = date_of(moment // DAY)
    seconds = moment % DAY // SECOND
    return year, month, day, seconds // 3600, seconds // 60 % 60, seconds % 60, moment % SECOND
