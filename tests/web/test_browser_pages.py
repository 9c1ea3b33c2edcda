"""Filling in a job, and finding things among results, files and runs."""

import base64
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mapfold.model.errors import JobError
from mapfold.model.events import Log, RunEnded
from tests.history.support import latest, record, recorder
from tests.web.browser import button, field, fill_job, link, reaches, refreshed, visit

pytestmark = pytest.mark.browser

PIXEL = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_form_knows_the_job_and_follows_an_errors_advice(page, serve, write):
    code = """
        from typing import Literal
        def mapper(line, *, times: int = 2, case: Literal["upper", "lower"] = "lower", tag: str):
            yield tag + getattr(line, case)(), times
    """
    write("job.py", code)
    write("data/in.txt", b"caf\xe9\n")
    page.goto(serve().url)
    fill_job(page, "job.py", "", "out")
    expect(page.locator("#own .hint")).to_have_text(
        ["int, default 2.", "Literal['upper', 'lower'], default lower.", "str, required."]
    )
    field(page, "times").fill("many")
    field(page, "case").select_option("upper")
    for name in ("Pick…", "data", "in.txt"):
        button(page, name).click()
    expect(field(page, "Inputs")).to_have_value("data/in.txt")
    link(page, "Files").click()
    page.go_back()
    expect(field(page, "times")).to_have_value("many")

    for problem, name, value in (("not a valid int", "times", "3"), ("property tag", "tag", "#")):
        button(page, "Run job").click()
        expect(page.get_by_role("alert")).to_contain_text(problem)
        field(page, name).fill(value)
    button(page, "Explain").click()
    expect(page.locator("#explanation")).to_contain_text("mapper")
    assert latest() is None

    button(page, "Run job").click()
    expect(page.locator("#failure")).to_contain_text("--encoding")
    link(page, "Run again").click()
    field(page, "Encoding").fill("latin-1")
    button(page, "Run job").click()
    reaches(page, "Succeeded")
    assert Path("out/part-m-00000").read_text() == "#CAFÉ\t3\n"


def test_a_field_for_each_named_input(page, serve, write, cli):
    code = """
        import mapfold
        def customer(row, *, greeting="Dear "):
            yield row["id"], greeting + row["name"]
        mapper = {
            "customers": mapfold.Input(customer, format="jsonl"),
            "orders": lambda line: [tuple(line.split())],
        }
        def reducer(key, values):
            yield key, " ".join(values)
    """
    write("sub/join.py", code)
    write("sub/c.jsonl", '{"id": "1", "name": "Ada"}\n')
    write("sub/day=1/o.txt", "1 tea\n")
    page.goto(serve().url)
    visit(page, "files?path=sub/c.jsonl")
    link(page, "Use as input").click()
    field(page, "Job").select_option("sub/join.py")
    expect(field(page, "customers")).to_have_value("sub/c.jsonl")
    expect(field(page, "Inputs")).to_be_hidden()
    field(page, "greeting").fill("Hi ")
    field(page, "Output").fill("out.txt")
    button(page, "Run job").click()
    expect(page.get_by_role("alert")).to_have_text("the job needs the input orders")
    button(page, "Pick…").last.click()
    for name in ("sub", "day=1", "o.txt"):
        button(page, name).click()
    button(page, "Run job").click()
    reaches(page, "Succeeded")
    assert Path("out.txt").read_text() == "1\tHi Ada tea\n"

    cli("run", "join.py", "orders=day=1/*", "customers=c.jsonl", "-o", "first.txt", cwd="sub")
    visit(page, "submit?again=2")
    expect(field(page, "orders")).to_have_value("sub/day=1/*")
    field(page, "Output").fill("again.txt")
    button(page, "Run job").click()
    reaches(page, "Succeeded")
    assert Path("again.txt").read_text() == "1\tDear Ada tea\n"


