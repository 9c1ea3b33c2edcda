"""Mean price by width, which is buried in the description."""

import re
from contextlib import suppress
from statistics import mean

format = "csv"


def mapper(row):
    with suppress(AttributeError, ValueError):
        width = int(re.search(r'(\d+)"', row["item"]).group(1))
        yield width // 10 * 10, float(row["price"])


def reducer(width, prices):
    yield width, round(mean(prices), 3)
