"""Lines by the entropy of their letters."""

import math
from collections import Counter


def entropy(text: str) -> float:
    shares = [count / len(text) for count in Counter(text).values()]
    return -sum(share * math.log2(share) for share in shares)


def mapper(line: str):
    if line:
        yield round(entropy(line), 1), 1


def reducer(bits, lines):
    yield bits, sum(lines)
