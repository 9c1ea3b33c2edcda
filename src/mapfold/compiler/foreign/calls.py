"""Lowering an operation of job code: natively if that works, and otherwise as a foreign call.

Only a site that the profile has seen run becomes one. Any other still bails out, which costs no
code, and is how the profile comes to see it.
"""

import ast
import marshal
import operator as op
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, cast

from mapfold.analysis import stdlib
from mapfold.analysis.classes import is_enum, is_named
from mapfold.analysis.ownership import consumes
from mapfold.analysis.syntax import code_objects
from mapfold.compiler.codecs.base import Codec, any_wrapped, codec_for, codec_for_object, walk
from mapfold.compiler.foreign import journal, objects
from mapfold.compiler.foreign.constancy import Constancy
from mapfold.compiler.foreign.instrumenting import CALL, ITEM, OUTER
from mapfold.compiler.foreign.objects import Object
from mapfold.compiler.foreign.profile import Profile, Site
from mapfold.compiler.foreign.timing import timed
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.graph import Instruction
from mapfold.compiler.library.dicts import Display
from mapfold.compiler.lowering.context import Lowering
from mapfold.compiler.lowering.outcomes import gathered, then
from mapfold.compiler.lowering.walk import Outcomes, Result, is_raised
from mapfold.compiler.rules.constants import is_plain
from mapfold.compiler.rules.objects import as_native
from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import Ptr, built
from mapfold.compiler.runtime.text.strings import Str
from mapfold.compiler.values import (
    NONE,
    Caught,
    Const,
    Scalar,
    Struct,
    Unsupported,
    Value,
    is_native,
    pack,
    parts_of,
    type_of,
)
from mapfold.model.steps import Reason

#: These look at their caller's variables, or at the exception that it is handling.
_NEEDS_A_FRAME = {"locals", "globals", "vars", "dir", "eval", "exec", "super", "breakpoint", "id"}
_NEEDS_THE_ERROR = {"exception", "exc_info", "format_exc", "print_exc"}
_LOOKS_UP_THE_STACK = {"_getframe", "currentframe", "stack_info", "stacklevel", "query", "eval"}
#: Kernels are compiled for the decimal context, time zone and locale that they find.
_CHANGES_SETTINGS = {"setcontext", "tzset", "setlocale"}
_COUNTS = {"count", "increment_counter"}
#: A copy of one of these is as good as the original, or is watched as a loan.
_COPIED_FROM = ("builtins", "datetime", "decimal", "uuid")
#: Each kind of result is a path of its own.
_MOST_KINDS = 4
_STAND_IN = """
try: result = {}
except BaseException: result = failure()
return checked(result) if kept else result
"""
_CHANGING = (Const(ops.mutate), Const(op.setitem))
#: In operations that CPython interprets; and in calls.
_COST_OF_A_CALL, _COST_OF_A_COPY, _COST_OF_A_LOAN = 4, 3, 15
_METHODS = (ops.call_method, ops.mutate, ops.split_fields)


def is_object(value: Value) -> bool:
    return type(value) is Struct and value.kind is Object


