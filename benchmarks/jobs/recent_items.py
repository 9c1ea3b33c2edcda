"""The line items shipped since 1996, with their revenue: about three rows in seven."""

format = "csv"


def mapper(item):
    if item["l_shipdate"] >= "1996-01-01":
        price = float(item["l_extendedprice"])
        row = {
            "id": int(item["l_orderkey"]),
            "shipped": item["l_shipdate"],
            "mode": item["l_shipmode"],
            "quantity": int(item["l_quantity"]),
            "revenue": price * (1 - float(item["l_discount"])),
        }
        yield None, row
