"""Running the real mapper in CPython: the reference that kernels must equal."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, count, repeat, starmap
from operator import length_hint
from typing import Any

from mapfold.model import keys
from mapfold.model.counters import add
from mapfold.model.errors import JobError, preview
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import BadRecord
from mapfold.sources.base import Records, Split, Unreadable
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS, job_error, summary
from mapfold.tasks.pairs import Chunk, chunk_size, chunks, snapshot, take, yielding
from mapfold.tasks.shuffle.budget import Budget

_BAD_RECORD_OVERHEAD = 220


class Interpreter:
    """Maps one task's records, and knows where in the input each of them is."""

    def __init__(self, plan: StepPlan, context: Context) -> None:
        self._plan = plan
        self._meter = context.meter
        self._skip_limit = context.settings.skip_bad
        self._mapper = yielding(plan.mapper.call) if plan.mapper else None
        self.check_key = keys.admit if plan.reducer else snapshot
        self.bad: list[BadRecord] = []
        self._room_for_bad = Budget(context.memory).bad
        self.records_in = 0

    def enter(self, split: Split) -> None:
        self._split = split
        self._first_line: list[int | None] = []
        #: Lines of the split that lie before the next batch.
        self.line = 0

    def map(self, batch: Records | Unreadable) -> Iterator[Chunk]:
        if isinstance(batch, Unreadable):
            self.records_in += 1
            if not self._skip(0, batch.raw, batch.cause):
                raise self._refused(JobError(batch.cause, *self.place(0), preview(batch.raw)))
        else:
            self.records_in += len(batch.records)
            add(self._meter.counters, batch.counts)
            cursor = self._meter.follow(batch.records)
            blame = partial(self._blame, batch, cursor)
            if self._skip_limit:
                yield from self._map_each(batch, cursor, blame)
            else:
                yield from chunks(chain.from_iterable(self.calls(cursor)), self.check_key, blame)
        self.line += batch.span

    def place(self, offset: int) -> tuple[str, int | None]:
        """The source and line, `offset` lines into the next batch."""
        if not self._first_line:
            self._first_line.append(self._split.first_line())
        first = self._first_line[0]
        return self._split.source, None if first is None else first + self.line + offset

    def calls(self, records: Iterator[Any]) -> Iterator[Any]:
        """An iterable of pairs for each record."""
        mapper, source = self._mapper, self._split.source
        if mapper is None:
            return zip(records)
        if self._plan.source == "position" and not self._plan.takes_pairs:
            return map(mapper, records, repeat(source))
        if self._plan.source:
            mapper = partial(mapper, source=source)
        return starmap(mapper, records) if self._plan.takes_pairs else map(mapper, records)

    def _map_each(
        self, batch: Records, cursor: Iterator[Any], blame: Callable[[BaseException], JobError]
    ) -> Iterator[Chunk]:
        """Hold back each record's pairs and counters until it has succeeded."""
        counters, calls = self._meter.counters, self.calls(cursor)
        kept: Chunk = [], []
        size = 1
        for offset, record in zip(batch.lines or count(), batch.records):
            before = counters.copy()
            try:
                new_keys, new_values = take(next(calls), self.check_key)
            except JOB_EXCEPTIONS as error:
                counters.clear()
                counters.update(before)
                # Running out of memory says nothing about the record.
                if isinstance(error, MemoryError):
                    raise blame(error) from error
                if not self._skip(offset, record, summary(error)):
                    raise self._refused(blame(error)) from error
                continue
            kept[0].extend(new_keys)
            kept[1].extend(new_values)
            if len(kept[0]) >= size:
                size = chunk_size(kept)
                yield kept
                kept = [], []
        if kept[0]:
            yield kept

    def _blame(self, batch: Records, cursor: Iterator[Any], error: BaseException) -> JobError:
        index = len(batch.records) - length_hint(cursor) - 1
        offset = index if batch.lines is None else batch.lines[index]
        record = batch.records[index]
        failure = job_error("the mapper", error, *self.place(offset), preview(record))
        failure.problem += _advice_on_fields(error, record)
        return failure

    def _skip(self, offset: int, record: Any, cause: str) -> bool:
        if len(self.bad) >= self._skip_limit or self._room_for_bad < 0:
            return False
        self.bad.append(BadRecord(*self.place(offset), record, cause))
        self._room_for_bad -= _BAD_RECORD_OVERHEAD + len(cause) + len(repr(record))
        return True

    def _refused(self, error: JobError) -> JobError:
        if len(self.bad) < self._skip_limit:
            error.problem += " (too many bad records to keep: raise --memory, or filter them out)"
        elif self._skip_limit:
            error.problem += f" ({too_many_bad(self._skip_limit)})"
        return error


def _advice_on_fields(error: BaseException, record: Any) -> str:
    if isinstance(record, str) and str(error) == "string indices must be integers, not 'str'":
        return ". A record is a line of text; to get its fields, add --format csv or jsonl"
    if isinstance(record, dict) and isinstance(error, KeyError) and error.args:
        wanted = str(error.args[0])
        for name in () if wanted in record else record:
            if str(name).strip().casefold() == wanted.strip().casefold():
                return f". This record spells it {name!r}"
    return ""


def too_many_bad(limit: int) -> str:
    return f"more bad records than --skip-bad {limit} allows"
