"""From a form to a command. A run is `mapfold run` in a session of its own, so it outlives us."""

import os
import re
import subprocess
import sys
import threading
import time
from glob import has_magic, iglob
from typing import NamedTuple

from mapfold.config.conf import Property
from mapfold.config.declared import Declared, declare
from mapfold.history.reader import open_history
from mapfold.history.text import Scrubber
from mapfold.jobs.loading import find_job, shipped_jobs
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.secrets import redact_property
from mapfold.model.settings import OPTIONS
from mapfold.sources.folders import is_hidden
from mapfold.web import probe
from mapfold.web.forms import Form, lines_of
from mapfold.web.outputs import output_at
from mapfold.web.pages import Question
from mapfold.web.roots import Place, Roots, is_shorthand

#: Seconds for the driver to record itself, which it does before it loads the job.
_PATIENCE = 30
_EXPLAIN_PATIENCE = 60
_MAPFOLD = (sys.executable, "-P", "-m", "mapfold")


class Command(NamedTuple):
    """What `mapfold run` and `mapfold explain` share. All its places lie within the roots."""

    job: str
    inputs: list[str]
    side_files: list[str]
    declared: Declared
    words: list[str]

    def line(self, name: str, *more: str) -> tuple[list[str], dict[str, str]]:
        """Also its environment, which carries the secrets: any user can read a command line."""
        flags, variables = [f"--file={file}" for file in self.side_files], dict(os.environ)
        for number, (property, value, _, _) in enumerate(self.declared.properties):
            if redact_property(property, value) != value:
                variables[f"MAPFOLD_SECRET_{number}"] = value.replace("$${", "${")
                value = f"${{MAPFOLD_SECRET_{number}}}"
            flags += ["-D", f"{property}={value}"]
        flags += [f"--on={self.declared.settings.on}", *more]
        return [*_MAPFOLD, name, self.job, *self.inputs, *flags, "--", *self.words], variables


def describe(form: Form, roots: Roots) -> probe.Description:
    """The form may be unfinished, so only what the job needs in order to load is taken from it."""
    listed = OPTIONS["files"].parse(form.values.get(OPTIONS["files"].property, ""))
    files = [_resolve(file, roots).argument for file in listed]
    return probe.ask(find_job(_job(form.job, roots)), files, None, roots.folder)


def explain(form: Form, roots: Roots) -> str:
    line, variables = _command(form, roots).line("explain")
    try:
        done = subprocess.run(
            line,
            cwd=roots.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_EXPLAIN_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"the job was still loading after {_EXPLAIN_PATIENCE} s") from None
    text = (done.stderr if done.returncode else done.stdout).decode(errors="replace")
    return Scrubber([*roots.properties.items(), *form.assignments()], ()).code(text)


def launch(form: Form, roots: Roots) -> int:
    """Returns the run's number."""
    command = _command(form, roots)
    if not command.inputs or not form.output.strip():
        raise UsageError("name at least one input, and an output")
    output = _resolve(form.output.strip(), roots)
    params = command.declared.params
    found = probe.ask(find_job(command.job), command.side_files, params, roots.folder)
    if found.refusal:
        raise UsageError(found.refusal)
    for name in (name for name in found.inputs if not form.named.get(name, "").strip()):
        raise UsageError(f"the job needs the input {name}")
    # A final slash makes `report.csv/` a folder.
    slash = "/" * (form.output.strip().endswith("/") and not output.database)
    line, variables = command.line(
        "run", f"--output={output.argument}{slash}", *_leave(form, output)
    )
    since = time.time()
    driver = subprocess.Popen(
        line,
        cwd=roots.folder,
        env=variables,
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


def _leave(form: Form, place: Place) -> list[str]:
    """The flag that lets a run change what is at `place`, once the user has agreed to just that."""
    if (output := output_at(place)) is None:
        return []
    if form.agreed == output.identity:
        return ["--merge" if form.merge else "--overwrite"]
    answers: dict[str, dict[str, object]] = {"Replace it": {"agreed": output.identity}}
    if place.database:
        answers["Merge into it"] = {"agreed": output.identity, "merge": True}
    run = output.author
    holds = f"holds the result of {run.name} #{run.id}" if run else "already exists"
    raise Question(f"{place.typed} {holds}. To keep that, name another output.", answers)


def _command(form: Form, roots: Roots) -> Command:
    given = [Property.literal(name, value, "-D") for name, value in roots.properties.items()]
    given += [Property.literal(name, value, "Properties") for name, value in form.assignments()]
    declared = declare(given, {"on": form.engine})
    settings = declared.settings
    if settings.overwrite or settings.merge:
        raise UsageError("leave out overwrite and merge: if the output exists, you will be asked")
    side_files = [roots.resolve(file) for file in settings.files]
    if not all(name.replace("-", "_").isidentifier() and name[0] != "-" for name in form.named):
        raise UsageError("an input's name is a word")
    boxes = {"": form.inputs} | {f"{name}=": text for name, text in form.named.items()}
    inputs = [(name, _resolve(line, roots)) for name in boxes for line in lines_of(boxes[name])]
    others = [
        roots.resolve(each)
        for each in (settings.environment, settings.staging, settings.cache)
        if each
    ]
    for place in (*(place for _, place in inputs), *side_files, *others):
        _check_links(place, roots)
    return Command(
        _job(form.job, roots),
        [name + place.argument for name, place in inputs],
        [place.argument for place in side_files],
        declared,
        form.words(),
    )


def _resolve(typed: str, roots: Roots) -> Place:
    if is_shorthand(typed):
        raise UsageError(
            f"{typed} would not be expanded here. Write a path within {roots.folder}, "
            f"or ./{typed} if that really is its name"
        )
    return roots.resolve(typed)


def _job(job: str, roots: Roots) -> str:
    if job in shipped_jobs():
        return job
    place = roots.resolve(job)
    if not place.is_local or place.entry().is_folder:
        raise UsageError("a job is a Python file on this machine")
    return place.path.path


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
