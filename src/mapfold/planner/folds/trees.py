"""Small tools for building and comparing syntax trees."""

import ast
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from mapfold.analysis.scopes import walk
from mapfold.analysis.syntax import clone

_Node = TypeVar("_Node", bound=ast.AST)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def assign(target: ast.expr, value: ast.expr, at: ast.AST) -> ast.Assign:
    return ast.copy_location(ast.Assign([target], value), at)


def altered(node: _Node, **fields: Any) -> _Node:
    """A shallow copy with some fields replaced."""
    twin = type(node).__new__(type(node))
    twin.__dict__.update(node.__dict__, **fields)
    return twin


def replace(node: Any, swap: Callable[[ast.AST], ast.AST | None]) -> Any:
    """A copy of a tree or list of trees, with each outermost node that `swap` answers replaced."""
    if isinstance(node, list):
        return [replace(item, swap) for item in node]
    if not isinstance(node, ast.AST) or not node._fields:
        return node
    return swap(node) or altered(
        node, **{field: replace(getattr(node, field, None), swap) for field in node._fields}
    )


def rename(body: list[ast.stmt], names: Mapping[str, str]) -> list[ast.stmt]:
    """A copy with variables renamed, in inner scopes too."""
    copied: list[ast.stmt] = clone(body)
    for node in walk(copied):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = names.get(node.arg, node.arg)
        elif isinstance(node, ast.ExceptHandler) and node.name:
            node.name = names.get(node.name, node.name)
    return copied


def template(text: str, at: ast.AST, **parts: ast.expr | str) -> list[ast.stmt]:
    """Parse statements and place them at `at`. Names in `parts` become those trees or names."""
    body = ast.parse(text).body
    for node in walk(body):
        ast.copy_location(node, at)

    def swap(node: ast.AST) -> ast.AST | None:
        if not (isinstance(node, ast.Name) and node.id in parts):
            return None
        part = parts[node.id]
        return altered(node, id=part) if isinstance(part, str) else clone(part)

    filled: list[ast.stmt] = replace(body, swap)
    return filled


def expression(text: str, at: ast.AST, **parts: ast.expr | str) -> ast.expr:
    (statement,) = template(text, at, **parts)
    assert isinstance(statement, ast.Expr)
    return statement.value


def planned(node: _Node) -> _Node:
    """Mark a node as the planner's own, which treats a list as it does a tuple."""
    node.__dict__["planned"] = True
    return node


def packed(at: ast.AST, *parts: ast.expr) -> ast.Tuple:
    """A tuple that only the planner's code will take apart."""
    return planned(ast.copy_location(ast.Tuple(list(parts), ast.Load()), at))


def signature(node: Any, variables: Iterable[str] = ()) -> object:
    """Equal for trees that differ only in place, and in what `variables` are called."""
    numbers: dict[str, int] = {}
    own = set(variables)

    def describe(item: Any) -> object:
        if isinstance(item, list):
            return tuple(map(describe, item))
        if isinstance(item, ast.Name):
            return numbers.setdefault(item.id, len(numbers)) if item.id in own else item.id
        if isinstance(item, ast.AST):
            return type(item), *(describe(getattr(item, field, None)) for field in item._fields)
        return repr(item)

    return describe(node)


def same(one: ast.AST, other: ast.AST) -> bool:
    return signature(one) == signature(other)


def cannot_raise(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return all(map(cannot_raise, node.elts))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return isinstance(node.operand, ast.Constant) and type(node.operand.value) in (int, float)
    return isinstance(node, ast.Name | ast.Constant)
