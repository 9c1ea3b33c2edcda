"""An output folder on HDFS or S3, which holds `_SUCCESS` only while it is whole.

Work is staged beside it, in `.NAME.mapfold/RUN`. Nothing can tell whether an earlier run is still
alive, so a new run clears its work away, and it then fails rather than commit.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from mapfold.model.encodings import Encoding
from mapfold.model.errors import JobError, TransientError, UsageError
from mapfold.model.settings import Settings
from mapfold.sinks.base import BadRecord, Parts, Target, all_pieces
from mapfold.sinks.directory import (
    BAD_RECORDS,
    SUCCESS,
    bad_line,
    check_replaceable,
    is_partition,
    stage_name,
)
from mapfold.sinks.encoders import Encoder, PieceFiles, PieceWriter
from mapfold.sinks.written import Uploaded, Written, for_outline, upload_part, whole_outline
from mapfold.storage.paths import RemotePath, exact_path, is_remote, remote_path
from mapfold.system.folders import unique_path
from mapfold.system.processes import uninterrupted
from mapfold.system.threads import concurrently


class RemoteTarget(NamedTuple):
    """Pieces are local files until a part's worth of them is uploaded."""

    pieces: PieceFiles
    stage: RemotePath
    #: That of the whole output, once it is known (see `written`).
    outline: bytes = b""

    @property
    def encodings(self) -> Sequence[Encoding]:
        return self.pieces.encodings

    def open(self) -> PieceWriter:
        return self.pieces.open()


class RemoteSink:
    def __init__(self, url: str, encoder: Encoder, settings: Settings, scratch: str) -> None:
        self._output = output = remote_path(url, settings.properties)
        if not output.name:
            raise UsageError(f"{output} is the top folder; write to a folder inside it")
        self._written = exact_path(url.rstrip("/"), settings.properties)
        self._overwrite = settings.overwrite
        self._runs = output.parent / stage_name(output.name)
        self._stage = self._runs / os.urandom(8).hex()
        self._target = RemoteTarget(PieceFiles(scratch, encoder), self._stage)
        self._begun = False

    def begin(self, inputs: Sequence[str]) -> Target:
        try:
            if self._written != self._output and self._written.stat():
                raise UsageError(f"{self._written} exists, but no output's name holds // . or ..")
            if self._runs.stat():
                for run in self._runs.children():
                    self._restore(self._runs / run.name)
            self._check(inputs)
            self._runs.delete()
            self._begun = True
            (self._stage / "running").write(b"")
        except OSError as error:
            raise UsageError(f"cannot write {self._output}: {error.strerror}") from None
        return self._target

    def commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int:
        try:
            return self._commit(parts, bad)
        except OSError as error:
            raise JobError(f"cannot write {self._output}: {error.strerror}") from None

    def close(self) -> None:
        if self._begun:
            # If the storage is failing, the next run does this instead.
            with uninterrupted(), suppress(OSError, TransientError):
                if self._restore(self._stage):
                    self._stage.delete()
                if not self._runs.children():
                    self._runs.delete()

    def _commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int:
        new, scratch = self._stage / "new", self._target.pieces.folder
        self._check_not_replaced()
        new.make_folder()
        uploaded = self._uploaded(parts)
        folders = {name.rpartition("/")[0] for name in uploaded} - {""}
        concurrently(lambda folder: (new / folder).make_folder(), sorted(folders))
        suffix = self._target.pieces.encoder.suffix
        concurrently(lambda name: uploaded[name].path.move(new / (name + suffix)), [*uploaded])
        if bad:
            with open(unique_path(scratch, "bad"), "x+b") as file:
                file.writelines(map(bad_line, bad))
                file.seek(0)
                (new / BAD_RECORDS).upload(file)
        (new / SUCCESS).write(b"")
        self._check(())
        self._check_not_replaced()
        if self._output.stat():
            self._output.move(self._stage / "old")
        (self._stage / "moving").write(b"")
        self._publish(new)
        return sum(part.size for part in uploaded.values())

    def _uploaded(self, parts: Parts) -> dict[str, Uploaded]:
        """Each part by its name, which may begin with folders."""
        files, pieces = self._target.pieces, all_pieces(parts)
        if not (pieces and isinstance(pieces[0], Written)):
            parts = files.encoder.divide(parts)
            files = files._replace(encoder=files.encoder.for_output(all_pieces(parts)))
            return {name: upload_part(files, own, self._stage) for name, own in parts.items()}
        written: dict[str, Written] = {name: own for name, (own,) in parts.items()}
        uploaded = {
            folder + name: part
            for name, own in written.items()
            for folder, part in own.parts.items()
        }
        # Of the parts that have no rows, `divide` keeps those that should exist all the same.
        empty = [*files.encoder.divide({name: [] for name in written if not written[name].parts})]
        files = for_outline(files, whole_outline(pieces))
        made = concurrently(lambda _: upload_part(files, [], self._stage), empty)
        return uploaded | dict(zip(empty, made))

    def _publish(self, new: RemotePath) -> None:
        """A move may fail after it has had its effect, so what is there afterwards decides."""
        whole = _sizes(new)
        try:
            new.move(self._output)
        except (TransientError, FileNotFoundError, PermissionError):
            try:
                self._check_not_replaced()
                arrived = (self._output / SUCCESS).stat() and _sizes(self._output) == whole
            except TransientError as error:
                raise JobError(
                    f"the storage failed as the output was put in place: {error}. "
                    f"If {self._output / SUCCESS} exists, the folder holds this run's whole output"
                ) from None
            if not arrived:
                raise

    def _restore(self, stage: RemotePath) -> bool:
        """Undo a commit that stopped part of the way. On S3, that may be in mid-copy.

        False if the stage has to be kept, since it holds the only copy of the earlier output.
        """
        if not stage.stat() or (self._output / SUCCESS).stat():
            return True
        old, moving = stage / "old", (stage / "moving").stat()
        has_old = (old / SUCCESS).stat()
        # Once the new folder has left, the commit is done, whatever became of the output since.
        if not ((stage / "new" / SUCCESS).stat() if moving else has_old):
            return True
        if self._output.stat():
            ours = {
                entry.name
                for folder in (old, stage / "new")
                if folder.stat()
                for entry in folder.children()
            }
            if any(entry.name not in ours for entry in self._output.children()):
                return not has_old  # Someone has put other files there since.
            self._output.delete()
        if has_old:
            old.move(self._output)
        return True

    def _check(self, inputs: Sequence[str]) -> None:
        output = self._output
        if not (entry := output.stat()):
            return
        if not entry.is_folder:
            raise UsageError(f"{output} is a file. The output is a folder: choose another name")
        check_replaceable(str(output), _entries(output), self._overwrite)
        for url in filter(is_remote, inputs):
            if exact_path(url, {}).may_be_under(output):
                raise UsageError(f"{output} holds this job's input, so it cannot be overwritten")

    def _check_not_replaced(self) -> None:
        if not (self._stage / "running").stat():
            raise JobError(f"a later run has started writing {self._output}")


def _sizes(folder: RemotePath) -> dict[str, int]:
    return {entry.name: entry.size for entry in folder.children() if not entry.is_folder}


def _entries(folder: RemotePath) -> Iterator[str]:
    """As `directory._entries`."""
    for name, _, is_folder, *_ in folder.children():
        yield name + "/" * (is_folder and is_partition(name))
        if is_folder and is_partition(name):
            yield from (f"{name}/{entry}" for entry in _entries(folder / name))
        elif is_folder and name.startswith(("part-", "_", ".")):
            yield from (f"{name}/{child.name}" for child in (folder / name).children())
