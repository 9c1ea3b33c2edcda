"""What running a mapper's kernel and a reducer's have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

from mapfold.analysis.effects import is_stateless
from mapfold.compiler.kernels import JobKernel, NotCompiled
from mapfold.compiler.runtime.core.state import MAX_COUNTERS
from mapfold.compiler.runtime.shuffle.driver import HOLD
from mapfold.model import counters
from mapfold.model.settings import KB, MB
from mapfold.model.steps import Function, Reason
from mapfold.tasks.context import Context
from mapfold.tasks.failures import summary
from mapfold.tasks.native.kept import Shelf
from mapfold.tasks.native.stream import StreamOutput
from mapfold.tasks.native.table import Table
from mapfold.tasks.native.workspace import Workspace
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.tiers import forgives_compiler_faults

T = TypeVar("T")
MOST_HELD = 2048

#: For one record's strings and lists. Only what is touched counts.
ARENA = 256 * MB
#: More data than this would take too long to compare after every bail-out.
_MOST_GUARDED = 30_000


def new_workspace(context: Context) -> Workspace:
    space, size = Workspace(context.shared), Budget(context.memory).stage
    space.area("arena", ARENA)
    space.area("stage", min(size, 8 * MB), slack=KB + 64 * KB)
    space.area("side", min(size, 64 * MB))
    space.area("holds", HOLD * (MOST_HELD + 1))
    space.area("counters", 16 * MAX_COUNTERS)
    empty_stage(space)
    return space


def empty_stage(space: Workspace) -> None:
    space.drained = space.stage_top = space.stage
    space.side_top = space.side
    space.held = 0


def try_compile(compile: Callable[..., T], *arguments: Any) -> T | Reason:
    """What `compile` gives, or why it gives nothing."""
    try:
        return compile(*arguments)
    except NotCompiled as refusal:
        return refusal.reason
    except Exception as error:
        if not forgives_compiler_faults():
            raise
        return Reason(f"the compiler failed with {summary(error)}")


def job_kernel(
    lower: Callable[[], JobKernel], shelf: Shelf | None, *functions: Function | bool | None
) -> JobKernel:
    """It has guards only if CPython, running `functions`, might change one of its constants."""
    is_steady = all(map(is_stateless, filter(callable, functions)))
    if shelf and shelf.plan.kernels and is_steady:
        from mapfold.tasks.native.generalising import general_kernel

        return general_kernel(shelf, lambda: _guarded(lower(), is_steady))
    return _guarded(lower(), is_steady)


def _guarded(kernel: JobKernel, is_steady: bool) -> JobKernel:
    if is_steady and not kernel.tallies:
        # A logger counts as stateless, yet may call the job's code. So names are still checked.
        kernel.guards = kernel.guards if kernel.foreign else None
    # A kernel with foreign calls reads through CPython whatever the job's code may change.
    elif kernel.guards and not (kernel.guards.remember(_MOST_GUARDED) or kernel.foreign):
        place = kernel.refusals[0][1:] if kernel.refusals else ()
        raise NotCompiled(Reason("may change data that the kernel reads", *place))
    return kernel


def keep_sharing(kernel: JobKernel, edit: Reason | None) -> JobKernel:
    """Refuse it if later code makes an `edit` that could tell one list from two equal ones."""
    if edit:
        from mapfold.compiler.codecs.base import may_hold_twice

        if any(map(may_hold_twice, kernel.values)):
            raise NotCompiled(edit)
    return kernel


class Runner:
    """A job's kernel, bound to a workspace."""

    def __init__(
        self, kernel: JobKernel, space: Workspace, output: Table | StreamOutput, context: Context
    ) -> None:
        self.kernel = kernel
        self.run = space.entry(kernel, "run")
        self._drain = space.entry(kernel, "drain_rest")
        self._space = space
        self._output = output
        self._counters = context.meter.counters

    def is_valid(self) -> bool:
        """Whether all that the kernel takes for constant is as it was."""
        return not self.kernel.guards or self.kernel.guards.unchanged()

    def drain(self) -> None:
        while not self._drain():
            self._output.make_room()

    def collect_counters(self) -> None:
        space, names = self._space, self.kernel.counters[:MAX_COUNTERS]
        if self.kernel.computed_counters:
            from mapfold.compiler.library.computed_counters import collected

            counters.add(self._counters, dict(collected(self.kernel.computed_counters)))
        if names:
            words = space.words("counters", 2 * len(names))
            for at, name in enumerate(names):
                if words[2 * at]:
                    self._counters[name] = self._counters.get(name, 0) + words[2 * at + 1]
                    words[2 * at] = words[2 * at + 1] = 0
