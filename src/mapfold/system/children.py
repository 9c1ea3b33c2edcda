"""Calling a function in a child process: for a second core, or so that its threads stay there."""

import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar, cast

from mapfold.system.pickling import dumps
from mapfold.system.processes import die_with, reap_later

T = TypeVar("T")


def in_child(function: Callable[[], T], meanwhile: Callable[[], object] = lambda: None) -> T:
    """What `function` returns or raises there, which must be picklable. `meanwhile` runs here."""
    parent, (reading, writing) = os.getpid(), os.pipe()
    if not (child := os.fork()):
        try:
            die_with(parent)
            try:
                outcome = dumps((function(), None))
            except Exception as error:
                outcome = dumps((None, error))
            with open(writing, "wb") as pipe:
                pipe.write(outcome)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as answer:
            meanwhile()
            result, raised = pickle.load(answer)
    except (EOFError, pickle.UnpicklingError):
        raise ChildProcessError("a child process ended without an answer") from None
    finally:
        os.kill(child, signal.SIGKILL)
        reap_later(child)
    if raised:
        raise raised
    return cast(T, result)
