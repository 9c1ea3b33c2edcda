"""TPC-H's forecast of the revenue that dropping small discounts would add."""

from datetime import date
from decimal import Decimal


def mapper(item):
    if (
        date(1994, 1, 1) <= item["l_shipdate"] < date(1995, 1, 1)
        and Decimal("0.05") <= item["l_discount"] <= Decimal("0.07")
        and item["l_quantity"] < 24
    ):
        yield "revenue", item["l_extendedprice"] * item["l_discount"]


def reducer(name, amounts):
    yield name, sum(amounts)
