"""Word stems, without stop words."""

import re
from typing import Final

STOP: Final = frozenset("a an and of the to".split())
SUFFIXES: Final = ("ing", "ed", "es", "s")


def stem(word: str) -> str:
    suffix = next((end for end in SUFFIXES if word.endswith(end)), "")
    return word.removesuffix(suffix) if len(word) > len(suffix) + 2 else word


def mapper(line: str):
    words = (word.lower() for word in re.findall(r"[A-Za-z']+", line))
    yield from ((stem(word), 1) for word in words if word not in STOP)


def reducer(word: str, counts):
    yield word, sum(counts)
