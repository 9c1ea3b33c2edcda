import json
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import mapfold
from mapfold.history import database
from mapfold.history import recorder as recording
from mapfold.history.text import to_json
from mapfold.model.events import Link, Log, RunEnded, TaskEnded, TaskId, TaskStarted, Tier
from mapfold.model.steps import Reason
from tests.history.support import latest, log_of, record, recorder

TASK = TaskId(0, "map", 0)


def file():
    return Path(database.path_in(database.home()))


def test_a_run_from_the_command_line(cli, write, history, tmp_path):
    write("in.txt", "a\nb\na\n\n")
    cli("run", "votes", "in.txt", "-o", "out", "--reducers", 2, "-D", "candidates=a,b")
    run = latest()
    assert (run.name, run.state, run.engine) == ("votes", "succeeded", "local")
    assert (run.inputs, run.output) == (["in.txt"], str(tmp_path / "out"))
    assert run.properties == {"candidates": "a,b", "mapfold.reducers": "2"}
    assert run.progress == {(0, "map"): 1, (0, "reduce"): 1}
    assert run.counters["Blank ballots"] == 1
    attempts = history.attempts(run)
    assert {(a.task.phase, a.state) for a in attempts} == {
        ("map", "succeeded"),
        ("reduce", "succeeded"),
    }
    assert all(run.started <= a.started <= a.ended <= run.ended for a in attempts)
    assert "def mapper" in history.sources(run)[run.job]
    assert os.listdir(database.home()) == ["history.sqlite"]
    assert stat.S_IMODE(file().stat().st_mode) == 0o600


def test_runs_from_python_are_recorded_unless_they_are_unit_tests(write, history):
    def mapper(line, *, table=None):
        print("saw", line)
        yield line, 1

    job = mapfold.Job(mapper, name="mine")
    job.run(records=["a"])
    assert latest() is None
    job.run(write("in.txt", "a\n"), params={"table": dict.fromkeys(range(1000))})
    run = latest()
    assert (run.name, run.state, run.job, log_of(run)) == ("mine", "succeeded", None, "saw a\n")
    assert run.properties == {"table": "*** a dict"}
    assert list(history.sources(run)) == [__file__]


def test_a_failure_keeps_its_record_log_and_source(cli, write, history):
    code = "def mapper(line):\n    print('at', line)\n    yield line, int(line)\n"
    cli("run", write("job.py", code), write("in.txt", "1\nx\n"), status=1)
    write("job.py", "# edited since\n")
    run = latest()
    assert run.state == "failed"
    assert (run.error.source, run.error.line, run.error.record) == ("in.txt", 2, "'x'")
    assert run.error.frames == [(run.job, 3)]
    assert "at x\n" in log_of(run)
    assert history.sources(run) == {run.job: code}


def test_what_a_job_prints_as_it_loads_is_logged_and_changes_nothing(cli, write):
    code = """
        from sys import stderr
        print("loading", end="")
        def mapper(line):
            stderr.write(line + "\\n")
            yield line, 1
    """
    done = cli("run", write("job.py", code), write("in.txt", "a\nb\n"), "--split-size", 2)
    assert done.stderr.count("loading") == 1
    assert sorted(log_of(latest()).split()) == ["a", "b", "loading"]
    assert latest().counters["Launched map tasks"] == 2


def test_a_job_that_cannot_load_is_recorded(cli, write):
    cli("run", write("job.py", "\ndef mapper(:\n"), write("in.txt", "a\n"), status=2)
    assert latest().error.frames == [(latest().job, 2)]


def test_a_retry_is_a_second_attempt(cli, write, history, tmp_path):
    code = f"""
        import os
        def mapper(line):
            if not os.path.exists({str(tmp_path / "tried")!r}):
                open({str(tmp_path / "tried")!r}, "w")
                os._exit(3)
            yield line, 1
    """
    cli("run", write("job.py", code), write("in.txt", "a\n"))
    attempts = [(a.attempt, a.state) for a in history.attempts(latest())]
    assert attempts == [(1, "failed"), (2, "succeeded")]


def test_a_step_that_runs_again_keeps_both_rounds(history):
    once = [TaskStarted(TASK, 1), TaskEnded(TASK, 1, None, {"n": 1})]
    assert [a.attempt for a in history.attempts(record(*once, *once))] == [1, 2]


def test_tiers_and_links():
    reason = Reason("calls strptime", "job.py", 7)
    run = record(Tier(0, None), Tier(1, None), Tier(1, reason), Link("http://127.0.0.1/app"))
    assert run.tiers == [Tier(0, None), Tier(1, reason)]
    assert run.links == ["http://127.0.0.1/app"]


def test_no_secret_reaches_the_file(cli, write):
    code = """
        PASSWORD = "hunter-one"
        def mapper(line, *, api_key="", url=""):
            print(api_key, url, url.split(":")[2].split("@")[0])
            raise ValueError(f"{api_key} {url}")
    """
    cli(
        *("run", write("job.py", code), write("in.txt", "a\n")),
        *("-D", "api_key=hunter-two", "-D", "url=https://me:hunter-three@example.invalid/x"),
        *("-D", "fs.s3a.secret.key=hunter-four"),
        status=1,
    )
    assert latest().properties["api_key"] == "***"
    assert "https://me:***@example.invalid/x" in log_of(latest())
    assert b"hunter" not in file().read_bytes()


