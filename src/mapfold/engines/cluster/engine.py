"""The driver's side of a step on a cluster, whichever system places its tasks."""

import getpass
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn

from mapfold.engines.base import Outcome, Site
from mapfold.engines.cluster.bundle import write_bundle
from mapfold.engines.cluster.failures import FailureBox
from mapfold.engines.cluster.inputs import Shared, Stager, Stashed
from mapfold.engines.cluster.messages import (
    Briefing,
    Failure,
    Order,
    Report,
    from_line,
    to_line,
)
from mapfold.engines.cluster.outputs import Homebound, Stash, bring_home, find, upload, with_outline
from mapfold.model import counters
from mapfold.model.errors import JobError, Rerun, TransientError, UsageError
from mapfold.model.events import Notice, Phase, Progress, TaskEnded, TaskId, TaskStarted
from mapfold.model.secrets import redact_property
from mapfold.model.settings import GB, MB, show_size
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Parts, Piece, Target, part_name
from mapfold.sinks.encoders import PieceFiles
from mapfold.sinks.pairs import PairEncoder
from mapfold.sinks.remote import RemoteTarget
from mapfold.sinks.written import Written, misfits, whole_outline
from mapfold.sources.base import Source, Split
from mapfold.sources.pairs import PairFiles
from mapfold.storage.hdfs_settings import site_settings
from mapfold.storage.paths import RemotePath, is_remote, remote_path
from mapfold.system.folders import unique_path
from mapfold.system.plugins import scheme_of
from mapfold.system.processes import uninterrupted
from mapfold.system.threads import concurrently

ARCHIVES = (".tar.gz", ".tgz", ".tar", ".zip")

_TASK_MEMORY = 512 * MB
_MUCH_FOR_THE_DRIVER = GB
#: A job that always yields the same needs only one.
_MOST_RERUNS = 2
_DECLARE = "Declare them in `columns`"
#: They go in the bundle, which unlike a job's properties is not shown to other users.
_FORWARDED = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("AWS_EC2_METADATA_DISABLED", "TZ"),
)


class Step:
    """A step that is on the cluster now, as its engine sees it."""

    def __init__(
        self,
        site: Site,
        number: int,
        tasks: Sequence[Sequence[Split]],
        orders: Sequence[bytes],
        reducers: int,
    ) -> None:
        self._emit = site.emit
        self.number = number
        self.tasks = tasks
        #: One line for each map task.
        self.orders = orders
        self.reducers = reducers
        self.sizes: dict[Phase, int] = {"map": len(orders), "reduce": reducers}
        #: Attempts that the cluster saw fail, and tried again.
        self.failed: dict[Phase, int] = {"map": 0, "reduce": 0}
        self._done = dict.fromkeys(self.sizes, 0)
        self._shown_whole: set[Phase] = set()

    def show(self, phase: Phase, done: int) -> None:
        """`done` tasks have succeeded. Progress moves to the reducers once every map has."""
        self._done[phase] = done
        self.repeat()

    def repeat(self) -> None:
        """Listeners have no clock, so they hear this at every poll."""
        mapped = self._done["map"] >= self.sizes["map"]
        phases: tuple[Phase, ...] = ("map", "reduce") if mapped and self.reducers else ("map",)
        for phase in phases:
            fraction = min(self._done[phase] / self.sizes[phase], 1.0)
            if fraction < 1 or phase not in self._shown_whole:
                self._emit(Progress(self.number, phase, fraction))
            if fraction == 1:
                self._shown_whole.add(phase)

    def retried(self, phase: Phase) -> None:
        self.failed[phase] += 1
        self._emit(Notice(f"an attempt at a {phase} task failed on the cluster"))

    def fail(self, failures: Iterable[Failure]) -> NoReturn:
        """Raise the earliest task's error, as the local engine would."""
        first = min(failures, key=lambda each: (not each.final, each.task or ()))
        for event in () if isinstance(first.error, Rerun) else first.events:
            self._emit(event)
        if isinstance(first.error, TransientError):
            raise JobError(f"{first.task or 'a task'} met {first.error}, on the last of its tries")
        raise first.error


