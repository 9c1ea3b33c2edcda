"""Orders by size, from a CSV file that is parsed line by line."""

import bisect
import csv

EDGES = [10, 100, 1000]
LABELS = ["tiny", "small", "medium", "large"]
columns_seen = None


def mapper(line):
    global columns_seen
    cells = next(csv.reader([line]))
    if columns_seen is None:
        columns_seen = cells
        return
    row = dict(zip(columns_seen, cells))
    yield LABELS[bisect.bisect(EDGES, float(row["price"]) * int(row["quantity"]))], 1


def reducer(label, orders):
    yield label, sum(orders)
