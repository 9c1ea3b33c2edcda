"""Which types to expect of a JSON value: those in a sample, or else those that suit its use.

Nothing here can make an answer wrong. A kernel checks each value's type, and bails out on others.
"""

import json
import math
import operator as op
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.graph import Instruction
from mapfold.compiler.rules.table import Lowering, intrinsic
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.compiler.values import Const, Value

_TYPES = (str, float, int, dict, list, bool, NoneType)
_NUMBERS = (float, int)
_ARITHMETIC = {op.add, op.sub, op.mul, op.truediv, op.floordiv, op.mod, op.pow, op.neg}
_COMPARISONS = {op.eq, op.ne, op.lt, op.le, op.gt, op.ge}
#: By the name of the function that is given the value.
_ARGUMENTS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["int", "float", "str"], (*_NUMBERS, str)),
    **dict.fromkeys(["abs", "round"], _NUMBERS),
    **dict.fromkeys(["sum", "sorted", "enumerate", "list", "set", "zip", "join"], (list,)),
    "len": (list, str),
}
#: Each try may read to the end of the line.
_MOST_TRIES = 8
_DEEPEST_WHOLE = 4
#: A value that is built whole gets code for each combination of the types within it.
_MOST_SHAPES = 8


class Examples:
    """The values at one place in the sample's documents."""

    def __init__(self, values: Sequence[Any], missing: bool = True, depth: int = 0) -> None:
        self._depth = depth
        self.values = values
        self._below: dict[tuple[type, str | int | None], Examples] = {}
        #: Whether job code has put a container in them, which they may then hold twice.
        self.may_share = False
        self._changed: dict[tuple[str, type, bool], Examples] = {}
        found = set(map(type, values))
        self.types = tuple(kind for kind in _TYPES if kind in found)
        #: Whether its key is known to be left out at times, or not known to be there.
        self.missing = missing

    def below(self, kind: type, key: str | int | None) -> "Examples":
        """Those at `key`, or at any key, of the objects or the arrays among these."""
        if (kind, key) not in self._below:
            holders = [each for each in self.values if type(each) is kind]
            found = [value for each in holders for value in _members(each, key)]
            missing = key is None or len(found) < len(holders)
            self._below[kind, key] = Examples(found, missing, self._depth + 1) if found else _NONE
        return self._below[kind, key]

    def with_member(self, key: str, kind: type, replaces: bool) -> "Examples":
        """The objects among these, once `key` has been given a value of that type."""
        held = self.below(dict, key)
        shares = self.may_share or kind in (dict, list)
        is_same = not held.missing and (held.types == (kind,) or not replaces)
        if is_same and shares == self.may_share:
            return self
        if (key, kind, replaces) not in self._changed:
            holders = (each for each in self.values if type(each) is dict)
            new = [it | {key: kind()} if replaces else {key: kind()} | it for it in holders]
            self._changed[key, kind, replaces] = Examples(new, depth=self._depth)
            self._changed[key, kind, replaces].may_share = shares
        return self._changed[key, kind, replaces]

    def layouts(self, kind: type) -> tuple[Any, ...]:
        """The objects' tuples of keys; or the arrays' lengths, or None if any length will do."""
        if kind is list and self.below(list, None).variety() <= 1:
            return (None,)
        holders: list[Any] = [each for each in self.values if type(each) is kind]
        return tuple(dict.fromkeys(tuple(each) if kind is dict else len(each) for each in holders))

    def variety(self, kind: type | None = None) -> float:
        """How many shapes, down to the last item, the values of `kind` or of any type may have."""
        if kind is None:
            return sum(self.variety(each) if each in (dict, list) else 1 for each in self.types)
        if self._depth > _DEEPEST_WHOLE:
            return math.inf
        total = 0.0
        for layout in self.layouts(kind):
            keys = range(layout) if type(layout) is int else layout or ()
            if len(keys) > MAX_PARTS or total > MAX_PARTS:
                return math.inf
            total += math.prod(self.below(kind, key).variety() for key in keys)
        return total


#: All places that the sample lacks share this, so a loop that goes ever deeper keeps one shape.
_NONE = Examples(())


def _members(holder: Any, key: str | int | None) -> Any:
    if key is None:
        return holder.values() if type(holder) is dict else holder
    with suppress(LookupError, TypeError):
        return [holder[key]]
    return []


@intrinsic
def root_examples(lowering: Lowering, where: Const) -> Value:
    """Of the documents that are the sample's "lines", or are "embedded" anywhere in them."""
    if where.value not in lowering.examples:
        read = _whole if where.value == "lines" else _embedded
        lines = lowering.sample.decode(errors="replace").replace("\r", "\n").split("\n")
        found = [document for line in lines for document in read(line)]
        lowering.examples[where.value] = Examples(found or [{}] * (read is _whole))
    return Const(lowering.examples[where.value])


