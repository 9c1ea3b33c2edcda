"""From a job's steps to what its tasks need to know."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from mapfold.analysis.effects import is_stateless
from mapfold.analysis.signatures import is_generator, signature
from mapfold.analysis.syntax import definition, unwrap
from mapfold.folds import Folding, Grouping, Shuffle
from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.model.steps import Adapter, Function, Reason, Role, Step
from mapfold.planner.folds import find_folding, find_pruning
from mapfold.planner.properties import Properties


class StepPlan(NamedTuple):
    """It can be pickled by value, to run on another machine."""

    number: int
    mapper: Role | None
    #: Whether each record is a `(key, value)` to spread over the mapper's parameters.
    takes_pairs: bool
    #: How the mapper takes `source`, if it does.
    source: Literal["position", "name"] | None
    combiner: Role | None
    reducer: Role | None
    sort_values: bool | Function
    partitioner: Function | None
    reducers: int
    shuffle: Shuffle
    adapter: Adapter | None = None

    def unfolded(self, reason: Reason) -> "StepPlan":
        return self._replace(shuffle=Grouping(reason))

    def fitted(self, splits: Sequence[Any]) -> "StepPlan":
        """Unfolded, if the beginning of the step's input shows that folding would fail."""
        reason = self.adapter and self.adapter.would_unfold(splits)
        return self.unfolded(reason) if reason else self

    @property
    def divisible(self) -> bool:
        """Whether one partition's keys may be reduced in several processes."""
        reducer = self.reducer
        if self.adapter:
            return self.adapter.divisible
        if reducer is None or reducer.setup or reducer.cleanup:
            return False
        return is_stateless(reducer.call)


def plan_job(
    steps: Sequence[Step], params: Mapping[str, Any], settings: Settings, first_takes_pairs: bool
) -> list[StepPlan]:
    properties = Properties(params)
    plans = [
        _plan_step(number, step, properties, settings, first_takes_pairs or number > 0)
        for number, step in enumerate(steps)
    ]
    properties.check_all_used()
    return plans


def wants_pairs(step: Step) -> bool:
    """Whether a first step is written for `(key, value)` rather than for records."""
    if step.mapper is None:
        return True
    parameters = signature(_call_of(step.mapper))
    return len(set(parameters.positional[: parameters.required]) - {"source"}) == 2


def _plan_step(
    number: int, step: Step, properties: Properties, settings: Settings, takes_pairs: bool
) -> StepPlan:
    _check_shape(step, takes_pairs)
    mapper, combiner, reducer = (
        _role(name, getattr(step, name), properties) for name in ("mapper", "combiner", "reducer")
    )
    source = _check_mapper(mapper.call, takes_pairs, number) if mapper else None
    for name, role in (("combiner", combiner), ("reducer", reducer)):
        if role and not signature(role.call).accepts(2):
            raise UsageError(f"the {name} must take two parameters: def {name}(key, values)")
    sort_values = step.sort_values
    if step.adapter:
        folding, pruning = step.adapter.folding, step.adapter.pruning
    else:
        folding, pruning = _fold(step, combiner, reducer), None
        if reducer and not combiner and not sort_values and isinstance(folding, Reason):
            pruning = find_pruning(reducer.call, prepared=bool(reducer.setup))
    return StepPlan(
        number,
        mapper,
        takes_pairs,
        source,
        combiner,
        reducer,
        properties.bind(sort_values) if callable(sort_values) else sort_values,
        step.partitioner and properties.bind(step.partitioner),
        settings.reducers,
        Grouping(folding, pruning) if isinstance(folding, Reason) else folding,
        step.adapter,
    )


def _fold(step: Step, combiner: Role | None, reducer: Role | None) -> Folding | Reason:
    if reducer is None:
        return Reason("there is no reducer")
    if step.sort_values:
        return Reason("the job sorts its values")
    if combiner and (combiner.setup or combiner.cleanup):
        return Reason("the combiner has setup or cleanup")
    if reducer.setup:
        return Reason("the reducer has setup, which the map side would not have run")
    return find_folding(reducer.call, combiner.call if combiner else None)


def _check_shape(step: Step, takes_pairs: bool) -> None:
    if step.mapper is None and not takes_pairs:
        raise UsageError("the job needs a mapper to turn its input into pairs")
    if step.mapper is None and step.reducer is None:
        raise UsageError("a step needs a mapper, a reducer or both")
    for name in ("combiner", "sort_values", "partitioner"):
        if getattr(step, name) and step.reducer is None:
            raise UsageError(f"{name} has no effect without a reducer")
    if not (callable(step.sort_values) or step.sort_values in (True, False, None)):
        raise UsageError("sort_values is True or a key function")
    partitioner = step.partitioner
    if partitioner and not (callable(partitioner) and signature(partitioner).accepts(2)):
        raise UsageError("the partitioner takes two parameters: def partitioner(key, reducers)")


def _check_mapper(
    mapper: Function, takes_pairs: bool, number: int
) -> Literal["position", "name"] | None:
    parameters = signature(mapper)
    given = 2 if takes_pairs else 1
    if number == 0 and parameters.positional[given : given + 1] == ("source",):
        if parameters.accepts(given + 1):
            return "position"
    elif parameters.accepts(given):
        if "source" not in (*parameters.positional[given:], *parameters.keyword_only):
            return None
        if number == 0:
            return "name"
    if takes_pairs:
        raise UsageError("a mapper that reads earlier pairs takes them as mapper(key, value)")
    raise UsageError(
        "the first mapper takes one record: def mapper(line), or def mapper(line, source). "
        "Properties follow a star: def mapper(line, *, limit=3)"
    )


def _call_of(code: Function | Role) -> Function:
    return code.call if isinstance(code, Role) else code


def _role(name: str, code: Function | Role | None, properties: Properties) -> Role | None:
    if code is None:
        return None
    if isinstance(code, type):
        raise UsageError(f"the {name} is a class; give an instance: {code.__name__}()")
    if not isinstance(code, Role):
        if not callable(code):
            raise UsageError(f"the {name} must be a function, not a {type(code).__name__}")
        code = Role(code, getattr(code, "setup", None), getattr(code, "cleanup", None))
    call, setup, cleanup = (function and properties.bind(function) for function in code)
    assert call is not None
    for function in filter(None, code):
        _refuse_lost_return(function)
    return Role(call, setup, cleanup)


def _refuse_lost_return(code: Function) -> None:
    """Python drops what a generator returns, so those pairs would vanish without a word."""
    found = unwrap(code)
    tree = definition(found[0]) if found and is_generator(code) else None
    if found is None or tree is None:
        return
    pending: list[ast.AST] = list(tree.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Return) and _may_hold_pairs(node.value):
            problem = "returns a value from a function that yields, which loses it: use yield"
            raise UsageError(str(Reason(problem, found[0].__code__.co_filename, node.lineno)))
        if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
            pending += ast.iter_child_nodes(node)


def _may_hold_pairs(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Tuple | ast.List):
        return bool(value.elts)
    return not (value is None or isinstance(value, ast.Constant | ast.Yield | ast.YieldFrom))
