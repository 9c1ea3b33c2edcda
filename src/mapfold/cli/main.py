"""Choosing a command, and turning its errors into messages and exit codes."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import mapfold
from mapfold.model.errors import MapfoldError, UsageError, did_you_mean
from mapfold.model.secrets import redact
from mapfold.system.plugins import load
from mapfold.system.processes import (
    exit_now,
    interrupt_on_termination,
    take_over,
    with_roomy_stack,
)

#: Each is a module of this package with `main(arguments) -> int`.
COMMANDS = {
    "run": "run a job over files, HDFS, S3 or MongoDB",
    "demo": "hold an election of five million votes, and count it",
    "explain": "say what is folded and compiled, or which line prevents it",
    "check": "run a sample several ways, and say what the answer depends on",
    "package": "write one runnable file of a job, its modules, side files and settings",
    "streaming": "run programs in any language, with the flags of Hadoop Streaming",
    "jobs": "list past and running jobs, print their logs, or kill them",
    "ui": "open jobs, results and files in the browser",
}


def exit_after(arguments: Sequence[str]) -> NoReturn:
    take_over()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, so the next file opened would take its place.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    interrupt_on_termination()
    exit_now(with_roomy_stack(lambda: main(arguments)))


def main(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(arguments)
    except MapfoldError as error:
        _complain(redact(str(error)))
        return error.exit_code
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    except BrokenPipeError:  # The reader has all it wants, as with `| head`.
        return 0
    except OSError as error:
        _complain(redact(str(error)))
        return 1


def _complain(text: str) -> None:
    with suppress(OSError):  # The exit status must get through, even if the message cannot.
        print(f"mapfold: {text}", file=sys.stderr)


def _dispatch(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else None
    if name == "--version":
        print(f"mapfold {mapfold.__version__}")
    elif name in (None, "help", "-h", "--help"):
        print(_help(), file=sys.stdout if name else sys.stderr)
        return 0 if name else 2
    elif name in COMMANDS:
        return int(load(f"mapfold.cli.{name}:main")(arguments[1:]))
    else:
        hint = "" if "." in str(name) else did_you_mean(str(name), COMMANDS)
        hint = hint or f" To run a job: mapfold run {name}"
        raise UsageError(f"there is no command {name}.{hint}")
    return 0


def _help() -> str:
    commands = "".join(f"  {name:<10} {summary}\n" for name, summary in COMMANDS.items())
    return (
        f"usage: mapfold COMMAND ...\n\n{mapfold.__doc__}\n\n{commands}\n"
        "`mapfold COMMAND --help` lists a command's options."
    )
