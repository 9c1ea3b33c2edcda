"""What a job may be made of, on worker processes."""

import functools
import math
from collections import Counter, namedtuple
from datetime import date, time
from fractions import Fraction
from pathlib import Path

import pytest

import mapfold
from mapfold import Job, JobError, Text, UsageError

Sale = namedtuple("Sale", "item price")


def words(line):
    for word in line.split():
        yield word, 1


def numbers(line):
    key, number = line.split()
    yield key, int(number)


def total(key, values):
    yield key, sum(values)


def collect(key, values):
    yield key, list(values)


@pytest.fixture
def run(write):
    def run(job, text, **options):
        return list(job.run(write("in", text), **options))

    return run


def test_steps_follow_one_another(run):
    job = Job(words, total).then(lambda word, n: [(n, word)], collect)
    longer = job.then(lambda n, found: [(None, len(found))]).then(reducer=total)
    assert run(job, "b a c\nb c\n") == [(1, ["a"]), (2, ["b", "c"])]
    assert run(longer, "b a c\nb c\n", split_size=3) == [(None, 3)]


def test_each_step_has_its_own_counters(write):
    counters = Job(words, total).then(reducer=total).run(write("in", "a a b\n")).counters
    assert (counters["Map output records"], counters["Step 2: Map input records"]) == (3, 2)


def test_an_empty_input_runs_every_step(run):
    assert run(Job(words, total).then(reducer=total), "", output="out", reducers=2) == []
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == dict.fromkeys(
        ["_SUCCESS", "part-r-00000", "part-r-00001"], ""
    )


def test_values_follow_inputs_as_listed_then_files_by_name(write):
    for name in ("d/b", "d/a/z", "d/B", "d/a0", "last", "first"):
        write(name, "1\n2\n")
    job = Job(lambda line, source: [(0, f"{source}:{line}")], collect)
    names = ["first", "d/B", "d/a/z", "d/a0", "d/b", "last"]
    expected = [(0, [f"{name}:{n}" for name in names for n in (1, 2)])]
    assert list(job.run("first", ["d", Path("last")], split_size=2)) == expected


def test_source_may_be_keyword_only(run):
    assert run(Job(lambda line, *, source: [(source, line)]), "a\n") == [("in", "a")]


@pytest.mark.parametrize("memory", ["16K", None])
def test_sorting_values_is_stable(run, memory):
    values = [(n * 7919 % 13, n) for n in range(5000)]
    text = "".join(f"{a} {b}\n" for a, b in values)

    def mapper(line):
        yield 0, tuple(map(int, line.split()))

    by_first = Job(mapper, collect, sort_values=lambda value: -value[0])
    assert run(by_first, text, memory=memory) == [(0, sorted(values, key=lambda v: -v[0]))]
    assert run(Job(mapper, collect, sort_values=True), text, memory=memory) == [(0, sorted(values))]


def test_a_hot_key_lives_on_disk_and_reads_like_a_list(write):
    def reducer(key, values):
        yield "in memory", isinstance(values, list)
        yield "reads", (len(values), values[0], values[-1], values[5:8], 77 in values)
        yield "twice", list(values) == list(values) == list(range(20_000))
        yield "backwards", next(reversed(values))
        values.sort(reverse=True)
        yield "sorted", values[:2]

    write("in", "".join(f"k {n}\n" for n in range(20_000)))
    small, large = (dict(Job(numbers, reducer).run("in", memory=size)) for size in ("64K", "1G"))
    assert (small.pop("in memory"), large.pop("in memory")) == (False, True)
    assert small == large
    assert small["reads"] == (20_000, 0, 19_999, [5, 6, 7], True)


def test_fold_tables_spill(write):
    write("in", "".join(f"k{n % 5000} {n}\n" for n in range(20_000)))
    small, large = (Job(numbers, total).run("in", memory=m, workers=1) for m in ("64K", "1G"))
    assert list(small) == list(large)
    assert small.counters["Spilled Records"] > large.counters["Spilled Records"] == 5000


def test_a_folded_float_sum_is_exact(run):
    values = [1e16, 0.1, -1e16, 0.2] * 50
    job = Job(lambda line: [(0, float(line))], total)
    text = "".join(f"{value}\n" for value in values)
    assert run(job, text) == run(job, text, split_size=400) == [(0, math.fsum(values))]
    assert list(job.run(records=text.split())) == [(0, math.fsum(values))]


def test_values_that_cannot_fold_get_the_real_reducer(write):
    def mapper(line):
        mapfold.count("lines")
        yield 0, Fraction(line)

    result = Job(mapper, total).run(write("in", "0.10\n0.2\n"))
    assert repr(list(result)) == "[(0, Fraction(3, 10))]"
    assert result.counters["lines"] == 2


@pytest.mark.parametrize("odd", ["nan", "0"])
def test_pruning_never_changes_the_answer(write, odd):
    def lowest(key, values):
        yield key, sorted(values)[:2]

    lines = ["7", "8", "9", "6", "5", odd, "4", "3", "2", "1", "9", "0"]
    write("in", "".join(f"{line:<3}\n" for line in lines))
    expected = repr(list(lowest(0, map(float, lines))))
    for size in (12, 16, 20, 48):
        result = Job(lambda line: [(0, float(line))], lowest).run("in", split_size=size)
        assert repr(list(result)) == expected
        assert (result.counters["Spilled Records"] < len(lines)) == (odd == "0")


def test_a_combiner_runs_and_is_counted(write):
    def union(key, sets):
        yield key, set().union(*sets)

    job = Job(lambda line: [(line[0], {line})], union, union)
    result = job.run(write("in", "ab\nac\nab\nb\n"))
    assert list(result) == [("a", {"ab", "ac"}), ("b", {"b"})]
    assert result.counters["Combine input records"] == 4
    assert result.counters["Combine output records"] == 2


