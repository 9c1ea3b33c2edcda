"""Expressions as instructions."""

import ast
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from mapfold.analysis.ownership import consumes, iterated
from mapfold.analysis.stdlib import WRITERS, changed_argument
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.graph import Handler, Instruction, Label, Loop, Operand, Spelling
from mapfold.compiler.values import NONE, Const, Unsupported

#: Outer scopes that will never change, the innermost first. Only our own code has any.
Constants: TypeAlias = Sequence[dict[str, Any]]

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_COLLECTORS: dict[type, type] = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Expressions:
    """Each `_Node` method emits the code for that node, and returns where its value is."""

    def __init__(
        self, local_names: set[str], owned: set[str], shadowed: set[str], constants: Constants
    ) -> None:
        self.constants = constants
        self.locals = local_names
        self.owned = owned
        self.shadowed = shadowed
        self.code: list[Instruction] = []
        self.labels: list[Label] = []
        self.loops: list[Loop] = []
        self.handler: Handler | None = None
        self.node: ast.AST = ast.Pass()
        #: Locals that `:=` may change while an expression is half evaluated.
        self.unsteady: set[str] = set()
        #: Nested scopes that are finished with by the call they are passed to.
        self.consumed: set[int] = set()
        #: The ids of the records whose fields a dict display takes as they are.
        self.deferring: set[int] = set()
        self._temporaries = 0

    def temporary(self) -> str:
        self._temporaries += 1
        return f"%{self._temporaries}"

    def emit(self, op: str, target: str | None, args: Sequence[Operand], data: Any = None) -> None:
        self.code.append(Instruction(op, target, tuple(args), data, self.node, self.handler))
        for loop in self.loops if target else ():
            loop.assigned.add(str(target))

    def place(self, label: Label) -> None:
        label.position = len(self.code)
        self.labels.append(label)

    def call(self, callee: Any, *args: Operand, spelling: Spelling | None = None) -> str:
        target = self.temporary()
        first = callee if type(callee) in (str, Const) else Const(callee)
        self.emit("call", target, (first, *args), spelling)
        return target

    def value(self, node: ast.expr | None) -> Operand:
        if node is None:
            return NONE
        outer, self.node = self.node, node
        try:
            result: Operand = getattr(self, f"_{type(node).__name__}", self._refuse)(node)
        except Unsupported:
            result = self._refuse(node)
        if id(node) in self.deferring:
            result = self.call(ops.deferring, result)
        self.node = outer
        return result

    def test(self, node: ast.expr, yes: Label, no: Label) -> None:
        """Go to one label or the other, without making the value of `and`, `or` and `not`."""
        if isinstance(node, ast.BoolOp):
            for each in node.values[:-1]:
                more = Label()
                self.test(each, *((more, no) if isinstance(node.op, ast.And) else (yes, more)))
                self.place(more)
            self.test(node.values[-1], yes, no)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            self.test(node.operand, no, yes)
        else:
            self.emit("branch", None, [self.value(node)], (yes, no))

    def closure(self, node: ast.expr | ast.FunctionDef, eager: bool = False) -> Operand:
        raise NotImplementedError

    def _refuse(self, node: ast.AST) -> Operand:
        self.emit("refuse", None, ())
        return NONE

    def _Constant(self, node: ast.Constant) -> Operand:
        return Const(node.value)

    def _Name(self, node: ast.Name) -> Operand:
        if node.id in self.locals and node.id not in self.unsteady:
            return node.id
        for scope in self.constants:
            if node.id in scope:
                return Const(scope[node.id])
        target = self.temporary()
        if node.id in self.locals:
            self.emit("move", target, [node.id])
        else:
            self.emit("global", target, (), unmangled(node.id))
        return target

    def _NamedExpr(self, node: ast.NamedExpr) -> Operand:
        if node.target.id not in self.unsteady:
            raise Unsupported
        value = self.value(node.value)
        self.emit("move", node.target.id, [value])
        return value

    def _Attribute(self, node: ast.Attribute) -> Operand:
        return self.call(getattr, self.value(node.value), Const(unmangled(node.attr)))

    def _Subscript(self, node: ast.Subscript) -> Operand:
        subject, index = self.value(node.value), node.slice
        if isinstance(index, ast.Slice):
            bounds = [self.value(each) for each in (index.lower, index.upper, index.step)]
            return self.call(ops.get_slice, subject, *bounds)
        return self.call(operator.getitem, subject, self.value(index))

    def _BinOp(self, node: ast.BinOp) -> Operand:
        return self.call(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Operand:
        if isinstance(node.op, ast.Not):
            return self._IfExp(ast.IfExp(node.operand, ast.Constant(False), ast.Constant(True)))
        return self.call(OPERATORS[type(node.op)], self.value(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Operand:
        result, done = self.temporary(), Label()
        for each in node.values[:-1]:
            self._unless_decided(result, self.value(each), isinstance(node.op, ast.And), done)
        self.emit("move", result, [self.value(node.values[-1])])
        self.place(done)
        return result

    def _unless_decided(self, result: str, value: Operand, wanted: bool, done: Label) -> None:
        more = Label()
        self.emit("move", result, [value])
        self.emit("branch", None, [result], (more, done) if wanted else (done, more))
        self.place(more)

    def _Compare(self, node: ast.Compare) -> Operand:
        left = self.value(node.left)
        if len(node.ops) == 1:
            return self._compare(node.ops[0], left, self.value(node.comparators[0]))
        result, done = self.temporary(), Label()
        for op, other in zip(node.ops, node.comparators):
            right = self.value(other)
            self._unless_decided(result, self._compare(op, left, right), True, done)
            left = right
        self.place(done)
        return result

    def _compare(self, op: ast.cmpop, left: Operand, right: Operand) -> Operand:
        if not isinstance(op, ast.In | ast.NotIn):
            return self.call(OPERATORS[type(op)], left, right)
        found = self.call(operator.contains, right, left)
        return found if isinstance(op, ast.In) else self.call(operator.not_, found)

    def _IfExp(self, node: ast.IfExp) -> Operand:
        result, yes, no, done = self.temporary(), Label(), Label(), Label()
        self.test(node.test, yes, no)
        for label, branch in ((yes, node.body), (no, node.orelse)):
            self.place(label)
            self.emit("move", result, [self.value(branch)])
            self.emit("jump", None, (), done)
        self.place(done)
        return result

    def _Call(self, node: ast.Call) -> Operand:
        function = node.func
        if consumes(node, self.shadowed):
            used = [use for each in node.args for use in iterated(each, self.shadowed)]
            self.consumed.update(map(id, [*used, *(each.value for each in node.keywords)]))
        heap = None if self.constants else changed_argument(node)
        if isinstance(heap, ast.Name) and heap.id in self.owned - self.unsteady:
            first = [self.value(function)]
            return self.rebind(
                heap.id, self._call_with(ops.change_heap, first, node.args, node.keywords)
            )
        if [each.arg for each in node.keywords] == [None] and not node.args:
            mapping = node.keywords[0].value
            return self.call(ops.call_with_mapping, self.value(function), self.value(mapping))
        if not isinstance(function, ast.Attribute):
            return self._call_with(self.value(function), [], node.args, node.keywords)
        receiver, name = self.value(function.value), Const(unmangled(function.attr))
        if function.attr in WRITERS and isinstance(receiver, str) and receiver in self.owned:
            both = self._call_with(ops.mutate, [receiver, name], node.args, node.keywords)
            return self.rebind(receiver, both)
        return self._call_with(ops.call_method, [receiver, name], node.args, node.keywords)

    def rebind(self, name: str, mutation: Operand) -> Operand:
        self.emit("move", name, [self.call(operator.getitem, mutation, Const(0))])
        return self.call(operator.getitem, mutation, Const(1))

    def _call_with(
        self,
        callee: Any,
        first: list[Operand],
        positional: Sequence[ast.expr],
        keywords: Sequence[ast.keyword] = (),
    ) -> Operand:
        if not keywords and ast.Starred not in map(type, positional):
            return self.call(callee, *first, *[self.value(each) for each in positional])
        if any(each.arg is None for each in keywords):
            raise Unsupported
        names: list[str | None] = [None] * len(first)
        names += ["*" if isinstance(each, ast.Starred) else None for each in positional]
        names += [each.arg for each in keywords]
        nodes = [each.value if isinstance(each, ast.Starred) else each for each in positional]
        args = [self.value(each) for each in (*nodes, *(each.value for each in keywords))]
        return self.call(callee, *first, *args, spelling=Spelling(tuple(names)))

    def _Tuple(self, node: ast.Tuple) -> Operand:
        return self._call_with(ops.make_tuple, [], node.elts)

    def _List(self, node: ast.List) -> Operand:
        return self._call_with(ops.make_list, [], node.elts)

    def _Set(self, node: ast.Set) -> Operand:
        # CPython builds a set of literals ahead of time, and its order may then differ.
        return self.call(ops.make_set, self._call_with(ops.make_tuple, [], node.elts))

    def _Dict(self, node: ast.Dict) -> Operand:
        if all(node.keys):
            if all(map(_is_text, node.keys)):
                self.deferring.update(id(_record_in(each)) for each in node.values)
            items = [each for pair in zip(node.keys, node.values) for each in pair if each]
            return self._call_with(ops.make_dict, [], items)
        result = self._Dict(ast.Dict([], []))
        for key, value in zip(node.keys, node.values):
            more = self._Dict(ast.Dict([key], [value])) if key else self.value(value)
            result = self.call(ops.merge_dicts, result, more)
        return result

    def _JoinedStr(self, node: ast.JoinedStr) -> Operand:
        return self._call_with(ops.concatenate, [], node.values)

    def _FormattedValue(self, node: ast.FormattedValue) -> Operand:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else Const("")
        if node.conversion in _CONVERSIONS:
            value = self.call(_CONVERSIONS[node.conversion], value)
        return self.call(format, value, spec)

    def _Yield(self, node: ast.Yield) -> Operand:
        self.emit("yield", None, [self.value(node.value)])
        return NONE

    def _Lambda(self, node: ast.Lambda) -> Operand:
        return self.closure(node)

    def _GeneratorExp(self, node: Any) -> Operand:
        first = self.value(node.generators[0].iter)
        return self.call(self.closure(node, eager=True), first)

    def _ListComp(self, node: ast.expr) -> Operand:
        self.consumed.add(id(node))
        return self.call(_COLLECTORS[type(node)], self._GeneratorExp(node))

    _SetComp = _DictComp = _ListComp


def _is_text(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is str


def _record_in(node: ast.expr) -> ast.expr | None:
    """The `row` of `row["name"]` or `row.get("name")`."""
    match node:
        case ast.Subscript(record, name) | ast.Call(ast.Attribute(record, "get"), [name]):
            return record if _is_text(name) else None
    return None


def unmangled(name: str) -> str:
    """Inside a class, CPython would rename `__name`."""
    if name.startswith("__") and not name.endswith("__"):
        raise Unsupported
    return name
