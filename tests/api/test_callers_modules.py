"""A job whose functions come from the caller's modules sees one copy of each module."""

import subprocess
import sys
import textwrap

import pytest

TOOLS = """
    import functools
    MISSING, SEEN, RATES = object(), {}, {"a": 1}

    def rate(name):
        return RATES.get(name, MISSING)

    def times_seen(name):
        return SEEN.get(name, 0)

    @functools.singledispatch
    def describe(item):
        return "anything"

    def scaled(factor):
        return lambda name: factor * rate(name)
"""
JOBS = """
    import enum
    from dataclasses import dataclass
    from tools import MISSING, SEEN, rate, times_seen

    FEES, COUNT = {"a": 1}, 0
    Grade = enum.Enum("Grade", "a b")

    @dataclass
    class Price:
        amount: int
        tax = 1

        def gross(self):
            return self.amount * self.tax + fee("a")

    def fee(name):
        return FEES.get(name, 0)

    def count():
        global COUNT
        COUNT += 1

    def by_helper(line):
        yield line, (fee(line), FEES.get(line))

    def by_class(line):
        yield line, (Price(3).gross(), FEES.get(line))

    def by_enum(line):
        yield Grade[line], fee(line)

    def by_import(line):
        import jobs
        yield line, jobs.fee(line) + fee(line)

    def by_table(line):
        yield line, (rate("a")(line), FEES.get(line))

    def counted(line):
        count()
        yield line, COUNT

    def shared(line):
        SEEN[line] = SEEN.get(line, 0) + 1
        yield line, (times_seen(line), rate(line) is MISSING)

    def closure(extra):
        return lambda line: [(line, fee(line) + extra)]

    def is_price(key, value):
        yield key, isinstance(value, Price)
"""
MAPPERS = ["by_helper", "by_class", "by_enum", "by_import", "counted", "shared", "closure(2)"]


@pytest.fixture
def script(write):
    write("tools.py", TOOLS), write("jobs.py", JOBS), write("in", "a\nb\na\n")

    def script(*texts):
        write("script.py", "\n".join(["import mapfold", *map(textwrap.dedent, texts)]))
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return script


AGAINST_A_LOOP = """
    found = list(mapfold.Job(mapper).run("in"))
    expected = [pair for line in "aba" for pair in mapper(line)]
    print(found == expected or (found, expected))
"""


@pytest.mark.parametrize("mapper", MAPPERS)
def test_a_mapper_and_its_helpers_have_the_same_globals(script, mapper):
    changes = f"import jobs\njobs.FEES['a'] = 50\njobs.Price.tax = 7\nmapper = jobs.{mapper}"
    assert script(changes, AGAINST_A_LOOP) == "True\n"


@pytest.mark.parametrize("mapper", MAPPERS[:3] + MAPPERS[4:])
def test_so_do_those_of_a_script(script, mapper):
    assert script(JOBS, f"FEES['a'] = 50\nmapper = {mapper}", AGAINST_A_LOOP) == "True\n"


def test_so_does_a_closure_that_a_module_made(script):
    text = """
        import tools
        tools.RATES.update(a=5, b=6)
        double = tools.scaled(2)
        mapper = lambda line: [(line, double(line))]
    """
    assert script(text, AGAINST_A_LOOP) == "True\n"


def test_so_does_a_function_that_another_module_holds(script):
    text = """
        import jobs, tools
        jobs.FEES["a"], tools.RATES["a"] = 50, jobs.fee
        mapper = jobs.by_table
    """
    assert script(text, AGAINST_A_LOOP) == "True\n"


def test_a_class_is_the_same_from_run_to_run(script):
    text = """
        import jobs
        prices = mapfold.Job(lambda line: [(line, jobs.Price(1))]).run("in")
        print(list(mapfold.Job(jobs.is_price).run(prices)))
    """
    assert script(text) == "[('a', True), ('b', True), ('a', True)]\n"


def test_a_module_of_functions_and_data_is_not_run_again(script, write):
    write("jobs.py", JOBS + "\n    print('imported')\n")
    assert script("import jobs\nmapper = jobs.by_helper", AGAINST_A_LOOP) == "imported\nTrue\n"


def test_a_module_may_run_its_job_while_it_is_imported(script, write):
    write("jobs.py", JOBS + "\n    import mapfold\n    mapper = by_class\n" + AGAINST_A_LOOP)
    assert script("import jobs") == "True\n"


def test_a_module_need_not_be_on_the_path(script, write):
    write("elsewhere/far.py", JOBS)
    text = """
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("far", "elsewhere/far.py")
        far = sys.modules["far"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(far)
        far.FEES["a"], mapper = 50, far.by_class
    """
    assert script(text, AGAINST_A_LOOP) == "True\n"


def test_a_scripts_function_in_a_modules_table_has_the_scripts_globals(script):
    text = """
        import tools
        N = 0
        tools.RATES["a"] = lambda: N

        def mapper(line):
            global N
            N += 1
            yield line, tools.rate("a")()
    """
    assert script(text, AGAINST_A_LOOP) == "True\n"


def test_a_case_that_a_script_registers_is_dispatched_to(script):
    text = """
        import tools
        tools.describe.register(str, lambda item: "text")
        mapper = lambda line: [(tools.describe(line), tools.describe(1))]
    """
    assert script(text, AGAINST_A_LOOP) == "True\n"


@pytest.mark.parametrize(
    "statement",
    [
        "from .rates import RATE",
        "from ..sales.rates import RATE",
        "from shop.sales.rates import RATE",
        "from . import jobs, rates; RATE = rates.RATE",
    ],
)
def test_a_module_that_the_mapper_imports_has_the_callers_changes(script, write, statement):
    write("shop/__init__.py", ""), write("shop/sales/rates.py", "RATE = 1")
    write("shop/sales/jobs.py", f"def mapper(line):\n    {statement}\n    yield line, RATE")
    text = "from shop.sales import jobs, rates\nrates.RATE, mapper = 5, jobs.mapper"
    assert script(text, AGAINST_A_LOOP) == "True\n"
