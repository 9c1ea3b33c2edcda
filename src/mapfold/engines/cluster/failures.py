"""A folder in which attempts that fail say why, while their job still runs."""

import os
from contextlib import suppress

from mapfold.engines.cluster.messages import Failure, from_line, to_line
from mapfold.storage.paths import RemotePath


def post(failure: Failure, staging: RemotePath, box: str) -> None:
    # Renamed into place, so that the driver never reads half of it.
    draft = staging / os.urandom(8).hex()
    draft.write(to_line(failure))
    draft.move(staging / box / draft.name)


class FailureBox:
    """The driver's side. Without a folder, it stays empty."""

    def __init__(self, folder: RemotePath | None) -> None:
        self._folder = folder
        #: Within the staging folder.
        self.name = folder.name if folder else ""
        self._seen: dict[str, Failure] = {}
        if folder:
            folder.make_folder()

    def read(self) -> list[Failure]:
        if folder := self._folder:
            with suppress(FileNotFoundError):  # On object storage, there is no empty folder.
                for name in {entry.name for entry in folder.children()} - self._seen.keys():
                    with (folder / name).open() as file:
                        self._seen[name] = from_line(file.read())
        return list(self._seen.values())
