"""A zip file as a folder. Its files are read where they lie, each by one task."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, NamedTuple, TypeAlias, cast
from zipfile import BadZipFile, ZipExtFile, ZipFile, ZipInfo

from mapfold.model.errors import JobError
from mapfold.sources.files import File
from mapfold.storage.store import Entry

Tree: TypeAlias = "dict[str, Tree | ZipInfo]"

#: A member's local header: its signature, and the sizes of the name and the extras that follow.
_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 1


class Member(NamedTuple):
    """A `File` in an archive."""

    name: str
    archive: File
    info: ZipInfo

    @property
    def location(self) -> str:
        return f"{self.archive.location}/{self.info.filename}"

    @property
    def size(self) -> int:
        return self.info.file_size

    def open(self) -> IO[bytes]:
        if self.info.flag_bits & _ENCRYPTED:
            raise JobError("it is encrypted. Unpack the archive with its password", self.name)
        # ZipFile would read the archive's whole directory again for each member.
        with ExitStack() as held, _explained(self.name):
            stored = held.enter_context(self.archive.open())
            stored.seek(self.info.header_offset)
            signature, name, extras = _HEADER.unpack(stored.read(_HEADER.size))
            if signature != b"PK\x03\x04":
                raise BadZipFile("its header is missing")
            stored.seek(name + extras, 1)
            opened = _Opened(cast(Any, stored), "r", self.info)
            opened.source, opened.held = self.name, held.pop_all()
            return cast(IO[bytes], opened)


class _Opened(ZipExtFile):
    source: str
    held: ExitStack

    def read(self, n: int | None = -1) -> bytes:
        with _explained(self.source):
            return super().read(n)

    def __exit__(self, *error: Any) -> None:
        self.close()
        self.held.__exit__(*error)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    from lzma import LZMAError

    try:
        yield
    except NotImplementedError:
        problem = "its kind of zip compression, such as Deflate64, cannot be read. Unpack it first"
        raise JobError(problem, source) from None
    except (
        BadZipFile,
        EOFError,
        LZMAError,
        OSError,
        ValueError,
        struct.error,
        zlib.error,
    ) as error:
        if getattr(error, "errno", None):  # The storage failed, and not the archive.
            raise
        problem = f"this is not a zip archive, or it is damaged or cut off ({error})"
        raise JobError(problem, source) from None


class Inside(NamedTuple):
    """A `listing.Path` in an archive."""

    archive: File
    top: Tree
    parts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "/".join((self.archive.name, *self.parts))

    def __truediv__(self, name: str) -> "Inside":
        return self._replace(parts=(*self.parts, name))

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else ""

    @property
    def parent(self) -> "Inside":
        return self._replace(parts=self.parts[:-1])

    @property
    def identity(self) -> tuple[str, ...]:
        return (self.archive.location, *self.parts)

    @property
    def held(self) -> Any:
        """A Tree, a ZipInfo or None."""
        held: Any = self.top
        for name in self.parts:
            held = held.get(name) if isinstance(held, dict) else None
        return held

    def stat(self) -> Entry | None:
        return None if self.held is None else _entry(self.name, self.held)

    def children(self) -> list[Entry]:
        return sorted(_entry(name, held) for name, held in self.held.items())


def _entry(name: str, held: "Tree | ZipInfo") -> Entry:
    return Entry(name, 0, True) if isinstance(held, dict) else Entry(name, held.file_size, False)


def open_archive(file: File) -> Inside:
    with file.open() as stored, _explained(file.name), ZipFile(stored) as archive:
        members = archive.infolist()
    top: Tree = {}
    for info in members:
        # Some Windows programs write backslashes.
        *folders, name = info.filename.replace("\\", "/").split("/")
        tree: Any = top
        for folder in folders:
            if folder not in ("", ".") and isinstance(tree, dict):
                tree = tree.setdefault(folder, {})
        if not isinstance(tree, dict) or (name and tree.setdefault(name, info) is not info):
            raise JobError(f"it holds {info.filename} twice. Unpack the one you mean", file.name)
    return Inside(file, top)


def member(path: Inside, entry: Entry) -> Member:
    return Member(str(path), path.archive, path.held)
