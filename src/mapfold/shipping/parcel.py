"""A job as it stands, packed for another process: a Python caller's host, or a cluster's node.

A job file travels as a file, so it may open or define anything at import. Any other job travels
by value, with the source text that the planner and the compiler read.
"""

import pickle
import sys
from types import ModuleType
from typing import Any, NamedTuple

from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.shipping.variables import callers_state, take_over
from mapfold.system.pickling import pack_code, unpack_code

_SIMPLE = (str, int, float, bool)


class Parcel(NamedTuple):
    #: The job if it has no file, its properties, and source text that has no file there.
    code: bytes
    #: None for a job that the command loaded, which nothing has changed.
    state: bytes | None

    def open(self) -> tuple[Definition | None, dict[str, Any]]:
        """The job, unless it is to be loaded from its file, and its properties."""
        job, params, texts = unpack_code(self.code)
        if texts:
            import linecache

            linecache.cache.update(texts)
        return job, params

    def update(self, job: Definition) -> None:
        """Give the job that has been loaded here the variables that it had when it was packed."""
        if self.state:
            take_over(job, pickle.loads(self.state))


def pack(job: Definition, params: dict[str, Any], texts: dict[str, Any]) -> Parcel:
    """`texts` are entries for `linecache`."""
    is_file, state = job.origin.file is not None, None
    modules: list[ModuleType] = []
    if not is_file or job.origin.digests is not None:
        modules, found = callers_state(job)
        state = pickle.dumps(found)
    fields = None if is_file else job, params, texts | notebook_cells()
    if is_file and all(type(value) in _SIMPLE for value in params.values()):
        return Parcel(
            pickle.dumps(fields) + pickle.dumps({}), state
        )  # Spares importing cloudpickle.
    try:
        return Parcel(pack_code(fields, modules), state)
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(
            f"the job cannot be sent to its workers: {error}. "
            "Open files, locks and connections belong in a `setup` method"
        ) from error


def notebook_cells() -> dict[str, Any]:
    """Source that has no file, which the planner and tracebacks need."""
    cache = getattr(sys.modules.get("linecache"), "cache", {})
    return {name: entry for name, entry in cache.items() if entry[1:2] == (None,)}
