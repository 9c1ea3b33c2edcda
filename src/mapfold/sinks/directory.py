"""An output folder on this machine, in Hadoop's layout, that appears whole or not at all.

Work is staged beside it, in `.NAME.mapfold`, so that one rename commits it. Claiming that
folder keeps out a second run, and lets the next run clear up after a killed one.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from mapfold.model.errors import JobError, UsageError
from mapfold.sinks.base import BadRecord, Parts, Target, all_pieces
from mapfold.sinks.encoders import Encoder, PieceFiles
from mapfold.sinks.text import to_json
from mapfold.system.folders import UNSUPPORTED, Claim, exchange, shortened
from mapfold.system.processes import uninterrupted

SUCCESS = "_SUCCESS"
BAD_RECORDS = "_bad/records.jsonl"


class DirectorySink:
    def __init__(self, name: str, encoder: Encoder, overwrite: bool) -> None:
        self._name = name
        self._path = os.path.realpath(os.path.expanduser(name))
        self._encoder = encoder
        self._overwrite = overwrite
        self._claim: Claim | None = None
        parent, leaf = os.path.split(self._path)
        self._stage = os.path.join(parent, stage_name(leaf))
        self._new, self._old = f"{self._stage}/new", f"{self._stage}/old"

    def begin(self, inputs: Sequence[str]) -> Target:
        try:
            if not os.path.isdir(self._stage):  # Else there is a killed run to clear up first.
                self._check(())
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            self._claim = Claim(self._stage, 0o700)
            self._restore()
            self._claim.clear()
            self._check(inputs)
            os.mkdir(self._new)
        except BlockingIOError as error:
            unsure = f". If none is, delete {self._stage}/.owner-*" if error.filename else ""
            raise UsageError(f"another run is writing {self._name}{unsure}") from None
        except OSError as error:
            raise UsageError(f"cannot write {self._name}: {error.strerror}") from None
        return PieceFiles(self._stage, self._encoder)

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int:
        parts = self._encoder.divide(parts)
        paths = [f"{self._new}/{name}{self._encoder.suffix}" for name in parts]
        encoder = self._encoder.for_output(all_pieces(parts))
        folders = self._make_folders(parts)
        for path, pieces in zip(paths, parts.values()):
            encoder.place(pieces, path)
        size = sum(map(os.path.getsize, paths))
        if bad:
            os.mkdir(os.path.dirname(f"{self._new}/{BAD_RECORDS}"))
            _write(f"{self._new}/{BAD_RECORDS}", map(bad_line, bad))
        _write(f"{self._new}/{SUCCESS}", ())
        self._check(())
        if os.path.exists(self._path):
            self._replace([*paths, *folders])
        else:
            rename(self._new, self._path)
        return size

    def close(self) -> None:
        if self._claim:
            with uninterrupted():
                self._restore()
                self._claim.remove()

    def _make_folders(self, parts: Iterable[str]) -> list[str]:
        above = {name[:at] for name in parts for at, letter in enumerate(name) if letter == "/"}
        for folder in sorted(above):
            try:
                os.mkdir(f"{self._new}/{folder}")
            except FileExistsError:
                raise JobError(
                    f"this disk cannot tell the folder {folder} from another partition's, "
                    "which differs only in case or accents"
                ) from None
        return [f"{self._new}/{folder}" for folder in above]

    def _replace(self, parts: list[str]) -> None:
        # The earlier output is about to go, so a power cut must find this one on disk.
        for path in [*parts, self._new]:
            sync(path)
        with suppress(OSError):  # Some mounts give every folder the same mode.
            os.chmod(self._new, os.stat(self._path).st_mode)
        if not exchange(self._new, self._path):
            rename(self._path, self._old)
            rename(self._new, self._path)

    def _restore(self) -> None:
        """Undo a replacement that stopped between its two renames."""
        halfway = os.path.exists(self._old) and os.path.exists(self._new)
        if halfway and not os.path.exists(self._path):
            os.rename(self._old, self._path)

    def _check(self, inputs: Sequence[str]) -> None:
        name, inside = self._name, self._path.rstrip("/") + "/"
        if not os.path.exists(self._path):
            return
        if not os.path.isdir(self._path):
            raise UsageError(f"{name} is a file. The output is a folder: choose another name")
        check_replaceable(name, _entries(self._path), self._overwrite)
        # Resolving a path looks at each folder above it, so that is done once for a folder's files.
        for path in {each if os.path.islink(each) else each.rpartition("/")[0] for each in inputs}:
            if f"{os.path.realpath(path)}/".startswith(inside):
                raise UsageError(f"{name} holds this job's input, so it cannot be overwritten")
        if os.path.ismount(self._path) or (os.getcwd() + "/").startswith(inside):
            example = os.path.join(name, "result")
            raise UsageError(f"{name} is in use and cannot be replaced; write to {example}")


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def rename(source: str, target: str) -> None:
    """NFS reports a failure if it has to send a rename again that had already been done."""
    moved = os.stat(source)
    try:
        os.rename(source, target)
    except OSError:
        if not (os.path.exists(target) and os.path.samestat(moved, os.stat(target))):
            raise


def stage_name(output: str) -> str:
    """A name holds at most 255 bytes, on disk and on HDFS."""
    return f".{shortened(output, 255 - len('..mapfold'))}.mapfold"


def _entries(folder: str) -> Iterator[str]:
    """With all that is in a partition, whose name gains a final slash.

    Other folders are looked into once, since one with the name of a part may hold anything.
    """
    for name in os.listdir(folder):
        is_folder = os.path.isdir(path := f"{folder}/{name}")
        if is_folder and is_partition(name) and not os.path.islink(path):
            yield from (f"{name}/{entry}" for entry in ["", *_entries(path)])
            continue
        yield name
        if is_folder and name.startswith(("part-", "_", ".")):
            yield from (f"{name}/{child}" for child in os.listdir(path))


def is_partition(name: str) -> bool:
    return "=" in name[1:]


def check_replaceable(name: str, entries: Iterable[str], overwrite: bool) -> None:
    """Refuse an existing folder, unless told to replace it and it holds only job output."""
    if not overwrite:
        raise UsageError(f"the output {name} already exists. Use --overwrite to replace it")
    import re

    entries = sorted(entries)
    ours = r"\.?(part-([mr]-)?\d+(\.\w+)*|_SUCCESS(\.crc)?)|\.DS_Store"
    ours += r"|_bad(/records\.jsonl|/\.DS_Store)?"
    ours += r"|([^/]+=[^/]*/)+(part-([mr]-)?\d+(\.\w+)*|\.DS_Store)?"
    foreign = [entry for entry in entries if not re.fullmatch(ours, entry)]
    if foreign or (entries and SUCCESS not in entries):
        raise UsageError(
            f"{name} holds {(foreign or entries)[0]}, which is not from a finished job. "
            "--overwrite replaces only an empty folder or earlier job output"
        )


def bad_line(bad: BadRecord) -> bytes:
    """A line of JSON. Bytes that were not text are kept as `\\udcXX` escapes."""
    try:
        return to_json(bad._asdict()).encode(errors="backslashreplace") + b"\n"
    except (TypeError, ValueError, RecursionError):  # An earlier step may yield any object.
        return bad_line(bad._replace(record=repr(bad.record)))


def _write(path: str, lines: Iterable[bytes]) -> None:
    with open(path, "wb") as file:
        file.writelines(lines)
