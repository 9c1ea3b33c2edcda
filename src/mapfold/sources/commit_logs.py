"""Which of a folder's files Spark has committed, where it writes them in place and keeps a log.

The others are left by failed tasks or replaced by later writes, so their rows would count twice.
A log that cannot be understood raises ValueError.
"""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from mapfold.system.threads import concurrently

#: The bytes of a log's file, by its name.
Reader: TypeAlias = Callable[[str], bytes]


def streamed(names: Collection[str], read: Reader) -> set[str]:
    """The names of the files that a Structured Streaming log lists, in any partition."""
    batches = sorted(
        (int(match[1]), name)
        for name in names
        if (match := re.fullmatch(r"(\d+)(\.compact)?", name))
    )
    # A compact file repeats all that came before it.
    first = max((number for number, name in batches if name.endswith(".compact")), default=0)
    logs = concurrently(read, [name for number, name in batches if number >= first])
    lines = (line for log in logs for line in log.splitlines()[1:])  # The first is the version.
    return {_field(line, "path").rpartition("/")[2] for line in lines}


def uncommitted(names: Collection[str], read: Reader) -> set[str]:
    """Those that Databricks has begun and not committed, or has since removed."""
    started, committed = (
        {name.removeprefix(mark) for name in names if re.fullmatch(rf"{mark}\d+", name)}
        for mark in ("_started_", "_committed_")
    )
    writes = {name: match[1] for name in names if (match := re.search(r"-tid-(\d+)-", name))}
    unfinished = {name for name, write in writes.items() if write in started - committed}
    # Only a later write can remove a file. Most folders have seen one, and need no request.
    if not writes or len(committed | {*writes.values()}) < 2:
        return unfinished
    logs = concurrently(read, [f"_committed_{write}" for write in committed])
    return unfinished.union(*(_field(log, "removed") for log in logs))


def _field(entry: bytes, name: str) -> Any:
    try:
        return json.loads(entry)[name]
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"Spark's log of its files is damaged, at {entry[:60]!r}") from None
