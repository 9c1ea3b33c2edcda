"""The form for a new job: what it holds, and how a run or the table of options fills it in."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import glob
from itertools import islice
from typing import NamedTuple

from pydantic import BaseModel

from mapfold.history.runs import Run
from mapfold.history.text import MASK, is_masked
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.settings import OPTIONS, Option
from mapfold.sinks.registry import file_format
from mapfold.sources.folders import is_hidden
from mapfold.system.plugins import scheme_of
from mapfold.web.roots import Roots

_MOST_FOLDERS = 100
#: The labels of the options that are always in view.
_COMMON = {
    "format": "Read as",
    "encoding": "Encoding",
    "skip_bad": "Bad records to skip",
    "output_format": "Write as",
    "partition_by": "A folder for each",
    "top": "Keep the largest",
}
#: The form asks about these in its own ways.
_APART = ("on", "overwrite", "merge")


class Form(BaseModel):
    job: str = ""
    #: One to a line.
    inputs: str = ""
    #: Likewise, for each of a job's named inputs.
    named: dict[str, str] = {}
    output: str = ""
    #: The properties and options that have fields of their own.
    values: dict[str, str] = {}
    #: Any others, one `name=value` to a line.
    properties: str = ""
    #: For an mrjob class, quoted as in a shell.
    arguments: str = ""
    engine: str = "local"
    #: The identity of the existing output that the user has agreed to change, and how.
    agreed: str = ""
    merge: bool = False

    def by_name(self, names: Sequence[str]) -> dict[str, str]:
        """Inputs given before the job was chosen go to their `NAME=`, or else to the first."""
        found = {name: lines_of(self.named.get(name, "")) for name in names}
        for line in lines_of(self.inputs) if names and not any(found.values()) else ():
            name, _, path = line.partition("=")
            found[name if name in found else names[0]].append(path if name in found else line)
        return {name: "\n".join(lines) for name, lines in found.items()}

    def assignments(self) -> Iterator[tuple[str, str]]:
        """Values are exactly as they were typed: nothing is trimmed or expanded."""
        typed = [_assignment(line) for line in self.properties.split("\n") if line.strip()]
        for name, value in (*self.values.items(), *typed):
            if not name or name.startswith("-") or "=" in name or "\0" in name + value:
                raise UsageError(f"{name!r} cannot be set to {value!r}")
            if is_masked(name, value):
                raise UsageError(f"the history does not keep the value of {name}: type it again")
            yield name, value

    def words(self) -> list[str]:
        if MASK in self.arguments or "\0" in self.arguments:
            raise UsageError("the history does not keep a secret argument: type it again")
        try:
            return shlex.split(self.arguments)
        except ValueError as error:
            raise UsageError(f"the arguments cannot be read: {error}") from None


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _assignment(line: str) -> tuple[str, str]:
    name, equals, value = line.lstrip().partition("=")
    if not equals or name != name.rstrip():
        # After `name = value`, nobody could say whether the value begins with a space.
        raise UsageError(f"a property is written name=value, with no space before the =: {name!r}")
    return name, value


class Control(NamedTuple):
    option: Option
    label: str
    is_common: bool
    #: Empty if any text may be typed.
    choices: list[str]


def controls() -> list[Control]:
    names = [*_COMMON, *(name for name in OPTIONS if name not in (*_COMMON, *_APART))]
    return [
        Control(OPTIONS[n], _COMMON.get(n, OPTIONS[n].flag), n in _COMMON, _choices(OPTIONS[n]))
        for n in names
    ]


def _choices(option: Option) -> list[str]:
    """An option lists them when it refuses a value."""
    try:
        option.parse("?")
    except ValueError as error:
        if str(error).startswith("one of "):
            return str(error).removeprefix("one of ").split(", ")
    return []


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
    """To run it again. Masked secrets must be typed anew, and leave to replace given anew."""

    def shown(location: str) -> str:
        if not scheme_of(location):
            location = os.path.normpath(os.path.join(run.folder, os.path.expanduser(location)))
        try:
            return roots.resolve(location).typed
        except UsageError:
            return location

    if run.job is None:
        raise UsageError(f"run {run.id} has no job file: it was defined in the calling program")
    left_out = {*roots.properties, *(OPTIONS[name].property for name in _APART)}
    values = {name: value for name, value in run.properties.items() if name not in left_out}
    if files := values.get(OPTIONS["files"].property):
        values[OPTIONS["files"].property] = ",".join(map(shown, files.split(",")))
    output = shown(run.output) if run.output else ""
    with suppress(MapfoldError, OSError):
        if file_format(output) and roots.resolve(output).entry().is_folder:
            output += "/"
    inputs: dict[str, list[str]] = {"": []}
    for name, location in (_divided(each, run) for each in run.inputs):
        inputs.setdefault(name, []).extend([shown(location)] * (location != "-"))
    named = {name: "\n".join(lines) for name, lines in inputs.items()}
    shipped = {path: name for name, path in shipped_jobs().items()}
    return Form.model_construct(
        job=shipped.get(run.job) or shown(run.job),
        inputs=named.pop(""),
        named=named,
        output=output,
        values=values,
        arguments=shlex.join(run.arguments),
        engine=run.engine,
    )


def _divided(input: str, run: Run) -> tuple[str, str]:
    """Its name, if it has one, and its location. `day=1/*.csv` may be just a location."""
    name, equals, rest = input.partition("=")
    if run.input_names is not None:
        is_named = name in run.input_names
    else:
        is_named = name.replace("-", "_").isidentifier() and not glob(input, root_dir=run.folder)
    return (name, rest) if equals and is_named else ("", input)
