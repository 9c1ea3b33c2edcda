"""Python functions as the lowering meets them: their graphs, their scopes and their callers."""

import ast
import sys
from collections.abc import Sequence
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from mapfold.analysis.ownership import STANDARD_MODULES
from mapfold.analysis.syntax import definition
from mapfold.compiler.frontend.changes import with_branches
from mapfold.compiler.frontend.graph import Graph
from mapfold.compiler.frontend.statements import build_graph
from mapfold.compiler.values import Struct, Unsupported, Value, pack

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

_OURS = tuple(f"mapfold.compiler.{package}." for package in ("runtime", "library", "codecs"))
_OURS += ("mapfold.compiler.foreign.objects",)


class Routine(NamedTuple):
    """As the kind of a Struct, it is a nested function, whose parts are what it captured."""

    graph: Graph
    #: Gives the globals. For a nested function, the outermost one around it.
    function: Any
    #: Our own code, which may use intrinsics and the fields of Native classes.
    trusted: bool
    #: Whether its module sets `INTS_WRAP`, so that its arithmetic is the machine's.
    ints_wrap: bool
    nested: bool = False

    @property
    def fixed(self) -> range:
        return range(len(self.graph.captured))


class Suspended(NamedTuple):
    """The kind of a generator, whose parts are the values of its variables `names`."""

    routine: Routine
    position: int
    names: tuple[str, ...]
    fixed: frozenset[int]


class Unrolled(NamedTuple):
    """The kind of an iterator over known parts. A loop over it has no turns, only copies."""

    fixed: range


def unrolled(parts: Sequence[Value]) -> Struct:
    return Struct(Unrolled(range(len(parts))), tuple(parts))


def is_trusted(function: FunctionType) -> bool:
    return function.__module__ is not None and function.__module__.startswith(_OURS)


@cache
def routine_of(
    function: FunctionType, own_parameters: bool = False, changes_first: bool = False
) -> Routine:
    trusted = is_trusted(function)
    tree = _our_definition(function) if trusted else definition(function)
    if tree is None:
        raise Unsupported(f"calls {function.__name__}, whose source is missing or has changed")
    shadowed = set() if trusted else _shadowed(function)
    code = function.__code__
    names = (*code.co_varnames, *code.co_cellvars) if trusted else None
    constants = [function.__globals__, cast(Any, function).__builtins__] if trusted else []
    if trusted and function.__closure__:
        cells = zip(code.co_freevars, function.__closure__)
        constants.insert(0, {name: cell.cell_contents for name, cell in cells})
    graph = build_graph(
        tree.args,
        tree.body if trusted else with_branches(tree.body),
        shadowed,
        constants,
        own_parameters,
        known_locals=names,
        changes_first=changes_first,
    )
    return Routine(
        graph, function, trusted, trusted and function.__globals__.get("INTS_WRAP", False)
    )


def _shadowed(function: FunctionType) -> set[str]:
    """The names around a function, but for those imported as they are from STANDARD_MODULES."""
    standard = [vars(sys.modules[name]) for name in STANDARD_MODULES if name in sys.modules]
    names = set(function.__code__.co_freevars)
    for name, value in function.__globals__.items():
        if not any(name in module and module[name] is value for module in standard):
            names.add(name)
    return names


@cache
def _lines(path: str, loader: Any) -> list[str]:
    return str(loader.get_data(path), "utf-8").split("\n")


def _our_definition(function: FunctionType) -> ast.FunctionDef:
    """Parses only this function's lines: a kernel uses a small part of the runtime."""
    code = function.__code__
    lines = _lines(function.__globals__["__file__"], function.__globals__["__loader__"])
    first = code.co_firstlineno - 1
    indent = len(lines[first]) - len(lines[first].lstrip())
    last = max([line or 0 for _, _, line in code.co_lines()])
    while last < len(lines) and lines[last][: indent + 1].strip() in ("", ")"):
        last += 1
    tree = ast.parse("\n".join([line[indent:] for line in lines[first:last]])).body[0]
    assert isinstance(tree, ast.FunctionDef)
    return tree


def bind(
    lowering: "Lowering", routine: Routine, args: Sequence[Value], named: dict[str, Value]
) -> dict[str, Value]:
    """The routine's parameters. Where CPython would raise TypeError, we leave that to it."""
    spec, function = routine.graph.parameters, routine.function
    names = [each.arg for each in (*spec.posonlyargs, *spec.args)]
    bound = dict(zip(names, args))
    if spec.vararg:
        bound[spec.vararg.arg] = pack(*args[len(names) :])
    elif len(args) > len(names):
        raise Unsupported
    if len(args) >= len(names) and not (named or spec.kwonlyargs or spec.kwarg):
        return bound
    keywords = [each.arg for each in (*spec.args, *spec.kwonlyargs)]
    if spec.kwarg or any(name in bound or name not in keywords for name in named):
        raise Unsupported
    defaults = {}
    if not routine.nested:
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ())))
        defaults |= function.__kwdefaults__ or {}
    bound |= named
    for name in (*names, *keywords):
        if name not in bound:
            if name not in defaults:
                raise Unsupported
            bound[name] = lowering.outside(defaults[name])
    return bound
