"""An output that is one file on this machine. It is staged as a folder is, and renamed."""

import os
from collections.abc import Sequence
from contextlib import suppress

from mapfold.model.errors import UsageError
from mapfold.sinks.base import BadRecord, Parts, all_pieces
from mapfold.sinks.directory import DirectorySink, rename, sync


class FileSink(DirectorySink):
    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int:
        pieces, path = all_pieces(parts), f"{self._new}/file"
        self._encoder.for_output(pieces).place(pieces, path)
        size = os.path.getsize(path)
        self._check(())
        if os.path.exists(self._path):
            sync(path)
            with suppress(OSError):  # Some mounts give every file the same mode.
                os.chmod(path, os.stat(self._path).st_mode)
        rename(path, self._path)
        return size

    def _check(self, inputs: Sequence[str]) -> None:
        if os.path.exists(self._path):
            is_input = any(_same_file(path, self._path) for path in inputs)
            check_file(self._name, os.path.isfile(self._path), is_input, self._overwrite)


def _same_file(one: str, other: str) -> bool:
    """Two spellings may name one file, on a disk that ignores case."""
    return os.path.exists(one) and os.path.samefile(one, other)


def check_file(name: str, is_file: bool, is_input: bool, overwrite: bool) -> None:
    """Refuse to replace what is there, unless told to and it is an ordinary file."""
    if not is_file:
        raise UsageError(
            f"{name} exists and is not a file. Remove it to get one file, "
            f"or write a folder of parts with -o {name}/"
        )
    if is_input:
        raise UsageError(f"{name} is this job's input, so it cannot be overwritten")
    if not overwrite:
        raise UsageError(f"the output {name} already exists. Use --overwrite to replace it")
