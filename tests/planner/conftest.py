import itertools
import textwrap

import pytest

from mapfold.analysis.syntax import remember

PRELUDE = (
    "import collections, datetime, functools, heapq, itertools, json, math, operator, random, re,"
    " statistics, sys\n"
)
_numbers = itertools.count()


@pytest.fixture
def job():
    """Run source text as a job file whose line 1 imports the usual modules."""

    def load(text):
        filename = f"/jobs/{next(_numbers)}/job.py"
        text = PRELUDE + textwrap.dedent(text).lstrip("\n")
        remember(filename, text)
        names = {"__name__": "job"}
        exec(compile(text, filename, "exec"), names)
        return names

    return load


@pytest.fixture
def reducer(job):
    """Make `reducer(key, values)` from its body, which follows `above` and starts on line 3."""

    def load(body, above="", signature="key, values"):
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        return job(f"{textwrap.dedent(above)}def reducer({signature}):\n{body}\n")["reducer"]

    return load
