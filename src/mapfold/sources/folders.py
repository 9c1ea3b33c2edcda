"""What Hadoop, Spark and desktops leave in folders beside the data."""

import re
from collections.abc import Callable, Iterable, Iterator, Set

#: A copy or a download that is under way, and S3's stand-in for a folder.
_ENDINGS = ("._COPYING_", ".inprogress", ".crdownload", ".filepart", "_$folder$")
#: What editors, Windows, Athena and checksum tools add to a file's name, for another beside it.
_COPIES = ("~", "#", ".bak", ".orig")
_NOTES = (":Zone.Identifier", ".metadata", ".crc", ".md5", ".sha1", ".sha256", ".sha512")
#: These end the names of data too, as in Dask's `0.part`. So they count only after a format's
#: extension, or Flume's time stamp.
_UNFINISHED = (".part", ".partial", ".download", ".tmp")
_FINISHED = r"(?i).*\.([ct]sv|txt|log|(nd)?jsonl?|parquet|bson|gz|bz2|xz|zst|zip|\d{13})"
_DESKTOP = frozenset(("Thumbs.db", "desktop.ini", "Desktop.ini", "lost+found"))
_BOOKKEEPING = (
    r"_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_.*|\..*\.crc|.*_\$folder\$"
    r"|\.DS_Store|\._.*|__MACOSX|~\$.*|Thumbs\.db|[Dd]esktop\.ini|lost\+found"
)
#: Folders that lie only at the top of a table.
_TABLES = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}
_ICEBERG = r"(v\d+|\d+-[-0-9a-f]{36})(\.gz)?\.metadata\.json(\.gz)?"
_HIVE_DELTA = r"(delete_)?delta_\d{7,}_\d{7,}.*"


def is_hidden(name: str, is_folder: bool = False) -> bool:
    """Whether a folder or a wildcard passes over it.

    The rule is Hadoop's, with Spark's exception for a partition such as `_day=1`.
    """
    name = name.lstrip("/")  # As the key `a//b` has it on S3.
    if name.startswith(("_", ".", "~$")):
        return not (is_folder and name[0] == "_" and "=" in name)
    if is_folder and "=" in name:  # A partition's value may end in anything.
        return False
    return name.endswith(_ENDINGS) or name in _DESKTOP


def companions(names: Set[str]) -> Iterator[tuple[str, str]]:
    """The backups, notes and downloads among these, each with the name of the file proper."""
    endings = _COPIES + _NOTES + _UNFINISHED
    for name in names:
        for ending in filter(name.endswith, endings) if name.endswith(endings) else ():
            # Emacs saves `a` as `#a#`.
            stem = name.removesuffix(ending).removeprefix("#" if ending == "#" else "")
            if re.fullmatch(_FINISHED, stem) if ending in _UNFINISHED else stem in names:
                yield name, stem


def is_bookkeeping(name: str) -> bool:
    """Whether a hidden name is known to hold no records, so that nobody need hear of it."""
    return bool(re.fullmatch(_BOOKKEEPING, name.lstrip("/")))


def table_kind(folders: Iterable[str], names_in: Callable[[str], Iterable[str]]) -> str | None:
    """The kind of table that has these subfolders, if its log decides which of its rows count."""
    for name in folders:
        if name in _TABLES:
            return _TABLES[name]
        if name == "metadata" and any(re.fullmatch(_ICEBERG, each) for each in names_in(name)):
            return "an Iceberg"
        if "delta_" in name and re.fullmatch(_HIVE_DELTA, name):
            return "a transactional Hive"
    return None


def signs_above(name: str) -> tuple[str, ...]:
    """The subfolders to look for beside one of this name, in case it is a part of a table."""
    return (*_TABLES, "metadata") if "=" in name else ("metadata",) if name == "data" else ()
