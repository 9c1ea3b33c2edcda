"""mapfold against each cluster's own kind of job, on the daemons of `./dev services`.

Input is on HDFS. A time covers the whole submission, from starting the client to the last byte of
output on the local disk, or for Parquet on HDFS.
"""

import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from benchmarks import datasets
from benchmarks.contenders import JOBS, PEERS, mapfold, python
from benchmarks.data import Dataset
from benchmarks.model import Case, Contender, Row
from benchmarks.targets import Speedup, TimeLimit
from services.hadoop import Hadoop
from services.relay import relay
from services.s3 import S3
from services.service import Service
from services.spark import Spark

# The test clusters turn Java's optimising compiler off, which would hold back the peers.
OPTIMISED = "-XX:TieredStopAtLevel=4"
PLANNED_FILES, DELAY_SECONDS = 10_000, 0.03


@contextmanager
def running(kind: type[Service]) -> Iterator[None]:
    with ExitStack() as cleanup:
        if not kind.recorded().running:
            cleanup.callback(kind.start().stop)
        yield


@contextmanager
def on_hdfs(case: Case) -> Iterator[Case]:
    from mapfold.storage.paths import remote_path

    with running(Hadoop), ExitStack() as cleanup:
        folder = remote_path(f"{Hadoop.recorded().url}/tmp/{case.scratch.name}", {})
        cleanup.callback(folder.delete)
        for path in Path(case.input).glob("[!._]*"):
            with path.open("rb") as file:
                (folder / path.name).upload(file)
        yield replace(case, input=folder.url)


@contextmanager
def on_hdfs_with_spark(case: Case) -> Iterator[Case]:
    with running(Spark), on_hdfs(case) as uploaded:
        yield uploaded


def within(command: list[str], **more: str) -> list[str]:
    variables = Hadoop.recorded().env | more
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *command]


def ours(job: str | Path, engine: str, *flags: str) -> Contender:
    def command(case: Case) -> list[str]:
        master = ["-D", f"spark.master={Spark.recorded().url}"] if engine == "spark" else []
        return within(mapfold(job, "--on", engine, *master, *flags).command(case))

    return Contender("mapfold", command)


def pyspark(job: str) -> list[Contender]:
    def command(api: str, case: Case) -> list[str]:
        arguments = [job, Spark.recorded().url, case.input, str(case.output), str(case.workers)]
        return within(
            [sys.executable, "-m", "benchmarks.peers.spark_cluster", api, *arguments, OPTIMISED]
        )

    names = {"spark": "rdds", "spark-dataframes": "dataframes"}
    return [Contender(name, partial(command, api), once=True) for name, api in names.items()]


@contextmanager
def parquet_on_hdfs(case: Case) -> Iterator[Case]:
    """The result to compare is each city's rows, and a checksum of them."""
    import polars as pl

    from mapfold.storage.paths import remote_path

    folder = remote_path(f"{case.input}-output", {})
    try:
        yield replace(case, output=folder.url)
        parts = [folder / each.name for each in folder.children() if each.name[:5] == "part-"]
        rows = pl.concat(pl.read_parquet(io.BytesIO(part.open().read())) for part in parts)
        totals = rows.group_by("city").agg(pl.len(), (pl.struct(pl.all()).hash() % 997).sum())
        totals.sort("city").write_csv(case.output, separator="\t")
    finally:
        folder.delete()


@contextmanager
def on_slow_s3(case: Case) -> Iterator[Case]:
    """A file in each hour's folder, behind a relay that delays every request."""
    import boto3

    from mapfold.system.threads import concurrently

    def delayed(request):
        time.sleep(DELAY_SECONDS)
        return request.forward()

    with running(S3), relay((s3 := S3.recorded()).port) as server:
        server.answer = delayed
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        client = boto3.client("s3", "us-east-1", endpoint_url=s3.url, **keys)
        client.create_bucket(Bucket=(bucket := f"bench-{os.urandom(8).hex()}"))
        hours = range(len(next(Path(case.input).glob("[!._]*")).read_bytes()))
        names = [f"logs/day={hour // 24:03}/hour={hour % 24:02}/log.txt" for hour in hours]
        concurrently(lambda key: client.put_object(Bucket=bucket, Key=key, Body=b"a\n"), names)
        yield replace(case, input=f"http://127.0.0.1:{server.server_port} s3://{bucket}/logs")
        for start in range(0, len(names), 1000):
            objects = [{"Key": name} for name in names[start : start + 1000]]
            client.delete_objects(Bucket=bucket, Delete={"Objects": objects})


