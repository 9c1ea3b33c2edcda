"""Loading mrjob classes, and what mapfold does for them that mrjob has no twin of."""

import importlib
import json
import subprocess
import sys
import types
from functools import reduce
from operator import add
from pathlib import Path
from textwrap import indent

import pytest

import mapfold
from mapfold.folds import Folding
from mapfold.model.settings import Settings
from mapfold.planner.plan import plan_job

SPLIT = "def mapper(self, _, line):\n    for word in line.split():\n        yield word, 1\n"
SUM = "def reducer(self, word, ones):\n    yield word, sum(ones)\n"
COUNTED = '"a"\t2\n"b"\t1\n'


@pytest.fixture
def job(write):
    def job(body, after=""):
        head = "from mrjob.job import MRJob\nfrom mrjob.step import *\nclass Job(MRJob):\n"
        write("in.txt", "a b\na\n")
        return write("job.py", head + indent(body, "    ") + after)

    return job


def test_parts_and_counters(job, cli):
    counting = SUM + "    self.increment_counter('Words', 'distinct')\n"
    done = cli("run", job(SPLIT + counting), "in.txt", "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["_SUCCESS", "part-00000"]
    assert Path("out/part-00000").read_text() == COUNTED
    assert "Words: distinct=2" in done.stderr


@pytest.mark.parametrize(
    ("value", "reducing", "answer"),
    [
        ("{9: 0, 10: 0}", "x = max(max(v) for v in values)", "9"),
        ("'a=b'", "x = next(v.partition('=') for v in values)", ("a", "=", "b")),
        ("'a'", "x = next(v.encode() for v in values)", b"a"),
        (
            "{1: 5}",
            "x = 0\nfor v in values:\n  try: x += v[1]\n  except KeyError: pass",
            0,
        ),
    ],
)
def test_json_changes_values_but_not_what_a_reducer_makes_of_them(job, value, reducing, answer):
    mapper = f"def mapper(self, _, line):\n    yield 0, {value}\n"
    reducer = "def reducer(self, key, values):\n" + indent(f"{reducing}\nyield 0, repr(x)\n", "  ")
    assert list(mapfold.load(job(mapper + reducer)).run("in.txt")) == [(0, repr(answer))]


def test_the_interface_of_old_releases(job, cli, write):
    write("lists/stop.txt", "c")
    body = """
def configure_options(self):
    super().configure_options()
    self.add_passthrough_option("--times", type="int", default=1, help="default: %default")
    self.add_file_option("--stop")
def steps(self):
    return [self.mr(self.split, self.reducer)]
def split(self, _, line):
    assert open("stop.txt").read() == "c"
    return ((word, self.options.times) for word in line.split())
"""
    done = cli("run", job(body + SUM), "in.txt", "--", "--times=5", "--stop", "lists/stop.txt")
    assert done.stdout == '"a"\t10\n"b"\t5\n'


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "Job.run()\nraise SystemExit('not reached')\n",
        "class Other(Job): mapper = None\nif __name__ == '__main__':\n    Job.run()\n",
        "class Other(Job): mapper = None\ndef main():\n    Job().run()\n"
        "if __name__ == '__main__':\n    main()\n",
        "if __name__ == '__main__':\n    Job(['absent.txt']).make_runner().run()\n",
    ],
)
def test_finding_the_class(job, cli, ending):
    assert cli("run", job(SPLIT + SUM, ending), "in.txt").stdout == COUNTED


def test_what_the_main_block_sets_is_kept(job, cli):
    ending = "import sys\nif __name__ == '__main__':\n    NAME = sys.argv[1]\n    Job.run()\n"
    file = job("def mapper(self, _, line):\n    yield NAME, 1\n" + SUM, ending)
    assert cli("run", file, "in.txt").stdout == '"in.txt"\t2\n'


def test_from_python_and_real_mrjob_is_left_alone(jobs, data):
    code = f"""
import sys, mapfold
def count():
    job = mapfold.load({str(jobs / "options.py")!r}, arguments=["--stop", "stop.txt"])
    assert dict(job.run(records=["x red x"])) == {{"x": (2, "stop.txt")}}
    assert dict(job.run("text"))["zoo"][1] == "stop.txt"
count()
assert "mrjob" not in sys.modules
import mrjob.job
count()
assert sys.modules["mrjob.job"] is mrjob.job and "mapfold" not in mrjob.job.MRJob.__module__
"""
    subprocess.run([sys.executable, "-c", code], cwd=data, check=True)


