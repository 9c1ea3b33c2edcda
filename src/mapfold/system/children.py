"""Calling a function in a child process: for a second core, or so that its threads stay there."""

import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar, cast

from mapfold.system.pickling import dumps
from mapfold.system.processes import die_with, reap_later

T = TypeVar("T")
U = TypeVar("U")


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


def in_background(function: Callable[[], object]) -> None:
    """For work whose failure would not matter. This process waits for it only when it ends."""
    if not (child := os.fork()):
        try:
            function()
        finally:
            os._exit(0)
    reap_later(child)


def in_child_given(
    first: Callable[[], T],
    function: Callable[[Callable[[], T]], U],
    meanwhile: Callable[[], object],
) -> U:
    """As `in_child`, but `first` runs here too. `function` gets a way to wait for its result."""
    reading, writing = os.pipe()
    with open(reading, "rb") as incoming, open(writing, "wb", buffering=0) as outgoing:

        def here() -> None:
            incoming.close()  # Or the write would wait for ever for a child that had died.
            outgoing.write(dumps(first()))
            meanwhile()

        return in_child(lambda: function(lambda: pickle.load(incoming)), here)
