"""Making dicts, sets and named tuples, and what is known of constant ones."""

import operator as op
from collections.abc import Sequence
from typing import Any, cast

from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import Instance, Named
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.outcomes import then
from mapfold.compiler.lowering.routines import Routine, unrolled
from mapfold.compiler.lowering.walk import FINISHED, Outcomes, Result, is_iterator, is_raised
from mapfold.compiler.rules.constants import MAX_UNROLLED, is_plain
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime.core import lists
from mapfold.compiler.runtime.core.machine import MAX_PARTS, built
from mapfold.compiler.values import (
    TRUE,
    Const,
    Raised,
    Struct,
    Value,
    common_shape,
    pack,
    parts_of,
    shape_of,
    type_of,
)
from mapfold.system.plugins import load

_DICTS, _SETS = "mapfold.compiler.library.dicts:", "mapfold.compiler.library.sets:"
_MAKERS: dict[type, str] = {dict: _DICTS + "dict_", set: _SETS + "set_"}


@rule(sequences.side_data_of)
def _side_data_of(lowering: Lowering, container: Const, ordered: bool = True) -> Value:
    if isinstance(container.value, load("mapfold.compiler.side_data_types:Subject")):
        return container
    side = load("mapfold.compiler.side_data_types:SideData")([container.value], ordered)
    return Const(lowering.made.setdefault(container, side))


def _known(values: Sequence[Value]) -> tuple[Any, ...] | None:
    held = tuple([each.value for each in values if isinstance(each, Const)])
    return held if len(held) == len(values) else None


def _are_keys(held: Any) -> bool:
    return held is not None and all(
        _are_keys(key) if type(key) is tuple else type(key) in (str, int, float, bool, type(None))
        for key in held
    )


@rule(ops.make_set)
def _set_display(lowering: Lowering, items: Value) -> Result | None:
    if not (isinstance(items, Const) and _are_keys(items.value)):
        return lowering.run(load(_SETS + "display"), *parts_of(items) or [])
    constant = Const(lowering.made.setdefault((set, items), set(items.value)))
    _side_data_of(lowering, constant, ordered=False)
    return Struct(load("mapfold.compiler.library.side_data:Set"), (constant,))


@rule(ops.make_dict)
def _dict_display(lowering: Lowering, *items: Value) -> Result | None:
    if any(map(is_iterator, items)):
        return None
    keys, values = _known(items[::2]), _known(list(map(constant_list, items[1::2])))
    if keys is None or not _are_keys(keys):
        pairs = map(pack, items[::2], items[1::2])
        return lowering.run(load(_DICTS + "dict_"), pack(*pairs))
    if keys and values is not None:
        return Const(lowering.made.setdefault((dict, items), dict(zip(keys, values))))
    parts = dict(zip(keys, items[1::2]))
    defers = any(hasattr(getattr(part, "kind", None), "forced") for part in parts.values())
    kind = load(_DICTS + ("NullableDisplay" if defers else "Display"))
    return Struct(kind, (Const(tuple(parts)), pack(*parts.values())))


@rule(ops.deferring)
def _deferring(lowering: Lowering, record: Value) -> Result:
    method = getattr(getattr(record, "kind", None), "with_deferred_fields", None)
    return lowering.run(method, record) if method else record


@rule(ops.merge_dicts)
def _merged(lowering: Lowering, first: Value, second: Value) -> Result:
    return lowering.run(load(_DICTS + "merged"), first, second)


@rule(op.or_)
def _dict_union(lowering: Lowering, first: Value, second: Value) -> Result | None:
    plain = type_of(first) is type_of(second) is dict
    return _merged(lowering, first, second) if plain else None


@rule(dict)
def _dict_of_keywords(lowering: Lowering, /, *items: Value, **named: Value) -> Result | None:
    """`dict(record)` and `dict(a=1)` give a Display, so that their keys stay constants."""
    if len(items) > 1 or any(map(is_iterator, named.values())):
        return None
    if not named and not (items and type_of(items[0]) is dict and _has_own_form(items[0])):
        return None
    more = Struct(load(_DICTS + "Display"), (Const(tuple(named)), pack(*named.values())))
    return _merged(lowering, items[0], more) if items else more


def _has_own_form(value: Value) -> bool:
    """Whether it is a dict whose values may differ in type."""
    forms = ("built", "with_built_parts", "merged_into")
    return isinstance(value, Struct) and any(hasattr(value.kind, each) for each in forms)


def constant_list(value: Value) -> Value:
    """A list display of constants as a constant."""
    held = _known(value.parts) if isinstance(value, Struct) and value.kind is list else None
    return value if held is None else Const(list(held))


