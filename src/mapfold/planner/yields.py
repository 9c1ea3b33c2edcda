"""The columns that a job is expected to yield, from its code and the type of its records.

This gives a type to a column that holds only None today, and names to an output with no rows. It
is a forecast, never a check: values that disagree with it decide for themselves. So where two
paths meet, whatever is known of one is taken to hold for both.
"""

import ast
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any, get_args, get_type_hints

from mapfold.analysis import stdlib
from mapfold.analysis.signatures import plain
from mapfold.analysis.syntax import definition
from mapfold.model.columns import (
    ANY,
    MAX_PRECISION,
    QUOTIENT_SCALE,
    Columns,
    Type,
    annotated_type,
    field_names,
)
from mapfold.model.steps import Role, Step
from mapfold.planner.plan import wants_pairs

#: Beside the types of columns there are NONE, `tuple`, and `named`: a struct that is a tuple too.
NONE = Type("none")
_INT, _FLOAT, _BOOL, _STR = map(Type, ("int64", "float64", "bool", "string"))
_DEEPEST_CALL = 4
#: Expressions looked at in one job, which bounds the cost of nested loops and calls.
_MOST_WORK = 50_000


def _all(kind: Type, names: str) -> dict[str, Type]:
    return dict.fromkeys(names.split(), kind)


#: Of library functions and of methods, by name.
_RESULTS = (
    _all(_INT, "len ord floor ceil trunc count index find rfind weekday isoweekday toordinal")
    | _all(_FLOAT, "sqrt log log2 log10 exp sin cos tan hypot dist fsum fmean random")
    | _all(_FLOAT, "timestamp total_seconds")
    | _all(_BOOL, "any all isinstance startswith endswith isdigit isalpha isnan")
    | _all(_STR, "repr format join lower upper strip title group strftime isoformat dumps")
    | _all(Type("list", (_STR,)), "split rsplit splitlines findall partition rpartition")
    | {"date": Type("date"), "time": Type("time"), "astimezone": Type("timestamptz")}
)
_ATTRIBUTES = _all(_INT, "year month day hour minute second days")


def expected_columns(steps: Sequence[Step], record: Type, names: Sequence[str]) -> Columns:
    """`names` are the declared ones, if any. Empty if not even the names can be told."""
    pair, work = [ANY, ANY], [_MOST_WORK]
    with suppress(Exception):  # Annotations run the job's code, and a forecast must fail no run.
        for number, step in enumerate(steps):
            if step.mapper:
                given = pair if number or wants_pairs(step.mapper) else [record]
                pair = _pair_from(step.mapper, given, work)
            if step.reducer:
                pair = _pair_from(step.reducer, [pair[0], Type("list", (pair[1],))], work)
        return {name: _as_column(kind) for name, kind in _columns(*pair, names=names).items()}
    return {}


def _pair_from(code: Any, arguments: list[Type], work: list[int]) -> list[Type]:
    found = plain(code.call if isinstance(code, Role) else code)
    if found is None:
        return [ANY, ANY]
    pair = _item(_result(found[0], [ANY] * (found[1] is not None) + arguments, work, 0))
    return list(pair.parts) if pair.name == "tuple" and len(pair.parts) == 2 else [ANY, ANY]


def _columns(key: Type, value: Type, *, names: Sequence[str]) -> Columns:
    """As `sinks/columns.py` would lay such a pair out."""
    fields = dict(value.parts) if value.name in ("struct", "named") else {}
    front, back = _flat(key), _flat(value)
    if not names and key == NONE:
        return fields
    if not names:
        return {
            f"{name}_{number}" if side.name in ("tuple", "named") else name: kind
            for name, side in (("key", key), ("value", value))
            for number, kind in enumerate(_flat(side), 1)
        }
    if fields and fields.keys() <= set(names):
        return dict(zip(names, front if key != NONE else ())) | fields
    cells = front * (key != NONE) + back * (value != NONE)
    return dict(zip(names, cells)) if len(cells) == len(names) else {}


def _flat(kind: Type) -> list[Type]:
    if kind.name in ("tuple", "named"):
        return [leaf for part in _members(kind) for leaf in _flat(part)]
    return [kind]


def _members(kind: Type) -> list[Type]:
    return [part[1] if kind.name in ("struct", "named") else part for part in kind.parts]


