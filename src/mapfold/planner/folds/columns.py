"""Code that runs on each column of the values, as in `[sum(c) for c in zip(*values)]`.

It is written out once for each column, and each column is then a stream of its own. The source
seldom says how many there are, so that is taken from example values. A value of another width
spoils the folds, and the real reducer runs.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from mapfold.analysis.scopes import bound_names, walk
from mapfold.planner.folds.streams import Stream, chain, mark, never_skips
from mapfold.planner.folds.subject import NeedsExamples, Refusal
from mapfold.planner.folds.trees import altered, assign, expression, load, replace, store, template
from mapfold.planner.folds.variables import Variables

#: Each column has folds of its own, and more would take longer to compile than to group.
_MOST_COLUMNS = 32
#: They read all of their first argument before they do anything else.
_GATHERERS = ("list", "tuple", "sorted")


class EachColumn(NamedTuple):
    """`element for name in zip(*rows)`."""

    element: ast.expr
    name: str
    rows: ast.expr

    def of(self, column: str) -> ast.expr:
        def swap(node: ast.AST) -> ast.AST | None:
            return altered(node, id=column) if getattr(node, "id", None) == self.name else None

        element: ast.expr = replace(self.element, swap)
        return element


def transposed(node: ast.expr, builtin: Callable[[ast.expr], str]) -> ast.expr | None:
    """The `rows` of `zip(*rows)`."""
    match node:
        case ast.Call(func, [ast.Starred(rows)], []) if builtin(func) == "zip":
            return rows
    return None


def each_column(node: ast.expr, builtin: Callable[[ast.expr], str]) -> EachColumn | None:
    match node:
        case ast.Call(func, [ast.Name() | ast.Attribute() as applied, columns], []) if (
            builtin(func) == "map" and builtin(applied) and (rows := transposed(columns, builtin))
        ):
            return EachColumn(expression("f(c)", node, f=applied, c=".column"), ".column", rows)
        case ast.ListComp(
            element, [ast.comprehension(ast.Name(name), columns, [])]
        ) | ast.GeneratorExp(element, [ast.comprehension(ast.Name(name), columns, [])]) if (
            rows := transposed(columns, builtin)
        ) and name not in inner_names(element):
            return EachColumn(element, name, rows)
    return None


def inner_names(element: ast.expr) -> set[str]:
    """Those that anything inside it binds, in whatever scope."""
    nodes = walk([element])
    targets = [node.target for node in nodes if isinstance(node, ast.comprehension)]
    parameters = [node.arg for node in nodes if isinstance(node, ast.arg)]
    return {*bound_names([element, *targets]), *parameters}


def as_list(node: ast.expr, builtin: Callable[[ast.expr], str]) -> ast.expr | None:
    """The same expression, with a list comprehension for an iterator that it reads at once."""
    match node:
        case ast.Starred(items):
            pass
        case ast.Call(ast.Attribute(ast.Constant(str()), "join"), [items], []):
            pass
        case ast.Call(func, [items], []) if builtin(func) in _GATHERERS:
            pass
        case _:
            return None
    each = None if isinstance(items, ast.ListComp) else each_column(items, builtin)
    if each is None:
        return None
    columns = items.args[1] if isinstance(items, ast.Call) else items.generators[0].iter  # type: ignore[attr-defined]
    loop = ast.comprehension(store(each.name), columns, [], 0)
    listed = ast.copy_location(ast.ListComp(each.element, [loop]), items)
    return altered(
        node, **({"args": [listed]} if isinstance(node, ast.Call) else {"value": listed})
    )


def columns_of(variables: Variables, rows: Stream, width: int, at: ast.AST) -> list[Stream]:
    """Each runs into the risk that a row has another width."""
    if not never_skips(rows.body):
        raise Refusal("turns the values into columns", at)
    fresh = variables.subject.fresh
    row, fields = fresh("row"), [fresh("field") for _ in range(width)]
    unpack = mark([assign(ast.Tuple(list(map(store, fields)), ast.Store()), load(row), at)])
    return [
        Stream(
            chain(rows.body, row, unpack + template("return x", at, x=field)), False, rows.passed
        )
        for field in fields
    ]


def width_of(variables: Variables, rows: Stream, at: ast.AST) -> int:
    """That of all the example rows."""
    examples = variables.subject.examples
    if not examples:
        raise NeedsExamples("has a fold for each column, and the input says how many", at)
    operand = variables.operands.operand(rows.body, rows.pending)
    widths: set[int] = set()
    with suppress(Exception):  # The real reducer will meet this too.
        widths = set(map(len, map(operand, examples) if operand else examples))
    if len(widths) != 1 or not 0 < max(widths) <= _MOST_COLUMNS:
        raise Refusal(f"turns the values into over {_MOST_COLUMNS} columns, or uneven ones", at)
    return max(widths)
