"""Changes to a container inside another, such as `groups[key].append(item)`.

The inner one is taken out, changed and put back. That is exact if nothing else refers to it.
"""

import ast

from mapfold.analysis.ownership import called_name, changes, harmless_uses, is_fresh, is_over
from mapfold.analysis.stdlib import changed_in_place

_FACTORIES = {"list", "set", "dict", "Counter"}


def owns_items(name: str, body: list[ast.stmt], shadowed: set[str]) -> bool:
    """Whether the items of the container `name` have no other reference while they change."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    places = [(node, changed_in_place(node)) for node in nodes]
    edits = [node for node, place in places if place and _item_of(place) == name]
    harmless = {id(use) for node in nodes for use in _harmless_uses(node, name, shadowed)}
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return all(
        id(use) in harmless or all(is_over(each, use, nodes, shadowed) for each in edits)
        for use in uses
    )


def _container(node: ast.AST | None) -> ast.AST | None:
    """What `node` is an item of."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in ("get", "setdefault"):
        return getattr(node.func, "value", None)
    return node.value if isinstance(node, ast.Subscript) and _is_item(node) else None


def _is_item(node: ast.Subscript) -> bool:
    return not isinstance(node.slice, ast.Slice)


def _item_of(node: ast.AST) -> str | None:
    return getattr(_container(node), "id", None)


def _harmless_uses(node: ast.AST, name: str, shadowed: set[str]) -> list[ast.AST | None]:
    """Those that neither hand out an item nor put in one that has another name."""
    uses = list(harmless_uses(node, shadowed))
    match node:
        case ast.Assign([ast.Name() as target], value) | ast.AnnAssign(target, _, value):
            return [target] if _has_fresh_items(value, shadowed) else []
        case ast.Assign([ast.Subscript() as target], value):
            return [_container(target)] if is_fresh(value, shadowed) else []
        case ast.Delete(targets):
            return [_container(target) for target in targets]
        case ast.Expr(value):
            uses = [value]
        case ast.For(body=body) if name in dict(changes(body)):
            return []
    items = [use for use in uses if isinstance(getattr(use, "ctx", ast.Load()), ast.Load)]
    whole = isinstance(node, ast.Compare | ast.If | ast.While | ast.IfExp | ast.UnaryOp)
    whole = whole or (isinstance(node, ast.Call) and called_name(node) == "len")
    return [
        *(_container(item) for item in items if _adds_only_fresh(item, shadowed)),
        *(uses if whole else ()),
    ]


def _adds_only_fresh(item: ast.AST | None, shadowed: set[str]) -> bool:
    adds = isinstance(item, ast.Call) and called_name(item) == "setdefault"
    return not adds or all(is_fresh(each, shadowed) for each in item.args[1:])  # type: ignore[union-attr]


def _has_fresh_items(value: ast.AST | None, shadowed: set[str]) -> bool:
    match value:
        case ast.List(items):
            pass
        case ast.Dict(keys, items) if all(keys):
            pass
        case ast.ListComp(item) | ast.DictComp(_, item):
            items = [item]
        case ast.Call(ast.Name("dict"), [], []):
            return "dict" not in shadowed
        case ast.Call(_, [factory], []) if called_name(value) in {"defaultdict"} - shadowed:
            if not isinstance(factory, ast.Lambda):
                return ast.unparse(factory).removeprefix("collections.") in _FACTORIES - shadowed
            items = [factory.body]
        case _:
            return False
    return all(is_fresh(item, shadowed) for item in items)
