"""Making and changing instances, and the methods that `dataclass` and `namedtuple` generate."""

import ast
import operator as op
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType, MemberDescriptorType
from typing import TYPE_CHECKING, Any, cast

from mapfold.analysis import classes
from mapfold.analysis.syntax import definition
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import SCALARS, Instance, Member, Named, classes_in
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.outcomes import gathered, then
from mapfold.compiler.lowering.routines import bind, routine_of
from mapfold.compiler.lowering.walk import Result, Walk, is_iterator, is_raised
from mapfold.compiler.rules.containers import named_tuple
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.compiler.values import NONE, Const, Struct, Unsupported, Value, opened, pack, type_of
from mapfold.system.plugins import load

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering

_COMPARISONS = {f"__{each.__name__}__": each for each in (op.eq, op.lt, op.le, op.gt, op.ge)}
_MOST_ATTRIBUTES = 4 * MAX_PARTS


def method_of(lowering: "Lowering", subject: Value, name: str) -> Callable[..., Result] | None:
    """What lowers a call of it, if the job or `dataclass` has given the object such a method."""
    kind = type_of(subject)
    if not (isinstance(opened(subject), Struct) and classes.is_own(kind)):
        return None
    function = classes.member(kind, name)
    if type(function) is not FunctionType:
        return None
    if name in getattr(getattr(subject, "kind", None), "names", ()):
        return None
    if classes.is_generated(kind, name):
        return partial(_generated, lowering, name)
    if function.__module__ in ("enum", "collections") or (
        issubclass(kind, tuple) and not classes.is_written(kind, name)
    ):
        return None
    callee = lowering.constant(partial(classes.member, kind, name), name)
    return lambda *args, **named: lowering.call(callee, args, named)


# Making and changing


def with_attributes(kind: type, names: tuple[str, ...], parts: Sequence[Value]) -> Struct:
    if classes.is_simple(kind):
        return Struct(Instance(kind, names), tuple(parts))
    return Struct(Member(kind) if classes.is_enum(kind) else Named(kind), tuple(parts))


def construct(
    lowering: "Lowering", kind: type, args: Sequence[Value], named: dict[str, Value]
) -> Result:
    blank = Struct(Instance(kind, ()), ())
    return initialise(lowering, classes.definer(kind, "__init__"), blank, args, named)


def from_mapping(lowering: "Lowering", kind: Any, mapping: Value) -> Result | None:
    """`kind(**mapping)`. Unless that is a display, it must name every parameter, or bails out."""
    code = getattr(kind.__init__, "__code__", None)
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else None
    names = kind._fields if classes.is_named(kind) else names
    if getattr(mapping, "kind", None) is load("mapfold.compiler.library.dicts:Display"):
        names = cast(Any, mapping).parts[0].value
    if type_of(mapping) is not dict or names is None:
        return None

    def fetch(_: Value) -> Result:
        makers = [partial(lowering.call, Const(op.getitem), [mapping, Const(n)]) for n in names]
        return gathered(
            lowering, makers, lambda it: lowering.call(Const(kind), [], dict(zip(names, it)))
        )

    return then(lowering, lowering.run(sequences.require_keys, mapping, Const(tuple(names))), fetch)


def initialise(
    lowering: "Lowering", owner: Any, subject: Struct, args: Sequence[Value], named: Any
) -> Result:
    """The object after `owner.__init__`."""
    if classes.definer(owner, "__init__") is object:
        if args or named:
            raise Unsupported
        return subject
    if classes.is_generated(owner, "__init__"):
        return _fill(lowering, classes.definer(owner, "__init__"), subject, args, named)
    function = lowering.constant(partial(classes.member, owner, "__init__"), "__init__").value

    def finished(both: Struct) -> Result:
        return both.parts[0] if both.parts[1] == NONE else lowering.bail()

    return then(lowering, _run_changing(lowering, function, [subject, *args], named), finished)


