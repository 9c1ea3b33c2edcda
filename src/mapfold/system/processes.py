"""Tying a process's life to its parent's, and stopping cleanly on a signal."""

import _thread
import atexit
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn, TypeVar

from mapfold.system import startup

T = TypeVar("T")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ours: list[bool] = []
_ending: list[int] = []


def die_with(parent: int) -> None:
    """Have this process killed when `parent` ends, even if it is stuck in native code."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        if os.getppid() != parent:
            os._exit(1)
    else:
        _thread.start_new_thread(_watch, (parent,))


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def interrupt_on_termination() -> None:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, so that clean-up runs."""
    for number in _STOP_SIGNALS[1:]:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the block ends.

    The mask covers this thread and its forks. If another thread takes the signal, Python still runs
    the handler in the main one. So for now, the handler only sends it to this thread, to wait.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    with ExitStack() as undo:
        undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        with suppress(ValueError):  # This is not the main thread, so no handler runs in it.
            for number in _STOP_SIGNALS:
                if callable(handler := signal.getsignal(number)):
                    signal.signal(number, lambda number, _: signal.raise_signal(number))
                    undo.callback(signal.signal, number, handler)
        yield


def ignore_interrupts() -> None:
    """For the rest of a process that is ending, whichever of its threads takes the signal."""
    for number in _STOP_SIGNALS:
        # With SIG_IGN, Python would print an error for a signal that had just arrived.
        signal.signal(number, lambda *_: None)


def reap_later(child: int) -> None:
    """For a child that is ending, which takes milliseconds that need not be waited for."""
    _ending[:] = [each for each in (*_ending, child) if not _is_reaped(each, os.WNOHANG)]


def _is_reaped(child: int, options: int) -> bool:
    try:
        return os.waitpid(child, options)[0] != 0
    except ChildProcessError:  # This is a fork of its parent.
        return True


@atexit.register
def _reap_all() -> None:
    while _ending:
        _is_reaped(_ending.pop(), 0)


def describe_exit(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"exited with status {code}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"was killed by signal {-code}"


def reset_signals() -> None:
    """In a forked child: undo `interrupt_on_termination` and `uninterrupted`."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def take_over() -> None:
    """This process is for one command or run, and will end with it."""
    _ours.append(True)
    # Imports and tables make many objects and no cycles. Job code may make some.
    gc.set_threshold(100_000, 50, 100)
    gc.enable()
    startup.quicken_imports()


def is_ours() -> bool:
    return bool(_ours)


def with_roomy_stack(function: Callable[[], T]) -> T:
    """Call it with frames that all fit one chunk of CPython's stack.

    CPython maps a new 16 KB chunk whenever a call crosses the end of one, and unmaps it on return.
    Imports and the compiler cross thousands of times. An outsize frame gets a chunk twice its size.
    """

    def call() -> T:
        return function()

    call.__code__ = call.__code__.replace(co_stacksize=1 << 16)
    return call()


def finish() -> None:
    """What Python does at exit, short of taking apart every module and LLVM."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()


def exit_now(status: int) -> NoReturn:
    finish()
    os._exit(status)
