import csv
import io
import random

import pytest

from mapfold import Csv, Job
from mapfold.model.errors import JobError, UsageError
from mapfold.sources import blocks
from mapfold.sources.base import RecordTooLong, Unreadable
from mapfold.sources.csv.dialect import Dialect
from mapfold.sources.csv.syntax import CsvRows
from mapfold.system.memory import Buffer
from tests.sources.reading import UNSPLIT, numbered, records, splits

SALES = [
    {"city": "Oslo", "item": "nail", "price": "1,5"},
    {"city": "São Paulo", "item": 'saw, 5" long', "price": "20"},
    {"city": "Lima", "item": "two\nlines", "price": "3"},
]
ROWS = 'Oslo;nail;1,5\nSão Paulo;"saw, 5"" long";20\nLima;"two\nlines";3\n'
CLEAN = "city;item;price\n" + ROWS


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


TABLE = [list(SALES[0]), *(list(row.values()) for row in SALES)]
SAVED_AS = {
    **{f"delimiter {d!r}": saved(TABLE, delimiter=d) for d in ",;\t|"},
    "all quoted": saved(TABLE, quoting=csv.QUOTE_ALL),
    "CR": saved(TABLE, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "CR CR LF": saved(TABLE, lineterminator="\r\r\n"),
    "mark": "\ufeff" + saved(TABLE, quoting=csv.QUOTE_ALL),
    "no last line break": CLEAN.rstrip(),
    "blank rows": "\n;;\ncity;item;price\n\n;;\n \t\n" + ROWS + ';;\n"";"";""\n\n',
    "title": "Sales\n" + CLEAN,
    "title with a comma": "Sales, by city\n" + CLEAN,
    "title as wide as the table": "Sales;;\n;;\n" + CLEAN,
    "report heading": "Sales\nMade on;2024-01-31\n\n" + CLEAN,
    "comments": "# made by a tool; version; 2\n# sales\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN,
    "empty columns": saved([[*row, "", ""] for row in TABLE]),
    "delimiter after each row": saved([TABLE[0], *([*row, ""] for row in TABLE[1:])]),
    "spaces": 'city , item, price\nOslo , nail, "1,5"\nSão Paulo, "saw, 5"" long" , 20\n'
    'Lima, "two\nlines", 3',
}


@pytest.mark.parametrize("size", [UNSPLIT, 1, 17])
@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(write, text, size):
    assert records(write("in.csv", text), size, format="csv") == SALES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_other_encodings(write, encoding):
    name = write("in.csv", ("Vendas à vista\n" + CLEAN).encode(encoding))
    assert numbered(name, 5, format="csv", encoding=encoding) == list(zip([3, 4, 5], SALES))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a,b", []),
        ("name\nAnn\n\nBo; Cy\n", [{"name": "Ann"}, {"name": "Bo; Cy"}]),
        ('name\n""\n"a,b"\n', [{"name": ""}, {"name": "a,b"}]),
        (",v\n0,1.5\n1,2\n", [{"": "0", "v": "1.5"}, {"": "1", "v": "2"}]),
        ("a,,\n1,2,3\n", [{"a": "1", "column 2": "2", "column 3": "3"}]),
        ("#id,v\n1,2\n3,4\n", [{"#id": "1", "v": "2"}, {"#id": "3", "v": "4"}]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [{"a": "1,5", "b": "2,5"}, {"a": "3,5", "b": "4,5"}]),
        ("a,b\n1,x|y|z\n2,u|v|w\n", [{"a": "1", "b": "x|y|z"}, {"a": "2", "b": "u|v|w"}]),
        ('a,b\n5" nail, x \\\n', [{"a": '5" nail', "b": " x \\"}]),
        ('a,b\r\n,"x\r\ny"\r\n', [{"a": "", "b": "x\r\ny"}]),
        ("GDP\n\nland,2020\nPeru,1\n", [{"land": "Peru", "2020": "1"}]),
    ],
)
def test_small_tables(write, text, expected):
    for size in (UNSPLIT, 1):
        assert records(write("in.csv", text), size, format="csv") == expected


@pytest.mark.parametrize(
    ("format", "text"),
    [
        (Csv(delimiter=":"), "a:b\n1:2\n"),
        (Csv(delimiter=" "), "a b\n1 2\n"),
        (Csv(skip=2), 'x,y\n"open,z\na,b\n1,2\n'),
        (Csv(fieldnames=["a", "b"]), "\ufeff1;2\n"),
        (Csv(fieldnames=["a", "b"]), "a,b\n1,2\n"),
        (Csv(fieldnames=["a", "b"], skip=1), "x,x\n1,2\n"),
    ],
)
def test_what_the_job_says_is_used(write, format, text):
    for size in (UNSPLIT, 1):
        assert records(write("in.csv", text), size, format=format) == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    "format",
    [
        *(Csv(delimiter="::"), Csv(skip=-1), Csv(fieldnames="ab"), Csv(fieldnames=["a", "a"])),
        *(Csv(quote="''"), Csv(quote=False), Csv(escape="é"), Csv(";", quote=";"), Csv('"')),
    ],
)
def test_bad_options(write, format):
    with pytest.raises(UsageError, match="Csv's"):
        records(write("in.csv", "a\n"), format=format)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1", "has 1 cell, split at ',', but the header has 2 ('a', 'b')"),
        (b"1,2,3", "has 3 cells"),
        (b"1,2,", "has 3 cells"),
        (b'1,"say \\"hi\\""', "after its closing quote"),
        (b"1,\xe9", "--encoding"),
    ],
)
def test_a_bad_row_is_named_and_its_neighbours_are_kept(write, row, cause):
    name = write("in.csv", b'Title\n\na,b\n0,"x\ny"\n' + row + b"\n8,9\n")
    before, (line, bad), after = numbered(name, format="csv")
    assert (before, line, after) == ((4, {"a": "0", "b": "x\ny"}), 6, (7, {"a": "8", "b": "9"}))
    assert bad.raw == row
    assert cause in bad.cause


