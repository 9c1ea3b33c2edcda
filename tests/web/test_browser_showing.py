"""A browser shows what a run is doing, and shows it truly."""

import os
import re
import signal
import subprocess
import textwrap

import pytest
from playwright.sync_api import expect

from mapfold.model.events import Log, RunEnded, TaskId
from tests.conftest import MAPFOLD
from tests.history.support import SLEEPER, eventually, latest, log_of, record, recorder
from tests.web.browser import button, field, link, reaches, refreshed, run_job, visit

pytestmark = pytest.mark.browser


@pytest.fixture
def start():
    """Start a run in the background. It is ended with the test."""
    started = []

    def start(*arguments):
        command = [MAPFOLD, "run", *arguments]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def kill(page):
    button(page, "Kill").click()
    button(page, "Kill job").click()


def test_progress_and_counters_climb_within_a_task(page, serve, write, start, tmp_path):
    code = f"""
        import os, time, mapfold
        def wait_at(place):
            while os.path.exists({str(tmp_path)!r} + "/" + place):
                time.sleep(0.02)
        def mapper(line):
            wait_at("map-" + line)
            mapfold.count("Seen")
            yield line, 1
        def reducer(key, values):
            wait_at("reduce-" + key)
            yield key, list(values)
    """
    stops = {
        "map-100": (["Map25%"], "Map input records101.*Seen100"),
        "map-300": (["Map75%"], "Map input records301.*Seen300"),
        "reduce-200": (["Map100%", re.compile("Reduce(49|50)%")], "Reduce input groups201"),
    }
    for stop in stops:
        write(stop, "")
    lines = "".join(f"{n:03}\n" for n in range(400))
    driver = start(write("job.py", code), write("in.txt", lines), "-o", "out")
    eventually(latest)
    page.goto(serve().url)
    link(page, "job #1").click()
    for stop, (bars, counters) in stops.items():
        expect(page.locator("#progress p")).to_have_text(bars)
        expect(page.locator("#counters")).to_contain_text(re.compile(counters, re.S))
        if stop == "map-100":
            assert "map 25%  101 records  Seen=100\n" in iter(driver.stderr.readline, "")
        os.remove(stop)
    reaches(page, "Succeeded")


@pytest.mark.parametrize(("lines", "workers"), [(10, 1), (300_000, 1), (300_000, 8)])
def test_a_slow_job_names_the_line_that_prevents_compiling(
    page, serve, write, start, lines, workers
):
    code = """
        import pickle, time
        def mapper(line):
            size = len(pickle.dumps(line))
            time.sleep(600)
            yield size, 1
    """
    write("job.py", textwrap.dedent(code).lstrip())
    start("job.py", write("in.txt", "a line\n" * lines), "-o", "out", f"--workers={workers}")
    eventually(latest)
    page.goto(serve().url)
    link(page, "job #1").click()
    blamed = page.get_by_role("link", name="job.py:3")
    expect(blamed).to_be_visible()
    kill(page)
    reaches(page, "Killed")
    blamed.click()
    expect(page.locator("#warning code")).to_have_text("size = len(pickle.dumps(line))")


def test_only_real_secrets_are_masked(page, serve, write, cli):
    code = """
        def mapper(line, *, tokenizer="word", max_tokens=0, api_token=""):
            print("by", tokenizer, max_tokens, api_token, line)
            raise ValueError
    """
    url = "http://h:8080/?to=a@b.org"
    flags = ["-Dtokenizer=word", "-Dmax_tokens=9", "-Dapi_token=hunter2"]
    cli("run", write("wordy.py", code), write("in.txt", url), *flags, status=1)
    page.goto(serve().url)
    link(page, "wordy #1").click()
    expect(page.locator("#failure dl")).to_contain_text(url)
    shown = ["tokenizer=word", "max_tokens=9", "api_token=***"]
    expect(page.locator("#settings code")).to_have_text(shown)
    link(page, "Log").click()
    expect(page.get_by_role("log")).to_contain_text(f"by word 9 *** {url}")
    link(page, "Source").click()
    expect(page.locator(".code")).to_contain_text('tokenizer="word"')


def test_filters_agree_with_the_list_after_back(page, serve):
    record(name="fine")
    record(name="stopped", end=RunEnded("killed", {}, None))
    page.goto(serve().url)
    rows = page.locator("tbody tr")
    field(page, "State").select_option("killed")
    expect(rows).to_have_count(1)
    page.get_by_role("searchbox").fill("absent")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(0)
    for count, state in ((1, "killed"), (2, "")):
        page.go_back()
        expect(rows).to_have_count(count)
        expect(field(page, "State")).to_have_value(state)
        expect(page.get_by_role("searchbox")).to_have_value("")


def test_killing_a_run_that_has_just_ended(page, serve):
    listen = recorder()
    page.goto(serve().url)
    link(page, "job #1").click()
    button(page, "Kill").click()
    listen(RunEnded("succeeded", {}, None))
    button(page, "Kill job").click()
    expect(page.locator("#notice")).to_have_text("Run 1 is not running: it has succeeded.")


def test_killing_a_suspended_run(page, serve, write, start):
    driver = start(write("job.py", SLEEPER), write("in.txt", "a\n"), "-o", "out")
    eventually(lambda: log_of(latest()))
    driver.send_signal(signal.SIGSTOP)
    page.goto(serve().url)
    link(page, "job #1").click()
    kill(page)
    reaches(page, "Killed")
    assert (driver.wait(), sorted(os.listdir())) == (130, ["in.txt", "job.py"])


