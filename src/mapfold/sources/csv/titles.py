"""Telling a CSV file's header from the titles above it.

A row that is skipped wrongly is lost, so the first row is the header unless there is evidence
against it. The best evidence is a row with the names that the mapper reads. Failing that, it is
the shape of the rows. Evidence that leaves two readings is a *doubt*, which the job must settle.
"""

from collections.abc import Set
from itertools import pairwise
from typing import NamedTuple

from mapfold.sources.csv.sample import (
    Row,
    has_values,
    is_like,
    kind_of,
    numeric_columns,
    share_fitting,
)
from mapfold.sources.csv.syntax import NEARLY_ALL
from mapfold.sources.spellings import folded

MOST_TITLES = 30


class Choice(NamedTuple):
    #: The header's place among the rows, and so the number of titles.
    at: int = 0
    #: Whether the first row could be the header, or data, just as well.
    doubtful: bool = False


def count_names(row: Row, names: Set[str]) -> int:
    """How many of these folded names it holds."""
    return len(names & set(map(folded, row.filled)))


def by_names(rows: list[Row], names: Set[str]) -> Choice:
    """One of the rows that could be a header has some of these names."""
    places = range(min(len(rows), MOST_TITLES + 1))
    if count_names(rows[0], names) == len(names) > 1:
        return Choice()
    best = max(places, key=lambda n: (count_names(rows[n], names), rows[n].used))
    at = _earlier_header(rows, best, names)
    header = rows[at]
    columns = numeric_columns(rows[at + 1 :]) if at else {}
    for row in rows[:at]:
        lone = len(row.filled) == 1 < header.used
        if lone or _is_comment(row) or not row.fits(header.used):
            continue
        # It would pass for a record, as where a file was sorted with its header.
        if (is_like(row, columns) or is_like(header, columns)) if columns else not header.gap:
            return Choice(at, doubtful=True)
    return Choice(at)


def by_shape(rows: list[Row]) -> Choice:
    places = range(min(len(rows), MOST_TITLES + 1))
    at = next((n for n in places if _could_head(rows[n], rows[n + 1 :])), 0)
    titles, header, body = rows[:at], rows[at], rows[at + 1 :]
    if all(map(_is_comment, titles)):
        return _among_equals(rows, at)
    if _earlier_header(rows, at, set()) < at or _holds_table(titles, bool(header.gap)):
        return Choice()
    lone = all(len(row.filled) == 1 for row in titles)
    # A spreadsheet fills a title's row with empty cells.
    spread = lone and not has_values(header)
    spread &= all(2 < header.used <= len(row.cells) for row in titles)
    set_apart = _is_set_apart(header, body) and (lone or not has_values(header))
    evidence = spread or set_apart or _names_values(header, body)
    if not lone or any(row.used < len(row.cells) for row in titles):
        # A row with the table's number of cells may be a header with some names missing.
        doubtful = not (spread or set_apart) and titles[-1].fits(header.used)
        return Choice(at, doubtful) if evidence else Choice()
    # So far this could be one column, whose values happen to hold the delimiter.
    if _is_identifier(rows[0].filled[0]):
        return Choice(at, doubtful=True) if evidence else Choice()
    if evidence:
        return Choice(at)
    even = bool(body) and share_fitting(body, header.used) > NEARLY_ALL
    return Choice(at, doubtful=True) if even else Choice()


def is_data(header: Row, body: list[Row]) -> bool:
    """Whether the supposed header is just like the rows below it, and so probably one of them."""
    kinds = {n: kind for n, cell in enumerate(header.cells) if (kind := kind_of(cell))}
    if not kinds:
        return False
    # A pivot table leaves its corner empty, and has the labels of its rows below that.
    if not header.cells[0] and body and body[0].cells[0]:
        return False
    if len(kinds) == len(header.filled):
        return True
    numbers = [header.cells[n] for n in kinds]
    counting = ([str(first + n) for n in range(len(numbers))] for first in (0, 1))
    if len(numbers) > 1 and numbers in counting:
        return False
    columns = numeric_columns(body)
    return is_like(header, columns) and any(columns.get(n) == kinds[n] for n in kinds)


