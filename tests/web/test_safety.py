import io
import os
import zipfile

import httpx
import psutil
import pytest

from mapfold.model.errors import JobError
from mapfold.model.events import Link, Log, RunEnded, TaskEnded, TaskId
from tests.history.support import latest, record
from tests.web.support import act, look, submit, upload

SCRIPT = "<script>alert(1)</script>"
FORM = {"name": "x", "text": "x", "digest": "x"}


@pytest.fixture
def client(connect, write, tmp_path):
    """Its root has a private neighbour, and links that lead there."""
    write("root/in/a.txt", "a\n")
    write("root-private/secret.txt", "classified\t1\n")
    os.symlink(tmp_path / "root-private", "root/folder-link")
    os.symlink("../root-private/secret.txt", "root/file-link")
    os.symlink("../root-private/absent", "root/broken-link")
    yield connect("root")
    assert os.listdir("root-private") == ["secret.txt"]
    assert (tmp_path / "root-private/secret.txt").read_text() == "classified\t1\n"


@pytest.mark.parametrize("cookie", ["", "mapfold=wrong", "mapfold="])
def test_nothing_without_the_token(client, cookie):
    client.cookies.clear()
    client.headers["Cookie"] = cookie
    for url in ("jobs", "files", "static/forms.js", "files/download?path=in/a.txt"):
        assert client.get(url).status_code == 401
    act(client, "files/delete", "in", 401)
    assert upload(client, "", "b", b"b").status_code == 401
    for url in ("/", "/?token=", "/?token=wrong", "/?token=é"):
        refusal = client.get(client.base_url.join(url))
        assert (refusal.status_code, "set-cookie" in refusal.headers) == (401, False)
    assert os.listdir("root/in") == ["a.txt"]


@pytest.mark.parametrize("origin", ["http://example.invalid", "http://127.0.0.1:1", "null", None])
def test_nothing_from_a_foreign_origin(client, origin):
    del client.headers["Origin"]
    client.headers.update({"Origin": origin} if origin else {})
    act(client, "files/delete", "in", 403)
    act(client, "submit", status=403, job="votes", inputs="in", output="out")
    assert upload(client, "in", "b", b"b").status_code == 403
    assert client.get("files").status_code == (403 if origin else 200)
    assert (os.listdir("root/in"), latest()) == (["a.txt"], None)


