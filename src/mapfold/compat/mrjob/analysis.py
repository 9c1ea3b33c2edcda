"""What can be proved of an mrjob class's methods, so that its pairs need not travel as JSON."""

import ast
import builtins
import math
from types import FunctionType, MethodType
from typing import Any

from mapfold.analysis import stdlib
from mapfold.analysis.scopes import bound_names, parameter_names
from mapfold.analysis.signatures import plain
from mapfold.analysis.syntax import clone, definition, function_def, generate, unwrap
from mapfold.compat.mrjob.objects import after_json, all_after_json, is_scalar
from mapfold.compat.mrjob.package.job import MRJob
from mapfold.compat.mrjob.package.step import MRStep, pass_values
from mapfold.folds import SKIP, Fold, Folding, Pruning
from mapfold.model.steps import Function, Reason
from mapfold.planner.folds import find_folding, find_pruning
from mapfold.planner.folds.subject import Refusal

#: They give the same for a tuple as for a list.
_BLIND_NAMES = ("abs", "bool", "float", "int", "len", "max", "min", "pow", "round", "sum")
_BLIND = [SKIP, math, *(getattr(builtins, name) for name in _BLIND_NAMES)]
#: A blind operand's result is put through JSON, which would change what these make.
_NOT_JSON = {"encode", "frexp", "maketrans", "modf", "partition", "rpartition"}
_BLIND_METHODS = {*dir(str), *dir(math)} - {"format", "format_map", *_NOT_JSON}
_TELLING = (ast.List, ast.Dict, ast.Set, ast.JoinedStr, ast.Lambda, ast.comprehension)


def folding_of(job: MRJob, step: MRStep) -> Folding | Reason:
    reducer, combiner = step["reducer"], step["combiner"]
    if step["combiner_init"] or step["combiner_final"]:
        return Reason("the combiner has combiner_init or combiner_final")
    found = unwrap(reducer)
    # What is left of the reducer will be bound to the task's own instance.
    if not found or not (found[1] is job or (found[1] is None and not found[0].__closure__)):
        return Reason("the reducer is not a method of the job")
    prepared, one_key = bool(step["reducer_init"]), bool(combiner and only_keys(step))
    folding = find_folding(reducer, combiner, one_pass=True, prepared=prepared, one_key=one_key)
    if isinstance(folding, Reason):
        return folding
    if job.sort_values() and any(fold.kind not in ("count", "sum") for fold in folding.folds):
        return Reason("the job sorts its values")
    folds = (
        fold._replace(operand=_reading_json(fold.operand)) if fold.operand else fold
        for fold in folding.folds
    )
    return folding._replace(folds=tuple(folds))


def _reading_json(operand: Function) -> Function:
    """`operand`, for values as they were yielded. A blind one is quicker as it is."""

    def converting(value: Any) -> Any:
        return operand(after_json(value))

    converting.__dict__["inner"] = operand
    return operand if _is_blind(operand) else converting


def has_read_json(fold: Fold) -> bool:
    """If not, its result is as the mapper yielded it."""
    return hasattr(fold.operand, "inner")


def pruning_of(job: MRJob, step: MRStep) -> Pruning | None:
    if job.sort_values() or step.has("combiner"):
        return None
    prepared = bool(step["reducer_init"])
    return find_pruning(step["reducer"], all_after_json, one_pass=True, prepared=prepared)


def about(method: Function, problem: str) -> Reason:
    return Refusal(problem).reason(method)


def _is_blind(operand: Any) -> bool:
    """Whether it gives for a value as yielded what it would for that value read from JSON.

    Raising is harmless, since the step then runs unfolded.
    """
    tree = definition(operand)
    if tree is None:
        return False
    own = {*parameter_names(tree.args), *bound_names(tree.body)}
    nodes = list(ast.walk(tree))
    allowed: list[ast.AST] = [getattr(node, "type", node) for node in nodes if _is_handler(node)]
    for node in nodes:
        if node in allowed:
            allowed += ast.iter_child_nodes(node)
            continue
        match node:
            case _ if hasattr(node, "planned"):
                pass
            case ast.Compare(_, [ast.In() | ast.NotIn()], [among]) if _are_constants(among):
                allowed += [among, node.ops[0]]
            # JSON makes strings of a dict's keys, and a handler could swallow the KeyError.
            case ast.Subscript() if any(map(_is_handler, nodes)):
                return False
            case ast.Call(ast.Name("max" | "min" | "sum"), [_]):
                return False
            case ast.Name(name) if name not in own:
                value = stdlib.outer_value(operand, name)
                if not (any(value is x for x in _BLIND) or is_scalar(value)):
                    return False
            case ast.Attribute(_, name) if name not in _BLIND_METHODS or name.startswith("_"):
                return False
            case ast.BinOp(left, ast.Mod(), right) if not _is_number(right) or _are_constants(left):
                return False
            case ast.Tuple(_, ast.Load()) | ast.In() | ast.NotIn():
                return False
            case _ if isinstance(node, _TELLING):
                return False
    return True