def test_a_second_kill_ends_a_run_that_swallows_the_first(page, serve, write, start):
    code = """
        import time
        while True:
            try:
                print("deaf")
                time.sleep(600)
            except BaseException:
                pass
    """
    driver = start(write("job.py", code), write("in.txt", "a\n"), "-o", "out")
    eventually(lambda: log_of(latest()))
    page.goto(serve().url)
    link(page, "job #1").click()
    kill(page)
    expect(page.locator("#notice")).to_contain_text("Kill it again to end it by force")
    expect(page.locator("#stopping")).to_be_visible()
    kill(page)
    expect(page.locator("#notice")).to_have_text("Run 1 has been killed.")
    reaches(page, "Killed")
    assert driver.wait() == -signal.SIGKILL


@pytest.mark.parametrize("when", ["", "parse('x')"])
def test_the_source_of_an_imported_module_that_raises(page, serve, write, when):
    write("helper.py", f"def parse(text):\n    return int(text)\n{when}\n")
    write("job.py", "import helper\ndef mapper(line):\n    yield helper.parse(line), 1\n")
    page.goto(serve().url)
    run_job(page, "job.py", write("in.txt", "x\n"), "out")
    link(page, "Show in the source").click()
    expect(page.locator("main h2")).to_have_text(["job.py", "helper.py"])
    expect(page.locator("#error code")).to_have_text("return int(text)")


def test_skew_is_a_hot_key_and_not_a_second_wave(page, serve, write, start):
    code = """
        import time
        def mapper(line):
            time.sleep(0.7)
            yield from [("hot", 1)] * 20 + [(line, 1)]
        def reducer(key, values):
            for _ in values:
                time.sleep(0.007)
                yield key, 1
    """
    page.goto(serve().url)
    start(
        write("job.py", code),
        write("in", "a\nb\nc\nd\ne\n"),
        "--split-size=2",
        "--workers=3",
        "-o",
        "out",
    )
    eventually(latest)
    visit(page, "jobs/1/tasks")
    reaches(page, "Succeeded")
    mapping, reducing = page.locator(".balance li").all()
    expect(mapping).to_contain_text("5 tasks")
    expect(mapping).not_to_contain_text("Skew")
    expect(reducing).to_contain_text("Skew in task 0 The key 'hot' had 100 values.")


def test_a_live_log_stays_put_while_it_is_read(page, serve):
    listen, task = recorder(), TaskId(0, "map", 0)

    def log(numbers):
        listen(Log(task, "".join(f"line {n}.\n" for n in numbers)))
        eventually(lambda: listen(Log(task, "")) or f"line {numbers[-1]}." in log_of(latest()))

    log(range(1900))
    page.goto(serve().url)
    visit(page, "jobs/1/log")
    box = page.get_by_role("log")
    expect(box).not_to_have_js_property("scrollTop", 0)
    box.evaluate("log => log.scrollTo(0, 500)")
    before = box.inner_text()
    log(range(1900, 4100))
    refreshed(page)
    assert (box.inner_text(), box.evaluate("log => log.scrollTop")) == (before, 500)
    button(page, "Follow the end").click()
    expect(box).to_contain_text("line 3900.")
    listen(RunEnded("succeeded", {}, None))
    expect(box.locator("pre").last).to_contain_text("job succeeded")
    expect(box.locator("pre").last).to_be_in_viewport()


def test_whatever_is_printed_shows_cleanly(page, serve, write):
    code = r"""
        import logging, time
        logging.basicConfig(format="%(message)s")
        print("loading")
        logging.warning("still loading")
        def mapper(line):
            print("\x1b[1;31mred\x1b[0m and plain", end="\r\n")
            for done in (1, 2, 3):
                print(f"{done} of 3", end="\r", flush=True)
                time.sleep(0.2)
            time.sleep(600)
            yield line, 1
    """
    write("job.py", code)
    page.goto(serve().url)
    run_job(page, "job.py", write("in.txt", "a\n"), "out")
    link(page, "Log").click()
    printed = page.locator("#log pre:not(.story)")
    eventually(lambda: "3 of 3" in "".join(printed.all_inner_texts()))
    lines = "\n".join(printed.all_inner_texts()).split("\n")
    assert lines == ["loading", "still loading", "red and plain", "3 of 3"]


def test_charts_show_the_true_largest_values(page, serve, write, cli):
    def chart(name, pairs):
        job = write(f"{name}.py", f"def mapper(line):\n    yield from {pairs!r}\n")
        cli("run", job, "in.txt", "-o", name)
        visit(page, f"results?path={name}")
        return page.locator("#chart")

    write("in.txt", "a\n")
    page.goto(serve().url)
    bars = chart("none", [("a", 1), (None, 12345678901.25), (("b", "c"), 2)]).locator("span")
    expect(bars).to_have_text(["(no key)", "12,345,678,901.25", "b · c", "2", "a", "1"])
    expect(chart("text", [(("Hull", 2020), "wet")])).to_contain_text("The values are not numbers")
    expect(page.locator("#chart rect")).to_have_count(0)
    button(page, "2").click()
    expect(page.locator("#chart span")).to_have_text(["Hull", "2,020"])
