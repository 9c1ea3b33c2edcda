from mrjob.job import MRJob
from mrjob.step import MRStep


class Titles(MRJob):
    """It folds a last value and a best one, and prunes. JSON makes lists of them all."""

    def steps(self):
        return [MRStep(mapper=self.mapper, reducer=self.reducer), MRStep(reducer=self.best)]

    def mapper(self, _, line):
        customer, item, quantity, _ = line.split(",")
        yield int(customer), (int(quantity), (item, len(item)))

    def reducer(self, customer, sales):
        total = most = 0
        for quantity, item in sales:
            total += quantity
            last = item
            if quantity > most:
                most, favourite = quantity, item
        yield None, (total, customer, str(last), favourite)

    def best(self, _, totals):
        for place, total in enumerate(sorted(totals, reverse=True), 1):
            yield place, str(total)
            if place >= 5:
                break


if __name__ == "__main__":
    Titles.run()
