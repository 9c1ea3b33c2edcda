"""The LLVM behind each name in `runtime/core/machine.py`, and counters."""

import operator as op
from typing import Any

from mapfold.compiler.codecs.base import codec_for, key_codec_for
from mapfold.compiler.llvm import TYPES, Block, Function
from mapfold.compiler.lowering.routines import Suspended
from mapfold.compiler.lowering.walk import Outcomes, Result, is_iterator, is_raised
from mapfold.compiler.rules.numbers import as_float, as_int, overflowing
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core import machine
from mapfold.compiler.runtime.core.machine import Ptr, Variables
from mapfold.compiler.runtime.core.state import MAX_COUNTERS, WORDS, local
from mapfold.compiler.values import (
    FALSE,
    NONE,
    TRUE,
    Const,
    Data,
    Scalar,
    Struct,
    Unsupported,
    Value,
    blanks,
    common_shape,
    filled,
    leaves,
    shape_of,
    type_of,
)
from mapfold.model.counters import count
from mapfold.system.plugins import load

_ONE, _DEFAULT = Const(1), Const(0)
_COMPUTED = "mapfold.compiler.library.computed_counters:"


# Control


@rule(machine.bail)
def _bail(lowering: Lowering) -> Outcomes:
    return lowering.bail()


@rule(machine.unsupported)
def _unsupported(lowering: Lowering) -> Outcomes:
    raise Unsupported


@rule(machine.rare)
def _rare(lowering: Lowering, condition: Value) -> Value:
    if isinstance(condition, Scalar):
        lowering.code.rare.add(condition.ref)
    return condition


@rule(machine.is_constant)
def _is_constant(lowering: Lowering, value: Value) -> Value:
    return Const(isinstance(value, Const))


@rule(machine.attempt)
def _attempt(lowering: Lowering, receive: Value, pairs: Value, *arguments: Value) -> Outcomes:
    code = lowering.code
    outer, abandoned = lowering.bail_block, code.new_block()
    lowering.bail_block = abandoned

    def survivors(result: Result) -> Outcomes:
        outcomes = lowering.outcomes(result)
        for code.block, value in outcomes:
            if is_raised(value):
                lowering.bail()
        return [outcome for outcome in outcomes if not is_raised(outcome[1])]

    def receiver(pair: Value) -> list[Block]:
        blocks = []
        for code.block, native in survivors(
            lowering.foreign.adopt_pair(pair) if lowering.foreign else pair
        ):
            blocks += [block for block, _ in survivors(lowering.call(receive, [native]))]
        return blocks

    done: Outcomes = []
    for code.block, generator in survivors(lowering.call(pairs, arguments)):
        assert isinstance(generator, Struct) and isinstance(generator.kind, Suspended)
        done += [(block, TRUE) for block, _ in survivors(lowering.resume(generator, receiver))]
    lowering.bail_block = outer
    lowering.succeeds = bool(done)
    return [*done, (abandoned, FALSE)]


@rule(machine.note_pair)
def _note_pair(lowering: Lowering, key: Value, value: Value) -> Value:
    key_codec, codec = key_codec_for(key), codec_for(value)
    lowering.pairs[key_codec, codec] = value
    lowering.literals.add((codec, codec.with_literals(value)))
    return NONE


@rule(count)
def _count(lowering: Lowering, name: Value, n: Value = _ONE) -> Result:
    """Never None: `count` must not be compiled from its source, which uses the task's state."""
    if type_of(name) is not str or type_of(n) not in (int, bool) or lowering.refuses_effects:
        raise Unsupported
    if not isinstance(name, Const):
        lowering.computed_counters = lowering.computed_counters or load(_COMPUTED + "new_table")()
        return lowering.run(load(_COMPUTED + "bump"), Const(lowering.computed_counters), name, n)
    if name.value not in lowering.counters:
        lowering.counters.append(name.value)
    if type(shape_of(n)) is Const or lowering.counters.index(name.value) >= MAX_COUNTERS:
        raise Unsupported
    code, n = lowering.code, as_int(lowering.code, n)
    # Totals are emptied after each block, in which amounts this small cannot overflow.
    lowering.bail_if(
        code.emit(f"icmp ugt i64 {code.emit(f'add {code.typed(n)}, {1 << 32}')}, {1 << 33}")
    )
    for word, amount in enumerate((_ONE, n)):
        _increase(code, code.slot((name.value, word), "i64"), code.ref(amount))
    return NONE


