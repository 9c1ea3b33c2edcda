"""How a row of CSV divides into cells."""

import csv
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from mapfold.model.settings import GB

BLANKS = " \t"

# --max-record-size is the limit here. The module's own, 128 KB, can only be set for the process.
csv.field_size_limit(max(csv.field_size_limit(), GB))


class Dialect(NamedTuple):
    """Each character is ASCII, differs from the others, and is no line break.

    - A cell whose first byte is the quote is quoted. It runs to the next quote that is not doubled,
      and its value is what lies between, with each pair as one. Line breaks in it stay as they are.
    - Any other cell runs to the next delimiter or line break, and is its own value. Quotes in it
      are ordinary characters, and nothing is stripped.
    - Outside quotes, LF, CRLF, CR or the end of the data ends the row.
    - An escape before a quote or another escape makes that an ordinary character. With no quote,
      it does so for a delimiter and a line break too. Any other escape is itself ordinary.
    """

    delimiter: str
    #: Empty if cells are never quoted.
    quote: str = '"'
    #: Empty if there is none.
    escape: str = ""
    #: Whether spaces may surround a cell and its quotes. Each value is then stripped of spaces.
    padded: bool = False
    #: If not, a plain cell's escapes count only where it has an escaped quote, or none is quoted.
    escapes_everywhere: bool = False

    @property
    def is_divisible(self) -> bool:
        """Whether the quotes alone tell where rows end (see `quoting`)."""
        return not self.padded and bool(self.quote or not self.escape)

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """For text that has quotes, and no escape."""
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def cells(self, row: str) -> list[str]:
        cells: list[str]
        if self.escape and self.escape in row:
            cells = _escaped_cells(row, self)
        elif self.quote and self.quote in row:
            cells = next(self.reader([row]))
        else:
            cells = row.split(self.delimiter)
        return [cell.strip(" ") for cell in cells] if self.padded else cells

    def is_sound(self, row: bytes) -> bool:
        """Whether its quoted cells all close, with nothing after the closing quote."""
        if not self.quote or self.quote.encode() not in row:
            return True
        return bool(_sound_row(self).fullmatch(row))


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip(BLANKS)


# Each pattern is compiled on first use, since most files need only this one.
@lru_cache
def row_pattern(dialect: Dialect) -> re.Pattern[bytes]:
    """A row and its line break, however it is quoted. An unclosed quote takes all that is left."""
    between, opening, inside, closing, plain = _pieces(dialect)
    cell = f"(?:{opening}{inside}{closing}?)?+{plain}"
    return re.compile(rf"({cell}(?:{between}{cell})*+)(?:\r\n|\r|\n|\Z)".encode())


@lru_cache
def _sound_row(dialect: Dialect) -> re.Pattern[bytes]:
    between, opening, inside, closing, plain = _pieces(dialect)
    cell = f"(?:{opening}{inside}{closing}|(?!{opening}){plain})"
    return re.compile(f"{cell}(?:{between}{cell})*+".encode())


def _pieces(dialect: Dialect) -> tuple[str, str, str, str, str]:
    """Patterns for the delimiter, for the three parts of a quoted cell, and for a plain cell."""
    between, quote, escape = map(re.escape, dialect[:3])
    plain, pad = rf"[^{between}\r\n]*+", " *+" if dialect.padded else ""
    if not quote:
        if escape:
            plain = rf"(?:[^{between}{escape}\r\n]++|{escape}[\s\S]?)*+"
        return between, "(?!)", "", "(?:)", plain
    pair = quote * 2 + (f"|{escape}[{quote}{escape}]?+" if escape else "")
    inside = f"[^{quote}{escape}]*+(?:(?:{pair})[^{quote}{escape}]*+)*+"
    return between, pad + quote, inside, f"(?:{quote}{pad})", plain


@lru_cache
def _escapes(dialect: Dialect) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """A cell after its delimiter; and the pairs that stand for one, inside and outside quotes."""
    between, opening, inside, closing, plain = _pieces(dialect)
    quote, escape = map(re.escape, dialect[1:3])
    special = quote + escape if quote else rf'{between}{escape}"\r\n'
    pair = f"{escape}([{special}])"
    return (
        re.compile(f"{between}(?:{opening}({inside}){closing}?)?+({plain})"),
        re.compile(f"{pair}|{quote}({quote})"),
        re.compile(pair),
    )


def _escaped_cells(row: str, dialect: Dialect) -> list[str]:
    cell, in_quotes, pair = _escapes(dialect)
    cells = []
    for quoted, plain in cell.findall(dialect.delimiter + row):
        if dialect.escapes_everywhere or dialect.escape + dialect.quote in plain:
            plain = pair.sub(r"\1", plain)
        cells.append((quoted and in_quotes.sub(r"\1\2", quoted)) + plain)
    return cells


def escapes_everywhere(rows: Iterable[bytes], dialect: Dialect) -> bool:
    """Whether these rows have escapes outside quotes, and every one of them escapes something.

    Python's csv module doubles a backslash in any cell. Spark and DuckDB do so only within quotes.
    """
    if not dialect.escape:
        return False
    cell, _, pair = _escapes(dialect)
    texts = (dialect.delimiter + row.decode(errors="replace") for row in rows)
    outside = " ".join(plain for text in texts for _, plain in cell.findall(text))
    return dialect.escape in outside and dialect.escape not in pair.sub("", outside)
