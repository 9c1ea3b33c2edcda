"""Jobs that keep state give the sequential answer, on as many cores as that allows."""

import decimal
import gzip
import random
import re
import textwrap
from pathlib import Path

import pytest

import mapfold
from tests.reference import map_reduce

SUM = """
    def reducer(key, values):
        yield key, sum(values)
"""
ROWS = 30_000
ONE_TASK, ONE_PROCESS = "so one task maps all the input", "so all tasks share one process"


@pytest.fixture
def lines(write):
    lines = ["name,n", *(f"{'abcd'[n * n % 7 % 4]},{n}" for n in range(ROWS))]
    write("in", "\n".join(lines) + "\n")
    return lines


def sequential(text, lines):
    names = {"__name__": "reference"}
    with decimal.localcontext():
        exec(textwrap.dedent(text), names)
        return map_reduce(lines, names["mapper"], names.get("reducer"))


@pytest.fixture
def run(write, cli):
    """The command's output and messages, from several tasks that are each worth a kernel."""

    def run(text, *options, status=0):
        flags = "--workers", 2, "--split-size", "64K", "--compile-above", "16K"
        return cli("run", write("job.py", text), "in", *flags, *options, status=status)

    return run


def printed(pairs):
    return "".join(f"{key}\t{value}\n" for key, value in pairs)


def tasks(done):
    return int(re.search(r"Launched map tasks=(\d+)", done.stderr)[1])


SETTLING = {
    "a global flag": """
    first = True
    def mapper(line):
        global first
        if first:
            first = False
            return
        yield line[0], 1
    """,
    "a header": """
    header = None
    def mapper(line):
        global header
        if header is None:
            header = line.split(",")
            return
        yield header[0], int(line.split(",")[header.index("n")])
    """,
    "a list that is filled": """
    header = []
    def mapper(line):
        if not header:
            header.extend(line.split(","))
        else:
            yield header[1], len(line)
    """,
    "an attribute": """
    class Mapper:
        skipped = 0
        def __call__(self, line):
            if self.skipped < 3:
                self.skipped += 1
            else:
                yield line[0], int(line[2:])
    mapper = Mapper()
    """,
    "a closure": """
    def make():
        started = False
        def mapper(line):
            nonlocal started
            if started:
                yield line[0], 1
            started = True
        return mapper
    mapper = make()
    """,
    "a default": """
    def mapper(line, seen=set()):
        if line[0] not in seen:
            seen.add(line[0])
            yield "distinct", 1
    """.replace("seen=set()", "seen={}").replace("seen.add(line[0])", "seen[line[0]] = 1"),
    "a class that is made": """
    from collections import namedtuple
    Row = None
    def mapper(line):
        global Row
        if Row is None:
            Row = namedtuple("Row", line)
        else:
            yield Row(*line.split(",")).name, 1
    """,
    "a change that never comes": """
    errors = []
    def mapper(line):
        if "," not in line:
            errors.append(line)
        yield line[0], 1 + len(errors)
    """,
    "the decimal context": """
    import decimal
    def mapper(line):
        decimal.getcontext().prec = 4
        yield line[0], decimal.Decimal(len(line)) / 3
    """,
    "objects that are only used": """
    import functools, json, re
    class Parser:
        pattern, decoder = re.compile(r"\\d+"), json.JSONDecoder()
        order = functools.cmp_to_key(lambda one, other: one - other)
        def __init__(self):
            self.patterns = [self.pattern, self]
    parser = Parser()
    def mapper(line):
        numbers = map(parser.decoder.decode, parser.patterns[0].findall(line))
        yield line[0], max(numbers, key=Parser.order, default=0)
    """,
    "a cached table": """
    import functools, ipaddress
    @functools.cache
    def network():
        with open("in") as file:
            size = len(file.read()) + len(open("in").read())
        return ipaddress.ip_network(f"10.0.0.0/{8 + size % 2}")
    def mapper(line):
        yield line[0], network().supernet().prefixlen
    """,
    "a cache": """
    import functools, ipaddress, random
    @functools.cache
    def size(name):
        return len(str(ipaddress.ip_address(ord(name))))
    def mapper(line):
        yield line[0], size(line[0]) + int(random.random())
    """,
}


