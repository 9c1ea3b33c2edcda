"""Visitors to each page, counted by a salted hash of their address."""

import hashlib

SALT = "pepper"


def pseudonym(address: str) -> str:
    return hashlib.sha256((SALT + address).encode("utf-8")).hexdigest()[:8]


def mapper(line: str):
    address, *_, request = line.partition(" HTTP")[0].split()
    yield request, pseudonym(address)


def reducer(page, visitors):
    yield page, len(set(visitors))
