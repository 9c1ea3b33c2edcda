"""Byte-order marks and Ctrl-Z, in files that were saved on Windows and then joined."""

import gzip
import random

import pytest

from mapfold import Text
from mapfold.sources import blocks
from tests.sources.reading import UNSPLIT, count_lines, each_tier, numbered, records

BOM, CTRL_Z = "\ufeff", "\x1a"


@pytest.mark.parametrize("size", [UNSPLIT, 1, 2, 5])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last", ["", CTRL_Z, CTRL_Z * 3])
@pytest.mark.parametrize("format", ["lines", "jsonl"])
def test_joined_files_read_as_the_clean_ones_do(write, format, last, ending, size):
    files = [text.replace("\n", ending) for text in ('"Ann"\n"Bob"\n', "", '"Ann"\n', '"Cy"')]
    clean = numbered(write("clean", "".join(files)), format=format)
    joined = "".join(BOM + text + last for text in files)
    for text in (joined, joined.removeprefix(BOM)):
        assert numbered(write("joined", text), size, format=format) == clean
    assert numbered(write("in.gz", gzip.compress(joined.encode())), format=format) == clean
    wide = write("wide", joined.encode("utf-16-le"))
    assert numbered(wide, size, format=format, encoding="utf-16") == clean


@pytest.mark.parametrize("size", [UNSPLIT, 1, 7])
def test_a_row_of_csv_may_begin_with_a_mark_and_a_quote(write, size):
    name = write("in.csv", f'{BOM}name,n\nAnn,1\n{BOM}"Ann, B",2\nBob,3\n{CTRL_Z}')
    assert [row["name"] for row in records(name, size, format="csv")] == ["Ann", "Ann, B", "Bob"]


@each_tier
def test_a_job_sees_one_spelling(write, tier):
    name = write("in", f"{BOM}Ann\r\nBob\r\n{BOM}Ann\r\n{CTRL_Z}")
    assert dict(count_lines(name, split_size=9, **tier)) == {"Ann": 2, "Bob": 1}


@pytest.mark.parametrize("line", ["你好\uff0c世界", "\uff0c\0"])
def test_a_mark_is_found_among_characters_that_begin_like_it(write, line):
    half = f"{line}\n" * 60_000
    assert records(write("in", half + BOM + half)) == [line] * 120_000


def test_elsewhere_they_are_data(write):
    lines = [f"a{BOM}b{BOM}", f"{CTRL_Z}c{CTRL_Z}", CTRL_Z, "\uff0c\ufefe"]
    for size in (UNSPLIT, 1):
        assert records(write("in", "\n".join(lines)), size) == lines


@pytest.mark.parametrize("format", ["lines", Text(";")])
def test_where_blocks_and_splits_begin_does_not_matter(write, monkeypatch, format):
    rng = random.Random(0)
    monkeypatch.setattr(blocks, "_spare", [])
    for _ in range(300):
        name = write("in", "".join(rng.choices(["a", ";", "\n", "\r", BOM, CTRL_Z], k=30)))
        whole = numbered(name, format=format)
        with monkeypatch.context() as small:
            small.setattr(blocks, "_spare", [])
            small.setattr(blocks, "BLOCK_SIZE", rng.randint(1, 9))
            assert numbered(name, rng.randint(1, 40), format=format) == whole
