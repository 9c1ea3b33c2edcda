"""Take the body of a loop over values apart into its updates and the code that leads to each."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from mapfold.analysis.scopes import bound_names, read_names
from mapfold.analysis.syntax import clone
from mapfold.planner.folds.streams import Body, slice_of, standing_for, statements
from mapfold.planner.folds.subject import Refusal
from mapfold.planner.folds.trees import (
    altered,
    assign,
    cannot_raise,
    load,
    packed,
    rename,
    replace,
    store,
    template,
)
from mapfold.planner.folds.updates import Update, match_update

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Assert, ast.Raise, ast.Continue, ast.Pass)
_MAX_COPIES = 200


def _update_of(node: ast.stmt) -> Update | None:
    """The update that a statement of a `separated` body stands for."""
    return getattr(node, "update", None)


def running_means(
    body: Body, builtin: Callable[[ast.expr], str], start_of: Callable[[str], Any]
) -> tuple[Body, Body]:
    """Split off a final `mean = total / count`. It cannot fail, so only its last run matters."""

    def bare(node: ast.expr) -> ast.expr:
        match node:
            case ast.Call(func, [inner], []) if builtin(func) == "float":
                return bare(inner)
            case ast.Call(func, [inner, ast.Constant(int(digits))], []) if digits > 0:
                return bare(inner) if builtin(func) == "round" else node
        return node

    def addend(node: ast.expr) -> ast.expr | None:
        """What is added, if this is a variable that only one top-level statement adds to."""
        name = getattr(bare(node), "id", None)
        setters = [statement for statement in body if name in bound_names([statement])]
        update = match_update(setters[0], builtin) if len(setters) == 1 else None
        return update.operand if update and update.kind == "sum" else None

    *head, last = body
    match last:
        case ast.Assign([ast.Name(name)], value) if not _continues(head):
            mean = bare(value)
            if isinstance(mean, ast.BinOp) and isinstance(mean.op, ast.Div) and addend(mean.left):
                step, start = addend(mean.right), start_of(getattr(bare(mean.right), "id", ""))
                counts = isinstance(step, ast.Constant) and step.value == 1 and start == 0
                if counts and name not in read_names(body) | bound_names(head):
                    return head, [last]
    return body, []


def with_last(loop: ast.For, name: str, temporary: str) -> ast.For:
    """The loop with `temporary` in place of `name`, which gets a copy of whatever that is given."""

    def copy(after: ast.AST) -> Body:
        if temporary not in bound_names([after]):
            return []
        targets = getattr(after, "targets", [])
        inner = targets[1:] or [part for each in targets for part in getattr(each, "elts", ())]
        if not all(isinstance(part, ast.Name | ast.Starred) for part in inner):
            raise Refusal(f"may set `{name}` in an assignment that then fails", after)
        node = assign(store(name), ast.copy_location(load(temporary), after), after)
        node.__dict__["lasts"] = True
        return [node]

    def copying(body: Body) -> Body:
        result: Body = []
        for node in body:
            if any(handler.name == temporary for handler in getattr(node, "handlers", ())):
                raise Refusal(f"uses `{name}` after the handler that sets it", node)
            nested = isinstance(node, ast.If | ast.Try)
            result += [_rebuilt(node, copying)] if nested else [node, *copy(node)]
        return result

    renamed: Any = rename([altered(loop, iter=ast.Constant(None), orelse=[])], {name: temporary})[0]
    return altered(loop, target=renamed.target, body=copy(renamed.target) + copying(renamed.body))


def runs_once(loop: ast.For) -> bool:
    """Whether its last statement leaves the loop, and no other can repeat or end it."""
    *head, last = loop.body
    jumps = any(isinstance(n, ast.Break | ast.Continue) for node in head for n in ast.walk(node))
    return isinstance(last, ast.Break | ast.Return) and not jumps and not loop.orelse


def separated(body: Body, targets: set[str], builtin: Callable[[ast.expr], str]) -> Body:
    """The loop body without `continue`, and with each update reduced to its operand.

    An update that has companions gives a tuple: its operand, then their values.
    What is left reads no accumulator, and no variable left over from an earlier value.
    """
    body = _simplified(replace(body, partial(_as_try, builtin)))
    temporaries = targets | _temporaries(body, read_names(body), builtin)
    body = _without_continue(_separated(body, temporaries, builtin), [0])
    carried = _accumulators(body)
    _check_reads(body, carried | bound_names(body), set(targets))
    for name in carried & (bound_names(body) | targets):
        raise Refusal(f"both accumulates and resets `{name}`", body[0])
    for name in carried:
        setters = {id(u) for u in _updates(body) if name in (u.name, *dict(u.companions))}
        if len(setters) > 1 and any(u.companions for u in _updates(body) if id(u) in setters):
            raise Refusal(f"sets `{name}` in several places", body[0])
    return body


def _updates(body: Body) -> list[Update]:
    return [update for node in statements(body) if (update := _update_of(node))]


def updates_by_name(body: Body) -> dict[str, list[Update]]:
    """Each accumulator's updates. One that was copied into several branches counts once."""
    found: dict[str, list[Update]] = {}
    for update in {id(update): update for update in _updates(body)}.values():
        found.setdefault(update.name, []).append(update)
    return found


