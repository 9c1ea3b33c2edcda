"""Sets of characters. CPython's matcher says what each holds, under the pattern's flags."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from mapfold.compiler.runtime.core.machine import MAX_PARTS

#: In a set of bits, one for each ASCII character, this one stands for all the others.
WIDE = 1 << 128
NARROW = WIDE - 1
EVERY = WIDE | NARROW

_ASCII = "".join(map(chr, range(128)))
_HIGH_BYTES = NARROW << 128
#: The only characters outside ASCII that IGNORECASE takes for ASCII letters.
_LIKE_ASCII = "\u0130\u0131\u017f\u212a"

parser: Any = re._parser  # type: ignore[attr-defined]
_CATEGORIES = {parser.CATEGORIES["\\" + letter][1][0][1]: "\\" + letter for letter in "dDsSwW"}
_MEANINGFUL = (re.IGNORECASE | re.ASCII | re.DOTALL).value


class NotNative(Exception):
    """This pattern is for CPython's matcher."""


class Characters:
    """With WIDE in `bits`, it holds all that is not ASCII; or if `mixed`, what `ask` says."""

    def __init__(
        self, bits: int, ascii: bool, ask: Callable[[str], Any] | None = None, mixed: bool = False
    ) -> None:
        self.bits = bits & NARROW if ascii else bits
        self.ask = ask
        self.wide = self.bits > NARROW
        self.mixed = mixed and self.wide
        inside = bits & NARROW | _HIGH_BYTES * (self.wide and not mixed)
        outside = inside ^ (NARROW if ascii else NARROW | _HIGH_BYTES)
        #: The bytes that are members without asking; if `inverted`, the others.
        self.ranges = min(_ranges(inside), _ranges(outside), key=len)
        self.inverted = self.ranges != _ranges(inside)
        self.flags = bytes([inside >> byte & 1 for byte in range(256)])
        if len(self.ranges) > MAX_PARTS:
            raise NotNative


def _ranges(bits: int) -> tuple[tuple[int, int], ...]:
    return tuple([(run.start(), run.end() - 1) for run in re.finditer("1+", f"{bits:b}"[::-1])])


@cache
def characters(op: Any, operand: Any, flags: int, ascii: bool) -> Characters:
    """Of one of the parser's items that match a single character."""
    ask = re.compile(_spelled(op, operand), flags & _MEANINGFUL)
    bits = sum([1 << ord(each) for each in ask.findall(_ASCII)])
    answers = {ask.match(each) is not None for each in "é" + _LIKE_ASCII}
    members = operand if op is parser.IN else [(op, operand)]
    mixed = len(answers) > 1 or not all(_is_narrow(kind, each, flags) for kind, each in members)
    return Characters(bits | WIDE * (mixed or True in answers), ascii, ask.match, mixed)


def word_characters(flags: int, ascii: bool) -> Characters:
    word = ((parser.CATEGORY, parser.CATEGORY_WORD),)
    return characters(parser.IN, word, flags & (re.ASCII | re.UNICODE).value, ascii)


def _spelled(op: Any, operand: Any) -> str:
    match op.name:
        case "LITERAL":
            return f"\\U{operand:08x}"
        case "NOT_LITERAL":
            return f"[^\\U{operand:08x}]"
        case "RANGE":
            return "-".join([_spelled(parser.LITERAL, point) for point in operand])
        case "IN":
            return f"[{''.join([_spelled(*each) for each in operand])}]"
        case "CATEGORY":
            return _CATEGORIES[operand]
    return {"ANY": ".", "NEGATE": "^"}[op.name]


def _is_narrow(op: Any, operand: Any, flags: int) -> bool:
    """Whether it names only ASCII characters."""
    if op is parser.CATEGORY:
        return bool(flags & re.ASCII.value)
    return operand is None or bool((operand[1] if op is parser.RANGE else operand) < 128)
