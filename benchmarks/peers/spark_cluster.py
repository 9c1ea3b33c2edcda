"""A PySpark job on a cluster. Arguments: API JOB MASTER INPUT OUTPUT WORKERS JAVA_OPTIONS.

API is `rdds` or `dataframes`. `large_orders` writes Parquet to OUTPUT, and the others a local file.
"""

import csv
import sys
from collections.abc import Iterable
from datetime import date
from operator import itemgetter
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from benchmarks.peers import spark_jobs

SALES = "id long, day date, item string, city string, quantity long, price double"
WORDS = {
    "votes": "substring_index(trim(value), ' ', 1)",
    "wordcount": "explode(split(value, ' '))",
}


def rdds(context: SparkContext, job: str, directory: str, output: str, workers: int) -> None:
    # Each task has a fixed cost, so there is one for each worker, not each block.
    lines = context.textFile(directory, workers).coalesce(workers)
    if job != "large_orders":
        write_pairs(getattr(spark_jobs, job)(lines), output)
        return
    rows = lines.mapPartitions(csv.reader).filter(lambda row: row[0] != "id" and int(row[4]) > 5)
    typed = rows.map(
        lambda row: (int(row[0]), date.fromisoformat(row[1]), *row[2:4], int(row[4]), float(row[5]))
    )
    SparkSession(context).createDataFrame(typed, SALES, verifySchema=False).write.parquet(output)


def dataframes(context: SparkContext, job: str, directory: str, output: str, workers: int) -> None:
    session = SparkSession(context)
    if job == "large_orders":
        rows = session.read.csv(directory, SALES, header=True, escape='"')
        rows.where("quantity > 5").write.parquet(output)
        return
    session.conf.set("spark.sql.shuffle.partitions", workers)
    words = session.read.text(directory).selectExpr(f"{WORDS[job]} AS word").where("word != ''")
    counts = words.groupBy("word").count().toArrow()
    write_pairs(zip(*(column.to_pylist() for column in counts.columns)), output)


def write_pairs(pairs: Iterable[Any], output: str) -> None:
    lines = (f"{key}\t{value}\n" for key, value in sorted(pairs, key=itemgetter(0)))
    Path(output).write_text("".join(lines), "utf-8")


def main(api: str, job: str, master: str, input: str, output: str, workers: str, java: str) -> None:
    conf = SparkConf().set("spark.executor.extraJavaOptions", java)
    with SparkContext(master, job, conf=conf) as context:
        {"rdds": rdds, "dataframes": dataframes}[api](context, job, input, output, int(workers))


if __name__ == "__main__":
    main(*sys.argv[1:])
