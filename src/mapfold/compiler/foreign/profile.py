"""What a job's operations give, learnt while CPython maps real records.

No record is mapped for the sake of it. The job's functions have instrumented code for a short
while, and that code calls the methods of `Profile`. Nothing learnt can make an answer wrong: a
kernel checks the type of each result, and bails out on others.
"""

import ast
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType, FunctionType, GeneratorType, MethodType, NoneType
from typing import Any, cast

from mapfold.analysis.own import OwnCode, is_mapfold
from mapfold.analysis.stdlib import is_cached
from mapfold.analysis.syntax import function_def, generate, parameters, unwrap
from mapfold.compiler.foreign.instrumenting import ITEM, TRUTH, instrumented
from mapfold.compiler.foreign.journal import ABSENT, END, Replay
from mapfold.compiler.frontend import operations as ops

#: How many operations are watched before each compilation. Each costs about a microsecond.
_BUDGET = 5000
#: Reading it, calling the mapper and shuffling its pair, in operations.
_COST_OF_A_RECORD = 12
_WIDEST_TUPLE, _DEEPEST_TUPLE = 8, 2
_MOST_EXAMPLES = 64
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    ops.get_slice: lambda items, *bounds: items[slice(*bounds)],
    ops.unpack: iter,
    ITEM: lambda iterator: next(iterator, END),
    TRUTH: operator.truth,
}


class Site:
    """One operation in the job's source."""

    def __init__(self, number: int, within: FunctionType, node: ast.AST, operation: Any) -> None:
        self.number = number
        self.within = within
        self.node = node
        self.function: Any = _FUNCTIONS.get(operation, operation)
        if isinstance(node, ast.AugAssign):
            self.function = getattr(operator, "i" + operation.__name__.rstrip("_"))
        #: Of its results, as `kind_of` gives them, in the order they were met.
        self.kinds: dict[Any, None] = {}
        #: How often it was seen to run.
        self.count = 0

    @property
    def line(self) -> tuple[str, int]:
        return self.within.__code__.co_filename, getattr(self.node, "lineno", 0)

    def stand_in(self, names: list[str], body: list[ast.stmt], **constants: Any) -> FunctionType:
        """A function that a logger or a warning takes for the job's own, at this line."""
        for node in ast.walk(ast.Module(body, [])):
            ast.copy_location(node, getattr(self.node, "func", self.node))
        tree = function_def(self.within.__code__.co_name, parameters(*names), body, self.node)
        return generate(tree, self.within, constants)


def kind_of(result: Any, depth: int = _DEEPEST_TUPLE) -> Any:
    """A type that kernels hold natively, a tuple of kinds, `object`, or None if none may hold it.

    A kernel keeps objects until the record ends, which would close a file later than CPython does.
    """
    kind = type(result)
    if kind in (str, float, bool, NoneType) or (kind is int and -(1 << 63) <= result < 1 << 63):
        return kind
    if kind is tuple and depth and len(result) <= _WIDEST_TUPLE:
        parts = tuple([kind_of(part, depth - 1) for part in result])
        return None if None in parts else parts
    return None if hasattr(kind, "__del__") and kind is not GeneratorType else object


def _key(within: FunctionType, node: Any, operation: Any) -> Any:
    place = [getattr(node, name, None) for name in node._attributes]
    return within, type(node), operation, *place


class _Tested:
    """An operand of `and` or `or`."""

    def __init__(self, value: Any, profile: "Profile") -> None:
        self.value, self._profile = value, profile

    def __bool__(self) -> bool:
        return self._profile.truth(self.value)


