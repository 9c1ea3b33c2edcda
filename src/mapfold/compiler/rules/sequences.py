"""Tuples and lists whose length is known, and getting iterators."""

import operator as op
from typing import Any

from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.kinds import opened_constant
from mapfold.compiler.library import sequences
from mapfold.compiler.lowering.routines import Suspended, Unrolled, unrolled
from mapfold.compiler.lowering.walk import Result, is_iterator
from mapfold.compiler.rules.constants import MAX_UNROLLED, is_plain
from mapfold.compiler.rules.containers import mutate_made
from mapfold.compiler.rules.objects import native_for
from mapfold.compiler.rules.table import Lowering, rule
from mapfold.compiler.runtime.core import lists
from mapfold.compiler.runtime.core.machine import MAX_PARTS
from mapfold.compiler.runtime.text import fields
from mapfold.compiler.values import (
    Const,
    Raised,
    Struct,
    Unsupported,
    Value,
    opened,
    pack,
    parts_of,
    shape_of,
    type_of,
)
from mapfold.system.plugins import load

#: Filtering n known parts makes up to 2 ** n paths, one for each set of parts that pass.
_MOST_FILTERED = 4


def _make(kind: type, parts: Any) -> Value:
    if any(map(is_iterator, parts)):
        raise Unsupported("keeps an iterator")
    if (kind is tuple or len(parts) > MAX_UNROLLED) and all(type(part) is Const for part in parts):
        return Const(kind([part.value for part in parts]))
    return Struct(kind, tuple(parts))


def _plain_type(items: Value) -> type:
    return list if type_of(items) is list else tuple


@rule(ops.make_tuple, ops.make_list, with_callable=True)
def _display(lowering: Lowering, operation: Any, *parts: Value) -> Value:
    return _make(tuple if operation is ops.make_tuple else list, parts)


@rule(tuple, list, with_callable=True)
def _convert(lowering: Lowering, kind: type, items: Value | None = None) -> Result | None:
    parts = () if items is None else parts_of(items)
    if items is not None and _walks_unlike_parts(items):
        return lowering.run(sequences.one_by_one, Const(kind), items)
    return None if parts is None else _make(kind, parts)


@rule(list, sorted, with_callable=True)
def _of_mixed(lowering: Lowering, function: Any, items: Value, **named: Value) -> Result | None:
    """A key's values of several types, which no List could hold. Nothing changes them in place."""
    if sorted_values := getattr(getattr(items, "kind", None), "sorted_values", None):
        if function is sorted:
            return lowering.run(sorted_values, items, **named)
        return None if named else items
    return None


@rule(dict)
def _by_names(lowering: Lowering, items: Value) -> Result | None:
    for parts in _walked_parts(items):
        if all(isinstance(each, Const) and type(each.value) is str for each in parts):
            return lowering.run(load("mapfold.compiler.library.dicts:by_names"), items)
    return None


def _walks_unlike_parts(items: Value) -> bool:
    """Whether it is a generator over a few values of different types, which no List could hold."""
    return any(len({shape_of(it, hints=False) for it in each}) > 1 for each in _walked_parts(items))


def _walked_parts(items: Value) -> list[tuple[Value, ...]]:
    """The values that a generator has yet to loop over, if they are known and few."""
    if not (isinstance(items, Struct) and isinstance(items.kind, Suspended)):
        return []
    code = items.kind.routine.graph.code
    if sum(each.op == "loop" for each in code) > 1:
        return []
    most = _MOST_FILTERED if any(each.op == "branch" for each in code) else MAX_UNROLLED
    loops = (it for it in items.parts if isinstance(it, Struct) and isinstance(it.kind, Unrolled))
    return [each.parts for each in loops if len(each.parts) <= most]


@rule(len, op.truth, bool, with_callable=True)
def _length(lowering: Lowering, function: Any, items: Value) -> Value | None:
    parts = parts_of(items)
    return None if parts is None else Const(function(parts))


@rule(op.getitem)
def _item(lowering: Lowering, items: Value, index: Value) -> Result | None:
    parts = parts_of(items)
    if parts is None or type_of(index) not in (int, bool):
        return None
    if not isinstance(index, Const):
        return lowering.run(sequences.item_at, items, index)
    return (
        parts[index.value] if -len(parts) <= index.value < len(parts) else Const(Raised(IndexError))
    )


@rule(ops.get_slice)
def _slice(lowering: Lowering, items: Value, *bounds: Value) -> Result | None:
    parts = parts_of(items)
    known = [each.value for each in bounds if type(each) is Const and is_plain(each.value)]
    if parts is None or not all(type(n) in (int, type(None)) for n in known):
        return None
    if len(known) < 3:
        return lowering.run(sequences.sliced, items, *bounds)
    return None if known[2] == 0 else _make(_plain_type(items), parts[slice(*known)])


@rule(op.add)
def _join(lowering: Lowering, left: Value, right: Value) -> Result | None:
    one, other = parts_of(left), parts_of(right)
    if type_of(left) is not type_of(right) or type_of(left) not in (list, tuple):
        return None
    if one is not None and other is not None and len(one) + len(other) <= MAX_PARTS:
        return _make(type_of(left), [*one, *other])
    return lowering.run(sequences.joined, left, right)


