"""Ten rounds of PageRank, as a script: INPUT OUTPUT WORKERS. Every page has a link."""

import sys

import mapfold

DAMPING = 0.85


def read(line):
    page, target = line.split()
    yield int(page), int(target)


def start(page, targets):
    yield page, (1.0, list(targets))


def spread(page, state):
    rank, targets = state
    yield page, (0.0, targets)
    for target in targets:
        yield target, (rank / len(targets), [])


def gather(page, shares):
    rank = 1 - DAMPING + DAMPING * sum(share for share, _ in shares)
    yield page, (rank, [target for _, some in shares for target in some])


def report(page, state):
    yield page, state[0]


ranks = mapfold.Job(read, start).run(sys.argv[1], workers=sys.argv[3])
for _ in range(10):
    ranks = mapfold.Job(spread, gather).run(ranks, workers=sys.argv[3])
mapfold.Job(report).run(ranks, output=sys.argv[2], workers=sys.argv[3])
