"""Whether a function seems to make a connection, an open file or the like, for its caller to keep.

One that is made at import can be looked at. One that `functools.cache` holds is made only in a
task, and by then it is too late to start again, since the task may have written through it.
"""

import ast
import re
from collections.abc import Iterable
from types import FunctionType

from mapfold.analysis.ownership import called_name
from mapfold.analysis.scopes import walk
from mapfold.analysis.syntax import definition

_OPENS = re.compile(
    r"open|connect|cursor|socket|Popen|create_(engine|connection)|\w*(Connection|Client|TemporaryFile)"
)
#: Only with a seed do these repeat their draws in each task.
_DRAWS = {"Random", "RandomState", "default_rng"}


def opens_resource(functions: Iterable[FunctionType]) -> bool:
    """What is opened only to be read at once, as in `json.load(open(path))`, does not count."""
    nodes = walk(filter(None, map(definition, functions)))
    passing: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, ast.withitem):
            passing.append(node.context_expr)
        elif isinstance(node, ast.Attribute) and node.attr.startswith("read"):
            passing.append(node.value)
        elif isinstance(node, ast.For | ast.comprehension):
            passing += walk([node.iter])
        elif isinstance(node, ast.Call) and "load" in (called_name(node) or ""):
            passing += node.args
    calls = (node for node in nodes if isinstance(node, ast.Call) and node not in passing)
    return any(map(_opens, calls))


def _opens(call: ast.Call) -> bool:
    name = called_name(call) or ""
    return bool(_OPENS.fullmatch(name) or (name in _DRAWS and (call.args or call.keywords)))
