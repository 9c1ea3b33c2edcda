"""A reducer taken apart into folds, which the map side can run, and what remains of it.

A *partial* is a fold's state for one key, as plain data that any tier can write and merge:

    count      an int
    sum        an int; or, once a float has been added, a list of ints and floats whose exact
               sum is the total (it holds at least one float); or, once a Decimal has, the tuple
               that `decimals.py` describes
    min, max   the best operand so far, or None before the first
    argmin, argmax
               the best `(rank, item)` so far, or None. The result is `(item,)`, or None
    concat     a tuple of lists, whose items in turn are the result
    any fold   UNFOLDABLE, once it has met an operand for which regrouping could change the answer
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from mapfold.model.errors import Rerun
from mapfold.model.steps import Reason

Kind: TypeAlias = Literal["count", "sum", "min", "max", "argmin", "argmax", "concat"]
PICKS: Final = ("argmin", "argmax")

#: What an operand function returns for a value that the reducer's own condition leaves out.
SKIP: Final[Any] = NotImplemented
UNFOLDABLE: Final[Any] = Ellipsis


class Fold(NamedTuple):
    kind: Kind
    #: A pure function from a value to what is folded, or SKIP. None folds the value itself.
    operand: Callable[[Any], Any] | None = None
    #: What a sum starts from. It is added once, with the rest, before the total is rounded.
    start: Any = 0
    #: When the real reducer rounds a sum of floats. After "never", the result is the addends.
    rounds: Literal["always", "once", "never"] = "always"
    #: Whether the last of the best operands or ranks wins, rather than the first.
    latest: bool = False
    #: If not, every rank is 0, and the pick is of the first or the last item.
    ranked: bool = True


class Pruning(NamedTuple):
    """Dropping values early, for a reducer that needs only the distinct or the best ones."""

    #: From a stretch of one key's values, those that the reducer may need, in order.
    keep: Callable[[list[Any]], list[Any]]
    #: For people: "top 10".
    summary: str
    #: Given all that is left of a key's values: whether pruning was sound. Stretches can each be
    #: in order and yet not compare with one another, or with a NaN, and then a sort depends on
    #: every value. If it says no and any of the key's values were dropped, run again unpruned.
    holds: Callable[[list[Any]], bool] | None = None


class Folding(NamedTuple):
    """A shuffle that carries each key's partials. The combiner and `sort_values` are not run."""

    #: At least one.
    folds: tuple[Fold, ...]
    #: The reducer, taking `(key, results)` and reading `results[i]` where it ran `folds[i]`.
    finish: Callable[[Any, Sequence[Any]], Iterable[Any] | None]
    #: For people: "sum(counts), len(counts)".
    summary: str
    pruning: None = None


class Grouping(NamedTuple):
    """A shuffle that carries each key's values, for the real reducer."""

    #: Why the step does not fold.
    reason: Reason
    pruning: Pruning | None = None
    folds: tuple[()] = ()
    finish: None = None


Shuffle: TypeAlias = Folding | Grouping


class Unfold(Rerun):
    """The reducer needs an UNFOLDABLE result, so the step must run again on the real values."""


class UnfoldAtOnce(Unfold):
    """A map task's first pairs showed that."""
