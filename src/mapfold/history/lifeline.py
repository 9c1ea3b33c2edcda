"""How others learn that a driver is alive, and ask it to stop.

The driver holds a named pipe open. The kernel closes it when the driver dies, however it dies,
and signals the driver when a byte arrives. The byte is never read, so it also shows that the driver
has been asked. A process id is signalled only while that process holds the pipe, so nothing can
reach one that was later given the same id.
"""

import errno
import fcntl
import os
import select
import signal
from contextlib import suppress

_held: set[int] = set()


def _disown() -> None:
    """A forked child must not make its parent seem alive."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_disown)


def path_of(folder: str, run: int) -> str:
    return f"{folder}/run-{run}.pipe"


class Lifeline:
    """The driver's end."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._asked = False
        remove(path)
        os.mkfifo(path, 0o600)
        # Open for writing too, so that a visitor's leaving is no end of file.
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        _held.add(self._pipe)
        self._handler = None
        # Only the main thread takes signals. Any other must call `check`.
        with suppress(ValueError, OSError):
            self._handler = signal.signal(signal.SIGIO, self.check)
            fcntl.fcntl(self._pipe, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(self._pipe, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def check(self, *_: object) -> None:
        """Interrupt the run if that was asked: once, so that its clean-up can finish."""
        if self._asked or self._pipe not in _held:
            return
        # Not a read: even one that finds nothing signals the pipe's writers, and so this handler.
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        self._asked = bool(poll.poll(0))
        if not self._asked:
            return
        for number in (signal.SIGTERM, signal.SIGINT) if self._handler is not None else ():
            if signal.getsignal(number) is signal.default_int_handler:
                # Unlike an exception, this waits for an `uninterrupted` block to end.
                signal.raise_signal(number)
                return
        raise KeyboardInterrupt

    def ignore(self) -> None:
        """The run is over, so there is nothing left to interrupt."""
        self._asked = True

    def close(self) -> None:
        if self._pipe in _held:
            _held.remove(self._pipe)
            os.close(self._pipe)
            if self._handler is not None:
                signal.signal(signal.SIGIO, self._handler)


def visit(path: str, *, stop: bool = False) -> bool | None:
    """Whether a driver on this machine holds the pipe. None if there is no pipe to tell by."""
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        return False if error.errno == errno.ENXIO else None
    with suppress(BlockingIOError, BrokenPipeError):
        if stop:
            os.write(pipe, b"!")
    os.close(pipe)
    return True


def was_asked(path: str) -> bool:
    from termios import FIONREAD

    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
        return any(fcntl.ioctl(pipe, FIONREAD, bytes(4)))
    return False


def signal_holder(path: str, pid: int, number: int) -> bool:
    """False if `pid` does not hold the pipe, as when it is the driver's id in another container."""
    with suppress(OSError):
        if visit(path) and (not os.path.isdir("/proc/self/fd") or _holds(pid, path)):
            os.kill(pid, number)
            return True
    return False


def _holds(pid: int, path: str) -> bool:
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.path.samefile(f"/proc/{pid}/fd/{name}", path):
                return True
    return False


def remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
