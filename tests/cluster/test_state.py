"""On a cluster, a job that keeps state gives the sequential answer or is refused."""

import pytest

from tests.engine.test_state import CHANGING, SETTLING, SHARED, SUM, lines, printed, sequential

pytestmark = pytest.mark.cluster
on_spark = pytest.mark.parametrize("cluster", ["spark"], indirect=True)
FLAGS = ("--split-size", "120K", "--compile-above", "16K")
__all__ = ["lines"]


@pytest.mark.parametrize("cluster", ["hadoop", "spark"], indirect=True)
def test_tasks_and_reducers_start_from_a_settled_header(cluster, write, lines):
    job = SETTLING["a header"] + "def reducer(k, v):\n        yield header[1], sum(v)\n"
    done = cluster.run(write("job.py", job), "in", *FLAGS)
    assert done.stdout == printed(sequential(job, lines))
    assert done.counters["Launched map tasks"] > 1


@on_spark
@pytest.mark.parametrize("name", ["the seeded stream of random", "late"])
def test_other_state_takes_one_map_task(cluster, write, lines, name):
    done = cluster.run(write("job.py", CHANGING[name] + SUM), "in", *FLAGS)
    assert done.stdout == printed(sequential(CHANGING[name] + SUM, lines))
    assert f"changes {name}, so one task" in done.stderr


@on_spark
def test_state_that_a_reducer_reads_is_refused(cluster, write, lines):
    error = cluster.run(write("job.py", SHARED["a total"]), "in", *FLAGS, status=2).stderr
    assert "job.py:5 changes total, which tasks on a cluster cannot share" in error
