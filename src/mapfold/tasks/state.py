"""Checking, inside a task, that job code leaves its state as it found it.

If every task ends with the state that it began with, each began with the state that one process
would have had at that record, and the answer is the sequential one.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from mapfold.analysis.stdlib import MISSING
from mapfold.model.errors import Rerun
from mapfold.model.events import Phase
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import AMBIENT, State
from mapfold.sources.base import Batch, Filtered, Split

if TYPE_CHECKING:
    from mapfold.analysis.variables import Key

#: Looking takes at most one part in this many of a task's time.
_RARITY = 30
_SHORTEST_PAUSE = 0.02


class StateChanged(Rerun):
    """The step must run again, in fewer processes."""

    def __init__(self, reason: Reason, phase: Phase = "map") -> None:
        super().__init__(reason, phase)
        self.reason, self.phase = reason, phase


class Watch:
    """Remembers the variables of `watched`. `running` is the code that may change them."""

    def __init__(self, running: State, watched: State, phase: Phase = "map") -> None:
        self._running, self._watched = running, watched
        self._phase: Phase = phase
        self.variables = watched.variables.without(running.per_task)
        self.holders = {AMBIENT, *self.variables.holders}
        # What changes in place, other code may hold under a name that `running` never uses.
        own = running.variables.found.values() if watched is not running else ()
        self._every_value = any(map(running.may_change_within, own))
        self.before = self._look()
        self._due = 0.0

    def changed(self) -> dict[Key, Any]:
        """The present values of those that differ from `before`."""
        self.variables.refresh()
        now, differing = self._look(), {}
        for key in sorted(now.keys() | self.before.keys()):
            (old, was), (new, digest) = (
                each.get(key, (MISSING, None)) for each in (self.before, now)
            )
            if old is not new and None in (was, digest):
                was, digest = (self.variables.fingerprint(each).digest for each in (old, new))
            variable = self.variables.found.get(key)
            if was != digest and not (variable and self._running.holds_per_task(variable)):
                differing[key] = new
        return differing

    def check(self) -> None:
        started = time.monotonic()
        if changed := self.changed():
            raise StateChanged(self.reason(changed), self._phase)
        ended = time.monotonic()
        self._due = ended + max(_RARITY * (ended - started), _SHORTEST_PAUSE)

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Check now and then, so that a lost cause ends early."""
        for batch in batches:
            yield batch
            if time.monotonic() >= self._due:
                self.check()

    def reason(self, keys: Iterable[Key]) -> Reason:
        keys = sorted(keys, key=lambda key: key not in self.before)
        if variable := self.variables.found.get(keys[0]):
            return self._running.changed(variable)
        place = self._running.first_use("random", "getcontext", "setcontext")
        return place._replace(text=f"changes {keys[0][1]}")

    def _look(self) -> dict[Key, tuple[Any, int | None]]:
        """Each one's value, and a digest of it unless the object is known not to change."""
        seen: dict[Key, tuple[Any, int | None]] = {}
        for key, variable in self.variables.found.items():
            contents = variable.contents
            if not contents and (self._every_value or self._running.may_change_within(variable)):
                contents = self.variables.fingerprint(variable.value)
            seen[key] = variable.value, contents.digest if contents else None
        for name, each in self._running.ambient.items():
            # Arithmetic reads the decimal context, but stateless code draws from no stream.
            if each.module == "decimal" or not self._watched.is_absent:
                seen[AMBIENT, name] = (
                    (value := each.get()),
                    self.variables.fingerprint(value).digest,
                )
        return seen


@contextmanager
def watching(plan: StepPlan, phase: Phase) -> Iterator[Watch | None]:
    """Raises StateChanged if the block changes what the plan needs to stay as it is."""
    needs = getattr(plan.checks, phase)
    if needs is None:
        yield None
        return
    running = plan.state.of(plan.number, phase)
    watched = running if needs == "own" else plan.state.after(plan.number, phase)
    watch = Watch(running, watched, phase)
    yield watch
    watch.check()


def checked(
    plan: StepPlan, task: int, splits: Sequence[Split], watch: Watch | None
) -> Sequence[Split]:
    """A map task's splits, as the plan needs them read."""
    # Another framework's task may need to know the kind of its splits.
    rest = watch.between if watch and not plan.map_task else None
    found = [Filtered(split, rest) if rest else split for split in splits]
    if task == 0 and any(each.step == plan.number for each in plan.state.settled):
        from mapfold.tasks.settling import unsettled

        found[0] = Filtered(splits[0], partial(unsettled, plan, rest or iter))
    return found
