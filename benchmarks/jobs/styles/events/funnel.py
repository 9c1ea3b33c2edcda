"""Views, clicks and purchases side by side."""

from collections import Counter

format = "jsonl"


def mapper(event):
    yield event.get("country", "unknown"), event["type"]


def reducer(country, kinds):
    counts = Counter(kinds)
    yield country, (counts["view"], counts["click"], counts["purchase"])
