import gc
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytest_plugins = ["tests.services"]

MAPFOLD = str(Path(sys.executable).with_name("mapfold"))
SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, tmp_path_factory, monkeypatch):
    """Each test runs in an empty folder, with a history of its own, and hides no compiler fault."""
    monkeypatch.chdir(tmp_path)
    # A job's folder joins the path, and every later import, in hosts too, would search it.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("MAPFOLD_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("MAPFOLD_STRICT_COMPILER", "1")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return SHARED


@pytest.fixture
def write(tmp_path):
    """Make a file from bytes, or from text that may be indented. Returns its name."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = (textwrap.dedent(content) if name.endswith(".py") else content).encode()
        path.write_bytes(content)
        return name

    return write


@pytest.fixture
def cli():
    """Run the real command, and check its exit status."""

    def cli(*arguments, status=0, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [MAPFOLD, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == status, done.stderr
        return done

    return cli


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests kill daemons and set fail points, so those that use a service take turns."""
    for item in items:
        marked = item.get_closest_marker("cluster") or item.get_closest_marker("mongodb")
        if marked or {"hadoop", "spark", "mongodb", "s3"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("services"))


def pytest_collection_finish():
    """Compiling makes many objects, and each full collection would walk every imported library."""
    gc.freeze()
    gc.set_threshold(50_000)
