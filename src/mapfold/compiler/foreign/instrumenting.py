"""A copy of a function's code, in which each operation goes through a hook.

The copy does what the original does. Only the operations that it reports can become foreign calls,
since only those can be answered from the journal. Each is reported with the operands that the
front end gives it.
"""

import ast
import operator
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from mapfold.analysis.syntax import clone, code_objects, definition, generate
from mapfold.compiler.frontend import operations as ops
from mapfold.compiler.frontend.expressions import OPERATORS

#: A constant that stands for the hook until the copy is compiled.
_HOOK = "\0the hook"
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
#: Operations with no function of their own.
CALL, OUTER, ITEM, TRUTH = "call", "outer", "item", "truth"

#: (node, operation) -> the number of its site
Numbering = Callable[[ast.AST, Any], int]


def instrumented(function: FunctionType, hook: object, number: Numbering) -> CodeType | None:
    """None if it has no source, or the copy could not take its place."""
    if (original := definition(function)) is None:
        return None
    tree, code = clone(original), function.__code__
    scopes = code_objects(code)
    own = {name for each in scopes for name in (*each.co_varnames, *each.co_cellvars)}
    rewriter = _Rewriter(number, {*function.__globals__, *code.co_freevars} - own)
    tree.body = [rewriter.visit(statement) for statement in tree.body]
    tree.decorator_list, tree.args.defaults = [], []
    try:
        copy = generate(tree, function).__code__
    except (SyntaxError, ValueError, RecursionError):
        return None
    if copy.co_freevars != code.co_freevars:
        return None
    return _hooked(copy, hook).replace(co_qualname=code.co_qualname)


def _hooked(code: CodeType, hook: object) -> CodeType:
    constants = [
        _hooked(each, hook)
        if isinstance(each, CodeType)
        else hook
        if type(each) is str and each == _HOOK
        else each
        for each in code.co_consts
    ]
    return code.replace(co_consts=tuple(constants))


def _ask(at: ast.AST, method: str, *arguments: ast.expr | int | None) -> ast.expr:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    call = ast.Call(ast.Attribute(ast.Constant(_HOOK), method, ast.Load()), nodes, [])
    return ast.copy_location(call, at)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, number: Numbering, outer: set[str]) -> None:
        self._number = number
        self._outer = outer

    def _operate(self, node: ast.AST, operation: Any, *operands: ast.expr | None) -> ast.expr:
        visited = [each and self.visit(each) for each in operands]
        return _ask(node, "operate", self._number(node, operation), *visited)

    def _each(self, node: ast.AST, items: ast.expr, operation: Any = iter) -> ast.expr:
        sites = self._number(node, operation), self._number(node, ITEM)
        return _ask(items, "each", *sites, self.visit(items))

    def _test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            node.values = [*map(self._test, node.values)]
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = self._test(node.operand)
        else:
            return _ask(node, "truth", self.visit(node))
        return node

    def _leave_alone(self, node: ast.AST) -> ast.AST:
        return node

    visit_pattern = visit_MatchValue = visit_MatchClass = visit_MatchMapping = _leave_alone
    visit_ClassDef = visit_arguments = _leave_alone

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in self._outer:
            return _ask(node, "outer", self._number(node, OUTER), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        site, callee = self._number(node, CALL), node.func
        if isinstance(callee, ast.Attribute):
            name = ast.Constant(callee.attr)
            node.func = _ask(callee, "before_method", site, self.visit(callee.value), name)
        else:
            node.func = _ask(callee, "before", site, self.visit(callee))
        node.args = [*map(self.visit, node.args)]
        node.keywords = [*map(self.visit, node.keywords)]
        return _ask(node, "after", site, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return self._operate(node, getattr, node.value, ast.Constant(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        index = node.slice
        if not isinstance(node.ctx, ast.Load) or ast.Slice in map(type, getattr(index, "elts", ())):
            return self.generic_visit(node)
        if isinstance(index, ast.Slice):
            bounds = index.lower, index.upper, index.step
            return self._operate(node, ops.get_slice, node.value, *bounds)
        return self._operate(node, operator.getitem, node.value, index)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._operate(node, OPERATORS[type(node.op)], node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return self._test(node)
        return self._operate(node, OPERATORS[type(node.op)], node.operand)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values = [_ask(each, "tested", self.visit(each)) for each in node.values]
        return ast.copy_location(ast.Attribute(node, "value", ast.Load()), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        (op, *chained), left, right = node.ops, node.left, node.comparators[0]
        if chained or isinstance(op, ast.Is | ast.IsNot):
            return self.generic_visit(node)
        if not isinstance(op, ast.In | ast.NotIn):
            return self._operate(node, OPERATORS[type(op)], left, right)
        site = self._number(node, operator.contains)
        found = _ask(node, "among", site, self.visit(left), self.visit(right))
        return found if isinstance(op, ast.In) else ast.UnaryOp(ast.Not(), found)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        convert = _CONVERSIONS.get(node.conversion)
        sites = self._number(node, format), convert and self._number(node, convert)
        spec = self.visit(node.format_spec) if node.format_spec else ast.Constant("")
        text = _ask(node, "formatted", *sites, self.visit(node.value), spec)
        return ast.copy_location(ast.FormattedValue(text, -1, None), node)

    def _with_test(self, node: Any) -> ast.AST:
        test, node.test = node.test, ast.Constant(None)
        self.generic_visit(node).test = self._test(test)  # type: ignore[attr-defined]
        return node  # type: ignore[no-any-return]

    visit_If = visit_While = visit_IfExp = visit_Assert = _with_test

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard, node.body = node.guard and self._test(node.guard), [*map(self.visit, node.body)]
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        items, node.iter = node.iter, ast.Constant(None)
        self.generic_visit(node)
        node.iter = self._each(node, items)
        return node

    def _comprehension(self, node: Any) -> ast.AST:
        clauses, node.generators = node.generators, []
        self.generic_visit(node).generators = clauses  # type: ignore[attr-defined]
        # The front end makes a `for` statement of each clause, placed where the whole is.
        loop = ast.copy_location(ast.For(node, node, [], []), node)
        for clause in clauses:
            clause.iter, clause.ifs = self._each(loop, clause.iter), [*map(self._test, clause.ifs)]
        return node  # type: ignore[no-any-return]

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if not isinstance(node.value, ast.YieldFrom):
            return self.generic_visit(node)
        node.value.value = self._each(node, node.value.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node.targets:
            case [ast.Tuple(parts) | ast.List(parts)] if all(
                isinstance(getattr(each, "value", each), ast.Name)
                and not isinstance(each, ast.Attribute | ast.Subscript)
                for each in parts
            ):
                node.value = self._each(node, node.value, ops.unpack)
                return node
            case [ast.Subscript(container, index)] if ast.Slice not in map(type, ast.walk(index)):
                operands = map(self.visit, (node.value, container, index))
                stored = _ask(node, "store", self._number(node, operator.setitem), *operands)
                return ast.copy_location(ast.Expr(stored), node)
        return self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        old = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
        value = self._operate(node, OPERATORS[type(node.op)], old, node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)

    def _catching(self, node: Any) -> ast.AST:
        self.generic_visit(node)
        noting = [ast.Expr(_ask(node, "raised")), ast.Raise()]
        inner = ast.Try(node.body, [ast.ExceptHandler(None, None, noting)], [], [])
        node.body = [ast.copy_location(inner, node)]
        return node  # type: ignore[no-any-return]

    visit_Try = visit_With = _catching
