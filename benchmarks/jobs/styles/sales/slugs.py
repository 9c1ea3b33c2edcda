"""Units sold under a tidy name for each city."""

import string
import unicodedata

format = "csv"
PUNCTUATION = str.maketrans("", "", string.punctuation)


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(plain.translate(PUNCTUATION).lower().split())


def mapper(row):
    yield slug(row["city"]), int(row["quantity"])


def reducer(city, units):
    yield city, sum(units)