def test_a_package_holds_the_files_of_the_class(jobs, data, cli):
    cli("package", jobs / "options.py")
    arguments = [data / "text", "--", "--stop", data / "stop.txt"]
    expected = cli("run", jobs / "options.py", *arguments).stdout
    assert cli("run", "options.pyz", *arguments).stdout == expected


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("words", [True]),
        ("means", [True]),
        ("commonest", [True, True]),
        ("json_values", [True]),
        ("tagged", [True]),
        ("spending", [True]),
        ("titles", [True, False]),
        ("spread", [True]),
    ],
)
def test_which_steps_fold(jobs, name, folded):
    steps = mapfold.load(jobs / f"{name}.py").steps
    assert [isinstance(step.shuffle, Folding) for step in steps] == folded


def test_a_mapper_compiles_with_what_mapper_init_left(job, cli):
    body = """
def mapper_init(self):
    self.skipped = "b"
def mapper(self, _, line):
    for word in line.split():
        self.increment_counter("Words", "seen")
        if word != self.skipped:
            yield [word, len(word)], 1
"""
    done = cli("run", job(body + SUM), "in.txt", "--compile-above", "0")
    assert done.stdout == '["a", 1]\t2\n'
    assert {"compiled", "  Words: seen=3"} <= set(done.stderr.splitlines())


def test_a_mapper_with_state_starts_afresh_on_each_file(job, cli, write):
    write("more.txt", "header\nb\n")
    body = """
past_header = False
def mapper(self, _, line):
    if self.past_header:
        yield line, 1
    self.past_header = True
"""
    assert cli("run", job(body), "in.txt", "more.txt").stdout == '"a"\t1\n"b"\t1\n'


def test_a_fold_does_not_outrun_reducer_init(job, cli):
    body = """
weight = 1
def steps(self):
    return [MRStep(mapper=self.mapper, reducer_init=self.prepare, reducer=self.reducer)]
def prepare(self):
    self.weight = 10
def reducer(self, word, ones):
    yield word, sum(one * self.weight for one in ones)
"""
    assert cli("run", job(SPLIT + body), "in.txt").stdout == '"a"\t20\n"b"\t10\n'


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ("SEEN.append(line)", True),
        ("SEEN[0][line] = 1", True),
        ("self.seen.add(line)", True),
        ("self.note(line)", True),
        ("Job.total += 1", True),
        ("type(self).total = 1", True),
        ("heapq.heappush(SEEN, line)", True),
        ("self.total += 1", False),
        ("self.seen = set(); self.seen.add(line)", False),
        ("SEEN = []; SEEN.append(line)", False),
        ("print(SEEN[0], self.seen)", False),
    ],
)
def test_state_that_outlives_a_task_is_found(job, change, shared):
    body = "total, seen = 0, set()\ndef note(self, line):\n    self.seen.add(line)\n"
    file = job(f"{body}def mapper(self, _, line):\n    {change}\n", "import heapq\nSEEN = [{}]\n")

    def shares_state(*arguments):
        steps = mapfold.load(file, arguments=arguments).steps
        return plan_job(steps, {}, Settings(), False)[0].state.needs_one_process

    assert bool(shares_state()) == shared
    assert not shares_state("-r", "local")


@pytest.mark.parametrize(
    "change", ["alias = SEEN; alias.add(line)", "note(SEEN, line)", "getattr(SEEN, 'add')(line)"]
)
def test_a_reducer_reads_a_global_however_the_mapper_filled_it(job, cli, write, change):
    write("lines.txt", "a\na\nb\nc\n")
    body = f"def mapper(self, _, line):\n    {change}\n    yield line, 1\n"
    body += "def reducer(self, key, ones):\n    yield key, sum(ones) / len(SEEN)\n"
    file = job(body, "SEEN = set()\ndef note(into, line): into.add(line)\n")
    assert cli("run", file, "lines.txt").stdout.startswith(f'"a"\t{2 / 3}\n')


def test_a_mapper_with_state_and_no_hook_gets_each_file_whole(job, cli, write):
    write("long.txt", "header\n" + "a\n" * 100_000)
    body = "first = True\ndef mapper(self, _, line):\n"
    body += "    if not self.first: yield line, 1\n    self.first = False\n"
    done = cli("run", job(body + SUM), "long.txt", "--split-size", "50K")
    assert done.stdout == '"a"\t100000\n'


