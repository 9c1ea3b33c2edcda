"""NumPy's values take short cuts past pickle, and still arrive as they were yielded."""

import pickle
import tracemalloc

import numpy as np
import pytest

from mapfold import Job
from mapfold.system.pickling import dumps
from mapfold.system.weights import weigh

GRID = np.arange(12.0).reshape(3, 4)
ARRAYS = {
    "floats": GRID,
    "columns first": np.asfortranarray(GRID),
    "a slice": GRID[::2, 1::2],
    "big-endian": GRID.astype(">i2"),
    "bools": GRID > 4,
    "no dimensions": np.array(2.5),
    "empty": np.zeros((0, 3)),
    "large": np.arange(5000),
    "times": np.array(["2024-02-29", "NaT"], "datetime64[D]"),
    "text": np.array(["é", "word"]),
    "objects": np.array([None, "a", 2**70], object),
    "rows": np.array([(1, 2.0)], [("a", "i4"), ("b", "f8")]),
    "masked": np.ma.masked_less(GRID, 3),
}


def every_value(key, values):
    for value in values:
        yield key, value


@pytest.fixture(autouse=True)
def _input(write):
    write("in", "0\n1\n2\n")


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_arrives_as_it_was_yielded(name):
    def mapper(line):
        yield 0, (ARRAYS[name], 1)

    def described(array):
        return type(array), array.dtype, array.shape, array.tolist(), np.isfortran(array)

    arrived = [described(array) for _, (array, _) in Job(mapper, every_value).run("in")]
    assert arrived == [described(ARRAYS[name])] * 3


def test_a_mapper_may_refill_what_it_has_yielded():
    def mapper(line):
        one, two, boxed = np.zeros(1), np.zeros(1), np.empty(1, object)
        row, boxed[0] = np.zeros(1, [("n", "i4")])[0], []
        for n in range(2):
            one[0] = two[0] = row["n"] = n
            boxed[0].append(n)
            yield from [(0, (one, two)), (1, (boxed,)), (2, (row,))]

    def reducer(key, values):
        yield key, [[part.tolist() for part in value] for value in values[:2]]

    assert dict(Job(mapper, reducer).run("in")) == {
        0: [[[0], [0]], [[1], [1]]],
        1: [[[[0]]], [[[0, 1]]]],
        2: [[(0,)], [(1,)]],
    }


def test_an_array_yielded_twice_in_a_value_is_still_one_and_can_be_changed():
    def mapper(line):
        array = np.zeros(2)
        yield line, (array, array)

    def reducer(key, values):
        for one, same in values:
            one += 1
            yield key, same.tolist()

    assert [value for _, value in Job(mapper, reducer).run("in")] == [[1, 1]] * 3


@pytest.mark.parametrize("name", ["floats", "columns first", "large", "text"])
def test_arrays_weigh_no_less_than_they_take(name):
    data = dumps([ARRAYS[name].copy("K") for _ in range(500)], in_bulk=True)
    tracemalloc.start()
    try:
        arrays = pickle.loads(data)
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert taken <= weigh(arrays) <= 4 * taken
