"""Choosing where a kernel's pairs go, from the types that its job yields.

For a step that folds, each fold's operand function is lowered on each type of value, only to see
what it gives. The fold gets the accumulator that suits those types. If any fold has none, no table
is made, and the pairs go to Python.
"""

from collections.abc import Sequence
from itertools import accumulate, repeat
from typing import Any

from mapfold.compiler.codecs.base import Codec, any_wrapped, are_distinct, codec_for, walk
from mapfold.compiler.codecs.scalars import Int, Number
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
from mapfold.compiler.runtime.shuffle.layouts import Folded, Grouped, Stream
from mapfold.compiler.runtime.shuffle.printing import TextLines
from mapfold.compiler.runtime.shuffle.table import KEY_WIDTH
from mapfold.compiler.values import Const, Struct, Unsupported, Value, filled, shape_of
from mapfold.folds import PICKS, SKIP, Fold
from mapfold.model.encodings import Encoding

#: In bytes, in a slot.
_LARGEST_RANK = 256
#: Stand for an operand that the fold leaves out, and for one that has no codec.
_SKIPPED, _OPAQUE = Codec(type(SKIP)), Codec(object)


def codecs_of(lowering: Lowering) -> tuple[tuple[Codec, ...], tuple[Codec, ...]]:
    """Of the keys and of the values, in an order that is the same in every task."""
    keys, values = (sorted({pair[side] for pair in lowering.pairs}, key=repr) for side in (0, 1))
    return tuple(keys), tuple(values)


def stream_layout(lowering: Lowering, encodings: Sequence[Encoding]) -> Stream:
    """It has no printer if Python must encode these pairs."""
    printer: Any = TextLines() if "text" in encodings else None
    if rows := next((each for each in encodings if not isinstance(each, str)), None):
        from mapfold.compiler.printers import row_printer

        printer = row_printer(rows, sorted(lowering.pairs, key=repr))
    keys, values = codecs_of(lowering)
    return Stream(printer, "pairs" in encodings or printer is None, any_wrapped(keys + values))


def table_layout(lowering: Lowering, folds: Sequence[Fold]) -> Folded | Grouped | None:
    """None if Python must group these pairs."""
    keys, values = codecs_of(lowering)
    tagged = [key.kind for key in keys] != [str]
    if not are_distinct(keys):
        return None
    if not folds:
        return Grouped(keys, tagged, values)
    if not all(each.copies_exactly for each in walk(values)):
        return None
    accumulators = tuple(_accumulator(lowering, fold) for fold in folds)
    if None in accumulators:
        return None
    *offsets, size = accumulate((8 * each.words for each in accumulators), initial=0)
    picks = tuple((at, each) for at, each in zip(offsets, accumulators) if isinstance(each, Pick))
    return Folded(keys, tagged, accumulators, KEY_WIDTH + size, picks)


def _operands(lowering: Lowering, fold: Fold, tags: bool = False) -> set[Codec]:
    """With `tags`, only the likely ones: constants in a tuple, as in `("order", x)`, stay so."""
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
    return set(map(_operand_codec, operands))


def _any_like(value: Value, tags: bool) -> Value:
    if tags and isinstance(value, Struct) and value.kind is tuple:
        parts = (x if isinstance(x, Const) else _any_like(x, False) for x in value.parts)
        return Struct(tuple, tuple(parts))
    return filled(shape_of(value), repeat("%any"))


def _operand_codec(operand: Value) -> Codec:
    try:
        return _SKIPPED if operand == Const(SKIP) else codec_for(operand)
    except Unsupported:
        return _OPAQUE


def _accumulator(lowering: Lowering, fold: Fold) -> Any:
    """It need suit only the likely operands, since a record with any other bails out."""
    if not (found := _operands(lowering, fold)):
        return None
    optional, found = _SKIPPED in found, found - {_SKIPPED}
    if fold.kind == "count":
        return Count()
    if fold.kind == "sum":
        numbers = {each.kind for each in found if isinstance(each, Number)}
        if float in numbers:
            mixed = optional or numbers != {float}
            return FloatSum(fold.start, mixed, fold.rounds != "never", 4 if mixed else 2)
        return IntSum(fold.start) if numbers or not found else None
    if _OPAQUE in found:
        return None
    likely = len(found) > 1 and _operands(lowering, fold, tags=True) - {_SKIPPED, _OPAQUE}
    if fold.kind in PICKS:
        items = tuple(sorted({pair.parts[1] for pair in found}, key=repr))
        if not fold.ranked:
            return Pick(None, False, fold.latest, items, 1)
        best = _ordered(fold.kind == "argmax", {pair.parts[0] for pair in likely or found})
        return best and _pick(best, fold.latest, items)
    best = _ordered(fold.kind == "max", likely or found)
    if best and isinstance(best.codec, Number):
        return Best(best.largest, best.codec, optional, 1 + optional)
    return _pick(best, False, None) if best and _has_text(best) else best


def _pick(rank: Ordered, latest: bool, items: tuple[Codec, ...] | None) -> Pick:
    text = _has_text(rank)
    return Pick(rank, text, latest, items, 1 + rank.words + text)


def _has_text(rank: Ordered) -> bool:
    return any(each.kind is str for each in walk([rank.codec]))


def _ordered(largest: bool, codecs: set[Codec]) -> Ordered | None:
    """Only for one type: of 1 and 1.0, the earlier would have to be remembered with its type."""
    codec, *others = {each for each in codecs if not each.is_unlikely} or codecs or [Int(int)]
    if others or codec.rank_size > _LARGEST_RANK:
        return None
    return Ordered(largest, codec, -(-codec.rank_size // 8))