@pytest.mark.parametrize("host", ["example.invalid:8765", "localhost.example.invalid"])
def test_nothing_under_another_host_name(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.get("files", headers=headers).status_code == 403


def test_it_listens_on_loopback_and_keeps_its_cookie_to_itself(serve):
    server = serve()
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    entry = httpx.get(server.url, trust_env=False)
    base = entry.headers["location"].removesuffix("/jobs")
    assert len(base) > 10
    assert {"HttpOnly", f"Path={base}"} <= set(entry.headers["set-cookie"].split("; "))


OUTSIDE = [
    "../root-private/secret.txt",
    "in/../../root-private",
    "{tmp}/root-private/secret.txt",
    "{tmp}/root/../root-private",
    "file://{tmp}/root-private",
    "folder-link/secret.txt",
]


@pytest.mark.parametrize("path", [*OUTSIDE, "folder-link", "file-link"])
def test_nothing_outside_the_root_is_read(client, path, tmp_path):
    path = path.format(tmp=tmp_path)
    pages = ("files", "files/download", "files/edit", "results", "results/chart")
    for page in (*pages, "results/download"):
        assert client.get(page, params={"path": path}).status_code == 403
    good = {"job": "votes", "inputs": "in", "output": "out"}
    for change in ({"job": path}, {"inputs": path}, {"properties": f"mapfold.files={path}"}):
        act(client, "submit", status=403, **good | change)
    assert latest() is None


@pytest.mark.parametrize("path", OUTSIDE)
def test_nothing_outside_the_root_is_changed(client, path, tmp_path):
    path = path.format(tmp=tmp_path)
    for action in ("new", "edit", "folder", "rename", "delete"):
        act(client, f"files/{action}", path, 403, **FORM)
    assert upload(client, path, "x", b"x").status_code == 403
    act(client, "submit", status=403, job="votes", inputs="in", output=path, overwrite=True)


@pytest.mark.parametrize("name", ["../x", "../root-private/x", "folder-link/x", "..", "a\0b"])
def test_a_name_cannot_lead_out(client, name):
    for action, path in (("new", ""), ("folder", ""), ("rename", "in")):
        response = client.post(f"files/{action}?path={path}", json=FORM | {"name": name})
        assert response.status_code in (400, 403)
    assert upload(client, "", name, b"x").status_code == 400
    assert sorted(os.listdir()) == ["root", "root-private"]


def test_a_named_input_cannot_lead_out(client, write, tmp_path):
    write("root/job.py", "mapper = {'a': lambda line: [(line, 1)]}")
    form, secret = {"job": "job.py", "output": "out"}, f"{tmp_path}/root-private/secret.txt"
    act(client, "submit", status=403, **form, named={"a": secret})
    run = submit(client, **form, named={"a": "in"}, inputs=f"a={secret}")
    assert (run.state, run.counters) == ("failed", {})


def test_links_out_are_not_followed_in_passing(client):
    for name in ("file-link", "broken-link"):
        assert upload(client, "", name, b"x", replace=True).status_code == 403
        assert upload(client, "", name, b"x").status_code == 409
    for output in ("folder-link", "broken-link"):
        act(client, "submit", status=403, job="votes", inputs="in", output=output)
    os.symlink("file-link", "root/link.zip")
    for inputs in (".", "*-link", "f*/*.txt", "*.zip/*.txt"):
        act(client, "submit", status=403, job="votes", inputs=inputs, output="out")
    assert client.get("results").status_code == 403
    os.symlink(".", "root/in/circle")
    assert zipfile.ZipFile(io.BytesIO(client.get("files/download").content)).namelist() == [
        "in/a.txt"
    ]
    assert "leads out of the root" in look(client, "files")
    act(client, "files/delete", "folder-link")
    assert not os.path.lexists("root/folder-link")


def test_the_root_itself_stays(client):
    for path in ("", ".", "./"):
        act(client, "files/delete", path, 400)
    assert os.path.exists("root/in/a.txt")


def test_output_outside_the_root_is_not_shown(client):
    record(output="root-private")
    page = look(client, "jobs/1/result")
    assert "outside this console" in page
    assert "classified" not in page
    assert "data-piece" not in look(client, "jobs/1")


@pytest.mark.parametrize("scheme", [pytest.param("hdfs", marks=pytest.mark.cluster), "s3"])
def test_a_remote_root_is_a_limit_too(connect, remote, scheme):
    top = remote(scheme)
    client = connect(f"{top}/in")
    for path in (top, f"{top}/in/..", f"{top}/in-private", f"{top}/in/a/../../b"):
        assert client.get("files", params={"path": path}).status_code == 403
        act(client, "files/delete", path, 403)


def test_users_text_is_escaped_everywhere(client, write):
    task, name = TaskId(0, "map", 0), "<script>alert(1)"
    write(f"root/{name}/{name}.csv", f"{SCRIPT},n\n{SCRIPT},1\n")
    failed = RunEnded("failed", {SCRIPT: 1}, JobError(SCRIPT, SCRIPT, 1, SCRIPT, SCRIPT))
    record(
        *(Log(task, SCRIPT), TaskEnded(task, 1, SCRIPT, {SCRIPT: 1})),
        end=failed,
        name=SCRIPT,
        params={SCRIPT: SCRIPT},
        file=write("root/job.py", f"# {SCRIPT}"),
    )
    pages = ["jobs", "jobs/1", "jobs/1/tasks", "jobs/1/log", "jobs/1/source", "submit?again=1"]
    pages += [f"{page}?path={name}" for page in ("files", "results", "results/chart")]
    pages += [f"{page}?path={name}/{name}.csv" for page in ("files", "files/edit")]
    pages += [f"jobs?text={SCRIPT}", f"jobs/1/log?task={SCRIPT}", f"files?path=in/{name}"]
    for page in pages:
        response = client.get(page, headers={"Accept": "text/html"})
        assert "&lt;script&gt;" in response.text, page
        assert "<script>" not in response.text, page
        assert "script-src 'self';" in response.headers["content-security-policy"]
    download = client.get(f"files/download?path={name}/{name}.csv")
    assert download.headers["content-type"] == "application/octet-stream"
    assert download.headers["content-disposition"].startswith("attachment;")


def test_only_a_web_address_becomes_a_link(client):
    record(Link("javascript:alert(1)"), Link("http://127.0.0.1:8088/app"))
    page = look(client, "jobs/1")
    assert 'href="http://127.0.0.1:8088/app"' in page
    assert "javascript:" not in page


def test_a_huge_form_is_refused(client):
    act(client, "files/new", status=413, name="x", text="x" * (9 << 20))