def _increase(code: Function, at: str, amount: str) -> None:
    total = code.emit(f"add i64 {code.emit(f'load i64, ptr {at}')}, {amount}")
    code.do(f"store i64 {total}, ptr {at}")


@rule(machine.settle_counters)
def _settle_counters(lowering: Lowering, totals: Value) -> Result:
    code = lowering.code
    for index, name in enumerate(lowering.counters[:MAX_COUNTERS]):
        slots = [code.slot((name, word), "i64") for word in range(2)]
        pending = [code.emit(f"load i64, ptr {slot}") for slot in slots]
        if totals != NONE:
            bumped, onward = code.new_block(), code.new_block()
            code.branch(code.emit(f"icmp ne i64 {pending[0]}, 0"), bumped, onward)
            code.block = bumped
            for word, amount in enumerate(pending):
                _increase(code, _word(code, totals, Const(2 * index + word)), amount)
            code.jump(onward)
            code.block = onward
        for slot in slots:
            code.do(f"store i64 0, ptr {slot}")
    if lowering.tallies:
        tables = Const(tuple([each.table for each in lowering.tallies.values()]))
        settle = load("mapfold.compiler.library.tallies:settle")
        ((code.block, _),) = lowering.outcomes(lowering.run(settle, tables, Const(totals != NONE)))
    if lowering.computed_counters:
        arguments = Const(lowering.computed_counters), Const(totals != NONE)
        return lowering.run(load(_COMPUTED + "settle"), *arguments)
    return NONE


@rule(machine.c_call)
def _c_call(lowering: Lowering, result: Const, name: Const, *arguments: Value) -> Value:
    code = lowering.code
    lowering.module.c_functions.add(name.value)
    typed = ["ptr null" if each == NONE else code.typed(as_int(code, each)) for each in arguments]
    ref = code.call(TYPES[result.value], name.value, *typed)
    return NONE if result.value is None else Scalar(result.value, ref)


@rule(machine.through_cpython)
def _through_cpython(lowering: Lowering, *arguments: Value) -> Result:
    return lowering.run(cpython.call, *arguments)


@rule(machine.address_of)
def _address_of(lowering: Lowering, constant: Value) -> Value | None:
    if not isinstance(constant, Const):
        return None
    return Scalar(Ptr, lowering.module.address(constant.value))


@rule(machine.data)
def _data(lowering: Lowering, constant: Const) -> Value:
    return Const(Data(constant.value))


@rule(machine.scratch_words)
def _scratch_words(lowering: Lowering, words: Const) -> Value:
    return Scalar(Ptr, lowering.code.slot(object(), f"[{words.value} x i64]", zeroed=False))


# Memory


def _word(code: Function, at: Value, index: Value) -> str:
    if index == _DEFAULT:
        return code.ref(at)
    return code.emit(f"getelementptr i64, {code.typed(at)}, i64 {code.ref(as_int(code, index))}")


def _load(code: Function, at: str, kind: type) -> Scalar:
    if kind is bool:
        return code.value(bool, f"icmp ne i64 {_load(code, at, int).ref}, 0")
    return code.value(kind, f"load {TYPES[kind]}, ptr {at}, align 1")


def _store(code: Function, at: str, value: Value) -> Value:
    code.do(f"store {code.typed(as_int(code, value))}, ptr {at}, align 1")
    return NONE


