"""Sums of ints and floats that do not depend on the order or grouping of the addends."""

from contextlib import suppress
from math import fsum, inf, isfinite
from typing import Any, TypeAlias

Addends: TypeAlias = list[int | float]

# Every int up to this size is a float, and every float from this size on is an int.
_EXACT = 2.0**53
# Every finite float is a whole number of 1 / _SCALE.
_SCALE = 1 << 1074


def compact(addends: Addends) -> Addends:
    """A few addends, at least one a float, with the same exact sum. May change its argument."""
    if max(map(abs, addends)) <= _EXACT:
        return _expansion(addends)
    if special := [x for x in addends if isinstance(x, float) and not isfinite(x)]:
        return [sum(special)]
    whole = sum(int(x) for x in addends if abs(x) > _EXACT)
    return [whole, *_expansion([x for x in addends if abs(x) <= _EXACT])]


def compact_floats(addends: Addends) -> Addends:
    """`compact`, but quicker, for what it returned with only floats appended."""
    if type(addends[0]) is float:
        with suppress(OverflowError, ValueError):
            # Any pass may overflow, so the fallback needs the addends as they were.
            return _expansion(addends.copy())
    return compact(addends)


def rounded(addends: Addends) -> float:
    """The float nearest to the exact sum. Zero is positive, as in a sum that starts from 0."""
    if max(map(abs, addends)) <= _EXACT:
        return fsum(addends) + 0.0
    whole, *rest = compact(addends)
    if not rest:
        return whole
    scaled = _scaled([whole, *rest])
    try:
        return scaled / _SCALE
    except OverflowError:
        return inf if scaled > 0 else -inf


def mean(total: Any, count: int) -> Any:
    """What `statistics.mean` gives, for a total that is an int, addends or a Decimal."""
    if isinstance(total, int):
        return total / count if total % count else total // count
    if not isinstance(total, list):
        from mapfold.folds import decimals

        return decimals.mean(total, count)
    special = [x for x in total if isinstance(x, float) and not isfinite(x)]
    return sum(special) if special else _scaled(total) / (_SCALE * count)


def _scaled(finite: Addends) -> int:
    ratios = (x.as_integer_ratio() for x in finite)
    return sum(top * (_SCALE // bottom) for top, bottom in ratios)


def _expansion(small: Addends) -> Addends:
    """A rough sum, then the rounded sum of what that missed, until nothing is missed."""
    rough = sum(small, 0.0)
    parts: Addends = [rough if isfinite(rough) else fsum(small)]
    while isfinite(parts[-1]):
        small.append(-parts[-1])
        if not (missed := fsum(small)):
            break
        parts.append(missed)
    return parts
