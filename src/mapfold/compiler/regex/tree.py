"""A pattern as a tree, from the standard library's parser, and what can be known of its parts."""

import re
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from mapfold.compiler.regex.classes import (
    EVERY,
    WIDE,
    Characters,
    NotNative,
    characters,
    parser,
    word_characters,
)

Nodes: TypeAlias = tuple["Node", ...]


class Literal(NamedTuple):
    text: str


class Run(NamedTuple):
    """A repeat of one character. `least` is 0, 1 or `most`; a lazy one is always `*?`."""

    members: Characters
    least: int
    most: int | None
    lazy: bool = False


class Loop(NamedTuple):
    """Any other repeat. Its body never matches the empty string."""

    body: Nodes
    least: int
    most: int | None
    lazy: bool


class Choice(NamedTuple):
    alternatives: tuple[Nodes, ...]


class Group(NamedTuple):
    number: int
    body: Nodes


class Anchor(NamedTuple):
    #: start, line_start, end, last_line_end, line_end, boundary or no_boundary.
    name: str
    word: Characters | None = None


class Look(NamedTuple):
    """A lookaround, which begins `behind` characters back."""

    body: Nodes
    behind: int
    negated: bool


class Atomic(NamedTuple):
    body: Nodes


Node: TypeAlias = Literal | Run | Loop | Choice | Group | Anchor | Look | Atomic

_SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
#: Without MULTILINE, and with it.
_ANCHORS = {
    "AT_BEGINNING": ("start", "line_start"),
    "AT_BEGINNING_STRING": ("start", "start"),
    "AT_END": ("last_line_end", "line_end"),
    "AT_END_STRING": ("end", "end"),
    "AT_BOUNDARY": ("boundary", "boundary"),
    "AT_NON_BOUNDARY": ("no_boundary", "no_boundary"),
}
_NEWLINE = 1 << ord("\n")
_MAX_NODES = 400


@cache
def parsed(pattern: re.Pattern[str]) -> Any:
    with warnings.catch_warnings(action="ignore"):  # `re.compile` has given them.
        return parser.parse(pattern.pattern, pattern.flags & ~re.DEBUG.value)


@cache
def tree_of(pattern: re.Pattern[str], ascii: bool) -> Nodes | None:
    """For subjects that are all ASCII, or for any. None if it is for CPython's matcher."""
    try:
        return _Builder(ascii).sequence(parsed(pattern), pattern.flags)
    except (NotNative, UnicodeEncodeError):
        return None


class _Builder:
    """Refuses constructs in which CPython's groups may keep text from a failed attempt."""

    def __init__(self, ascii: bool) -> None:
        self._ascii = ascii
        self._nodes = self._groups = 0

    def sequence(self, items: Any, flags: int) -> Nodes:
        nodes: list[Node] = []
        for op, operand in items:
            for node in self._item(op, operand, flags):
                if isinstance(node, Literal) and nodes and isinstance(nodes[-1], Literal):
                    nodes[-1] = Literal(nodes[-1].text + node.text)
                else:
                    nodes.append(node)
        self._nodes += len(nodes)
        if self._nodes > _MAX_NODES:
            raise NotNative
        return tuple(nodes)

    def _item(self, op: Any, operand: Any, flags: int) -> Nodes:
        if op.name == "LITERAL":
            text = chr(operand).encode().decode()  # Refuses a surrogate.
            if not flags & re.IGNORECASE.value or (text.isascii() and not text.isalpha()):
                return (Literal(text),)
        if op.name in _SINGLE:
            return (Run(self._characters(op, operand, flags), 1, 1),)
        if op.name in _REPEATS:
            return self._repeat(op.name, operand, flags)
        if op.name == "BRANCH":
            return (Choice(tuple([self.sequence(each, flags) for each in operand[1]])),)
        if op.name == "SUBPATTERN" and not operand[1] & parser.TYPE_FLAGS:
            number, added, removed, items = operand
            body = self.sequence(items, (flags | added) & ~removed)
            self._groups += bool(number)
            return (Group(number, body),) if number else body
        if op.name == "AT" and operand.name in _ANCHORS:
            name = _ANCHORS[operand.name][bool(flags & re.MULTILINE.value)]
            word = word_characters(flags, self._ascii) if "boundary" in name else None
            return (Anchor(name, word),)
        if op.name in ("ASSERT", "ASSERT_NOT"):
            direction, items = operand
            behind = items.getwidth()[0] if direction < 0 else 0
            return (Look(self._without_groups(items, flags), behind, op.name == "ASSERT_NOT"),)
        if op.name == "ATOMIC_GROUP":
            return (Atomic(self._without_groups(operand, flags)),)
        raise NotNative

    def _characters(self, op: Any, operand: Any, flags: int) -> Characters:
        return characters(op, tuple(operand) if op.name == "IN" else operand, flags, self._ascii)

    def _without_groups(self, items: Any, flags: int) -> Nodes:
        before, body = self._groups, self.sequence(items, flags)
        if self._groups > before:
            raise NotNative
        return body

    def _repeat(self, name: str, operand: Any, flags: int) -> Nodes:
        least, most, items = operand
        most, lazy = None if most == parser.MAXREPEAT else most, name == "MIN_REPEAT"
        if len(items) == 1 and items[0][0].name in _SINGLE and not (lazy and most):
            members = self._characters(items[0][0], items[0][1], flags)
            runs: Nodes = (Run(members, least, most, lazy and most is None),)
            if least != most and least > (not lazy):
                rest = Run(members, 0, most and most - least, lazy)
                runs = Run(members, least, least), rest
            return (Atomic(runs),) if name == "POSSESSIVE_REPEAT" else runs
        if name == "POSSESSIVE_REPEAT":
            raise NotNative
        body = self.sequence(items, flags)
        if (least, most) == (0, 1):
            return (Choice(((), body) if lazy else (body, ())),)
        if not items.getwidth()[0]:
            raise NotNative
        return (Loop(body, least, most, lazy),)