@pytest.mark.parametrize("name", SETTLING)
def test_state_that_settles_keeps_every_core(run, lines, name):
    done = run(SETTLING[name] + SUM)
    assert done.stdout == printed(sequential(SETTLING[name] + SUM, lines))
    assert tasks(done) > 2
    assert f"Map input records={ROWS + 1}" in done.stderr.replace(",", "")


def test_a_mapper_with_a_header_flag_is_compiled(write, lines):
    job = mapfold.load(write("job.py", SETTLING["a global flag"] + SUM))
    assert job.run("in", workers=2, compile_above=0).tiers == {0: "compiled"}


def test_an_error_after_the_header_has_its_line(run, write, lines):
    write("in", "\n".join([*lines[:2], "x,y", *lines[2:]]))
    assert "in, line 3: the mapper raised" in run(SETTLING["a header"] + SUM, status=1).stderr


CHANGING = {
    "n": """
    n = 0
    def mapper(line):
        global n
        n += 1
        yield n % 3, len(line)
    """,
    "seen": """
    seen = set()
    def mapper(line):
        if (block := len(line)) not in seen or line.endswith("29000"):
            seen.add(block)
            yield "distinct", 1
    """,
    "ticks": """
    import itertools
    ticks = itertools.count()
    def mapper(line):
        yield next(ticks) % 5, len(line)
    """,
    "turns": """
    turns = (n % 7 for n in range(10**9))
    def mapper(line):
        yield next(turns), len(line)
    """,
    "the seeded stream of random": """
    import random
    random.seed(42)
    def mapper(line):
        if random.random() < 0.1:
            yield line[0], len(line)
    """,
    "chance": """
    import random
    chance = random.Random(7)
    def mapper(line):
        yield chance.randrange(3), len(line)
    """,
    "digest": """
    import hashlib
    digest = hashlib.md5()
    def mapper(line):
        digest.update(line.encode())
        yield digest.hexdigest()[0], 1
    """,
    "ids": """
    import collections
    ids = collections.defaultdict(lambda: len(ids))
    def mapper(line):
        yield ids[line[2:]] % 3, len(line)
    """,
    "mapper.calls": """
    def mapper(line):
        mapper.calls = getattr(mapper, "calls", 0) + 1
        yield mapper.calls % 3, len(line)
    """,
    "Row.made": """
    class Row:
        made = 0
        def __init__(self):
            Row.made += 1
    def mapper(line):
        yield Row().made % 3, len(line)
    """,
    "registry": """
    import functools
    @functools.cache
    def registry():
        return []
    def mapper(line):
        found = registry()
        found.append(line)
        yield len(found) % 3, len(line)
    """,
    "database": """
    import functools, sqlite3
    @functools.cache
    def database():
        made = sqlite3.connect(":memory:")
        made.execute("create table seen (name unique)")
        return made
    def mapper(line):
        yield "new", database().execute("insert or ignore into seen values (?)", line[0]).rowcount
    """,
    "stream": """
    import functools, random
    @functools.lru_cache
    def stream(seed):
        return random.Random(seed)
    def mapper(line):
        yield stream(7).randrange(3), len(line)
    """,
    "argument 1": """
    import functools
    def number(seen, line):
        seen.append(line)
        yield len(seen) % 3, len(line)
    mapper = functools.partial(number, [])
    """,
    "log.calls": """
    import logging
    log = logging.Logger("own")
    def mapper(line):
        log.calls = getattr(log, "calls", 0) + 1
        yield log.calls % 3, len(line)
    """,
    "late": """
    late = 0
    def mapper(line):
        if line.endswith(",20000"):
            globals()["late"] = 1
        yield late, 1
    """,
}


