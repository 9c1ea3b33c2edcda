"""Choosing where a kernel's pairs go, from the types that its job yields.

For a step that folds, each fold's operand function is lowered on each type of value, only to see
what it gives. The fold gets the accumulator that suits those types. If any fold has none, no table
is made, and the pairs go to Python.
"""

from collections.abc import Sequence
from itertools import accumulate, repeat
from typing import Any, cast

from mapfold.compiler.codecs.base import Codec, any_wrapped, are_distinct, codec_for, walk
from mapfold.compiler.codecs.scalars import Float, Int, Number
from mapfold.compiler.codecs.spellings import can_spell, is_spelled
from mapfold.compiler.lowering.context import Lowering
from mapfold.compiler.lowering.walk import is_raised
from mapfold.compiler.runtime.shuffle.accumulators import (
    Best,
    Concat,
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
from mapfold.folds.shapes import is_decimal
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
    if not (are_distinct(keys) and can_spell(keys)):
        return None
    spelled = is_spelled(*keys)
    if not folds:
        literals = tuple(sorted(lowering.literals, key=repr))
        return Grouped(keys, tagged, values, literals, KEY_WIDTH + 16 + 8 * spelled, spelled)
    if not all(each.copies_exactly for each in walk(values)):
        return None
    accumulators = tuple(_accumulator(lowering, fold) for fold in folds)
    if None in accumulators:
        return None
    *offsets, size = accumulate((8 * each.words for each in accumulators), initial=0)
    picks = tuple((at, each) for at, each in zip(offsets, accumulators) if isinstance(each, Pick))
    concat = next((at for at, each in zip(offsets, accumulators) if isinstance(each, Concat)), None)
    width = KEY_WIDTH + size + 8 * spelled
    return Folded(keys, tagged, accumulators, width, picks, spelled, concat)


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
        if any(map(is_decimal, [type(fold.start), *(each.kind for each in found)])):
            from mapfold.compiler.runtime.shuffle.decimal_sums import DecimalSum

            return DecimalSum(fold.start, fold.rounds != "never")
        numbers = {each.kind for each in found if isinstance(each, Number)}
        if float in numbers:
            mixed = optional or numbers != {float}
            return FloatSum(fold.start, mixed, fold.rounds != "never", 4 if mixed else 2)
        return IntSum(fold.start) if numbers or not found else None
    if _OPAQUE in found:
        return None
    if fold.kind == "concat":
        return Concat(tuple(sorted({part for each in found for part in each.parts}, key=repr)))
    likely = len(found) > 1 and _operands(lowering, fold, tags=True) - {_SKIPPED, _OPAQUE}
    if fold.kind in PICKS:
        items = tuple(sorted({pair.parts[1] for pair in found}, key=repr))
        if not fold.ranked:
            return Pick(None, False, fold.latest, items, 1)
        best = _ordered(fold, {pair.parts[0] for pair in likely or found})
        return best and _pick(best, items, whole=False)
    best = _ordered(fold, likely or found)
    if best and best.floats:
        return _pick(best, tuple(sorted(found, key=repr)), whole=True)
    if best and isinstance(best.codecs[0], Number):
        return Best(best.largest, fold.latest, best.codecs[0], optional, 1 + optional)
    return _pick(best, None, whole=True) if best and _has_text(best) else best


def _pick(rank: Ordered, items: tuple[Codec, ...] | None, whole: bool) -> Pick:
    text = _has_text(rank)
    return Pick(rank, text, rank.latest, items, 1 + rank.words + text, whole)


def _has_text(rank: Ordered) -> bool:
    return any(each.kind is str for each in walk(rank.codecs))


def _ordered(fold: Fold, found: set[Codec]) -> Ordered | None:
    """Only for one type, though an int may stand where others have a float."""
    common = _with_floats(found) if len(found) > 1 else None
    codecs = (common,) if common else tuple(sorted(found, key=repr)) or (Int(int),)
    kinds = {tuple(part.kind for part in walk([codec])) for codec in codecs}
    size, spelled = -(-max(codec.rank_size for codec in codecs) // 8) * 8, is_spelled(*codecs)
    if len(kinds) > 1 or (len(codecs) > 1 and not spelled):
        return None
    if size > _LARGEST_RANK or not can_spell(codecs):
        return None
    largest, words = fold.kind.endswith("max"), size // 8 + spelled
    return Ordered(largest, fold.latest, codecs, size, spelled, words, common is not None)


def _with_floats(found: set[Codec]) -> Codec | None:
    """The one codec of them all, once some of their ints are floats."""
    first, kinds = next(iter(found)), {each.kind for each in found}
    if len(found) == 1:
        return first
    if kinds == {int, float}:
        return Float(float)
    if kinds != {tuple} or any(it.repeated or len(it.parts) != len(first.parts) for it in found):
        return None
    parts = tuple(_with_floats({*each}) for each in zip(*(it.parts for it in found)))
    return first._replace(parts=cast(Any, parts)) if all(parts) else None
