"""TPC-H's first query, the pricing summary, in Decimals."""

from decimal import Decimal

format = "csv"


def mapper(row):
    if row["l_shipdate"] <= "1998-09-02":
        quantity, price = Decimal(row["l_quantity"]), Decimal(row["l_extendedprice"])
        discount, tax = Decimal(row["l_discount"]), Decimal(row["l_tax"])
        discounted = price * (1 - discount)
        amounts = quantity, price, discounted, discounted * (1 + tax), discount
        yield (row["l_returnflag"], row["l_linestatus"]), amounts


def reducer(key, items):
    quantities = prices = discounted_prices = charges = discounts = count = 0
    for quantity, price, discounted, charge, discount in items:
        quantities += quantity
        prices += price
        discounted_prices += discounted
        charges += charge
        discounts += discount
        count += 1
    means = quantities / count, prices / count, discounts / count
    yield key, (quantities, prices, discounted_prices, charges, *means, count)
