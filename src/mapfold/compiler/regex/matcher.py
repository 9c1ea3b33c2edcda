"""One native function for each use of a pattern. It tries things in the order that CPython does.

Each node is emitted with the block to go to if it fails, and gives the block that makes it try
its next way of matching: the same block, if it has no other way that could help. What a node must
remember is in registers. Only a Loop needs a stack, which grows down from the end of the arena.
"""

import operator as op
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from mapfold.compiler.llvm import TYPES, Block, Function
from mapfold.compiler.regex import tree
from mapfold.compiler.regex.classes import EVERY, NARROW, WIDE, Characters, NotNative
from mapfold.compiler.regex.tree import ACCEPT, AT_END, Ahead, Nodes, ahead
from mapfold.compiler.rules.table import Lowering, intrinsic
from mapfold.compiler.runtime.core.machine import Ptr
from mapfold.compiler.runtime.text import scanning
from mapfold.compiler.values import FALSE, NONE, Const, Scalar, Value, type_of


class Search(NamedTuple):
    pattern: re.Pattern[str]
    #: The Pattern method: match, fullmatch, search or finditer.
    method: str
    #: Each match is written as a row, with the address and size of each of these. A group that
    #: took no part is empty, and lies just before the subject.
    groups: tuple[int, ...]
    ascii: bool


@intrinsic
def write_matches(lowering: Lowering, search: Const, *arguments: Value) -> Value:
    """Takes the subject's start and end, where rows go, and the most matches, or 0 for all.

    Returns the end of the rows, or null if the arena is full.
    """
    if lowering.module.is_trial:
        return Scalar(Ptr, "poison")
    if search.value not in lowering.outlined:
        caller = lowering.code, lowering.bail_block
        try:
            lowering.outlined[search.value] = _Matcher(lowering, search.value).name
        finally:
            lowering.code, lowering.bail_block = caller
    code = lowering.code
    passed = ", ".join(["ptr %state", *map(code.typed, arguments)])
    return code.value(Ptr, f"call ptr @{lowering.outlined[search.value]}({passed})")


class _Variable:
    """Stack memory, which LLVM makes a register."""

    def __init__(self, code: Function, value: Value) -> None:
        self._code, self.kind = code, type_of(value)
        self._ref = code.slot(self, TYPES[self.kind])
        self.set(value)

    def get(self) -> Value:
        return self._code.value(self.kind, f"load {TYPES[self.kind]}, ptr {self._ref}")

    def set(self, value: Value) -> None:
        self._code.do(f"store {self._code.typed(value)}, ptr {self._ref}")


