"""Choosing which of a job's variables a kept kernel takes as late data, rather than as constants.

Constants make the better kernel. So a variable is late only once it has changed between runs, or if
it gains nothing from being constant: a large container, or a list or dict of floats, such as loops
revise. The choice affects only speed.
"""

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from mapfold.analysis.reach import Binding, Reach, is_large
from mapfold.compiler.kernels import JobKernel
from mapfold.compiler.late_data import Answers, Late
from mapfold.compiler.side_data_types import SideData
from mapfold.compiler.values import Withheld
from mapfold.tasks.native.kept import Shelf

_CONTAINERS = (dict, frozenset, list, set, tuple)
_DATA = (float, int, str, *_CONTAINERS)
_DEEPEST = 8


class _Past(NamedTuple):
    """Of the runs of one piece of code. Variables go by their numbers among its bindings."""

    checksums: dict[int, int]
    late: frozenset[int] = frozenset()
    #: Of its kernel with constants. One with late data must have no others.
    detours: frozenset[object] = frozenset()
    #: Choices of late data that gave no such kernel.
    failures: frozenset[frozenset[int]] = frozenset()


def general_kernel(shelf: Shelf, lower: Callable[[], JobKernel]) -> JobKernel:
    """For code that provably changes none of its variables."""
    reach = shelf.reach()
    bindings = enumerate(reach.bindings.values())
    data = {number: each for number, each in bindings if type(each.get()) in _DATA}
    if not data:
        return shelf.kernel(lower, reach)
    name = _name(reach)
    before: _Past = shelf.get(name) or _Past({})
    sums = {number: _checksum(each.get()) for number, each in data.items()}
    changed = {number for number, old in before.checksums.items() if sums.get(number) != old}
    revised = {number for number, each in data.items() if _starts_late(each.get())}
    past = before._replace(checksums=sums, late=before.late.union(changed, revised) & set(data))
    kernel = None
    if past.late and past.late not in past.failures:
        kernel = _with_late_data(shelf, [data[n] for n in sorted(past.late)], lower, past.detours)
        past = past if kernel else past._replace(failures=past.failures | {past.late})
    if kernel is None:
        kernel = shelf.kernel(lower, reach)
        past = past._replace(detours=frozenset(kernel.detours))
        # It has the addresses of containers, so no other run can use it.
        if not kernel.is_portable:
            held = {number for number, each in data.items() if type(each.get()) in _CONTAINERS}
            past = past._replace(late=past.late | held)
    if past != before:
        shelf.put(name, past)
    return kernel


def _with_late_data(
    shelf: Shelf,
    bindings: Sequence[Binding],
    lower: Callable[[], JobKernel],
    detours: frozenset[object],
) -> JobKernel | None:
    sides, answers = [SideData([each.get()]) for each in bindings], Answers()
    with _withholding(bindings, sides, answers):
        reach = shelf.reach()
        if reach.unseen:
            return None
        found: tuple[JobKernel, Answers] | None = shelf.get(reach.digest.hex())
        if found:
            kernel, earlier = found
            if unit := earlier.bound(kernel.unit, sides):
                kernel.unit = unit
                return kernel
        try:
            kernel = lower()
        except Exception:  # With constants it may compile, or else it will fail again.
            return None
    if answers.is_misread or kernel.has_learnt or not kernel.is_portable:
        return None
    if not kernel.detours <= detours or not (unit := answers.bound(kernel.unit, sides)):
        return None
    shelf.put(reach.digest.hex(), (kernel, answers))
    kernel.unit = unit
    return kernel


@contextmanager
def _withholding(
    bindings: Sequence[Binding], sides: Sequence[SideData], answers: Answers
) -> Iterator[None]:
    try:
        for number, (binding, side) in enumerate(zip(bindings, sides)):
            binding.set(Withheld(Late(side, (number,), answers)))
        yield
    finally:
        for binding, side in zip(bindings, sides):
            binding.set(side.first)


def _name(reach: Reach) -> str:
    """The same for the same code, whatever its data."""
    code = [(each.__qualname__, each.__code__.co_code) for each in reach.functions]
    return f"past-{_checksum((code, [each.name for each in reach.bindings.values()])):x}"


def _checksum(value: object) -> int:
    with suppress(Exception):
        return 0 if is_large(value) else zlib.crc32(pickle.dumps(value))
    return 0


def _starts_late(value: Any) -> bool:
    if is_large(value):
        return True
    if type(value) not in (dict, list):
        return False
    for _ in range(_DEEPEST):  # The first item at each depth stands for all.
        if type(value) in (dict, list, tuple) and value:
            value = next(iter(value.values() if type(value) is dict else value))
    return type(value) is float
