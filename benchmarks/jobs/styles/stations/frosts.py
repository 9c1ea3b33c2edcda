"""Readings below freezing, counted in the mapper and sent at the end."""

from collections import defaultdict


class Frosts:
    def setup(self):
        self.counts = defaultdict(int)

    def __call__(self, line):
        station, reading = line.split(";")
        if float(reading) < 0:
            self.counts[station] += 1

    def cleanup(self):
        yield from self.counts.items()


mapper = Frosts()


def reducer(station, counts):
    yield station, sum(counts)
