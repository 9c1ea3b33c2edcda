import os
import re

import pytest
from playwright.sync_api import expect

from tests.history.support import SLEEPER, eventually, latest, log_of, record
from tests.web.browser import button, link, run_job

pytestmark = pytest.mark.browser

SCRIPT = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


@pytest.mark.parametrize("store", ["local", pytest.param("hdfs", marks=pytest.mark.cluster)])
def test_counting_the_votes_of_two_booths(page, serve, remote, store):
    roots = [] if store == "local" else [remote(store)]
    page.goto(serve(*roots).url)
    link(page, "Files").click()
    for root in roots:
        link(page, root).click()
    button(page, "New folder").click()
    page.get_by_label("Name", exact=True).fill("VoteCountInput")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("VoteCountInput")
    for name, votes in ("booth-1.txt", "Jaja\nJojo\nJaja"), ("booth-2.txt", "Jiji\nJaja\nJojo\n"):
        link(page, "New file").click()
        page.get_by_label("File name").fill(name)
        page.get_by_label("Contents").press_sequentially(votes)
        button(page, "Save").click()
        expect(link(page, name)).to_be_visible()

    link(page, "Use as input").click()
    page.get_by_label("Job", exact=True).select_option("votes")
    page.get_by_label("Output").fill("/".join([*roots, "VoteCountOutput"]))
    button(page, "Run job").click()
    expect(page.locator("#state")).to_have_text("Succeeded")
    expect(page.locator("#progress p")).to_have_text(["Map100%", "Reduce100%"])
    expect(page.locator("#counters")).to_contain_text("Map input records6")

    link(page, "Log").click()
    expect(page.get_by_role("log")).to_contain_text("votes succeeded")
    link(page, "Result").click()
    expect(page.locator("#rows td")).to_have_text(["Jaja", "3", "Jiji", "1", "Jojo", "2"])
    expect(page.locator("#chart span")).to_have_text(["Jaja", "3", "Jojo", "2", "Jiji", "1"])
    widths = [bar.bounding_box()["width"] for bar in page.locator("#chart rect").all()]
    assert widths == pytest.approx([widths[2] * n for n in (3, 2, 1)], abs=1)
    with page.expect_download() as download:
        link(page, "Download").click()
    assert download.value.suggested_filename == "VoteCountOutput.tsv"
    assert download.value.path().read_text() == "Jaja\t3\nJiji\t1\nJojo\t2\n"
    link(page, "Open in Files").click()
    link(page, "part-r-00000").click()
    expect(page.locator("#preview")).to_have_text("Jaja 3 Jiji 1 Jojo 2")


def test_killing_a_running_job_by_keyboard(page, serve, write):
    write("sleeper.py", SLEEPER)
    page.goto(serve().url)
    run_job(page, "sleeper.py", write("in.txt", "a\n"), "out")
    expect(page.locator("#state")).to_have_text("Running")
    link(page, "Log").click()
    expect(page.get_by_role("log")).to_contain_text("working on a")
    button(page, "Kill").focus()
    # Focus must survive the page refreshing itself.
    for _ in range(2):
        page.wait_for_event("response")
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#state")).to_have_text("Killed")
    assert sorted(os.listdir()) == ["in.txt", "sleeper.py"]


def test_a_tick_stays_with_its_run_as_the_list_grows(page, serve, write):
    write("sleeper.py", SLEEPER)
    page.goto(serve().url)
    run_job(page, "sleeper.py", write("in.txt", "a\n"), "out")
    eventually(lambda: log_of(latest()))
    link(page, "Jobs").click()
    page.get_by_label("Select run 1").check()
    record(name="newcomer")
    expect(link(page, "newcomer #2")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Kill selected").click()
    expect(page.locator("#run-1 .badge")).to_have_text("Killed")


def test_diagnosing_fixing_and_rerunning_a_failed_job(page, serve, write):
    write("sums.py", "def mapper(line):\n    print('reading', line)\n    yield 'n', int(line)\n")
    page.goto(serve().url)
    run_job(page, "sums.py", write("in.txt", "1\ntwo\n"), "out")
    failure = page.locator("#failure")
    for clue in ("ValueError", "in.txt, line 2", "'two'", "yield 'n', int(line)"):
        expect(failure).to_contain_text(clue)
    link(page, "Show in the source").click()
    expect(page.locator("#error code")).to_have_text("yield 'n', int(line)")
    link(page, "Log").click()
    expect(page.get_by_role("log")).to_contain_text("reading two")

    link(page, "Files").click()
    link(page, "in.txt").click()
    link(page, "Edit").click()
    page.get_by_label("Contents").fill("1\n2\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#preview")).to_have_text("1 2")
    link(page, "Jobs").click()
    page.get_by_label("State").select_option("failed")
    page.wait_for_url(re.compile("state=failed"))
    link(page, "sums #1").click()
    link(page, "Run again").click()
    button(page, "Run job").click()
    expect(page.locator("#state")).to_have_text("Succeeded")
    expect(page.locator("#chart span")).to_have_text(["n", "2", "n", "1"])


def test_the_line_that_stopped_compilation(page, serve, write):
    write("job.py", "import fractions\ndef mapper(line):\n    yield 1, fractions.Fraction(line)\n")
    page.goto(serve().url)
    run_job(page, "job.py", write("in.txt", ("1" * 39 + "\n") * 200_000), "out")
    page.get_by_role("link", name="job.py:3").click()
    expect(page.locator("#warning code")).to_have_text("yield 1, fractions.Fraction(line)")


def test_upload_rename_and_delete(page, serve, write, tmp_path):
    write("root/taken.txt", "old")
    page.goto(serve("root").url)
    link(page, "Files").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Upload").first.set_input_files([write(n, "new") for n in ("a", "taken.txt")])
    button(page, "Rename a").click()
    page.keyboard.type("taken.txt\n")
    expect(page.locator("#rename .problem")).to_contain_text("already exists")
    page.get_by_label("New name").fill("b & c")
    page.keyboard.press("Enter")
    button(page, "Delete b & c").click()
    page.keyboard.press("Enter")  # Cancel has the focus.
    assert (tmp_path / "root/b & c").exists()
    button(page, "Delete b & c").click()
    button(page, "Delete").click()
    expect(link(page, "b & c")).to_have_count(0)
    assert {p.name: p.read_text() for p in (tmp_path / "root").iterdir()} == {"taken.txt": "new"}


def test_markup_in_names_keys_and_logs_stays_text(page, serve, write):
    name = write("in/\"'><img src=x onerror=window.ran=1><script>.txt", f"{SCRIPT}\n")
    code = f"def mapper(line, *, note=''):  # {SCRIPT}\n    print(line)\n    yield line, 1\n"
    write("job.py", code)
    page.goto(serve().url)
    run_job(page, "job.py", name, "out")

    def stays_text(text):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main script, main img").count() == 0
        assert page.evaluate("window.ran") is None

    stays_text(SCRIPT)
    for tab in ("Result", "Log", "Source"):
        link(page, tab).click()
        page.wait_for_url(f"**/{tab.lower()}")
        stays_text(SCRIPT)
    link(page, "Jobs").click()
    stays_text(name)
    link(page, "Files").click()
    link(page, "in").click()
    stays_text(name[3:])
    button(page, f"Delete {name[3:]}").click()
    expect(page.locator("#delete b")).to_have_text(name[3:])
    page.keyboard.press("Escape")
    link(page, name[3:]).click()
    stays_text(SCRIPT)
