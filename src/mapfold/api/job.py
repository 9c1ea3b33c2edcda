"""`Job`, and `load`, which gives the one in a file."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir
from typing import Any, Protocol, TypeAlias

from mapfold.api.result import Result
from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.model.events import Listener
from mapfold.system.folders import new_scratch


class Frame(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or any other stream of Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Input: TypeAlias = str | os.PathLike[str] | Result | Frame


class Job(Definition):
    """A mapper and a reducer, and any further steps. A job never changes once it is made.

    >>> job = Job(lambda line: [(word, 1) for word in line.split()], lambda w, n: [(w, sum(n))])
    >>> dict(job.run(records=["to be or not to be"]))
    {'be': 2, 'not': 1, 'or': 1, 'to': 2}
    """

    def run(
        self,
        *inputs: Input | Sequence[Input] | Mapping[str, Input | Sequence[Input]],
        records: Iterable[Any] | Frame | None = None,
        output: str | os.PathLike[str] | None = None,
        params: Mapping[str, Any] | None = None,
        on_event: Listener | None = None,
        **options: Any,
    ) -> Result:
        """Run over paths, URLs, frames and earlier results; or, in this process, over `records`.

        `params` are the job's properties. `options` are the command's flags, such as
        `workers=4`, `memory="2G"` or `overwrite=True`. Raises JobError or UsageError.
        """
        from mapfold.api.calling import run_from_python

        return run_from_python(self, inputs, records, output, params or {}, on_event, options)


def load(
    job: str | os.PathLike[str],
    *,
    files: Sequence[str | os.PathLike[str]] = (),
    arguments: Sequence[str] = (),
) -> Job:
    """The job in a Python file, or a shipped one by name.

    `files` are its side files, and `arguments` the options of an mrjob class.
    """
    if os.fspath(job).endswith(".pyz"):
        raise UsageError(f"{job} is a package, which only the mapfold command runs")
    from mapfold.jobs.loading import find_job, load_file
    from mapfold.jobs.sidefiles import make_workdir
    from mapfold.shipping.variables import digests_of

    side_files, imported = tuple(map(os.path.abspath, files)), set(sys.modules)
    scratch = new_scratch()
    try:
        workdir = make_workdir(side_files, scratch.path)
        loaded = load_file(find_job(os.fspath(job)), workdir, arguments=arguments)
        with chdir(workdir):
            digests = digests_of(loaded, imported)
    finally:
        scratch.remove()
    made = Job()
    vars(made).update(vars(loaded))
    return made.with_origin(files=(*loaded.origin.files, *side_files), digests=digests)
