"""Bytes by the name of the status."""

from http import HTTPStatus
from typing import NamedTuple


class Hit(NamedTuple):
    host: str
    status: int
    size: int


def parse(line: str) -> Hit:
    fields = line.split(" ")
    return Hit(host=fields[0], status=int(fields[8]), size=int(fields[9]))


def mapper(line: str):
    hit = parse(line)
    yield HTTPStatus(hit.status).phrase, hit.size


def reducer(phrase: str, sizes: list[int]):
    yield phrase, (len(sizes), sum(sizes), max(sizes))
