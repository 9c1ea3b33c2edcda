"""The reducer being planned: its parameters, and what the names in it stand for."""

import ast
import builtins
import operator
from collections.abc import Callable
from functools import cached_property, partial
from types import ModuleType
from typing import Any, NamedTuple

from mapfold.analysis import classes, stdlib
from mapfold.analysis.effects import effects_in, is_stateless
from mapfold.analysis.scopes import bound_names, parameter_names, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import definition, unwrap
from mapfold.model.steps import Reason

_INTROSPECTION = {"dir", "eval", "exec", "locals", "vars"}
_CONVERSIONS = ("float", "int", "decimal.Decimal", "datetime.date", "datetime.datetime")
_VALUE_MODULES = ("datetime", "decimal", "zoneinfo")
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, power: base**power if abs(power) < 1000 else MISSING,
}


class Refusal(Exception):
    """The reducer cannot be taken apart."""

    def __init__(self, text: str, at: ast.AST | Reason | None = None) -> None:
        self.text = text
        self._file = at.file if isinstance(at, Reason) else None
        self.line = at.line if isinstance(at, Reason) else getattr(at, "lineno", None)

    def reason(self, target: object) -> Reason:
        if found := unwrap(target):
            code = found[0].__code__
            return Reason(
                self.text, self._file or code.co_filename, self.line or code.co_firstlineno
            )
        return Reason(self.text)


class NeedsLast(Refusal):
    """It may fold after all, if the last thing that this loop assigns to `name` is kept."""

    def __init__(self, name: str, loop: ast.For, at: ast.AST) -> None:
        super().__init__(f"uses `{name}` after the loop that sets it", at)
        self.variable = name, loop.lineno


class NeedsExamples(Refusal):
    """It may fold after all, given some of the values."""

    def reason(self, target: object) -> Reason:
        return AwaitsExamples(*super().reason(target))


class AwaitsExamples(Reason):
    pass


class Setting(NamedTuple):
    """How a reducer is called."""

    #: Whether the values are an iterator: they have no length, and can be read once.
    one_pass: bool = False
    #: Whether other code runs first, and may change what the reducer reads.
    prepared: bool = False
    #: Whether every pair has one key, whichever constant a combiner puts in its place.
    one_key: bool = False
    #: Some of the values.
    examples: tuple[Any, ...] = ()