def test_a_value_is_taken_as_it_was_when_yielded(run):
    def mapper(line):
        seen = {"words": []}
        for word in line.split():
            seen["words"].append(word)
            yield 0, (seen,)

    expected = [({"words": ["a"]},), ({"words": ["a", "b"]},)]
    assert run(Job(mapper, collect), "a b\n") == [(0, expected)]
    assert run(Job(mapper), "a b\n") == [(0, value) for value in expected]


def test_a_value_may_hold_itself(run):
    def mapper(line):
        ring = [line]
        ring.append(ring)
        yield 0, ring

    assert run(Job(mapper, lambda key, rings: [(key, rings[0][1][1][0])]), "a\n") == [(0, "a")]


def test_values_without_an_order_cannot_be_sorted(run):
    with pytest.raises(JobError, match="make sort_values a key function"):
        run(Job(lambda line: [(0, {"a": line})], collect, sort_values=True), "a\nb\n")


def test_one_time_in_two_zones_is_one_key(run):
    job = Job(lambda line: [(time.fromisoformat(line), 1)], total)
    assert [n for _, n in run(job, "10:00+00:00\n11:00+01:00\n", reducers=5, split_size=12)] == [2]


def test_keys_are_equal_as_in_python_and_in_one_order(run):
    keys = [(1, "a"), date(2020, 1, 1), b"b", "s", math.nan, 1.0, 1, True, -2, None, float("nan")]
    job = Job(lambda line: [(key, 1) for key in keys], total)
    assert repr(run(job, "go\n")) == repr(
        [
            (None, 1),
            (-2, 1),
            (1.0, 3),
            (math.nan, 2),
            ("s", 1),
            (b"b", 1),
            (keys[1], 1),
            (keys[0], 1),
        ]
    )


def test_setup_and_cleanup_run_around_each_task(run):
    class Mapper:
        def setup(self):
            self.counts = Counter()
            yield "tasks", 1

        def __call__(self, line):
            self.counts.update(line.split())

        def cleanup(self):
            yield from self.counts.items()

    class Reducer:
        keys = 0

        def __call__(self, key, values):
            self.keys += 1
            yield key, sum(values)

        def cleanup(self):
            yield "keys", self.keys

    pairs = run(Job(Mapper(), Reducer()), "a b\na a\n", split_size=4)
    assert pairs == [("a", 3), ("b", 1), ("tasks", 2), ("keys", 3)]


def test_a_reducer_with_state_sees_every_key_in_order(run):
    seen = [0]

    def number(key, values):
        seen[0] += 1
        yield key, seen[0]

    text = "".join(f"{n:06d}\n" for n in range(40_000))
    assert run(Job(words, number), text, workers=3) == [(f"{n:06d}", n + 1) for n in range(40_000)]


def test_a_partitioner_places_keys(run):
    job = Job(words, total, partitioner=lambda word, reducers: len(word) % reducers)
    run(job, "a bb c dd eee\n", reducers=2, output="out")
    assert Path("out/part-r-00000").read_text() == "bb\t1\ndd\t1\n"
    with pytest.raises(JobError, match="returned 2, not a number from 0 to 1"):
        run(Job(words, total, partitioner=lambda word, reducers: 2), "a\n", reducers=2)


def test_records_of_several_lines(write):
    write("in/1", "a\r\nb\r\n\r\nc\r\n\r\n"), write("in/2", "d\n")
    for separator, expected in [("\n\n", ["a\nb", "c", "d\n"]), (None, ["a\nb\n\nc\n\n", "d\n"])]:
        job = Job(lambda record: [(record, None)], format=Text(separator))
        assert [record for record, _ in job.run("in", split_size=2)] == expected


def test_separated_records_cross_blocks(run):
    records = [f"{n}\n" + "x" * (n % 300) for n in range(5000)] + ["y" * 700_000]
    job = Job(lambda record: [(record, None)], format=Text("\n--\n"))
    assert [record for record, _ in run(job, "\n--\n".join(records))] == records


def test_any_callable_will_do(run):
    def logged(function):
        @functools.wraps(function)
        def wrapper(*arguments, **named):
            return function(*arguments, **named)

        return wrapper

    @logged
    def mapper(line, *, times: int = 1):
        return [(word, times) for word in line.split()]

    def scaled(factor, key, values):
        return {key: factor * sum(values)}.items()

    job = Job(mapper, functools.partial(scaled, 10))
    assert run(job, "a a\n", params={"times": "3"}) == [("a", 60)]


def test_values_of_the_callers_own_classes_come_back(run):
    class Local:
        def __init__(self, line):
            self.line = line

    job = Job(lambda line: [(Sale(line, 1), Local(line))], collect).then(reducer=collect)
    ((key, [[value]]),) = run(job, "a\n")
    assert (type(key), type(value), value.line) == (Sale, Local, "a")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(reducer=total), "needs a mapper"),
        (Job(words).then(), "a step needs a mapper, a reducer or both"),
        (Job(words, combiner=total), "combiner has no effect without a reducer"),
        (Job(lambda key, value: []), "the first mapper takes one record"),
        (Job(words).then(words), r"mapper\(key, value\)"),
        (Job(words, lambda values: []), "the reducer must take two parameters"),
        (Job(Counter), "is a class; give an instance"),
        (Job("words"), "must be a function, not a str"),
        (Job(words, format="xml"), "one of lines, csv"),
        (Job(words, format=Text("")), "non-empty string"),
    ],
)
def test_a_malformed_job_is_refused(run, job, message):
    with pytest.raises(UsageError, match=message):
        run(job, "a\n")
