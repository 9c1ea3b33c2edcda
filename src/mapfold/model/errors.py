"""The errors users meet. Anything else that escapes is a bug in mapfold."""

import pickle
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mapfold.system import pickling

_RECORD_WIDTH = 300


class MapfoldError(Exception):
    """A failure with a message that is written for users."""

    exit_code = 1


class UsageError(MapfoldError):
    """The job, its settings, its input or its output was wrong before any work began."""

    exit_code = 2


class JobError(MapfoldError):
    """The job failed while running. If job code raised, that exception is the `__cause__`."""

    def __init__(
        self,
        problem: str,
        source: str | None = None,
        line: int | None = None,
        record: str | None = None,
        traceback: str | None = None,
    ) -> None:
        super().__init__(problem, source, line, record, traceback)
        self.problem = problem
        #: The input file or collection.
        self.source = source
        #: The line (or record number) in `source`, from 1.
        self.line = line
        #: The record or key, as `preview` shows it.
        self.record = record
        #: The frames of job code, formatted.
        self.traceback = traceback

    def __reduce__(self) -> tuple[Any, ...]:
        """Unlike other exceptions, it keeps its cause on the way home from a worker."""
        cause = None
        with suppress(Exception):
            cause = pickling.dumps(self.__cause__)
        return _arrive, (self.problem, self.source, self.line, self.record, self.traceback, cause)

    @property
    def place(self) -> str | None:
        return self.source if self.line is None else f"{self.source}, line {self.line}"

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.problem}" if self.source else self.problem]
        if self.record is not None:
            lines.append(f"  on {self.record}")
        if self.traceback:
            lines.append(self.traceback.rstrip())
        return "\n".join(lines)


def _arrive(*fields: Any) -> JobError:
    error = JobError(*fields[:-1])
    # Many exception classes cannot be rebuilt from their arguments; the message still has it all.
    with suppress(Exception):
        error.__cause__ = pickle.loads(fields[-1])
    return error


class TransientError(MapfoldError):
    """Storage or the network failed in a way that another attempt may not meet."""


class Rerun(BaseException):
    """A task has found that its step was planned on a wrong guess. Job code cannot catch this."""


def preview(value: Any) -> str:
    """`repr`, cut to fit a message."""
    text = repr(value[: _RECORD_WIDTH + 1] if isinstance(value, str | bytes) else value)
    return text if len(text) <= _RECORD_WIDTH else text[:_RECORD_WIDTH] + "..."


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`; empty if no choice is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def missing_extra(what: str, extra: str) -> UsageError:
    return UsageError(f"{what} needs more packages: pip install 'mapfold[{extra}]'")
