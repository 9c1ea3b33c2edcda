"""Dates give the answers of `datetime`. MAPFOLD_FUZZ_ROUNDS and _SEED widen the search."""

import datetime as dt
import os
import random
import time

import pytest

from tests.compiler.harness import compare, define, reason

ROUNDS = int(os.environ.get("MAPFOLD_FUZZ_ROUNDS", "8"))
SEED = int(os.environ.get("MAPFOLD_FUZZ_SEED", "0"))

NAMES = {name: getattr(dt, name) for name in ("date", "datetime", "timedelta", "timezone", "UTC")}
NAMES |= {"time": time, "clock": dt.time, "NOON": dt.time(12, 30)}
NAMES |= {"START": dt.datetime(2020, 2, 29, 12), "HOUR": dt.timedelta(hours=1)}
NAMES |= {"HOLIDAYS": {dt.date(2024, 1, 1)}, "WEST": dt.timezone(dt.timedelta(hours=-3.5), "NST")}

DAYS = ["2024-01-01", "2023-12-31", "2020-02-29", "2021-01-03", "1969-12-31", "1900-03-01"]
MOMENTS = [f"{day}{clock}" for day in DAYS for clock in ("T00:00:00", " 12:30", "T23:59:59.25")]
ZONED = [moment + zone for moment in MOMENTS[:9] for zone in ("Z", "+05:30", "-0800")]
STAMPS = ["0", "1700000000", "-1", "951782400", "1699162200", "1711846800"]
FRACTIONS = ["1.5", "-0.0000005", "1700000000.9999996", "0.0000025", "-86400.25"]
AWKWARD = [
    *("", "x", "2023-02-29", "2024-13-01", "0000-01-01", "20240101", "2024-W01-1", "2024-1-5"),
    *(
        "0001-01-01",
        "9999-12-31",
        "0999-05-05",
        "2024-01-01T24:00:00",
        "2024-01-01T10",
        "٢٠٢٤-01-01",
    ),
    *("2024-01-01T10:60", "2024-01-01T10:00:00.1234567", "2024-01-01T10:00+24:00", "2024-01-01T"),
    *(
        "0001-01-01T00:00+05:00",
        "9999-12-31T23:59-05:00",
        "2024-01-01T10:00+01:00:30",
        "nan",
        "inf",
    ),
    *(
        "2024-01-01T10:00.5",
        "2024-01-01T10:00:00.",
        "1e18",
        "-62135596800",
        "253402300800",
        "9" * 18,
    ),
]

