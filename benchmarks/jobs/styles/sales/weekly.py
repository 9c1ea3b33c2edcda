"""Exact takings for each ISO week."""

import datetime as dt
from decimal import Decimal

format = "csv"


def mapper(row):
    year, week, _ = dt.date.fromisoformat(row["day"]).isocalendar()
    yield f"{year}-W{week:02d}", Decimal(row["price"]) * int(row["quantity"])


def reducer(week, takings):
    yield week, sum(takings, Decimal(0))
