"""Revenue by country, in exact money."""

from decimal import ROUND_HALF_UP, Decimal

format = "jsonl"
VAT = Decimal("1.21")


def mapper(event: dict):
    if event["type"] == "purchase":
        gross = Decimal(str(event["amount"])) * VAT
        yield event["country"], gross.quantize(Decimal("0.01"), rounding=ROUND_HALF_UP)


def reducer(country: str, amounts):
    yield country, sum(amounts)
