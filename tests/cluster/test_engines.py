"""Real clusters give the local engine's answer, and fail as it does."""

import gzip
import os
import random
import re
import signal
import time
import uuid
from pathlib import Path

import boto3
import psutil
import pytest

from mapfold.storage.paths import remote_path
from services.net import get_json
from tests.cluster.conftest import Done
from tests.databases import database  # noqa: F401

pytestmark = pytest.mark.cluster

JOBS = Path(__file__).with_name("jobs")
everywhere = pytest.mark.parametrize("cluster", ["hadoop", "spark", "spark-yarn"], indirect=True)
with_connect = pytest.mark.parametrize(
    "cluster", ["hadoop", "spark", "spark-connect"], indirect=True
)
on_both = pytest.mark.parametrize("cluster", ["hadoop", "spark"], indirect=True)


def text(lines, encoding="utf-8"):
    return "".join(f"{line}\n" for line in lines).encode(encoding)


def votes(chance):
    ballots = ["Jaja", "Jiji", "Jojo", "jaja x", "", "Nobody"]
    booths = {f"in/{n:02}.txt": text(chance.choices(ballots, k=2000)) for n in range(20)}
    return "votes", booths, ["--reducers", 3, "-D", "candidates=Jaja,Jiji,Jojo"]


def registrars(chance):
    rows = (
        f"{n} ; Señor {chance.randrange(300)} ; {chance.randrange(99)}.500" for n in range(9000)
    )
    return "registrars", {"in/r.csv": text(rows, "latin-1")}, ["--encoding", "latin-1", "--top", 40]


def words(chance):
    known = [f"{chance.getrandbits(chance.randrange(8, 90)):x}é" for _ in range(120_000)]
    return {"in/words.txt": text(" ".join(chance.choices(known, k=10)) for _ in range(30_000))}


def wordcount(chance):
    """Big enough for several runs from each map task, and several chunks in a run."""
    return "wordcount", words(chance), ["--memory", "16M"]


def join(chance):
    tables = {
        "in/customers.csv": text(f"{n},name {n}" for n in range(500)),
        "in/orders.csv": text(f"{chance.randrange(520)},{n}" for n in range(30_000)),
    }
    return JOBS / "join.py", tables, ["--reducers", 2, "--split-size", "110K"]


def two_steps(chance):
    return JOBS / "two_steps.py", words(chance), ["--reducers", 2]


def files_in(folder):
    if isinstance(folder, Path):
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    return {entry.name: (folder / entry.name).open().read() for entry in folder.children()}


def record_counters(done):
    """The others describe how the work was divided."""
    counters = Done(done.stdout, done.stderr).counters
    return {k: n for k, n in counters.items() if not re.search("tasks|Spilled|shuffle|: Bytes", k)}


@everywhere
@pytest.mark.parametrize("case", [votes, registrars, wordcount, join, two_steps])
def test_output_and_counters_are_those_of_the_local_engine(cluster, case, cli, write, request):
    job, inputs, flags = case(random.Random(5))
    for name, data in inputs.items():
        write(name, data)
    local = cli("run", job, "in", "-o", "expected", *flags, "--no-compile")
    folder = Path()
    if cluster.name != "spark":
        folder = request.getfixturevalue("hdfs")
        for name, data in inputs.items():
            (folder / name).write(data)
    done = cluster.run(job, folder / "in", "-o", folder / "out", *flags, "--compile-above", 0)
    assert files_in(folder / "out") == files_in(Path("expected"))
    assert record_counters(done) == record_counters(local)
    assert done.counters["Launched map tasks"] > 1
    assert done.counters["Reduce output records"] > 1
    assert "map 100%" in done.stderr
    assert case is join or re.search(r"(?m)^(step 1 )?compiled$", done.stderr)


@pytest.mark.parametrize("cluster", ["spark-connect"], indirect=True)
def test_a_shuffle_of_many_chunks_through_connect(cluster, cli, write, request):
    same = test_output_and_counters_are_those_of_the_local_engine
    same(cluster, wordcount, cli, write, request)