class ClusterEngine(ABC):
    is_one_process = False
    #: One more try on a node covers a kernel's crash. After that, another node is the better bet.
    tries_on_a_node = 2

    def __init__(self, site: Site) -> None:
        assert site.pack
        self.site = site
        self.memory = site.settings.memory or _TASK_MEMORY
        self.environment = _environment(site.settings.environment, site.settings.properties)
        self.staging: RemotePath | None = None
        self._job = site.pack()
        self._stager = Stager(self.share, site.scratch)
        with ExitStack() as cleanup:
            self.connect(cleanup)
            self._cleanup = cleanup.pop_all()

    @abstractmethod
    def connect(self, cleanup: ExitStack) -> None:
        """Find the cluster, make the staging folder, and ship the bundle."""

    @abstractmethod
    def slots(self) -> int: ...

    @abstractmethod
    def submit(self, step: Step) -> Iterable[bytes]:
        """Run the step to its end, or else stop it. Returns the lines that its tasks wrote."""

    def share(self, path: str) -> Shared:
        assert self.staging
        return upload(path, self.staging)

    def run_step(self, plan: StepPlan, tasks: Sequence[Sequence[Split]], target: Target) -> Outcome:
        reducers = plan.reducers if plan.reducer else 0
        totals: counters.Counters = {}
        staged = dict(enumerate(self._stager.stage(tasks)))
        reports = self._run_tasks(plan, staged, target, totals)
        for remote in find(RemoteTarget, target):
            for rerun in range(_MOST_RERUNS + 1):
                last = list(reports.values())[-reducers:]
                written = [each for report in last for each in find(Written, report.result.piece)]
                if not (numbers := misfits(remote.pieces, written)):
                    break
                if rerun == _MOST_RERUNS:
                    raise JobError(f"the output's columns change from run to run. {_DECLARE}")
                problem = f"{len(numbers):,} of {len(last):,} tasks met other columns or types"
                self.site.emit(Notice(f"{problem} than the output has, and run again. {_DECLARE}"))
                # A reducer's input is gone by now.
                again = staged if reducers else {number: staged[number] for number in numbers}
                told = with_outline(target, whole_outline(written))
                reports |= self._run_tasks(plan, again, told, totals)
        for task, result, events in reports.values():
            counters.add(totals, result.counters)
            for event in (TaskStarted(task, 1), *events, TaskEnded(task, 1, None, result.counters)):
                self.site.emit(event)
        bad = [record for report in reports.values() for record in report.result.bad]
        pieces = [report.result.piece for report in reports.values()][-reducers:]
        return Outcome(self._parts(pieces, "reduce" if reducers else "map"), totals, bad)

    def _run_tasks(
        self,
        plan: StepPlan,
        tasks: Mapping[int, Sequence[Split]],
        target: Target,
        totals: counters.Counters,
    ) -> dict[TaskId, Report]:
        """Those map tasks, then any reducers. Failed attempts are added to `totals`."""
        reducers = plan.reducers if plan.reducer else 0
        orders = [order_for(plan, number, splits, target) for number, splits in tasks.items()]
        step = Step(self.site, plan.number, [*tasks.values()], orders, reducers)
        step.show("map", 0)
        reports: list[Report] = sorted(map(from_line, self.submit(step)), key=lambda r: r.task)
        expected = [(plan.number, "map", number) for number in tasks]
        expected += [(plan.number, "reduce", number) for number in range(reducers)]
        # Settings of the cluster's own can make it skip tasks and still report success.
        if [report.task for report in reports] != expected:
            raise JobError(f"the cluster finished {len(reports):,} tasks, not {len(expected):,}")
        for phase, failed in step.failed.items():
            step.show(phase, step.sizes[phase])
            if failed:
                names = counters.LAUNCHED[phase], counters.FAILED[phase]
                counters.add(totals, dict.fromkeys(names, failed))
        return {report.task: report for report in reports}

    def _parts(self, pieces: list[Piece], phase: Phase) -> Parts:
        if (size := sum(piece.size for piece in find(Homebound, pieces))) > _MUCH_FOR_THE_DRIVER:
            advice = "Tasks write a folder on HDFS or S3 themselves, when run from a command"
            if not self.staging:
                advice += ", and pass pairs to the next step in a --staging folder"
            self.site.emit(Notice(f"{show_size(size)} is passing through the driver. {advice}"))
        pieces = concurrently(bring_home, pieces)
        if phase == "map" and not find(Written, pieces):
            return {part_name(phase, 0): pieces}
        return {part_name(phase, n, len(pieces)): [piece] for n, piece in enumerate(pieces)}

    def stash(self) -> Target:
        return Stash(self.staging) if self.staging else PieceFiles(self.site.scratch, PairEncoder())

    def unstash(self, name: str, pieces: Sequence[Piece]) -> Source:
        return Stashed(name, pieces) if self.staging else PairFiles(name, pieces)

    def close(self) -> None:
        self._cleanup.close()

    def make_staging(self, default_storage: str, cleanup: ExitStack) -> None:
        """Under `--staging`, or else in the user's home on `default_storage` if that is remote."""
        if url := self.site.settings.staging or home_on(default_storage):
            self.staging = self.private_folder(url, cleanup)

    def private_folder(self, url: str, cleanup: ExitStack) -> RemotePath:
        """A new one under `url`, which lasts as long as the run."""
        if scheme_of(url) is None:
            url = f"file://{os.path.abspath(url)}"
        if not (is_remote(url) or scheme_of(url) == "file"):
            raise UsageError(f"--staging is a shared folder, on HDFS or S3 if not mounted: {url}")
        name = f"run-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(6).hex()}"
        staging = remote_path(url, self.site.settings.properties) / name
        try:
            staging.parent.make_folder()
            staging.make_folder(0o700)
        except OSError as error:
            advice = "Name another folder with --staging"
            raise UsageError(
                f"cannot stage in {staging.parent}: {error.strerror}. {advice}"
            ) from None
        cleanup.callback(_discard, staging)
        return staging

    def fetch(self, archive: RemotePath | str) -> str:
        """Its path on this machine, for one that the cluster's own client cannot be sent to."""
        if isinstance(archive, str):
            return archive
        # Each run has its own name for it, since a session keeps every archive that it was given.
        path = unique_path(self.site.scratch, "environment") + archive.name
        with archive.open() as file, open(path, "xb") as copy:
            shutil.copyfileobj(file, copy, MB)
        return path

    def failure_box(self) -> FailureBox:
        """Each submission has its own, since a cancelled one's tasks may linger."""
        return FailureBox(self.staging and self.staging / f"failures-{os.urandom(4).hex()}")

    def make_bundle(self, extras: dict[str, bytes]) -> str:
        """Its local path."""
        variables = {
            name: value
            for name, value in os.environ.items()
            if name in _FORWARDED or name.startswith(("FSSPEC_", "AZURE_STORAGE_"))
        }
        # Without Kerberos, containers run as the daemon's user, to whom staging is closed.
        variables["HADOOP_USER_NAME"] = _user()
        path = os.path.join(self.site.scratch, f"mapfold-{os.urandom(8).hex()}.tgz")
        around = self.staging, variables, site_settings()
        write_bundle(path, Briefing(self._job, self.memory, self.tries_on_a_node, *around), extras)
        return path

    def public_properties(self, exempt: tuple[str, ...] = ()) -> dict[str, str]:
        """The user's, less any that look secret. Our tasks still get those, from the bundle."""
        public = {}
        for name, value in self.site.settings.properties.items():
            if name.startswith(exempt) or redact_property(name, value) == value:
                public[name] = value
            elif not name.startswith(("fs.", "dfs.")):
                self.site.emit(Notice(f"{name} looks secret, so the cluster is not told it"))
        return public