def _accumulators(body: Body) -> set[str]:
    return {name for u in _updates(body) for name in (u.name, *dict(u.companions))}


def leading_to(body: Body, updates: list[Update]) -> Body:
    """The slice that returns the operand of whichever of these updates a value reaches."""
    sliced = _returning(body, updates)
    if _most_returns(sliced) > 1:
        raise Refusal(f"may update `{updates[0].name}` twice for one value", updates[0].operand)
    return slice_of(sliced)


def _rebuilt(node: ast.stmt, change: Callable[[Body], Body]) -> ast.stmt:
    if isinstance(node, ast.Try):
        node = altered(node, handlers=[altered(h, body=change(h.body)) for h in node.handlers])
    if isinstance(node, ast.If | ast.Try):
        return altered(node, body=change(node.body), orelse=change(node.orelse))
    return node


def _as_try(builtin: Callable[[ast.expr], str], node: ast.AST) -> ast.AST | None:
    """What `with suppress(...)` stands for."""
    match node:
        case ast.With([ast.withitem(ast.Call(func, [_, *_] as kinds, []), None)], body) if (
            builtin(func) == "contextlib.suppress"
        ):
            (made,) = template(
                "try: pass\nexcept kinds: pass", node, kinds=ast.Tuple(kinds, ast.Load())
            )
            return altered(made, body=replace(body, partial(_as_try, builtin)))
    return None


def _simplified(body: Body, tried: bool = False) -> Body:
    plain: Body = []
    for node in body:
        match node:
            case ast.AnnAssign(target, _, ast.expr() as value):
                plain.append(assign(target, value, node))
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if _apart(
                targets, values
            ) and (not tried or all(map(cannot_raise, values[1:]))):
                plain += [assign(target, value, node) for target, value in zip(targets, values)]
            case ast.If(ast.BoolOp(ast.And(), [*conditions, last]), then, []):
                inner = altered(node, test=last, body=_simplified(then, tried))
                for condition in reversed(conditions):
                    inner = altered(node, test=condition, body=[inner])
                plain.append(inner)
            case ast.If() | ast.Try(finalbody=[]):
                inside = tried or isinstance(node, ast.Try)
                plain.append(_rebuilt(node, partial(_simplified, tried=inside)))
            case ast.Break() | ast.Return():
                raise Refusal("may leave the loop over the values early", node)
            case _ if isinstance(node, _SIMPLE):
                plain.append(node)
            case _:
                raise Refusal("does more in the loop over the values than accumulate", node)
    return plain