@pytest.mark.parametrize("name", CHANGING)
def test_other_state_is_mapped_by_one_task_and_named(run, lines, name):
    done = run(CHANGING[name] + SUM)
    assert done.stdout == printed(sequential(CHANGING[name] + SUM, lines))
    notice = rf"job.py:\d+ (changes|uses) {name}\b.*{ONE_TASK}.*--state-per-task"
    assert len(re.findall(notice, done.stderr)) == 1
    assert ONE_PROCESS not in done.stderr
    assert tasks(done) == 1


def test_the_environment_is_state_too(run, lines):
    job = """
    import os
    def mapper(line):
        if os.environ.setdefault("HEADER", line) != line:
            yield "rows", 1
    """
    assert run(job + SUM).stdout == f"rows\t{ROWS}\n"


def test_state_may_be_declared_per_task(run, lines):
    done = run(SETTLING["a global flag"] + SUM, "--state-per-task")
    total = sum(int(line.split()[1]) for line in done.stdout.splitlines())
    assert total == len(lines) - tasks(done) < ROWS


def test_hooks_declare_only_the_state_that_they_use(run, lines):
    job = """
    import collections
    counts, first = collections.Counter(), True
    class Mapper:
        def __call__(self, line):
            global first
            counts[line[0]] += not first
            first = FIRST
        def cleanup(self):
            yield from counts.items()
    mapper = Mapper()
    """
    declared = run(job.replace("FIRST", "True").replace("not first", "1") + SUM)
    assert (tasks(declared) > 2, declared.stdout[-4:]) == (True, "n\t1\n")
    assert run(job.replace("FIRST", "False") + SUM).stdout == declared.stdout[:-2] + "0\n"


SHARED = {
    "a total": """
    total = 0
    def mapper(line):
        global total
        total += 1
        yield line[0], 1
    def reducer(key, values):
        yield key, sum(one / total for one in values) > 0.2 and total
    """,
    "an alias": """
    table = {"seen": []}
    seen = table["seen"]
    def mapper(line):
        seen.append(line)
        yield line[0], 1
    def reducer(key, values):
        yield key, len(table["seen"])
    """,
    "one object": """
    class Job:
        longest = ""
        def map(self, line):
            self.longest = max(line, self.longest, key=len)
            yield line[0], 1
        def reduce(self, key, values):
            yield key, self.longest
    both = Job()
    mapper, reducer = both.map, both.reduce
    """,
}


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("size", ["64K", "1G"])
def test_a_reducer_sees_what_the_mapper_left(run, lines, name, size):
    done = run(SHARED[name], "--split-size", size)
    assert done.stdout == printed(sequential(SHARED[name], lines))
    assert ONE_PROCESS in done.stderr


@pytest.mark.parametrize("name", SHARED)
def test_records_share_state_in_the_same_way(write, lines, name):
    job = mapfold.load(write("job.py", SHARED[name]))
    assert list(job.run(records=lines)) == sequential(SHARED[name], lines)


def test_a_reducer_reads_a_settled_header_on_every_core(run, lines):
    job = SETTLING["a header"] + "def reducer(k, v):\n        yield header[1], sum(v)\n"
    done = run(job)
    assert (done.stdout, tasks(done) > 2) == (printed(sequential(job, lines)), True)


def test_a_reducer_with_state_sees_the_keys_of_every_part_in_order(run, lines):
    job = """
    rank = 0
    def mapper(line):
        yield line[-2:], 1
    def reducer(key, values):
        global rank
        rank += 1
        yield key, rank
    """
    run(job, "--reducers", 3, "-o", "out")
    parts = [path.read_text().splitlines(True) for path in Path("out").glob("part-*")]
    assert len(parts) == 3 and all(part and part == sorted(part) for part in parts)
    assert "".join(sorted(line for part in parts for line in part)) == printed(
        sequential(job, lines)
    )


def test_state_passes_from_step_to_step(run, lines):
    job = """
    import mapfold
    keys = []
    def note(key, values):
        keys.append(key)
        yield key, sum(values)
    job = mapfold.Job(lambda line: [(line[0], 1)], note).then(lambda key, n: [(key, len(keys))])
    """
    assert run(job).stdout == printed((key, 4) for key in "abcn")


