"""Whole jobs with foreign calls: they end up compiled, with the interpreter's answer and effects."""

import random

import pytest

ONE_TASK = "--workers", "1", "--split-size", "1G"
HEAD = """
import ast, functools, ipaddress, sys
import mapfold

@functools.cache
def network(address):
    return str(ipaddress.ip_network(address + "/16", strict=False))
"""
TAIL = """
def reducer(key, values):
    yield key, sum(values)
"""
EVERY_RECORD = """
def mapper(line):
    address, number, _ = line.split()
    if number.endswith("77"):
        print("seen", line, file=sys.stderr)
    yield network(address), int(number) * 3 % 1000
"""
SOME_RECORDS = """
def mapper(line):
    address, number, _ = line.split()
    if number.endswith("7"):
        print("seen", line, file=sys.stderr)
        mapfold.count("parsed")
        try:
            address = str(ast.literal_eval(address[3:]))
        except SyntaxError:
            address = "bad"
    yield address[:5], int(number) * 3 % 1000
"""
MRJOB = """
from mrjob.job import MRJob

class Networks(MRJob):
    def mapper_init(self):
        self.sizes = []

    def mapper(self, _, line):
        address, number, _ = line.split()
        if number.endswith("1"):
            self.sizes.append(1)
        number = str(int(number) + len(self.sizes))
        if number.endswith("77"):
            print("seen", line, file=sys.stderr)
        yield network(address), int(number) * 3 % 1000

    def reducer(self, key, values):
        yield key, sum(values)
"""


@pytest.fixture
def hosts(write):
    """Some numbers overflow, which bails out after the calls."""
    rng = random.Random(0)
    numbers = (rng.randrange(10**22 if rng.random() < 0.002 else 1000) for _ in range(60_000))
    lines = (f"10.{rng.randrange(9)}.0.{n % 5} {n} {'x' * 60}\n" for n in numbers)
    return write("hosts.txt", "".join(lines))


@pytest.mark.parametrize("body", [EVERY_RECORD + TAIL, SOME_RECORDS + TAIL, MRJOB])
def test_is_compiled_and_has_each_effect_once(cli, write, hosts, body):
    job = write("job.py", HEAD + body)
    compiled, plain = (cli("run", job, hosts, *ONE_TASK, *x) for x in ([], ["--no-compile"]))

    def effects(result):
        return [line for line in result.stderr.splitlines() if "seen" in line or "parsed" in line]

    assert compiled.stdout == plain.stdout != ""
    assert effects(compiled) == effects(plain) != []
    assert "a record in CPython" in cli("explain", job, hosts).stdout


COUNTING = """
import logging
seen = 0
{}
log = logging.getLogger("job")
log.addFilter(note)

def mapper(line):
    log.warning("a line")
    yield "total", seen
"""


SUBCLASS = """
class Note(logging.Filter):
    def filter(self, record):
        global seen
        seen += 1
note = Note()
"""


@pytest.mark.parametrize("note", [SUBCLASS, "def note(_):\n    global seen\n    seen += 1"])
def test_a_variable_that_a_library_calls_back_to_change_is_no_constant(cli, write, hosts, note):
    job = write("job.py", COUNTING.format(note) + TAIL)
    several = "--workers", 2, "--split-size", "1M", "--compile-above", "16K"
    assert cli("run", job, hosts, *several).stdout == f"total\t{sum(range(60_001))}\n"


def test_a_change_that_nothing_shows_stops_the_job(cli, write, hosts):
    job = write(
        "job.py", COUNTING.format("note = lambda _: globals().update(seen=seen + 1)") + TAIL
    )
    assert "a call changed a variable" in cli("run", job, hosts, *ONE_TASK, status=1).stderr
