"""What the variables of a reducer hold at one point, and the streams that expressions make."""

import ast
from typing import Any, NamedTuple, TypeAlias

from mapfold.analysis import stdlib
from mapfold.analysis.scopes import bound_names, read_names, walk
from mapfold.analysis.stdlib import MISSING
from mapfold.planner.folds.operands import Operands
from mapfold.planner.folds.streams import Body, Stream, chain, mark
from mapfold.planner.folds.subject import Refusal, Subject
from mapfold.planner.folds.trees import (
    assign,
    expression,
    load,
    packed,
    rename,
    replace,
    store,
    template,
)


class Constant(NamedTuple):
    value: Any


class Empty(NamedTuple):
    """A new list or set that nothing else refers to."""

    kind: str


class Gone(NamedTuple):
    """A variable that the rewritten reducer no longer has."""

    why: str
    #: The loop that set it for each value, if that is the reason.
    loop: ast.For | None = None


#: What is known of each variable. Subclasses may add kinds of their own, which count as streams.
State: TypeAlias = dict[str, Any]


class Variables:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.operands = Operands(subject)
        everything = ast.copy_location(ast.Return(load(self.operands.value)), subject.tree)
        self.state: State = {subject.values: Stream([everything], lazy=subject.one_pass)}
        #: The variables that have been streams, or belonged to a loop over one.
        self.removed: set[str] = set()
        #: Whether the code is inside a loop that stays in the reducer.
        self._repeating = False
        #: Whether such a loop reads the values.
        self.reads_repeatedly = False

    def constant(self, node: ast.expr) -> Any:
        """The number, string or None that this expression gives here, or MISSING."""
        return self.subject.scalar(node, self.held)

    def held(self, name: str) -> Any:
        known_as = self.state.get(name)
        return known_as.value if isinstance(known_as, Constant) else MISSING

    def remove(self, name: str, known_as: object, at: ast.AST) -> None:
        if self._repeating:
            raise Refusal("goes through the values inside another loop", at)
        if not self._can_track(name):
            raise Refusal(f"keeps values in `{name}`, which may change at any time", at)
        self.removed.add(name)
        self.state[name] = known_as

    def _can_track(self, name: str) -> bool:
        return name in self.subject.locals and name not in self.subject.volatile

    def _forget(self, names: set[str], surely: bool = False) -> None:
        for name in names:
            if self._is_removed(name) and not surely:
                self.state[name] = Gone(f"uses `{name}`, which may hold the values or not")
            else:
                self.state.pop(name, None)

    def _is_removed(self, name: str) -> bool:
        return name in self.state and not isinstance(self.state[name], Constant | Empty)

    # Streams

    def stream(self, node: ast.expr) -> Stream | None:
        """The stream that an expression gives, if any. Reading a lazy one uses it up."""
        match node:
            case ast.Name(name) if isinstance(stream := self.state.get(name), Stream):
                self.reads_repeatedly |= self._repeating
                if stream.lazy:
                    self.remove(name, Gone(f"reads `{name}` again after using it up"), node)
                return stream
            case ast.ListComp(_, [_, _, *_]):
                return None  # It may join lists.
            case ast.ListComp(element, generators) | ast.GeneratorExp(element, generators):
                if stream := self.comprehension(element, generators):
                    return stream._replace(lazy=isinstance(node, ast.GeneratorExp))
            case ast.Call(func, [*first, items], []):
                match self.subject.builtin(func), first:
                    case "list" | "tuple" | "iter" as name, [] if stream := self.stream(items):
                        return stream._replace(lazy=name == "iter")
                    case "map", [function] if stream := self.stream(items):
                        return self.mapped(stream, function)._replace(lazy=True)
                    case "filter", [function] if stream := self.stream(items):
                        keeps_true = isinstance(function, ast.Constant) and function.value is None
                        text = "if x: return x" if keeps_true else "if f(x): return x"
                        return self.extended(stream, text, node, f=function)._replace(lazy=True)
        return None

    def comprehension(self, element: ast.expr, loops_: list[ast.comprehension]) -> Stream | None:
        first = loops_[0]
        stream = self.stream(first.iter)
        if stream is None:
            return None
        if len(loops_) > 1:
            raise Refusal("makes several items of one value", element)
        body: Body = [ast.copy_location(ast.Return(element), element)]
        for test in reversed(first.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        check_plain(body)
        return stream._replace(body=chain(stream.body, *self.stage(first.target, body, element)))

    def mapped(self, stream: Stream, function: ast.expr, paired: bool = False) -> Stream:
        """What `function` makes of each item. If `paired`, with the item after it in a tuple."""
        item = self.subject.fresh("item")
        value = expression("f(x)", function, f=function, x=item)
        match function:
            case ast.Lambda(ast.arguments([], [arg], None, [], [], None, []), inner):
                item, value = arg.arg, inner
            case ast.Call(func, [ast.Constant() as index], []):
                if self.subject.builtin(func) == "operator.itemgetter":
                    value = expression("x[i]", function, x=item, i=index)
        value = packed(function, value, load(item)) if paired else value
        body = template("return e", function, e=value)
        check_plain(body)
        return stream._replace(body=chain(stream.body, *self.stage(store(item), body, function)))

    def extended(self, stream: Stream, text: str, at: ast.AST, **parts: ast.expr) -> Stream:
        """The stream that the statements in `text` make of each item `x`."""
        item = self.subject.fresh("item")
        body = template(text, at, x=item, **parts)
        check_plain(body)
        return stream._replace(body=chain(stream.body, *self.stage(store(item), body, at)))

    def stage(self, target: ast.expr, body: Body, at: ast.AST) -> tuple[str, Body]:
        """Make per-value code independent of the reducer. Returns its input variable and body."""
        subject = self.subject
        item = target.id if isinstance(target, ast.Name) else subject.fresh("item")
        if not isinstance(target, ast.Name):
            body = [assign(target, load(item), at), *body]
        own = {item} | bound_names(body)
        if subject.owner is not None and subject.positional[0] not in own:
            body = replace(body, self._attribute_of_self)
        for name in sorted(read_names(body) - own - subject.constants.keys()):
            if name == subject.key:
                raise Refusal(f"needs the key `{name}` for each value", at)
            if (value := self.settled(name)) is not MISSING:
                is_literal = type(value).__module__ == "builtins"
                named = not is_literal and subject.name_of(value, f"{name}_value")
                body = [assign(store(name), named or ast.Constant(value), at), *body]
                own.add(name)
            elif subject.outside(load(name)) is MISSING or subject.is_self(load(name)):
                raise Refusal(f"needs `{name}` for each value", at)
            elif not subject.is_fixed(load(name)):
                raise Refusal(f"needs `{name}` for each value, and that may change", at)
        names = {name: subject.fresh(name) for name in sorted(own)}
        return names[item], mark(rename(body, names))

    def _attribute_of_self(self, node: ast.AST) -> ast.AST | None:
        subject = self.subject
        if not (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)):
            return None
        value = MISSING
        if subject.is_self(node.value) and subject.is_fixed(node):
            value = stdlib.attribute(subject.owner, node.attr)
        elif subject.is_self(getattr(node.value, "value", node)):  # As in `self.options.limit`.
            value = subject.scalar(node, lambda _: MISSING)
        if value is MISSING:
            return None
        return ast.copy_location(subject.name_of(value, node.attr), node)

    def settled(self, name: str) -> Any:
        """A constant that code running later, such as a generator, will still find there."""
        value = self.held(name)
        return value if value is not MISSING and self.is_set_once(name) else MISSING

    def is_set_once(self, name: str) -> bool:
        if name in self.subject.positional or name in self.subject.properties:
            return False
        names = (node for node in self.subject.nodes if isinstance(node, ast.Name))
        return sum(n.id == name and not isinstance(n.ctx, ast.Load) for n in names) == 1


def check_plain(body: Body) -> None:
    for node in walk(body):
        if isinstance(node, ast.Yield | ast.YieldFrom):
            raise Refusal("yields for each value", node)
        if isinstance(node, ast.NamedExpr):
            raise Refusal("assigns with `:=` for each value", node)
