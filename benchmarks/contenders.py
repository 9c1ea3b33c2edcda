"""The commands of mapfold and of its usual peers."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from string import Template

from benchmarks.model import Case, Contender

JOBS = Path(__file__).with_name("jobs")
PEERS = Path(__file__).with_name("peers")
MAPFOLD = str(Path(sys.executable).with_name("mapfold"))


def python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def mapfold(job: str | Path, *flags: str, name: str = "mapfold", **params: object) -> Contender:
    """`job` is the name of a shipped job or the path of a job file; `params` are its properties."""

    def command(case: Case) -> list[str]:
        properties = [word for key, value in params.items() for word in ("-D", f"{key}={value}")]
        options = ["-o", str(case.output), "--workers", str(case.workers), *flags, *properties]
        return [MAPFOLD, "run", str(job), case.input, *options]

    return Contender(name, command)


def mapfold_interpreted(job: str | Path, **params: object) -> Contender:
    return mapfold(job, "--no-compile", name="mapfold-interpreted", **params)


def mapfold_python(job: str | Path, **params: object) -> Contender:
    return Contender(
        "mapfold-python",
        lambda case: python(
            f"import mapfold; mapfold.load({str(job)!r}).run({case.input!r}, "
            f"output={str(case.output)!r}, params={params!r}, workers={case.workers})"
        ),
    )


def duckdb(query: str, options: str = "DELIMITER '\t', HEADER false, QUOTE ''") -> Contender:
    """`query` names a file in `peers/sql/`. `options` are those of its COPY."""

    def command(case: Case) -> list[str]:
        select = Template((PEERS / "sql" / f"{query}.sql").read_text()).substitute(
            input=case.input, plain="auto_detect = false, header = false, quote = '', escape = ''"
        )
        sql = f"COPY ({select}) TO '{case.output}' ({options})"
        config = {"threads": case.workers, "preserve_insertion_order": False}
        return python(f"import duckdb; duckdb.connect(config={config!r}).execute({sql!r})")

    return Contender("duckdb", command)


def clickhouse(query: str, default: str = "TSVRaw") -> Contender:
    """`query` names a file in `peers/clickhouse/`. It may end with its own `FORMAT`."""

    def command(case: Case) -> list[str]:
        text = Template((PEERS / "clickhouse" / f"{query}.sql").read_text())
        select, _, format = text.substitute(input=case.input).partition("\nFORMAT ")
        threads = f"SET max_threads = {case.workers}, max_parsing_threads = {case.workers}"
        sql = f"{threads}; {select} INTO OUTFILE '{case.output}' FORMAT {format or default}"
        # It would import pyarrow, which it does not need and which doubles its start-up.
        return python(
            f"import sys; sys.modules['pyarrow'] = None; import chdb; chdb.query({sql!r})"
        )

    return Contender("clickhouse", command)


def polars(query: str, **params: object) -> Contender:
    """`query` names a function in `peers/polars_queries.py`."""

    def command(case: Case) -> list[str]:
        code = (
            f"from benchmarks.peers.polars_queries import {query}, run; "
            f"run({query}, {case.input!r}, {str(case.output)!r}, **{params!r})"
        )
        return ["env", f"POLARS_MAX_THREADS={case.workers}", *python(code)]

    return Contender("polars", command)


def spark(query: str) -> Contender:
    """`query` names a function in `peers/spark_jobs.py`."""

    def command(case: Case) -> list[str]:
        code = (
            f"from benchmarks.peers.spark_jobs import {query}, run; "
            f"run({query}, {case.input!r}, {str(case.output)!r}, {case.workers})"
        )
        variables = [f"PYSPARK_PYTHON={sys.executable}", f"SPARK_LOCAL_DIRS={case.scratch}"]
        return ["env", "SPARK_LOCAL_IP=127.0.0.1", *variables, *python(code)]

    return Contender("spark", command, once=True)


def hadoop(job: str) -> Contender:
    """`job` names a case in `peers/HadoopJobs.java`, which runs on the jars inside PySpark."""

    def classpath(case: Case) -> str:
        return f"{case.scratch}:{distribution('pyspark').locate_file('pyspark/jars')}/*"

    @contextmanager
    def compiled(case: Case) -> Iterator[Case]:
        options = ["-proc:none", "-cp", classpath(case), "-d", case.scratch]
        subprocess.run(["javac", *options, PEERS / "HadoopJobs.java"], check=True)
        yield case

    def command(case: Case) -> list[str]:
        java = ["java", "-Xmx2g", "-XX:+UseParallelGC", "-cp", classpath(case), "HadoopJobs"]
        return [*java, job, case.input, str(case.output), str(case.workers), str(case.scratch)]

    return Contender("hadoop", command, around=compiled, once=True)


def lineup(job: str | Path, query: str) -> list[Contender]:
    """The three ways to run a mapfold job, and the peers' versions of it, all named `query`."""
    interpreted = replace(mapfold_interpreted(job), once=True)
    peers = [duckdb(query), polars(query), clickhouse(query)]
    return [mapfold(job), mapfold_python(job), interpreted, *peers]