@with_connect
def test_modules_side_files_logs_and_bad_records_travel(cluster, cli, write):
    write("lists/stop.txt", "the\n")
    write("code/lazy_sibling/__init__.py", "from sibling_of_sibling import Pair")
    write(
        "code/sibling_of_sibling.py",
        "import collections\nPair = collections.namedtuple('Pair', 'a b')",
    )
    job = write(
        "code/job.py",
        """
        import functools, os, threading, mapfold
        STOP = open("stop.txt").read().split()
        LOCK = threading.Lock()
        print("loading")

        class Seen(list):
            pass

        @functools.cache
        def length(word):
            return len(word)

        def mapper(line, source, *, least: int = 0):
            from lazy_sibling import Pair
            print("debug")
            word, number = line.split()
            if word not in STOP and length(word) >= least:
                mapfold.count("Kept")
                yield ("t\\tu", word), Seen([Pair(source, int(number))])

        def reducer(key, values):
            yield key, [(type(seen).__name__, seen[0].a, seen[0].b) for seen in values]
        """,
    )
    write("a.txt", "cat 1\nthe 2\nox 3\n")
    write("b.txt", "dog 4\ncat x\ncat 5\n")
    arguments = [
        job,
        "b.txt",
        "a.txt",
        "--file",
        "lists/stop.txt",
        "-D",
        "least=3",
        "--skip-bad",
        1,
    ]
    local, done = cli("run", *arguments), cluster.run(*arguments)
    assert done.stdout == local.stdout
    assert '["Seen", "b.txt", 5], ["Seen", "a.txt", 1]'.replace(" ", "") in done.stdout.replace(
        " ", ""
    )
    assert record_counters(done) == record_counters(local)
    assert done.stderr.count("debug\n") == 6
    assert "skipped b.txt, line 2" in done.stderr


@on_both
def test_workers_with_other_hash_seeds_agree(cluster, cli, write):
    job = write(
        "parity.py",
        """
        def mapper(line):
            yield "odd" if int(line) % 2 else "even", int(line)
            yield "walk", "".join(set("abcdefghij"))

        def reducer(key, values):
            yield key, len(set(values)) if key == "walk" else sum(values)
        """,
    )
    arguments = [job, write("in", text(range(10))), "--split-size", 8, "--reducers", 2]
    done = cluster.run(*arguments, "-D", "mapreduce.map.env=PYTHONHASHSEED=random")
    assert sorted(done.stdout.splitlines()) == ["even\t20", "odd\t25", "walk\t1"]
    assert done.counters["Launched map tasks"] == 3


@on_both
def test_a_map_only_job_from_webhdfs_to_s3_keeps_input_order(
    cluster, write, hadoop, hdfs, s3, use_env
):
    use_env(s3)
    bucket = f"test-{uuid.uuid4().hex}"
    boto3.Session().client("s3", endpoint_url=s3.url).create_bucket(Bucket=bucket)
    output = remote_path(f"s3://{bucket}/out", {})
    (hdfs / "in").write(text(range(40_000)))
    (output.parent / "in").write(text(["last"]))
    job = write("copy.py", "def mapper(line):\n    yield line, None")
    cluster.run(job, f"{hadoop.webhdfs_url}{hdfs.path}/in", output.parent / "in", "-o", output)
    files = files_in(output)
    assert list(files)[:3] == ["_SUCCESS", "part-m-00000", "part-m-00001"]
    assert b"".join(files.values()) == text([*range(40_000), "last"])
    assert [entry.name for entry in output.parent.children()] == ["in", "out"]
    output.delete()


@with_connect
def test_a_step_that_cannot_fold_runs_again(cluster, write):
    job = write(
        "money.py",
        """
        from fractions import Fraction

        def mapper(line):
            yield "total", Fraction(line)

        def reducer(key, values):
            yield key, sum(values)
        """,
    )
    done = cluster.run(job, write("in", "0.10\n0.20\n"))
    assert done.stdout == "total\t3/10\n"
    assert done.counters["Map input records"] == 2
    assert "without folding" in done.stderr


@with_connect
def test_an_error_shows_the_users_traceback_and_is_not_retried(cluster, write, tmp_path):
    job = write(
        "broken.py",
        f"""
        def parse(line):
            return 1 / int(line)

        def mapper(line):
            if line == "0":
                open("{tmp_path}/tries", "a").write("x")
            yield "key", parse(line)

        def reducer(key, values):
            open("{tmp_path}/reduced", "w")
            yield key, list(values)
        """,
    )
    write("in.txt", text([1] * 70_000 + [0]))
    done = cluster.run(job, "in.txt", "-o", "out", status=1)
    assert "in.txt, line 70001: the mapper raised ZeroDivisionError" in done.stderr
    assert f'File "{tmp_path}/broken.py", line 3, in parse\n    return 1 / int(line)' in done.stderr
    assert "java" not in done.stderr.lower()
    # Hadoop may start another attempt before the driver has killed the job.
    assert len(Path("tries").read_text()) <= 2
    assert not Path("out").exists()
    assert not Path("reduced").exists()


