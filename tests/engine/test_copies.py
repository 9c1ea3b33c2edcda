"""Values travel as copies, and combiners run on shares. Neither changes the answer."""

from decimal import Decimal
from statistics import median

import pytest

import mapfold
from mapfold import Job, JobError, UsageError

TIERS = [{"compile": False}, {"compile_above": 0}]


def numbers(line):
    yield int(line) % 2, int(line) ** 2


def mean(key, values):
    yield key, sum(values) / len(values)


def middle(key, values):
    yield key, median(values)


@pytest.fixture(autouse=True)
def _input(write):
    write("in", "".join(f"{n}\n" for n in range(3001)))


@pytest.mark.parametrize("size", [None, 1000])
def test_a_combiner_is_skipped_if_the_reducer_folds(size):
    plain, combined = (Job(numbers, mean, each).run("in", split_size=size) for each in (None, mean))
    assert list(combined) == list(plain)
    assert "Combine input records" not in combined.counters


@pytest.mark.parametrize("size", [None, 1000])
def test_a_combiner_that_changes_the_answer_fails_the_job(size):
    with pytest.raises(JobError, match=r"test_copies.py:\d+ the combiner changes the answer"):
        Job(numbers, middle, middle).run("in", split_size=size)


def test_a_combiner_is_not_trusted_on_shares_too_small_to_show_its_fault(write):
    write("in", "0\n2\n8\n")
    assert list(Job(numbers, middle, middle).run("in", split_size=4)) == [(0, 4)]


def test_a_combiner_changes_no_digit_of_a_float():
    def total(key, values):
        yield key, sum(values[::-1][::-1])

    def tenths(line):
        yield 0, int(line) / 10

    expected = list(Job(tenths, total).run("in"))
    assert list(Job(tenths, total, total).run("in", split_size=700)) == expected


def test_a_reducer_that_needs_its_combiner_is_told_so():
    job = Job(lambda line: [(0, line)], mean, lambda key, lines: [(key, len(lines))])
    with pytest.raises(JobError, match="It must take the mapper's values"):
        job.run("in")


@pytest.mark.parametrize("tier", TIERS)
def test_edits_to_values_on_disk_last(tier):
    def mark(row):
        row["odd"] = row["n"] % 2

    def reducer(key, rows):
        for row in rows:
            mark(row)
        yield key, sum(row.get("odd", 0) for row in rows)

    job = Job(lambda line: [(0, {"n": int(line)})], reducer)
    assert list(job.run("in", memory="64K", **tier)) == [(0, 1500)]


def test_values_that_are_only_read_stay_on_disk():
    def reducer(key, rows):
        first = [row["n"] for row in rows]
        yield key, (rows[0] is rows[-1], first == [row["n"] for row in rows])

    def reader(key, rows):
        yield key, (median(row["n"] for row in rows), max(row["n"] for row in rows), rows._loaded)

    for each, expected in (reducer, (False, True)), (reader, (1500, 3000, None)):
        job = Job(lambda line: [(0, {"n": int(line)})], each)
        assert list(job.run("in", memory="64K")) == [(0, expected)]


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(
    ("value", "one", "other"),
    [('{"old": t, "new": t}', '"new"', '"old"'), ("(t, t)", 1, 0), ("[t, t]", 1, 0)],
)
@pytest.mark.parametrize("between", ["", ", passing).then(None"])
def test_a_part_that_a_value_holds_twice_is_one_object(write, tier, value, one, other, between):
    job = f"""
    import mapfold
    def mapper(line):
        t = line.split()
        yield 0, {value}
    def passing(key, values):
        for value in values:
            t = list(value[{one}])
            yield key, {value}
    def reducer(key, values):
        total = 0
        for value in values:
            value[{one}].append("x")
            total += len(value[{other}])
        yield key, total
    job = mapfold.Job(mapper{between}, reducer)
    """
    assert list(mapfold.load(write("job.py", job)).run("in", **tier)) == [(0, 2 * 3001)]


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("made", ["object()", "Kind('none')", "{'a': object()}['a']"])
def test_a_sentinel_arrives_as_itself(write, tier, made):
    job = f"""
    class Kind:
        def __init__(self, name):
            self.name = name
    MISSING = {made}
    def mapper(line):
        yield 0, (MISSING if int(line) % 3 == 0 else int(line))
        yield 1, [MISSING]
    def reducer(key, values):
        yield key, sum(value is MISSING for value in values) + values.count([MISSING])
    """
    result = mapfold.load(write("job.py", job)).run("in", split_size=5000, memory="200K", **tier)
    assert list(result) == [(0, 1001), (1, 3001)]


def test_a_callers_sentinel_comes_back_as_itself():
    missing = object()
    job = Job(lambda line: [(0, missing)], lambda key, values: [(key, values[0])])
    assert list(job.run("in")) == list(job.run(records=["a"])) == [(0, missing)]


def test_an_identity_that_a_copy_would_lose_is_refused():
    absent = Decimal(0)

    def reducer(key, values):
        yield key, sum(value is absent for value in values)

    with pytest.raises(
        UsageError, match=r"test_copies.py:\d+ compares a value to absent with `is`"
    ):
        Job(lambda line: [(0, absent)], reducer).run("in")
