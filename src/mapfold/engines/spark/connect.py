"""Steps as DataFrames, through Spark Connect."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession

from mapfold.engines.base import Site
from mapfold.engines.cluster.bundle import BOOT
from mapfold.engines.cluster.engine import ClusterEngine, Step
from mapfold.engines.cluster.inputs import Shared, SparkFile
from mapfold.engines.cluster.messages import Failure
from mapfold.engines.spark import executor
from mapfold.engines.spark.jobs import Job, archive_name, cause
from mapfold.model.errors import JobError, UsageError
from mapfold.model.events import Notice, Phase
from mapfold.model.secrets import redact
from mapfold.storage.hdfs_settings import default_storage

_ROWS = "route int, data binary"
#: The client's own 15 take ten minutes to say that an address was mistyped.
_FIRST_RETRIES = 3


class ConnectEngine(ClusterEngine):
    def __init__(self, site: Site, server: str | SparkSession) -> None:
        self._server = server
        super().__init__(site)

    def connect(self, cleanup: ExitStack) -> None:
        server = self._server
        self._session = self._open(server, cleanup) if isinstance(server, str) else server
        self.make_staging(default_storage(self.site.settings.properties), cleanup)
        self._bundle = self._add_archive(self.make_bundle({}))
        self._environment = self.environment and self._add_archive(self.fetch(self.environment))

    def slots(self) -> int:
        """Connect does not tell a cluster's size, but a range has a partition for each core."""
        if workers := self.site.settings.workers:
            return workers
        if not hasattr(self, "_slots"):
            with _explained():
                numbers = self._session.range(1 << 16).selectExpr("spark_partition_id() AS n")
                self._slots: int = numbers.selectExpr("max(n)").collect()[0][0] + 1
        return self._slots

    def share(self, path: str) -> Shared:
        if self.staging:
            return super().share(path)
        name = f"mapfold-{os.urandom(8).hex()}"
        with _explained():
            copy = shutil.copyfile(path, os.path.join(self.site.scratch, name))
            self._session.addArtifacts(copy, file=True)
        return SparkFile(name)

    def submit(self, step: Step) -> Iterable[bytes]:
        @lru_cache(maxsize=1)
        def failures(second: int) -> list[Failure]:
            return box.read()

        # Without a staging folder, the driver hears of a failure only when the job ends.
        box = self.failure_box()
        where = self._bundle, self._environment, self.site.settings.python, BOOT
        launch = executor.Launch(*where, step.reducers, True, None, box.name)
        maps, reducers = len(step.orders), routes(step.reducers)
        orders = pa.table({"route": pa.array(routes(maps), pa.int32()), "data": step.orders})
        with _explained():
            rows = self._session.createDataFrame(orders).repartition(maps, "route")
            rows = rows.mapInArrow(partial(launch.map_batches, reducers), _ROWS)
            if reducers:
                rows = rows.repartition(len(reducers), "route")
                rows = rows.mapInArrow(launch.reduce_batches, _ROWS)
        return _FrameJob(step, self._session, rows).finish(lambda: failures(int(time.monotonic())))

    def _open(self, url: str, cleanup: ExitStack) -> SparkSession:
        try:
            session = SparkSession(url)
        except (PySparkException, ValueError) as error:
            raise UsageError(f"{redact(url)} is no Spark Connect URL: {cause(error)}") from None
        cleanup.callback(session.stop)
        patient = session.client.get_retry_policies()
        session.client.set_retry_policies([DefaultPolicy(max_retries=_FIRST_RETRIES)])
        try:
            session.conf.get("spark.sql.session.timeZone")
        except PySparkException as error:
            session.release_session_on_close = False
            raise JobError(f"cannot use Spark Connect at {redact(url)}: {cause(error)}") from None
        session.client.set_retry_policies(patient)
        for name, value in self.site.settings.properties.items():
            if name.startswith("spark.") and name not in ("spark.master", "spark.remote"):
                try:
                    session.conf.set(name, value)
                except PySparkException:
                    self.site.emit(Notice(f"{name} is the Connect server's to set, and is ignored"))
        return session

    def _add_archive(self, path: str) -> str:
        with _explained():
            self._session.addArtifacts(f"{path}#{archive_name(path)}", archive=True)
        return archive_name(path)


class _FrameJob(Job):
    def __init__(self, step: Step, session: SparkSession, rows: Any) -> None:
        super().__init__(step)
        self._session, self._rows = session, rows
        self._finished: dict[int, int] = {}

    def collect(self) -> list[bytes]:
        self._session.addTag(self.name)
        self._session.registerProgressHandler(hear := self._hear)  # type: ignore[arg-type]
        try:
            lines: list[bytes] = self._rows.toArrow()["data"].to_pylist()
        finally:
            self._session.removeProgressHandler(hear)  # type: ignore[arg-type]
        return lines

    def _hear(self, stages: Iterable[Any] | None, **_: object) -> None:
        done = {stage.stage_id: stage.num_completed_tasks for stage in stages or ()}
        self._finished = self._finished | {number: n for number, n in done.items() if n}

    def report(self) -> None:
        phases: tuple[Phase, ...] = ("map", "reduce")
        # The first stage only deals out the orders.
        for phase, (_, done) in zip(phases, sorted(self._finished.items())[1:]):
            self.step.show(phase, done)
        self.step.repeat()

    def cancel(self) -> None:
        with _explained():
            self._session.interruptTag(self.name)


def routes(count: int) -> list[int]:
    """For each of so many partitions, a number that Spark's hash partitioning sends there.

    A DataFrame takes no partitioner. With plain task numbers, some tasks would get two orders.
    """
    found: dict[int, int] = {}
    number = 0
    while len(found) < count:
        found.setdefault(_murmur3(number) % count, number)
        number += 1
    return [found[partition] for partition in range(count)]


def _murmur3(number: int) -> int:
    """Spark's `hash` of an int: MurmurHash3 of its four bytes with the seed 42, signed."""
    mask = 0xFFFFFFFF
    block = number * 0xCC9E2D51 & mask
    state = 42 ^ (block << 15 | block >> 17) * 0x1B873593 & mask
    state = ((state << 13 | state >> 19) * 5 + 0xE6546B64 & mask) ^ 4
    state = (state ^ state >> 16) * 0x85EBCA6B & mask
    state = (state ^ state >> 13) * 0xC2B2AE35 & mask
    state ^= state >> 16
    return state - (state >> 31 << 32)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PySparkException as error:
        raise JobError(f"Spark did not take the job: {cause(error)}") from None
