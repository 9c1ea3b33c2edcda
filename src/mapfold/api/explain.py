"""`mapfold.explain`. Like a run it takes place in a host process, since it calls `setup`."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from mapfold.api.host import kept_host
from mapfold.api.inputs import as_source, flattened
from mapfold.api.job import Job, load
from mapfold.config.options import resolve


class Explanation(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def explain(
    job: Job | str, *inputs: Any, params: Mapping[str, Any] | None = None, **options: Any
) -> str:
    """What of `job` would be folded and compiled, or which line prevents it.

    The arguments are those of `Job.run`. The start of the first input is read as a sample.
    """
    job = job if isinstance(job, Job) else load(job)
    settings, params = resolve(options, params or {})
    settings = settings._replace(
        files=(*job.origin.files, *settings.files), arguments=job.origin.arguments
    )
    with ExitStack() as cleanup:
        host = cleanup.enter_context(kept_host())
        first = list(flattened(inputs))[:1]
        sources = [as_source(each, job, params, settings, cleanup, sample=True) for each in first]
        fields = {"inputs": sources, "output": None, "params": dict(params), "settings": settings}
        action = "mapfold.inspection.explaining:explain_request"
        return Explanation("\n".join(host.run(job, fields, lambda event: None, action)))
