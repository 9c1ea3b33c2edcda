"""Steps as RDDs, on a session that exists or on one started for the run."""

import os
import re
import shutil
import signal
import sys
import tarfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from mapfold.engines.cluster.bundle import BOOT
from mapfold.engines.cluster.engine import ClusterEngine, Step, hadoop_url, is_hadoops_own
from mapfold.engines.cluster.inputs import Shared, SparkFile
from mapfold.engines.cluster.messages import from_line
from mapfold.model.errors import JobError, UsageError, missing_extra
from mapfold.model.events import Link, Notice, Phase
from mapfold.model.settings import MB
from mapfold.system.folders import unique_path

try:
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark import SparkConf, SparkContext
except ModuleNotFoundError:
    raise missing_extra("--on spark", "spark") from None

from mapfold.engines.spark import executor
from mapfold.engines.spark.jobs import Job, archive_name, cause
from mapfold.engines.spark.placement import placed_orders

#: Spark's own allowance outside the heap, and that for each task's interpreters and job code.
_OVERHEAD_MB, _TASK_OVERHEAD_MB = 384, 512
_OVERHEAD = "spark.executor.minMemoryOverhead"


class ClassicEngine(ClusterEngine):
    def connect(self, cleanup: ExitStack) -> None:
        self._context = self._open_context(cleanup)
        try:
            self._ship(cleanup)
        except Py4JError as error:
            # A session that has given up on its master is handed out all the same, stopped.
            if self._context._jsc.sc().isStopped():
                problem = f"the Spark session on {self._context.master} has stopped; see its log"
                raise JobError(problem) from None
            raise JobError(f"Spark did not take the job: {cause(error)}") from None

    def _ship(self, cleanup: ExitStack) -> None:
        context = self._context
        if re.fullmatch(r"local(\[[^,]*\])?", str(context.master)):  # Spark tries once there.
            self.tries_on_a_node = self.site.settings.attempts
        self._lent = cleanup.enter_context(ExitStack())
        if context.uiWebUrl:
            self.site.emit(Link(context.uiWebUrl))
        storage = context._jsc.hadoopConfiguration().get("fs.defaultFS")
        self.make_staging(self.site.settings.properties.get("fs.defaultFS", storage), cleanup)
        self._bundle = self._add_archive(self._lend(self.make_bundle({}), ".tgz"))
        archive = self.environment
        if archive and not isinstance(archive, str):
            archive = hadoop_url(archive) if is_hadoops_own(archive) else self.fetch(archive)
        self._environment = archive and self._add_archive(archive)

    def slots(self) -> int:
        return self.site.settings.workers or self._context.defaultParallelism

    def share(self, path: str) -> Shared:
        if self.staging:
            return super().share(path)
        copy = self._lend(path)
        self._context.addFile(copy)
        return SparkFile(os.path.basename(copy))

    def submit(self, step: Step) -> Iterable[bytes]:
        context = self._context
        failures = context.accumulator(list[bytes](), executor.Lines())
        where = self._bundle, self._environment, self.site.settings.python, BOOT
        launch = executor.Launch(*where, step.reducers, not _is_local(context), failures)
        lines = placed_orders(context, step).mapPartitions(launch.map)
        if step.reducers:
            lines = lines.partitionBy(step.reducers, int).mapPartitions(launch.reduce)
        job = _RddJob(step, context, lines, f"{self.site.name}, step {step.number + 1}")
        return job.finish(lambda: [from_line(line) for line in failures.value])

    def _open_context(self, cleanup: ExitStack) -> SparkContext:
        master = self.site.settings.properties.get("spark.master")
        if context := SparkContext._active_spark_context:
            if master not in (None, context.master):
                raise UsageError(f"a Spark session on {context.master} is open; stop it first")
            return context
        # Spark takes over Ctrl-C, from the main thread, and cancels other people's jobs on it.
        if threading.current_thread() is threading.main_thread():
            cleanup.callback(
                signal.signal, signal.SIGINT, on_interrupt := signal.getsignal(signal.SIGINT)
            )
        try:
            context = SparkContext(conf=self._conf())
        except Exception as error:
            raise UsageError(f"Spark did not start: {cause(error)}") from None
        cleanup.callback(context.stop)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
        if _is_local(context):
            # Spark's default is `python3` on PATH, which need not be this environment's.
            context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
            if master is None:
                self.site.emit(Notice("Spark runs here; name a cluster with -D spark.master=URL"))
        return context

    def _conf(self) -> SparkConf:
        # Spark hides secrets among its own properties, and needs some of them.
        given = self.public_properties(exempt=("spark.",))
        attempts = self.site.settings.attempts
        properties = {
            "spark.app.name": self.site.name,
            "spark.task.maxFailures": str(attempts),
            "spark.python.worker.memory": "128m",
            "spark.ui.showConsoleProgress": "false",
            **{
                name if name.startswith("spark.") else f"spark.hadoop.{name}": value
                for name, value in given.items()
            },
        }
        # The JVM reads spark-defaults.conf as it starts.
        SparkContext._ensure_initialized(conf=SparkConf().setAll([*properties.items()]))
        conf = SparkConf().setAll([*properties.items()])
        cores, cores_each = (conf.get(f"spark.{n}") or "1" for n in ("executor.cores", "task.cpus"))
        tasks = max(int(float(cores) // float(cores_each)), 1)
        if _OVERHEAD not in given:
            outside_heap = tasks * (self.memory // MB + _TASK_OVERHEAD_MB)
            conf.set(_OVERHEAD, f"{_OVERHEAD_MB + outside_heap}m")
        # On this machine, only the master's name can ask for more than one attempt.
        if found := re.fullmatch(r"local(?:\[([^,]*)\])?", conf.get("spark.master") or "local[*]"):
            conf.setMaster(f"local[{found[1] or 1},{attempts}]")
        return conf

    def _lend(self, path: str, suffix: str = "") -> str:
        """A copy for Spark to serve.

        A session cannot forget a file, and an executor that joins later fails every task if one
        has gone. So the copy is emptied after the run, and goes when the session does.
        """
        copy = unique_path(self._context._temp_dir, "mapfold") + suffix
        self._lent.callback(lambda: tarfile.open(copy, "w:gz").close())
        return shutil.copyfile(path, copy)

    def _add_archive(self, archive: str) -> str:
        name = archive_name(archive)
        self._context.addArchive(f"{archive}#{name}")
        return name


class _RddJob(Job):
    def __init__(self, step: Step, context: SparkContext, lines: Any, description: str) -> None:
        super().__init__(step)
        self._spark, self._rdd, self._description = context, lines, description

    def collect(self) -> list[bytes]:
        self._spark.setJobGroup(self.name, self._description, interruptOnCancel=True)
        return list(self._rdd.collect())

    def report(self) -> None:
        step = self.step
        tracker = self._spark.statusTracker()
        for job in filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self.name))):
            phases: tuple[Phase, ...] = ("map", "reduce")
            for phase, number in zip(phases, sorted(job.stageIds)):
                if stage := tracker.getStageInfo(number):
                    step.show(phase, stage.numCompletedTasks)
                    while step.failed[phase] < stage.numFailedTasks:
                        step.retried(phase)

    def cancel(self) -> None:
        self._spark.cancelJobGroup(self.name)


def _is_local(context: SparkContext) -> bool:
    return str(context.master).startswith("local")
