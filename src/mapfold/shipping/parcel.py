"""A job as it stands, packed for another process: a Python caller's host, or a cluster's node.

A job file travels as a file, so it may open or define anything at import. Any other job travels
by value, with the source text that the planner and the compiler read.
"""

import pickle
import sys
from types import ModuleType
from typing import Any, NamedTuple

from mapfold.analysis.own import is_installed
from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.shipping.variables import callers_state, roots_of, take_over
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
    if not is_file or job.origin.digests is not None:
        state = pickle.dumps(callers_state(job))
    fields = None if is_file else job, params, texts | notebook_cells()
    if is_file and all(type(value) in _SIMPLE for value in params.values()):
        return Parcel(
            pickle.dumps(fields) + pickle.dumps({}), state
        )  # Spares importing cloudpickle.
    try:
        return Parcel(pack_code(fields, own_modules(job)), state)
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(
            f"the job cannot be sent to its workers: {error}. "
            "Open files, locks and connections belong in a `setup` method"
        ) from error


def notebook_cells() -> dict[str, Any]:
    """Source that has no file, which the planner and tracebacks need."""
    cache = getattr(sys.modules.get("linecache"), "cache", {})
    return {name: entry for name, entry in cache.items() if entry[1:2] == (None,)}


def own_modules(job: Definition) -> list[ModuleType]:
    """The user's modules that define a job which has no file. They travel by value."""
    roots = () if job.origin.file else roots_of(job)
    names = (getattr(getattr(root, "func", root), "__module__", None) for root in roots)
    modules = filter(None, map(sys.modules.get, filter(None, names)))
    return [
        each for each in modules if not is_installed(getattr(each, "__file__", None) or __file__)
    ]
