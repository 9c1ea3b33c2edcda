"""Whether a task is worth a kernel. Asking this imports no part of the compiler.

`native/tiering.py` decides the same for each block, once a map task has begun.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias

from mapfold.model.encodings import encodings_of, is_for_pyarrow
from mapfold.model.settings import MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Target
from mapfold.sources.base import Block, Consumed, Split, Syntax
from mapfold.system.children import in_child, in_child_given
from mapfold.system.pyarrow import import_pyarrow, starts_no_threads
from mapfold.system.resources import address_space
from mapfold.tasks.shuffle.runs import KeyRange, Run, size_within

SMALL = Reason("the input is small")
SAMPLE_SIZE = 1 << 15

#: A block's syntax, its first bytes, and whether all of it is ASCII.
_Sample: TypeAlias = tuple[Syntax, bytes, bool]
Sampled: TypeAlias = tuple[StepPlan, _Sample]
_Sampler: TypeAlias = Callable[[], _Sample | None]
#: Runs of fewer times `--compile-above` are reduced in Python before a kernel could be ready.
_WORTH_A_KERNEL = {"folded": 1.5, "grouped": 3}
#: The same for all of a step's inputs. Folded runs are mostly too small to matter.
_WORTH_JOINING = {"folded": 128, "grouped": 8}
#: The address space that kernels reserve, mostly untouched: for a task, and for each run it merges.
_TASK_SPACE, _RUN_SPACE = 700 * MB, 256 * MB


def forgives_compiler_faults() -> bool:
    """For users, such a fault costs speed and never the job. The tests must see it."""
    return not os.environ.get("MAPFOLD_STRICT_COMPILER")


def reason_to_interpret(plan: StepPlan, settings: Settings, size: int) -> Reason | None:
    """For a map task of `size` bytes; None if it should try."""
    if not settings.compile:
        return Reason("compiling is off")
    if plan.interpreted:
        return plan.interpreted
    if address_space() < _TASK_SPACE:
        return Reason("ulimit allows a process too little memory")
    return SMALL if size < settings.compile_above and not plan.joins_large else None


def with_sizes(plan: StepPlan, settings: Settings, size: int) -> StepPlan:
    """For a step whose inputs have `size` bytes in all.

    Python would have to merge all the runs if it wrote any, so a small input is compiled too.
    """
    factor = _WORTH_JOINING["folded" if plan.shuffle.folds else "grouped"]
    is_large = size >= factor * settings.compile_above
    return plan._replace(joins_large=bool(plan.inputs and plan.reducer and is_large))


def has_native_runs(
    plan: StepPlan, settings: Settings, runs: Sequence[Run], keys: KeyRange
) -> bool:
    if not (settings.compile and common_format(runs)):
        return False
    if address_space() < 2 * _TASK_SPACE + _RUN_SPACE * len(runs):
        return False
    factor = _WORTH_A_KERNEL["folded" if plan.shuffle.folds else "grouped"]
    if runs[0].format.layout.tagged:  # Python takes twice as long over keys that are not strings.
        factor /= 2
    return size_within(runs, keys) >= factor * settings.compile_above


def common_format(runs: Sequence[Run]) -> Any:
    """One that reads the rows of all of them, or None."""
    format = runs[0].format if runs else None
    for run in runs:
        format = format and run.format and format.joined(run.format)
    return format


def compile_ahead(
    inputs: Sequence[tuple[StepPlan, Sequence[Sequence[Split]]]], settings: Settings, target: Target
) -> list[Any]:
    """Lower each input's mapper once, for its tasks, which will be forked from this process."""
    is_joined = len(inputs) > 1
    samplers = {
        number: sampler
        for number, (plan, tasks) in enumerate(inputs)
        if len(tasks) >= (1 if is_joined else 2)
        and (sampler := _sampler(plan, settings, tasks[0], is_joined))
    }
    if len(samplers) > 1:
        taken = {n: (inputs[n][0], found) for n, each in samplers.items() if (found := each())}
        lowered = _compile_together(taken, list(taken), target)
    else:
        lowered = {}
        for number, sampler in samplers.items():
            plan, tasks = inputs[number]
            is_taken = not getattr(tasks[0][0], "is_slow_to_sample", False)
            if not is_taken or sampler():
                lowered[number] = _compile_on_two_cores(plan, target, sampler, is_taken)
    return list(map(lowered.get, range(len(inputs))))


