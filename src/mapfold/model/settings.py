"""How to run a job, and the one table from which flags, properties and arguments are made."""

import codecs
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mapfold.model.formats import Csv, Text

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30
MAX_REDUCERS = 100_000
MAX_WORKERS = 1024


class Settings(NamedTuple):
    """None means that mapfold chooses."""

    overwrite: bool = False
    merge: bool = False
    reducers: int = 1
    workers: int | None = None
    memory: int | None = None
    split_size: int | None = None
    compile: bool = True
    compile_above: int = MB
    state_per_task: bool = False
    skip_bad: int = 0
    top: int | None = None
    format: str | Text | Csv | None = None
    encoding: str | None = None
    query: Any = None
    output_format: str | None = None
    partition_by: tuple[str, ...] = ()
    keep_formulas: bool = False
    compress: str | None = None
    files: tuple[str, ...] = ()
    cache: str | None = None
    on: str = "local"
    staging: str | None = None
    python: str | None = None
    environment: str | None = None
    max_record_size: int = 64 * MB
    timeout: float = 600.0
    attempts: int = 4
    #: Dotted names that are not mapfold's own, for storage and clusters.
    properties: Mapping[str, str] = {}
    #: The options of an mrjob class, which follow `--`.
    arguments: tuple[str, ...] = ()


class Option(NamedTuple):
    """A field of Settings as users set it."""

    name: str
    #: Takes text or a Python value; raises ValueError saying what it expects.
    parse: Callable[[Any], Any]
    #: None for a switch.
    metavar: str | None
    help: str

    @property
    def flag(self) -> str:
        return _FLAGS.get(self.name, "--" + self.name.replace("_", "-"))

    @property
    def property(self) -> str:
        return "mapfold." + self.name.replace("_", ".")


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "on", "1")


def _whole(least: int, most: int = 1 << 62) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        text = str(value).strip()
        if not (text.isdecimal() and least <= int(text) <= most):
            span = f"of at least {least}" if most == 1 << 62 else f"from {least} to {most:,}"
            raise ValueError(f"a whole number {span}")
        return int(text)

    return parse


def _size(least: int, most: int = 1 << 62) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        text = str(value).strip().upper().removesuffix("B").removesuffix("I")
        unit = {"K": KB, "M": MB, "G": GB, "T": GB * KB}.get(text[-1:], 1)
        try:
            size = int(float(text if unit == 1 else text[:-1]) * unit)
        except (ValueError, OverflowError):
            raise ValueError("a size such as 64M or 2G") from None
        if not least <= size <= most:
            bound = f"least {show_size(least)}" if size < least else f"most {show_size(most)}"
            raise ValueError(f"a size of at {bound}")
        return size

    return parse


def show_size(size: int) -> str:
    for unit, letter in ((GB, "G"), (MB, "M"), (KB, "K")):
        if size >= unit:
            return f"{size / unit:.4g}{letter}"
    return f"{size}B"


def _seconds(value: Any) -> float:
    try:
        if float(value) >= 0:
            return float(value)
    except ValueError:
        pass
    raise ValueError("a number of seconds, or 0 for no limit")


def _choice(*words: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in words:
            raise ValueError("one of " + ", ".join(words))
        return word

    return parse


def parse_format(value: Any) -> str | Text | Csv:
    if isinstance(value, Text | Csv):
        return value
    return _choice("lines", "csv", "jsonl", "json", "parquet", "bson")(value)


def parse_encoding(value: Any) -> str:
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except LookupError:
        raise ValueError("an encoding such as utf-8, latin-1 or cp1252") from None


def _paths(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(path.strip() for path in value.split(",") if path.strip())
    return tuple(map(str, value)) if isinstance(value, list | tuple) else (str(value),)


def _folder(value: Any) -> str:
    if not (path := str(value)).strip() or "://" in path or isinstance(value, bool):
        raise ValueError("a folder on this machine")
    return path


def _names(value: Any) -> tuple[str, ...]:
    if len(set(names := _paths(value))) < len(names):
        raise ValueError("names of different columns")
    return names


_FLAGS = {"compile": "--no-compile", "files": "--file"}
_ROWS: list[tuple[str, Callable[[Any], Any], str | None, str]] = [
    ("overwrite", boolean, None, "replace the output of an earlier job"),
    ("merge", boolean, None, "update an existing MongoDB collection by _id"),
    ("reducers", _whole(1, MAX_REDUCERS), "N", "number of part files (default 1)"),
    ("workers", _whole(1, MAX_WORKERS), "N", "processes (default: one per usable core)"),
    ("memory", _size(16 * KB), "SIZE", "budget for mapfold's buffers, over all workers"),
    ("split_size", _size(1), "SIZE", "input per map task (default: shared between workers)"),
    ("compile", boolean, None, "interpret the job; the answer is the same"),
    ("compile_above", _size(0), "SIZE", "interpret tasks smaller than this (default 1M)"),
    ("state_per_task", boolean, None, "let each task keep its own state, as suits a cache"),
    ("skip_bad", _whole(0), "N", "skip up to N bad records, and keep them in OUTPUT/_bad"),
    ("top", _whole(1), "N", "keep only the N largest values"),
    ("format", parse_format, "NAME", "what a record is: lines, csv, jsonl, json, parquet, bson"),
    ("encoding", parse_encoding, "NAME", "encoding of text input (default utf-8)"),
    ("query", lambda query: query, "JSON", "which MongoDB documents to read"),
    (
        "output_format",
        _choice("text", "csv", "tsv", "jsonl", "parquet", "xlsx"),
        "NAME",
        "text (default), csv, tsv, jsonl, parquet or xlsx",
    ),
    (
        "partition_by",
        _names,
        "COLUMNS",
        "write a folder for each value, as Hive does: day[,region]",
    ),
    ("keep_formulas", boolean, None, "in CSV output, write =1+1 as it is, not as '=1+1"),
    ("compress", _choice("gz", "bz2", "xz", "zst"), "NAME", "compress output: gz, bz2, xz, zst"),
    ("files", _paths, "SIDE_FILE", "a file that job code opens by its bare name"),
    ("cache", _folder, "FOLDER", "keep each file's map output here, and map only what is new"),
    ("on", _choice("local", "hadoop", "spark"), "ENGINE", "local (default), hadoop or spark"),
    ("staging", str, "URL", "a folder that all nodes reach (default: your home on HDFS)"),
    ("python", str, "PATH", "the interpreter on a cluster's nodes"),
    ("environment", str, "ARCHIVE", "a packed Python environment to ship to the nodes"),
    ("max_record_size", _size(1, GB), "SIZE", "refuse longer records (default 64M)"),
    ("timeout", _seconds, "SECONDS", "retry a task that stalls this long (default 600)"),
    ("attempts", _whole(1, 100), "N", "times a task may be tried (default 4)"),
]
OPTIONS = {row[0]: Option(*row) for row in _ROWS}
