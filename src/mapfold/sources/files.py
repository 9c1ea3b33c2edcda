"""Files as an input, whatever stores them and whatever their format."""

from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

from mapfold.model.formats import Text
from mapfold.sources.base import Split
from mapfold.sources.signatures import HEAD, codec_in
from mapfold.system.threads import concurrently

if TYPE_CHECKING:
    from mapfold.sources.listing import Listing
    from mapfold.sources.partitions import Partitions


class File(Protocol):
    """It is pickled with its splits."""

    @property
    def name(self) -> str:
        """As the user would write it."""

    @property
    def location(self) -> str:
        """An absolute path or a URL."""

    @property
    def size(self) -> int: ...

    def open(self) -> IO[bytes]:
        """The stored bytes: seekable, with `readinto`."""


class FileSplit:
    """Bytes `start` to `end` of a file. Each format's subclass reads the records that it owns."""

    def __init__(self, file: File, start: int, end: int) -> None:
        self.file, self.start, self.end = file, start, end
        self.source, self.size = file.name, end - start


class AsStored(Text):
    """The format of a job that opens its input files itself, so that an archive is one file."""


#: A format: cuts a file into splits of about the given size.
Splitter: TypeAlias = Callable[[File, int], Sequence[Split]]


class Files(NamedTuple):
    files: Sequence[File]
    splitter: Splitter
    listing: "Listing"
    #: None unless some file lies below a folder such as `day=2024-01-31`.
    partitions: "Partitions | None" = None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def locations(self) -> list[str]:
        return [file.location for file in self.files]

    def splits(self, size: int) -> list[Split]:
        def cut(file: File) -> Sequence[Split]:
            # A file in an archive can only be read from its start.
            return self.splitter(file, file.size + 1 if archive_of(file) else size)

        # To cut a file, a format may read its start, and on remote storage that is mostly waiting.
        far = [n for n, f in enumerate(self.files) if f.size > size and hasattr(f, "is_remote")]
        done = dict(zip(far, concurrently(cut, [self.files[number] for number in far])))
        return [split for n, file in enumerate(self.files) for split in done.get(n) or cut(file)]


_CODECS = {"gz": "gzip", "gzip": "gzip", "bgz": "gzip", "tgz": "gzip", "bz2": "bzip2"}
_CODECS |= {"xz": "xz", "lzma": "xz", "zst": "zstd", "zstd": "zstd", "lz4": "lz4"}
_CODECS |= {"deflate": "deflate", "zlib": "deflate", "zz": "deflate"}
_CODECS |= {"snappy": "snappy", "sz": "snappy"}


def _own_name(file: File) -> str:
    """Without the query of a web address."""
    is_web = file.name.startswith(("http://", "https://")) and not archive_of(file)
    return file.name.partition("?")[0] if is_web else file.name


def named_codec(file: File) -> str | None:
    """The compression that its extension names."""
    _, dot, extension = _own_name(file).rpartition(".")
    return _CODECS.get(extension.lower()) if dot else None


def codec_of(file: File, head: bytes) -> str | None:
    """Its compression, given its first bytes."""
    # A BSON file begins with a length, which may spell any signature.
    is_bson = _own_name(file)[-5:].lower() == ".bson"
    return named_codec(file) or (None if is_bson else codec_in(head))


def compression_of(file: File) -> str | None:
    """It opens the file, unless the name tells."""
    if codec := named_codec(file):
        return codec
    with file.open() as stored:
        return codec_of(file, stored.read(HEAD))


def plain_name(file: File) -> str:
    """Its name without the extension of any compression."""
    return _own_name(file).rpartition(".")[0] if named_codec(file) else _own_name(file)


def archive_of(file: File) -> File | None:
    """The zip file that holds it, if one does."""
    return getattr(file, "archive", None)
