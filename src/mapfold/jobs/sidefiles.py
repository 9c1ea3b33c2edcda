"""Side files, which job code opens by their bare names."""

import os
from collections.abc import Sequence

from mapfold.model.errors import UsageError
from mapfold.system.folders import unique_path


def by_name(files: Sequence[str]) -> dict[str, str]:
    """The absolute path behind each name. As on Hadoop, `PATH#NAME` chooses the name."""
    paths: dict[str, str] = {}
    for file in files:
        path, _, name = (file, "", "") if os.path.exists(file) else file.partition("#")
        if not os.path.exists(path):
            raise UsageError(f"the side file {path} does not exist")
        path = os.path.abspath(path)
        name = os.path.basename(name or path)
        if paths.setdefault(name, path) != path:
            raise UsageError(f"two side files are called {name}; rename one with PATH#NAME")
    return paths


def make_workdir(files: Sequence[str], scratch: str) -> str:
    """The folder for job code to run in: the current one, unless a side file lies elsewhere."""
    paths = by_name(files)
    if all(os.path.abspath(name) == path for name, path in paths.items()):
        return os.getcwd()
    workdir = unique_path(scratch, "work")
    os.mkdir(workdir)
    for name, path in paths.items():
        os.symlink(path, os.path.join(workdir, name))
    return workdir
