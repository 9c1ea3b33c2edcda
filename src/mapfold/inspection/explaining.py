"""`mapfold explain`: how each step of a job would run."""

import marshal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, redirect_stdout
from itertools import product
from typing import Any, TypeAlias

from mapfold.analysis.effects import effects_of
from mapfold.api.opening import by_mapper, settings_by_mapper
from mapfold.api.running import Request, prepare
from mapfold.compiler.kernels import JobKernel
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.folds import Folding
from mapfold.inspection.sampling import Sample, run_sample
from mapfold.jobs.definition import Definition
from mapfold.jobs.sidefiles import by_name
from mapfold.model.events import Listener
from mapfold.model.settings import Settings, show_size
from mapfold.model.steps import Reason
from mapfold.planner.fields import lookups_of, used_fields
from mapfold.planner.plan import StepPlan, plan_job, wants_pairs
from mapfold.sources.base import Block, Split
from mapfold.sources.pairs import Marshalled
from mapfold.sources.registry import name_of, open_source
from mapfold.system.folders import new_scratch, unique_path
from mapfold.system.memory import Buffer
from mapfold.tasks.failures import classify
from mapfold.tasks.native.decoding import RowFormat
from mapfold.tasks.native.kernel_cache import KernelCache
from mapfold.tasks.native.reducing import reducer_kernel
from mapfold.tasks.native.running import try_compile
from mapfold.tasks.native.tiering import NOT_TEXT
from mapfold.tasks.pairs import run_hook, snapshot
from mapfold.tasks.shuffle.runs import Run
from mapfold.tasks.tiers import Sampled, common_format, first_block, reason_to_interpret, sample_of

#: One mapper's plan as it fits its input, that input's beginning, and its split if real.
_Input: TypeAlias = tuple[StepPlan, Block | None, Split | None]
_Outcome: TypeAlias = JobKernel | Reason

_UNKNOWN = Reason("decided during the run, by the types of the pairs it is given")
_UNSAMPLED = "a run may leave just the call to CPython, once it has seen the call's results"


def explain_request(request: Request, emit: Listener) -> list[str]:
    """For a Python caller, in its host process."""
    try:
        job, inputs, _, params, settings = request[:5]
        return explain(job, inputs, params, settings, request.update)
    except Exception as error:
        raise classify(error) from None


def explain(
    file: Definition | str,
    inputs: Sequence[Any],
    params: Mapping[str, Any],
    settings: Settings,
    update: Callable[[Definition], None] | None = None,
) -> list[str]:
    with ExitStack() as cleanup:
        scratch = new_scratch()
        cleanup.callback(scratch.remove)
        job, settings, workdir = prepare(file, inputs, settings, scratch.path)
        with chdir(workdir):
            if update:
                update(job)
            plans = plan_job(job.steps, params, settings, wants_pairs(job.steps[0].mapper))
        groups = by_mapper(job, inputs, every=False)
        firsts = zip(plans[0].by_input(), groups, settings_by_mapper(job, settings))
        sampled = [_sampled(*each, scratch.path) for each in firsts]
        side_files = by_name(settings.files)
        cleanup.enter_context(chdir(workdir))
        cleanup.enter_context(redirect_stdout(sys.stderr))
        title = f"{job.name}, step 1" if plans[1:] else job.name
        cached = [_caching(plans[0], job, settings, side_files)] if settings.cache else []
        lines: list[str] = []
        kernels = []
        taken: list[Sampled] = []
        for name, (plan, block, split) in zip(plans[0].inputs or [""], sampled):
            lines.append(f"{title}, input {name}" if name else title)
            # Some sources have one buffer, which the next input has since used.
            sample, block = None, first_block(split) if split else block
            if block:
                taken.append((plan, sample_of(block)))
            if split and block and not reason_to_interpret(plan, settings, sys.maxsize):
                sample = _try_out(plan, settings, scratch.path, split, block)
            kernels.append(_describe_map(plan, block, settings, lines, sample))
        plan = plans[0] if plans[0].inputs else sampled[0][0]
        if plan.inputs and (plan.reducer or cached):
            lines.append(f"{title}, all inputs")
            kernels = _sharing_a_table(taken, kernels)
        kernels = _describe_reduce(plan, kernels, lines)
        lines += cached
        for plan in plans[1:]:
            lines.append(f"{job.name}, step {plan.number + 1}")
            kernel = _describe_map(plan, _made_up_pairs(kernels), settings, lines)
            kernels = _describe_reduce(plan, [kernel], lines)
    return [*lines, f"Tasks under {show_size(settings.compile_above)} are always interpreted."]


