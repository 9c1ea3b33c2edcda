"""Faults that users of other MapReduce tools have met."""

import os
import signal

import pytest

import mapfold

COUNT = """
    def mapper(line):
        yield line, 1

    def reducer(line, ones):
        yield line, sum(ones)
"""


def total(key, values):
    yield key, sum(values)


def test_hidden_files_are_not_input(cli, write):
    for name in ("in/_meta", "in/.crc", "in/_temporary/part-1", "in/deep/.git/config"):
        write(name, "junk\n")
    write("in/part-0", "a\n")
    for pattern in ("in", "in/*", "in/**"):
        assert cli("run", write("count.py", COUNT), pattern).stdout == "a\t1\n"


@pytest.mark.parametrize("split_size", [1, 2, 100])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\xef\xbb\xbfa\na\n", "a\t2\n"),
        (b"a\rb\r", "a\t1\nb\t1\n"),
        (b"a\r\n\r\na", "\t1\na\t2\n"),
        (b"\xef\xbb\xbf", ""),
        ("a\x0b\x0c\x85\u2028b\n".encode(), "a\x0b\x0c\x85\u2028b\t1\n"),
    ],
)
def test_byte_order_marks_and_line_endings(cli, write, data, expected, split_size):
    done = cli("run", write("count.py", COUNT), write("in", data), "--split-size", split_size)
    assert done.stdout == expected


def test_a_combiner_may_not_change_the_key(write):
    def combiner(key, values):
        for value in values:
            yield "p", value
            yield "q", value

    job = mapfold.Job(lambda line: [("k", int(line))], lambda k, v: [(k, repr(v))], combiner)
    with pytest.raises(mapfold.JobError, match="a combiner may not change the key"):
        job.run(write("in", "1\n2\n"))


def test_sorted_values_reach_one_reducer(write):
    job = mapfold.Job(
        lambda line: [(line[0], int(line[2:]))], lambda k, v: [(k, list(v))], sort_values=True
    )
    result = job.run(write("in", "k 3\nk 1\nk 2\n"), reducers=4, split_size=4)
    assert list(result) == [("k", [1, 2, 3])]


def test_pairs_keep_their_types_between_steps(write):
    pairs = [("", "x"), ("a", ""), ("t\tu", "v\rw\n"), ((1, 2), {7: (3, 4)})]

    def same(key, values):
        for value in values:
            yield key, value

    job = mapfold.Job(lambda line: pairs, same).then(lambda k, v: [(k, v)], same).then(reducer=same)
    assert repr(list(job.run(write("in", "go\n")))) == repr(pairs)


def test_what_job_code_prints_is_not_data(cli, write):
    job = """
        import os
        print("loading")

        def mapper(line):
            print("debug")
            os.system("echo child")
            yield line, 1

        def reducer(line, ones):
            print("unfinished", end="")
            yield line, sum(ones)
    """
    done = cli("run", write("job.py", job), write("in", "a\na\n"))
    assert done.stdout == "a\t2\n"
    words = done.stderr.split()
    assert [words.count(word) for word in ("loading", "debug", "child", "unfinished")] == [
        1,
        2,
        2,
        1,
    ]


def test_the_hash_seed_changes_nothing(cli, write):
    job = """
        def mapper(line):
            yield ("even", "odd")[int(line) % 2], int(line)

        def reducer(parity, numbers):
            yield parity, (sum(numbers), "".join(set("abcdefgh")))
    """
    write("in", "".join(f"{n}\n" for n in range(10)))
    arguments = "run", write("job.py", job), "in", "--reducers", 3, "--split-size", 6
    outputs = {
        cli(*arguments, env=os.environ | {"PYTHONHASHSEED": seed}).stdout
        for seed in ("0", "1", "random")
    }
    (output,) = outputs
    assert sorted(line.split()[:2] for line in output.splitlines()) == [
        ["even", "20"],
        ["odd", "25"],
    ]
    ours = mapfold.load("job.py").run("in", reducers=3)
    assert "".join(f"{key}\t{a}\t{b}\n" for key, (a, b) in ours) == output


def test_reruns_and_retries_count_once(write):
    def mapper(line):
        mapfold.count("seen")
        yield int(line) % 2, int(line)
        if line == "3" and os.path.exists("die"):
            os.unlink("die")
            os.kill(os.getpid(), signal.SIGKILL)

    job = mapfold.Job(mapper, total)
    write("in", "0\n1\n2\n3\n")
    first, second = job.run("in"), job.run("in")
    write("die", "")
    retried = job.run("in")
    assert list(first) == list(second) == list(retried) == [(0, 2), (1, 4)]
    assert first.counters == second.counters
    assert retried.counters == first.counters | {"Launched map tasks": 2, "Failed map tasks": 1}
    assert [job.run(records=["0", "1", "2", "3"]).counters["seen"] for _ in range(2)] == [4, 4]


def test_one_line_for_each_task(cli, write):
    done = cli("run", write("count.py", COUNT), write("in", "aa\nbb\n"), "--split-size", 3)
    assert done.stdout == "aa\t1\nbb\t1\n"
    assert "Launched map tasks=2" in done.stderr
