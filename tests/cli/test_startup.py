"""The short cuts that a command takes as it starts change nothing that Python would have made."""

import gc
import subprocess
import sys

from mapfold.system.startup import named_tuple

DESCRIBE = """
import inspect, pickle, sys
from mapfold.system.processes import take_over
if sys.argv[1] == "quick":
    take_over()
import mapfold.cli.run, mapfold.compiler.layout, mapfold.sources.csv.splits

for name, module in sorted(sys.modules.items()):
    if name.startswith("mapfold."):
        print(name, module.__file__, module.__spec__.cached, module.__package__)
        for kind in list(vars(module).values()):
            if isinstance(kind, type) and issubclass(kind, tuple) and kind.__module__ == name:
                fields = kind._fields
                made = kind(**{field: n for n, field in enumerate(fields)})
                changed = made._replace(**dict.fromkeys(fields[-1:], "x"))
                assert pickle.loads(pickle.dumps(made)) == kind._make(made) == made
                print(repr(changed), made._asdict(), [getattr(made, each) for each in fields])
                parameters = inspect.signature(kind).parameters.values()
                print([(each.name, type(each.default)) for each in parameters], kind.__match_args__)
                print(list(kind._field_defaults), hasattr(made, "__dict__"))
try:
    mapfold.Csv()._replace(nothing=1)
except (TypeError, ValueError) as error:
    print(error)
"""


def test_modules_and_named_tuples_are_as_python_makes_them():
    quick, usual = (
        subprocess.check_output([sys.executable, "-c", DESCRIBE, way], text=True).splitlines()
        for way in ("quick", "usual")
    )
    assert any(line.startswith("Csv(delimiter=0, ") for line in usual)
    assert quick == usual


def test_a_named_tuple_of_the_job_is_still_checked():
    code = "from mapfold.system.processes import take_over; take_over()\n"
    code += "import typing\n"
    code += "class Row(typing.NamedTuple):\n a: int = 0\n b: int"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "cannot follow default" in done.stderr


def test_bytecode_is_used_only_while_it_is_up_to_date(tmp_path):
    code = "from mapfold.system.processes import take_over; take_over()\n"
    code += "import mapfold, sys; mapfold.__path__[:0] = sys.argv[1:]\n"
    code += "sys.dont_write_bytecode = False\n"
    code += "from mapfold.extra import f; print(f(), f.__code__.co_filename)"

    def run(folder):
        return subprocess.check_output([sys.executable, "-c", code, folder], text=True).split()

    (folder := tmp_path / "here").mkdir()
    for answer in ("1", "22"):
        (folder / "extra.py").write_text(f"def f(): return {answer}")
        assert run(folder) == run(folder) == [answer, f"{folder}/extra.py"]
    assert list(folder.glob("__pycache__/extra.*.pyc"))
    moved = folder.rename(tmp_path / "there")
    assert run(moved) == ["22", f"{moved}/extra.py"]


def test_named_tuples_can_be_made_after_a_collection():
    for _ in range(2):
        assert named_tuple("Pair", {"__annotations__": {"a": int, "b": int}})(1, 2).b == 2
        gc.collect()
