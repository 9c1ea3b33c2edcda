"""Lazy Polars queries over TPC-H's line items. Each takes the input directory."""

from datetime import date
from decimal import Decimal

import polars as pl
from polars import Float64, Int64, LazyFrame, col


def tpch_q1(directory: str) -> LazyFrame:
    quantity, price, discount = col("l_quantity"), col("l_extendedprice"), col("l_discount")
    # Polars gives a product the scale of its factors, so they are widened to keep every digit.
    discounted = price.cast(pl.Decimal(38, 4)) * (1 - discount)
    charge = discounted.cast(pl.Decimal(38, 6)) * (1 + col("l_tax"))
    items = pl.scan_parquet(f"{directory}/*").filter(col("l_shipdate") <= date(1998, 9, 2))
    sums = [each.sum() for each in (quantity, price, discounted, charge)]
    means = [each.mean() for each in (quantity, price, discount)]
    named = {f"c{number}": each for number, each in enumerate([*sums, *means, pl.len()])}
    keys = ["l_returnflag", "l_linestatus"]
    return items.group_by(keys).agg(**named).sort(keys)


def tpch_q6(directory: str) -> LazyFrame:
    items = pl.scan_parquet(f"{directory}/*").filter(
        col("l_shipdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
        col("l_discount").is_between(Decimal("0.05"), Decimal("0.07")),
        col("l_quantity") < 24,
    )
    revenue = col("l_extendedprice").cast(pl.Decimal(38, 4)) * col("l_discount")
    return items.select(pl.lit("revenue"), revenue.sum())


def recent_items(directory: str) -> LazyFrame:
    types = {"l_orderkey": Int64, "l_quantity": Int64}
    types |= {"l_extendedprice": Float64, "l_discount": Float64}
    items = pl.scan_csv(f"{directory}/*", infer_schema=False, schema_overrides=types)
    return items.filter(col("l_shipdate") >= "1996-01-01").select(
        id="l_orderkey",
        shipped="l_shipdate",
        mode="l_shipmode",
        quantity="l_quantity",
        revenue=col("l_extendedprice") * (1 - col("l_discount")),
    )