def test_steps_may_come_from_another_class(job, cli):
    other = f"class Other(MRJob):\n{indent(SPLIT + SUM, '    ')}\n"
    file = job(
        "def steps(self):\n    return Other().steps()\n",
        other + "if __name__ == '__main__': Job.run()\n",
    )
    assert cli("run", file, "in.txt", "--workers", 1).stdout == '"a"\t2\n"b"\t1\n'


@pytest.mark.parametrize("name", ["compat", "conf", "job", "protocol", "py2", "step", "util"])
def test_every_public_name_of_mrjob_is_there(name):
    real = importlib.import_module(f"mrjob.{name}")
    ours = importlib.import_module(f"mapfold.compat.mrjob.package.{name}")
    defined = [
        each
        for each, value in vars(real).items()
        if not (each.startswith("_") or isinstance(value, types.ModuleType | None))
        if name == "py2" or getattr(value, "__module__", real.__name__) == real.__name__
        if not each.startswith("ZIP_") and each != "jobconf_dict"  # Left over from its imports.
    ]
    assert defined and [each for each in defined if not hasattr(ours, each)] == []


@pytest.mark.parametrize(
    "call",
    [
        "conf.combine_envs({'PATH': 'a', 'X': '1'}, None, {'PATH': 'b', 'X': '2'})",
        "conf.combine_cmds(['a'], 'sort -k 2', None)",
        "conf.combine_jobconfs({'a': True, 'b': 1, 'c': 'x'}, {'c': None})",
        "conf.combine_opts({'a': conf.combine_lists}, {'a': [1], 'b': 1}, {'a': [2], 'b': None})",
        "[compat.uses_yarn(each) for each in ('0.20', '0.23.1', '1.2', '3.4')]",
        "compat.map_version('2.4', {'1': 'a', '2.3': 'b', '2.10': 'c'})",
        "compat.translate_jobconf('map.input.file', '3.1')",
        "compat.translate_jobconf_for_all_versions('mapreduce.task.partition')",
        "list(util.unique('abca'))",
    ],
)
def test_rare_helpers_give_what_mrjobs_do(call):
    def result(package):
        names = ("compat", "conf", "util")
        return eval(call, {each: importlib.import_module(f"{package}.{each}") for each in names})

    assert result("mapfold.compat.mrjob.package") == result("mrjob")


def test_shared_state_cannot_go_to_a_cluster(jobs, data, cli):
    error = cli("run", jobs / "global_total.py", data / "text", "--on", "spark", status=2).stderr
    assert "global_total.py:8 changes lines" in error


def test_a_file_that_runs_its_job_in_a_loop_is_refused(job, cli):
    file = job(SPLIT, "if __name__ == '__main__':\n    for _ in range(3): Job.run()\n")
    assert "runs several jobs" in cli("run", file, "in.txt", status=2).stderr


def test_sorting_asked_of_hadoop(job, cli, write):
    write("counts.txt", "9 b\n10 a\n2 c\n")
    body = """
JOBCONF = {
    "mapred.output.key.comparator.class": "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
    "mapred.text.key.comparator.options": "-k2,2nr",
    "stream.num.map.output.key.fields": 2,
}
def mapper(self, _, line):
    yield line.split()[1], int(line.split()[0])
"""
    assert cli("run", job(body + SUM), "counts.txt").stdout == '"a"\t10\n"b"\t9\n"c"\t2\n'


@pytest.mark.parametrize("protocol", ["JSONProtocol", "ReprProtocol"])
def test_an_error_names_the_line(job, cli, protocol):
    body = f"from mrjob.protocol import {protocol} as INTERNAL_PROTOCOL\n"
    body += "def mapper(self, _, line):\n    yield line.split()[1], 1\n"
    error = cli("run", job(body + SUM), "in.txt", status=1).stderr
    assert "in.txt, line 2: the mapper raised IndexError" in error
    assert "yield line.split()[1], 1" in error


