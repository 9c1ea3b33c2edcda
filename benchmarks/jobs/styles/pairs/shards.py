"""Time spent by each shard, where a user's shard comes from a UUID."""

import uuid
from datetime import timedelta


def mapper(line: str):
    user, microseconds = line.split("\t")
    shard = uuid.UUID(int=int(user[1:])).int % 16
    yield shard, timedelta(microseconds=int(microseconds))


def reducer(shard, durations):
    yield shard, str(sum(durations, timedelta()))
