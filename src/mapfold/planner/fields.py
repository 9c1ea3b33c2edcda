"""Which fields of a dict record a mapper reads.

The list is complete if every mention of the record is a look-up by a name that is known now, or
passes the record to a function of which the same is true. Anything else could see other fields.
"""

import ast
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

from mapfold.analysis import stdlib
from mapfold.analysis.effects import is_stateless
from mapfold.analysis.scopes import children, parameter_names, walk
from mapfold.analysis.signatures import plain
from mapfold.analysis.syntax import definition
from mapfold.model.formats import WHOLE_RECORD, Lookups
from mapfold.model.steps import Role
from mapfold.planner.nested_fields import used_paths

#: These reach a variable without naming it.
_INTROSPECTION = {"locals", "vars", "eval", "exec", "breakpoint", "f_locals", "set_trace"}
_DEEPEST_CALL = 8


class _Unproven(Exception):
    pass


def used_fields(mapper: Role | None) -> frozenset[str] | None:
    """None if it may read any."""
    found = lookups_of(mapper)
    return found.names if found.complete else None


def lookups_of(mapper: Role | None) -> Lookups:
    if mapper is None or (found := plain(mapper.call)) is None:
        return Lookups()
    function, owner = found
    # Globals and helpers keep their present values only if no job code assigns them.
    settled = cache(lambda: not mapper.setup and is_stateless(mapper.call))
    with suppress(_Unproven):
        return _Function(function, settled, ()).lookups(int(owner is not None))
    return Lookups()


class _Function:
    def __init__(
        self, function: FunctionType, settled: Any, callers: tuple[FunctionType, ...]
    ) -> None:
        tree = definition(function)
        if tree is None or len(callers) > _DEEPEST_CALL or function in callers:
            raise _Unproven
        self._function = function
        self._tree = tree
        self._settled = settled
        self._callers = callers
        self._parameters = parameter_names(tree.args)
        #: Names that the body binds, in any scope, however deeply nested.
        self._bound: set[str] = set()
        self._tested: set[str] = set()
        for node in walk(tree.body):
            if _INTROSPECTION & {getattr(node, "id", ""), getattr(node, "attr", "")}:
                raise _Unproven
            self._bound.update(_binds(node))
            self._tested.update(_tests_for(node))

    def lookups(self, position: int) -> Lookups:
        """Those that it makes in the parameter at `position`."""
        positional = [*self._tree.args.posonlyargs, *self._tree.args.args]
        if position >= len(positional) or positional[position].arg in self._bound:
            raise _Unproven
        self._record = positional[position].arg
        self._found: set[str] = set()
        self._exact: set[str] = set()
        self._optional: set[str] = set()
        self._complete = True
        nodes: list[ast.AST] = list(self._tree.body)
        while nodes:
            node = nodes.pop()
            try:
                nodes += self._rest_of(node)
            except _Unproven:
                self._complete = False
                nodes += children(node)
        paths = used_paths(self._tree.body, self._record) if self._complete else WHOLE_RECORD
        names, tested = frozenset(self._found), frozenset(self._tested - self._found)
        exact, optional = frozenset(self._exact), frozenset(self._optional)
        return Lookups(names, exact, self._complete, paths, tested, optional)

    def _rest_of(self, node: ast.AST) -> list[Any]:
        """Account for a use of the record that `node` makes, and return what is left to look at."""
        is_record = self._is_record
        match node:
            case ast.Subscript(record, name, ast.Load()) if is_record(record):
                self._found.add(self._name(name))
                return []
            case ast.Subscript(record, name, ast.Store()) if is_record(record):
                self._exact.add(self._name(name))
            case ast.Call(ast.Attribute(record, "pop"), [name, *_]) if is_record(record):
                self._found.add(self._name(name))
            case ast.Call(ast.Attribute(record, "get"), [name, *default], []) if is_record(record):
                self._found.add(self._name(name))
                self._optional.add(self._name(name))
                return default
            case ast.Compare(name, [ast.In() | ast.NotIn()], [record]) if is_record(record):
                self._found.add(self._name(name))
                self._exact.add(self._name(name))
                return []
            case ast.Compare(record, [ast.Is() | ast.IsNot()], [ast.Constant()]) if is_record(
                record
            ):
                return []
            case ast.If(test, body, orelse) | ast.IfExp(test, body, orelse) if (
                holds := self._type_test(test)
            ) is not None:
                taken = body if holds else orelse
                return taken if isinstance(taken, list) else [taken]
            case ast.Call(ast.Name(helper), arguments, keywords) if any(map(is_record, arguments)):
                self._follow(helper, arguments)
                return [*(each for each in arguments if not is_record(each)), *keywords]
        if is_record(node):
            raise _Unproven
        return children(node)

    def _is_record(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == self._record

    def _type_test(self, test: ast.expr) -> bool | None:
        """The value of `isinstance(record, str)` and the like, for a dict."""
        match test:
            case ast.Call(ast.Name("isinstance"), [record, ast.Name(kind)], []) if self._is_record(
                record
            ):
                if self._outer("isinstance") is isinstance:
                    return {"str": False, "bytes": False, "dict": True}.get(self._builtin(kind))
        return None

    def _builtin(self, name: str) -> str:
        kind = self._outer(name)
        return kind.__name__ if any(kind is each for each in (str, bytes, dict)) else ""

    def _name(self, node: ast.expr) -> str:
        """The string that `node` always is: a literal, a property or a constant."""
        value: Any = None
        if isinstance(node, ast.Constant):
            value = node.value
        elif isinstance(node, ast.Name) and node.id not in self._bound:
            # Only the mapper's own properties are sure to be left at their defaults.
            properties = {} if self._callers else self._function.__kwdefaults__ or {}
            if node.id in properties and node.id != "source":
                value = properties[node.id]
            elif self._settled():
                value = self._outer(node.id)
        if type(value) is not str:
            raise _Unproven
        return value

    def _follow(self, name: str, arguments: list[ast.expr]) -> None:
        helper = self._outer(name)
        starred = any(isinstance(argument, ast.Starred) for argument in arguments)
        if starred or not isinstance(helper, FunctionType) or not self._settled():
            raise _Unproven
        for position, argument in enumerate(arguments):
            if self._is_record(argument):
                inner = _Function(helper, self._settled, (*self._callers, self._function)).lookups(
                    position
                )
                self._found |= inner.names
                self._exact |= inner.exact
                self._optional |= inner.optional
                self._tested |= inner.tested
                self._complete &= inner.complete

    def _outer(self, name: str) -> Any:
        if name in self._bound or name in self._parameters:
            return stdlib.MISSING
        return stdlib.outer_value(self._function, name)


def _tests_for(node: ast.AST) -> list[str]:
    match node:
        case ast.Compare() | ast.MatchValue() | ast.Call(ast.Attribute(_, "startswith")):
            constants = (each.value for each in walk([node]) if isinstance(each, ast.Constant))
            return [each for each in constants if isinstance(each, str)]
    return []


def _binds(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    if isinstance(node, ast.arg):
        return [node.arg]
    # Definitions, `except ... as name` and capture patterns.
    name = getattr(node, "name", None) or getattr(node, "rest", None)
    return [name] if name else []
