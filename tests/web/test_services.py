"""A job's whole life in the console, on each real store and engine."""

import io
import json
import zipfile
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from mapfold.history.reader import open_history
from tests.history.support import latest
from tests.web.browser import button, field, fill_job, link, reaches, visit
from tests.web.support import act, look, rows_in, submit

SCALED = """
    columns = ["name", "n"]
    def mapper(record, *, times: int = 1):
        yield record if isinstance(record, str) else record["name"], times
    def reducer(name, counts):
        yield name, sum(counts)
"""


@pytest.fixture
def store(request, remote):
    """A root that holds the votes a, b, a; and a function that names a place in it."""
    if request.param != "mongodb":
        from mapfold.storage.paths import remote_path

        root = remote(request.param)
        remote_path(f"{root}/in", {}).write(b"a\nb\na\n")
        yield root, lambda name: f"{root}/{name}"
        return
    from pymongo import MongoClient

    url, database = request.getfixturevalue("mongodb").url, f"console_{uuid4().hex}"
    with MongoClient(url) as server:
        server[database]["in"].insert_many({"name": name} for name in "aba")
        yield f"{url}/{database}", lambda name: f"{url}/{database}.{name}"
        server.drop_database(database)


def downloaded(page):
    with page.expect_download() as download:
        link(page, "Download").click()
    data = download.value.path().read_bytes()
    if download.value.suggested_filename.endswith(".jsonl"):
        return [list(map(str, json.loads(line).values())) for line in data.splitlines()]
    if download.value.suggested_filename.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    return sorted(line.split("\t") for line in data.decode().splitlines())


@pytest.mark.browser
@pytest.mark.parametrize(
    "store",
    [
        "s3",
        pytest.param("hdfs", marks=pytest.mark.cluster),
        pytest.param("mongodb", marks=pytest.mark.mongodb),
    ],
    indirect=True,
)
def test_submitting_running_again_and_downloading(page, serve, write, store):
    root, place = store
    write("job.py", SCALED)
    page.goto(serve(root).url)
    fill_job(page, "job.py", "", place("out"))
    for name in ("Pick…", root, "in"):
        button(page, name).click()
    button(page, "Run job").click()
    reaches(page, "Succeeded")
    link(page, "Result").click()
    expect(page.locator("#rows td")).to_have_text(["a", "2", "b", "1"])
    expect(page.locator("#count")).to_have_text("2 rows")
    assert downloaded(page) == [["a", "2"], ["b", "1"]]

    link(page, "Run again").click()
    field(page, "times").fill("10")
    if not root.startswith("mongodb"):
        page.get_by_text("More options").click()
        field(page, "--reducers").fill("2")
    button(page, "Run job").click()
    expect(page.get_by_role("alert")).to_contain_text("holds the result of job #1")
    button(page, "Replace it").click()
    expect(page.locator("#chart span")).to_have_text(["a", "20", "b", "10"])
    assert latest().identity
    link(page, "Result").click()
    assert downloaded(page) == [["a", "20"], ["b", "10"]]
    visit(page, "jobs/1/result")
    expect(page.locator("#no-result")).to_contain_text("now holds that of job #2")


@pytest.mark.mongodb
@pytest.mark.parametrize("store", ["mongodb"], indirect=True)
def test_a_merge_is_asked_for_and_takes_over_the_result(connect, write, store):
    root, place = store
    client = connect(root)
    form = {"job": write("job.py", SCALED), "inputs": place("in"), "output": place("out")}
    submit(client, **form)
    form["inputs"] = write("more.txt", "c\n")
    submit(
        client,
        **form | act(client, "submit", status=409, **form).json()["answers"]["Merge into it"],
    )
    assert rows_in(look(client, "jobs/2/result"))[1:] == [["a", "2"], ["b", "1"], ["c", "1"]]
    assert "no longer" in look(client, "jobs/1/result")
    assert rows_in(look(client, "jobs/2/result", text="B"))[1:] == [["b", "1"]]
    assert len(rows_in(look(client, "jobs/2/result", page=9))) == 4


@pytest.mark.cluster
@pytest.mark.parametrize("engine", ["hadoop", "spark"])
@pytest.mark.parametrize("store", ["hdfs"], indirect=True)
def test_a_run_on_a_cluster(connect, write, store, request, use_env, engine):
    root, place = store
    use_env(request.getfixturevalue(engine))
    client = connect(root)
    form = {"job": write("job.py", SCALED), "inputs": place("in"), "output": place("out")}
    run = submit(client, **form, engine=engine, values={"times": "10"})
    assert (run.state, run.engine) == ("succeeded", engine), run.error
    with open_history() as history:
        assert {each.task.phase for each in history.attempts(run)} == {"map", "reduce"}
    # The test cluster's Spark serves no page.
    assert ("Cluster page" in look(client, "jobs/1")) == (engine == "hadoop")
    assert rows_in(look(client, "jobs/1/result")) == [["name", "n"], ["a", "20"], ["b", "10"]]
    assert look(client, "results/download", path=place("out")) == "a\t20\nb\t10\n"
    assert f"<option selected>{engine}" in look(client, "submit", again=1)
