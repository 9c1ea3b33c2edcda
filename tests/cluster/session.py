"""A Spark session that runs one mapfold command for each line of its input, as a notebook would.

Starting Spark takes longer than the jobs do, so the tests of one cluster share it.
"""

import json
import os
import runpy
import signal
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from mapfold.cli.main import main


def run_script(path):
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def start(conf):
    if url := dict(conf).get("spark.remote"):
        return SparkSession.builder.remote(url).getOrCreate()
    return SparkContext(conf=SparkConf().setAll(conf))


with start(json.loads(sys.argv[1])):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for line in sys.stdin:
        folder, arguments = json.loads(line)
        os.chdir(folder)
        with (
            open(".stdout", "w", encoding="utf-8") as out,
            open(".stderr", "w", encoding="utf-8") as errors,
            redirect_stdout(out),
            redirect_stderr(errors),
        ):
            if arguments[0] == "python":
                sys.argv = arguments[1:]
                sys.path.insert(0, folder)
                status = run_script(arguments[1])
            else:
                status = main(arguments)
        print(status, flush=True)
