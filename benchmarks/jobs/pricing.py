"""TPC-H's first query, the pricing summary, in floats."""

format = "csv"


def mapper(row):
    if row["l_shipdate"] <= "1998-09-02":
        quantity, price = float(row["l_quantity"]), float(row["l_extendedprice"])
        discount, tax = float(row["l_discount"]), float(row["l_tax"])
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