def test_a_job_in_one_process_is_tried_again_from_the_start(run, lines):
    crash = """
        if total == 20_000 and not __import__("os").path.exists("crashed"):
            open("crashed", "w").close()
            __import__("os")._exit(3)
    """
    job = SHARED["a total"].replace("total += 1\n", "total += 1" + crash.rstrip(" "))
    done = run(job)
    assert done.stdout == printed(sequential(SHARED["a total"], lines))
    assert "trying again" in done.stderr


def test_a_stateful_mapper_is_not_run_twice_over_records():
    from fractions import Fraction

    seen = set()

    def mapper(line):
        if line not in seen:
            seen.add(line)
            yield 0, Fraction(line)

    job = mapfold.Job(mapper, lambda key, values: [(key, sum(values))])
    assert list(job.run(records=["1.5", "2", "1.5"])) == [(0, Fraction("3.5"))]


@pytest.mark.parametrize("draw", ["numpy.random.default_rng()", "numpy.random"])
def test_tasks_never_repeat_numpys_stream(run, lines, draw):
    job = f"import numpy.random\nrng = {draw}\ndef mapper(line):\n    yield rng.random(), None\n"
    assert len(set(run(job).stdout.split())) == len(lines)


def test_numpys_seeded_stream_is_the_sequential_one(run, lines):
    job = """
    import numpy.random
    numpy.random.seed(3)
    def mapper(line):
        yield int(numpy.random.randint(3)), len(line)
    """
    assert run(job + SUM).stdout == printed(sequential(job + SUM, lines))


def test_a_reducer_goes_on_with_a_seeded_stream(run, lines):
    job = """
    import random
    random.seed(1)
    def mapper(line):
        yield line[0], line
    def reducer(key, values):
        yield key, random.choice(values)
    """
    assert run(job).stdout == printed(sequential(job, lines))


@pytest.mark.parametrize("opener", ["open", "gzip.open"])
def test_a_file_that_is_opened_at_import_gets_every_line_once(run, lines, opener):
    job = f"""
    import fractions, gzip
    copy = {opener}("copy", "wt")
    copy.write("start\\n")
    def mapper(line):
        print(line, file=copy)
        yield 0, fractions.Fraction(1)
    """
    assert run(job + SUM).stdout == f"0\t{len(lines)}\n"
    with (open if opener == "open" else gzip.open)("copy", "rt") as copy:
        assert copy.read().splitlines() == ["start", *lines]


def test_a_file_that_setup_never_closes_is_written(run, lines):
    job = """
    class Mapper:
        def setup(self):
            self.copy = open("copy", "a", 1 << 20)
        def __call__(self, line):
            self.copy.write(line + "\\n")
    mapper = Mapper()
    """
    assert tasks(run(job)) > 2
    assert sorted(Path("copy").read_text().splitlines()) == sorted(lines)


@pytest.mark.parametrize("options", [[], ["--state-per-task"]])
def test_tasks_do_not_share_a_files_position(run, write, lines, options):
    write("table", "".join(f"{n:07d}\n" for n in range(ROWS)))
    job = """
    table = open("table", "rb", 0)
    def mapper(line):
        if line[0] != "n":
            table.seek(8 * int(line[2:]))
            yield int(table.read(8)) == int(line[2:]), 1
    """
    assert run(job + SUM, *options).stdout == f"True\t{ROWS}\n"


def test_state_in_a_module_that_is_imported_late(run, write, lines):
    write("tally.py", "n = 0\ndef bump():\n    global n\n    n += 1\n    return n\n")
    job = "def mapper(line):\n        import tally\n        yield 0, tally.bump()\n"
    assert run("\n    " + job + SUM).stdout == f"0\t{sum(range(len(lines) + 1))}\n"


