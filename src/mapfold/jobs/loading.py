"""Job files."""

import ast
import os
import sys
import zlib
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from functools import partial
from types import ModuleType
from typing import Any

from mapfold.analysis.syntax import remember
from mapfold.jobs.definition import Definition
from mapfold.model.errors import MapfoldError, UsageError, did_you_mean
from mapfold.model.formats import Csv, Text
from mapfold.system import plugins
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error

_EXAMPLES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "examples")
_JOB_OR_MODULE = "mapfold.compat.mrjob.entry:job_or_module"
_NAMES = ("mapper", "reducer", "combiner", "format", "sort_values", "partitioner", "columns")
_STEMS = {"mapper": "map", "reducer": "redu", "sort_values": "sort_val"}

#: Those of the job files loaded so far.
_folders: set[str] = set()


def shipped_jobs() -> dict[str, str]:
    """Their files, by name."""
    names = sorted(name for name in os.listdir(_EXAMPLES) if not name.startswith("_"))
    return {name.removesuffix(".py"): os.path.join(_EXAMPLES, name) for name in names}


def names_a_job(word: str) -> bool:
    return word in shipped_jobs() or word.endswith((".py", ".pyz"))


def find_job(job: str) -> str:
    shipped = shipped_jobs()
    if job in shipped:
        return shipped[job]
    if names_a_job(job) and os.path.isfile(job):
        return os.path.abspath(job)
    folder = os.path.dirname(job) or "."
    near = os.listdir(folder) if os.path.isdir(folder) else []
    hint = did_you_mean(os.path.basename(job), [*shipped, *(n for n in near if n.endswith(".py"))])
    problem = f"{job} is not a job" if os.path.exists(job) else f"there is no job {job}"
    raise UsageError(f"{problem}. A job is a .py file, or {', '.join(shipped)}.{hint}")


def job_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def load_file(
    path: str,
    workdir: str,
    original: str | None = None,
    arguments: Sequence[str] = (),
    inputs: Sequence[str] = (),
) -> Definition:
    """`original` is the path on the driver, if the file is a copy on another machine.

    An mrjob class finds `inputs` and `arguments` on its command line, and may add side files.
    """
    import_file = partial(import_job, path, workdir, original)
    job: Definition = plugins.load(_JOB_OR_MODULE)(import_file, path, inputs, arguments)
    if isinstance(job, ModuleType):
        job = _job_in(vars(job), os.path.basename(path))
        if arguments:
            raise UsageError("what follows -- is for mrjob classes; set properties with -D")
    return job.with_origin(job_name(path) if job.name == "job" else None, file=path)


def import_job(path: str, workdir: str, original: str | None = None) -> ModuleType:
    """Run the file as a module whose name is the same in every process that loads it."""
    module = ModuleType(f"_mapfold_job_{zlib.crc32(os.fsencode(original or path)):08x}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    _add_to_path(os.path.dirname(path))
    try:
        with open(path, "rb") as file:
            text = file.read()
        remember(path, text)
        with chdir(workdir), redirect_stdout(sys.stderr):
            exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    except MapfoldError:
        raise
    except JOB_EXCEPTIONS as error:
        failure = job_error(f"loading {os.path.basename(path)}", error)
        raise UsageError(str(failure)) from error
    return module


def _add_to_path(folder: str) -> None:
    """Sibling modules come after the standard library, so that a `csv.py` breaks nothing."""
    if folder == _EXAMPLES:
        return
    # Two jobs may each have a `helpers.py`, and each must get its own.
    if others := tuple(_folders - {folder}):
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            places = (f"{other}/{top}{end}" for other in others for end in (".py", "/"))
            # The first test is quick, and rules out the thousands of modules of libraries.
            is_sibling = file.startswith(others) and file.startswith(tuple(places))
            if is_sibling and any(
                os.path.exists(f"{folder}/{top}{end}") for end in (".py", "/__init__.py")
            ):
                del sys.modules[name]
    _folders.add(folder)
    library = os.path.dirname(os.__file__)
    standard = [at for at, entry in enumerate(sys.path) if entry.startswith(library)]
    place = max((at for at in standard if "-packages" not in sys.path[at]), default=-1) + 1
    sys.path[place:] = [folder, *(entry for entry in sys.path[place:] if entry != folder)]


def _job_in(names: dict[str, Any], file: str) -> Definition:
    jobs = {name: value for name, value in names.items() if isinstance(value, Definition)}
    if "job" in jobs:
        for name in _unread(names, [name for name in _NAMES if names.get(name) is not None]):
            raise UsageError(f"{file} sets `{name}`, which `job` ignores. Pass it to Job(...)")
        return jobs["job"]
    if jobs:
        raise UsageError(f"{file} has a Job called {list(jobs)[-1]}; name the one to run `job`")
    _refuse_misspelling(names, file)
    if "mapper" not in names and "reducer" not in names:
        raise UsageError(f"{file} defines neither `mapper` nor `job = mapfold.Job(...)`")
    if not isinstance(names.get("format"), str | Text | Csv | None):
        raise UsageError(f"`format` in {file} says how to read input; give that another name")
    return Definition(**{name: names[name] for name in _NAMES if name in names})


def _refuse_misspelling(names: dict[str, Any], file: str) -> None:
    """A file with `def reduce` would run as a map-only job, and seem to work."""
    for meant, stem in _STEMS.items():
        if meant in names:
            continue
        suspects = [
            name
            for name, value in names.items()
            if stem in name.lower() or sorted(name.lower()) == sorted(meant)
            if isinstance(value, bool) or getattr(value, "__module__", None) == names["__name__"]
        ]
        for name in _unread(names, suspects):
            raise UsageError(
                f"{file} defines `{name}` but no `{meant}`. "
                f"Rename it, or write `{meant} = None` if there is none"
            )


def _unread(names: dict[str, Any], suspects: list[str]) -> list[str]:
    """Those that the file defines and never uses, which it must have meant for mapfold."""
    if not suspects:
        return []
    with open(names["__file__"], "rb") as file:
        nodes = list(ast.walk(ast.parse(file.read())))
    read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    bound = {n.id for n in nodes if isinstance(n, ast.Name)}
    bound |= {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    return [name for name in suspects if name in bound - read]
