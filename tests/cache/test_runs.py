"""Runs with `--cache`, against runs without."""

import gzip
import os
import stat
import time
import zipfile
from pathlib import Path

import pytest

import mapfold
from tests.processes import contents, started

COUNT = """
def mapper(line):
    for word in line.split():
        yield word, 1

def reducer(word, counts):
    yield word, sum(counts)
"""
LIST = """
import mapfold

def mapper(line, source):
    mapfold.count(f"lines of {source}", 0)
    mapfold.count("lines")
    key, number = line.split()
    yield key, int(number)

def reducer(key, numbers):
    yield key, list(numbers)
"""
COMPILED = "--compile-above", "0"


def entries():
    return sorted(Path("cache").glob("job-*/*"))


@pytest.fixture
def days(write):
    for day in range(3):
        write(f"in/{day}.txt", f"a {day}\nb {day + 5}\n")


@pytest.mark.parametrize("flags", [(), (*COMPILED, "--reducers", "2")])
def test_only_new_and_changed_files_are_mapped(write, both, days, flags):
    write("job.py", LIST)
    assert both("in", *flags).reused == 0
    write("in/1.txt", "a 7\nc 6\n")
    write("in/15.txt.gz", gzip.compress(b"a 8\n"))
    os.unlink("in/2.txt")
    ran = both("in", *flags)
    assert (ran.reused, ran.counters["lines"], len(entries())) == (1, "5", 3)
    assert "a\t[0, 7, 8]\n" in ran.output


def test_reused_folds_are_merged_while_a_new_file_is_mapped(write, cli, both, cached):
    folds = "sum(n / 10 for n in numbers), min(numbers), numbers[0], numbers[-1]"
    write("job.py", LIST.replace("list(numbers)", f"({folds})").replace("mapfold.count(f", "(f"))
    for day in range(10):
        write(f"in/{day}.txt", f"a {day * 7 % 10}\nday{day} {day}\n")
    words = "in", *COMPILED, "--workers", "2"
    cached(*words)
    write("in/2.txt", "a -1\n")
    assert both(*words).reused == 9
    write("in/2.txt", "a -2\n")
    assert "Launched map tasks=2" in cli("run", "job.py", *words, "--cache", "cache").stderr


def test_a_reused_file_is_not_mapped(write, cli, days):
    write("job.py", "def mapper(line):\n    print('mapping')\n    yield line, 1")
    assert cli("run", "job.py", "in", "--cache", "cache").stderr.count("mapping") == 6
    stderr = cli("run", "job.py", "in", "--cache", "cache").stderr
    assert "mapping" not in stderr
    assert "reused 3 of 3 file(s) from the cache" in stderr


