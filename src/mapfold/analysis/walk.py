"""One pass over one function, which tells `Effects` of each change and doubt."""

import ast
import operator
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from mapfold.analysis import classes, stdlib
from mapfold.analysis.instances import Instances
from mapfold.analysis.origins import (
    ANYTHING,
    ARGUMENTS,
    BEING,
    FOREIGN,
    HOLDING,
    UNKNOWN_CALLER,
    Effects,
    Outside,
    Slot,
    holding,
)
from mapfold.analysis.own import logging_runs_own_code
from mapfold.analysis.scopes import (
    COMPREHENSIONS,
    bound_names,
    children,
    in_scope,
    parameter_names,
    walk,
)
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import definition, unwrap
from mapfold.model.steps import Reason

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_SIMPLE = (bool, int, float, str, type(None), list, tuple, dict, set)


def call(
    effects: Effects, function: FunctionType, owner: object, arguments: int, new: bool = False
) -> int:
    """The origins of what it returns. With `new`, its first argument is an object being made."""
    if not effects.reads(function) or definition(function) is None:
        return effects.doubt(arguments)
    scope = (function, id(owner), new)
    effects.note((scope, "arguments"), arguments)
    if scope not in effects.visited:
        effects.visited.add(scope)
        effects.functions.add(function)
        place = effects.place
        Walk(effects, function, scope).run(owner, new=new)
        effects.place = place
    return effects.variables.get((scope, "return"), 0)


