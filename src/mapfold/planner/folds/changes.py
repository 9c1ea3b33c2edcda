"""What a reducer may do to a value that was kept for it, which is a copy of the real one."""

import ast
from collections.abc import Callable

from mapfold.analysis import stdlib
from mapfold.analysis.effects import REPORTING, is_pure
from mapfold.analysis.scopes import bound_names, walk
from mapfold.analysis.syntax import unwrap
from mapfold.planner.folds.streams import Body
from mapfold.planner.folds.subject import Refusal, Subject

_DISPLAYS = (ast.Constant, ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_HARMLESS = stdlib.READERS | stdlib.WRITERS | REPORTING


class Kept:
    """Follows the expressions that give one of the values, through a reducer's variables."""

    def __init__(self, subject: Subject, body: Body, gives: Callable[[ast.AST], bool]) -> None:
        self._subject, self._gives = subject, gives
        self._nodes = walk(body)
        self._augmented = {x.target for x in self._nodes if isinstance(x, ast.AugAssign)}
        self._holders: set[str] = set()
        known_before = -1
        while known_before < len(self._holders):
            known_before = len(self._holders)
            for node in self._nodes:
                self._follow(node)

    def _follow(self, node: ast.AST) -> None:
        match node:
            case ast.For(target, value) | ast.comprehension(target, value) if self._reaches(value):
                self._holders |= {getattr(part, "id", "") for part in ast.walk(target)}
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() | ast.Expr():
                if self._reaches(node):
                    changed = filter(None, map(stdlib.changed_in_place, ast.walk(node)))
                    self._holders |= bound_names([node]) | set(map(_root, changed))

    def _reaches(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and self._subject.builtin(node.func) in stdlib.SCALARS:
            return False
        if self._gives(node) or (isinstance(node, ast.Name) and node.id in self._holders):
            return True
        return any(map(self._reaches, ast.iter_child_nodes(node)))

    def check(self, read_again: bool) -> None:
        """A change matters only if the values are `read_again`, and that would miss it."""
        for node in self._nodes:
            if read_again and self._may_change(node):
                raise Refusal("may change one of its values", node)
            if self._tests_identity(node):
                raise Refusal("compares one of its values with `is`", node)

    def _tests_identity(self, node: ast.AST) -> bool:
        if not (isinstance(node, ast.Compare) and {ast.Is, ast.IsNot} & set(map(type, node.ops))):
            return False
        sides, outside = [node.left, *node.comparators], self._subject.outside
        unique = any(isinstance(x, ast.Constant) or isinstance(outside(x), type) for x in sides)
        return not unique and any(map(self._reaches, sides))

    def _may_change(self, node: ast.AST) -> bool:
        changed = stdlib.changed_in_place(node)
        match node:
            case ast.AugAssign(ast.Name() as target, op, value):
                adds_number = isinstance(value, ast.Constant) and not isinstance(op, ast.Mult)
                changed = None if adds_number or isinstance(op, ast.Div) else target
            case ast.Call(func) if not changed:
                return self._reaches(node) and not self._is_harmless(func)
        return changed is not None and self._reaches(changed) and not self._is_new(changed)

    def _is_harmless(self, func: ast.expr) -> bool:
        subject = self._subject
        thing = subject.constants.get(getattr(func, "id", "")) or subject.outside(func)
        if thing is print or subject.builtin(func) or stdlib.is_named_tuple(thing):
            return subject.builtin(func) not in ("setattr", "delattr")
        if isinstance(func, ast.Attribute) and func.attr in REPORTING:
            return True
        if found := unwrap(thing):
            return is_pure(found[0])
        return isinstance(func, ast.Attribute) and func.attr in _HARMLESS

    def _is_new(self, node: ast.expr) -> bool:
        """Whether this variable or attribute may hold one of the values, but never be one."""
        name, fresh = ast.unparse(node), set()
        if not (_root(node) and all(map(str.isidentifier, name.split(".")))):
            return False
        for each in self._nodes:
            if isinstance(each, ast.Assign) and self._makes_new(each.value):
                fresh.update(each.targets)
        stores = [x for x in self._nodes if isinstance(getattr(x, "ctx", None), ast.Store)]
        own = {x for x in stores if ast.unparse(x) == name} - self._augmented
        # An attribute of a variable may be a part of one of the values.
        return own <= fresh and (
            isinstance(node, ast.Name) or _root(node) not in self._subject.bound
        )

    def _makes_new(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            return self._subject.builtin(node.func).rpartition(".")[2] in stdlib.CONTAINERS
        return isinstance(node, _DISPLAYS) and not self._gives(node)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return getattr(node, "id", "")