@rule(op.getitem)
def _load_word(lowering: Lowering, at: Value, index: Value) -> Value | None:
    return (
        _load(lowering.code, _word(lowering.code, at, index), int) if type_of(at) is Ptr else None
    )


@rule(op.setitem)
def _store_word(lowering: Lowering, at: Value, index: Value, value: Value) -> Value | None:
    if type_of(at) is not Ptr:
        return None
    return _store(lowering.code, _word(lowering.code, at, index), value)


def _variable(code: Function, variables: Variables, name: str) -> tuple[str, type]:
    kind = type(variables).__annotations__[name]
    if variables is local:
        return code.slot(name, TYPES[kind]), kind
    return _word(code, Scalar(Ptr, "%state"), Const(WORDS[name])), kind


@rule(getattr)
def _get_variable(lowering: Lowering, owner: Value, name: Const) -> Value | None:
    if not (isinstance(owner, Const) and isinstance(owner.value, Variables)):
        return None
    return _load(lowering.code, *_variable(lowering.code, owner.value, name.value))


@rule(setattr)
def _set_variable(lowering: Lowering, owner: Value, name: Const, value: Value) -> Value | None:
    if not (isinstance(owner, Const) and isinstance(owner.value, Variables)):
        return None
    return _store(lowering.code, _variable(lowering.code, owner.value, name.value)[0], value)


@rule(machine.load)
def _load_bytes(lowering: Lowering, at: Value, width: Const = _ONE) -> Value:
    if isinstance(at, Const):
        return Const(machine.signed(int.from_bytes(at.value.content[: width.value], "little")))
    code, kind = lowering.code, f"i{8 * width.value}"
    loaded = code.value(int, f"load {kind}, {code.typed(at)}, align 1")
    return loaded if kind == "i64" else code.value(int, f"zext {kind} {loaded.ref} to i64")


@rule(machine.store)
def _store_bytes(lowering: Lowering, at: Value, value: Value, width: Const = _ONE) -> Value:
    code, kind, value = lowering.code, f"i{8 * width.value}", as_int(lowering.code, value)
    ref = code.ref(value) if kind == "i64" else code.emit(f"trunc {code.typed(value)} to {kind}")
    code.do(f"store {kind} {ref}, {code.typed(at)}, align 1")
    return NONE


def _shape(constant: Const) -> Value:
    held: Value | type = constant.value
    return Scalar(held) if isinstance(held, type) else held


@rule(machine.get)
def _get(lowering: Lowering, at: Value, shape: Const) -> Value:
    code, kinds = lowering.code, blanks(_shape(shape))
    loads = [_load(code, _word(code, at, Const(n)), kind).ref for n, kind in enumerate(kinds)]
    return filled(_shape(shape), iter(loads))


@rule(machine.put)
def _put(lowering: Lowering, at: Value, shape: Const, value: Value) -> Value:
    for n, leaf in enumerate(leaves(value, _shape(shape))):
        _store(lowering.code, _word(lowering.code, at, Const(n)), leaf)
    return NONE


@rule(machine.shape)
def _shape_of(lowering: Lowering, value: Value, including: Const = NONE) -> Value:
    if is_iterator(value):
        raise Unsupported("keeps an iterator")
    shape = shape_of(value)
    wider = shape if including == NONE else common_shape(shape, including.value)
    if wider is None:
        raise Unsupported("puts values of different types in one list")
    return Const(wider)


@rule(machine.item_shape)
def _item_shape(lowering: Lowering, iterator: Value) -> Value:
    with lowering.trial():
        outcomes = lowering.outcomes(lowering.advance(iterator))
    shapes = [shape_of(value.parts[0]) for _, value in outcomes if isinstance(value, Struct)]
    widest = shapes[0] if shapes else None
    for shape in shapes:
        widest = (widest and common_shape(widest, shape)) or widest
    return Const(widest)


