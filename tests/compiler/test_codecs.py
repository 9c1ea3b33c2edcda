"""What every codec must do. A new row of CODECS needs an entry in EXAMPLES."""

import marshal
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

import mapfold
from mapfold.compiler.codecs import CODECS, unwrap, wrap
from mapfold.model.keys import order

#: By type: an expression of the int `n`, and whether it can be a key in a kernel.
EXAMPLES = {
    "builtins.NoneType": ("None", True),
    "builtins.int": ("n ** 9", True),
    "decimal.Decimal": ("Decimal(line) / (7 + n % 2)", True),
    "builtins.float": ("n / 7 + 0.01", True),
    "builtins.bool": ("n > 0", True),
    "builtins.str": ("'é' * (n % 11) + str(n % 3)", True),
    "datetime.date": ("date(2024, 1, 1) + timedelta(n * 40)", True),
    "datetime.datetime": ("datetime(2024, 1, 1) + timedelta(seconds=n, microseconds=n % 2)", True),
    "datetime.time": (
        "(datetime(2024, 1, 1) + timedelta(seconds=n, microseconds=n % 2)).time()",
        False,
    ),
    "datetime.timedelta": ("timedelta(hours=n)", False),
    "builtins.tuple": ("(tuple(line), (n % 3, None), ())", True),
    "builtins.list": ("[len(x) for x in line]", False),
    "builtins.dict": ("{'n': n, 'digits': {x: 1.5 for x in line}}", False),
    "collections.Counter": ("Counter(line)", False),
    "builtins.set": ("set(line)", False),
    "uuid.UUID": ("UUID(str(abs(n) * 7919).zfill(31) + 'F')", True),
}
KEYS = [expression for expression, is_key in EXAMPLES.values() if is_key]
JOB = """
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

def mapper(line):
    n = int(line)
    {}

def reducer(key, values):
    for value in values:
        yield key, value
"""


def agrees(write, body, **settings):
    """Both when Python decodes the kernel's runs, and when a kernel reduces them."""
    job = mapfold.load(write("job.py", JOB.format(body)))
    data = write("input", "".join(f"{n}\n" for n in range(-100, 100)))
    job.run(data, output="slow", compile=False, **settings)
    for above in (0, Path(data).stat().st_size):
        fast = job.run(data, output=f"fast{above}", compile_above=above, workers=1, **settings)
        assert fast.tiers == {0: "compiled"}
        for part in Path("slow").glob("part-*"):
            assert Path(f"fast{above}", part.name).read_bytes() == part.read_bytes()


def test_every_row_has_an_example():
    # Only a binary column gives a kernel bytes. Classes and documents have their own tests.
    documents = {name for name, (_, codec) in CODECS.items() if codec == "documents:Documents"}
    assert EXAMPLES.keys() == CODECS.keys() - {"builtins.bytes", "job.class"} - documents


def test_tags_are_in_the_order_of_keys():
    names = {"n": 5, "line": "5", "date": date, "datetime": datetime, "timedelta": timedelta}
    names |= {"Decimal": Decimal, "UUID": UUID}
    keys = {CODECS[name][0]: eval(text, names) for name, (text, ok) in EXAMPLES.items() if ok}
    # Numbers of different types never share a place in a kernel's keys.
    keys = [key for _, key in sorted(keys.items()) if type(key) not in (float, bool, Decimal)]
    assert keys == sorted(keys, key=order)


@pytest.mark.parametrize("key", KEYS)
def test_keys_are_ordered_and_partitioned_as_in_python(write, key):
    agrees(write, f"yield {key}, n; yield ('in', {key}), n", reducers=3)


def test_values_arrive_as_they_left(write):
    agrees(write, f"yield n % 5, ({', '.join(text for text, _ in EXAMPLES.values())})")


def test_wrapping_is_undone_and_cannot_be_forged():
    item = [date.max, {"at": datetime(2024, 1, 1, tzinfo=UTC)}, Counter(a=timedelta(-1, 1))]
    assert repr(unwrap(marshal.loads(marshal.dumps(wrap(item), 2)))) == repr(item)
    for inexact in (datetime(2024, 1, 1, fold=1), (..., 48, "2024-01-01")):
        with pytest.raises(ValueError):
            marshal.dumps(wrap(inexact), 2)
