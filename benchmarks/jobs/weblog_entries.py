"""Requests, bytes and errors for each method and page, from a log parsed into a dataclass."""

import re
from dataclasses import dataclass
from enum import Enum

REQUEST = re.compile(r'(\S+) \S+ \S+ \[[^\]]+\] "([A-Z]+) (\S+) [^"]*" (\d{3}) (\d+)')


class Method(Enum):
    DELETE = "DELETE"
    GET = "GET"
    POST = "POST"
    PUT = "PUT"


@dataclass(frozen=True)
class Entry:
    host: str
    method: Method
    page: str
    status: int
    size: int

    @classmethod
    def parse(cls, line: str) -> "Entry | None":
        match = REQUEST.match(line)
        if match is None:
            return None
        host, method, page, status, size = match.groups()
        return cls(host, Method(method), page, int(status), int(size))

    @property
    def is_error(self) -> bool:
        return self.status >= 400


def mapper(line: str):
    entry = Entry.parse(line)
    if entry is not None:
        yield (entry.page, entry.method), entry


def reducer(key: tuple[str, Method], entries: list[Entry]):
    page, method = key
    errors = sum(1 for entry in entries if entry.is_error)
    yield (page, method.value), (len(entries), sum(entry.size for entry in entries), errors)
