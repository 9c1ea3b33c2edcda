import bz2
import gzip
import html
import io
import lzma
import os
import random
import re
import zipfile
from pathlib import Path

import pytest

from mapfold.web import preview
from tests.history.support import eventually
from tests.web.support import act, look, upload, visiting

STORES = ["local", "s3", *(pytest.param(s, marks=pytest.mark.cluster) for s in ("hdfs", "webhdfs"))]


def names_in(page):
    return [html.unescape(name) for name in re.findall(r'class="entry".*?</svg>(.*?)</a>', page)]


def digest_of(client, path):
    return re.search(r'name="digest" value="(\w+)"', look(client, "files/edit", path=path))[1]


def excerpt_in(page):
    return html.unescape(re.search(r'id="preview"[^>]*>\n(.*?)</pre>', page, re.S)[1])


@pytest.mark.parametrize("store", STORES)
def test_every_action_on_every_store(connect, remote, store):
    top = "." if store == "local" else remote(store)
    client, folder = connect(top), f"{top}/my data é#?%2e"
    act(client, "files/folder", top, name="my data é#?%2e")
    act(client, "files/folder", top, 409, name="my data é#?%2e")
    assert names_in(look(client, "files", path=top)) == ["my data é#?%2e"]
    act(client, "files/new", folder, name="a.txt", text="one\n")
    act(client, "files/new", folder, 409, name="a.txt", text="other\n")
    digest = digest_of(client, f"{folder}/a.txt")
    act(client, "files/edit", f"{folder}/a.txt", text="two\n", digest=digest)
    assert excerpt_in(look(client, "files", path=f"{folder}/a.txt")) == "two\n"

    data = random.Random(0).randbytes(9 << 20)
    assert upload(client, folder, "b.bin", b"").status_code == 200
    assert upload(client, folder, "b.bin", data).status_code == 409
    assert upload(client, folder, "b.bin", data, replace=True).status_code == 200
    act(client, "files/rename", f"{folder}/b.bin", 409, name="a.txt")
    act(client, "files/rename", f"{folder}/b.bin", name="/c.bin")
    act(client, "files/rename", folder, 400, name="my data é#?%2e/inside")
    assert client.get("files/download", params={"path": f"{top}/c.bin"}).content == data
    archive = client.get("files/download", params={"path": folder}).content
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        assert {name: opened.read(name) for name in opened.namelist()} == {"a.txt": b"two\n"}

    act(client, "files/delete", folder)
    assert names_in(look(client, "files", path=top)) == ["c.bin"]
    assert client.get("files", params={"path": folder}).status_code == 404


def test_listing_is_ordered_paged_and_filtered(client, write):
    for n in range(150):
        write(f"booth-{n}.txt", "")
    os.mkdir("zoo")
    listed = [name for page in (1, 2) for name in names_in(look(client, "files", page=page))]
    assert listed == ["zoo", *(f"booth-{n}.txt" for n in range(150))]
    assert names_in(look(client, "files", text="H-149")) == ["booth-149.txt"]


def test_a_name_that_is_not_utf8(client, write):
    write("caf\udce9.txt", "coffee")
    assert "files?path=caf%E9.txt" in look(client, "files")
    assert excerpt_in(look(client, "files?path=caf%E9.txt")) == "coffee"
    assert client.get("files/download?path=caf%E9.txt").content == b"coffee"
    act(client, "files/rename?path=caf%E9.txt", name="cafe.txt")
    assert os.listdir() == ["cafe.txt"]


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"\xef\xbb\xbfa\r\nb\r\n", b"\xef\xbb\xbf\nc\n".replace(b"\n", b"\r\n")), (b"a\r", b"\rc\r")],
)
def test_editing_keeps_line_endings_marks_and_permissions(client, write, before, after):
    os.chmod(write("a", before), 0o750)
    act(client, "files/edit", "a", text="\nc\n", digest=digest_of(client, "a"))
    assert Path("a").read_bytes() == after
    assert os.stat("a").st_mode & 0o777 == 0o750


def test_editing_never_loses_someone_elses_change(client, write):
    digest = digest_of(client, write("a", "one"))
    write("a", "theirs")
    assert "has changed" in act(client, "files/edit", "a", 409, text="mine", digest=digest).text
    assert Path("a").read_text() == "theirs"


@pytest.mark.parametrize(
    "content", [b"caf\xe9", "a".encode("utf-16-le"), b"a\r\nb\n", b"a" * (2 << 20)], ids=len
)
def test_what_editing_would_damage_is_refused(client, write, content):
    assert client.get("files/edit", params={"path": write("a", content)}).status_code == 400


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a", bytes), ("a.gz", gzip.compress), ("a.bz2", bz2.compress), ("a.xz", lzma.compress)],
)
def test_the_pages_of_a_preview_add_up_to_the_file(client, write, monkeypatch, name, pack):
    monkeypatch.setattr(preview, "PAGE", 1000)
    monkeypatch.setattr(preview, "_OVERRUN", 100)
    chance = random.Random(1)
    text = "".join("é€😀a"[n % 4] * chance.choice([0, 3, 20, 700]) + "\n" for n in range(40))
    write(name, pack(text.encode()))
    pages = [look(client, "files", path=name)]
    while 'rel="next" href' in pages[-1]:
        pages.append(look(client, "files", path=name, page=len(pages) + 1))
    assert len(pages) > 10
    assert "".join(map(excerpt_in, pages)) == text


def test_previews_of_awkward_files(client, write):
    with open("huge", "wb") as file:
        file.seek(50 << 30)
        file.write(b"the end")
    assert excerpt_in(look(client, "files", path="huge", page=10**9)).endswith("the end")
    assert excerpt_in(look(client, "files", path="huge")).startswith("0000000000  00 00")
    assert "The file is empty" in look(client, "files", path=write("empty", ""))
    assert "not gzip" in client.get("files", params={"path": write("a.gz", "plain text")}).text
    os.mkfifo("pipe")
    assert "not a regular file" in client.get("files?path=pipe").text


def test_an_upload_that_is_cut_short_leaves_the_old_file(serve, write):
    def half():
        yield b"x" * 100_000
        eventually(lambda: len(os.listdir()) == 2)
        raise InterruptedError

    write("a", "old")
    with visiting(serve()) as client, pytest.raises(InterruptedError):
        upload(client, "", "a", half(), replace=True)
    eventually(lambda: os.listdir() == ["a"])
    assert Path("a").read_text() == "old"
