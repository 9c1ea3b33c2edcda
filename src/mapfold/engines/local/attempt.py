"""One attempt at a task, in a process forked for it.

The fork gives every attempt the job's code as it was loaded, untouched by any other, and
nothing has to be pickled on the way in. Exit gives its memory back.
"""

import _thread
import codecs
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, NoReturn

from mapfold.model.counters import Counters
from mapfold.model.errors import MapfoldError, Rerun
from mapfold.model.events import Listener, Log, TaskId, Tier
from mapfold.system import processes
from mapfold.system.pickling import dumps, take_messages, write_message
from mapfold.tasks.context import Meter, TaskResult
from mapfold.tasks.failures import classify

_BEAT_SECONDS = 0.1
_SLOW_SECONDS = 1.0
_LONGEST_LOG_LINE = 1 << 16


class Beat(NamedTuple):
    """The task has moved on since the last one."""

    fraction: float
    counters: Counters
    tier: Tier | None


class Ended(NamedTuple):
    outcome: TaskResult | MapfoldError | Rerun


class Attempt:
    """The driver's end."""

    def __init__(self, task: TaskId, work: Callable[[Meter, Listener], TaskResult]) -> None:
        self.task = task
        self.last_beat = time.monotonic()
        self.messages, child_messages = os.pipe()
        self.log, child_log = os.pipe()
        self._unread = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line = ""
        self.hung_up = self.log_ended = False
        sys.stdout.flush()
        sys.stderr.flush()
        driver = os.getpid()
        __import__("ctypes")  # For `die_with`: once here, rather than in every attempt.
        self._pid = os.fork()
        if not self._pid:
            _serve(driver, child_messages, child_log, work)
        os.close(child_messages)
        os.close(child_log)
        os.set_blocking(self.log, False)

    def read_messages(self) -> Iterator[Any]:
        data = os.read(self.messages, 1 << 20)
        self.hung_up = not data
        self._unread += data
        self.last_beat = time.monotonic()
        return take_messages(self._unread)

    def read_log(self, emit: Listener) -> bool:
        """Pass on whole lines, so that those of two tasks never mix. False if nothing came."""
        try:
            data = os.read(self.log, 1 << 16)
        except BlockingIOError:
            return False
        self.log_ended = not data
        text = self._line + self._decoder.decode(data)
        # A progress bar ends its lines with CR alone.
        whole = max(text.rfind("\n"), text.rfind("\r")) + 1
        cut = len(text) if len(text) > _LONGEST_LOG_LINE else whole
        self._line = text[cut:]
        if cut:
            emit(Log(self.task, text[:cut]))
        return bool(data)

    def stop(self, emit: Listener, succeeded: bool) -> int:
        """End the process and any that it started. Returns its wait status, unless it succeeded."""
        for kill in (os.kill, os.killpg):
            with suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        if succeeded:
            status = 0
            processes.reap_later(self._pid)
        else:
            status = os.waitpid(self._pid, 0)[1]
        while self.read_log(emit):
            pass
        if self._line:
            emit(Log(self.task, self._line + "\n"))
        os.close(self.messages)
        os.close(self.log)
        return status


def _serve(
    driver: int, messages: int, log: int, work: Callable[[Meter, Listener], TaskResult]
) -> NoReturn:
    try:
        _leave_driver(driver, log)
        # A child of job code must not hold the pipe open, or this process's death would go unseen.
        os.register_at_fork(after_in_child=lambda: os.dup2(log, messages, False))
        send = _Sender(open(messages, "wb"))  # noqa: SIM115
        meter = Meter()
        _thread.start_new_thread(_beat, (meter, send))
        try:
            ended = Ended(work(meter, send))
        except Rerun as rerun:
            ended = Ended(rerun)
        except BaseException as error:
            ended = Ended(classify(error))
        with suppress(ValueError):  # Job code may have closed it.
            sys.stdout.flush()
        send(ended)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _leave_driver(driver: int, log: int) -> None:
    processes.die_with(driver)
    # Its own group, so that Ctrl-C reaches only the driver, which can then end the whole group.
    os.setpgid(0, 0)
    processes.reset_signals()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = open(1, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    gc.freeze()  # Or a collection would copy every page of the driver's.


class _Sender:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = _thread.allocate_lock()

    def __call__(self, message: object) -> None:
        data = dumps(message)
        with self._lock:
            write_message(self._pipe, data)
            self._pipe.flush()


def _beat(meter: Meter, send: _Sender) -> None:
    last, slow_from = None, time.monotonic() + _SLOW_SECONDS
    while True:
        time.sleep(_BEAT_SECONDS)
        if last != (last := (meter.mark(), meter.tier())):
            send(Beat(meter.fraction(), meter.counts(), last[1]))
        if (slow := meter.when_slow) and time.monotonic() > slow_from:
            meter.when_slow = None
            _thread.start_new_thread(slow, ())
