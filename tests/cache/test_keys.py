"""What a mapper's digest depends on, and which mappers have none."""

import sys
import textwrap
from types import ModuleType

import pytest

from mapfold.analysis.own import OwnCode
from mapfold.analysis.reach import Reach
from mapfold.analysis.surroundings import outside_reads
from mapfold.analysis.syntax import remember


@pytest.fixture
def reach(monkeypatch, tmp_path):
    def reach(text, helper=""):
        for name, source in (("a_helper", helper), ("a_job", text)):
            module, source = ModuleType(name), textwrap.dedent(source)
            module.__file__ = str(tmp_path / f"{name}.py")
            monkeypatch.setitem(sys.modules, name, module)
            remember(module.__file__, source.encode())
            exec(compile(source, module.__file__, "exec"), vars(module))
        return Reach(module.mapper, OwnCode([module.mapper]))

    return reach


EDITS = {
    "constant": "def mapper(x): yield x, @",
    "global": "N = @\ndef mapper(x): yield x, N",
    "default": "def mapper(x, *, n=@): yield x, n",
    "table": "T = {'a': [@]}\ndef mapper(x): yield x, T[x]",
    "callee": "def f(): return @\ndef mapper(x): yield x, f()",
    "nested": "def mapper(x): yield x, [(lambda: @)() for _ in x]",
    "in a table": "T = {'a': lambda: @}\ndef mapper(x): yield x, T[x]()",
    "closure": "def make(n): return lambda x: [(x, n)]\nmapper = make(@)",
    "partial": "from functools import partial\nmapper = partial(lambda n, x: [(x, n)], @)",
    "pattern": "import re\nP = re.compile('a{@}')\ndef mapper(x): yield x, P.match(x)",
    "bound method": "import re\nm = re.compile('a{@}').match\ndef mapper(x): yield x, m(x)",
    "struct": "import struct\nS = struct.Struct('@s')\ndef mapper(x): yield x, S.size",
    "enum": "import enum\nclass E(enum.Enum): A = @\ndef mapper(x): yield x, E(x)",
    "dialect": "import csv\nclass D(csv.excel): delimiter = '@'\n"
    "def mapper(x): yield from csv.reader([x], D)",
    "base": "class A:\n  n = @\nclass B(A): pass\ndef mapper(x): yield x, B.n",
    "property": "class A:\n  @property\n  def n(self): return @\ndef mapper(x): yield x, A().n",
    "instance": "class M:\n  def __call__(self, x): yield x, self.n\nmapper = M()\nmapper.n = @",
    "slots": "class A:\n  __slots__ = ['n']\na = A()\na.n = @\ndef mapper(x): yield x, a.n",
    "hidden": "class A:\n  def __reduce__(self): return A, ()\na = A()\na.n = @\n"
    "def mapper(x): yield x, a.n",
    "dataclass": "from dataclasses import dataclass\n@dataclass\nclass A:\n  n: int = @\n"
    "def mapper(x): yield x, A()",
    "named tuple": "from typing import NamedTuple\nclass A(NamedTuple):\n  n: int = @\n"
    "def mapper(x): yield x, A()",
    "hint": "N = [int, float][@ - 1]\ndef f(n: N): pass\ndef mapper(x): yield x, f",
    "hint as text": "N = [int, float][@ - 1]\nclass A: n: 'N'\ndef mapper(x): yield x, A",
    "hinted class": "class A: n = @\nclass B: a: list['A']\ndef mapper(x): yield x, B",
    "memoized": "from functools import cache\n@cache\ndef f(): return @\n"
    "def mapper(x): yield x, f()",
    "decorated": "from contextlib import contextmanager\n@contextmanager\ndef f(): yield @\n"
    "def mapper(x):\n  with f() as n: yield x, n",
    "function's attribute": "def f(): pass\nf.n = @\ndef mapper(x): yield x, f.n",
    "date": "from datetime import date\nD = date(2024, 1, @)\ndef mapper(x): yield x, D",
    "array": "import numpy\nA = numpy.full(9999, @)\ndef mapper(x): yield x, A[0]",
    "module": "import a_helper\ndef mapper(x): yield x, a_helper.f()",
    "module by name": "import a_helper\ndef mapper(x): yield x, getattr(a_helper, x)",
    "module given": "import a_helper\ndef mapper(x): yield x, '{0.N}'.format(a_helper)",
    "late import": "def mapper(x):\n  from a_helper import f\n  yield x, f()",
}