def test_finding_counting_and_paging_a_result(page, serve, write, cli):
    code = """
        columns = ["name", "n"]
        def mapper(line):
            for n in range(int(line)):
                yield f"Key{n}", n
    """
    cli("run", write("job.py", code), write("in.txt", "x\n700050\n"), "-o", "out", "--skip-bad=1")
    page.goto(serve().url)
    visit(page, "jobs/1/result")
    expect(page.locator("#rows th")).to_have_text(["name", "n"])
    link(page, "Last").click()
    expect(page.locator("#count")).to_have_text("700,050 rows")
    expect(page.locator("#rows td").last).to_have_text("700049")
    link(page, "Previous").click()
    expect(page.locator("#rows td").last).to_have_text("699999")
    search(page, " key69999 ")
    expect(page.locator("#count")).to_have_text("11 matching rows of 700,050")
    field(page, "Match").select_option("whole cell")
    expect(page.locator("#rows td")).to_have_text(["Key69999", "69999"])
    expect(page.locator("#skipped")).to_contain_text("1 bad record was skipped")
    link(page, "See which").click()
    expect(page.locator("#rows")).to_contain_text("ValueError")


def test_sorting_files_and_keeping_the_place(page, serve, write):
    for n in range(150):
        os.utime(write(f"f{n}", "x" * n), (0, 1_000_000 - n))
    page.goto(serve().url)
    link(page, "Files").click()
    names = page.locator("a.entry")
    for order, first in (("modified", "f0"), ("modified", "f149"), ("size", "f149")):
        with page.expect_navigation():
            link(page, f"Sort by {order}").click()
        expect(names.first).to_have_text(first)
    link(page, "Next").click()
    button(page, "Delete f10").click()
    place = page.url, page.evaluate("scrollY")
    button(page, "Delete").click()
    expect(names).to_have_count(49)
    assert (page.url, page.evaluate("scrollY")) == place
    expect(link(page, "f9")).to_be_focused()


def test_previews(page, serve, write):
    write("a.csv", b"city,n\nK\xf6ln,3\n")
    write("a.gif", base64.b64decode(PIXEL))
    write("wide", "Köln\n".encode("utf-16-le"))
    page.goto(serve().url)
    visit(page, "files?path=a.csv")
    expect(page.locator("main")).to_contain_text("Some bytes are not utf-8")
    field(page, "Encoding").select_option("latin-1")
    expect(page.locator("#rows td")).to_have_text(["Köln", "3"])
    link(page, "As stored").click()
    expect(page.locator("#preview")).to_have_text("city,n Köln,3")
    visit(page, "files?path=a.gif")
    expect(page.get_by_alt_text("a.gif")).to_have_js_property("naturalWidth", 1)
    visit(page, "files?path=wide")
    expect(page.locator(".note")).to_contain_text("because it holds NUL bytes")
    field(page, "Encoding").select_option("utf-16-le")
    expect(page.locator("#preview")).to_have_text("Köln")


def test_searching_runs(page, serve):
    record(name="one", file="/jobs/Élan.py")
    record(name="two", end=RunEnded("failed", {}, JobError("KeyError: 'price'", "sales.csv")))
    page.goto(serve().url)
    found = {" éLAN.py ": "one #1", "#2": "two #2", "keyerror  PRICE": "two #2", "sales": "two #2"}
    for text, name in found.items():
        search(page, text)
        expect(page.locator("td.name")).to_have_text([name])


def test_the_list_on_a_phone_and_by_keyboard(page, serve):
    for _ in range(24):
        record(Log(None, "word " * 100), name="long" * 20, output="/deep" * 30)
    listen = recorder(name="live")
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto(serve().url)
    field(page, "Select run 25").check()
    expect(button(page, "Kill selected")).to_be_in_viewport()
    record(name="newcomer")
    refreshed(page)
    expect(field(page, "Select run 25")).to_be_focused()
    listen(RunEnded("succeeded", {}, None))
    expect(link(page, "live #25")).to_be_focused()
    for url, text in (("jobs", "td.wide"), ("jobs/1/log", "#log pre")):
        visit(page, url)
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        box = page.locator(text).first.bounding_box()
        assert box["width"] > 300 and box["x"] + box["width"] < 400
