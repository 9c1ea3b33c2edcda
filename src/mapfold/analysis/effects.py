"""Prove that calls of a function cannot influence one another.

Everything the function names from outside must be plain data, a harmless standard callable or
another function that passes. Then only in-place changes remain, so each expression gets two bits:
whether it may be a mutable object that outlives the call, and whether it may hold one. Variables
collect the bits of all they are assigned, until nothing changes. Keys and values are taken to be
data: their operators, and methods named like those of the standard types, do the usual thing.
"""

import ast
import sys
from collections.abc import Iterable
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias

from mapfold.analysis import stdlib
from mapfold.analysis.scopes import COMPREHENSIONS, bound_names, parameter_names
from mapfold.analysis.syntax import definition, unwrap

_IS_SHARED, _HOLDS_SHARED, _ANYTHING = 1, 2, 3
_REFUSED = (ast.Global, ast.Nonlocal, ast.ClassDef, ast.AsyncFunctionDef, ast.With, ast.Match)
REPORTING = {"count", "increment_counter", "set_status"}

#: A variable: the scope that owns it and its name.
_Slot: TypeAlias = tuple[object, str]


def is_stateless(target: object) -> bool:
    """Whether calls provably cannot influence one another. They may print and bump counters.

    It says nothing of what `setup` and `cleanup` do.
    """
    found = unwrap(target)
    return found is not None and _Analysis(pure=False).proves(*found)


def is_pure(function: FunctionType) -> bool:
    """Whether each statement provably has no effect but to set its variables.

    It changes neither the arguments nor what an earlier statement made, be it only by advancing
    an iterator. So a statement whose variables go unused can be left out.
    """
    return _Analysis(pure=True).proves(function, None)


