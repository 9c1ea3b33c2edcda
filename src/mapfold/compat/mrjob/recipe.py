"""An mrjob class with its arguments, from which each task makes an instance of its own."""

from typing import Any, NamedTuple

from mapfold.compat.jobconf import normalised
from mapfold.compat.mrjob.package.job import MRJob
from mapfold.compat.mrjob.package.step import MRStep


class Recipe(NamedTuple):
    kind: type[MRJob]
    arguments: tuple[str, ...]

    @property
    def command_line(self) -> list[str]:
        """What a class that is made with no arguments parses, as in `Other().steps()`."""
        return [self.kind.mr_job_script(), *self.arguments]

    def for_task(self, number: int, role: str, *inputs: str) -> MRJob:
        """As in mrjob, a step's mapper, combiner and reducer share no attributes."""
        return self.kind([f"--step-num={number}", f"--{role}", *inputs, *self.arguments])


def properties_of(job: MRJob, step: MRStep) -> dict[str, str]:
    given: dict[str, Any] = {}
    for each in (job.jobconf(), job.options.jobconf, step["jobconf"]):
        given |= each or {}
    return normalised(given)