def _whole(line: str) -> Iterator[Any]:
    with suppress(ValueError, RecursionError):
        yield json.loads(line)


def _embedded(line: str) -> Iterator[Any]:
    """Scalars between tabs; and objects and arrays in a log line, a CSV cell or a JSON string."""
    for field in line.split("\t"):
        yield from () if field.startswith(("{", "[")) else _whole(field)
    if '{""' in line:
        line = line.replace('""', '"')
    elif '"{\\"' in line:
        line = line[line.index('"{\\"') :].replace('\\"', '"')
    opening, decoder, end = re.compile(r"[{\[]"), json.JSONDecoder(), 0
    for _ in range(_MOST_TRIES):
        if not (found := opening.search(line, end)):
            break
        end = found.end()
        with suppress(ValueError, RecursionError):
            document, end = decoder.raw_decode(line, found.start())
            yield document


@intrinsic
def few_layouts(lowering: Lowering, examples: Const, kind: Const) -> Value:
    """Empty if such a value had better stay as its nodes, which never hold one list twice."""
    own: Examples = examples.value
    is_nested = {dict, list} & set(own.below(kind.value, None).types)
    is_few = own.variety(kind.value) <= _MOST_SHAPES and not (is_nested and lowering.is_edited)
    return Const(own.layouts(kind.value) if is_few else ())


@intrinsic
def expected_types(lowering: Lowering, examples: Const, default: Const) -> Value:
    """`default` is the type of what the job takes in place of a missing value."""
    seen: tuple[type, ...] = examples.value.types
    # Embedded examples come from all over the line, so some may belong to another `json.loads`.
    mixed = len(seen) > 1 and examples.value is lowering.examples.get("embedded")
    if seen not in ((), (NoneType,)) and not mixed:
        return Const(seen)
    if default.value in _TYPES and default.value is not NoneType:
        return Const((default.value, *seen))
    code, name = lowering.result_in_job()
    uses = list(_uses(code, name, {name}))
    # Any type can be tested for truth, so that use counts last.
    telling = [each for each in uses if each != (bool,)]
    if mixed:
        suited = {kind for each in telling for kind in (_NUMBERS if float in each else ()) + each}
        return Const(tuple(kind for kind in seen if kind in suited) or seen)
    return Const((*[*telling, *uses, (str,)][0], *seen))


def _uses(code: list[Instruction], name: str, met: set[str]) -> Iterator[tuple[type, ...]]:
    """The types that suit each use of a variable."""
    for each in code:
        if name not in each.args:
            continue
        if each.op == "move" and each.target and each.target not in met:
            yield from _uses(code, each.target, met | {each.target})
        elif each.op == "branch":
            yield (bool,)
        elif each.op == "call" and (suited := _suited(code, each, each.args.index(name))):
            yield suited


def _suited(code: list[Instruction], call: Instruction, at: int) -> tuple[type, ...]:
    callee, *_ = constants = [getattr(each, "value", None) for each in call.args]
    others = set(map(type, constants[1:]))
    if callee is ops.call_method and at == 1:
        return tuple(kind for kind in (str, dict, list) if hasattr(kind, str(constants[2])))[:1]
    if callee is ops.call_method:
        return _ARGUMENTS.get(str(constants[2]), ())
    if callee is op.getitem and at == 1:
        return (list,) if int in others else (dict,)
    if callee is op.contains and at == 1:
        return (list, str, dict)
    if callee is iter or callee is ops.unpack:
        return (list,)
    if callee in _ARITHMETIC or callee in _COMPARISONS:
        if str in others or bool in others:
            return (str,) if str in others else (bool,)
        return () if callee in (op.eq, op.ne) and others == {NoneType} else _NUMBERS
    if callee is ops.make_tuple:
        # One type, since a minimum or maximum of two would not fold in the kernel.
        return (float,) if _is_in_value(code, call, at) else (str,)
    maker = next((each for each in code if each.target == call.args[0]), None)
    if maker and maker.op == "closure":  # A comprehension.
        return (list,)
    return _ARGUMENTS.get(maker.data, ()) if maker and maker.op == "global" else ()


def _is_in_value(code: list[Instruction], making: Instruction, at: int) -> bool:
    """Whether part `at` of a tuple ends up after the key of a pair."""
    user = next((each for each in code if making.target in each.args), None)
    if user and user.op == "call" and user.args[0] == Const(ops.make_tuple):
        return _is_in_value(code, user, user.args.index(str(making.target)))
    return at == 2
