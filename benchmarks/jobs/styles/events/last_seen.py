"""Each user's latest event."""

from dateutil import parser

format = "jsonl"


def mapper(event):
    if event["type"] == "purchase":
        yield event["user"]["name"], (parser.isoparse(event["time"]), event["id"])


def reducer(user, events):
    when, number = max(events)
    yield user, (when.isoformat(), number)
