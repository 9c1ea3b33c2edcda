"""The manual's examples run, and it names every command and option."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mapfold.cli.main import COMMANDS
from mapfold.config.declared import INPUT_NAMES, OUTPUT_NAMES
from mapfold.config.options import ALIASES
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.settings import OPTIONS

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["tutorial.md", "jobs.md", "running.md", "speed.md", "cache.md", "cookbook.md"]


def run_session(text, write):
    """A `cat` of a file that does not exist yet is how a page gives its input."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        words = command.split()
        if words[0] == "cat" and not os.path.exists(words[1].partition("/part-")[0]):
            write(words[1], shown)
            continue
        done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
        assert shown or done.returncode == 0, done.stderr
        if not doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS):
            assert done.stdout == shown, done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(write, monkeypatch, page):
    monkeypatch.setattr(sys, "path", list(sys.path))
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (DOCS / page).read_text())
    assert "console" in dict(blocks)
    for language, text in blocks:
        if language == "console":
            run_session(text, write)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
            assert doctest.DocTestRunner().run(examples).failed == 0
        elif language:
            write(text.split()[1], text)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_flag_is_in_the_manual(cli, command):
    assert f"`mapfold {command}`" in (DOCS / "running.md").read_text()
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    flag = r"(?<![\w-])--?[a-zA-Z][\w-]*"
    known = {"-h", *re.findall(flag, manual)}
    options = re.findall(r"(?m)^  (-.*?)(?:  |$)", cli(command, "--help").stdout)
    assert options
    assert [option for option in options if known.isdisjoint(re.findall(flag, option))] == []


def test_every_option_is_listed_with_its_property():
    page = (DOCS / "running.md").read_text()
    listed = re.findall(r"(?m)^\| `(--[\w-]+)[^|]*\| `(mapfold[\w.]+)", page)
    assert dict(listed) == {option.flag: option.property for option in OPTIONS.values()}
    names = [*ALIASES, *INPUT_NAMES, *OUTPUT_NAMES, *shipped_jobs()]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), page
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], page