class _Unproven(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Unproven


def _holding(bits: int) -> int:
    return _HOLDS_SHARED if bits else 0


class _Fixed(NamedTuple):
    """An object that an expression is known to stand for."""

    value: Any


class _Analysis:
    """What is known so far about a function and all that it calls."""

    def __init__(self, pure: bool) -> None:
        self.pure = pure
        self.root: object = None
        self.bits: dict[_Slot, int] = {}
        self.visited: set[object] = set()
        self.data: dict[int, int] = {}

    def proves(self, function: FunctionType, owner: object) -> bool:
        self.root, before = function, None
        try:
            while before != self.bits:
                before = dict(self.bits)
                self.visited.clear()
                self.call(function, owner, _ANYTHING if self.pure else 0)
        except (_Unproven, RecursionError):
            return False
        return True

    def note(self, slot: _Slot, bits: int) -> None:
        if bits:
            self.bits[slot] = self.bits.get(slot, 0) | bits

    def mutate(self, target: int, stored: int) -> None:
        _require(not target & _IS_SHARED)
        # Aliases are not tracked, so after this any container may hold the stored object.
        self.note((None, "stored"), stored)

    def inside(self, bits: int) -> int:
        """The bits of what may be taken out of an object."""
        return _ANYTHING if bits & _HOLDS_SHARED or (None, "stored") in self.bits else 0

    def call(self, function: FunctionType, owner: object, arguments: int) -> int:
        scope = (function, id(owner))
        self.note((scope, "arguments"), arguments)
        if scope not in self.visited:
            self.visited.add(scope)
            _Walk(self, function, scope).run(owner)
        return self.bits.get((scope, "return"), 0)

    def value(self, thing: Any) -> int:
        """The bits of an outside object. A callable is checked as if called with anything."""
        if id(thing) in self.data:
            return self.data[id(thing)]
        if (depth := stdlib.mutable_depth(thing)) is not None:
            bits = self.data[id(thing)] = (0, _IS_SHARED, _ANYTHING)[depth]
            return bits
        if stdlib.is_pure_library(thing) or stdlib.is_named_tuple(thing):
            _require(thing.__name__ not in stdlib.MUTATORS)
            return 0
        if isinstance(thing, BuiltinMethodType) and not isinstance(thing.__self__, ModuleType):
            _require(thing.__name__ in stdlib.READERS)
            return self.value(thing.__self__) & _HOLDS_SHARED
        if found := unwrap(thing):
            _require(isinstance(thing, FunctionType | MethodType))
            return _holding(self.call(*found, _ANYTHING))
        raise _Unproven


class _Walk:
    """One pass over one function."""

    def __init__(self, analysis: _Analysis, function: FunctionType, scope: object) -> None:
        self.analysis = analysis
        self.function = function
        self.scope = scope
        self.result: _Slot = (scope, "return")
        self.names: dict[str, _Slot | _Fixed] = {}
        self.seen: set[str] = set()

    def run(self, owner: object) -> None:
        tree = definition(self.function)
        if tree is None:
            raise _Unproven
        parameters = parameter_names(tree.args)
        self.names = {name: (tree, name) for name in {*parameters, *bound_names(tree.body)}}
        if owner is not None:
            _require(tree.args.posonlyargs or tree.args.args)
            self.names[parameters.pop(0)] = _Fixed(owner)
        positional = [arg.arg for arg in tree.args.posonlyargs + tree.args.args]
        defaults = dict(zip(reversed(positional), reversed(self.function.__defaults__ or ())))
        defaults.update(self.function.__kwdefaults__ or {})
        given = self.analysis.bits.get((self.scope, "arguments"), 0)
        for name in parameters:
            packed = any(arg and arg.arg == name for arg in (tree.args.vararg, tree.args.kwarg))
            self.bind(name, _holding(given) if packed else given)
            if name in defaults:
                self.bind(name, self.analysis.value(defaults[name]))
        self.all(tree.body)

    def bind(self, name: str, bits: int) -> None:
        slot = self.names.get(name)
        if slot is None or isinstance(slot, _Fixed):
            raise _Unproven
        self.seen.add(name)
        self.analysis.note(slot, bits)

    def assign(self, target: ast.expr, bits: int) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, bits)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self.assign(part, self.analysis.inside(bits))
            case ast.Starred(part):
                self.assign(part, _holding(bits))
            case ast.Subscript(container, index):
                self.analysis.mutate(self.visit(container), bits | self.visit(index))
            case _:
                # Even a private name may stand for a function or class, whose attributes last.
                raise _Unproven

    def all(self, nodes: Iterable[ast.AST | None]) -> int:
        bits = 0
        for node in nodes:
            if node is not None:
                bits |= self.visit(node)
        return bits

    def visit(self, node: ast.AST) -> int:
        return self.expression(node) if isinstance(node, ast.expr) else self.statement(node)

    def statement(self, node: ast.AST) -> int:
        match node:
            case ast.Assign(targets, value):
                bits = self.visit(value)
                if self.analysis.pure:
                    unpacks = all(isinstance(target, ast.Tuple | ast.List) for target in targets)
                    _require(not self.makes_iterator(value, unpacks))
                    if self.function is self.analysis.root and not self.makes_scalar(value):
                        bits = _ANYTHING
                for target in targets:
                    self.assign(target, bits)
            case ast.AnnAssign(target, _, optional):
                self.assign(target, self.all([optional]))
            case ast.AugAssign(target, _, value):
                taken = self.visit(value) & _HOLDS_SHARED
                self.analysis.mutate(self.visit(target), taken)
                self.assign(target, taken)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, 0)
            case ast.If(test, body, orelse) if (flag := self.flag(test)) is not None:
                self.all(body if flag else orelse)
            case ast.For(target, source, body, orelse):
                self.assign(target, self.analysis.inside(self.visit(source)))
                self.all(body + orelse)
            case ast.Return(optional):
                _require(not (self.analysis.pure and optional and self.makes_iterator(optional)))
                self.analysis.note(self.result, self.all([optional]))
            case ast.FunctionDef(name, args, body, decorators):
                _require(not decorators)
                self.bind(name, self.nested(node, args, body))
            case ast.ExceptHandler(kind, caught, body):
                if caught:
                    self.bind(caught, _ANYTHING)
                self.all([kind, *body])
            case ast.Import(aliases):
                for alias in aliases:
                    self.imported(alias, self.module(alias.name))
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    found = stdlib.attribute(self.module("" if level else module), alias.name)
                    self.imported(alias, found)
            case _:
                _require(not isinstance(node, _REFUSED))
                return self.all(ast.iter_child_nodes(node))
        return 0

    def flag(self, test: ast.expr) -> bool | None:
        """A switch that is an attribute of an outside object. No call that passes can set it."""
        fixed = self.fixed(test) if isinstance(test, ast.Attribute) else None
        return fixed.value if fixed and type(fixed.value) is bool else None

    def imported(self, alias: ast.alias, thing: object) -> None:
        name = alias.asname or alias.name
        # Uses that come earlier in the text have already been taken for a variable's.
        _require(name not in self.seen)
        self.names[name] = _Fixed(thing)

    def module(self, name: str | None) -> ModuleType:
        _require(name and (stdlib.is_pure_module(name) or name in ("sys", "mapfold")))
        return __import__(str(name))

    def expression(self, node: ast.expr) -> int:
        inside = self.analysis.inside
        if fixed := self.fixed(node):
            return self.analysis.value(fixed.value)
        match node:
            case ast.Constant():
                return 0
            case ast.Name(name):
                return self.analysis.bits.get(self.names[name], 0)  # type: ignore[arg-type]
            case ast.Attribute(value, name):
                _require(name not in stdlib.WRITERS and not name.startswith("__"))
                if (fixed := self.fixed(value)) and isinstance(fixed.value, type):
                    _require(name in stdlib.READERS or not callable(getattr(fixed.value, name, 0)))
                return inside(self.visit(value))
            case ast.Subscript(value, index):
                self.visit(index)
                return inside(self.visit(value))
            case ast.Starred(value):
                return inside(self.visit(value))
            case ast.Call():
                return self.call(node)
            case ast.NamedExpr(target, value):
                self.assign(target, bits := self.visit(value))
                return bits
            case ast.Lambda(args, value):
                return self.nested(node, args, [ast.Return(value)])
            case ast.Yield(optional) | ast.YieldFrom(optional):
                _require(not self.analysis.pure)
                self.analysis.note(self.result, _holding(self.all([optional])))
                return _ANYTHING
            case ast.IfExp(test, body, orelse):
                self.visit(test)
                return self.all([body, orelse])
            case ast.BoolOp(_, values):
                return self.all(values)
            case ast.BinOp(left, _, right):
                return self.all([left, right]) & _HOLDS_SHARED
        if isinstance(node, COMPREHENSIONS):
            return self.comprehension(node)
        bits = self.all(ast.iter_child_nodes(node))
        return 0 if isinstance(node, ast.Compare | ast.JoinedStr) else _holding(bits)

    def fixed(self, node: ast.expr) -> _Fixed | None:
        """The outside object that a name or a dotted name stands for."""
        if isinstance(node, ast.Name):
            self.seen.add(node.id)
            meaning = self.names.get(node.id) or _Fixed(stdlib.outer_value(self.function, node.id))
            return meaning if isinstance(meaning, _Fixed) else None
        if isinstance(node, ast.Attribute) and (owner := self.fixed(node.value)):
            kind = owner.value if isinstance(owner.value, type) else type(owner.value)
            if not (stdlib.is_standard(kind) or node.attr.startswith("__")):
                return _Fixed(stdlib.attribute(owner.value, node.attr))
        return None

    def call(self, node: ast.Call) -> int:
        analysis, callee = self.analysis, node.func
        fixed = self.fixed(callee)
        if not analysis.pure and self.only_reports(callee, fixed):
            self.all(node.args)
            self.all(k.value for k in node.keywords if not self.is_console(k.value))
            _require(all(k.arg != "file" or self.is_console(k.value) for k in node.keywords))
            return 0
        arguments = [self.visit(argument) for argument in node.args]
        named = 0
        for keyword in node.keywords:
            bits = self.visit(keyword.value)
            # A sort key is given objects, but what it returns goes nowhere.
            if keyword.arg != "key" or not self.sorts(node):
                named |= bits if keyword.arg else analysis.inside(bits)
        given = named
        for bits in arguments:
            given |= bits
        if name := self.library_name(node):
            if name in stdlib.MUTATORS:
                _require(arguments)
                analysis.mutate(arguments[0], given)
            elif name in stdlib.SCALARS:
                return 0
            elif name in stdlib.CONTAINERS:
                return given & _HOLDS_SHARED | _holding(named)
            return analysis.inside(_holding(given))
        if fixed and not stdlib.is_named_tuple(fixed.value) and (found := unwrap(fixed.value)):
            return analysis.call(*found, given)
        if isinstance(callee, ast.Attribute) and not fixed:
            if callee.attr in stdlib.WRITERS:
                _require(not ((owner := self.fixed(callee.value)) and callable(owner.value)))
                analysis.mutate(receiver := self.visit(callee.value), given)
                return analysis.inside(receiver)
            _require(callee.attr in stdlib.READERS)
            if callee.attr in ("format", "join"):
                given = 0
        # Any callable held in a variable was checked when it was named.
        return analysis.inside(_holding(self.visit(callee) | given))

    def makes_scalar(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Constant) or self.library_name(node) in stdlib.SCALARS

    def makes_iterator(self, node: ast.expr, unpacked: bool = False) -> bool:
        """Whether the value may hold an iterator, or be one that is not `unpacked` at once."""
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            lazy = isinstance(node, ast.GeneratorExp) and not unpacked
            return lazy or self.makes_iterator(node.elt)
        if isinstance(node, ast.Call):
            fixed = self.fixed(node.func)
            package, name = stdlib.origin(fixed.value) if fixed else ("", "")
            name = name.rpartition(".")[2] or getattr(node.func, "attr", "")
            return not unpacked and (package == "itertools" or name in stdlib.ITERATORS)
        parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        return any(map(self.makes_iterator, parts))

    def library_name(self, node: ast.expr) -> str:
        """The name of the standard function that this expression calls, if any."""
        fixed = self.fixed(node.func) if isinstance(node, ast.Call) else None
        return fixed.value.__name__ if fixed and stdlib.is_pure_library(fixed.value) else ""

    def sorts(self, node: ast.Call) -> bool:
        sorters = ("max", "min", "nlargest", "nsmallest", "sorted")
        if isinstance(node.func, ast.Attribute) and not self.fixed(node.func):
            return node.func.attr == "sort"
        return self.library_name(node) in sorters

    def only_reports(self, callee: ast.expr, fixed: _Fixed | None) -> bool:
        if isinstance(callee, ast.Attribute) and self.is_console(callee.value):
            return callee.attr in ("write", "flush")
        if not fixed:
            return False
        package, name = stdlib.origin(fixed.value)
        reports = package in ("mapfold", "mrjob") and name.rpartition(".")[2] in REPORTING
        return reports or fixed.value is print

    def is_console(self, node: ast.expr) -> bool:
        fixed = self.fixed(node)
        return fixed is not None and (fixed.value is sys.stderr or fixed.value is sys.stdout)

    def comprehension(self, node: Any) -> int:
        outer = self.names
        source = self.visit(node.generators[0].iter)
        own = bound_names(generator.target for generator in node.generators)
        self.names = outer | {name: (node, name) for name in own}
        for index, generator in enumerate(node.generators):
            source = self.visit(generator.iter) if index else source
            self.assign(generator.target, self.analysis.inside(source))
            self.all(generator.ifs)
        bits = self.all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.names = outer
        return _holding(bits)

    def nested(self, node: ast.AST, args: ast.arguments, body: list[ast.stmt]) -> int:
        """Check an inner function as if called with anything. It holds what it may return."""
        self.all([*args.defaults, *args.kw_defaults])
        outer = self.names, self.result
        parameters = parameter_names(args)
        self.names = self.names | {n: (node, n) for n in {*parameters, *bound_names(body)}}
        self.result = (node, "return")
        for name in parameters:
            self.bind(name, _ANYTHING)
        self.all(body)
        bits = self.analysis.bits.get(self.result, 0)
        self.names, self.result = outer
        return _holding(bits)
