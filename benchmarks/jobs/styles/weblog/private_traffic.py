"""Bytes sent to each /16 network."""

import ipaddress
from collections.abc import Iterable, Iterator


def mapper(line: str) -> Iterator[tuple[str, int]]:
    fields = line.split()
    address = ipaddress.ip_address(fields[0])
    if address.version == 4:
        yield f"{address.packed[0]}.{address.packed[1]}", int(fields[9])


def reducer(network: str, sizes: Iterable[int]) -> Iterator[tuple[str, int]]:
    yield network, sum(sizes)
