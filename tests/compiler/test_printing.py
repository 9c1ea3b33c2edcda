"""Rows that kernels print as CSV, JSON Lines and Arrow, against the Python encoders."""

import datetime as dt
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import mapfold.api.tables
from mapfold.api.running import Request, run
from mapfold.compiler.runtime.shuffle.csv_printing import _DOUBTFUL
from mapfold.model.errors import JobError
from mapfold.model.formulas import is_formula
from mapfold.model.settings import Settings
from mapfold.sinks.encoders import PieceWriter
from tests.compiler.fuzzing import ROUNDS, generator

PIECES = [*"ab ,;\"'\\\t\r\n\0\x1f\x7f=+-@.1é＝－　\xa0あ😀", "", "x" * 70, "-5.00", "+1 555", "A1"]
START = """
import datetime as dt
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

format = "jsonl"

@dataclass
class Row:
    text: str
    day: dt.date
    x: float

class Point(NamedTuple):
    n: int
    x: object

def mapper(row):
    n, text, x = row["n"], row["text"], row["x"]
    day = dt.date(1900, 1, 1) + dt.timedelta(days=n * 37 % 90_000)
    moment = dt.datetime(1969, 12, 1) + dt.timedelta(seconds=n * 9973, microseconds=n % 3)
"""
FLAT = {
    "row": 'yield None, {"n": n, "té\\"xt": text, "x": x * 1.1, "odd": n % 2 == 1, "day": day}',
    "pair": "yield (text, n), (x, moment, moment.time(), moment - dt.datetime(1970, 1, 1))",
    "whole row": 'yield None, {**row, "more": text.upper()}',
    "nulls": 'yield None, {"a": text or None, "b": n if n % 3 else None, "c": None, "d": x}',
    "ints and floats": 'yield None, {"some": x if n > 900 else n, "none": x if n < 0 else n}',
    "one column": 'yield None, {"text": text}',
    "offsets": "yield n, moment.replace(tzinfo=dt.timezone(dt.timedelta(hours=-3)))",
    "not finite": "yield n, (x * 1e308 * 10, x * 1e308 * 10 * 0, x * 1e-50, x * 1e20)",
    "named": 'yield text, (n, x)\ncolumns = ["a", "b", "c"]',
    "by name": 'yield None, {"c": n, "a": text}\ncolumns = ["a", "b", "c"]',
    "typed": "yield (n % 100, n, n), (str(n) * (n % 2), str(x), str(day), moment)\ncolumns = {"
    '"a": "int8", "b": float, "c": str, "d": int, "e": float, "f": dt.date, "g": dt.datetime}',
    "decimals": "yield n, (Decimal(n - 700).scaleb(-(n % 19)), Decimal(int(x * 1e15)) / 8)",
    "typed decimals": 'yield n, (n, round(x, 2), f"{x:.1f}00" * (n % 2), Decimal(-n) / 4, Decimal(n))\n'
    'columns = {"a": Decimal, "b": "decimal(30,20)", "c": "decimal(5,2)", "d": "decimal(2,1)", '
    '"e": "decimal(12,2)", "f": float}',
    "dataclass": "yield None, Row(text, day, x)",
    "named tuple": "yield None, Point(n, x)",
    "zoned": 'yield n, moment.replace(tzinfo=ZoneInfo("Europe/Paris"))',
    "lists of plain values": 'yield n, (text.split(), [n, x, None], [day] * (n % 3), [], [Decimal(n) / 8] if n % 2 else None, [c == "a" for c in text])',
    "typed list": 'yield None, {"a": text.split()}\ncolumns = {"a": list[str]}',
    "reduced": "yield text, x\ndef reducer(text, xs):\n    yield text, (len(xs), max(xs))",
}
NESTED = {
    "lists": 'yield None, {"words": text.split(), "pair": (n, day), "map": {"k": text, "x": x}}',
    "counts": "yield n, Counter(text.split())",
}


