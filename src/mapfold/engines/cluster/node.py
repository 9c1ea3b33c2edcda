"""The program that a cluster starts for each attempt at a task.

A map task reads its order as a line. It writes shuffle records, or in a map-only step its report
as a line. A reduce task reads the records of its partition, and writes reports as lines: its own,
and those of the map tasks that were routed through it.
"""

import _thread
import os
import pickle
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import IO, NoReturn

from mapfold.engines.cluster import failures, shuffle
from mapfold.engines.cluster.messages import (
    BRIEFING,
    JOB_FOLDER,
    Briefing,
    Chunk,
    Failure,
    Order,
    Report,
    from_line,
    to_line,
)
from mapfold.engines.cluster.outputs import Outbox
from mapfold.engines.cluster.records import FINAL_STATUS, read_records, write_record
from mapfold.engines.local.pool import Pool, Task
from mapfold.model import counters
from mapfold.model.errors import JobError, MapfoldError, Rerun, TransientError, UsageError
from mapfold.model.events import Event, Log, Notice, TaskId, Tier
from mapfold.model.steps import Reason
from mapfold.storage.hdfs_settings import site_settings
from mapfold.system import processes
from mapfold.system.folders import new_scratch, unique_path
from mapfold.system.pickling import dumps
from mapfold.tasks.context import TaskResult
from mapfold.tasks.failures import classify
from mapfold.tasks.mapping import run_map
from mapfold.tasks.reducing import run_reduce

#: What job code prints beyond this stays in the cluster's own logs.
_LOG_SENT_HOME = 16 << 10
_HEARTBEAT_SECONDS = 5


def main(bundle: str, phase: str, box: str, failure_file: str = "") -> NoReturn:
    """A failure is described in the staging folder's `box` and in `failure_file`, if named."""
    processes.die_with(os.getppid())
    # Whatever job code reads or prints must not touch the cluster's pipes.
    incoming, outgoing = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if "mapreduce_task_attempt_id" in os.environ:
        _thread.start_new_thread(_keep_alive, ())
    with open(os.path.join(bundle, BRIEFING), "rb") as file:
        briefing: Briefing = pickle.load(file)
    os.environ.update(briefing.variables)
    site_settings().update(briefing.hadoop_site)
    scratch = new_scratch()
    node = _Node(briefing, os.path.join(bundle, JOB_FOLDER), scratch.path)
    status = 0
    try:
        node.load()
        (node.map if phase == "map" else node.reduce)(incoming, outgoing)
        outgoing.close()
    except (Exception, Rerun) as error:
        failure = node.explain(error)
        status = FINAL_STATUS if failure.final else 1
        print(f"mapfold: {failure.error}", file=sys.stderr)
        if failure_file:
            with open(failure_file, "wb") as note:
                note.write(to_line(failure))
        if briefing.staging and box:
            failures.post(failure, briefing.staging, box)
    finally:
        scratch.remove()
    processes.exit_now(status)


def _keep_alive() -> None:
    """Hadoop ends a silent task. Whether this one has stalled is for the pool to judge."""
    while True:
        time.sleep(_HEARTBEAT_SECONDS)
        os.write(2, b"reporter:status:running\n")


class _Node:
    def __init__(self, briefing: Briefing, job_folder: str, scratch: str) -> None:
        self._briefing = briefing
        self._job_folder = job_folder
        self._scratch = scratch
        self._task: TaskId | None = None
        self._events: list[Event] = []
        self._printed = 0
        self._out_of_tries = False

    def load(self) -> None:
        site, self._plans = self._briefing.job.load(self._job_folder, self._scratch, self._hear)
        tries = min(site.settings.attempts, self._briefing.tries)
        self._site = site._replace(settings=site.settings._replace(attempts=tries))

    def map(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        order: Order = from_line(incoming.read())
        result = self._run(order, partial(run_map, splits=order.splits))
        report = Report(order.task, result._replace(runs=()), self._events)
        if not order.reducers:
            outgoing.write(to_line(report) + b"\n")
            return
        for partition, data in self._records(order, result, report):
            write_record(outgoing, partition, data)

    def reduce(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        orders: list[Order] = []
        passing: list[bytes] = []
        with open(unique_path(self._scratch, "runs"), "xb") as file:
            assembly = shuffle.Assembly(file)
            for _, data in read_records(incoming):
                message = pickle.loads(data)
                if isinstance(message, Chunk):
                    assembly.add(message)
                else:
                    (orders if isinstance(message, Order) else passing).append(message)
        (order,) = orders
        runs = assembly.runs()
        result = self._run(order, partial(run_reduce, runs=runs))
        result.counters[counters.SHUFFLED] = sum(run.size for run in runs)
        for line in (*passing, to_line(Report(order.task, result, self._events))):
            outgoing.write(line + b"\n")

    def explain(self, error: BaseException) -> Failure:
        if isinstance(error, Rerun):
            return Failure(self._task, error, True, self._events)
        problem: MapfoldError = classify(error)
        if isinstance(problem, JobError) and problem.traceback:
            problem.traceback = self._as_on_driver(problem.traceback)
        elif isinstance(problem, UsageError):
            # The driver met no such problem, so it lies in how the node differs.
            advice = "Ship packages with --environment, and other files with --file"
            problem = JobError(f"on a node, {self._as_on_driver(str(problem)).rstrip()}\n{advice}")
        final = not (self._out_of_tries or isinstance(problem, TransientError))
        return Failure(self._task, problem, final, self._events)

    def _records(
        self, order: Order, result: TaskResult, report: Report
    ) -> Iterator[tuple[int, bytes]]:
        step, _, number = order.task
        # This also gives every reducer some input. Streaming drops the output of one with none.
        for partition in range(order.reducers if number == 0 else 0):
            task = TaskId(step, "reduce", partition)
            yield partition, dumps(order._replace(task=task, splits=()))
        for chunk in shuffle.cut(number, result.runs):
            yield chunk.run.partition, dumps(chunk)
        yield number % order.reducers, dumps(to_line(report))

    def _run(self, order: Order, work: "partial[TaskResult]") -> TaskResult:
        step, phase, number = self._task = order.task
        plan = self._plans[step]._replace(starts=order.starts, checks=order.checks)
        for settled in order.settled:
            plan.state.settle(settled)
        plan = plan if order.folds else plan.unfolded(Reason("the driver does not fold it"))
        outbox = Outbox(self._scratch, self._briefing.staging)
        task: Task = partial(work, target=outbox.localise(order.target))
        pool = Pool(self._site, 1, self._briefing.memory, plan, phase, [task], first=number)
        try:
            (result,) = pool.run()
        finally:
            failed = pool.counters.get(counters.FAILED[phase], 0)
            self._out_of_tries = failed >= self._site.settings.attempts
        counters.add(result.counters, pool.counters)
        with counters.counting(result.counters):  # Headers are encoded only now.
            return result._replace(piece=outbox.send(result.piece))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Log):
            sys.stderr.write(event.text)
            room = _LOG_SENT_HOME - self._printed
            self._printed += len(event.text)
            if room > 0:
                rest = "" if len(event.text) < room else "... the rest is in the cluster's logs\n"
                self._events.append(Log(event.task, event.text[:room] + rest))
        elif isinstance(event, Notice | Tier):
            self._events.append(event)

    def _as_on_driver(self, text: str) -> str:
        for name, path in self._briefing.job.files.items():
            text = text.replace(f'"{self._job_folder}/{name}"', f'"{path}"')
        return text