def _compile_together(taken: dict[int, Sampled], left: list[int], target: Target) -> dict[int, Any]:
    if not left:
        return {}
    plan, sample = taken[left[0]]
    beside = [each for number, each in taken.items() if number != left[0]]
    # These fill the time that this process would spend waiting for the first.
    rest = cache(lambda: _compile_together(taken, left[1:], target))
    lowered = _compile_on_two_cores(plan, target, lambda: sample, True, beside, rest)
    return {left[0]: lowered._replace(beside=beside), **rest()}


def _sampler(
    plan: StepPlan, settings: Settings, splits: Sequence[Split], is_joined: bool
) -> _Sampler | None:
    """None if this task's kernel cannot be made ahead of it, or should not."""
    if reason_to_interpret(plan, settings, sum(split.size for split in splits)) or not splits:
        return None
    if plan.mapper and plan.mapper.setup:  # What that leaves is known only in the task.
        return None
    first = splits[0]
    if getattr(first, "is_slow_to_sample", False):
        # A split that holds the middle of no row group is empty.
        own = (split for split in splits if split.source == first.source)
        return cache(lambda: next(filter(None, map(_sample, own)), None))
    # Any other must be opened to learn its syntax, which is worth it only for a join.
    is_ready = plan.takes_pairs or hasattr(first, "file" if is_joined else "syntax")
    return cache(lambda: _sample(first)) if is_ready else None


def _sample(split: Split) -> _Sample | None:
    block = first_block(split)
    return block and sample_of(block)


def sample_of(block: Block) -> _Sample:
    data = bytes(block.buffer.view[: block.size])
    return block.syntax, data[:SAMPLE_SIZE], data.isascii()


def _compile_on_two_cores(
    plan: StepPlan,
    target: Target,
    sample: _Sampler,
    is_taken: bool,
    beside: Sequence[Sampled] = (),
    meanwhile: Callable[[], object] = lambda: None,
) -> Any:
    """Loading LLVM takes as long as lowering, and each is a fifth of a short run.

    So may taking the sample, which is done here while the child imports the compiler.
    """

    encodings = () if plan.reducer else encodings_of(target)

    def lower(sample: _Sampler) -> Any:
        import mapfold.compiler.layout  # noqa: F401
        from mapfold.tasks.native.kernel_cache import KernelCache

        for name in () if is_taken else ("columns", "column_times", "column_decimals"):
            __import__(f"mapfold.compiler.runtime.readers.{name}")
        kernels = KernelCache(plan, encodings)
        kernels.beside = beside
        return (found := sample()) and kernels.lower(*found)

    def lower_for_export(sample: _Sampler) -> Any:
        lowered = lower(sample)
        kernel = lowered and lowered.kernel
        return lowered if kernel and (isinstance(kernel, Reason) or kernel.is_portable) else None

    def load_llvm() -> None:
        import mapfold.tasks.native.mapping  # noqa: F401
        from mapfold.compiler import jit

        with suppress(ImportError, OSError):
            jit.load()
            # This core would otherwise wait for the child, and only then come to need these.
            for rows in (each for each in encodings if not isinstance(each, str)):
                __import__(f"mapfold.compiler.runtime.shuffle.{rows.format}_printing")
                __import__("mapfold.compiler.codecs.dicts")
            if any(map(is_for_pyarrow, encodings)) and starts_no_threads():
                import_pyarrow()
        meanwhile()

    if is_taken and "llvmlite.binding" in sys.modules:
        return lower(sample)
    with suppress(Exception):  # It cannot be pickled, say. Any other fault comes again below.
        if is_taken:
            exported = in_child(lambda: lower_for_export(sample), load_llvm)
        else:
            exported = in_child_given(sample, lower_for_export, load_llvm)
        if exported:
            return exported
    return lower(sample)


def first_block(split: Split) -> Block | None:
    try:
        batch = next((batch for batch in split.read() if not isinstance(batch, Consumed)), None)
    except Exception:  # The task will meet this too, and knows how to report or retry it.
        return None
    return batch if isinstance(batch, Block) else None
