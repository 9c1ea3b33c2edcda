"""Watching a Spark job, of either kind of session."""

import os
import re
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

from pyspark import cloudpickle

from mapfold.engines.cluster import records
from mapfold.engines.cluster.engine import Step
from mapfold.engines.cluster.messages import Failure, from_line
from mapfold.engines.spark import executor
from mapfold.model.errors import JobError
from mapfold.model.secrets import redact
from mapfold.system.processes import uninterrupted

_POLL_SECONDS = 0.1

for _module in (executor, records):
    cloudpickle.register_pickle_by_value(_module)  # type: ignore[no-untyped-call]


class Job(threading.Thread, ABC):
    """Collects a step's lines, while the caller's thread watches it and can be interrupted."""

    def __init__(self, step: Step) -> None:
        super().__init__(name=f"mapfold-{os.urandom(8).hex()}", daemon=True)
        self.step = step
        self._done = threading.Event()
        self._lines: list[bytes] = []
        self._error: Exception | None = None

    @abstractmethod
    def collect(self) -> list[bytes]:
        """Under the thread's name, by which the others find the job."""

    @abstractmethod
    def report(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    def run(self) -> None:
        try:
            self._lines = self.collect()
        except Exception as error:
            self._error = error
        finally:
            self._done.set()

    def finish(self, failures: Callable[[], Collection[Failure]]) -> list[bytes]:
        """Run it to its end, or until a final one is among the `failures` heard of so far."""
        try:
            with uninterrupted():
                self.start()
            while not self._done.is_set() and not any(failure.final for failure in failures()):
                # Py4J loses a Ctrl-C that comes during its calls, or takes it for a network error.
                with uninterrupted():
                    if not self._done.wait(_POLL_SECONDS):
                        self.report()
        finally:
            with uninterrupted():
                # Asked again, since the job may not yet have reached the scheduler.
                while self.is_alive() and not self._done.is_set():
                    self.cancel()
                    self._done.wait(_POLL_SECONDS)
        told = [from_line(line[1:]) for line in self._lines if line.startswith(executor.FAILED)]
        if final := told or [failure for failure in failures() if failure.final]:
            self.step.fail(final)
        if self._error:
            raise JobError(cause(self._error))
        self.report()
        return self._lines


def archive_name(archive: str) -> str:
    """That of the folder in which executors unpack it."""
    return f"mapfold-{zlib.crc32(os.fsencode(archive)):08x}"


def cause(error: Exception) -> str:
    """Without the stack traces of two languages."""
    text = str(error)
    if found := re.search(rf"RuntimeError: {executor.CAUSE} (.+)", text):
        return redact(found[1])
    lines = [line.lstrip(": ") for line in text.splitlines() if line[:1].strip()]
    said = [line for line in lines if not line.startswith(("An error occurred while", "Traceback"))]
    return redact("\n".join(said[:3]))
