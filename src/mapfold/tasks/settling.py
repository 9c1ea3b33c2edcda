"""State that settles early, as a header does.

A trial maps the input's first records, a *piece* at a time, and throws the pairs away. If the
state then stops changing, the driver takes it over, and every task starts from there. Only the
first task goes back to the state as it was loaded, for the pieces that changed it.
"""

import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from mapfold.analysis.stdlib import MISSING
from mapfold.model import counters
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import Settled
from mapfold.sources.base import Batch, Block, Consumed, Records, Split, Unreadable
from mapfold.system.pickling import dumps
from mapfold.tasks.context import Context
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.state import StateChanged, Watch

#: How many lines each piece has. The last must change nothing.
_PIECES = (1, 1, 1, 1, 4, 24, 96, 384)
#: A slow mapper's trial ends at the first piece after this long that changes nothing.
_PATIENCE = 0.05
_TEXT = ("lines", "csv", "jsonl")


class Pieces:
    """Takes pieces off the front of a split's batches."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        #: What has been read and not given out.
        self.left: deque[Batch] = deque()

    def __iter__(self) -> Iterator[list[Records | Unreadable]]:
        for lines in _PIECES:
            if (batch := self._next()) is None:
                return
            parts = self._peel(batch, lines) if isinstance(batch, Block) else [batch]
            # Records that name their fields would be handed to a kernel.
            yield [p._replace(fields=None) if isinstance(p, Records) else p for p in parts]

    def _next(self) -> Block | Records | Unreadable | None:
        if self.left and isinstance(block := self.left[-1], Block):
            self.left.pop()
            return block
        for batch in self._batches:
            if not isinstance(batch, Consumed):
                return batch
            self.left.append(batch)
        return None

    def _peel(self, block: Block, lines: int) -> list[Records | Unreadable]:
        buffer, end = block.buffer, 0
        if block.syntax.name in _TEXT:
            size = sum(map(len, bytes(buffer.view[: block.size]).splitlines(True)[:lines]))
            end = block.syntax.cut(buffer, min(size + 1, block.size))
        parsed = list(block._replace(size=end or block.size).parse())
        if 0 < end < block.size:
            buffer.map.move(buffer.start, buffer.start + end, block.size - end)
            self.left.append(block._replace(size=block.size - end))
        return parsed


def try_settling(plan: StepPlan, context: Context, split: Split) -> Settled | None:
    """In a process that is then thrown away. None if the first records change nothing.

    Raises StateChanged if the state goes on changing, or cannot be sent to another process.
    """
    running = plan.state.of(plan.number, "map")
    step, overall = Watch(running, running), Watch(running, plan.state.whole)
    interpreter, deadline = Interpreter(plan, context), time.monotonic() + _PATIENCE
    interpreter.enter(split)
    silence()
    settled_after = number = 0
    changed: dict[Any, Any] = {}
    with counters.counting(context.meter.counters):
        for number, piece in enumerate(Pieces(split.read()), 1):
            for batch in piece:
                deque(interpreter.map(batch), 0)
            if latest := step.changed():
                settled_after, changed = number, latest
                step = Watch(running, running)
            elif time.monotonic() > deadline:
                break
    if not settled_after:
        return None
    reason, changed = step.reason(changed), overall.changed()
    values = None if number == settled_after == len(_PIECES) else _packed(overall, changed)
    if values is None:
        raise StateChanged(reason)
    return Settled(plan.number, settled_after, values, tuple(changed))


def silence() -> None:
    """The tasks will say all this again."""
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null, descriptor)
    if logging := sys.modules.get("logging"):
        logging.disable()


def _packed(watch: Watch, changed: dict[Any, Any]) -> bytes | None:
    """None unless they would arrive as they are."""
    variables = watch.variables
    # The variables of a closure that has just been made travel inside it.
    values = {key: value for key, value in changed.items() if key[0] in watch.holders}
    if any(variables.fingerprint(value).opaque for value in values.values()):
        return None
    with suppress(Exception):
        # Otherwise a class that was just made would be pickled by a name that only we have.
        for key in values.keys() & variables.found.keys():
            variables.assign(key, watch.before.get(key, (MISSING,))[0])
        data = dumps({key: [] if value is MISSING else [value] for key, value in values.items()})
        copies = pickle.loads(data)
        sets = [key for key, value in values.items() if isinstance(value, set | frozenset)]
        if all(list(copies[key][0]) == list(values[key]) for key in sets):
            return data
    return None


def unsettled(
    plan: StepPlan, rest: Callable[[Iterator[Batch]], Iterator[Batch]], batches: Iterator[Batch]
) -> Iterator[Batch]:
    """The first pieces under the state as it was loaded, and then the others through `rest`."""
    pieces = Pieces(batches)
    with plan.state.unsettled() as count:
        for piece in islice(pieces, count):
            yield from piece
    yield from rest(chain(pieces.left, batches))
