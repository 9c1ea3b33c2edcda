"""What is decided about an mrjob step on the driver, and the surroundings of its tasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from mapfold.analysis.effects import is_stateless
from mapfold.compat import jobconf
from mapfold.compat.mrjob import analysis
from mapfold.compat.mrjob.import_hook import importing_ours
from mapfold.compat.mrjob.package import protocol
from mapfold.compat.mrjob.package.job import MRJob
from mapfold.compat.mrjob.package.py2 import to_unicode
from mapfold.compat.mrjob.package.step import MRStep
from mapfold.compat.mrjob.recipe import Recipe, properties_of
from mapfold.compat.mrjob.state import minds_files
from mapfold.folds import PICKS, Fold, Folding, Pruning
from mapfold.model.events import Phase
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Target
from mapfold.sources.base import Batch, Block, Filtered, Records, Split, Unreadable
from mapfold.sources.lines import Lines
from mapfold.sources.streams import undecodable
from mapfold.system.memory import Buffer
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.mapping import map_splits
from mapfold.tasks.reducing import reduce_runs
from mapfold.tasks.shuffle.runs import KeyRange, Run

_TEXT = (protocol.TextValueProtocol, protocol.TextProtocol)
_UTF8_LINES = Lines("utf-8")
_NOT_UTF8 = undecodable("utf-8")
_ROUNDS = "adds floats, which mrjob rounds one by one"


class MethodAdapter:
    pruning: Pruning | None = None

    def __init__(self, recipe: Recipe, job: MRJob, number: int, step: MRStep) -> None:
        self._recipe = recipe
        self._job = job
        self._step = step
        self.files_apart = number == 0 and minds_files(job, step)
        self._decodes = number == 0 and type(job.input_protocol()) in _TEXT
        self._properties = properties_of(job, step)
        self._variables: dict[str, str] = job.options.cmdenv
        #: For each sum that mrjob would round at every float: its place, and a `Proof` or None.
        self.proofs: tuple[tuple[int, Any], ...] = ()
        self._float_sums: list[Fold] = []
        #: Whether the driver may run the mapper on the first lines, to see such sums' addends.
        self._samples = False
        self.divisible = not (step.has("reducer") and _remembers(step))
        self.folding: Folding | Reason = Reason("there is no reducer")
        if step.has("reducer"):
            self.folding = analysis.folding_of(job, step)
            if isinstance(self.folding, Folding):
                self.folding = self._keeping_digits(self.folding, number)
            else:
                self.pruning = analysis.pruning_of(job, step)

    def _keeping_digits(self, folding: Folding, number: int) -> Folding | Reason:
        step, folds = self._step, list(folding.folds)
        if step.has("combiner"):  # Then mrjob's digits depend on where it cuts the input.
            return folding
        for at, fold in enumerate(folding.folds):
            if analysis.may_add_floats(step, fold):
                from mapfold.compat.mrjob.rounding import proof_of

                self._float_sums.append(fold)
                self.proofs += ((at, proof_of(fold, folds)),)
            elif fold.kind == "sum" and fold.rounds == "always":
                self.proofs += ((at, None),)
        if not self._float_sums:
            return folding
        self._samples = number == 0 and not step["mapper_init"] and is_stateless(step["mapper"])
        code = [step["mapper"], *filter(None, (fold.operand for fold in self._float_sums))]
        if not self._samples and any(map(analysis.mentions_floats, code)):
            return analysis.about(step["reducer"], _ROUNDS)
        summary = f"{folding.summary}, if the numbers are ints or add up exactly, as 3.0 and 4.5 do"
        return folding._replace(folds=tuple(folds), summary=summary)

    def would_unfold(self, splits: Sequence[Split]) -> Reason | None:
        if self._samples:
            from mapfold.compat.mrjob.rounding import will_round

            if will_round(self._job, self._step["mapper"], self._float_sums, splits):
                return analysis.about(self._step["reducer"], _ROUNDS)
        return None

    def minds_order(self) -> bool:
        """Whether the pairs that the step gives may depend on the order of those it is given."""
        step, folding = self._step, self.folding
        if step["mapper_final"] or not is_stateless(step["mapper"], bool(step["mapper_init"])):
            return True
        if not step.has("reducer") or self._job.sort_values():
            return False
        if isinstance(folding, Folding):
            return bool(self._float_sums) or any(fold.kind in PICKS for fold in folding.folds)
        return step.has("combiner") or not analysis.sorts_first(step["reducer"])

    def run_map(
        self, plan: StepPlan, context: Context, splits: Sequence[Split], target: Target
    ) -> TaskResult:
        about = jobconf.of_input(list(splits), jobconf.mrjob_uri) if self.files_apart else {}
        if plan.number == 0:
            splits = [Filtered(split, partial(_any_bytes, self._decodes)) for split in splits]
        with self._running(plan, "map", context, about):
            return map_splits(plan, context, splits, target)

    def run_reduce(
        self, plan: StepPlan, context: Context, runs: Sequence[Run], target: Target, keys: KeyRange
    ) -> TaskResult:
        with self._running(plan, "reduce", context, {}):
            return reduce_runs(plan, context, runs, target, keys)

    @contextmanager
    def _running(
        self, plan: StepPlan, phase: Phase, context: Context, about: dict[str, str]
    ) -> Iterator[None]:
        own = jobconf.of_task(plan, phase, context) | about
        properties = {**self._properties, **context.settings.properties, **own}
        with (
            importing_ours(self._recipe.command_line),
            jobconf.exported(properties, self._variables),
        ):
            yield


def _remembers(step: MRStep) -> bool:
    """Whether reducing a key may depend on which keys came before it."""
    hooks = step["reducer_init"] or step["reducer_final"]
    return bool(hooks) or not is_stateless(step["reducer"])


def _any_bytes(decodes: bool, batches: Iterator[Batch]) -> Iterator[Batch]:
    """No line is unreadable: mrjob takes one that is not UTF-8 for Latin-1.

    The input protocol `decodes` lines, or else is given their bytes.
    """
    for batch in batches:
        if isinstance(batch, Block) and batch.syntax == _UTF8_LINES:
            batch = batch._replace(syntax=_AnyLines(decodes))
        elif isinstance(batch, Unreadable) and batch.cause == _NOT_UTF8:
            batch = _as_records(batch, decodes)
        yield batch


class _AnyLines(NamedTuple):
    decodes: bool
    name: str = "lines"

    def cut(self, buffer: Buffer, size: int) -> int:
        return _UTF8_LINES.cut(buffer, size)

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        for batch in _UTF8_LINES.parse(data):
            yield _as_records(batch, self.decodes) if isinstance(batch, Unreadable) else batch


def _as_records(line: Unreadable, decodes: bool) -> Records:
    text = to_unicode(line.raw) if decodes else line.raw.decode(errors="surrogateescape")
    return Records([text], line.span)
