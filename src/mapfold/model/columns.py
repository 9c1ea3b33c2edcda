"""The names and types of a job's output columns. Nothing here needs pyarrow."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeAlias, Union, get_args, get_origin

from mapfold.model.errors import UsageError, did_you_mean

#: As many as a spreadsheet has. More means that a job is using its data as names.
MAX_COLUMNS = 16_384
#: The digits of the widest decimal that DuckDB, Polars and Spark all read.
MAX_PRECISION = 38
#: The places that Python's division leaves in a Decimal just below 1.
QUOTIENT_SCALE = 28
_DEEPEST = 32


class Type(NamedTuple):
    """`parts` are a decimal's precision and scale, a list's item, a map's key and value, or a
    struct's pairs of name and type.

    Three types leave something to the values: `any`, a `decimal` with no parts, and `datetime`,
    which is a `timestamp` or a `timestamptz`.
    """

    name: str
    parts: tuple[Any, ...] = ()

    @property
    def leaves_open(self) -> bool:
        """Whether it is one of those three, or a list of one."""
        if self.name == "list":
            return bool(self.parts[0].leaves_open)
        return self.name in ("any", "decimal", "datetime") and not self.parts

    def __str__(self) -> str:
        parts = self.parts if self.name != "struct" else [f"{n} {t}" for n, t in self.parts]
        return f"{self.name}({','.join(map(str, parts))})" if parts else self.name


ANY = Type("any")
#: In order. A name that was declared without a type has ANY.
Columns: TypeAlias = Mapping[str, Type]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NAMES = [*INTEGERS, "float32", "float64", "bool", "string", "binary", "decimal"]
_NAMES += ["date", "time", "duration", "datetime", "timestamp", "timestamptz"]
#: Python's names and SQL's.
_ALIASES = {"int": "int64", "bigint": "int64", "float": "float64", "double": "float64"}
_ALIASES |= {"str": "string", "text": "string", "varchar": "string", "bytes": "binary"}
_ALIASES |= {"boolean": "bool", "numeric": "decimal", "timedelta": "duration"}


def parse_columns(columns: Any) -> Columns | None:
    """From what a job declares: a list of names, or a dict of names and types."""
    if columns is None:
        return None
    if not isinstance(columns, list | tuple | dict) or not all(isinstance(c, str) for c in columns):
        raise UsageError(
            "columns is a list of names, such as ['word', 'count'], "
            "or a dict of names and types, such as {'word': str, 'count': int}"
        )
    if len(set(columns)) < len(columns):
        raise UsageError(f"columns has a name twice: {list(columns)}")
    parsed = dict.fromkeys(columns, ANY)
    for name, declared in columns.items() if isinstance(columns, dict) else ():
        try:
            parsed[name] = parse_type(declared)
        except ValueError as error:
            raise UsageError(f"the column {name}: {error}") from None
    return parsed or None


def parse_type(declared: Any, depth: int = 0) -> Type:
    """From a name, a class, an annotation, or a dict of a struct's fields. Raises ValueError."""
    if depth > _DEEPEST:
        raise ValueError(f"its type is nested over {_DEEPEST} deep")
    origin, arguments = get_origin(declared), get_args(declared)
    if isinstance(declared, Type):
        return declared
    if declared is None or declared is Any or declared is list or declared is dict:
        return ANY
    if isinstance(declared, str):
        return _named(declared)
    if origin in (Union, UnionType):  # Any column may hold None.
        present = [each for each in arguments if each is not NoneType]
        if len(present) == 1:
            return parse_type(present[0], depth + 1)
        if set(present) == {int, float}:
            return Type("float64")
    if origin is Annotated:
        return parse_type(arguments[0], depth + 1)
    if origin in (list, set, frozenset) or (origin is tuple and arguments[1:] == (...,)):
        return Type("list", (parse_type(arguments[0], depth + 1),))
    if origin is dict and len(arguments) == 2:
        return Type("map", tuple(parse_type(each, depth + 1) for each in arguments))
    if getattr(declared, "__module__", "") in ("builtins", "datetime", "decimal") and not origin:
        return _named(getattr(declared, "__name__", repr(declared)))
    if fields := declared if isinstance(declared, dict) else _annotations(declared):
        return Type("struct", tuple((n, parse_type(t, depth + 1)) for n, t in fields.items()))
    raise ValueError(f"{declared!r} is not a type that a column can have")


def _named(text: str) -> Type:
    name, bracket, rest = text.lower().replace(" ", "").partition("(")
    name = _ALIASES.get(name, name)
    if name == "decimal" and bracket:
        precision, _, scale = rest.removesuffix(")").partition(",")
        if (precision + scale).isdecimal() and precision and rest.endswith(")"):
            digits = int(precision), int(scale or 0)
            if 0 < digits[0] <= MAX_PRECISION and digits[1] <= digits[0]:
                return Type(name, digits)
        raise ValueError(
            f"{text!r} is not a type. A decimal has up to {MAX_PRECISION} digits, "
            "and then how many of them follow the point, as in 'decimal(12,2)'"
        )
    if bracket or name not in _NAMES:
        raise ValueError(f"{text!r} is not a type.{did_you_mean(name, [*_NAMES, *_ALIASES])}")
    return Type(name)


def field_names(kind: Any) -> tuple[str, ...] | None:
    """Those of a named tuple or a dataclass. None for any other class."""
    if issubclass(kind, tuple):
        return getattr(kind, "_fields", None)
    if not hasattr(kind, "__dataclass_fields__"):
        return None
    from dataclasses import fields

    return tuple(field.name for field in fields(kind))


def annotated_type(annotation: Any) -> Type:
    """What an annotation says of a value, or ANY. A class's fields are each taken on their own."""
    if fields := _annotations(annotation):
        return Type("struct", tuple((name, _or_any(each)) for name, each in fields.items()))
    return _or_any(annotation)


def _or_any(annotation: Any) -> Type:
    try:
        return parse_type(annotation)
    except ValueError:
        return ANY


def _annotations(kind: Any) -> dict[str, Any]:
    """Of the fields of a named tuple, a dataclass or a TypedDict."""
    from typing import get_type_hints, is_typeddict

    if not isinstance(kind, type) or not (field_names(kind) or is_typeddict(kind)):
        return {}
    try:
        hints = get_type_hints(kind)
    except (NameError, TypeError):  # They are text, and name what is not in the class's module.
        hints = kind.__annotations__
    return {name: hints.get(name) for name in field_names(kind) or hints}
