"""Running jobs from Python."""

import doctest
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import mapfold
from mapfold import Job, JobError, UsageError
from mapfold.model.events import Progress, RunEnded


def words(line, *, least: int = 1):
    for word in line.split():
        if len(word) >= least:
            yield word, 1


def total(key, values):
    yield key, sum(values)


COUNT = Job(words, total)


def python(script):
    done = subprocess.run([sys.executable, script], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_docstring_is_true():
    assert doctest.testmod(sys.modules[Job.__module__]) == (0, 2)


def test_a_result_can_be_read_again_and_has_counters(write):
    result = COUNT.run(write("in", "a bb a\n"), output=Path("out"), params={"least": 1})
    assert list(result) == list(result) == [("a", 2), ("bb", 1)]
    assert repr(result) == "<mapfold.Result [('a', 2), ('bb', 1)]>"
    assert result.counters["Map output records"] == 3
    assert Path("out/part-r-00000").read_text() == "a\t2\nbb\t1\n"


def test_a_results_files_last_as_long_as_it_does(write):
    result = COUNT.run(write("in", "a\n"))
    folder, pairs = result.folder, iter(result)
    del result
    assert list(pairs) == [("a", 1)]
    gc.collect()
    assert not os.path.exists(folder)


def test_results_are_inputs(write):
    write("in", "a b a\n")
    merged = Job(reducer=total).run(COUNT.run("in") for _ in range(2))
    assert list(Job(lambda word, n: [(n, word)]).run(merged)) == [(4, "a"), (2, "b")]
    with pytest.raises(UsageError, match="either files or earlier results"):
        Job(reducer=total).run(merged, "in")


def test_records_run_in_this_process():
    seen = []

    def mapper(record):
        seen.append(os.getpid())
        yield record["k"], 1

    assert dict(Job(mapper, total).run(records=({"k": k} for k in "aba"))) == {"a": 2, "b": 1}
    assert seen == [os.getpid()] * 3
    assert dict(Job(reducer=total).run(records=[("a", 1), ("a", 2)])) == {"a": 3}
    assert list(COUNT.run(records=[])) == []


def test_an_error_in_records_has_its_number_and_its_real_cause():
    problem = LookupError("mine")

    def mapper(record):
        if record == "b":
            raise problem

    with pytest.raises(JobError) as caught:
        Job(mapper).run(records=["a", "b"])
    assert (caught.value.source, caught.value.line, caught.value.__cause__) == (
        "records",
        2,
        problem,
    )


def test_an_exception_that_cannot_travel_is_still_reported(write):
    class Odd(Exception):
        def __init__(self, one, two):
            super().__init__(f"{one} and {two}")

    def mapper(line):
        raise Odd(1, 2)

    with pytest.raises(JobError, match=r"(?s)in, line 1.*1 and 2.*raise Odd\(1, 2\)"):
        Job(mapper).run(write("in", "a\n"))


def test_counting_outside_a_run_does_nothing():
    mapfold.count("before")
    assert "before" not in COUNT.run(records=["a"]).counters


def test_events_reach_a_listener(write):
    events = []
    COUNT.run(write("in", "a\n"), on_event=events.append)
    assert Progress(0, "reduce", 1.0) in events
    assert isinstance(events[-1], RunEnded)


def test_threads_may_run_jobs_at_once(write):
    for n in range(3):
        write(f"in{n}", "a\n" * (n + 1))
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda n: dict(COUNT.run(f"in{n}")), range(3))
    assert list(answers) == [{"a": 1}, {"a": 2}, {"a": 3}]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([], {}, "either inputs"),
        (["in"], {"records": []}, "either inputs"),
        (["to be or not"], {}, "the input to be or not does not exist"),
        ([[1, 2]], {}, "as records="),
        ([], {"records": "text"}, "a list of records"),
        (["in"], {"worker": 2}, "Did you mean workers?"),
        (["in"], {"workers": 0}, "from 1 to"),
        (["in"], {"encoding": 8}, "--encoding"),
        (["in"], {"timeout": []}, "--timeout"),
        (["in"], {"params": {"lest": 2}}, "Did you mean least?"),
        (["in"], {"output": ""}, "empty"),
    ],
)
def test_a_wrong_call_is_explained(write, arguments, options, message):
    write("in", "a\n")
    with pytest.raises(UsageError, match=message):
        COUNT.run(*arguments, **options)


@pytest.mark.parametrize("how", [{"inputs": ["in"]}, {"inputs": [], "records": ["a"]}])
def test_a_job_that_cannot_be_copied_says_what_to_do(write, how):
    class Mapper:
        def __init__(self):
            self.lock = threading.Lock()

        def __call__(self, line):
            yield line, 1

    write("in", "a\n")
    with pytest.raises(UsageError, match="belong in a `setup` method"):
        Job(Mapper()).run(how["inputs"], records=how.get("records"))


