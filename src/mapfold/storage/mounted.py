"""A folder that every machine has at the same path, as over NFS or on a cluster of one."""

import os
import shutil
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from mapfold.storage.store import Entry, Fetch
from mapfold.system.folders import remove_tree


class Mounted:
    def __init__(self, scheme: str, authority: str, properties: Mapping[str, str]) -> None:
        pass

    def stat(self, path: str) -> Entry:
        return Entry(os.path.basename(path), os.path.getsize(path), os.path.isdir(path))

    def children(self, path: str) -> Iterator[Entry]:
        return (self.stat(os.path.join(path, name)) for name in os.listdir(path))

    def reader(self, path: str) -> tuple[Entry, Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(length)

        return self.stat(path), fetch

    def upload(self, file: BinaryIO, path: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as copy:
            shutil.copyfileobj(file, copy)

    def make_folder(self, path: str, mode: int) -> None:
        os.makedirs(path, mode, exist_ok=True)

    def move(self, source: str, target: str) -> None:
        if os.path.lexists(target):
            raise FileExistsError(f"{target} already exists")
        os.rename(source, target)

    def delete(self, path: str) -> None:
        remove_tree(path)
