"""Whether a task is worth a kernel. Asking this imports no part of the compiler.

`native/tiering.py` decides the same for each block, once a map task has begun.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mapfold.model.settings import MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Block, Consumed, Split, Syntax
from mapfold.system.children import in_child
from mapfold.system.resources import address_space
from mapfold.tasks.shuffle.runs import KeyRange, Run, size_within

SMALL = Reason("the input is small")
#: Runs of fewer times `--compile-above` are reduced in Python before a kernel could be ready.
_WORTH_A_KERNEL = {"folded": 1.5, "grouped": 3}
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
    return SMALL if size < settings.compile_above else None


def has_native_runs(
    plan: StepPlan, settings: Settings, runs: Sequence[Run], keys: KeyRange
) -> bool:
    if not (settings.compile and common_format(runs)):
        return False
    if address_space() < 2 * _TASK_SPACE + _RUN_SPACE * len(runs):
        return False
    factor = _WORTH_A_KERNEL["folded" if plan.shuffle.folds else "grouped"]
    return size_within(runs, keys) >= factor * settings.compile_above


def common_format(runs: Sequence[Run]) -> Any:
    """One that reads the rows of all of them, or None."""
    format = runs[0].format if runs else None
    for run in runs:
        format = format and run.format and format.joined(run.format)
    return format


def compile_ahead(plan: StepPlan, settings: Settings, tasks: Sequence[Sequence[Split]]) -> Any:
    """Lower the mapper's kernel once, for tasks that will be forked from this process."""
    first = tasks[0]
    if reason_to_interpret(plan, settings, sum(split.size for split in first)) or not first:
        return None
    # What `setup` leaves, and how a writer takes pairs, are known only in the task.
    if len(tasks) > 1 and plan.reducer and not (plan.mapper and plan.mapper.setup):
        block = first_block(first[0]) if plan.takes_pairs or hasattr(first[0], "syntax") else None
        if block is not None:
            return _compile_on_two_cores(plan, block.syntax, bytes(block.buffer.view[: block.size]))
    return None


def _compile_on_two_cores(plan: StepPlan, syntax: Syntax, data: bytes) -> Any:
    """Loading LLVM takes as long as lowering, and each is a fifth of a short run."""

    def lower() -> Any:
        from mapfold.tasks.native.kernel_cache import SAMPLE_SIZE, KernelCache

        return KernelCache(plan).lower(syntax, data[:SAMPLE_SIZE], data.isascii())

    def lower_for_export() -> Any:
        lowered = lower()
        return lowered if isinstance(lowered.kernel, Reason) or lowered.kernel.is_portable else None

    def load_llvm() -> None:
        import mapfold.tasks.native.mapping  # noqa: F401
        from mapfold.compiler import jit

        with suppress(ImportError, OSError):
            jit.load()

    with suppress(Exception):  # It cannot be pickled, say. Any other fault comes again below.
        if exported := in_child(lower_for_export, load_llvm):
            return exported
    return lower()


def first_block(split: Split) -> Block | None:
    try:
        batch = next((batch for batch in split.read() if not isinstance(batch, Consumed)), None)
    except Exception:  # The task will meet this too, and knows how to report or retry it.
        return None
    return batch if isinstance(batch, Block) else None