class Walk:
    """Its methods return the origins of the node that they are given."""

    def __init__(
        self,
        effects: Effects,
        function: FunctionType,
        scope: object,
        gives: Callable[[ast.AST], bool] | None = None,
    ) -> None:
        self.effects = effects
        self.function = function
        self.scope = scope
        self.gives = gives
        self.result: Slot = (scope, "return")
        self.names: dict[str, Slot | Outside] = {}
        self.seen: set[str] = set()
        self.instances = Instances(self, partial(call, effects))

    def run(
        self,
        owner: object,
        body: list[ast.stmt] | None = None,
        constants: Mapping[str, object] | None = None,
        new: bool = False,
    ) -> None:
        tree = definition(self.function)
        assert tree
        self.at(tree)
        body = body or tree.body
        parameters = parameter_names(tree.args)
        self.names = {name: Outside(value, name) for name, value in (constants or {}).items()}
        self.enter(tree, parameters, body)
        positional = [arg.arg for arg in tree.args.posonlyargs + tree.args.args]
        if owner is not None and positional:
            self.names[parameters.pop(0)] = Outside(owner, positional[0])
        elif owner is not None:
            self.effects.doubt(ANYTHING)
        self.instances.made = self.instances.made_names(body) - set(parameters)
        if new and positional and positional[0] not in bound_names(body):
            self.instances.made.add(positional[0])
        defaults = dict(zip(reversed(positional), reversed(self.function.__defaults__ or ())))
        defaults.update(self.function.__kwdefaults__ or {})
        given = self.effects.variables.get((self.scope, "arguments"), 0)
        for name in parameters:
            packed = any(arg and arg.arg == name for arg in (tree.args.vararg, tree.args.kwarg))
            self.bind(name, holding(given) if packed or name in self.instances.made else given)
            if name in defaults:
                self.bind(name, self.outside(Outside(defaults[name], name)))
        self.all(body)

    def enter(self, scope: ast.AST, parameters: list[str], body: list[ast.stmt]) -> None:
        """Give a function its own variables."""
        own = {*parameters, *bound_names(body)}
        self.names = dict(self.names)
        for node in in_scope(body):
            if isinstance(node, ast.Global | ast.Nonlocal):
                own -= set(node.names)
                for name in node.names if isinstance(node, ast.Global) else ():
                    self.names.pop(name, None)
        self.names.update((name, (scope, name)) for name in own)

    def at(self, node: ast.AST) -> None:
        if line := getattr(node, "lineno", None):
            self.effects.place = Reason("", self.function.__code__.co_filename, line)

    # Names

    def bind(self, name: str, origins: int) -> None:
        slot = self.names.get(name)
        self.seen.add(name)
        if slot is None:
            self.effects.assign(Outside(stdlib.outer_value(self.function, name), name), origins)
        elif isinstance(slot, Outside):
            self.effects.doubt(ANYTHING | origins)
        else:
            self.effects.note(slot, origins)

    def assign(self, target: ast.expr, origins: int) -> None:
        effects = self.effects
        match target:
            case ast.Name(name):
                self.bind(name, origins)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self.assign(part, effects.inside(origins))
            case ast.Starred(part):
                self.assign(part, holding(origins))
            case ast.Subscript(container, index):
                self.mutate(container, origins | self.visit(index))
            case ast.Attribute(value, name) if owner := self.fixed(value):
                held = stdlib.attribute(owner.value, name)
                effects.assign(Outside(held, ast.unparse(target), owner.value), origins)
            case ast.Attribute(value, name) if self.instances.is_made(value):
                self.instances.members(name, self.visit(value) | origins)
                self.mutate(value, origins)
                self.assign(value, holding(origins))
            case ast.Attribute(value):
                # Even a local name may stand for a function or class, whose attributes last.
                effects.doubt()
                self.mutate(value, origins)

    def mutate(self, target: ast.expr, stored: int) -> int:
        origins, root = self.visit(target), target
        while isinstance(root, ast.Subscript | ast.Call):
            root = root.value if isinstance(root, ast.Subscript) else root.func
        self.effects.mutate(origins, stored, sure=self.fixed(root) is not None)
        return origins

    def fixed(self, node: ast.expr) -> Outside | None:
        """The outside object that a name or a dotted name stands for."""
        match node:
            case ast.Name(name):
                self.seen.add(name)
                meaning = self.names.get(name)
                meaning = meaning or Outside(stdlib.outer_value(self.function, name), name)
                return meaning if isinstance(meaning, Outside) else None
            case ast.Attribute(value, "__class__") | ast.Call(ast.Name("type"), [value], []):
                owner = self.fixed(value)
                if owner and not stdlib.is_standard(type(owner.value)):
                    return Outside(type(owner.value), ast.unparse(node))
            case ast.Attribute(value, name) if owner := self.fixed(value):
                kind = owner.value if isinstance(owner.value, type) else type(owner.value)
                if not (owner.value is MISSING or stdlib.is_standard(kind) or name[:2] == "__"):
                    held = stdlib.attribute(owner.value, name)
                    return Outside(held, f"{owner.name}.{name}", owner.value)
        return None

    def outside(self, named: Outside) -> int:
        """A callable is walked as if it were called with anything."""
        effects, thing = self.effects, named.value
        depth = partial(stdlib.mutable_depth, admits=self.instances.meet)
        if (origins := effects.origin(named, depth)) is not None:
            return origins
        if isinstance(thing, type) and not stdlib.is_standard(thing) and self.instances.meet(thing):
            return self.instances.construct(thing, UNKNOWN_CALLER)
        if classes.is_plain_exception(thing):
            return 0
        if stdlib.is_pure_library(thing) or stdlib.is_named_tuple(thing):
            return effects.doubt(UNKNOWN_CALLER) if thing.__name__ in stdlib.MUTATORS else 0
        if isinstance(thing, BuiltinMethodType) and not isinstance(thing.__self__, ModuleType):
            receiver = self.outside(Outside(thing.__self__, named.name))
            if thing.__name__ in stdlib.WRITERS:
                effects.mutate(receiver, UNKNOWN_CALLER, sure=True)
            return (
                receiver & HOLDING if thing.__name__ in stdlib.READERS else effects.doubt(receiver)
            )
        if isinstance(thing, FunctionType | MethodType) and (found := unwrap(thing)):
            reads = effects.reads(found[0])
            return holding(call(effects, *found, UNKNOWN_CALLER if reads else 0))
        if thing is MISSING or isinstance(thing, type | ModuleType | BuiltinMethodType):
            return effects.doubt()
        # Its attributes may lead anywhere, unless only a library knows them.
        effects.doubt(ANYTHING if effects.reads(type(thing)) else 0)
        return FOREIGN | self.lasting(named)

    def lasting(self, named: Outside) -> int:
        """Of an outside object that is not plain data."""
        return self.effects.origin(named, lambda _: 2) or 0

    # Statements

    def all(self, nodes: Iterable[ast.AST | None]) -> int:
        origins = 0
        for node in nodes:
            if node is not None:
                origins |= self.visit(node)
        return origins

    def visit(self, node: ast.AST) -> int:
        if isinstance(node, ast.expr):
            return ARGUMENTS if self.gives and self.gives(node) else self.expression(node)
        self.at(node)
        return self.statement(node)

    def statement(self, node: ast.AST) -> int:
        effects = self.effects
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if (
                len(names) == len(values)
                and ast.Starred not in map(type, [*names, *values])
                and not effects.pure
            ):
                # So each of `left, right = [], []` is known to be new.
                for target, origins in zip(names, list(map(self.visit, values))):
                    self.assign(target, origins)
            case ast.Assign(targets, value):
                origins = self.visit(value)
                if effects.pure:
                    unpacks = all(isinstance(target, ast.Tuple | ast.List) for target in targets)
                    self.require(not self.makes_iterator(value, unpacks))
                    if self.function is effects.root and not self.makes_scalar(value):
                        origins = ANYTHING
                for target in targets:
                    self.assign(target, origins)
            case ast.AnnAssign(target, _, optional):
                self.assign(target, self.all([optional]))
            case ast.AugAssign(target, _, value):
                taken, old = self.visit(value) & HOLDING, self.visit(target)
                # A list takes no number, so adding one changes no argument in place.
                counts = isinstance(value, ast.Constant) and not isinstance(node.op, ast.Mult)
                counts |= isinstance(node.op, ast.Div)
                old &= ~ARGUMENTS if counts and not effects.pure else -1
                effects.mutate(old, taken, sure=None)
                self.assign(target, taken)
            case ast.Delete(targets):
                for target in targets:
                    self.assign(target, 0)
            case ast.If(test, body, orelse) if (known := self.constant(test)) is not MISSING:
                self.all(body if known else orelse)
            case ast.For(target, source, body, orelse):
                self.assign(target, effects.inside(self.visit(source)))
                self.all(body + orelse)
            case ast.With(items, body):
                for item in items:
                    known = self.library_name(item.context_expr) == "suppress"
                    entered = (0 if known else effects.doubt()) | self.visit(item.context_expr)
                    if item.optional_vars:
                        self.assign(item.optional_vars, entered)
                self.all(body)
            case ast.Match(subject, cases):
                parts = effects.inside(holding(self.visit(subject)))
                for pattern in walk(case.pattern for case in cases):
                    if isinstance(pattern, ast.MatchValue | ast.MatchMapping | ast.MatchClass):
                        parts |= self.instances.pattern(pattern, parts)
                for name in bound_names(case.pattern for case in cases):
                    self.bind(name, parts)
                self.all(part for case in cases for part in (case.guard, *case.body))
            case ast.Return(optional):
                self.require(not (effects.pure and optional and self.makes_iterator(optional)))
                effects.note(self.result, self.all([optional]))
            case ast.FunctionDef(name, args, body, decorators):
                self.require(not decorators)
                self.bind(name, self.nested(node, args, body))
            case ast.ExceptHandler(kind, caught, body):
                if caught:
                    self.bind(caught, ANYTHING)
                self.all([kind, *body])
            case ast.Import(aliases):
                for alias in aliases:
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.imported(alias.asname or name, self.module(name))
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    found = stdlib.attribute(self.module("" if level else module), alias.name)
                    self.imported(alias.asname or alias.name, found)
            case ast.ClassDef() | ast.AsyncFunctionDef():
                effects.doubt(UNKNOWN_CALLER)
            case _:
                return self.all(children(node))
        return 0

    def require(self, condition: object) -> None:
        if not condition:
            self.effects.doubt()

    def constant(self, test: ast.expr) -> Any:
        """The value of a test of outside variables, such as `header is None`, or MISSING."""
        match test:
            case _ if not self.effects.trusts_variables:
                pass
            case ast.Constant(value):
                return value
            case ast.Name() | ast.Attribute() if fixed := self.fixed(test):
                return fixed.value if type(fixed.value) in _SIMPLE else MISSING
            case ast.UnaryOp(ast.Not(), operand):
                return MISSING if (value := self.constant(operand)) is MISSING else not value
            case ast.BoolOp(op, [first, *_]) if (value := self.constant(first)) is not MISSING:
                return value if bool(value) == isinstance(op, ast.Or) else MISSING
            case ast.Compare(left, [op], [ast.Constant(right)]) if type(op) in _COMPARISONS:
                value = self.constant(left)
                if value is not MISSING and (right is None or type(value) is type(right)):
                    equality = isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq)
                    if equality or right is not None:
                        return _COMPARISONS[type(op)](value, right)
        return MISSING

    def imported(self, name: str, thing: object) -> None:
        # Uses that come earlier in the text have already been taken for a variable's.
        if name in self.seen:
            self.effects.doubt(ANYTHING)
        self.names[name] = Outside(thing, name)

    def module(self, name: str | None) -> Any:
        if name and (stdlib.is_pure_module(name) or name in ("sys", "mapfold")):
            __import__(name)
        else:
            self.effects.doubt()
        return sys.modules.get(name or "", MISSING)

    # Expressions

    def expression(self, node: ast.expr) -> int:
        effects = self.effects
        if fixed := self.fixed(node):
            if fixed.value is MISSING and classes.is_enum(type(fixed.owner)):
                assert isinstance(node, ast.Attribute)
                return self.visit(node.value) | (self.instances.members(node.attr, 0) or 0)
            if fixed.value is MISSING and fixed.owner is not None:  # A property, say.
                effects.doubt(ANYTHING)
            return self.outside(fixed)
        match node:
            case ast.Constant():
                return 0
            case ast.Name(name):
                return effects.variables.get(self.names[name], 0)  # type: ignore[arg-type]
            case ast.Attribute(value, "__members__"):
                return self.visit(value)
            case ast.Attribute(value, name):
                origins, fixed = self.visit(value), self.fixed(value)
                unbound = fixed and isinstance(fixed.value, type) and name not in stdlib.READERS
                if name in stdlib.WRITERS:
                    effects.mutate(origins, ANYTHING)
                if unbound and fixed and callable(getattr(fixed.value, name, 0)):
                    return effects.doubt(UNKNOWN_CALLER if name in stdlib.WRITERS else 0)
                if name in stdlib.WRITERS or name.startswith("__"):
                    return effects.doubt(0 if name == "__name__" else origins)
                return (
                    effects.inside(origins)
                    | self.instances.class_data(name)
                    | (self.instances.members(name, origins) or 0)
                )
            case ast.Subscript(value, index):
                self.visit(index)
                origins = self.visit(value)
                is_copy = isinstance(index, ast.Slice)
                return origins & HOLDING if is_copy else effects.inside(origins)
            case ast.Starred(value):
                return effects.inside(self.visit(value))
            case ast.Call():
                return self.call(node)
            case ast.NamedExpr(target, value):
                self.assign(target, origins := self.visit(value))
                return origins
            case ast.Lambda(args, value):
                return self.nested(node, args, [ast.Return(value)])
            case ast.Yield(optional) | ast.YieldFrom(optional):
                self.require(not effects.pure)
                effects.note(self.result, holding(self.all([optional])))
                return ANYTHING
            case ast.IfExp(test, body, orelse):
                self.visit(test)
                return self.all([body, orelse])
            case ast.BoolOp(_, values):
                return self.all(values)
            case ast.BinOp(left, _, right):
                return self.all([left, right]) & HOLDING
            case ast.Compare():
                self.compare(node)
                return 0
        if isinstance(node, COMPREHENSIONS):
            return self.comprehension(node)
        origins = self.all(children(node))
        return 0 if isinstance(node, ast.JoinedStr) else holding(origins)

    def compare(self, node: ast.Compare) -> None:
        sides = [node.left, *node.comparators]
        if not all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            self.all(sides)
            return
        # `is` runs no code, so whatever a name stands for here is harmless.
        named = [self.fixed(side) for side in sides]
        origins = self.all(side for side, fixed in zip(sides, named) if not fixed)
        if origins & BEING & ARGUMENTS and not any(isinstance(x, ast.Constant) for x in sides):
            self.effects.identity_tests[self.effects.place] = next(filter(None, named), None)

    def call(self, node: ast.Call) -> int:
        effects, callee = self.effects, node.func
        fixed = self.fixed(callee)
        if not effects.pure and self.only_reports(node, fixed):
            self.all([*node.args, *(k.value for k in node.keywords if k.arg != "file")])
            return 0
        effects.writes |= stdlib.seems_to_write(node)
        arguments = [self.visit(argument) for argument in node.args]
        named = 0
        for keyword in node.keywords:
            origins = self.visit(keyword.value)
            # A sort key is given objects, but what it returns goes nowhere.
            if keyword.arg != "key" or not self.sorts(node):
                named |= origins if keyword.arg else effects.inside(origins)
        given = named
        for origins in arguments:
            given |= origins
        if name := self.library_name(node):
            if name in stdlib.MUTATORS and node.args:
                self.mutate(node.args[0], given)
            elif name in stdlib.SCALARS:
                return 0
            elif name in stdlib.CONTAINERS:
                return given & HOLDING | holding(named)
            self.require(name not in stdlib.MUTATORS or node.args)
            return effects.inside(holding(given))
        if fixed and fixed.owner is os.environ and getattr(callee, "attr", "") in stdlib.WRITERS:
            self.mutate(callee.value, given)  # type: ignore[attr-defined]
        if self.instances.sets_new(node):
            self.assign(ast.Attribute(node.args[0], ""), given)
            return 0
        if fixed:
            return self.call_outside(fixed, given)
        if not isinstance(callee, ast.Attribute):
            # Any callable held in a variable was walked when it was named.
            origins = self.visit(callee)
            unknown = effects.doubt(given) if origins & FOREIGN else 0
            return unknown | effects.inside(holding(origins | given))
        owner = self.fixed(callee.value)
        if self.instances.initialises(node):
            for name in self.instances.made:
                self.bind(name, holding(given))
            effects.mutate(0, given)
            return 0
        if not owner and (own := self.instances.call_members(callee, given)) is not None:
            return own
        if owner and isinstance(owner.value, type) and callee.attr not in stdlib.READERS:
            return effects.doubt(given)  # As in `list.append(items, item)`.
        if callee.attr in stdlib.WRITERS:
            return effects.inside(self.mutate(callee.value, given))
        receiver = self.visit(callee.value)
        if callee.attr not in stdlib.READERS:
            return effects.doubt(receiver | given)
        if receiver & FOREIGN:
            effects.doubt(given)
        if callee.attr in stdlib.MAKES_TEXT:
            return receiver & FOREIGN
        taken = effects.inside(receiver)
        return holding(taken) if callee.attr == "copy" else taken | effects.inside(holding(given))

    def call_outside(self, callee: Outside, given: int) -> int:
        effects, thing = self.effects, callee.value
        if stdlib.is_named_tuple(thing) or classes.is_plain_exception(thing):
            return holding(given)
        if isinstance(thing, type) and self.instances.meet(thing):
            return self.instances.construct(thing, given)
        if stdlib.is_cached(thing) and (found := unwrap(thing.__wrapped__)):
            # The cache itself is no state, but it hands out the same result again.
            return call(effects, *found, given) | self.lasting(callee)
        if found := unwrap(thing):
            return call(effects, *found, given)
        origins = self.outside(callee)
        unknown = effects.doubt(given) if origins & FOREIGN else 0
        return unknown | effects.inside(holding(origins | given)) & ~FOREIGN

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
        return any(self.makes_iterator(x) for x in children(node) if isinstance(x, ast.expr))

    def library_name(self, node: ast.expr) -> str:
        """The name of the standard function that this expression calls, if any."""
        fixed = self.fixed(node.func) if isinstance(node, ast.Call) else None
        return fixed.value.__name__ if fixed and stdlib.is_pure_library(fixed.value) else ""

    def sorts(self, node: ast.Call) -> bool:
        sorters = ("max", "min", "nlargest", "nsmallest", "sorted")
        if isinstance(node.func, ast.Attribute) and not self.fixed(node.func):
            return node.func.attr == "sort"
        return self.library_name(node) in sorters

    def only_reports(self, node: ast.Call, fixed: Outside | None) -> bool:
        """Whether it prints, logs or bumps a counter."""
        if isinstance(node.func, ast.Attribute) and self.is_console(node.func.value):
            return node.func.attr in ("write", "flush")
        if fixed and fixed.value is print:
            return all(k.arg != "file" or self.is_console(k.value) for k in node.keywords)
        package, name = stdlib.origin(fixed.value) if fixed else ("", "")
        if package == "logging" and logging_runs_own_code():
            return False
        return name.rpartition(".")[2] in stdlib.REPORTING.get(package, ())

    def is_console(self, node: ast.expr) -> bool:
        fixed = self.fixed(node)
        return fixed is not None and stdlib.is_console(fixed.value)

    def comprehension(self, node: Any) -> int:
        outer = self.names
        source = self.visit(node.generators[0].iter)
        own = bound_names(generator.target for generator in node.generators)
        self.names = outer | {name: (node, name) for name in own}
        for index, generator in enumerate(node.generators):
            source = self.visit(generator.iter) if index else source
            self.assign(generator.target, self.effects.inside(source))
            self.all(generator.ifs)
        origins = self.all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.names = outer
        return holding(origins)

    def nested(self, node: ast.AST, args: ast.arguments, body: list[ast.stmt]) -> int:
        """Walk an inner function as if called with anything. It holds what it may return."""
        defaults = self.all([*args.defaults, *args.kw_defaults])
        outer = self.names, self.result
        parameters = parameter_names(args)
        self.enter(node, parameters, body)
        self.result = (node, "return")
        for name in parameters:
            self.bind(name, UNKNOWN_CALLER | defaults)
        self.all(body)
        origins = self.effects.variables.get(self.result, 0)
        self.names, self.result = outer
        return holding(origins)
