"""Running a job's own combiner, once on each group of a spill.

It must not change what the reducer gives. Each spill tries that on a few of its keys first.
"""

from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from itertools import chain
from typing import Any

from mapfold.analysis.syntax import unwrap
from mapfold.model import counters
from mapfold.model.errors import JobError, preview
from mapfold.model.keys import admit, restore
from mapfold.model.steps import Reason, Role
from mapfold.planner.plan import StepPlan
from mapfold.system.pickling import dumps
from mapfold.tasks.context import Meter
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error, summary
from mapfold.tasks.pairs import run_hook, snapshot, take, yielding
from mapfold.tasks.shuffle.runs import Frame

_KEYS_TRIED, _VALUES_TRIED = 12, 100


def combine(plan: StepPlan, groups: Frame, meter: Meter) -> Frame:
    assert plan.combiner
    combiner, is_tried = plan.combiner, plan.combining == "tried"
    if is_tried and not _passes_trial(plan, groups):
        return groups
    call = yielding(combiner.call)
    combined: defaultdict[Any, list[Any]] = defaultdict(list)
    opening = list(run_hook(combiner.setup, "the combiner's setup", admit))
    for key, shown, values in zip(groups.keys, restore(groups.keys), groups.columns[0]):
        meter.ticks += 1
        # Floats that are added in shares get other last digits for other shares.
        if is_tried and (float in map(type, values) or _has_floats(values[0])):
            combined[key] = values
            continue
        try:
            new_keys, new_values = take(call(shown, values), admit)
        except JOB_EXCEPTIONS as error:
            raise job_error("the combiner", error, record=f"key {preview(shown)}") from error
        _check_keys(new_keys, key, shown)
        if new_values:
            combined[key] = new_values
    for chunk in chain(opening, run_hook(combiner.cleanup, "the combiner's cleanup", admit)):
        for key, value in zip(*chunk):
            combined[key].append(value)
    return Frame(list(combined), [list(combined.values())])


def _check_keys(new_keys: list[Any], key: Any, shown: Any) -> None:
    if new_keys.count(key) != len(new_keys):
        other = next(new_key for new_key in new_keys if new_key != key)
        problem = f"a combiner may not change the key, but it yielded {preview(other)}"
        raise JobError(problem, record=f"key {preview(shown)}")


def _has_floats(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else getattr(value, "__dict__", {}).values()
    parts = value if isinstance(value, tuple | list) else parts
    return isinstance(value, float) or any(
        each is not value and _has_floats(each) for each in parts
    )


def _passes_trial(plan: StepPlan, groups: Frame) -> bool:
    """Raises a JobError if the combiner changes the pairs of a real key.

    False if it does so only when values are repeated, as another task's may repeat them.
    """
    assert plan.combiner and plan.reducer
    combiner, reducer = yielding(plan.combiner.call), yielding(plan.reducer.call)
    sizes = list(map(len, groups.columns[0]))
    rows = dict.fromkeys([*range(len(sizes))[:_KEYS_TRIED], sizes.index(max(sizes))])

    def outcome(key: Any, *shares: list[Any], rest: list[Any]) -> Any:
        try:
            pairs = (each for share in shares if share for each in combiner(key, _copies(share)))
            keys, values = take(pairs, admit)
            _check_keys(keys, admit(key), key)
            return take(reducer(key, values + _copies(rest)), snapshot) if values or rest else None
        except JobError:
            raise
        except JOB_EXCEPTIONS as error:
            return summary(error)

    passed = True
    with counters.counting({}), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        for row in rows:
            (key,), values = restore([groups.keys[row]]), groups.columns[0][row][:_VALUES_TRIED]
            if float in map(type, values) or _has_floats(values[0]):
                continue
            plain, cut = outcome(key, rest=values), len(values) // 3 + 1
            for shares in [values], [values[:cut], values[cut:]]:
                if not _same(plain, combined := outcome(key, *shares, rest=[])):
                    raise _changed(plan.combiner, key, plain, combined)
            plain = outcome(key, rest=values + values[:1])
            passed &= _same(plain, outcome(key, values, rest=values[:1]))
    return passed


def _copies(values: list[Any]) -> list[Any]:
    return list(map(snapshot, values))


def _same(one: Any, other: Any) -> bool:
    """A NaN, an array or an object of the job's own may not equal even itself."""
    with suppress(ValueError):
        if one == other:
            return True
    return repr(one) == repr(other) or dumps(one) == dumps(other)


def _changed(combiner: Role, key: Any, plain: Any, combined: Any) -> JobError:
    before, after = (
        f"raises {each}" if isinstance(each, str) else f"gives {preview([*zip(*each or ())])}"
        for each in (plain, combined)
    )
    problem = (
        f"the combiner changes the answer: the reducer {before} without it, and {after} with it"
    )
    if found := unwrap(combiner.call):
        code = found[0].__code__
        problem = str(Reason(problem, code.co_filename, code.co_firstlineno))
    return JobError(f"{problem}. Leave the combiner out", record=f"key {preview(key)}")