def _as_column(kind: Type) -> Type:
    if kind.name in ("list", "tuple"):
        return Type("list", (_as_column(_item(kind)),))
    if kind.name in ("struct", "named") and kind.parts:
        return Type("struct", tuple((name, _as_column(part)) for name, part in kind.parts))
    return ANY if kind.name in ("none", "struct", "map") else kind


def _either(one: Type, other: Type) -> Type:
    if one == other or NONE in (one, other):
        return other if one == NONE else one
    if ANY in (one, other):
        return other if one == ANY else one
    if one.name == other.name and one.name in ("struct", "named"):
        fields = dict(one.parts)
        fields |= {name: _either(fields.get(name, NONE), part) for name, part in other.parts}
        return one._replace(parts=tuple(fields.items()))
    if one.name == other.name == "decimal":
        return max(one, other) if one.parts and other.parts else Type("decimal")
    if one.name == other.name and len(one.parts) == len(other.parts):
        return one._replace(parts=tuple(map(_either, one.parts, other.parts)))
    wider = other if one == _INT else one
    return wider if _INT in (one, other) and wider.name in ("float64", "decimal") else ANY


def _any_of(kinds: Iterable[Type]) -> Type:
    return reduce(_either, kinds, NONE)


def _item(kind: Type) -> Type:
    """What a loop over it gets."""
    if kind.name in ("list", "tuple", "named"):
        return _any_of(_members(kind))
    return _STR if kind.name in ("string", "struct") else ANY


def _list(item: Type) -> Type:
    return Type("list", (item,))


def _arithmetic(left: Type, operator: ast.operator, right: Type) -> Type:
    names = {left.name, right.name}
    if "decimal" in names and isinstance(operator, ast.Div):
        return Type("decimal", (MAX_PRECISION, QUOTIENT_SCALE))
    if "decimal" in names:
        known = [(0, 0) if each == _INT else each.parts for each in (left, right)]
        if not (all(known) and names <= {"decimal", "int64"}):
            return Type("decimal")
        scales = [parts[1] for parts in known]
        scale = sum(scales) if isinstance(operator, ast.Mult) else max(scales)
        exact = isinstance(operator, ast.Add | ast.Sub | ast.Mult) and scale <= MAX_PRECISION
        return Type("decimal", (MAX_PRECISION, scale) if exact else ())
    if left.name in ("date", "datetime", "timestamp", "timestamptz"):
        return left if right.name == "duration" else Type("duration")
    if left.name in ("string", "list"):
        return _either(left, right) if left.name == right.name else left
    if "duration" in names:
        return ANY
    if "float64" in names or isinstance(operator, ast.Div):
        return _FLOAT
    return _INT if names <= {"int64", "bool"} else ANY


def _of_value(value: Any) -> Type:
    if type(value).__name__ == "Decimal" and value.is_finite():
        return Type(
            "decimal", (MAX_PRECISION, min(max(-value.as_tuple().exponent, 0), MAX_PRECISION))
        )
    if type(value) is dict:
        return Type("map", (ANY, _any_of(map(_annotated, set(map(type, value.values()))))))
    return NONE if value is None else _annotated(type(value))


def _annotated(annotation: Any) -> Type:
    arguments, origin = get_args(annotation), getattr(annotation, "__origin__", None)
    if annotation is None or annotation is type(None):
        return NONE
    if origin is tuple and ... not in arguments:
        return Type("tuple", tuple(map(_annotated, arguments)))
    if arguments and getattr(origin, "__name__", "") in (
        "Iterator",
        "Iterable",
        "Generator",
        "list",
    ):
        return _list(_annotated(arguments[0]))
    kind = annotated_type(annotation)
    is_tuple = isinstance(annotation, type) and issubclass(annotation, tuple)
    return kind._replace(name="named") if is_tuple and kind.parts else kind


def _file(function: FunctionType) -> str:
    return function.__code__.co_filename


def _result(function: FunctionType, arguments: list[Type], work: list[int], depth: int) -> Type:
    declared = found = ANY
    if "return" in function.__annotations__:
        with suppress(NameError, TypeError):
            declared = _annotated(get_type_hints(function)["return"])
    if depth <= _DEEPEST_CALL and (tree := definition(function)):
        names = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
        variables = dict.fromkeys(function.__code__.co_varnames, ANY) | dict(zip(names, arguments))
        variables |= {n: _of_value(value) for n, value in (function.__kwdefaults__ or {}).items()}
        body = _Body(function, variables, work, depth)
        body.run(tree.body)
        found = body.result
    return found if declared == ANY else _either(declared, found)