#: How to make it, how to read it as an int, and how to change it by `x`.
FORMS = [
    ("s = 0", "s", "global s; s += x"),
    ("s = [0]", "s[0]", "s[0] += x"),
    ("s = {'a': {}}", "len(s['a'])", "inner = s['a']; inner[x % 9] = 1"),
    ("s = set(); add = s.add", "len(s)", "add(x % 5)"),
    ("s = []", "len(s)", "list(map(s.append, [x]))"),
    ("s = collections.deque([0], 2)", "s[0]", "s.append(x)"),
    ("s = collections.Counter()", "s[1]", "s.update([x % 2])"),
    ("s = types.SimpleNamespace(n=0)", "s.n", "setattr(s, 'n', s.n + x)"),
    ("s = Box()", "s.n", "s.bump(x)"),
    ("s = Box", "s.total", "Box().count(x)"),
    ("s = [Box()]", "s[0].n", "operator.methodcaller('bump', x)(s[0])"),
    ("s = bytearray(1)", "s[0]", "s[0] = x % 256"),
    ("s = iter(range(10**9))", "operator.length_hint(s)", "next(s)"),
    ("s = random.Random(5)", "s.getstate()[1][-1]", "s.random()"),
    ("s = io.StringIO()", "s.tell()", "s.write('x')"),
    ("s = functools.partial(note, [])", "len(s.args[0])", "s(x)"),
    ("def s(x=None, *, all=[]): all += [x] * (x is not None); return all", "len(s())", "s(x)"),
]
WHEN = ["True", "x < 2", "x == 700", "x % 97 == 0", "x < 0"]
PRELUDE = """
import collections, functools, io, operator, random, types
class Box:
    __slots__ = ("n",)
    total = 0
    def __init__(self): self.n = 0
    def bump(self, x): self.n += x
    def count(self, x): type(self).total += x
def note(into, x): into.append(x)
"""


def generated(chance):
    def function(head, value, pair, form):
        _, read, change = form
        if chance.random() < 0.2:
            return f"{head}\n    x = {value}\n    yield {pair.format('x')}\n"
        declared = "    global s\n" if change.startswith("global") else ""
        change = f"    if {chance.choice(WHEN)}:\n        {change.removeprefix('global s; ')}\n"
        return f"{head}\n{declared}    x = {value}\n{change}    yield {pair.format(read)}\n"

    ours = chance.choice(FORMS)
    theirs = ours if chance.random() < 0.5 else chance.choice(FORMS)
    mapper = function("def mapper(line):", "int(line)", "x % 11, {}", ours)
    reducer = function("def reducer(key, values):", "key", "key, (sum(values), {})", theirs)
    own = "" if theirs is ours else theirs[0] + "\n"
    reducer = re.sub(r"\b(s|add)\b", r"\g<1>2", own + reducer) if own else reducer
    return f"{PRELUDE}{ours[0]}\n{mapper}{reducer}"


@pytest.mark.parametrize("seed", range(40))
def test_generated_state_equals_the_sequential_reference(write, seed):
    chance = random.Random(seed)
    text, lines = generated(chance), list(map(str, range(1500)))
    write("in", "\n".join(lines))
    result = mapfold.load(write("job.py", text)).run(
        "in",
        workers=chance.randint(1, 3),
        split_size=chance.choice([None, 997, 3000]),
        reducers=chance.choice([1, 1, 2]),
        compile_above=chance.choice([0, "1M"]),
    )
    assert sorted(result) == sequential(text, lines), text


ENUM = """
    import enum
    class Letter(enum.Enum):
        A, B, C, D, N = "abcdn"
        def __init__(self, value):
            self.seen = 0
        def note(self):
            self.seen += 1
    def mapper(line):
        letter = Letter(line[0])
        {}
        yield letter.name, letter.seen
"""


@pytest.mark.parametrize("change", ["letter.seen += 1", "letter.note()"])
def test_an_enum_members_attribute_is_state(run, lines, change):
    text = ENUM.format(change) + SUM
    assert run(text).stdout == printed(sequential(text, lines))


