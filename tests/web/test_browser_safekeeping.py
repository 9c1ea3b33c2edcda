"""Nothing that a user does in a browser destroys work, or shows a result as another run's."""

import os
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.conftest import MAPFOLD
from tests.history.support import eventually, latest
from tests.web.browser import button, field, fill_job, link, reaches, run_job, visit

pytestmark = pytest.mark.browser


@pytest.fixture
def held(page):
    """Keep back the next request with this method, until the test lets it go on."""

    def hold(method):
        routes = []

        def handle(route):
            if route.request.method == method and not routes:
                routes.append(route)
            else:
                route.continue_()

        page.route("**/files/**", handle)
        return lambda: eventually(lambda: page.wait_for_timeout(1) or routes)[0]

    return hold


def test_replacing_is_asked_each_time_and_names_the_run(page, serve, write, cli):
    write("in.txt", "a\n")
    cli("run", "votes", "in.txt", "-o", "mine")
    cli("run", "wordcount", write("other.txt", "b\n"), "-o", "theirs")
    page.goto(serve().url)
    run_job(page, "votes", "in.txt", "mine")
    button(page, "Replace it").click()
    reaches(page, "Succeeded")

    link(page, "Run again").click()
    button(page, "Run job").click()
    expect(page.get_by_role("alert")).to_contain_text("mine holds the result of votes #3")
    field(page, "Output").fill("theirs")
    expect(button(page, "Replace it")).to_have_count(0)
    button(page, "Run job").click()
    expect(page.get_by_role("alert")).to_contain_text("theirs holds the result of wordcount #2")
    # The agreement was about that result, and not about whatever has taken its name since.
    cli("run", "wordcount", "other.txt", "-o", "theirs", "--overwrite")
    button(page, "Replace it").click()
    expect(page.get_by_role("alert")).to_contain_text("wordcount #4")
    assert (latest().id, Path("theirs/part-r-00000").read_text()) == (4, "b\t1\n")


@pytest.mark.parametrize(
    ("answer", "files"),
    [
        ("Overwrite it", {"a.txt": "mine again"}),
        ("Save as a-2.txt", {"a.txt": "theirs", "a-2.txt": "mine again"}),
    ],
)
def test_going_back_to_the_editor_after_the_file_has_changed(page, serve, write, answer, files):
    write("a.txt", "first")
    page.goto(serve().url)
    visit(page, "files/edit?path=a.txt")
    field(page, "Contents").fill("mine")
    button(page, "Save").click()
    expect(page.locator("#preview")).to_have_text("mine")
    write("a.txt", "theirs")
    page.go_back()
    expect(field(page, "Contents")).to_have_value("mine")
    field(page, "Contents").fill("mine again")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("a.txt has changed since you opened it")
    assert Path("a.txt").read_text() == "theirs"
    button(page, answer).click()
    expect(page.locator("#preview")).to_have_text("mine again")
    assert {name: Path(name).read_text() for name in os.listdir()} == files


