"""A clean process in which a Python caller's runs take place. `serving.py` is the other end.

Workers are forked. The caller cannot be their parent: its hash seed is random, and a notebook
or server has threads whose locks a fork would copy.

Each thread keeps its host between runs, so that a loop does not pay again for Python, LLVM and
unchanged machine code. A host is used again only if a new one would inherit the same things.
"""

import atexit
import os
import pickle
import resource
import signal
import sys
import time
from _thread import _local
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mapfold.jobs.definition import Definition
from mapfold.model.errors import JobError, MapfoldError
from mapfold.model.events import Listener
from mapfold.system.pickling import dumps, read_message, write_message

#: A host that has waited this long for another run ends. None is used in the last tenth of that.
IDLE_SECONDS = 60

_RUN = "mapfold.api.running:run"
_START = "import sys; sys.path[:] = sys.argv[4:]; from mapfold.api.serving import serve; serve()"
_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE)
_kept = _local()


@contextmanager
def kept_host() -> Iterator["Host"]:
    """It starts at once, and boots while the job is being pickled."""
    own: Host | None = vars(_kept).pop("host", None)
    if own and not own.is_usable():
        own.close()
        own = None
    own = own or Host()
    try:
        yield own
    except BaseException:
        own.close()
        raise
    _kept.host = own


@atexit.register
def _close() -> None:
    if own := vars(_kept).pop("host", None):
        own.close()


def _inherited() -> tuple[Any, ...]:
    """What a new process would take from this one."""
    places = []
    for place in (0, 1, 2, "."):
        with suppress(OSError):
            places.append(os.stat(place)[1:3])
    cores = getattr(os, "sched_getaffinity", id)(0)
    limits = [resource.getrlimit(each) for each in _LIMITS]
    return os.getpid(), os.geteuid(), dict(os.environ), _path(), places, cores, limits, _umask()


def _path() -> list[str]:
    """Job code may run in another folder, and import from there."""
    return list(map(os.path.abspath, sys.path))


def _umask() -> object:
    """`os.umask` would change it under other threads. Where it is unknown, it never matches."""
    with suppress(OSError), open("/proc/self/status") as status:
        return [line for line in status if line.startswith("Umask")]
    return object()


class Host:
    def __init__(self) -> None:
        self._inherited, self._caller = _inherited(), os.getpid()
        self._since = time.monotonic()
        requests, ours = os.pipe()
        replies, their_replies = os.pipe()
        self._requests = open(ours, "wb")  # noqa: SIM115
        self._replies = open(replies, "rb")  # noqa: SIM115
        theirs = [requests, their_replies]
        # Renumbered in the child alone, so that no other thread's subprocess inherits them.
        numbers = [max(theirs) + 1, max(theirs) + 2]
        self._pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-c", _START, *map(str, [*numbers, os.getpid(), *_path()])],
            os.environ | {"PYTHONHASHSEED": "0"},
            file_actions=[(os.POSIX_SPAWN_DUP2, *pair) for pair in zip(theirs, numbers)],
            setpgroup=0,
        )
        for descriptor in theirs:
            os.close(descriptor)

    def is_usable(self) -> bool:
        is_recent = time.monotonic() - self._since < 0.9 * IDLE_SECONDS
        if not (is_recent and self._inherited == _inherited()):
            return False
        return not os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def close(self) -> None:
        """If the caller was interrupted, so is the run, and it clears up before it goes."""
        if self._replies.closed:
            return
        with suppress(OSError):
            self._requests.close()
        if self._caller == os.getpid():  # Or else this is a fork of the caller.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGTERM)
                self._replies.read()
                os.waitpid(self._pid, 0)
        self._replies.close()

    __del__ = close

    def run(
        self, job: Definition, fields: dict[str, Any], listen: Listener, action: str = _RUN
    ) -> Any:
        """`fields` are the rest of a Request. Returns what `action` makes of it, as a list."""
        from mapfold.shipping.parcel import pack

        parcel = pack(job, fields["params"], {})
        rest = {name: value for name, value in fields.items() if name != "params"}
        write_message(self._requests, dumps((action, job.origin.file, parcel, rest)))
        self._requests.flush()
        try:
            while (data := read_message(self._replies)) is not None:
                reply = pickle.loads(data)
                if isinstance(reply, MapfoldError):
                    raise reply
                if isinstance(reply, list):
                    self._since = time.monotonic()
                    return reply
                listen(reply)
        except EOFError:
            pass
        raise JobError("the run was killed")
