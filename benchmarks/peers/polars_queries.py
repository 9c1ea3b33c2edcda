"""The jobs as lazy Polars queries. Each takes the input directory and names its key `key`."""

from collections.abc import Callable

import polars as pl
from polars import Float64, Int64, LazyFrame, String, col

from benchmarks.jobs.weblog import REQUEST

# The queries that the in-memory engine runs faster than the streaming one.
IN_MEMORY = {"join", "median", "purchases"}


def run(query: Callable[..., LazyFrame], directory: str, output: str, **params: object) -> None:
    engine = "in-memory" if query.__name__ in IN_MEMORY else "streaming"
    pairs = query(directory, **params).sort("key")
    pairs.sink_csv(output, separator="\t", include_header=False, quote_style="never", engine=engine)


def scan(files: str, separator: str, /, **schema: type[pl.DataType]) -> LazyFrame:
    return pl.scan_csv(
        files,
        separator=separator,
        schema=schema,
        has_header=False,
        quote_char=None,
        truncate_ragged_lines=True,
    )


def votes(directory: str) -> LazyFrame:
    return scan(f"{directory}/*", " ", key=String).group_by("key").len()


def registrars(directory: str) -> LazyFrame:
    rows = scan(f"{directory}/*", ";", rank=String, name=String, domains=String, rest=String)
    domains = col("domains").str.strip_chars(" ").str.replace_all(".", "", literal=True)
    largest = rows.select("name", domains.cast(Int64)).group_by("name").max()
    return largest.group_by(key=col("name").str.strip_chars(" ")).agg(col("domains").max())


def wordcount(directory: str) -> LazyFrame:
    lines = pl.scan_lines(f"{directory}/*", name="line")
    return lines.select(key=col("line").str.split(" ")).explode("key").group_by("key").len()


def stations(directory: str) -> LazyFrame:
    readings, reading = scan(f"{directory}/*", ";", key=String, reading=Float64), col("reading")
    return readings.group_by("key").agg(min=reading.min(), mean=reading.mean(), max=reading.max())


def weblog(directory: str) -> LazyFrame:
    lines = pl.scan_lines(f"{directory}/*", name="line")
    requests = lines.select(col("line").str.extract_groups(f"^{REQUEST.pattern}")).unnest("line")
    served = requests.filter(col("2") == "200")
    return served.select(key="1", size=col("3").cast(Int64)).group_by("key").sum()


def weblog_entries(directory: str) -> LazyFrame:
    pattern = r'^\S+ \S+ \S+ \[[^\]]+\] "([A-Z]+) (\S+) [^"]*" (\d{3}) (\d+)'
    lines = pl.scan_lines(f"{directory}/*", name="line")
    requests = lines.select(col("line").str.extract_groups(pattern)).unnest("line").drop_nulls("1")
    totals = requests.group_by("2", "1").agg(
        pl.len(), size=col("4").cast(Int64).sum(), errors=(col("3") >= "400").sum()
    )
    return totals.select(
        pl.concat_str("2", "1", separator="\t").alias("key"), "len", "size", "errors"
    )


def purchases(directory: str) -> LazyFrame:
    schema = {"type": String, "country": String, "amount": Float64}
    events = pl.scan_ndjson(f"{directory}/*", schema=schema)
    return events.filter(type="purchase").group_by(key="country").agg(col("amount").sum())


def sales(directory: str) -> LazyFrame:
    schema = dict.fromkeys(["id", "day", "item", "city"], String)
    rows = pl.scan_csv(f"{directory}/*", schema=schema | {"quantity": Int64, "price": Float64})
    return rows.select(key="city", amount=col("quantity") * col("price")).group_by("key").sum()


def pricing(directory: str, number: pl.DataType | type[Float64] = Float64) -> LazyFrame:
    names = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]
    rows = pl.scan_csv(
        f"{directory}/*", infer_schema=False, schema_overrides=dict.fromkeys(names, number)
    )
    quantity, price, discount, tax = map(col, names)
    # A product of decimals is rounded to the larger of their scales.
    discounted = (price if number is Float64 else price.cast(pl.Decimal(38, 6))) * (1 - discount)
    sums = [each.sum() for each in (quantity, price, discounted, discounted * (1 + tax))]
    columns = [*sums, quantity.mean(), price.mean(), discount.mean(), pl.len()]
    shipped = rows.filter(col("l_shipdate") <= "1998-09-02")
    groups = shipped.group_by("l_returnflag", "l_linestatus")
    summary = groups.agg(each.alias(str(at)) for at, each in enumerate(columns))
    key = pl.concat_str("l_returnflag", "l_linestatus", separator="\t")
    return summary.select(key.alias("key"), pl.exclude("l_returnflag", "l_linestatus"))


def pricing_decimal(directory: str) -> LazyFrame:
    return pricing(directory, pl.Decimal(15, 2))


def latest(directory: str) -> LazyFrame:
    rows = scan(f"{directory}/*", " ", stamp=String, key=String, status=String, load=Int64)
    moment = col("stamp").str.to_datetime("%Y-%m-%dT%H:%M:%S%:z", cache=False).dt.epoch("s")
    groups = rows.with_columns(stamp=moment).group_by("key")
    return groups.agg(col("stamp").max(), col("status", "load").max_by("stamp"))


def totals(directory: str) -> LazyFrame:
    return scan(f"{directory}/*", "\t", key=String, value=Int64).group_by("key").sum()


def median(directory: str) -> LazyFrame:
    return scan(f"{directory}/*", "\t", key=String, value=Int64).group_by("key").median()


def join(directory: str) -> LazyFrame:
    customers = scan(f"{directory}/customers.csv", ",", key=String, name=String)
    orders = scan(f"{directory}/orders.csv", ",", id=String, key=String, cents=Int64)
    return customers.join(orders.group_by("key").agg(pl.len(), col("cents").sum()), on="key")


def index(directory: str) -> LazyFrame:
    documents = scan(f"{directory}/*", "\t", number=Int64, text=String)
    words = documents.select("number", key=col("text").str.split(" ")).explode("key")
    numbers = col("number").list.unique().list.sort().cast(pl.List(String)).list.join(",")
    return words.group_by("key").agg("number").select("key", numbers)


def rises(directory: str, key_column: int) -> LazyFrame:
    rows = scan(f"{directory}/*", "\t", few=String, distinct=String, hot=String, value=String)
    pairs = rows.select(key=pl.nth(key_column), value="value").sort("key", maintain_order=True)
    rose = (col("key") == col("key").shift()) & (col("value") > col("value").shift())
    return pairs.select("key", rises=rose).group_by("key").sum()


def sort(directory: str) -> LazyFrame:
    return scan(f"{directory}/*", "\t", key=String, rest=String)


def orders_by_day(directory: str) -> LazyFrame:
    items, orders = (pl.scan_csv(f"{directory}/{name}.csv") for name in ("lineitem", "orders"))
    joined = items.join(orders, left_on="l_orderkey", right_on="o_orderkey")
    return joined.group_by(key="o_orderdate").agg(pl.sum("l_extendedprice"))
