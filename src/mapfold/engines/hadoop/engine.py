"""Steps as Streaming jobs.

Hadoop's input is a file with one order on each line. Tasks read the real input themselves, so
formats, splits and kernels are those of every other engine, and no record passes through a JVM.
"""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import NoReturn
from urllib.parse import quote

from mapfold.engines.cluster.bundle import BOOT
from mapfold.engines.cluster.engine import (
    ARCHIVES,
    ClusterEngine,
    Step,
    hadoop_url,
    home_on,
    is_hadoops_own,
)
from mapfold.engines.cluster.outputs import upload
from mapfold.engines.hadoop.client import Client, Submission
from mapfold.model.errors import JobError, UsageError
from mapfold.model.events import Link, Notice, Phase
from mapfold.model.settings import MB, OPTIONS
from mapfold.storage.hdfs_settings import default_storage
from mapfold.storage.paths import RemotePath, remote_path

#: The names under which containers see the archives.
_BUNDLE, _ENVIRONMENT = "mapfold-bundle", "mapfold-environment"
#: Streaming's JVM only passes chunks along. The rest is for two interpreters and for job code.
_HEAP_MB, _OVERHEAD_MB = 320, 1024
#: Hadoop's own default for the number of map tasks.
_SLOTS = 2
_ATTEMPT = re.compile(r"Task Id : attempt_\w+_([mr])_(\d+)_\d+, Status : (SUCCEEDED|FAILED)")
_PHASES: dict[str, Phase] = {"m": "map", "r": "reduce"}

_LAUNCH = """\
for python in {pythons}; do
    command -v "$python" >/dev/null && PYTHONHASHSEED=0 exec "$python" {boot} "$@"
done
echo "mapfold: a node has no $python. Name its Python with --python," \\
    "or ship one with --environment" >&2
exit 127
"""

#: The protocol depends on these, whatever the user or the site has set.
_FIXED = {
    "mapreduce.client.output.filter": "ALL",
    "mapreduce.input.lineinputformat.linespermap": "1",
    "mapreduce.output.fileoutputformat.compress": "false",
    "stream.map.input": "text",
    "stream.reduce.input": "rawbytes",
    "stream.reduce.output": "text",
    "stream.non.zero.exit.is.failure": "true",
}


