import json
import os
import re
import select
import shutil
import subprocess
import sys
import tarfile
import uuid
import venv
from pathlib import Path
from typing import NamedTuple

import hdfs_native
import pytest
import typing_extensions

from mapfold.storage.paths import remote_path
from services.hadoop import Hadoop
from services.s3 import S3
from tests.conftest import MAPFOLD


class Done(NamedTuple):
    stdout: str
    stderr: str

    @property
    def counters(self):
        return {name: int(n) for name, n in re.findall(r"(?m)^  (.+)=(\d+)$", self.stderr)}


class Cluster:
    """Runs commands in the current folder, each in a new process unless there is a session."""

    def __init__(self, name, env):
        self.name = name
        self.on = name.partition("-")[0]
        # Whatever is tested, an S3 client can reach only the server on this machine.
        self.env = os.environ | S3.recorded().env | env
        self.session = None

    def start(self, *arguments):
        arguments = list(map(str, arguments))
        if arguments[0] == "run":
            arguments += ["--on", self.on]
        if self.session:
            self.process = self.session
            print(json.dumps([os.getcwd(), arguments]), file=self.session.stdin, flush=True)
            return
        command = (
            [sys.executable, *arguments[1:]] if arguments[0] == "python" else [MAPFOLD, *arguments]
        )
        env = self.env | {"MAPFOLD_HOME": os.environ["MAPFOLD_HOME"]}
        with open(".stdout", "w") as out, open(".stderr", "w") as errors:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
            )

    @property
    def busy(self):
        if self.session:
            return not select.select([self.session.stdout], [], [], 0)[0]
        return self.process.poll() is None

    def finish(self, status=0):
        found = int(self.session.stdout.readline()) if self.session else self.process.wait()
        done = Done(*(Path(name).read_text("utf-8") for name in (".stdout", ".stderr")))
        assert found == status, done.stderr
        return done

    def run(self, *arguments, status=0):
        self.start("run", *arguments)
        return self.finish(status)


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory):
    """Parameters: `hadoop` and `spark-yarn`; `spark` and `spark-connect`, which lack staging."""
    names = {"spark": "spark", "spark-connect": "connect"}
    service = request.getfixturevalue(names.get(request.param, "hadoop"))
    home = str(tmp_path_factory.mktemp("home"))
    cluster = Cluster(
        request.param, service.env | {"PYTHONHASHSEED": "random", "MAPFOLD_HOME": home}
    )
    if request.param == "hadoop":
        yield cluster
        return
    conf = {"spark.master": "yarn", "spark.executor.instances": "2"}
    if request.param == "spark":
        conf = {"spark.master": service.url, "spark.hadoop.fs.defaultFS": "file:///"}
    if request.param == "spark-connect":
        conf = {"spark.remote": service.url}
    command = [
        sys.executable,
        "-P",
        Path(__file__).with_name("session.py"),
        json.dumps([*conf.items()]),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=cluster.env, cwd=home, **pipes) as cluster.session:
        yield cluster


@pytest.fixture
def hdfs(hadoop: Hadoop):
    folder = remote_path(f"{hadoop.url}/tmp/test-{uuid.uuid4().hex}", {})
    yield folder
    folder.delete()


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """An archive of a virtual environment that has only an HDFS client and `only_packed`."""
    root = tmp_path_factory.mktemp("environment")
    venv.create(root / "env", symlinks=True)
    (packages,) = root.glob("env/lib/python*/site-packages")
    (packages / "only_packed.py").write_text("NAME = 'packed'")
    shutil.copytree(hdfs_native.__path__[0], packages / "hdfs_native")
    shutil.copy(typing_extensions.__file__, packages)
    with tarfile.open(root / "env.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(root / "env", ".")
    return archive.name
