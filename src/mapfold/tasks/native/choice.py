"""Getting the kernel for a step's mapper. One made before a fork serves every task after it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from mapfold.compiler.kernels import JobKernel, NotCompiled, map_kernel, table_kernel
from mapfold.folds import Shuffle
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Syntax
from mapfold.tasks.failures import summary
from mapfold.tasks.native.running import needs_guards
from mapfold.tasks.tiers import forgives_compiler_faults

T = TypeVar("T")
SAMPLE_SIZE = 1 << 15


class Choice(NamedTuple):
    kernel: JobKernel
    ascii: bool
    guarded: bool
    sample: bytes


class _Known(NamedTuple):
    plan: StepPlan
    syntax: Syntax
    encodings: Sequence[str]
    choice: Choice | Reason


_known: list[_Known] = []


def choose(
    plan: StepPlan, syntax: Syntax, sample: bytes, ascii: bool, encodings: Sequence[str]
) -> Choice | Reason:
    """A kernel for any text also serves where one for `ascii` is asked."""
    choice = lowered(plan, syntax, sample, ascii, encodings)
    finished = choice if isinstance(choice, Reason) else try_compile(_finish, choice)
    if finished is not choice:
        _known.append(_Known(plan, syntax, encodings, finished))
    return finished


def lowered(
    plan: StepPlan, syntax: Syntax, sample: bytes, ascii: bool, encodings: Sequence[str]
) -> Choice | Reason:
    """As `choose`, leaving the machine code for the workers to make between them."""
    if _known and _known[0].plan is not plan:
        _known.clear()
    choice: Choice | Reason
    for _, its_syntax, its_encodings, choice in _known[::-1]:
        too_narrow = isinstance(choice, Choice) and choice.ascii and not ascii
        if (its_syntax, its_encodings) == (syntax, encodings) and not too_narrow:
            return choice
    choice = try_compile(_lower, plan, syntax, sample, ascii, encodings)
    _known.append(_Known(plan, syntax, encodings, choice))
    return choice


def forget_choices() -> None:
    _known.clear()


def choose_again(
    plan: StepPlan, syntax: Syntax, old: Choice, more: bytes, encodings: Sequence[str]
) -> Choice | None:
    """A kernel that has also seen `more` of the input, if that makes a difference."""
    choice = try_compile(_lower, plan, syntax, old.sample + more, old.ascii, encodings)
    if isinstance(choice, Reason) or choice.kernel.unit[:2] == old.kernel.unit[:2]:
        return None
    if isinstance(try_compile(_finish, choice), Reason):
        return None
    _known.append(_Known(plan, syntax, encodings, choice))
    return choice


def lower_for_export(plan: StepPlan, syntax: Syntax, data: bytes) -> Choice | Reason | None:
    """A choice for `adopt` in another process, if it can travel. `data` is the first block."""
    choice = try_compile(_lower, plan, syntax, data[:SAMPLE_SIZE], data.isascii(), ())
    stays = isinstance(choice, Choice) and (choice.guarded or not choice.kernel.unit.is_portable)
    return None if stays else choice


def adopt(plan: StepPlan, syntax: Syntax, choice: Choice | Reason) -> None:
    if isinstance(choice, Choice):
        choice.kernel.with_folds(shuffle_of(plan))
    _known[:] = [_Known(plan, syntax, (), choice)]


def try_compile(compile: Callable[..., T], *arguments: Any) -> T | Reason:
    """What `compile` gives, or a Reason."""
    try:
        return compile(*arguments)
    except NotCompiled as refusal:
        return refusal.reason
    except Exception as error:
        if not forgives_compiler_faults():
            raise
        return Reason(f"the compiler failed with {summary(error)}")


def shuffle_of(plan: StepPlan) -> Shuffle | None:
    """The step's shuffle, if it runs none of the job's code and so may be native."""
    return plan.shuffle if plan.shuffle.folds or (plan.reducer and not plan.combiner) else None


def shuffle_kernel(plan: StepPlan, keys: list[Any], values: list[Any]) -> JobKernel:
    kernel = table_kernel(zip(keys, values), shuffle_of(plan))
    _ = kernel.code, kernel.ingester.code
    return kernel


def _lower(
    plan: StepPlan, syntax: Syntax, sample: bytes, ascii: bool, encodings: Sequence[str]
) -> Choice:
    mapper = plan.mapper.call if plan.mapper else None
    kernel = map_kernel(mapper, plan.source, syntax, sample, ascii, encodings, shuffle_of(plan))
    return Choice(kernel, ascii, mapper is not None and needs_guards(kernel, mapper), sample)


def _finish(choice: Choice) -> Choice:
    _ = choice.kernel.code
    return choice
