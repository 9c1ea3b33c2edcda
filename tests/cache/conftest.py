import re
from typing import NamedTuple

import pytest

#: These count the work of tasks, which is what a cache saves.
_OF_TASKS = ("Launched", "Failed", "Spilled", "Reduce shuffle", "Combine", ": Bytes Read")


class Ran(NamedTuple):
    output: str
    counters: dict
    skipped: list
    #: How many files were reused. None if the run did not say.
    reused: int | None
    refusal: str | None


def parsed(done):
    counters = dict(re.findall(r"^  (.+)=(\d+)$", done.stderr, re.M))
    reused = re.search(r"reused (\d+) of", done.stderr)
    refusal = re.search(r"not cached: (.*)", done.stderr)
    return Ran(
        done.stdout,
        {name: n for name, n in counters.items() if not any(word in name for word in _OF_TASKS)},
        re.findall(r"^skipped .*", done.stderr, re.M),
        reused and int(reused[1]),
        refusal and refusal[1],
    )


@pytest.fixture
def cached(cli):
    """Run job.py with the cache."""
    return lambda *words, **options: parsed(
        cli("run", "job.py", *words, "--cache", "cache", **options)
    )


@pytest.fixture
def both(cli, cached):
    """The same, and check the run against one without the cache."""

    def both(*words, **options):
        ran = cached(*words, **options)
        assert ran[:3] == parsed(cli("run", "job.py", *words, **options))[:3]
        return ran

    return both
