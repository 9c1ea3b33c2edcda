"""One run, from settings to commit. Every interface comes through here."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, chdir
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from mapfold.api.conflicts import check_cache, check_options, check_output
from mapfold.api.expecting import expect, expect_now
from mapfold.api.opening import by_mapper, for_engine, open_inputs, reads_pairs, with_format
from mapfold.engines.base import ENGINES, Engine, Portable, Site
from mapfold.engines.steps import refuse_on_cluster, run_job
from mapfold.jobs.definition import Definition, Named
from mapfold.jobs.loading import job_name, load_file
from mapfold.jobs.sidefiles import by_name, make_workdir
from mapfold.model import counters
from mapfold.model.errors import UsageError
from mapfold.model.events import Committed, Listener, Loaded, Notice, RunEnded, RunStarted
from mapfold.model.settings import Settings
from mapfold.model.steps import named_inputs
from mapfold.planner.plan import plan_job
from mapfold.sinks.base import BadRecord, Sink
from mapfold.sinks.encoders import Encoder
from mapfold.sinks.registry import BINARY, choose_encoder, for_location, open_sink
from mapfold.sources.base import Source
from mapfold.sources.files import Files
from mapfold.sources.pairs import GivenRecords, PairFiles
from mapfold.system.folders import new_scratch
from mapfold.system.plugins import load
from mapfold.system.pyarrow import leave_out_numpy_if
from mapfold.tasks.failures import classify

if TYPE_CHECKING:
    from mapfold.history.recorder import Recorder

_CACHING = "mapfold.engines.cache.engine:CachingEngine"
_IN_PROCESS = "mapfold.engines.local.inline:InlineEngine"
_SKIPPED_TOLD = 100


class Request(NamedTuple):
    #: A job, or the absolute path of its file.
    job: Definition | str
    inputs: Sequence[str | PairFiles | GivenRecords | Named]
    output: str | None
    params: Mapping[str, Any]
    settings: Settings
    #: A folder that gets the pairs for a Python caller. With no output either, they are printed.
    keep: str | None = None
    #: Whether that caller is likely to ask for them as a table.
    keeps_columns: bool = False
    #: Gives the job a Python caller's variables, once it is loaded.
    update: Callable[[Definition], None] | None = None
    #: For `StepPlan.kernels`.
    code: str | None = None

    @property
    def name(self) -> str:
        return job_name(self.job) if isinstance(self.job, str) else self.job.name


class Report(NamedTuple):
    counters: counters.Counters
    bad: Sequence[BadRecord]


def run(request: Request, emit: Listener) -> Report:
    """Ends with a RunEnded event whatever happens. Raises a MapfoldError if the run fails."""
    try:
        if recorder := _recorder(request, emit):
            emit = recorder
            recorder.start()
        with ExitStack() as cleanup:
            report = _run(request, emit, cleanup)
    except KeyboardInterrupt:
        emit(RunEnded("killed", {}, None))
        raise
    except Exception as error:
        failure = classify(error)
        emit(RunEnded("failed", {}, failure))
        raise failure from failure.__cause__
    emit(RunEnded("succeeded", report.counters, None))
    return report


def _recorder(request: Request, emit: Listener) -> "Recorder | None":
    """Runs over `records=` are unit tests, and stay out of the history."""
    job, inputs, output, params, settings = request[:5]
    bare = [each.input if isinstance(each, Named) else each for each in inputs]
    if any(isinstance(each, GivenRecords) for each in bare):
        return None
    try:
        from mapfold.history.recorder import Recorder
    except ImportError:  # A Python that was built without SQLite.
        return None
    names = [each if isinstance(each, str) else getattr(each, "name", "") for each in bare]
    names = [
        f"{it.name}={name}" if isinstance(it, Named) else name for it, name in zip(inputs, names)
    ]
    file = job if isinstance(job, str) else job.origin.file
    mapper = None if isinstance(job, str) else job.steps[0].mapper
    code = file or getattr(getattr(mapper, "__code__", None), "co_filename", None)
    return Recorder(emit, request.name, file, code, names, output, params, settings)


def _run(request: Request, emit: Listener, cleanup: ExitStack) -> Report:
    scratch = new_scratch()
    cleanup.callback(scratch.remove)
    job, settings, workdir = prepare(request.job, request.inputs, request.settings, scratch.path)
    emit(Loaded(tuple(named_inputs(job.steps[0].mapper))))
    groups = by_mapper(job, request.inputs)
    request = request._replace(inputs=[each for given in groups for each in given])
    check_options(request.settings, request.inputs, request.output)
    with chdir(workdir):  # Planning imports the modules that job code imports late.
        if request.update:
            request.update(job)
        plans = plan_job(job.steps, request.params, settings, reads_pairs(job, groups))
    plans = [plan._replace(kernels=request.code) for plan in plans]
    refuse_on_cluster(plans[0].state.needs_one_process, settings)
    leave_out_numpy_if(cache(lambda: all(plan.is_transparent for plan in plans)))

    opened = open_inputs(job, plans[0], groups, settings, scratch.path)
    sources = [source for own in opened for source in own]
    if settings.cache:
        check_cache(settings, request.inputs, sources, request.output)
    output_settings = for_location(request.settings, request.output)
    encoder = choose_encoder(output_settings, job.columns, job.encoder)
    sink = _open_sink(request, job, encoder, sources, scratch.path)
    cleanup.callback(sink.close)
    read = [location for source in sources for location in source.locations]
    target = sink.begin([*read, *by_name(settings.files).values()])

    if settings.on != "local" and output_settings.output_format == "parquet":
        expect_now(encoder, job, sources)

    def pack() -> Portable:
        from mapfold.shipping.portable import pack_job

        return pack_job(job, request.params, settings, plans[0].takes_pairs)

    emit(RunStarted(job.name, len(plans)))
    left_out = _report_left_out(request, sources, emit)
    inline = any(isinstance(source, GivenRecords) for source in sources)
    site = Site(job.name, settings, scratch.path, workdir, job.origin.file, emit, pack)
    engine: Engine
    if settings.cache:
        engine = load(_CACHING)(site, plans[0], opened, request.params, by_name(settings.files))
    else:
        engine = load(_IN_PROCESS if inline else ENGINES[settings.on])(site)
    cleanup.callback(engine.close)
    parts, totals, bad = run_job(engine, site, plans, for_engine(plans[0], opened), target)
    if finish := getattr(engine, "finish", None):
        finish()

    if left_out:
        totals[counters.LEFT_OUT] = left_out
    if job.encoder:
        parts = {f"part-{name.rpartition('-')[2]}": pieces for name, pieces in parts.items()}
    expect(encoder, job, sources, request.keep)
    with counters.counting(totals):  # Headers, and the pairs of --top, are encoded only now.
        size = sink.commit(parts, bad)
    emit(Committed(tuple(job.columns or ()), tuple(map(str, bad[:_SKIPPED_TOLD]))))
    if size is not None:
        totals[counters.BYTES_WRITTEN] = size
    return Report(counters.in_order(totals, len(plans)), bad)


def prepare(
    job: Definition | str, inputs: Sequence[object], settings: Settings, scratch: str
) -> tuple[Definition, Settings, str]:
    """The loaded job, the settings with its format and side files, and the folder it runs in."""
    workdir = make_workdir(settings.files, scratch)
    if isinstance(job, str):
        names = [each for each in inputs if isinstance(each, str)]
        job = load_file(job, workdir, arguments=settings.arguments, inputs=names)
    # A package has its files under their bare names, and not where its class would look.
    given = by_name(settings.files)
    own_files = [
        file
        for file in job.origin.files
        if os.path.exists(file.partition("#")[0])
        or os.path.basename(file.rpartition("#")[2]) not in given
    ]
    if own_files := [file for file in own_files if file not in settings.files]:
        settings = settings._replace(files=(*settings.files, *own_files))
        workdir = make_workdir(settings.files, scratch)
    return job, with_format(settings, job.format), workdir


def _open_sink(
    request: Request, job: Definition, encoder: Encoder, sources: Sequence[Source], scratch: str
) -> Sink:
    settings = request.settings
    sink: Sink | None = None
    if request.output == "":
        raise UsageError("the output's name is empty")
    if request.output is not None:
        check_output(request.inputs, sources, request.output, encoder.suffix, settings)
        sink = open_sink(request.output, encoder, job.columns, settings, scratch)
    if request.keep is not None:
        from mapfold.sinks.pairs import PairSink

        if sink is None and request.keeps_columns and settings.on == "local":
            from mapfold.sinks.kept_columns import ColumnSink

            sink = ColumnSink(request.keep, job.columns)
        sink = PairSink(request.keep, sink)
    if sink is None:
        from mapfold.sinks.stream import StreamSink

        if sys.stdout.isatty() and (settings.compress or settings.output_format in BINARY):
            raise UsageError("this output is not text: name a file with -o, or redirect it")
        sink = StreamSink(sys.stdout.buffer, encoder, scratch)
    if settings.top:
        from mapfold.sinks.top import TopSink

        sink = TopSink(sink, settings.top)
    return sink


def _report_left_out(request: Request, sources: Sequence[Source], emit: Listener) -> int:
    count = 0
    for given, source in zip(request.inputs, sources):
        if isinstance(given, str) and isinstance(source, Files):
            count += len(source.listing.left_out)
            for notice in source.listing.notices(given):
                emit(Notice(notice))
    return count
