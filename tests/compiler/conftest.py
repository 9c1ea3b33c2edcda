from pathlib import Path

import pytest

from mapfold.compiler.codecs import LAYOUTS, classes
from mapfold.tasks.reducing import _ReduceTask


@pytest.fixture(autouse=True)
def _no_classes_met():
    """A class is left to Python if this process has met another of its name."""
    for known in (LAYOUTS, classes._KEYS, classes._NUMBERS, classes._MEMBERS):
        known.clear()


@pytest.fixture
def reduced_in_python(write, monkeypatch):
    """The steps in which Python has reduced any key, as the workers note them."""
    path, reduce = Path(write("reduced", "")).resolve(), _ReduceTask._reduce

    def noting(task, frame):
        with open(path, "a") as file:
            file.write(str(task._plan.number))
        reduce(task, frame)

    monkeypatch.setattr(_ReduceTask, "_reduce", noting)
    return lambda: set(path.read_text())
