"""Drop values that cannot affect a reducer which needs only the distinct or the best ones.

For `sorted(values)[:3]`, each spill keeps a key's three smallest values, in their input order. The
three smallest of all are among those, so the unchanged reducer gives the same answer. In any doubt
about order or equality, every value is kept.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress, repeat
from operator import is_not, ne
from typing import Any, NamedTuple, TypeAlias

from mapfold.folds import SKIP
from mapfold.folds.shapes import common_shape

_Operand: TypeAlias = Callable[[Any], Any] | None
Received: TypeAlias = Callable[[list[Any]], list[Any]]

_HASHED_BY_VALUE = frozenset({str, int, bool, float, bytes, tuple, type(None)})
#: With this many values for each one kept, a heap is quicker than a sort.
_HEAP_PAYS = 16


class Distinct(NamedTuple):
    """The first value for each distinct operand."""

    operand: _Operand

    def pick(self, operands: list[Any]) -> Iterable[int] | None:
        level = operands
        while level:
            types = set(map(type, level))
            # A NaN equals only itself, which a copy of it is not.
            if not types <= _HASHED_BY_VALUE or (float in types and any(map(ne, level, level))):
                return None
            tuples = (x for x in level if type(x) is tuple) if tuple in types else ()
            level = list(chain.from_iterable(tuples))
        return dict(zip(reversed(operands), reversed(range(len(operands))))).values()


class Ranks(NamedTuple):
    """The values at these ranks, in a stable sort by operand."""

    operand: _Operand
    reverse: bool
    ranks: slice

    def pick(self, operands: list[Any]) -> Iterable[int] | None:
        if not _ordered(operands):
            return None
        places, key, count = range(len(operands)), operands.__getitem__, self.ranks.stop
        if count is None or len(operands) < _HEAP_PAYS * count:
            return sorted(places, key=key, reverse=self.reverse)[self.ranks]
        import heapq

        return (heapq.nlargest if self.reverse else heapq.nsmallest)(count, places, key)


class Selection(NamedTuple):
    #: Between them, these pick every value that the reducer needs.
    needs: Sequence[Distinct | Ranks]
    #: Code that the reducer runs on every value. If it raises, the reducer must get to see why.
    checks: Sequence[Callable[[Any], Any]]
    #: From values as they were yielded, the values as the reducer gets them.
    received: Received

    def keep(self, values: list[Any]) -> list[Any]:
        if len(values) < 2:
            return values
        kept: set[int] = set()
        try:
            seen = self.received(values)
            for check in self.checks:
                _operands(check, seen)
            for need in self.needs:
                places, operands = _operands(need.operand, seen)
                picked = need.pick(operands)
                if picked is None:
                    return values
                kept.update(map(places.__getitem__, picked))
        except Exception:
            return values
        # A key with no values would never reach the reducer.
        return list(map(values.__getitem__, sorted(kept) or [0]))

    def holds(self, values: list[Any]) -> bool:
        for need in self.needs:
            if isinstance(need, Ranks):
                try:
                    _, operands = _operands(need.operand, self.received(values))
                except Exception:
                    return False
                # If no operand has an order, no stretch was pruned for this need.
                if not _ordered(operands) and any(_ordered([x]) for x in operands):
                    return False
        return True


def _operands(operand: _Operand, values: list[Any]) -> tuple[Sequence[int], list[Any]]:
    """The places of the values that are not skipped, and their operands."""
    places = range(len(values))
    if operand is None:
        return places, values
    operands = [operand(value) for value in values]
    wanted = list(map(is_not, operands, repeat(SKIP)))
    return list(compress(places, wanted)), list(compress(operands, wanted))


def _ordered(operands: list[Any]) -> bool:
    return common_shape(operands, set(map(type, operands))) is not None
