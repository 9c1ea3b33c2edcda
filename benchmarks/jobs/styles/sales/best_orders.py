"""Each city's three largest orders."""

import heapq
from dataclasses import dataclass

format = "csv"


@dataclass(order=True)
class Order:
    value: float
    number: int


def mapper(row):
    yield row["city"], Order(float(row["price"]) * int(row["quantity"]), int(row["id"]))


def reducer(city, orders):
    for order in heapq.nlargest(3, orders):
        yield city, order.number
