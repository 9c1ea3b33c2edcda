"""The kernels that tasks ask for. Each is lowered at once, and made machine code on first use.

The lowering is imported only then, since a kernel may arrive ready-made from another process.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from mapfold.analysis.syntax import definition, unwrap
from mapfold.compiler import jit
from mapfold.compiler.codecs.base import any_wrapped
from mapfold.compiler.linking import Unit
from mapfold.compiler.lowering.guards import Guards
from mapfold.compiler.runtime.readers import lines
from mapfold.compiler.runtime.shuffle import driver, table
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped, Stream
from mapfold.folds import Fold, Shuffle
from mapfold.model.encodings import Encoding
from mapfold.model.steps import Function, Reason
from mapfold.system.plugins import load
from mapfold.system.resources import vector_size

if TYPE_CHECKING:
    from mapfold.compiler.foreign.profile import Profile

K = TypeVar("K", bound="Kernel")

#: By the name of a source's Syntax: (syntax, sample, ascii) -> a reader like `lines.Lines`.
READERS = {
    "pairs": "mapfold.compiler.runtime.readers.pairs:pairs_reader",
    "lines": "mapfold.compiler.runtime.readers.lines:lines_reader",
    "columns": "mapfold.compiler.runtime.readers.columns:columns_reader",
    "csv": "mapfold.compiler.runtime.readers.csv_rows:csv_reader",
    "jsonl": "mapfold.compiler.runtime.readers.json_values:jsonl_reader",
}


class NotCompiled(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Kernel:
    """Runtime functions, specialised to constant arguments, as one module."""

    def __init__(self, lanes: int | None = None) -> None:
        from mapfold.compiler.lowering.context import Lowering

        self._lanes = lanes or vector_size()
        self._lowering = Lowering(self._lanes)
        self._code: jit.Code | None = None

    def export(self, function: Callable[..., int], *constants: Any) -> "Kernel":
        if problem := self._lowering.export(function.__name__, function, *constants):
            raise NotCompiled(problem)
        return self

    @cached_property
    def unit(self) -> Unit:
        return self._lowering.module.unit()

    @property
    def is_portable(self) -> bool:
        """Whether a pickled copy would work in another process."""
        return self.unit.is_portable

    @property
    def has_learnt(self) -> bool:
        """Whether it has taken any types from the input, apart from those in its constants."""
        return False

    @property
    def detours(self) -> set[object]:
        """What it leaves to CPython, in a form that another run can compare."""
        called = (x for x in self.unit.objects.values() if callable(x) and not isinstance(x, type))
        return {getattr(each, "__name__", "") for each in called}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"unit": self.unit, "_lowering": None}

    def link(self, cache: jit.CodeCache | None = None) -> jit.Code:
        try:
            jit.load()
        except (ImportError, OSError):
            raise NotCompiled(Reason("llvmlite does not run on this platform")) from None
        self._code = self._code or jit.Code(self.unit, cache)
        return self._code


class JobKernel(Kernel):
    """Runs a mapper or a reducer over records."""

    #: If so, it also has `count_lines`.
    reads_text = False

    def __init__(
        self,
        call: driver.Call,
        encodings: Sequence[Encoding],
        shuffle: Shuffle | None = None,
        lanes: int | None = None,
        sample: bytes = b"",
        profile: "Profile | None" = None,
        tallies: bool = False,
        beside: Sequence[tuple[driver.Call, bytes]] = (),
        is_edited: bool = False,
    ) -> None:
        """Unless a table takes the pairs, they are streamed in `encodings`, or else marshalled.

        `beside` has the other mappers of its step, each with its sample. Its table suits their
        pairs too, so that a kernel can merge the runs of all.
        """
        from mapfold.compiler.layout import codecs_of, stream_layout

        super().__init__(lanes)
        lowering, found = self._lowering, unwrap(call.function)
        if found and call.function is not driver.pass_on and definition(found[0]) is None:
            code = found[0].__code__
            raise NotCompiled(
                Reason("has no matching source", code.co_filename, code.co_firstlineno)
            )
        lowering.sample, lowering.is_edited = sample, is_edited
        lowering.owner = found[0] if found else None
        if profile:
            from mapfold.compiler.foreign.calls import ForeignCalls

            lowering.foreign = ForeignCalls(lowering, profile)
        lowering.shuffles = shuffle is not None
        lowering.tallies = {} if tallies and not profile else None
        self._probe(call)
        #: The attributes that it adds to. If there are any, it has guards.
        self.tallies = list((lowering.tallies or {}).values())
        if not (lowering.pairs or self.tallies) or (lowering.refusals and not lowering.succeeds):
            # One on a line that records have been seen to reach says most.
            run = profile.lines_run() if profile else ()
            refusals = sorted(lowering.refusals, key=lambda each: each[1:] not in run)
            raise NotCompiled([*refusals, Reason("it never yields a pair")][0])
        if lowering.foreign and not lowering.foreign.is_worthwhile():
            text = "and the rest work mostly on Python objects, so the interpreter is quicker"
            raise NotCompiled(lowering.foreign.places[0]._replace(text=text))
        #: The places that call CPython. If there are any, it must stop at each bail-out.
        self.foreign = [*dict.fromkeys(lowering.foreign.places)] if lowering.foreign else []
        if profile and self.foreign:
            call = call._replace(journal=profile.journal)
        self.keys, self.values = codecs_of(lowering)
        self.wraps = any_wrapped(self.keys + self.values)
        held = shuffle and lowering.pairs and self._table(shuffle.folds, beside)
        self.layout = held or stream_layout(lowering, encodings if lowering.pairs else ())
        self.export(driver.run, call, self.layout, shuffle.folds if shuffle else ())
        self.export(driver.drain_rest, self.layout)
        if not isinstance(self.layout, Stream):
            self.export(table.rehash, self.layout)
        elif finish := getattr(self.layout.printer, "finish", None):
            self.export(finish.__func__, self.layout.printer)
        #: The places that always bail out.
        self.refusals = lowering.refusals
        self.counters = lowering.counters
        self.computed_counters = lowering.computed_counters
        if lowering.foreign:
            lowering.guards.leave_out(lowering.foreign.constancy.may_change)
        #: None once they are known to be needless.
        self.guards: Guards | None = lowering.guards
        #: Whether another sample might give a kernel that bails out less.
        self.uses_sample = bool(lowering.examples)

    def _table(
        self, folds: Sequence[Fold], beside: Sequence[tuple[driver.Call, bytes]]
    ) -> Folded | Grouped | None:
        from mapfold.compiler.layout import table_layout

        lowering, own = self._lowering, self._lowering.pairs
        for call, sample in beside:
            other = Kernel(self._lanes)
            other._lowering.sample, other._lowering.shuffles = sample, True
            other._lowering.is_edited = lowering.is_edited
            other._lowering.owner = (unwrap(call.function) or [None])[0]
            with suppress(NotCompiled), other._lowering.trial():
                other.export(driver.probe, call)
            lowering.pairs = other._lowering.pairs | lowering.pairs
        shared = len(lowering.pairs) > len(own) and table_layout(lowering, folds)
        lowering.pairs = own
        return shared or table_layout(lowering, folds)

    def _probe(self, call: driver.Call) -> None:
        """Find the types of the pairs. If the kernel reads a tally, do so again with none."""
        lowering = self._lowering
        with lowering.trial():
            self.export(driver.probe, call)
        for (owner, name, _), tally in (lowering.tallies or {}).items():
            read = {(owner, name), (owner, "__dict__")} & lowering.attributes_read
            if read or lowering.guards.reaches(tally.held):
                lowering.tallies, lowering.pairs, lowering.refusals = None, {}, []
                return self._probe(call)
        for tally in (lowering.tallies or {}).values():
            lowering.guards.add(tally.is_sound, True)
        return None

    @property
    def is_portable(self) -> bool:
        return not self.guards and self.unit.is_portable

    @property
    def has_learnt(self) -> bool:
        return self.uses_sample or bool(self.foreign)

    @property
    def detours(self) -> set[object]:
        return {*super().detours, *self.refusals}

    def export_line_counter(self, reader: Any, ascii: bool) -> None:
        self.reads_text = True
        own = getattr(type(reader), "count_lines", None)
        self.export(*((own, reader) if own else (lines.count_lines, ascii)))

    def ingester(self, folds: Sequence[Fold]) -> Kernel:
        """For the pairs of records that bailed out."""
        kernel = Kernel(self._lanes).export(driver.gather_held, self.reads_text)
        return kernel.export(driver.ingest, self.layout, folds, self.keys, self.values)


def reader_of(syntax: Any, sample: bytes, ascii: bool) -> Any:
    if syntax.name not in READERS:
        raise NotCompiled(Reason(f"kernels do not read {syntax.name} records"))
    return load(READERS[syntax.name])(syntax, sample, ascii)


def map_call(
    mapper: Function | None, source: str | None, syntax: Any, sample: bytes, ascii: bool
) -> driver.Call:
    return driver.Call(reader_of(syntax, sample, ascii), mapper or driver.pass_on, source)


def map_kernel(
    mapper: Function | None,
    source: str | None,
    syntax: Any,
    sample: bytes,
    ascii: bool,
    encodings: Sequence[Encoding],
    shuffle: Shuffle | None,
    profile: "Profile | None" = None,
    beside: Sequence[tuple[driver.Call, bytes]] = (),
    is_edited: bool = False,
) -> JobKernel:
    call = map_call(mapper, source, syntax, sample, ascii)
    kernel = JobKernel(
        call,
        encodings,
        shuffle,
        sample=sample,
        profile=profile,
        tallies=True,
        beside=beside,
        is_edited=is_edited,
    )
    if syntax.name != "pairs":
        kernel.export_line_counter(call.reader, ascii)
    return kernel


def table_kernel(pairs: Iterable[tuple[Any, Any]], shuffle: Shuffle | None) -> JobKernel:
    """For shuffling pairs like these, which CPython makes."""
    from mapfold.compiler.runtime.readers.pairs import reader_for, types_of

    kernel = JobKernel(driver.Call(reader_for(types_of(pairs)), driver.pass_on, None), (), shuffle)
    # Wrapping each pair would take Python longer than grouping it.
    if isinstance(kernel.layout, Stream) or kernel.wraps:
        raise NotCompiled(Reason("no table holds these pairs"))
    return kernel


def sort_kernel(layout: Folded | Grouped, reducers: int) -> Kernel:
    from mapfold.compiler.runtime.shuffle import rows

    kernel = Kernel().export(rows.sort_table, layout, reducers)
    return kernel.export(rows.write_frame, layout, reducers)


def merge_kernel(layout: Folded | Grouped, within: K) -> K:
    """One module compiles sooner than two, so it may join a reducer's."""
    from mapfold.compiler.runtime.shuffle import rows

    within.export(rows.merge, layout)
    return within


def reduce_kernel(
    reducer: Function,
    sort_values: bool | Function,
    layout: Folded | Grouped,
    encodings: Sequence[Encoding],
) -> JobKernel:
    from mapfold.compiler.runtime.shuffle import rows

    reader = rows.Rows(layout, sort_values or None)
    return JobKernel(driver.Call(reader, reducer, None), encodings)
