"""An A/B split by a stable hash of the user."""

import zlib
from functools import lru_cache

format = "jsonl"


@lru_cache(maxsize=None)
def arm(user: str) -> str:
    return "AB"[zlib.crc32(user.encode()) % 2]


def mapper(event):
    yield arm(event["user"]["name"]), int(event["type"] == "purchase")


def reducer(name, purchases):
    yield name, f"{sum(purchases) / len(purchases):.3%}"
