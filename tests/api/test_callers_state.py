"""A Python caller's job runs as it stands when `run` is called."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, localcontext
from pathlib import Path

import pytest

import mapfold

HELPERS = """
    import threading
    LOCK, RATES, SOURCE = threading.Lock(), {"a": 1}, None

    class Tax:
        rate = 1

    def fee(extra=0):
        return extra

    def other():
        return 70
"""
JOB = """
    import decimal, random
    import helpers
    SCALE = 1

    def mapper(line):
        with helpers.LOCK:
            price = helpers.RATES[line] * helpers.Tax.rate * SCALE + helpers.fee()
        yield price, (decimal.Decimal(1) / 3, helpers.SOURCE and helpers.SOURCE.name)
"""


@pytest.fixture
def script(write):
    write("helpers.py", HELPERS), write("job.py", JOB), write("in", "a\n")

    def script(text):
        done = subprocess.run(
            [sys.executable, write("script.py", text)], capture_output=True, encoding="utf-8"
        )
        return done.stdout + done.stderr

    return script


@pytest.mark.parametrize("early", ["", "import helpers"])
@pytest.mark.parametrize(
    "change",
    [
        "helpers.RATES['a'] = 2",
        "helpers.Tax.rate = 3",
        "helpers.fee = lambda: 10",
        "helpers.fee = helpers.other",
        "helpers.fee.__defaults__ = (5,)",
        "job.steps[0].mapper.__globals__['SCALE'] = 4",
        "decimal.getcontext().prec = 3",
    ],
)
def test_changes_after_loading_reach_the_workers(script, early, change):
    text = f"""
        import decimal, mapfold
        {early}
        job = mapfold.load("job.py")
        import helpers
        before = list(job.run(records=["a"]))
        {change}
        print(before != list(job.run("in")) == list(job.run(records=["a"])))
    """
    assert script(text) == "True\n"


def test_a_module_that_is_edited_runs_as_it_was_imported(script):
    text = """
        import pathlib, mapfold
        job = mapfold.load("job.py")
        file = pathlib.Path("helpers.py")
        file.write_text(file.read_text().replace("return extra", "return extra + 100"))
        print([price for price, _ in job.run("in")])
    """
    assert script(text) == "[1]\n"


@pytest.mark.parametrize("early", ["", "import helpers"])
def test_a_change_that_cannot_be_sent_is_an_error(script, early):
    text = f"""
        import mapfold
        {early}
        job = mapfold.load("job.py")
        import helpers
        helpers.SOURCE = open("in")
        job.run("in")
    """
    assert "UsageError: SOURCE in helpers has changed since it was imported" in script(text)


def test_the_callers_seed_is_the_jobs(script):
    text = """
        import random, mapfold
        job = mapfold.Job(lambda line: [(line, random.random())])
        random.seed(5)
        print(list(job.run("in")) == [("a", random.random())])
    """
    assert script(text) == "True\n"


def test_threads_keep_their_own_counters():
    everyone = threading.Barrier(3)

    def run(number):
        def mapper(record):
            everyone.wait()
            mapfold.count(f"thread {number}")

        counters = mapfold.Job(mapper).run(records=["a"] * 5).counters
        return {name: n for name, n in counters.items() if name.startswith("thread")}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [{f"thread {n}": 5} for n in range(3)]


def test_a_result_outlives_the_process_that_made_it(script):
    text = """
        import multiprocessing, mapfold
        def count(name):
            return mapfold.load("wordcount").run(name)
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                (result,) = pool.map(count, ["in"])
            print(list(result), result.counters["Map input records"])
    """
    assert script(text) == "[('a', 1)] 1\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_a_kernel_of_an_earlier_run_serves_only_the_same_job(write, workers):
    write("in", "".join(f"{n % 7} {n}\n" for n in range(30_000)))
    lines = Path("in").read_text().splitlines()

    def job(scale, names, tail):
        def mapper(line, *, more: int = 0):
            key, number = line.split()
            yield names[int(key) % 2], int(number) * scale + more + Decimal(number) / 3

        return mapfold.Job(mapper, lambda key, values: [(key, sorted(values)[len(values) // tail])])

    rounds = [(1, "ab", 2, 0, 28), (2, "ab", 2, 0, 28), (2, "ac", 2, 0, 28), (2, "ac", 3, 0, 28)]
    rounds += [(2, "ac", 3, 5, 28), (2, "ac", 3, 5, 9)]
    for *made, more, digits in [rounds[0], *rounds, rounds[0]]:
        with localcontext(prec=digits):
            each, options = job(*made), {"params": {"more": more}}
            result = each.run("in", workers=workers, compile_above=0, **options)
            assert list(result) == list(each.run(records=lines, **options))
            assert result.tiers == {0: "compiled"}


def test_a_scripts_enums_and_decorated_functions_arrive_whole(script):
    printed = script("""
        import dataclasses, enum, functools, mapfold

        class Status(enum.Enum):
            paid = 1, "Paid"
            a = 1, "Paid"

            def __init__(self, rank, label):
                self.label = label

        class Access(enum.Flag):
            READ, WRITE, BOTH = 1, 2, 3

        @functools.lru_cache(maxsize=7)
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        @functools.singledispatch
        def size(item):
            return -1

        size.register(str, len)

        @dataclasses.dataclass
        class Word:
            text: str

            @functools.cached_property
            def loud(self):
                return self.text.upper()

        def mapper(line):
            status = Status.__members__.get(line)
            yield status, (status and status.label, Access(3).name)
            yield fib(60), (fib.cache_info().maxsize, size(line), size(0))
            yield Word(line).loud, dataclasses.fields(Word)[0].default is dataclasses.MISSING

        print(list(mapfold.Job(mapper).run("in")) == list(mapper("a")))
    """)
    assert printed == "True\n"


def test_a_host_that_is_stopped_just_after_a_run_prints_nothing(script):
    printed = script("""
        import threading, mapfold

        for _ in range(6):  # Each thread's host is stopped as the thread ends.
            thread = threading.Thread(target=mapfold.load("job.py").run, args=["in"])
            thread.start(), thread.join()
    """)
    assert printed == ""


def test_a_scripts_enums_may_have_bases(script):
    printed = script("""
        import dataclasses, datetime, enum, mapfold

        @dataclasses.dataclass
        class Build:
            legs: int

        class Animal(Build, enum.Enum):
            ANT = 6

        class Holiday(datetime.date, enum.Enum):
            NEW_YEAR = 2024, 1, 1

        class Word(str, enum.Enum):
            def __new__(cls, value, text):
                member = str.__new__(cls, text)
                member._value_ = value
                return member

            ONE = 1, "one"

        def mapper(line):
            yield Word(1), (Word.ONE.upper(), Animal.ANT.legs, Holiday.NEW_YEAR.weekday())

        print(list(mapfold.Job(mapper).run("in")) == list(mapper("a")))
    """)
    assert printed == "True\n"


def test_an_enum_that_was_edited_since_its_import_is_refused(script, write):
    write("codes.py", "import enum\nclass Code(enum.Enum): a, b = 1, 2\n")
    printed = script("""
        import pathlib, codes, mapfold

        file = pathlib.Path("codes.py")
        file.write_text(file.read_text().replace("1, 2", "2, 1  # Swapped."))
        try:
            mapfold.Job(lambda line: [(line, codes.Code[line].value)]).run("in")
        except mapfold.UsageError as error:
            print(error)
    """)
    assert printed == "codes.Code has been edited since it was imported. Reload its module\n"


def test_the_callers_library_settings_reach_the_workers(script):
    printed = script("""
        import calendar, csv, locale, mapfold, numpy

        locale.setlocale(locale.LC_TIME, "C.UTF-8")
        calendar.setfirstweekday(calendar.SUNDAY)
        csv.register_dialect("semicolons", delimiter=";")
        numpy.seterr(divide="raise")

        def mapper(line):
            yield locale.setlocale(locale.LC_TIME), calendar.monthcalendar(2024, 1)[0]
            yield numpy.geterr()["divide"], next(csv.reader(["a;b"], "semicolons"))

        print(list(mapfold.Job(mapper).run("in")) == list(mapper("a")))
    """)
    assert printed == "True\n"


def test_a_scripts_class_keeps_its_slots(script):
    printed = script("""
        import dataclasses, typing, mapfold

        class Key(typing.NamedTuple):
            n: int

        @dataclasses.dataclass(slots=True)
        class Word:
            text: str

        print(list(mapfold.Job(lambda line: [(Key(1), Word(line))]).run("in")))
    """)
    assert printed == "[(Key(n=1), Word(text='a'))]\n"


def test_a_new_library_setting_is_not_answered_from_the_cache(script):
    printed = script("""
        import csv, mapfold

        job = mapfold.Job(lambda line: [(line, len(next(csv.reader(["a;b"], "ours"))))])
        for delimiter in ",,;":
            csv.register_dialect("ours", delimiter=delimiter)
            print(list(job.run("in", cache="cache")))
    """)
    assert printed.startswith("[('a', 1)]\n[('a', 1)]\n[('a', 2)]\n")
    assert printed.count("reused 1 of 1") == 1
