"""What runs in Spark's Python workers: it starts a node, and passes its records on.

Workers are reused between jobs, so job code never runs in one. They get this module by value,
and need not have mapfold.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

from pyspark.accumulators import AccumulatorParam

from mapfold.engines.cluster.records import FINAL_STATUS, read_records, write_record

#: Precedes, in an exception's text, why an attempt failed.
CAUSE = "mapfold-cause:"
#: Begins a record or a line that holds a final failure, or stands for one. Spark would try a task
#: that raised again, which is no use if job code did. A failed map task sends one to every
#: partition, so that none is reduced without its pairs.
FAILED = b"!"
_ROWS_IN_A_BATCH = 32


class Lines(AccumulatorParam[list[bytes]]):
    def zero(self, value: list[bytes]) -> list[bytes]:
        return []

    def addInPlace(self, value1: list[bytes], value2: list[bytes]) -> list[bytes]:
        return value1 + value2


class _Abandoned(Exception):
    """Its arguments are the lines that say why."""


class Launch(NamedTuple):
    #: As `SparkFiles` knows them.
    bundle: str
    environment: str | None
    python: str | None
    boot: tuple[str, str]
    reducers: int
    #: False where an executor's log is the user's terminal, on which the driver shows the same.
    keep_log: bool
    #: An accumulator, through which the driver hears of a failure at once. None on Connect,
    #: which names a `FailureBox` instead.
    failures: Any
    box: str = ""

    def map(self, orders: Iterable[bytes]) -> Iterator[Any]:
        def feed(pipe: IO[bytes]) -> None:
            pipe.writelines(orders)

        try:
            yield from self._run("map", feed, read_records if self.reducers else iter)
        except _Abandoned as abandoned:
            (line,) = abandoned.args
            yield (0, line) if self.reducers else line
            yield from ((partition, FAILED) for partition in range(1, self.reducers))

    def reduce(self, records: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
        def feed(pipe: IO[bytes]) -> None:
            for partition, data in (rest := iter(records)):
                if data.startswith(FAILED):
                    raise _Abandoned(data, *(more for _, more in rest if more.startswith(FAILED)))
                write_record(pipe, partition, data)

        try:
            yield from self._run("reduce", feed, iter)
        except _Abandoned as abandoned:
            yield from (line for line in abandoned.args if line != FAILED)

    def map_batches(self, routes: Sequence[int], orders: Iterable[Any]) -> Iterator[Any]:
        """`map` for a DataFrame. A record's route is a number that reaches its partition."""
        for order in _data(orders):
            made = self.map([order])
            yield from _batches((routes[r[0]], r[1]) if self.reducers else (0, r) for r in made)

    def reduce_batches(self, records: Iterable[Any]) -> Iterator[Any]:
        yield from _batches((0, line) for line in self.reduce((0, d) for d in _data(records)))

    def _run(
        self,
        phase: str,
        feed: Callable[[IO[bytes]], None],
        read: Callable[[IO[bytes]], Iterator[Any]],
    ) -> Iterator[Any]:
        disks = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
        with tempfile.TemporaryDirectory(dir=disks[os.getpid() % len(disks)] or None) as folder:
            note, log = os.path.join(folder, "failure"), os.path.join(folder, "log")
            with self._start([phase, self.box, note], folder, log) as node:
                assert node.stdin and node.stdout
                try:
                    # A node reads all its input before it writes. If it dies, its status says so.
                    try:
                        with suppress(BrokenPipeError):
                            feed(node.stdin)
                    except BaseException:
                        node.kill()  # before it can take the end of its input for the real one
                        raise
                    finally:
                        with suppress(BrokenPipeError):
                            node.stdin.close()
                    with suppress(EOFError):
                        yield from read(node.stdout)
                    node.wait()
                finally:
                    node.kill()
            self._conclude(node.returncode, note, log)

    def _start(self, arguments: list[str], folder: str, log: str) -> "subprocess.Popen[bytes]":
        from pyspark import SparkFiles  # A client for Connect alone has none.

        python = self.python or sys.executable
        if self.environment:
            python = os.path.join(SparkFiles.get(self.environment), self.python or "bin/python")
        script = os.path.join(SparkFiles.get(self.bundle), self.boot[0])
        files = os.path.abspath(SparkFiles.getRootDirectory())
        with open(log, "wb") as errors:
            try:
                return subprocess.Popen(
                    [python, script, self.boot[1], *arguments],
                    env=os.environ
                    | {"PYTHONHASHSEED": "0", "TMPDIR": folder, "SPARK_FILES": files},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                )
            except OSError as error:
                raise RuntimeError(
                    f"{CAUSE} a node cannot run {python}: {error.strerror}. "
                    "Name its Python with --python, or ship one with --environment"
                ) from None

    def _conclude(self, status: int, note: str, log: str) -> None:
        last = ""
        with open(log, encoding="utf-8", errors="replace") as lines:
            for last in lines:
                if self.keep_log:
                    sys.stderr.write(last)
        if status == FINAL_STATUS and os.path.exists(note):
            with open(note, "rb") as file:
                failure = file.read()
            if self.failures:
                self.failures.add([failure])
            raise _Abandoned(FAILED + failure)
        if status:
            said = last.removeprefix("mapfold:").strip()
            raise RuntimeError(f"{CAUSE} {said or f'a task ended with status {status}'}")


def _data(batches: Iterable[Any]) -> Iterator[bytes]:
    return (cell.as_py() for batch in batches for cell in batch["data"])


def _batches(rows: Iterator[tuple[int, bytes]]) -> Iterator[Any]:
    import pyarrow as pa

    while some := list(islice(rows, _ROWS_IN_A_BATCH)):
        routes, data = zip(*some)
        columns = [pa.array(routes, pa.int32()), pa.array(data, pa.binary())]
        yield pa.record_batch(columns, ["route", "data"])
