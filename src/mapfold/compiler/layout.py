"""Choosing where a kernel's pairs go, from the types that its job yields."""

from collections.abc import Sequence
from itertools import accumulate, repeat
from typing import Any

from mapfold.compiler.lowering.context import Lowering
from mapfold.compiler.lowering.walk import is_raised
from mapfold.compiler.runtime.shuffle.accumulators import (
    Best,
    Count,
    FloatSum,
    IntSum,
    Ordered,
    Pick,
)
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH
from mapfold.compiler.values import (
    Compound,
    Const,
    Struct,
    Unsupported,
    Value,
    are_distinct,
    filled,
    form_of,
    holds_a_set,
    is_wrapped,
    shape_of,
)
from mapfold.folds import PICKS, SKIP, Fold

_NUMBERS = {int, bool, float}
#: In bytes: the room in a slot for the beginning of each string that is compared, and for all.
_TEXT, _LARGEST_ORDERED = 22, 256


def forms_of(lowering: Lowering) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Of the keys and of the values, in an order that is the same in every task."""
    keys, values = (sorted({pair[side] for pair in lowering.pairs}, key=repr) for side in (0, 1))
    return tuple(keys), tuple(values)


def table_layout(lowering: Lowering, folds: Sequence[Fold]) -> Folded | Grouped | None:
    """None if Python must group these pairs."""
    keys, values = forms_of(lowering)
    tagged = keys != (str,)
    if not are_distinct(keys):
        return None
    if not folds:
        return Grouped(keys, tagged, values)
    if holds_a_set(values):  # Python folds a copy, which may have another order.
        return None
    accumulators = [_accumulator(lowering, fold) for fold in folds]
    if any(accumulator is None for accumulator in accumulators):
        return None
    *offsets, size = accumulate((8 * accumulator.words for accumulator in accumulators), initial=0)
    picks = tuple(
        (at, accumulator)
        for at, accumulator in zip(offsets, accumulators)
        if isinstance(accumulator, Pick)
    )
    return Folded(keys, tagged, tuple(accumulators), KEY_WIDTH + size, picks)


def _operand_forms(lowering: Lowering, fold: Fold, tags: bool = False) -> set[Any]:
    """With `tags`, only the likely ones: each form of value is taken to have one constant tag."""
    operands: list[Value] = list(lowering.pairs.values())
    if fold.operand is not None:
        values, operands = [_any_like(each, tags) for each in operands], []
        for value in values:
            with lowering.trial():
                try:
                    outcomes = lowering.outcomes(lowering.call(Const(fold.operand), [value]))
                except Unsupported:
                    return set()
            operands += [operand for _, operand in outcomes if not is_raised(operand)]
    return set(map(_operand_form, operands))


def _any_like(value: Value, tags: bool) -> Value:
    if tags and isinstance(value, Struct) and value.kind is tuple:
        parts = (x if isinstance(x, Const) else _any_like(x, False) for x in value.parts)
        return Struct(tuple, tuple(parts))
    return filled(shape_of(value), repeat("%any"))


def _operand_form(operand: Value) -> Any:
    try:
        return SKIP if operand == Const(SKIP) else form_of(operand)
    except Unsupported:
        return object


def _accumulator(lowering: Lowering, fold: Fold) -> Any:
    """Tagged values may have forms that never occur. An accumulator bails out if it meets one."""
    forms = _operand_forms(lowering, fold)
    optional, kinds = SKIP in forms, forms - {SKIP}
    if not forms:
        return None
    if fold.kind == "count":
        return Count()
    if fold.kind == "sum":
        if float in kinds:
            mixed = optional or kinds & _NUMBERS != {float}
            return FloatSum(fold.start, mixed, fold.rounds != "never")
        return IntSum(fold.start) if kinds & _NUMBERS or not kinds else None
    if object in kinds:
        return None
    likely = len(kinds) > 1 and _operand_forms(lowering, fold, tags=True) - {SKIP, object}
    if fold.kind in PICKS:
        items = tuple(sorted({item for _, item in kinds}, key=repr))
        if not fold.ranked:
            return Pick(None, False, fold.latest, items, 1)
        best = _ordered(fold.kind == "argmax", {rank for rank, _ in likely or kinds})
        return best and _pick(best, fold.latest, items)
    best = _ordered(fold.kind == "max", likely or kinds)
    if best and _has_text(best.form):
        return _pick(best, False, None)
    return Best(best.largest, best.form, optional) if best and best.form in _NUMBERS else best


def _pick(rank: Ordered, latest: bool, items: tuple[Any, ...] | None) -> Pick:
    text = _has_text(rank.form)
    return Pick(rank, text, latest, items, 1 + rank.words + text)


def _has_text(form: Any) -> bool:
    return any(map(_has_text, form)) if isinstance(form, tuple) else form is str


def _ordered(largest: bool, forms: set[Any]) -> Ordered | None:
    # `fromisoformat` may give an offset only in theory. If one is met, it bails out.
    naive = {form for form in forms if not (is_wrapped(form) and getattr(form, "names", None))}
    # Of equal numbers of two types, the earlier would have to be remembered with its type.
    form, *others = naive or forms or [int]
    if others or (size := _ordered_size(form)) > _LARGEST_ORDERED:
        return None
    return Ordered(largest, form, -(-size // 8))


def _ordered_size(form: Any) -> int:
    """Bytes to set aside for it. Too many if its instances may not compare with one another."""
    if isinstance(form, tuple):
        return 2 + sum(map(_ordered_size, form))
    if isinstance(form, Compound) and is_wrapped(form) and (form.parts, form.names) == ((str,), ()):
        return 2 + len("YYYY-MM-DD" if form.__name__ == "date" else "YYYY-MM-DD hh:mm:ss.ffffff")
    return 9 if form in _NUMBERS else 2 + _TEXT if form is str else _LARGEST_ORDERED + 1
