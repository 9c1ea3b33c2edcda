"""Statements that have a quicker or a special way, such as a change to a local object's attribute.

Whether that way applies depends on types, which are known only while lowering.
So both ways are emitted, behind a branch that the lowering decides.
"""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from mapfold.analysis.scopes import in_scope
from mapfold.analysis.syntax import clone


def changeable_names(body: Sequence[ast.stmt]) -> set[str]:
    """The locals that may hold an object which the function then changes."""
    stored, made, called = set(), set(), set()
    for node in in_scope(body):
        match node:
            case ast.Attribute(ast.Name(name), _, ast.Store()):
                stored.add(name)
            case ast.Call(ast.Attribute(ast.Name(name))):
                called.add(name)
            case ast.Assign([ast.Name(name)], ast.Call(func)) | ast.AnnAssign(
                ast.Name(name), _, ast.Call(func)
            ):
                # A class is known by its capital, as in `Totals()` or `Entry.parse(line)`.
                words = ast.unparse(func).split(".")[-2:]
                if any(word == "cls" or word.lstrip("_")[:1].isupper() for word in words):
                    made.add(name)
    return stored | (made & called)


class _Branching(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(ast.Attribute(ast.IfExp(test, one, other))):
                yes, no = clone([node, node])
                yes.value.func.value, no.value.func.value = one, other
                return ast.copy_location(ast.If(test, [self.visit(yes)], [self.visit(no)]), node)
        return node


def with_branches(body: list[ast.stmt]) -> list[ast.stmt]:
    """`(a if test else b).append(x)` becomes an `if`, in which each list has only its own name."""
    return [_Branching().visit(each) for each in clone(body)]


class Addition(NamedTuple):
    """A statement that may add to a tally (`library/tallies.py`)."""

    place: ast.Attribute
    how: str
    key: ast.expr | None
    amount: ast.expr


def addition(node: ast.stmt) -> Addition | None:
    match node:
        case ast.AugAssign(ast.Attribute(ast.Name()) as place, ast.Add(), amount):
            return Addition(place, "whole", None, amount)
        case ast.AugAssign(
            ast.Subscript(ast.Attribute(ast.Name()) as place, key), ast.Add(), amount
        ):
            return Addition(place, "item", key, amount)
        case ast.Assign(
            [ast.Subscript(ast.Attribute(ast.Name()) as place, ast.Name() as key)],
            ast.BinOp(ast.Call(_, [_, ast.Constant()], []) as old, ast.Add(), amount),
        ) if ast.unparse(old) == f"{ast.unparse(place)}.get({key.id}, 0)":
            return Addition(place, "get", key, amount)
    return None


def yields_each_as_key(loop: ast.For) -> bool:
    """Whether all it does is yield each item under a key of its own, as in `yield word, 1`."""
    match loop:
        case ast.For(ast.Name(item), _, [ast.Expr(ast.Yield(ast.Tuple([key, value])))], []):
            keys = key.elts if isinstance(key, ast.Tuple) else [key]
            parts = keys + (value.elts if isinstance(value, ast.Tuple) else [value])
            plain = all(isinstance(each, ast.Name | ast.Constant) for each in parts)
            return plain and item in [getattr(each, "id", None) for each in keys]
    return False
