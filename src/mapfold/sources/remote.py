"""Finding input on HDFS and S3, by the same rules as on this machine."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import has_magic
from typing import IO, NamedTuple

from mapfold.model.errors import JobError, UsageError, did_you_mean
from mapfold.model.settings import Settings
from mapfold.sources.folders import is_hidden
from mapfold.storage.paths import RemotePath, remote_path
from mapfold.storage.store import Entry


class RemoteFile(NamedTuple):
    name: str
    path: RemotePath
    size: int

    @property
    def location(self) -> str:
        return self.path.url

    def open(self) -> IO[bytes]:
        try:
            return self.path.open()
        except (FileNotFoundError, PermissionError) as error:
            raise JobError(f"cannot read it: {error.strerror}", self.name) from None


def find(url: str, settings: Settings) -> list[RemoteFile]:
    """The files that `url` means, by name."""
    path = remote_path(url, settings.properties)
    try:
        return [file for match in _expand(path) for file in _walk(*match)]
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None


def _expand(pattern: RemotePath) -> list[tuple[RemotePath, Entry]]:
    if entry := pattern.stat():
        return [(pattern, entry)]
    if not has_magic(pattern.path):
        names = [each.name for each in pattern.parent.children()] if pattern.parent.stat() else []
        raise UsageError(f"the input {pattern} does not exist.{did_you_mean(pattern.name, names)}")
    # Listing starts at the last plain folder, since those above it may be closed to this user.
    base, parts = pattern, list[str]()
    while has_magic(base.path):
        base, parts = base.parent, [base.name, *parts]
    top = base.stat()
    if not (matches := list(_match(base, top, [parts])) if top else []):
        raise UsageError(f"no file matches {pattern}")
    return matches


def _match(
    path: RemotePath, entry: Entry, patterns: list[list[str]]
) -> Iterator[tuple[RemotePath, Entry]]:
    """`patterns` are the ways in which the rest could match. A match is not searched further."""
    for parts in patterns:  # grows as it is read
        if parts[:1] == ["**"] and parts[1:] not in patterns:
            patterns.append(parts[1:])
    if [] in patterns:
        yield path, entry
    elif entry.is_folder:
        for child in path.children():
            rest = [
                parts if parts[0] == "**" else parts[1:]
                for parts in patterns
                if fnmatchcase(child.name, parts[0])
                and (is_hidden(parts[0]) or not is_hidden(child.name))
            ]
            if rest:
                yield from _match(path / child.name, child, rest)


def _walk(path: RemotePath, entry: Entry) -> Iterator[RemoteFile]:
    if not entry.is_folder:
        yield RemoteFile(str(path), path, entry.size)
        return
    for child in path.children():
        if not is_hidden(child.name):
            yield from _walk(path / child.name, child)