class ForeignCalls:
    def __init__(self, lowering: Lowering, profile: Profile) -> None:
        self._lowering = lowering
        self._profile = profile
        self._journal = Const(profile.journal)
        self._lender = journal.Lender(profile.journal)
        self.constancy = Constancy(profile)
        self._lines_run = profile.lines_run()
        self._stand_ins: dict[Any, Any] = {}
        #: By site, what one of its calls costs beyond the callee's own time, in plain calls.
        self._weights: dict[Site, int] = {}
        #: The places that call CPython.
        self.places: list[Reason] = []

    # What the lowering asks

    def screen(self, callee: Value, args: Sequence[Value]) -> Result | None:
        """Rules know nothing of Objects. Refuse one to any that might do more than pass it on."""
        if not any(map(is_object, args)):
            return None
        target: Any = callee.value if isinstance(callee, Const) else None
        if target is ops.require_immutable:
            return args[0]  # The foreign call works in place, as CPython does.
        if target is op.is_ or target is op.is_not:
            if NONE in args:
                return None
            both = [self._object(each) if self._has_identity(each) else each for each in args]
            if all(map(is_object, both)):
                return self._lowering.run(objects.is_same, *both, Const(target is op.is_))
        if isinstance(target, FunctionType | MethodType | None):
            return None
        if isinstance(target, type) and (is_native(target) or target in self._profile.own):
            return None
        asked = args[-1].value if target is isinstance and isinstance(args[-1], Const) else None
        if self._lowering.trusted and (
            target is getattr or (is_native(asked) and asked is not Str)
        ):
            return None
        raise Unsupported

    def steady(self, value: Value) -> Value:
        """An Object in place of a constant that a call may change."""
        if not isinstance(value, Const):
            return value
        held = value.value.__self__ if isinstance(value.value, BuiltinMethodType) else value.value
        is_outside = held is not value.value or self._lowering.guards.holds(held)
        return self._object(value) if is_outside and self.constancy.may_change(held) else value

    def outer_value(self, instruction: Instruction, fetch: Callable[[], Any]) -> Result:
        """Of a name that a call may assign."""
        site = self._site(instruction, OUTER)
        self._note_place()
        return self._call(site, "function()", [], fetch)

    def truth(self, value: Value) -> Result:
        if not is_object(value := self.steady(value)):
            return self._lowering.call(Const(op.truth), [value])
        self._note_place()
        return self._call(self._profile.truth_site, "function(a0)", [value])

    def operate(self, callee: Value, args: list[Value], instruction: Instruction) -> Result:
        lowering = self._lowering
        callee, *args = map(self.steady, (callee, *args))
        operation = callee.value if type(instruction.args[0]) is Const else CALL  # type: ignore[union-attr]
        if operation is ops.mutate and args[1] == Const("setitem"):
            operation, operands = op.setitem, [args[0], *args[2:]]
        else:
            operands = [callee, *args] if operation is CALL else args
        is_volatile = (operation is getattr or operation is ops.call_method) and (
            isinstance(args[0], Const)
            and self.constancy.has_volatile(args[0].value, cast(Const, args[1]).value)
        )

        def natively() -> Result:
            if is_volatile:
                raise Unsupported
            return lowering.call_spelled(callee, args, instruction.data)

        try:
            site = self._site(instruction, CALL if operation in _METHODS else operation)
            if callee in _CHANGING and not is_object(args[0]):
                raise Unsupported
        except Unsupported:
            return natively()
        if (
            result := self._attempt(natively, partial(self._is_whole, instruction.node))
        ) is not None:
            return result
        foreign = partial(self._foreign, instruction, site, operation, operands)
        if (result := self._attempt(foreign, lambda _, dead_ends: not dead_ends)) is None:
            return natively()
        if callee != Const(ops.mutate):
            return result
        return [(block, each if is_raised(each) else pack(args[0], each)) for block, each in result]

    def is_worthwhile(self) -> bool:
        """Whether the kernel would beat the interpreter on records like those profiled."""
        calls = sum(site.count * weight for site, weight in self._weights.items())
        return calls * _COST_OF_A_CALL <= self._profile.interpreting_cost()

    def adopt(self, item: Value, examples: Sequence[Any]) -> Outcomes:
        """A key or value with its Objects made native, as the `examples` show them to be."""
        lowering = self._lowering
        if is_object(item):
            codecs = tuple(dict.fromkeys(filter(None, map(self._codec_of, examples))))
            if not codecs:
                name = type(examples[0]).__name__ if examples else "value of unknown type"
                raise Unsupported(f"yields a {name}")
            arguments = self._journal, item, Const(codecs[:_MOST_KINDS])
            return lowering.outcomes(lowering.run(objects.yielded, *arguments))
        if not (isinstance(item, Struct) and _holds_object(item)):
            return lowering.outcomes(item)
        if item.kind is not tuple:
            return then(
                self._lowering,
                self._boxable(item),
                lambda boxed: self._adopt_whole(boxed, examples),
            )
        alike = [each for each in examples if type(each) is tuple and len(each) == len(item.parts)]
        steps = [
            partial(self.adopt, part, [each[at] for each in alike])
            for at, part in enumerate(item.parts)
        ]
        return lowering.outcomes(gathered(lowering, steps, lambda parts: pack(*parts)))

    def adopt_pair(self, pair: Value) -> Outcomes:
        if _holds_object(pair):
            self.places.append(self._lowering.reason("yields a Python object"))
        return self.adopt(pair, [*zip(*self._profile.examples)])

    # Choosing

    def _site(self, instruction: Instruction, operation: Any) -> Site:
        assert self._lowering.routine
        site = self._profile.site(self._lowering.routine.function, instruction.node, operation)
        if self.constancy.is_opaque:
            raise Unsupported
        if site is None or None in site.kinds or not (site.kinds or self._exceptions(site)):
            raise Unsupported
        return site

    def _attempt(
        self, lower: Callable[[], Result], is_good: Callable[[Outcomes, list[Any]], bool]
    ) -> Outcomes | None:
        """None, with no code left behind, unless it `is_good`."""
        lowering = self._lowering
        lists: tuple[list[Any], ...] = lowering.dead_ends, lowering.refusals, self.places
        weights = dict(self._weights)
        sizes, mark, at = [*map(len, lists)], lowering.code.mark(), (lowering.at, lowering.blamed)
        try:
            outcomes = lowering.outcomes(lower())
            if is_good(outcomes, lowering.dead_ends[sizes[0] :]):
                return outcomes
        except Unsupported:
            pass
        for each, size in zip(lists, sizes):
            del each[size:]
        lowering.code.roll_back(mark)
        (lowering.at, lowering.blamed), self._weights = at, weights
        return None

    def _is_whole(self, node: ast.AST, outcomes: Outcomes, dead_ends: list[Any]) -> bool:
        """Whether native code would see most records through."""
        if dead_ends and all(is_raised(value) for _, value in outcomes):
            return False
        for routine, (_, at) in dead_ends:
            line = routine.function.__code__.co_filename, getattr(at, "lineno", 0)
            if at is node or (not routine.trusted and line in self._lines_run):
                return False
        return True

    def _check(self, operands: Sequence[Value], names: set[str], callee: Any) -> None:
        """Refuse a call that would not do the same from a kernel."""
        unsafe = _NEEDS_THE_ERROR | _CHANGES_SETTINGS | _LOOKS_UP_THE_STACK
        if stdlib.origin(callee)[0] == "builtins" and callee.__name__ in _NEEDS_A_FRAME:
            raise Unsupported
        if stdlib.origin(callee)[0] == "mapfold" or names & unsafe:
            raise Unsupported
        unsafe = _NEEDS_THE_ERROR | _CHANGES_SETTINGS
        unsafe |= _COUNTS if self._profile.undoes_counts else set()
        for each in (callee, *(each.value for each in operands if isinstance(each, Const))):
            for function in self.constancy.reached_from(each).functions if callable(each) else ():
                for code in code_objects(function.__code__):
                    keywords = [
                        x for names in code.co_consts if type(names) is tuple for x in names
                    ]
                    if unsafe & {*code.co_names, *keywords}:
                        raise Unsupported

    # Calling

    def _foreign(
        self, instruction: Instruction, site: Site, operation: Any, operands: list[Value]
    ) -> Result:
        self._note_place()
        self._weights[site] = 1
        if operation is iter or operation is ops.unpack:
            return self._iterate(instruction, site, *operands)
        if operation is not CALL and operation not in _METHODS:
            spelled = ", ".join(f"a{at}" for at in range(len(operands)))
            return self._call(site, f"function({spelled})", operands)
        node = cast(ast.Call, instruction.node)
        count, method = len(node.args) + len(node.keywords), getattr(node.func, "attr", None)
        given, operands = operands[len(operands) - count :], operands[:1]
        for argument, value in zip([*node.args, *node.keywords], given):
            parts = parts_of(value) if isinstance(argument, ast.Starred) else [value]
            if parts is None:
                raise Unsupported
            operands += parts
        callee = operands[0].value if isinstance(operands[0], Const) else None
        callee = stdlib.attribute(callee, method) if method else callee
        keywords = [str(each.arg) for each in node.keywords]
        self._check(operands[1:], {method or getattr(callee, "__name__", ""), *keywords}, callee)
        prefixes = [""] * (len(operands) - 1 - len(keywords)) + [f"{name}=" for name in keywords]
        spelled = ", ".join(f"{prefix}a{at}" for at, prefix in enumerate(prefixes, 1))
        return self._call(site, f"a0{f'.{method}' if method else ''}({spelled})", operands, callee)

    def _iterate(self, instruction: Instruction, site: Site, items: Value, *how: Any) -> Result:
        lowering = self._lowering
        step = self._profile.site(site.within, instruction.node, ITEM)
        if not (step and (is_object(items) or self._has_identity(items))) or None in step.kinds:
            raise Unsupported
        self._weights[step] = 1
        items = items if is_object(items) else self._object(items)
        stand_ins = [
            Const(self._stand_in(each, "function(a0)", [items], ())) for each in (site, step)
        ]
        expected = _kinds(step), Const(self._exceptions(site))
        iterator = lowering.run(objects.each, self._journal, *stand_ins, *expected, items)
        if not how:
            return iterator
        targets = Const(tuple(range(how[0].value)))
        return then(
            self._lowering, iterator, lambda it: lowering.run(objects.unpacked, it, targets, how[1])
        )

    def _call(self, site: Site, source: str, operands: list[Value], function: Any = None) -> Result:
        """`function` is the callee, where that is known."""
        lent = tuple(at for at, each in enumerate(operands) if self._is_lent(each))
        if lent and _only_reads(site.function if function is None else function):
            lent, self._weights[site] = (), _COST_OF_A_COPY
        elif lent:
            self._weights[site] = _COST_OF_A_LOAN
        stand_in = Const(self._stand_in(site, source, operands, lent, function))
        given = self._journal, stand_in, _kinds(site), Const(self._exceptions(site))
        steps = [partial(self._boxable, each) for each in operands]
        return gathered(
            self._lowering, steps, lambda x: self._lowering.run(objects.call, *given, pack(*x))
        )

    def _stand_in(
        self,
        site: Site,
        source: str,
        operands: list[Value],
        lent: tuple[int, ...],
        function: Any = None,
    ) -> Any:
        place = self._place()
        held = tuple(at for at, each in enumerate(operands) if is_object(each))
        key = site, source, lent, held, place
        if key not in self._stand_ins:
            body = ast.parse(_STAND_IN.format(source)).body
            call: Any = site.stand_in(
                [f"a{at}" for at in range(len(operands))],
                body,
                function=site.function if function is None else function,
                failure=journal.failure,
                kept=self._lender.kept,
                checked=self._lender.checked,
            )
            # After these, the kernel may go on to change its own container in place.
            may_keep = isinstance(site.node, ast.Call) and not consumes(site.node, set())
            call = timed(self._lender.lending(call, lent, may_keep) if lent else call, place)
            call.site, call.objects, self._stand_ins[key] = site.number, held, call
        return self._stand_ins[key]

    def _exceptions(self, site: Site) -> tuple[type, ...]:
        file, first = site.line
        # A statement's later lines are its body.
        last = site.node.end_lineno if isinstance(site.node, ast.expr) else None
        lines = range(first, (last or first) + 1)
        seen = (kind for line in lines for kind in self._profile.exceptions.get((file, line), ()))
        return tuple(dict.fromkeys(seen))[:_MOST_KINDS]

    def _place(self) -> Reason:
        return self._lowering.reason("")

    def _note_place(self) -> None:
        self.places.append(self._place())

    # Boxing

    def _object(self, constant: Any) -> Struct:
        return Struct(Object, (Scalar(Ptr, self._lowering.module.address(constant.value)),))

    def _has_identity(self, value: Value) -> bool:
        """Whether it is a constant that CPython's run would have the very same object for."""
        if not isinstance(value, Const) or isinstance(value.value, Caught):
            return False
        if isinstance(value.value, list | dict | set | tuple):
            return self._lowering.guards.holds(value.value)
        return type(value.value) not in (str, int, float, bytes)

    def _is_lent(self, value: Value) -> bool:
        if isinstance(value, Const):
            return not self._has_identity(value) and bool(stdlib.mutable_depth(value.value))
        if isinstance(value, Struct) and value.kind is tuple:
            return any(map(self._is_lent, value.parts))
        return type_of(value) in (list, dict, Counter) or type_of(value) is tuple

    def _boxable(self, value: Value) -> Result:
        """In the few forms that `objects` boxes. Whatever may bail out is done here."""
        lowering = self._lowering
        if isinstance(value, Const):
            held = value.value
            if not isinstance(held, Caught) and not self._is_lent(value):
                return self._object(value)
            # A display, which is made once here, and anew for each record in CPython.
            if not (is_plain(held) and type(held) is not set):
                raise Unsupported
            data = lowering.made.setdefault((marshal, value), marshal.dumps(held, 2))
            return lowering.run(objects.copy_of_constant, self._journal, Const(data))
        if isinstance(value, Scalar) or value.kind in (Object, Str):
            return value
        if value.kind is tuple or value.kind is list:
            steps = [partial(self._boxable, part) for part in value.parts]
            return gathered(self._lowering, steps, lambda parts: Struct(value.kind, tuple(parts)))
        if value.kind is Display:
            keys, values = value.parts
            make = partial(lowering.run, objects.as_dict, self._journal, self._object(keys))
            return then(self._lowering, self._boxable(values), make)
        if value.kind is List and _is_flat(cast(Const, value.parts[-1]).value):
            return value
        if type_of(value) is bytes and hasattr(value.kind, "decode"):
            return lowering.run(objects.as_bytes, value)
        return then(self._lowering, lowering.call(Const(built), [value]), self._copied)

    def _copied(self, value: Value) -> Result:
        try:
            codecs = list(walk([codec_for(value)]))
        except Unsupported:
            raise Unsupported from None
        for each in codecs:
            is_data = each.kind is Counter or each.kind.__module__ in _COPIED_FROM
            is_data = is_data or is_enum(each.kind) or is_named(each.kind)
            if not (is_data and each.copies_exactly) or each.kind is set:
                raise Unsupported
        loads = objects.unwrapped if any_wrapped(codecs) else marshal.loads
        return self._lowering.run(objects.copied, self._journal, Const(loads), value)

    def _codec_of(self, example: Any) -> Codec | None:
        if isinstance(example, list | dict | set) or codec_for_object(example):
            return codec_for_object(example)
        try:
            return codec_for(as_native(self._lowering, Const(example)) or Const(example))
        except Unsupported:
            return None

    def _adopt_whole(self, boxable: Value, examples: Sequence[Any]) -> Outcomes:
        given = self._journal, Const(_itself), Const((object,)), Const(()), pack(boxable)
        whole = self._lowering.run(objects.call, *given)
        return then(self._lowering, whole, lambda item: self.adopt(item, examples))