@pytest.fixture(autouse=True)
def _rows():
    rng = generator("printing")
    texts = ["".join(rng.choices(PIECES, k=rng.randint(0, 4))) for _ in range(1000 + 20 * ROUNDS)]
    rows = ({"n": n, "text": text, "x": rng.uniform(-9, 9)} for n, text in enumerate(texts))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def both(write, monkeypatch):
    """Asserts that the tiers agree. Returns the share of pairs that Python had to encode."""
    encode = PieceWriter.write

    def noting(self, keys, values):
        with open(note, "a") as file:
            file.write("." * len(keys))
        encode(self, keys, values)

    note = Path("encoded").absolute()
    monkeypatch.setattr(PieceWriter, "write", noting)

    def both(body, format, **options):
        write("job.py", f"{START}    {body}\n")
        results = []
        for compile in (False, True):
            note.write_text("")
            settings = Settings(compile=compile, compile_above=0, workers=1, **options)
            request = Request("job.py", ["rows.jsonl"], f"{compile}.{format}", {}, settings)
            counters = run(request, lambda event: None).counters
            escaped = [n for name, n in counters.items() if "formula" in name.lower()]
            results.append((Path(request.output).read_bytes(), escaped, note.stat().st_size))
        assert results[0][:2] == results[1][:2]
        return results[1][2] / results[0][2]

    return both


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("name", FLAT)
def test_flat_rows(both, name, format):
    assert both(FLAT[name], format) < 0.05


@pytest.mark.parametrize("format", ["tsv", "jsonl"])
@pytest.mark.parametrize("name", NESTED)
def test_nested_cells(both, name, format):
    assert both(NESTED[name], format) < 0.05


@pytest.mark.parametrize("body", [FLAT["pair"], FLAT["reduced"], *NESTED.values()])
def test_text_that_needs_quotes_or_escapes(both, body):
    assert both(body, "txt") < 0.05


def test_formulas_may_be_kept(both):
    assert both(FLAT["row"], "csv.gz", keep_formulas=True) < 0.05


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "body",
    [
        'yield None, {"a": n} if n % 5 else {"b": text, "a": n}',
        "yield None, {str(n % 3): n}",
        "yield Point(n, text), day",
        'yield None, {"a": n, "b": ascii(text) if n % 7 else text.title()}',
        'yield None, {"a": n, "b": hash((n, 1)) % 7 if n % 97 else eval("3")}',
        NESTED["lists"].replace("(n, day)", "(n, n)"),
    ],
)
def test_rows_that_python_encodes_in_part(both, body, format):
    both(body, format)


@pytest.mark.parametrize(
    "declared", ["int8", "uint64", float, dt.date, "decimal(3,0)", "decimal(9,2)"]
)
def test_a_value_that_its_column_cannot_hold(write, declared):
    values = {"uint64": "900 - n", float: "2**53 - 900 + n", dt.date: "text", "decimal(9,2)": "x"}
    value = values.get(declared, "n")
    kind = getattr(declared, "__name__", declared)
    write("job.py", f'{START}    yield None, {{"a": {value}}}\ncolumns = {{"a": "{kind}"}}\n')
    request = Request("job.py", ["rows.jsonl"], "out.csv", {}, Settings(compile_above=0))
    with pytest.raises(JobError, match="the column a is declared as"):
        run(request, lambda event: None)


@pytest.mark.parametrize(
    "name",
    [
        "dataclass",
        "lists of plain values",
        "pair",
        "nulls",
        "typed",
        "typed decimals",
        "reduced",
        "lists",
        "in part",
    ],
)
def test_a_result_is_the_same_table_in_both_tiers(write, monkeypatch, name):
    bodies = {
        "lists": "yield n, [text.split()]",
        "in part": "yield n, x if n % 97 else eval('1.5')",
    }
    job = mapfold.load(write("job.py", f"{START}    {(FLAT | bodies)[name]}\n"))
    slow, fast = (job.run("rows.jsonl", compile=each, compile_above=0) for each in (False, True))
    expected = slow.to_arrow()
    if name in FLAT:
        monkeypatch.setattr(mapfold.api.tables, "as_record_batch", None)
    assert repr((fast.to_arrow().schema, fast.to_arrow().to_pylist(), list(fast))) == repr(
        (expected.schema, expected.to_pylist(), list(slow))
    )


def test_every_start_of_a_formula_is_looked_at():
    for point in range(0x10000):
        if is_formula(chr(point) + "=x(1)"):
            first, second = f"{chr(point)}=".encode()[:2]
            assert _DOUBTFUL[2 * first] <= second <= _DOUBTFUL[2 * first + 1]


def test_parquet_has_dictionaries_only_for_columns_that_repeat(write):
    numbers = write("numbers", "".join(f"{n}\n" for n in range(40_000)))
    job = mapfold.Job(lambda line: [(int(line), (line, line[-1], int(line) % 7))])
    job.run(numbers, output="out.parquet", compile_above=0)
    group = pq.read_metadata("out.parquet").row_group(0)
    assert [group.column(at).has_dictionary_page for at in range(4)] == [False, False, True, True]