def _is_handler(node: ast.AST) -> bool:
    return isinstance(node, ast.ExceptHandler)


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _are_constants(node: ast.expr) -> bool:
    parts = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    return all(isinstance(part, ast.Constant) for part in parts)


def _tree(method: Function) -> ast.FunctionDef | None:
    found = plain(method)
    return definition(found[0]) if found else None


def _yields(tree: ast.AST) -> list[ast.Yield]:
    """Those of this function, and not of one inside it."""
    found, pending = [], list(ast.iter_child_nodes(tree))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Yield):
            found.append(node)
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return found


def may_add_floats(step: MRStep, fold: Fold) -> bool:
    """A guess. A float that turns up against it makes the step run again."""
    if fold.kind != "sum" or fold.rounds != "always":
        return False
    if type(fold.start) is float or (fold.operand and mentions_floats(fold.operand)):
        return True
    tree = _tree(step["mapper"])
    if tree is None:
        return True
    values = [getattr(node.value, "elts", [node])[-1] for node in _yields(tree)]
    return not all(_has_no_floats(value, tree) for value in values)


def mentions_floats(function: Function) -> bool:
    tree = _tree(getattr(function, "inner", function))
    return any(
        isinstance(node, ast.Div)
        or getattr(node, "id", None) == "float"
        or type(getattr(node, "value", None)) is float
        for node in (ast.walk(tree) if tree else ())
    )


def _has_no_floats(node: ast.AST, function: ast.FunctionDef | None) -> bool:
    match node:
        case ast.Constant(value):
            return type(value) is not float
        case ast.Call(ast.Name("int" | "len" | "str")):
            return True
        case ast.Tuple(parts) | ast.List(parts):
            return all(_has_no_floats(part, function) for part in parts)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _has_no_floats(left, function) and _has_no_floats(right, function)
        case ast.Name(name) if function:
            assignments = (
                n for n in ast.walk(function) if isinstance(n, ast.Assign | ast.AugAssign)
            )
            values = [each.value for each in assignments if name in bound_names([each])]
            return bool(values) and all(_has_no_floats(value, None) for value in values)
    return False


def sorts_first(reducer: Function) -> bool:
    """Whether all it does with its values is to sort them by themselves."""
    tree = _tree(reducer)
    if tree is None or not tree.args.args:
        return False
    values, uses = tree.args.args[-1].arg, 0
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) if name == values:
                uses += 1
            case ast.Call(ast.Name("sorted"), [ast.Name(name)], [] | [ast.keyword("reverse")]):
                uses -= name == values
    return not uses


def only_keys(step: MRStep) -> tuple[Any, Any] | None:
    """The one key that the mapper yields and the one that the combiner does, if that is all."""
    if any(step[f"{role}_{hook}"] for role in ("mapper", "combiner") for hook in ("init", "final")):
        return None
    found = []
    for method in (step["mapper"], step["combiner"]):
        keys = _yielded_keys(method)
        if not keys or not isinstance(keys[0], ast.Constant) or len(set(map(ast.dump, keys))) > 1:
            return None
        found.append(keys[0].value)
    return (found[0], found[1]) if all(map(is_scalar, found)) else None


def _yielded_keys(method: Function) -> list[ast.expr] | None:
    """None unless it gives all its pairs as `yield key, value`."""
    tree = _tree(method)
    if tree is None or any(isinstance(node, ast.YieldFrom) for node in ast.walk(tree)):
        return None
    pairs = [node.value for node in _yields(tree)]
    keys = [pair.elts[0] for pair in pairs if isinstance(pair, ast.Tuple) and pair.elts]
    return keys if len(keys) == len(pairs) else None


def keeps_keys(combiner: Function) -> bool:
    """Whether it surely yields under the key that it was given. mrjob allows any other."""
    tree = _tree(combiner)
    if combiner is pass_values:
        return True
    if tree is None or len(tree.args.args) < 2:
        return False
    key, keys = tree.args.args[-2].arg, _yielded_keys(combiner)
    if not keys or key in bound_names(tree.body):
        return False
    return all(getattr(each, "id", None) == key for each in keys)


def yielding_tuples(mapper: Function, as_json: bool) -> Function:
    """`mapper` with `yield key, [a, b]` as `yield key, (a, b)`: the same JSON, but it compiles."""
    found, tree = plain(mapper), _tree(mapper)
    if not (as_json and found and tree) or found[0].__defaults__:
        return mapper
    tree = function_def(tree.name, clone(tree.args), clone(tree.body), tree)
    changed = False
    for node in _yields(tree):
        before = ast.dump(node)
        node.value = node.value and _as_tuples(node.value)
        changed |= ast.dump(node) != before
    if not changed or "__class__" in found[0].__code__.co_freevars:
        return mapper
    for argument in ast.walk(tree.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    function: FunctionType = generate(tree, found[0])
    return function if found[1] is None else MethodType(function, found[1])


def _as_tuples(node: ast.expr) -> ast.expr:
    if not isinstance(node, ast.Tuple | ast.List):
        return node
    return ast.copy_location(ast.Tuple(list(map(_as_tuples, node.elts)), ast.Load()), node)