@pytest.mark.parametrize("text", ['a "b" \\ \n\t\0 é 😀', "caf\udce9", ""])
def test_odd_text_survives(text):
    item = {text: [text, None, True, 1.5e-9, 10**30]}
    assert json.loads(to_json(item).encode()) == item


def test_names_that_are_not_utf8(cli, write):
    cli("run", "wordcount", write("caf\udce9", "a\n"), "-o", "out\udce9")
    assert latest().inputs == ["caf\udce9"]
    assert "caf\\udce9" in cli("jobs", "show", "last").stdout


def test_concurrent_first_runs(start, write, history, monkeypatch, tmp_path):
    monkeypatch.setenv("MAPFOLD_HOME", str(tmp_path / "new" / "home"))
    write("in.txt", "a\n")
    runs = [start("run", "wordcount", "in.txt", "-o", f"out{n}") for n in range(8)]
    assert [run.wait() for run in runs] == [0] * 8
    with closing(sqlite3.connect(file())) as connection:
        assert connection.execute("SELECT state FROM runs").fetchall() == [("succeeded",)] * 8


def test_a_busy_history_is_caught_up_with_later(history):
    with closing(sqlite3.connect(file())) as other:
        other.execute("BEGIN EXCLUSIVE")
        listen = recorder()
        listen(Log(None, "early\n"))
    listen(RunEnded("succeeded", {}, None))
    assert (latest().state, log_of(latest())) == ("succeeded", "early\n")


def test_a_history_that_cannot_be_written_never_fails_a_job(cli, write, monkeypatch):
    monkeypatch.setenv("MAPFOLD_HOME", write("a-file", ""))
    done = cli("run", "wordcount", write("in.txt", "a\n"))
    assert done.stdout == "a\t1\n"
    assert done.stderr.count("not being recorded") == 1
    assert "cannot read" in cli("jobs", status=1).stderr


def test_a_damaged_history_is_set_aside(cli, write):
    file().write_bytes(b"not a database" * 100)
    assert "starts a new history" in cli("run", "wordcount", write("in.txt", "a\n")).stderr
    cli("run", "wordcount", "in.txt")
    assert latest().id == 1
    assert Path(f"{file()}.damaged").read_bytes().startswith(b"not a database")


def test_a_later_format_is_left_alone(cli, write):
    with closing(sqlite3.connect(file())) as connection:
        connection.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    before = file().read_bytes()
    assert cli("run", "wordcount", write("in.txt", "a\n")).stdout == "a\t1\n"
    assert "Upgrade mapfold" in cli("jobs", status=1).stderr
    assert file().read_bytes() == before


def test_old_runs_are_forgotten_but_not_running_ones(monkeypatch, history):
    monkeypatch.setattr(database, "MAX_RUNS", 3)
    running = recorder()
    for _ in range(6):
        record(Log(None, "x\n"), TaskStarted(TASK, 1))
    assert [run.id for run in history.find(limit=10)[0]] == [7, 6, 5, 1]
    with closing(sqlite3.connect(file())) as connection:
        for table in ("logs", "attempts"):
            assert connection.execute(f"SELECT min(run) FROM {table}").fetchone() == (5,)
    running(RunEnded("killed", {}, None))


def test_the_file_stays_near_its_size_limit(monkeypatch):
    monkeypatch.setattr(database, "MAX_SIZE", 1 << 20)
    for _ in range(40):
        record(Log(None, "x" * 100_000))
    assert file().stat().st_size < 1.3 * (1 << 20)


def test_a_long_log_keeps_its_end(monkeypatch):
    monkeypatch.setattr(recording, "MAX_LOG", 100)
    monkeypatch.setattr(recording, "_INTERVAL", 0)
    monkeypatch.setattr(recording, "_LONGEST_INTERVAL", 0)
    run = record(*(Log(TASK, f"{n:09d}\n") for n in range(50)))
    assert log_of(run).split() == [f"{n:09d}" for n in range(40, 50)]


def test_a_flood_of_lines_keeps_each_tasks_order(history):
    tasks = [TASK, TASK._replace(number=1)]
    entries = history.log(record(*(Log(tasks[n % 2], f"{n}\n") for n in range(2000))))
    assert len(entries) < 200
    for first, task in enumerate(tasks):
        own = "".join(entry.text for entry in entries if entry.task == str(task))
        assert list(map(int, own.split())) == list(range(first, 2000, 2))


def test_of_very_many_tasks_the_failures_are_kept(monkeypatch, history):
    monkeypatch.setattr(recording, "MAX_TASKS", 2)
    tasks = [TaskId(0, "map", n) for n in range(5)]
    run = record(*(TaskEnded(t, 1, "broke" if t.number == 4 else None, {"n": 1}) for t in tasks))
    assert [a.task.number for a in history.attempts(run)] == [0, 1, 4]
