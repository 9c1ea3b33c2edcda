"""Put the results of folds in place of the expressions that consume a stream."""

import ast
from collections.abc import Set
from math import isfinite
from typing import Any

from mapfold.analysis.scopes import bound_names, read_names, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.folds import Kind, exact
from mapfold.folds.shapes import is_decimal
from mapfold.planner.folds.flow import Flow
from mapfold.planner.folds.streams import Stream, chain, mark, never_skips
from mapfold.planner.folds.subject import Refusal, Subject
from mapfold.planner.folds.trees import altered, cannot_raise, expression, load, planned, template

# fsum raises on overflow and on inf - inf, so operands near either are left to the real reducer.
_FSUM_OPERAND = """
x = x * 1.0
return x if -1e290 < x < 1e290 else None
"""
# With nothing to start from, a lone True stays a bool, a sum of -0.0 keeps its sign, and a Decimal
# its exponent.
_ADDEND = """
if not (type(x) is int or (type(x) is float and (x != 0 or str(x) == "0.0"))):
    raise ValueError
return x
"""
_SCREENING = {kind.__name__: kind for kind in (type, bool, int, float, str, ValueError)}
_STATISTICS = ("math.fsum", "statistics.fmean", "statistics.mean")


class Calls(Flow):
    def __init__(self, subject: Subject, lasting: Set[tuple[str, int]]) -> None:
        super().__init__(subject, lasting)
        self.results = subject.fresh("results")

    def result(self, index: int) -> ast.expr:
        return ast.Subscript(load(self.results), ast.Constant(index), ast.Load())

    def fold(self, kind: Kind, stream: Stream, label: str, **options: Any) -> ast.expr:
        return self.result(self.operands.fold(kind, stream.body, label, stream.pending, **options))

    def end(self, stream: Stream, last: bool, label: str, at: ast.AST) -> ast.expr:
        """A tuple of the first or last item, or None if there is none."""
        ranked = self.mapped(stream, expression("lambda item: 0", at), paired=True)
        return self.fold("argmin", ranked, label, latest=last, ranked=False)

    def screened(self, stream: Stream, text: str, at: ast.AST) -> Stream:
        """The stream that our own `text` makes of each item `x`. Its folds must be `trusted`."""
        subject, item = self.subject, self.subject.fresh("item")
        used = read_names(ast.parse(text).body) & _SCREENING.keys()
        names = {name: subject.name_of(_SCREENING[name], name) for name in sorted(used)}
        body = mark(template(text, at, x=item, **names))
        for node in walk(body):
            planned(node)
        # Refuses unless the job's own per-value code is pure, which a `trusted` fold would skip.
        self.operands.operand(stream.body, stream.pending)
        return stream._replace(body=chain(stream.body, item, body))

    def count(self, stream: Stream, at: ast.AST) -> ast.expr:
        return self.fold("count", stream, "count")

    def truth(self, stream: Stream, at: ast.expr) -> ast.expr:
        return expression("n > 0", at, n=self.count(stream, at))

    def use(self, node: ast.expr) -> ast.expr | None:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            return self._indexed(node)
        if other := self._searched(node) or self._flattened(node):
            return other
        if not (isinstance(node, ast.Call) and node.args):
            return None
        name = self.subject.builtin(node.func)
        extra = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        match name:
            case "sum" if len(extra) < 2 and keywords.keys() <= {"start"}:
                start = self.constant(extra[0]) if extra else 0
                if is_start(start) and (stream := self.stream(node.args[0])):
                    return self.fold("sum", stream, _label(node), start=start)
            case "min" | "max" if len(node.args) == 1 and keywords.keys() <= {"default", "key"}:
                default = keywords.get("default")
                if self._is_certain(default) and (stream := self.stream(node.args[0])):
                    empty = self._otherwise(default, "f(())", node)
                    return self._extreme(name, stream, node, keywords.get("key"), empty)
            case "next" if len(extra) < 2 and not keywords:
                default = extra[0] if extra else None
                if self._is_certain(default) and (stream := self.stream(node.args[0])):
                    if not stream.lazy:
                        raise Refusal("calls `next` on a list", node)
                    empty = self._otherwise(default, "f(x for x in ())", node)
                    return _item(self.end(stream, False, _label(node), node), stream, empty, node)
            case "len" if not extra and (stream := self.stream(node.args[0])):
                if stream.lazy:
                    raise Refusal("takes the length of an iterator", node)
                return self.fold("count", stream, _label(node))
            case "any" | "all" if not extra and (stream := self.stream(node.args[0])):
                test, answer = ("x", "n > 0") if name == "any" else ("not x", "n == 0")
                found = self.extended(stream, f"if {test}: return 1", node)
                return expression(answer, node, n=self.fold("count", found, _label(node)))
            case "functools.reduce" if len(node.args) in (2, 3) and not keywords:
                return self._reduced(node)
            case _ if name in _STATISTICS and not extra and (stream := self.stream(node.args[0])):
                return self._precise(name, stream, node)
        return None

    def _is_certain(self, default: ast.expr | None) -> bool:
        """Whether it does not matter that this is evaluated only when it is needed."""
        return default is None or cannot_raise(default) or self.constant(default) is not MISSING

    def _otherwise(self, default: ast.expr | None, failing: str, node: ast.Call) -> ast.expr:
        """The answer for no items. Without a default, the same call raises the same error."""
        return self.expression(default) if default else expression(failing, node, f=node.func)

    def _searched(self, node: ast.expr) -> ast.expr | None:
        """`"a" in items` and `items.count("a")`."""
        match node:
            case ast.Compare(ast.Constant() as wanted, [ast.In() | ast.NotIn() as op], [items]):
                answer = "n > 0" if isinstance(op, ast.In) else "n == 0"
            case ast.Call(ast.Attribute(items, "count"), [ast.Constant() as wanted], []):
                answer = "n"
            case _:
                return None
        stream = self.stream(items)
        if stream is None:
            return None
        if stream.lazy and answer == "n":
            raise Refusal("calls `count` on an iterator", node)
        found = self.extended(stream, "if x == wanted: return 1", node, wanted=wanted)
        return expression(answer, node, n=self.fold("count", found, ast.unparse(node)))

    def _flattened(self, node: ast.expr) -> ast.expr | None:
        """`[target for _, targets in values for target in targets]`."""
        match node:
            case ast.ListComp(element, [outer, inner, *rest]) if not self._repeating:
                own = read_names([element, *inner.ifs, *rest])
                if not own & bound_names([outer.target]) and (
                    lists := self.comprehension(inner.iter, [outer])
                ):
                    joined = altered(inner, iter=self.concatenated(lists, node))
                    return self.expression(altered(node, generators=[joined, *rest]))
        return None

    def concatenated(self, lists: Stream, at: ast.AST) -> ast.expr:
        copies = self.extended(lists, "return [each for each in x]", at)
        return self.fold("concat", copies, "lists joined")

    def _indexed(self, node: ast.Subscript) -> ast.expr | None:
        place = self.constant(node.slice)
        stream = self.stream(node.value) if type(place) is int and place in (0, -1) else None
        if stream is None:
            return None
        if stream.lazy:
            raise Refusal("indexes an iterator", node)
        found = self.end(stream, place == -1, ast.unparse(node), node)
        return _item(found, stream, expression("[][0]", node), node)

    def _extreme(
        self, name: str, stream: Stream, node: ast.Call, key: ast.expr | None, empty: ast.expr
    ) -> ast.expr:
        if key is not None:
            ranked = self.mapped(stream, key, paired=True)
            found = self.fold("argmin" if name == "min" else "argmax", ranked, _label(node))
            return _item(found, stream, empty, node)
        best = self.fold("min" if name == "min" else "max", stream, _label(node))
        if never_skips(stream.body):
            return best
        return expression("empty if best is None else best", node, best=best, empty=empty)

    def _reduced(self, node: ast.Call) -> ast.expr | None:
        function, items, *first = node.args
        name = self._operation(function)
        start = self.constant(first[0]) if first else 0
        suits = is_start(start) if name == "operator.add" else name in ("min", "max") and not first
        stream = self.stream(items) if suits else None
        if stream is None:
            return None
        empty = expression("f(None, ())", node, f=node.func)
        if name != "operator.add":
            return self._extreme(name, stream, node, None, empty)
        if first:
            return self.fold("sum", stream, _label(node), start=start)
        total = self.fold("sum", self.screened(stream, _ADDEND, node), _label(node), trusted=True)
        return self._unless_empty(total, stream, empty, node)

    def _operation(self, function: ast.expr) -> str:
        """The name of the standard function that this is, or that this lambda merely calls."""
        match function:
            case ast.Lambda(ast.arguments([], [ast.arg(a), ast.arg(b)], None, [], [], None, []), e):
                match e:
                    case ast.BinOp(ast.Name(x), ast.Add(), ast.Name(y)) if {x, y} == {a, b}:
                        return "operator.add"
                    case ast.Call(func, [ast.Name(x), ast.Name(y)], []) if (x, y) == (a, b):
                        return "" if read_names([func]) & {a, b} else self.subject.builtin(func)
        return self.subject.builtin(function)

    def _precise(self, name: str, stream: Stream, node: ast.Call) -> ast.expr:
        if name == "statistics.mean":
            total = self.fold("sum", stream, _label(node), rounds="never")
            text = "mean(total, n)"
        else:
            floats = self.extended(stream, _FSUM_OPERAND, node)
            total = self.fold("sum", floats, _label(node), start=0.0, rounds="once")
            if name == "math.fsum":
                return total
            text = "total / n"
        n = self.result(self.operands.fold("count", stream.body, ""))
        mean = expression(
            text, node, total=total, n=n, mean=self.subject.name_of(exact.mean, "mean")
        )
        return self._unless_empty(mean, stream, expression("f(())", node, f=node.func), node)

    def _unless_empty(
        self, answer: ast.expr, stream: Stream, empty: ast.expr, at: ast.AST
    ) -> ast.expr:
        if never_skips(stream.body):
            return answer
        n = self.result(self.operands.fold("count", stream.body, "", stream.pending))
        return expression("answer if n else empty", at, answer=answer, n=n, empty=empty)


def is_start(value: Any) -> bool:
    """Whether a folded sum can start from this."""
    if type(value) is float:
        return isfinite(value) and repr(value) != "-0.0"
    if is_decimal(type(value)):
        from mapfold.folds import decimals

        return decimals.is_start(value)
    return type(value) is int and abs(value) < 2**63


def _item(found: ast.expr, stream: Stream, empty: ast.expr, at: ast.AST) -> ast.expr:
    text = "it[0]" if never_skips(stream.body) else "empty if it is None else it[0]"
    return expression(text, at, it=found, empty=empty)


def _label(node: ast.Call) -> str:
    match node:
        case ast.Call(ast.Name(function), [ast.Name(argument)], []):
            return f"{function}({argument})"
    return ast.unparse(node)