@rule(machine.width_of)
def _width_of(lowering: Lowering, shape: Const) -> Value:
    return Const(0 if shape == NONE else 8 * len(blanks(_shape(shape))))


@rule(machine.codec_of)
def _codec_of(lowering: Lowering, value: Value) -> Value:
    return Const(codec_for(value))


@rule(machine.move)
def _move(lowering: Lowering, to: Value, source: Value, width: Const) -> Value:
    code = lowering.code
    arguments = code.typed(to), code.typed(source), code.typed(width), "i1 false"
    code.call("void", "llvm.memmove.p0.p0.i64", *arguments)
    return NONE


@rule(machine.prefetch)
def _prefetch(lowering: Lowering, at: Value) -> Value:
    lowering.code.call(
        "void", "llvm.prefetch.p0", lowering.code.typed(at), "i32 0", "i32 3", "i32 1"
    )
    return NONE


# Vectors


class _Vectors:
    def __init__(self, lowering: Lowering, width: Const = _DEFAULT) -> None:
        self.code = lowering.code
        self.width = width.value or lowering.lanes
        self.type = f"<{self.width} x i8>"

    def of(self, value: Value) -> str:
        """The bytes at an address, or one byte in every lane."""
        code = self.code
        if type_of(value) is Ptr:
            return code.emit(f"load {self.type}, {code.typed(value)}, align 1")
        if isinstance(value, Const):
            return f"splat (i8 {value.value & 0xFF})"
        byte = code.emit(f"trunc {code.typed(value)} to i8")
        first = code.emit(f"insertelement {self.type} poison, i8 {byte}, i32 0")
        spread = f"{self.type} poison, <{self.width} x i32> zeroinitializer"
        return code.emit(f"shufflevector {self.type} {first}, {spread}")

    def between(self, vector: str, low: Const, high: Const) -> str:
        if (low.value, high.value) == (0x80, 0xFF):
            return self.code.emit(f"icmp slt {self.type} {vector}, zeroinitializer")
        moved = self.code.emit(f"sub {self.type} {vector}, {self.of(low)}")
        return self.code.emit(
            f"icmp ule {self.type} {moved}, {self.of(Const(high.value - low.value))}"
        )

    def mask(self, flags: str) -> Value:
        bits = self.code.value(int, f"bitcast <{self.width} x i1> {flags} to i{self.width}")
        return (
            bits
            if self.width == 64
            else self.code.value(int, f"zext i{self.width} {bits.ref} to i64")
        )


@rule(machine.lanes)
def _lanes(lowering: Lowering) -> Value:
    return Const(lowering.lanes)


@rule(machine.mask_equal)
def _mask_equal(lowering: Lowering, at: Value, byte: Value, width: Const = _DEFAULT) -> Value:
    vectors = _Vectors(lowering, width)
    return vectors.mask(
        vectors.code.emit(f"icmp eq {vectors.type} {vectors.of(at)}, {vectors.of(byte)}")
    )


@rule(machine.mask_between)
def _mask_between(
    lowering: Lowering, at: Value, low: Const, high: Const, width: Const = _DEFAULT
) -> Value:
    vectors = _Vectors(lowering, width)
    return vectors.mask(vectors.between(vectors.of(at), low, high))


@rule(machine.move_capped)
def _move_capped(lowering: Lowering, to: Value, source: Value, caps: Value) -> Value:
    vectors, code = _Vectors(lowering, Const(16)), lowering.code
    raised = code.emit(f"or {vectors.type} {vectors.of(source)}, <{'i8 0, ' * 15}i8 -1>")
    operands = (f"{vectors.type} {each}" for each in (raised, vectors.of(caps)))
    result = code.call(vectors.type, "llvm.umin.v16i8", *operands)
    code.do(f"store {vectors.type} {result}, {code.typed(to)}, align 1")
    return NONE


