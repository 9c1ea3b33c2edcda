"""Code that could tell a copy of a value from the value, which travels as a copy.

It can by changing one and looking again, by changing a part that the value holds twice, or by
comparing one with `is`.
"""

import ast
from collections.abc import Sequence
from enum import Enum
from types import FunctionType

from mapfold.analysis.effects import effects_of
from mapfold.analysis.origins import Effects
from mapfold.analysis.scopes import walk
from mapfold.analysis.syntax import definition, unwrap
from mapfold.model.errors import UsageError
from mapfold.model.steps import Function, Reason
from mapfold.planner.state import Code, JobState
from mapfold.system.pickling import keeps_identity

_UNIQUE = (type, FunctionType, Enum, bool, type(None), type(...), type(NotImplemented))


def edits_of(
    steps: Sequence[tuple[Code, Code]], state: JobState
) -> list[tuple[Reason | None, Reason | None, Reason | None]]:
    """For each step: `StepPlan.rereads`, and the two of `StepPlan.edited`."""
    found = []
    edit: Reason | None = None
    for number, (mapping, reducing) in reversed(list(enumerate(steps))):
        after_reducer, rereads = edit, None
        # In mrjob a value comes anew from JSON each time.
        if reducing.calls and not reducing.classes:
            effects = effects_of(reducing.calls[0])
            _check_identities(effects, state)
            edit = _tells_twins(effects) or edit
            if place := effects.edit or effects.leak or _among_values(effects):
                rereads = _worded(place) if _reads_again(reducing.calls[0]) else None
        found.append((rereads, edit, after_reducer))
        if number and mapping.calls and not mapping.classes:
            effects = effects_of(mapping.calls[0], whole_arguments=True)
            _check_identities(effects, state)
            edit = _tells_twins(effects) or edit
    return found[::-1]


def _among_values(effects: Effects) -> Reason | None:
    return next((place for place, other in effects.identity_tests.items() if not other), None)


def _tells_twins(effects: Effects) -> Reason | None:
    """Where it could tell one object that a value holds twice from two equal ones."""
    if not effects.edit and (place := _among_values(effects)):
        return place._replace(text="uses `is` on a value that may hold one object twice")
    return _worded(effects.edit)


def _worded(place: Reason | None) -> Reason | None:
    return place and place._replace(text="changes a value that may hold one object twice")


def _check_identities(effects: Effects, state: JobState) -> None:
    """Refuse `value is NAME` if other code may yield NAME, and its copy is not the same object."""
    for place, other in effects.identity_tests.items():
        if other is None or isinstance(other.value, _UNIQUE) or keeps_identity(other.value):
            continue
        variables = state.whole.variables
        names = {each.name for each in variables.found.values() if each.value is other.value}
        users = {function for function, used in variables.functions.items() if used & names}
        if users - effects.functions:
            advice = f"Use ==, or write {other.name} = object()"
            problem = f"compares a value to {other.name} with `is`, but values arrive as copies"
            raise UsageError(str(place._replace(text=f"{problem}. {advice}")))


def _reads_again(reducer: Function) -> bool:
    """False if all that it does with its values is one loop, besides asking their number."""
    found = unwrap(reducer)
    tree = definition(found[0]) if found else None
    if tree is None or tree.args.vararg or len(tree.args.args) < 2:
        return True
    name, nodes = tree.args.args[-1].arg, walk(tree.body)
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    for node in nodes:
        match node:
            case ast.Call(ast.Name("len"), [ast.Name() as counted]) if counted in uses:
                uses.remove(counted)
    loops = [node.iter for node in tree.body if isinstance(node, ast.For)]
    return len(uses) != 1 or uses[0] not in loops