class Ahead(NamedTuple):
    """What is known of the rest of a pattern, from some place in it."""

    #: It can match only before one of these characters, or at the end.
    bits: int
    #: Whether it matches anywhere.
    sure: bool


ACCEPT, AT_END = Ahead(EVERY, True), Ahead(0, False)


def ahead(nodes: Nodes, rest: Ahead) -> Ahead:
    for node in reversed(nodes):
        rest = _before(node, rest)
    return rest


def _before(node: Node, rest: Ahead) -> Ahead:
    match node:
        case Literal(text):
            return Ahead(1 << ord(text[0]) if text[0].isascii() else WIDE, False)
        case Run() | Loop():
            bits = node.members.bits if isinstance(node, Run) else ahead(node.body, ACCEPT).bits
            return Ahead(bits, False) if node.least else Ahead(bits | rest.bits, rest.sure)
        case Choice(alternatives):
            bits, sure = 0, False
            for each in alternatives:
                first = ahead(each, rest)
                bits, sure = bits | first.bits, sure or first.sure
            return Ahead(bits, sure)
        case Group(_, body):
            return ahead(body, rest)
        case Atomic(body):
            return Ahead(ahead(body, rest).bits, False)
        case Anchor("end" | "line_end" | "last_line_end"):
            return Ahead(rest.bits & _NEWLINE, False)
    return Ahead(rest.bits, False)


def leading(nodes: Nodes) -> Node | None:
    """What every match begins with."""
    first = nodes[0] if nodes else None
    return leading(first.body) if isinstance(first, Group) else first


def as_runs(nodes: Nodes, merged: bool) -> Characters | None:
    r"""The set, if the matches are just its longest runs, as for `[a-z]+` or `\b\w+\b`.

    With `merged`, matches that touch may count as one.
    """
    inner = [node for node in nodes if not (isinstance(node, Anchor) and node.name == "boundary")]
    match inner:
        case [Run(members, 1, None, False)]:
            words = [node.word for node in nodes if isinstance(node, Anchor)]
            return members if all(word is members for word in words) else None
        case [Run(members, 1, _, False)] if merged and len(nodes) == 1:
            return members
    return None


def certain_groups(items: Any) -> Iterator[int]:
    """Of a `parsed` pattern, groups that take part in every match."""
    for op, operand in items:
        if op.name == "SUBPATTERN":
            yield operand[0] or 0
            yield from certain_groups(operand[3])
        elif op.name == "MAX_REPEAT" and operand[0]:
            yield from certain_groups(operand[2])
