"""What a job says a record is."""

from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias


class Text(NamedTuple):
    """Records are strings.

    `separator` ends each record and is not part of it: `"\\n\\n"` reads paragraphs. The default
    is any line ending, and None reads each file whole. Inside a record, CRLF and CR become LF.
    """

    separator: str | None = "\n"
    encoding: str | None = None


class Csv(NamedTuple):
    """Records are dicts, keyed by the header row or by `fieldnames`.

    `skip` is the number of lines above the header. It and `delimiter` are found when not given.

    `quote` encloses a cell, and None reads quotes as ordinary text. Left out, it is `"`, and a row
    that reads well both with and without quoting is refused. `escape` stands before a quote that
    is part of a cell, as Spark's backslash does.

    `skip_units` and `skip_totals` say whether to leave out a row that looks like units below the
    header, or like totals at the end. If they are not given, such a row is refused.
    """

    delimiter: str | None = None
    fieldnames: Sequence[str] | None = None
    skip: int | None = None
    encoding: str | None = None
    quote: str | EllipsisType | None = ...
    escape: str | None = None
    skip_units: bool | None = None
    skip_totals: bool | None = None


#: The names that lead to a nested field, and all below it. A last None asks only that it be there.
Path: TypeAlias = tuple[str | None, ...]
WHOLE_RECORD: frozenset[Path] = frozenset([()])


class Lookups(NamedTuple):
    """What a mapper's code shows of the dict records that it expects."""

    #: The fields that it asks for by name.
    names: frozenset[str] = frozenset()
    #: Those that it tests with `in`, or assigns. No other spelling can stand for them.
    exact: frozenset[str] = frozenset()
    #: Whether it provably sees nothing else of a record.
    complete: bool = False
    #: All that it may read, at any depth.
    paths: frozenset[Path] = WHOLE_RECORD
    #: The strings that it compares something with.
    tested: frozenset[str] = frozenset()
    #: The names that it reads with `get`, whose absence would go unnoticed.
    optional: frozenset[str] = frozenset()


Format: TypeAlias = str | Text | Csv
