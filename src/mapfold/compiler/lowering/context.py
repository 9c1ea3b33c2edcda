"""The state of one module's lowering, and how calls are made."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from mapfold.analysis.own import OwnCode, is_mapfold
from mapfold.analysis.syntax import unwrap
from mapfold.compiler.frontend.graph import Instruction, Spelling
from mapfold.compiler.llvm import Block, Function, Module
from mapfold.compiler.lowering.guards import Guards
from mapfold.compiler.lowering.outlining import call_outlined
from mapfold.compiler.lowering.routines import Routine, Suspended, bind, routine_of, unrolled
from mapfold.compiler.lowering.walk import FINISHED, Outcomes, Receiver, Result, Walk, suspend
from mapfold.compiler.rules import dispatch
from mapfold.compiler.values import (
    Const,
    SetsAttribute,
    Struct,
    Unsupported,
    Value,
    Withheld,
    pack,
    parts_of,
)
from mapfold.model.steps import Reason, SetsState
from mapfold.system.memory import Buffer
from mapfold.system.plugins import load

if TYPE_CHECKING:
    from mapfold.compiler.foreign.calls import ForeignCalls

#: Compiling more instructions than this would take seconds.
MAX_STEPS = 60_000
_MAX_DEPTH = 48
#: Enough for a function that calls itself on the parts of a nested tuple.
_MAX_RECURSION = 3
_SNIPPET_WIDTH = 50
_STANDARD_LIBRARY = (ast.__file__.removesuffix("ast.py"), "<frozen")


class TooComplex(Exception):
    """Ends the whole compilation, where Unsupported ends one path."""


class Lowering:
    def __init__(self, lanes: int) -> None:
        self.module = Module()
        self.lanes = lanes
        self.code = Function(Module(), "nothing")
        self.routine: Routine | None = None
        #: Where an abandoned record goes. None outside `attempt`.
        self.bail_block: Block | None = None
        self.steps = 0
        #: Whether the generator being resumed may be dropped before its end.
        self.may_drop = False
        #: The places in job code where records always bail out.
        self.refusals: list[Reason] = []
        #: Each time that a path ended in one: the function that it was in, and the job's place.
        self.dead_ends: list[tuple[Routine | None, Any]] = []
        #: None until a profile of the job's calls has been taken.
        self.foreign: ForeignCalls | None = None
        #: By the codecs of a key and a value that are yielded: one such value.
        self.pairs: dict[Any, Value] = {}
        #: For `Grouped.literals`.
        self.literals: set[tuple[Any, Any]] = set()
        #: Whether any record can get to the end of the last `attempt`.
        self.succeeds = False
        self.counters: list[str] = []
        #: Made once a counter's name is computed.
        self.computed_counters: Buffer | None = None
        #: None unless the kernel may keep tallies; and the attributes of constants that it reads.
        self.tallies: dict[tuple[int, str, str], Any] | None = None
        self.attributes_read: set[tuple[int, str]] = set()
        #: Whether the owner's pairs go straight to be sorted by key.
        self.shuffles = False
        #: Whether later code may change its values, and so tell one list from two equal ones.
        self.is_edited = False
        #: See `rules/estimates.py`.
        self.is_estimating = self.refuses_effects = False
        self.guards = Guards()
        #: The mapper or reducer. It may change a list that it is given, since nobody else has it.
        self.owner: FunctionType | None = None
        self.outlined: dict[Any, Any] = {}
        #: Objects that rules have made. Code is lowered several times, and must find the same ones.
        self.made: dict[Any, Any] = {}
        #: By id, the constants that were taken apart into the fields of a Native class.
        self.opened: dict[int, Any] = {}
        #: Some of the input, and what `rules/examples.py` has read from it.
        self.sample = b""
        self.examples: dict[str, Any] = {}
        self.blamed: tuple[Routine, ast.AST] | None = None
        self._stack: list[Routine] = []
        self.at: tuple[Routine, ast.AST] | None = None

    @cached_property
    def _own(self) -> OwnCode:
        return OwnCode([self.owner])

    def export(self, name: str, function: Callable[..., int], *constants: Any) -> Reason | None:
        """Make `int64 name(state)`, which returns `function(*constants)`; or say why not."""
        self.code = code = Function(self.module, name)
        try:
            for code.block, value in self.outcomes(self.run(function, *map(Const, constants))):
                code.do(f"ret {code.typed(value)}")
        except (TooComplex, Unsupported) as problem:
            return self.reason(str(problem))
        except RecursionError:
            return self.reason("is nested too deeply")
        return None

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Lower code only to learn its types, and throw it away."""
        before = self.module, self.code, self.bail_block, self.outlined
        self.module, self.outlined = Module(is_trial=True), dict(self.outlined)
        self.code = Function(self.module, "trial")
        self.bail_block = self.code.new_block()
        try:
            yield
        finally:
            self.module, self.code, self.bail_block, self.outlined = before

    # Keeping track

    def enter(self, routine: Routine) -> None:
        if self.steps > MAX_STEPS:
            raise TooComplex("is too long, or has too many combinations of types, to compile")
        repeats = 0 if routine.trusted else self._stack.count(routine)
        if len(self._stack) >= _MAX_DEPTH or repeats >= _MAX_RECURSION:
            raise Unsupported("calls itself")
        self._stack.append(routine)
        self.routine = routine

    def leave(self, caller: Routine | None) -> None:
        self._stack.pop()
        self.routine = caller

    def visit(self, routine: Routine, node: ast.AST) -> None:
        """Note the line for reasons to name. In a library, or in mapfold, that is the caller's."""
        outermost = next(each for each in self._stack if not each.trusted)
        library = routine.function.__code__.co_filename.startswith(_STANDARD_LIBRARY)
        if routine is outermost or not library:
            self.at = routine, node
        if routine.function in self._own or (
            self.blamed is None and not is_mapfold(routine.function.__code__.co_filename)
        ):
            self.blamed = routine, node

    def result_in_job(self) -> tuple[list[Instruction], str]:
        """The job code that is being lowered, and its variable for the result in the making."""
        code, node = (self.at[0].graph.code, self.at[1]) if self.at else ([], None)
        making = [each for each in code if each.node is node and each.op in ("call", "next")]
        turns = [each for each in making if each.op == "next"]
        return code, str((turns or making)[-1].target) if making else ""

    @property
    def trusted(self) -> bool:
        return self.routine is None or self.routine.trusted

    @property
    def ints_wrap(self) -> bool:
        return self.routine is None or self.routine.ints_wrap

    def outer_value(self, reading: Instruction) -> Result:
        assert self.routine
        function, name = self.routine.function, reading.data
        names = function.__globals__
        fetch: Callable[[], Any]
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            fetch = partial(getattr, cell, "cell_contents")
        else:
            fetch = partial(_global, names, function.__builtins__, name)
        if self.foreign and not self.trusted and self.foreign.constancy.is_assigned(name):
            return self.foreign.outer_value(reading, fetch)
        return self.outside(self.fetched(fetch, name))

    def outside(self, held: Any) -> Value:
        """What a variable, attribute or default holds: a constant, unless it is late data."""
        if type(held) is not Withheld:
            return Const(held)
        read = self.run(load("mapfold.compiler.library.side_data:late_value"), Const(held.side))
        if len(outcomes := self.outcomes(read)) != 1:
            held.misread()
        self.code.block, value = outcomes[0]
        return value

    def constant(self, fetch: Callable[[], Any], name: str) -> Const:
        return Const(self.fetched(fetch, name))

    def fetched(self, fetch: Callable[[], Any], name: str) -> Any:
        """What `fetch` gives now. If job code is asking, a guard notices if that changes."""
        try:
            value = fetch()
        except (KeyError, ValueError, AttributeError):
            raise Unsupported(f"uses {name}, which is not defined") from None
        if self.routine and not self.trusted:
            if self.foreign and self.foreign.constancy.is_assigned(name):
                raise Unsupported(f"reads {name}, which a call may assign")
            file = self.routine.function.__code__.co_filename
            # A standard module's cache does not count as state, so no guard would check it.
            if isinstance(value, dict | list | set) and file.startswith(_STANDARD_LIBRARY):
                raise Unsupported
            self.guards.add(fetch, value)
        return value

    # Leaving the kernel

    def bail(self) -> Outcomes:
        assert self.bail_block, "only code inside `attempt` can bail out"
        self.code.jump(self.bail_block)
        return []

    def bail_if(self, condition: str) -> None:
        assert self.bail_block, "only code inside `attempt` can bail out"
        onward = self.code.new_block()
        self.code.branch(condition, self.bail_block, onward, rare=True)
        self.code.block = onward

    def refuse(self, problem: Unsupported) -> None:
        if self.bail_block is None:
            raise problem
        reason = self.reason(str(problem))
        reason = SetsState(*reason) if isinstance(problem, SetsAttribute) else reason
        self.dead_ends.append((self.routine, self.at))
        if reason not in self.refusals:
            self.refusals.append(reason)
        self.bail()

    def reason(self, text: str) -> Reason:
        if self.blamed is None:
            return Reason(text or "is not a Python function")
        routine, node = self.blamed
        if not text and isinstance(node, ast.Call):
            text = f"calls {getattr(node.func, 'attr', None) or _snippet(node.func)}"
        file, line = routine.function.__code__.co_filename, getattr(node, "lineno", None)
        return Reason(text or f"uses `{_snippet(node)}`", file, line)

    # Calls

    def outcomes(self, result: Result) -> Outcomes:
        return result if type(result) is list else [(self.code.block, result)]  # type: ignore[list-item]

    def call_spelled(self, callee: Value, args: list[Value], spelling: Spelling | None) -> Result:
        if spelling is None:
            return self.call(callee, args)
        positional: list[Value] = []
        named = {}
        for at, (name, value) in enumerate(zip(spelling.names, args), 1):
            if name is None:
                positional.append(value)
            elif name != "*":
                named[name] = value
            elif (parts := parts_of(value)) is not None:
                positional += parts
            elif at == len(args) and not named:
                return dispatch.apply_spread(self, callee, positional, value)
            else:
                raise Unsupported
        return self.call(callee, positional, named)

    def call(
        self, callee: Value, args: Sequence[Value], named: dict[str, Value] | None = None
    ) -> Result:
        named = named or {}
        if self.foreign and (screened := self.foreign.screen(callee, [*args, *named.values()])):
            return screened
        if isinstance(callee, Struct) and isinstance(callee.kind, Routine):
            captured = dict(zip(callee.kind.graph.captured, callee.parts))
            return self._start(callee.kind, captured | bind(self, callee.kind, args, named))
        if not isinstance(callee, Const):
            raise Unsupported
        target = callee.value
        if (result := dispatch.apply(self, target, args, named)) is not None:
            return result
        if isinstance(target, partial):
            self.guards.add(None, (*target.args, *target.keywords.values()))
            keywords: dict[str, Value] = {name: Const(v) for name, v in target.keywords.items()}
            return self.call(
                Const(target.func), [*map(Const, target.args), *args], keywords | named
            )
        if isinstance(target, MethodType):
            return self.call(Const(target.__func__), [Const(target.__self__), *args], named)
        if (found := unwrap(target)) is None:
            raise Unsupported
        function, owner = found
        if self.foreign and not self.foreign.constancy.may_inline(function):
            raise Unsupported
        return self.run(function, *([] if owner is None else [callee]), *args, **named)

    def run(self, function: Any, /, *args: Value, **named: Value) -> Result:
        """Call a Python function, with no rule for it in the way."""
        routine = routine_of(function, function is self.owner)
        variables = bind(self, routine, args, named)
        if not routine.trusted:
            for default in (
                *(function.__defaults__ or ()),
                *(function.__kwdefaults__ or {}).values(),
            ):
                self.guards.add(None, default)
        elif hasattr(function, "outlined"):
            return call_outlined(self, routine, variables)
        return self._start(routine, variables)

    def _start(self, routine: Routine, variables: dict[str, Value]) -> Result:
        graph = routine.graph
        if graph.is_generator and not graph.eager:
            return suspend(routine, 0, variables)
        return Walk(self, routine, starting=graph.is_generator).run(0, variables)

    def dropping(self, may: bool, lower: Callable[..., Any], *arguments: Any) -> Any:
        """Call `lower`, noting whether its generators `may` be abandoned before their end."""
        outer = self.may_drop
        self.may_drop |= may
        try:
            return lower(*arguments)
        finally:
            self.may_drop = outer

    def advance(self, iterator: Value) -> Result:
        """Each outcome is a tuple of the next item and the rest of the iterator, or FINISHED."""
        assert isinstance(iterator, Struct)
        if isinstance(iterator.kind, Suspended):
            return self.resume(iterator, None)
        if not iterator.parts:
            return FINISHED
        if self.steps > MAX_STEPS:
            raise TooComplex("is too long to compile")
        return pack(iterator.parts[0], unrolled(iterator.parts[1:]))

    def resume(self, generator: Struct, receiver: Receiver | None) -> Outcomes:
        routine, position, names, _ = generator.kind
        return Walk(self, routine, receiver).run(position, dict(zip(names, generator.parts)))


def _global(names: dict[str, Any], builtins: dict[str, Any], name: str) -> Any:
    return names[name] if name in names else builtins[name]


def _snippet(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return text if len(text) <= _SNIPPET_WIDTH else text[:_SNIPPET_WIDTH] + "..."
