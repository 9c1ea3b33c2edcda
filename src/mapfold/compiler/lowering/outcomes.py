"""For rules of several steps: going on from each outcome of the step before."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mapfold.compiler.lowering.joins import Path, merge
from mapfold.compiler.lowering.walk import Outcomes, Result, is_raised
from mapfold.compiler.values import Unsupported, Value

if TYPE_CHECKING:
    from mapfold.compiler.lowering.context import Lowering


def then(lowering: "Lowering", result: Result, step: Callable[[Any], Result]) -> Outcomes:
    """Go on from each outcome that is not an exception."""
    outcomes: Outcomes = []
    code = lowering.code
    for code.block, value in lowering.outcomes(result):
        try:
            outcomes += lowering.outcomes(value if is_raised(value) else step(value))
        except Unsupported as problem:
            lowering.refuse(problem)
    return outcomes


def gathered(
    lowering: "Lowering", makers: Sequence[Callable[[], Result]], finish: Callable[[Any], Result]
) -> Result:
    """`finish` of a list of what each of `makers` gives, in turn."""

    def rest(done: list[Value]) -> Result:
        while len(done) < len(makers):
            outcomes = joined(lowering, makers[len(done)]())
            if len(outcomes) != 1 or is_raised(outcomes[0][1]):
                return then(lowering, outcomes, lambda value: rest([*done, value]))
            lowering.code.block, value = outcomes[0]
            done.append(value)
        return finish(done)

    return rest([])


def joined(lowering: "Lowering", result: Result) -> Outcomes:
    """With one outcome for each shape, or what follows would be lowered for every combination."""
    paths = [Path(block, {"": value}) for block, value in lowering.outcomes(result)]
    merged = merge(lowering.code, paths, [""]) if paths else ()
    return [(block, variables[""]) for block, variables in merged]
