"""A recorded run, as readers see it."""

import time
from typing import NamedTuple

from mapfold.history.text import frames_in
from mapfold.model.counters import Counters
from mapfold.model.events import HotKey, Phase, TaskId, Tier

STATES = ("running", "succeeded", "failed", "killed")


class Failure(NamedTuple):
    problem: str
    source: str | None = None
    line: int | None = None
    record: str | None = None
    traceback: str | None = None

    @property
    def frames(self) -> list[tuple[str, int]]:
        """The files and lines that the traceback passes through."""
        return frames_in(self.traceback or self.problem)


class Attempt(NamedTuple):
    task: TaskId
    attempt: int
    started: float
    #: None while it runs.
    ended: float | None
    problem: str | None
    counters: Counters

    @property
    def seconds(self) -> float:
        return max((self.ended or time.time()) - self.started, 0)

    @property
    def state(self) -> str:
        if self.ended is None:
            return "running"
        return {None: "succeeded", "stopped": "killed"}.get(self.problem, "failed")


class LogEntry(NamedTuple):
    #: Characters logged before it, whether or not they are still kept.
    position: int
    time: float
    task: str | None
    text: str


class Run(NamedTuple):
    id: int
    name: str
    state: str
    engine: str
    started: float
    #: None while it runs.
    ended: float | None
    host: str
    pid: int
    #: The job's file, if it has one.
    job: str | None
    #: The working folder, to which `inputs` are relative.
    folder: str
    inputs: list[str]
    #: An absolute path or a URL.
    output: str | None
    #: The job's own, and options that are not at their defaults.
    properties: dict[str, str]
    #: Those of an mrjob class.
    arguments: list[str]
    steps: int
    progress: dict[tuple[int, Phase], float]
    tiers: list[Tier]
    links: list[str]
    counters: Counters
    error: Failure | None
    #: The job's names for the columns of its output.
    columns: list[str]
    #: That of the output as the run left it: see `outputs`. The first release did not record it.
    identity: str | None
    #: Those that the job declares, and `inputs` begin with. None if the job never loaded.
    input_names: list[str] | None
    hot_keys: list[HotKey]

    @property
    def seconds(self) -> float:
        return max((self.ended or time.time()) - self.started, 0)

    @property
    def fraction(self) -> float:
        """Of the whole run, roughly: steps count alike, and mapping is most of a step."""
        if self.state == "succeeded" or not self.progress:
            return float(self.state == "succeeded")
        step = max(step for step, _ in self.progress)
        mapped, reduced = (self.progress.get((step, phase), 0) for phase in ("map", "reduce"))
        return (step + 0.75 * mapped + 0.25 * reduced) / self.steps


def show_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def show_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
