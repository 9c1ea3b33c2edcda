"""From a job's steps to what its tasks need to know."""

import ast
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from mapfold.analysis.effects import is_stateless
from mapfold.analysis.signatures import is_generator, signature
from mapfold.analysis.syntax import definition, unwrap
from mapfold.folds import Grouping, Shuffle
from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.model.steps import Function, Mapper, Reason, Role, Step, named_inputs
from mapfold.planner.edits import edits_of
from mapfold.planner.folds import find_folding, find_pruning
from mapfold.planner.folds.subject import AwaitsExamples
from mapfold.planner.properties import Properties
from mapfold.planner.state import Checks, Code, JobState

#: For `StepPlan.uncut`: a file of any size.
WHOLE = 1 << 62
_CONTEXT_SETTERS = {"getcontext", "setcontext"}


class InputPlan(NamedTuple):
    """The fields of a StepPlan that differ between named inputs."""

    mapper: Role | None
    takes_pairs: bool
    source: Literal["position", "name"] | None


class StepPlan(NamedTuple):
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
    shuffle: Shuffle
    #: Whether one partition's keys may be reduced in several processes.
    divisible: bool
    #: The user's code in each phase. The roles may be only wrappers around it.
    code: tuple[Code, Code]
    reducers: int = 1
    state: JobState = JobState((), False)
    #: What the tasks must confirm of the state. The engine decides that as the step begins.
    checks: Checks = Checks()
    #: What becomes of the job's combiner. One that is "tried" must not change the reducer's pairs.
    combining: Literal["skipped", "tried", "trusted"] = "trusted"
    #: Where the reducer may change a value and then read its values again, or compare two by `is`.
    rereads: Reason | None = None
    #: Where later code changes a value that the mapper, or the reducer, has yielded.
    edited: tuple[Reason | None, Reason | None] = (None, None)

    #: A first step's named inputs, in the order of their tasks. `mapper` is the first one's.
    inputs: Mapping[str, InputPlan] = {}
    #: The number of each one's first map task. The engine decides that as the step begins.
    starts: Sequence[int] = ()
    #: Whether they are large enough together for a small one to be compiled. Likewise.
    joins_large: bool = False

    #: A private folder where kernels and their machine code are kept for later runs.
    kernels: str | None = None

    # Only a step that was written for another framework sets these.

    #: Why the mapper cannot be compiled.
    interpreted: Reason | None = None
    #: Whether each input file needs map tasks of its own, and up to what size it needs just one.
    files_apart: bool = False
    uncut: int = 0
    #: Given the step's splits: why folding is bound to fail, if a look at them shows that.
    foresee: Callable[[Sequence[Any]], Reason | None] | None = None
    #: In place of `tasks.mapping.map_splits` and `tasks.reducing.reduce_runs`, which they may call.
    map_task: Function | None = None
    reduce_task: Function | None = None

    def by_input(self) -> list["StepPlan"]:
        """As each named input's tasks see it, or just itself."""
        own = (each._asdict() for each in self.inputs.values())
        return [self._replace(**fields, inputs={}, starts=()) for fields in own] or [self]

    def for_task(self, number: int) -> "StepPlan":
        return self.by_input()[sum(start <= number for start in self.starts[1:])]

    @property
    def is_transparent(self) -> bool:
        """Whether all the code that it can call has been read, and so has been imported."""
        mappers = (each.mapper for each in self.by_input())
        roles = filter(None, (*mappers, self.combiner, self.reducer))
        functions = (*chain(*roles), self.sort_values, self.partitioner)
        return all(map(is_stateless, filter(callable, functions)))

    def unfolded(self, reason: Reason) -> "StepPlan":
        return self._replace(shuffle=Grouping(reason))

    @property
    def awaits_examples(self) -> bool:
        return isinstance(getattr(self.shuffle, "reason", None), AwaitsExamples)

    def with_examples(self, values: tuple[Any, ...]) -> "StepPlan":
        """Folded, if it only needed to see some of its values."""
        assert self.reducer
        folding = find_folding(self.reducer.call, examples=values)
        if isinstance(folding, Reason):
            return self
        return _with_combiner(_in_decimal_context(self._replace(shuffle=folding)))

    def fitted(self, splits: Sequence[Any]) -> "StepPlan":
        """Unfolded, if the beginning of the step's input shows that folding would fail."""
        reason = self.foresee and self.foresee(splits)
        return self.unfolded(reason) if reason else self


