"""An mrjob step as mrjob itself runs one: as programs over lines, written with its protocols.

This is slower than `methods`, and serves the jobs that can tell the difference.
"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from mapfold.compat.jobconf import location_of, mrjob_uri
from mapfold.compat.mrjob.import_hook import importing_ours
from mapfold.compat.mrjob.package.job import MRJob, Pairs, command_of, overrides, run_hook, runs
from mapfold.compat.mrjob.package.step import ROLES, MRStep
from mapfold.compat.mrjob.recipe import Recipe, properties_of
from mapfold.compat.mrjob.state import code_of, uncut
from mapfold.compat.streaming import fields
from mapfold.compat.streaming.commands import Command
from mapfold.compat.streaming.fields import Cut
from mapfold.compat.streaming.lines import Printed, split_lines
from mapfold.compat.streaming.step import LineStep, Program, Sorting, Task, unchanged
from mapfold.model.errors import MapfoldError, preview
from mapfold.model.events import Tier
from mapfold.model.steps import Reason, Role
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Target
from mapfold.sources.base import Records, Split
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.pairs import CHUNK, snapshot, take

_METHODS = {"mapper": "map_pairs", "combiner": "combine_pairs", "reducer": "reduce_pairs"}
_WHOLE_LINE = 1 << 30


class _Steps(LineStep):
    uri = staticmethod(mrjob_uri)
    reduces_nothing = True

    def run_map(
        self, plan: StepPlan, context: Context, splits: Sequence[Split], target: Target
    ) -> TaskResult:
        context.emit(Tier(plan.number, plan.interpreted))
        return super().run_map(plan, context, splits, target)


def program_step(
    recipe: Recipe, job: MRJob, number: int, step: MRStep, last: bool, why: Reason
) -> StepPlan:
    final = last_role(step, number) if last else None
    mapper, combiner, reducer = (
        _program(recipe, number, step, role, role == final) for role in ROLES
    )
    conf = properties_of(job, step)
    cut = Cut.of(conf, "map")._replace(verbatim=True)
    if job.sort_values():
        cut = cut._replace(fields=max(cut.fields, 2) if cut.fields > 1 else _WHOLE_LINE)
    partitioner = fields.BY_FIRST_FIELD
    if job.partitioner():
        partitioner = fields.partitioner(conf, job.partitioner())
    sorting = Sorting(cut, cut, fields.comparator(conf), partitioner, b"")
    tasks = _Steps(mapper or unchanged, combiner, reducer, sorting, None, conf, job.options.cmdenv)
    return tasks.plan(number)._replace(
        interpreted=why, code=code_of(job, step), uncut=uncut(job, step)
    )


def last_role(step: MRStep, number: int) -> str:
    return [role for role in ROLES if runs(step, number, role) or role == "mapper"][-1]


def _program(recipe: Recipe, number: int, step: MRStep, role: str, last: bool) -> Program | None:
    if not runs(step, number, role):
        return None
    if command := command_of(step, f"{role}_cmd"):
        return Command(role, ("sh", "-c", command)).run
    script = _Script(recipe, number, role, bool(role == "mapper" and step["mapper_raw"]), last)
    if command := command_of(step, f"{role}_pre_filter"):
        # grep exits with 1 when nothing matches.
        before = Command(f"{role}'s filter", ("sh", "-c", command), tolerated=1)
        return partial(_piped, before.run, script._replace(filtered=True).run)
    return script.run


def _piped(first: Program, second: Program, chunks: Iterator[bytes], task: Task) -> Iterator[bytes]:
    return second(first(chunks, task), task)


class _Script(NamedTuple):
    """Its `run` is a program made of the job's own methods."""

    recipe: Recipe
    number: int
    role: str
    #: Whether it is given a file's path, and not its lines.
    raw: bool
    #: Whether its pairs are the job's output.
    last: bool
    filtered: bool = False

    def run(self, chunks: Iterator[bytes], task: Task) -> Iterator[bytes]:
        reader = _Reader(chunks, task)
        inputs = _paths(task) if self.raw else []
        if self.raw and not inputs:
            return
        with importing_ours(self.recipe.command_line):
            try:
                job = self.recipe.for_task(self.number, self.role, *inputs)
                read, write = job.pick_protocols(self.number, self.role)
                pairs: Pairs
                if self._skips(job, task):
                    pairs = self._skipping(job.steps()[self.number], read, reader, task)
                else:
                    pairs = getattr(job, _METHODS[self.role])(reader.pairs(read), self.number)
                if self.last:
                    while (chunk := take(islice(pairs, CHUNK), snapshot))[0]:
                        task.write(*chunk)
                    return
                while lines := [write(key, value) for key, value in islice(pairs, CHUNK)]:
                    task.context.meter.ticks += 1
                    yield b"\n".join([*lines, b""])
            except MapfoldError:
                raise
            except JOB_EXCEPTIONS as error:
                raise reader.failure or self._blame(error, reader, task) from error
            finally:
                if reader.failure:
                    raise reader.failure

    def _skips(self, job: MRJob, task: Task) -> bool:
        """A job's own `map_pairs` cannot go on after an error, and `mapper_raw` has no records."""
        by_record = self.role == "mapper" and not self.raw and not overrides(job, "map_pairs")
        return by_record and task.context.settings.skip_bad > 0

    def _skipping(self, step: MRStep, read: Any, reader: "_Reader", task: Task) -> Pairs:
        """`map_pairs`, leaving out bad records as any map task does."""

        def mapper(line: str) -> Pairs:
            yield from step["mapper"](*read(line.encode(errors="surrogateescape"))) or ()

        plan = task.plan._replace(mapper=Role(mapper), reducer=None, takes_pairs=False, source=None)
        interpreter = Interpreter(plan, task.context)
        interpreter.bad = task.bad
        for split in task.splits[:1]:
            # After a filter, lines no longer have their numbers.
            interpreter.enter(
                Printed((), 0, task.context, split.source) if self.filtered else split
            )
        yield from run_hook(step, "mapper_init")
        for lines in reader.batches():
            records = [line.decode(errors="surrogateescape") for line in lines]
            for chunk in interpreter.map(Records(records, len(records))):
                yield from zip(*chunk)
        yield from run_hook(step, "mapper_final")

    def _blame(self, error: BaseException, reader: "_Reader", task: Task) -> MapfoldError:
        source = task.splits[0].source if task.splits and self.role == "mapper" else None
        line = None
        if source and reader.line is not None and not self.filtered:
            first = task.splits[0].first_line()
            line = first and first + reader.count - 1
        record = None if reader.line is None else preview(reader.line.decode(errors="replace"))
        return job_error(f"the {self.role}", error, source, line, record)


