"""Decide whether folding the mapper's own values gives what combining them first would."""

import ast
from typing import TypeAlias

from mapfold.analysis.scopes import read_names, walk
from mapfold.folds import PICKS, Fold
from mapfold.planner.folds.finish import FoldRewriter
from mapfold.planner.folds.operands import Entry
from mapfold.planner.folds.subject import Refusal
from mapfold.planner.folds.trees import replace, signature

#: Which part of a value a fold takes: the whole (None), or a field; and how many fields it expects.
_Part: TypeAlias = tuple[int | None, int | None]

_BRANCHING = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.For, ast.While, ast.Return)


def skip_combiner(reducer: FoldRewriter, combiner: FoldRewriter) -> None:
    """Refuse unless each of the reducer's folds only merges what one of the combiner's gives.

    The reducer then gets the combiner's folds, as it would if that ran once on every value.
    """
    tree = combiner.subject.tree
    if any(hasattr(combiner.subject.owner, hook) for hook in ("setup", "cleanup")):
        raise Refusal("is a combiner with setup or cleanup", tree)
    output, entries = _output(combiner), reducer.operands.entries
    places: dict[int, int] = {}
    for place, entry in enumerate(entries):
        index = _source(entry, output, reducer, combiner)
        source = None if index is None else combiner.operands.entries[index]
        fold = source and _through(source.fold, entry.fold)
        if index is None or source is None or fold is None:
            raise Refusal("is a combiner that does not pass on what the reducer folds", tree)
        entries[place], places[index] = source._replace(fold=fold), place
    # The combiner would fail on values that its own folds cannot take.
    straight = not any(isinstance(node, _BRANCHING) for node in walk(reducer.body))
    read = {reducer.index_of(n) for n in walk(reducer.body) if isinstance(n, ast.expr) and straight}
    for index, entry in enumerate(combiner.operands.entries):
        if places.setdefault(index, len(entries)) == len(entries):
            entries.append(entry._replace(label=""))
        if places[index] not in read:
            reducer.body[:0] = reducer.reading(places[index], reducer.subject.tree)


def _source(
    entry: Entry, output: ast.expr, reducer: FoldRewriter, combiner: FoldRewriter
) -> int | None:
    """Which of the combiner's folds gives the operands of this fold of the reducer's."""
    if entry.fold.kind in PICKS:
        index = _picked(output, combiner)
        same = index is not None and _ranking(entry, reducer) == (
            _ranking(combiner.operands.entries[index], combiner) or ()
        )
        return index if same else None
    match _part(entry, reducer), output:
        case (None, None), _:
            return combiner.index_of(output)
        case (int(field), width), ast.Tuple(fields) | ast.List(fields):
            if field < len(fields) and width in (None, len(fields)):
                return combiner.index_of(fields[field])
    return None


def _picked(node: ast.expr, rewriter: FoldRewriter) -> int | None:
    match node:
        case ast.Subscript(found, ast.Constant(0)) if (
            index := rewriter.index_of(found)
        ) is not None:
            return index if rewriter.operands.entries[index].fold.kind in PICKS else None
    return None


def _ranking(entry: Entry, rewriter: FoldRewriter) -> object:
    """Equal for two folds that pick a whole value by the same rank. None if it is no such fold."""
    value = rewriter.operands.value
    match entry.body:
        case [ast.Return(ast.Tuple([rank, ast.Name(item)]))] if item == value:
            return signature(rank, [value]) if read_names([rank]) <= {value} else None
    return None


def _through(first: Fold, second: Fold) -> Fold | None:
    """One fold that gives what `second` makes of the results of `first`."""
    if second.kind != "sum":
        return first if (first.kind, first.latest) == (second.kind, second.latest) else None
    if first.start != 0 or "never" in (first.rounds, second.rounds):
        return None
    # Starting from 0.0 makes floats of ints, in either fold.
    start = first.start + second.start
    if first.kind == "count":
        return first if repr(start) == "0" else Fold("sum", first.operand or _one, start)
    return first._replace(start=start) if first.kind == "sum" else None


def _one(value: object) -> int:
    return 1


def _output(combiner: FoldRewriter) -> ast.expr:
    """The value of the one pair that the combiner gives, in terms of its results."""
    variables: dict[str, ast.expr] = {}

    def evaluate(node: ast.expr) -> ast.expr:
        value: ast.expr = replace(node, lambda n: variables.get(getattr(n, "id", "")))
        if not _is_plain(value, combiner):
            raise Refusal("is a combiner that does more than fold its values", node)
        return value

    *head, last = combiner.body
    for node in head:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = list(zip(targets, map(evaluate, values)))
            case ast.Assign(targets, value):
                pairs = [(target, evaluate(value)) for target in targets]
            case ast.Expr(value):
                pairs = []
                evaluate(value)
            case _:
                raise Refusal("is a combiner that does more than fold its values", node)
        for target, value in pairs:
            if not (isinstance(target, ast.Name) and target.id in combiner.subject.locals):
                raise Refusal("is a combiner that does more than fold its values", node)
            variables[target.id] = value
    match last:
        case ast.Expr(ast.Yield(ast.expr() as pair)) | ast.Return(
            ast.List([pair]) | ast.Tuple([pair])
        ):
            match evaluate(pair):
                case ast.Tuple([ast.Name(combiner.subject.key), value]):
                    return value
                case ast.Tuple([ast.Constant(), value]) if combiner.subject.one_key:
                    return value
    raise Refusal("is a combiner that does not give one pair under the same key", last)


def _is_plain(node: ast.expr, combiner: FoldRewriter) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return all(_is_plain(part, combiner) for part in node.elts)
    if isinstance(node, ast.Name):
        return node.id == combiner.subject.key
    found = combiner.index_of(node), _picked(node, combiner)
    return isinstance(node, ast.Constant) or found != (None, None)


def _part(entry: Entry, rewriter: FoldRewriter) -> _Part | None:
    if entry.fold.kind == "count":
        return None
    value = rewriter.operands.value
    match entry.body:
        case [ast.Return(ast.Name(name))] if name == value:
            return None, None
        case [ast.Return(ast.Subscript(ast.Name(name), ast.Constant(int(i))))] if name == value:
            return i, None
        case [ast.Assign([ast.Tuple(targets)], ast.Name(name)), ast.Return(ast.Name(field))]:
            names = [target.id for target in targets if isinstance(target, ast.Name)]
            if name == value and len(names) == len(targets) and names.count(field) == 1:
                return names.index(field), len(names)
    return None
