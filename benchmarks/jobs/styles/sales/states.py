"""Turnover by state, through a class with a configuration."""

from dataclasses import dataclass

format = "csv"


@dataclass
class Config:
    least: int = 2
    discount: float = 0.9


class Turnover:
    def __init__(self, config: Config) -> None:
        self.config = config

    def __call__(self, row: dict[str, str]):
        quantity = int(row["quantity"])
        price = float(row["price"])
        if quantity >= self.config.least:
            price *= self.config.discount
        yield row["city"].rsplit(", ", 1)[-1], quantity * price


mapper = Turnover(Config())


def reducer(state, amounts):
    yield state, sum(amounts)
