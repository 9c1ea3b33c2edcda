"""Find reducers that look at their values only through a set or the ends of a sort."""

import ast
from functools import partial
from typing import Any, NamedTuple

from mapfold.analysis.scopes import bound_names, walk
from mapfold.folds import Pruning
from mapfold.folds.pruning import Distinct, Ranks, Received, Selection
from mapfold.planner.folds.flow import Flow, Loop
from mapfold.planner.folds.limits import breaking, rounds_until_break
from mapfold.planner.folds.streams import Body, Stream, counted
from mapfold.planner.folds.subject import Refusal, Subject
from mapfold.planner.folds.trees import altered, planned
from mapfold.planner.folds.updates import Update
from mapfold.planner.folds.variables import Empty, Gone

_LARGEST_FIRST = {"max": True, "min": False, "heapq.nlargest": True, "heapq.nsmallest": False}


class Sorted(NamedTuple):
    """A sorted list of a stream's items."""

    #: The stream of their sort keys.
    keys: Stream
    reverse: bool


class Pruner(Flow):
    """The reducer runs unchanged, so what is put in place of each use does not matter."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self.needs: list[Distinct | Ranks] = []
        self.labels: list[str] = []

    def pruning(self, received: Received) -> Pruning | None:
        body = self.run()
        if not self.labels:
            return None
        if len(self.labels) > 1 or self.reads_repeatedly:
            self.subject.check_copies(body, lambda node: hasattr(node, "planned"), read_again=True)
        checks = [self.operands.operand(counted(o.body), o.risks) for o in self.obligations]
        selection = Selection(self.needs, list(filter(None, checks)), received)
        ranked = any(isinstance(need, Ranks) for need in self.needs)
        summary = ", ".join(dict.fromkeys(self.labels))
        return Pruning(selection.keep, summary, selection.holds if ranked else None)

    def _distinct(self, stream: Stream) -> ast.expr:
        self.needs.append(Distinct(self.operands.operand(stream.body, stream.pending)))
        self.labels.append("distinct values")
        return ast.Constant(None)

    def _ranks(self, order: Sorted, count: int, from_end: bool = False) -> ast.expr:
        operand = self.operands.operand(order.keys.body, order.keys.pending)
        ranks = slice(-count, None) if from_end else slice(count)
        self.needs.append(Ranks(operand, order.reverse, ranks))
        if count:
            self.labels.append(f"{'top' if order.reverse != from_end else 'bottom'} {count}")
        return planned(ast.Constant(None))

    def count(self, stream: Stream, at: ast.AST) -> ast.expr:
        raise Refusal("counts the values", at)

    def truth(self, stream: Stream, at: ast.expr) -> ast.expr:
        self.needs.append(Distinct(self.operands.operand(counted(stream.body), stream.pending)))
        return at

    def use(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.SetComp(element, loops) if stream := self.comprehension(element, loops):
                return self._distinct(stream)
            case ast.Subscript(value, index, ast.Load()) if order := self._sorted(value):
                return self._ranks(order, *self._end(index))
            case ast.Call() if (limited := self._limited(node)) and (
                order := self._sorted(limited[1])
            ):
                return self._ranks(order, limited[0])
            case ast.Call(func, args, keywords):
                return self._call(self._name(func), args, keywords)
        return None

    def _limited(self, node: ast.expr) -> tuple[int, ast.expr] | None:
        """The number and the list in `min(10, len(items))`."""
        match node:
            case ast.Call(func, [_, _] as args, []) if self.subject.builtin(func) == "min":
                for limit, length in (args, args[::-1]):
                    count = self.subject.scalar(limit, self.settled)
                    match length:
                        case ast.Call(func, [items], []) if self.subject.builtin(func) == "len":
                            return (count, items) if type(count) is int and count > 0 else None
        return None

    def _name(self, func: ast.expr) -> str:
        if isinstance(func, ast.Attribute) and self.subject.builtin(func.value) == "dict":
            return f"dict.{func.attr}"
        return self.subject.builtin(func)

    def _call(
        self, name: str, args: list[ast.expr], keywords: list[ast.keyword]
    ) -> ast.expr | None:
        match name, args:
            case "set" | "frozenset" | "dict.fromkeys", [items] if not keywords:
                stream = self.stream(items)
                return self._distinct(stream) if stream else None
            case "min" | "max", [items]:
                count, allowed = 1, {"key", "default"}
            case "heapq.nlargest" | "heapq.nsmallest", [limit, items]:
                count, allowed = self._whole(limit), {"key"}
            case _:
                return None
        stream = self.stream(items)
        if stream is None:
            return None
        options = _options(keywords, allowed)
        if count is None or count < 1:
            raise Refusal("keeps a number of values that is not constant", items)
        if "default" in options:
            self.expression(options["default"])
        return self._ranks(Sorted(self._keyed(stream, options), _LARGEST_FIRST[name]), count)

    def _keyed(self, stream: Stream, options: dict[Any, ast.expr]) -> Stream:
        return self.mapped(stream, options["key"]) if "key" in options else stream

    def _sort(self, stream: Stream, keywords: list[ast.keyword]) -> Sorted:
        options = _options(keywords, {"key", "reverse"})
        reverse = self.constant(options["reverse"]) if "reverse" in options else False
        if type(reverse) not in (bool, int):
            raise Refusal("sorts in a direction that is not constant")
        return Sorted(self._keyed(stream, options), bool(reverse))

    def _sorted(self, node: ast.expr) -> Sorted | None:
        match node:
            case ast.Name(name) if isinstance(order := self.state.get(name), Sorted):
                return order
            case ast.Call(func, [items], keywords) if self.subject.builtin(func) == "sorted":
                if stream := self.stream(items):
                    return self._sort(stream, keywords)
        return None

    def _whole(self, node: ast.expr) -> Any:
        number = self.constant(node)
        return number if type(number) is int else None

    def _end(self, index: ast.expr) -> tuple[int, bool]:
        """How many items an index or slice can reach, and whether from the end."""
        if isinstance(index, ast.Slice):
            lower = self._whole(index.lower) if index.lower else 0
            upper = self._whole(index.upper) if index.upper else None
            if not index.step and lower is not None:
                if lower >= 0 and upper is not None and upper >= 0:
                    return upper, False
                if lower < 0 and not index.upper:
                    return -lower, True
        elif (place := self._whole(index)) is not None:
            return (place + 1, False) if place >= 0 else (-place, True)
        elif isinstance(index, ast.Name) and self.is_set_once(index.id):
            for node in self.subject.nodes:
                match node:
                    case ast.For(
                        ast.Name(index.id), ast.Call(func, [limit] | [ast.Constant(0), limit], [])
                    ):
                        limited = self._limited(limit)
                        count = limited[0] if limited else self.subject.scalar(limit, self.settled)
                        if self.subject.builtin(func) == "range" and type(count) is int:
                            return max(count, 0), False
        raise Refusal("reads the middle of the sorted values", index)

    def statement(self, node: ast.stmt) -> Body:
        match node:
            case ast.Assign([ast.Name(name)], value) if order := self._sorted(value):
                pass
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as held, "sort"), [], keywords)):
                stream = self.stream(held)
                if stream is None:
                    return super().statement(node)
                order = self._sort(stream, keywords)
                for other, known_as in list(self.state.items()):
                    if isinstance(known_as, Stream) and known_as.body is stream.body:
                        self.remove(other, Gone("may be the list that was sorted"), node)
            case ast.For() if self._reads_the_top(node):
                return super().statement(altered(node, iter=planned(ast.Constant(None))))
            case _:
                return super().statement(node)
        # Sorting compares the values, even if no rank is ever read.
        self._ranks(order, 0)
        return self.hold(name, order, node)

    def _reads_the_top(self, loop: ast.For) -> bool:
        """Whether this loops over sorted values, and leaves after a fixed number of them."""
        item, items, counters = loop.target, loop.iter, {}
        numbered = self.enumerated(loop)
        if numbered:
            item, items, index, first = numbered
            counters[index] = first
        order = self._sorted(items)
        if order is None:
            return False
        for name in bound_names(loop.body) - bound_names([loop.target]):
            if not numbered and type(start := self.held(name)) is int:
                counters[name] = start
        for name, start in counters.items():
            fixed = partial(self.subject.scalar, variables=self.settled)
            body = loop.body if self._leaves_a_trace(loop) else breaking(loop, name, item)
            if rounds := rounds_until_break(body, name, start, bool(numbered), fixed):
                self._ranks(order, rounds)
                return True
        raise Refusal("goes through all the sorted values", loop)

    def _leaves_a_trace(self, loop: ast.For) -> bool:
        """Whether code outside the loop names its targets, and so could see the last item."""
        own, inside = bound_names([loop.target]), set(walk([loop]))
        return any(getattr(n, "id", None) in own and n not in inside for n in self.subject.nodes)

    def accumulate(self, loop: Loop, updates: list[Update]) -> Body:
        name, kind = updates[0].name, updates[0].kind
        if kind == "distinct" and isinstance(self.state.get(name), Empty):
            for update in updates:
                self._distinct(Stream(loop.operands([update]), False).checked())
        elif kind in ("min", "max"):
            # The latest of the largest is the last in ascending order.
            latest = updates[0].latest
            keys = Stream(loop.operands(updates), False).checked()
            if updates[0].companions:
                keys = self.extended(keys, "return x[0]", loop.node)
            self._ranks(Sorted(keys, (kind == "max") != latest), 1, from_end=latest)
        else:
            raise Refusal(f"needs every value for `{name}`", loop.node)
        return []


def _options(keywords: list[ast.keyword], allowed: set[str]) -> dict[Any, ast.expr]:
    options = {keyword.arg: keyword.value for keyword in keywords}
    if not options.keys() <= allowed:
        raise Refusal("passes options that are not known")
    return options
