"""From a path or a glob to the files that it means, on any file system and inside zip files.

One walk serves both. At each folder it holds the *patterns* that are left: the ways in which the
rest of the glob could match below there. An empty pattern is a match, and a folder that matches
is read whole. Whatever is passed over for a hidden name, and may hold records, is noted.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Protocol, Self, TypeAlias

from mapfold.model.errors import MapfoldError, UsageError, did_you_mean
from mapfold.model.secrets import redact
from mapfold.sources.files import File
from mapfold.sources.folders import companions, is_bookkeeping, is_hidden, signs_above, table_kind
from mapfold.system.plugins import load
from mapfold.system.threads import concurrently

#: The parts of a glob, between its slashes.
Patterns: TypeAlias = list[tuple[str, ...]]
#: Makes a File from a Path and its Entry.
Opener: TypeAlias = Callable[[Any, Any], File]

_PACKED = (".gz", ".bz2", ".xz", ".zst")
_STREAM_LOG = "_spark_metadata"
_EVERYTHING: Patterns = [("*",)]
#: A hidden folder is taken to hold data if listing this many folders in it has not settled that.
_MOST_LOOKS = 20
_MOST_NAMED = 5
#: On S3, a page of all the keys below a folder takes about as long as listing this many subfolders.
_FOLDERS_PER_PAGE = 8


class Entry(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def is_folder(self) -> bool: ...


class Path(Protocol):
    """Its `str` is what users are shown."""

    @property
    def path(self) -> str:
        """The part in which wildcards count."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> Self: ...

    @property
    def identity(self) -> Hashable:
        """The same for every way to name one folder."""

    def __truediv__(self, name: str) -> Self: ...

    def stat(self) -> Entry | None: ...

    def children(self) -> Sequence[Entry]:
        """By name."""


class Listing(list[File]):
    """The files that one input means, in order."""

    def __init__(self, files: Iterable[File] = ()) -> None:
        super().__init__(files)
        #: Hidden files and folders that would have been read, and are not empty.
        self.left_out: list[str] = []
        #: The patterns with which each folder was searched, by its identity.
        self.searched: dict[Hashable, Patterns] = {}

    def notices(self, given: str) -> Iterator[str]:
        """What the user who gave this input should be told."""
        if not self:
            yield f"{redact(given)} holds no files to read"
        if names := ", ".join(self.left_out[:_MOST_NAMED]):
            more = len(self.left_out) - _MOST_NAMED
            names += f" and {more:,} more" if more > 0 else ""
            yield f"skipped as hidden or unfinished: {names}. To read one, name it as an input"
        read = {file.name for file in self}
        for name in sorted(read):
            if name.endswith(_PACKED) and (plain := name.rpartition(".")[0]) in read:
                yield f"both {plain} and {name} are read. If one is a copy, its records count twice"
                break

    def would_hold(self, file: Path) -> bool:
        """Whether the same search would find `file`, if it were made."""
        names: list[str] = []
        while self.searched and file.parent != file:
            file, names = file.parent, [file.name, *names]
            patterns = self.searched.get(file.identity, [])
            for depth, name in enumerate(names, 1):
                patterns = _after(patterns, name, is_hidden(name, depth < len(names)))
            if () in patterns:
                return True
        return False


