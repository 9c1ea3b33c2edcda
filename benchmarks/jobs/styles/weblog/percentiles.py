"""The 95th percentile of the size of each kind of page."""

import statistics


def mapper(line):
    fields = line.split()
    yield fields[6].split("/")[1], int(fields[9])


def reducer(kind, sizes):
    yield kind, statistics.quantiles(sizes, n=20)[-1]
