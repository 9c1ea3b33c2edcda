"""`ZoneInfo` gives the answers of `datetime`, most of all where clocks change."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.compiler.fuzzing import generator
from tests.compiler.harness import compare, define, reason

#: Between them: half-hour shifts, a skipped day, and summer time that is a step back.
ZONES = ["America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "UTC"]
EXPRESSIONS = """
(e := u.astimezone(Z)), e.fold, e.hour, str(e), e.utcoffset(), e.timestamp(), e.astimezone(UTC)
(e := d.replace(tzinfo=Z)), e.isoformat(), e.replace(fold=1).timestamp(), e.astimezone(Z), e + HOUR
(e := datetime.fromtimestamp(u.timestamp(), Z)) - START, e - u, e > START, e <= u, e.replace(minute=1)
(e := u.astimezone(ZoneInfo("Asia/Kolkata")).astimezone(Z)).strftime("%H %Z %z"), e.tzname(), e.date()
datetime(d.year, d.month, d.day, d.hour, tzinfo=Z).astimezone(ZoneInfo("Europe/Paris")).isoformat()
""".strip().split("\n")


def around_changes(zone):
    """Times on either clock that are near one."""
    rng = generator("zones", zone.key)
    days = [datetime(2011, 1, 1, tzinfo=UTC) + timedelta(n) for n in range(800)]
    offset = lambda moment: moment.astimezone(zone).utcoffset()  # noqa: E731
    changes = [day for day in days if offset(day) != offset(day + timedelta(1))] or days[:1]
    near = [day + timedelta(minutes=30 * n) for day in changes for n in range(-24, 72)]
    far = [datetime.fromtimestamp(rng.uniform(1e8, 9e9), UTC) for _ in range(100)]
    moments = [*near, *(each - timedelta(microseconds=1) for each in near[::3]), *far]
    return [each.replace(tzinfo=None).isoformat() for each in moments]


def mapper_for(zone, expression):
    source = f"""
    def mapper(line):
        d = datetime.fromisoformat(line).replace(tzinfo=None)
        u = d.replace(tzinfo=UTC)
        yield 0, ({expression})
    """
    names = {"datetime": datetime, "UTC": UTC, "ZoneInfo": ZoneInfo, "HOUR": timedelta(hours=1)}
    return define(source, Z=zone, START=datetime(2011, 11, 6, 1, 30, tzinfo=zone), **names)


@pytest.mark.parametrize("at", range(len(ZONES)))
def test_zones_stay_in_the_kernel(at):
    zone = ZoneInfo(ZONES[at])
    lines, ends = around_changes(zone), ["0001-01-01T00:00", "1850-01-01", "9999-12-31T23:00"]
    for expression in EXPRESSIONS if at == 0 else EXPRESSIONS[:2]:
        assert set(compare(mapper_for(zone, expression), lines + ends)) <= set(ends)


@pytest.mark.parametrize("use", [" == u", ".time()", ".replace(tzinfo=None)"])
def test_a_repeated_time_is_left_to_cpython_where_its_fold_would_show(use):
    zone = ZoneInfo(ZONES[0])
    assert compare(mapper_for(zone, f"u.astimezone(Z){use}"), around_changes(zone), least=0.9)


def test_a_copy_of_a_zone_is_another_zone():
    zone = ZoneInfo.no_cache(ZONES[0])
    mapper = mapper_for(zone, "u.astimezone(Z) - d.replace(tzinfo=ZoneInfo('America/New_York'))")
    lines = around_changes(zone)
    assert reason(mapper) or compare(mapper, lines, least=0) == lines