def _sampled(plan: StepPlan, inputs: Sequence[Any], settings: Settings, scratch: str) -> _Input:
    if plan.takes_pairs:
        return plan, None, None
    splits = _sample(plan, inputs, settings, scratch)
    block = first_block(splits[0]) if splits else None
    return (plan.fitted(splits), block, [*splits, None][0]) if inputs else (plan, block, None)


def _try_out(
    plan: StepPlan, settings: Settings, scratch: str, split: Split, block: Block
) -> Sample | None:
    """None for a mapper that seems to write to a file or a service."""
    if plan.mapper is None or effects_of(plan.mapper.call).writes:
        return None
    list(run_hook(plan.mapper.setup, "the mapper's setup", snapshot))
    return run_sample(plan, settings, scratch, split, block)


def _sample(
    plan: StepPlan, inputs: Sequence[Any], settings: Settings, scratch: str
) -> Sequence[Split]:
    """The splits of the first input, or of a made-up one in the job's format."""
    format = name_of(settings.format or "lines")
    found = lookups_of(plan.mapper if inputs else None)
    if not inputs and format in ("lines", "csv", "jsonl"):
        delimiter = getattr(settings.format, "delimiter", None) or ","
        fields = [*sorted(used_fields(plan.mapper) or ()), "first", "second"]
        rows = [delimiter.join(fields), delimiter.join("1" * len(fields))]
        inputs = [unique_path(scratch, "sample")]
        with open(inputs[0], "w", encoding=settings.encoding or "utf-8") as file:
            file.write("\n".join(rows if format == "csv" else ["{}", ""]))
    if not inputs:
        return []
    source = inputs[0]
    if isinstance(source, str):
        used = None if settings.skip_bad else used_fields(plan.mapper)
        source = open_source(source, settings, scratch, lambda: used, lambda: found)
    return list(source.splits(1 << 62))


def _caching(
    plan: StepPlan, job: Definition, settings: Settings, side_files: Mapping[str, str]
) -> str:
    from mapfold.engines.cache.keys import Uncacheable, keys_of

    try:
        keys_of(plan, settings, job.origin.file, side_files, None)
    except Uncacheable as refusal:
        return _row("cache", f"not cached: {refusal.args[0]}")
    return _row("cache", "keeps each file's map output")


def _made_up_pairs(kernels: Sequence[_Outcome]) -> Block | None:
    """A block for the pairs that they yield. None if the next step's would be Python objects."""
    types: list[Any] = []
    for kernel in kernels:
        if isinstance(kernel, Reason):
            return None
        types += product(kernel.keys, kernel.values)
    return Block(Buffer(1), 0, Marshalled(marshal.dumps([], 2), types))


def _sharing_a_table(inputs: Sequence[Sampled], kernels: list[_Outcome]) -> list[_Outcome]:
    """As a run makes them: the mappers of a step that folds each allow for the others' values."""
    if len(inputs) < len(kernels) or not inputs[0][0].shuffle.folds:
        return kernels
    shared = []
    for (plan, sample), kernel in zip(inputs, kernels):
        cache = KernelCache(plan)
        cache.beside = [each for each in inputs if each[0] is not plan]
        wider = cache.lower(*sample).kernel
        shared.append(kernel if isinstance(wider, Reason) or isinstance(kernel, Reason) else wider)
    return shared


