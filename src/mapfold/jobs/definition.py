"""A job's steps, and how to read their input."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mapfold.model.columns import parse_columns
from mapfold.model.formats import Format
from mapfold.model.steps import Function, Mapper, Role, Step
from mapfold.sinks.encoders import Encoder

if TYPE_CHECKING:
    from mapfold.planner.plan import StepPlan


class Origin(NamedTuple):
    """What a job was loaded from and with."""

    #: The file that defines exactly this job.
    file: str | None = None
    #: Its side files.
    files: tuple[str, ...] = ()
    #: The command line of an mrjob class.
    inputs: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    #: For a Python caller's job: a digest of each variable as the loading left it.
    digests: Mapping[tuple[str, str], int] | None = None


class Named(NamedTuple):
    """What a Python caller gives for one of a job's named inputs."""

    name: str
    input: Any


class Definition:
    """A `mapfold.Job`, less the means to run it. It never changes once it is made."""

    def __init__(
        self,
        mapper: Mapper = None,
        reducer: Function | Role | None = None,
        combiner: Function | Role | None = None,
        *,
        format: Format | None = None,
        sort_values: bool | Function = False,
        partitioner: Function | None = None,
        columns: Sequence[str] | Mapping[str, Any] | None = None,
        name: str = "job",
    ) -> None:
        step = Step(mapper, reducer, combiner, sort_values, partitioner)
        self.steps: tuple[Step | StepPlan, ...] = (step,)
        self.format = format
        self.columns = parse_columns(columns)
        self.name = name
        self.origin = Origin()
        #: For an mrjob or Streaming job: its own text output, in parts named `part-00000`.
        self.encoder: Encoder | None = None

    @classmethod
    def planned(
        cls,
        plans: "Sequence[StepPlan]",
        encoder: Encoder,
        format: Format | None = None,
        name: str = "job",
    ) -> Self:
        """One that was written for another framework."""
        return cls(format=format, name=name)._with(steps=tuple(plans), encoder=encoder)

    def with_origin(self, name: str | None = None, **origin: Any) -> Self:
        return self._with(name=name or self.name, origin=self.origin._replace(**origin))

    def _with(self, **fields: Any) -> Self:
        job = object.__new__(type(self))
        vars(job).update(vars(self), **fields)
        return job

    def then(
        self,
        mapper: Function | Role | None = None,
        reducer: Function | Role | None = None,
        combiner: Function | Role | None = None,
        *,
        sort_values: bool | Function = False,
        partitioner: Function | None = None,
        columns: Sequence[str] | Mapping[str, Any] | None = None,
    ) -> Self:
        """This job with one more step, whose mapper takes `(key, value)`."""
        return self._with(
            steps=(*self.steps, Step(mapper, reducer, combiner, sort_values, partitioner)),
            columns=parse_columns(columns) or self.columns,
            origin=Origin(files=self.origin.files),
            encoder=None,
        )

    def __repr__(self) -> str:
        return f"<mapfold.Job {self.name!r} of {len(self.steps)} step(s)>"