def test_a_script_needs_no_main_guard_and_its_classes_come_back(write):
    script = """
        import dataclasses, enum, mapfold

        class Size(enum.IntEnum):
            SMALL = 1

        @dataclasses.dataclass
        class Word:
            text: str
            size: Size

        print("once")
        mapper = lambda line: [(Size.SMALL, Word(line, Size.SMALL))]
        job = mapfold.Job(mapper, lambda size, words: [(size, words[0])])
        first = job.run("in")
        again = mapfold.Job(lambda size, word: [(isinstance(word, Word), word)]).run(first)
        assert list(first) == [(Size.SMALL, Word("a", Size.SMALL))]
        assert list(again) == [(True, Word("a", Size.SMALL))]
    """
    write("in", "a\n")
    assert python(write("script.py", script)) == "once\n"


def test_workers_see_the_callers_modules_as_they_are_now(write):
    helpers = """
        import threading
        LOCK, MISSING, RATES, CURRENCY = threading.Lock(), object(), {}, None

        def convert(name, default=MISSING):
            return RATES.get(name, 0), CURRENCY, default is MISSING
    """
    script = """
        import helpers, mapfold
        helpers.RATES["a"], helpers.CURRENCY = 2, "EUR"
        print(list(mapfold.Job(lambda line: [(line, helpers.convert(line))]).run("in")))
    """
    write("helpers.py", helpers), write("in", "a\n")
    assert python(write("script.py", script)) == "[('a', (2, 'EUR', True))]\n"


CELLS = [
    "import math, mapfold\nfrom collections import namedtuple\nPoint = namedtuple('Point', 'x')",
    "SCALE = 1\ndef mapper(line):\n    yield Point(0), SCALE * float(line)\n",
    "def reducer(key, values):\n    yield key, sum(values)\n",
    "job = mapfold.Job(mapper, reducer)\nprint(list(job.run('in')))",
    "SCALE = 2\nprint(list(job.run('in')))",
    "try:\n    job.run('bad')\nexcept mapfold.JobError as error:\n    print(error)",
]
#: As in IPython, a cell is only in linecache, and is compiled a statement at a time.
SHELL = """
import ast, linecache
for number, cell in enumerate({cells!r}):
    name = f"<ipython-input-{{number}}>"
    linecache.cache[name] = len(cell), None, cell.splitlines(True), name
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec"), globals())
"""
IPYTHON = """
from IPython.core.interactiveshell import InteractiveShell
for cell in {cells!r}:
    InteractiveShell.instance().run_cell(cell).raise_error()
"""


@pytest.mark.parametrize("shell", [SHELL, IPYTHON], ids=["imitated", "IPython"])
def test_notebook_cells_are_folded_and_shown_in_tracebacks(write, monkeypatch, shell):
    if shell is IPYTHON:
        pytest.importorskip("IPython")
        monkeypatch.setenv("IPYTHONDIR", "profile")
    write("in", "1e100\n1\n1e-100\n-1\n-1e100\n"), write("bad", "x\n")
    first, second, *error = python(write("shell.py", shell.format(cells=CELLS))).splitlines()
    # Only a folded sum is exact.
    assert (first, second) == ("[(Point(x=0), 1e-100)]", "[(Point(x=0), 2e-100)]")
    assert "    yield Point(0), SCALE * float(line)" in error


def test_runs_share_a_host_while_a_new_one_would_be_the_same(write, monkeypatch):
    job = """
        import os, psutil
        HOST, IMPORTS = psutil.Process().ppid(), os.environ.setdefault("IMPORTS", "")
        os.environ["IMPORTS"] += "x"
        def mapper(line):
            yield HOST, (os.environ["IMPORTS"], os.environ.get("COLOUR"), os.getcwd())
    """
    script = """
        import os, subprocess, sys, mapfold
        job = mapfold.load("job.py")
        def run():
            ((host, seen),) = job.run(os.path.abspath(INPUT))
            return host, seen
        INPUT = os.path.abspath("in")
        (first, seen), (second, again) = run(), run()
        assert first == second and seen == again
        os.environ["COLOUR"] = "red"
        third, seen = run()
        assert third != second and seen[1] == "red"
        os.chdir("/")
        fourth, seen = run()
        assert seen[2] == "/"
        os.kill(fourth, 9)
        os.waitid(os.P_PID, fourth, os.WEXITED | os.WNOWAIT)
        print(run()[0])
    """
    write("job.py", job), write("in", "a\n")
    assert not psutil.pid_exists(int(python(write("script.py", script))))