def _run_changing(
    lowering: "Lowering", function: Any, args: Sequence[Value], named: dict[str, Value]
) -> Result:
    """Gives the first argument as the function leaves it, and the result."""
    if type(function) is not FunctionType:
        raise Unsupported
    if lowering.foreign and not lowering.foreign.constancy.may_inline(function):
        raise Unsupported
    routine = routine_of(function, changes_first=True)
    if routine.graph.is_generator:
        raise Unsupported
    for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
        lowering.guards.add(None, default)
    return Walk(lowering, routine).run(0, bind(lowering, routine, args, named))


@cache
def changes_self(kind: type, name: str) -> bool:
    """Whether the method sets an attribute, or calls one that does."""
    seen, pending = set(), [name]
    for each in pending:
        tree = None if each in seen else definition(classes.member(kind, each))
        seen.add(each)
        first = [arg.arg for arg in (*tree.args.posonlyargs, *tree.args.args)][:1] if tree else []
        for node in ast.walk(tree) if tree and first else ():
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == first[0]:
                if not isinstance(node.ctx, ast.Load):
                    return True
                pending.append(node.attr)
    return False


def _require_one_name(subject: Value, others: Const) -> None:
    if type_of(subject) in others.value | classes_in(getattr(subject, "parts", ())):
        raise Unsupported("changes an object that may have another name")


def set_attribute(
    lowering: "Lowering", subject: Struct, others: Const, name: str, value: Value, forced: bool
) -> Value:
    """`forced` is by `object.__setattr__`, which a frozen dataclass allows."""
    _require_one_name(subject, others)
    if not forced and classes.definer(type_of(subject), "__setattr__") is not object:
        raise Unsupported
    return _with_attribute(subject, name, value)


def _with_attribute(subject: Struct, name: str, value: Value) -> Struct:
    kind, names = subject.kind
    found = classes.member(kind, name)
    in_dict = kind.__dictoffset__ and not hasattr(type(found), "__set__")
    if not (in_dict or type(found) is MemberDescriptorType) or is_iterator(value):
        raise Unsupported
    if len(names) >= _MOST_ATTRIBUTES:
        raise Unsupported(f"makes an object with over {_MOST_ATTRIBUTES} attributes")
    parts = dict(zip(names, subject.parts)) | {name: value}
    return Struct(Instance(kind, tuple(parts)), tuple(parts.values()))


def call_changing(
    lowering: "Lowering", subject: Struct, others: Const, name: str, args: Any, named: Any
) -> Result:
    _require_one_name(subject, others)
    function = lowering.constant(partial(classes.member, type_of(subject), name), name).value
    outcomes = lowering.outcomes(_run_changing(lowering, function, [subject, *args], named))
    # A handler would see the object half changed.
    for lowering.code.block, value in outcomes:
        if is_raised(value):
            lowering.bail()
    return [each for each in outcomes if not is_raised(each[1])]


def initialise_base(
    lowering: "Lowering", subject: Struct, others: Const, after: type, args: Any, named: Any
) -> Result:
    """`super().__init__(...)`, in a method of the class `after`."""
    _require_one_name(subject, others)
    order = type_of(subject).__mro__
    base = next(each for each in order[order.index(after) + 1 :] if "__init__" in vars(each))
    return initialise(lowering, base, subject, args, named)


# Dataclasses


def _fill(
    lowering: "Lowering", owner: Any, subject: Struct, args: Sequence[Value], named: Any
) -> Result:
    """What a dataclass's `__init__` does."""
    module = sys.modules["dataclasses"]
    try:
        given = sys.modules["inspect"].signature(owner.__init__).bind(subject, *args, **named)
    except TypeError:
        raise Unsupported from None
    real, names = classes.fields(owner), []
    makers: list[Callable[[], Result]] = []
    for field in owner.__dataclass_fields__.values():
        if field not in real and field._field_type is not module._FIELD_INITVAR:
            continue
        if field.name in given.arguments:
            makers.append(partial(_itself, given.arguments[field.name]))
        elif field.default_factory is not module.MISSING:
            makers.append(partial(lowering.call, Const(field.default_factory), []))
        elif field.init or (field.default is not module.MISSING and "__slots__" in vars(owner)):
            lowering.guards.add(None, field.default)
            makers.append(partial(_itself, Const(field.default)))
        else:
            continue
        names.append(field.name if field in real else None)

    def finish(values: list[Value]) -> Result:
        made = subject
        for name, value in zip(names, values):
            made = _with_attribute(made, name, value) if name else made
        if not hasattr(owner, "__post_init__"):
            return made
        extras = [value for name, value in zip(names, values) if not name]
        function = classes.member(type_of(made), "__post_init__")
        both = _run_changing(lowering, function, [made, *extras], {})
        return then(lowering, both, lambda it: it.parts[0])

    return gathered(lowering, makers, finish)


