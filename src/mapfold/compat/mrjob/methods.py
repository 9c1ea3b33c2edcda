"""An mrjob step as one of ours, whose mapper can be compiled and whose reducer can be folded.

mrjob writes every pair as JSON between its tasks. Here pairs travel as objects, and are given the
shapes that JSON would give them only where a method receives them.
"""

import json
from collections.abc import Iterator, Sequence
from types import MethodType
from typing import Any

from mapfold.analysis.signatures import is_generator
from mapfold.compat.mrjob import analysis
from mapfold.compat.mrjob.adapter import MethodAdapter
from mapfold.compat.mrjob.objects import (
    after_json,
    frozen,
    is_scalar,
    key_as_text,
    key_from_text,
    thawed,
    to_text,
)
from mapfold.compat.mrjob.package import protocol
from mapfold.compat.mrjob.package.job import MRJob, Pairs, run_hook
from mapfold.compat.mrjob.package.step import MRStep, pass_pair
from mapfold.compat.mrjob.recipe import Recipe
from mapfold.compat.mrjob.state import code_of, uncut
from mapfold.folds import PICKS, Folding, Grouping, Unfold
from mapfold.model.steps import Function, Role
from mapfold.planner.plan import StepPlan


def method_steps(recipe: Recipe, job: MRJob, steps: list[MRStep]) -> list[StepPlan]:
    """`job` is the driver's instance, which is only looked at."""
    made: list[StepPlan] = []
    ordered = False
    for number, step in reversed(list(enumerate(steps))):
        adapter = MethodAdapter(recipe, job, number, step)
        # mrjob sorts keys by their JSON, so "10" comes before "9". Keys are turned into that text
        # only if something can tell: a reducer that remembers earlier keys, or the next step.
        as_text = step.has("reducer") and (ordered or not adapter.divisible)
        made.insert(0, _step(recipe, job, number, step, adapter, as_text))
        if number:
            ordered = adapter.minds_order() or (ordered and not step.has("reducer"))
    return made


def _step(
    recipe: Recipe, job: MRJob, number: int, step: MRStep, adapter: MethodAdapter, as_text: bool
) -> StepPlan:
    only_keys = analysis.only_keys(step) if step.has("combiner") else None
    mapper = _Mapper(recipe, number, "mapper", as_text, only_keys)
    combiner = _Combiner(recipe, number, "combiner", as_text, only_keys)
    reducer = _Reducer(recipe, number, "reducer", as_text, None)
    folding, sorts = adapter.folding, step.has("reducer") and job.sort_values()
    return StepPlan(
        number=number,
        mapper=mapper.role(mapper.map_pair if number else mapper.map_line),
        takes_pairs=number > 0,
        source=None,
        combiner=combiner.role(combiner.combine) if step.has("combiner") else None,
        reducer=reducer.role(reducer.reduce) if step.has("reducer") else None,
        sort_values=to_text if sorts else False,
        partitioner=None,
        shuffle=reducer.fold(folding, adapter.proofs, step.has("combiner"))
        if isinstance(folding, Folding)
        else Grouping(folding, adapter.pruning),
        divisible=adapter.divisible,
        code=code_of(job, step),
        files_apart=adapter.files_apart,
        uncut=uncut(job, step),
        foresee=adapter.would_unfold,
        map_task=adapter.run_map,
        reduce_task=adapter.run_reduce,
    )


def _yielding(method: Function) -> Function:
    """mrjob lets a method return any iterable of pairs, or None."""

    def pairs(key: Any, value: Any) -> Pairs:
        yield from method(key, value) or ()

    return method if is_generator(method) else pairs


class _Methods:
    """A role of a step. Its instance of the job is made by `setup`, in the task."""

    def __init__(
        self,
        recipe: Recipe,
        number: int,
        name: str,
        as_text: bool,
        only_keys: tuple[Any, Any] | None,
    ) -> None:
        """With `only_keys`, pairs travel under the combiner's key from the start."""
        self._only_keys = only_keys
        self._recipe = recipe
        self._number = number
        self._name = name
        self._as_text = as_text

    def role(self, call: Function) -> Role:
        return Role(call, self.setup, self.cleanup)

    def setup(self) -> Pairs:
        self._job = self._recipe.for_task(self._number, self._name)
        self._step: MRStep = self._job.steps()[self._number]
        self._method = _yielding(self._step[self._name])
        self._prepare()
        yield from self._hook("init")

    def cleanup(self) -> Pairs:
        yield from self._hook("final")

    def _hook(self, name: str) -> Pairs:
        for key, value in run_hook(self._step, f"{self._name}_{name}"):
            yield self._outgoing(key), value

    def _prepare(self) -> None:
        pass

    def _outgoing(self, key: Any) -> Any:
        return key_as_text(key) if self._as_text else frozen(key)


