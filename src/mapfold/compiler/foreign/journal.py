"""The foreign calls that a kernel has made for the present record, with their results.

If the record bails out, CPython maps it from the start, and is given those results in place of
making the calls again. So each call runs once, and later code gets the very objects that it made.

A list or dict of the kernel's is *lent* to a call as a copy. If that call or a later one changes
the copy, the record bails out, and from there on CPython's original is kept equal to it.
"""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import is_
from typing import Any, NamedTuple, TypeAlias

#: Stands for a call that the journal does not have, since the kernel did it natively.
ABSENT: Any = object()
#: What `next` gives once an iterator has no more.
END: Any = object()


class Failure(NamedTuple):
    """The result of a call that raised."""

    kind: type[BaseException]
    error: BaseException


def failure() -> Failure:
    error = sys.exception()
    assert error and error.__traceback__
    # The first frame is the one that stood in for the job's.
    return Failure(type(error), error.with_traceback(error.__traceback__.tb_next))


class Spoiled(NamedTuple):
    """The result of a call after which the record must bail out."""

    result: Any


#: By the id of each lent container: the container, and what it held when it was lent.
Loan: TypeAlias = dict[int, tuple[Any, list[Any]]]


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _differs(container: Any, contents: list[Any]) -> bool:
    now = _contents(container)
    return len(now) != len(contents) or not all(map(is_, now, contents))


def _is_changed(loan: Loan) -> bool:
    return any(_differs(*each) for each in loan.values())


class Lender:
    def __init__(self, journal: list[Any]) -> None:
        self._journal = journal
        #: The loans that a call has kept, each with its place in the journal.
        self.kept: list[tuple[int, Loan]] = []

    def lending(self, call: Callable[..., Any], places: Sequence[int], may_keep: bool) -> Any:
        """`call`, whose arguments at `places` are or hold copies."""

        def lend(*arguments: Any) -> Any:
            loan = _containers([arguments[at] for at in places])
            holders = _holders(loan)
            result = call(*arguments)
            is_changed = _is_changed(loan)
            if not is_changed and holders == _holders(loan):
                return result
            self._journal += None, None, loan
            self.kept.append((len(self._journal) - 1, loan))
            return Spoiled(result) if is_changed or not may_keep else result

        return lend

    def checked(self, result: Any) -> Any:
        """The result of any call, while loans are `kept`. Those of past records are dropped."""
        journal = self._journal
        self.kept[:] = [(at, x) for at, x in self.kept if at < len(journal) and journal[at] is x]
        return Spoiled(result) if any(_is_changed(loan) for _, loan in self.kept) else result


def _containers(pending: list[Any]) -> Loan:
    found: Loan = {}
    for each in pending:
        if isinstance(each, list | dict | tuple) and id(each) not in found:
            found[id(each)] = each, _contents(each)
            pending += found[id(each)][1]
    return found


def _holders(containers: Loan) -> list[int]:
    return [sys.getrefcount(each) for each, contents in containers.values() if each != ()]


class Replay:
    """Answers CPython's operations from the journal, which has three items for each call."""

    def __init__(self, journal: list[Any]) -> None:
        self.calls: deque[tuple[Any, tuple[Any, ...], Any, Loan]] = deque()
        loan: Loan = {}
        for call, given, result in zip(journal[::3], journal[1::3], journal[2::3]):
            if call is None:
                loan = result
            elif hasattr(call, "site"):
                self.calls.append((call, given, result, loan))
                loan = {}
        #: A lent copy, CPython's original, and what the copy held when last compared.
        self._twins: list[tuple[Any, Any, list[Any]]] = []

    def answer(self, site: int, operands: Sequence[Any]) -> Any:
        """What the kernel got for this operation, or ABSENT. It raises what the call did."""
        if not self.calls:
            return ABSENT
        call, given, result, loan = self.calls[0]
        if call.site != site or len(given) != len(operands):
            return ABSENT
        # One site may be native for some operands and foreign for others.
        for at, (one, other) in enumerate(zip(given, operands)):
            if at in call.objects and not callable(one):
                if one is not other and self._original(one) is not other:
                    return ABSENT
            elif not _alike(one, other, loan):
                return ABSENT
        self.calls.popleft()
        for copy, original in zip(given, operands):
            self._pair(copy, original, loan)
        self.keep_twins_equal()
        while type(result) is Spoiled:
            result = result.result
        result = self._original(result)
        if type(result) is Failure:
            raise result.error
        return result

    def _original(self, item: Any) -> Any:
        return next((original for copy, original, _ in self._twins if copy is item), item)

    def _pair(self, copy: Any, original: Any, before: Loan) -> None:
        if copy is not original and id(copy) in before:
            contents = before[id(copy)][1]
            if not isinstance(copy, tuple):
                self._twins.append((copy, original, [*contents]))
            for parts in zip(contents, _contents(original)):
                self._pair(*parts, before)

    def keep_twins_equal(self) -> None:
        if self.calls or not self._twins:
            return  # Only the last call can have changed a copy.
        originals = {id(copy): original for copy, original, _ in self._twins}
        for copy, original, contents in self._twins:
            if _differs(copy, contents):
                _refill(original, [originals.get(id(each), each) for each in _contents(copy)])
        # One original may have been lent several times.
        for copy, original, contents in self._twins:
            contents[:] = _contents(original)
            if _differs(copy, contents):
                _refill(copy, contents)


def _refill(container: Any, contents: list[Any]) -> None:
    if isinstance(container, dict):
        container.clear()
        dict.update(container, zip(contents, contents[len(contents) // 2 :]))
    else:
        container[:] = contents


def _alike(given: Any, operand: Any, loan: Loan) -> bool:
    """For what the kernel boxed, and what CPython has in its place."""
    kind = type(given)
    if kind is not type(operand):
        return False
    if kind in (str, int, bool, float):
        return bool(given == operand or (given != given and operand != operand))
    if kind in (list, tuple) and given is not operand:
        items = loan[id(given)][1] if id(given) in loan else given
        return len(items) == len(operand) and all(map(_alike, items, operand, repeat(loan)))
    return not callable(given) or getattr(given, "__name__", 0) == getattr(operand, "__name__", 0)