def stalled(cluster, name):
    """The process of the attempt that has reached a stall of stalling.py."""
    while not os.path.islink(name):
        assert cluster.busy, cluster.finish()
        time.sleep(0.1)
    return psutil.Process(int(os.readlink(name)))


def application_of(done):
    return done.stderr.partition("/proxy/")[2].partition("/")[0]


def gone(process):
    deadline = time.monotonic() + 30
    try:
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.1)
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@with_connect
def test_interrupting_kills_the_clusters_job(cluster, write, tmp_path, request):
    write("in", text(range(40_000)))
    cluster.start("run", JOBS / "stalling.py", "in", "-o", "out", "-D", f"marks={tmp_path}")
    attempt = stalled(cluster, "map")
    cluster.process.send_signal(signal.SIGINT)
    done = cluster.finish(status=130)
    assert gone(attempt)
    assert not Path("out").exists()
    if cluster.on == "hadoop":
        hadoop = request.getfixturevalue("hadoop")
        application = application_of(done)
        found = get_json(f"{hadoop.yarn_url}/ws/v1/cluster/apps/{application}")["app"]
        assert found["finalStatus"] == "KILLED"


@on_both
def test_killing_a_container_or_a_worker_changes_nothing(cluster, cli, write, tmp_path, request):
    write("in", text(range(40_000)))
    for phase in ("map", "reduce"):
        write(f"calm/{phase}.claimed", "")
    job = [JOBS / "stalling.py", "in", "--reducers", 2]
    local = cli("run", *job, "-D", f"marks={tmp_path}/calm")
    cluster.start("run", *job, "-D", f"marks={tmp_path}")
    for phase in ("map", "reduce"):
        attempt = stalled(cluster, phase)
        if cluster.on == "hadoop":
            container = next(each for each in attempt.parents() if each.name() == "java")
            assert "org.apache.hadoop.mapred.YarnChild" in container.cmdline()
            container.kill()
        else:
            # The second time, this also loses the output of finished map tasks.
            workers = request.getfixturevalue("spark").workers
            (worker,) = (each for each in workers if each.process() in attempt.parents())
            worker.kill()
            worker.start()
        assert gone(attempt)
    done = cluster.finish()
    assert done.stdout == local.stdout
    assert record_counters(done) == record_counters(local)
    if cluster.on == "hadoop":
        assert (done.counters["Failed map tasks"], done.counters["Failed reduce tasks"]) == (1, 1)


@on_both
def test_a_job_from_a_script_or_notebook_travels_by_value(cluster, write):
    write("script_helper.py", "SYNONYMS = {}\nclean = lambda w: SYNONYMS.get(w, w).lower()")
    script = write(
        "script.py",
        """
        import sys
        from typing import NamedTuple
        import mapfold, script_helper

        class Tally(NamedTuple):
            times: int

        scale = int("10")
        script_helper.SYNONYMS["or"] = "else"
        count = mapfold.Job(
            lambda line: [(script_helper.clean(word), scale) for word in line.split()],
            lambda word, counts: [(word, Tally(sum(counts)))],
        )
        first = count.run("in", on=sys.argv[1])
        assert all(type(tally) is Tally for _, tally in first)
        second = mapfold.Job(lambda word, tally: [(tally.times, word)]).run(first, on=sys.argv[1])
        print(list(second))
        """,
    )
    write("in", "To be or not\nto BE\n")
    cluster.start("python", script, cluster.on)
    assert cluster.finish().stdout == "[(20, 'be'), (10, 'else'), (10, 'not'), (20, 'to')]\n"


@on_both
def test_a_job_from_a_package_has_its_classes_and_the_callers_changes(cluster, write):
    write("shop/__init__.py", "")
    module = """
        import enum
        Size, FEES = enum.Enum("Size", "S M"), {}
        fee = lambda size: FEES[size.name]

        def mapper(line):
            yield Size[line], fee(Size[line])
    """
    write("shop/fees.py", module), write("in", "S\n")
    script = """
        import sys, mapfold
        from shop import fees
        fees.FEES["S"] = 3
        print(list(mapfold.Job(fees.mapper).run("in", on=sys.argv[1])) == [(fees.Size.S, 3)])
    """
    cluster.start("python", write("script.py", script), cluster.on)
    assert cluster.finish().stdout == "True\n"


