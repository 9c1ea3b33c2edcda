"""Requests for each section of the site."""

from pathlib import PurePosixPath


def mapper(line):
    request = line.split('"')[1]
    _, path, _ = request.split()
    yield str(PurePosixPath(path).parent), 1


def reducer(section, hits):
    yield section, sum(hits)
