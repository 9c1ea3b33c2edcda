"""Arguments, inputs, and what the user sees while a job runs."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.processes import started

SLOW = """
    import time

    def mapper(line):
        time.sleep(0.4)
        print("seen", line)
        yield line, 1

    def reducer(line, ones):
        time.sleep(0.3)
        yield line, len(ones)
"""


def test_standard_input_and_pipes(cli, write):
    assert cli("run", "wordcount", input="a a\n").stdout == "a\t2\n"
    assert cli("run", "wordcount", "/dev/stdin", "-o", "-", input="a").stdout == "a\t1\n"
    assert cli("run", "wordcount", write("in", "a"), "-", input="a").stdout == "a\t2\n"
    assert "standard input, line 2" in cli("run", "registrars", input="\n1;a;b", status=1).stderr


def test_globs_and_odd_names(cli, write):
    for name in ("logs/a.log", "logs/old/b.log", "logs/c.txt", "f[1].txt", "f1.txt", "é #1"):
        write(name, "x\n")
    write("job.py", "def mapper(line, source):\n    yield source, None\n")

    def read(*inputs):
        return cli("run", "job.py", *inputs).stdout.splitlines()

    assert read("logs/*.log") == ["logs/a.log"]
    assert read("logs/**/*.log") == ["logs/a.log", "logs/old/b.log"]
    assert read("f[1].txt", "é #1") == ["f[1].txt", "é #1"]
    assert read("logs/a.log", "--workers", 1, "logs/a.log") == ["logs/a.log"] * 2


@pytest.mark.skipif(not os.path.exists("/proc/version"), reason="needs /proc")
def test_a_file_that_claims_to_be_empty_is_read(cli):
    assert "Linux\t1\n" in cli("run", "wordcount", "/proc/version").stdout


def test_small_files_share_a_task_and_a_large_one_is_divided(cli, write):
    for n in range(200):
        write(f"small/{n}", "a\n")
    write("large", "a b c d\n" * 40_000)
    assert "Launched map tasks=1\n" in cli("run", "wordcount", "small", "--workers", 3).stderr
    assert "Launched map tasks=3\n" in cli("run", "wordcount", "large", "--workers", 3).stderr


def test_a_folder_without_files_gets_a_warning(cli, write):
    write("in/_hidden", "a\n")
    assert "in holds no files" in cli("run", "wordcount", "in").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "usage: mapfold COMMAND"),
        ("rnu", "Did you mean run?"),
        ("job.py", "mapfold run job.py"),
        ("run", "name a JOB"),
        ("run wordcont input", "Did you mean wordcount?"),
        ("run input wordcount", "input is not a job"),
        ("run votes", "name an INPUT"),
        ("run votes inptu", "Did you mean input?"),
        ("run votes *.none", "no file matches"),
        ("run votes gopher://here/a", "cannot read from gopher://"),
        ("run votes input -o gopher://here/a", "cannot write to gopher://"),
        ("run votes input --reducer 2", "Did you mean --reducers?"),
        ("run votes input --reducers 0", "--reducers must be a whole number from 1"),
        ("run votes input --memory lots", "a size such as 64M"),
        ("run votes input --memory 512", "at least 16K"),
        ("run votes input --encoding klingon", "an encoding such as"),
        ("run votes input --merge", "--merge is for MongoDB"),
        ("run votes input -D mapfold.worker=2", "Did you mean mapfold.workers?"),
        ("demo --votes 0", "at least one vote"),
    ],
)
def test_bad_usage_is_explained(cli, write, arguments, message):
    write("input", "a\n")
    done = cli(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_it_runs_as_a_module(cli):
    done = subprocess.run([sys.executable, "-m", "mapfold", "--version"], capture_output=True)
    assert done.stdout.decode() == cli("--version").stdout == "mapfold 0.2.0\n"


def test_plain_progress_and_counters(cli, write):
    lines = cli("run", "wordcount", write("in", "a b\na\n"), "-o", "out").stderr.splitlines()
    assert lines[:2] == ["map 100%", "reduce 100%"]
    counters = dict(line.strip().split("=") for line in lines if line.startswith("  "))
    assert counters == {
        "Bytes Read": "6",
        "Map input records": "2",
        "Map output records": "3",
        "Spilled Records": "2",
        "Reduce input groups": "2",
        "Reduce input records": "3",
        "Reduce output records": "2",
        "Bytes Written": "8",
        "Launched map tasks": "1",
        "Launched reduce tasks": "1",
    }


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with started(*arguments, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                screen += data
        os.close(ours)
        return process.wait(), screen.decode()


def test_a_terminal_gets_live_bars(write):
    arguments = write("job.py", SLOW), write("in", "a\nb\nc\n"), "--split-size", 2, "--workers", 1
    status, screen = on_a_terminal("run", *arguments)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", screen)
    assert status == 0
    assert {"33", "67", "100"} <= set(re.findall(r"map +[━╸╺ ]+(\d+)%", text))
    assert re.search(r"reduce +[━╸╺ ]+\d+%", text)
    assert "seen b\r\n" in text
    # The bars are gone, and the cursor is back, before the answer is printed.
    assert screen.rindex("\x1b[?25h") < screen.index("a\t1\r\nb\t1\r\nc\t1\r\n")
    assert "━" not in screen[screen.index("a\t1") :]


def test_a_failure_gives_the_cursor_back(write):
    status, screen = on_a_terminal("run", write("job.py", SLOW + "        1 / 0"), write("in", "a"))
    assert status == 1
    assert screen.rindex("\x1b[?25l") < screen.rindex("\x1b[?25h") < screen.index("ZeroDivision")