class Profile:
    def __init__(self, mapper: Any, undoes_counts: bool = False) -> None:
        #: The mapper, or the job's functions that a mapper of ours wraps.
        self.roots = _job_code(mapper)
        #: Whether a record that fails is skipped, and its counts taken back.
        self.undoes_counts = undoes_counts
        self.own = OwnCode([mapper])
        #: Kernels write it, and empty it after each record that succeeds.
        self.journal: list[Any] = []
        #: By file and line, the exceptions that were caught after passing there.
        self.exceptions: dict[tuple[str, int], dict[type, None]] = {}
        #: Some keys and some values that the mapper gave.
        self.examples: tuple[list[Any], list[Any]] = [], []
        #: The job's functions that were met, with their own code and the instrumented code.
        self.functions: dict[FunctionType, tuple[CodeType, CodeType | None]] = {}
        #: Whether anything has been learnt since `renew`.
        self.has_news = False
        self._sites: list[Site] = []
        self._numbers: dict[Any, int] = {}
        self._met: set[type] = set()
        self._budget = _BUDGET
        self._is_on = False
        self._replay: Replay | None = None
        #: One for all tests of truth, which the front end gives no node of their own.
        self.truth_site = Site(0, cast(FunctionType, kind_of), ast.parse("0").body[0], TRUTH)
        self._sites.append(self.truth_site)
        self.truth_site.kinds[bool] = None

    def site(self, within: FunctionType, node: ast.AST, operation: Any) -> Site | None:
        number = self._numbers.get(_key(within, node, operation))
        return None if number is None else self._sites[number]

    def lines_run(self) -> set[tuple[str, int]]:
        return {site.line for site in self._sites if site.kinds} | set(self.exceptions)

    def interpreting_cost(self) -> int:
        """Of the records that were watched, in operations. The first site runs once for each."""
        counts = [site.count for site in self._sites if site.count]
        return sum(counts) + _COST_OF_A_RECORD * sum(counts[:1])

    def renew(self) -> None:
        self._budget, self.has_news = _BUDGET, False

    @contextmanager
    def watching(self) -> Iterator["Profile"]:
        """Around CPython's work on some records. The journal belongs to the first of them."""
        replay = self._replay = Replay(self.journal) if self.journal else None
        self.journal.clear()
        self._switch(replay is not None or self._budget > 0)
        for root in self.roots:
            self._meet(root)
        try:
            yield self
        finally:
            self._replay = None
            self._switch(False)
        assert not (replay and replay.calls), "CPython did not make the calls that the kernel did"

    def note_pairs(self, keys: list[Any], values: list[Any]) -> None:
        if self.has_news or self._is_on:
            for kept, items in zip(self.examples, (keys, values)):
                kept += items[:_MOST_EXAMPLES]
                del kept[_MOST_EXAMPLES:-_MOST_EXAMPLES]

    def _switch(self, on: bool) -> None:
        if on != self._is_on:
            self._is_on = on
            for function, (plain, hooked) in self.functions.items():
                function.__code__ = hooked if on and hooked else plain

    def _number(self, within: FunctionType, node: ast.AST, operation: Any) -> int:
        number = self._numbers.setdefault(_key(within, node, operation), len(self._sites))
        if number == len(self._sites):
            self._sites.append(Site(number, within, node, operation))
        return number

    def _meet(self, thing: Any) -> None:
        """Instrument whatever of the job's own code calling `thing` may run."""
        if not self._is_on:
            return
        if type(thing) is FunctionType:
            if thing not in self.functions and thing in self.own and self not in _constants(thing):
                hooked = instrumented(thing, self, partial(self._number, thing))
                self.functions[thing] = thing.__code__, hooked
                thing.__code__ = hooked or thing.__code__
        elif type(thing) is MethodType:
            self._meet(thing.__func__)
            self._meet(thing.__self__)
        elif type(thing) is partial or is_cached(thing):
            self._meet(thing.func if type(thing) is partial else thing.__wrapped__)
        elif (kind := thing if isinstance(thing, type) else type(thing)) not in self._met:
            self._met.add(kind)
            for base in filter(self.own.__contains__, kind.__mro__):
                for member in [*vars(base).values()]:
                    if isinstance(member, property | staticmethod | classmethod):
                        member = member.fget if isinstance(member, property) else member.__func__
                    if type(member) is FunctionType:
                        self._meet(member)

    # What instrumented code calls

    def after(self, number: int, result: Any) -> Any:
        if self._is_on:
            kinds, kind = self._sites[number].kinds, kind_of(result)
            if kind not in kinds and result is not END:
                kinds[kind], self.has_news = None, True
            self._sites[number].count += 1
            self._budget -= 1
            if self._replay:
                self._replay.keep_twins_equal()
            elif self._budget <= 0:
                self._switch(False)
        return result

    def operate(self, number: int, *operands: Any) -> Any:
        result = self._answer(number, operands)
        if result is ABSENT:
            result = self._sites[number].function(*operands)
        return self.after(number, result)

    def _answer(self, number: int, operands: tuple[Any, ...]) -> Any:
        if not self._replay:
            return ABSENT
        self._replay.keep_twins_equal()
        return self._replay.answer(number, operands)

    def outer(self, number: int, value: Any) -> Any:
        self._meet(value)
        result = self._answer(number, ())
        return self.after(number, value if result is ABSENT else result)

    def before(self, number: int, callee: Any) -> Any:
        self._meet(callee)
        if self._replay and callee is not super:
            return partial(self._call, number, callee, None)
        return callee

    def before_method(self, number: int, receiver: Any, name: str) -> Any:
        if self._replay:
            return partial(self._call, number, receiver, name)
        self._meet(method := getattr(receiver, name))
        return method

    def _call(self, number: int, first: Any, name: str | None, /, *args: Any, **named: Any) -> Any:
        result = self._answer(number, (first, *args, *named.values()))
        if result is not ABSENT:
            return result
        self._meet(callee := getattr(first, name) if name else first)
        site = self._sites[number]
        if not callable(site.function):
            body = ast.parse("return callee(*args, **named)").body
            site.function = site.stand_in(["callee", "args", "named"], body)
        return site.function(callee, args, named)

    def truth(self, value: Any) -> bool:
        result = self._answer(self.truth_site.number, (value,))
        return bool(value if result is ABSENT else result)

    def tested(self, value: Any) -> _Tested:
        return _Tested(value, self)

    def among(self, number: int, item: Any, items: Any) -> Any:
        return self.operate(number, items, item)

    def store(self, number: int, value: Any, container: Any, key: Any) -> None:
        self.operate(number, container, key, value)

    def formatted(self, number: int, conversion: int | None, value: Any, spec: str) -> Any:
        return self.operate(number, self.operate(conversion, value) if conversion else value, spec)

    def each(self, number: int, item: int, items: Any) -> Any:
        if not (hasattr(type(items), "__iter__") or hasattr(type(items), "__getitem__")):
            return items  # CPython has its own words for this error.
        return self._items(item, self.operate(number, items))

    def _items(self, number: int, iterator: Any) -> Iterator[Any]:
        while (item := self.operate(number, iterator)) is not END:
            yield item

    def raised(self) -> None:
        error = sys.exception()
        traceback = error.__traceback__ if isinstance(error, Exception) else None
        while traceback:
            line = traceback.tb_frame.f_code.co_filename, traceback.tb_lineno
            kinds = self.exceptions.setdefault(line, {})
            self.has_news |= type(error) not in kinds
            kinds[type(error)], traceback = None, traceback.tb_next


def _job_code(target: Any) -> list[Any]:
    function, owner = unwrap(target) or (None, None)
    if function is None or not is_mapfold(function.__code__.co_filename):
        return [target] if function else []
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    held += getattr(owner, "__dict__", {}).values()
    inner = (x for x in held if getattr(x, "__self__", x) is not owner and x is not function)
    return [each for wrapped in inner for each in _job_code(wrapped)]


def _constants(function: FunctionType) -> list[Any]:
    """A function that instrumented code has made is instrumented already."""
    return [each for each in function.__code__.co_consts if isinstance(each, Profile)]
