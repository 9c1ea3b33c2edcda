"""Seeing a running mapper read what its key does not cover. It cannot be undone in a process."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any

from mapfold.analysis.fingerprints import shared_generators
from mapfold.analysis.own import is_installed, is_mapfold
from mapfold.analysis.surroundings import CHANCE, CLOCK, ENVIRONMENT
from mapfold.engines.cache.keys import TIME_ZONES, Key
from mapfold.model.steps import Reason

#: Python's audit events, by the word before the first dot.
_OUTWARD = {
    **dict.fromkeys(("os", "glob", "pathlib", "shutil", "tempfile"), "uses the file system"),
    **dict.fromkeys(("socket", "urllib", "http"), "uses the network"),
    "sqlite3": "uses a database",
    "subprocess": "runs a program",
}
#: What these do on the mapper's behalf has no bearing on its pairs.
_ASIDE = {"importlib", "_frozen_importlib", "linecache", "logging", "traceback", "warnings"}
_PACKAGES = {"site-packages", "dist-packages"}


class Guard:
    def __init__(self, key: Key, side_files: Collection[str]) -> None:
        self._reason: Reason | None = None
        self._files, self._has_libraries = key.files, key.has_libraries
        self._modules = set(sys.modules)
        self._readable = tuple(f"{os.path.realpath(path)}/" for path in (*side_files, *TIME_ZONES))
        self._generators = list(shared_generators()) if key.has_libraries else []
        self._chance = pickle.dumps(self._generators)
        sys.addaudithook(self._audit)
        # The job's own code, and its use of the standard library, have been read.
        if key.has_libraries:
            for name in ("time", "time_ns", "monotonic", "perf_counter"):
                self._trap(time, name, CLOCK)
            for name in ("__getitem__", "__iter__"):
                self._trap(type(os.environ), name, ENVIRONMENT)
            self._trap(os, "urandom", CHANCE)

    @property
    def reason(self) -> Reason | None:
        """The first thing that it has seen. The mapper may remember that for all later files."""
        if not self._reason and pickle.dumps(self._generators) != self._chance:
            self._reason = Reason(f"a library {CHANCE} for the mapper")
        for name in sorted(sys.modules.keys() - self._modules):  # As unpickling may import.
            self._modules.add(name)
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if file and not (self._reason or is_installed(file)):
                self._reason = Reason(f"the mapper loads {name}, which the job does not import")
        return self._reason

    def _trap(self, owner: object, name: str, text: str) -> None:
        real: Callable[..., Any] = getattr(owner, name)

        def trapped(*arguments: Any) -> Any:
            if place := self._caller():
                self._reason = place._replace(text=text)
            return real(*arguments)

        setattr(owner, name, trapped)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if (place := self._caller()) and (text := self._opening(*arguments)):
                self._reason = place._replace(text=text)
        elif (text := _OUTWARD.get(event.partition(".")[0])) and (place := self._caller()):
            is_listing = event in ("os.listdir", "os.scandir")
            if not is_listing or self._opening(arguments[0] or ".", None, os.O_RDONLY):
                self._reason = place._replace(text=text)

    def _opening(self, path: Any, mode: object, flags: int) -> str | None:
        if isinstance(path, int):
            return "opens a file by its descriptor"
        name = os.fsdecode(path)
        if flags & (os.O_WRONLY | os.O_RDWR):
            return f"writes to {name}"
        real = os.path.realpath(name)
        is_library = self._has_libraries and _PACKAGES.intersection(real.split("/"))
        if is_library or f"{real}/".startswith(self._readable):
            return None
        return f"opens {name}, which is not a side file (see --file)"

    def _caller(self) -> Reason | None:
        """The line of the job's that led here, if one did and nothing has been seen before."""
        frame: FrameType | None = None if self._reason else sys._getframe(2)
        while frame:
            file = frame.f_code.co_filename
            if file in self._files:
                return Reason("", file, frame.f_lineno)
            if is_mapfold(file) or str(frame.f_globals.get("__name__")).partition(".")[0] in _ASIDE:
                return None
            frame = frame.f_back
        return None
