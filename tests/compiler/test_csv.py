"""The `csv` format and module in kernels, against the interpreter's reader."""

import csv
import io

import pytest

import mapfold
from mapfold.sources.csv.dialect import Dialect
from mapfold.sources.csv.syntax import CsvRows
from tests.compiler.fuzzing import ROUNDS, fuzz, generator, mutated
from tests.compiler.harness import compare, define, reason

SYNTAX = CsvRows(Dialect(","), ("name", "größe", "a longer name"))
ROWS = [
    "a,1,b",
    "name,2,",
    ",3,",
    '"a,b","4","c ""d"""',
    '"two\nlines",5,"and\r\nmore\r"',
    '5" nail,6,a""b',
    '"",7,""""',
    "größe,8, é ",
    "x" * 62 + ',9,"' + '""' * 70 + '"',
    "a,1,b\r\nc,2,d\re,3,f\n\n , \t,\n,,,,,",
]
BAD_ROWS = [
    "a,1",
    "a,1,b,c",
    "a,1,b,",
    '"a"b,1,c',
    'a,1,"b',
    '"a" ,1,b',
    b"a,1,\xff",
    "," * 200 + "a",
]
CELLS = "def mapper(row):\n    yield from row.items()"
PIECES = [*'"""",,;\t \n\r\0aé', '""', '","', "\r\n", "x" * 60]


@pytest.mark.parametrize(
    "body",
    [
        "yield row['name'], int(row['größe']) * len(row['a longer name'])",
        "yield row.get('name'), row.get('none')\nyield row.get('none', 'x'), 0",
        "yield ('name' in row, 'Name' in row, row['name'] in row), (len(row), bool(row))",
        "yield row.get(row['name'], 'none'), 1",
        "try:\n    yield row['none'], 1\nexcept KeyError:\n    yield 'missing', 1",
        "try:\n    yield row[row['name']], 1\nexcept LookupError:\n    yield 'missing', 1",
        "yield row['name'], ('tagged', row)",
        "for name in row:\n    yield name, row[name]",
        "for name, value in row.items():\n    yield name, value.upper()",
        "yield '|'.join(row.values()), '|'.join(sorted(row.keys()))",
        "a, b, c = row.values()\nyield a, (c, list(row)[-1], len(row.items()))",
        "yield ('' in row.values(), 'name' in row.keys()), isinstance(row, dict)",
        "for name in ('name', 'größe'):\n    yield name, row[name]",
    ],
)
def test_rows(body):
    mapper = define("def mapper(row):\n    " + body.replace("\n", "\n    "))
    assert compare(mapper, ROWS + BAD_ROWS, syntax=SYNTAX) == []


@pytest.mark.parametrize(
    "body", ["row['name'] = 'x'", "row.pop('name')", "row[0]", "next(row.values())", "row.cuts"]
)
def test_what_a_kernel_cannot_do_to_a_row(body):
    mapper = define(f"def mapper(row):\n    if row['name']:\n        {body}\n    yield len(row), 1")
    compare(mapper, ROWS, syntax=SYNTAX)


def test_blank_rows_and_spare_columns():
    rows = ['""', '" "', " ", "", '"",""', "a", "a,", "a,,", "a,, ", "a,,b", 'a,,""', ",,", '","']
    for spare in (0, 2):
        bailed = compare(define(CELLS), rows, syntax=CsvRows(Dialect(","), ("only",), spare=spare))
        assert not {"a", "a,,", " ", "", '""'} & {*bailed}


def test_headers_among_the_rows():
    header = ("name", "", 'a "b"')
    headers = ['name,,"a ""b"""', '"name","","a ""b"""', ',name,"a ""b"""', '\ufeffNAME,,a "b"']
    rows = ["name,1,2", "nine,,x", ",name,x", "\uff0c,1,2"]
    marked = ["\ufeffa,b,c", '\x1a\ufeff"a",b,c', "\ufeffname,b,c", "\ufeff"]
    syntax = CsvRows(Dialect(","), header, header=header)
    assert not {*rows} & {*compare(define(CELLS), headers + rows + marked, syntax=syntax)}


@pytest.mark.parametrize(
    ("dialect", "doubts"),
    [
        (Dialect("\t"), True),
        (Dialect(",", "'"), False),
        (Dialect(",", ""), False),
        (Dialect(",", '"', "\\"), False),
        (Dialect("|", "'", "^"), True),
    ],
)
def test_fuzz_other_quoting(dialect, doubts):
    rng, (delimiter, quote, escape, *_) = generator(repr(dialect)), dialect
    pieces = [delimiter, quote, quote * 2, escape, escape + quote, *'\n\r" é', "ab", "c", "x" * 60]

    def a_cell():
        text = "".join(rng.choices(pieces, k=rng.randint(0, 4)))
        if not quote or rng.random() < 0.3:
            return rng.choice(["ab", "c", "", "x" * 50, f"a{escape}b", f"a{escape * 2}"])
        text = text.replace(escape, escape * 2) if escape else text
        return quote + text.replace(quote, (escape or quote) + quote) + quote

    def row():
        text = a_cell() + delimiter + a_cell()
        return mutated(rng, text, pieces) if rng.random() < 0.4 else text

    syntax = CsvRows(dialect, ("ab", "c"), header=("ab", "c"), doubts_quotes=doubts)
    assert fuzz(define(CELLS), (row() for _ in range(40 * ROUNDS)), syntax=syntax) > 0.5


