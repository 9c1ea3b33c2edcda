"""Statements as instructions, and so a whole function as a graph."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mapfold.analysis import ownership, scopes, stdlib
from mapfold.analysis.syntax import parameters as parameter_list
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.changes import (
    Addition,
    addition,
    changeable_names,
    yields_each_as_key,
)
from mapfold.compiler.frontend.demand import narrow_splits
from mapfold.compiler.frontend.expressions import OPERATORS, Constants, Expressions, unmangled
from mapfold.compiler.frontend.graph import Graph, Handler, Label, Loop, Operand
from mapfold.compiler.runtime.core.machine import bail
from mapfold.compiler.values import NONE, Const, Unsupported

_FIRST_ITERABLE = ".0"
#: A generator that is dropped at a `yield` leaves from there.
_LEAVING = (ast.Return, ast.Break, ast.Continue, ast.Yield, ast.YieldFrom)
_ASSIGNING = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr)


def build_graph(
    parameters: ast.arguments,
    body: list[ast.stmt],
    shadowed: set[str],
    constants: Constants,
    own_parameters: bool = False,
    captured: tuple[str, ...] = (),
    eager: bool = False,
    known_locals: Sequence[str] | None = None,
    changes_first: bool = False,
) -> Graph:
    """`shadowed` names hide built-ins. Code with `constants` is ours: it shares no list it changes.

    With `own_parameters`, the caller keeps no reference to a list that it passes.
    `known_locals` spares the search for them, which is a third of the work.
    With `changes_first`, it returns its first argument as it leaves that, and then its result.
    """
    bound = [name for name, _ in scopes.bindings(body)] if known_locals is None else known_locals
    builder = Statements(parameters, body, bound, shadowed, constants, own_parameters, captured)
    trusted = bool(constants)
    if not trusted:
        builder.allow_changes([*scopes.parameter_names(parameters), *captured], changes_first)
    builder.block(body)
    builder.leave(NONE)
    if not trusted:
        narrow_splits(builder.code, builder.shadowed)
    graph = Graph(parameters, captured, builder.code, builder.labels, eager or trusted)
    graph.changes_containers = bool(builder.owned) and not trusted
    return graph


class Statements(Expressions):
    def __init__(
        self,
        parameters: ast.arguments,
        body: list[ast.stmt],
        bound: Sequence[str],
        shadowed: set[str],
        constants: Constants,
        own_parameters: bool,
        captured: tuple[str, ...],
    ) -> None:
        given = [*scopes.parameter_names(parameters), *captured]
        names = {*given, *bound}
        super().__init__(names, names, shadowed | names, constants)
        self._body = body
        self._trusted = trusted = bool(constants)
        #: The exception being handled, and the name that its clause gives it.
        self._caught: str | None = None
        self._caught_as: str | None = None
        self._loop_nodes: list[ast.AST] = []
        #: The locals whose objects may change, and the one of them that the caller gets back.
        self._changeable: set[str] = set()
        self._returned: str | None = None
        #: Copies of what the caller holds.
        self._given: list[str] = []
        if not trusted:
            lasting = [*ownership.lasting_parameters(parameters), *captured]
            #: The parameters whose objects the caller may look at again.
            self._shared = {*(lasting if own_parameters else given)}
            self.owned = ownership.owned_names(body, self._shared, self.shadowed) & names
            for node in scopes.in_scope(body):
                if isinstance(node, ast.Global | ast.Nonlocal):
                    self.locals = self.locals - set(node.names)
                elif isinstance(node, ast.NamedExpr):
                    self.unsteady.add(node.target.id)
            self.unsteady &= self.locals

    def allow_changes(self, given: list[str], to_first: bool) -> None:
        changed = (changeable_names(self._body) & self.locals) - self.unsteady
        self._changeable = changed - self._shared
        given = [name for name in given if name not in self._changeable]
        if to_first:
            if not given or given[0] in scopes.bound_names(self._body):
                raise Unsupported
            self._returned = given.pop(0)
            self._changeable.add(self._returned)
        for name in given if self._changeable else ():
            self._given.append(self.temporary())
            self.emit("keep", self._given[-1], [name])

    def leave(self, result: Operand) -> None:
        both = self._returned and self.call(ops.make_tuple, self._returned, result)
        self.emit("return", None, [both or result])

    @contextmanager
    def _changing(
        self, name: str, method: str | None, otherwise: Callable[[], object]
    ) -> Iterator[str]:
        """The block is for an instance that changes. It gets what `ops.set_attribute` needs."""
        yes, no, done = Label(), Label(), Label()
        self.emit("branch", None, [self.call(ops.changes_instance, name, Const(method))], (yes, no))
        self.place(no)
        otherwise()
        self.emit("jump", None, (), done)
        self.place(yes)
        self.emit("others", others := self.temporary(), self._given, name)
        yield others
        self.place(done)

    def _Call(self, node: ast.Call) -> Operand:
        match node:
            case ast.Call(ast.Attribute(ast.Name(name), method), args, keywords) if (
                name in self._changeable and name not in self.owned
            ):
                result, usual = self.temporary(), super()._Call
                with self._changing(
                    name, method, lambda: self.emit("move", result, [usual(node)])
                ) as others:
                    both = self._call_with(
                        ops.call_changing, [name, others, Const(method)], args, keywords
                    )
                    self.emit("move", result, [self.rebind(name, both)])
                return result
            case ast.Call(ast.Name("next"), [ast.Name(name), *default], []) if (
                name in self.locals - self.unsteady and "next" not in self.shadowed
            ) and all(isinstance(each, ast.Constant) for each in default):
                return self._take_next(name, node)
            case ast.Call(
                ast.Attribute(ast.Name("object"), "__setattr__"), [ast.Name(name), key, value], []
            ) if name in self._changeable and "object" not in self.shadowed:
                self._set_attribute(name, self.value(key), self.value(value), forced=True)
                return NONE
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("super"), [], []), "__init__"), args, keywords
            ) if self._returned and "super" not in self.shadowed:
                name = self._returned
                self.emit("others", others := self.temporary(), self._given, name)
                first = [name, others, self.value(ast.Name("__class__"))]
                with self.bailing_on_exceptions():
                    self.emit(
                        "move", name, [self._call_with(ops.initialise_base, first, args, keywords)]
                    )
                return NONE
        return super()._Call(node)

    def _take_next(self, name: str, node: ast.Call) -> Operand:
        """Our iterators are immutable, so the variable is given the rest of one."""
        yes, no, done, result = Label(), Label(), Label(), self.temporary()
        self.emit("iterates", is_ours := self.temporary(), [name])
        self.emit("branch", None, [is_ours], (yes, no))
        self.place(no)
        self.emit("move", result, [super()._Call(node)])
        self.emit("jump", None, (), done)
        self.place(yes)
        self.emit("call", name, [Const(ops.take_next), *map(self.value, node.args)])
        self.emit("move", result, [self.call(operator.getitem, name, Const(1))])
        self.emit("move", name, [self.call(operator.getitem, name, Const(0))])
        self.place(done)
        return result

    def _set_attribute(self, name: str, key: Operand, value: Operand, forced: bool = False) -> None:
        def otherwise() -> object:
            return self._refuse(self.node) if forced else self.call(setattr, name, key, value)

        with self._changing(name, None, otherwise) as others:
            self.emit(
                "move",
                name,
                [self.call(ops.set_attribute, name, others, key, value, Const(forced))],
            )

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            self.node = node
            try:
                done = None if self._trusted else self._try_tally(addition(node))
            except Unsupported:
                done = None
            try:
                getattr(self, f"_{type(node).__name__}", self._refuse)(node)
            except Unsupported:
                self._refuse(node)
            if done:
                self.place(done)

    def _try_tally(self, found: Addition | None) -> Label | None:
        """The usual way follows, and ends at the label."""
        if found is None:
            return None
        yes, no, done, name = Label(), Label(), Label(), Const(unmangled(found.place.attr))
        tally = self.value(found.place.value), name, Const(found.how)
        self.emit("branch", None, [self.call(ops.is_tally, *tally)], (yes, no))
        self.place(yes)
        # Reading an item may add its key, which a handler could notice.
        with self.bailing_on_exceptions():
            self.call(ops.add_to_tally, *tally, self.value(found.key), self.value(found.amount))
        self.emit("jump", None, (), done)
        self.place(no)
        return done

    def assign(self, target: ast.expr, value: Operand) -> None:
        if isinstance(target, ast.Name) and target.id in self.locals:
            self.emit("move", target.id, [value])
        elif isinstance(target, ast.Tuple | ast.List):
            stars = [at for at, each in enumerate(target.elts) if isinstance(each, ast.Starred)]
            star = Const(stars[0] if stars else None)
            items = self.call(ops.unpack, value, Const(len(target.elts)), star)
            for at, each in enumerate(target.elts):
                item = self.call(operator.getitem, items, Const(at))
                self.assign(each.value if isinstance(each, ast.Starred) else each, item)
        elif (
            isinstance(target, ast.Attribute)
            and getattr(target.value, "id", "") in self._changeable
        ):
            self._set_attribute(str(self.value(target.value)), Const(unmangled(target.attr)), value)
        elif isinstance(target, ast.Attribute):
            self.call(setattr, self.value(target.value), Const(target.attr), value)
        elif isinstance(target, ast.Subscript) and self._trusted:
            self.call(operator.setitem, self.value(target.value), self.value(target.slice), value)
        elif isinstance(target, ast.Subscript) and getattr(target.value, "id", "") in self.owned:
            name, index = str(self.value(target.value)), self.value(target.slice)
            self.rebind(name, self.call(ops.mutate, name, Const("setitem"), index, value))
        elif isinstance(target, ast.Subscript) and self._owns_item(target.value):
            with self._taken_out(target.value, [target.slice]) as inner:
                self.assign(ast.Subscript(inner, target.slice), value)
        elif isinstance(target, ast.Subscript):  # Only a Python object can take it.
            self.call(operator.setitem, self.value(target.value), self.value(target.slice), value)
        else:
            self._refuse(target)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        match node.value:
            case ast.Call(ast.Attribute(place, method), args, keywords) if (
                method in stdlib.WRITERS and self._owns_item(place)
            ):
                with self._taken_out(place, [*args, *keywords]) as item:
                    changed = ast.Call(ast.Attribute(item, method), args, keywords)
                    self.value(ast.copy_location(changed, node))
                return
        if not isinstance(node.value, ast.YieldFrom):
            value = self.value(node.value)
            if isinstance(node.value, ast.Name):  # It may be unbound.
                self.emit("move", self.temporary(), [value])
            return
        rest = self.temporary()
        self.emit("delegate", rest, [self.value(node.value.value)])
        self._for_each(node, rest, lambda item: self.emit("yield", None, [item]), [])

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        if len(node.targets) > 1:
            self.emit("move", kept := self.temporary(), [value])
            value = kept
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Subscript) and self._owns(target.value):
            self._update_item(target, node)
            return
        if isinstance(target, ast.Subscript) and self._owns_item(target.value):
            with self._taken_out(target.value, [target.slice, node.value]) as item:
                self._update_item(ast.Subscript(item, target.slice), node)
            return
        # The target is evaluated twice, which is as good as once if it calls nothing.
        if not isinstance(target, ast.Name) and any(
            isinstance(each, ast.Call | ast.NamedExpr | ast.Yield) for each in ast.walk(target)
        ):
            raise Unsupported
        old, more = self.value(target), self.value(node.value)
        function = OPERATORS[type(node.op)]
        if self._owns(target) and isinstance(node.op, ast.Sub | ast.BitOr):
            self.assign(target, self.call(ops.in_place, Const(function), old, more))
            return
        if not (self._trusted or self._owns(target)):
            self.call(ops.require_immutable, old)
        self.assign(target, self.call(function, old, more))

    def _owns(self, node: ast.expr) -> bool:
        return not self._trusted and getattr(node, "id", None) in self.owned

    def _owns_item(self, place: ast.expr) -> bool:
        match place:
            case ast.Subscript(owner) | ast.Call(ast.Attribute(owner, "setdefault"), [_, _], []):
                if self._owns(owner) and isinstance(owner, ast.Name) and owner.id[0] != "%":
                    from mapfold.compiler.frontend.nesting import owns_items

                    return owns_items(owner.id, self._body, self.shadowed)
        return False

    @contextmanager
    def _taken_out(self, place: Any, evaluated: Sequence[ast.AST]) -> Iterator[ast.Name]:
        """A variable for the item at `place`. A missing key is added only when it is put back."""
        is_call = isinstance(place, ast.Call)
        name = (place.func if is_call else place).value.id
        seen = any(getattr(n, "id", None) == name for each in evaluated for n in ast.walk(each))
        if seen and is_call:
            raise Unsupported
        key, *default = map(self.value, place.args if is_call else [place.slice])
        self.emit("move", name, [self.call(ops.thaw, name)])
        if is_call:
            item = self.call(ops.call_method, name, Const("get"), key, *default)
        else:
            item = self.call(operator.getitem if seen else ops.item_to_replace, name, key)
        self.locals, self.owned = self.locals | {item}, self.owned | {item}
        with self.bailing_on_exceptions():
            yield ast.Name(item)
        self.rebind(name, self.call(ops.mutate, name, Const("setitem"), key, item))

    def _update_item(self, target: ast.Subscript, node: ast.AugAssign) -> None:
        name, key = str(self.value(target.value)), self.value(target.slice)
        old = self.call(ops.require_immutable, self.call(ops.item_to_replace, name, key))
        # Reading may have added the key, which the value or a handler could notice.
        if name in {getattr(each, "id", None) for each in ast.walk(node.value)}:
            old = self.call(operator.getitem, name, key)
        with self.bailing_on_exceptions():
            new = self.call(OPERATORS[type(node.op)], old, self.value(node.value))
        self.rebind(name, self.call(ops.mutate, name, Const("setitem"), key, new))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not (isinstance(target, ast.Subscript) and self._owns(target.value)):
                raise Unsupported
            name, key = str(self.value(target.value)), self.value(target.slice)
            self.rebind(name, self.call(ops.mutate, name, Const("delitem"), key))

    def _Return(self, node: ast.Return) -> None:
        self.leave(self.value(node.value))

    def _Raise(self, node: ast.Raise) -> None:
        cause = self.value(node.cause)
        if cause != NONE and cause != self._caught_as:
            raise Unsupported
        exception = self.value(node.exc) if node.exc else self._caught
        if exception is None:
            raise Unsupported
        self.emit("raise", None, [exception])

    def _Assert(self, node: ast.Assert) -> None:
        holds, fails = Label(), Label()
        if __debug__:
            self.test(node.test, holds, fails)
            self.place(fails)
            self.value(node.msg)
            self.emit("raise", None, [Const(AssertionError)])
            self.place(holds)

    def _Import(self, node: ast.Import) -> None:
        for each in node.names:
            module = self.call(ops.import_module, Const(each.name), Const(not each.asname))
            self.assign(ast.Name(each.asname or each.name.partition(".")[0]), module)

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level:
            raise Unsupported
        module = self.call(ops.import_module, Const(node.module), Const(False))
        for each in node.names:
            value = self.call(getattr, module, Const(unmangled(each.name)))
            self.assign(ast.Name(each.asname or each.name), value)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unsupported
        self.assign(ast.Name(node.name), self.closure(node))

    def _If(self, node: ast.If) -> None:
        yes, no, done = Label(), Label(), Label()
        self.test(node.test, yes, no)
        self.place(yes)
        self.block(node.body)
        self.emit("jump", None, (), done)
        self.place(no)
        self.block(node.orelse)
        self.place(done)

    def _While(self, node: ast.While) -> None:
        def turn(finished: Label) -> None:
            self.test(node.test, body := Label(), finished)
            self.place(body)
            self.block(node.body)

        self._loop(node, None, turn, node.orelse)

    def _For(self, node: ast.For) -> None:
        def body(item: str) -> None:
            self.assign(node.target, item)
            self.block(node.body)

        items = self.value(node.iter)
        if not self._trusted and yields_each_as_key(node) and not self._outlives(node):
            items = self.call(ops.before_shuffle, items)
        self._for_each(node, items, body, node.orelse)

    def _outlives(self, loop: ast.For) -> bool:
        """Whether other code uses the loop's variable."""
        name, inside = getattr(loop.target, "id", None), set(scopes.walk([loop]))
        others = (each for each in scopes.walk(self._body) if each not in inside)
        return any(isinstance(each, ast.Name) and each.id == name for each in others)

    def _for_each(
        self, node: ast.AST, items: Operand, body: Callable[[str], None], orelse: list[ast.stmt]
    ) -> None:
        iterator = self.call(iter, items)

        def turn(finished: Label) -> None:
            self.emit("next", item := self.temporary(), [iterator], finished)
            for loop in self.loops:
                loop.assigned.add(iterator)
            body(item)

        self._loop(node, iterator, turn, orelse)

    def _loop(
        self,
        node: ast.AST,
        iterator: str | None,
        turn: Callable[[Label], None],
        orelse: list[ast.stmt],
    ) -> None:
        loop, finished = Loop("@" + self.temporary(), iterator), Label()
        self.place(loop.head)
        self.emit("loop", loop.name, (), loop)
        self.loops.append(loop)
        self._loop_nodes.append(node)
        start = len(self.code)
        turn(finished)
        loop.leaves_early = self.handler is not None or any(
            each.op == "return" or (each.op == "jump" and each.data is loop.exit)
            for each in self.code[start:]
        )
        self._loop_nodes.pop()
        self.loops.pop()
        self.node = node
        self.place(loop.latch)
        self.emit("latch", None, (), loop)
        self.place(finished)
        self.block(orelse)
        self.place(loop.exit)

    def _Break(self, node: ast.Break) -> None:
        self.emit("jump", None, (), self.loops[-1].exit)

    def _Continue(self, node: ast.Continue) -> None:
        self.emit("jump", None, (), self.loops[-1].latch)

    def _Try(self, node: ast.Try) -> None:
        if node.finalbody:
            self._finally(node)
            return
        sees_exit = bool(self.handler and self.handler.sees_exit) or any(
            each.type is None
            or "BaseException" in (names := ast.dump(each.type))
            or "Exit" in names
            for each in node.handlers
        )
        handler, done = Handler(Label(), self.temporary(), sees_exit), Label()
        outer, self.handler = self.handler, handler
        self.block(node.body)
        self.handler = outer
        self.block(node.orelse)
        self.emit("jump", None, (), done)
        self.place(handler.label)
        for clause in node.handlers:
            self._except(clause, handler.variable, done)
        self.emit("raise", None, [handler.variable])
        self.place(done)

    def _Match(self, node: ast.Match) -> None:
        from mapfold.compiler.frontend.patterns import Patterns

        Patterns(self).match(node)

    def _With(self, node: ast.With) -> None:
        """Only `contextlib.suppress`, as the `try` that it stands for."""
        match node.items:
            case [ast.withitem(ast.Call(function, args, []), None)]:
                kinds = self._call_with(ops.suppressed, [self.value(function)], args)
                self.locals = self.locals | {str(kinds)}
                clause = ast.ExceptHandler(ast.Name(str(kinds)), None, [ast.Pass()])
                self._Try(ast.Try(node.body, [ast.copy_location(clause, node)], [], []))
            case _:
                raise Unsupported

    def _finally(self, node: ast.Try) -> None:
        """Only where the block runs to its end. An exception on its way through bails out."""
        enclosed = scopes.in_scope([*node.body, *node.handlers, *node.orelse])
        if any(isinstance(each, _LEAVING) for each in enclosed):
            raise Unsupported
        inner = ast.copy_location(ast.Try(node.body, node.handlers, node.orelse, []), node)
        with self.bailing_on_exceptions():
            self.block([inner] if node.handlers else node.body)
        self.block(node.finalbody)

    @contextmanager
    def bailing_on_exceptions(self) -> Iterator[None]:
        outer, handler, done = self.handler, Handler(Label(), self.temporary()), Label()
        self.handler = handler
        try:
            yield
        finally:
            self.emit("jump", None, (), done)
            self.handler = outer
            self.place(handler.label)
            self.call(bail)
            self.place(done)

    def _except(self, clause: ast.ExceptHandler, exception: str, done: Label) -> None:
        self.node, yes, no = clause, Label(), Label()
        kinds = self.value(clause.type) if clause.type else Const(BaseException)
        self.emit("branch", None, [self.call(ops.catches, exception, kinds)], (yes, no))
        self.place(yes)
        if clause.name and ownership.is_read_outside_handlers(clause.name, self._body):
            self._refuse(clause)  # CPython unsets it afterwards.
        elif clause.name:
            self.assign(ast.Name(clause.name), exception)
        outer = self._caught, self._caught_as
        self._caught, self._caught_as = exception, clause.name
        self.block(clause.body)
        self._caught, self._caught_as = outer
        self.emit("jump", None, (), done)
        self.place(no)

    def closure(self, node: Any, eager: bool = False) -> Operand:
        parameters, body = _as_function(node)
        if parameters.defaults or any(parameters.kw_defaults) or parameters.kwarg:
            raise Unsupported
        inside = [each for statement in body for each in ast.walk(statement)]
        if any(isinstance(each, ast.Nonlocal | ast.Global | ast.NamedExpr) for each in inside):
            raise Unsupported
        own = {*scopes.parameter_names(parameters), *(name for name, _ in scopes.bindings(body))}
        used = {each.id for each in inside if isinstance(each, ast.Name)}
        captured = tuple(sorted((used - own) & self.locals))
        if not self._trusted and id(node) not in self.consumed:
            self._require_steady(captured, node)
        graph = build_graph(parameters, body, self.shadowed, self.constants, False, captured, eager)
        self.emit("closure", target := self.temporary(), captured, graph)
        return target

    def _require_steady(self, captured: Sequence[str], node: Any) -> None:
        """We capture values, and Python captures variables. They agree if none changes later."""
        later = [name for name, at in ownership.changes(self._body) if _place(at) > _place(node)]
        # An assignment's target stands before its value, yet is bound after it.
        assigning = (each for each in scopes.in_scope(self._body) if isinstance(each, _ASSIGNING))
        around = [each for each in assigning if node in ast.walk(each)]
        again = [name for name, _ in ownership.changes([*self._loop_nodes[:1], *around])]
        if set(captured) & {*later, *again}:
            raise Unsupported


def _place(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _as_function(node: Any) -> tuple[ast.arguments, list[ast.stmt]]:
    if isinstance(node, ast.FunctionDef):
        return node.args, node.body
    if isinstance(node, ast.Lambda):
        return node.args, [ast.copy_location(ast.Return(node.body), node)]
    item = getattr(node, "elt", None)
    item = item or ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
    statement: ast.stmt = ast.Expr(ast.copy_location(ast.Yield(item), node))
    for clause in reversed(node.generators):
        for condition in reversed(clause.ifs):
            statement = ast.If(condition, [ast.copy_location(statement, node)], [])
        first = clause is node.generators[0]
        items = (
            ast.copy_location(ast.Name(_FIRST_ITERABLE, ast.Load()), node) if first else clause.iter
        )
        statement = ast.For(clause.target, items, [ast.copy_location(statement, node)], [])
    return parameter_list(_FIRST_ITERABLE), [ast.copy_location(statement, node)]