def test_a_header_that_is_too_short_is_not_taken_for_a_title(write):
    found = records(write("in.csv", "a,b\nx,1,2\ny,3,4\n"), format="csv")
    assert [type(each) for each in found] == [Unreadable] * 2


def test_duplicate_names(write):
    with pytest.raises(JobError, match=r"in.csv, line 2: .* column 'a' 2 times"):
        records(write("in.csv", "\na,b,a\n1,2,3\n"), format="csv")


def tangle(rng, length):
    return "".join(rng.choices(['"', '""', ",", "\n", "\r\n", "\r", "a", "é", " "], k=length))


@pytest.mark.parametrize(
    "options",
    [{}, {"escape": "a"}, {"quote": "a"}, {"quote": None}, {"quote": None, "escape": "a"}],
)
def test_any_quoting_reads_alike_at_every_split_and_block_size(write, monkeypatch, options):
    rng, format = random.Random(1), Csv(",", ["a", "b"], **options)
    monkeypatch.setattr("mapfold.sources.csv.splits._FIRST_LOOK", 3)
    for _ in range(120):
        name = write("in.csv", tangle(rng, 40))
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 1024)
        monkeypatch.setattr(blocks, "_spare", [])
        whole = numbered(name, format=format)
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 4)
        for size in (1, 7, UNSPLIT):
            assert numbered(name, size, format=format) == whole


def test_rows_end_where_the_csv_module_ends_them():
    rng, syntax, buffer = random.Random(2), CsvRows(Dialect(","), ("a", "b")), Buffer(4096)
    for _ in range(2000):
        data = (tangle(rng, rng.choice([10, 700])) + "x").encode()
        lines = data.splitlines(keepends=True)
        reader = csv.reader(line.decode() for line in lines)
        ends = [0] + [reader.line_num for _ in reader]
        buffer.view[: len(data)] = data
        assert syntax.cut(buffer, len(data)) == sum(map(len, lines[: ends[-2]]))


def test_whatever_the_csv_module_writes_comes_back(write):
    rng = random.Random(3)
    rows = [[str(n), tangle(rng, 6), tangle(rng, 2)] for n in range(20_000)]
    name = write("in.csv", saved([["a", "b", "c"], *rows]))
    found = numbered(name, 50_000, format="csv")
    assert [list(record.values()) for _, record in found] == rows
    assert found == numbered(name, format="csv")


def test_a_large_file_without_quotes_is_divided(write):
    name = write("in.csv", "a,b\n" + "".join(f"{n},{'x' * 50}\n" for n in range(30_000)))
    assert len(splits(name, 200_000, format="csv")) == 9
    assert [int(row["a"]) for row in records(name, 200_000, format="csv")] == list(range(30_000))


def test_a_cell_that_spans_many_splits(write):
    book = 'He said "no".\nSo, then, we left\n' * 40_000
    name = write("in.csv", saved([["a", "b"], ["1", book], ["2", "x"]]))
    assert records(name, 150_000, format="csv") == [{"a": "1", "b": book}, {"a": "2", "b": "x"}]


@pytest.mark.parametrize("size", [100_000, 700_000])
def test_a_huge_cell_that_looks_like_rows_is_never_read_as_rows(write, size):
    table = "1,2\n" * 300_000
    name = write("in.csv", saved([["a", "b"], ["0", "0"], ["1", table]]))
    with pytest.raises(JobError, match=r"a quote here is still open.*--split-size"):
        records(name, size, format="csv")
    assert records(name, format="csv")[1] == {"a": "1", "b": table}


def test_a_quote_that_never_closes(write):
    name = write("in.csv", 'a,b\n1,2\n1,2\n3,"4\n' + "5,6\n" * 20_000)
    line, bad = numbered(name, 9000, format="csv")[-1]
    assert (line, "never closed" in bad.cause) == (4, True)
    with pytest.raises(RecordTooLong):
        records(name, format="csv", max_record_size=40_000)


@pytest.mark.parametrize(
    ("format", "advice"), [("csv", "spells it 'City'"), ("lines", "add --format csv")]
)
def test_a_field_that_cannot_be_found_is_explained(write, format, advice):
    job = Job(lambda row: [(row["price"] + row["city"], row)], format=format)
    with pytest.raises(JobError, match=advice):
        job.run(write("in.csv", "City,price\nOslo,1\n"))
