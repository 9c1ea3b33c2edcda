"""`Job.run`."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mapfold.api.host import Host
from mapfold.api.result import Result
from mapfold.config.options import resolve
from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.model.events import Event, Listener, Log, Notice, Tier


def run_from_python(
    job: Definition,
    inputs: Iterable[Any],
    records: Iterable[Any] | None,
    output: str | os.PathLike[str] | None,
    params: Mapping[str, Any],
    on_event: Listener | None,
    options: Mapping[str, Any],
) -> Result:
    settings, params = resolve(options, params)
    settings = settings._replace(
        files=(*job.origin.files, *settings.files), arguments=job.origin.arguments
    )
    given = list(_flattened(inputs))  # Keeps each Result, and so its files, until the run ends.
    sources: list[Any] = [each.as_source() if isinstance(each, Result) else each for each in given]
    if bool(sources) == (records is not None):
        raise UsageError("give run() either inputs, as in run('logs/'), or records=[...]")
    if records is not None:
        sources = [_given(records, settings.on)]
    result = Result()

    def listen(event: Event) -> None:
        if isinstance(event, Tier):
            result.tiers[event.step] = str(event)
        if on_event:
            on_event(event)
        elif isinstance(event, Log | Notice):
            sys.stderr.write(event.text if isinstance(event, Log) else f"mapfold: {event.text}\n")

    destination = None if output is None else os.fspath(output)
    fields: dict[str, Any] = {"inputs": sources, "output": destination, "params": dict(params)}
    fields |= {"settings": settings, "keep": result.folder}
    if records is None and settings.on == "local":
        with Host() as host:
            result.counters, result.bad_records = host.run(job, fields, listen)
    else:
        from mapfold.api.running import Request, run

        result.counters, result.bad_records = run(Request(job, **fields), listen)
    return result


def _flattened(inputs: Iterable[Any]) -> Iterator[str | Result]:
    for each in inputs:
        if isinstance(each, Result):
            yield each
        elif isinstance(each, str | os.PathLike):
            yield os.fspath(each)
        elif isinstance(each, list | tuple | Iterator):
            yield from _flattened(each)
        else:
            kind = type(each).__name__
            raise UsageError(f"an input is a path, a URL or a Result; pass a {kind} as records=")


def _given(records: Iterable[Any], engine: str) -> Any:
    from mapfold.sources.pairs import GivenRecords

    if isinstance(records, str | bytes | dict):
        raise UsageError(f"records= takes a list of records, not a {type(records).__name__}")
    if engine != "local":
        raise UsageError(f"records= runs in this process, not on {engine}")
    # A step that must run again unfolded reads them twice.
    return GivenRecords(list(records) if iter(records) is records else records)
