"""The slope of price against quantity in each city, from sums of moments."""

format = "csv"


def mapper(row):
    x, y = int(row["quantity"]), float(row["price"])
    yield row["city"], (1, x, y, x**2, x * y)


def reducer(city, moments):
    n, sx, sy, sxx, sxy = (sum(column) for column in zip(*moments))
    if spread := n * sxx - sx**2:
        yield city, (n * sxy - sx * sy) / spread