def order_for(plan: StepPlan, number: int, splits: Sequence[Split], target: Target) -> bytes:
    reducers = plan.reducers if plan.reducer else 0
    folds = bool(plan.shuffle.folds or plan.shuffle.pruning)
    state = plan.starts, plan.checks, tuple(plan.state.settled)
    task = TaskId(plan.number, "map", number)
    return to_line(Order(task, reducers, folds, target, *state, splits))


def home_on(storage: str) -> str | None:
    """The user's own place for staging there, if it is remote."""
    return f"{storage.rstrip('/')}/user/{_user()}/.mapfold" if is_remote(storage) else None


def _user() -> str:
    return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()


def _environment(archive: str | None, properties: Mapping[str, str]) -> RemotePath | str | None:
    if archive is None:
        return None
    if not archive.endswith(ARCHIVES):
        raise UsageError(f"--environment is an archive from conda-pack: {', '.join(ARCHIVES)}")
    if is_remote(archive) and (remote := remote_path(archive, properties)).stat():
        return remote
    if not os.path.isfile(archive):
        raise UsageError(f"the environment {archive} does not exist")
    return os.path.abspath(archive)


def _discard(staging: RemotePath) -> None:
    with uninterrupted(), suppress(OSError, TransientError):
        staging.delete()


def is_hadoops_own(path: RemotePath) -> bool:
    """Whether Hadoop's client reaches it with no more jars, and no keys that others could read."""
    return path.scheme == "file" or path.scheme.endswith(("hdfs", "viewfs"))


def hadoop_url(path: RemotePath) -> str:
    """As Hadoop's own file systems spell it."""
    scheme = "s3a" if path.scheme == "s3" else path.scheme
    return f"{scheme}://{path.authority.rpartition('@')[2]}{path.path}"