@Dataset
def hours(directory: Path, scale: float, rng: object) -> None:
    """Only their number, as a file of that length."""
    (directory / "hours").write_bytes(bytes(round(PLANNED_FILES * scale)))


def planning(case: Case) -> list[str]:
    """From start-up to the splits of every task."""
    endpoint, url = case.input.split()
    code = (
        "from mapfold.engines.steps import divide; from mapfold.model.settings import Settings; "
        "from mapfold.sources.registry import open_source; "
        f"tasks = divide([open_source({url!r}, Settings(), '')], {case.workers}, None); "
        f"print(sum(map(len, tasks)), file=open({str(case.output)!r}, 'w'))"
    )
    variables = S3.recorded().env | {"AWS_ENDPOINT_URL": endpoint}
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *python(code)]


def java(job: str) -> Contender:
    @contextmanager
    def built(case: Case) -> Iterator[Case]:
        hadoop, classes, jar = Hadoop.recorded(), case.scratch / "classes", case.scratch / "job.jar"
        classpath = subprocess.check_output([hadoop.home / "bin/hadoop", "classpath"], text=True)
        options = ["-proc:none", "-cp", classpath.strip(), "-d", classes]
        subprocess.run(["javac", *options, PEERS / "HadoopJobs.java"], check=True)
        subprocess.run(["jar", "cf", jar, "-C", classes, "."], check=True)
        # The job takes no generic options, so these go in a copy of the cluster's settings.
        conf = shutil.copytree(hadoop.conf_dir, case.scratch / "conf", dirs_exist_ok=True)
        site = ElementTree.parse(conf / "mapred-site.xml")
        settings = {f"mapreduce.{phase}.java.opts": OPTIMISED for phase in ("map", "reduce")}
        for name, value in (settings | {"mapreduce.job.jar": jar.as_uri()}).items():
            entry = ElementTree.SubElement(site.getroot(), "property")
            ElementTree.SubElement(entry, "name").text = name
            ElementTree.SubElement(entry, "value").text = value
        site.write(conf / "mapred-site.xml")
        yield case

    def command(case: Case) -> list[str]:
        arguments = [job, case.input, case.output.as_uri(), str(case.workers), str(case.scratch)]
        submit = ["hadoop", "jar", str(case.scratch / "job.jar"), "HadoopJobs", *arguments]
        return within(submit, HADOOP_CONF_DIR=os.path.join(case.scratch, "conf"))

    return Contender("hadoop", command, around=built, once=True)


OVER_SPARK = [
    Speedup(3, over=("spark",), of=("mapfold",)),
    Speedup(None, over=("spark-dataframes",), of=("mapfold",)),
]


def rows(job: str, dataset: Dataset) -> list[Row]:
    return [
        Row(
            f"{job}-on-spark",
            dataset,
            [ours(job, "spark"), *pyspark(job)],
            OVER_SPARK,
            around=on_hdfs_with_spark,
        ),
        Row(
            f"{job}-on-yarn",
            dataset,
            [ours(job, "hadoop"), java(job)],
            [Speedup(3, over=("hadoop",), of=("mapfold",))],
            around=on_hdfs,
        ),
    ]


TO_PARQUET = [
    ours(JOBS / "large_orders.py", "spark", "--output-format", "parquet"),
    *pyspark("large_orders"),
]
ROWS = [
    *rows("votes", datasets.votes),
    *rows("wordcount", datasets.words),
    Row(
        "parquet-on-spark",
        datasets.sales,
        [replace(each, around=parquet_on_hdfs) for each in TO_PARQUET],
        OVER_SPARK,
        around=on_hdfs_with_spark,
    ),
    Row("plan-on-s3", hours, [Contender("mapfold", planning)], [TimeLimit(5)], around=on_slow_s3),
]