def _apart(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    """Whether `a, b = x, y` is `a = x` then `b = y`, unless `y` raises."""
    return (
        len(targets) == len(values)
        and all(isinstance(target, ast.Name) for target in targets)
        and not any(isinstance(value, ast.Starred) for value in values)
        and not any(bound_names(targets[:i]) & read_names([x]) for i, x in enumerate(values))
    )


def _temporaries(body: Body, read: set[str], builtin: Callable[[ast.expr], str]) -> set[str]:
    """The variables that are set by something other than an update."""
    names: set[str] = set()
    pending = list(body)
    for node in pending:
        update = match_update(node, builtin)
        if update and not (update.kind == "flag" and update.name in read):
            continue
        if isinstance(node, ast.If | ast.Try):
            pending += node.body + node.orelse
            pending += [s for handler in getattr(node, "handlers", ()) for s in handler.body]
        else:
            names |= bound_names([node])
    return names


def _separated(body: Body, temporaries: set[str], builtin: Callable[[ast.expr], str]) -> Body:
    result: Body = []
    for node in body:
        update = match_update(node, builtin)
        if update is None or update.name in temporaries:
            result.append(_rebuilt(node, lambda block: _separated(block, temporaries, builtin)))
            continue
        operand = update.operand
        if update.companions:
            operand = packed(node, operand, *(value for _, value in update.companions))
        marker = ast.copy_location(ast.Expr(operand), node)
        marker.__dict__["update"] = update
        result.append(marker)
    return result


def _continues(body: Body) -> bool:
    return any(isinstance(node, ast.Continue) for node in statements(body))


def _without_continue(body: Body, copies: list[int]) -> Body:
    """Move what follows a `continue` into the branches that do not take it."""
    index = next((i for i, node in enumerate(body) if _continues([node])), None)
    if index is None:
        return clone(body)  # type: ignore[no-any-return]
    node, rest = body[index], body[index + 1 :]
    head: Body = clone(body[:index])
    copies[0] += 1
    if copies[0] > _MAX_COPIES:
        raise Refusal("has too many branches in the loop over the values", node)

    def then_rest(block: Body) -> Body:
        return _without_continue(block + rest, copies)

    if isinstance(node, ast.If):
        return [*head, _rebuilt(node, then_rest)]
    if isinstance(node, ast.Try):
        if _continues(node.body) and (rest or node.orelse):
            raise Refusal("uses `continue` inside `try`", node)
        outside = _rebuilt(altered(node, body=[]), then_rest)
        return [*head, altered(outside, body=_without_continue(node.body, copies))]
    return head


def _check_reads(body: Body, changing: set[str], assigned: set[str]) -> None:
    """Refuse to read a `changing` variable before it is `assigned` for this value."""
    for node in body:
        own: list[Any] = [node.test] if isinstance(node, ast.If) else [node]
        if isinstance(node, ast.Try):
            own = [handler.type for handler in node.handlers if handler.type]
            _check_tried(node)
        for name in sorted(read_names(own) & changing - assigned):
            raise Refusal(f"needs `{name}` as the earlier values left it", node)
        if isinstance(node, ast.If):
            branches = [(node.body, set(assigned)), (node.orelse, set(assigned))]
        elif isinstance(node, ast.Try):
            branches = [(node.body + node.orelse, set(assigned))]
            branches += [(h.body, assigned | {h.name or ""}) for h in node.handlers]
        else:
            assigned |= changing if isinstance(node, ast.Raise) else bound_names([node])
            continue
        for block, names in branches:
            _check_reads(block, changing, names)
        assigned |= set.intersection(*(names for _, names in branches))


def _check_tried(node: ast.Try) -> None:
    for inner in statements(node.body):
        update = _update_of(inner)
        # Whether these raise depends on the earlier values, and the handler would hide it.
        if update and not all(cannot_raise(value) for _, value in update.companions):
            raise Refusal(f"sets other variables along with `{update.name}` inside `try`", inner)
        if update and update.kind == "first" and not cannot_raise(update.operand):
            raise Refusal(f"sets `{update.name}` once, inside `try`", inner)


def _returning(body: Body, updates: list[Update]) -> Body:
    return [
        standing_for(node, ast.Return(node.value))
        if isinstance(node, ast.Expr) and any(_update_of(node) is update for update in updates)
        else _rebuilt(node, lambda block: _returning(block, updates))
        for node in body
    ]


def _most_returns(body: Body) -> int:
    """How many of the `return` statements one value could reach, if they did not return."""
    total = 0
    for node in body:
        if isinstance(node, ast.If):
            total += max(_most_returns(node.body), _most_returns(node.orelse))
        elif isinstance(node, ast.Try):
            # A handler runs in place of a final update, not after it.
            before = (
                node.body[:-1] if node.body and type(node.body[-1]) is ast.Return else node.body
            )
            handled = max(_most_returns(handler.body) for handler in node.handlers)
            total += max(_most_returns(node.body + node.orelse), _most_returns(before) + handled)
        else:
            total += isinstance(node, ast.Return)
    return total