@pytest.mark.parametrize("protocol", ["JSONProtocol", "ReprProtocol"])
def test_a_bad_record_is_skipped_whole(job, cli, write, protocol):
    write("numbers.txt", "a 1\nb x\na 2\nc\n")
    body = f"""
from mrjob.protocol import {protocol} as INTERNAL_PROTOCOL
def mapper(self, _, line):
    self.increment_counter("Lines", "seen")
    yield "lines", 1
    yield line[0], int(line.split()[1])
def mapper_final(self):
    yield "tasks", 1
"""
    file = job(body + SUM)
    done = cli("run", file, "numbers.txt", "--skip-bad", "2", "-o", "out")
    assert Path("out/part-00000").read_text() == '"a"\t3\n"lines"\t2\n"tasks"\t1\n'
    assert "Lines: seen=2" in done.stderr
    bad = [
        json.loads(x) for path in Path("out/_bad").iterdir() for x in path.read_text().splitlines()
    ]
    assert [(each["line"], each["record"]) for each in bad] == [(2, "b x"), (4, "c")]
    error = cli("run", file, "numbers.txt", "--skip-bad", "1", status=1).stderr
    assert "numbers.txt, line 4" in error and "--skip-bad 1" in error


@pytest.mark.parametrize("protocol", ["JSONProtocol", "ReprProtocol"])
def test_check_reads_lines_that_are_not_utf8(job, cli, write, protocol):
    write("latin.txt", b"caf\xe9 a\nb\n" * 9)
    file = job(f"from mrjob.protocol import {protocol} as INTERNAL_PROTOCOL\n" + SPLIT + SUM)
    assert "differs" not in cli("check", file, "latin.txt").stdout


@pytest.mark.parametrize("flags", [[], ["--compile-above", "0"]])
@pytest.mark.parametrize(
    ("numbers", "folded", "again"),
    [
        (["3.0", "4.5", "-0.25"] * 700, True, False),
        (["0.1", "0.7", "3.0"] * 700, False, False),
        (["1e15", "0.5", "0.25"] * 700, False, False),
        (["3.0"] * 2000 + ["0.1", "0.7"] * 50, False, True),
        (["0.5"] * 2000 + ["1e16"] + ["1.0"] * 99, False, True),
    ],
)
def test_floats_fold_only_if_no_digit_changes(job, cli, write, flags, numbers, folded, again):
    write("numbers.txt", "\n".join(numbers))
    body = "def mapper(self, _, line):\n    yield 1, float(line)\n"
    body += "def reducer(self, key, values):\n    t = 0\n"
    body += "    for v in values: t += v\n    yield key, t\n"
    done = cli("run", job(body), "numbers.txt", "-o", "out", *flags)
    assert Path("out/part-00000").read_text() == f"1\t{reduce(add, map(float, numbers))}\n"
    assert ("Spilled Records=1\n" in done.stderr, "again" in done.stderr) == (folded, again)
    assert ("not folded" in cli("explain", "job.py", "numbers.txt").stdout) != (folded or again)


@pytest.mark.parametrize(
    "body",
    [
        "def mapper(self, _, line):\n    yield line, {1}\n",
        "def mapper(self, _, line):\n    yield line, {1}\ndef reducer(self, key, sets):\n"
        "    try:\n        yield key, repr(list(sets))\n    except Exception:\n        pass\n",
    ],
)
def test_what_json_cannot_hold_fails_as_in_mrjob(job, cli, body):
    assert "set is not JSON serializable" in cli("run", job(body), "in.txt", status=1).stderr


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("def steps(self):\n    return [JarStep('a.jar')]\n", [], "JarStep"),
        ("def spark(self, given, made):\n    pass\n", [], "SparkStep"),
        ("from mrjob.emr import EMRJobRunner\n", [], "mrjob.emr"),
        ("HADOOP_INPUT_FORMAT = 'x.WholeFile'\n" + SPLIT, [], "x.WholeFile"),
        ("LIBJARS = ['a.jar']\n" + SPLIT, [], "LIBJARS"),
        ("FILES = ['absent.txt']\n" + SPLIT, [], "absent.txt does not exist"),
        ("def map(self, _, line):\n    pass\n", [], "Job has no steps"),
        (SPLIT, ["--", "-r", "emr"], "emr runner"),
        (SPLIT, ["--", "-r", "hadoop"], "--on hadoop"),
        (SPLIT, ["--", "--output-dir", "out"], "-o FOLDER"),
        (SPLIT, ["--", "--colour"], "--colour"),
        (SPLIT, ["--", "in.txt"], "Inputs go before"),
        (SPLIT, ["--colour", "red"], "follow --"),
    ],
)
def test_refusals(job, cli, body, options, message):
    assert message in cli("run", job(body), "in.txt", *options, status=2).stderr


def test_several_classes_need_a_choice(job, cli):
    file = job(SPLIT, "class Other(MRJob): pass\n")
    assert "several jobs: Job, Other" in cli("run", file, "in.txt", status=2).stderr
