"""The host's end: it waits for a caller's runs, and makes each in a fork of itself.

So every run imports the job afresh. What they share is mapfold's own modules, LLVM, and a folder of
kernels (`tasks/native/kept.py`) and machine code, which is found by the text of its IR.
"""

import os
import pickle
import select
import signal
import sys
from contextlib import ExitStack, suppress
from importlib import invalidate_caches
from threading import Thread
from typing import IO

from mapfold.api.host import IDLE_SECONDS
from mapfold.api.running import Request
from mapfold.model.errors import MapfoldError, UsageError
from mapfold.system import processes
from mapfold.system.folders import new_scratch
from mapfold.system.pickling import dumps, read_message, write_message
from mapfold.system.plugins import load
from mapfold.system.resources import address_space
from mapfold.tasks.failures import summary

#: What a run would otherwise import for itself, once it has something to compile.
_WARM = (
    *("mapfold.engines.local.engine", "mapfold.history.recorder", "mapfold.sinks.pairs"),
    *("mapfold.tasks.native.mapping", "mapfold.tasks.native.reducing", "cloudpickle"),
    *("mapfold.compiler.lowering.context", "mapfold.compiler.layout", "mapfold.analysis.reach"),
    *("mapfold.tasks.native.generalising", "mapfold.compiler.library.side_data"),
    *("mapfold.api.job", "mapfold.sources.separated", "mapfold.compiler.library.reductions"),
)
_MOST_CODE_FILES = 1000
#: Under a lower limit, LLVM would take room from runs that may never compile.
_AMPLE_SPACE = 1 << 36
#: A tenth of a busy core. With less, a second run could wait long on a busy machine.
_NICENESS = 10


def serve() -> None:
    requests, replies, caller = map(int, sys.argv[1:4])
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)
    processes.take_over()
    processes.die_with(caller)
    __import__("mapfold.shipping.parcel")  # While the caller is still packing.
    with ExitStack() as at_end, suppress(KeyboardInterrupt, BrokenPipeError, EOFError):
        try:
            processes.interrupt_on_termination()
            with processes.uninterrupted():
                code = new_scratch()
                at_end.callback(code.remove)
            with open(requests, "rb") as incoming, open(replies, "wb") as outgoing:
                processes.with_roomy_stack(lambda: _serve(incoming, outgoing, code.path))
        finally:
            # A caller that leaves closes the pipe and then signals, so the signal may yet come.
            processes.ignore_interrupts()
    processes.exit_now(0)


def _serve(incoming: IO[bytes], outgoing: IO[bytes], code: str) -> None:
    warming: Thread | None = None
    while select.select([incoming], [], [], IDLE_SECONDS)[0] and (data := read_message(incoming)):
        if warming:
            warming.join()  # A fork would inherit its half-made modules.
        host, status = os.getpid(), 1
        with processes.uninterrupted():
            run = os.fork()
        if not run:
            try:
                processes.die_with(host)
                # Workers must not hold the pipe open after the host has gone.
                os.register_at_fork(
                    after_in_child=lambda: os.dup2(incoming.fileno(), outgoing.fileno(), False)
                )
                _answer(data, outgoing, code)
                status = 0
            except Exception as error:
                if not isinstance(error, BrokenPipeError):
                    sys.excepthook(*sys.exc_info())
            finally:
                processes.exit_now(status)
        try:
            if not warming and address_space() > _AMPLE_SPACE:
                (warming := Thread(target=_warm_up, daemon=True)).start()
            if os.waitpid(run, 0)[1]:
                return  # The caller learns of it when the pipe closes.
        except KeyboardInterrupt:
            # The signal may have come just as the wait ended.
            with processes.uninterrupted(), suppress(ProcessLookupError):
                os.kill(run, signal.SIGTERM)
                os.waitpid(run, 0)
            raise
        if len(kept := os.listdir(code)) > _MOST_CODE_FILES:
            for name in filter(lambda name: name.startswith("shared-"), kept):
                os.unlink(f"{code}/{name}")


def _warm_up() -> None:
    """During the first run, in the time that it leaves a core idle, so the second need not wait."""
    with suppress(ImportError, OSError):
        if sys.platform == "linux":  # Elsewhere a thread has no priority of its own.
            os.nice(_NICENESS)
        for name in _WARM:
            __import__(name)
        load("mapfold.compiler.jit:load")()


def _answer(data: bytes, outgoing: IO[bytes], code: str) -> None:
    def reply(message: object) -> None:
        write_message(outgoing, dumps(message))
        outgoing.flush()

    invalidate_caches()  # The caller may have written a module since the last run.
    try:
        action, file, parcel, rest = pickle.loads(data)
        job, params = parcel.open()
    except Exception as error:
        reply(UsageError(f"the job cannot be loaded by its workers: {summary(error)}"))
        return
    try:
        request = Request(job or file, params=params, update=parcel.update, code=code, **rest)
        last: object = list(load(action)(request, reply))
    except MapfoldError as error:
        last = error
    processes.finish()  # The caller may look at what the job's `atexit` functions have done.
    reply(last)