class _Matcher:
    def __init__(self, lowering: Lowering, search: Search) -> None:
        self.name = f"{search.method}.{len(lowering.module.functions)}"
        self._lowering, self._search, self._ascii = lowering, search, search.ascii
        self._code = lowering.code = code = Function(lowering.module, self.name, [Ptr] * 3 + [int])
        code.result = "ptr"
        lowering.bail_block = code.new_block()
        lowering.bail_block.lines.append("ret ptr null")
        self._begin, self._end, out, limit = code.parameters
        self._nodes = tree.tree_of(search.pattern, search.ascii) or ()
        self._out, self._left = _Variable(code, out), _Variable(code, limit)
        self._at, self._stack = _Variable(code, self._begin), _Variable(code, self._begin)
        #: If this attempt fails, so would any that begins up to here.
        self._tried = _Variable(code, self._begin)
        self._marks = {
            group: (_Variable(code, self._begin), _Variable(code, self._begin))
            for group in search.groups
        }
        #: What the nodes remember, in the order they were emitted.
        self._memory: list[_Variable] = []
        self._emit_attempts()

    def _emit_attempts(self) -> None:
        code, method, first = self._code, self._search.method, tree.leading(self._nodes)
        roams = method in ("search", "finditer") and first != tree.Anchor("start")
        nowhere = self._value(op.sub, self._begin, 1)
        previous = _Variable(code, nowhere)
        attempt, missed, done = self._here(), code.new_block(), code.new_block()
        if roams and (bits := ahead(self._nodes, ACCEPT).bits) != EVERY:
            self._skip(bits ^ EVERY)
        start = self._at.get()
        self._tried.set(start)
        self._stack.set(self._value(scanning.empty_stack))
        for mark in (mark for pair in self._marks.values() for mark in pair):
            mark.set(nowhere)
        whole = method == "fullmatch"
        retry = self._sequence(self._nodes, AT_END if whole else ACCEPT, missed)
        if whole:
            self._require(retry, op.eq, self._at, self._end)
        elif method == "finditer":  # An empty match is not found twice.
            self._require(retry, op.ne, self._at, previous)
        for group, marks in self._marks.items():
            span = marks if group else (start, self._at)
            self._out.set(self._value(scanning.write_span, self._out, self._stack, *span))
        if method == "finditer":
            previous.set(start)
            self._left.set(self._value(op.sub, self._left, 1))
            self._require(attempt, op.eq, self._left, 0)
        code.jump(done)
        code.block = missed
        if roams:
            self._advance(done, scanning.after_character, self._tried, self._end, self._ascii)
        code.jump(attempt if roams else done)
        code.block = done
        code.do(f"ret {code.typed(self._out.get())}")

    # Emitting. An operand is a Value, a _Variable or a plain constant.

    def _outcomes(self, function: Callable[..., Any], *operands: Any) -> Any:
        values = [
            each.get()
            if isinstance(each, _Variable)
            else each
            if isinstance(each, Scalar | Const)
            else Const(each)
            for each in operands
        ]
        return self._lowering.outcomes(self._lowering.call(Const(function), values))

    def _value(self, function: Callable[..., Any], *operands: Any) -> Any:
        ((self._code.block, value),) = self._outcomes(function, *operands)
        return value

    def _require(self, fail: Block, test: Callable[..., Any], *operands: Any) -> None:
        code, onward = self._code, self._code.new_block()
        for code.block, value in self._outcomes(test, *operands):
            if isinstance(value, Const):
                code.jump(fail if value == FALSE else onward)
            else:
                code.branch(code.ref(value), onward, fail)
        code.block = onward

    def _advance(self, fail: Block, step: Callable[..., Ptr | None], *operands: Any) -> None:
        """Move to the place that `step` gives, or fail if that is None."""
        code, onward = self._code, self._code.new_block()
        for code.block, value in self._outcomes(step, *operands):
            if value != NONE:
                self._at.set(value)
            code.jump(fail if value == NONE else onward)
        code.block = onward

    def _skip(self, bits: int) -> None:
        try:
            members = Characters(bits, self._ascii)
        except NotNative:
            return
        self._advance(self._code.block, scanning.run, members, self._at, self._end, 0, None)

    def _here(self) -> Block:
        self._code.jump(block := self._code.new_block())
        self._code.block = block
        return block

    def _aside(self) -> tuple[Block, Block]:
        """Begin a block that only backtracking reaches. Gives it, and where matching goes on."""
        onward = self._here()
        self._code.block = self._code.new_block()
        return self._code.block, onward

    def _resume(self, target: Block, onward: Block) -> None:
        self._code.jump(target)
        self._code.block = onward

    def _remember(self, value: Value) -> _Variable:
        self._memory.append(_Variable(self._code, value))
        return self._memory[-1]

    # Nodes. `rest` is what follows.

    def _sequence(self, nodes: Nodes, rest: Ahead, fail: Block) -> Block:
        following = []
        for node in reversed(nodes):
            following.append(rest)
            rest = ahead((node,), rest)
        for node in nodes:
            fail = getattr(self, f"_{type(node).__name__}")(node, following.pop(), fail)
        return fail

    def _Literal(self, node: tree.Literal, rest: Ahead, fail: Block) -> Block:
        self._advance(fail, scanning.literal, node.text, self._at, self._end)
        return fail

    def _Anchor(self, node: tree.Anchor, rest: Ahead, fail: Block) -> Block:
        word = [node.word] if node.word else []
        test = getattr(scanning, f"at_{node.name}")
        self._require(fail, test, self._begin, self._at, self._end, *word)
        return fail

    def _Run(self, node: tree.Run, rest: Ahead, fail: Block) -> Block:
        members, least, most, lazy = node
        if lazy:
            return self._lazy_run(members, rest, fail)
        start = self._at.get()
        self._advance(fail, scanning.run, members, start, self._end, least, most)
        if most is None and node is tree.leading(self._nodes):
            self._tried.set(self._at.get())
        if least == most or rest.sure or not members.bits & rest.bits:
            return fail
        first = self._remember(start)
        last = self._remember(start)
        top = self._here()
        last.set(self._at.get())
        retry, onward = self._aside()
        self._advance(fail, scanning.give_back, first, last, least, not members.wide)
        self._resume(top, onward)
        return retry

    def _lazy_run(self, members: Characters, rest: Ahead, fail: Block) -> Block:
        top = self._here()
        if passed := members.bits & ~rest.bits & (NARROW if members.mixed else NARROW | WIDE):
            self._skip(passed)
        last = self._remember(self._at.get())
        retry, onward = self._aside()
        self._advance(fail, scanning.run, members, last, self._end, 1, 1)
        self._resume(top, onward)
        return retry

    def _Group(self, node: tree.Group, rest: Ahead, fail: Block) -> Block:
        if node.number not in self._marks:
            return self._sequence(node.body, rest, fail)
        marks, start = self._marks[node.number], self._remember(self._at.get())
        fail = self._sequence(node.body, rest, fail)
        outermost = any(node is each for each in self._nodes)  # Any match will set it again.
        before = [] if outermost else [self._remember(mark.get()) for mark in marks]
        marks[0].set(start.get())
        marks[1].set(self._at.get())
        retry, onward = self._aside()
        for mark, old in zip(marks, before):
            mark.set(old.get())
        self._resume(fail, onward)
        return retry

    def _Choice(self, node: tree.Choice, rest: Ahead, fail: Block) -> Block:
        code, start, taken = self._code, self._remember(self._at.get()), self._remember(Const(0))
        onward, cases = code.new_block(), []
        for number, alternative in enumerate(node.alternatives):
            other = code.new_block()
            cases.append(f"i64 {number}, label %{self._sequence(alternative, rest, other).name}")
            taken.set(Const(number))
            self._resume(onward, other)
            self._at.set(start.get())
        self._resume(fail, retry := code.new_block())
        code.do(f"switch {code.typed(taken.get())}, label %{fail.name} [{' '.join(cases)}]")
        code.block = onward
        return retry

    def _Loop(self, node: tree.Loop, rest: Ahead, fail: Block) -> Block:
        """Each turn pushes what the body remembered of the turn before."""
        code, count = self._code, self._remember(Const(0))
        left_at = self._remember(self._at.get())
        more, body, undo, leave, back = (code.new_block() for _ in range(5))
        head = self._here()
        if node.lazy:
            self._require(leave, op.lt, count, node.least)
        self._resume(more, body)
        older = len(self._memory)
        after = Ahead(ahead(node.body, ACCEPT).bits | rest.bits, rest.sure and node.least < 2)
        retry_body = self._sequence(node.body, after, undo)
        saved = [self._at, *self._memory[older:]]
        self._resume(head, more)
        if node.most is not None:
            self._require(back if node.lazy else leave, op.lt, count, node.most)
        for each in saved:
            self._stack.set(self._value(scanning.push, self._stack, self._out, each))
        count.set(self._value(op.add, count, 1))
        self._resume(body, undo)
        for each in reversed(saved):
            each.set(self._value(scanning.top, self._stack, each.kind))
            self._stack.set(self._value(op.add, self._stack, 8))
        count.set(self._value(op.sub, count, 1))
        if not node.lazy:
            self._require(leave, op.lt, count, node.least)
        self._resume(back, back)
        self._require(fail, op.gt, count, 0)
        self._resume(retry_body, leave)
        if not node.lazy:
            return back
        left_at.set(self._at.get())
        retry, onward = self._aside()
        self._at.set(left_at.get())
        self._resume(more, onward)
        return retry

    def _Atomic(self, node: tree.Atomic | tree.Look, rest: Ahead, fail: Block) -> Block:
        stack = self._stack.get()
        self._sequence(node.body, ACCEPT, fail)
        self._stack.set(stack)
        return fail

    def _Look(self, node: tree.Look, rest: Ahead, fail: Block) -> Block:
        at, missed = self._at.get(), self._code.new_block() if node.negated else fail
        if node.behind:
            self._advance(missed, scanning.behind, self._begin, at, node.behind, self._ascii)
        self._Atomic(node, rest, missed)
        if node.negated:
            self._resume(fail, missed)
        self._at.set(at)
        return fail
