"""The document in which each common word is most frequent."""

from collections import Counter
from operator import itemgetter


def mapper(line):
    number, text = line.split("\t", maxsplit=1)
    words = text.split()
    for word, count in Counter(words).items():
        if count > 1:
            yield word, {"document": int(number), "share": count / len(words)}


def reducer(word, postings):
    best = max(postings, key=itemgetter("share"))
    yield word, best["document"]
