"""Which names a piece of code binds and reads, by Python's scoping rules."""

import ast
from collections.abc import Iterable, Iterator

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef)


def children(node: ast.AST) -> list[ast.AST]:
    """Like `ast.iter_child_nodes`, but quicker, and without operators and contexts."""
    found = []
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST) and item._fields]
        elif isinstance(value, ast.AST) and value._fields:
            found.append(value)
    return found


def walk(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """These nodes and all below them."""
    found = list(nodes)
    for node in found:
        if type(node) is not ast.Name and type(node) is not ast.Constant:
            found += children(node)
    return found


def parameter_names(args: ast.arguments) -> list[str]:
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [arg.arg for arg in every if arg]


def in_scope(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """Every node of this scope. A nested scope is given, but not entered."""
    found = list(nodes)
    for node in found:
        if not isinstance(node, _SCOPES):
            found += children(node)
    return found


def bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each place where this code assigns or deletes a name of the scope where it stands."""
    pending = list(nodes)
    for node in pending:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id, node
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0], node
        else:
            # Definitions, `except ... as name` and capture patterns.
            if name := getattr(node, "name", None) or getattr(node, "rest", None):
                yield name, node
            if isinstance(node, FUNCTIONS):
                pending.append(node.args)
            elif not isinstance(node, ast.ClassDef):
                pending += children(node)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for name, _ in bindings(nodes)}


def read_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that this code may need from the scope where it stands, or from further out."""
    names = set()
    pending = list(nodes)
    for node in pending:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                names.add(node.id)
        elif isinstance(node, COMPREHENSIONS):
            pending.append(node.generators[0].iter)
            own = bound_names(generator.target for generator in node.generators)
            names |= read_names(children(node)) - own
        elif isinstance(node, ast.Lambda):
            pending.append(node.args)
            names |= read_names([node.body]) - set(parameter_names(node.args))
        else:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
            pending += children(node)
    return names
