"""Reading a source as tasks do, with or without a job."""

import pickle
from collections import Counter

import pytest

import mapfold
from mapfold.model.formats import Lookups
from mapfold.model.settings import Settings
from mapfold.sources.base import Block, Consumed, Unreadable
from mapfold.sources.registry import open_source

UNSPLIT = 1 << 40
TIERS = {"compiled": {"compile_above": 0}, "interpreted": {"compile": False}}
each_tier = pytest.mark.parametrize("tier", TIERS.values(), ids=TIERS)


def count_lines(*inputs, **options):
    """The Result of a real job."""

    def mapper(line):
        yield line, 1

    def reducer(line, ones):
        yield line, sum(ones)

    return mapfold.Job(mapper, reducer).run(*inputs, **options)


def splits(location, size=UNSPLIT, lookups=Lookups, **settings):
    source = open_source(str(location), Settings(**settings), ".", lookups=lookups)
    return pickle.loads(pickle.dumps(source.splits(size)))


def parsed(split):
    for batch in split.read():
        if not isinstance(batch, Consumed):
            yield from batch.parse() if isinstance(batch, Block) else [batch]


def numbered(location, size=UNSPLIT, **settings):
    """Each record or Unreadable, after the line on which it begins."""
    found = []
    for split in splits(location, size, **settings):
        own, line = [], 0
        for item in parsed(split):
            if isinstance(item, Unreadable):
                own.append((line, item))
            else:
                lines = range(len(item.records)) if item.lines is None else item.lines
                own += [(line + n, record) for n, record in zip(lines, item.records, strict=True)]
            line += item.span
        first = split.first_line() if own else None
        found += [(first and first + n, record) for n, record in own]
    return found


def records(location, size=UNSPLIT, **settings):
    return [record for _, record in numbered(location, size, **settings)]


def counts(location, size=UNSPLIT, **settings):
    """What the reader adds to the run's counters."""
    items = (item for split in splits(location, size, **settings) for item in parsed(split))
    return dict(sum((Counter(getattr(item, "counts", {})) for item in items), Counter()))


def reading(*names):
    """The `lookups` of a mapper that reads just these fields; with none, of one that reads all."""
    return lambda: Lookups(frozenset(names), complete=bool(names))
