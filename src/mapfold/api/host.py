"""A clean process in which a Python caller's run takes place.

Workers are forked. The caller cannot be their parent: its hash seed is random, and a notebook
or server has threads whose locks a fork would copy.
"""

import os
import pickle
import signal
import sys
from typing import IO, Any, Self

from mapfold.jobs.definition import Definition
from mapfold.model.errors import JobError, MapfoldError, UsageError
from mapfold.model.events import Listener
from mapfold.system import processes
from mapfold.system.pickling import dumps, read_message, write_message
from mapfold.system.plugins import load

_RUN = "mapfold.api.running:run"
_START = "import sys; sys.path[:] = sys.argv[4:]; from mapfold.api.host import serve; serve()"


class Host:
    """The caller's end. The process starts at once, and boots while the job is being pickled."""

    def __init__(self) -> None:
        requests, self._requests = os.pipe()
        replies, their_replies = os.pipe()
        self._replies = open(replies, "rb")  # noqa: SIM115
        theirs = [requests, their_replies]
        # Renumbered in the child alone, so that no other thread's subprocess inherits them.
        numbers = [max(theirs) + 1, max(theirs) + 2]
        # Job code may run in another folder, and import from there.
        path = map(os.path.abspath, sys.path)
        self._pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-c", _START, *map(str, [*numbers, os.getpid(), *path])],
            os.environ | {"PYTHONHASHSEED": "0"},
            file_actions=[(os.POSIX_SPAWN_DUP2, *pair) for pair in zip(theirs, numbers)],
            setpgroup=0,
        )
        for descriptor in theirs:
            os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """If the caller was interrupted, so is the host, and it clears up before it goes."""
        os.close(self._requests)
        if kind is not None:
            os.kill(self._pid, signal.SIGTERM)
        self._replies.read()
        self._replies.close()
        os.waitpid(self._pid, 0)

    def run(
        self, job: Definition, fields: dict[str, Any], listen: Listener, action: str = _RUN
    ) -> Any:
        """`fields` are the rest of a Request. Returns what `action` makes of it, as a list."""
        from mapfold.shipping.parcel import pack

        parcel = pack(job, fields["params"], {})
        rest = {name: value for name, value in fields.items() if name != "params"}
        with open(self._requests, "wb", closefd=False) as requests:
            write_message(requests, dumps((action, job.origin.file, parcel, rest)))
        try:
            while (data := read_message(self._replies)) is not None:
                reply = pickle.loads(data)
                if isinstance(reply, MapfoldError):
                    raise reply
                if isinstance(reply, list):
                    return reply
                listen(reply)
        except EOFError:
            pass
        raise JobError("the run was killed")


def serve() -> None:
    """The host's end."""
    requests, replies, caller = map(int, sys.argv[1:4])
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)
    processes.collect_rarely()
    processes.die_with(caller)
    processes.interrupt_on_termination()
    try:
        with open(requests, "rb") as incoming, open(replies, "wb") as outgoing:
            # Workers must not hold the pipe open after the host has gone.
            os.register_at_fork(after_in_child=lambda: os.dup2(requests, replies, False))
            processes.with_roomy_stack(lambda: _answer(incoming, outgoing))
    except (KeyboardInterrupt, BrokenPipeError, EOFError):
        pass
    processes.exit_now(0)


def _answer(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    from mapfold.api.running import Request
    from mapfold.tasks.failures import summary

    def reply(message: object) -> None:
        write_message(outgoing, dumps(message))
        outgoing.flush()

    __import__("mapfold.shipping.parcel")  # While the caller is still packing.
    if (data := read_message(incoming)) is None:
        return
    try:
        action, file, parcel, rest = pickle.loads(data)
        job, params = parcel.open()
    except Exception as error:
        reply(UsageError(f"the job cannot be loaded by its workers: {summary(error)}"))
        return
    try:
        request = Request(job or file, params=params, update=parcel.update, **rest)
        reply(list(load(action)(request, reply)))
    except MapfoldError as error:
        reply(error)
