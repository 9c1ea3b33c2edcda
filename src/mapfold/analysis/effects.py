"""What a call of job code may change that outlives the call, and on which line.

Each expression gets a set of *origins*: the lasting objects that it may be, and those that it may
hold. An origin is an object that the code names from outside, or the call's arguments. Variables
collect the origins of all that they are assigned, until nothing more is added. Assigning an
outside name, or changing an expression that may be an origin, is a *change*. Calling what cannot
be read is a *doubt*, and *exposes* the origins that are passed.

Keys and values are taken to be data: their operators, and methods named like those of the
standard types, do the usual thing. `JobState.adopt_methods` finds those that do not.
"""

import ast
from collections.abc import Callable, Mapping
from types import FunctionType

from mapfold.analysis.origins import ANYTHING, ARGUMENTS, Effects, Proof, Unproven, holding
from mapfold.analysis.own import OwnCode
from mapfold.analysis.syntax import unwrap
from mapfold.analysis.walk import Walk, call


def is_stateless(target: object, prepared: bool = False) -> bool:
    """Whether calls provably cannot influence one another. They may print and bump counters.

    It says nothing of `setup` and `cleanup`. A branch that the variables rule out as they are now
    does not count, unless other code will have `prepared` them first.
    """
    return proof_of(target, prepared) is not None


def proof_of(target: object, prepared: bool = False) -> Proof | None:
    """That it is stateless, with what was read to show that."""
    if (found := unwrap(target)) is None:
        return None
    proof = Proof(found[0], pure=False)
    proof.trusts_variables = not prepared
    return proof if _proves(proof, *found, 0) else None


def is_pure(function: FunctionType) -> bool:
    """Whether each statement provably has no effect but to set its variables.

    It changes neither the arguments nor what an earlier statement made, be it only by advancing
    an iterator. So a statement whose variables go unused can be left out.
    """
    return _proves(Proof(function, pure=True), function, None, ARGUMENTS)


def effects_of(
    *targets: object, own: OwnCode | None = None, whole_arguments: bool = False
) -> Effects:
    """Of calling any of `targets`. As a rule only what the arguments hold counts as them."""
    given = ARGUMENTS if whole_arguments else holding(ARGUMENTS)
    effects = Effects(own or OwnCode(targets))

    def walk() -> None:
        for target in targets:
            if found := unwrap(target):
                call(effects, *found, given)
            else:
                effects.doubt(given | ANYTHING)  # A `partial` passes on what it holds.

    effects.settle(walk)
    return effects


def effects_in(
    target: object,
    body: list[ast.stmt],
    constants: Mapping[str, object],
    gives: Callable[[ast.AST], bool],
) -> Effects:
    """Of a rewritten `body` of `target`. The expressions that `gives` count as its arguments."""
    effects, found = Effects(OwnCode([target])), unwrap(target)
    assert found
    function, owner = found
    effects.settle(lambda: Walk(effects, function, None, gives).run(owner, body, constants))
    return effects


def _proves(proof: Proof, function: FunctionType, owner: object, arguments: int) -> bool:
    try:
        proof.settle(lambda: call(proof, function, owner, arguments))
    except Unproven:
        return False
    return True
