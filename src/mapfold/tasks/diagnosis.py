"""Why a slow task would be interpreted even if its input were large.

A small input is interpreted without asking the compiler. If it then takes long, "the input is
small" is no help to the user, and the time that asking takes no longer matters.
"""

import os
import signal
from contextlib import suppress

from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Split
from mapfold.system.children import in_child
from mapfold.tasks.tiers import SAMPLE_SIZE, first_block

_PATIENCE = 30


def obstacle(plan: StepPlan, split: Split) -> Reason | None:
    """Asked in a fork, so that the task, which goes on meanwhile, is not touched."""

    def ask() -> Reason | None:
        # A lock that another thread held at the fork is never released here.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_PATIENCE)
        os.nice(5)
        from mapfold.tasks.native.kernel_cache import KernelCache

        if (block := first_block(split)) is None:
            return None
        sample = bytes(block.buffer.view[: min(block.size, SAMPLE_SIZE)])
        kernel = KernelCache(plan).lower(block.syntax, sample, sample.isascii()).kernel
        return kernel if isinstance(kernel, Reason) else next(iter(kernel.refusals), None)

    with suppress(Exception):
        return in_child(ask)
    return None
