"""The map side of the shuffle: gather pairs by key, and write them as runs when memory is full."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, repeat
from operator import index
from typing import Any

from mapfold.folds.partials import FoldTable
from mapfold.model import counters
from mapfold.model.errors import JobError, preview
from mapfold.model.keys import argsort, partition, restore
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.combine import combine
from mapfold.tasks.shuffle.runs import Frame, Run, write_run
from mapfold.tasks.shuffle.weights import weigh

#: A dict entry, a list, and the key's share of the lists that a spill makes.
_GROUP_OVERHEAD = 220
_HEAVIEST_MARK = 4096
_WORTHY_SHRINKING = 8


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
    """A writer whose piece is its runs."""

    def __init__(self, plan: StepPlan, context: Context) -> None:
        self._plan = plan
        self._context = context
        self._budget = Budget(context.memory)
        self._folded = bool(plan.shuffle.folds)
        self._table = FoldTable(plan.shuffle.folds) if self._folded else GroupTable()
        self._keys_weight = 0.0
        self._pairs = 0
        #: From a key to its partition, if the job has a partitioner that matters.
        self.place = self._ask_partitioner if plan.partitioner and plan.reducers > 1 else None
        self.pruning = plan.shuffle.pruning
        self.runs: list[Run] = []
        self.counters: counters.Counters = {}

    def write(self, keys: list[Any], values: list[Any]) -> None:
        table = self._table
        before = len(table)
        table.add(keys, values)
        self._pairs += len(keys)
        if new := len(table) - before:
            self._keys_weight += weigh(table.newest(new))
        if self._weight() > self._budget.table:
            self.spill()

    def close(self) -> list[Run]:
        self.spill()
        return self.runs

    def spill(self) -> None:
        if not self._pairs:
            return
        weight, pairs = self._weight(), self._pairs
        frame = Frame(*self._table.drain())
        self._keys_weight = self._pairs = 0
        if self._folded:
            spilled = len(frame.keys)
        else:
            frame, pairs = self._shrink(frame, pairs)
            spilled = sum(map(len, frame.columns[0]))
        # Folding is the reducer's own work done early, so its input counts as the reducer's.
        counters.add(self.counters, {counters.SPILLED: spilled, counters.REDUCE_INPUT: pairs})
        units = len(frame.keys) + (0 if self._folded else spilled)
        per_frame = max(self._budget.frame * units // weight, 1)
        with open(unique_path(self._context.scratch, "runs"), "xb") as file:
            for number, rows in self._partitions(frame.keys):
                frames = self._frames(frame, rows, per_frame)
                run = write_run(file, number, frames, self._budget.frame, self._folded)
                # Marks stay in memory until the step ends, so a huge key is not worth one.
                marks = tuple(mark for mark in run.marks if weigh([mark[0]]) < _HEAVIEST_MARK)
                self.runs.append(run._replace(marks=marks))

    def spill_pruned(self, rows: Sequence[Any], codec: Any, pairs: int) -> bool:
        """Take over a kernel's frames of `rows`, unless a few of them show that most would stay."""
        assert self.pruning
        keep = self.pruning.keep
        tried = rows[len(rows) // 6 :: len(rows) // 3 + 1]
        groups = [group for data in tried for group in codec.decode(bytes(data)).columns[0]]
        if _WORTHY_SHRINKING * sum(len(keep(each)) for each in groups) > sum(map(len, groups)):
            return False
        for data in rows:
            self._context.meter.ticks += 1
            keys, (groups,) = codec.decode(bytes(data))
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
            frame = combine(self._plan.combiner, frame, self._context.meter)
            left = sum(map(len, frame.columns[0]))
            done = {counters.COMBINE_INPUT: pairs, counters.COMBINE_OUTPUT: left}
            counters.add(self.counters, done)
            return frame, left
        if self.pruning:
            keep = self.pruning.keep
            frame.columns[0] = [keep(each) if len(each) > 1 else each for each in frame.columns[0]]
        return frame, pairs

    def _partitions(self, keys: list[Any]) -> list[tuple[int, list[int]]]:
        """The rows of each partition that has any, in key order."""
        rows, reducers = argsort(keys), self._plan.reducers
        if reducers == 1:
            return [(0, rows)] if rows else []
        if self.place:
            numbers = list(map(self.place, restore(keys)))
        else:
            numbers = [partition(key, reducers) for key in keys]
        found = defaultdict(list)
        for row in rows:
            found[numbers[row]].append(row)
        return sorted(found.items())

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

    def _frames(self, table: Frame, rows: list[int], per_frame: int) -> Iterator[Frame]:
        """`rows` of `table` in frames of about `per_frame` keys and values."""
        for start in range(0, len(rows), per_frame):
            self._context.meter.ticks += 1
            frame = table.pick(rows[start : start + per_frame])
            yield from [frame] if self._folded else divide_groups(frame, per_frame)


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
