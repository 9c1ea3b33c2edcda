"""What the driver and the nodes say to each other."""

import pickle
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mapfold.engines.base import Portable
from mapfold.model.errors import MapfoldError, Rerun
from mapfold.model.events import Event, TaskId
from mapfold.planner.state import Checks, Settled
from mapfold.sinks.base import Target
from mapfold.sources.base import Split
from mapfold.storage.paths import RemotePath
from mapfold.system.pickling import dumps
from mapfold.tasks.context import TaskResult
from mapfold.tasks.shuffle.runs import Run

#: Names in the bundle.
BRIEFING, JOB_FOLDER = "briefing", "job"


class Briefing(NamedTuple):
    """What is the same for every task of a run. It travels in the bundle."""

    job: Portable
    #: For each task, in bytes.
    memory: int
    #: How many attempts a node makes before it leaves the task to the cluster.
    tries: int
    #: A private folder that the driver and all nodes can reach, if there is one.
    staging: RemotePath | None
    variables: Mapping[str, str]
    #: From the driver's `HADOOP_CONF_DIR`, which an executor may not have.
    hadoop_site: Mapping[str, str]


class Order(NamedTuple):
    task: TaskId
    #: 0 in a map-only step.
    reducers: int
    #: Whether the step still folds or prunes. It does neither when it runs again.
    folds: bool
    target: Target
    #: As in the step's plan.
    starts: Sequence[int]
    checks: Checks
    settled: Sequence[Settled]
    splits: Sequence[Split] = ()


class Chunk(NamedTuple):
    """A stretch of a sorted run on its way through the shuffle, which may reorder them."""

    #: The number of its map task, and the run's place among that task's.
    rank: tuple[int, int]
    #: As it would be alone in a file.
    run: Run
    offset: int
    data: bytes


class Report(NamedTuple):
    """It leaves as the task's output, so the cluster keeps that of exactly one attempt."""

    task: TaskId
    result: TaskResult
    events: Sequence[Event]


class Failure(NamedTuple):
    #: None if the job did not load.
    task: TaskId | None
    error: MapfoldError | Rerun
    #: Whether another node would fare no better.
    final: bool
    events: Sequence[Event]


def to_line(message: object) -> bytes:
    return b64encode(dumps(message))


def from_line(line: bytes) -> Any:
    """Streaming puts a line's offset before it on the way in, and a TAB after it on the way out."""
    return pickle.loads(b64decode(line.split()[-1]))