def has_magic(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def search(pattern: Path, opener: Opener, unzip: bool = True, remote: bool = False) -> Listing:
    """A file that has the very name of `pattern` wins. With `unzip`, a zip file is a folder."""
    walk = _Walk(unzip, remote)
    try:
        if entry := pattern.stat():
            walk.start(pattern, entry, [()], opener)
            return walk.found
        # The walk starts at the last plain folder, since those above it may be closed to this user.
        base, parts = pattern, tuple[str, ...]()
        while has_magic(base.path) or (".zip/" in base.path.lower() and not base.stat()):
            base, parts = base.parent, (base.name, *parts)
        if parts and (entry := base.stat()):
            # A folder that matches is read whole, so a last `**` need not go deeper itself.
            last = "*" if parts[-1] == "**" else parts[-1]
            walk.start(base, entry, _unfolded([(*parts[:-1], last)]), opener)
    except OSError as error:
        if error.filename is None:  # Not about a path: the disk may be full, say.
            raise
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    if walk.matched:
        return walk.found
    if has_magic(pattern.path):
        hidden = walk.found.left_out
        hint = f" but {hidden[0]}, which is hidden. Name it to read it" if hidden else ""
        raise UsageError(f"no file matches {pattern}{hint}")
    close = did_you_mean(pattern.name, _names_in(pattern.parent))
    raise UsageError(f"the input {pattern} does not exist.{close}")


class _Walk:
    def __init__(self, unzip: bool, remote: bool) -> None:
        self.found = Listing()
        self.matched = False
        self._unzip = unzip
        #: The identities of the folders that lead to the one being searched.
        self._open: list[Hashable] = []
        self._remote = remote
        #: What remote storage has said ahead of the walk, by identity.
        self._listed: dict[Hashable, Sequence[Entry]] = {}
        self._archives: dict[Hashable, Path] = {}
        #: Within the output of a stream, the names of the files that it has committed.
        self._streamed: set[str] | None = None

    def start(self, path: Path, entry: Entry, patterns: Patterns, opener: Opener) -> None:
        """Remote folders are first listed a level at a time, and a whole level at once."""
        level = [(path, entry, patterns)] if self._remote else []
        with suppress(OSError, MapfoldError):  # The walk will meet it too, if it matters.
            while level:
                found = concurrently(lambda place: self._look_ahead(*place, opener), level)
                level = [place for places in found for place in places]
        self.visit(path, entry, patterns, opener)

    def _look_ahead(
        self, path: Any, entry: Entry, patterns: Patterns, opener: Opener
    ) -> list[tuple[Path, Entry, Patterns]]:
        """Returns the folders and archives in it that the walk will enter."""
        if not entry.is_folder:
            if self._unzip and _is_zip(entry.name):
                self._archives[path.identity] = _open_archive(opener(path, entry))
            return []
        patterns = _EVERYTHING if () in patterns else patterns
        children = self._listed[path.identity] = self._children(path, patterns)
        inner = [
            (path / child.name, child, rest)
            for child in children
            if child.is_folder or _is_zip(child.name)
            if (rest := _after(patterns, child.name, is_hidden(child.name, child.is_folder), child))
        ]
        unlisted = sum(e.is_folder and at.identity not in self._listed for at, e, _ in inner)
        if pages := unlisted // _FOLDERS_PER_PAGE:
            with suppress(PermissionError):
                self._listed.update({at.identity: own for at, own in path.tree(pages).items()})
        return inner

    def _children(self, folder: Path, patterns: Patterns) -> Sequence[Entry]:
        """At least those that could match."""
        if self._remote and folder.identity in self._listed:
            return self._listed[folder.identity]
        if _needs_listing(patterns):
            return folder.children()
        # It need not be open to listing.
        names = sorted({parts[0] for parts in patterns})
        return list(filter(None, ((folder / name).stat() for name in names)))

    def visit(
        self, path: Path, entry: Entry, patterns: Patterns, opener: Opener, table: str | None = None
    ) -> None:
        """`table` describes the table that it is a part of: empty for none, None if unknown."""
        self.matched |= () in patterns
        if entry.is_folder:
            self._search(path, _EVERYTHING if () in patterns else patterns, opener, table)
        elif self._unzip and _is_zip(entry.name):
            from mapfold.sources.archives import member

            top = self._archives.get(path.identity) or _open_archive(opener(path, entry))
            self._unzip = False  # One inside another could not be read without unpacking it.
            self._search(top, _EVERYTHING if () in patterns else patterns, member, "")
            self._unzip = True
        elif () in patterns:
            if table:
                raise UsageError(
                    f"{table} table, whose files also hold deleted and outdated rows. Export the "
                    "table as Parquet, or name each of its current files as an input"
                )
            self.found.append(opener(path, entry))

    def _search(self, folder: Path, patterns: Patterns, opener: Opener, table: str | None) -> None:
        if (identity := folder.identity) in self._open and patterns is _EVERYTHING:
            raise UsageError(f"{folder} links back to a folder that holds it")
        if identity in self._open and self.found.searched[identity] == patterns:
            return  # `**` has been here, and would go round for ever.
        self.found.searched[identity] = patterns
        self._open.append(identity)
        children = self._children(folder, patterns)
        if _needs_listing(patterns):
            table = _table_above(folder) if table is None else table
            table = table or _table_at(folder, (each.name for each in children if _is_folder(each)))
        else:
            table = table or None
        outer = self._streamed
        leftovers = self._leftovers(folder, children, patterns, opener)
        for child in children:
            name = child.name
            hidden = name in leftovers or (is_hidden(name) and is_hidden(name, _is_folder(child)))
            if rest := _after(patterns, name, hidden, child):
                # Whoever names a hidden part of a table, such as its log, means it.
                self.visit(folder / name, child, rest, opener, "" if hidden else table)
            elif hidden and _holds_data(folder / name, child, _after(patterns, name, False, child)):
                self.found.left_out.append(str(folder / name))
        self._open.pop()
        self._streamed = outer

    def _leftovers(
        self, folder: Path, children: Sequence[Entry], patterns: Patterns, opener: Opener
    ) -> set[str]:
        """The files that only their neighbours, or a log, show to be no part of the data."""
        entries = {child.name: child for child in children}
        # A wildcard such as `*.bak`, which leaves out the original, means them.
        pairs = companions(entries.keys())
        found = {name for name, stem in pairs if _after(patterns, stem, False, entries[name])}
        if _STREAM_LOG in entries and _is_folder(entries[_STREAM_LOG]):
            log = folder / _STREAM_LOG
            self._streamed = _ask_log("streamed", log, log.children(), opener)
        if self._streamed is not None:
            found |= entries.keys() - self._streamed
        if any(name.startswith(("_started_", "_committed_")) for name in entries):
            found |= _ask_log("uncommitted", folder, children, opener) & entries.keys()
        return {name for name in found if not _is_folder(entries[name])}


def _ask_log(question: str, folder: Path, children: Sequence[Entry], opener: Opener) -> set[str]:
    entries = {child.name: child for child in children}

    def read(name: str) -> bytes:
        with opener(folder / name, entries[name]).open() as file:
            return file.read()

    try:
        return set(load(f"mapfold.sources.commit_logs:{question}")(entries, read))
    except ValueError as error:
        raise UsageError(f"{folder}: {error}. Name the files to read as inputs") from None


def _open_archive(file: File) -> Path:
    from mapfold.sources.archives import open_archive

    return open_archive(file)


def _needs_listing(patterns: Patterns) -> bool:
    return any(has_magic(parts[0]) for parts in patterns)


def _after(patterns: Patterns, name: str, hidden: bool, entry: Entry | None = None) -> Patterns:
    """Those left below `name`. Only a part that looks hidden matches a name that is."""
    if patterns is _EVERYTHING or () in patterns:
        return [] if hidden else [()]
    matching = [
        parts
        for parts in patterns
        if fnmatchcase(name, parts[0]) and (not hidden or is_hidden(parts[0]))
    ]
    if entry and matching and not entry.is_folder:
        # `**` does not go into archives, which often lie beside their own unpacked files.
        matching = [parts for parts in matching if len(parts) == 1 or _is_zip(parts[0])]
    return _unfolded([parts if parts[0] == "**" else parts[1:] for parts in matching])


def _unfolded(patterns: Patterns) -> Patterns:
    """With those in which a leading `**` stands for no folder at all."""
    for parts in patterns:  # grows as it is read
        if parts[:1] == ("**",):
            patterns.append(parts[1:])
    return sorted(set(patterns))


def _is_zip(name: str) -> bool:
    return name[-4:].lower() == ".zip"


def _is_folder(entry: Entry) -> bool:
    """For an entry that may never be read, and so must not fail the search."""
    try:
        return entry.is_folder
    except OSError:
        return False


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        if (entry := folder.stat()) and entry.is_folder:
            return [child.name for child in folder.children()]
    return []


def _holds_data(path: Path, entry: Entry, patterns: Patterns) -> bool:
    """Whether anything there that is not empty would match, if no name were hidden."""
    waiting, looks = [(path, entry, patterns)], 0
    try:
        while waiting and looks <= _MOST_LOOKS:
            path, entry, patterns = waiting.pop()
            if not patterns or is_bookkeeping(entry.name):
                continue
            if entry.is_folder:
                looks += 1
                waiting += [
                    (path / child.name, child, _after(patterns, child.name, False, child))
                    for child in path.children()
                ]
            elif entry.size:
                return True
    except FileNotFoundError:  # Unfinished files come and go.
        return False
    except OSError:
        return True
    return bool(waiting)


def _table_at(folder: Path, subfolders: Iterable[str]) -> str:
    kind = table_kind(subfolders, lambda name: _names_in(folder / name))
    return f"{folder} is {kind}" if kind else ""


def _table_above(folder: Path) -> str:
    """The table of which `folder` is a partition. What is above may be closed to this user."""
    folder = folder if folder.name else folder.parent  # It was written with a final slash.
    with suppress(PermissionError, FileNotFoundError):
        while signs := signs_above(folder.name):
            folder = folder.parent
            if table := _table_at(folder, [name for name in signs if (folder / name).stat()]):
                return table
    return ""
