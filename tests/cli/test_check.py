"""mapfold check finds what an answer depends on, and nothing else."""

import re

import pytest

NUMBERS = """
    def mapper(line):
        key, number = line.split()
        yield key, int(number) / 7
"""
SUM = """
    def reducer(key, values):
        yield key, sum(sorted(values))
"""
MEAN = """
    def reducer(key, values):
        yield key, sum(values) / len(values)
"""
SOUND = {
    "folded": NUMBERS + MEAN,
    "a combiner that is skipped": NUMBERS + MEAN + "    combiner = reducer\n",
    "a true combiner": NUMBERS + SUM + "    combiner = reducer\n",
    "map-only": NUMBERS,
    "sorted values": NUMBERS
    + """
    sort_values = True
    def reducer(key, values):
        yield key, {"first": values[0], "nan": float("nan")}
    """,
    "state that is flushed": """
    class Mapper:
        lines = 0
        def __call__(self, line):
            self.lines += 1
        def cleanup(self):
            yield "lines", self.lines
    mapper = Mapper()
    """
    + SUM,
}
UNSOUND = {
    "run again": """
    import os
    def mapper(line):
        yield line, os.urandom(8).hex()
    """,
    "split among more tasks": """
    class Mapper:
        def setup(self):
            self.seen = set()
        def __call__(self, line):
            if line[0] not in self.seen:
                self.seen.add(line[0])
                yield line[0], 1
    mapper = Mapper()
    """
    + SUM,
    "with the combiner": """
    def mapper(line):
        yield line[0], int(line[2:])
    def reducer(key, values):
        yield key, sorted(values)[len(values) // 2]
    combiner = reducer
    """,
}
NOTABLE = {
    "records in another order": NUMBERS + "    def reducer(k, v):\n        yield k, v[0]\n",
    "with more reducers": NUMBERS
    + """
    class Reducer:
        def setup(self):
            self.seen = []
        def __call__(self, key, values):
            self.seen.append(key)
            yield key, len(self.seen)
    reducer = Reducer()
    """,
}


@pytest.fixture
def check(cli, write):
    def check(job, *options, status=0):
        for name in ("in/1", "in/2"):
            write(name, "".join(f"{'abcde'[n * n % 5]} {n * 37 % 101}\n" for n in range(1, 60)))
        done = cli("check", write("job.py", job), "in", *options, status=status)
        return done.stdout or done.stderr

    return check


def differing(report):
    return re.findall(r"(?mi)^  (\w.*?) +differs$", report)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_job_passes(check, name):
    report = check(SOUND[name])
    assert report.startswith("118 record(s)")
    assert report.endswith("the answer depends only on the records.\n")


@pytest.mark.parametrize("trial", UNSOUND)
def test_an_unsound_job_fails_for_its_own_reason(check, trial):
    report = check(UNSOUND[trial], status=1)
    assert differing(report) == [trial]
    assert re.search(rf"{trial.capitalize()}: \(.*\) became \(.*\)", report)


@pytest.mark.parametrize("trial", NOTABLE)
def test_a_lawful_dependence_is_only_pointed_out(check, trial):
    assert differing(check(NOTABLE[trial])) == [trial]


def test_the_kernel_is_tried_however_small_the_sample(check):
    assert re.search(r"compiled +same", check(SOUND["folded"]))
    job = "seen = []\ndef mapper(line):\n    seen.append(line)\n    yield line, 1\n"
    assert re.search(r"compiled +not tried: job.py:3", check(job))


def test_state_in_a_later_step_is_found(check):
    job = """
    import itertools, mapfold
    ranks = itertools.count()
    job = mapfold.Job(mapper, reducer).then(lambda key, mean: [(key, next(ranks))])
    """
    assert "split among more tasks" not in check(NUMBERS + MEAN + job)
    report = check(NUMBERS + MEAN + job, "--state-per-task", status=1)
    assert "split among more tasks" in differing(report)


def test_a_reducer_that_needs_its_combiner_is_reported(check):
    job = """
    def combiner(key, values):
        yield key, (len(values),)
    def reducer(key, values):
        yield key, sum([n for (n,) in values][::-1])
    """
    assert "without it, the reducer raised TypeError" in check(
        NUMBERS.replace(" / 7", "") + job, status=1
    )


def test_a_failure_in_another_order_names_its_record(check):
    job = """
    def mapper(line):
        global header
        if line == "b 37":
            header = line
        yield header, 1
    """
    assert re.search(r"the job fails: in/[12], line \d+: .*NameError", check(job))


def test_a_job_that_always_fails_gets_its_usual_message(check):
    assert "in/1, line 1: the mapper raised" in check("def mapper(line):\n    1 / 0\n", status=1)


def test_only_a_sample_is_read(cli, write):
    write("in", b"a b\n" * 500_000 + b"\xff\n")
    assert cli("check", "wordcount", "in", "--sample", 10).stdout.startswith("10 record(s)")


def test_nothing_to_compare_is_said(cli, check, write):
    assert "An empty answer shows little" in check("def mapper(line):\n    return []\n")
    assert "no records" in cli("check", "votes", write("empty", ""), status=2).stderr
