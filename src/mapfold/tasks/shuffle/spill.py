"""The map side of the shuffle: gather pairs by key, and write them as runs when memory is full."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, repeat
from operator import index
from typing import Any

from mapfold.folds import Unfold, UnfoldAtOnce
from mapfold.folds.table import FoldTable
from mapfold.model import counters
from mapfold.model.errors import JobError, preview
from mapfold.model.keys import argsort, partition, restore
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path
from mapfold.system.weights import weigh
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.combine import combine
from mapfold.tasks.shuffle.runs import Encoded, Frame, Run, pickled, write_runs

#: A dict entry, a list, and the key's share of the lists that a spill makes.
_GROUP_OVERHEAD = 220
#: Taking over a kernel's values pays if pruning leaves no more than one in this many.
_WORTHY_SHRINKING = 8
_FIRST_PAIRS = 20_000


class GroupTable:
    """Each key's values, in order. It has the methods of a FoldTable."""

    def __init__(self) -> None:
        self._groups: defaultdict[Any, list[Any]] = defaultdict(list)
        self._values_weight = 0

    def __len__(self) -> int:
        return len(self._groups)

    def newest(self, count: int) -> list[Any]:
        return list(islice(reversed(self._groups), count))

    def add(self, keys: list[Any], values: list[Any]) -> None:
        deque(map(list.append, map(self._groups.__getitem__, keys), values), maxlen=0)
        self._values_weight += weigh(values)

    def weight(self, key_bytes: float) -> int:
        return int(len(self) * (key_bytes + _GROUP_OVERHEAD)) + self._values_weight

    def drain(self) -> tuple[list[Any], list[list[Any]]]:
        drained = list(self._groups), [list(self._groups.values())]
        self._groups.clear()
        self._values_weight = 0
        return drained