@rule(op.mul)
def _repeat(lowering: Lowering, items: Value, times: Value) -> Result | None:
    return lowering.run(sequences.repeated, items, times) if type_of(items) is list else None


@rule(op.eq, op.lt, op.le, op.gt, op.ge, with_callable=True)
def _compare(lowering: Lowering, operator: Any, left: Value, right: Value) -> Result | None:
    if type_of(left) is not type_of(right) or type_of(left) not in (list, tuple):
        return None
    return lowering.run(sequences.compare, Const(operator), left, right)


@rule(op.contains)
def _contains(lowering: Lowering, items: Value, item: Value) -> Result | None:
    if isinstance(items, Const) and type(items.value) is range:
        bounds = map(Const, (items.value.start, items.value.stop, items.value.step))
        return lowering.run(load("mapfold.compiler.library.iteration:within"), item, *bounds)
    if parts_of(items) is not None and _is_long(items):
        return lowering.call(Const(op.contains), [native_for(lowering, items) or items, item])
    if parts_of(items) is not None or is_iterator(items) or type_of(items) in (list, tuple):
        return lowering.run(sequences.contains, items, item)
    return None


def _is_long(items: Value) -> bool:
    return isinstance(items, Const) and len(items.value) > MAX_UNROLLED


@rule(iter)
def _iterate(lowering: Lowering, items: Value) -> Result | None:
    if is_iterator(items):
        return items
    if isinstance(items, Const) and type(items.value) is range:
        span = items.value
        return lowering.run(
            sequences.count_through, *map(Const, (span.start, span.stop, span.step))
        )
    if isinstance(items, Const) and hasattr(items.value, "__len__"):
        if (is_plain(items.value) and not _is_long(items)) or (
            parts_of(items) is not None and (lowering.trusted or not is_plain(items.value))
        ):
            return unrolled([_walked(lowering, Const(each)) for each in items.value])
        native = opened(items) if type_of(items) is str else native_for(lowering, items)
        return lowering.call(Const(iter), [native]) if isinstance(native, Struct) else None
    parts = parts_of(items)
    return None if parts is None else unrolled(parts)


def _walked(lowering: Lowering, item: Const) -> Value:
    """Paths that each keep one of these, as `min` does, merge only if it is not a constant.

    But only a constant can be passed to CPython.
    """
    is_runtimes = type(item.value).__module__.startswith("mapfold.")
    return item if lowering.foreign or is_runtimes else opened_constant(item)


@rule(zip, enumerate, reversed, with_callable=True)
def _rearrange(lowering: Lowering, function: Any, *sequences: Value) -> Value | None:
    """Of known parts, these give known parts, each with its own type."""
    every = [parts_of(each) for each in sequences]
    if None in every or not every or (function is not zip and len(every) > 1):
        return None
    if function is enumerate:
        return unrolled([pack(Const(at), part) for at, part in enumerate(every[0] or ())])
    return unrolled([pack(*each) if function is zip else each for each in function(*every)])


@rule(ops.split_fields)
def _split_fields(
    lowering: Lowering, text: Value, wanted: Const, counted: Const, *args: Value
) -> Result:
    if type_of(text) is str and len(args) <= 2:
        return lowering.run(
            fields.split_fields, text, Const((*range(wanted.value),)), counted, *args
        )
    return lowering.call(Const(ops.call_method), [text, Const("split"), *args])


@rule(ops.unpack)
def _unpack(lowering: Lowering, items: Value, count: Const, star: Const) -> Result:
    if isinstance(items, Struct) and isinstance(items.kind, Unrolled):
        items = pack(*items.parts)
    parts = parts_of(items)
    if getattr(items, "kind", None) is fields.Fields:
        return lowering.run(fields.Fields.unpacked, items, count)
    if star.value is None and (exactly := getattr(getattr(items, "kind", None), "exactly", None)):
        return lowering.run(exactly, items, Const(tuple(range(count.value))))
    if parts is None:
        unpack = getattr(getattr(items, "kind", None), "split_up", sequences.unpack)
        return lowering.run(unpack, items, Const(tuple(range(count.value))), star)
    if star.value is None:
        return pack(*parts) if len(parts) == count.value else Const(Raised(ValueError))
    end = len(parts) - (count.value - star.value - 1)
    if end < star.value:
        return Const(Raised(ValueError))
    return pack(*parts[: star.value], Struct(list, tuple(parts[star.value : end])), *parts[end:])


@rule(ops.mutate)
def _mutate_known(
    lowering: Lowering, items: Value, name: Const, *args: Value, **named: Value
) -> Result | None:
    """A list of known parts becomes one of unknown length unless a known place changes."""
    if not hasattr(lists.List, f"mutate_{name.value}"):
        return None
    parts = list(parts_of(items) or ()) if type_of(items) is list else []
    at = args[0].value if name.value == "setitem" and isinstance(args[0], Const) else None
    if type(at) is int and -len(parts) <= at < len(parts):
        parts[at] = args[1]
        return pack(_make(list, parts), Const(None))
    if type_of(items) is not list or hasattr(getattr(items, "kind", None), f"mutate_{name.value}"):
        return None
    return mutate_made(lowering, lowering.run(lists.collect, items), name, args, named)


@rule(ops.require_immutable)
def _require_immutable(lowering: Lowering, value: Value) -> Value | None:
    return value if type_of(value) in (int, float, bool, str, tuple, type(None)) else None
