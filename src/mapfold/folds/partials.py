"""Merging partials on CPython, and turning them into results. The package says what one is."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from operator import ge, gt, le, lt
from typing import Any

from mapfold.folds import PICKS, UNFOLDABLE, Fold, Unfold
from mapfold.folds.exact import Addends, compact, rounded
from mapfold.folds.shapes import NUMBERS, shape_of

# Addend lists up to this length are not worth compacting.
SHORT = 6


def merge(fold: Fold, earlier: Any, later: Any) -> Any:
    """The partial for two consecutive stretches of a key's values. Changes neither argument."""
    if earlier is UNFOLDABLE or later is UNFOLDABLE:
        return UNFOLDABLE
    if fold.kind == "concat":
        return earlier + later
    if fold.kind == "count" or fold.kind == "sum":
        if type(earlier) is tuple or type(later) is tuple:
            return decimal_sums().joined(earlier, later)
        if type(earlier) is not list and type(later) is not list:
            return earlier + later
        addends = _addends(earlier) + _addends(later)
        return compact(addends) if len(addends) > 2 * SHORT else addends
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if fold.kind in PICKS:
        if shape_of(earlier[0]) != shape_of(later[0]):
            return UNFOLDABLE
        return later if comparison(fold)(later[0], earlier[0]) else earlier
    if shape_of(earlier) != shape_of(later):
        return UNFOLDABLE
    return later if comparison(fold)(later, earlier) else earlier


def decimal_sums() -> Any:
    from mapfold.folds import decimals

    return decimals


def comparison(fold: Fold) -> Callable[[Any, Any], Any]:
    """Whether a later rank takes the place of an earlier one."""
    return ((lt, le), (gt, ge))[fold.kind.endswith("max")][fold.latest]


def results(folds: Sequence[Fold], columns: Sequence[Sequence[Any]]) -> Iterable[Sequence[Any]]:
    """For each key, what `Folding.finish` takes as `results`."""
    finished = []
    unfoldable = False
    for fold, column in zip(folds, columns):
        types, start = set(map(type, column)), fold.start
        if fold.kind in PICKS:
            column = [each[1:] if type(each) is tuple else each for each in column]
        elif fold.kind == "concat":
            column = [x if x is UNFOLDABLE else list(chain.from_iterable(x)) for x in column]
        elif fold.kind == "sum" and (types & {list, tuple} or start or type(start) is not int):
            column = list(map(_total, column, repeat(fold)))
            types = set(map(type, column))
        unfoldable |= type(UNFOLDABLE) in types
        finished.append(column)
    return map(_Results, zip(*finished)) if unfoldable else zip(*finished)


class _Results(tuple[Any, ...]):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        result = super().__getitem__(index)
        if result is UNFOLDABLE:
            raise Unfold
        return result


def _addends(partial: Any) -> Addends:
    return partial if type(partial) is list else [partial]


def _total(partial: Any, fold: Fold) -> Any:
    start = fold.start
    if type(partial) is tuple or type(start) not in NUMBERS:
        whole = decimal_sums().joined(partial, start)
        return whole if whole is UNFOLDABLE else whole[0]
    if partial is UNFOLDABLE or fold.rounds == "never":
        return partial
    if type(partial) is list or type(start) is float:
        return rounded([start, *_addends(partial)])
    return start + partial
