"""Events by the hour of the day in New York."""

from datetime import datetime
from zoneinfo import ZoneInfo

format = "jsonl"
NEW_YORK = ZoneInfo("America/New_York")


def mapper(event):
    moment = datetime.fromisoformat(event["time"].replace("Z", "+00:00"))
    yield moment.astimezone(NEW_YORK).hour, 1


def reducer(hour, events):
    yield hour, sum(events)
