"""Importing pyarrow quickly, and without threads, where the process is mapfold's own.

pyarrow imports NumPy if it is installed, which takes twice as long as pyarrow itself and starts
threads. Once imported without it, pyarrow can never use it. So it is left out only for a job that
provably cannot come to need it.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from mapfold.system import processes

#: Read as pyarrow loads. One allocator's thread would start even if it were never used, and the
#: other would clear a huge page wherever it put a small buffer.
_SETTINGS = {"JE_ARROW_MALLOC_CONF": "background_thread:false", "MIMALLOC_ALLOW_THP": "0"}
#: pyarrow does without these if it must. The second only pickles users' own types.
_SLOW = ("numpy", "cloudpickle")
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
    hidden: dict[str, Any] = {name: None for name in _SLOW if name not in sys.modules}
    settings = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    sys.modules.update(hidden)
    os.environ.update(settings)
    try:
        __import__("pyarrow")
    finally:
        for name in hidden:
            del sys.modules[name]
        for name in settings:
            del os.environ[name]