def test_an_edit_that_keeps_size_and_time_is_seen(write, cached, days):
    write("job.py", COUNT)
    cached("in")
    before = os.stat("in/0.txt")
    write("in/0.txt", "z 0\nb 5\n")
    os.utime("in/0.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "z\t1" in cached("in").output


def test_a_file_that_several_tasks_mapped_is_reused_however_it_would_be_cut(write, both):
    write("job.py", LIST.replace("line.split()", "line['key'], line['n']") + "format = 'csv'")
    write("in/a.csv", "key,n\n" + "".join(f"k{n % 3},{n}\n" for n in range(60)))
    both("in", "--split-size", "100")
    assert len(entries()) > 2
    assert both("in").reused == 1
    entries()[1].unlink()
    assert (both("in").reused, len(entries())) == (0, 1)


def test_a_fix_to_a_reducer_needs_mapping_only_if_it_changes_a_fold(write, both, cached, days):
    write("job.py", LIST)
    cached("in")
    fix = "import math\ndef half(n):\n    return math.floor(n / 2)\n"
    write("job.py", fix + LIST.replace("list(numbers)", "list(map(half, numbers))"))
    assert both("in").reused == 3
    write("job.py", LIST.replace("list(numbers)", "sum(n * 2 for n in numbers)"))
    assert cached("in").reused == 0
    write("job.py", LIST.replace("list(numbers)", "sum(n * 2 for n in numbers) / 4"))
    assert both("in").reused == 3
    write("job.py", LIST.replace("list(numbers)", "sum(n * 3 for n in numbers) / 4"))
    assert (both("in").reused, len(entries())) == (0, 3)


def test_what_a_job_sets_up_as_it_loads_is_in_the_key(write, cached, days):
    job = "import csv\nA = '{}'\nB = A\ncsv.register_dialect('d', delimiter=B)\n"
    job += "def mapper(line):\n    yield len(next(csv.reader([line], 'd'))), 1"
    write("job.py", job.format(" "))
    assert cached("in").output == "2\t1\n" * 6
    write("job.py", job.format(";"))
    assert cached("in").output == "1\t1\n" * 6


def test_a_library_is_in_the_key(write, cached, days, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site-packages"))
    write("site-packages/tool/__init__.py", "from tool.inner import f")
    write("site-packages/tool/inner.py", "def f(): return 1")
    write("job.py", "def mapper(line):\n    import tool\n    yield tool.f(), 0")
    assert [cached("in").reused for _ in range(2)] == [0, 3]
    write("site-packages/tool/inner.py", "def f(): return 22")
    assert cached("in").output == "22\t0\n" * 6
    write("site-packages/tool/inner.py", "import os\ndef f(): return os.environ.get('A')")
    assert cached("in").refusal == "job.py:3 reads the environment"


def test_a_module_that_only_a_pickle_imports(write, cached, days):
    write("model.py", "def f(): return 1")
    write("model.pickle", b"cmodel\nf\n.")
    job = "import pickle\ndef mapper(x):\n    yield pickle.load(open('model.pickle', 'rb'))(), 0"
    write("job.py", job)
    assert "loads model, which" in cached("in", "--file", "model.pickle").refusal


def test_a_package_and_a_properties_file(write, cli, days):
    write(
        "job.py", "NULLS = {None, '', 'NA'}\ndef mapper(x):\n    yield x in NULLS, x in {None, 1}"
    )
    write("conf/job.properties", "job=../job.py\ninput.path=../in\nmapfold.cache=kept")
    cli("package", "job.py", "-o", "job.pyz")
    for words in (("job.pyz", "in", "--cache", "cache"), ("--conf", "conf/job.properties")):
        cli("run", *words)
        assert "reused 3 of 3" in cli("run", *words).stderr
    assert os.path.isdir("conf/kept")


def test_the_time_zone_is_in_the_key(write, cached, days):
    write("job.py", "import time\ndef mapper(line):\n    yield time.localtime(0).tm_hour, 1")
    for zone, hour in (("UTC0", 0), ("EET-2", 2)):
        assert cached("in", env=os.environ | {"TZ": zone}).output == f"{hour}\t1\n" * 6


def test_properties_have_entries_of_their_own(write, cached, days):
    write("job.py", "def mapper(line, *, n=1):\n    yield n, 0")
    runs = [cached("in", "-D", f"n={n}") for n in (2, 3, 2)]
    assert [(ran.output[0], ran.reused) for ran in runs] == [("2", 0), ("3", 0), ("2", 3)]


def test_a_side_file_that_is_loaded_on_first_use(write, cached, days):
    job = "from functools import cache\n@cache\ndef rate():\n    return open('tax').read()\n"
    write("job.py", job + "def mapper(line):\n    yield line, rate()")
    write("tax", "19")  # Its letters are all modes of `open`.
    assert [cached("in", "--file", "tax").reused for _ in range(2)] == [0, 3]


def test_a_mapper_whose_setup_reads_a_side_file(write, cached, days):
    write(
        "job.py",
        """
        class Mapper:
            def setup(self):
                self.names = dict(line.split() for line in open("names"))
            def __call__(self, line):
                yield self.names.get(line[0], 'None'), 1
        mapper = Mapper()
        """,
    )
    write("far/names", "a one")
    assert [cached("in", "--file", "far/names").reused for _ in range(2)] == [0, 3]
    write("far/names", "a two")
    assert cached("in", "--file", "far/names").output == "two\t1\nNone\t1\n" * 3


@pytest.mark.parametrize(
    ("job", "flags", "reason"),
    [
        ("n = 0\ndef mapper(x):\n    global n\n    n += 1\n    yield n, x", (), "changes n"),
        (
            "seen = set()\ndef mapper(x):\n    seen.add(x)\n    yield len(seen), x",
            ("--state-per-task",),
            "job.py:3 changes seen",
        ),
        (
            "from operator import iadd\nseen = []\ndef mapper(x):\n"
            "    yield len(iadd(seen, [x])), x",
            (),
            "changes seen",
        ),
        (
            "class M:\n    def setup(self): self.n = 0\n    def __call__(self, x):\n"
            "        self.n += 1\n        yield self.n, x\nmapper = M()",
            (),
            "job.py:4 changes self.n",
        ),
        (
            "class M:\n    def setup(self): yield 0, 0\n    def __call__(self, x): yield 1, x\n"
            "mapper = M()",
            (),
            "once for each task",
        ),
        (
            "class M:\n    def cleanup(self): yield 0, 0\n    def __call__(self, x): yield 1, x\n"
            "mapper = M()",
            (),
            "cleanup",
        ),
        ("def mapper(x):\n    open('log', 'a').write(x)\n    yield 1, x", (), "writes to log"),
        ("import os\ndef mapper(x):\n    yield os.getenv('A'), x", (), "job.py:3 reads the env"),
        (
            "from functools import cache\n@cache\ndef f():\n    return open('other').read()\n"
            "def mapper(x):\n    yield f(), x",
            (),
            "job.py:4 opens other, which is not a side file",
        ),
        (
            "from mrjob.job import MRJob\nclass J(MRJob):\n    def mapper(self, _, x): yield x, 1",
            (),
            "mrjob",
        ),
    ],
)
def test_a_mapper_that_cannot_be_cached_is_told_so(write, both, days, job, flags, reason):
    write("job.py", job)
    write("other", "text")
    assert reason in both("in", *flags).refusal
    assert not entries()


def test_state_that_only_a_new_file_sets_spoils_the_entries_after_it(write, both, cached, days):
    write(
        "job.py",
        """
        from operator import iadd
        seen = []
        def mapper(line):
            yield line, len(iadd(seen, [1] * (line == "mark")))
        """,
    )
    assert [cached("in").reused for _ in range(2)] == [0, 3]
    write("in/0.txt", "mark\n")
    assert both("in").output.count("\t1\n") == 5


def test_skipped_records_are_kept_and_limited_as_in_a_full_run(write, cli, both, days):
    write("job.py", LIST)
    write("in/1.txt", "a 1\nbad\n")
    write("in/2.txt", "worse\na 2\n")
    cli("run", "job.py", "in", "--cache", "cache", status=1)
    assert both("in", "--skip-bad", "2").reused == 1
    ran = both("in", "--skip-bad", "2")
    assert (ran.reused, len(ran.skipped)) == (3, 2)
    for limit, place in (("1", "in/2.txt, line 1"), ("0", "in/1.txt, line 2")):
        failed = cli("run", "job.py", "in", "--cache", "cache", "--skip-bad", limit, status=1)
        assert place in failed.stderr


@pytest.mark.parametrize(
    ("output", "flags"),
    [("out", COMPILED), ("out.parquet", ()), ("out.csv.gz", COMPILED), ("out", ("--top", "2"))],
)
def test_a_job_with_no_reducer(write, cli, cached, days, output, flags):
    write("job.py", "def mapper(line):\n    yield line[0], int(line[2:])")
    cached("in/0.txt", "in/2.txt", "-o", f"kept/{output}", *flags)
    assert cached("in", "-o", f"kept/{output}", "--overwrite", *flags).reused == 2
    assert cached("in", "-o", f"kept/{output}", "--overwrite", *flags).reused == 3
    cli("run", "job.py", "in", "-o", f"fresh/{output}", *flags)
    assert contents(Path("kept")) == contents(Path("fresh")) != {}


def test_named_inputs_have_keys_of_their_own(write, both, days):
    job = """
        import mapfold
        def left(line): yield line[0], line[2:]
        def right(row): yield row["key"], row["name"] + "{}"
        mapper = dict(left=left, right=mapfold.Input(right, format="jsonl"))
        def reducer(key, values): yield key, list(values)
    """
    write("job.py", job.format("!"))
    write("names.jsonl", '{"key": "a", "name": "Ann"}\n')
    assert both("left=in", "right=names.jsonl", *COMPILED).reused == 0
    write("job.py", job.format("?"))
    assert both("left=in", "right=names.jsonl", *COMPILED).reused == 3


def test_partition_columns_are_part_of_how_a_file_is_read(write, both, cached):
    write("job.py", "format = 'jsonl'\ndef mapper(row):\n    yield repr(row['day']), row['n']")
    write("in/day=1/a.jsonl", '{"n": 5}\n')
    assert cached("in").output == "1\t5\n"
    write("in/day=x/a.jsonl", '{"n": 6}\n')
    assert both("in").output == "'1'\t5\n'x'\t6\n"


def test_archives_are_cached_and_pipes_are_not(write, both, days):
    write("job.py", LIST)
    with zipfile.ZipFile("more.zip", "w") as archive:
        archive.writestr("x.txt", "a 8\n")
        archive.writestr("y.txt", "a 9\n")
    both("more.zip", "-", "in", input="a 1\n")
    ran = both("more.zip", "-", "in", input="a 2\n")
    assert (ran.reused, ran.refusal) == (5, "standard input has no version to compare")


def test_a_step_that_must_unfold_and_a_later_step(write, both, days):
    write(
        "job.py",
        """
        import mapfold
        from fractions import Fraction
        def mapper(line): yield line[0], Fraction(line[2:]) / 3
        def total(key, values): yield "all", sum(values)
        job = mapfold.Job(mapper, total).then(reducer=total)
        """,
    )
    assert [both("in").reused for _ in range(2)] == [0, 3]


def test_a_python_caller(days):
    class Local:
        def __init__(self, line):
            self.word = line[0]

    def run(mapper, reducer):
        events = []
        result = mapfold.Job(mapper, reducer).run("in", cache=Path("cache"), on_event=events.append)
        return dict(result), [e.text for e in events if type(e).__name__ == "Notice"]

    for reused in (0, 3):
        pairs, notices = run(lambda line: [(Local(line).word, 1)], lambda k, v: [(k, sum(v))])
        assert (pairs, notices) == (
            {"a": 3, "b": 3},
            [f"reused {reused} of 3 file(s) from the cache"],
        )
    pairs, notices = run(lambda x: [(1, Local(x))], lambda k, v: [(k, [it.word for it in v])])
    assert pairs == {1: list("ababab")}
    assert "which another run cannot import" in notices[0]


def test_damaged_entries_are_mapped_again(write, both, cached):
    write("job.py", COUNT)
    for day in range(6):
        write(f"in/{day}.txt", f"day{day}\n")
    cached("in")
    files = entries()
    data = [file.read_bytes() for file in files]
    files[0].write_bytes(data[0].replace(b"day", b"dax", 1))
    files[1].write_bytes(data[1][:-20] + b"?" + data[1][-19:])
    files[2].write_bytes(data[2][:30])
    files[3].write_bytes(b"")
    files[4].write_bytes(data[5])
    assert both("in").reused == 1
    assert cached("in").reused == 6


def test_the_folder_is_private_and_drops_only_what_cannot_be_used(write, cached, days):
    write("job.py", COUNT)
    os.mkdir("cache", 0o755)
    cached("in")
    assert not any(stat.S_IMODE(each.stat().st_mode) & 0o77 for each in [Path("cache"), *entries()])
    os.unlink("in/1.txt")
    cached("in/0.txt")
    assert len(entries()) == 2
    cached("in/0.txt", "-D", "mapfold.reducers=2")
    (old := Path("cache/job-0")).mkdir()
    for path in [old, *entries()]:
        os.utime(path, (time.time() - 40 * 86400,) * 2)
    assert cached("in/0.txt", "--reducers", "2").reused == 1
    assert (len(entries()), len(os.listdir("cache"))) == (1, 1)


def test_runs_at_the_same_time(write, both, days):
    write(
        "job.py", "def mapper(line):\n    yield line[0], 1\ndef reducer(k, v): yield k, len([*v])"
    )
    words = "run", "job.py", "in", "--cache", "cache"
    with (
        started(*words, "-o", "0", "--split-size", "4") as first,
        started(*words, "-o", "1") as second,
        started(*words, "-o", "2", "--no-compile") as third,
    ):
        assert [process.wait() for process in (first, second, third)] == [0, 0, 0]
    assert {Path(f"{n}/part-r-00000").read_text() for n in range(3)} == {"a\t3\nb\t3\n"}
    both("in")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ("--cache", "cache", "--on", "hadoop"),
            "--cache is for runs on this machine, not for --on",
        ),
        (("--cache", "cache", "--on", "spark"), "not for --on spark"),
        (("--cache", "s3://bucket/cache"), "a folder on this machine"),
        (("--cache", "."), "holds other files"),
        (("--cache", "job.py"), "cannot keep a cache in"),
        (("--cache", "in/cache"), "the next run would read the cache"),
        (("--cache", "out/cache", "-o", "out"), "neither inside the other"),
    ],
)
def test_refusals(write, cli, days, words, message):
    write("job.py", COUNT)
    assert message in cli("run", "job.py", "in", *words, status=2).stderr


def test_an_edit_to_a_module_that_a_helper_imports_late_and_relatively(write, both):
    write("shop/__init__.py", ""), write("in/a", "x\n")
    write("shop/fees.py", "def fee():\n    from .rates import RATE\n    return RATE")
    write("job.py", "from shop.fees import fee\ndef mapper(line):\n    yield line, fee()")
    for rate, reused in (("1", 0), ("1", 1), ("22", 0)):
        write("shop/rates.py", f"RATE = {rate}")
        ran = both("in")
        assert (ran.output, ran.reused) == (f"x\t{rate}\n", reused)
