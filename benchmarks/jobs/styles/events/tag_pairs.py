"""The tags that appear together more than a few times."""

from itertools import combinations

format = "jsonl"


def mapper(event):
    tags = {tag.casefold() for tag in event.get("tags") or []}
    for first, second in combinations(sorted(tags), 2):
        yield (first, second), 1


def reducer(pair, counts, *, least: int = 20):
    if (total := sum(counts)) >= least:
        yield pair, total
