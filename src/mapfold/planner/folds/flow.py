"""Follow a key's values through a reducer, statement by statement.

`Flow` returns the reducer's statements with every stream taken out. Subclasses say which uses of
a stream they can stand in for; any other use is refused.
"""

import ast
from collections.abc import Set
from typing import Any, NamedTuple

from mapfold.analysis.scopes import COMPREHENSIONS, FUNCTIONS, bound_names, read_names, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.planner.folds import columns, loops
from mapfold.planner.folds.initial_values import starting_from_none
from mapfold.planner.folds.streams import Body, Stream, chain, never_skips, risks
from mapfold.planner.folds.subject import NeedsLast, Refusal, Subject
from mapfold.planner.folds.trees import altered, assign, expression, replace, template
from mapfold.planner.folds.updates import Update
from mapfold.planner.folds.variables import Constant, Empty, Gone, State, Variables, check_plain

_DEFERRED = (*FUNCTIONS, ast.ClassDef, ast.GeneratorExp)


class Loop(NamedTuple):
    node: ast.For
    stream: Stream
    #: The variable in which `body` expects each item of the stream.
    item: str
    body: Body

    def operands(self, updates: list[Update]) -> Body:
        """The body of the stream of these updates' operands."""
        return chain(self.stream.body, self.item, loops.leading_to(self.body, updates))


class Obligation(NamedTuple):
    """A place where the reducer runs code on every value, and would raise if that did."""

    #: Stands for the place among the rewritten statements.
    marker: ast.stmt
    body: Body
    risks: frozenset[int]