def has_only_comments(rows: list[Row]) -> bool:
    """Whether comments go on past the last row that could be the header."""
    return len(rows) > MOST_TITLES and all(map(_is_comment, rows[: MOST_TITLES + 1]))


def _could_head(row: Row, below: list[Row]) -> bool:
    """Whether a table of several columns could begin here."""
    next_fits = not below or below[0].fits(row.used)
    return row.used > 1 and next_fits and share_fitting(below, row.used) > 0.5


def _among_equals(rows: list[Row], at: int) -> Choice:
    """The row `at` fits the table. Still, it may be a comment, or a title of the table's width."""
    first, later = rows[at], range(at + 1, min(len(rows) - 1, MOST_TITLES))
    # A phrase with a blank line after it may be a title, whatever the rows below look like.
    if rows[at + 1 :] and rows[at + 1].gap and _is_phrase(first) and not has_values(rows[at + 1]):
        return Choice(at + 1, doubtful=True)
    if not later:
        return Choice(at)
    plain = next((n for n in later if not _is_comment(rows[n])), at + 1)
    commented = _is_comment(first) and not _is_comment(rows[plain]) and rows[plain].used > 1
    if commented and _names_values(rows[plain], rows[plain + 1 :]):
        return Choice(plain)
    for n in sorted({at + 1, plain, next((n for n in later if rows[n].gap), plain)}):
        header, body = rows[n], rows[n + 1 :]
        if has_values(header) or len(header.filled) < first.used or header.cells == first.cells:
            continue
        # Each of these is seen in ordinary tables, but seldom two together.
        signs = (
            n == plain and first.raw.startswith(b"# ") and not _is_comment(header),
            n <= plain and _is_prose(first, rows[n:]),
            _is_set_apart(header, body),
            _names_values(header, body),
        )
        if sum(signs) > 1:
            return Choice(n, doubtful=True)
    return Choice(at)


def _earlier_header(rows: list[Row], at: int, names: Set[str]) -> int:
    """The first row with names, its own or those of the row `at`, and a record below it."""
    header = rows[at]
    names = names | set(map(folded, header.filled))
    for n, (row, following) in enumerate(pairwise(rows[:at])):
        shared = count_names(row, names)
        # Details of an export, such as `Date,2024-01-31`, may share one name with the table.
        detail = header.gap and row.used == 2 and shared == 1
        if shared and following.fits(row.used) and not detail and not row.fits(header.used):
            return n
    return at


def _holds_table(titles: list[Row], set_apart: bool) -> bool:
    """Whether they could be a table of their own. Pairs of label and value are not one."""
    for n, (row, following) in enumerate(pairwise(titles)):
        if len(row.filled) > 1 and following.used == row.used and not _is_comment(row):
            below = titles[n + 1 :]
            if not set_apart or row.used > 2 or (below[1:] and _names_values(row, below)):
                return True
    return False


def _names_values(header: Row, body: list[Row]) -> bool:
    """Whether it is written as names are, and the rows below it are not."""
    if has_values(header) or not body:
        return False
    if not is_like(header, numeric_columns(body)):
        return True
    # Lower-case names, over a column whose values all start with a capital.
    columns = zip(*(row.cells for row in body))
    capitals = any(all(cell[:1].isupper() for cell in column) for column in columns)
    return len(body) > 1 and capitals and all(map(_is_identifier, header.filled))


def _is_set_apart(header: Row, body: list[Row]) -> bool:
    """A blank row ends the titles. In a double-spaced file it says nothing."""
    return bool(header.gap and body and not body[0].gap)


def _is_prose(row: Row, below: list[Row]) -> bool:
    """Whether it is written as a title is: as one phrase, with any comma for punctuation."""
    if row.used == 1:
        return not _is_identifier(row.cells[0])
    return _is_phrase(row) and any(b", " not in each.raw for each in below)


def _is_phrase(row: Row) -> bool:
    return row.used > 1 and row.raw.decode(errors="replace").strip() == ", ".join(row.filled)


def _is_comment(row: Row) -> bool:
    """A first column is often called `#`."""
    return row.raw.startswith(b"#") and not (row.cells[0] == "#" and row.used > 1)


def _is_identifier(cell: str) -> bool:
    """Whether it is written as programs name columns, and as people do not write titles."""
    return cell.isidentifier() and cell[0].islower()