DATE = """
d.year, d.month, d.day, d.weekday(), d.isoweekday(), d.toordinal(), d.isoformat(), str(d)
d.isocalendar()[:2], d.isocalendar().week, d.isocalendar()[2], f"{d:%Y-%m} {d}"
"%s!" % d, "{:%m} {}".format(d, d), str(sorted([d, d - timedelta(1)])[0]), isinstance(d, datetime)
d.strftime("%a %A %b %B %j %y %U %W %V %G %w %u é %%"), d.strftime("%H%z%f"), d.strftime("%e %D")
d < date(2021, 1, 3), d == START.date(), d >= date.fromisoformat("2020-02-29"), d != d
(d - date(2020, 3, 1)).days, str(d + timedelta(days=d.day)), str(d - HOUR), str(d + -HOUR)
str(d.replace(day=1)), str(max(d, START.date())), str(d - timedelta(weeks=1, days=d.weekday()))
str(d.replace(year=2023))
"""
DATETIME = """
d.hour, d.minute, d.second, d.microsecond, str(d.date()), d.tzinfo is None, d.isoformat(), str(d)
d.isoformat(timespec="seconds"), d.isoformat("_", "minutes"), d.strftime("%I:%M %p %f%z|%c")
d.timestamp(), str(d.replace(minute=0, microsecond=0)), str(HOUR * 30 + d), str(d - 2 * HOUR)
(e := d.replace(tzinfo=None) - START).days, e.seconds, e.microseconds, e.total_seconds(), e > HOUR
(e := START - d.replace(tzinfo=None)) // HOUR, e / HOUR, abs(e).days, bool(e), (e + e - HOUR).days
str(datetime(d.year, d.month, d.day, d.hour, tzinfo=timezone(timedelta(hours=2))))
"""
CLOCKS = """
str(d.time()), d.time() < NOON, clock(9) <= d.time() <= clock(d.day % 24, 30), d.time().minute
(t := d.timetuple()).tm_yday, t.tm_wday, t.tm_mon, t[3], t[:6], time.strftime("%b %d %H:%M", t)
"""
AWARE = """
str(d.astimezone(UTC)), str(d.astimezone(WEST)), d.utcoffset().seconds, d.strftime("%H%z")
d < datetime(2024, 1, 1, tzinfo=UTC), d == d.astimezone(WEST), (d - START.replace(tzinfo=WEST)).days
"""
CASES = [
    *[(DAYS, "date.fromisoformat(line)", each) for each in DATE.strip().split("\n")],
    *[
        (DAYS + MOMENTS + ZONED, "datetime.fromisoformat(line)", e)
        for e in DATETIME.strip().split("\n")
    ],
    *[(ZONED, "datetime.fromisoformat(line)", each) for each in AWARE.strip().split("\n")],
    *[(MOMENTS, "datetime.fromisoformat(line)", each) for each in CLOCKS.strip().split("\n")],
    (DAYS, "time.strptime(line, '%Y-%m-%d')", "d.tm_year, d.tm_mday, d.tm_yday, d.tm_sec"),
    (STAMPS + FRACTIONS, "time.gmtime(float(line))", "d[0:6], time.strftime('%j %a', d)"),
    (DAYS, "date(*[int(line[:4]), int(line[5:7]), int(line[8:])])", "str(d)"),
    (STAMPS, "int(line)", "str(datetime.utcfromtimestamp(d)), str(date.fromtimestamp(d))"),
    (FRACTIONS, "float(line)", "str(datetime.fromtimestamp(d, WEST)), str(date.fromtimestamp(d))"),
]


def mapper_for(value, expression):
    source = f"""
    def mapper(line):
        try:
            d = {value}
            yield 0, ({expression})
        except ValueError:
            yield 1, 0
    """
    return define(source, **NAMES)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("lines", "value", "expression"), CASES)
def test_dates_stay_in_the_kernel(lines, value, expression):
    lines = [*lines, "x", "2023-02-29"]
    assert not set(compare(mapper_for(value, expression), lines + AWKWARD)) & set(lines)


@pytest.mark.parametrize("zone", ["UTC0", "EST5EDT,M3.2.0,M11.1.0"])
def test_local_time_is_that_of_the_process(zone):
    expression = "str(d), d.timestamp(), time.localtime(float(line))[:6]"
    mapper = mapper_for("datetime.fromtimestamp(float(line))", expression)
    inverse = mapper_for("date.fromisoformat(line)", "time.mktime(d.timetuple())")
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            # The second 01:30 of that night needs `fold`.
            assert set(compare(mapper, [*STAMPS, *FRACTIONS, "1699165800"])) <= {"1699165800"}
            assert (compare(inverse, DAYS[:4], least=0) == []) == (zone == "UTC0")
    finally:
        time.tzset()


@pytest.mark.parametrize(
    "expression",
    [
        *("d < START", "d == START", "d.hour", "d.whole", "d + 1", "repr(d)", "d.rank()"),
        *("datetime.strptime(line, '%j').day", "datetime.strptime(line, '%d%d').day"),
        *("datetime.strptime(line, line).day", "date.today().day", "str(d.isocalendar())"),
    ],
)
def test_other_uses_are_left_to_cpython(expression):
    source = f"def mapper(line):\n d = date.fromisoformat(line)\n yield 0, {expression}"
    assert reason(define(source, **NAMES))


@pytest.mark.parametrize(
    "expression",
    [
        "'%s' % d",
        "'{:%m}'.format(d)",
        "d",
        "isinstance(d, datetime)",
    ],
)
def test_dates_in_containers_and_formats_are_never_wrong(expression):
    assert compare(mapper_for("date.fromisoformat(line)", expression), DAYS) == []


