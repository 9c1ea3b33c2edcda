"""TPC-H's pricing summary report, from Parquet's decimals and dates."""

from datetime import date, timedelta

CUTOFF = date(1998, 12, 1) - timedelta(days=90)


def mapper(item):
    if item["l_shipdate"] <= CUTOFF:
        price, discount = item["l_extendedprice"], item["l_discount"]
        discounted = price * (1 - discount)
        charge = discounted * (1 + item["l_tax"])
        key = item["l_returnflag"], item["l_linestatus"]
        yield key, (item["l_quantity"], price, discounted, charge, discount)


def reducer(key, items):
    quantity = price = discounted = charge = discount = count = 0
    for item in items:
        quantity += item[0]
        price += item[1]
        discounted += item[2]
        charge += item[3]
        discount += item[4]
        count += 1
    means = quantity / count, price / count, discount / count
    yield key, (quantity, price, discounted, charge, *means, count)
