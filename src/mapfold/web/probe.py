"""Asking a job what it takes. That loads its code, so another process does it: this module."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, get_args, get_origin

from mapfold.analysis.signatures import signature
from mapfold.api.job import Job, load
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.model.secrets import redact_property
from mapfold.model.steps import Function, Role, Step, named_inputs
from mapfold.planner.properties import Properties
from mapfold.sources.registry import name_of

#: Seconds. A job that loads more slowly runs unchecked, and reports its own mistakes.
_PATIENCE = 8


class Parameter(NamedTuple):
    name: str
    #: As Python writes it.
    type: str
    #: As it would be typed. Empty for None, and None if there is no default.
    default: str | None
    choices: list[str]


class Description(NamedTuple):
    #: None if they are not known, and then `trouble` may say why.
    parameters: list[Parameter] | None = None
    trouble: str | None = None
    #: Why the job would refuse the properties that it was asked about.
    refusal: str | None = None
    #: The named ones, each with the format that it declares, if any.
    inputs: Mapping[str, str] = {}


def ask(
    file: str, side_files: Sequence[str], params: Mapping[str, str] | None, folder: str
) -> Description:
    with open(file, "rb") as source:
        # Choosing a script by mistake must not run it.
        if file.endswith(".pyz") or not re.search(rb"\b(mapper|reducer|Job)\b", source.read()):
            return Description()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as child:
        try:
            answer = child.communicate(json.dumps([file, side_files, params]).encode(), _PATIENCE)[
                0
            ]
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return Description(trouble=f"it was still loading after {_PATIENCE} s")
    if not answer:
        return Description(trouble="it ended the process")
    found = Description(*json.loads(answer))
    parameters = found.parameters and list(map(Parameter._make, found.parameters))
    return found._replace(parameters=parameters)


def _describe(file: str, side_files: list[str], params: dict[str, str] | None) -> Description:
    try:
        job = load(file, files=side_files)
    except MapfoldError as error:
        return Description(trouble=str(error).partition("\n")[0])
    # An mrjob class comes already planned, and takes arguments instead.
    code = list(_code_of([step for step in job.steps if isinstance(step, Step)]))
    found = {each.name: each for function in code for each in _parameters(function)}
    named = named_inputs(job.steps[0].mapper)
    formats = {name: name_of(each.format) if each.format else "" for name, each in named.items()}
    description = Description(list(found.values()), inputs=formats)
    if params is not None:
        properties = Properties(params)
        try:
            for function in code:
                properties.bind(function)
            properties.check_all_used()
        except UsageError as error:
            return description._replace(refusal=str(error).partition(": give -D")[0])
    return description


def _code_of(steps: list[Step]) -> Iterator[Function]:
    for step in steps:
        for part in (*(each.mapper for each in named_inputs(step.mapper).values()), *step):
            hooks = (getattr(part, name, None) for name in ("setup", "cleanup"))
            own = part if isinstance(part, Role) else (part, *hooks)
            yield from filter(callable, own)


def _parameters(function: Function) -> Iterator[Parameter]:
    found = signature(function)
    for name in found.keyword_only:
        default = found.defaults.get(name)
        kind = found.annotations.get(name, str if default is None else type(default))
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        if name != "source":
            text = _typed(default)
            yield Parameter(
                name,
                kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", ""),
                (text and redact_property(name, text)) if name in found.defaults else None,
                ["true", "false"] if kind in (bool, "bool") else list(map(str, choices)),
            )


def _typed(value: Any) -> str:
    if isinstance(value, list | tuple | set | frozenset):
        return ",".join(map(str, value))
    if isinstance(value, bool | dict):
        return json.dumps(value, default=str)
    return "" if value is None else str(value)


def _refuse_to_run(*_: object, **__: object) -> NoReturn:
    raise UsageError("it runs a job as it loads")


def _serve() -> NoReturn:
    question = json.load(sys.stdin)
    # Job code may print.
    answer = os.dup(1)
    os.dup2(2, 1)
    Job.run = _refuse_to_run  # type: ignore[method-assign]
    with open(answer, "w") as pipe:
        pipe.write(json.dumps(_describe(*question)))
    os._exit(0)  # Whatever threads the job has started.


if __name__ == "__main__":
    _serve()