@pytest.mark.parametrize("expression", ["d in HOLIDAYS", "len({d, d})"])
def test_hashing_a_date_bails_out(expression):
    assert compare(mapper_for("date.fromisoformat(line)", expression), DAYS, least=0) == DAYS


def test_a_named_zone_affects_only_the_kernel_that_uses_it():
    named = mapper_for("datetime.fromisoformat(line)", "d.astimezone(WEST)")
    assert compare(named, ZONED, least=0) == ZONED
    assert compare(mapper_for("datetime.fromisoformat(line)", "d"), ZONED) == []


def test_only_time_keeps_a_wrong_weekday_or_a_leap_second():
    lines = ["Mon 2024-01-01 00", "Tue 2024-01-01 00", "Mon 2024-01-01 61"]
    arguments = "(line, '%a %Y-%m-%d %S')"
    assert compare(mapper_for(f"time.strptime{arguments}", "d.tm_wday"), lines) == lines[1:]
    assert compare(mapper_for(f"datetime.strptime{arguments}", "d.weekday()"), lines) == []


def test_every_kind_of_day():
    mapper = mapper_for(
        "date(1, 1, 1) + timedelta(int(line))",
        "str(d.replace()), d.toordinal(), d.isocalendar()[:]",
    )
    days = [*range(0, 3_652_059, 1801), *range(693_500, 693_700), *range(730_100, 730_500)]
    assert compare(mapper, list(map(str, days))) == []


FORMATS = [
    *("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M"),
    *("%a %b %d %H:%M:%S %Y", "%A, %B %d, %Y", "%Y年%m月%d日"),
]


def random_format(rng):
    kinds = ["Yy", "mbB", "d", "HI", "M", "S", "f", "z", "p", "aA"]
    chosen = rng.sample(kinds, rng.randint(1, 7))
    separators = [*"-/: ,T.1", "", "", "  ", "%%", "é"]
    return "".join(f"%{rng.choice(kind)}{rng.choice(separators)}" for kind in chosen)


def damaged(rng, text):
    at = rng.randrange(len(text) + 1)
    change = rng.choice([*"0123456789 :-+.Zzt\t٣", "", "", "", "00"])
    return rng.choice([text[:at] + change + text[at + rng.randint(0, 1) :]] * 5 + [text.upper()])


def random_moments(rng):
    for _ in range(60):
        zone = dt.timezone(dt.timedelta(minutes=rng.randint(-1439, 1439)))
        moment = dt.datetime.fromtimestamp(rng.uniform(-3e9, 5e9), zone)
        yield moment.replace(day=1) if (moment.month, moment.day) == (2, 29) else moment


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS + len(FORMATS)))
def test_generated_formats(seed):
    rng = random.Random(seed)
    format = FORMATS[seed] if seed < len(FORMATS) else random_format(rng)
    sound = [moment.strftime(format) for moment in random_moments(rng)]
    others = [damaged(rng, text) for text in sound * 4] + [text.replace("0", "") for text in sound]
    # The digits around the text must not be taken for part of it.
    value = f"datetime.strptime(('1' + line + '11')[1:-2], {format!r})"
    bailed = compare(mapper_for(value, f"str(d), d.strftime({format!r})"), sound + others)
    assert seed >= len(FORMATS) or not set(bailed) & set(sound)


@pytest.mark.parametrize("seed", range(SEED, SEED + 1 + ROUNDS // 20))
def test_generated_iso_text(seed):
    rng = random.Random(seed)
    sound = [
        moment.replace(tzinfo=rng.choice([None, moment.tzinfo])).isoformat(rng.choice("T "), spec)
        for moment in random_moments(rng)
        for spec in ("minutes", "seconds", "milliseconds", "auto")
    ]
    mapper = mapper_for("datetime.fromisoformat((line + ':11')[:-3])", "str(d), d.timestamp()")
    assert not set(compare(mapper, sound + [damaged(rng, text) for text in sound * 6])) & set(sound)
