"""Sequences derived from a key's values, one item at most from each value.

A stream is described by a *body*: statements that run once per value, and `return` the item or
fall off the end to skip it. A body has only assignments, expressions, `if`, `try`, `assert` and
`raise`, and nothing follows a statement that may return.

Each statement that may raise carries a set of *risks*, marks that survive copying. Slicing drops
what an item does not need, and the marks tell whether some operand still runs the statement, so
that no error of the real reducer is lost.
"""

import ast
from collections.abc import Set
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from mapfold.analysis.scopes import bound_names, read_names
from mapfold.analysis.syntax import clone
from mapfold.planner.folds.subject import Refusal
from mapfold.planner.folds.trees import altered, assign, cannot_raise, rename, store

Body: TypeAlias = list[ast.stmt]

_NONE: frozenset[int] = frozenset()
_marks = count()


class Stream(NamedTuple):
    body: Body
    #: Whether it can be read only once, and has no length.
    lazy: bool
    #: Risks that the reducer has already run into by the time it holds this stream.
    passed: frozenset[int] = _NONE

    @property
    def pending(self) -> frozenset[int]:
        """The risks that reading the stream runs into."""
        return risks(self.body) - self.passed

    def checked(self) -> "Stream":
        """The same stream, once the reducer has run into all its risks."""
        return self._replace(passed=risks(self.body))


def statements(body: Body) -> Body:
    """These statements and all that they enclose."""
    found = list(body)
    for node in found:
        if isinstance(node, ast.If | ast.Try):
            found += node.body + node.orelse
            found += [s for handler in getattr(node, "handlers", ()) for s in handler.body]
    return found


def mark(body: Body) -> Body:
    """Give each statement that may raise a risk of its own."""
    for node in statements(body):
        match node:
            case ast.Assign(targets, value):
                safe = cannot_raise(value) and all(isinstance(t, ast.Name) for t in targets)
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                safe = cannot_raise(value)
            case _:
                safe = isinstance(node, ast.Pass | ast.Try)
        node.__dict__["risks"] = _NONE if safe else frozenset([next(_marks)])
    return body


def own_risks(node: ast.AST) -> frozenset[int]:
    return getattr(node, "risks", _NONE)


def risks(body: Body) -> frozenset[int]:
    return _NONE.union(*map(own_risks, statements(body)))


def standing_for(old: ast.stmt, new: ast.stmt) -> ast.stmt:
    """`new`, with the place and risks of `old`."""
    new.__dict__["risks"] = own_risks(old)
    return ast.copy_location(new, old)


def never_skips(body: Body) -> bool:
    match body[-1:]:
        case [ast.If(_, then, otherwise)]:
            return never_skips(then) and never_skips(otherwise)
        case [ast.Try(tried, handlers, otherwise)]:
            return never_skips(otherwise or tried) and all(never_skips(h.body) for h in handlers)
    return bool(body) and isinstance(body[-1], ast.Return)


def chain(body: Body, item: str, rest: Body) -> Body:
    """A body that runs `rest` on each item of `body`, held in the variable `item`."""
    if not body:
        return []
    *head, last = body
    match last:
        case ast.Return(ast.Name(name)) if item not in bound_names(rest):
            return head + rename(rest, {item: name})
        case ast.Return(ast.expr() as value):
            return [*head, standing_for(last, assign(store(item), value, last)), *clone(rest)]
        case ast.If(_, then, otherwise):
            last = altered(last, body=chain(then, item, rest), orelse=chain(otherwise, item, rest))
        case ast.Try(tried, handlers, otherwise):
            # `rest` must stay out of reach of these handlers.
            if isinstance(end := tried[-1], ast.Return) and end.value:
                tried = [*tried[:-1], standing_for(end, assign(store(item), end.value, end))]
                otherwise = clone(rest)
            elif any(isinstance(node, ast.Return) for node in statements(tried)):
                raise Refusal("collects values under a condition inside `try`", last)
            else:
                otherwise = chain(otherwise, item, rest)
            handlers = [altered(h, body=chain(h.body, item, rest)) for h in handlers]
            last = altered(last, body=tried, handlers=handlers, orelse=otherwise)
    return [*head, last]


def counted(body: Body) -> Body:
    """The same stream with 1 for each item, so that slicing can drop the work of making it."""
    counting: Body = []
    for node in body:
        match node:
            case ast.Return(ast.expr() as value):
                counting.append(standing_for(node, ast.Expr(value)))
                node = ast.copy_location(ast.Return(ast.Constant(1)), node)
            case ast.If(_, then, otherwise):
                node = altered(node, body=counted(then), orelse=counted(otherwise))
            case ast.Try(tried, handlers, otherwise):
                handlers = [altered(handler, body=counted(handler.body)) for handler in handlers]
                node = altered(
                    node, body=counted(tried), handlers=handlers, orelse=counted(otherwise)
                )
        counting.append(node)
    return counting


def slice_of(body: Body, keep: Set[int] = _NONE) -> Body:
    """The slice of a body that decides its item, or runs into a risk in `keep`."""
    return _slice(body, set(), keep, False, False)


def _slice(body: Body, needed: set[str], keep: Set[int], tried: bool, decides: bool) -> Body:
    """Work backwards, adding to `needed` the variables that the kept statements read.

    Inside `try` (`tried`), a statement that may raise `decides` whether kept statements run.
    """
    kept: Body = []
    for node in reversed(body):
        wanted = bool(own_risks(node)) and (decides or bool(own_risks(node) & keep))
        reads: list[Any] = [node]
        if isinstance(node, ast.If):
            then, otherwise = _branches([node.body, node.orelse], needed, keep, tried, decides)
            wanted = wanted or bool(then or otherwise)
            node, reads = altered(node, body=then or [ast.Pass()], orelse=otherwise), [node.test]
        elif isinstance(node, ast.Try):
            blocks = [node.orelse, *(handler.body for handler in node.handlers)]
            otherwise, *handled = after = _branches(blocks, needed, keep, tried, decides)
            inside = _slice(node.body, needed, keep, True, decides or any(after))
            wanted = bool(inside or any(after))
            handlers = [altered(h, body=b or [ast.Pass()]) for h, b in zip(node.handlers, handled)]
            node = altered(node, body=inside or [ast.Pass()], handlers=handlers, orelse=otherwise)
            reads = []
        else:
            wanted = wanted or isinstance(node, ast.Return) or bool(needed & bound_names([node]))
        if wanted:
            kept.append(node)
            needed |= read_names(reads)
            decides = decides or tried
    return kept[::-1]


def _branches(
    blocks: list[Body], needed: set[str], keep: Set[int], tried: bool, decides: bool
) -> list[Body]:
    needs = [set(needed) for _ in blocks]
    slices = [_slice(block, need, keep, tried, decides) for block, need in zip(blocks, needs)]
    needed.update(*needs)
    return slices
