"""Finding input on HDFS and S3, by the same rules as on this machine."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import has_magic
from heapq import nlargest
from typing import IO, NamedTuple

from mapfold.model.errors import JobError, TransientError, UsageError, did_you_mean
from mapfold.model.settings import Settings
from mapfold.sources.folders import is_hidden
from mapfold.storage.paths import RemotePath, exact_path, remote_path
from mapfold.storage.store import Entry

#: On `hdfs://`, a checksum lets a file grow all through a long run. It costs a read, so only this
#: many of the newest files get one.
_MOST_CHECKSUMS = 100


class RemoteFile(NamedTuple):
    name: str
    path: RemotePath
    size: int
    #: The version that the whole run reads. None for a file that only this run writes.
    listed: Entry | None = None

    @property
    def location(self) -> str:
        return self.path.url

    def open(self) -> IO[bytes]:
        try:
            return self.path.open(self.listed)
        except (FileNotFoundError, PermissionError) as error:
            raise JobError(f"cannot read it: {error.strerror}", self.name) from None


def find(url: str, settings: Settings) -> list[RemoteFile]:
    """The files that `url` means, by name."""
    try:
        return _pinned([file for match in _matches(url, settings) for file in _walk(*match)])
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None


def _matches(url: str, settings: Settings) -> list[tuple[RemotePath, Entry]]:
    """An S3 key may hold `//`, but more often that comes of joining two paths."""
    exact, tidy = exact_path(url, settings.properties), remote_path(url, settings.properties)
    if exact != tidy:
        with suppress(UsageError, PermissionError):
            return _expand(exact)
    return _expand(tidy)


def _pinned(files: list[RemoteFile]) -> list[RemoteFile]:
    times = {n: e.modified for n, f in enumerate(files) if (e := f.listed) and not e.identity}
    for number in nlargest(_MOST_CHECKSUMS, times, key=times.__getitem__):
        with suppress(TransientError):  # Its task will try again.
            entry = files[number].path.identified()
            files[number] = files[number]._replace(size=entry.size, listed=entry)
    return files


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
                and (is_hidden(parts[0].lstrip("/")) or not is_hidden(child.name.lstrip("/")))
            ]
            if rest:
                yield from _match(path / child.name, child, rest)


def _walk(path: RemotePath, entry: Entry) -> Iterator[RemoteFile]:
    if not entry.is_folder:
        yield RemoteFile(str(path), path, entry.size, entry)
        return
    for child in path.children():
        if not is_hidden(child.name.lstrip("/")):
            yield from _walk(path / child.name, child)
