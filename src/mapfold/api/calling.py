"""`Job.run`."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from mapfold.api.expecting import expected_of_result
from mapfold.api.host import kept_host
from mapfold.api.inputs import as_source, flattened, is_frame
from mapfold.api.result import Result
from mapfold.config.options import resolve
from mapfold.jobs.definition import Definition, Named
from mapfold.model.errors import UsageError
from mapfold.model.events import Event, Listener, Log, Notice, Tier
from mapfold.model.steps import named_inputs


def run_from_python(
    job: Definition,
    inputs: Iterable[Any],
    records: Any,
    output: str | os.PathLike[str] | None,
    params: Mapping[str, Any],
    on_event: Listener | None,
    options: Mapping[str, Any],
) -> Result:
    settings, params = resolve(options, params)
    settings = settings._replace(
        files=(*job.origin.files, *settings.files), arguments=job.origin.arguments
    )
    given = list(flattened(inputs))  # Keeps each Result, and so its files, until the run ends.
    if bool(given) == (records is not None):
        raise UsageError("give run() either inputs, as in run('logs/'), or records=[...]")
    result, bars = Result(), None if on_event else _bars()
    result.expect(job.columns, partial(expected_of_result, job, result.folder))

    def listen(event: Event) -> None:
        if isinstance(event, Tier):
            result.tiers[event.step] = str(event)
        if bars:
            bars(event)
        if on_event:
            on_event(event)
        elif isinstance(event, Log | Notice):
            sys.stderr.write(event.text if isinstance(event, Log) else f"mapfold: {event.text}\n")

    destination = None if output is None else os.fspath(output)
    with ExitStack() as cleanup:
        # The host boots while any frames are being copied.
        host = (
            cleanup.enter_context(kept_host())
            if records is None and settings.on == "local"
            else None
        )
        sources = [as_source(each, job, params, settings, cleanup) for each in given]
        if isinstance(records, dict) and named_inputs(job.steps[0].mapper):
            sources = [Named(name, _given(own, settings.on)) for name, own in records.items()]
        sources = sources or [_given(records, settings.on)]
        fields: dict[str, Any] = {"inputs": sources, "output": destination, "params": dict(params)}
        fields |= {"settings": settings, "keep": result.folder}
        fields["keeps_columns"] = not {"pandas", "polars", "pyarrow"}.isdisjoint(sys.modules)
        if host:
            result.counters, result.bad_records = host.run(job, fields, listen)
        else:
            from mapfold.api.running import Request, run

            result.counters, result.bad_records = run(Request(job, **fields), listen)
    return result


def _bars() -> Listener | None:
    if "IPython" not in sys.modules:
        return None
    from mapfold.api.notebook import Bars, in_notebook

    return Bars() if in_notebook() else None


def _given(records: Any, engine: str) -> Any:
    from mapfold.sources.pairs import GivenRecords

    if isinstance(records, str | bytes | dict):
        raise UsageError(f"records= takes a list of records, not a {type(records).__name__}")
    if engine != "local":
        raise UsageError(f"records= runs in this process, not on {engine}")
    if is_frame(records) and not isinstance(records, Result):
        from mapfold.sources.frames import GivenFrame

        return GivenFrame.of(records)
    if type(records).__name__ == "LazyFrame":
        raise UsageError("records= takes a DataFrame, not a LazyFrame; call its collect()")
    if not isinstance(records, Iterable) and not hasattr(records, "__getitem__"):
        raise UsageError(f"records= takes a list of records, not a {type(records).__name__}")
    # A step that must run again unfolded reads them twice.
    return GivenRecords(list(records) if iter(records) is records else records)