class Spiller:
    """A writer whose piece is its runs. A kernel's table stores its own among them."""

    def __init__(self, plan: StepPlan, context: Context) -> None:
        self._plan = plan
        self._context = context
        self._budget = Budget(context.memory)
        self._folded = bool(plan.shuffle.folds)
        self._table = FoldTable(plan.shuffle.folds) if self._folded else GroupTable()
        self._keys_weight = 0.0
        self._pairs = self._patience = 0
        self.pruning = plan.shuffle.pruning
        self.runs: list[Run] = []
        #: One file for all further runs, in place of a new one for each spill.
        self.path: str | None = None
        self.counters: counters.Counters = {}

    def write(self, keys: list[Any], values: list[Any]) -> None:
        table = self._table
        before = len(table)
        table.add(keys, values)
        self._pairs += len(keys)
        if new := len(table) - before:
            self._keys_weight += weigh(table.newest(new))
        if self._weight() > self._budget.table or self._should_look():
            self.spill()

    def _should_look(self) -> bool:
        """A spill finds out whether folding is in vain. If it is not, look less and less often."""
        if not (self._pairs >= self._patience and self._has_unfoldable()):
            return False
        self._patience = 4 * max(self._pairs, self._patience)
        return True

    def _has_unfoldable(self) -> bool:
        return isinstance(self._table, FoldTable) and self._table.has_unfoldable

    def close(self) -> list[Run]:
        self.spill()
        return self.runs

    def spill(self) -> None:
        if not self._pairs:
            return
        weight, pairs = self._weight(), self._pairs
        is_spoiled = self._has_unfoldable()
        frame = Frame(*self._table.drain())
        if is_spoiled:
            from mapfold.tasks.shuffle.spoilage import needs_values

            if needs_values(self._plan, frame):
                before = self.counters.get(counters.REDUCE_INPUT, 0)
                raise UnfoldAtOnce if before + pairs <= _FIRST_PAIRS else Unfold
        self._keys_weight = self._pairs = 0
        if self._folded:
            spilled = len(frame.keys)
        else:
            frame, pairs = self._shrink(frame, pairs)
            spilled = sum(map(len, frame.columns[0]))
        units = len(frame.keys) + (0 if self._folded else spilled)
        self.store(
            self._encoded(frame, max(self._budget.frame * units // weight, 1)), spilled, pairs
        )

    def store(
        self, frames: Iterable[Encoded], spilled: int, pairs: int, format: Any = None
    ) -> None:
        """Write the `spilled` records of one table, which stand for `pairs` of the mapper's."""
        path = self.path or unique_path(self._context.scratch, "runs")
        self.runs += write_runs(path, frames, format)
        # Folding is the reducer's own work done early, so its input counts as the reducer's.
        counters.add(self.counters, {counters.SPILLED: spilled, counters.REDUCE_INPUT: pairs})

    def partitions_of(self, keys: Iterable[Any]) -> Iterable[int]:
        reducers = self._plan.reducers
        if reducers > 1 and self._plan.partitioner:
            return map(self._ask_partitioner, restore(list(keys)))
        return map(partition, keys, repeat(reducers)) if reducers > 1 else repeat(0)

    def spill_pruned(self, rows: Sequence[Any], format: Any, pairs: int) -> bool:
        """Take over a kernel's frames of `rows`, unless a few of them show that most would stay."""
        assert self.pruning
        keep = self.pruning.keep
        tried = rows[len(rows) // 6 :: len(rows) // 3 + 1]
        groups = [group for data in tried for group in format.decode(bytes(data)).columns[0]]
        if _WORTHY_SHRINKING * sum(len(keep(each)) for each in groups) > sum(map(len, groups)):
            return False
        for data in rows:
            self._context.meter.ticks += 1
            keys, (groups,) = format.decode(bytes(data))
            kept = list(map(keep, groups))
            values = list(chain.from_iterable(kept))
            self.write(list(chain.from_iterable(map(repeat, keys, map(len, kept)))), values)
            pairs -= len(values)
        self.spill()
        counters.add(self.counters, {counters.REDUCE_INPUT: pairs})
        return True

    def _weight(self) -> int:
        return self._table.weight(self._keys_weight / len(self._table))

    def _shrink(self, frame: Frame, pairs: int) -> tuple[Frame, int]:
        """The groups to spill, and how many of the reducer's input records they stand for."""
        if self._plan.combiner:
            frame = combine(self._plan, frame, self._context.meter)
            left = sum(map(len, frame.columns[0]))
            done = {counters.COMBINE_INPUT: pairs, counters.COMBINE_OUTPUT: left}
            counters.add(self.counters, done)
            return frame, left
        if self.pruning:
            keep = self.pruning.keep
            frame.columns[0] = [keep(each) if len(each) > 1 else each for each in frame.columns[0]]
        return frame, pairs

    def _ask_partitioner(self, key: Any) -> int:
        assert self._plan.partitioner
        reducers = self._plan.reducers
        try:
            number = index(self._plan.partitioner(key, reducers))
        except JOB_EXCEPTIONS as error:
            raise job_error("the partitioner", error, record=f"key {preview(key)}") from error
        if not 0 <= number < reducers:
            problem = f"the partitioner returned {number}, not a number from 0 to {reducers - 1}"
            raise JobError(problem, record=f"key {preview(key)}")
        return number

    def _encoded(self, table: Frame, per_frame: int) -> Iterator[Encoded]:
        """By partition and key, in frames of about `per_frame` keys and values."""
        parts = defaultdict(list, {0: argsort(table.keys)})
        if self._plan.reducers > 1:
            numbers = list(self.partitions_of(table.keys))
            for row in parts.pop(0):
                parts[numbers[row]].append(row)
        for number, rows in sorted(parts.items()):
            for start in range(0, len(rows), per_frame):
                self._context.meter.ticks += 1
                frame = table.pick(rows[start : start + per_frame])
                for piece in [frame] if self._folded else divide_groups(frame, per_frame):
                    yield from pickled(piece, number, self._budget.frame, self._folded)


def divide_groups(frame: Frame, per_frame: int) -> Iterator[Frame]:
    groups = frame.columns[0]
    totals = list(accumulate(map(len, groups), initial=0))
    row = 0
    while row < len(groups):
        end = bisect_right(totals, totals[row] + per_frame) - 1
        if end > row:
            yield frame.cut(row, end)
        else:
            for start in range(0, len(groups[row]), per_frame):
                yield Frame([frame.keys[row]], [[groups[row][start : start + per_frame]]])
        row = max(end, row + 1)
