"""The arguments that commands share."""

import atexit
import os
import stat
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

from mapfold.config.conf import Property, read_conf
from mapfold.config.declared import Declared, declare
from mapfold.jobs.loading import find_job, names_a_job
from mapfold.jobs.sidefiles import by_name
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.settings import OPTIONS, Settings
from mapfold.system.folders import new_scratch


class Parser(ArgumentParser):
    def __init__(self, command: str, usage: str, description: str | None) -> None:
        # A fixed width spares argparse importing shutil to measure the terminal.
        formatter: Any = partial(RawDescriptionHelpFormatter, width=100, max_help_position=28)
        super().__init__(
            f"mapfold {command}",
            f"mapfold {command} {usage}",
            description,
            formatter_class=formatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nusage: {self.usage}")

    def parse(self, arguments: Sequence[str]) -> Namespace:
        takes_job = any(action.dest == "job" for action in self._actions)
        ours = arguments.index("--") if takes_job and "--" in arguments else len(arguments)
        parsed, unknown = self.parse_known_intermixed_args(arguments[:ours])
        parsed.job_arguments = tuple(arguments[ours + 1 :])
        if unknown:
            flag = unknown[0].partition("=")[0]
            hint = did_you_mean(flag, self._option_string_actions)
            if takes_job:
                hint += " The options of an mrjob class follow --"
            self.error(f"there is no option {flag}.{hint}")
        return parsed

    def add_job(self) -> None:
        """For `declared_from`, since a file of properties may name it."""
        jobs = "a Python file, a package, or votes, registrars, wordcount"
        self.add_argument("job", metavar="JOB", nargs="?", help=jobs)

    def add_inputs(self) -> None:
        self.add_argument("inputs", metavar="INPUT", nargs="*", help="files, folders, globs, URLs")

    def add_settings(self, names: Iterable[str] = OPTIONS) -> None:
        """`-D`, `--conf`, and the flags of these options."""
        self.add_argument(
            "-D",
            dest="properties",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="set a property",
        )
        self.add_argument(
            "--conf",
            action="append",
            default=[],
            metavar="FILE",
            help="read properties from a Java properties file or Hadoop XML",
        )
        for option in map(OPTIONS.__getitem__, names):
            how: dict[str, Any] = {"metavar": option.metavar}
            if option.metavar is None:
                how = {"action": "store_const", "const": not option.flag.startswith("--no-")}
            elif option.name == "files":
                how["action"] = "append"
            self.add_argument(option.flag, dest=option.name, help=option.help, **how)


def settings_from(parsed: Namespace) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the job's own properties."""
    declared = declare(_properties(parsed), flags_from(parsed))
    return declared.settings, declared.params


def flags_from(parsed: Namespace) -> dict[str, Any]:
    """The options that were given, as they were typed."""
    return {name: value for name in OPTIONS if (value := getattr(parsed, name, None)) is not None}


def declared_from(parsed: Namespace, leave_unset: bool = False) -> Declared:
    """The run that arguments, files and a package describe together. Its job is a real path."""
    properties, flags = _properties(parsed), flags_from(parsed)
    job, inputs = parsed.job, getattr(parsed, "inputs", [])
    if any(each.name == "job" for each in properties) and not (job and names_a_job(job)):
        # The job is declared, so every argument is an input.
        inputs = [job, *inputs] if job else inputs
        job = declare(properties, flags, leave_unset=True).job
    if not job:
        raise UsageError("name a JOB, or a --conf file that has one, as in job=wordcount")
    job = find_job(job)
    side_files: list[str] = []
    if job.endswith(".pyz"):
        from mapfold.shipping.packages import open_package

        scratch = new_scratch()
        atexit.register(scratch.remove)
        packaged, side_files = open_package(job, scratch.path)
        properties = packaged + [each for each in properties if each.name != "job"]
        job = ""
    declared = declare(properties, flags, leave_unset)
    given = declared.settings.files
    if side_files:  # One that is given now replaces the package's of the same name.
        given = (*(f for f in side_files if os.path.basename(f) not in by_name(given)), *given)
    for notice in declared.notices:
        print(f"mapfold: {notice}", file=sys.stderr)
    output = getattr(parsed, "output", None)
    return declared._replace(
        job=job or declared.job,
        inputs=inputs or declared.inputs,
        output=declared.output if output is None else output,
        settings=declared.settings._replace(files=given, arguments=parsed.job_arguments),
    )


def inputs_of(declared: Declared) -> list[str]:
    """With none named, whatever is piped in. A terminal or /dev/null is taken for a mistake."""
    if not declared.inputs and stat.S_ISCHR(os.fstat(0).st_mode):
        raise UsageError("name an INPUT, or pipe one in")
    return declared.inputs or ["-"]


def _properties(parsed: Namespace) -> list[Property]:
    properties = [each for path in parsed.conf for each in read_conf(path)]
    for assignment in parsed.properties:
        name, equals, value = assignment.partition("=")
        if not (name.strip() and equals):
            raise UsageError(f"-D takes NAME=VALUE, not {assignment!r}")
        properties.append(Property(name.strip(), value, "-D"))
    return properties
