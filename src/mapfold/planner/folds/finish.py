"""Rewrite a reducer to read the results of folds where it went through its values.

`total = sum(x * x for x in values)` becomes `total = results[0]`, with a sum whose operand is
`x * x`. Wherever the real reducer could raise on a value, the new one reads a fold whose operand
runs the same code. If that raised, the read raises `Unfold`, and the real reducer runs after all.
"""

import ast
from collections.abc import Set
from types import MethodType
from typing import Any

from mapfold.analysis.scopes import read_names, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.analysis.syntax import function_def, generate, parameters
from mapfold.folds import Folding, Kind, Unfold
from mapfold.folds.shapes import ordered_types
from mapfold.planner.folds import loops
from mapfold.planner.folds.calls import Calls, is_start
from mapfold.planner.folds.flow import Loop, Obligation
from mapfold.planner.folds.streams import Body, Stream, never_skips
from mapfold.planner.folds.subject import NeedsLast, Refusal, Subject
from mapfold.planner.folds.trees import (
    altered,
    assign,
    cannot_raise,
    expression,
    signature,
    template,
)
from mapfold.planner.folds.updates import Update
from mapfold.planner.folds.variables import Empty

_BY_FIELD = """
if it is not None:
    if not ({unset} or isinstance(x[i], ordered)):
        raise Unfold
    if {unset} or {test}:
        {assigning}
"""


