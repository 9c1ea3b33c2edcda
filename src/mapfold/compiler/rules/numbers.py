"""Operators on ints, floats, bools and pointers: Python's in job code, the machine's in ours."""

import operator as op
from typing import Any

from mapfold.compiler.llvm import TYPES, Function
from mapfold.compiler.lowering.walk import Result
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime.core import arithmetic
from mapfold.compiler.runtime.core.machine import Ptr, multiply_add
from mapfold.compiler.values import Const, Scalar, Value, shape_of, type_of

_WRAPPING = {op.add: "add", op.sub: "sub", op.mul: "mul"}
_BITWISE = {op.and_: "and", op.or_: "or", op.xor: "xor"}
_MACHINE = {op.floordiv: "udiv", op.mod: "urem", op.lshift: "shl", op.rshift: "ashr"}
_FLOAT = {op.add: "fadd", op.sub: "fsub", op.mul: "fmul"}
_COMPARISONS = {op.eq: "eq", op.ne: "ne", op.lt: "lt", op.le: "le", op.gt: "gt", op.ge: "ge"}

#: Where Python differs from one instruction. By operator, for ints and then for floats.
_PYTHON = {
    op.truediv: (arithmetic.divide_ints, arithmetic.divide_floats),
    op.floordiv: (arithmetic.floor_divide, arithmetic.floor_divide_floats),
    op.mod: (arithmetic.modulo, arithmetic.modulo_floats),
    op.pow: (arithmetic.power, arithmetic.power_floats),
    op.lshift: (arithmetic.shift_left, None),
    op.rshift: (arithmetic.shift_down, None),
}


def _kinds(lowering: Lowering, *values: Value) -> set[type] | None:
    """None unless all are numbers that fit a register."""
    kinds = set(map(type_of, values))
    if not kinds <= {int, bool, float}:
        return None
    too_big = not lowering.ints_wrap and any(type(shape_of(each)) is Const for each in values)
    return None if too_big else kinds


def as_int(code: Function, value: Value) -> Value:
    if type_of(value) is not bool:
        return value
    if isinstance(value, Const):
        return Const(int(value.value))
    return code.value(int, f"zext {code.typed(value)} to i64")


def as_float(code: Function, value: Value) -> Value:
    if type_of(value) is float:
        return value
    if isinstance(value, Const):
        return Const(float(value.value))
    return code.value(float, f"sitofp {code.typed(as_int(code, value))} to double")


def _binary(
    code: Function, name: str, left: Value, right: Value, kind: type | None = None
) -> Scalar:
    return code.value(kind or type_of(left), f"{name} {code.typed(left)}, {code.ref(right)}")


def overflowing(code: Function, name: str, left: Value, right: Value) -> tuple[Scalar, Scalar]:
    """The wrapped result, and whether it wrapped."""
    intrinsic = f"llvm.s{name}.with.overflow.i64"
    both = code.call("{i64, i1}", intrinsic, code.typed(left), code.typed(right))
    result = code.value(int, f"extractvalue {{i64, i1}} {both}, 0")
    return result, code.value(bool, f"extractvalue {{i64, i1}} {both}, 1")


@rule(op.add, op.sub, with_callable=True)
def _pointers(lowering: Lowering, operator: Any, left: Value, right: Value) -> Value | None:
    if type_of(left) is not Ptr:
        return None
    code = lowering.code
    if type_of(right) is Ptr:
        one, other = (code.value(int, f"ptrtoint {code.typed(p)} to i64") for p in (left, right))
        return _binary(code, "sub", one, other)
    if right == Const(0):
        return left
    offset = as_int(code, right)
    if operator is op.sub:
        offset = _binary(code, "sub", Const(0), offset)
    return code.value(Ptr, f"getelementptr i8, {code.typed(left)}, i64 {code.ref(offset)}")


@rule(*_WRAPPING, *_BITWISE, *_PYTHON, with_callable=True)
def _arithmetic(lowering: Lowering, operator: Any, left: Value, right: Value) -> Result | None:
    code, kinds = lowering.code, _kinds(lowering, left, right)
    if kinds is None:
        return None
    if float in kinds:
        left, right = as_float(code, left), as_float(code, right)
        if operator in _FLOAT or (lowering.ints_wrap and operator is op.truediv):
            return _binary(code, _FLOAT.get(operator, "fdiv"), left, right)
        function = _PYTHON.get(operator, (None, None))[1]
        return lowering.run(function, left, right) if function else None
    if kinds == {bool} and operator in _BITWISE:
        return _binary(code, _BITWISE[operator], left, right)
    left, right = as_int(code, left), as_int(code, right)
    if operator in _BITWISE or lowering.ints_wrap:
        return _binary(code, (_BITWISE | _WRAPPING | _MACHINE)[operator], left, right)
    if operator in _PYTHON:
        return lowering.run(_PYTHON[operator][0], left, right)
    result, wrapped = overflowing(code, _WRAPPING[operator], left, right)
    lowering.bail_if(wrapped.ref)
    return result


@rule(*_COMPARISONS, with_callable=True)
def _compare(lowering: Lowering, operator: Any, left: Value, right: Value) -> Value | None:
    code, name = lowering.code, _COMPARISONS[operator]
    ordering = name not in ("eq", "ne")
    if type_of(left) is Ptr and type_of(right) is Ptr:
        return _binary(code, f"icmp {'u' * ordering}{name}", left, right, bool)
    kinds = _kinds(lowering, left, right)
    if kinds is None:
        return None
    if float not in kinds:
        left, right = as_int(code, left), as_int(code, right)
        return _binary(code, f"icmp {'s' * ordering}{name}", left, right, bool)
    # Python compares an int with a float exactly, so the int must survive becoming one.
    for each in () if lowering.ints_wrap else (left, right):
        if type_of(each) is int and not (isinstance(each, Const) and abs(each.value) <= 1 << 53):
            shifted = _binary(code, "add", each, Const(1 << 53))
            lowering.bail_if(_binary(code, "icmp ugt", shifted, Const(1 << 54), bool).ref)
    left, right = as_float(code, left), as_float(code, right)
    return _binary(code, f"fcmp {'u' if name == 'ne' else 'o'}{name}", left, right, bool)


@rule(op.neg, op.pos, op.invert, with_callable=True)
def _unary(lowering: Lowering, operator: Any, value: Value) -> Result | None:
    code, kinds = lowering.code, _kinds(lowering, value)
    if kinds is None or (kinds == {float} and operator is op.invert):
        return None
    if operator is op.pos:
        return as_int(code, value)
    if kinds == {float}:
        return code.value(float, f"fneg {code.typed(value)}")
    if operator is op.invert:
        return _binary(code, "xor", as_int(code, value), Const(-1))
    return _arithmetic(lowering, op.sub, Const(0), value)


@rule(op.truth, bool)
def _truth(lowering: Lowering, value: Value) -> Value | None:
    if not isinstance(value, Scalar) or value.type is bool:
        return value if isinstance(value, Scalar) else None
    test = {int: "icmp ne {}, 0", float: "fcmp une {}, 0.0", Ptr: "icmp ne {}, null"}[value.type]
    return lowering.code.value(bool, test.format(f"{TYPES[value.type]} {value.ref}"))


@rule(op.not_)
def _not(lowering: Lowering, value: Value) -> Value | None:
    return _binary(lowering.code, "xor", value, Const(True)) if type_of(value) is bool else None


@rule(multiply_add)
def _multiply_add(lowering: "Lowering", *operands: Value) -> Value:
    code = lowering.code
    return Scalar(float, code.call("double", "llvm.fma.f64", *map(code.typed, operands)))
