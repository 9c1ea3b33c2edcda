"""`best = values[0]` before a loop that improves on it, as the loop that starts from None."""

import ast
from collections.abc import Callable

from mapfold.analysis.scopes import bound_names, read_names
from mapfold.planner.folds.streams import Body, Stream, never_skips
from mapfold.planner.folds.trees import altered, load, same, template
from mapfold.planner.folds.updates import match_update
from mapfold.planner.folds.variables import State


def starting_from_none(body: Body, state: State, builtin: Callable[[ast.expr], str]) -> Body:
    """`body`, rewritten if it begins by taking the first value for a minimum or maximum."""
    match body[0]:
        case ast.Assign(_, ast.Subscript(ast.Name(values), ast.Constant(int(0)))):
            lazy = False
        case ast.Assign(_, ast.Call(func, [ast.Name(values)], [])) if builtin(func) == "next":
            lazy = True
        case _:
            return body
    stream = state.get(values)
    if not (isinstance(stream, Stream) and stream.lazy == lazy and never_skips(stream.body)):
        return body
    head, primed = _initial_values(body, lazy)
    match body[len(head) : len(head) + 1]:
        case [ast.For(ast.Name(item), source, inner, []) as loop] if values not in bound_names(
            head
        ):
            after_first = same(source, ast.parse(f"{values}[1:]", mode="eval").body) and not lazy
            if after_first or same(source, load(values)):
                updates = _from_none(inner, item, primed, lazy or after_first, builtin)
                if updates:
                    loop = altered(loop, iter=ast.copy_location(load(values), source), body=updates)
                    return [*head, loop, *body[len(head) + 1 :]]
    return body


def _initial_values(body: Body, lazy: bool) -> tuple[Body, set[str]]:
    """The leading assignments with None for the first value, and the names that had it."""
    head: Body = []
    primed: set[str] = set()
    first = getattr(body[0], "value", body[0])
    for node in body:
        if not (isinstance(node, ast.Assign) and all(type(t) is ast.Name for t in node.targets)):
            break
        again = same(node.value, first) and not (lazy and head)
        if again or getattr(node.value, "id", None) in primed:
            primed |= bound_names([node])
            head.append(altered(node, value=ast.copy_location(ast.Constant(None), node)))
        elif isinstance(node.value, ast.Constant) and not bound_names([node]) & primed:
            head.append(node)
        else:
            break
    return head, primed


def _from_none(
    body: Body, item: str, primed: set[str], skips_first: bool, builtin: Callable[[ast.expr], str]
) -> Body | None:
    """None unless each name in `primed` is compared, once and always, with the value itself."""
    rewritten: Body = []
    waiting = set(primed)
    for node in body:
        update = match_update(node, builtin)
        if update and update.name in waiting and update.kind in ("min", "max"):
            if update.companions or update.replaces_none or not same(update.operand, load(item)):
                return None
            waiting.remove(update.name)
            sign = ("<" if update.kind == "min" else ">") + "=" * update.latest
            text = f"if best is None or x {sign} best: best = x"
            rewritten += template(text, node, best=update.name, x=item)
            continue
        touched = read_names([node]) | bound_names([node])
        leaves = any(isinstance(each, ast.Continue) for each in ast.walk(node))
        if skips_first or leaves or touched & primed or item in bound_names([node]):
            return None
        rewritten.append(node)
    return None if waiting or item in primed else rewritten