def _kinds(site: Site) -> Const:
    """`object` fits nearly anything, so it comes last."""
    kinds = sorted(site.kinds, key=lambda kind: kind is object)
    if len(kinds) > _MOST_KINDS:
        kinds = [*dict.fromkeys(object if type(kind) is tuple else kind for kind in kinds)]
        kinds.sort(key=lambda kind: kind is object)
    return Const(tuple(kinds))


def _only_reads(callee: Any) -> bool:
    """Whether it neither changes its arguments nor gives them to anything that would."""
    package, name = stdlib.origin(callee)
    if package == "builtins":
        return name in stdlib.SCALARS or name == "print"
    return callee is op.contains or name.rpartition(".")[2] in stdlib.REPORTING.get(package, ())


def _is_flat(shape: Value | None) -> bool:
    if isinstance(shape, Struct) and shape.kind is tuple:
        return all(map(_is_flat, shape.parts))
    return shape is None or isinstance(shape, Scalar) or getattr(shape, "kind", 0) in (Object, Str)


def _holds_object(value: Any) -> bool:
    if isinstance(value, Const):  # The shape of a list's items.
        return isinstance(value.value, Struct) and _holds_object(value.value)
    return isinstance(value, Struct) and (is_object(value) or any(map(_holds_object, value.parts)))


def _itself(item: Any) -> Any:
    return item