class Subject:
    def __init__(self, target: object, setting: Setting) -> None:
        found = unwrap(target)
        if found is None:
            raise Refusal("is not a Python function")
        self.target = target
        self.function, self.owner = found
        tree = definition(self.function)
        if tree is None:
            raise Refusal("has no source that matches its code")
        self.tree = tree
        self.one_pass, self._prepared, self.one_key, self.examples = setting
        args = tree.args
        self.positional = [arg.arg for arg in args.posonlyargs + args.args]
        if len(self.positional) != 2 + (self.owner is not None) or args.vararg or args.kwarg:
            raise Refusal("does not take just a key and its values", tree)
        self.key, self.values = self.positional[-2:]
        self.nodes = walk(tree.body)
        self.properties = tuple(arg.arg for arg in args.kwonlyargs)
        self.bound = bound_names(tree.body)
        self.locals = self.bound | set(parameter_names(args))
        self.taken = self.locals | {n.id for n in self.nodes if isinstance(n, ast.Name)}
        #: Variables that `:=` may set in the middle of any expression.
        self.volatile = {n.target.id for n in self.nodes if isinstance(n, ast.NamedExpr)}
        #: Objects that generated code reaches by name.
        self.constants: dict[str, object] = {}
        for node in self.nodes:
            if isinstance(node, ast.Global):
                self.locals -= set(node.names)
            elif isinstance(node, ast.Nonlocal):
                raise Refusal("assigns to another function's variable", node)
            elif isinstance(node, ast.Call) and self.builtin(node.func) in _INTROSPECTION:
                raise Refusal("looks variables up by name", node)
            elif isinstance(node, ast.Attribute) and self._may_run_code(node) and not self._settled:
                raise Refusal(f"may change what `{node.attr}` reads", node)

    def _may_run_code(self, node: ast.Attribute) -> bool:
        """Whether it may be a value's method or property, which a fold would run early."""
        kinds = filter(classes.is_own, self.function.__globals__.values())
        has_code = any(classes.has_code(kind, node.attr) for kind in kinds)
        return has_code and self.outside(node.value) is MISSING

    def fresh(self, stem: str) -> str:
        """A variable name that nothing else uses."""
        name, number = stem, 1
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name

    def name_of(self, thing: object, stem: str) -> ast.Name:
        """An expression for `thing` in generated code."""
        name = next((name for name, held in self.constants.items() if held is thing), None)
        if name is None:
            plain = stem not in self.locals and stdlib.outer_value(self.function, stem) is thing
            name = stem if plain and getattr(builtins, stem, None) is thing else self.fresh(stem)
            if not (plain and name == stem):
                self.constants[name] = thing
        return ast.Name(name, ast.Load())

    def is_self(self, node: ast.AST) -> bool:
        name = self.positional[0]
        return (
            self.owner is not None
            and isinstance(node, ast.Name)
            and node.id == name
            and name not in self.bound
        )

    def outside(self, node: ast.expr) -> Any:
        """The object that a global, a property or a dotted name stands for now, or MISSING."""
        if self.is_self(node):
            return self.owner
        match node:
            case ast.Name(name) if name in self.properties and name not in self.bound:
                return (self.function.__kwdefaults__ or {}).get(name, MISSING)
            case ast.Name(name) if name not in self.locals:
                return stdlib.outer_value(self.function, name)
            case ast.Attribute(value, name) if (owner := self.outside(value)) is not MISSING:
                standard = stdlib.origin(type(owner))[0] == "sys"
                return getattr(owner, name, MISSING) if standard else stdlib.attribute(owner, name)
        return MISSING

    def builtin(self, node: ast.expr) -> str:
        """The name of the standard callable that this is: "sum", "math.fsum". Otherwise ""."""
        thing = self.outside(node)
        package, name = stdlib.origin(thing)
        if package == "builtins":
            return name if getattr(builtins, name, None) is thing else ""
        return f"{package}.{name}" if stdlib.is_pure_library(thing) else ""

    def is_fixed(self, node: ast.expr) -> bool:
        """Whether an outside name will mean the same when the reducer runs, wherever that is."""
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        thing = self.outside(root)
        if isinstance(thing, ModuleType):
            return stdlib.is_pure_module(thing.__name__) or thing.__name__ == "sys" or self._settled
        if isinstance(root, ast.Name) and root.id in self.properties:
            return stdlib.mutable_depth(thing) == 0 or self._settled
        return stdlib.is_pure_library(thing) or self._settled

    def check_copies(
        self, body: list[ast.stmt], gives: Callable[[ast.AST], bool], read_again: bool
    ) -> None:
        """Refuse a `body` that could tell the copies that it is given from the real values.

        A change to one matters only if the values are `read_again`, and that would miss it.
        """
        effects = effects_in(self.target, body, self.constants, gives)
        if read_again and (place := effects.edit or effects.leak):
            raise Refusal("may change one of its values", place)
        for place, other in effects.identity_tests.items():
            if not (other and isinstance(other.value, type)):
                raise Refusal("compares one of its values with `is`", place)

    @cached_property
    def _settled(self) -> bool:
        return not self._prepared and is_stateless(self.target)

    def scalar(self, node: ast.expr, variables: Callable[[str], Any]) -> Any:
        """The number, string, date or None that an expression always gives, or MISSING."""
        value = MISSING
        match node:
            case ast.Constant(constant):
                value = constant
            case ast.Name(name) if (held := variables(name)) is not MISSING:
                value = held
            case ast.Name() | ast.Attribute():
                value = self.outside(node)
                if _is_scalar(value) and not self.is_fixed(node):
                    return MISSING
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                value = _calculate(_ARITHMETIC[type(op)], self.scalar(operand, variables))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                sides = [self.scalar(side, variables) for side in (left, right)]
                if str not in map(type, sides):
                    value = _calculate(_ARITHMETIC[type(op)], *sides)
            case ast.Call(func, args, keywords):
                maker = self.outside(func) if self.builtin(func) in _CONVERSIONS else MISSING
                if isinstance(func, ast.Attribute) and func.attr == "replace":
                    maker = getattr(self.scalar(func.value, variables), "replace", MISSING)
                if maker is not MISSING:
                    named = {str(x.arg): self.scalar(x.value, variables) for x in keywords}
                    given = (self.scalar(x, variables) for x in args)
                    value = _calculate(partial(maker, **named), *given)
        return value if _is_scalar(value) else MISSING


def _is_scalar(value: object) -> bool:
    return value is None or type(value) in (bool, int, float, str) or _is_value(value)


def _is_value(value: object) -> bool:
    return type(value).__module__ in _VALUE_MODULES and type(value).__hash__ is not None


def _calculate(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (TypeError, ValueError, ArithmeticError):
        return MISSING
