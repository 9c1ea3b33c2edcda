"""A mapper and a format for each input."""

import json
from pathlib import Path

import polars as pl
import pytest

import mapfold
from mapfold import Input, Job, UsageError

JOIN = """
    import mapfold

    def read_customer(customer):
        yield customer["id"], customer["name"]

    def read_order(order, *, least: int = 0):
        if int(order["cents"]) >= least:
            yield int(order["customer"]), (int(order["cents"]), 1)

    mapper = {
        "customers": mapfold.Input(read_customer, format="jsonl"),
        "orders": mapfold.Input(read_order, format="csv"),
    }

    def reducer(customer, values):
        yield values[0], [cents for cents, _ in values[1:]][-2:]
"""
CUSTOMERS = [{"id": n, "name": f"name {n}"} for n in range(50)]
ORDERS = [{"customer": n % 50, "cents": n} for n in range(5000)]
JOINED = [(f"name {n}", [4900 + n, 4950 + n]) for n in range(50)]
PRINTED = "".join(f"{name}\t{cents}\n" for name, cents in JOINED)
ARGUMENTS = ("orders=orders/a.csv", "customers=customers.jsonl", "orders=orders/b.csv")


@pytest.fixture
def job(write):
    write("customers.jsonl", "".join(json.dumps(each) + "\n" for each in CUSTOMERS))
    for name, rows in ("a", ORDERS[:2500]), ("b", ORDERS[2500:]):
        write(f"orders/{name}.csv", pl.DataFrame(rows).write_csv())
    return mapfold.load(write("join.py", JOIN))


@pytest.mark.parametrize("flags", [["--no-compile"], ["--compile-above", 0, "--split-size", "9K"]])
def test_values_arrive_in_the_order_in_which_inputs_are_declared(job, cli, flags):
    done = cli("run", "join.py", *ARGUMENTS, *flags)
    assert done.stdout == PRINTED
    assert ("\ncompiled\n" in f"\n{done.stderr}") == (len(flags) > 1)


def test_an_input_may_be_files_a_frame_a_result_or_records(job):
    assert list(job.run({"customers": pl.DataFrame(CUSTOMERS), "orders": "orders"})) == JOINED
    assert list(job.run(records={"orders": ORDERS, "customers": CUSTOMERS})) == JOINED
    first = job.steps[0]
    names = Job(first.mapper["customers"].mapper, format="jsonl").run("customers.jsonl")
    again = Job({"names": Input(), "orders": first.mapper["orders"]}, first.reducer)
    assert list(again.run({"names": names, "orders": ["orders/a.csv", "orders/b.csv"]})) == JOINED


def test_a_map_only_job_keeps_the_declared_order(write):
    job = Job({"b": lambda line: [("b", line)], "a": lambda line, source: [(source, line)]})
    pairs = job.run({"a": write("one", "1\n"), "b": write("two", "2\n")}, output="out")
    assert list(pairs) == [("b", "2"), ("one", "1")]


def test_mappers_that_keep_state_give_the_sequential_answer(write):
    seen = []

    def mapper(line):
        seen.append(line)
        yield line, len(seen)

    job = Job({"a": mapper, "b": lambda line: [(line, len(seen))]})
    pairs = job.run({"a": write("a", "x\ny\n"), "b": write("b", "z\n")}, split_size=2)
    assert list(pairs) == [("x", 1), ("y", 2), ("z", 2)]


def test_a_name_counts_only_if_the_job_declares_it(cli, write):
    assert cli("run", "wordcount", write("day=1/words", "a\n")).stdout == "a\t1\n"


def test_properties_files_and_packages_name_inputs(job, cli, write):
    conf = "job=../join.py\ninput.path.customers=../customers.jsonl\ninput.path.orders=../orders\n"
    assert cli("run", "--conf", write("etc/join.properties", conf)).stdout == PRINTED
    write("join.properties", conf.replace("../", ""))
    cli("package", "--conf", "join.properties")
    Path("join.py").unlink()
    assert cli("run", "join.pyz").stdout == PRINTED


def test_explain_and_check_take_each_mapper(job, cli):
    explained = cli("explain", "join.py", *ARGUMENTS).stdout
    assert "join, input customers\n  mapper   compiled, yielding int, str" in explained
    assert "join, input orders\n  mapper   compiled, yielding int, (int, int)" in explained
    assert "input orders" in cli("explain", "join.py").stdout
    assert "5,050 record(s)" in cli("check", "join.py", *ARGUMENTS, "--sample", 20_000).stdout


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["customers.jsonl"], "customers, orders, and customers.jsonl is none"),
        (["order=orders"], "Did you mean orders?"),
        ([{"orders": "orders"}], "needs the input customers"),
        (["orders=", "customers=customers.jsonl"], "orders= is none"),
    ],
)
def test_a_wrong_input_is_explained(job, inputs, message):
    with pytest.raises(UsageError, match=message):
        job.run(*inputs)


def test_a_wrong_mapper_is_explained(job):
    result = Job(lambda line: [(line, 1)]).run("customers.jsonl")
    for wrong, inputs, message in [
        (job, {"customers": result, "orders": "orders"}, "takes one record, so it cannot read"),
        (Job({"a": Input()}, print), {"a": "orders"}, "reads only earlier results"),
        (Job(print), {"a": "orders"}, "has no named inputs"),
        (Job({"a b": print}), {"a b": "orders"}, "name is a word"),
        (Job(lambda line: []).then({"a": print}), "orders", "only the first step"),
    ]:
        with pytest.raises(UsageError, match=message):
            wrong.run(inputs)
