"""What a Python caller may give as input: paths, earlier results and frames."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from mapfold.api.result import Result
from mapfold.jobs.definition import Definition, Named
from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.model.steps import Role, named_inputs
from mapfold.system.folders import new_scratch


def is_frame(given: object) -> bool:
    """A Series has the method too, but its items are not rows."""
    is_column = type(given).__name__ in ("Series", "ChunkedArray")
    return hasattr(type(given), "__arrow_c_stream__") and not is_column


def flattened(inputs: Iterable[Any]) -> Iterator[Any]:
    for each in inputs:
        if isinstance(each, str | os.PathLike):
            yield os.fspath(each)
        elif is_frame(each):  # So is a Result.
            yield each
        elif isinstance(each, Mapping):
            for name, given in each.items():
                yield from (Named(name, it) for it in flattened([given]))
        elif isinstance(each, list | tuple | Iterator):
            yield from flattened(each)
        else:
            kind = type(each).__name__
            advice = "call its collect()" if kind == "LazyFrame" else f"pass a {kind} as records="
            raise UsageError(f"an input is a path, a URL, a DataFrame or a Result; {advice}")


def as_source(
    given: Any,
    job: Definition,
    params: Mapping[str, Any],
    settings: Settings,
    cleanup: ExitStack,
    sample: bool = False,
) -> Any:
    """A form of one flattened input that another process can read until `cleanup`.

    For a `sample`, the start of a frame is enough.
    """
    if isinstance(given, Named):
        own = named_inputs(job.steps[0].mapper).get(given.name)
        alone = Definition(own.mapper if own else None)
        return Named(given.name, as_source(given.input, alone, params, settings, cleanup, sample))
    if isinstance(given, str):
        return given
    if isinstance(given, Result):
        return given.as_source()
    from mapfold.sources.frames import copy_frame

    scratch = new_scratch()
    cleanup.callback(scratch.remove)
    fields = None if settings.skip_bad else _fields(job, params)
    return copy_frame(given, f"{scratch.path}/frame", fields, 1 if sample else None)


def _fields(job: Definition, params: Mapping[str, Any]) -> frozenset[str] | None:
    """The only ones that the mapper can read, if that is sure before the job is planned."""
    from mapfold.analysis.signatures import signature
    from mapfold.planner.fields import used_fields

    if not callable(mapper := job.steps[0].mapper):
        return None
    # A property may name a column, and `params` another in its place.
    if params and any(isinstance(each, str) for each in signature(mapper).defaults.values()):
        return None
    return used_fields(Role(mapper, getattr(mapper, "setup", None)))
