"""What a job's code may remember from one record or key to the next.

This only looks. `engines/state.py` decides how such a job runs, and `tasks/state.py` checks it.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from mapfold.analysis import classes, stdlib
from mapfold.analysis.effects import effects_of, proof_of
from mapfold.analysis.origins import Change, Effects, Outside, Proof
from mapfold.analysis.own import OwnCode
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import unwrap
from mapfold.model.events import Phase
from mapfold.model.steps import Function, Reason, Role
from mapfold.system.pickling import keep_identities

# Most jobs are proved stateless, and never need these imported.
if TYPE_CHECKING:
    from mapfold.analysis.ambient import Ambient
    from mapfold.analysis.variables import Key, Variable, Variables

#: Stands for the holder of the variables in `analysis/ambient.py`.
AMBIENT = ""
#: Code that uses these can assign a variable without naming it.
_BY_NAME = {"__dict__", "exec", "globals", "setattr", "vars"}

#: Special methods that nothing calls on a key or a value that it has been given.
_MAKERS = {"__new__", "__init__", "__post_init__", "__call__", "__enter__", "__exit__"}

_PHASES: tuple[Phase, ...] = ("map", "reduce")

#: Whose variables a task must leave as they are: its own code's, later code's, or nobody's.
Watched: TypeAlias = Literal["own", "later"] | None


class Checks(NamedTuple):
    map: Watched = None
    reduce: Watched = None


class Settled(NamedTuple):
    """The variables that a step's first records change, and no later one does."""

    step: int
    #: How many pieces of the input that takes.
    pieces: int
    #: A pickle of each key's value in a list, which is empty if the variable is deleted.
    values: bytes
    keys: tuple[Key, ...]


class Code(NamedTuple):
    """The job's code that one phase of one step runs."""

    #: Called for each record or key.
    calls: Sequence[Function] = ()
    #: What these use is declared to be per task.
    hooks: Sequence[Function] = ()
    #: Classes of which each task makes its own instance, as in mrjob. Only that is per task: the
    #: rest is as if the tasks took turns in one process.
    classes: tuple[type, ...] = ()

    @classmethod
    def of(cls, roles: Sequence[Role | None], *more: object) -> Code:
        given = list(filter(None, roles))
        calls = [*(role.call for role in given), *filter(callable, more)]
        return cls(calls, [hook for role in given for hook in role[1:] if hook])

    @property
    def roots(self) -> list[Any]:
        every = [*self.calls, *self.hooks]
        if not self.classes:
            return every
        return [*self.classes, *(getattr(each, "__func__", each) for each in every)]