@rule(set, frozenset, with_callable=True)
def _constant_set(lowering: Lowering, kind: type, items: Value) -> Value | None:
    held = _known(items.parts) if isinstance(items, Struct) and items.kind is list else None
    return Const(lowering.made.setdefault((kind, items), kind(held))) if _are_keys(held) else None


@rule(iter)
def _few(lowering: Lowering, items: Value) -> Value | None:
    view: Any = None
    if isinstance(items, Struct) and items.kind is sequences.View:
        owner, view = items.parts
        items = owner.parts[0] if isinstance(owner, Struct) else owner
    held: Any = items.value if isinstance(items, Const) else None
    if type(held) not in (dict, set, frozenset) or len(held) > MAX_UNROLLED:
        return None
    return unrolled([*map(Const, getattr(held, view.value)() if view else held)])


def _is_lookup(table: Value, key: Value) -> bool:
    """Whether CPython can do it now, whatever the values are."""
    if not (isinstance(table, Const) and type(table.value) is dict and isinstance(key, Const)):
        return False
    return _are_keys([key.value]) and all(map(is_plain, table.value))


@rule(op.getitem)
def _constant_item(lowering: Lowering, table: Any, key: Any) -> Value | None:
    return Const(table.value.get(key.value, Raised(KeyError))) if _is_lookup(table, key) else None


@rule(ops.call_method)
def _constant_get(lowering: Lowering, table: Any, name: Const, *args: Any) -> Value | None:
    if name.value == "get" and len(args) in (1, 2) and _is_lookup(table, args[0]):
        found = args[0].value in table.value
        return Const(table.value[args[0].value]) if found else (*args, Const(None))[1]
    return None


@rule(ops.mutate)
def _thaw(
    lowering: Lowering, subject: Value, name: Const, *args: Value, **named: Value
) -> Result | None:
    """Before a constant or a record is changed, copy it to a container that can change."""
    maker = _MAKERS.get(type_of(subject))
    kind: Any = getattr(subject, "kind", None)
    if maker is None or hasattr(kind, f"mutate_{name.value}"):
        return None
    is_record = hasattr(kind, "built")
    if not is_record and hasattr(kind, "mutate_update") and "names" not in kind.fields:
        return None
    thawed = lowering.run(kind.built if is_record else load(maker), subject)
    return mutate_made(lowering, thawed, name, args, named)


def mutate_made(
    lowering: Lowering, made: Result, name: Const, args: Sequence[Value], named: dict[str, Value]
) -> Result:
    """Change each outcome of making a container changeable."""
    code, outcomes = lowering.code, []
    for code.block, each in lowering.outcomes(made):
        if is_raised(each):
            lowering.bail()
        else:
            changed = lowering.call(Const(ops.mutate), [each, name, *args], named)
            outcomes += lowering.outcomes(changed)
    return outcomes


@rule(ops.item_to_replace)
def _item_to_replace(lowering: Lowering, subject: Value, key: Value) -> Result:
    method = getattr(getattr(subject, "kind", None), "to_replace", None)
    return lowering.call(Const(method or op.getitem), [subject, key])


@rule(ops.in_place)
def _in_place(lowering: Lowering, function: Const, old: Value, more: Value) -> Result:
    name = f"__i{function.value.__name__.rstrip('_')}__"
    method = getattr(getattr(old, "kind", None), name, None) if type_of(old) is set else None
    return lowering.call(Const(method) if method else function, [old, more])


@rule(ops.change_heap)
def _change_heap(lowering: Lowering, function: Value, *args: Value) -> Result | None:
    held: Any = function.value if isinstance(function, Const) else None
    if getattr(held, "__module__", None) != "_heapq":
        return None
    return lowering.run(load(f"mapfold.compiler.library.heaps:{held.__name__}"), *args)


@rule(ops.thaw)
def _thawed(lowering: Lowering, subject: Value) -> Result:
    if getattr(subject, "kind", None) is lists.List or type_of(subject) is list:
        return lowering.run(sequences.with_changeable_items, subject)
    return _as_display(subject) if isinstance(subject, Const) else subject


def _as_display(constant: Const) -> Value:
    held = constant.value
    if type(held) is not dict or len(held) > MAX_PARTS or not _are_keys(held):
        return constant
    parts = pack(*map(Const, held.values()))
    return Struct(load(_DICTS + "Display"), (Const(tuple(held)), parts))


@rule(sequences.changeable)
def _changeable(lowering: Lowering, value: Value) -> Result:
    """Displays whose parts differ in type stay as they are, and change by constant keys."""
    kind, fields = type_of(value), getattr(getattr(value, "kind", None), "fields", ())
    if kind is list and (parts := parts_of(value)) is not None:
        alike = len({shape_of(part, hints=False) for part in parts}) < 2
        return lowering.run(lists.collect, value) if alike else Struct(list, tuple(parts))
    if kind is dict and "names" in fields and value.parts[0] == Const(()):  # type: ignore[union-attr]
        return lowering.run(load(_MAKERS[dict]))
    return _as_display(value) if isinstance(value, Const) else value


