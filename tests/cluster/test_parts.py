"""Tasks write their own parts, which hold the local engine's rows."""

import io
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.sources.reading import records

pytestmark = pytest.mark.cluster

#: Both inputs are read, joined and regrouped. The first attempt to reach order 7 loses its node.
PIPELINE = """
    import os, mapfold
    from datetime import date

    def read_customer(customer):
        yield customer["id"], customer["land"]

    def read_order(order):
        if order["cents"] == "7" and os.path.exists("{fuse}"):
            os.unlink("{fuse}")
            os.kill(os.getppid(), 9)
            os._exit(1)
        yield int(order["customer"]), int(order["cents"])

    def join(customer, values):
        for cents in values[1:]:
            yield values[0], (customer, cents)

    def as_row(land, order):
        yield None, dict(land=land, customer=order[0], cents=order[1], day=date(2024, 1, 1))

    inputs = dict(
        customers=mapfold.Input(read_customer, format="jsonl"),
        orders=mapfold.Input(read_order, format="csv"),
    )
    job = mapfold.Job(inputs, join).then(as_row)
"""


def files_below(folder):
    found = {}
    for entry in folder.children():
        if entry.is_folder:
            inner = files_below(folder / entry.name)
            found |= {f"{entry.name}/{name}": data for name, data in inner.items()}
        elif entry.name != "_SUCCESS":
            found[entry.name] = (folder / entry.name).open().read()
    return found


@pytest.mark.parametrize("cluster", ["hadoop", "spark-yarn", "spark-connect"], indirect=True)
def test_a_join_then_a_map_only_step_to_partitioned_parquet(cluster, cli, write, hdfs, tmp_path):
    lands = "".join(f'{{"id": {n}, "land": "L{n % 3}"}}\n' for n in range(20))
    (hdfs / "customers").write(lands.encode())
    orders = "customer,cents\n" + "".join(f"{n % 20},{n}\n" for n in range(300))
    (hdfs / "orders").write(orders.encode())
    run = [write("job.py", PIPELINE.format(fuse=tmp_path / "fuse"))]
    run += [f"{name}={hdfs / name}" for name in ("customers", "orders")]
    run += ["--output-format=parquet", "--partition-by=land", "--state-per-task"]
    cli("run", *run, "-o", "expected")
    write("fuse", "")
    cluster.run(*run, "-o", hdfs / "out", "--staging", hdfs / "staging")
    assert not Path("fuse").exists()
    assert records(hdfs / "out") == records("expected")
    assert len(records("expected")) == 300
    assert [name[:13] for name in files_below(hdfs / "out")] == [
        f"land=L{n}/part-" for n in range(3)
    ]


@pytest.mark.parametrize("cluster", ["hadoop", "spark", "spark-connect"], indirect=True)
def test_no_record_of_a_map_only_job_passes_through_the_driver(cluster, write, hdfs):
    """The driver is watched for what it reads from storage, and what tasks report to it."""
    script = """
        import sys, mapfold.cli.main
        from base64 import b64decode
        from unittest.mock import patch
        from mapfold.engines.cluster import engine
        from mapfold.storage.ranged import RangedFile

        def heard(line, real=engine.from_line):
            seen.append(b64decode(line.split()[-1]))
            return real(line)

        def read(file, buffer, real=RangedFile.readinto):
            size = real(file, buffer)
            seen.append(bytes(buffer[:size]))
            return size

        seen = []
        with patch.object(engine, "from_line", heard), patch.object(RangedFile, "readinto", read):
            assert mapfold.cli.main.main(sys.argv[1:]) == 0
        print(sum(b"Written" in each for each in seen), sum(b"CANARY" in each for each in seen))
    """
    job = write("job.py", "def mapper(line):\n    yield line.upper(), len(line)")
    for name in "ab":
        (hdfs / "in" / name).write(f"canary {name}\n".encode())
    run = ["run", job, hdfs / "in", "-o", hdfs / "out", "--output-format=csv", "--split-size=9"]
    cluster.start("python", write("script.py", script), *run, "--on", cluster.on)
    assert cluster.finish().stdout == "2 0\n"
    assert files_below(hdfs / "out") == {
        "part-m-00000.csv": b"key,value\nCANARY A,8\n",
        "part-m-00001.csv": b"key,value\nCANARY B,8\n",
    }


@pytest.mark.parametrize("cluster", ["spark-connect"], indirect=True)
def test_only_the_task_whose_schema_differs_runs_again(cluster, cli, write, hdfs):
    job = """
        import json, mapfold

        def mapper(line):
            mapfold.count("Lines")
            if value := json.loads(line):
                yield None, {"n": value}
    """
    for name, line in enumerate(["1.5", "100", "0  "]):
        (hdfs / "in" / str(name)).write(f"{line}\n".encode())
    run = [write("job.py", job), hdfs / "in", "--output-format=parquet", "--split-size=4"]
    done = cluster.run(*run, "-o", hdfs / "out")
    tables = [pq.read_table(io.BytesIO(data)) for data in files_below(hdfs / "out").values()]
    assert [table["n"].to_pylist() for table in tables] == [[1.5], [100.0], []]
    assert {str(table["n"].type) for table in tables} == {"double"}
    assert "1 of 3 tasks met other columns or types" in done.stderr
    assert done.counters["Lines"] == 3


@pytest.mark.parametrize("cluster", ["spark-connect"], indirect=True)
def test_rows_that_a_kernel_prints_need_no_second_run(cluster, write, hdfs):
    (hdfs / "in").write(b"".join(b"%d\n" % n for n in range(2000)))
    job = write("job.py", "def mapper(line):\n    yield int(line), line")
    flags = ["--output-format=parquet", "--split-size=5K", "--compile-above=0"]
    done = cluster.run(job, hdfs / "in", "-o", hdfs / "out", *flags)
    assert records(hdfs / "out") == [{"key": n, "value": str(n)} for n in range(2000)]
    assert "compiled" in done.stderr
    assert "again" not in done.stderr
