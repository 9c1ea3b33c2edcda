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
from mapfold.analysis.origins import (
    ANYTHING,
    ARGUMENTS,
    BEING,
    FOREIGN,
    HOLDING,
    Effects,
    Outside,
    Slot,
    holding,
)
from mapfold.analysis.scopes import (
    COMPREHENSIONS,
    bindings,
    bound_names,
    children,
    in_scope,
    parameter_names,
    walk,
)
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import definition, unwrap
from mapfold.model.steps import Reason

#: A function that other code calls may be given these.
_UNKNOWN_CALLER = ANYTHING | ARGUMENTS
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
_CONSTRUCTORS = {"__init__", "__post_init__"}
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
        #: The names that surely stand for objects that this call has made.
        self.made: set[str] = set()
        self.around = set(filter(classes.is_own, function.__globals__.values()))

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
        self.made = self.made_names(body) - set(parameters)
        if new and positional and positional[0] not in bound_names(body):
            self.made.add(positional[0])
        defaults = dict(zip(reversed(positional), reversed(self.function.__defaults__ or ())))
        defaults.update(self.function.__kwdefaults__ or {})
        given = self.effects.variables.get((self.scope, "arguments"), 0)
        for name in parameters:
            packed = any(arg and arg.arg == name for arg in (tree.args.vararg, tree.args.kwarg))
            self.bind(name, holding(given) if packed or name in self.made else given)
            if name in defaults:
                self.bind(name, self.outside(Outside(defaults[name], name)))
        self.all(body)

    def made_names(self, body: list[ast.stmt]) -> set[str]:
        """Those that are assigned nothing but new instances of the job's classes."""
        fresh = {
            node.targets[0]
            for node in in_scope(body)
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
            if isinstance(callee := node.value.func, ast.Name) and callee.id not in self.names
            if isinstance(kind := stdlib.outer_value(self.function, callee.id), type)
            if classes.is_simple(kind)
        }
        if not fresh or any(isinstance(node, ast.Nonlocal | ast.Global) for node in walk(body)):
            return set()
        return bound_names(body) - {name for name, node in bindings(body) if node not in fresh}

    def is_made(self, node: ast.expr) -> bool:
        name = getattr(node, "id", None)
        return name in self.made and self.names.get(name) == (definition(self.function), name)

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
            case ast.Attribute(value, name) if self.is_made(value):
                self.members(name, self.visit(value) | origins)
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
        depth = partial(stdlib.mutable_depth, admits=self.meet)
        if (origins := effects.origin(named, depth)) is not None:
            return origins
        if isinstance(thing, type) and not stdlib.is_standard(thing) and self.meet(thing):
            return self.construct(thing, _UNKNOWN_CALLER)
        if stdlib.is_pure_library(thing) or stdlib.is_named_tuple(thing):
            return effects.doubt(_UNKNOWN_CALLER) if thing.__name__ in stdlib.MUTATORS else 0
        if isinstance(thing, BuiltinMethodType) and not isinstance(thing.__self__, ModuleType):
            receiver = self.outside(Outside(thing.__self__, named.name))
            if thing.__name__ in stdlib.WRITERS:
                effects.mutate(receiver, _UNKNOWN_CALLER, sure=True)
            return (
                receiver & HOLDING if thing.__name__ in stdlib.READERS else effects.doubt(receiver)
            )
        if isinstance(thing, FunctionType | MethodType) and (found := unwrap(thing)):
            reads = effects.reads(found[0])
            return holding(call(effects, *found, _UNKNOWN_CALLER if reads else 0))
        if thing is MISSING or isinstance(thing, type | ModuleType | BuiltinMethodType):
            return effects.doubt()
        # Its attributes may lead anywhere, unless only a library knows them.
        effects.doubt(ANYTHING if effects.reads(type(thing)) else 0)
        return FOREIGN | self.lasting(named)

    def lasting(self, named: Outside) -> int:
        """Of an outside object that is not plain data."""
        return self.effects.origin(named, lambda _: 2) or 0

    # The job's classes. Any object may be of one that the code names, or that its module has

    def meet(self, kind: type) -> bool:
        """Whether it is understood. If so, what its instances may run unnamed is walked."""
        effects = self.effects
        if not classes.is_own(kind):
            return False
        if kind not in effects.visited:
            effects.visited.add(kind)
            effects.classes.add(kind)
            for name in {name for base in kind.__mro__ for name in vars(base)} - _CONSTRUCTORS:
                if (name[:2] == "__" and name != "__new__") or name == "_missing_":
                    self.run_member(kind, name, _UNKNOWN_CALLER)
        return True

    def run_member(self, kind: type, name: str, given: int, new: bool = False) -> int:
        held, origins = classes.member(kind, name), 0
        if classes.is_generated(kind, name) or not self.effects.reads(
            classes.definer(kind, name) or kind
        ):
            return 0
        for function in classes.functions_of(held):
            if function in classes.OWN_CODE:
                owner = kind if isinstance(held, classmethod) else None
                origins |= call(
                    self.effects, function, owner, given, new and type(held) is FunctionType
                )
        if name[:2] != "__" and hasattr(type(held), "__get__") and classes.is_computed(held):
            return self.effects.doubt(given)
        return origins

    def known_classes(self) -> set[type]:
        return self.effects.classes | self.around

    def members(self, name: str, given: int, new: bool = False) -> int | None:
        """What the methods and properties of this name give. None if no class has any."""
        kinds = [kind for kind in self.known_classes() if classes.has_code(kind, name)]
        origins = 0
        for kind in sorted(kinds, key=repr):
            origins |= self.run_member(kind, name, given, new)
        return origins if kinds else None

    def class_data(self, name: str) -> int:
        """Of a class's own attribute, which an instance without one of that name gives."""
        origins = 0
        for kind in sorted(self.effects.classes, key=repr):
            held = classes.member(kind, name)
            if not (held is MISSING or hasattr(type(held), "__get__")):
                origins |= self.outside(Outside(held, f"{kind.__name__}.{name}", kind))
        return origins

    def construct(self, kind: type, given: int) -> int:
        effects = self.effects
        if not classes.is_simple(kind):
            return holding(given) if issubclass(kind, tuple) else 0
        scope = kind, "construct"
        effects.note(scope, given)
        if scope not in effects.visited:
            effects.visited.add(scope)
            for field in getattr(kind, "__dataclass_fields__", {}).values():
                for made in (field.default, field.default_factory):
                    if made is not sys.modules["dataclasses"].MISSING:
                        effects.note(scope, self.outside(Outside(made, field.name)))
        given = effects.variables.get(scope, 0)
        for base in kind.__mro__:
            for name in _CONSTRUCTORS & vars(base).keys():
                self.run_member(base, name, given, new=True)
        return holding(given)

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
                        parts |= self.pattern(pattern, parts)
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
                effects.doubt(_UNKNOWN_CALLER)
            case _:
                return self.all(children(node))
        return 0

    def pattern(self, node: Any, subject: int) -> int:
        """It may run what its names stand for, and the properties that it reads."""
        self.all(child for child in children(node) if isinstance(child, ast.expr))
        fixed = self.fixed(node.cls) if isinstance(node, ast.MatchClass) else None
        names = getattr(fixed and fixed.value, "__match_args__", ())
        origins = self.effects.doubt(subject) if subject & FOREIGN else 0
        for name in (*names, *getattr(node, "kwd_attrs", ())):
            origins |= self.members(name, subject) or 0
        return origins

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
                return self.visit(node.value) | (self.members(node.attr, 0) or 0)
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
                    return effects.doubt(_UNKNOWN_CALLER if name in stdlib.WRITERS else 0)
                if name in stdlib.WRITERS or name.startswith("__"):
                    return effects.doubt(0 if name == "__name__" else origins)
                return (
                    effects.inside(origins)
                    | self.class_data(name)
                    | (self.members(name, origins) or 0)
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
        if self.sets_new(node):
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
        if self.initialises(node):
            for name in self.made:
                self.bind(name, holding(given))
            effects.mutate(0, given)
            return 0
        if not owner and (own := self.call_members(callee, given)) is not None:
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

    def sets_new(self, node: ast.Call) -> bool:
        """Whether it is how a frozen dataclass sets an attribute of an object being made."""
        match node:
            case ast.Call(ast.Attribute(ast.Name("object"), "__setattr__"), [target, _, _]):
                return self.is_made(target)
        return False

    def initialises(self, node: ast.Call) -> bool:
        """Whether it is `super().__init__` for a new object. `construct` walks each base's."""
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super"), [], []), "__init__" | "__post_init__"):
                return self.function.__name__ in _CONSTRUCTORS and bool(self.made)
        return False

    def call_members(self, callee: ast.Attribute, given: int) -> int | None:
        """None unless only the job's classes have a method of that name."""
        effects, name, new = self.effects, callee.attr, self.is_made(callee.value)
        if not any(classes.has_code(it, name) for it in self.known_classes()):
            return None
        receiver = self.visit(callee.value)
        origins = (self.members(name, receiver | given, new) or 0) | effects.inside(receiver)
        if new:
            self.assign(callee.value, holding(given))
            return origins
        if name in stdlib.WRITERS:
            effects.mutate(receiver, given)
        unknown = effects.doubt(given) if receiver & FOREIGN else 0
        return origins | unknown | effects.inside(holding(given))

    def call_outside(self, callee: Outside, given: int) -> int:
        effects, thing = self.effects, callee.value
        if stdlib.is_named_tuple(thing):
            return holding(given)
        if isinstance(thing, type) and self.meet(thing):
            return self.construct(thing, given)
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
            self.bind(name, _UNKNOWN_CALLER | defaults)
        self.all(body)
        origins = self.effects.variables.get(self.result, 0)
        self.names, self.result = outer
        return holding(origins)
