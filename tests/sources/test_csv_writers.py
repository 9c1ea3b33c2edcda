"""Tables as other programs write them: each reads back whole, or is refused with its cause."""

import csv
import io
import random
from pathlib import Path

import duckdb
import pandas
import polars
import pytest

from mapfold import Csv
from mapfold.model.counters import EMPTY_ROWS, TITLES
from mapfold.model.errors import JobError
from mapfold.sources.base import Unreadable
from tests.sources.reading import UNSPLIT, counts, reading, records

ROUNDS = 300
NAMES = [
    "id",
    "city",
    "Name",
    "unit price",
    "Amount, EUR",
    "a;b",
    "x|y",
    "2024",
    "größe",
    '5"',
    "#",
]
HEADINGS = ["Sales\n", "Sales, by city\n\n", "# made by a tool\n", "Report\nMade on,2024-01-31\n\n"]
WORDS = ["Oslo", "São Paulo", "nail", "red", "n/a", "Drama", "War"]
PIECES = [*WORDS, *',;\t|"\n\r\\# ', '""', "\r\n", ", ", "1"]
#: Each makes one cell of a column.
COLUMNS = [
    lambda rng: str(rng.randint(-5, 3000)),
    lambda rng: f"{rng.randint(0, 99)}{rng.choice('.,')}{rng.randint(0, 99)}",
    lambda rng: f"{rng.randint(0, 99)},50",
    lambda rng: f"2024-01-{rng.randint(10, 31)}",
    lambda rng: rng.choice([*WORDS, ""]),
    *(lambda rng, between=between: between.join(rng.sample(WORDS, 2)) for between in ",;|\t\n"),
    *[lambda rng: "".join(rng.choices(PIECES, k=rng.randint(0, 5)))] * 3,
]


def with_csv(names, rows, delimiter, quote_all, **options):
    text, quoting = io.StringIO(), csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=delimiter, quoting=quoting, **options).writerows([names, *rows])
    return text.getvalue()


def with_pandas(names, rows, delimiter, quote_all):
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    # With LF alone, older versions of the csv module leave a CR in a cell unquoted.
    options = {"sep": delimiter, "quoting": quoting, "lineterminator": "\r\n"}
    return pandas.DataFrame(rows, columns=names).to_csv(index=False, **options)


def with_polars(names, rows, delimiter, quote_all):
    frame = polars.DataFrame(rows, schema=names, orient="row")
    return frame.write_csv(separator=delimiter, quote_style="always" if quote_all else "necessary")


def with_duckdb(names, rows, delimiter, quote_all, **options):
    frame = polars.DataFrame(rows, schema=names, orient="row")
    options |= {"quoting": "all"} if quote_all else {}
    duckdb.from_arrow(frame.to_arrow()).write_csv("duck.csv", sep=delimiter, **options)
    return Path("duck.csv").read_bytes().decode()


def a_table(rng):
    names = rng.sample(NAMES, rng.choice([1, 1, 2, 2, 3, 6]))
    columns = rng.choices(COLUMNS, k=len(names))
    return names, [[cell(rng) for cell in columns] for _ in range(rng.choice([1, 2, 5, 80]))]


def filled(rows):
    return [row for row in rows if "".join(row).strip(" \t")]


def reads_back(name, names, rows, titles, size, **options):
    """False if it is refused. Rows of nothing but blanks may be left out, if they are counted."""
    try:
        found = records(name, size, **options)
        causes = [each.cause for each in found if isinstance(each, Unreadable)]
    except JobError as error:
        causes = [error.problem]
    if causes:
        assert "mapfold.Csv(" in causes[0]
        return False
    assert all(list(row) == names for row in found), Path(name).read_bytes()
    assert filled([list(row.values()) for row in found]) == filled(rows)
    skipped = counts(name, size, **options)
    assert skipped.get(TITLES, 0) == len(filled(titles.splitlines()))
    assert skipped.get(EMPTY_ROWS, 0) == len(rows) - len(found) + titles.count("\n\n")
    return True


@pytest.mark.parametrize("writer", [with_csv, with_pandas, with_polars, with_duckdb])
def test_no_table_is_misread(write, writer):
    rng, whole = random.Random(writer.__name__), 0
    for _ in range(ROUNDS):
        (names, rows), delimiter = a_table(rng), rng.choice(",,;\t|")
        titles = rng.choice(HEADINGS) if rng.random() < 0.4 else ""
        name = write("in.csv", titles + writer(names, rows, delimiter, rng.random() < 0.2))
        table = name, names, rows, titles, rng.choice([UNSPLIT, 200])
        some = rng.sample(names, rng.randint(1, len(names)))
        whole += reads_back(*table, format="csv", lookups=reading(*some))
        # One column has no shape to tell it from a title, or from two columns: only its name does.
        if len(names) > 1:
            reads_back(*table, format="csv")
        told = Csv(delimiter, skip=titles.count("\n"), quote='"')
        assert reads_back(*table[:3], "", table[4], format=told)
    assert whole > 0.8 * ROUNDS


@pytest.mark.parametrize(
    ("writer", "options", "format"),
    [
        (with_csv, {"escapechar": "\\", "doublequote": False}, Csv(escape="\\")),
        (with_csv, {"quotechar": "'"}, Csv(quote="'")),
        (with_duckdb, {"escapechar": "\\"}, Csv(escape="\\")),
    ],
)
def test_other_quoting_reads_back(write, writer, options, format):
    rng = random.Random(0)
    for _ in range(ROUNDS // 3):
        names, rows = a_table(rng)
        name = write("in.csv", writer(names, rows, ",", rng.random() < 0.2, **options))
        assert reads_back(name, names, rows, "", 200, format=format._replace(delimiter=",", skip=0))
