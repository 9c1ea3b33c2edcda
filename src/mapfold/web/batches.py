"""One file as batches of rows. Its bytes are read as a job would read them."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from mapfold.model.errors import JobError, UsageError, missing_extra
from mapfold.model.formats import Csv, Lookups
from mapfold.model.settings import MB, Settings, show_size
from mapfold.sources.base import Block, Records, RecordTooLong, Split, Unreadable
from mapfold.sources.files import plain_name
from mapfold.sources.registry import BINARY_FORMATS, FORMATS
from mapfold.system.plugins import load
from mapfold.web.rows import Row, from_line, from_record
from mapfold.web.streams import StoredFile

MAX_ROW = 16 * MB
#: Extensions that name a format. Any other file is read as tab-separated text.
TABULAR = {*FORMATS, *BINARY_FORMATS, "tsv", "xlsx"} - {"lines"}

#: Once its rows have been counted, a split is passed over without being read.
_SPLIT_SIZE = 8 * MB
_SHEET_ROWS = 200
_EVERY_ROW = Csv(skip_units=False, skip_totals=False)
_DELIMITERS = {"csv": ",", "tsv": "\t"}


class Batch(NamedTuple):
    size: int = 0
    #: From the row with this index on. Rows are decoded only when they are asked for.
    rows: Callable[[int], Iterator[Row]] = lambda _: iter(())
    #: The rows as they are stored, if that is as plain text.
    text: bytes | None = None

    def may_hold(self, folded: str) -> bool:
        return self.text is None or folded in self.text.decode(errors="replace").casefold()


def suffix_of(file: StoredFile) -> str:
    return os.path.splitext(plain_name(file))[1][1:].lower()


def readers(
    file: StoredFile, format: str, is_ours: bool, encoding: str | None
) -> list[Callable[[], Iterator[Batch]]]:
    """One for each split. The layout of what a job of ours wrote is known, and is not guessed."""
    if format == "xlsx":
        return [partial(_sheet, file)]
    settings = Settings(max_record_size=MAX_ROW, encoding=encoding)

    def split_as(name: str, given: object) -> Sequence[Split]:
        splits: Sequence[Split] = load(FORMATS[name])(given, settings)(file, _SPLIT_SIZE)
        return splits

    if format in BINARY_FORMATS:
        lookups = [Lookups] if format == "parquet" else []
        splits = load(BINARY_FORMATS[format])(lambda: None, *lookups)(file, _SPLIT_SIZE)
    elif is_ours and format in _DELIMITERS:
        splits = split_as("csv", _EVERY_ROW._replace(delimiter=_DELIMITERS[format], skip=0))
    elif format == "csv":
        try:
            (splits := split_as("csv", _EVERY_ROW))[0].first_line()
        except JobError:  # No job is here to say which row is the header, so show them all.
            splits = split_as("csv", _EVERY_ROW._replace(skip=0))
    else:
        format = format if format in FORMATS else "lines"
        splits = split_as(format, format)
    return [partial(_read, split, format == "lines") for split in splits]


def _read(split: Split, is_text: bool) -> Iterator[Batch]:
    try:
        for batch in split.read():
            if isinstance(batch, Block) and is_text:
                yield _lines(bytes(batch.buffer.view[: batch.size]))
                continue
            for item in batch.parse() if isinstance(batch, Block) else [batch]:
                if isinstance(item, Unreadable):
                    raise UsageError(f"{split.source} has a bad row: {item.cause}")
                if isinstance(item, Records):
                    yield batch_of(item.records)
    except RecordTooLong:
        limit = show_size(MAX_ROW)
        raise UsageError(f"{split.source} has a row over {limit}; download it") from None


def _sheet(file: StoredFile) -> Iterator[Batch]:
    """A workbook's first. Its first row is the header, if it could be one."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise missing_extra("showing a workbook", "ui") from None
    with file.open() as stored:
        try:
            sheet = load_workbook(stored, read_only=True, data_only=True).worksheets[0]
            rows: Iterator[list[str]] = ([*map(_cell, row)] for row in sheet.values)
            names = next(rows, [])
            if not all(names) or len(set(names)) < len(names):
                rows, names = chain([names], rows), []
            while some := list(islice(rows, _SHEET_ROWS)):
                # A cell beyond the header still shows, under its number.
                width = max(map(len, some))
                header = [*names, *map(str, range(len(names) + 1, width + 1))]
                yield batch_of([dict(zip(header, row)) for row in some])
        except Exception as error:  # A damaged one can raise almost anything.
            raise UsageError(f"{file.name} cannot be read as a workbook: {error}") from None


def _cell(value: object) -> str:
    """Excel has no dates without a time."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)


def _lines(text: bytes) -> Batch:
    simple = text.endswith(b"\n") and b"\r" not in text
    size = text.count(b"\n") if simple else len(text.splitlines())
    return Batch(size, lambda start: map(from_line, text.splitlines()[start:]), text)


def batch_of(records: list[Any]) -> Batch:
    return Batch(len(records), lambda start: map(from_record, records[start:]))