class _Reader:
    """Gives a script its pairs, and remembers where it is."""

    def __init__(self, chunks: Iterator[bytes], task: Task) -> None:
        self._batches = split_lines(chunks, task.context)
        self._meter = task.context.meter
        self.line: bytes | None = None
        self.count = 0
        #: From storage or a filter. It passes through job code, which may catch anything.
        self.failure: Exception | None = None

    def pairs(self, read: Any) -> Pairs:
        for self.count, self.line in enumerate(chain.from_iterable(self.batches()), 1):  # noqa: B020
            yield read(self.line)
        self.line = None

    def batches(self) -> Iterator[Iterator[bytes]]:
        try:
            for lines in self._batches:
                cursor = self._meter.follow(lines)
                yield cursor
        except Exception as error:
            self.failure = error
            raise


def _paths(task: Task) -> list[str]:
    """For `mapper_raw`: a path at which this machine can open the input file, and its URI."""
    if not task.splits:
        return []
    file = getattr(task.splits[0], "file", None)
    if file is None:
        raise MapfoldError(f"mapper_raw reads files, and {task.splits[0].source} is not one")
    path = file.location
    if not (os.path.isfile(path) and os.path.getsize(path) == file.size):
        import shutil

        path = f"{unique_path(task.context.scratch, 'raw')}-{os.path.basename(path)}"
        with file.open() as stored, open(path, "wb") as copy:
            shutil.copyfileobj(stored, copy)
    return [path, location_of(task.splits[0])]
