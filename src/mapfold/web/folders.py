"""Listing and changing folders, alike on this machine, HDFS and S3."""

import errno
import os
import re
from contextlib import suppress
from operator import attrgetter
from typing import BinaryIO, NamedTuple

from mapfold.model.errors import MapfoldError, UsageError
from mapfold.storage.paths import RemotePath
from mapfold.storage.store import Entry
from mapfold.web.local import LocalPath
from mapfold.web.roots import OutsideRoots, Place

#: The names of the uploads that are under way.
_drafts: set[str] = set()


class Item(NamedTuple):
    place: Place
    #: folder, file, collection, or "link" for one that is broken or leads out of the root.
    kind: str
    size: int | None = None
    modified: float | None = None


def entries(folder: Place, text: str = "", sort: str = "") -> list[Entry]:
    """Those with `text` in their name: folders first, and `booth-2` before `booth-10`.

    `sort` is `name`, `size` or `modified`, with a `-` before it for the reverse.
    """
    found = folder.database.children() if folder.database else folder.path.children()
    text, digits, field = text.strip().casefold(), re.compile(r"\d+"), sort.removeprefix("-")
    listed = [
        entry
        for entry in found
        # A link to any of these S3 names would lead to another key.
        if entry.name not in (".", "..") and "/" not in entry.name
        if text in entry.name.casefold() and entry.name not in _drafts
    ]
    listed.sort(key=lambda entry: digits.sub(lambda n: n[0].zfill(20), entry.name.casefold()))
    if field in ("size", "modified"):
        if folder.is_local:
            path = folder.path
            listed = [_measured(path, entry) for entry in listed]
        listed.sort(key=attrgetter(field), reverse=field != sort)
    elif field != sort:
        listed.reverse()
    return sorted(listed, key=lambda entry: not entry.is_folder)


def _measured(folder: LocalPath | RemotePath, entry: Entry) -> Entry:
    found = (folder / entry.name).stat() or entry
    return entry._replace(size=0 if entry.is_folder else found.size, modified=found.modified)


def describe(folder: Place, entry: Entry) -> Item:
    place = Place(folder.root, (*folder.parts, entry.name))
    if folder.database:
        return Item(place, "collection")
    size, modified = entry.size, entry.modified / 1000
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


def rename(place: Place, typed: str) -> Place:
    """`typed` is a path from its folder or, after `/`, from the root. A final `/` means into."""
    target = Place(place.root) if typed.startswith("/") else place.parent
    for name in (names := typed.split("/")):
        if name == ".." and not target.parts:
            raise OutsideRoots(typed)
        target = target.parent if name == ".." else target if name in ("", ".") else target / name
    if names[-1] in ("", ".", ".."):
        target /= place.name
    elif target != place and (taken := target.own_path.stat()) and taken.is_folder:
        problem = f"it already exists. To move into that folder, write {typed}/"
        raise FileExistsError(errno.EEXIST, problem, target.name)
    if target.parts[: len(place.parts)] == place.parts:
        raise UsageError(f"{place.name} cannot be moved onto or into itself")
    if target.parent.parts and not ((folder := target.parent.path.stat()) and folder.is_folder):
        raise FileNotFoundError(errno.ENOENT, "no such folder", target.parent.location)
    place.own_path.move(_vacant(target))  # type: ignore[arg-type]
    return target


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
    _drafts.add(name := f".upload-{os.urandom(8).hex()}")
    draft = place.parent.path / name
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
    finally:
        _drafts.remove(name)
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