@rule(lists.widened)
def _widened(lowering: Lowering, items: Struct, value: Value) -> Value:
    *registers, element = items.parts
    if not isinstance(element, Const) or element.value is None:
        return pack(items, value)
    wider = _typed_like(element.value, shape_of(value))
    return pack(Struct(items.kind, (*registers, Const(wider))), _typed_like(value, wider))


def _typed_like(value: Value, other: Value) -> Value:
    """`value`, a shape or not, with its Lists' elements wide enough for those of `other`."""
    if not (isinstance(value, Struct) and isinstance(other, Struct)):
        return value
    if value.kind != other.kind or len(value.parts) != len(other.parts):
        return value
    if value.kind is not lists.List:
        return Struct(value.kind, tuple(map(_typed_like, value.parts, other.parts)))
    mine, theirs = (cast(Const, each.parts[-1]).value for each in (value, other))
    both = common_shape(mine, theirs) if mine and theirs else theirs
    return Struct(value.kind, (*value.parts[:-1], Const(both or mine)))


@rule(callable)
def _callable(lowering: Lowering, value: Value) -> Value | None:
    if isinstance(value, Const):
        return Const(callable(value.value))
    return TRUE if isinstance(getattr(value, "kind", None), Routine) else None


def named_tuple(kind: Any, args: Sequence[Value], named: dict[str, Value]) -> Value | None:
    """None where the call would raise."""
    given = dict(zip(kind._fields, args))
    if len(given) < len(args) or not named.keys() <= set(kind._fields) - given.keys():
        return None
    given = {name: Const(value) for name, value in kind._field_defaults.items()} | given | named
    if len(given) < len(kind._fields) or any(map(is_iterator, given.values())):
        return None
    return Struct(Named(kind), tuple([given[name] for name in kind._fields]))


@rule(sequences.as_named)
def _as_named(lowering: Lowering, kind: Const, parts: Struct) -> Value:
    return Struct(Named(kind.value), parts.parts)


@rule(getattr)
def _field(lowering: Lowering, subject: Value, name: Value) -> Value | None:
    if not (type(subject) is Struct and type(subject.kind) is Named and type(name) is Const):
        return None
    return dict(zip(subject.kind.stands_for._fields, subject.parts)).get(name.value)


def _is_lazy(value: Value) -> bool:
    if not isinstance(value, Struct):
        return False
    holds = value.kind in (tuple, list) or hasattr(value.kind, "with_built_parts")
    holds = holds or isinstance(value.kind, Instance | Named)
    return any(map(_is_lazy, value.parts)) if holds else hasattr(value.kind, "built")


def _is_display(lowering: Lowering, constant: Const) -> bool:
    """Whether CPython would make it anew each time, as it does a row whose cells are all None."""
    return any(each is constant.value for each in lowering.made.values())


@rule(built)
def _built(lowering: Lowering, value: Any) -> Result:
    if type_of(value) is dict and isinstance(value, Const) and _is_display(lowering, value):
        return _as_display(value)
    if not _is_lazy(value):
        return cast(Value, value)
    if isinstance(value.kind, Instance | Named):
        parts = lowering.call(Const(built), [pack(*value.parts)])
        return then(lowering, parts, lambda it: Struct(value.kind, (*(parts_of(it) or ()),)))
    method = getattr(value.kind, "built", None) or getattr(value.kind, "with_built_parts", None)
    return lowering.run(
        method or load("mapfold.compiler.runtime.readers.records:built_sequence"), value
    )


@rule(next)
def _next(lowering: Lowering, iterator: Value, *default: Value) -> Result | None:
    return lowering.run(sequences.first, iterator, *default) if is_iterator(iterator) else None


@rule(ops.take_next)
def _take_next(lowering: Lowering, iterator: Value, *default: Value) -> Result:
    advanced = lowering.outcomes(lowering.dropping(True, lowering.advance, iterator))
    outcomes: Outcomes = []
    for lowering.code.block, value in advanced:
        if isinstance(value, Struct):
            outcomes.append((lowering.code.block, pack(*value.parts[::-1])))
        elif value == FINISHED and len(default) == 1:
            outcomes.append((lowering.code.block, pack(unrolled(()), *default)))
        else:
            lowering.bail()
    return outcomes


@rule(ops.before_shuffle)
def _before_shuffle(lowering: Lowering, items: Value) -> Result:
    routine = lowering.routine
    is_mapper = routine and routine.function is lowering.owner and not routine.nested
    if lowering.shuffles and is_mapper and type_of(items) is set and isinstance(items, Struct):
        return lowering.run(sequences.in_any_order, items)
    return items
