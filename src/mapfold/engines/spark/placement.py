"""An RDD of orders whose tasks Spark places near their HDFS blocks.

PySpark cannot state where a partition should run, so the RDD is made in the JVM.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError  # type: ignore[import-untyped]
from pyspark import RDD, SparkContext
from pyspark.serializers import NoOpSerializer

from mapfold.engines.cluster.engine import Step, hadoop_url
from mapfold.sources.base import Split
from mapfold.sources.files import FileSplit
from mapfold.sources.remote import RemoteFile

#: Each task costs the driver some calls to the JVM and one to the NameNode.
_MOST_PLACED = 5_000
_HOSTS_FOR_A_TASK = 3


def placed_orders(context: SparkContext, step: Step) -> "RDD[bytes]":
    hosts: list[list[str]] = []
    if len(step.tasks) <= _MOST_PLACED:
        with suppress(Py4JError):  # The JVM may not know this HDFS. The tasks do.
            hosts = [hosts_of(context, splits) for splits in step.tasks]
    if not any(hosts):
        return context.parallelize(step.orders, len(step.orders))
    jvm: Any = context._jvm
    to_seq, pair = jvm.PythonUtils.toSeq, jvm.scala.Tuple2
    pairs = to_seq([pair(order, to_seq(own)) for order, own in zip(step.orders, hosts)])
    of_bytes = jvm.scala.reflect.ClassTag.apply(jvm.java.lang.Class.forName("[B"))
    made = jvm.JavaRDD.fromRDD(context._jsc.sc().makeRDD(pairs, of_bytes), of_bytes)
    return RDD(made, context, NoOpSerializer())


def hosts_of(context: SparkContext, splits: Sequence[Split]) -> list[str]:
    """Those that hold the most of the file of which a task reads the most."""
    on_hdfs = [
        (split.file.path, split)
        for split in splits
        if isinstance(split, FileSplit) and isinstance(split.file, RemoteFile)
        if split.file.path.scheme in ("hdfs", "viewfs")
    ]
    shares = Counter[Any]()
    for path, split in on_hdfs:
        shares[path] += split.size
    if not shares:
        return []
    ((path, size),) = shares.most_common(1)
    start = min(split.start for own, split in on_hdfs if own == path)
    jvm: Any = context._jvm
    file = jvm.org.apache.hadoop.fs.Path(hadoop_url(path))
    storage = file.getFileSystem(context._jsc.hadoopConfiguration())
    held = Counter[str]()
    for block in storage.getFileBlockLocations(file, start, size):
        first = block.getOffset()
        inside = min(first + block.getLength(), start + size) - max(first, start)
        held.update(dict.fromkeys(block.getHosts(), inside))
    return [host for host, _ in held.most_common(_HOSTS_FOR_A_TASK)]
