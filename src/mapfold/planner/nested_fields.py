"""Which fields of a record's nested dicts a mapper reads, such as `row["user"]["id"]`.

Each mention of the record is followed outwards through look-ups by literal names, and through
variables that are assigned what those give. Any other use may see all that lies below.
"""

import ast
from collections.abc import Iterator

from mapfold.analysis.scopes import children, walk
from mapfold.model.formats import WHOLE_RECORD, Path


def used_paths(body: list[ast.stmt], record: str) -> frozenset[Path]:
    """For a function that makes no use of `locals`. The empty path is the whole record."""
    nodes = list(walk(body))
    parents = {child: node for node in nodes for child in children(node)}
    # Other code may read these, or `+=` may.
    exposed = {
        name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names
    } | {getattr(node.target, "id", "") for node in nodes if isinstance(node, ast.AugAssign)}
    if any(isinstance(node, ast.ClassDef) for node in nodes):
        return WHOLE_RECORD

    def uses(name: str, path: Path, through: frozenset[str]) -> Iterator[Path]:
        for node in nodes:
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                yield from outwards(node, path, through)

    def outwards(node: ast.AST, path: Path, through: frozenset[str]) -> Iterator[Path]:
        match parent := parents.get(node):
            case ast.Subscript(own, ast.Constant(str(name)), ast.Load()) if own is node:
                yield from outwards(parent, (*path, name), through)
            case ast.Attribute(_, "get") if asked := _name_asked(parents.get(parent), parent):
                yield from outwards(parents[parent], (*path, asked), through)
            case ast.BoolOp():  # It gives one of its operands, having only tested the others.
                yield from (*_tested(path), *outwards(parent, path, through))
            case ast.Assign([ast.Name(name)]) if name not in exposed | through:
                yield from (*_tested(path), *uses(name, path, through | {name}))
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                yield from _tested(path)
            case ast.If() | ast.UnaryOp(ast.Not()):
                yield from _tested(path)
            case ast.IfExp(test) if test is node:
                yield from _tested(path)
            case _:
                yield path

    return frozenset(uses(record, (), frozenset([record])))


def _tested(path: Path) -> list[Path]:
    """A dict is there, and true, as long as any one of its fields is."""
    return [(*path, None)]


def _name_asked(call: ast.AST | None, method: ast.AST) -> str | None:
    match call:
        case ast.Call(function, [ast.Constant(str(name)), *_], []) if function is method:
            return name
    return None