def _itself(value: Value) -> Value:
    return value


def _field(subject: Struct, name: str) -> Value:
    if name not in subject.kind.names:
        raise Unsupported
    field: Value = subject.parts[subject.kind.names.index(name)]
    return field


def compared(subject: Struct, method: str) -> Struct:
    """The tuple by which a generated method compares it."""
    fields = classes.fields(type_of(subject), method)
    return pack(*[_field(subject, each.name) for each in fields if each.compare])


def _generated(lowering: "Lowering", name: str, subject: Struct, *args: Any) -> Result:
    kind = type_of(subject)
    if name == "__repr__" and not args:
        names = [each.name for each in classes.fields(kind, name) if each.repr]
        return shown(lowering, pack(*[_field(subject, n) for n in names]), kind.__qualname__, names)
    if name not in _COMPARISONS or len(args) != 1:
        raise Unsupported
    if type_of(args[0]) is not kind:
        return Const(NotImplemented)
    sides = [compared(each, name) for each in (subject, args[0])]
    return lowering.call(Const(_COMPARISONS[name]), sides)


def shown(lowering: "Lowering", values: Struct, title: str, names: Sequence[str]) -> Result:
    """As in `Point(x=1, y=2)`."""

    def finish(texts: list[Value]) -> Result:
        parts: list[Value] = [Const(title + "(")]
        for at, (name, text) in enumerate(zip(names, texts)):
            parts += [Const(f"{', ' * bool(at)}{name}="), text]
        return lowering.call(Const(ops.concatenate), [*parts, Const(")")])

    makers = [partial(lowering.call, Const(repr), [part]) for part in values.parts]
    return gathered(lowering, makers, finish)


def helper(
    lowering: "Lowering", function: Any, subject: Value, named: dict[str, Value]
) -> Result | None:
    """`replace`, and `asdict` and `astuple` where they have nothing to copy."""
    kind = type_of(subject)
    if not (isinstance(subject, Struct) and hasattr(kind, "__dataclass_fields__")):
        return None
    fields = classes.fields(kind)
    values = {each.name: _field(subject, each.name) for each in fields}
    if function.__name__ == "replace" and len(fields) == len(kind.__dataclass_fields__):
        kept = {each.name: values[each.name] for each in fields if each.init}
        return construct(lowering, kind, [], kept | named)
    kinds = set(map(type_of, values.values()))
    if named or not all(each in SCALARS or classes.is_enum(each) for each in kinds):
        return None
    if function.__name__ == "astuple":
        return pack(*values.values())
    return _as_dict(values) if function.__name__ == "asdict" else None


# Named tuples


def named_method(
    lowering: "Lowering", subject: Struct, name: str, args: Sequence[Value], named: Any
) -> Result:
    kind: Any = type_of(subject)
    values = dict(zip(kind._fields, subject.parts))
    if name in values or classes.is_written(kind, name):
        raise Unsupported
    if name in ("index", "count"):
        return lowering.run(getattr(sequences, name), subject, *args, **named)
    result = _as_dict(values) if name == "_asdict" else named_tuple(kind, [], values | named)
    if result is None or args or (named and name == "_asdict"):
        raise Unsupported
    return result


def _as_dict(values: dict[str, Value]) -> Value:
    display = load("mapfold.compiler.library.dicts:Display")
    return Struct(display, (Const(tuple(values)), pack(*values.values())))
