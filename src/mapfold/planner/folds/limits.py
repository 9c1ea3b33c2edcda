"""How often a loop runs that counts its rounds, and stops at a fixed number."""

import ast
from collections.abc import Callable
from typing import Any

from mapfold.analysis.scopes import bound_names
from mapfold.planner.folds.streams import Body
from mapfold.planner.folds.trees import altered
from mapfold.planner.folds.updates import match_update

#: How far the counter has passed the limit when the loop ends. By the operator of
#: `counter OP limit`, and by whether the loop breaks when that is true or when it is false.
_PAST = {
    (ast.GtE, True): 0,
    (ast.Eq, True): 0,
    (ast.Gt, True): 1,
    (ast.Lt, False): 0,
    (ast.LtE, False): 1,
}


def rounds_until_break(
    body: Body, counter: str, start: int, enumerated: bool, constant: Callable[[ast.expr], Any]
) -> int | None:
    """The most rounds that begin. The loop itself adds to the counter unless it is `enumerated`."""
    steps = [node for node in body if counter in bound_names([node])]
    skips = any(isinstance(each, ast.Continue) for node in body for each in ast.walk(node))
    if skips or len(steps) != (not enumerated):
        return None
    for node in body:
        if node in steps:
            update = match_update(node, lambda _: "")
            if not (update and update.kind == "sum" and repr(constant(update.operand)) == "1"):
                return None
    for node in body:
        start += node in steps
        match node:
            case ast.If(ast.Compare(ast.Name(name), [op], [limit]), then, otherwise):
                breaks = _leaves(then)
                past, number = _PAST.get((type(op), breaks)), constant(limit)
                counts = name == counter and (breaks or _leaves(otherwise)) and past is not None
                if counts and type(number) is int and number >= start:
                    return number + (past or 0) - start + 1
    return None


def breaking(loop: ast.For, counter: str, item: ast.expr) -> Body:
    """The loop's body. If that does nothing once `counter < limit` fails, it breaks there."""
    match loop.body:
        case [ast.If(ast.Compare(ast.Name(name), [ast.Lt() | ast.LtE()]), then, []) as test]:
            # Unpacking an item might fail, however late it comes.
            if name == counter and isinstance(item, ast.Name):
                return [altered(test, body=[ast.Pass()], orelse=[ast.Break()]), *then]
    return loop.body


def _leaves(block: Body) -> bool:
    return bool(block) and isinstance(block[-1], ast.Break | ast.Return)
