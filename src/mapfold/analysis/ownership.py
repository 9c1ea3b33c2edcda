"""Local containers that have one name for as long as they change.

Changing such a container is like assigning a new one to its name, which is how kernels do it.
"""

import ast
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, cast

from mapfold.analysis.scopes import bindings, in_scope, parameter_names
from mapfold.analysis.stdlib import changed_argument, changed_in_place

#: Calls that are done with their arguments when they return, and give back none of them.
CONSUMERS = frozenset({"len", "sum", "any", "all", "sorted", "list", "tuple", "set", "str", "bool"})
CONSUMERS |= {"join", "min", "max", "extend", "update", "dict", "sort", "median", "mean", "Counter"}
CONSUMERS |= {"nlargest", "nsmallest"}
_FRESH_CALLS = {"list", "sorted", "set", "dict", "split", "rsplit", "splitlines", "findall", "copy"}
_FRESH_CALLS |= {"Counter", "defaultdict", "nlargest", "nsmallest", "most_common"}
_FRESH_CALLS |= {"loads", "fromkeys"}
KNOWN_BY_NAME = CONSUMERS | _FRESH_CALLS
#: Where the names above come from, if they are not built in.
STANDARD_MODULES = ("collections", "heapq", "statistics")
_EAGER = (ast.ListComp, ast.SetComp, ast.DictComp)
_UNORDERED = (ast.Try, ast.TryStar, ast.With, ast.Lambda, ast.GeneratorExp, ast.FunctionDef)
_VIEWS = ("keys", "values", "items")
_WRAPPERS = {"enumerate", "filter", "map", "reversed", "zip"}
#: Changes that run other code while they are half made.
GRADUAL = ("extend", "sort", "update")


def lasting_parameters(parameters: ast.arguments) -> list[str]:
    """Those whose value may be the same object in every call: a default, or a property."""
    positional = [*parameters.posonlyargs, *parameters.args]
    required = [each.arg for each in positional[: len(positional) - len(parameters.defaults)]]
    return [name for name in parameter_names(parameters) if name not in required]


def is_read_outside_handlers(name: str, body: list[ast.stmt]) -> bool:
    nodes = [node for statement in body for node in ast.walk(statement)]
    handlers = [node for node in nodes if isinstance(node, ast.ExceptHandler) and node.name == name]
    inside = {node for handler in handlers for node in ast.walk(handler)}
    return any(isinstance(n, ast.Name) and n.id == name and n not in inside for n in nodes)


