"""Members' spending, through a dataclass."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Event:
    kind: str
    country: str
    amount: float
    member: bool = False
    tags: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, text: str) -> "Event":
        data = json.loads(text)
        return cls(
            data["type"], data["country"], data["amount"], data["user"]["member"], data["tags"]
        )

    @property
    def is_sale(self) -> bool:
        return self.kind == "purchase" and self.amount > 0


def mapper(line: str):
    event = Event.from_json(line)
    if event.is_sale and event.member:
        yield event.country, event.amount


def reducer(country, amounts):
    yield country, sum(amounts) / len(amounts)
