"""What `effects` has found so far.

A set of origins is an int with two bits for each: the lower says that an expression may *be* that
mutable object or a part of it, and the higher that it may *hold* such a thing.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from mapfold.analysis.own import OwnCode
from mapfold.model.steps import Reason

#: Any lasting object at all; the call's arguments; whatever unknown code has returned.
ANYTHING, ARGUMENTS, FOREIGN = 0b11, 0b1100, 0b110000
#: A function that other code calls may be given these.
UNKNOWN_CALLER = ANYTHING | ARGUMENTS
_FIRST_OUTSIDE, _MOST_ORIGINS = 3, 2048
BEING = int("01" * _MOST_ORIGINS, 2)
HOLDING = BEING << 1

#: A variable: the scope that owns it and its name.
Slot: TypeAlias = tuple[object, str]


def holding(origins: int) -> int:
    """Of a new container of something."""
    return (origins & BEING) << 1 | origins & HOLDING


class Outside(NamedTuple):
    """The object that a global, a default or a dotted name stands for."""

    value: Any
    name: str
    #: The object whose attribute it is, if it is one.
    owner: Any = None


class Change(NamedTuple):
    target: Outside
    place: Reason
    #: Whether the name is assigned, rather than its object changed in place.
    assigns: bool
    #: If not, the code changes something that may merely be a copy.
    sure: bool


class Unproven(Exception):
    pass


class Effects:
    """All that some calls may do. The first line found stands for each thing."""

    pure = False
    root: object = None
    #: Whether a branch is left out if the present value of a variable rules it out.
    trusts_variables = False

    def __init__(self, own: OwnCode | None) -> None:
        self._own = own
        self.changes: dict[tuple[int, str, bool], Change] = {}
        #: The first change to the arguments, and the first call that may make one unseen.
        self.edit: Reason | None = None
        self.leak: Reason | None = None
        #: What the arguments are compared to with `is`, if that is known, and where.
        self.identity_tests: dict[Reason, Outside | None] = {}
        #: Whether it seems to write to a file or a service, which should not happen twice.
        self.writes = False
        #: The functions that were read.
        self.functions: set[FunctionType] = set()

        #: The job's classes that they name.
        self.classes: set[type] = set()
        self.variables: dict[Slot, int] = {}
        self.visited: set[object] = set()
        self.place = Reason("")
        self._outside: list[Outside] = []
        self._bits: dict[int, int] = {}
        self._exposed = self._stored = 0

    def settle(self, walk: Callable[[], object]) -> None:
        """Walk the code until a pass finds nothing new."""
        before = None
        while before != (before := (dict(self.variables), self._stored, len(self.classes))):
            self.visited.clear()
            try:
                walk()
            except RecursionError:
                self.doubt(ANYTHING | ARGUMENTS)

    def may_change(self, data: object) -> bool:
        """Whether the functions that were read can change this outside object, or have it done."""
        return bool(self._exposed & (ANYTHING | self._bits.get(id(data), 0)))

    def exposed(self) -> list[Any]:
        """The named outside objects of which `may_change` holds."""
        return [each.value for each in self._outside if self.may_change(each.value)]

    def reads(self, code: FunctionType | type) -> bool:
        """Whether calls of it are followed."""
        return self._own is None or code in self._own

    def origin(self, outside: Outside, depth: Callable[[Any], int | None]) -> int | None:
        """Of outside data, whose `depth` is as `stdlib.mutable_depth` has it. None if not data."""
        if (known := self._bits.get(id(outside.value))) is not None:
            return known
        if (found := depth(outside.value)) is None:
            return None
        shift = 2 * (_FIRST_OUTSIDE + len(self._outside))
        self._outside.append(outside)
        bits = (0b00, 0b01, 0b11)[found] << (shift if shift < 2 * _MOST_ORIGINS else 0)
        self._bits[id(outside.value)] = bits
        return bits

    def note(self, slot: Slot, origins: int) -> None:
        if origins:
            self.variables[slot] = self.variables.get(slot, 0) | origins

    def inside(self, origins: int) -> int:
        """Of what may be taken out of an object."""
        held = origins & HOLDING
        return held | held >> 1 | self._stored

    def assign(self, target: Outside, stored: int) -> None:
        self._record(Change(target, self.place, assigns=True, sure=True))
        self._store(stored)

    def mutate(self, target: int, stored: int, sure: bool | None = False) -> None:
        """`sure` is None for `+=`, whose target is far more often a number or a string."""
        self._exposed |= target & BEING
        if target & BEING & ARGUMENTS:
            self.edit = self.edit or self.place
        if sure is not None and target >> 2 * _FIRST_OUTSIDE:
            for number, outside in enumerate(self._outside, _FIRST_OUTSIDE):
                if target >> 2 * number & 1:
                    self._record(Change(outside, self.place, assigns=False, sure=sure))
        self._store(stored)

    def doubt(self, given: int = 0) -> int:
        """Unknown code runs, and is `given` something. Returns the origins of its result."""
        self._exposed |= given | given >> 1 & BEING
        if given & ARGUMENTS:
            self.leak = self.leak or self.place
        return FOREIGN | (ARGUMENTS if given & ARGUMENTS else 0)

    def _record(self, change: Change) -> None:
        target = change.target
        key = id(target.owner if change.assigns else target.value), target.name, change.assigns
        if key not in self.changes or change.sure > self.changes[key].sure:
            self.changes[key] = change

    def _store(self, origins: int) -> None:
        """Aliases are not tracked, so after this any container may hold the stored object."""
        if origins & ARGUMENTS:
            self._stored |= ARGUMENTS
        if origins & ~(ARGUMENTS | FOREIGN):
            self._stored |= ANYTHING


class Proof(Effects):
    """Raises Unproven at the first change or doubt. With `pure`, so does a change to arguments."""

    # Sound, because a proof shows that no variable changes.
    trusts_variables = True

    def __init__(self, root: FunctionType, pure: bool) -> None:
        super().__init__(None)
        self.root, self.pure = root, pure

    def assign(self, target: Outside, stored: int) -> None:
        raise Unproven

    def mutate(self, target: int, stored: int, sure: bool | None = False) -> None:
        if target & BEING:
            raise Unproven
        self._store(stored)

    def doubt(self, given: int = 0) -> int:
        raise Unproven
