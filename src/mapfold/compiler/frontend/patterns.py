"""`match`, as the tests that each pattern stands for."""

import ast
import operator
from typing import TYPE_CHECKING, Any

from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.graph import Label, Operand
from mapfold.compiler.values import NONE, Const, Unsupported

if TYPE_CHECKING:
    from mapfold.compiler.frontend.statements import Statements


class Patterns:
    """Each `_Node` method falls through if the subject matches, and else goes to `failed`."""

    def __init__(self, builder: "Statements") -> None:
        self._builder = builder
        self._call = builder.call
        #: Where each name's value waits until the whole pattern has matched.
        self._captured: dict[str, str] = {}

    def match(self, node: ast.Match) -> None:
        builder, done, subject = self._builder, Label(), self._builder.temporary()
        builder.emit("move", subject, [builder.value(node.subject)])
        for case in node.cases:
            builder.node, self._captured, failed = case.pattern, {}, Label()
            try:
                self._test(case.pattern, subject, failed)
                for name, value in self._captured.items():
                    builder.assign(ast.Name(name), value)
            except Unsupported:
                builder.emit("refuse", None, ())
            if case.guard:
                builder.test(case.guard, holds := Label(), failed)
                builder.place(holds)
            builder.block(case.body)
            builder.emit("jump", None, (), done)
            builder.place(failed)
        builder.place(done)

    def _test(self, pattern: ast.pattern, subject: Operand, failed: Label) -> None:
        getattr(self, f"_{type(pattern).__name__}")(pattern, subject, failed)

    def _require(self, failed: Label, function: Any, *args: Operand) -> None:
        self._builder.emit(
            "branch", None, [self._call(function, *args)], (holds := Label(), failed)
        )
        self._builder.place(holds)

    def _capture(self, name: str | None, value: Operand) -> None:
        if name:
            waiting = self._captured.setdefault(name, self._builder.temporary())
            self._builder.emit("move", waiting, [value])

    def _MatchValue(self, node: ast.MatchValue, subject: Operand, failed: Label) -> None:
        self._require(failed, operator.eq, subject, self._builder.value(node.value))

    def _MatchSingleton(self, node: ast.MatchSingleton, subject: Operand, failed: Label) -> None:
        self._require(failed, operator.is_, subject, Const(node.value))

    def _MatchAs(self, node: ast.MatchAs, subject: Operand, failed: Label) -> None:
        if node.pattern:
            self._test(node.pattern, subject, failed)
        self._capture(node.name, subject)

    def _MatchOr(self, node: ast.MatchOr, subject: Operand, failed: Label) -> None:
        builder, matched = self._builder, Label()
        for pattern in node.patterns:
            other = Label()
            try:
                self._test(pattern, subject, other)
            except Unsupported:
                builder.emit("refuse", None, ())
            builder.emit("jump", None, (), matched)
            builder.place(other)
        builder.emit("jump", None, (), failed)
        builder.place(matched)

    def _MatchSequence(self, node: ast.MatchSequence, subject: Operand, failed: Label) -> None:
        count = len(node.patterns)
        star = next((at for at, it in enumerate(node.patterns) if type(it) is ast.MatchStar), count)
        self._require(failed, ops.matches_as, subject, Const(list))
        test = operator.eq if star == count else operator.ge
        self._require(failed, test, self._call(len, subject), Const(count - (star < count)))
        for at, pattern in enumerate(node.patterns):
            if isinstance(pattern, ast.MatchStar):
                if pattern.name:
                    bounds = Const(at), Const(at + 1 - count or None), NONE
                    rest = self._call(ops.get_slice, subject, *bounds)
                    self._capture(pattern.name, self._call(list, rest))
            elif not _is_wildcard(pattern):
                index = Const(at if at < star else at - count)
                self._test(pattern, self._call(operator.getitem, subject, index), failed)

    def _MatchMapping(self, node: ast.MatchMapping, subject: Operand, failed: Label) -> None:
        # Keys that are names might be equal, which is an error.
        if node.rest or (len(node.keys) > 1 and ast.Attribute in map(type, node.keys)):
            raise Unsupported
        self._require(failed, ops.matches_as, subject, Const(dict))
        keys = [self._builder.value(key) for key in node.keys]
        for key in keys:
            self._require(failed, operator.contains, subject, key)
        for key, pattern in zip(keys, node.patterns):
            if not _is_wildcard(pattern):
                self._test(pattern, self._call(operator.getitem, subject, key), failed)

    def _MatchClass(self, node: ast.MatchClass, subject: Operand, failed: Label) -> None:
        kind, count = self._builder.value(node.cls), len(node.patterns)
        names = self._call(ops.match_names, kind, Const(count), Const(tuple(node.kwd_attrs)))
        self._require(failed, isinstance, subject, kind)
        patterns = [*node.patterns, *node.kwd_patterns]
        # CPython reads every attribute before it tests any. One that is missing is left to it.
        with self._builder.bailing_on_exceptions():
            parts = [
                self._call(ops.match_part, subject, names, Const(at)) for at in range(len(patterns))
            ]
        for pattern, part in zip(patterns, parts):
            self._test(pattern, part, failed)


def _is_wildcard(pattern: ast.pattern) -> bool:
    return isinstance(pattern, ast.MatchAs) and not (pattern.pattern or pattern.name)
