"""CSV output changes only the text that a spreadsheet would run."""

import csv
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from mapfold import Job
from mapfold.model.counters import FORMULAS_ESCAPED
from mapfold.model.formulas import is_formula

HARMLESS = [
    *("+44 20 7946 0958", "+1 (555) 010-0199", "+1-555-010-0199 x12", "+49 (0)30/123456"),
    *("+33.1.23.45.67.89", "+(351) 21 000", "+1 555 0100 ext. 7", "+05:30", "-0800"),
    *("-$5.00", "-€ 5", "-1 234,56 €", "-R$ 5,00", "-USD 5", "-5 USD", "+3.5%", "-.5", "-1'000"),
    *("-3.2°C", "-5kg", "-1e-9", "+1.5E3", "-inf", " -5", "- 5", "-5.", "－５"),
    *("@bob", "@bob_42", "@bob42", "@josé", "@ann.lee", "@ann-lee", "@ann@example.org"),
    *("-", "--", "+", "@", "+/-", " - ", "a=1", ""),
]
FORMULAS = [
    *("=1+1", "=5", "+1+A1", "-2+3", "+A1", "-A$1", "-$A$1", "-1-A1", "+1/A1", "+1- x1", "-A:A"),
    *(
        "@SUM(A1)",
        "@A1",
        "@a1",
        "@bob-A1",
        "@bob(",
        "-1-SUM(1)",
        "-5 RAND()",
        "-PI()",
        "+Sheet2!A1",
    ),
    *("-2+3+cmd|' /C calc'!A0", "@cmd|x", "-1\n=1+1", "-5\t=1", "@bob,=1+1", "--A1", "-[1]x"),
    *("\t=1", "\r=1", "  =1", "＝1", "＠SUM(1)", "-" + "1 " * 200_000 + "="),
]


def test_everyday_values_are_not_formulas():
    assert list(filter(is_formula, HARMLESS)) == []


def test_whatever_could_call_or_refer_is_one():
    assert [text for text in FORMULAS if not is_formula(text)] == []


def cells():
    with Path(next(Path("out").glob("part-*"))).open(newline="") as file:
        return [row[0] for row in csv.reader(file)]


def total(key, values):
    yield key, sum(values)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(("reducer", "top"), [(None, None), (total, None), (total, 9)])
def test_changed_cells_are_counted_and_may_be_kept(write, reducer, top, compile):
    kept, escaped = ["+44 20 7946 0958", "@bob", "-$5.00", "-"], ["=1+1", "+1+A1", "@SUM(A1)"]
    name = write("in.txt", "\n".join(kept + escaped))
    job = Job(lambda line: [(line, 1)], reducer, columns=["=text", "n"])
    options = {"output": "out", "output_format": "csv", "top": top, "overwrite": True}
    options |= {"compile": compile, "compile_above": 0, "split_size": 30}
    assert job.run(name, **options).counters[FORMULAS_ESCAPED] == 4
    assert sorted(cells()) == sorted([*kept, "'=text", *("'" + text for text in escaped)])
    assert FORMULAS_ESCAPED not in job.run(name, keep_formulas=True, **options).counters
    assert sorted(cells()) == sorted([*kept, "=text", *escaped])


def test_the_command_reports_and_turns_it_off(cli, write):
    command = "run", "wordcount", write("in.txt", "=1"), "--output-format", "csv"
    assert f"{FORMULAS_ESCAPED}=1" in cli(*command).stderr
    assert cli(*command, "--keep-formulas").stdout == "key,value\n=1,1\n"


def test_negative_values_of_other_types_are_kept():
    values = [Decimal("-1.5"), Decimal("-Infinity"), Decimal("-1E+3"), timedelta(hours=-1)]
    Job(lambda value: [(value, 1)]).run(records=values, output="out", output_format="csv")
    assert cells()[1:] == list(map(str, values))