class _Body:
    """Follows a function's statements in order, with a type for each variable."""

    def __init__(
        self, function: FunctionType, variables: dict[str, Type], work: list[int], depth: int
    ) -> None:
        self._function, self._variables, self._work, self._depth = function, variables, work, depth
        self.result = NONE

    def run(self, statements: Iterable[ast.stmt]) -> None:
        for node in statements if self._work[0] > 0 else ():
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._assign(target, self._type(value))
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, self._type(value))
                case ast.AugAssign(target, operator, value):
                    self._assign(
                        target, _arithmetic(self._type(target), operator, self._type(value))
                    )
                case ast.Delete(targets):
                    for target in targets:
                        self._assign(target, None)
                case ast.Return(ast.expr() as value):
                    self._give(self._type(value))
                case ast.Expr(value):
                    self._type(value)
                case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                    self._type(test)
                    self._branches(body, orelse)
                case ast.For(target, items, body, orelse):
                    self._assign(target, _item(self._type(items)))
                    self._branches(body, orelse)
                case ast.Try(body, handlers, orelse, final):
                    self._branches([*body, *orelse], *(each.body for each in handlers))
                    self.run(final)
                case ast.With(_, body):
                    self.run(body)
                case ast.Match(_, cases):
                    self._branches(*(each.body for each in cases))

    def _branches(self, *bodies: Sequence[ast.stmt]) -> None:
        before, ends = self._variables, []
        for body in bodies:
            self._variables = before.copy()
            self.run(body)
            ends.append(self._variables)
        names = {name for end in ends for name in end}
        self._variables = {name: _any_of(end.get(name, NONE) for end in ends) for name in names}

    def _give(self, kind: Type) -> None:
        self.result = _either(self.result, kind)

    def _assign(self, target: ast.expr, kind: Type | None) -> None:
        """None deletes it."""
        match target:
            case ast.Name(name):
                self._variables[name] = kind or ANY
            case ast.Tuple(parts) | ast.List(parts):
                known = _members(kind) if kind and kind.name in ("tuple", "named") else []
                each = _item(kind) if kind and not known else ANY
                for part, own in zip(
                    parts, known if len(known) == len(parts) else [each] * len(parts)
                ):
                    self._assign(part, own)
            case ast.Subscript(ast.Name(name), index) if self._type(target.value).name == "struct":
                fields = dict(self._type(target.value).parts)
                if not (isinstance(index, ast.Constant) and isinstance(index.value, str)):
                    self._variables[name] = ANY
                    return
                changed = (fields | {index.value: kind}).items()
                self._variables[name] = Type("struct", tuple(each for each in changed if each[1]))

    def _type(self, node: ast.expr) -> Type:
        self._work[0] -= 1
        match node:
            case ast.Constant(value):
                return _of_value(value)
            case ast.Name(name):
                return self._variables.get(name) or _of_value(self._outer(node))
            case ast.Tuple(parts):
                if not any(isinstance(part, ast.Starred) for part in parts):
                    return Type("tuple", tuple(map(self._type, parts)))
            case ast.List(parts) | ast.Set(parts):
                return _list(_any_of(map(self._type, parts)))
            case ast.Dict(keys, values):
                return self._dict(keys, values)
            case (
                ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops)
            ):
                before = self._variables.copy()
                for loop in loops:
                    self._assign(loop.target, _item(self._type(loop.iter)))
                kind, self._variables = _list(self._type(item)), before
                return kind
            case ast.IfExp(_, one, other):
                return _either(self._type(one), self._type(other))
            case ast.BoolOp(_, parts):
                return _any_of(map(self._type, parts))
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return _BOOL
            case ast.UnaryOp(_, operand):
                return self._type(operand)
            case ast.BinOp(left, operator, right):
                return _arithmetic(self._type(left), operator, self._type(right))
            case ast.JoinedStr():
                return _STR
            case ast.NamedExpr(target, value):
                self._assign(target, kind := self._type(value))
                return kind
            case ast.Subscript(owner, index):
                return self._part(self._type(owner), index)
            case ast.Attribute(owner, name):
                kind = self._type(owner)
                fields = dict(kind.parts) if kind.name in ("struct", "named") else _ATTRIBUTES
                return fields.get(name, ANY)
            case ast.Call():
                return self._call(node)
            case ast.Yield(ast.expr() as value):
                self._give(_list(self._type(value)))
            case ast.YieldFrom(value):
                self._give(self._type(value))
        return ANY

    def _dict(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr]) -> Type:
        fields: dict[str, Type] = {}
        for key, kind in zip(keys, map(self._type, values)):
            if key is None and kind.name == "struct":
                fields |= kind.parts
            elif isinstance(key, ast.Constant) and isinstance(key.value, str):
                fields[key.value] = kind
        return Type("struct", tuple(fields.items()))

    def _part(self, whole: Type, index: ast.expr) -> Type:
        constant = index.value if isinstance(index, ast.Constant) else None
        if whole.name == "struct":
            found: Type = dict(whole.parts).get(constant, ANY)
            return found
        if whole.name in ("tuple", "named"):
            members = _members(whole)
            return members[constant] if type(constant) is int and constant < len(members) else ANY
        if whole.name == "map":
            return _members(whole)[1]
        return whole if isinstance(index, ast.Slice) else _item(whole)

    def _outer(self, node: ast.expr) -> Any:
        """The global, or the member of a module or class, that `node` names."""
        if isinstance(node, ast.Name) and node.id not in self._variables:
            return stdlib.outer_value(self._function, node.id)
        if isinstance(node, ast.Attribute) and isinstance(
            owner := self._outer(node.value), ModuleType
        ):
            return stdlib.attribute(owner, node.attr)
        return stdlib.MISSING

    def _call(self, node: ast.Call) -> Type:
        callee, arguments = self._outer(node.func), list(map(self._type, node.args))
        keywords = {each.arg: self._type(each.value) for each in node.keywords if each.arg}
        first, name = [*arguments, ANY][0], getattr(callee, "__name__", "")
        if isinstance(callee, type) and (names := field_names(callee)):
            given, declared = dict(zip(names, arguments)) | keywords, _annotated(callee)
            parts = ((n, given.get(n, ANY) if t == ANY else t) for n, t in declared.parts)
            return declared._replace(parts=tuple(parts))
        if isinstance(callee, FunctionType) and _file(callee) == _file(self._function):
            return _result(callee, arguments, self._work, self._depth + 1)
        if callee is stdlib.MISSING and isinstance(node.func, ast.Attribute):
            return self._method(node.func.value, node.func.attr, node.args, arguments)
        match name:
            case "sum" | "mean" | "median" | "stdev":
                item = _INT if _item(first) == _BOOL else _item(first)
                return item if name == "sum" else _arithmetic(item, ast.Div(), _INT)
            case "min" | "max" | "next":
                found = _any_of(arguments) if arguments[1:] and name != "next" else _item(first)
                return _either(found, keywords.get("default", NONE))
            case "list" | "sorted" | "set" | "reversed" | "iter":
                return _list(_item(first))
            case "round" if not arguments[1:] and not keywords:
                return _INT
            case "round" if first.name == "decimal" and isinstance(node.args[-1], ast.Constant):
                places = node.args[-1].value
                return Type(
                    "decimal", (MAX_PRECISION, places) if places in range(MAX_PRECISION) else ()
                )
            case "round" | "abs":
                return first
            case "Decimal" if node.args and isinstance(node.args[0], ast.Constant):
                with suppress(ArithmeticError, TypeError, ValueError):
                    return _of_value(callee(node.args[0].value))
            case "dict":
                fields = (dict(first.parts) if first.name == "struct" else {}) | keywords
                return Type("struct", tuple(fields.items()))
        return _annotated(callee) if isinstance(callee, type) else _RESULTS.get(name, ANY)

    def _method(
        self, owner: ast.expr, name: str, nodes: Sequence[ast.expr], arguments: list[Type]
    ) -> Type:
        if isinstance(kind := self._outer(owner), type):  # As in `date.fromisoformat`.
            return _annotated(kind)
        whole = self._type(owner)
        if name in ("get", "pop") and nodes:
            if name == "pop":
                self._assign(ast.Subscript(owner, nodes[0]), None)
            return _any_of([self._part(whole, nodes[0]), *arguments[1:]])
        if name in ("append", "add") and arguments and whole.name == "list":
            self._assign(owner, _either(whole, _list(arguments[0])))
        if name == "quantize" and arguments:
            return arguments[0]
        return whole if name in ("replace", "copy", "_replace") else _RESULTS.get(name, ANY)
