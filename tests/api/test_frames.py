"""DataFrames in and out, and what a notebook shows."""

import pickle
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import IPython
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mapfold
from mapfold import JobError, UsageError
from mapfold.api import notebook

ROWS = mapfold.Job(lambda row: [(None, row)])
SAME = mapfold.Job(lambda key, value: [(key, value)])
COUNT = 150_000
SALES = pa.table(
    {
        "city": [["Oslo", "Tromsø", "a rather longer name"][n % 3] for n in range(COUNT)],
        "n": [None if n % 1000 == 1 else n for n in range(COUNT)],
        "unused": pa.repeat(Decimal("1.5"), COUNT),
    }
)
FRAMES = {
    "pyarrow": lambda table: table,
    "stream": lambda table: table.to_reader(7000),
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "categories": lambda table: pl.from_arrow(table).cast({"city": pl.Categorical}),
    "duckdb": duckdb.from_arrow,
}


def sales(row):
    yield row["city"], row["n"] or 0


def total(city, numbers):
    yield city, sum(numbers)


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_compiled(kind):
    table = SALES.slice(3)
    expected = table.group_by("city").aggregate([("n", "sum")]).to_pydict().values()
    result = mapfold.Job(sales, total).run(FRAMES[kind](table), workers=2, compile_above=0)
    assert (dict(result), result.tiers) == (dict(zip(*expected)), {0: "compiled"})


@pytest.mark.parametrize("kind", FRAMES)
def test_any_type_comes_through(kind):
    row = {"city": "a", "day": date(2024, 1, 2), "at": datetime(2024, 1, 2, tzinfo=UTC)}
    row |= {"sum": Decimal("1.50"), "tags": ["x" * 20], "more": {"b": b"\0", "ok": True}}
    rows = [row, dict.fromkeys(row)]
    table = pa.Table.from_pylist(rows)
    assert ROWS.run(FRAMES[kind](table)).to_arrow().to_pylist() == rows
    assert [row for _, row in ROWS.run(records=FRAMES[kind](table))] == rows


@pytest.mark.parametrize("compile", [True, False])
def test_an_error_names_the_row(compile):
    job = mapfold.Job(lambda row: [(1, 1 // ((row["n"] or 0) - 140_000))], total)
    with pytest.raises(JobError, match="ZeroDivisionError") as caught:
        job.run(SALES, compile=compile, compile_above=0)
    assert (caught.value.source, caught.value.line) == ("the Table", 140_001)


def test_what_pandas_keeps_beside_its_columns():
    frame = pd.DataFrame({"a": [1.0, None, 3.0, 4.0], "b": list("wxyz")}).iloc[[1, 0, 3]]
    assert next(iter(ROWS.run(frame))) == (None, {"a": None, "b": "x"})
    assert next(iter(ROWS.run(frame.set_index("b")))) == (None, {"a": None, "b": "x"})
    assert [value for _, value in ROWS.run(records=frame["b"])] == list("xwz")
    months = pd.DataFrame({"m": pd.PeriodIndex(["2024-01", None], freq="M")})
    assert [row["m"] for _, row in ROWS.run(months)] == ["2024-01", None]
    with pytest.raises(UsageError, match="collect"):
        ROWS.run(records=pl.LazyFrame({"a": [1]}))


def test_a_property_may_name_the_column():
    def mapper(row, *, column="a"):
        yield row[column], 1

    assert dict(
        mapfold.Job(mapper).run(pa.table({"a": [1], "b": [2]}), params={"column": "b"})
    ) == {2: 1}


def test_a_column_that_is_not_read_does_not_prevent_compiling():
    def mapper(row, *, rate=2):
        yield row["city"], rate

    result = mapfold.Job(mapper, total).run(SALES, params={"rate": 3}, compile_above=0)
    assert (dict(result)["Oslo"], result.tiers) == (COUNT, {0: "compiled"})


def test_frames_beside_files_and_with_no_rows(write):
    empty, file = pa.table({"a": pa.array([], pa.int32())}), write("in", '{"a": 2}')
    assert len(ROWS.run(pa.table({"a": [1]}), file, empty, format="jsonl")) == 2
    assert ROWS.run(empty).to_polars().schema == {"a": pl.Int64}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"a": [1, "x"]}), "cannot be read as a table.*column a"),
        (pa.table([[1], [2]], ["a", "a"]), "two columns named 'a'"),
        (pd.Series([1]), "pass a Series as records="),
    ],
)
def test_what_is_not_a_table_is_refused(given, message):
    with pytest.raises(UsageError, match=message):
        ROWS.run(given)


def test_a_result_as_each_kind_of_frame():
    pairs = [("a", (2**60 + 1, date(2024, 1, 2))), ("b", (None, None))]
    result = mapfold.Job(lambda k, v: [(k, v)], columns=["k", "n", "day"]).run(records=pairs)
    rows = [(key, *value) for key, value in pairs]
    assert len(result) == 2
    assert result.to_polars().rows() == pl.DataFrame(result).rows() == rows
    assert duckdb.from_arrow(pa.table(result)).fetchall() == rows
    assert result.to_pandas()["n"].tolist() == [2**60 + 1, pd.NA]
    assert list(SAME.run(result)) == list(SAME.run(records=result)) == pairs
    assert pickle.loads(pickle.dumps(result)).to_arrow() == result.to_arrow()


def test_the_length_of_compiled_output():
    result = mapfold.Job(sales).run(SALES, compile_above=0)
    assert len(result) == len(result.to_arrow()) == COUNT


def test_a_notebook_shows_text_as_text():
    html = ROWS.run(records=[{"<b>": "<script>"}] * 25)._repr_html_()
    assert "<th>&lt;b&gt;</th>" in html
    assert html.count("<td>&lt;script&gt;</td>") == 20
    assert "25 rows" in html
    assert "<td>(1, 2)</td>" in SAME.run(records=[(1, 1), (1, (1, 2))])._repr_html_()


def test_a_notebook_shows_progress_until_the_end(write, monkeypatch):
    shown = []

    def display(data, **options):
        shown.append(data["text/html"])
        return SimpleNamespace(update=display)

    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=object()))
    monkeypatch.setattr(sys.modules["IPython.display"], "display", display)
    monkeypatch.setattr(notebook, "_BARS_AFTER", 0)
    ROWS.run(write("in", "a\n"))
    assert "<progress" in shown[0]
    assert shown[-1] == ""


def test_explain():
    text = mapfold.explain(mapfold.Job(sales, total), SALES)
    assert "compiled, yielding str, int" in text
    assert "folded" in text
    assert repr(text) == text
    assert "compiled" in mapfold.explain("wordcount")
    with pytest.raises(UsageError, match="does not exist"):
        mapfold.explain(ROWS, "missing.parquet")
