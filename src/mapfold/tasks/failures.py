"""Turning an exception into a message about the user's code and data."""

import errno

from mapfold.analysis.own import is_mapfold
from mapfold.model.errors import JobError, MapfoldError, TransientError
from mapfold.model.secrets import redact
from mapfold.system.resources import memory_advice

_LASTING = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.EROFS}

#: What job code can raise. `sys.exit()` in a mapper is an error like any other.
JOB_EXCEPTIONS = (Exception, SystemExit)


def summary(error: BaseException) -> str:
    text = str(error)
    return redact(f"{type(error).__name__}: {text}" if text else type(error).__name__)


def job_error(
    role: str,
    error: BaseException,
    source: str | None = None,
    line: int | None = None,
    record: str | None = None,
) -> JobError:
    """`error` was raised by `role` ("the mapper"), or by mapfold's checks on what it yielded."""
    if isinstance(error, JobError):
        # Job code raises one to refuse a record in its own words, with no traceback.
        if error.source is None and error.record is None:
            error.source, error.line, error.record = source, line, record
        return error
    frames = _user_frames(error)
    problem = f"{role} raised {summary(error)}" if frames else f"in {role}: {summary(error)}"
    if isinstance(error, FileNotFoundError) and "/" not in str(error.filename or "/"):
        problem += f". Name a side file with --file PATH/{error.filename}"
    failure = JobError(problem, source, line, record, frames)
    failure.__cause__ = error
    return failure


def _user_frames(error: BaseException) -> str | None:
    from traceback import StackSummary, TracebackException

    report = TracebackException.from_exception(error)
    report.stack = StackSummary.from_list(
        frame for frame in report.stack if not is_mapfold(frame.filename)
    )
    if report.stack or isinstance(error, SyntaxError):
        return redact("".join(report.format()))
    return None


def classify(error: BaseException) -> MapfoldError:
    """What to report for an exception from mapfold's own work. Only a TransientError is retried."""
    if isinstance(error, MapfoldError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return JobError(
            f"the disk is full ({error.strerror}). Free some space for the output, "
            "or set TMPDIR to a larger disk for scratch files"
        )
    if isinstance(error, OSError) and error.errno in _LASTING:
        return JobError(error.strerror or summary(error), error.filename)
    if isinstance(error, OSError) and error.errno == errno.EMFILE:
        return JobError("too many open files; raise `ulimit -n`")
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return JobError(f"out of memory; {memory_advice()}")
    if isinstance(error, OSError):
        return TransientError(summary(error))
    from traceback import format_exception

    frames = redact("".join(format_exception(error)))
    return JobError(f"mapfold itself failed with {summary(error)}", traceback=frames)