class Flow(Variables):
    def __init__(self, subject: Subject, lasting: Set[tuple[str, int]] = frozenset()) -> None:
        """`lasting` has each variable that is read after the loop, on that line, that sets it."""
        super().__init__(subject)
        self._lasting = lasting
        self.obligations: list[Obligation] = []
        #: Whether the code is inside `try`, `with` or a loop.
        self._enclosed = False

    def use(self, node: ast.expr) -> ast.expr | None:
        """What to put in place of an expression that consumes a stream, if it is one."""
        raise NotImplementedError

    def truth(self, stream: Stream, at: ast.expr) -> ast.expr:
        """What to put in place of a stream that is tested for being empty."""
        raise NotImplementedError

    def accumulate(self, loop: Loop, updates: list[Update]) -> Body:
        """What to put in place of a loop's updates of one variable."""
        raise NotImplementedError

    def count(self, stream: Stream, at: ast.AST) -> ast.expr:
        """What to put in place of a stream's length."""
        raise NotImplementedError

    def run(self) -> Body:
        subject = self.subject
        self.remove(subject.values, self.state[subject.values], subject.tree)
        body = self.block(subject.tree.body)
        for node in walk(body):
            if isinstance(node, _DEFERRED):
                for name in sorted(read_names([node]) & self.removed):
                    raise Refusal(f"uses `{name}` in code that runs later", node)
        return body

    # Statements

    def block(self, body: Body) -> Body:
        result: Body = []
        rest = body
        while rest:
            node, *rest = starting_from_none(rest, self.state, self.subject.builtin)
            result += self.statement(node)
        return result or [ast.copy_location(ast.Pass(), node) for node in body[:1]]

    def statement(self, node: ast.stmt) -> Body:
        match node:
            case ast.AnnAssign(ast.Name() as target, _, ast.expr() as value):
                return self.statement(assign(target, value, node))
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value) if all(
                isinstance(target, ast.Name) for target in targets
            ):
                if (done := self._unpack(node, targets, value)) is not None:
                    return done
            case ast.Assign([ast.Name(name)], value) if stream := self.stream(value):
                return self.hold(name, stream, node)
            case ast.For() if (done := self._loop(node)) is not None:
                return done
            case ast.If(test, then, otherwise):
                test = self.condition(test)
                then, otherwise = self._either(self.block, then, otherwise)
                return [altered(node, test=test, body=then, orelse=otherwise)]
        if isinstance(node, ast.Try | ast.For | ast.While | ast.With):
            return [self._compound(node)]
        if isinstance(node, ast.Assign):
            facts = self._facts(node)
            value = self.expression(node.value)
            node = altered(node, value=value, targets=self._parts(node.targets))
        else:
            facts, node = {}, self._inside(node)
        # Only a plain assignment surely gives a variable a value again.
        self._forget(bound_names([node]), surely=isinstance(node, ast.Assign))
        self.state.update(facts)
        return [node]

    def hold(self, name: str, stream: Any, at: ast.stmt) -> Body:
        """Let a variable hold a stream. Making a list runs its per-value code, which may raise."""
        self.remove(name, stream, at)
        if not isinstance(stream, Stream) or stream.lazy:
            return []
        self.state[name] = stream.checked()
        return self._oblige(stream.body, stream.pending, at)

    def _oblige(self, body: Body, pending: frozenset[int], at: ast.stmt) -> Body:
        if not pending:
            return []
        marker = ast.copy_location(ast.Pass(), at)
        self.obligations.append(Obligation(marker, body, pending))
        return [marker]

    def _facts(self, node: ast.Assign) -> State:
        pairs = [(target, node.value) for target in node.targets]
        match pairs:
            case [(ast.Tuple(targets), ast.Tuple(values))] if len(targets) == len(values):
                starred = any(isinstance(part, ast.Starred) for part in targets + values)
                pairs = [] if starred else list(zip(targets, values))
        facts: State = {}
        for target, value in pairs:
            if isinstance(target, ast.Name) and self._can_track(target.id):
                facts.pop(target.id, None)
                if (constant := self.constant(value)) is not MISSING:
                    facts[target.id] = Constant(constant)
                elif len(node.targets) == 1 and (kind := self._empty(value)):
                    facts[target.id] = Empty(kind)
        return facts

    def _empty(self, node: ast.expr) -> str:
        match node:
            case ast.List([]):
                return "list"
            case ast.Call(func, [], []) if (name := self.subject.builtin(func)) in ("list", "set"):
                return name
        return ""

    def _either(self, rewrite: Any, one: Any, other: Any) -> tuple[Any, Any]:
        """Rewrite two alternatives. Afterwards only what holds after both is known."""
        before = dict(self.state)
        one = rewrite(one)
        first, self.state = self.state, before
        other = rewrite(other)
        if not self._enclosed and (_leaves(one) or _leaves(other)):
            self.state = self.state if _leaves(one) else first
            return one, other
        changed = _differing(first, self.state)
        self._forget(changed)
        self.state.update((n, first[n]) for n in changed if n in first and n not in self.state)
        self._forget(changed)
        return one, other

    def _compound(self, node: Any) -> ast.stmt:
        """A statement whose blocks may be cut short, or repeated."""
        outside, bound = (self._repeating, self._enclosed), bound_names([node])
        self._enclosed = True
        changed: dict[str, Any] = {}

        def part(body: Body, targets: list[ast.expr]) -> Body:
            self._forget(bound_names(targets), surely=True)
            before = dict(self.state)
            body = self.block(body)
            # The block may have stopped anywhere, so nothing that it changed can be relied on.
            for name in bound | _differing(before, self.state):
                self.state.pop(name, None)
                if name in self.removed:
                    self.state[name] = Gone(
                        f"uses `{name}` outside the block that sets or reads it"
                    )
            return body

        if isinstance(node, ast.For):
            changed.update(iter=self.expression(node.iter), target=self._inside(node.target))
        if isinstance(node, ast.For | ast.While):
            self._forget(bound)
            self._repeating = True
        if isinstance(node, ast.While):
            changed["test"] = self.condition(node.test)
        if isinstance(node, ast.With):
            changed["items"] = self._parts(node.items)
            self._forget(bound_names(node.items))
        changed["body"] = part(node.body, [node.target] if isinstance(node, ast.For) else [])
        if isinstance(node, ast.Try):
            changed["handlers"] = [
                altered(h, type=self._parts(h.type), body=part(h.body, [])) for h in node.handlers
            ]
        for field in ("orelse", "finalbody"):
            if hasattr(node, field):
                changed[field] = part(getattr(node, field), [])
        self._repeating, self._enclosed = outside
        return altered(node, **changed)  # type: ignore[no-any-return]

    def _unpack(self, node: ast.stmt, targets: list[Any], value: ast.expr) -> Body | None:
        """`a, b = zip(*values)`, and `a, b = map(sum, zip(*values))`."""
        each = columns.each_column(value, self.subject.builtin)
        rows = each.rows if each else columns.transposed(value, self.subject.builtin)
        stream = rows and self.stream(rows)
        if not stream:
            return None
        names = [self.subject.fresh("column") if each else target.id for target in targets]
        self.subject.locals.update(names if each else ())
        done: Body = []
        for name, column in zip(names, columns.columns_of(self, stream, len(names), node)):
            done += self.hold(name, column, node)
        if each:
            results = ast.Tuple(list(map(each.of, names)), ast.Load())
            done += self.statement(altered(node, value=results))
        return done

    def _over_columns(self, node: ast.ListComp) -> ast.expr | None:
        """`[sum(c) for c in zip(*values)]`."""
        each = columns.each_column(node, self.subject.builtin)
        stream = each and self.stream(each.rows)
        if not (each and stream):
            return None
        found = columns.columns_of(self, stream, columns.width_of(self, stream, node), node)
        names = [self.subject.fresh("column") for _ in found]
        self.subject.locals.update(names)
        for name, column in zip(names, found):
            self.remove(name, column, node)
        items = ast.List([self.expression(each.of(name)) for name in names], ast.Load())
        # A key has at least one value. The count is read since it fails if a width is wrong.
        return expression("n and items", node, n=self.count(found[0], node), items=items)

    def enumerated(self, node: ast.For) -> tuple[ast.expr, ast.expr, str, int] | None:
        """For `for index, target in enumerate(items, first)`: (target, items, index, first)."""
        match node.target, node.iter:
            case ast.Tuple([ast.Name(name), inner]), ast.Call(func, [items, *rest], keywords) if (
                self.subject.builtin(func) == "enumerate" and name not in bound_names([inner])
            ):
                starts = rest + [keyword.value for keyword in keywords if keyword.arg == "start"]
                first = self.constant(starts[0]) if starts else 0
                if type(first) is int and len(starts) == len(rest + keywords) < 2:
                    return inner, items, name, first
        return None

    def _loop(self, node: ast.For) -> Body | None:
        for name in sorted(name for name, line in self._lasting if line == node.lineno):
            node = loops.with_last(node, name, self.subject.fresh(name))
            self.subject.locals |= bound_names([node])
        target, source, index, first = self.enumerated(node) or (node.target, node.iter, "", 0)
        stream = self.stream(source)
        if stream is None:
            return None
        check_plain(node.body)
        targets = bound_names([target])
        body, means = node.body, list[ast.stmt]()
        if never_skips(stream.body):
            body, means = loops.running_means(node.body, self.subject.builtin, self.held)
        body = loops.separated(body, targets, self.subject.builtin)
        if index and index in read_names(body) | bound_names([target, *node.body]):
            raise Refusal("depends on the position of each value", node)
        own = targets | bound_names(body)
        loop = Loop(node, stream, *self.stage(target, body, node))
        ending = template("return 1", node)
        whole = chain(stream.body, loop.item, loop.body + ending)
        done = self._oblige(whole, risks(whole) - stream.passed, node)
        for name, updates in loops.updates_by_name(loop.body).items():
            if updates[0].kind == "last" and never_skips(loop.operands(updates)):
                self._forget({name}, surely=True)
            if name not in self.subject.locals or self._repeating or self._is_removed(name):
                raise Refusal(f"keeps `{name}` from one loop to the next", node)
            if len({(u.kind, u.latest, u.replaces_none) for u in updates}) > 1:
                raise Refusal(f"updates `{name}` in several ways", node)
            start = self.held(name)
            compares = updates[0].kind in ("min", "max") and not updates[0].field
            if compares and (start is MISSING or start != start):
                raise Refusal(f"compares with `{name}`, which does not start as a constant", node)
            for other, _ in updates[0].companions:
                if other not in self.subject.locals or self._is_removed(other):
                    raise Refusal(f"keeps `{other}` from one loop to the next", node)
            if updates[0].kind != "append":
                done += self.accumulate(loop, updates)
                self._forget({name, *(other for u in updates for other, _ in u.companions)})
            elif self.state.get(name) == Empty("list"):
                self.remove(name, Stream(loop.operands(updates), False, risks(whole)), node)
            else:
                raise Refusal(f"appends to `{name}`, which is not a new list", node)
        for name in own | ({index} if index else set()):
            why = f"uses `{name}` after the loop that sets it"
            self.remove(name, Gone(why, None if name == index else node), node)
        if index and never_skips(stream.body) and index in read_names(self.subject.tree.body):
            total = self.count(stream, node)
            done += template(f"i = n + {first - 1}", node, i=index, n=total)
            del self.state[index]
        return done + self.block(means + node.orelse)

    # Expressions

    def condition(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(name) if isinstance(stream := self.state.get(name), Stream):
                if not stream.lazy:
                    return self.truth(stream, node)
            case ast.BoolOp(_, values):
                return altered(node, values=[self.condition(value) for value in values])
        return self.expression(node)

    def expression(self, node: ast.expr) -> ast.expr:
        node = columns.as_list(node, self.subject.builtin) or node
        if replacement := self.use(node):
            return ast.copy_location(replacement, node)
        match node:
            case ast.ListComp() if listed := self._over_columns(node):
                return listed
            case ast.Name(name):
                if isinstance(node.ctx, ast.Store):
                    return altered(node)
                self._read(name, node)
            case ast.UnaryOp(ast.Not(), operand):
                return altered(node, operand=self.condition(operand))
            case ast.IfExp(test, then, otherwise):
                test = self.condition(test)
                then, otherwise = self._either(self.expression, then, otherwise)
                return altered(node, test=test, body=then, orelse=otherwise)
        return self._inside(node)  # type: ignore[no-any-return]

    def _read(self, name: str, at: ast.AST) -> None:
        known_as = self.state.get(name)
        if isinstance(known_as, Gone):
            raise NeedsLast(name, known_as.loop, at) if known_as.loop else Refusal(known_as.why, at)
        if self._is_removed(name):
            raise Refusal(f"uses `{name}` for more than sum, min, max and len", at)
        if isinstance(known_as, Empty):
            del self.state[name]

    def _inside(self, node: Any) -> Any:
        """Rewrite the parts of a node. One with a scope or blocks must not touch a stream."""
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self._read(node.target.id, node)
        if isinstance(node, COMPREHENSIONS):
            node = self._with_lengths(node)
        if isinstance(node, (*COMPREHENSIONS, ast.Match)) or hasattr(node, "body"):
            for name in sorted(read_names([node])):
                self._read(name, node)
            return replace(node, lambda _: None)
        return altered(node, **{f: self._parts(getattr(node, f, None)) for f in node._fields})

    def _with_lengths(self, comprehension: ast.expr) -> Any:
        """With a count for `len(values)`, as in `[total / len(values) for total in totals]`."""
        inner = columns.inner_names(comprehension)

        def swap(node: ast.AST) -> ast.AST | None:
            match node:
                case ast.Call(ast.Name("len"), [ast.Name(name)], []) if not {name, "len"} & inner:
                    steady = name not in self.subject.bound or self.is_set_once(name)
                    return self.use(node) if steady else None
            return None

        return replace(comprehension, swap)

    def _parts(self, part: Any) -> Any:
        if isinstance(part, list):
            return [self._parts(item) for item in part]
        if isinstance(part, ast.expr):
            return self.expression(part)
        return self._inside(part) if isinstance(part, ast.AST) and part._fields else part


def _differing(one: State, other: State) -> set[str]:
    return {name for name in {*one, *other} if one.get(name) is not other.get(name)}


def _leaves(body: object) -> bool:
    return isinstance(body, list) and bool(body) and isinstance(body[-1], ast.Return | ast.Raise)