def test_a_list_that_an_enum_member_holds_is_state(run, lines):
    text = """
    import enum
    class Parity(enum.Enum):
        EVEN, ODD = 0, 1
        def __init__(self, value):
            self.lines = []
    def mapper(line):
        Parity(len(line) % 2).lines.append(line)
        yield line[0], len(Parity.ODD.lines)
    """
    assert run(text + SUM).stdout == printed(sequential(text + SUM, lines))


def test_what_the_jobs_own_log_handler_keeps_is_state(run):
    Path("in").write_text("a line\n" * ROWS)
    text = """
    import logging
    class Tally(logging.Handler):
        n = 0
        def emit(self, record):
            self.n += 1
    log = logging.Logger("job")
    log.addHandler(tally := Tally())
    def mapper(line):
        log.warning(line)
        yield "warnings so far", tally.n
    """
    assert run(text + SUM).stdout == f"warnings so far\t{ROWS * (ROWS + 1) // 2}\n"


@pytest.mark.parametrize(
    "kind, finding",
    [
        ("class Row(NamedTuple): seen: list = SEEN", "found = Row().seen"),
        ("class Row(NamedTuple): seen = SEEN", "found = Row().seen"),
        ("class Row: seen = SEEN", "match Row():\n        case Row(seen=found): pass"),
        ("class Row:\n    def __getitem__(self, key): return SEEN", "found = Row()[0]"),
        ("class Row:\n    def __iter__(self): yield SEEN", "(found,) = Row()"),
        ("class Row:\n    def __add__(self, other): return SEEN", "found = Row() + 1"),
    ],
)
def test_a_list_that_is_reached_through_a_class_is_state(run, lines, kind, finding):
    text = (
        f"from typing import NamedTuple\nSEEN = []\n{kind}\ndef mapper(line):\n    {finding}\n"
        f"    found.append(1)\n    yield line[0], len(found)\n{textwrap.dedent(SUM)}"
    )
    assert run(text).stdout == printed(sequential(text, lines))


def test_a_values_property_sees_what_the_reducer_has_set(run, lines):
    text = """
    import dataclasses
    RATE = {"now": 1}
    @dataclasses.dataclass
    class Sale:
        n: int
        @property
        def worth(self):
            return self.n * RATE["now"]
    def mapper(line):
        yield line[0], Sale(len(line))
    def reducer(key, sales):
        RATE["now"] = ord(key)
        yield key, sum(sale.worth for sale in sales)
    """
    assert run(text).stdout == printed(sequential(text, lines))


def test_an_object_that_a_value_holds_twice_is_one_object(run, lines):
    text = """
    def mapper(line):
        cells = line.split(",")
        yield line[0], (cells, cells)
    def reducer(key, pairs):
        yield key, sum(one is other for one, other in pairs)
    """
    assert run(text).stdout == printed(sequential(text, lines))


COUNTING = """
    calls = 0
    def counted():
        global calls
        calls += 1
        return calls
    class Amount:
        def __radd__(self, other):
            return other + counted()
        @property
        def rank(self):
            return counted()
"""


@pytest.mark.parametrize("total", ["sum(values)", "max(each.rank for each in values)"])
@pytest.mark.parametrize("options", [[], ["--reducers", "3", "--compile-above", "0"]])
def test_state_in_the_methods_of_a_value(run, write, lines, total, options):
    write("amounts.py", textwrap.dedent(COUNTING))
    job = f"""
    from amounts import Amount
    def mapper(line):
        yield line[0], Amount()
    def reducer(key, values):
        yield key, {total}
    """
    whole = sequential(COUNTING + job.replace("from amounts import Amount", ""), lines)
    job = job.replace("from amounts import Amount", "import amounts")
    done = run(job.replace("Amount()", "amounts.Amount()"), *options)
    if options:  # Keys then come part by part, but each call still has its own number.
        summed = sum if total == "sum(values)" else max
        found = [int(line.split()[1]) for line in done.stdout.splitlines()]
        assert summed(found) == summed(int(line.split()[1]) for line in printed(whole).splitlines())
    else:
        assert done.stdout == printed(whole)