class HadoopEngine(ClusterEngine):
    def connect(self, cleanup: ExitStack) -> None:
        self._client = Client()
        self._properties = self.public_properties()
        self.make_staging("" if self.site.settings.staging else self._default_storage(), cleanup)
        if self.staging is None:
            raise UsageError(
                "Hadoop's default file system is not HDFS. Point HADOOP_CONF_DIR at the cluster's "
                "settings, or name a folder that all nodes reach with --staging"
            )
        self._folder = self._folder_for_hadoop(self.staging, cleanup)
        self._submissions = 0
        bundle = self.make_bundle({"launch.sh": self._launcher()})
        self._archives = [self._archive(bundle, _BUNDLE)]
        if self.environment:
            self._archives.append(self._archive(self.environment, _ENVIRONMENT))

    def _default_storage(self) -> str:
        """Hadoop's own command knows best, but takes a second to start."""
        found = default_storage(self._properties)
        return found if found and "${" not in found else self._client.setting("fs.defaultFS")

    def _folder_for_hadoop(self, staging: RemotePath, cleanup: ExitStack) -> RemotePath:
        """For the bundle, orders and reports, which Hadoop reads and writes with its own client."""
        if is_hadoops_own(staging):
            return staging
        home = home_on(self._default_storage())
        if home and is_hadoops_own(remote_path(home, {})):
            with suppress(UsageError):
                return self.private_folder(home, cleanup)
        hidden = self.site.settings.properties.keys() - self._properties.keys()
        if names := sorted(name for name in hidden if name.startswith("fs.")):
            raise UsageError(
                f"to use {staging.parent}, Hadoop would need {names[0]}, and it shows a job's "
                "properties to every user. Stage on HDFS or in a mounted folder"
            )
        return staging

    def slots(self) -> int:
        hint = self.site.settings.workers or self._properties.get("mapreduce.job.maps", _SLOTS)
        try:
            return int(OPTIONS["workers"].parse(hint))
        except ValueError as error:
            raise UsageError(f"mapreduce.job.maps must be {error}") from None

    def submit(self, step: Step) -> Iterable[bytes]:
        self._submissions += 1
        orders = self._folder / f"orders-{self._submissions}"
        reports = self._folder / f"reports-{self._submissions}"
        orders.write(b"".join(order + b"\n" for order in step.orders))
        self._failures = self.failure_box()
        arguments = self._arguments(step, orders, reports)
        with self._client.streaming(arguments, self.site.scratch) as submission:
            self._follow(step, submission)
            if submission.process.returncode:
                self._explain(step, submission)
        return _lines(reports)

    def _follow(self, step: Step, submission: Submission) -> None:
        done: dict[Phase, set[str]] = {"map": set(), "reduce": set()}
        for line in submission.lines():
            if not line:
                step.repeat()
            elif found := _ATTEMPT.search(line):
                phase = _PHASES[found[1]]
                if found[3] == "SUCCEEDED":
                    done[phase].add(found[2])
                    step.show(phase, len(done[phase]))
                elif any(failure.final for failure in self._failures.read()):
                    step.fail(self._failures.read())
                else:
                    step.retried(phase)
            elif "Running job: job_local" in line:
                problem = "mapreduce.framework.name is not yarn, so Hadoop runs the job here"
                self.site.emit(Notice(problem))
            elif found := re.search(r"The url to track the job: (\S+/proxy/\S+)", line):
                self.site.emit(Link(found[1]))
            elif found := re.search(r"Retrying connect to server: (\S+)\. Already tried 0 ", line):
                self.site.emit(Notice(f"waiting for Hadoop at {found[1]}, which does not answer"))

    def _explain(self, step: Step, submission: Submission) -> NoReturn:
        if failures := self._failures.read():
            step.fail(failures)
        problem = f"the Hadoop job failed: {submission.complaint}"
        if (application := submission.application) and "Task failed" in problem:
            for pause in (0, 2, 5):  # YARN gathers the logs after the job has ended.
                time.sleep(pause)
                if messages := self._client.node_messages(application):
                    problem = "\n".join(messages[:5])
                    break
            problem += f"\nFor the tasks' logs, run: yarn logs -applicationId {application}"
        raise JobError(problem)

    def _arguments(self, step: Step, orders: RemotePath, reports: RemotePath) -> list[str]:
        name = self.site.name + (f", step {step.number + 1}" if step.number else "")
        # The orders are small whatever the input, so Hadoop cannot judge whether the job is.
        properties = {"mapreduce.job.name": name, "mapreduce.job.ubertask.enable": "false"}
        properties["mapreduce.task.io.sort.mb"] = str(_HEAP_MB // 5)
        for phase in step.sizes:
            properties |= {
                f"mapreduce.{phase}.memory.mb": str(self.memory // MB + _OVERHEAD_MB),
                f"mapreduce.{phase}.java.opts": f"-Xmx{_HEAP_MB}m",
                f"mapreduce.{phase}.maxattempts": str(self.site.settings.attempts),
            }
        properties |= self._properties | _FIXED
        properties["stream.map.output"] = "rawbytes" if step.reducers else "text"
        launch, box = f"sh {_BUNDLE}/launch.sh", self._failures.name
        return [
            *(word for item in properties.items() for word in ("-D", "=".join(item))),
            *("-archives", ",".join(self._archives)),
            *("-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"),
            *("-input", hadoop_url(orders), "-output", hadoop_url(reports)),
            *("-mapper", f"{launch} map {box}", "-numReduceTasks", str(step.reducers)),
            *(("-reducer", f"{launch} reduce {box}") if step.reducers else ()),
        ]

    def _launcher(self) -> bytes:
        chosen = self.site.settings.python
        if self.environment:
            pythons = [os.path.join(_ENVIRONMENT, chosen or "bin/python")]
        else:
            pythons = [chosen] if chosen else [sys.executable, f"python{BOOT[1]}"]
        boot = f"{_BUNDLE}/{BOOT[0]} {BOOT[1]}"
        return _LAUNCH.format(pythons=shlex.join(pythons), boot=boot).encode()

    def _archive(self, archive: RemotePath | str, link: str) -> str:
        if isinstance(archive, str) or not is_hadoops_own(archive):
            path = self.fetch(archive)
            archive = upload(path, self._folder, next(filter(path.endswith, ARCHIVES)))
        return f"{quote(hadoop_url(archive), safe='/:')}#{link}"


def _lines(reports: RemotePath) -> Iterator[bytes]:
    for entry in reports.children():
        if entry.name.startswith("part-") and entry.size:
            with (reports / entry.name).open() as file:
                yield from file
