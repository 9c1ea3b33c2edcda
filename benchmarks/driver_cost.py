"""What a cluster's driver spends on each file and task: `python -m benchmarks.driver_cost`.

It plans word count over a terabyte, as one real file on the HDFS of `./dev services` listed many
times, and makes the orders without submitting them.
"""

import resource
import time

from mapfold import Job
from mapfold.engines.cluster.engine import order_for
from mapfold.engines.cluster.inputs import Stager
from mapfold.engines.steps import divide
from mapfold.examples import wordcount
from mapfold.model.settings import GB, MB, Settings
from mapfold.planner.plan import plan_job
from mapfold.sinks.encoders import PieceFiles
from mapfold.sinks.text import TextEncoder
from mapfold.sources.registry import open_source
from mapfold.sources.remote import RemoteFile
from mapfold.storage.paths import remote_path
from services.hadoop import Hadoop

TOTAL, FILE_SIZE = 1024 * GB, 128 * MB


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def main() -> None:
    sample = remote_path(f"{Hadoop.recorded().url}/tmp/driver-cost/2024/part-00000.txt", {})
    sample.write(b"some words\n" * 100_000)
    source = open_source(sample.url, Settings(), "")
    (plan,) = plan_job(Job(wordcount.mapper, wordcount.reducer).steps, {}, Settings(), False)
    before, start = peak_bytes(), time.perf_counter()
    # Each with strings of its own, as the files of a real listing have.
    files = [
        RemoteFile(str(path), path, FILE_SIZE)
        for _ in range(TOTAL // FILE_SIZE)
        for path in [sample.parent / sample.name]
    ]
    tasks = divide([source._replace(files=files)], 2, None)
    divided = time.perf_counter()
    target = PieceFiles("/tmp/scratch", TextEncoder())
    orders = [
        order_for(plan, number, splits, target)
        for number, splits in enumerate(Stager(lambda _: sample, "").stage(tasks))
    ]
    ordered, count = time.perf_counter(), len(tasks)
    sample.parent.parent.delete()
    print(f"{len(files):,} files: {(divided - start) / len(files) * 1000:.2f} ms each to split")
    print(f"{count:,} tasks: {(ordered - divided) / count * 1000:.2f} ms each to order")
    print(f"for each task: an order of {sum(map(len, orders)) // count:,} bytes,", end=" ")
    print(f"and {(peak_bytes() - before) // count:,} bytes of the driver's memory")


if __name__ == "__main__":
    main()
