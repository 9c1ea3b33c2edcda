"""Lowest, mean and highest in Fahrenheit, gathered in an object."""

import math


class Summary:
    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self.total, self.count = 0.0, 0

    def add(self, value: float) -> None:
        self.low = min(self.low, value)
        self.high = max(self.high, value)
        self.total += value
        self.count += 1


def mapper(line):
    station, _, celsius = line.partition(";")
    yield station, float(celsius) * 9 / 5 + 32


def reducer(station, readings):
    summary = Summary()
    for reading in readings:
        summary.add(reading)
    yield station, (summary.low, summary.total / summary.count, summary.high)
