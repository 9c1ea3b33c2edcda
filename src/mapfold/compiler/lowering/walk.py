"""Walking one graph, and emitting its code for each combination of shapes that gets there.

An operation may have several *outcomes*: `int(text)` gives an int or raises ValueError, and
`pattern.match` gives a match or None. Each outcome goes on as a path of its own, so no variable
ever has a type that is in doubt. Positions are visited in order, so all the paths to a join have
arrived before any goes on.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from mapfold.compiler.frontend.graph import Instruction, Loop, Operand
from mapfold.compiler.llvm import Block
from mapfold.compiler.lowering.joins import LoopVersion, Path, Variables, merge
from mapfold.compiler.lowering.routines import Routine, Suspended, Unrolled
from mapfold.compiler.values import (
    NONE,
    Caught,
    Const,
    Raised,
    Scalar,
    Struct,
    Unsupported,
    Value,
    pack,
)

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

#: Each is an open block, and the value or the Raised constant there.
Outcomes: TypeAlias = list[tuple[Block, Value]]
#: A lone Value is one outcome, in the current block.
Result: TypeAlias = Value | Outcomes
#: Takes each value that a generator yields, and returns the blocks in which to go on.
Receiver: TypeAlias = Callable[[Value], list[Block]]

#: What resuming a generator gives when it has no more.
FINISHED = Const(StopIteration)

_MAX_LOOP_VERSIONS = 40
_OBVIOUS = (bool, int, str, type(None))


def is_raised(value: Value) -> bool:
    return type(value) is Const and type(value.value) is Raised


def is_iterator(value: Value) -> bool:
    return type(value) is Struct and type(value.kind) in (Suspended, Unrolled)


def suspend(routine: Routine, position: int, variables: Variables) -> Struct:
    """A generator that will go on at `position`, or at its loop's top if only jumps lie between.

    It then has the same shape after every item, so the loop that consumes it is compiled once.
    """
    graph = routine.graph
    while (each := graph.code[position]).op in ("jump", "latch") or (
        each.op == "move"
        and each.target not in graph.live[position + 1]
        and type(each.args[0]) is Const
    ):
        label = each.data.head if each.op == "latch" else each.data
        position = label.position if label else position + 1
    names = tuple(sorted(n for n in graph.live[position] if n in variables and n[0] != "@"))
    fixed = frozenset(at for at, name in enumerate(names) if name not in graph.varying)
    kind = Suspended(routine, position, names, fixed)
    return Struct(kind, tuple([variables[name] for name in names]))


class Walk:
    """With a `receiver`, a generator runs to its end. Without, each `yield` is an outcome."""

    def __init__(
        self,
        lowering: "Lowering",
        routine: Routine,
        receiver: Receiver | None = None,
        starting: bool = False,
    ) -> None:
        self._lowering = lowering
        self._routine = routine
        self._graph = routine.graph
        self._receiver = receiver
        self._foreign = None if routine.trusted else lowering.foreign
        #: Whether to stop, with the generator as the outcome, at the first loop or yield.
        self._starting = starting
        self._waiting: dict[int, list[Path]] = {}
        self._outcomes: Outcomes = []

    def run(self, position: int, variables: Variables) -> Outcomes:
        lowering = self._lowering
        code, caller = lowering.code, lowering.routine
        lowering.enter(self._routine)
        try:
            self._follow(position, variables)
            while self._waiting:
                position = min(self._waiting)
                paths = self._waiting.pop(position)
                if len(paths) > 1:
                    paths = list(merge(code, paths, self._graph.live[position]))
                for code.block, variables in paths:
                    self._follow(position, variables)
        finally:
            lowering.leave(caller)
        return self._outcomes

    def _follow(self, position: int, variables: Variables) -> None:
        """Emit instructions until this path ends, forks, or must wait for others."""
        lowering, graph, trusted = self._lowering, self._graph, self._routine.trusted
        while True:
            instruction = graph.code[position]
            lowering.steps += 1
            if not trusted:
                lowering.visit(self._routine, instruction.node)
            try:
                if not _OPS[instruction.op](self, position, instruction, variables):
                    return
            except Unsupported as problem:
                lowering.refuse(problem)
                return
            position += 1
            if position in graph.joins:
                self._arrive(position, lowering.code.block, variables)
                return

    def _arrive(self, position: int, block: Block, variables: Variables) -> None:
        """Paths that already know which way a branch goes take it before they are merged."""
        while True:
            op, _, args, data, _, _ = self._graph.code[position]
            if op == "jump":
                position = data.position
                continue
            known = variables.get(args[0]) if op == "branch" else None  # type: ignore[arg-type]
            if not (type(known) is Const and type(known.value) in _OBVIOUS):
                break
            position = data[not known.value].position
        self._waiting.setdefault(position, []).append(Path(block, variables))

    def _read(self, position: int, operand: Operand, variables: Variables) -> Value:
        if not isinstance(operand, str):
            return operand
        if operand not in variables:
            raise Unsupported(f"may read {operand} before it is set")
        value = variables[operand]
        if not self._routine.trusted and is_iterator(value):
            # Our iterators are immutable, so a second use would start from the first item again.
            instruction = self._graph.code[position]
            again = operand in self._graph.live[position + 1] and operand != instruction.target
            if again or instruction.op == "closure" or instruction.args.count(operand) > 1:
                raise Unsupported("uses an iterator twice")
        return value

    def _settle(self, position: int, result: Result, variables: Variables) -> bool:
        """Assign an instruction's result. True if the one path goes straight on."""
        instruction = self._graph.code[position]
        target = instruction.target or "%"
        if type(result) is Scalar or type(result) is Struct:
            variables[target] = result
            return True
        outcomes = self._returning(result, instruction, variables)
        if len(outcomes) == 1:
            self._lowering.code.block, variables[target] = outcomes[0]
            return True
        for block, value in outcomes:
            self._arrive(position + 1, block, {**variables, target: value})
        return False

    def _returning(self, result: Result, at: Instruction, variables: Variables) -> Outcomes:
        """The outcomes that are not exceptions. The others go to their handler."""
        outcomes = []
        for block, value in self._lowering.outcomes(result):
            if not (isinstance(value, Const) and is_raised(value)):
                outcomes.append((block, value))
            elif at.handler:
                caught = {**variables, at.handler.variable: Const(Caught(*value.value))}
                self._arrive(at.handler.label.position, block, caught)
            else:
                self._outcomes.append((block, value))
        return outcomes

    def _move(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        variables[str(instruction.target)] = self._read(position, instruction.args[0], variables)
        return True

    def _global(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        return self._settle(position, self._lowering.outer_value(instruction), variables)

    def _call(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        callee, *args = [
            each if type(each) is Const else self._read(position, each, variables)
            for each in instruction.args
        ]
        call: Callable[..., Result] = self._lowering.call_spelled
        how = instruction.data
        if self._foreign:
            call, how = self._foreign.operate, instruction
        if instruction.handler is None:
            result = call(callee, args, how)
        else:
            result = self._lowering.dropping(True, call, callee, args, how)
        return self._settle(position, result, variables)

    def _closure(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        routine = self._routine._replace(graph=instruction.data, nested=True)
        captured = [self._read(position, each, variables) for each in instruction.args]
        variables[str(instruction.target)] = Struct(routine, tuple(captured))
        return True

    def _keep(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        variables[str(instruction.target)] = variables[str(instruction.args[0])]
        return True

    def _iterates(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        held = variables.get(str(instruction.args[0]), NONE)
        variables[str(instruction.target)] = Const(is_iterator(held))
        return True

    def _others(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        from mapfold.compiler.kinds import classes_in

        routine = self._routine
        # Whatever takes the mapper's own pairs copies them. Any other loop may keep what it gets.
        if self._graph.is_generator and (
            routine.nested or routine.function is not self._lowering.owner
        ):
            raise Unsupported("changes an object in a generator")
        names = self._graph.live[position] - {instruction.data}
        held = classes_in(tuple([variables[name] for name in names if name in variables]))
        variables[str(instruction.target)] = Const(held)
        return True

    def _branch(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        code, (yes, no) = self._lowering.code, instruction.data
        condition = self._read(position, instruction.args[0], variables)
        result: Result = condition
        if self._foreign and type(condition) is not Scalar:
            result = self._foreign.truth(condition)
        elif not (type(condition) is Scalar and condition.type is bool):
            result = self._lowering.call(Const(operator.truth), [condition])
        for code.block, truth in self._returning(result, instruction, variables):
            if isinstance(truth, Const):
                self._arrive((yes if truth.value else no).position, code.block, dict(variables))
                continue
            blocks = code.new_block(), code.new_block()
            code.branch(code.ref(truth), *blocks)
            self._arrive(yes.position, blocks[0], dict(variables))
            self._arrive(no.position, blocks[1], dict(variables))
        return False

    def _jump(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        self._arrive(instruction.data.position, self._lowering.code.block, variables)
        return False

    def _loop(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        loop: Loop = instruction.data
        if self._starting:
            return self._end(suspend(self._routine, position, variables))
        iterator = variables.get(loop.iterator or "")
        if isinstance(iterator, Struct) and isinstance(iterator.kind, Unrolled):
            variables.pop(loop.name, None)
        else:
            variables[loop.name] = Const([])
            variables.update(self._new_version(loop, variables))
        return True

    def _latch(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        loop: Loop = instruction.data
        code = self._lowering.code
        known = variables.get(loop.name)
        if not isinstance(known, Const):  # Unrolled, or resumed in the middle of a turn.
            self._arrive(loop.head.position, code.block, variables)
            return False
        for version in known.value:
            if version.admits(variables):
                version.enter(variables)
                return False
        if len(known.value) >= _MAX_LOOP_VERSIONS:
            raise Unsupported("has a loop in which types keep changing")
        at_top = self._new_version(loop, variables)
        self._arrive(loop.head.position + 1, code.block, at_top)
        return False

    def _new_version(self, loop: Loop, variables: Variables) -> Variables:
        assigned = loop.assigned & self._graph.live[loop.head.position]
        version = LoopVersion(self._lowering.code, variables, sorted(assigned))
        variables[loop.name].value.append(version)  # type: ignore[union-attr]
        return dict(version.variables)

    def _next(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        name = str(instruction.args[0])
        leaves_early = self._graph.code[position - 1].data.leaves_early
        result = self._lowering.dropping(leaves_early, self._lowering.advance, variables[name])
        for block, value in self._returning(result, instruction, variables):
            if isinstance(value, Struct):
                item, rest = value.parts
                after = {**variables, str(instruction.target): item, name: rest}
                self._arrive(position + 1, block, after)
            else:
                self._arrive(instruction.data.position, block, dict(variables))
        return False

    def _yield(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        if self._starting:
            return self._end(suspend(self._routine, position, variables))
        value = self._read(position, instruction.args[0], variables)
        if self._receiver is None:
            if instruction.handler and instruction.handler.sees_exit and self._lowering.may_drop:
                raise Unsupported("yields under a bare `except` to a loop that may stop early")
            return self._end(pack(value, suspend(self._routine, position + 1, variables)))
        return self._settle(position, [(b, NONE) for b in self._receiver(value)], variables)

    def _delegate(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        if self._starting:
            return self._end(suspend(self._routine, position, variables))
        items = self._read(position, instruction.args[0], variables)
        if self._receiver and isinstance(items, Struct) and isinstance(items.kind, Suspended):
            caught = instruction.handler is not None
            outcomes = self._lowering.dropping(caught, self._lowering.resume, items, self._receiver)
            left: Outcomes = [(b, value if is_raised(value) else pack()) for b, value in outcomes]
            return self._settle(position, left, variables)
        return self._settle(position, items, variables)

    def _return(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        if self._starting:
            return self._end(suspend(self._routine, position, variables))
        value = self._read(position, instruction.args[0], variables)
        return self._end(FINISHED if self._graph.is_generator else value)

    def _raise(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        exception = self._read(position, instruction.args[0], variables)
        held: Any = exception.value if isinstance(exception, Const) else None
        kind = held.kind if isinstance(held, Caught) else held
        # A generator would turn StopIteration into another error.
        if not (isinstance(kind, type) and issubclass(kind, Exception)) or kind is StopIteration:
            self._lowering.bail()
        elif self._routine.trusted or isinstance(kind.__init__, type(Exception.__init__)):
            self._returning(Const(Raised(kind)), instruction, variables)
        else:
            raise Unsupported
        return False

    def _refuse(self, position: int, instruction: Instruction, variables: Variables) -> bool:
        raise Unsupported

    def _end(self, value: Value) -> bool:
        self._outcomes.append((self._lowering.code.block, value))
        return False


_NAMES = "move global call closure branch jump loop latch next yield delegate return raise refuse"
_OPS = {name: getattr(Walk, f"_{name}") for name in [*_NAMES.split(), "keep", "iterates", "others"]}
