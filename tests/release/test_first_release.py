"""What release 0.1.0 wrote still opens whole. Never make these two files again with later code.

The package lacks its copy of mapfold, but for the one file by which a package is recognised.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from mapfold.history.reader import open_history
from mapfold.web.app import create_app
from mapfold.web.roots import Roots
from tests.web.support import look, text_of

HERE = Path(__file__).parent


@pytest.fixture
def history():
    with closing(sqlite3.connect(Path(os.environ["MAPFOLD_HOME"], "history.sqlite"))) as database:
        database.executescript((HERE / "history.sql").read_text())


@pytest.fixture
def package(write, monkeypatch):
    write("in.txt", "the a b\na c a b\n")
    monkeypatch.setenv("LABEL", "x")
    return shutil.copy(HERE / "count.pyz", ".")


def test_its_history_shows_in_the_terminal(history, cli):
    count, failed, skipping = (json.loads(cli("jobs", "show", n, "--json").stdout) for n in "123")
    assert (count["job"], count["inputs"], count["output"]) == (
        "/jobs/count.py",
        ["in.txt"],
        "/jobs/counts",
    )
    assert count["ended"] - count["started"] == pytest.approx(0.0577, abs=1e-4)
    assert count["properties"] == {
        "label": "x",
        "api_key": "***",
        "mapfold.reducers": "2",
        "mapfold.files": "stop.txt",
    }
    assert (len(count["counters"]), count["counters"]["Stop words"]) == (11, 1)
    assert count["tiers"][0]["reason"]["text"] == "the input is small"
    assert [each["counters"].get("Reduce output records") for each in count["attempts"]] == [
        None,
        2,
        1,
    ]
    assert cli("jobs", "logs", 1).stdout == "reading the a b\nreading a c a b\n"
    assert (failed["state"], failed["error"]["line"]) == ("failed", 2)
    assert 'File "/jobs/total.py", line 2' in failed["error"]["traceback"]
    assert skipping["tiers"][0]["compiled"]


def test_its_history_shows_in_the_console(history):
    app = create_app(Roots([], {}))
    client = TestClient(app, base_url="http://127.0.0.1")
    client.base_url = str(client.get(f"/?token={app.token}").url).removesuffix("jobs")
    for page, shown in {
        "jobs/1": "Stop words",
        "jobs/1/tasks": "reduce",
        "jobs/1/log": "reading a c a b",
        "jobs/1/source": "tidy",
        "jobs/2": "invalid literal",
        "jobs/2/source": "invalid literal",
    }.items():
        assert shown in text_of(look(client, page)), page
    assert re.search(r'mapfold.skip.bad"[^>]* value="1"', look(client, "submit?again=3"))


def test_its_outputs_are_known_by_where_and_when_they_were_written(history):
    with open_history() as opened:
        assert opened.author("/jobs/counts", "any identity").id == 1
        assert opened.author("/jobs/elsewhere", "any identity") is None


def test_new_runs_join_its_history(history, cli):
    cli("run", "votes", input="a\n")
    runs = json.loads(cli("jobs", "--json").stdout)
    assert [(run["id"], run["name"]) for run in runs] == [
        (4, "votes"),
        (3, "total"),
        (2, "total"),
        (1, "count"),
    ]


def test_its_package_runs_with_its_module_side_file_and_settings(package, cli):
    assert cli("run", package).stdout == "xA\t3\nxB\t2\n"


def test_its_launcher_starts_this_mapfold(package):
    done = subprocess.run([sys.executable, package, "--top", "1"], capture_output=True, text=True)
    assert done.stdout == "xA\t3\n", done.stderr
