"""Starting a run that outlives the console: `mapfold run`, in a session of its own."""

import os
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from glob import has_magic, iglob
from itertools import islice

from pydantic import BaseModel

from mapfold.config.conf import Property
from mapfold.config.declared import declare
from mapfold.history.reader import open_history
from mapfold.history.runs import Run
from mapfold.history.text import MASK
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.secrets import redact_property
from mapfold.model.settings import OPTIONS
from mapfold.sources.folders import is_hidden
from mapfold.system.plugins import scheme_of
from mapfold.web.roots import Place, Roots

#: Seconds for the driver to record itself, which it does before it loads the job.
_PATIENCE = 30
_MOST_FOLDERS = 100


class Form(BaseModel):
    job: str = ""
    #: One to a line.
    inputs: str = ""
    output: str = ""
    #: One `name=value` to a line.
    properties: str = ""
    #: For an mrjob class, quoted as in a shell.
    arguments: str = ""
    engine: str = "local"
    overwrite: bool = False


def job_files(roots: Roots) -> list[str]:
    """Python files near the top of the local root. Any other can be run from its own page."""
    found, folders = [], [""]
    for folder in islice(folders, _MOST_FOLDERS):  # grows as it is read
        try:
            with os.scandir(os.path.join(roots.folder, folder)) as listing:
                entries = [each for each in islice(listing, 500) if not is_hidden(each.name)]
        except OSError:
            continue
        if not folder or all(each.name != "pyvenv.cfg" for each in entries):
            found += [folder + each.name for each in entries if each.name.endswith(".py")]
            if folder.count("/") < 2:
                folders += [
                    f"{folder}{e.name}/" for e in entries if e.is_dir(follow_symlinks=False)
                ]
    return sorted(found)


def form_for(run: Run, roots: Roots) -> Form:
    """To run it again. Masked secrets must be typed anew."""

    def shown(location: str) -> str:
        if not scheme_of(location):
            location = os.path.normpath(os.path.join(run.folder, os.path.expanduser(location)))
        try:
            return roots.resolve(location).location or "."
        except UsageError:
            return location

    if run.job is None:
        raise UsageError(f"run {run.id} has no job file: it was defined in the calling program")
    properties = {k: v for k, v in run.properties.items() if k not in roots.properties}
    properties.pop(OPTIONS["on"].property, None)
    overwrite = properties.pop(OPTIONS["overwrite"].property, None)
    if files := properties.get(OPTIONS["files"].property):
        properties[OPTIONS["files"].property] = ",".join(map(shown, files.split(",")))
    shipped = {path: name for name, path in shipped_jobs().items()}
    return Form.model_construct(
        job=shipped.get(run.job) or shown(run.job),
        inputs="\n".join(shown(each) for each in run.inputs if each != "-"),
        output=shown(run.output) if run.output else "",
        properties="\n".join(f"{name}={value}" for name, value in properties.items()),
        arguments=shlex.join(run.arguments),
        engine=run.engine,
        overwrite=bool(overwrite),
    )


def launch(form: Form, roots: Roots) -> int:
    """Returns the run's number."""
    since = time.time()
    given = [Property.literal(name, value, "-D") for name, value in roots.properties.items()]
    given += [Property(name, value, "Properties") for name, value in _assignments(form.properties)]
    flags, variables = _as_flags(given)
    arguments = [*_arguments(form, given, roots), *flags, "--", *_words(form.arguments)]
    driver = subprocess.Popen(
        [sys.executable, "-P", "-m", "mapfold", "run", *arguments],
        cwd=roots.folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=driver.wait, daemon=True).start()
    with open_history() as history:
        while True:
            status = driver.returncode
            if run := history.started_by(driver.pid, since):
                return run
            if status is not None or time.time() > since + _PATIENCE:
                fate = "is still going" if status is None else f"ended with status {status}"
                raise MapfoldError(f"the run {fate}, but has not appeared in the history")
            time.sleep(0.02)


def _as_flags(given: list[Property]) -> tuple[list[str], dict[str, str]]:
    """Also the variables that carry their secrets, since any user can read a command line."""
    flags, variables = [], {}
    for number, (name, value, _, _) in enumerate(given):
        has_placeholder = "${" in value.replace("$${", "")
        if redact_property(name, value) != value and not has_placeholder:
            variables[f"MAPFOLD_SECRET_{number}"] = value.replace("$${", "${")
            value = f"${{MAPFOLD_SECRET_{number}}}"
        flags += ["-D", f"{name}={value}"]
    return flags, variables


def _arguments(form: Form, given: list[Property], roots: Roots) -> list[str]:
    settings = declare(given, {"on": form.engine}).settings
    side_files = [roots.resolve(file) for file in settings.files]
    inputs = [roots.resolve(line) for line in _lines(form.inputs)]
    if not inputs or not form.output.strip():
        raise UsageError("name at least one input, and an output")
    others = [roots.resolve(each) for each in (settings.environment, settings.staging) if each]
    for place in (*inputs, *side_files, *others):
        _check_links(place, roots)
    return [
        _job(form.job, roots),
        *(place.argument for place in inputs),
        f"--output={roots.resolve(form.output.strip()).argument}",
        *(f"--file={place.argument}" for place in side_files),
        f"--on={settings.on}",
        *(["--overwrite"] if form.overwrite else []),
    ]


def _job(job: str, roots: Roots) -> str:
    if job in shipped_jobs():
        return job
    place = roots.resolve(job)
    if not place.is_local or place.entry().is_folder:
        raise UsageError("a job is a Python file on this machine")
    return place.path.path


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _words(text: str) -> list[str]:
    if MASK in text or "\0" in text:
        raise UsageError("the history does not keep a secret argument: type it again")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"the arguments cannot be read: {error}") from None


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for line in _lines(text):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not (name and equals) or name.startswith("-") or "\0" in line:
            raise UsageError(f"a property is written name=value, not {line!r}")
        if MASK in value:
            raise UsageError(f"the history does not keep the value of {name}: type it again")
        yield name, value


def _check_links(place: Place, roots: Roots) -> None:
    """A job follows the links in its input, so none may lead out of the root."""
    if not place.is_local:
        return
    waiting, seen = [place], set()
    if has_magic(place.location):
        # A job's glob may go on inside a zip file, where this one cannot.
        for zipped in re.finditer(r"(?i)\.zip(?=/)|\Z", place.location):
            matches = iglob(place.location[: zipped.end()], root_dir=roots.folder, recursive=True)
            waiting += map(roots.resolve, matches)
    while waiting:
        folder = waiting.pop()
        path = folder.path.path
        if path not in seen and os.path.isdir(path):
            seen.add(path)
            with os.scandir(path) as listing:
                onward = [each.name for each in listing if each.is_symlink() or each.is_dir()]
            waiting += [folder / name for name in onward if not is_hidden(name, is_folder=True)]