class FoldRewriter(Calls):
    def __init__(self, subject: Subject, lasting: Set[tuple[str, int]]) -> None:
        super().__init__(subject, lasting)
        self.body = self.run()
        self._meet_obligations()
        self._check_handlers()
        self._check_changes()
        self._check_concatenation()

    def folding(self) -> Folding:
        subject, operands = self.subject, self.operands
        if not operands.entries:
            # The keys are all that the reducer needs, but a table needs a fold to hold them.
            operands.fold("count", template("return 1", subject.tree), "")
        args = parameters(*subject.positional[:-1], self.results, keywords=subject.properties)
        tree = function_def(subject.tree.name, args, self.body, subject.tree)
        finish = generate(tree, subject.function, subject.constants)
        return Folding(
            tuple(entry.fold for entry in operands.entries),
            finish if subject.owner is None else MethodType(finish, subject.owner),
            ", ".join(dict.fromkeys(entry.label for entry in operands.entries if entry.label)),
        )

    # Loops

    def statement(self, node: ast.stmt) -> Body:
        if not (
            isinstance(node, ast.For)
            and loops.runs_once(node)
            and (stream := self.stream(node.iter))
        ):
            return super().statement(node)
        first = self.end(stream, False, f"first of {self.subject.values}", node)
        body = [assign(node.target, expression("x[0]", node, x=first), node), *node.body]
        body = body[:-1] if isinstance(body[-1], ast.Break) else body
        if never_skips(stream.body):
            return self.block(body)
        (test,) = template("if x is not None: pass", node, x=first)
        return self.statement(altered(test, body=body))

    def accumulate(self, loop: Loop, updates: list[Update]) -> Body:
        name, kind = updates[0].name, updates[0].kind
        if kind == "sum":
            return self._sum(loop, updates)
        if kind == "flag":
            if len({signature(update.operand) for update in updates}) > 1:
                raise NeedsLast(name, loop.node, loop.node)
            counts = [self._times(loop, update) for update in updates]
            parts: dict[str, Any] = {"x": name, "value": updates[0].operand}
            return [s for n in counts for s in template("if n: x = value", loop.node, n=n, **parts)]
        if kind == "extend":
            if self.state.get(name) != Empty("list"):
                raise Refusal(f"extends `{name}`, which is not a new list", loop.node)
            items = self.concatenated(Stream(loop.operands(updates), False).checked(), loop.node)
            return template("x = items", loop.node, x=name, items=items)
        if kind == "distinct":
            raise Refusal(f"collects distinct values in `{name}`", updates[0].operand)
        if kind in ("first", "last"):
            return self._end(loop, updates)
        return (
            self._record(loop, updates[0]) if updates[0].companions else self._best(loop, updates)
        )

    def _end(self, loop: Loop, updates: list[Update]) -> Body:
        name, kind, at = updates[0].name, updates[0].kind, loop.node
        stream = Stream(loop.operands(updates), False).checked()
        if kind == "first":
            if self.held(name) is not None:
                raise Refusal(f"tests `{name}`, which does not start as None", at)
            stream = self.extended(stream, "if x is not None: return x", at)
        found = self.end(stream, kind == "last", f"{kind} {name}", at)
        text = "x = it[0]" if never_skips(stream.body) else "if it is not None: x = it[0]"
        return template(text, at, x=name, it=found)

    def _record(self, loop: Loop, update: Update) -> Body:
        """A minimum or maximum, with the other variables that are set along with it."""
        at, names = update.operand, [update.name, *dict(update.companions)]
        stream = Stream(loop.operands([update]), False).checked()
        ranked = self.mapped(stream, expression("lambda row: row[0]", at), paired=True)
        kind: Kind = "argmin" if update.kind == "min" else "argmax"
        label = f"{update.kind} for {', '.join(dict.fromkeys(names))}"
        found = self.fold(kind, ranked, label, latest=update.latest)
        parts: dict[str, Any] = {f"x{number}": name for number, name in enumerate(names)}
        assigning = f"{', '.join(parts)} = it[0]"
        if update.field is None:
            text = f"if it is not None and {self._beats(update, 'it[0][0]', 'x0')}: {assigning}"
            return self._comparing(text, at, it=found, **parts)
        if any(isinstance(node, ast.Try) for node in self.subject.nodes):
            raise Refusal(f"compares a part of `{update.name}` in a reducer with `try`", at)
        for name, thing in (
            ("isinstance", isinstance),
            ("ordered", ordered_types()),
            ("Unfold", Unfold),
        ):
            parts[name] = self.subject.name_of(thing, name)
        # The initial value is known only in the reducer, so that checks that it can be ordered.
        unset = "x is None" if update.replaces_none else "False"
        test = self._beats(update._replace(replaces_none=False), "it[0][0]", "x[i]")
        text = _BY_FIELD.format(unset=unset, test=test, assigning=assigning)
        parts.update(x0=self.subject.fresh("rank"), x=update.name, i=update.field)
        return template(text, at, it=found, **parts)

    def _times(self, loop: Loop, update: Update) -> ast.expr:
        label = f"count for {update.name}"
        return self.result(self.operands.fold("count", loop.operands([update]), label))

    def _sum(self, loop: Loop, updates: list[Update]) -> Body:
        name, at = updates[0].name, loop.node
        start = self.held(name)
        if not is_start(start):
            raise Refusal(f"adds to `{name}`, which does not start as a constant number", at)
        steps = [self.subject.scalar(_literal(u.operand), lambda _: MISSING) for u in updates]
        whole = type(start) is int or (steps == [1] and start % 1 == 0 and abs(start) < 2**50)
        if whole and all(type(step) is int for step in steps):
            done: Body = []
            for update, step in zip(updates, steps):
                text = "n" if step == 1 else f"{step} * n"
                text = f"x = {text}" if repr(start) == "0" and not done else f"x = x + {text}"
                done += template(text, at, x=name, n=self._times(loop, update))
            return done
        index = self.operands.fold("sum", loop.operands(updates), f"sum for {name}", start=start)
        return template("x = total", at, x=name, total=self.result(index))

    def _best(self, loop: Loop, updates: list[Update]) -> Body:
        update, at = updates[0], updates[0].operand
        name = update.name
        kind: Kind = "min" if update.kind == "min" else "max"
        body = loop.operands(updates)
        best = self.result(
            self.operands.fold(kind, body, f"{kind} for {name}", latest=update.latest)
        )
        test = self._beats(update, "best", "x")
        if not never_skips(body):
            text = f"if best is not None and {test}: x = best"
        elif update.replaces_none and self.held(name) is None:
            text = "x = best"
        else:
            text = f"if {test}: x = best"
        return self._comparing(text, at, x=name, best=best)

    @staticmethod
    def _beats(update: Update, best: str, held: str) -> str:
        test = f"{best} {'<' if update.kind == 'min' else '>'}{'=' * update.latest} {held}"
        return f"({held} is None or {test})" if update.replaces_none else test

    def _comparing(self, text: str, at: ast.AST, **parts: Any) -> Body:
        """Statements that compare a fold's result with what the loop started from."""
        subject = self.subject
        if any(isinstance(node, ast.Try) for node in subject.nodes):
            # The real loop would fail part of the way through, and a handler might go on.
            text = f"try:\n  {text}\nexcept TypeError:\n  raise Unfold"
            parts.update(TypeError=subject.name_of(TypeError, "TypeError"))
            parts.update(Unfold=subject.name_of(Unfold, "Unfold"))
        return template(text, at, **parts)

    # Errors

    def reading(self, index: int, at: ast.AST) -> Body:
        """A statement that raises Unfold if this fold failed."""
        return [ast.copy_location(ast.Expr(self.result(index)), at)]

    def _meet_obligations(self) -> None:
        if not self.obligations:
            return
        nodes: list[Any] = walk(self.body)
        # Where the key picks a branch, a sum may be unfoldable for keys that never need it.
        tests = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
        counts_only = self.subject.key in read_names(tests)
        blocks = [self.body]
        blocks += [b for n in nodes for b in vars(n).values() if isinstance(b, list)]
        for obligation in self.obligations:
            block = next(block for block in blocks if obligation.marker in block)
            place = block.index(obligation.marker)
            read = self.surely_read(block[place + 1 :])
            guards = [i for i in self._covering(obligation, read, counts_only) if i not in read]
            checks = [s for index in guards for s in self.reading(index, obligation.marker)]
            if checks or len(block) > 1:
                block[place : place + 1] = checks

    def _covering(self, obligation: Obligation, read: set[int], counts_only: bool) -> list[int]:
        """Folds whose operands, between them, run into all the risks of an obligation."""
        entries = self.operands.entries
        chosen, left = [], set(obligation.risks)
        for index in sorted(range(len(entries)), key=lambda index: index not in read):
            suits = index in read or entries[index].fold.kind == "count" or not counts_only
            if suits and left & entries[index].covers:
                chosen.append(index)
                left -= entries[index].covers
        if left:
            chosen.append(self.operands.fold("count", obligation.body, "", keep=left))
        return chosen

    def surely_read(self, body: Body) -> set[int]:
        """The folds that these statements read before they can do anything else."""
        read = set()
        for node in body:
            match node:
                case ast.Expr(ast.Yield(ast.expr() as value)) | ast.Expr(value):
                    pass
                case ast.Assign([ast.Name()] | [ast.Tuple()], value):
                    pass
                case ast.Pass():
                    continue
                case _:
                    break
            parts = [value]
            for part in parts:
                if isinstance(part, ast.Tuple):
                    parts += part.elts
            indexes = [self.index_of(part) for part in parts]
            if not all(i is not None or _is_inert(part) for i, part in zip(indexes, parts)):
                break
            read |= {index for index in indexes if index is not None}
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield):
                break
        return read

    def index_of(self, node: ast.AST) -> int | None:
        match node:
            case ast.Subscript(ast.Name(self.results), ast.Constant(int(index))):
                return index
        return None

    def _check_changes(self) -> None:
        kinds = [entry.fold.kind for entry in self.operands.entries]
        kept = {index for index, kind in enumerate(kinds) if kind not in ("count", "sum")}
        if kept:
            again = self.operands.uses > 1 or self.reads_repeatedly
            self.subject.check_copies(self.body, lambda node: self.index_of(node) in kept, again)

    def _check_concatenation(self) -> None:
        """It shrinks nothing, so it is folded only for the sake of sums. A table holds one."""
        kinds = [entry.fold.kind for entry in self.operands.entries]
        if "concat" not in kinds:
            return
        index = kinds.index("concat")
        reads = [node for node in walk(self.body) if self.index_of(node) == index]
        # The list must be one that the real reducer makes too, or it might not fit in memory.
        plain = [node for node in self.body if isinstance(node, ast.Assign | ast.Expr)]
        suits = set(kinds) - {"count"} == {"concat", "sum"} and kinds.count("concat") == 1
        if self.subject.one_pass or not (suits and len(reads) == 1 and reads[0] in walk(plain)):
            raise Refusal("joins the lists in its values", [*reads, self.subject.tree][0])

    def _check_handlers(self) -> None:
        """Unfold must reach the engine."""
        for node in self.subject.nodes:
            if isinstance(node, ast.Try | ast.With):
                break
        else:
            return
        for node in walk(self.body):
            if not (isinstance(node, ast.Try | ast.With) and self.results in read_names([node])):
                continue
            if isinstance(node, ast.With) or node.finalbody:
                raise Refusal("goes through the values in a block that may catch anything", node)
            if not all(map(self._spares_unfold, node.handlers)):
                unfold = self.subject.name_of(Unfold, "Unfold")
                passing: Any = template("try: pass\nexcept Unfold: raise", node, Unfold=unfold)[0]
                node.handlers = passing.handlers + node.handlers

    def _spares_unfold(self, handler: ast.ExceptHandler) -> bool:
        caught = handler.type
        if caught is None:
            return False
        named = caught.elts if isinstance(caught, ast.Tuple) else [caught]
        constants = self.subject.constants
        kinds = [constants.get(getattr(x, "id", "")) or self.subject.outside(x) for x in named]
        return all(isinstance(kind, type) and not issubclass(Unfold, kind) for kind in kinds)


def _is_inert(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Constant | ast.Tuple)


def _literal(node: ast.expr) -> ast.expr:
    """The expression if it is a literal, or else one that is no number."""
    return node if cannot_raise(node) and not isinstance(node, ast.Name) else ast.Constant(None)
