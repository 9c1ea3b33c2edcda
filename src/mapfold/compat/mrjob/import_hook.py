"""Answering `import mrjob` with our own package, for as long as an mrjob class is at work.

Every job file is loaded under this, so it imports nothing.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mapfold.model.errors import UsageError

PACKAGE = "mapfold.compat.mrjob.package"
_MODULES = ("compat", "conf", "job", "protocol", "py2", "step", "util")


class Started(BaseException):
    """A file has called `run()`, and so has said which class is its job."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind


class ImportHook:
    """A finder and loader of modules."""

    def __init__(self) -> None:
        self.used = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not _is_mrjob(name):
            return None
        if name != "mrjob" and name.removeprefix("mrjob.") not in _MODULES:
            raise UsageError(
                f"the job imports {name}, which mapfold does not have. "
                f"Of mrjob it has: {', '.join(_MODULES)}"
            )
        self.used = True
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # Ours keep their own names, so that they pickle as ours.
        ours = module.__name__.replace("mrjob", PACKAGE, 1)
        __import__(ours)
        sys.modules[module.__name__] = sys.modules[ours]


@contextmanager
def importing_ours(command_line: list[str]) -> Iterator[ImportHook]:
    """Afterwards `import mrjob` and `sys.argv` mean what they meant before."""
    ours, sys.argv = sys.argv, command_line
    hidden = _take_modules()
    hook = ImportHook()
    sys.meta_path.insert(0, hook)
    try:
        # Standard output is for pairs, also when tasks run in the driver.
        with redirect_stdout(sys.stderr):
            yield hook
    finally:
        sys.argv = ours
        sys.meta_path.remove(hook)
        _take_modules()
        sys.modules.update(hidden)


def _take_modules() -> dict[str, ModuleType]:
    names = list(filter(_is_mrjob, sys.modules)) if "mrjob" in sys.modules else []
    return {name: sys.modules.pop(name) for name in names}


def _is_mrjob(name: str) -> bool:
    return name.partition(".")[0] == "mrjob"
