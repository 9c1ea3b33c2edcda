"""Count an election. Each line is a ballot, and its first word is the vote.

    mapfold run votes booths/
    mapfold run votes booths/ -D candidates=Jaja,Jiji,Jojo

Ballots that count for nobody are not dropped in silence: counters report them.
"""

from collections.abc import Iterable, Iterator
from unicodedata import normalize

import mapfold


def mapper(line: str, *, candidates: tuple[str, ...] = ()) -> Iterator[tuple[str, int]]:
    if not line.isascii():
        line = normalize("NFC", line)  # Some systems store an accent as a character of its own.
    words = line.split()
    if not words:
        mapfold.count("Blank ballots")
        return
    if not candidates:
        yield words[0], 1
        return
    vote = words[0].lower()
    for candidate in candidates:
        if vote == candidate.lower():
            yield candidate, 1
            return
    mapfold.count("Spoiled ballots")


def reducer(candidate: str, votes: Iterable[int]) -> Iterator[tuple[str, int]]:
    yield candidate, sum(votes)
