"""Finding jobs whose answer depends on how work is divided between tasks and processes.

mrjob's default runner runs every task in one process, so a reducer there can read what the mappers
left in a global. In separate processes such a job would give another answer, and no error.
"""

import ast
import sys
from collections import deque
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from mapfold.analysis import stdlib
from mapfold.analysis.effects import is_stateless
from mapfold.analysis.scopes import bound_names, parameter_names
from mapfold.analysis.syntax import definition, unwrap
from mapfold.compat.mrjob.package.job import MRJob
from mapfold.compat.mrjob.package.step import PARTS, MRStep
from mapfold.model.steps import Reason

_ASKING = {"environ", "environb", "get_jobconf_value", "getenv", "jobconf_from_env"}
_HOMES = (type, ModuleType)
_CONTAINERS = (list, dict, set, deque)


def shared_state(job: MRJob, steps: list[MRStep]) -> Reason | None:
    """The first place where code that a task runs changes something that outlives the task."""
    for scope in _reached(job, [type(job).__init__, *(s[name] for s in steps for name in PARTS)]):
        for node in scope.nodes:
            if changed := scope.changed_by(node):
                return Reason(f"changes {ast.unparse(changed)}", scope.file, changed.lineno)
    return None


def minds_files(job: MRJob, step: MRStep) -> bool:
    """Whether the mapper may notice where a file ends: it keeps state, or asks for the name."""
    hooks = [type(job).__init__, type(job).load_args, step["mapper_init"]]
    if not step["mapper_init"] and not step["mapper_final"] and is_stateless(step["mapper"]):
        mapping = []
    elif step["mapper_final"] or not (found := unwrap(step["mapper"])) or not definition(found[0]):
        return True
    else:
        mapping = [node for scope in _reached(job, [step["mapper"]]) for node in scope.nodes]
    preparing = [node for scope in _reached(job, hooks) for node in scope.nodes]
    names = {getattr(n, "id", None) or getattr(n, "attr", None) for n in mapping + preparing}
    targets = filter(None, map(stdlib.changed_in_place, mapping))
    changed = [part for target in targets for part in ast.walk(target)]
    return bool(names & _ASKING) or any(getattr(part, "id", "") == "self" for part in changed)


def _reached(job: MRJob, callees: list[Any]) -> Iterator["_Scope"]:
    """These functions, and all of the user's that they name."""
    methods = [getattr(job, name) for name in dir(type(job)) if _is_method(job, name)]
    own = {name for method in methods for name in _set_on_self(method)}
    pending, seen = list(callees), set()
    for callee in pending:
        if (found := unwrap(callee)) is None or found[0] in seen:
            continue
        seen.add(function := found[0])
        if _is_library(function) or (tree := definition(function)) is None:
            continue
        yield (scope := _Scope(function, tree, job, own))
        pending += [
            scope.lasting(n) for n in scope.nodes if isinstance(n, ast.Name | ast.Attribute)
        ]
        # It may call those that it overrides, or one that it decorates.
        pending += [vars(kind).get(function.__name__) for kind in type(job).__mro__]
        pending.append(getattr(function, "__wrapped__", None))


def _is_library(function: FunctionType) -> bool:
    package = stdlib.origin(function)[0]
    installed = "-packages" in function.__code__.co_filename
    return installed or package == "mapfold" or package in sys.stdlib_module_names


def _is_method(job: MRJob, name: str) -> bool:
    return isinstance(getattr(type(job), name, None), FunctionType)


def _set_on_self(method: Any) -> Iterator[str]:
    found = unwrap(method)
    tree = definition(found[0]) if found and not _is_library(found[0]) else None
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Assign(targets):
                parts = (part for target in targets for part in getattr(target, "elts", [target]))
                yield from (part.attr for part in parts if isinstance(part, ast.Attribute))


class _Scope:
    def __init__(self, function: FunctionType, tree: ast.FunctionDef, job: MRJob, own: set[str]):
        self._function = function
        self._job = job
        self._own = own
        self.file = function.__code__.co_filename
        self.nodes = nodes = list(ast.walk(tree))
        self._globals = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
        self._locals = {*parameter_names(tree.args), *bound_names(tree.body)} - self._globals

    def lasting(self, node: ast.expr) -> Any:
        """The global or class attribute that an expression stands for or lies within."""
        match node:
            case ast.Attribute(_, "__class__") | ast.Call(ast.Name("type"), [ast.Name("self")]):
                return type(self._job)
            case ast.Name("cls"):
                return type(self._job)
            case ast.Name(name) if name not in self._locals:
                return stdlib.outer_value(self._function, name)
            case ast.Attribute(ast.Name("self"), name) if name not in self._own:
                return stdlib.attribute(type(self._job), name)
            case ast.Attribute(owner, name) if isinstance(home := self.lasting(owner), _HOMES):
                return stdlib.attribute(home, name)
            case ast.Subscript(container) | ast.Call(ast.Attribute(container, "setdefault")):
                return self.lasting(container)
        return stdlib.MISSING

    def changed_by(self, node: ast.AST) -> ast.expr | None:
        match node:
            case ast.Name(name, ast.Store()) if name in self._globals:
                return node
            case ast.Attribute(owner, _, ast.Store()) if isinstance(self.lasting(owner), type):
                return node
        target = stdlib.changed_in_place(node)
        return target if target and isinstance(self.lasting(target), _CONTAINERS) else None
