"""A fault in the compiler costs users only speed. Under test, it fails the job."""

import pytest

JOB = """
import ctypes
from mapfold.compiler.kernels import JobKernel

JobKernel.export = lambda *_: {}

def mapper(line):
    yield line, 1
"""
FAULTS = [
    ("1 / 0", "the compiler failed with ZeroDivisionError", "ZeroDivisionError"),
    ("ctypes.string_at(8)", "trying again without compiling", "SIGSEGV"),
]


@pytest.mark.parametrize(("fault", "notice", "error"), FAULTS)
def test_only_tests_see_a_fault(cli, write, monkeypatch, fault, notice, error):
    job, data = write("job.py", JOB.format(fault)), write("in", "a\n")
    command = ("run", job, data, "--compile-above", 0, "--attempts", 2)
    assert error in cli(*command, status=1).stderr
    monkeypatch.delenv("MAPFOLD_STRICT_COMPILER")
    done = cli(*command)
    assert done.stdout == "a\t1\n"
    assert notice in done.stderr
