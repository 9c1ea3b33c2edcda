"""An output that is one file on HDFS or S3. It is staged as a folder is, and moved into place."""

from collections.abc import Sequence

from mapfold.model.errors import TransientError
from mapfold.sinks.base import BadRecord, Parts, Target, all_pieces
from mapfold.sinks.encoders import PieceFiles
from mapfold.sinks.file import check_file
from mapfold.sinks.remote import RemoteSink
from mapfold.sinks.written import upload_part
from mapfold.storage.paths import RemotePath, exact_path, is_remote


class RemoteFileSink(RemoteSink):
    def begin(self, inputs: Sequence[str]) -> Target:
        """No task can upload a part by itself, since the file joins them all."""
        super().begin(inputs)
        return self._target.pieces

    def _commit(self, parts: Parts, bad: Sequence[BadRecord]) -> int:
        self._check_not_replaced()
        (scratch, encoder), pieces = self._target.pieces, all_pieces(parts)
        files = PieceFiles(scratch, encoder.for_output(pieces))
        file, new = upload_part(files, pieces, self._stage), self._stage / "new"
        file.path.move(new)
        self._check(())
        self._check_not_replaced()
        if self._output.stat():
            self._output.move(self._stage / "old")
        try:
            new.move(self._output)
        except (TransientError, FileNotFoundError, PermissionError):
            # A move may fail after it has had its effect.
            self._check_not_replaced()
            if not (entry := self._output.stat()) or entry.size != file.size:
                raise
        return file.size

    def _restore(self, stage: RemotePath) -> bool:
        """Undo a replacement that stopped between its two moves."""
        if (stage / "old").stat() and (stage / "new").stat() and not self._output.stat():
            (stage / "old").move(self._output)
        return True

    def _check(self, inputs: Sequence[str]) -> None:
        if entry := self._output.stat():
            read = {exact_path(url, {}).identity for url in filter(is_remote, inputs)}
            is_input = self._output.identity in read
            check_file(str(self._output), not entry.is_folder, is_input, self._overwrite)