def test_tab_indents_and_text_typed_during_a_save_stays(page, serve, held):
    page.goto(serve().url)
    visit(page, "files/new")
    field(page, "File name").fill("f.py")
    box = field(page, "Contents")
    box.press_sequentially("def f():\n")
    page.keyboard.press("Tab")
    page.keyboard.type("return a few")
    expect(box).to_have_value("def f():\n    return a few")
    for keys, text in (
        (["Control+a", "Tab"], "    def f():\n        return a few"),
        (["Shift+Tab", "Control+End"], "def f():\n    return a few"),
    ):
        for key in keys:
            page.keyboard.press(key)
        expect(box).to_have_value(text)
    assert os.listdir() == []

    save = held("POST")
    page.keyboard.press("Control+Enter")
    page.keyboard.type(" words")
    save().continue_()
    expect(page.locator("#notice")).to_contain_text("not saved yet")
    assert Path("f.py").read_text() == "def f():\n    return a few"
    for key in ("Escape", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#preview")).to_contain_text("words")
    assert Path("f.py").read_text() == "def f():\n    return a few words"


def test_uploads_go_on_whatever_else_is_done(page, serve, write, held):
    write("root/old.txt", "")
    write("root/clash/inside", "")
    page.goto(serve("root").url)
    link(page, "Files").click()
    page.on("dialog", lambda dialog: dialog.accept())
    first, picker = held("PUT"), page.locator("[type=file]")
    picker.set_input_files([write(name, name) for name in ("a", "clash", "b")])
    first()
    picker.set_input_files(write("c", "c"))
    button(page, "Rename old.txt").click()
    page.keyboard.type("new.txt\n")
    expect(link(page, "new.txt")).to_be_visible()
    button(page, "New folder").click()
    page.keyboard.type("made\n")
    expect(link(page, "made")).to_be_visible()
    first().continue_()
    outcomes = ["Uploaded", "Failed: clash is a folder", "Uploaded", "Uploaded"]
    expect(page.locator("#uploads span")).to_have_text(outcomes)
    expect(link(page, "c")).to_be_visible()
    assert sorted(os.listdir("root")) == ["a", "b", "c", "clash", "made", "new.txt"]
    # Or a browser would report no change when the same file is picked again.
    expect(picker).to_have_value("")
    picker.set_input_files(write("c", "again"))
    expect(page.locator("#uploads span")).to_have_text([*outcomes, "Replaced"])
    assert Path("root/c").read_text() == "again"


def test_moving_into_a_folder(page, serve, write):
    write("a.txt", "a")
    page.goto(serve().url)
    link(page, "Files").click()
    button(page, "Rename a.txt").click()
    page.keyboard.type("backup/\n")
    expect(page.locator("#rename .problem")).to_have_text("backup: no such folder")
    os.mkdir("backup")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_have_text("a.txt is now backup/a.txt")
    link(page, "backup").click()
    button(page, "Rename a.txt").click()
    page.keyboard.type("../\n")
    expect(page.locator("#notice")).to_have_text("a.txt is now a.txt")
    assert Path("a.txt").read_text() == "a"


def test_properties_reach_the_job_exactly_and_again(page, serve, write, cli):
    code = """
        def mapper(line, *, a="x", b="x", c="x", dataset="x", e="x", token="x"):
            yield ascii([a, b, c, dataset, e, token]), 1
    """

    def received(output):
        reaches(page, "Succeeded")
        return eval(Path(output, "part-m-00000").read_text().split("\t")[0])

    write("job.py", code)
    page.goto(serve().url)
    fill_job(page, "job.py", write("in.txt", "a\n"), "typed")
    for name, value in {"a": "", "b": " ", "c": ", ", "token": " $${HOME} ${HOME}"}.items():
        field(page, name).fill(value)
    page.locator("[data-tab=property-a]").click()
    field(page, "Other properties").fill("dataset=$${HOME} \ne=")
    button(page, "Run job").click()
    assert received("typed") == ["\t", " ", ", ", "$${HOME} ", "", " $${HOME} ${HOME}"]

    given = ["a=\t", "b=\r\n", "c=\n***, ", "dataset=$${HOME}", "e="]
    cli("run", "job.py", "in.txt", "-o", "first", *(f"-D{each}" for each in given))
    visit(page, "submit?again=2")
    expect(field(page, "token")).to_be_visible()
    field(page, "Output").fill("second")
    button(page, "Run job").click()
    assert received("second") == received("first") == ["\t", "\r\n", "\n***, ", "${HOME}", "", "x"]


def test_a_result_is_known_by_its_identity(page, serve, write, cli):
    cli("run", "votes", write("a.txt", "a\n"), "-o", "one")
    cli("run", "votes", write("b.txt", "b\n"), "-o", "two")
    page.goto(serve().url)
    visit(page, "jobs/1/result")
    expect(page.locator("#chart span")).to_have_text(["a", "1"])
    os.rename("one", "kept")
    os.rename("two", "one")
    link(page, "Download").click()
    expect(page.locator("main")).to_contain_text("has been replaced since that page was opened")
    visit(page, "jobs/1/result")
    expect(page.locator("#no-result")).to_contain_text("This is no longer this run's output")
    expect(link(page, "votes #2")).to_be_visible()
    os.rename("one", "two")
    os.rename("kept", "one")
    page.reload()
    expect(page.locator("#rows td")).to_have_text(["a", "1"])


def test_of_two_runs_that_overlap_the_last_to_commit_has_the_output(
    page, serve, write, cli, tmp_path
):
    code = f"""
        import os, time
        while os.path.exists({str(tmp_path / "wait")!r}):
            time.sleep(0.02)
        def mapper(line):
            yield "slow", 1
    """
    cli("run", "votes", write("in.txt", "quick\n"), "-o", "out")
    write("wait", "")
    slow = [MAPFOLD, "run", write("job.py", code), "in.txt", "-o", "out", "--overwrite"]
    with subprocess.Popen(slow):
        eventually(lambda: latest().id == 2)
        cli("run", "votes", "in.txt", "-o", "out", "--overwrite")
        os.remove("wait")
    page.goto(serve().url)
    visit(page, "jobs/3/result")
    expect(page.locator("#no-result")).to_contain_text("now holds that of job #2")
    link(page, "job #2").click()
    expect(page.locator("#rows td")).to_have_text(["slow", "1"])


def test_a_path_that_only_a_shell_would_expand_is_refused(page, serve, write):
    page.goto(serve().url)
    fill_job(page, "votes", write("in.txt", "a\n"), "")
    for output in ("~/x", "$HOME/x", "hdfs:/x"):
        field(page, "Output").fill(output)
        button(page, "Run job").click()
        expect(page.get_by_role("alert")).to_contain_text(f"{output} would not be expanded")
    assert (os.listdir(), latest()) == (["in.txt"], None)
