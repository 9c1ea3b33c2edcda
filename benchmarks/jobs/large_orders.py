"""The large orders of a spreadsheet, as a typed table."""

from datetime import date

format = "csv"
columns = ["id", "day", "item", "city", "quantity", "price"]


def mapper(row):
    quantity = int(row["quantity"])
    if quantity > 5:
        day = date.fromisoformat(row["day"])
        yield int(row["id"]), (day, row["item"], row["city"], quantity, float(row["price"]))