@pytest.mark.parametrize("text", EDITS.values(), ids=EDITS)
def test_the_digest_follows_what_the_mapper_reaches(reach, text):
    def digest(n, above=""):
        job = text.replace("@p", "\0p").replace("@d", "\0d").replace("@c", "\0c")
        job = job.replace("@", str(n)).replace("\0", "@")
        found = reach(above + job, f"N = {n}\ndef f(): return N")
        assert not list(outside_reads(found))
        return found.digest

    assert digest(1) == digest(1, "def reducer(key, values):\n  yield key, 5\n") != digest(2)


@pytest.mark.parametrize(
    ("above", "expression", "reason"),
    [
        ("import time", "time.time()", "reads the clock"),
        ("from time import time as t", "t()", "reads the clock"),
        ("import time", "time.strftime('%Y')", "reads the clock"),
        ("import time", "time.localtime(x), time.localtime()", "reads the clock"),
        ("from time import gmtime", "gmtime(None)", "reads the clock"),
        ("import datetime", "datetime.datetime.now()", "reads the clock"),
        ("from datetime import date", "date.today().year", "reads the clock"),
        ("from datetime import datetime\nT = [datetime.now]", "T[0]()", "reads the clock"),
        ("from datetime import datetime", "getattr(datetime, 'now')()", "reads the clock"),
        ("def f():\n  import time\n  return time.time()", "f()", "reads the clock"),
        ("def f():\n  from time import time\n  return time()", "f()", "reads the clock"),
        ("import time\nclass A:\n  def __str__(self): return time.ctime()", "A()", "the clock"),
        ("import time\ndef f(m): return m.time()", "f(time)", "reads the clock"),
        ("import numpy", "numpy.datetime64('today')", "reads the clock"),
        ("from dateutil import parser", "parser.parse(x)", "no default="),
        ("import os", "os.environ['A']", "reads the environment"),
        ("from os import environ", "environ.get('A')", "reads the environment"),
        ("import os", "os.getenv('A')", "reads the environment"),
        ("import os", "os.path.exists(x)", "uses exists"),
        ("import os", "os.getpid()", "uses getpid"),
        ("from pathlib import Path", "Path(x).stat()", "uses stat"),
        ("import random", "random.random()", "random numbers"),
        ("from random import choice", "choice(x)", "random numbers"),
        ("import uuid", "uuid.uuid4()", "random numbers"),
        ("import numpy as np", "np.random.default_rng().random()", "random numbers"),
        ("import urllib.request", "urllib.request.urlopen(x)", "whose result may differ"),
        ("import subprocess", "subprocess.run(x)", "whose result may differ"),
        ("", "eval(x)", "uses eval"),
        ("G = (n for n in [1])", "next(G)", "uses G, which cannot be compared"),
        ("from functools import cache\n@cache\ndef f(): return 1\nf()", "f()", "uses f"),
        ("import time", "time.strftime('%Y', time.gmtime(x))", None),
        ("from typing import *\ndef f(a: Optional[Any], b: 'int') -> Iterator: 0", "f", None),
        ("def f(a: 'Unknown'): pass", "f", None),
        ("import time", "time.mktime(time.strptime(x, '%Y'))", None),
        ("from datetime import datetime", "datetime.fromisoformat(x).time(), x.today", None),
        ("from dateutil import parser", "parser.parse(x, default=x)", None),
        ("import os", "os.path.basename(x), os.sep, open('side').read()", None),
        ("import os\nN = os.environ.get('A')", "N", None),
        ("from pathlib import Path", "Path(x).stem", None),
        ("from http import HTTPStatus", "HTTPStatus(x).phrase", None),
        ("import urllib.parse", "urllib.parse.urlsplit(x)", None),
        ("import json, math, hashlib", "json.loads(x), math.pi, hashlib.md5(x)", None),
        ("import sys, mapfold", "print(x, file=sys.stderr), mapfold.count('a')", None),
        ("import logging\nlog = logging.getLogger('a')", "log.info(x)", None),
        ("from zoneinfo import ZoneInfo\nZ = ZoneInfo('UTC')", "x.astimezone(Z)", None),
        ("from decimal import Decimal\nD = Decimal(1)", "D", None),
        ("from collections import Counter, defaultdict\nC = defaultdict(Counter)", "C", None),
    ],
)
def test_what_a_mapper_reads_from_outside(reach, above, expression, reason):
    found = next(outside_reads(reach(f"{above}\ndef mapper(x): yield x, ({expression})")), None)
    assert reason in str(found) if reason else found is None
    assert found is None or found.file.endswith("a_job.py")