@rule(machine.move_flipping_case)
def _flip_case(lowering: Lowering, to: Value, source: Value, low: Const, high: Const) -> Value:
    vectors, code = _Vectors(lowering), lowering.code
    kind, vector = vectors.type, vectors.of(source)
    flipped = code.emit(f"xor {kind} {vector}, splat (i8 32)")
    letters = f"<{vectors.width} x i1> {vectors.between(vector, low, high)}"
    result = code.emit(f"select {letters}, {kind} {flipped}, {kind} {vector}")
    code.do(f"store {kind} {result}, {code.typed(to)}, align 1")
    return NONE


# Arithmetic

_BIT_COUNTS: dict[Any, tuple[str, ...]] = {
    machine.trailing_zeros: ("llvm.cttz.i64", "i1 false"),
    machine.leading_zeros: ("llvm.ctlz.i64", "i1 false"),
    machine.count_ones: ("llvm.ctpop.i64",),
    machine.swap_bytes: ("llvm.bswap.i64",),
}
_INSTRUCTIONS: dict[Any, tuple[type, str]] = {
    machine.shift_right: (int, "lshr i64 {}, {}"),
    machine.below: (bool, "icmp ult i64 {}, {}"),
    machine.to_int: (int, "fptosi double {} to i64"),
    machine.float_bits: (int, "bitcast double {} to i64"),
    machine.bits_float: (float, "bitcast i64 {} to double"),
}


@rule(*_BIT_COUNTS, with_callable=True)
def _bit_count(lowering: Lowering, function: Any, bits: Value) -> Value:
    name, *flags = _BIT_COUNTS[function]
    return Scalar(int, lowering.code.call("i64", name, lowering.code.typed(bits), *flags))


@rule(*_INSTRUCTIONS, with_callable=True)
def _instruction(lowering: Lowering, function: Any, *operands: Value) -> Value:
    code, (kind, template) = lowering.code, _INSTRUCTIONS[function]
    return code.value(kind, template.format(*(code.ref(as_int(code, each)) for each in operands)))


@rule(machine.choose)
def _choose(lowering: Lowering, condition: Value, yes: Value, no: Value) -> Value:
    if isinstance(condition, Const):
        return yes if condition.value else no
    code = lowering.code
    if type_of(yes) is tuple:
        shape = shape_of(yes)
        pairs = zip(leaves(yes, shape), leaves(no, shape))
        return filled(shape, iter([code.ref(_choose(lowering, condition, *x)) for x in pairs]))
    if type_of(yes) is not type_of(no):
        yes, no = as_int(code, yes), as_int(code, no)
    operands = ", ".join(map(code.typed, (condition, yes, no)))
    return code.value(type_of(yes), f"select {operands}, !unpredictable !{{}}")


@rule(machine.are_alike)
def _are_alike(lowering: Lowering, one: Value, other: Value) -> Value:
    return Const(shape_of(one) == shape_of(other))


@rule(machine.mix)
def _mix(lowering: Lowering, one: Value, other: Value) -> Value:
    code = lowering.code
    wide = [code.emit(f"zext {code.typed(each)} to i128") for each in (one, other)]
    product = code.emit(f"mul i128 {wide[0]}, {wide[1]}")
    halves = (product, code.emit(f"lshr i128 {product}, 64"))
    low, high = (code.emit(f"trunc i128 {half} to i64") for half in halves)
    return code.value(int, f"xor i64 {low}, {high}")


@rule(machine.add_overflows, machine.multiply_overflows, with_callable=True)
def _overflows(lowering: Lowering, function: Any, one: Value, other: Value) -> Value:
    return overflowing(lowering.code, function.__name__[:3], one, other)[1]


@rule(machine.to_float)
def _to_float(lowering: Lowering, number: Value) -> Value:
    return as_float(lowering.code, number)


@rule(machine.float_operation)
def _float_operation(lowering: Lowering, name: Const, number: Value) -> Value:
    code = lowering.code
    return Scalar(float, code.call("double", f"llvm.{name.value}.f64", code.typed(number)))
