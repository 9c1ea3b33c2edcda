"""A reducer that does not fold, and keys with more values than Python may hold."""

import random
from pathlib import Path

import pytest

from mapfold.api.running import Request, run
from mapfold.model.settings import Settings
from mapfold.sinks.text import TextEncoder
from tests.reference import map_reduce

JOB = """
def mapper(line):
    key, n = map(int, line.split())
    yield key, n
def reducer(key, values):
    mixed = 0
    for n in values:
        mixed = (31 * mixed + n) % 1009
    yield key, (mixed, sorted(values)[len(values) // 2], {})
"""


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("hottest", "more", "by_kernels"),
    [(13_000, "0", True), (13_000, "key ** 20 if key == 70 else 0", False), (150_000, "0", False)],
)
def test_keys_too_large_for_python_to_hold(
    write, reduced_in_python, workers, hottest, more, by_kernels
):
    """With 2M, Python holds rows of 58K, and a kernel those of 700K. A value takes 5 bytes."""
    chance, text, names = random.Random(hottest), JOB.format(more), {}
    keys = [*range(100)] * 3 + [20, 21, 90] * 6000 + [70] * hottest
    lines = [f"{key} {chance.randrange(999)}" for key in chance.sample(keys, len(keys))]
    exec(text, names)
    expected = map_reduce(lines, names["mapper"], names["reducer"])
    settings = Settings(workers=workers, memory=workers * (2 << 20), compile_above=200)
    path, inputs = str(Path(write("job.py", text)).resolve()), [write("in", "\n".join(lines))]
    run(Request(path, inputs, "out.txt", {}, settings), lambda event: None)
    assert Path("out.txt").read_bytes() == TextEncoder().encode(*map(list, zip(*expected)))
    assert by_kernels == (not reduced_in_python())
