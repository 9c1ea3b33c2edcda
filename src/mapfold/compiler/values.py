"""What the compiler knows of a value: the value itself, or its type and where its parts are.

A *shape* is a value with the places left blank. It is the compiler's notion of a type.
"""

from collections.abc import Iterator, Sequence
from enum import EnumType
from typing import Any, NamedTuple, NoReturn, TypeAlias

from mapfold.analysis.classes import is_enum
from mapfold.compiler.runtime.core.machine import MAX_PARTS, Native, Ptr
from mapfold.compiler.runtime.text.strings import Str
from mapfold.system.plugins import load


class Withheld:
    """Takes the place of late data in a variable while a kernel is lowered (`late_data.py`)."""

    def __init__(self, side: Any) -> None:
        self.side = side

    def __reduce__(self) -> tuple[Any, ...]:
        return complex, (0, self.side.path[0])

    def misread(self, *_: object) -> NoReturn:
        """Only `Lowering.outside` may look at it."""
        self.side.answers.is_misread = True
        raise Unsupported

    __repr__ = __bool__ = __eq__ = __hash__ = misread


class Const:
    """Known while compiling. Two are equal only if no program could tell them apart."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value.misread() if type(value) is Withheld else value

    def __eq__(self, other: object) -> bool:
        return type(other) is Const and (
            self.value is other.value or _identity(self.value) == _identity(other.value)
        )

    def __hash__(self) -> int:
        return hash(_identity(self.value))

    def __repr__(self) -> str:
        return f"Const({self.value!r})"


class Scalar(NamedTuple):
    """An int, float, bool or Ptr in a register."""

    type: type
    ref: str = ""


class Struct(NamedTuple):
    """A fixed number of parts.

    `kind` is tuple, list, a Native class, or an object of the lowering's own. Its `fixed`, if any,
    are the positions where a constant stays one, and so belongs to the shape.
    """

    kind: Any
    parts: tuple["Value", ...]


Value: TypeAlias = Const | Scalar | Struct


class Data(NamedTuple):
    """As a Const: a pointer to these bytes."""

    content: bytes


class Caught(NamedTuple):
    """As a Const: an exception object. Only its class is known."""

    kind: type[BaseException]


class Raised(Caught):
    """As a Const: the outcome of an operation that raises. No variable holds one."""


class Unsupported(Exception):
    """This cannot be compiled. Records that get here bail out."""


class SetsAttribute(Unsupported):
    """An assignment such as `self.header = row`."""


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)
_BY_VALUE = frozenset({int, bool, str, bytes, Scalar, Struct, Const, Data, Caught})
_SCALARS: dict[type, Scalar] = {kind: Scalar(kind) for kind in (int, float, bool, Ptr)}


def _identity(value: Any) -> Any:
    kind = type(value)
    if kind in _BY_VALUE:
        return kind, value
    if kind is tuple:
        return tuple(map(_identity, value))
    return value.hex() if kind is float else id(value)


def pack(*parts: Value) -> Struct:
    return Struct(tuple, parts)


def type_of(value: Value) -> type:
    """The type that CPython's value would have; `object` where the compiler does not say."""
    if isinstance(value, Scalar):
        return value.type
    if isinstance(value, Const):
        kind = type(value.value)
        return Ptr if kind is Data else object if kind is Caught else kind
    kind = value.kind
    return kind if kind is tuple or kind is list else getattr(kind, "stands_for", object)


def is_native(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Native)


def opened(value: Value) -> Value:
    """A constant string, short tuple or enum member as the Struct that a variable one would be."""
    if isinstance(value, Const):
        held = value.value
        if type(held) is str:
            try:
                data = held.encode()
            except UnicodeEncodeError:  # A lone surrogate.
                return value
            return Struct(Str, (Const(Data(data)), Const(len(data)), Const(held.isascii())))
        if type(held) is tuple and len(held) <= MAX_PARTS:
            return Struct(tuple, tuple(map(Const, held)))
        if type(type(held)) is EnumType and is_enum(type(held)):
            return load("mapfold.compiler.kinds:as_struct")(held)  # type: ignore[no-any-return]
    return value


def parts_of(value: Value) -> Sequence[Value] | None:
    """The items of a tuple or list whose length is known and small."""
    if isinstance(value, Struct):
        kind = value.kind
        return value.parts if kind is tuple or kind is list or hasattr(kind, "has_items") else None
    if isinstance(value, Const) and type(value.value) in (tuple, list):
        return tuple(map(Const, value.value)) if len(value.value) <= MAX_PARTS else None
    return None


def shape_of(value: Value, hints: bool = True) -> Value:
    """The shape of a variable that could hold `value`. Without `hints`, they are all False."""
    if isinstance(value, Scalar):
        return _SCALARS[value.type]
    if isinstance(value, Const):
        kind = type_of(value)
        if kind in _SCALARS:
            too_big = kind is int and not -(1 << 63) <= value.value < 1 << 63
            return value if too_big else _SCALARS[kind]
        value = opened(value)
        if not isinstance(value, Struct):
            return value
    fixed = getattr(value.kind, "fixed", ())
    weak = () if hints else getattr(value.kind, "hints", ())
    parts = [
        FALSE
        if at in weak
        else part
        if at in fixed and type(part) is Const
        else shape_of(part, hints)
        for at, part in enumerate(value.parts)
    ]
    return Struct(value.kind, tuple(parts))


def common_shape(one: Value, other: Value) -> Value | None:
    """The narrowest shape that holds both shapes. They may differ only in hints."""
    if one == other:
        return one
    if not (isinstance(one, Struct) and isinstance(other, Struct)):
        return None
    if one.kind != other.kind or len(one.parts) != len(other.parts):
        return None
    hints = getattr(one.kind, "hints", ())
    parts = []
    for at, (mine, theirs) in enumerate(zip(one.parts, other.parts)):
        part = FALSE if at in hints and mine != theirs else common_shape(mine, theirs)
        if part is None:
            return None
        parts.append(part)
    return Struct(one.kind, tuple(parts))


def leaves(value: Value, shape: Value) -> list[Value]:
    """What `value` has at each blank of `shape`, which must hold it."""
    if isinstance(shape, Scalar):
        return [value]
    if isinstance(shape, Const):
        return []
    value = opened(value)
    assert isinstance(value, Struct)
    return [leaf for pair in zip(value.parts, shape.parts) for leaf in leaves(*pair)]


def blanks(shape: Value) -> list[type]:
    return [type_of(leaf) for leaf in leaves(shape, shape)]


def filled(shape: Value, refs: Iterator[str]) -> Value:
    """The inverse of `leaves`."""
    if isinstance(shape, Struct):
        return Struct(shape.kind, tuple([filled(part, refs) for part in shape.parts]))
    return Scalar(shape.type, next(refs)) if isinstance(shape, Scalar) else shape
