"""Importing pyarrow quickly, and without threads, where the process is mapfold's own.

pyarrow imports NumPy if it is installed, which takes twice as long as pyarrow itself and starts
threads. Once imported without it, pyarrow can never use it. So it is left out only for a job that
provably cannot come to need it.
"""

import os
import sys
from collections.abc import Callable

from mapfold.system import processes

#: Read as pyarrow loads. This allocator's thread would otherwise start, even if it is never used.
_ALLOCATOR = "JE_ARROW_MALLOC_CONF"
_needs_no_numpy: list[Callable[[], bool]] = [lambda: False]


def leave_out_numpy_if(condition: Callable[[], bool]) -> None:
    _needs_no_numpy[0] = condition


def starts_no_threads() -> bool:
    """Whether a process that has yet to fork may call `import_pyarrow`."""
    return processes.is_ours() and ("numpy" in sys.modules or _needs_no_numpy[0]())


def import_pyarrow() -> None:
    """After this, `import pyarrow` costs nothing. Raises ImportError."""
    if "pyarrow" in sys.modules or not starts_no_threads():
        __import__("pyarrow")
        return
    hides, sets = "numpy" not in sys.modules, _ALLOCATOR not in os.environ
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    os.environ.setdefault(_ALLOCATOR, "background_thread:false")
    try:
        __import__("pyarrow")
    finally:
        if hides:
            del sys.modules["numpy"]
        if sets:
            del os.environ[_ALLOCATOR]