def called_name(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def _mutated(node: ast.AST) -> ast.AST | None:
    """A change to an item, such as `groups[key].append(item)`, is one to its container too."""
    place = changed_in_place(node)
    return place.value if isinstance(place, ast.Subscript) else place


def changes(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each place where this scope binds a name, or may change what the name holds."""
    nodes = list(nodes)
    yield from bindings(nodes)
    yield from ((n.id, n) for n in map(_mutated, in_scope(nodes)) if isinstance(n, ast.Name))


def owned_names(body: list[ast.stmt], parameters: Iterable[str], shadowed: set[str]) -> set[str]:
    """Locals whose container has no other reference while it changes, so that is like assigning.

    `parameters` are those that the caller may also hold. `shadowed` names are not built-ins.
    """
    own = [(name, node) for node in in_scope(body) if isinstance(name := _mutated(node), ast.Name)]
    names = {name.id for name, _ in own} - set(parameters)
    if not names:
        return names
    # What a pattern captures, its subject still holds. Only `*rest` is a new list.
    names -= {name for name, at in bindings(body) if not isinstance(at, ast.Name | ast.MatchStar)}
    nodes = [node for statement in body for node in ast.walk(statement)]
    harmless = {id(use) for node in nodes for use in harmless_uses(node, shadowed)}
    # A nested scope has its own copy, which is as good only while it changes nothing.
    inner = {id(name) for name in map(_mutated, nodes)} - {id(name) for name, _ in own}
    for name, change in own:
        gradual = isinstance(change, ast.Call) and called_name(change) in GRADUAL
        if isinstance(change, ast.Call) and [*map(type, change.args)] in ([ast.Dict], [ast.List]):
            continue  # A display is complete before the change begins.
        if gradual and sum(getattr(use, "id", None) == name.id for use in ast.walk(change)) > 1:
            names.discard(name.id)
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in names and id(node) in inner:
            names.discard(node.id)
        elif isinstance(node, ast.Name) and node.id in names and id(node) not in harmless:
            changed = [change for name, change in own if name.id == node.id]
            if not all(is_over(change, node, nodes, shadowed) for change in changed):
                names.discard(node.id)
    return names


def _span(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    """Generated code may have no places, and is then taken to be everywhere."""
    start = getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
    return start, (getattr(node, "end_lineno", 0) or 1 << 30, getattr(node, "end_col_offset", 0))


def is_over(change: ast.AST, use: ast.Name, nodes: list[ast.AST], shadowed: set[str]) -> bool:
    """Whether `change` never happens to a container once `use` has given it away."""
    around = [n for n in nodes if isinstance(n, ast.stmt) and change in ast.walk(n)]
    if _is_replaced_at_once(use, around[-1], nodes, shadowed):
        return True
    # `ast.walk` gives outer nodes first.
    if not isinstance(use.ctx, ast.Load) or _span(around[-1])[1] > _span(use)[0]:
        return False
    loops = [n for n in around if isinstance(n, ast.For | ast.While) and use in ast.walk(n)]
    for statement in loops[-1].body if loops else ():
        if statement in around:
            break
        if isinstance(statement, ast.Assign) and use.id in [
            getattr(target, "id", None) for target in harmless_uses(statement, shadowed)
        ]:
            return isinstance(statement.targets[0], ast.Name)
    return not loops


def _is_replaced_at_once(
    use: ast.Name, changing: ast.stmt, nodes: list[ast.AST], shadowed: set[str]
) -> bool:
    """As in `yield batch` and then `batch = []`.

    A handler could come between the two, and a lambda or a generator could look after both.
    """
    for node in nodes:
        if isinstance(node, _UNORDERED) and use in ast.walk(node):
            return False
    blocks = (getattr(node, name, None) for node in nodes for name in ("body", "orelse"))
    for block in filter(lambda each: isinstance(each, list), blocks):
        for giving, following in pairwise(cast(list[ast.stmt], block)):
            if isinstance(giving, ast.Expr) and giving is not changing and use in ast.walk(giving):
                fresh = isinstance(following, ast.Assign) and harmless_uses(following, shadowed)
                return use.id in [getattr(target, "id", None) for target in fresh or ()]
    return False


def harmless_uses(node: ast.AST, shadowed: set[str]) -> Iterable[ast.AST | None]:
    match node:
        case ast.Assign([ast.Name() as target], value) | ast.AnnAssign(target, _, value):
            return [target] if is_fresh(value, shadowed) else []
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            spread = any(isinstance(each, ast.Starred) for each in (*targets, *values))
            return [] if spread else [t for t, v in zip(targets, values) if is_fresh(v, shadowed)]
        case ast.Assign([ast.Tuple() | ast.List()], value) | ast.Starred(value, ast.Load()):
            return [value]
        case ast.Dict(keys, values):
            return [value for key, value in zip(keys, values) if key is None]
        case ast.Subscript(value) | ast.Return(value) | ast.FormattedValue(value):
            return [value]
        case ast.Call(function, arguments, keywords):
            is_method = isinstance(function, ast.Attribute) and function.attr not in _VIEWS
            uses = [getattr(function, "value", None)] if is_method else []
            uses.append(changed_argument(node))
            if consumes(node, shadowed):
                uses += [use for each in arguments for use in iterated(each, shadowed)]
                uses += [getattr(k.value, "value", None) for k in keywords if k.arg == "key"]
            return uses
        case ast.AugAssign(target, _, value):
            return [target, value]
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *(use for each in others for use in iterated(each, shadowed))]
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.UnaryOp(_, test):
            return [test, *(test.values if isinstance(test, ast.BoolOp) else [])]
        case ast.For(_, iterable, body):
            changed = {name for name, _ in changes(body)}
            return [u for u in iterated(iterable, shadowed) if getattr(u, "id", "") not in changed]
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return [use for each in node.generators for use in iterated(each.iter, shadowed)]
    return []


def iterated(node: ast.AST, shadowed: set[str]) -> list[ast.AST]:
    """What is read, and no more, by iterating over this to its end."""
    sources: list[ast.expr] = []
    if isinstance(node, ast.GeneratorExp):
        sources = [each.iter for each in node.generators]
    elif isinstance(node, ast.Call) and called_name(node) in _WRAPPERS - shadowed:
        sources = node.args
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _VIEWS:
        return [getattr(node.func, "value", node)]
    return [node, *(use for each in sources for use in iterated(each, shadowed))]


def consumes(call: ast.Call, shadowed: set[str]) -> bool:
    name = called_name(call)
    chooses = name in ("min", "max") and len(call.args) > 1
    return name in CONSUMERS and name not in shadowed and not chooses


def is_fresh(value: ast.AST | None, shadowed: set[str]) -> bool:
    if isinstance(value, ast.Call):
        return called_name(value) in _FRESH_CALLS - shadowed
    if isinstance(value, ast.Subscript):
        return isinstance(value.slice, ast.Slice)
    return isinstance(value, (ast.List, ast.Set, ast.Dict, ast.BinOp, *_EAGER))