class State:
    """Of some phases' code, with the variables as they are when it is first asked."""

    def __init__(self, phases: Sequence[Code], own: OwnCode, declared: bool = False) -> None:
        """If it is `declared` to be per task, it needs no care."""
        self._phases, self._own = phases, own
        self._calls = [call for code in phases for call in code.calls]
        self._hooks = [hook for code in phases for hook in code.hooks]
        self.has_code, self.has_hooks = bool(self._calls), bool(self._hooks)
        self._classes = tuple(kind for code in phases for kind in code.classes)
        #: Whether the answer is that of these very tasks in turn, rather than of one task.
        self.keeps_tasks = bool(self._classes)
        self._declared = declared

    @cached_property
    def is_absent(self) -> bool:
        """Proved from the source, which spares most jobs all else that is here."""
        return all(self._proofs)

    @cached_property
    def _proofs(self) -> list[Proof | None]:
        return list(map(proof_of, self._calls))

    @property
    def stateful_methods(self) -> Iterator[tuple[str, FunctionType]]:
        """By name, those that change a variable, of the classes that it may yield."""
        if self.is_absent:
            kinds = {kind for proof in filter(None, self._proofs) for kind in proof.classes}
        else:
            kinds = {each for each in self.variables.holders.values() if isinstance(each, type)}
        for kind in sorted(kinds - {*self._classes}, key=repr):
            for name, held in vars(kind).items():
                if name not in _MAKERS and not classes.is_generated(kind, name):
                    own = (each for each in classes.functions_of(held) if each in self._own)
                    yield from ((name, it) for it in own if effects_of(it, own=self._own).changes)

    @cached_property
    def variables(self) -> Variables:
        """All of them, even those that are per task."""
        from mapfold.analysis.variables import Variables

        return Variables([root for code in self._phases for root in code.roots], self._own)

    @cached_property
    def ambient(self) -> dict[str, Ambient]:
        from mapfold.analysis.ambient import ambient

        found = ambient(self.variables.names).items()
        return {name: each for name, each in found if not each.setters & self._hooks_use}

    @property
    def seeded(self) -> list[Ambient]:
        """The random streams that a task must go on with."""
        if self.is_absent and not self.has_hooks:
            return []
        from mapfold.analysis.ambient import ambient

        return [*ambient(set()).values()]

    @cached_property
    def per_task(self) -> set[Key]:
        owners = [found[1] for hook in self._hooks if (found := unwrap(hook))]
        return {
            key
            for key, variable in self.variables.found.items()
            if any(variable.holder is owner for owner in owners)
            or (variable.name in self._hooks_use and not _is_code(variable.value))
        }

    def holds_per_task(self, variable: Variable) -> bool:
        """For one that may be new since `per_task` was made."""
        return variable.name in self._hooks_use or self._is_owner(variable.holder)

    def may_change_within(self, variable: Variable) -> bool:
        """Whether its value may change while the name still stands for the same object."""
        if _is_code(variable.value) or variable.value is MISSING:
            return False
        if variable.contents:
            return type(variable.value) is not object
        if not isinstance(variable.value, tuple | frozenset | list | dict | set):
            return False
        return variable.name in self._unread_use or self._effects.may_change(variable.value)

    @cached_property
    def changes(self) -> list[Change]:
        """Those that the source shows, the surest first. There may be others."""
        if self.is_absent:
            return []
        unread = self.variables.functions.keys() - self._effects.functions - self._hooks_run
        others = effects_of(*sorted(unread, key=_place), own=self._own).changes.values()
        # Nothing shows that those other functions are ever called.
        found = [*self._effects.changes.values(), *(c._replace(sure=False) for c in others)]
        anew = {c.target.name for c in found if c.assigns and self._is_owner(c.target.owner)}

        def lasts(change: Change) -> bool:
            value, name, owner = change.target
            bare = name.rpartition(".")[2]
            if self._is_owner(owner):  # Then only what it takes from its class does.
                return name not in anew and getattr(type(owner), bare, None) is value
            return bare not in self._hooks_use

        if "the decimal context" in self.ambient:
            context = Outside(self.ambient["the decimal context"], "the decimal context")
            found.append(Change(context, self.first_use("getcontext", "setcontext"), True, False))
        return sorted(filter(lasts, found), key=lambda change: not change.sure)

    @property
    def certain(self) -> Reason | None:
        """What is bound to change, or may change unseen, if its line is reached."""
        shown = (described(change) for change in self.changes if change.sure)
        return next(shown, None) or next(iter(self.unseen.values()), None)

    @cached_property
    def is_possible(self) -> bool:
        if self._declared or self.is_absent:
            return False
        variables = (each for _, each in self._lasting_now())
        risky = any(each.assigned or self.may_change_within(each) for each in variables)
        return risky or bool(self.changes or self.ambient or self.variables.names & _BY_NAME)

    @property
    def writes(self) -> bool:
        """Whether the code seems to write to a file or a service, so should not run twice."""
        return self._effects.writes

    @property
    def has_traces(self) -> bool:
        """Whether a second run of the phase would find what the first has left."""
        return any(file.writable() for file in self.files) or bool(self.changes and self.writes)

    @property
    def reached(self) -> set[int]:
        """The ids of its variables' values, and of all in them that cannot be looked into."""
        variables = self.variables.found.values()
        hidden = (each for it in variables if it.contents for each in it.contents.opaque)
        return {*map(id, hidden), *(id(each.value) for each in variables)}

    @cached_property
    def unseen(self) -> dict[int, Reason]:
        """By id, the objects that may change without that showing."""
        from mapfold.analysis.fingerprints import is_inert

        found: dict[int, Reason] = {}
        for _, variable in () if self.is_absent else self._lasting_now():
            for each in variable.contents.opaque if variable.contents else ():
                kind = "an open file" if isinstance(each, io.IOBase) else type(each).__name__
                text = f"uses {variable.name} ({kind}), which may keep state"
                found.setdefault(id(each), self._at(variable)._replace(text=text))
            if stdlib.is_cached(variable.value) and self._holds_resource(variable.value):
                text = f"uses {variable.name}, whose cache holds something that may keep state"
                found.setdefault(id(variable.value), self._at(variable)._replace(text=text))
        for change in self.changes:
            target = change.target
            hidden = isinstance(target.owner, ModuleType | type) and target.owner not in self._own
            hidden |= change.assigns and is_inert(target.owner)
            if (hidden and change.sure) or stdlib.is_cached(target.value):
                found.setdefault(id(target.value), described(change))
        return found

    @cached_property
    def files(self) -> list[Any]:
        """The open ones that the code reaches."""
        variables = () if self.is_absent and not self._hooks else self.variables.found.values()
        opaque = (
            each for variable in variables if variable.contents for each in variable.contents.opaque
        )
        return [each for each in opaque if isinstance(each, io.IOBase)]

    def changed(self, variable: Variable) -> Reason:
        """Where a variable that has changed is most likely to have been."""
        for change in self.changes:
            target = change.target
            named = target.name.rpartition(".")[2] == variable.name
            if named or (target.value is variable.value and not change.assigns):
                return described(change)
        return self._at(variable)._replace(text=f"changes {variable.name}")

    def first_use(self, *names: str) -> Reason:
        """Of a function that uses one of these names; of the first function if none does."""
        functions = self.variables.functions
        for variable in self.variables.found.values():
            if variable.name in names and variable.place.file:
                return variable.place
        users = [function for function, used in functions.items() if used & set(names)]
        return Reason("", *next(map(_place, users or functions), ()))

    def _holds_resource(self, cached: Any) -> bool:
        from mapfold.analysis.resources import opens_resource

        functions = effects_of(cached.__wrapped__, own=self._own).functions
        return self._effects.may_change(cached) and opens_resource(functions)

    def _at(self, variable: Variable) -> Reason:
        return variable.place if variable.place.file else self.first_use(variable.name)

    def _lasting_now(self) -> Iterator[tuple[Key, Variable]]:
        return (each for each in self.variables.found.items() if each[0] not in self.per_task)

    def _is_owner(self, holder: object) -> bool:
        """Whether it is an object whose attributes are all per task."""
        owners = (hook.__self__ for hook in self._hooks if isinstance(hook, MethodType))
        return isinstance(holder, self._classes) or any(holder is owner for owner in owners)

    @cached_property
    def _effects(self) -> Effects:
        return effects_of(*self._calls, own=self._own)

    @cached_property
    def _hooks_run(self) -> set[FunctionType]:
        return effects_of(*self._hooks, own=self._own).functions

    @cached_property
    def _hooks_use(self) -> set[str]:
        functions = self.variables.functions
        return {name for each in self._hooks_run for name in functions.get(each, ())}

    @cached_property
    def _unread_use(self) -> set[str]:
        functions = self.variables.functions
        unread = functions.keys() - self._effects.functions
        return {name for function in unread for name in functions[function]}


