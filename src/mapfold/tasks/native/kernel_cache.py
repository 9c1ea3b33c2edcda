"""Getting the kernel for a step's mapper, and keeping it for as long as it serves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mapfold.compiler.kernels import JobKernel, map_call, map_kernel
from mapfold.compiler.runtime.shuffle.driver import Call
from mapfold.folds import Shuffle
from mapfold.model.encodings import Encoding
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Syntax
from mapfold.sources.pairs import Marshalled
from mapfold.system.shared_cache import SharedCache
from mapfold.tasks.native.kept import Shelf
from mapfold.tasks.native.running import job_kernel, keep_sharing, try_compile
from mapfold.tasks.tiers import SAMPLE_SIZE, Sampled

if TYPE_CHECKING:
    from mapfold.compiler.foreign.profile import Profile


class Lowered(NamedTuple):
    """What the compiler made of the mapper for input like this."""

    syntax: Syntax
    ascii: bool
    sample: bytes
    kernel: JobKernel | Reason
    encodings: Sequence[Encoding]
    #: The step's other named inputs.
    beside: Sequence[Sampled] = ()


class KernelCache:
    """`code` is shared with the step's other tasks. `ahead` is what the driver lowered for them."""

    def __init__(
        self,
        plan: StepPlan,
        encodings: Sequence[Encoding] = (),
        code: SharedCache | None = None,
        ahead: Lowered | None = None,
    ) -> None:
        self._plan = plan
        self._encodings = encodings
        self._code = code
        self._entries = [ahead] if ahead and ahead.encodings == encodings else []
        self.beside = ahead.beside if ahead else ()
        #: With one, kernels call CPython for what it has seen and they cannot compile.
        self.profile: Profile | None = None

    def get(self, syntax: Syntax, data: bytes | memoryview, ascii: bool) -> Lowered:
        """Ready to run. A kernel for any text also serves where one for `ascii` is asked."""
        for entry in reversed(self._entries):
            too_narrow = entry.ascii and not ascii and isinstance(entry.kernel, JobKernel)
            if entry.syntax == syntax and not too_narrow:
                break
        else:
            entry = self.lower(syntax, bytes(data[:SAMPLE_SIZE]), ascii)
        linked = self._linked(entry)
        self._entries = [each for each in self._entries if each is not entry] + [linked]
        return linked

    def widened(self, old: Lowered, more: bytes) -> Lowered | None:
        """With `more` records in its sample and the profile as it is now, if that gives another."""
        if isinstance(old.syntax, Marshalled):
            from mapfold.compiler.runtime.readers.pairs import types_of

            types = [*old.syntax.types, *types_of(old.syntax.wrapped_pairs(more))]
            new = self.lower(Marshalled(old.syntax.message, types), old.sample, old.ascii)
        else:
            new = self.lower(old.syntax, old.sample + b"\n" + more, old.ascii)
        if isinstance(new.kernel, Reason):
            return new if isinstance(old.kernel, Reason) else None
        if isinstance(old.kernel, JobKernel) and new.kernel.unit[:2] == old.kernel.unit[:2]:
            return None
        if self._linked(new) is not new:
            return None
        self._entries.append(new)
        return new

    def clear(self) -> None:
        self._entries.clear()

    def lower(self, syntax: Syntax, sample: bytes, ascii: bool) -> Lowered:
        """Leaves the machine code for the tasks to make between them."""
        plan = self._plan
        mapper, shuffle = plan.mapper.call if plan.mapper else None, native_shuffle(plan)

        def compile() -> JobKernel:
            given = mapper, plan.source, syntax, sample, ascii, self._encodings, shuffle
            found = map_kernel(*given, self.profile, self._others(), bool(plan.edited[0]))
            return keep_sharing(found, plan.edited[0])

        def made_from() -> object:
            output = self._encodings, None if shuffle is None else shuffle.folds, plan.edited[0]
            others = [call for call, _ in self._others()]
            return map_call(mapper, plan.source, syntax, sample, ascii), ascii, output, others

        shelf = None if self.profile else Shelf(plan, made_from)
        kernel = try_compile(job_kernel, compile, shelf, mapper)
        return Lowered(syntax, ascii, sample, kernel, self._encodings)

    def _others(self) -> list[tuple[Call, bytes]]:
        """Empty unless the step folds, since rows that hold values are alike anyway."""
        calls = (
            (
                try_compile(map_call, plan.mapper and plan.mapper.call, plan.source, *sample),
                sample[1],
            )
            for plan, sample in (self.beside if self._plan.shuffle.folds else ())
        )
        return [(call, data) for call, data in calls if isinstance(call, Call)]

    def _linked(self, entry: Lowered) -> Lowered:
        if isinstance(entry.kernel, Reason):
            return entry
        code = try_compile(entry.kernel.link, self._code)
        return entry._replace(kernel=code) if isinstance(code, Reason) else entry


def native_shuffle(plan: StepPlan) -> Shuffle | None:
    """The step's shuffle, if it runs none of the job's code and so may be native."""
    return plan.shuffle if plan.shuffle.folds or (plan.reducer and not plan.combiner) else None
