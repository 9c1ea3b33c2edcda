"""The part of a walk that follows the job's own classes.

Types are not known, so any object may be of a class that the code names or that its module has.
Using an attribute runs the method or property of that name in each of them.
"""

import ast
import sys
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from mapfold.analysis import classes, stdlib
from mapfold.analysis.origins import FOREIGN, UNKNOWN_CALLER, Outside, holding
from mapfold.analysis.scopes import bindings, bound_names, children, in_scope, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import definition

if TYPE_CHECKING:
    from mapfold.analysis.walk import Walk

_CONSTRUCTORS = {"__init__", "__post_init__"}


class Instances:
    """`call` walks another function. Methods return origins, as those of `Walk` do."""

    def __init__(self, walk: "Walk", call: Callable[..., int]) -> None:
        self._walk, self._call, self.effects = walk, call, walk.effects
        #: The names that surely stand for objects that this call has made.
        self.made: set[str] = set()
        self.around = set(filter(classes.is_own, walk.function.__globals__.values()))

    def meet(self, kind: type) -> bool:
        """Whether it is understood. If so, what its instances may run unnamed is walked."""
        effects = self.effects
        if not classes.is_own(kind):
            return False
        if kind not in effects.visited:
            if classes.is_enum(kind) and not stdlib.is_plain_enum(kind):
                return False  # Its members hold something that may change, and they last.
            effects.visited.add(kind)
            effects.classes.add(kind)
            for name in {name for base in kind.__mro__ for name in vars(base)} - _CONSTRUCTORS:
                if (
                    name[:2] == "__" and name not in ("__new__", stdlib.ANNOTATE)
                ) or name == "_missing_":
                    result = self.run_member(kind, name, UNKNOWN_CALLER)
                    # Where it is called is not known, so an outside object would be lost from view.
                    if named := result & ~(UNKNOWN_CALLER | FOREIGN):
                        effects.doubt(named)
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
                origins |= self._call(function, owner, given, new and type(held) is FunctionType)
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
                origins |= self._walk.outside(Outside(held, f"{kind.__name__}.{name}", kind))
        return origins

    def construct(self, kind: type, given: int) -> int:
        effects = self.effects
        if classes.is_named(kind):
            for name, default in getattr(kind, "_field_defaults", {}).items():
                given |= self._walk.outside(Outside(default, name))
            return holding(given)
        if not classes.is_simple(kind):
            return 0
        scope = kind, "construct"
        effects.note(scope, given)
        if scope not in effects.visited:
            effects.visited.add(scope)
            for field in getattr(kind, "__dataclass_fields__", {}).values():
                for made in (field.default, field.default_factory):
                    if made is not sys.modules["dataclasses"].MISSING:
                        effects.note(scope, self._walk.outside(Outside(made, field.name)))
        given = effects.variables.get(scope, 0)
        for base in kind.__mro__:
            for name in _CONSTRUCTORS & vars(base).keys():
                self.run_member(base, name, given, new=True)
        return holding(given)

    def made_names(self, body: list[ast.stmt]) -> set[str]:
        """Those that are assigned nothing but new instances of the job's classes."""
        fresh = {
            node.targets[0]
            for node in in_scope(body)
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
            if isinstance(callee := node.value.func, ast.Name) and callee.id not in self._walk.names
            if isinstance(kind := stdlib.outer_value(self._walk.function, callee.id), type)
            if classes.is_simple(kind)
        }
        if not fresh or any(isinstance(node, ast.Nonlocal | ast.Global) for node in walk(body)):
            return set()
        return bound_names(body) - {name for name, node in bindings(body) if node not in fresh}

    def is_made(self, node: ast.expr) -> bool:
        name = getattr(node, "id", None)
        return name in self.made and self._walk.names.get(name) == (
            definition(self._walk.function),
            name,
        )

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
                return self._walk.function.__name__ in _CONSTRUCTORS and bool(self.made)
        return False

    def call_members(self, callee: ast.Attribute, given: int) -> int | None:
        """None unless only the job's classes have a method of that name."""
        effects, name, new = self.effects, callee.attr, self.is_made(callee.value)
        if not any(classes.has_code(it, name) for it in self.known_classes()):
            return None
        receiver = self._walk.visit(callee.value)
        origins = (self.members(name, receiver | given, new) or 0) | effects.inside(receiver)
        if new:
            self._walk.assign(callee.value, holding(given))
            return origins
        if name in stdlib.WRITERS:
            effects.mutate(receiver, given)
        unknown = effects.doubt(given) if receiver & FOREIGN else 0
        return origins | unknown | effects.inside(holding(given))

    def pattern(self, node: Any, subject: int) -> int:
        """It may run what its names stand for, and the properties that it reads."""
        self._walk.all(child for child in children(node) if isinstance(child, ast.expr))
        fixed = self._walk.fixed(node.cls) if isinstance(node, ast.MatchClass) else None
        names = getattr(fixed and fixed.value, "__match_args__", ())
        origins = self.effects.doubt(subject) if subject & FOREIGN else 0
        for name in (*names, *getattr(node, "kwd_attrs", ())):
            origins |= self.class_data(name) | (self.members(name, subject) or 0)
        return origins