@with_connect
def test_a_packed_environment_stands_in_for_the_nodes_own(cluster, write, environment):
    job = write(
        "packed.py",
        """
        def mapper(line):
            import importlib.util, only_packed
            yield only_packed.NAME, importlib.util.find_spec("pytest")
        """,
    )
    assert cluster.run(job, write("in", "a\n"), "--environment", environment).stdout == "packed\n"


@with_connect
def test_a_node_without_the_right_python_says_so(cluster, write):
    done = cluster.run(
        "wordcount", write("in", "a\n"), "--python", "python0.1", "--attempts", 1, status=1
    )
    assert "python0.1" in done.stderr
    assert "--environment" in done.stderr


@on_both
def test_mongodb_in_and_out_with_the_password_unseen(cluster, database, request):  # noqa: F811
    password = f"hush{uuid.uuid4().hex}"
    database.command("createUser", "reader", pwd=password, roles=["readWrite"])
    database.texts.insert_many({"_id": n, "x": f"bye bye w{n % 3}"} for n in range(3000))
    urls = [database.url(name).replace("://", f"://reader:{password}@") for name in ("texts", "n")]
    urls = [f"{url}?authSource={database.name}" for url in urls]
    flags = ["-D", "field=x", "-D", f"my.api.token={password}", "--split-size", "50K"]
    done = cluster.run("wordcount", urls[0], "-o", urls[1], "--reducers", 2, *flags)
    database.command("dropUser", "reader")
    counts = {document["_id"]: document["value"] for document in database.n.find()}
    assert counts == {"bye": 6000, "w0": 1000, "w1": 1000, "w2": 1000}
    assert done.counters["Launched map tasks"] > 1
    seen = done.stderr
    if cluster.on == "hadoop":
        hadoop = request.getfixturevalue("hadoop")
        application = application_of(done)
        seen += "".join(
            log.read_text() for log in (hadoop.container_logs / application).glob("*/*")
        )
        job = application.replace("application", "job")
        properties = str(get_json(f"{hadoop.history_url}/ws/v1/history/mapreduce/jobs/{job}/conf"))
        assert "launch.sh" in properties
        seen += properties
    assert password not in seen


@pytest.mark.parametrize("cluster", ["spark"], indirect=True)
def test_a_frame_becomes_partitions_and_then_one_file(cluster, write, hdfs):
    script = write(
        "script.py",
        """
        import sys, mapfold, pyarrow

        options = {"on": "spark", "staging": f"{sys.argv[1]}/staging"}
        rows, lake = mapfold.Job(lambda row: [(None, row)]), f"{sys.argv[1]}/lake"
        frame = pyarrow.table({"n": [1, 2, 3], "k": ["b", "a", "b"]})
        rows.run(frame, output=lake, partition_by="k", output_format="csv", **options)
        rows.run(lake, output=f"{sys.argv[1]}/all.csv", format="csv", **options)
        """,
    )
    cluster.start("python", script, hdfs)
    cluster.finish()
    with (hdfs / "all.csv").open() as file:
        assert file.read() == b"n,k\n2,a\n1,b\n3,b\n"


@pytest.mark.parametrize("cluster", ["spark"], indirect=True)
@pytest.mark.parametrize("flags", [["--output-format", "parquet"], ["--compress", "gz"]])
def test_other_formats_reach_hdfs_unchanged(cluster, flags, cli, write, hdfs):
    job = write(
        "table.py",
        """
        format = "csv"

        def mapper(row):
            yield row["name"], float(row["n"]) if row["name"] == "b" else int(row["n"])

        def reducer(name, numbers):
            yield name, max(numbers)
        """,
    )
    write("in.csv.gz", gzip.compress(b"name,n\na,1\nb,2.5\na,3\n"))
    arguments = [job, "in.csv.gz", "--reducers", 3, *flags]
    cli("run", *arguments, "-o", "expected")
    cluster.run(*arguments, "-o", hdfs / "out", "--staging", hdfs / "staging")
    assert files_in(hdfs / "out") == files_in(Path("expected"))
    assert (hdfs / "staging").children() == []


@pytest.mark.parametrize("cluster", ["spark"], indirect=True)
def test_an_mrjob_class_runs_too(cluster, write):
    job = write(
        "legacy.py",
        """
        from mrjob.job import MRJob

        class Count(MRJob):
            def mapper(self, _, line):
                for word in line.split():
                    yield word, 1

            def reducer(self, word, counts):
                yield word, sum(counts)

        if __name__ == "__main__":
            Count.run()
        """,
    )
    write("in", "b a b\n")
    assert cluster.run(job, "in", "--staging", "mounted").stdout == '"a"\t1\n"b"\t2\n'
