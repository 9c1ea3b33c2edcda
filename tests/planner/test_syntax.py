import ast
import functools
import linecache
import pickle

import cloudpickle
import pytest

from mapfold.analysis.syntax import definition, function_def, generate, parameters, remember, unwrap


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "job.py"
        path.write_text(text)
        names = {"path": path}
        exec(compile(text, str(path), "exec"), names)
        return names

    return load


def body(function):
    return ast.unparse(definition(function).body)


def test_functions_methods_and_closures(load):
    job = load(
        "from __future__ import annotations\n"
        "def same(f): return f\n"
        "@same\n"
        "@same\n"
        "def top(x: Missing):\n"
        "    def inner(): return x\n"
        "    return inner\n"
        "class Job:\n"
        "    def method(self): return 1\n"
        "    def private(self): return self.__x\n"
        "async def waits(): pass\n"
    )
    assert definition(job["top"]).lineno == 5
    assert body(job["top"](1)) == "return x"
    assert body(job["Job"].method) == "return 1"
    assert definition(job["Job"].private) is None
    assert definition(job["waits"]) is None
    assert definition(len) is None


def test_lambdas_on_one_line(load):
    job = load("\nfs = [lambda: 1, lambda: 1.0, lambda f=lambda: 2: lambda: f]\n")
    one, real, outer = job["fs"]
    assert [body(f) for f in (one, real, outer, outer(), outer()())] == [
        "return 1",
        "return 1.0",
        "return lambda: f",
        "return f",
        "return 2",
    ]
    assert definition(real).lineno == 2


@pytest.mark.parametrize("edit", ["def f(): return 1.0\n", "def f(: return\n", "", "x = 1\n"])
def test_an_edited_file_is_not_believed(load, edit):
    job = load("def f(): return 1\n")
    job["path"].write_text(edit)
    assert definition(job["f"]) is None
    remember(str(job["path"]), "def f(): return 1\n")
    assert body(job["f"]) == "return 1"


def test_rewritten_asserts_do_not_match():
    def checks(x):
        assert x == 1

    assert definition(checks) is None


def test_notebook_cell_compiled_by_statement(monkeypatch):
    cell = "import re\ndef f(x):\n    return re.split('a', x)\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (1, None, cell.splitlines(True), "<cell>"))
    names = {}
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), names)
    assert body(names["f"]) == "return re.split('a', x)"


def test_generated_functions_carry_their_tree(load):
    job = load("G = 1\ndef make(c):\n    def f(*, p=100): return c\n    return f\nf = 7\n")
    like = job["make"](10)
    statements = ast.parse("return G + c + p + extra + x + f").body
    tree = function_def("f", parameters("x", keywords=("p",)), statements, definition(like))
    function = generate(tree, like, {"extra": 1000})
    assert function(10000) == 11118
    assert function.__code__.co_filename == like.__code__.co_filename
    assert definition(function) is tree
    copied = pickle.loads(cloudpickle.dumps(function))
    assert (copied(10000), body(copied)) == (11118, body(function))
    assert definition(functools.wraps(function)(like)) is not tree


def test_unwrap():
    class Callable:
        def __call__(self):
            pass

    thing = Callable()
    assert unwrap(thing) == unwrap(thing.__call__) == (Callable.__call__, thing)
    assert unwrap(body) == (body, None)
    assert [unwrap(x) for x in (len, Callable, functools.partial(body), 3)] == [None] * 4
