"""Listing and changing folders, alike on this machine, HDFS and S3."""

import errno
import os
import re
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from mapfold.model.errors import MapfoldError, UsageError
from mapfold.storage.paths import RemotePath
from mapfold.storage.store import Entry
from mapfold.web.local import LocalPath
from mapfold.web.roots import OutsideRoots, Place


class Item(NamedTuple):
    place: Place
    #: folder, file, collection, or "link" for one that is broken or leads out of the root.
    kind: str
    size: int | None = None
    modified: float | None = None


def entries(folder: Place, text: str = "") -> list[Entry]:
    """Those with `text` in their name: folders first, and `booth-2` before `booth-10`."""
    found = folder.database.children() if folder.database else folder.path.children()
    text, digits = text.casefold(), re.compile(r"\d+")

    def order(entry: Entry) -> tuple[bool, str]:
        return not entry.is_folder, digits.sub(lambda n: n[0].zfill(20), entry.name.casefold())

    # A link to any of these S3 names would lead to another key.
    listed = (entry for entry in found if entry.name not in (".", "..") and "/" not in entry.name)
    return sorted((entry for entry in listed if text in entry.name.casefold()), key=order)


def describe(folder: Place, entry: Entry) -> Item:
    place = Place(folder.root, (*folder.parts, entry.name))
    if folder.database:
        return Item(place, "collection")
    size, modified = entry.size, None
    if place.is_local:
        try:
            status = os.stat(place.path.path)
        except (OutsideRoots, OSError):
            return Item(place, "link")
        size, modified = status.st_size, status.st_mtime
    if entry.is_folder:
        return Item(place, "folder", None, modified)
    return Item(place, "file", size, modified)


def make_folder(place: Place) -> None:
    path = _vacant(place)
    if _is_s3(path):
        # S3 has no folders. Consoles mark an empty one with a key that ends in a slash.
        assert isinstance(path, RemotePath)
        (path / "").write(b"")
    else:
        path.make_folder()


def rename(place: Place, target: Place) -> None:
    if target.root != place.root:
        raise UsageError("a file can be moved only within its root")
    if target.parts[: len(place.parts)] == place.parts:
        raise UsageError(f"{place.name} cannot be moved onto or into itself")
    if not target.parent.entry().is_folder:
        raise UsageError(f"{target.parent.location} is not a folder")
    place.own_path.move(_vacant(target))  # type: ignore[arg-type]


def store(place: Place, content: BinaryIO, replace: bool) -> None:
    """The file appears whole or not at all, so that no job reads half an upload."""
    old = place.path.stat() if replace else None
    if old and old.is_folder:
        raise UsageError(f"{place.name} is a folder")
    path = place.path if old else _vacant(place)
    if _is_s3(path):
        path.upload(content)
        return
    # Jobs skip names that start with a dot.
    draft = place.parent.path / f".upload-{os.urandom(8).hex()}"
    try:
        draft.upload(content)
        if old and isinstance(draft, LocalPath) and isinstance(path, LocalPath):
            draft.replace(path)
        elif not old:
            draft.move(path)  # type: ignore[arg-type]
    except BaseException:
        with suppress(OSError, MapfoldError):
            draft.delete()
        raise
    if old and isinstance(draft, RemotePath) and isinstance(path, RemotePath):
        # Should this stop halfway, the new content survives as the draft.
        path.delete()
        draft.move(path)


def _vacant(place: Place) -> LocalPath | RemotePath:
    if (path := place.own_path).stat():
        raise FileExistsError(errno.EEXIST, "it already exists", place.name)
    return path


def _is_s3(path: LocalPath | RemotePath) -> bool:
    return isinstance(path, RemotePath) and path.scheme.startswith("s3")
