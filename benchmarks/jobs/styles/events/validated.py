"""Purchases that pass validation, with a counter for those that do not."""

import mapfold

format = "jsonl"


class Invalid(ValueError):
    pass


def validate(event: dict) -> None:
    for name in ("id", "time", "amount"):
        if name not in event:
            raise Invalid(f"no {name}")
    if not isinstance(event["amount"], (int, float)) or event["amount"] > 490:
        raise Invalid("amount")


def mapper(event: dict):
    try:
        validate(event)
    except Invalid as error:
        mapfold.count(f"invalid {error}")
        return
    yield event["type"], event["amount"]


def reducer(kind, amounts):
    yield kind, (min(amounts), max(amounts))