class JobState:
    """The state of each phase of a job, and what of it has settled."""

    def __init__(self, steps: Sequence[tuple[Code, Code]], declared: bool) -> None:
        """`steps` has the code of each step's two phases."""
        self._phases = [code for step in steps for code in step]
        self._own = OwnCode(root for code in self._phases for root in code.roots)
        self._declared = declared
        self._states: dict[object, State] = {}
        self.settled: list[Settled] = []
        #: For each of those, the values that it replaced, and whether later code reads one.
        self._replaced: list[tuple[Variables, dict[Key, Any], bool]] = []

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def of(self, step: int, phase: Phase) -> State:
        at = 2 * step + (phase == "reduce")
        if at not in self._states:
            self._states[at] = State(self._phases[at : at + 1], self._own, self._declared)
        return self._states[at]

    def after(self, step: int, phase: Phase) -> State:
        """Of all the later phases together."""
        return self._from(2 * step + (phase == "reduce") + 1)

    @property
    def whole(self) -> State:
        return self._from(0)

    def _from(self, first: int) -> State:
        if (first,) not in self._states:
            # A hook may read what an earlier phase has left, so here it counts as any other code.
            phases = [Code([*c.calls, *c.hooks], (), c.classes) for c in self._phases[first:]]
            self._states[first,] = State(phases, self._own, self._declared)
        return self._states[first,]

    @property
    def is_possible(self) -> bool:
        return any(state.is_possible for state in self._each())

    @property
    def needs_one_process(self) -> Reason | None:
        """Why the job does, if that is plain before any step has run."""
        states = (state for state in self._each() if state.keeps_tasks and state.is_possible)
        return next(filter(None, (state.certain for state in states)), None)

    def is_repeatable(self, role: Role) -> bool:
        """Whether calling it once more, or once less, can make no difference to other calls."""
        state = State([Code.of([role])], self._own)
        return not (state.has_hooks or state.is_possible or (not state.is_absent and state.writes))

    def _each(self) -> list[State]:
        return [self.of(step, phase) for step in range(len(self._phases) // 2) for phase in _PHASES]

    def adopt_methods(self) -> set[int]:
        """Count in each phase's code the stateful methods of the objects that may be yielded to it.

        Its own code need not name their class: `sum(values)` calls `__radd__`. Returns the steps
        whose reducers have gained some.
        """
        methods: list[tuple[str, FunctionType]] = []
        steps = set()
        states = [] if self._declared else self._each()
        for at, (code, state) in enumerate(zip(self._phases, states)):
            called = [
                it for name, it in methods if name[:2] == "__" or name in state.variables.names
            ]
            if called and code.calls:
                self._phases[at] = code._replace(calls=[*code.calls, *called])
                self._states.clear()
                steps |= {at // 2} if at % 2 else set()
            methods += state.stateful_methods if at + 1 < len(states) else ()
        return steps

    def keep_identities(self) -> None:
        """Have the job's sentinels come out of a pickle as themselves."""
        states = self._each()
        if not all(state.is_absent for state in states):
            # A value is taken as it was when yielded, so one that changes must be copied.
            still = not any(state.changes for state in states)
            keep_identities(self.whole.variables.unique(with_attributes=still))

    @property
    def is_shared(self) -> bool:
        """Whether a variable has settled that later code reads, and so was planned too early."""
        return any(is_shared for _, _, is_shared in self._replaced)

    def settle(self, settled: Settled, is_shared: bool = False) -> None:
        values = {key: (held or [MISSING])[0] for key, held in pickle.loads(settled.values).items()}
        variables = self.whole.variables
        self._replaced.append((variables, _swap(variables, values), is_shared))
        self.settled.append(settled)
        self._states.clear()

    def unsettle(self, step: int = 0) -> None:
        """Go back to the state that this step began with."""
        while self.settled and self.settled[-1].step >= step:
            self.settled.pop()
            _swap(*self._replaced.pop()[:2])
            self._states.clear()

    @contextmanager
    def unsettled(self) -> Iterator[int]:
        """Go back for a while, to before the latest settling. Gives how many pieces that took."""
        variables, old, _ = self._replaced[-1]
        # The very same objects must return, since a kernel may have their addresses.
        new = _swap(variables, old)
        yield self.settled[-1].pieces
        _swap(variables, new)


def _swap(variables: Variables, values: dict[Key, Any]) -> dict[Key, Any]:
    """Assign `values`, and return those that they replace."""
    from mapfold.analysis.ambient import ambient

    variables.refresh()
    old, others = {}, ambient()
    for key, value in values.items():
        if key[0] == AMBIENT:
            old[key] = others[key[1]].get()
            others[key[1]].set(value)
        else:
            old[key] = variables.found[key].value if key in variables.found else MISSING
            if value is not old[key]:
                variables.assign(key, value)
    return old


def described(change: Change) -> Reason:
    return change.place._replace(text=f"changes {change.target.name}")


def _is_code(value: object) -> bool:
    """A built-in method is not: it leads to its object."""
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | None)
    return isinstance(value, FunctionType | type | ModuleType)


def _place(function: FunctionType) -> tuple[str, int]:
    return function.__code__.co_filename, function.__code__.co_firstlineno
