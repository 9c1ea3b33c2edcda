import re
import signal
from pathlib import Path

import pytest

from mapfold.history.runs import Attempt
from mapfold.model.events import Log, RunEnded, TaskId
from mapfold.web import forms, timeline
from mapfold.web.roots import Roots
from tests.history.support import eventually, latest, log_of, record
from tests.web.support import act, look, submit, visiting


def ids_in(page):
    return list(map(int, re.findall(r'id="run-(\d+)"', page)))


def test_the_list_pages_and_filters(client):
    assert "No jobs yet" in look(client, "jobs")
    for n in range(1, 31):
        end = RunEnded("killed" if n % 10 == 0 else "succeeded", {}, None)
        record(name=f"job_{n}%", end=end, on="spark" if n == 20 else "local")
    assert ids_in(look(client, "jobs")) == list(range(30, 5, -1))
    assert ids_in(look(client, "jobs", page=2, age="hour")) == [5, 4, 3, 2, 1]
    assert ids_in(look(client, "jobs", state="killed", engine="local")) == [30, 10]
    assert ids_in(look(client, "jobs", text="B_2%")) == [2]
    assert client.get("jobs/99").status_code == 404
    assert client.get("jobs?page=0").status_code == 400


def test_the_log_opens_at_its_end_and_filters(client):
    one, two = TaskId(0, "map", 0), TaskId(0, "map", 1)
    record(Log(one, "".join(f"line-{n}.\n" for n in range(3000))), Log(two, "other\n"))
    page = look(client, "jobs/1/log")
    assert ("line-2999." in page, "line-0." in page) == (True, False)
    assert "line-0." in look(client, "jobs/1/log", page=1)
    assert re.findall(r"line-\d+", look(client, "jobs/1/log", text="E-77.")) == ["line-77"]
    assert "line-" not in look(client, "jobs/1/log", task=str(two))
    assert look(client, "jobs/1/log.txt").count("line-") == 3000


@pytest.mark.parametrize("tasks", [6, 2000])
def test_the_timeline_shows_skew_and_retries(tasks):
    run = record()._replace(started=0, ended=3000)
    attempts = [Attempt(TaskId(0, "map", n), 1, n, n + 1, None, {}) for n in range(tasks)]
    attempts[2] = attempts[2]._replace(ended=2900)
    attempts[4:5] = [
        attempts[4]._replace(ended=4.1, problem="broke"),
        attempts[4]._replace(attempt=2, started=4.1),
    ]
    laid = timeline.lay_out(run, attempts)
    [phase] = laid.phases
    assert (phase.tasks, phase.retries, phase.skewed) == (tasks, 1, True)
    drawn = [bar.attempt for row in laid.rows for bar in row.bars]
    assert attempts[2] in drawn
    assert attempts[4] in drawn
    assert len(drawn) + laid.left_out == len(attempts)
    assert len(laid.rows) == (6 if tasks == 6 else 2)


@pytest.mark.parametrize(
    "spans",
    [
        [(0, 3), (0, 3), (3, None), (3, None)],
        [(0, 3), (0, 3), (0, 3), (0, 3), (3, 4)],
        [(0, 3), (0, 3), (3, 4), (3, 4), (4, 5)],
    ],
    ids=["second wave running", "second wave alone", "first wave compiled"],
)
def test_waves_of_equal_tasks_are_not_skewed(spans, monkeypatch):
    run = record()._replace(started=0, ended=5)
    monkeypatch.setattr("time.time", lambda: 3.1)
    attempts = [Attempt(TaskId(0, "map", n), 1, *span, None, {}) for n, span in enumerate(spans)]
    assert not timeline.lay_out(run, attempts).phases[0].skewed


def test_running_again_repeats_the_settings_but_not_a_secret(client, cli, write, monkeypatch):
    write("sub/job.py", "def mapper(line, *, n: int = 1, token=''):\n    yield line, n\n")
    write("sub/-in.txt", "a\n")
    flags = ["-D", "n=7", "-D", "token=hunter2", "--memory", "64M", "--no-compile", "--overwrite"]
    cli("run", "job.py", "./-in.txt", "-o", "out", *flags, cwd="sub")
    first = latest()
    form = forms.form_for(first, Roots([], {})).model_dump()
    assert (form["job"], form["inputs"], form["output"]) == ("sub/job.py", "sub/-in.txt", "sub/out")
    assert "type it again" in act(client, "submit", status=400, **form).text
    form["values"]["token"] = "abcd"
    answers = act(client, "submit", status=409, **form).json()["answers"]
    second = submit(client, **form | answers["Replace it"])
    assert (second.state, second.properties) == ("succeeded", first.properties)
    assert Path("sub/out/part-m-00000").read_text() == "a\t7\n"