def plan_job(
    steps: Sequence[Step | StepPlan],
    params: Mapping[str, Any],
    settings: Settings,
    first_takes_pairs: bool,
) -> list[StepPlan]:
    """A step that was written for another framework comes with its plan."""
    properties = Properties(params)
    plans = [
        _plan_step(number, step, properties, first_takes_pairs or number > 0)
        if isinstance(step, Step)
        else step
        for number, step in enumerate(steps)
    ]
    properties.check_all_used()
    state = JobState([plan.code for plan in plans], settings.state_per_task)
    for number in state.adopt_methods():
        plans[number] = _in_order(plans[number])
    state.keep_identities()
    plans = [
        _in_decimal_context(plan._replace(reducers=settings.reducers, state=state))
        for plan in plans
    ]
    edits = edits_of([plan.code for plan in plans], state)
    return [
        _with_combiner(plan._replace(rereads=it[0], edited=it[1:]))
        for plan, it in zip(plans, edits)
    ]


def _in_order(plan: StepPlan) -> StepPlan:
    """For values whose methods keep state: only the reducer may call them, key after key."""
    if plan.combiner and plan.combining == "tried":
        plan = plan._replace(combiner=None, combining="skipped")
    return plan.unfolded(Reason("a method of its values keeps state"))._replace(divisible=False)


def _in_decimal_context(plan: StepPlan) -> StepPlan:
    """Unfolded, if the job's decimal context makes it likely that folding would fail, or differ."""
    if "decimal" not in sys.modules or not (plan.shuffle.folds or plan.shuffle.pruning):
        return plan
    from mapfold.folds.decimals import suits_sums

    if any(fold.kind == "sum" for fold in plan.shuffle.folds) and not suits_sums():
        return plan.unfolded(Reason("sums may round in the job's decimal context"))
    whole = plan.state.whole
    if (whole.has_hooks or not whole.is_absent) and whole.variables.names & _CONTEXT_SETTERS:
        return plan.unfolded(Reason("the job may change its decimal context while it runs"))
    return plan


def _with_combiner(plan: StepPlan) -> StepPlan:
    """The answer never needs a combiner, so one is run only where it helps and can be tried."""
    if plan.combining != "tried" or not (plan.combiner and plan.reducer):
        return plan
    needless = plan.shuffle.folds or plan.shuffle.pruning or plan.sort_values
    if needless or not all(map(plan.state.is_repeatable, (plan.combiner, plan.reducer))):
        return plan._replace(combiner=None, combining="skipped")
    return plan


def wants_pairs(mapper: Mapper) -> bool:
    """Whether a first mapper is written for `(key, value)` rather than for records."""
    if mapper is None:
        return True
    call = mapper.call if isinstance(mapper, Role) else mapper
    if not callable(call):
        return False
    parameters = signature(call)
    return len(set(parameters.positional[: parameters.required]) - {"source"}) == 2


def _plan_input(number: int, mapper: Any, properties: Properties, takes_pairs: bool) -> InputPlan:
    if mapper is None and not takes_pairs:
        raise UsageError("the job needs a mapper to turn its input into pairs")
    role = _role("mapper", mapper, properties)
    return InputPlan(role, takes_pairs, role and _check_mapper(role.call, takes_pairs, number))


def _plan_step(number: int, step: Step, properties: Properties, takes_pairs: bool) -> StepPlan:
    _check_shape(step, number)
    inputs = {
        name: _plan_input(number, each.mapper, properties, wants_pairs(each.mapper))
        for name, each in named_inputs(step.mapper).items()
    }
    mappers = [*inputs.values()] or [_plan_input(number, step.mapper, properties, takes_pairs)]
    combiner, reducer = (
        _role(name, getattr(step, name), properties) for name in ("combiner", "reducer")
    )
    for name, role in (("combiner", combiner), ("reducer", reducer)):
        if role and not signature(role.call).accepts(2):
            raise UsageError(f"the {name} must take two parameters: def {name}(key, values)")
    sort_values = (
        properties.bind(step.sort_values) if callable(step.sort_values) else step.sort_values
    )
    partitioner = step.partitioner and properties.bind(step.partitioner)
    shuffle = _shuffle(reducer, bool(sort_values))
    code = Code.of([each.mapper for each in mappers], partitioner), Code.of([reducer], sort_values)
    divisible = bool(reducer) and not code[1].hooks and all(map(is_stateless, code[1].calls))
    roles = *mappers[0], combiner, reducer, sort_values, partitioner
    return StepPlan(number, *roles, shuffle, divisible, code, combining="tried", inputs=inputs)


def _shuffle(reducer: Role | None, sorts: bool) -> Shuffle:
    if reducer is None:
        return Grouping(Reason("there is no reducer"))
    if sorts:
        return Grouping(Reason("the job sorts its values"))
    prepared = Reason("the reducer has setup, which the map side would not have run")
    folding = prepared if reducer.setup else find_folding(reducer.call)
    if isinstance(folding, Reason):
        return Grouping(folding, find_pruning(reducer.call, prepared=bool(reducer.setup)))
    return folding


def _check_shape(step: Step, number: int) -> None:
    if isinstance(step.mapper, Mapping):
        if number or not step.mapper:
            raise UsageError("only the first step has named inputs, and then at least one")
        for name in step.mapper:
            if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):
                raise UsageError(f"an input's name is a word, such as orders, not {name!r}")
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