class _Mapper(_Methods):
    """The compiler takes attributes for constants, so a kernel keeps one branch of each `if`."""

    def _prepare(self) -> None:
        self._method = analysis.yielding_tuples(self._method, self._travels_as_json())
        self._protocol: Any = self._job.input_protocol() if self._number == 0 else None
        kind = type(self._protocol)
        self._reads_values = kind is protocol.TextValueProtocol
        self._reads_pairs = kind is protocol.TextProtocol
        self._reads_json = kind is protocol.JSONValueProtocol
        self._reads_json_pairs = kind is protocol.JSONProtocol
        self._only_passes = self._step.has("reducer") and self._step["mapper"] is pass_pair
        self._map = self._for_shuffle if self._step.has("reducer") else self._method

    def _travels_as_json(self) -> bool:
        return self._step.has("reducer") or self._number < len(self._job.steps()) - 1

    def _outgoing(self, key: Any) -> Any:
        return super()._outgoing(key) if self._step.has("reducer") else key

    def map_line(self, line: str) -> Pairs:
        if self._reads_values:
            yield from self._map(None, line)
        elif self._reads_json:
            yield from self._map(None, json.loads(line))
        elif self._reads_json_pairs:
            key, tab, value = line.partition("\t")
            if not tab:
                raise ValueError("JSONProtocol expects a TAB between the key and the value")
            yield from self._map(json.loads(key), json.loads(value))
        elif self._reads_pairs:
            key, tab, value = line.partition("\t")
            if tab:
                yield from self._map(key, value)
            else:
                yield from self._map(key, None)
        else:
            key, value = self._protocol.read(line.encode("utf-8", "surrogateescape"))
            yield from self._map(key, value)

    def map_pair(self, key: Any, value: Any) -> Pairs:
        if self._only_passes:  # A tuple can be folded, and a list cannot.
            yield from self._map(key, value)
        else:
            yield from self._map(after_json(key), after_json(value))

    def _for_shuffle(self, first: Any, second: Any) -> Pairs:
        as_text, only_keys = self._as_text, self._only_keys
        for key, value in self._method(first, second):
            if only_keys is not None:
                key = only_keys[1]
            if as_text:
                yield key_as_text(key), value
            else:
                yield (key if type(key) is str else frozen(key)), value


class _Reducer(_Methods):
    _finish: Function | None = None

    def _outgoing(self, key: Any) -> Any:
        return key

    def _incoming(self, key: Any) -> Any:
        if self._only_keys is not None:
            return self._only_keys[0]
        return key_from_text(key) if self._as_text else key if type(key) is str else thawed(key)

    def reduce(self, key: Any, values: Sequence[Any]) -> Pairs:
        for value in values:
            if not is_scalar(value):
                yield from self._method(self._incoming(key), _converted(values))
                return
        yield from self._method(self._incoming(key), iter(values))

    def fold(
        self, folding: Folding, proofs: tuple[tuple[int, Any], ...], combined: bool
    ) -> Folding:
        """What was `combined` would have been written as JSON once more."""
        self._is_bound = isinstance(folding.finish, MethodType)
        self._finish = getattr(folding.finish, "__func__", folding.finish)
        kinds = [
            (at, f.kind)
            for at, f in enumerate(folding.folds)
            if combined or not analysis.has_read_json(f)
        ]
        self._proofs = proofs
        self._picks = tuple(at for at, kind in kinds if kind in PICKS)
        self._bests = tuple(at for at, kind in kinds if kind in ("min", "max"))
        return folding._replace(finish=self.finish)

    def _prepare(self) -> None:
        if finish := self._finish:
            bound = MethodType(finish, self._job) if self._is_bound else finish
            self._finish_here = _yielding(bound)

    def finish(self, key: Any, results: Any) -> Pairs:
        for at, proof in self._proofs:
            if type(_result(results, at)) is float and (proof is None or not proof.holds(results)):
                raise Unfold
        for at in self._bests:
            if not is_scalar(_result(results, at)):
                results = _after_json(results, at)
        for at in self._picks:
            found = _result(results, at)
            if found is not None and not is_scalar(found[0]):
                results = _after_json(results, at)
        yield from self._finish_here(self._incoming(key), results)


def _after_json(results: Any, at: int) -> Any:
    return type(results)(after_json(x) if place == at else x for place, x in enumerate(results))


def _result(results: Any, at: int) -> Any:
    try:
        return results[at]
    except Unfold:  # That fold failed, but this key may not need it.
        return None


def _converted(values: Sequence[Any]) -> Iterator[Any]:
    """All at once if they are in memory, so that the job's `except` cannot hide JSON's refusal."""
    converted = map(after_json, values)
    return iter(list(converted)) if type(values) is list else converted


class _Combiner(_Reducer):
    _outgoing = _Methods._outgoing

    def _prepare(self) -> None:
        self._sorts = self._job.sort_values()

    def combine(self, key: Any, values: list[Any]) -> Pairs:
        ordered = sorted(values, key=to_text) if self._sorts else values
        for new_key, value in self.reduce(key, ordered):
            yield self._outgoing(new_key), value