def test_secrets_reach_a_job_but_not_its_command_line(connect, write):
    code = """
        import psutil
        def mapper(line, *, token: str):
            yield token, " ".join(psutil.Process().cmdline())
    """
    client = connect(properties={"fs.s3a.secret.key": "hunter${2}"})
    form = {"job": write("job.py", code), "inputs": write("in", "a\n"), "output": "out"}
    assert submit(client, **form, properties="token=swordfish").state == "succeeded"
    token, command = Path("out/part-m-00000").read_text().split("\t")
    assert token == "swordfish"
    assert "fs.s3a.secret.key=" in command
    assert "hunter" not in command and "swordfish" not in command


def test_an_mrjob_class_runs_again_with_its_arguments(client, cli, write):
    code = """
        from mrjob.job import MRJob
        class Tag(MRJob):
            def configure_args(self):
                super().configure_args()
                self.add_passthru_arg("--tag", default="none")
                self.add_passthru_arg("--password")
            def mapper(self, _, line):
                yield self.options.tag, line
    """
    cli("run", write("job.py", code), write("in", "a\n"), "-o", "out", "--", "--tag", "x y")
    form = forms.form_for(latest(), Roots([], {})).model_dump()
    submit(client, **form | {"output": "again"})
    assert next(Path("again").glob("part-*")).read_text() == '"x y"\t"a"\n'
    for secret in (["--password", "hunter2"], ["--password=hunter2"]):
        cli("run", "job.py", "in", "--", *secret)
        assert " ".join(latest().arguments).endswith("***")
        assert "hunter2" not in look(client, f"jobs/{latest().id}")


def test_names_that_look_like_flags(client, write):
    run = submit(
        client,
        job="votes",
        inputs=write("--top=1", "a\nb\n") + "\n" + write("-", "a\n"),
        output="-o",
    )
    assert run.counters["Map input records"] == 3
    assert Path(run.output, "part-r-00000").read_text() == "a\t2\nb\t1\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"properties": "mapfold.reducers=many"}, "a whole number"),
        ({"properties": "nonsense"}, "name=value"),
        ({"engine": "steam"}, "one of local"),
        ({"inputs": " "}, "at least one input"),
        ({"job": "."}, "a Python file"),
    ],
)
def test_a_bad_form_starts_nothing(client, change, message):
    form = {"job": "votes", "inputs": "in", "output": "out"} | change
    assert message in act(client, "submit", status=400, **form).text
    assert latest() is None


def test_choosing_a_file_runs_no_script_and_no_job(client, write, tmp_path):
    write("script.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = (
        f"import mapfold\nmapfold.Job(str.split).run('script.py', output={str(tmp_path / 'ran')!r})"
    )
    write("eager.py", code)
    act(client, "submit/fields", job="script.py")
    assert "it runs a job as it loads" in act(client, "submit/fields", job="eager.py").text
    assert not Path("ran").exists()


def test_a_run_outlives_the_console(serve, write, tmp_path):
    code = f"""
        import os, time
        def mapper(line):
            print("waiting")
            while not os.path.exists({str(tmp_path / "go")!r}):
                time.sleep(0.02)
            print("going")
            yield line, 1
    """
    server = serve()
    with visiting(server) as client:
        act(client, "submit", job=write("job.py", code), inputs=write("in", "a\n"), output="out")
    eventually(lambda: log_of(latest()))
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    write("go", "")
    eventually(lambda: latest().ended)
    assert (latest().state, log_of(latest())) == ("succeeded", "waiting\ngoing\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["absent"], "is not a folder"), ([".", ".."], "one folder"), (["ftp://x"], "a root is")],
)
def test_bad_roots(cli, arguments, message):
    assert message in cli("ui", *arguments, status=2).stderr