def _describe_map(
    plan: StepPlan,
    block: Block | None,
    settings: Settings,
    lines: list[str],
    sample: Sample | None = None,
) -> _Outcome:
    """Add to `lines`."""
    kernel = reason_to_interpret(plan, settings, sys.maxsize) or (
        sample.kernel if sample else _map_kernel(plan, block)
    )
    if plan.mapper:
        lines += _tier("mapper", kernel)
    if sample:
        lines += _findings(sample)
    elif block and (kernel.file if isinstance(kernel, Reason) else kernel.refusals):
        lines.append(_row("", _UNSAMPLED))
    return kernel


def _describe_reduce(plan: StepPlan, mappers: list[_Outcome], lines: list[str]) -> list[_Outcome]:
    """Add to `lines`. Returns the kernels that make the step's output."""
    if plan.reducer is None:
        return mappers
    if isinstance(plan.shuffle, Folding):
        skipped = (
            ", which makes the combiner needless"
            if plan.combiner or plan.combining == "skipped"
            else ""
        )
        lines.append(_row("reducer", f"folded: {plan.shuffle.summary}{skipped}"))
    elif plan.shuffle.pruning:
        kept = f"the map side keeps the {plan.shuffle.pruning.summary} of a key that has many"
        lines.append(_row("reducer", f"folded: {kept}"))
    else:
        lines.append(_row("reducer", f"not folded: {plan.shuffle.reason}"))
    layouts = [each.layout for each in mappers if isinstance(each, JobKernel)]
    if len(layouts) < len(mappers):
        return mappers
    formats = [None if isinstance(each, Stream) else RowFormat(each) for each in layouts]
    if (format := common_format([Run("", 0, 0, 0, (), each) for each in formats])) is None:
        lines.append(_row("shuffle", "in Python"))
        return [_UNKNOWN]
    list(run_hook(plan.reducer.setup, "the reducer's setup", snapshot))
    kernel = try_compile(reducer_kernel, plan, format.layout, ("text",))
    lines += [*_tier("", kernel), _row("shuffle", "native")]
    return [kernel]


def _findings(sample: Sample) -> Iterator[str]:
    if sample.reruns:
        yield _row("sample", "a value cannot be folded, so the step would be mapped twice")
    elif isinstance(sample.kernel, JobKernel):
        share = f"{100 * sample.bailed / max(sample.records, 1):.3g}%"
        yield _row("sample", f"{sample.bailed:,} of {sample.records:,} records bail out ({share})")
        for place, seconds in sample.costs:
            yield _row("", f"{1e6 * seconds:.2f} µs a record in CPython: {place}")
    if sample.bad:
        part = "" if isinstance(sample.kernel, JobKernel) else "sample"
        yield _row(part, f"{len(sample.bad):,} fail, the first with {sample.bad[0].cause}")


def _row(part: str, text: str) -> str:
    return f"  {part:<9}{text}"


def _map_kernel(plan: StepPlan, block: Block | None) -> _Outcome:
    if block is None:
        return _UNKNOWN if plan.takes_pairs else NOT_TEXT
    list(run_hook(plan.mapper.setup if plan.mapper else None, "the mapper's setup", snapshot))
    return KernelCache(plan).get(block.syntax, block.buffer.view[: block.size], ascii=False).kernel


def _tier(part: str, kernel: _Outcome) -> Iterator[str]:
    if isinstance(kernel, Reason):
        yield _row(part, str(kernel) if kernel is _UNKNOWN else f"interpreted: {kernel}")
        return
    names = (dict.fromkeys(map(str, codecs)) for codecs in (kernel.keys, kernel.values))
    keys, values = map(" or ".join, names)
    yield _row(part, f"compiled, yielding {keys}, {values}" if keys else "compiled")
    for refusal in kernel.refusals:
        yield _row("", f"bails out where {refusal}")
