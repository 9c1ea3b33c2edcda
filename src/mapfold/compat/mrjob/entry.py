"""Where every job file is loaded, in case it imports mrjob. Others pay for nothing more."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from mapfold.compat.mrjob.import_hook import Started, importing_ours


def job_or_module(
    import_file: Callable[[], ModuleType],
    path: str,
    inputs: Sequence[str],
    arguments: Sequence[str],
) -> Any:
    """The Job of a file that holds an mrjob class; the module of any other."""
    with importing_ours([path, *inputs, *arguments]) as hook:
        try:
            found = import_file()
        except Started as started:
            found = started.kind
        if not hook.used:
            return found
        from mapfold.compat.mrjob.loading import job_in

        return job_in(found, path, inputs, arguments) or found
