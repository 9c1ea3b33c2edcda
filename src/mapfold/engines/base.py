"""What every engine provides."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from mapfold.model.counters import Counters
from mapfold.model.events import Listener
from mapfold.model.settings import Settings
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import BadRecord, Parts, Piece, Target
from mapfold.sources.base import Source, Split

#: name: (Site) -> Engine
ENGINES = {
    "local": "mapfold.engines.local.engine:LocalEngine",
    "hadoop": "mapfold.engines.hadoop.engine:HadoopEngine",
    "spark": "mapfold.engines.spark.engine:spark_engine",
}


class Site(NamedTuple):
    """What an engine is started with."""

    name: str
    settings: Settings
    #: A private local folder, removed after the run.
    scratch: str
    #: The local folder in which job code finds its side files by their bare names.
    workdir: str
    #: The job's file, if it has one. Its sibling modules lie beside it.
    job_file: str | None
    emit: Listener
    #: Packs the job for other machines. None on those machines.
    pack: Callable[[], "Portable"] | None = None


class Portable(Protocol):
    """A job on its way to another machine. It can be unpickled there before any job code."""

    @property
    def files(self) -> Mapping[str, str]:
        """The files and folders that must go with it, by the names they need in one folder."""

    def load(self, folder: str, scratch: str, emit: Listener) -> tuple[Site, Sequence[StepPlan]]:
        """The same plans as the driver's, given the folder where `files` have arrived."""


class Outcome(NamedTuple):
    """Of a step or of a whole job. Nothing is committed yet."""

    parts: Parts
    counters: Counters
    bad: Sequence[BadRecord]


class Engine(Protocol):
    #: Whether its tasks take turns in this process, and so see one another's state.
    is_one_process: bool

    def slots(self) -> int:
        """How many tasks can run at once."""

    def run_step(self, plan: StepPlan, tasks: Sequence[Sequence[Split]], target: Target) -> Outcome:
        """Run one map task for each list of splits, then the reduce tasks.

        Raises Rerun if a task does, and otherwise only a MapfoldError or an interrupt.
        """

    def stash(self) -> Target:
        """Where a step's pairs wait for the next step."""

    def unstash(self, name: str, pieces: Sequence[Piece]) -> Source: ...

    def close(self) -> None: ...
