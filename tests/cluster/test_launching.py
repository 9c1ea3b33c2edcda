"""Finding a cluster, or saying why there is none."""

import os
import subprocess
import sys

import boto3
import pytest
from pyspark.sql.connect.session import SparkSession

from mapfold.engines.spark.connect import routes
from services.net import free_port
from services.spark import CONF_DIR

pytestmark = pytest.mark.cluster


def test_the_command_starts_and_stops_its_own_spark_session(spark, cli, write):
    master = f"spark.master={spark.url}"
    env = {name: value for name, value in os.environ.items() if "HADOOP" not in name} | spark.env
    done = cli("run", "wordcount", "--on", "spark", "-D", master, input="b a b\n", env=env)
    assert done.stdout == "a\t1\nb\t2\n"


def test_an_interrupt_outlives_a_library_that_swallows_it():
    """As Py4J does, if it comes while one of its objects is being freed."""
    script = """if True:
        import contextlib, os, signal, threading, time
        from mapfold.engines.spark.jobs import Job

        class Careless(Job):
            stopped = threading.Event()
            collect = lambda self: [] if self.stopped.wait(20) else os._exit(1)
            cancel = lambda self: self.stopped.set()

            def report(self):
                with contextlib.suppress(KeyboardInterrupt):
                    os.kill(os.getpid(), signal.SIGINT)
                    time.sleep(0.1)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            Careless(None).finish(list)
        except KeyboardInterrupt:
            print(Careless.stopped.is_set())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_tasks_get_the_drivers_hadoop_settings_over_connect(connect, hadoop, hdfs, cli):
    """The server has no HADOOP_CONF_DIR, and so no default file system."""
    (hdfs / "in").write(b"b a b\n")
    run = ["run", "wordcount", f"hdfs://{hdfs.path}/in", "--reducers=3", "--on", "spark"]
    done = cli(*run, f"-Dspark.master={connect.url}", env=os.environ | hadoop.env)
    assert sorted(done.stdout.splitlines()) == ["a\t1", "b\t2"]


def test_a_connect_server_that_is_down_is_named(cli, write):
    url = f"sc://127.0.0.1:{free_port()}/;session_token=hush"
    run = ["run", "wordcount", write("in", "a\n"), "--on", "spark"]
    done = cli(*run, env=os.environ | {"SPARK_REMOTE": url}, status=1)
    assert "cannot use Spark Connect at sc://127.0.0.1" in done.stderr
    assert "hush" not in done.stderr


def test_each_route_reaches_a_partition_of_its_own(connect):
    session = SparkSession(connect.url)
    rows = session.range(1).selectExpr(f"explode(array({str(routes(300))[1:-1]})) AS route")
    found = rows.selectExpr("pmod(hash(route), 300)").collect()
    session.stop()
    assert [partition for (partition,) in found] == list(range(300))


def test_spark_on_this_machine_retries_and_reads_its_defaults(hadoop, hdfs, write, tmp_path):
    defaults = (CONF_DIR / "spark-defaults.conf").read_text()
    write("conf/spark-defaults.conf", f"{defaults}spark.executor.cores 3\n")
    job = """
        import os

        def mapper(line, *, mark: str):
            if not os.path.exists(mark):
                open(mark, "w").close()
                os.kill(os.getppid(), 9)  # The node, which would otherwise try again itself.
                os._exit(1)
            yield line, 1
    """
    script = """
        import sys, mapfold
        from mapfold.engines.spark import classic

        def watched(context, step, real=classic.placed_orders):
            orders = real(context, step)
            print(context.getConf().get("spark.executor.minMemoryOverhead"))
            print(context._jsc.sc().getPreferredLocs(orders.map(len)._jrdd.rdd(), 0).mkString())
            return orders

        classic.placed_orders = watched
        job = mapfold.load("job.py")
        print(list(job.run(sys.argv[1], on="spark", params={"mark": sys.argv[2]})))
    """
    write("job.py", job)
    (hdfs / "in").write(b"a\n")
    env = os.environ | hadoop.env | {"SPARK_CONF_DIR": str(tmp_path / "conf")}
    command = [sys.executable, write("script.py", script), hdfs / "in", tmp_path / "mark"]
    done = subprocess.run(map(str, command), env=env, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["3456m", "localhost", "[('a', 1)]"], done.stderr


def test_staging_on_s3_shows_hadoop_no_keys(hadoop, s3, cli, write):
    bucket = f"test-{os.urandom(8).hex()}"
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "hush"}
    boto3.client("s3", "us-east-1", endpoint_url=s3.url, **keys).create_bucket(Bucket=bucket)
    given = {"endpoint": s3.url, "access.key": "testing", "secret.key": "hush"}
    run = ["run", "wordcount", write("in", "b a b\n"), "--on", "hadoop", "--staging"]
    run += [f"s3://{bucket}/staging", *(f"-Dfs.s3a.{name}={v}" for name, v in given.items())]
    env = os.environ | hadoop.env | {"AWS_EC2_METADATA_DISABLED": "true"}
    assert cli(*run, env=env).stdout == "a\t1\nb\t2\n"
    refused = cli(*run, "-Dfs.defaultFS=file:///", env=env, status=2)
    assert "would need fs.s3a.access.key, and it shows" in refused.stderr


def test_hadoops_local_runner_works_from_a_mounted_folder(hadoop, cli, write, tmp_path):
    local = ["-D", "mapreduce.framework.name=local", "-D", "fs.defaultFS=file:///"]
    arguments = ["run", "wordcount", write("in", "b a b\n"), "--on", "hadoop", *local]
    env = os.environ | hadoop.env
    assert "--staging" in cli(*arguments, env=env, status=2).stderr
    done = cli(*arguments, "--staging", "shared", env=env)
    assert done.stdout == "a\t1\nb\t2\n"
    assert "runs the job here" in done.stderr
    assert os.listdir(tmp_path / "shared") == []


def test_a_refusal_by_yarn_is_passed_on(hadoop, cli, write):
    arguments = ["wordcount", write("in", "a\n"), "--on", "hadoop"]
    env = os.environ | hadoop.env
    done = cli("run", *arguments, "-D", "mapreduce.job.queuename=nosuch", env=env, status=1)
    assert "unknown queue: nosuch" in done.stderr


def test_without_hadoop_the_message_says_where_it_looked(cli, write, tmp_path):
    env = os.environ | {"HADOOP_HOME": str(tmp_path)}
    done = cli("run", "wordcount", write("in", "a\n"), "--on", "hadoop", env=env, status=2)
    assert f"not in {tmp_path}/bin" in done.stderr


def test_a_namenode_that_is_down_is_named(cli):
    url = f"hdfs://127.0.0.1:{free_port()}/in"
    done = cli("run", "wordcount", url, "-D", "dfs.client.failover.max.attempts=0", status=1)
    assert f"{url}: Connection refused" in done.stderr
