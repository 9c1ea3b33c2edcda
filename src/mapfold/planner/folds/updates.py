"""Recognise the statements by which a loop carries something from one value to the next."""

import ast
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from mapfold.planner.folds.trees import altered, load, same

_Kind = Literal["sum", "min", "max", "flag", "first", "last", "append", "extend", "distinct"]
#: For `candidate OP best`: what the loop finds, and whether ties keep the latest.
_COMPARISONS: dict[type, tuple[_Kind, bool]] = {
    ast.Gt: ("max", False),
    ast.GtE: ("max", True),
    ast.Lt: ("min", False),
    ast.LtE: ("min", True),
}
_OPPOSITE: dict[str, _Kind] = {"min": "max", "max": "min"}


class Update(NamedTuple):
    name: str
    kind: _Kind
    operand: ast.expr
    #: For min and max: whether ties keep the latest.
    latest: bool = False
    #: For min and max: whether the first operand replaces a None.
    replaces_none: bool = False
    #: For min and max: other variables set along with it, as in `best_word = word`.
    companions: tuple[tuple[str, ast.expr], ...] = ()
    #: For `if v[1] > best[1]: best = v`: the index. The variable is then among its companions.
    field: ast.expr | None = None


def match_update(node: ast.stmt, builtin: Callable[[ast.expr], str]) -> Update | None:
    """The update that this statement is, if the variable turns out to be an accumulator."""
    match node:
        case ast.Assign([ast.Name(name)], value) if hasattr(node, "lasts"):
            return Update(name, "last", value)
        case ast.If(test, [ast.Assign([ast.Name(name)], value)], []) if _is_none(test, name):
            return Update(name, "first", value)
        case ast.AugAssign(ast.Name(name), ast.Add(), ast.List([value])):
            return None if isinstance(value, ast.Starred) else Update(name, "append", value)
        case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as op, value):
            return _addition(name, op, value)
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Name(name), "append" | "add" as how), [value], [])
        ):
            kind: _Kind = "append" if how == "append" else "distinct"
            return None if isinstance(value, ast.Starred) else Update(name, kind, value)
        case ast.Expr(
            ast.Call(
                ast.Attribute(ast.Name(name), "extend"), [ast.Name() | ast.Subscript() as x], []
            )
        ):
            return Update(name, "extend", x)
        case ast.Assign([ast.Name(name)], value):
            return _assignment(name, value, builtin)
        case ast.If(
            ast.Compare(value, [ast.NotIn()], [ast.Name(name)])
            | ast.UnaryOp(ast.Not(), ast.Compare(value, [ast.In()], [ast.Name(name)])),
            [only],
            [],
        ):
            match match_update(only, builtin):
                case Update(held, "append" | "distinct", added) if held == name:
                    return Update(name, "distinct", value) if same(value, added) else None
        case ast.If(test, body, []):
            return _record(test, body)
        case ast.If(test, [ast.Assign([ast.Name(name)], first)], [later]):
            if _is_none(test, name):
                return _after_none(first, name, match_update(later, builtin))
    return None


def _addition(name: str, op: ast.operator, value: ast.expr) -> Update:
    if isinstance(op, ast.Sub):
        value = ast.copy_location(ast.UnaryOp(ast.USub(), value), value)
    return Update(name, "sum", value)


def _assignment(name: str, value: ast.expr, builtin: Callable[[ast.expr], str]) -> Update | None:
    held = load(name)
    match value:
        case ast.Constant():
            return Update(name, "flag", value)
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right) if same(left, held):
            return _addition(name, op, right)
        case ast.BinOp(left, ast.Add(), right) if same(right, held):
            return Update(name, "sum", left)
        case ast.Call(func, [one, other], []) if builtin(func) in ("min", "max"):
            kind: _Kind = "min" if builtin(func) == "min" else "max"
            if isinstance(one, ast.Starred) or isinstance(other, ast.Starred):
                return None
            if same(one, held) or same(other, held):
                latest = same(other, held)
                return Update(name, kind, one if latest else other, latest)
        case ast.IfExp(test, first, later) if _is_none(test, name):
            return _after_none(first, name, _assignment(name, later, builtin))
        case ast.IfExp(test, candidate, otherwise) if same(otherwise, held):
            return _comparison(test, name, candidate)
    return None


def _after_none(first: ast.expr, name: str, later: Update | None) -> Update | None:
    if later and later.name == name and later.kind in _OPPOSITE and not later.companions:
        return later._replace(replaces_none=True) if same(first, later.operand) else None
    return None


def _record(test: ast.expr, body: list[ast.stmt]) -> Update | None:
    """`if count > best: best = count`, perhaps noting other things too."""
    settings = []
    for node in body:
        match node:
            case ast.Assign([ast.Name(name)], value) if not hasattr(node, "lasts"):
                settings.append((name, value))
            case _:
                return None
    for name, value in settings:
        if update := _comparison(test, name, value):
            others = tuple(setting for setting in settings if setting[0] != name)
            return update._replace(companions=others) if len(others) + 1 == len(body) else None
    if len(dict(settings)) == len(settings):
        for name, value in settings:
            for field, candidate in _fields(test, name, value):
                if update := _comparison(test, name, candidate, field):
                    return update._replace(companions=tuple(settings), field=field)
    return None


def _fields(test: ast.expr, name: str, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each constant index that `test` applies to `name`, and that part of `value`."""
    for node in ast.walk(test):
        match node:
            case ast.Subscript(ast.Name(held), ast.Constant(at) as field) if held == name:
                parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
                if isinstance(value, ast.Name):
                    yield field, altered(node, value=value)
                elif type(at) is int and ast.Starred not in map(type, parts):
                    yield from ((field, part) for part in parts[at : at + 1])


def _comparison(
    test: ast.expr, name: str, candidate: ast.expr, field: ast.expr | None = None
) -> Update | None:
    held = ast.Subscript(load(name), field, ast.Load()) if field else load(name)
    match test:
        case ast.BoolOp(ast.Or(), [unset, beats]) if _is_none(unset, name):
            update = _comparison(beats, name, candidate, field)
            return update and update._replace(replaces_none=True)
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            kind, latest = _COMPARISONS[type(op)]
            if same(left, candidate) and same(right, held):
                return Update(name, kind, candidate, latest)
            if same(right, candidate) and same(left, held):
                return Update(name, _OPPOSITE[kind], candidate, latest)
    return None


def _is_none(test: ast.expr, name: str) -> bool:
    match test:
        case ast.Compare(ast.Name(tested), [ast.Is() | ast.Eq()], [ast.Constant(None)]):
            return tested == name
    return False