def a_row(rng, width, delimiter):
    def a_cell():
        size = rng.choice((0, 1, 3, 8, 20, 70))
        return "".join(rng.choices('abc 1é",;\t\n\r', [20] * 6 + [rng.choice((0, 9))] * 6, k=size))

    text, quoting = io.StringIO(), rng.choice((csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(a_cell() for _ in range(width))
    return text.getvalue()[:-2]


@pytest.mark.parametrize(
    ("delimiter", "width", "spare", "lanes"),
    [(",", 3, 0, None), ("\t", 1, 0, 16), (";", 2, 1, 32), (" ", 12, 0, None)],
)
def test_fuzz(delimiter, width, spare, lanes):
    rng = generator(delimiter)

    def rows():
        ending, count = rng.choice(("\n", "\r\n", "\r")), rng.randint(1, 3)
        tail = delimiter * rng.randint(0, spare)
        text = ending.join(a_row(rng, width, delimiter) + tail for _ in range(count))
        return mutated(rng, text, PIECES) if rng.random() < 0.7 else text

    syntax = CsvRows(Dialect(delimiter), tuple(f"c{n}" for n in range(width)), spare=spare)
    records = (rows() for _ in range(40 * ROUNDS))
    assert fuzz(define(CELLS), records, syntax=syntax, lanes=lanes) > 0.7


@pytest.mark.parametrize(
    "body",
    [
        "row = next(csv.reader([line]))\nyield '|'.join(row), len(row)",
        "for row in csv.reader([line, line + '\\r\\n'], delimiter=';'):\n    yield repr(row), 1",
        "for row in csv.reader(io.StringIO(line), quotechar='\"'):\n    yield repr(row), 1",
        "yield list(next(csv.reader((line,), quoting=csv.QUOTE_ALL), ['none']) or 'x')[0], 1",
        "for row in csv.DictReader([line], fieldnames=NAMES):\n    yield row['b'], len(row)",
    ],
)
def test_the_module_on_lines(body):
    source = "def mapper(line):\n    " + body.replace("\n", "\n    ")
    mapper = define(source, csv=csv, io=io, NAMES=["a", "b", "c"])
    lines = ["a,b,c", '1,"b,""",é', 'a"b;"c;d",,']
    assert not {*lines[:2]} & {*compare(mapper, [*lines, "", " ", '"a"b,c,d', '"open', "a"])}


def test_fuzz_the_module():
    source = """
    def mapper(line):
        for row in csv.reader(io.StringIO(line.replace("N", "\\n").replace("R", "\\r"))):
            yield "|".join(row), len(row)
        yield "|".join(next(csv.reader([line.replace("N", "\\n")]))), 0
    """
    rng, hidden = generator("module"), str.maketrans("\n\r", "NR")
    rows = (a_row(rng, rng.randint(0, 4), ",") for _ in range(40 * ROUNDS))
    lines = (mutated(rng, row, PIECES).translate(hidden) for row in rows)
    assert fuzz(define(source, csv=csv, io=io), lines) > 0.2


@pytest.mark.parametrize("option", ["skipinitialspace=True", "quotechar='x'", "delimiter='é'"])
def test_other_dialects_are_interpreted(option):
    source = f"def mapper(line):\n    yield next(csv.reader([line], {option}))[0], 1"
    assert reason(define(source, csv=csv))


JOB = """
format = "csv"

def mapper(row):
    yield row["text"], int(row["n"])

def reducer(key, values):
    yield key, ",".join(map(str, values))
"""


def sheet(rows, held):
    """Rows of one to three lines, where every `held`th number is one that only CPython reads."""
    texts = ['"a\nb"', '"c\r\n""d""\r"', "e", '5" f', "é"]
    return ["text,n"] + [f"{texts[n % 5]},{'1_' * (n % held == 0)}{n}" for n in range(rows)]


@pytest.mark.parametrize(("held", "ending"), [(7, "\r\n"), (3001, "\n"), (11, "\r")])
def test_held_rows_keep_their_place(write, held, ending):
    rows = sheet(40_000, held)
    rows[500:500] = ["", " ,", '"",""']
    job, path = mapfold.load(write("job.py", JOB)), write("in.csv", ending.join(rows))
    fast = job.run(path, compile_above=0, workers=2, split_size=300_000)
    slow = job.run(path, compile=False)
    assert list(fast) == list(slow)
    assert fast.counters["Map input records"] == 40_000
    assert fast.tiers == {0: "compiled"}


@pytest.mark.parametrize("held", [7, 3001])
def test_bad_rows_are_named_by_their_first_line(write, held):
    rows, bad = sheet(40_000, held), {9: '"x\ny",z', 20_000: '"x\n"y,1', 39_000: '"\n",1,2'}
    for at, row in bad.items():
        rows[at] = row
    job, path = mapfold.load(write("job.py", JOB)), write("in.csv", "\n".join([*rows, '"open']))
    result = job.run(path, compile_above=0, workers=2, skip_bad=4)
    lines = [1 + len("\n".join(rows[:at]).encode().splitlines()) for at in [*bad, len(rows)]]
    assert [record.line for record in result.bad_records] == lines


def test_explain_needs_no_input(write, cli):
    assert "compiled, yielding str, int" in cli("explain", write("job.py", JOB)).stdout
