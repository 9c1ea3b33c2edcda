"""Folding sums of floats without changing a digit of mrjob's.

mrjob adds a key's floats one by one, and a fold adds them exactly. The two agree if no addition
rounds. None does if every addend is a multiple of 1/256, as 3.0 and 4.5 are, and their sizes add
up to less than 2**45. Two more folds show that: the largest size, and the count.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from mapfold.compat.mrjob.package.job import MRJob
from mapfold.folds import SKIP, Fold
from mapfold.model import counters
from mapfold.model.steps import Function
from mapfold.sources.base import Split
from mapfold.tasks.tiers import first_block

_GRAIN = 256.0
_LIMIT = 2.0**53 / _GRAIN
_SAMPLE_BYTES, _SAMPLE_PAIRS = 1 << 14, 1000


class Proof(NamedTuple):
    """That a sum is exact, from the results of these folds."""

    largest: int
    terms: int
    start: float

    def holds(self, results: Any) -> bool:
        largest = results[self.largest]
        return (0.0 if largest is None else largest * results[self.terms]) + self.start < _LIMIT


def proof_of(fold: Fold, folds: list[Fold]) -> Proof:
    """Adds to `folds` what the proof needs."""
    if Fold("count") not in folds:
        folds.append(Fold("count"))
    folds.append(Fold("max", _size_of(fold.operand) if fold.operand else _size))
    return Proof(len(folds) - 1, folds.index(Fold("count")), _size(fold.start))


def _size(addend: Any) -> float:
    size: float = abs(addend * 1.0)
    return size if size < _LIMIT and int(size * _GRAIN) == size * _GRAIN else inf


def _size_of(operand: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def size(value: Any) -> Any:
        addend = operand(value)
        return SKIP if addend is SKIP else _size(addend)

    return size


def will_round(job: MRJob, mapper: Function, sums: Sequence[Fold], splits: Sequence[Split]) -> bool:
    """Whether the first lines show that a proof will fail. The mapper must be stateless."""
    block = first_block(splits[0]) if splits else None
    if block is None:
        return False
    data = bytes(block.buffer.view[: min(block.size, _SAMPLE_BYTES)])
    lines = data.splitlines()[: None if len(data) == block.size else -1]
    # The tasks will say and count all this again.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), counters.counting({}):
        values = list(islice(_values(job, mapper, lines), _SAMPLE_PAIRS))
    scale = max(sum(split.size for split in splits) / len(data), 1)
    for fold in sums:
        addends = [fold.start, *_addends(fold, values)]
        if float in map(type, addends) and max(map(_size, addends)) * len(values) * scale >= _LIMIT:
            return True
    return False


def _values(job: MRJob, mapper: Function, lines: list[bytes]) -> Iterator[Any]:
    read = job.input_protocol().read
    for line in lines:
        try:
            for _, value in mapper(*read(line)) or ():
                yield value
        except Exception:  # A task will report it.
            continue


def _addends(fold: Fold, values: list[Any]) -> Iterator[float]:
    for value in values:
        try:
            addend = fold.operand(value) if fold.operand else value
            _size(addend)
        except Exception:  # Another key's, or a task will find out.
            continue
        yield addend
