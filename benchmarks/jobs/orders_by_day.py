"""Each day's revenue: TPC-H's orders joined with their line items."""

import mapfold


def read_order(order):
    yield int(order["o_orderkey"]), (order["o_orderdate"], 0.0)


def read_item(item):
    yield int(item["l_orderkey"]), ("", float(item["l_extendedprice"]))


def join(order, values):
    yield max(day for day, _ in values), sum(price for _, price in values)


def total(day, prices):
    yield day, sum(prices)


inputs = {"orders": read_order, "lineitem": read_item}
job = mapfold.Job(inputs, join, format="csv").then(reducer=total)
