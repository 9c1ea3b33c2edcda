"""A function as a list of simple instructions, with labels and live variables.

op       args                 data            effect
move     value                                target = value
global                        name            target = a global, closure or built-in constant
call     callee, arguments    Spelling        target = the result; operators are calls too
closure  captured values      Graph           target = a nested function
keep     parameter                            a move that is no use of it
others   copies of parameters name            target = the classes held by variables but `name`
iterates variable                             target = whether it holds an iterator of ours
branch   condition            (yes, no)
jump                          label
loop                          Loop            begins each turn of a loop
latch                         Loop            ends each turn; the only jump backwards
next     iterator             label           target = its next item, or go to the label
yield    value
delegate iterable                             target = what is left for `yield from` to loop over
return   value
raise    exception
refuse                                        something outside the subset
"""

import ast
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from mapfold.compiler.values import Const

#: A variable's name, or a constant.
Operand: TypeAlias = str | Const


class Label:
    __slots__ = ("position",)
    position: int


class Handler(NamedTuple):
    label: Label
    #: The variable that gets the exception.
    variable: str
    #: Whether it, or one around it, may run when a suspended generator is dropped.
    sees_exit: bool = False


class Loop:
    def __init__(self, name: str, iterator: str | None) -> None:
        #: A variable in which the lowering keeps this loop's versions.
        self.name = name
        self.iterator = iterator
        self.head, self.latch, self.exit = Label(), Label(), Label()
        self.assigned: set[str] = set()
        #: Whether it may be left before its iterator is used up.
        self.leaves_early = False


class Spelling(NamedTuple):
    """For each argument of a call: None if it is positional, "*" if spread, else its keyword."""

    names: tuple[str | None, ...]


class Instruction(NamedTuple):
    op: str
    target: str | None
    args: tuple[Operand, ...]
    data: Any
    node: ast.AST
    handler: Handler | None


class Graph:
    #: If so, it trusts the methods in `ownership.KNOWN_BY_NAME` to be the standard ones.
    changes_containers = False

    def __init__(
        self,
        parameters: ast.arguments,
        captured: tuple[str, ...],
        code: list[Instruction],
        labels: list[Label],
        eager: bool,
    ) -> None:
        self.parameters = parameters
        self.captured = captured
        self.code = code
        #: Whether a generator runs up to its first loop when it is made, as an expression does.
        self.eager = eager
        self.is_generator = any(each.op == "yield" for each in code)
        self.joins = {label.position for label in labels}
        #: What a suspended generator may change.
        self.varying = {name for each in code if each.op == "loop" for name in each.data.assigned}

    @cached_property
    def live(self) -> list[set[str]]:
        """For each position, the variables that may yet be read."""
        return _liveness(self.code)


def successors(position: int, instruction: Instruction) -> list[int]:
    op, data = instruction.op, instruction.data
    if op == "branch":
        return [data[0].position, data[1].position]
    if op in ("jump", "latch"):
        return [(data if op == "jump" else data.head).position]
    if op in ("return", "raise", "refuse"):
        return []
    return [position + 1, data.position] if op == "next" else [position + 1]


def _liveness(code: list[Instruction]) -> list[set[str]]:
    live: list[set[str]] = [set()] * len(code)
    _flow(code, live, 0, len(code))
    # What is live at the top of a loop is complete after one pass. Now carry it round.
    end = 0
    for position, each in enumerate(code):
        if each.op == "loop" and position >= end:
            end = each.data.latch.position + 1
            while _flow(code, live, position, end):
                pass
    return live


def _flow(code: list[Instruction], live: list[set[str]], start: int, end: int) -> bool:
    """One pass backwards. Whether the top of a loop has changed."""
    changed = False
    for position in range(end - 1, start - 1, -1):
        op, target, args, data, _, handler = each = code[position]
        onward = [position + 1] if op == "call" else successors(position, each)
        names = live[onward[0]].copy() if onward else set()
        names.discard(target)
        if len(onward) > 1:
            names |= live[onward[1]]
        for name in args:
            if type(name) is str:
                names.add(name)
        if handler:
            names |= live[handler.label.position] - {handler.variable}
        if op == "latch":
            names.add(data.name)
        elif op == "loop" and names != live[position]:
            changed = True
        live[position] = names
    return changed
